/* Keeps a faulty thread from holding up the GPU or ending the process by other ways than an
 * address: endless loops, waits that nobody joins, traps, branch tables and a graph's condition.
 *
 * A thread that a guard stops exits, and no barrier or warp instruction waits for one that has. But
 * lanes that a fault has parted could wait for each other at different instructions. So all first
 * meet at the same kind, match.sync, and compare what they are about to do. Warps cannot miss each
 * other, since all barriers become number 0. One with a count of threads does wait for those that
 * have exited, and becomes a loop with a budget. */
#include "ptx/passes/inject/steps.h"

#include <string.h>

enum {
    ALL_LANES = -1,
    /* What lanes wait for. From the last on, there is one for each other mnemonic. */
    BARRIER = 1,
    COUNTED_BARRIER,
    OTHER_WAITS
};

/* These name the lanes that take part in their last operand. */
static bool has_members(const rk_ptx_insn *insn)
{
    const rk_ptx_op op = insn->form->op;
    return insn->operand_count > 0 &&
           (op == RK_OP_SHFL || op == RK_OP_VOTE || op == RK_OP_MATCH || op == RK_OP_REDUX ||
            op == RK_OP_ELECT || (op == RK_OP_BAR && rk_ptx_has(insn->form, RK_MOD_WARP)));
}

uint32_t rk_inject_wait_of(const rk_ptx_insn *insn)
{
    const rk_ptx_form *form = insn->form;
    const bool whole_warp = (form->effects & RK_EFFECT_WARP) && rk_ptx_has(form, RK_MOD_SYNC);
    if (rk_insn_is_counted_barrier(insn))
        return COUNTED_BARRIER;
    if (rk_form_is_block_barrier(form) && !rk_ptx_has(form, RK_MOD_RED))
        return BARRIER;
    return rk_form_is_block_barrier(form) || has_members(insn) || whole_warp
               ? OTHER_WAITS + form->index
               : 0;
}

static void stop_if(const rk_inject_body *body, const rk_cursor *at, rk_ptx_operand when,
                    rk_inject_stop reason)
{
    RK_CALL_IF(body, at, when, RK_INJECT_CALL_STOP, body->thread, RK_INT(reason), RK_INT(0));
}

static void spend_turn(const rk_inject_body *body, const rk_cursor *at)
{
    stop_if(body, at, rk_inject_test(at, "eq", body->fuel, RK_INT(0), RK_ALWAYS),
            RK_INJECT_OVER_BUDGET);
    RK_EMIT(at, "sub.u32", body->fuel, body->fuel, RK_INT(1));
}

/* What a sleeper waits for may have been stopped. The trial's outcome is settled then, and naps
 * that grow could take seconds to spend the budget. */
static void wake_if_stopped(const rk_inject_body *body, const rk_cursor *at)
{
    const rk_ptx_operand stop =
        RK_COMPUTE(at, RK_TYPE_B32, "ld.volatile.global.u32",
                   RK_AT(body->control, offsetof(rk_inject_control, result.stop)));
    stop_if(body, at, rk_inject_test(at, "ne", stop, RK_INT(0), RK_ALWAYS), RK_INJECT_OVER_BUDGET);
}

/* The only instruction that writes an operand's register, if it is an `op` of two operands. */
static const rk_ptx_insn *only_writer(const rk_inject_body *body, const rk_ptx_operand *operand,
                                      rk_ptx_op op)
{
    if (operand->kind != RK_OPERAND_REG || operand->reg >= body->reg_count ||
        body->func->regs[operand->reg].decl->role != RK_VAR_BODY ||
        body->writers[operand->reg].count != 1)
        return NULL;
    const rk_ptx_insn *writer = body->writers[operand->reg].first;
    return writer->form->op == op && writer->operand_count == 2 &&
                   writer->operands[0].kind == RK_OPERAND_REG
               ? writer
               : NULL;
}

/* The machine code has no register for a constant set of lanes, so no fault can change one. */
static void fold(const rk_inject_body *body, rk_ptx_operand *operand)
{
    const rk_ptx_insn *move = only_writer(body, operand, RK_OP_MOV);
    if (move && move->operands[1].kind == RK_OPERAND_INT)
        *operand = move->operands[1];
}

/* Lanes that differ on who takes part would wait for ever, even at match.sync. Those that are here
 * together can be compared without waiting. */
