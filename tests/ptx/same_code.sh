#!/usr/bin/env bash
# same_code.sh REPRINT NVCC MODE PART [NVCC_FLAG]...
# Checks that ptxas makes the same machine code from reprinted PTX as from the original.
#   MODE  plain, lineinfo or debug
#   PART  libraries (CUB and Thrust), or tree (every other .cu file of the project)
# Results are kept beside REPRINT by the hash of the two texts, as nvcc and ptxas are slow.
set -euo pipefail
reprint=$(realpath "$1") nvcc=$2 mode=$3 part=$4
shift 4
here=$(dirname "$(realpath "$0")")
root=$(realpath "$here/../..")
work=$(dirname "$reprint")/same-code/$mode-$part
mkdir -p "$work"

case $mode in
plain) flags=() ;;
lineinfo) flags=(-lineinfo) ;;
debug) flags=(-G) ;;
esac

# Every section but the debugging ones, which hold the PTX text and its line numbers.
code_of() {
    "$nvcc" -arch=sm_90 "${flags[@]}" -w -cubin "$1" -o "$work/code.cubin" 2>"$work/ptxas.log" ||
        "$nvcc" -arch=sm_90 "${flags[@]}" -w -rdc=true -cubin "$1" -o "$work/code.cubin"
    local sections
    mapfile -t sections < <(readelf -SW "$work/code.cubin" 2>/dev/null |
        sed -nE 's/^ *\[ *([0-9]+)\] \.(text\.|nv\.(constant|global\.init)).*/-x\1/p')
    ((${#sections[@]} == 0)) || readelf "${sections[@]}" "$work/code.cubin" 2>/dev/null
}

same() {
    code_of "$1" >"$work/original.hex"
    code_of "$2" >"$work/printed.hex"
    if grep -q '\.entry' "$1" && ! grep -q '\.text\.' "$work/original.hex"; then
        echo "found no machine code for $1"
        exit 1
    fi
    cmp -s "$work/original.hex" "$work/printed.hex"
}

check() {
    "$reprint" "$1" >"$work/printed.ptx"
    local proof
    proof=$work/$(cat "$0" "$1" "$work/printed.ptx" <("$nvcc" --version) | sha256sum | cut -c1-32).same
    [[ -e $proof ]] && return
    if ! same "$1" "$work/printed.ptx"; then
        echo "the machine code differs for $2"
        exit 1
    fi
    touch "$proof"
}

# Whether $1 is newer than all that went into it, which the rule in $1.d lists.
is_fresh() {
    [[ -e $1 && -e $1.d ]] || return 1
    local input
    while read -r input; do
        [[ -e $input && $1 -nt $input ]] || return 1
    done < <(sed -e '1s/^[^:]*://' -e 's/\\$//' "$1.d")
}

if [[ $part == libraries ]]; then
    sources=("$here/kernels/libraries.cu")
else
    mapfile -t sources < <(find "$root" -mindepth 1 -type d \( -name '.*' -o -exec test -e '{}/meson-private' \; \) -prune \
        -o -name '*.cu' ! -path "$here/kernels/libraries.cu" -print | sort)
fi
if [[ $part == tree && $mode == plain ]]; then
    check "$here/cases/handwritten.ptx" handwritten.ptx
    sed 's/add.u32 twice/mul.lo.u32 twice/' "$here/cases/handwritten.ptx" >"$work/changed.ptx"
    if same "$here/cases/handwritten.ptx" "$work/changed.ptx"; then
        echo "a changed instruction went unnoticed"
        exit 1
    fi
fi

for source in "${sources[@]}"; do
    name=${source#"$root"/}
    ptx=$work/${name//\//-}.ptx
    is_fresh "$ptx" || "$nvcc" "$@" -arch=compute_90 "${flags[@]}" -w -MD -MF "$ptx.d" -ptx "$source" -o "$ptx"
    check "$ptx" "$name"
done
echo "the same machine code for ${#sources[@]} files"
((${#sources[@]} > 0))
