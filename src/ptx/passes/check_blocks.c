/* Block signatures. Each basic block has a number, and a running signature moves by the difference
 * between two of them whenever control takes the edge from one to the other. After a jump along no
 * edge it is off by an amount that no later step undoes, so it is tested only at the ways out.
 *
 * The step depends on the branch's own condition. So unlike with one signature for all of a block's
 * predecessors, no two blocks can be mistaken for each other.
 *
 * ptxas would add up plain differences and find the test always passed. Each step therefore also
 * multiplies by a 1 that it cannot know, which is still one instruction. */
#include "ptx/passes/check_signatures.h"

typedef struct signer {
    const rk_weaver *weaver;
    rk_ptx_func *func;
    rk_ptx_cfg cfg;
    rk_ptx_operand running, one;
} signer;

/* An odd multiplier keeps the numbers distinct, and far apart in their bits. */
static uint32_t number_of(uint32_t block)
{
    return block * UINT32_C(0x9e3779b1);
}

static rk_ptx_operand difference(uint32_t from, uint32_t to)
{
    return rk_ptx_int_operand(number_of(to) - number_of(from));
}

static rk_ptx_stmt *step(const signer *s, const rk_cursor *at, rk_ptx_operand by)
{
    return RK_EMIT(at, "mad.lo.u32", s->running, s->running, s->one, by);
}

static rk_ptx_operand choose(const rk_cursor *at, rk_ptx_operand when, rk_ptx_operand then,
                             rk_ptx_operand otherwise)
{
    if (when.kind != RK_OPERAND_REG)
        return then;
    return RK_COMPUTE(at, RK_TYPE_B32, "selp.b32", when.negated ? otherwise : then,
                      when.negated ? then : otherwise, rk_ptx_reg_operand(when.reg));
}

static void sign_block(const signer *s, uint32_t number)
{
    const rk_ptx_block *block = &s->cfg.blocks[number];
    rk_ptx_stmt *last = block->end ? block->end->prev : s->func->last;
    rk_ptx_stmt *branch = rk_check_branch_of(&s->cfg, number);
    rk_cursor at = {s->weaver->pass, s->func, last};
    if (rk_check_is_way_out(last)) {
        rk_weave_raise(s->weaver, &at, RK_SIGNAL_CONTROL_FLOW,
                       RK_COMPUTE(&at, RK_TYPE_PRED, "setp.ne.b32", s->running,
                                  rk_ptx_int_operand(number_of(number))));
        return;
    }
    if (!block->successor_count)
        return;
    if (last->kind != RK_STMT_INSN ||
        !(last->insn.form->effects & (RK_EFFECT_BRANCH | RK_EFFECT_END)))
        at.stmt = block->end;

    rk_ptx_operand by = difference(number, number + 1);
    for (uint32_t i = 0; branch && i < block->successor_count; i++) {
        const uint32_t to = block->successors[i];
        if (to != number + 1)
            by = choose(&at, rk_check_jumps_to(&at, &s->cfg, to), difference(number, to), by);
    }
    step(s, &at, by);
}

bool rk_pass_sign_blocks(const rk_weaver *weaver, rk_ptx_func *func)
{
    signer s = {.weaver = weaver, .func = func};
    const rk_cursor start = rk_cursor_add_prologue(&(rk_cursor){weaver->pass, func, NULL});
    if (!rk_check_find_flow(weaver->pass, func, &s.cfg))
        return false;
    s.running = rk_weave_word(weaver, &start, RK_WOVEN_ZERO, RK_TYPE_B32);
    s.one = RK_COMPUTE(&start, RK_TYPE_B32, "add.u32", s.running, rk_ptx_int_operand(1));
    for (uint32_t b = 0; b < s.cfg.block_count; b++)
        sign_block(&s, b);
    weaver->pass->has_checks = true;
    return !weaver->pass->out_of_memory;
}
