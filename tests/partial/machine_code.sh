#!/bin/sh
# ptxas must keep every copy of the arithmetic, and the unprotected body beside them.
# Usage: machine_code.sh PRINT_VARIANT NVCC RK_APP
set -eu
print_variant=$1 nvcc=$2 app=$3
if ! command -v nvdisasm >/dev/null; then
    echo 'nvdisasm is not installed'
    exit 77
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# count KERNEL OPCODE COPIES some|all
count() {
    "$print_variant" "$app" "$1" "$3" "$4" >"$scratch/kernel.ptx"
    "$nvcc" -cubin -arch="$(sed -n 's/^\.target //p' "$scratch/kernel.ptx")" "$scratch/kernel.ptx" \
        -o "$scratch/kernel.cubin"
    nvdisasm -c "$scratch/kernel.cubin" | grep -c " $2 "
}

# expect KERNEL OPCODE COPIES some|all TIMES: it occurs so many times as often as in the original.
expect() {
    found=$(count "$1" "$2" "$3" "$4")
    echo "$1, $4 warps $3 times: $found $2, against $plain"
    test "$found" -ge $(($5 * plain))
}

for subject in gaussian_kernel2:FFMA conv2d_kernel:FFMA; do
    kernel=${subject%:*} opcode=${subject#*:}
    plain=$(count "$kernel" "$opcode" 0 all)
    expect "$kernel" "$opcode" 2 all 2
    expect "$kernel" "$opcode" 3 all 3
    expect "$kernel" "$opcode" 2 some 3
    expect "$kernel" "$opcode" 3 some 4
done
