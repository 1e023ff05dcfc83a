/* Takes the place of the library's rk_pass_checks(), so that a test decides when a kernel raises an
 * alarm. It checks nothing itself; the real passes have their own tests.
 *
 * With `floats` it claims to contain faults. With `control_flow` it leaves out the proof. */
#include "markers.h"

#include "kernels/abi.h"
#include "ptx/passes/checks.h"
#include "ptx/passes/woven.h"

/* The state is aligned to this, so the address of the signals tells which run they are for. */
enum {
    ALIGNMENT = 256
};

static rk_ptx_operand run_number(const rk_weaver *weaver, const rk_cursor *at)
{
    const size_t rerun = offsetof(rk_state, findings.runs[1]) % ALIGNMENT;
    const rk_ptx_operand low = RK_COMPUTE(at, RK_TYPE_B32, "and.b32",
                                          rk_weave_word(weaver, at, RK_WOVEN_SIGNALS, RK_TYPE_B32),
                                          rk_ptx_int_operand(ALIGNMENT - 1));
    return RK_COMPUTE(
        at, RK_TYPE_B32, "selp.u32", rk_ptx_int_operand(1), rk_ptx_int_operand(0),
        RK_COMPUTE(at, RK_TYPE_PRED, "setp.eq.u32", low, rk_ptx_int_operand((int64_t)rerun)));
}

static bool obey(void *weaver, rk_cursor *at)
{
    const rk_ptx_insn *insn = &at->stmt->insn;
    if (insn->form->op != RK_OP_MOV || insn->operands[1].kind != RK_OPERAND_INT)
        return true;
    const uint64_t mark = insn->operands[1].bits;
    if (mark == MARK_RUN) {
        insn->operands[1] = run_number(weaver, at);
    } else if (mark >= MARK_RAISE && mark < MARK_RAISE + RK_SIGNALS) {
        rk_weave_raise(weaver, at, (rk_signal)(mark - MARK_RAISE),
                       RK_COMPUTE(at, RK_TYPE_PRED, "mov.pred", rk_ptx_int_operand(1)));
    }
    return true;
}

bool rk_pass_checks(rk_pass *pass, const rk_checks_request *request, rk_checks_findings *findings)
{
    rk_weaver weaver;
    findings->contained = request->contain && request->floats;
    return rk_weave_begin(pass, 0, &weaver) && rk_pass_each_insn(pass, obey, &weaver) &&
           (request->control_flow || rk_weave_end(&weaver));
}
