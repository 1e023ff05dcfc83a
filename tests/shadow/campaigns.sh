#!/usr/bin/env bash
# campaigns.sh RK RK_APP
# No fault leaves a wrong output that a shadow calls clean or corrected, and a faulty SM neither
# stores astray unreported nor hangs the code that shares out the blocks. The matrices are tiny, so
# that most faults land in that code.
set -euo pipefail
rk=$1 app=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# campaign SCHEME MODEL TRIALS
campaign() {
    rm -f "$work/results"
    RK_WAY=$way "$rk" inject --emulate --scheme "$1" --model "$2" --trials "$3" \
        --results "$work/results" -- "$app" "$program" --size 4 --no-check >/dev/null
    silent=$(grep -c '"outcome":"sdc".*"wrong"' "$work/results" || true)
    corrected=$(grep -c '"outcome":"corrected"' "$work/results" || true)
    strays=$(grep -c '"outcome":"sdc".*"stray"' "$work/results" || true)
    hangs=$(grep -c '"outcome":"hang"' "$work/results" || true)
    echo "$1, $2: $silent silent, $strays silent strays, $hangs hangs, $corrected corrected"
}

way=shadow program=gemm
campaign none skip 100
((silent >= 10))
for model in skip:600 jump:1500 block-jump:600 warp-random:400; do
    campaign auto "${model%:*}" "${model#*:}"
    ((silent == 0 && corrected >= 5))
done

campaign none permanent-sm 400
((silent >= 10 && strays >= 2))
for model in permanent-sm permanent-lane; do
    campaign auto $model 700
    ((silent == 0 && strays == 0 && hangs <= 7 && corrected >= 5))
done

# Copies report stray stores only where they take a shadow's place.
way=copies
campaign auto block-jump 400
((strays >= 2))
way=auto
campaign auto block-jump 400
((silent == 0 && strays == 0 && corrected >= 5))

# By default these take a shadow too: one with a checkpoint, and one without.
for program in fdtd2d 2dconv; do
    for model in skip permanent-sm; do
        campaign auto $model 400
        ((silent == 0 && strays == 0 && corrected >= 1))
    done
done
