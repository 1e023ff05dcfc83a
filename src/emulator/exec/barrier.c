/* The barriers of a block, and the barrier of a cluster.
 *
 * A warp arrives at a block's barrier when all its lanes that have not exited wait there, by
 * whatever paths they came, and it then counts as 32 threads. */
#include "emulator/exec/decode.h"

/* A step's inputs. */
enum {
    BARRIER_ID,
    THREAD_COUNT,
    VOTE
};

static uint64_t reduction(const rk_step *step, const rk_barrier *barrier)
{
    if (rk_step_has(step, RK_MOD_POPC))
        return barrier->votes;
    return rk_step_has(step, RK_MOD_AND) ? barrier->votes == barrier->voters : barrier->votes > 0;
}

static void release_if_complete(rk_block *block, unsigned id)
{
    const rk_barrier *barrier = &block->barriers[id];
    if (barrier->arrivals < (barrier->expected ? barrier->expected : block->live_warps * RK_LANES))
        return;
    block->busy_barriers &= ~(1U << id);
    RK_EACH_LANE (index, barrier->warps) {
        rk_warp *warp = &block->warps[index];
        for (uint32_t i = 0; i < warp->path_count; i++) {
            const rk_path *path = &warp->paths[i];
            const rk_step *step = rk_path_waits_at(path);
            if (step->out[0].kind != RK_SLOT_NONE)
                rk_frame_fill(path->frame, step->out[0], path->lanes, reduction(step, barrier));
        }
        warp->arrived = false;
        rk_warp_wake(warp, RK_PATH_AT_BARRIER);
    }
}

static uint32_t input_of(const rk_path *path, unsigned input)
{
    return (uint32_t)rk_frame_read_lane(path->frame, rk_path_waits_at(path)->in[input],
                                        rk_first_lane(path->lanes));
}

static void count_votes(const rk_warp *warp, rk_barrier *barrier)
{
    for (uint32_t i = 0; i < warp->path_count; i++) {
        const rk_path *path = &warp->paths[i];
        rk_slot vote = rk_path_waits_at(path)->in[VOTE];
        if (vote.kind == RK_SLOT_NONE)
            continue;
        RK_EACH_LANE (lane, path->lanes) {
            barrier->votes += (uint32_t)rk_frame_read_lane(path->frame, vote, lane);
            barrier->voters++;
        }
    }
}

void rk_barrier_try_arrive(rk_warp *warp)
{
    const rk_path *first = &warp->paths[0];
    for (uint32_t i = 0; i < warp->path_count; i++)
        if (warp->paths[i].state != RK_PATH_AT_BARRIER ||
            (i > 0 && input_of(&warp->paths[i], BARRIER_ID) != input_of(first, BARRIER_ID)))
            return;

    rk_block *block = warp->block;
    unsigned id = input_of(first, BARRIER_ID) % RK_BARRIERS;
    rk_barrier *barrier = &block->barriers[id];
    if (!(block->busy_barriers & (1U << id)))
        *barrier = (rk_barrier){.expected = input_of(first, THREAD_COUNT)};
    block->busy_barriers |= 1U << id;
    barrier->arrivals += RK_LANES;
    count_votes(warp, barrier);

    if (rk_step_has(rk_path_waits_at(first), RK_MOD_ARRIVE)) {
        rk_warp_wake(warp, RK_PATH_AT_BARRIER);
    } else {
        barrier->warps |= 1U << warp->index;
        warp->arrived = true;
    }
    release_if_complete(block, id);
}

static void run_barrier(rk_warp *warp, const rk_step *step, uint32_t mask)
{
    (void)step;
    rk_warp_park(warp, mask, warp->frame, warp->pc, RK_PATH_AT_BARRIER);
}

static void release_cluster_if_complete(const rk_exec_grid *grid, rk_cluster *cluster)
{
    for (uint32_t i = 0; i < grid->cluster_warps; i++)
        if (cluster->warps[i].live & ~cluster->warps[i].cluster_arrivals)
            return;
    cluster->barrier_busy = false;
    for (uint32_t i = 0; i < grid->cluster_warps; i++) {
        cluster->warps[i].cluster_arrivals = 0;
        rk_warp_wake(&cluster->warps[i], RK_PATH_AT_CLUSTER);
    }
}

static void run_cluster_arrive(rk_warp *warp, const rk_step *step, uint32_t mask)
{
    (void)step;
    warp->cluster_arrivals |= mask;
    warp->block->cluster->barrier_busy = true;
    warp->stop = 0; /* Other paths of this warp may wake. */
    release_cluster_if_complete(warp->grid, warp->block->cluster);
}

static void run_cluster_wait(rk_warp *warp, const rk_step *step, uint32_t mask)
{
    (void)step;
    rk_warp_park(warp, mask & warp->cluster_arrivals, warp->frame, warp->pc, RK_PATH_AT_CLUSTER);
}

void rk_barrier_note_exit(rk_warp *warp)
{
    RK_EACH_LANE (id, warp->block->busy_barriers)
        release_if_complete(warp->block, id);
    if (warp->block->cluster->barrier_busy)
        release_cluster_if_complete(warp->grid, warp->block->cluster);
}

/* bar.sync id{, count};  bar.arrive id, count;  bar.red.OP result, id{, count}, {!}vote; */
bool rk_decode_barrier(rk_decoder *d)
{
    rk_step *step = &d->step;
    if (rk_decode_has(d, RK_MOD_WARP))
        return rk_decode_collective(d);
    if (rk_decode_has(d, RK_MOD_CLUSTER)) {
        step->run = rk_decode_has(d, RK_MOD_ARRIVE) ? run_cluster_arrive : run_cluster_wait;
        return true;
    }

    const rk_ptx_operand *operands = d->insn->operands;
    unsigned count = d->insn->operand_count;
    if (rk_decode_has(d, RK_MOD_RED)) {
        if (count < 3 || !rk_decode_result(d, &operands[0], d->form->types[0], &step->out[0]) ||
            !rk_decode_source(d, &operands[count - 1], RK_TYPE_PRED, &step->in[VOTE]))
            return false;
        operands++;
        count -= 2;
    }
    if (count < 1 || count > 2)
        return false;
    for (unsigned i = 0; i < count; i++)
        if (!rk_decode_source(d, &operands[i], RK_TYPE_U32, &step->in[i]))
            return false;
    step->run = run_barrier;
    return true;
}
