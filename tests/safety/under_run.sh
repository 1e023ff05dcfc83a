#!/usr/bin/env bash
# Under rk run a right program keeps its results, a healthy GPU is not blamed, and a faulty SM is
# not excused.
#
# Usage: under_run.sh RK RANDOM_PROGRAMS VARYING
rk=$(realpath "$1") random=$(realpath "$2") varying=$(realpath "$3")
# shellcheck source=tests/expect.sh
source "$(dirname "$0")/../expect.sh"

# run CASE FAULTY_SM: its output, the messages and the table, and then the event log.
run() {
    rm -f log
    RK_LOG=log "$rk" run -- "$varying" "$@"
    local status=$?
    cat log 2>/dev/null
    return $status
}

# quiet ARGUMENT...: the same, but fails if anything speaks of a mismatch or of the hardware.
# shellcheck disable=SC2317 # expect calls it.
quiet() {
    run "$@" >said 2>&1 || return
    cat said
    ! grep -qE 'error|transient|persistent|mismatch (NOT )?corrected|[1-9][0-9]* (not )?corrected|"(mismatched|corrected|uncorrected)":[1-9]' said
}

for scheme in auto detect lmke lmkes lxbske sxtske instruction instruction+rerun signature; do
    expect 0 '*gave the plain result*' "$rk" run --scheme $scheme -- "$random" plain 0 25
done
for way in window shadow copies; do
    expect 0 '*gave the plain result*' "$rk" run --way $way -- "$random" plain 0 25
done
# The kernels whose indices are not loaded are all checked, wherever their pointers lie.
"$rk" run -- "$random" plain 0 25 >/dev/null 2>table
for kernel in direct with_second with_variable by_address where_odd gathered; do
    expect 0 '* 0 *0 *0 *100.0%*' grep " $kernel\$" table
done

for way in auto copies; do
    for case in counted counted_in_floats; do
        RK_WAY=$way expect 0 '*0 wrong*100.0%*' quiet $case -1
        RK_WAY=$way expect 0 '*0 wrong*persistent*100.0%*' run $case 5
    done
    RK_WAY=$way expect 0 '*0 wrong*100.0%*' quiet own_addresses -1
done
# With a shadow, the host waits only for the first launches of float atomics. On copies it goes on
# waiting, and so raises no alarm when they begin to vary.
expect 0 '*270 of 270*' quiet many_sums -1
RK_WAY=copies expect 0 '*not reproducible*' quiet many_sums -1
if [[ $(RK_EMULATE_TRACE=1 run many_sums -1 2>&1 | tee said) == *'rk emulate: call'* ]]; then
    expect 0 '' test "$(grep -c 'cuEventSynchronize' said)" -lt 130
fi
# A shifted replay reaches all SMs and agrees, and one on half of them does not.
run by_sm -1 >said 2>&1
expect 0 '*0 wrong*0 corrected, 0 not corrected*' cat said
export RK_WAY=copies
expect 91 '*0 wrong*stores by the number of its SM*' run by_sm -1
expect 91 '*diagnosis: not reproducible*0 wrong*' run ticketed -1
run ticketed -1 >said 2>&1
expect 0 2 grep -c 'diagnosis: not reproducible' said # once as a message, and once in the log
expect 1 '' grep -E 'error|mismatch (NOT )?corrected|[1-9][0-9]* (not )?corrected|"(mismatched|corrected|uncorrected)":[1-9]' said
exit $((failures > 0))
