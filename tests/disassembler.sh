# shellcheck shell=bash
# source disassembler.sh NVCC
# For a test that reads machine code: skips it without the tools, and gives it $work and fail().
PATH=$(dirname "$(realpath "$1")"):$(dirname "$1"):$PATH
for tool in cuobjdump nvdisasm; do
    command -v $tool >/dev/null || {
        echo "no $tool (conda-forge has it as cuda-$tool)"
        exit 77
    }
done
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
    echo "$*"
    exit 1
}
