/* Splits a function into basic blocks, links them, and finds which are reachable or in a loop. */
#include "ptx/cfg.h"

#include "ptx/store.h"

typedef struct builder {
    rk_ptx_cfg *cfg;
    rk_arena *arena;
    rk_ptx_error *error;
    size_t edge_count;
    uint32_t *last_source; /* for each block, 1 + the latest block given an edge to it */
} builder;

static bool no_memory(builder *b)
{
    return rk_ptx_fail(b->error, "no memory for the control flow of %.200s", b->cfg->func->name);
}

static bool ends_block(const rk_ptx_stmt *stmt)
{
    return stmt->kind == RK_STMT_INSN &&
           (stmt->insn.form->effects & (RK_EFFECT_BRANCH | RK_EFFECT_END));
}

static bool split_blocks(builder *b)
{
    rk_ptx_cfg *cfg = b->cfg;
    cfg->block_of_label = rk_arena_alloc(b->arena, cfg->func->label_count, sizeof(uint32_t));
    cfg->blocks = rk_arena_grow(b->arena, NULL, 0, sizeof *cfg->blocks);
    if (!cfg->block_of_label || !cfg->blocks)
        return no_memory(b);
    cfg->blocks[cfg->block_count++].first = cfg->func->first;

    bool has_code = false;
    for (rk_ptx_stmt *stmt = cfg->func->first; stmt; stmt = stmt->next) {
        bool is_target = stmt->kind == RK_STMT_LABEL && stmt->label->kind == RK_LABEL_CODE;
        if ((is_target && has_code) || (stmt->prev && ends_block(stmt->prev))) {
            cfg->blocks =
                rk_arena_grow(b->arena, cfg->blocks, cfg->block_count, sizeof *cfg->blocks);
            if (!cfg->blocks)
                return no_memory(b);
            cfg->blocks[cfg->block_count - 1].end = stmt;
            cfg->blocks[cfg->block_count++].first = stmt;
            has_code = false;
        }
        has_code |= stmt->kind == RK_STMT_INSN;
        if (stmt->kind == RK_STMT_LABEL)
            cfg->block_of_label[stmt->label->index] = cfg->block_count - 1;
    }
    return true;
}

static bool append(builder *b, uint32_t **list, uint32_t *count, uint32_t block)
{
    *list = rk_arena_grow(b->arena, *list, *count, sizeof **list);
    if (!*list)
        return no_memory(b);
    (*list)[(*count)++] = block;
    return true;
}

static bool add_edge(builder *b, uint32_t from, uint32_t to)
{
    if (++b->edge_count > RK_PTX_MAX_EDGES)
        return rk_ptx_fail(b->error, "%.200s has more than %zu branches", b->cfg->func->name,
                           RK_PTX_MAX_EDGES);
    if (b->last_source[to] == from + 1)
        return true;
    b->last_source[to] = from + 1;
    rk_ptx_block *source = &b->cfg->blocks[from];
    rk_ptx_block *target = &b->cfg->blocks[to];
    return append(b, &source->successors, &source->successor_count, to) &&
           append(b, &target->predecessors, &target->predecessor_count, from);
}

static bool add_jumps(builder *b, uint32_t from, const rk_ptx_stmt *stmt)
{
    const rk_ptx_insn *insn = &stmt->insn;
    size_t edges_before = b->edge_count;
    for (unsigned i = 0; i < insn->operand_count; i++) {
        const rk_ptx_operand *targets = &insn->operands[i];
        uint32_t count = 1;
        if (targets->kind == RK_OPERAND_LABEL && targets->label->kind == RK_LABEL_BRANCH_TARGETS) {
            count = targets->label->target_count;
            targets = targets->label->targets;
        }
        for (uint32_t j = 0; j < count; j++)
            if (targets[j].kind == RK_OPERAND_LABEL &&
                !add_edge(b, from, b->cfg->block_of_label[targets[j].label->index]))
                return false;
    }
    if (b->edge_count > edges_before || insn->form->op == RK_OP_UNKNOWN)
        return true;
    rk_ptx_fail(b->error, "line %u: %s has no label to go to", stmt->line, insn->form->mnemonic);
    b->error->line = stmt->line;
    return false;
}

