thread-profile version 1

kernel _ZN3app12bicg_kernel1EiiPKfS1_Pf build ad89e58b6a48a2b0
group 11 trials 20 sdc 0  # 0.0%
group 71 trials 20 sdc 11  # 55.0%
pattern 0 threads 8*71 248*11
launch grid 1 1 1 block 256 1 1 arguments a0c8d037cde6a645 patterns 0

kernel _ZN3app12bicg_kernel2EiiPKfS1_Pf build 2ac4f7b885307578
group 11 trials 20 sdc 4  # 20.0%
group 66 trials 20 sdc 11  # 55.0%
pattern 0 threads 8*66 248*11
launch grid 1 1 1 block 256 1 1 arguments a0c8d037cde6a645 patterns 0

end
