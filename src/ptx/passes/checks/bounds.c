/* Each function keeps the address of its latest store that seemed to stray. On its way out it tests
 * that again, and raises the signal. So a fault in the many first tests raises nothing. No branch
 * is added before then, so ptxas sees the blocks that it saw before. */
#include "ptx/passes/checks/bounds.h"

#include "ptx/atomics.h"
#include "ptx/passes/emit.h"
#include "ptx/passes/forms.h"
#include "ptx/passes/woven/woven.h"

typedef struct bounder {
    rk_weaver weaver;
    unsigned ranges;
    bool unaligned, bounded; /* see rk_fence_request */
    bool fences;             /* It is rk_pass_fence() that asks. */
    bool communicates;
    bool callees_exit;       /* a function that is called may end the thread */
    const rk_ptx_func *func; /* that `suspect` belongs to */
    bool stores;             /* that function does */
    rk_ptx_operand suspect;  /* the last byte of that store, or 0 */
} bounder;

static bool needs_bounds(const rk_ptx_stmt *stmt)
{
    return stmt->kind == RK_STMT_INSN && rk_insn_may_store_globally(&stmt->insn) &&
           !rk_weave_signals(stmt) && !rk_ptx_is_grid_barrier(stmt);
}

static bool reaches_other_threads(const rk_ptx_form *form)
{
    return (form->effects & RK_EFFECT_WARP) ||
           ((form->effects & (RK_EFFECT_LOAD | RK_EFFECT_STORE)) &&
            (form->space == RK_SPACE_SHARED || form->space == RK_SPACE_GENERIC)) ||
           ((form->op == RK_OP_BAR || form->op == RK_OP_BARRIER) && form->type_count > 0);
}

/* The address of an access, in a 64-bit register. */
static rk_ptx_operand base_of(const rk_cursor *at, const rk_ptx_operand *place)
{
    const rk_ptx_operand base = place->items[0];
    return base.kind == RK_OPERAND_REG ? base : RK_COMPUTE(at, RK_TYPE_B64, "mov.u64", base);
}

/* A predicate: `all` holds, and the byte at `last` is in no buffer. */
static rk_ptx_operand outside(const bounder *b, const rk_cursor *at, rk_ptx_operand last,
                              rk_ptx_operand all)
{
    for (unsigned range = 0; range < b->ranges; range++) {
        const rk_woven_word word = (rk_woven_word)(RK_WOVEN_EXTRA + (2 * range));
        const rk_ptx_operand start = rk_weave_word(&b->weaver, at, word, RK_TYPE_B64);
        const rk_ptx_operand size = rk_weave_word(&b->weaver, at, word + 1, RK_TYPE_B64);
        const rk_ptx_operand offset = RK_COMPUTE(at, RK_TYPE_B64, "sub.u64", last, start);
        all = RK_COMPUTE(at, RK_TYPE_PRED, "setp.ge.and.u64", offset, size, all);
    }
    return all;
}

static bool bound(const bounder *b, const rk_cursor *at)
{
    const rk_ptx_insn *insn = &at->stmt->insn;
    const rk_ptx_form *form = insn->form;
    const unsigned index = form->op == RK_OP_ATOM;
    const rk_ptx_operand *place = index < insn->operand_count ? &insn->operands[index] : NULL;
    if ((form->op != RK_OP_ST && form->op != RK_OP_ATOM && form->op != RK_OP_RED) || !place ||
        place->kind != RK_OPERAND_ADDRESS || !form->type_count)
        return rk_pass_refuse_at(at, "a rerun cannot tell where it has stored");
    if (place->items[0].kind == RK_OPERAND_VAR && place->items[0].var->space != RK_SPACE_GLOBAL)
        return true;

    /* Read afterwards, the address shows a fault that struck just before the store. But an atomic's
     * result may have replaced it. */
    const rk_cursor after = {at->pass, at->func, at->stmt->next};
    if (form->op != RK_OP_ATOM)
        at = &after;

    /* An access is aligned to its size, so only one that starts in a buffer's last odd bytes is
     * partly outside it. */
    const unsigned bytes = form->vector * rk_ptx_type_size(form->types[0]);
    const rk_ptx_operand base = base_of(at, place);
    const rk_ptx_operand to_last = rk_ptx_int_operand(place->offset + bytes - 1);
    const rk_ptx_operand last = RK_COMPUTE(at, RK_TYPE_B64, "add.s64", base, to_last);
    rk_ptx_operand made =
        insn->guard == RK_PTX_NO_REG
            ? RK_COMPUTE(at, RK_TYPE_PRED, "mov.pred", rk_ptx_int_operand(1))
            : RK_COMPUTE(at, RK_TYPE_PRED, insn->guard_negated ? "not.pred" : "mov.pred",
                         rk_ptx_reg_operand(insn->guard));
    if (form->space == RK_SPACE_GENERIC) {
        made = RK_COMPUTE(at, RK_TYPE_PRED, "and.pred", made,
                          RK_COMPUTE(at, RK_TYPE_PRED, "isspacep.global", last));
    }
    const rk_ptx_operand strays = outside(b, at, last, made);
    rk_stmt_guard(RK_EMIT(at, "add.s64", b->suspect, base, to_last), strays);
    if (b->unaligned && bytes > 1) {
        const rk_ptx_operand first = U64("add.s64", base, RK_INT(place->offset));
        RK_EMIT_IF(at, outside(b, at, first, made), "mov.b64", b->suspect, first);
    }
    return true;
}

