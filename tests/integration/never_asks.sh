#!/usr/bin/env bash
# A caller who never asks still hears of corruption, at the latest on exit.
set -euo pipefail
for mode in exit reset; do
    output=$("$1" "$mode" 2>&1)
    grep 'set at .*never_asks.cu.*mismatch NOT corrected' <<<"$output"
done
output=$("$1" clean 2>&1)
[[ -z $output ]]
