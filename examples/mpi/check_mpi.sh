#!/usr/bin/env bash
# Runs the MPI example as two ranks on this machine: clean, then with a fault on one rank.
#
# Usage: check_mpi.sh MPIRUN PROGRAM
set -u
mpirun=$1 program=$(realpath "$2")
scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit 1

# For Open MPI in a container: root, few cores, no ssh, and nothing but shared memory and loopback.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
export OMPI_MCA_plm_rsh_agent=false OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
# mpirun must not look for GPUs: it would load a sanitized emulator into a plain program.
export HWLOC_COMPONENTS=-opencl,-cuda,-nvml,-gl
# MPI libraries keep memory until the end. An emulator, if this runs on one, gets a GPU for each rank.
export ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}detect_leaks=0 RK_EMULATE_DEVICES=2

fail() {
    printf 'FAILED in the run "%s": %s\n' "$name" "$1"
    cat "$name.out" "$name.log"
    exit 1
}

# run NAME STATUS FILES [ARGUMENT...]: the job must end with STATUS and leave exactly FILES.
run() {
    name=$1
    local status=$2 files=$3
    shift 3
    mkdir -p "$name"
    RK_LOG=$scratch/$name.log RK_LOG_CLEAN=1 timeout 60 \
        "$mpirun" -host localhost:2 -n 2 "$program" "$name" "$@" >"$name.out" 2>&1
    local got=$? file found=
    ((got == status)) || fail "exit status $got, not $status"
    for file in "$name"/*; do
        [[ ! -f $file ]] || found+="${file##*/} "
    done
    [[ ${found% } == "$files" ]] || fail "it left '$found', not '$files'"
    for file in $files; do
        cmp "$name/$file" "clean/$file" || fail "$file is not the clean run's"
    done
    # Two lines that collided would not each be one object.
    [[ ! -e $name.log ]] || ! grep -qv '^{[^{}]*}$' "$name.log" || fail 'a line of the log is torn'
}

# logged COUNT RANK VERDICT
logged() {
    local got
    got=$(grep -E "\"rank\": ?$2[,}]" "$name.log" | grep -cE "\"verdict\": ?\"$3\"")
    ((got == $1)) || fail "rank $2 logged $got $3 verdicts, not $1"
}

first='epoch1.rank0 epoch1.rank1'
all="$first epoch2.rank0 epoch2.rank1 epoch3.rank0 epoch3.rank1"

run clean 0 "$all"
logged 12 0 clean
logged 12 1 clean
if [[ ${LD_LIBRARY_PATH:-} == *emulator* ]]; then
    grep -q 'rank 1 uses GPU 1' clean.out || fail 'the ranks share a GPU though there are two'
fi

RK_EMULATE_DEVICES=1 run corrected 0 "$all" corrected 1
logged 12 0 clean
logged 1 1 corrected

for rank in 0 1; do
    run "uncorrected$rank" 1 "$first" uncorrected $rank
    logged 1 $rank uncorrected
    logged 8 $((1 - rank)) clean
done

mkdir -p unwritable/epoch2.rank1.draft
run unwritable 1 "$first"
echo 'Checkpoints were written only when every rank was sound.'