static bool link_block(builder *b, uint32_t index)
{
    rk_ptx_block *block = &b->cfg->blocks[index];
    const rk_ptx_stmt *last = block->end ? block->end->prev : b->cfg->func->last;
    bool goes_on = true;
    if (last && ends_block(last)) {
        const rk_ptx_form *form = last->insn.form;
        goes_on = last->insn.guard != RK_PTX_NO_REG || form->op == RK_OP_UNKNOWN;
        block->returns = form->op == RK_OP_RET || form->op == RK_OP_UNKNOWN;
        if ((form->effects & RK_EFFECT_BRANCH) && !add_jumps(b, index, last))
            return false;
    }
    block->returns |= goes_on && !block->end;
    return !goes_on || !block->end || add_edge(b, index, index + 1);
}

/* Depth-first from the entry. Fills `order` as blocks finish, and returns how many did. */
static uint32_t finish_order(rk_ptx_cfg *cfg, uint32_t *stack, uint32_t *next_edge, uint32_t *order)
{
    uint32_t finished = 0;
    stack[0] = 0;
    cfg->blocks[0].reachable = true;
    for (uint32_t depth = 1; depth;) {
        uint32_t top = stack[depth - 1];
        if (next_edge[top] == cfg->blocks[top].successor_count) {
            order[finished++] = stack[--depth];
            continue;
        }
        uint32_t successor = cfg->blocks[top].successors[next_edge[top]++];
        if (!cfg->blocks[successor].reachable) {
            cfg->blocks[successor].reachable = true;
            stack[depth++] = successor;
        }
    }
    return finished;
}

/* Kosaraju's algorithm: a walk backwards from the block that finished last stays within its
 * strongly connected component, and any edge within a component lies on a cycle. */
static bool find_loops(builder *b)
{
    rk_ptx_cfg *cfg = b->cfg;
    size_t count = cfg->block_count;
    uint32_t *stack = rk_arena_alloc(b->arena, 4 * count, sizeof *stack);
    if (!stack)
        return no_memory(b);
    uint32_t *order = stack + count;
    uint32_t *component = stack + 2 * count;

    for (uint32_t left = finish_order(cfg, stack, stack + 3 * count, order); left; left--) {
        if (component[order[left - 1]])
            continue;
        stack[0] = order[left - 1];
        component[stack[0]] = left;
        for (uint32_t depth = 1; depth;) {
            rk_ptx_block *block = &cfg->blocks[stack[--depth]];
            for (uint32_t i = 0; i < block->predecessor_count; i++) {
                uint32_t from = block->predecessors[i];
                if (!component[from] && cfg->blocks[from].reachable) {
                    component[from] = left;
                    stack[depth++] = from;
                }
                block->in_loop |= component[from] == left;
            }
        }
    }
    return true;
}

bool rk_ptx_build_cfg(const rk_ptx_func *func, rk_arena *arena, rk_ptx_cfg *cfg,
                      rk_ptx_error *error)
{
    rk_ptx_cfg graph = {.func = func};
    builder b = {.cfg = &graph, .arena = arena, .error = error};
    if (!split_blocks(&b))
        return false;
    b.last_source = rk_arena_alloc(arena, graph.block_count, sizeof *b.last_source);
    if (!b.last_source)
        return no_memory(&b);
    for (uint32_t i = 0; i < graph.block_count; i++)
        if (!link_block(&b, i))
            return false;
    if (!find_loops(&b))
        return false;
    *cfg = graph;
    return true;
}

bool rk_ptx_has_loop(const rk_ptx_cfg *cfg)
{
    for (uint32_t i = 0; i < cfg->block_count; i++) {
        if (cfg->blocks[i].in_loop)
            return true;
    }
    return false;
}
