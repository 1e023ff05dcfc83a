#!/bin/sh
# From a campaign to a protected run of an unmodified program, and back to the faults that remain.
# Usage: campaign.sh RK SUBJECT
set -eu
rk=$(realpath "$1")
subject=$(realpath "$2")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
    cat out >&2
    echo "FAILED: $*" >&2
    exit 1
}

# says TEXT COMMAND...
says() {
    text=$1
    shift
    "$@" >out 2>&1 || true
    grep -qF -- "$text" out || fail "$* did not say '$text'"
}

# inject OPTION...: leaves the report for count().
inject() {
    "$rk" inject --emulate --trials 200 --json report.json "$@" -- "$subject" >out 2>&1 ||
        fail "rk inject $*"
}

# count OUTCOME OPERATOR NUMBER
count() {
    found=$(sed -n "s/^ *\"$1\": \([0-9]*\),*\$/\1/p" report.json | head -n 1)
    test "$found" "$2" "$3" || fail "$1 is $found, which is not $2 $3"
}

sum=$("$rk" emulate "$subject")
inject --thread-profile threads.txt

# Every warp holds even threads, so only remapping can leave one unchecked.
echo 'interleaved scheme=partial-correct profile=threads.txt threshold=10%' >policy
says 'checked in part' "$rk" run --emulate --policy policy -- "$subject"
grep -qF "$sum" out || fail 'the result changed'
says 'no thread profile' env RK_PARTIAL_PROFILE=policy "$rk" run --emulate --scheme partial-detect -- "$subject"

export RK_PARTIAL_PROFILE=threads.txt RK_PARTIAL_THRESHOLD=10%
inject --scheme partial-detect
count sdc -le 10
count detected -ge 40
inject --scheme partial-correct
count sdc -le 10
count corrected -ge 40

# An advised policy needs neither variable, and works from another directory.
"$rk" advise --emulate --budget 1000 --schemes partial-detect --trials 100 --runs 1 --no-trial \
    -o advised --json advice -- "$subject" >out 2>&1 || fail 'rk advise'
says 'checked in part' env -C / -u RK_PARTIAL_PROFILE -u RK_PARTIAL_THRESHOLD \
    "$rk" run --emulate --policy "$PWD/advised" -- "$subject"
says 'threshold=10%' cat advised

# What was measured at one threshold does not stand for another.
status=0
RK_PARTIAL_THRESHOLD=100% "$rk" advise --emulate --budget 1000 --schemes partial-detect --trials 100 \
    --runs 1 --no-trial -o unprotected --from advice -- "$subject" >out 2>&1 || status=$?
[ $status = 92 ] || fail 'rk advise took the figures of another threshold'

# The control: the same scheme with no warp protected.
export RK_PARTIAL_THRESHOLD=100%
says 'finds all its threads reliable' "$rk" run --emulate --scheme partial-detect -- "$subject"
inject --scheme partial-detect
count sdc -ge 30
