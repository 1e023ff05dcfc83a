/* Orders a routine's steps so that diverged lanes meet again.
 *
 * A warp always runs the lanes that are furthest behind, and lanes that reach the same step merge.
 * That joins them as early as possible, given an order in which
 *   - every branch goes forward, except those that repeat a loop,
 *   - a loop's blocks are adjacent, so lanes that leave it wait for those that stay, and
 *   - a loop repeats from one place, its end, so no lane starts the next round early.
 * Compilers promise none of this. The order here is reverse postorder, with each loop then drawn
 * together. Any order runs correctly; irreducible loops just converge later. */
#include <stdlib.h>

#include "emulator/exec/machine.h"

#define NONE UINT32_MAX

typedef struct {
    uint32_t first, end; /* Its steps. */
    uint32_t position;   /* In the order; NONE if it cannot be reached. */
    uint32_t edges_tried;
    bool seen;
    uint32_t first_incoming;
    uint32_t loop; /* 1 + the header of the loop that it was last found in. */
    uint32_t
        last_block; /* Of a header with several back edges: the block that its latch follows. */
    uint32_t first_latch, next_latch; /* Headers whose latch follows this block, inner first. */
    uint32_t start, latch;            /* Indices among the new steps. */
} basic_block;

typedef struct {
    uint32_t from, next;
} incoming_edge;

typedef struct {
    rk_routine *routine;
    uint32_t *block_at; /* By step; valid at the first step of each block. */
    basic_block *blocks;
    uint32_t block_count;
    incoming_edge *edges;
    uint32_t *order, *scratch;
    uint32_t reached;
} graph;

static const rk_step *last_step(const graph *g, uint32_t block)
{
    return &g->routine->steps[g->blocks[block].end - 1];
}

static bool falls_through(const rk_step *step)
{
    return step->flow == RK_FLOW_NEXT || step->guard.kind != RK_SLOT_NONE;
}

/* The nth successor, or NONE. The next block comes last, so that it tends to stay next. */
static uint32_t successor(const graph *g, uint32_t block, uint32_t n)
{
    const rk_step *step = last_step(g, block);
    uint32_t jumps = step->flow == RK_FLOW_TABLE ? step->count : step->flow == RK_FLOW_BRANCH;
    if (n < jumps)
        return g->block_at[step->flow == RK_FLOW_TABLE ? g->routine->targets[step->target + n]
                                                       : step->target];
    return n == jumps && falls_through(step) ? block + 1 : NONE;
}

static void find_blocks(graph *g)
{
    const rk_routine *routine = g->routine;
    uint32_t *starts = g->block_at;
    starts[0] = true;
    for (uint32_t i = 0; i < routine->step_count; i++) {
        if (routine->steps[i].flow != RK_FLOW_NEXT)
            starts[i + 1] = true;
        if (routine->steps[i].flow == RK_FLOW_BRANCH)
            starts[routine->steps[i].target] = true;
    }
    for (uint32_t i = 0; i < routine->target_count; i++)
        starts[routine->targets[i]] = true;

    for (uint32_t i = 0; i < routine->step_count; i++) {
        if (starts[i])
            g->blocks[g->block_count++] = (basic_block){.first = i,
                                                        .position = NONE,
                                                        .first_incoming = NONE,
                                                        .last_block = NONE,
                                                        .first_latch = NONE};
        g->block_at[i] = g->block_count - 1;
        g->blocks[g->block_count - 1].end = i + 1;
    }
}

/* Also records the edges between the blocks that can be reached. */
/* NOLINTBEGIN(clang-analyzer-security.ArrayBound): it cannot see the bounds on blocks and edges. */
static void sort_in_reverse_postorder(graph *g)
{
    uint32_t *stack = g->scratch;
    uint32_t depth = 0;
    uint32_t edge_count = 0;
    uint32_t slot = g->block_count;
    stack[depth++] = 0;
    g->blocks[0].seen = true;
    while (depth > 0) {
        uint32_t block = stack[depth - 1];
        uint32_t next = successor(g, block, g->blocks[block].edges_tried++);
        if (next == NONE) {
            g->order[--slot] = block;
            depth--;
            continue;
        }
        g->edges[edge_count] = (incoming_edge){block, g->blocks[next].first_incoming};
        g->blocks[next].first_incoming = edge_count++;
        if (!g->blocks[next].seen)
            stack[depth++] = next;
        g->blocks[next].seen = true;
    }

    g->reached = g->block_count - slot;
    for (uint32_t i = 0; i < g->reached; i++) {
        g->order[i] = g->order[slot + i];
        g->blocks[g->order[i]].position = i;
    }
}
/* NOLINTEND(clang-analyzer-security.ArrayBound) */

/* Marks the blocks from which `header` is reached again. Returns the number of back edges, and in
 * `last` the position of the loop's last block. */
