/* A kernel written with the rk_ske helpers runs under every scheme, including those that put all
 * replicas in one launch. This one has a grid-stride loop, shared memory and barriers. */
#include <redundancy/redundancy.h>

#include <cstdio>

/* Each block adds up the squares of its share of 0 .. n - 1. */
__global__ void sum_squares(rk_ske ske, int n, int *block_sums)
{
    int *partial = ske.shared<int>();
    const unsigned me = ske.thread<RK_X>();
    partial[me] = 0;
    for (int i = ske.global<RK_X>(); i < n; i += ske.threads<RK_X>())
        partial[me] += i * i;

    for (unsigned half = ske.block_dim<RK_X>() / 2; half > 0; half /= 2) {
        __syncthreads(); /* the sums of the last round are all written */
        if (me < half)
            partial[me] += partial[me + half];
    }
    if (me == 0)
        ske.out(block_sums)[ske.block<RK_X>()] = partial[0];
}

int main()
{
    const int n = 1000;
    const int blocks = 2;
    const int threads = 64;
    int *sums = nullptr;
    if (cudaMallocManaged(&sums, blocks * sizeof *sums) != cudaSuccess) {
        fprintf(stderr, "no GPU, or no memory on it\n");
        return 1;
    }
    const rk_buffer output = rk_buffer_of(sums, blocks * sizeof *sums, RK_WRITE_ONLY);

    bool right = true;
    for (const rk_scheme scheme : {RK_LXTSKE, RK_LYBSKE, RK_SYTSKE, RK_SXBSKE, RK_AUTO}) {
        sums[0] = sums[1] = 0;
        rk_options options = rk_options_of(scheme, &output, 1);
        options.shared_bytes = threads * sizeof(int); /* for one replica */
        RK_LAUNCH_EX(&options, sum_squares, blocks, threads, RK_SKE, n, sums);
        if (rk_wait(nullptr) != RK_OK) {
            fprintf(stderr, "%s: %s\n", rk_scheme_name(scheme), rk_last_error());
            return 1;
        }
        printf("%s: %d\n", rk_scheme_name(scheme), sums[0] + sums[1]);
        right &= sums[0] + sums[1] == (n - 1) * n * ((2 * n) - 1) / 6;
    }
    cudaFree(sums);
    return right ? 0 : 1;
}
