/* Liveness, one register at a time: from each block that reads it before writing it, walk backwards
 * until a block writes it. Unlike bit sets, this costs nothing where a register is dead. */
#include "ptx/cfg.h"

#include "ptx/store.h"

typedef void visitor(void *user, uint32_t reg, rk_ptx_reg_use use);

static void visit_operand(const rk_ptx_operand *operand, rk_ptx_reg_use use, visitor *visit,
                          void *user)
{
    if (operand->kind == RK_OPERAND_REG) {
        bool is_partial = use == RK_REG_WRITTEN && operand->selector;
        visit(user, operand->reg, is_partial ? RK_REG_MAYBE_WRITTEN : use);
    } else if (use == RK_REG_READ || operand->kind != RK_OPERAND_ADDRESS) {
        for (unsigned i = 0; i < operand->count; i++)
            visit_operand(&operand->items[i], use, visit, user);
    }
}

void rk_ptx_visit_regs(const rk_ptx_insn *insn, visitor *visit, void *user)
{
    const rk_ptx_operand *written = rk_ptx_written_operand(insn);
    bool is_guarded = insn->guard != RK_PTX_NO_REG;
    if (is_guarded)
        visit(user, insn->guard, RK_REG_READ);
    for (unsigned i = written && !rk_ptx_reads_written_operand(insn); i < insn->operand_count; i++)
        visit_operand(&insn->operands[i], RK_REG_READ, visit, user);

    if (written)
        visit_operand(written, is_guarded ? RK_REG_MAYBE_WRITTEN : RK_REG_WRITTEN, visit, user);
    for (unsigned i = 0; insn->form->op == RK_OP_UNKNOWN && i < insn->operand_count; i++)
        visit_operand(&insn->operands[i], RK_REG_MAYBE_WRITTEN, visit, user);
}

/* The first thing that one block does with one register. */
typedef struct mention {
    struct mention *next;
    uint32_t block;
    bool is_read;
} mention;

typedef struct solver {
    rk_ptx_cfg *cfg;
    rk_arena *arena, scratch;
    mention **mentions; /* by register, latest block first */
    uint32_t block;
    uint32_t *settled; /* by block: 1 + the register that it is known to need or to write */
    uint32_t *stack;
    size_t live_count;
    bool failed;
} solver;

static void note_mention(void *user, uint32_t reg, rk_ptx_reg_use use)
{
    solver *s = user;
    mention *latest = s->mentions[reg];
    if (use == RK_REG_MAYBE_WRITTEN || (latest && latest->block == s->block))
        return;
    mention *first = rk_arena_alloc(&s->scratch, 1, sizeof *first);
    s->failed |= !first;
    if (first) {
        *first = (mention){latest, s->block, use == RK_REG_READ};
        s->mentions[reg] = first;
    }
}

static void scan_block(solver *s, const rk_ptx_block *block)
{
    const rk_ptx_func *func = s->cfg->func;
    for (const rk_ptx_stmt *stmt = block->first; stmt != block->end; stmt = stmt->next)
        if (stmt->kind == RK_STMT_INSN)
            rk_ptx_visit_regs(&stmt->insn, note_mention, s);
    for (uint32_t i = 0; block->returns && i < func->result_count; i++)
        if (func->results[i]->reg != RK_PTX_NO_REG)
            note_mention(s, func->results[i]->reg, RK_REG_READ);
}

static bool spread(solver *s, uint32_t reg)
{
    uint32_t depth = 0;
    for (const mention *m = s->mentions[reg]; m; m = m->next) {
        s->settled[m->block] = reg + 1;
        if (m->is_read)
            s->stack[depth++] = m->block;
    }
    while (depth) {
        rk_ptx_block *block = &s->cfg->blocks[s->stack[--depth]];
        block->live_in = rk_arena_grow(s->arena, block->live_in, block->live_in_count, sizeof reg);
        s->live_count += 1 + block->predecessor_count / 2;
        if (!block->live_in || s->live_count > RK_PTX_MAX_LIVE)
            return false;
        block->live_in[block->live_in_count++] = reg;
        for (uint32_t i = 0; i < block->predecessor_count; i++) {
            uint32_t from = block->predecessors[i];
            if (s->settled[from] != reg + 1) {
                s->settled[from] = reg + 1;
                s->stack[depth++] = from;
            }
        }
    }
    return true;
}

bool rk_ptx_find_liveness(rk_ptx_cfg *cfg, rk_arena *arena, rk_ptx_error *error)
{
    solver s = {.cfg = cfg, .arena = arena};
    s.mentions = (mention **)rk_arena_alloc(&s.scratch, cfg->func->reg_count, sizeof(mention *));
    s.settled = rk_arena_alloc(&s.scratch, cfg->block_count, sizeof *s.settled);
    s.stack = rk_arena_alloc(&s.scratch, cfg->block_count, sizeof *s.stack);
    s.failed = !s.mentions || !s.settled || !s.stack;
    for (; !s.failed && s.block < cfg->block_count; s.block++) {
        cfg->blocks[s.block].live_in_count = 0;
        scan_block(&s, &cfg->blocks[s.block]);
    }
    for (uint32_t reg = 0; !s.failed && reg < cfg->func->reg_count; reg++)
        s.failed = !spread(&s, reg);
    rk_arena_release(&s.scratch);

    if (s.live_count > RK_PTX_MAX_LIVE)
        return rk_ptx_fail(error, "%.200s keeps too many registers live across too many blocks",
                           cfg->func->name);
    return !s.failed || rk_ptx_fail(error, "no memory for the liveness of %.200s", cfg->func->name);
}

bool rk_ptx_is_live_in(const rk_ptx_cfg *cfg, uint32_t block, uint32_t reg)
{
    const rk_ptx_block *found = &cfg->blocks[block];
    uint32_t low = 0;
    for (uint32_t high = found->live_in_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (found->live_in[middle] < reg)
            low = middle + 1;
        else
            high = middle;
    }
    return low < found->live_in_count && found->live_in[low] == reg;
}

bool rk_ptx_is_live_out(const rk_ptx_cfg *cfg, uint32_t block, uint32_t reg)
{
    const rk_ptx_block *found = &cfg->blocks[block];
    if (found->returns && cfg->func->regs[reg].decl->role == RK_VAR_RESULT)
        return true;
    for (uint32_t i = 0; i < found->successor_count; i++)
        if (rk_ptx_is_live_in(cfg, found->successors[i], reg))
            return true;
    return false;
}
