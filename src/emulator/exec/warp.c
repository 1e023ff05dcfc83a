/* Runs a warp: chooses among its paths, and steps through the chosen one.
 *
 * The path chosen is the one in the deepest call, and there the one furthest behind (see order.c).
 * A path that keeps polling memory yields, so a lane may wait for another of its own warp. */
#include <stdarg.h>

#include "emulator/exec/trace.h"

#define POLLS_BEFORE_YIELD 4
/* A loop that waits on plain loads is not seen to poll. It yields once in this many turns. */
#define TURNS_BEFORE_YIELD 256

void rk_warp_add_path(rk_warp *warp, rk_path path)
{
    for (uint32_t i = 0; i < warp->path_count; i++) {
        rk_path *other = &warp->paths[i];
        if (other->pc == path.pc && other->frame == path.frame && other->state == path.state) {
            other->lanes |= path.lanes;
            return;
        }
    }
    warp->paths[warp->path_count++] = path;
}

void rk_warp_park(rk_warp *warp, uint32_t lanes, rk_frame *frame, uint32_t pc, rk_path_state state)
{
    warp->active &= ~lanes;
    warp->stop = 0;
    if (lanes)
        rk_warp_add_path(warp, (rk_path){frame, pc, lanes, state});
}

void rk_warp_wake(rk_warp *warp, rk_path_state state)
{
    uint32_t count = warp->path_count;
    warp->path_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        rk_path path = warp->paths[i];
        if (path.state == state)
            path.state = RK_PATH_READY;
        rk_warp_add_path(warp, path);
    }
}

void rk_warp_yield(rk_warp *warp)
{
    warp->repeated_polls = 0;
    warp->yielded = true;
    rk_warp_park(warp, warp->active, warp->frame, warp->pc, RK_PATH_YIELDED);
}

void rk_warp_poll(rk_warp *warp, uint64_t address)
{
    uint64_t *last = &warp->polled[warp->pc % RK_WATCHED_POLLS];
    if (*last == address && ++warp->repeated_polls >= POLLS_BEFORE_YIELD)
        rk_warp_yield(warp);
    *last = address;
}

static void leave_all_frames(rk_frame *frame, uint32_t lanes)
{
    while (frame) {
        rk_frame *caller = frame->caller;
        rk_frame_leave(frame, lanes);
        frame = caller;
    }
}

void rk_warp_exit(rk_warp *warp, uint32_t lanes)
{
    leave_all_frames(warp->frame, lanes);
    warp->active &= ~lanes;
    warp->live &= ~lanes;
    warp->stop = 0;
    if (!warp->live) {
        warp->block->live_warps--;
        warp->block->cluster->live_warps--;
    }
    if (warp->block->busy_barriers || warp->block->cluster->barrier_busy)
        rk_barrier_note_exit(warp);
}

void rk_warp_abandon(rk_warp *warp)
{
    for (uint32_t i = 0; i < warp->path_count; i++)
        leave_all_frames(warp->paths[i].frame, warp->paths[i].lanes);
    warp->path_count = 0;
}

void rk_warp_thread_id(const rk_warp *warp, unsigned lane, uint32_t id[3])
{
    const uint32_t *dim = warp->grid->block_dim;
    uint32_t thread = (warp->index * RK_LANES) + lane;
    id[0] = thread % dim[0];
    id[1] = thread / dim[0] % dim[1];
    id[2] = thread / dim[0] / dim[1];
}

void rk_warp_fail(rk_warp *warp, const rk_step *step, unsigned lane, rk_exec_error_kind kind,
                  const char *format, ...)
{
    rk_exec_grid *grid = warp->grid;
    warp->stop = 0;
    if (grid->failed)
        return;
    grid->failed = true;

    char what[400];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);

    char text[160];
    uint32_t thread[3];
    const uint32_t *block = warp->block->id;
    rk_ptx_describe(warp->frame->routine->func, step->stmt, text, sizeof text);
    rk_warp_thread_id(warp, lane, thread);
    rk_exec_fail(grid->error, kind,
                 "%s in kernel %.300s, block (%u,%u,%u), thread (%u,%u,%u), at PTX line %u: %s",
                 what, grid->kernel->info.name, block[0], block[1], block[2], thread[0], thread[1],
                 thread[2], step->stmt->line, text);
}

