# shellcheck shell=bash
# Results are lines of "passed NAME", "failed NAME: why" or "skipped NAME: why".

# check NAME COMMAND...: run the command, and add its result to the file $results.
# shellcheck disable=SC2154
check() {
    local name=$1
    shift
    if "$@"; then
        echo "passed $name" >>"$results"
    else
        echo "failed $name: exit status $?" | tee -a "$results"
    fi
}

# summarize FILE: list what did not pass, then the totals. Fails if anything failed or nothing
# passed.
summarize() {
    awk '
        { count[$1]++; names[$1] = names[$1] "  " substr($0, length($1) + 2) "\n" }
        END {
            if (!count["passed"] && !count["failed"]) {
                count["failed"] = 1
                names["failed"] = "  no test ran\n"
            }
            if (count["skipped"]) printf "\nSkipped:\n%s", names["skipped"]
            if (count["failed"]) printf "\nFailed:\n%s", names["failed"]
            printf "\n%d passed, %d failed, %d skipped\n",
                count["passed"], count["failed"], count["skipped"]
            exit count["failed"] > 0
        }' "$1"
}