static uint32_t mark_loop(graph *g, uint32_t header, uint32_t *last)
{
    uint32_t top = g->blocks[header].position;
    uint32_t back_edges = 0;
    uint32_t depth = 0;
    *last = top;
    g->blocks[header].loop = header + 1;
    g->scratch[depth++] = header;
    while (depth > 0) {
        uint32_t block = g->scratch[--depth];
        for (uint32_t e = g->blocks[block].first_incoming; e != NONE; e = g->edges[e].next) {
            basic_block *from = &g->blocks[g->edges[e].from];
            if (from->position < top)
                continue;
            back_edges += block == header;
            if (from->loop == header + 1)
                continue;
            from->loop = header + 1;
            if (from->position > *last)
                *last = from->position;
            g->scratch[depth++] = g->edges[e].from;
        }
    }
    return back_edges;
}

/* Moves the blocks that stand among a loop's, but are not of it, behind it. */
static void gather_loop(graph *g, uint32_t top)
{
    uint32_t header = g->order[top];
    uint32_t last;
    uint32_t back_edges = mark_loop(g, header, &last);

    uint32_t inside = top;
    uint32_t outside = 0;
    for (uint32_t i = top; i <= last; i++) {
        if (g->blocks[g->order[i]].loop == header + 1)
            g->order[inside++] = g->order[i];
        else
            g->scratch[outside++] = g->order[i];
    }
    memcpy(g->order + inside, g->scratch, outside * sizeof *g->order);
    for (uint32_t i = top; i <= last; i++)
        g->blocks[g->order[i]].position = i;

    /* For now a position: inner loops will still rearrange the blocks up to it. */
    if (back_edges > 1)
        g->blocks[header].last_block = inside - 1;
}

static void plan_latches(graph *g)
{
    for (uint32_t i = 0; i < g->reached; i++) {
        basic_block *header = &g->blocks[g->order[i]];
        if (header->last_block == NONE)
            continue;
        header->last_block = g->order[header->last_block];
        header->next_latch = g->blocks[header->last_block].first_latch;
        g->blocks[header->last_block].first_latch = g->order[i];
    }
}

static bool needs_jump(const graph *g, uint32_t block)
{
    const basic_block *b = &g->blocks[block];
    return falls_through(last_step(g, block)) &&
           (b->first_latch != NONE || b[1].position != b->position + 1);
}

/* Gives every block and latch its place among the new steps, and returns how many those are. */
static uint32_t place_blocks(graph *g)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < g->reached; i++) {
        basic_block *block = &g->blocks[g->order[i]];
        block->start = count;
        count += block->end - block->first + needs_jump(g, g->order[i]);
        for (uint32_t h = block->first_latch; h != NONE; h = g->blocks[h].next_latch)
            g->blocks[h].latch = count++;
    }
    return count;
}

/* The new step that an edge from `from` to the old step `target` leads to. */
static uint32_t destination(const graph *g, const basic_block *from, uint32_t target)
{
    const basic_block *to = &g->blocks[g->block_at[target]];
    return to->last_block != NONE && from->position >= to->position ? to->latch : to->start;
}

static rk_step jump_to(uint32_t target)
{
    return (rk_step){
        .run = rk_run_branch, .flow = RK_FLOW_BRANCH, .target = target, .synthetic = true};
}

static void copy_block(const graph *g, uint32_t index, rk_step *steps)
{
    const basic_block *block = &g->blocks[index];
    uint32_t length = block->end - block->first;
    memcpy(steps + block->start, g->routine->steps + block->first, length * sizeof *steps);

    rk_step *last = &steps[block->start + length - 1];
    if (last->flow == RK_FLOW_BRANCH)
        last->target = destination(g, block, last->target);
    for (uint32_t i = 0; last->flow == RK_FLOW_TABLE && i < last->count; i++) {
        uint32_t *target = &g->routine->targets[last->target + i];
        *target = destination(g, block, *target);
    }
    if (needs_jump(g, index))
        last[1] = jump_to(destination(g, block, block->end));
    if (block->last_block != NONE)
        steps[block->latch] = jump_to(block->start);
}

static bool reorder(graph *g)
{
    find_blocks(g);
    sort_in_reverse_postorder(g);
    for (uint32_t i = 0; i < g->reached; i++)
        gather_loop(g, i);
    plan_latches(g);

    uint32_t count = place_blocks(g);
    rk_step *steps = calloc(count + 1, sizeof *steps);
    if (!steps)
        return false;
    for (uint32_t i = 0; i < g->reached; i++)
        copy_block(g, g->order[i], steps);
    free(g->routine->steps);
    g->routine->steps = steps;
    g->routine->step_count = count;
    return true;
}

bool rk_routine_order(rk_routine *routine)
{
    size_t most = (size_t)routine->step_count + 1;
    graph g = {
        .routine = routine,
        .block_at = calloc(most, sizeof *g.block_at),
        .blocks = calloc(most, sizeof *g.blocks),
        .edges = calloc((2 * most) + routine->target_count, sizeof *g.edges),
        .order = calloc(most, sizeof *g.order),
        .scratch = calloc(most, sizeof *g.scratch),
    };
    bool ok = g.block_at && g.blocks && g.edges && g.order && g.scratch && reorder(&g);
    free(g.scratch);
    free(g.order);
    free(g.edges);
    free(g.blocks);
    free(g.block_at);
    return ok;
}
