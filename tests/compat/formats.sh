#!/usr/bin/env bash
# formats.sh RK RK_APP QUICKSTART [--record]
# formats/ has a sample of every version of every stored format, and those never change. Whatever
# reads a format must still take its samples whole, and whatever writes it must still write every key
# that they have. --record adds the samples of versions that have none yet.
set -euo pipefail
command -v jq >/dev/null || {
    echo "jq is not installed"
    exit 77
}
rk=$(realpath "$1")
samples=$(dirname "$(realpath "$0")")/formats
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ln -s "$(realpath "$2")" "$work/rk-app"
ln -s "$(realpath "$3")" "$work/quickstart"
record=${4:-}
cd "$work"
app=(./rk-app bicg --size 8 --no-check)

fail() {
    echo "$*"
    exit 1
}

quietly() {
    "$@" >log 2>&1 || fail "$* failed: $(<log)"
}

quietly "$rk" run --emulate --json run.json -- "${app[@]}"
quietly "$rk" analyze --kernel bicg_kernel1 --json analyze.json rk-app
quietly "$rk" emulate --pvf pvf.json -- "${app[@]}"
quietly "$rk" emulate "$rk" selftest --seconds 0 --json selftest.json
quietly env RK_LOG=events.jsonl "$rk" emulate ./quickstart
quietly "$rk" inject --emulate --trials 20 --thread-profile threads.profile --results campaign.jsonl \
    --json inject.json -- "${app[@]}"
quietly "$rk" advise --emulate --budget 1000 --schemes instruction --trials 40 --runs 1 \
    -o advised.policy --json advise.json -- "${app[@]}"

# keys FILE: the path of every key, with "[]" for any index.
keys() {
    jq -r 'paths | select(last | strings) | map(strings // "[]") | join(".")' "$1" | sort -u
}

# has_the_keys NEW SAMPLE: in each list that NEW has anything in.
has_the_keys() {
    keys "$1" >new.keys
    keys "$2" | while read -r key; do
        grep -qxF "$key" new.keys || { [[ $key == *'.[].'* ]] && ! grep -qF "${key%'.[].'*}.[]." new.keys; } ||
            fail "$1 lacks $key, which ${2##*/} has"
    done
}

for new in {run,analyze,pvf,selftest,inject,advise}.json {events,campaign}.jsonl; do
    sample=$samples/${new%.*}-$(jq -s '.[0].version' "$new").${new#*.}
    if [[ $record && ! -e $sample ]]; then
        sed -E "s|\"(host\": ?)\"[^\"]*\"|\"\\1\"node1\"|; s|\"(file\": ?)\"[^\"]*/|\"\\1\"|g" "$new" >"$sample"
    fi
    [[ -e $sample ]] || fail "$new has a version without a sample"
    has_the_keys "$new" "$sample"
done
jq 'del(.kernels[].checked)' run.json >poorer.json
! (has_the_keys poorer.json run.json) >/dev/null || fail "a lost key is not noticed"

version=$(grep -m1 -oE '[0-9]+' threads.profile | head -n 1)
[[ ! $record || -e $samples/threads-$version.profile ]] || cp threads.profile "$samples/threads-$version.profile"
[[ -e $samples/threads-$version.profile ]] || fail "threads.profile has a version without a sample"

for sample in "$samples"/{run,pvf,inject,advise}-*.json; do
    quietly "$rk" report "$sample" -o page.html
    jq -r '.kernels[].name' "$sample" | while read -r name; do
        grep -qF "$name" page.html || fail "the page of ${sample##*/} lacks $name"
    done
done

for sample in "$samples"/campaign-*.jsonl; do
    quietly "$rk" inject --merge --json merged.json "$sample"
    stored=$(jq -sc 'map(.outcome // empty) | [length, (map(select(. == "sdc")) | length)]' "$sample")
    [[ $(jq -c '[.trials, .sdc]' merged.json) == "$stored" ]] || fail "${sample##*/} has lost trials"
done

# Its last rule leaves kernel 2 unchecked, and only if all before it have been read.
for sample in "$samples"/rules-*.policy; do
    quietly "$rk" run --emulate --policy "$sample" --json ruled.json -- "${app[@]}"
    [[ $(jq -c '[.kernels[].checked]' ruled.json) == '[1,0]' ]] || fail "${sample##*/} is misread"
done
echo "$(find "$samples" -type f | wc -l) samples hold"
