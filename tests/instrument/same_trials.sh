#!/usr/bin/env bash
# same_trials.sh RK RK_APP [DIRECTORY]
# Runs the same campaigns on the GPU and on the emulator, and compares them trial by trial. Every
# fault must strike the same site. One in a floating-point value reaches no address, and must also
# have the same outcome, with the same wrong bytes. The rest depend on where memory lies, and are
# only counted. DIRECTORY keeps the campaigns' files. TRIALS is the number for each model.
set -euo pipefail
rk=$1 app=$2 work=${3:-}
if [[ ! $work ]]; then
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
fi
if ! "$app" 2dconv >/dev/null 2>&1; then
    echo 'this needs a GPU'
    exit 77
fi

# In the others a GPU fuses arithmetic in one launch, and so gives the next other inputs.
read -ra programs <<<"${APPLICATIONS:-2dconv 3dconv 3mm bicg gemm}"
campaigns=(bit:all bit:fp32 warp-random:all register:all address:all skip:all jump:all block-jump:all)
jobs=()
for campaign in "${campaigns[@]}"; do
    for device in gpu emulator; do
        options=(--model "${campaign%:*}" --group "${campaign#*:}" --trials "${TRIALS:-300}")
        [[ $device == gpu ]] || options+=(--emulate)
        rm -f "$work/$campaign.$device"
        "$rk" inject "${options[@]}" --results "$work/$campaign.$device" -- \
            "$app" --no-check "${programs[@]}" >/dev/null &
        jobs+=($!)
    done
done
status=0
for job in "${jobs[@]}"; do
    wait "$job" || status=1
done

printf '%-16s %7s %10s %11s %13s %8s %13s\n' campaign trials 'same site' 'no address' \
    'same outcome' others 'same outcome'
for campaign in "${campaigns[@]}"; do
    awk -v campaign="$campaign" -f "$(dirname "$0")/fields.awk" -f /dev/stdin \
        "$work/$campaign.gpu" "$work/$campaign.emulator" <<'END' || status=1
function site(line) {
    return field(line, "target") field(line, "thread") "/" field(line, "nth") "/" \
        field(line, "executed") field(line, "instruction") field(line, "bits")
}
function outcome(line) {
    return field(line, "outcome") field(line, "bytes") "/" field(line, "offset")
}
!/^\{"trial"/ { next }
NR == FNR { gpu[field($0, "trial")] = $0; next }
{
    other = gpu[field($0, "trial")]
    # The other models strike more than the value that the instruction names.
    plain = campaign ~ /^(bit|warp-random):/ && field($0, "instruction") ~ /\.f(32|64)"$/ &&
        field($0, "instruction") !~ /^"(setp|cvt\.r.i)\./
    trials++
    sites += site($0) == site(other)
    count[plain]++
    same[plain] += outcome($0) == outcome(other)
    if (site($0) != site(other) || (plain && outcome($0) != outcome(other)))
        print "GPU:      " other "\nemulator: " $0
}
END {
    printf "%-16s %7d %10d %11d %13d %8d %13d\n", campaign, trials, sites, count[1], same[1],
        count[0], same[0]
    exit !(trials > 0 && sites == trials && same[1] == count[1])
}
END
done
exit "$status"