static bool runs_before(const rk_path *a, const rk_path *b)
{
    if (a->frame->depth != b->frame->depth)
        return a->frame->depth > b->frame->depth;
    return a->pc < b->pc;
}

static rk_path *best_path(rk_warp *warp)
{
    rk_path *best = NULL;
    for (uint32_t i = 0; i < warp->path_count; i++)
        if (warp->paths[i].state == RK_PATH_READY && (!best || runs_before(&warp->paths[i], best)))
            best = &warp->paths[i];
    return best;
}

/* Makes the best ready path the running one, up to the step where it would catch up with another.
 */
static bool choose_path(rk_warp *warp)
{
    if (warp->syncing)
        rk_collective_resolve(warp);
    rk_path *best = best_path(warp);
    if (!best && warp->path_count > 0 && !warp->arrived) {
        rk_barrier_try_arrive(warp);
        best = best_path(warp);
    }
    if (!best || warp->grid->failed)
        return false;

    warp->frame = best->frame;
    warp->banks[RK_BANK_REGISTERS] = best->frame->registers;
    warp->banks[RK_BANK_CONSTANTS] = best->frame->routine->constants;
    warp->pc = best->pc;
    warp->active = best->lanes;
    *best = warp->paths[--warp->path_count];

    warp->stop = UINT32_MAX;
    for (uint32_t i = 0; i < warp->path_count; i++) {
        const rk_path *other = &warp->paths[i];
        if (other->state == RK_PATH_READY && other->frame == warp->frame && other->pc < warp->stop)
            warp->stop = other->pc;
    }
    return true;
}

/* Every instruction is executed here and nowhere else. `traced` is a constant, so the loop of a
 * warp that is not watched has no test for it. Returns the fuel that is left. */
RK_INLINE int64_t run_path(rk_warp *warp, int64_t fuel, bool traced)
{
    const rk_step *steps = warp->frame->routine->steps;
    const uint32_t active = warp->active; /* Whatever changes it also stops the path. */
    uint64_t instructions = 0;
    do {
        const rk_step *step = &steps[warp->pc++];
        uint32_t mask = active;
        if (step->guard.kind != RK_SLOT_NONE)
            mask &= rk_read_pred(warp, step->guard);
        instructions += !step->synthetic;
        if (traced)
            warp->grid->tracer->step(warp, step, mask);
        if (mask)
            step->run(warp, step, mask);
    } while (--fuel > 0 && warp->pc < warp->stop);
    warp->grid->instructions += instructions * (uint64_t)__builtin_popcount(active);
    return fuel;
}

static bool start(rk_warp *warp)
{
    rk_exec_grid *grid = warp->grid;
    rk_frame *frame = rk_frame_open(grid->entry, NULL, warp->live);
    if (!frame) {
        grid->failed = true;
        return rk_exec_fail(grid->error, RK_EXEC_ERR_NOMEM,
                            "no memory for the threads of kernel %s", grid->kernel->info.name);
    }
    warp->started = true;
    rk_warp_add_path(warp, (rk_path){frame, 0, warp->live, RK_PATH_READY});
    return true;
}

rk_turn rk_warp_run(rk_warp *warp, int64_t *fuel)
{
    if (warp->arrived || (!warp->started && !start(warp)))
        return RK_TURN_IDLE;
    if (warp->yielded)
        rk_warp_wake(warp, RK_PATH_YIELDED);
    warp->yielded = false;

    bool ran = false;
    bool make_way = ++warp->turns % TURNS_BEFORE_YIELD == 0 && warp->path_count > 1;
    while (*fuel > 0 && choose_path(warp)) {
        if (make_way)
            rk_warp_yield(warp);
        else if (warp->traced)
            *fuel = run_path(warp, *fuel, true);
        else
            *fuel = run_path(warp, *fuel, false);
        rk_warp_park(warp, warp->active, warp->frame, warp->pc, RK_PATH_READY);
        make_way = false;
        ran = true;
    }
    if (!ran)
        return RK_TURN_IDLE;
    return warp->yielded ? RK_TURN_POLLED : RK_TURN_WORKED;
}
