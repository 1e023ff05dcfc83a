#!/usr/bin/env bash
# Checks that ptxas makes the same machine code from reprinted PTX as from the original.
#
# Usage: same_code.sh REPRINT NVCC FILE...
# A FILE is PTX, or CUDA source, which is compiled three ways: plainly, with -lineinfo and with -G.
# With the FILE --control, it checks that a changed instruction would be noticed.
set -euo pipefail
reprint=$1 nvcc=$2
shift 2
here=$(dirname "$(realpath "$0")")
root=$(realpath "$here/../..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
    echo "$1"
    exit 1
}

# code_of PTX FLAG...: every section but the debugging ones, which hold the PTX text and its line
# numbers.
code_of() {
    "$nvcc" -w -cubin "$@" -o "$work/code.cubin" 2>"$work/ptxas.log" ||
        "$nvcc" -w -cubin -rdc=true "$@" -o "$work/code.cubin" || fail "ptxas refuses $1" >&2
    local sections
    mapfile -t sections < <(readelf -SW "$work/code.cubin" 2>/dev/null |
        sed -nE 's/^ *\[ *([0-9]+)\] \.(text\.|nv\.(constant|global\.init)).*/-x\1/p')
    ((${#sections[@]} == 0)) || readelf "${sections[@]}" "$work/code.cubin" 2>/dev/null
}

# same ORIGINAL OTHER: both are assembled in the way that the original was compiled for.
same() {
    local flags=(-arch=sm_90)
    ! grep -q '^\.target sm_100' "$1" || flags=(-arch=sm_100)
    if grep -q '^\.target .*debug' "$1"; then
        flags+=(-G)
    elif grep -q '^[[:space:]]*\.loc[[:space:]]' "$1"; then
        flags+=(-lineinfo)
    fi
    code_of "$1" "${flags[@]}" >"$work/original.hex"
    code_of "$2" "${flags[@]}" >"$work/other.hex"
    if grep -q '\.entry' "$1" && ! grep -q '\.text\.' "$work/original.hex"; then
        fail "found no machine code for $1"
    fi
    cmp -s "$work/original.hex" "$work/other.hex"
}

# check_ptx PTX NAME
check_ptx() {
    "$reprint" "$1" >"$work/printed.ptx" || fail "cannot reprint $2"
    same "$1" "$work/printed.ptx" || fail "the machine code differs for $2"
}

check_source() {
    local flag
    for flag in '' -lineinfo -G; do
        "$nvcc" -std=c++17 -arch=compute_90 -w "-I$root/include" "-I$root/src" "-I$root" \
            ${flag:+"$flag"} -ptx "$1" -o "$work/compiled.ptx"
        check_ptx "$work/compiled.ptx" "$1 $flag"
        # A file of host code alone has nothing for the other flags to change.
        grep -qE '\.(entry|func)' "$work/compiled.ptx" || break
    done
}

check_control() {
    sed 's/add.u32 twice/mul.lo.u32 twice/' "$here/cases/handwritten.ptx" >"$work/changed.ptx"
    ! same "$here/cases/handwritten.ptx" "$work/changed.ptx" ||
        fail "a changed instruction went unnoticed"
}

(($#)) || fail "name a file to check"
for file; do
    case $file in
    --control) check_control ;;
    *.cu) check_source "$file" ;;
    *) check_ptx "$file" "$file" ;;
    esac
done
