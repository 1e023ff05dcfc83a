#!/bin/sh
# rk-app and rk-bench as their users meet them, at the small sizes.
# Usage: commands.sh RK_APP RK_BENCH
set -eu
app=$(realpath "$1")
bench=$(realpath "$2")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
    cat out >&2
    echo "FAILED: $*" >&2
    exit 1
}

# expect STATUS TEXT COMMAND...: the command exits so, and says the text. Its output stays in "out".
expect() {
    wanted=$1 text=$2
    shift 2
    status=0
    "$@" >out 2>&1 || status=$?
    [ "$status" = "$wanted" ] || fail "$* exited with $status, not $wanted"
    grep -qF -- "$text" out || fail "$* did not say '$text'"
}

# A protected run prints the plain run's checksum, and another seed does not.
expect 0 'matches the reference' "$app" Fdtd2d
checksum=$(grep ': hz ' out)
expect 0 "$checksum" "$app" fdtd2d --scheme RK_LYBSKE
expect 0 '12 launches, 12 checked' "$app" fdtd2d --region
expect 0 ': hz ' "$app" fdtd2d --seed 2
! grep -qF "$checksum" out || fail 'the seed made no difference'

expect 0 '3dconv: auto: 3 launches, 3 checked' "$app" all --size 5 --scheme auto
expect 0 'hotspot: reduced: 4 launches, 4 checked, 0 skipped, 0 corrected, 0 fallbacks' \
    "$app" hotspot --size 8 --scheme reduced
expect 0 'laplacian: matches the reference' "$app" jmeint laplacian --size 70
expect 2 'at least 3' "$app" gemm --size 2
expect 1 'too large' "$app" 3dconv --size 1300

expect 2 "no application 'gem'" "$app" gem
expect 2 'lmkes' "$app" gemm --scheme lmkess
expect 2 "not '-1'" "$app" gemm --seed -1
expect 2 '--size needs a value' "$app" gemm --size
expect 2 "no part 'basic'" "$bench" basic
expect 1 'cannot write' "$bench" --size small --json missing/run.json

# A run that is stopped after its first part resumes with the others, and is never overwritten.
expect 3 'parts left: 8' "$bench" --size small --json run.json --stop-after 0 basics gemm gramschmidt
expect 1 'run.json exists' "$bench" --size small --json run.json
expect 1 'another device, version or size' "$bench" --size standard --json run.json --resume
expect 0 ' 12 of 21 |' "$bench" --size small --json run.json --resume basics gemm gramschmidt
! grep -q 'kernels: done' out || fail 'a finished part ran again'
expect 0 '| Short kernel, auto ' "$bench" --tables run.json
grep -qE '^\| sybske +(\| +[0-9.]+ ){2}\|$' out || fail 'an application has no column'

expect 0 '| register:4+rerun ' "$bench" --size small --schemes control-flow,register:4+rerun woven-fdtd2d
expect 0 'in place, auto with a shadow' "$bench" --size small ways-kernels ways-gemm ways-faults
expect 0 '| Pragma, large ' "$bench" --size small interfaces
expect 2 "nearest is 'register'" "$bench" --schemes control-flow,regster woven

# Only a GPU's figures at the Standard sizes go into a page, and the rest of the page stays.
marked() { printf '<!-- rk-bench %s: begin -->\nstale\n<!-- rk-bench %s: end -->\n' "$1" "$1"; }
{ echo before && marked setup && marked launches && echo after; } >page.md
expect 1 'only a run on a GPU' "$bench" --tables run.json --page page.md
cat >gpu.json <<'END'
{"format": "redundancy-bench", "version": 1,
 "setup": {"device": "A|B", "emulated": false, "driver": "1.0", "runtime": "1.0", "library": "1",
           "size": "standard"},
 "parts": {"short": {"figures": [{"name": "Made up", "unit": "s", "value": 3, "low": 3, "high": 3,
                                  "note": ""}]}}}
END
"$bench" --tables gpu.json --page page.md
expect 0 '3.00 s' cat page.md
expect 0 'A\|B' cat page.md
[ "$(grep -E '^(before|stale|after)$' page.md | tr -d '\n')" = beforeafter ] || fail 'page mangled'

# A record that cannot fill all of a page leaves all of it as it is.
{ marked launches && marked memory; } >more.md
expect 1 "nothing for the table 'memory'" "$bench" --tables gpu.json --page more.md
[ "$(grep -c stale more.md)" = 2 ] || fail 'a part of a page was rewritten'
sed 's/"figures"/"error": "broken", &/' gpu.json >failed.json
expect 1 'the part short failed' "$bench" --tables failed.json --page page.md
expect 1 'has no place' "$bench" --tables gpu.json --page gpu.json

sed 's/"emulated": false/"emulated": true/' gpu.json >emulated.json
expect 0 'say nothing about any GPU' "$bench" --tables emulated.json
expect 1 'only a run on a GPU' "$bench" --tables emulated.json --page page.md
sed 's/"version": 1/"version": 2/' gpu.json >later.json
expect 1 'has version 2' "$bench" --tables later.json
expect 1 'page.md:1:' "$bench" --tables page.md

# Beside the page goes a chart, if the record has applications. These cost 2 and 8 under auto.
[ ! -e cost.svg ] || fail 'a chart of nothing'
timing() { echo "{\"median_us\": $1, \"low_us\": $1, \"high_us\": $1}"; }
application() {
    echo "{\"figures\": [], \"work\": \"\", \"plain\": $(timing 10), \"schemes\": [
        {\"scheme\": \"detect\", \"fallbacks\": 0, \"library\": $(timing 15)},
        {\"scheme\": \"auto\", \"fallbacks\": 0, \"library\": $(timing "$1")}]}"
}
{
    head -n 3 gpu.json
    echo "\"parts\": {\"<slow>\": $(application 80), \"fast\": $(application 20)}}"
} >costs.json
marked cost >page.md
"$bench" --tables costs.json --page page.md
grep -qE '^\| auto +\| +8\.00 \| +2\.00 \|$' page.md || fail 'the page lacks the costs'
for row in 'fast<.*1\.50×.*2\.00×' '&#60;slow&#62;<.*8\.00×' 'Geometric mean<.*1\.50×.*4\.00×'; do
    grep -q "$row" cost.svg || fail "the chart has no row $row"
done