static bool find_exits(void *user, rk_cursor *at)
{
    bounder *b = user;
    b->callees_exit |= !at->func->is_kernel && at->stmt->insn.form->op == RK_OP_EXIT;
    return true;
}

static void enter(bounder *b, const rk_cursor *at)
{
    const rk_cursor start = rk_cursor_add_prologue(at);
    b->func = at->func;
    b->suspect = RK_COMPUTE(&start, RK_TYPE_B64, "mov.b64", rk_ptx_int_operand(0));
    b->stores = false;
    for (const rk_ptx_stmt *stmt = at->func->first; stmt; stmt = stmt->next)
        b->stores |= needs_bounds(stmt);
}

/* Where it can, a thread with no suspect leaves first. The test that follows asks that again, with
 * a zero that ptxas cannot know, so no one wrong result raises the signal. */
static void judge_suspect(const bounder *b, const rk_cursor *at)
{
    const rk_ptx_insn *insn = &at->stmt->insn;
    if (insn->form->op != RK_OP_CALL && insn->guard == RK_PTX_NO_REG) {
        const rk_ptx_operand none =
            RK_COMPUTE(at, RK_TYPE_PRED, "setp.eq.u64", b->suspect, rk_ptx_int_operand(0));
        rk_stmt_guard(rk_cursor_emit(at, insn->form->op == RK_OP_RET ? "ret" : "exit", NULL, 0),
                      none);
    }
    rk_ptx_operand any = RK_COMPUTE(at, RK_TYPE_PRED, "setp.ne.u64", b->suspect,
                                    rk_weave_word(&b->weaver, at, RK_WOVEN_ZERO, RK_TYPE_B64));
    if (b->fences) {
        const rk_woven_word negative = (rk_woven_word)(RK_WOVEN_EXTRA + (2 * b->ranges));
        const rk_ptx_operand meant =
            U64("sub.u64", RK_INT(0), rk_weave_word(&b->weaver, at, negative, RK_TYPE_B64));
        any = PRED("setp.eq.and.u64", meant,
                   rk_weave_word(&b->weaver, at, RK_WOVEN_SIGNALS, RK_TYPE_B64), any);
    }
    rk_weave_raise(&b->weaver, at, b->bounded ? RK_SIGNAL_CHECK : RK_SIGNAL_STRAY,
                   outside(b, at, b->suspect, any));
}

static bool visit(void *user, rk_cursor *at)
{
    bounder *b = user;
    if (b->func != at->func)
        enter(b, at);
    const rk_ptx_insn *insn = &at->stmt->insn;
    const rk_ptx_op op = insn->form->op;
    if (op == RK_OP_CALL || op == RK_OP_RET || op == RK_OP_EXIT) {
        if (op == RK_OP_CALL)
            rk_weave_hand_on(&b->weaver, at);
        /* No more often than need be: a guarded store can part a product from its addition. */
        if (b->stores && (op != RK_OP_CALL || b->callees_exit))
            judge_suspect(b, at);
        return true;
    }
    b->communicates |= reaches_other_threads(insn->form);
    return !needs_bounds(at->stmt) || bound(b, at);
}

static bool add_bounds(rk_pass *pass, bounder *b)
{
    return rk_weave_begin(pass, (2 * b->ranges) + b->fences, &b->weaver) &&
           rk_pass_each_insn(pass, find_exits, b) && rk_pass_each_insn(pass, visit, b);
}

bool rk_pass_bounds(rk_pass *pass, unsigned ranges, bool *communicates)
{
    bounder b = {.ranges = ranges};
    const bool bounded = add_bounds(pass, &b);
    *communicates = b.communicates;
    return bounded;
}

bool rk_pass_fence(rk_pass *pass, const rk_fence_request *request)
{
    bounder b = {.ranges = request->ranges,
                 .unaligned = request->unaligned,
                 .bounded = request->bounded,
                 .fences = true};
    if (!add_bounds(pass, &b))
        return false;
    if (b.bounded)
        return true;
    const rk_cursor start = rk_cursor_add_prologue(&(rk_cursor){pass, pass->kernel, NULL});
    const rk_cursor *at = &start;
    const rk_ptx_operand gate = rk_weave_word(&b.weaver, at, RK_WOVEN_SCRATCH, RK_TYPE_B64);
    const rk_ptx_operand shut =
        PRED("setp.ne.u32", U32("ld.global.u32", RK_AT(gate, 0)), RK_INT(0));
    rk_stmt_guard(rk_cursor_emit(at, "ret", NULL, 0), shut);
    return true;
}
