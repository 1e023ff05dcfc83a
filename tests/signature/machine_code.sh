#!/usr/bin/env bash
# machine_code.sh WRITE_SIGNED NVCC HELPED_PTX
# Finds the signatures in the machine code that ptxas makes, with no instrumentation: of rewritten
# kernels, and of one with the helpers. The controls are the plain kernels, and one that does not
# read back its stores.
set -euo pipefail
write_signed=$1 helped=$3
# shellcheck source=tests/disassembler.sh
source "$(dirname "$0")/../disassembler.sh" "$2"

# Reads PTX, and prints the instructions that matter, in their order.
outline() {
    cat >"$work/code.ptx"
    ptxas -arch=sm_90 "$work/code.ptx" -o "$work/code.cubin"
    cuobjdump -sass "$work/code.cubin" |
        sed -nE 's/.*0x2c1b3c6d,.*/hash/p; s/.* (LDG|STG|ATOMG|VOTE|REDG?)\..*/\1/p' | tr '\n' ' '
}

signed='STG (hash )*LDG .*VOTE (hash )*RED'
is_signed() {
    [[ $1 =~ $signed && $1 == *hash* ]]
}

for kernel in stencil dot; do
    code=$("$write_signed" $kernel plain | outline)
    ! is_signed "$code" || fail "$kernel: the plain kernel passes too: $code"
    code=$("$write_signed" $kernel apart | outline)
    is_signed "$code" || fail "$kernel: $code"
    code=$("$write_signed" $kernel in-place | outline)
    { is_signed "$code" && [[ $code == *RED*ATOMG*STG*VOTE*VOTE* ]]; } || fail "$kernel, in place: $code"
done
code=$("$write_signed" stencil apart | sed -E '/ld\.relaxed/d' | outline)
! is_signed "$code" || fail "stencil: it passes without the read-back too: $code"
code=$(outline <"$helped")
is_signed "$code" || fail "the helpers: $code"
echo "the signatures are in the machine code"