static void compare_members(const rk_inject_body *body, const rk_cursor *at, rk_ptx_operand members)
{
    const rk_ptx_operand when = rk_condition_of(&at->stmt->insn);
    const rk_ptx_operand here = rk_cursor_active_lanes(at);
    const rk_ptx_operand present =
        when.reg == RK_PTX_NO_REG ? here
                                  : RK_COMPUTE(at, RK_TYPE_B32, "vote.sync.ballot.b32", when, here);
    const rk_ptx_operand alike = RK_COMPUTE(at, RK_TYPE_B32, "match.any.sync.b32", members, here);
    const rk_ptx_operand dissenting = RK_COMPUTE(
        at, RK_TYPE_B32, "and.b32", RK_COMPUTE(at, RK_TYPE_B32, "and.b32", members, present),
        RK_COMPUTE(at, RK_TYPE_B32, "not.b32", alike));
    const rk_ptx_operand left_out =
        RK_COMPUTE(at, RK_TYPE_B32, "and.b32", rk_cursor_read(at, RK_SREG_LANEMASK_EQ),
                   RK_COMPUTE(at, RK_TYPE_B32, "not.b32", members));
    const rk_ptx_operand wrong = RK_COMPUTE(at, RK_TYPE_B32, "or.b32", dissenting, left_out);
    stop_if(body, at, rk_inject_test(at, "ne", wrong, RK_INT(0), when), RK_INJECT_DEADLOCK);
}

/* A GPU crashes if warps meet at a barrier with different operations. So all first meet with the
 * same one, and a thread is stopped if another is about to use a higher mode. */
static void compare_modes(const rk_inject_body *body, const rk_cursor *at)
{
    const rk_ptx_operand when = rk_condition_of(&at->stmt->insn);
    const unsigned own = rk_inject_barrier_mode(at->stmt->insn.form);
    const uint32_t modes = body->job->barrier_modes;
    for (uint32_t higher = modes & (modes - 1); higher; higher &= higher - 1) {
        const bool reached = own >= (unsigned)__builtin_ctz(higher);
        const rk_ptx_operand any = RK_COMPUTE(at, RK_TYPE_PRED, "mov.pred", RK_INT(reached));
        RK_EMIT_IF(at, when, "barrier.red.or.pred", any, RK_INT(0), any);
        if (!reached)
            stop_if(body, at, any, RK_INJECT_BAD_BARRIER);
    }
}

static void meet(const rk_inject_body *body, const rk_cursor *at, rk_ptx_operand members)
{
    const rk_ptx_operand when = rk_condition_of(&at->stmt->insn);
    rk_ptx_operand results[2];
    results[0] = RK_COMPUTE(at, RK_TYPE_B32, "mov.u32", RK_INT(rk_inject_wait_of(&at->stmt->insn)));
    results[1] = RK_COMPUTE(at, RK_TYPE_PRED, "mov.pred", RK_INT(1));
    const rk_ptx_operand both = {.kind = RK_OPERAND_PAIR, .count = 2, .items = results};
    RK_EMIT_IF(at, when, "match.all.sync.b32", both, results[0], members);
    stop_if(body, at, rk_condition_not(results[1]), RK_INJECT_DEADLOCK);
}

/* bar.sync number, count;  bar.arrive number, count;  bar.red.OP result, number, count, {!}vote */
static void replace_counted(const rk_inject_body *body, rk_cursor at)
{
    rk_ptx_stmt *barrier = at.stmt;
    const rk_ptx_insn *insn = &barrier->insn;
    const bool reduces = rk_ptx_has(insn->form, RK_MOD_RED);
    const bool all = rk_ptx_has(insn->form, RK_MOD_AND);
    const rk_ptx_operand past = rk_inject_label_ahead(&at);
    if (insn->guard != RK_PTX_NO_REG)
        RK_EMIT_IF(&at, rk_condition_not(rk_condition_of(insn)), "bra", past);

    /* All agree if none dissents. */
    rk_ptx_operand votes = RK_COMPUTE(&at, RK_TYPE_B32, "mov.u32", RK_INT(0));
    if (reduces) {
        const rk_ptx_operand vote = insn->operands[3];
        RK_EMIT_IF(&at, all ? rk_condition_not(vote) : vote, "mov.u32", votes, RK_INT(1));
    }
    RK_EMIT(&at, "st.local.u32", RK_IN_THREAD(body, fuel), body->fuel);
    rk_inject_call(body->job, &at, RK_INJECT_CALL_BARRIER, &votes,
                   RK_OPERANDS(body->thread, insn->operands[reduces], insn->operands[reduces + 1],
                               votes, RK_INT(!rk_ptx_has(insn->form, RK_MOD_ARRIVE))));
    RK_EMIT(&at, "ld.local.u32", body->fuel, RK_IN_THREAD(body, fuel));
    if (reduces && rk_ptx_has(insn->form, RK_MOD_POPC))
        RK_EMIT(&at, "mov.u32", insn->operands[0], votes);
    else if (reduces)
        RK_EMIT(&at, all ? "setp.eq.u32" : "setp.ne.u32", insn->operands[0], votes, RK_INT(0));
    rk_ptx_remove(body->func, barrier);
}

