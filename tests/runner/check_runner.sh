#!/usr/bin/env bash
# The test runner must never count a broken suite as passed. $1 is the program of misbehaving.c.
set -uo pipefail
suite=$(realpath "$1")
cd "$(dirname "$0")/../.." || exit 1
source scripts/lib/results.sh
scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
wrong=0

# expect STATUS TEXT FORM COMMAND...: the runner's status, and the end of its summary on one line.
expect() {
    local wanted_status=$1 wanted_text=$2 form=$3 status text
    shift 3
    tests/run_suite.sh "$scratch/results" s "$form" host - - "$@" >/dev/null
    status=$?
    text=$(summarize "$scratch/results" | tr -s ' \n' ' ')
    if [[ $status != "$wanted_status" || $text != *"$wanted_text " ]]; then
        echo "$*: status $status and '$text', not $wanted_status and '$wanted_text'"
        wrong=1
    fi
}

expect 0 '2 passed, 0 failed, 0 skipped' criterion "$suite"
expect 0 's/sample::moody: needs a moon 1 passed, 0 failed, 1 skipped' \
    criterion env BEHAVIOUR=skip "$suite"
expect 77 'no test ran 0 passed, 1 failed, 2 skipped' criterion env BEHAVIOUR=skip-all "$suite"
expect 1 's/sample::moody 1 passed, 1 failed, 0 skipped' criterion env BEHAVIOUR=fail "$suite"
expect 1 's/sample::moody 1 passed, 1 failed, 0 skipped' criterion env BEHAVIOUR=die "$suite"
expect 1 'teardown. 2 passed, 1 failed, 0 skipped' criterion env BEHAVIOUR=die-late "$suite"
expect 1 'it holds no tests 0 passed, 1 failed, 0 skipped' criterion true
expect 1 'exit status 137 0 passed, 1 failed, 0 skipped' criterion bash -c 'kill -9 $$'

expect 0 '1 passed, 0 failed, 0 skipped' program true
expect 1 'exit status 1 0 passed, 1 failed, 0 skipped' program false
expect 77 's: why Failed: no test ran 0 passed, 1 failed, 1 skipped' \
    program bash -c 'echo why; exit 77'
# shellcheck disable=SC2016
expect 1 '1 failed, 0 skipped' \
    program bash -c 'echo "SUMMARY: AddressSanitizer: leak" >"${ASAN_OPTIONS##*=}.1"'
exit $wrong
