/* Each function gathers in a predicate whether any of its stores has strayed, and raises the signal
 * on its way out. No branch is added, so ptxas sees the blocks that it saw before. */
#include "ptx/passes/bounds.h"

#include "ptx/passes/woven.h"

typedef struct bounder {
    rk_weaver weaver;
    unsigned ranges;
    bool communicates;
    bool callees_exit;       /* a function that is called may end the thread */
    const rk_ptx_func *func; /* that `strayed` belongs to */
    bool stores;             /* that function does */
    rk_ptx_operand strayed;
} bounder;

static bool may_store_globally(const rk_ptx_insn *insn)
{
    const rk_ptx_form *form = insn->form;
    if (!(form->effects & RK_EFFECT_STORE) || form->op == RK_OP_CALL)
        return false;
    if (form->op == RK_OP_MBARRIER || form->op == RK_OP_STMATRIX)
        return false;
    if (form->op == RK_OP_WMMA && rk_ptx_written_operand(insn))
        return false;
    if (form->op == RK_OP_CP && form->space == RK_SPACE_GENERIC)
        return false; /* It commits or awaits copies. */
    return form->space == RK_SPACE_GLOBAL || form->space == RK_SPACE_GENERIC;
}

static bool needs_bounds(const rk_ptx_stmt *stmt)
{
    return stmt->kind == RK_STMT_INSN && may_store_globally(&stmt->insn) && !rk_weave_signals(stmt);
}

static bool reaches_other_threads(const rk_ptx_form *form)
{
    return (form->effects & RK_EFFECT_WARP) ||
           ((form->effects & (RK_EFFECT_LOAD | RK_EFFECT_STORE)) &&
            (form->space == RK_SPACE_SHARED || form->space == RK_SPACE_GENERIC)) ||
           ((form->op == RK_OP_BAR || form->op == RK_OP_BARRIER) && form->type_count > 0);
}

/* A new 64-bit register. */
static rk_ptx_operand address_of(const rk_cursor *at, const rk_ptx_operand *place)
{
    const rk_ptx_operand base = RK_COMPUTE(at, RK_TYPE_B64, "mov.u64", place->items[0]);
    return RK_COMPUTE(at, RK_TYPE_B64, "add.s64", base, rk_ptx_int_operand(place->offset));
}

/* An access is aligned to its size, so only one that starts in a buffer's last odd bytes is partly
 * outside it. */
static rk_ptx_operand outside(const bounder *b, const rk_cursor *at, rk_ptx_operand address,
                              unsigned bytes)
{
    const rk_ptx_operand last =
        RK_COMPUTE(at, RK_TYPE_B64, "add.s64", address, rk_ptx_int_operand(bytes - 1));
    rk_ptx_operand all = RK_COMPUTE(at, RK_TYPE_PRED, "setp.eq.u64", last, last);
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
    const rk_ptx_operand address = address_of(at, place);
    rk_ptx_operand stray = outside(b, at, address, form->vector * rk_ptx_type_size(form->types[0]));
    if (form->space == RK_SPACE_GENERIC) {
        stray = RK_COMPUTE(at, RK_TYPE_PRED, "and.pred", stray,
                           RK_COMPUTE(at, RK_TYPE_PRED, "isspacep.global", address));
    }
    rk_stmt_guard_like(RK_EMIT(at, "or.pred", b->strayed, b->strayed, stray), insn);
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
    b->strayed = RK_COMPUTE(&start, RK_TYPE_PRED, "mov.pred", rk_ptx_int_operand(0));
    b->stores = false;
    for (const rk_ptx_stmt *stmt = at->func->first; stmt; stmt = stmt->next)
        b->stores |= needs_bounds(stmt);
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
            rk_weave_raise(&b->weaver, at, RK_SIGNAL_STRAY, b->strayed);
        return true;
    }
    b->communicates |= reaches_other_threads(insn->form);
    return !needs_bounds(at->stmt) || bound(b, at);
}

bool rk_pass_bounds(rk_pass *pass, unsigned ranges, bool *communicates)
{
    bounder b = {.ranges = ranges};
    if (!rk_weave_begin(pass, 2 * ranges, &b.weaver) || !rk_pass_each_insn(pass, find_exits, &b) ||
        !rk_pass_each_insn(pass, visit, &b))
        return false;
    *communicates = b.communicates;
    return true;
}