static void guard_wait(const rk_inject_body *body, const rk_cursor *at)
{
    rk_ptx_insn *insn = &at->stmt->insn;
    rk_ptx_operand members = RK_INT(ALL_LANES);
    if (has_members(insn)) {
        fold(body, &insn->operands[insn->operand_count - 1]);
        members = insn->operands[insn->operand_count - 1];
    }
    if (members.kind == RK_OPERAND_REG)
        compare_members(body, at, members);
    if (body->job->waits_differ)
        meet(body, at, members);
    if (!rk_form_is_block_barrier(insn->form))
        return;
    if (rk_insn_is_counted_barrier(insn)) {
        replace_counted(body, *at);
        return;
    }
    compare_modes(body, at);
    /* Parted lanes may arrive at different places, which the aligned forms forbid. */
    insn->operands[rk_ptx_has(insn->form, RK_MOD_RED)] = RK_INT(0);
    rk_cursor_respell(at, "bar.", "barrier.");
    rk_cursor_respell(at, ".aligned", "");
}

/* A handle that comes straight from a parameter is compared with that parameter, loaded again. */
static void guard_handle(const rk_inject_body *body, uint32_t index, const rk_ptx_operand *argument)
{
    for (; index > 0 && body->code[index - 1].plumbing && argument->kind == RK_OPERAND_VAR;
         index--) {
        const rk_cursor at = rk_inject_before(body, index - 1);
        const rk_ptx_insn *store = &at.stmt->insn;
        if (store->form->op != RK_OP_ST || store->operand_count != 2 ||
            store->operands[0].items->var != argument->var)
            continue;
        const rk_ptx_insn *load = only_writer(body, &store->operands[1], RK_OP_LD);
        if (load && load->form->space == RK_SPACE_PARAM &&
            load->operands[1].items->kind == RK_OPERAND_VAR &&
            load->operands[1].items->var->role == RK_VAR_PARAM) {
            const rk_ptx_operand right =
                RK_COMPUTE(&at, RK_TYPE_B64, "ld.param.u64", load->operands[1]);
            stop_if(body, &at,
                    RK_COMPUTE(&at, RK_TYPE_PRED, "setp.ne.u64", store->operands[1], right),
                    RK_INJECT_BAD_HANDLE);
        }
        return;
    }
}

static void guard_call(const rk_inject_body *body, uint32_t index)
{
    const rk_ptx_insn *insn = &body->code[index].stmt->insn;
    rk_ptx_call call;
    if (!rk_ptx_call_of(insn, &call) || call.target->func->has_body)
        return;
    if (strcmp(call.target->func->name, "cudaGraphSetConditional") == 0 && call.arg_count > 0)
        guard_handle(body, index, call.args);
    if (strcmp(call.target->func->name, "__assertfail") == 0) {
        /* Not among the moves of the arguments, which belong to one call only. */
        uint32_t first = index;
        while (first > 0 && body->code[first - 1].plumbing &&
               body->code[first - 1].block == body->code[index].block &&
               body->code[first - 1].stmt->insn.form->op == RK_OP_ST)
            first--;
        const rk_cursor at = rk_inject_before(body, first);
        stop_if(body, &at, rk_condition_of(insn), RK_INJECT_TRAP);
    }
}

void rk_inject_guard_flow(rk_inject_body *body)
{
    for (uint32_t i = 0; i < body->count; i++) {
        const rk_cursor at = rk_inject_before(body, i);
        const rk_ptx_insn *insn = &at.stmt->insn;
        const rk_ptx_operand when = rk_condition_of(insn);
        if (insn->form->op == RK_OP_TRAP) {
            stop_if(body, &at, when, RK_INJECT_TRAP);
        } else if (insn->form->op == RK_OP_BRX && insn->operand_count == 2 &&
                   insn->operands[1].kind == RK_OPERAND_LABEL) {
            const rk_ptx_operand size = RK_INT(insn->operands[1].label->target_count);
            stop_if(body, &at, rk_inject_test(&at, "ge", insn->operands[0], size, when),
                    RK_INJECT_BAD_BRANCH);
        } else if (insn->form->op == RK_OP_NANOSLEEP) {
            wake_if_stopped(body, &at);
        } else if (insn->form->op == RK_OP_CALL) {
            guard_call(body, i);
        } else if (rk_inject_wait_of(insn)) {
            guard_wait(body, &at);
        }
    }
}

void rk_inject_budget_loops(const rk_inject_body *body)
{
    for (uint32_t i = 0; i < body->count; i++) {
        const rk_cursor at = rk_inject_before(body, i);
        if (body->code[i].starts_loop)
            spend_turn(body, &at);
    }
}
