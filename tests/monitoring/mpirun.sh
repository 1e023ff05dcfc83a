#!/usr/bin/env bash
# mpirun.sh RK SUBJECT: a job of two ranks, of which the second has a faulty SM, with rk run outside
# mpirun and inside it.
set -u
command -v mpirun >/dev/null || {
    echo "mpirun is not installed"
    exit 77
}
rk=$(realpath "$1") subject=$(realpath "$2")
here=$(dirname "$(realpath "$0")")
# shellcheck source=tests/expect.sh
source "$here/../expect.sh"

# Open MPI stays on this machine, may run as root, and does not look for GPUs.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 HWLOC_COMPONENTS=-opencl,-cuda,-nvml,-gl
export OMPI_MCA_plm_rsh_agent=false OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_hwloc_base_binding_policy=none

two=(mpirun -host localhost:2)
expect 0 '*checked *6 of 6 launches*mismatch in *erring_sm*1 in rank 1, process *' \
    "$rk" run --emulate "${two[@]}" -n 1 "$subject" plain : -n 1 "$subject" faulty_sm

each=(-n 1 "$rk" run --emulate --json run.json --log events.jsonl --metrics m.prom "$subject")
expect 0 '*rk run: rank 1 of 2: every mismatch was corrected*' \
    "${two[@]}" "${each[@]}" plain : "${each[@]}" faulty_sm
expect 0 'events.rank0.jsonl events.rank1.jsonl m.prom run.rank0.json run.rank1.json' sh -c 'echo *'
expect 0 '' grep -q '^redundancy_launches_total{.*} 6$' m.prom
expect 0 '*Mismatches on 1 GPU: 1 corrected*erring_sm*6 of 6 launches*sums of all 2 ranks*1 in rank 1, *' \
    "$rk" report events.*.jsonl run.*.json -o -
exit $((failures > 0))
