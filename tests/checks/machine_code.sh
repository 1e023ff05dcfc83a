#!/usr/bin/env bash
# machine_code.sh WRITE_CHECKED NVCC
# Finds each pass's checks in the machine code that ptxas makes of it, with no instrumentation. The
# control is the same PTX with its hidden zero in plain sight, in which they must not be found.
set -euo pipefail
write_checked=$1
# shellcheck source=tests/disassembler.sh
source "$(dirname "$0")/../disassembler.sh" "$2"

# assemble NAME KERNEL WEAVING [naive]
assemble() {
    "$write_checked" "${@:2}" >"$work/$1.ptx"
    ptxas -arch=sm_90 "$work/$1.ptx" -o "$work/$1.cubin" || fail "ptxas refuses ${*:2}"
    cuobjdump -sass "$work/$1.cubin" >"$work/$1"
}

count() {
    grep -cE "$2" "$work/$1" || true
}

# has_checks NAME PATTERN LEAST: an alarm can be raised, and that many instructions match.
has_checks() {
    (($(count "$1" MEMBAR) > 0 && $(count "$1" "$2") >= $3))
}

# survives KERNEL WEAVING PATTERN LEAST
survives() {
    assemble woven "$1" "$2"
    assemble naive "$1" "$2" naive
    has_checks woven "$3" "$4" || fail "$2: $(count woven "$3") of $3, not $4, or no alarm"
    ! has_checks naive "$3" "$4" || fail "$2: the test passes a naive version too"
}

assemble plain stencil plain
survives stencil float FFMA $((2 * $(count plain FFMA)))
survives stencil integer IMAD.WIDE $((2 * $(count plain IMAD.WIDE)))
survives stencil load LDG $((2 * $(count plain LDG)))
survives stencil instruction 'FFMA|LDG' $((2 * $(count plain 'FFMA|LDG')))
survives stencil vote 'FFMA|LDG' $((3 * $(count plain 'FFMA|LDG')))
step='0x9e3779b1|-0x61c8864f' # the signature's multiplier
survives stencil control-flow "$step" 2
survives stencil repeatable "$step" 2
survives update control-flow 'BAR.RED.POPC|B2R.RESULT R[0-9]' 2

# A value's two XORs must also stand at the two ends of its life, here around four barriers.
survives linger register-4 'LOP3.*0x3c' 2
order=$(grep -oE ' BAR|LOP3.*0x3c' "$work/woven" | tr -d ' ' | cut -c1-3 | tr -d '\n')
[[ $order == LOPBARBARBARBARLOP ]] || fail "register-4: the XORs have moved: $order"

# ptxas unrolls a loop further than its text, unless the checks have made it too large.
assemble plain dot plain
for weaving in arithmetic register-32 control-flow; do
    assemble woven dot $weaving
    has_checks woven LDG "$(count plain LDG)" || fail "$weaving: the loop is unrolled less"
done

# However far it is unrolled, a loop marks its signature once, and has no step.
assemble woven dot control-flow
loop=$(awk '/ BRA /{ if (loads > most) { most = loads; best = text }; loads = 0; text = "" }
    { loads += /LDG/; text = text "\n" $0 } END { print best }' "$work/woven")
[[ $(grep -cE 'LOP3.* 0x1,' <<<"$loop") == 1 && ! $loop =~ $step|SEL ]] ||
    fail "control-flow: the loop is signed in another way: $loop"

# Threads that leave early must not wait for their warp while that waits for them at a barrier. So
# no point of reconvergence (BSSY) is set before the branch that they leave by.
for weaving in plain instruction register-4 control-flow vote; do
    assemble woven leave_early $weaving
    order=$(grep -oE ' (BSSY|BAR|BRA|EXIT)' "$work/woven" | tr -d '\n')
    [[ $order == *BAR* && $order != ' BSSY'* ]] || fail "$weaving: it may hang: $order"
done

for weaving in everything vote; do
    assemble woven medley $weaving
    assemble woven 1 $weaving
done
echo "every pass's checks are in the machine code"
