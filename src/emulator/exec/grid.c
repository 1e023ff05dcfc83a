/* Runs a grid: starts its clusters in a seeded order and shares the host among them.
 *
 * Normally one cluster runs from start to end, and its memory then serves the next. One that polls,
 * or runs very long, goes to the back of a queue and lets another start, so blocks that wait for
 * each other make progress. The order is shuffled within waves only: single-pass scans rely on a
 * GPU starting earlier blocks no later than later ones. */
#include <fenv.h>
#include <stdlib.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "base/hash.h"
#include "emulator/exec/trace.h"

/* Turns, in warp-instructions. */
#define WARP_TURN 2000
#define CLUSTER_TURN 100000
#define POLLING_COST 200 /* Charged to the budget, so that a waiting grid soon gives way. */
#define LONG_TURNS_PER_START 16

#define BLOCKS_PER_SM 32
#define MAX_CLUSTER_BLOCKS 16

/* The next of the grid's seeded random numbers, scaled to lie below `bound`. */
static uint32_t random_below(rk_exec_grid *grid, uint32_t bound)
{
    return (uint32_t)(((rk_random_next(&grid->random) >> 32) * bound) >> 32);
}

static uint64_t volume(const unsigned dims[3])
{
    uint64_t area = (uint64_t)dims[0] * dims[1];
    return dims[2] && area > UINT64_MAX / dims[2] ? UINT64_MAX : area * dims[2];
}

/* What is wrong with a launch, or NULL. */
static const char *launch_problem(const rk_exec_kernel *kernel, const rk_exec_launch *launch,
                                  const unsigned cluster[3])
{
    const rk_exec_kernel_info *info = &kernel->info;
    const size_t shared_limit = ((size_t)1 << RK_SHARED_RANK_SHIFT) - RK_SHARED_START;
    if (volume(launch->grid) == 0 || volume(launch->block) == 0)
        return "its grid or block is empty";
    if (volume(launch->block) > info->max_threads)
        return "its block has more threads than the kernel allows";
    if (info->required_block[0] &&
        memcmp(launch->block, info->required_block, sizeof launch->block) != 0)
        return "its block is not the one that the kernel requires";
    if (info->required_cluster[0] &&
        memcmp(cluster, info->required_cluster, sizeof launch->cluster) != 0)
        return "its cluster is not the one that the kernel requires";
    if (volume(cluster) > MAX_CLUSTER_BLOCKS)
        return "a cluster has at most 16 blocks";
    for (int i = 0; i < 3; i++)
        if (cluster[i] == 0 || launch->grid[i] % cluster[i] != 0)
            return "its grid is not a whole number of clusters";
    if (launch->dynamic_shared_bytes > shared_limit ||
        kernel->dynamic_shared_offset > shared_limit - launch->dynamic_shared_bytes)
        return "it needs too much shared memory";
    if (info->param_bytes > RK_LOCAL_START || (info->param_bytes > 0 && !launch->params))
        return "its parameters are missing or too large";
    return launch->sm_count == 0 ? "it has no SM to run on" : NULL;
}

static void set_shape(rk_exec_grid *grid, const rk_exec_launch *launch, const unsigned cluster[3])
{
    memcpy(grid->grid_dim, launch->grid, sizeof grid->grid_dim);
    memcpy(grid->block_dim, launch->block, sizeof grid->block_dim);
    memcpy(grid->cluster_dim, cluster, sizeof grid->cluster_dim);
    grid->block_threads = (uint32_t)volume(launch->block);
    grid->block_warps = (grid->block_threads + RK_LANES - 1) / RK_LANES;
    grid->cluster_blocks = (uint32_t)volume(cluster);
    grid->cluster_warps = grid->cluster_blocks * grid->block_warps;
    const unsigned clusters[3] = {launch->grid[0] / cluster[0], launch->grid[1] / cluster[1],
                                  launch->grid[2] / cluster[2]};
    grid->cluster_count = volume(clusters);

    grid->dynamic_shared_bytes = launch->dynamic_shared_bytes;
    grid->shared_bytes = launch->dynamic_shared_bytes
                             ? grid->kernel->dynamic_shared_offset + launch->dynamic_shared_bytes
                             : grid->kernel->info.static_shared_bytes;
    grid->shared_bytes += grid->kernel->reserved_shared_bytes;

    grid->resident_limit = launch->cooperative ? UINT64_MAX : launch->sm_count * BLOCKS_PER_SM;
    if (grid->resident_limit < RK_CLUSTERS_PER_WAVE)
        grid->resident_limit = RK_CLUSTERS_PER_WAVE;
}

rk_exec_grid *rk_exec_grid_start(rk_exec_kernel *kernel, const rk_exec_launch *launch,
                                 rk_exec_error *error)
{
    static const unsigned no_cluster[3] = {1, 1, 1};
    const rk_exec_kernel_info *info = &kernel->info;
    const unsigned *cluster = launch->cluster[0] ? launch->cluster : info->required_cluster;
    if (!cluster[0])
        cluster = no_cluster;
    const char *problem = launch_problem(kernel, launch, cluster);
    if (problem) {
        rk_exec_fail(error, RK_EXEC_ERR_INVALID_LAUNCH, "cannot launch %.600s: %s", info->name,
                     problem);
        return NULL;
    }

    size_t params_at = rk_align_up(sizeof(rk_exec_grid), 16);
    size_t sms_at = rk_align_up(params_at + info->param_bytes + RK_PARAM_PADDING, 16);
    rk_routine *entry = rk_kernel_routine(kernel, kernel->func);
    rk_exec_grid *grid = entry ? malloc(sms_at + (launch->sm_count * sizeof *launch->sms)) : NULL;
    if (!grid)
        goto no_memory;
    *grid = (rk_exec_grid){
        .kernel = kernel,
        .host = &kernel->module->host,
        .entry = entry,
        .explicit_cluster = cluster != no_cluster,
        .params = (uint8_t *)grid + params_at,
        .sms = (void *)((uint8_t *)grid + sms_at),
        .sm_count = launch->sm_count,
        .id = ++kernel->module->launch_count,
        .random = launch->seed,
    };
    memset(grid->params + info->param_bytes, 0, RK_PARAM_PADDING);
    if (info->param_bytes > 0)
        memcpy(grid->params, launch->params, info->param_bytes);
    memcpy(grid->sms, launch->sms, launch->sm_count * sizeof *launch->sms);
    grid->first_sm = launch->same_sms ? launch->taken_sms % (uint32_t)launch->sm_count
                                      : random_below(grid, (uint32_t)launch->sm_count);
    set_shape(grid, launch, cluster);

    if (launch->cooperative) {
        grid->sync_workspace = grid->host->allocate(grid->host->user, RK_SYNC_WORKSPACE_BYTES, 16);
        if (!grid->sync_workspace)
            goto no_memory;
        memset(rk_host_pointer(grid->sync_workspace), 0, RK_SYNC_WORKSPACE_BYTES);
    }
    return grid;

no_memory:
    free(grid);
    rk_exec_fail(error, RK_EXEC_ERR_NOMEM, "no memory to launch %s", info->name);
    return NULL;
}

/* One piece of memory holds a cluster, its blocks, their warps and their shared memory. */
static rk_cluster *allocate_cluster(rk_exec_grid *grid)
{
    size_t warps_at = sizeof(rk_cluster) + (grid->cluster_blocks * sizeof(rk_block));
    size_t shared_at = rk_align_up(warps_at + (grid->cluster_warps * sizeof(rk_warp)), 16);
    size_t shared_stride = rk_align_up(grid->shared_bytes, 16);
    rk_cluster *cluster = malloc(shared_at + (grid->cluster_blocks * shared_stride));
    if (!cluster)
        return NULL;
    cluster->blocks = (void *)(cluster + 1);
    cluster->warps = (void *)((uint8_t *)cluster + warps_at);
    for (size_t rank = 0; rank < grid->cluster_blocks; rank++) {
        rk_block *block = &cluster->blocks[rank];
        block->cluster = cluster;
        block->rank = (uint32_t)rank;
        block->warps = cluster->warps + (rank * grid->block_warps);
        block->shared = (uint8_t *)cluster + shared_at + (rank * shared_stride);
        for (uint32_t i = 0; i < grid->block_warps; i++) {
            block->warps[i].grid = grid;
            block->warps[i].block = block;
            block->warps[i].index = i;
        }
    }
    return cluster;
}

static uint64_t next_cluster_index(rk_exec_grid *grid)
{
    uint64_t place = grid->clusters_started % RK_CLUSTERS_PER_WAVE;
    uint64_t wave_start = grid->clusters_started++ - place;
    uint64_t left = grid->cluster_count - wave_start;
    for (uint32_t i = 0; place == 0 && i < RK_CLUSTERS_PER_WAVE && i < left; i++) {
        uint32_t other = random_below(grid, i + 1);
        grid->wave[i] = grid->wave[other];
        grid->wave[other] = (uint8_t)i;
    }
    return wave_start + grid->wave[place];
}

static void start_block(rk_exec_grid *grid, rk_block *block, uint64_t cluster_index)
{
    uint64_t number = (cluster_index * grid->cluster_blocks) + block->rank;
    block->sm = grid->sms[(grid->first_sm + number) % grid->sm_count];
    uint32_t rank = block->rank;
    for (int i = 0; i < 3; i++) {
        uint32_t width = grid->cluster_dim[i];
        uint32_t clusters = grid->grid_dim[i] / width;
        block->id[i] = ((uint32_t)(cluster_index % clusters) * width) + (rank % width);
        cluster_index /= clusters;
        rank /= width;
    }
    block->live_warps = grid->block_warps;
    block->busy_barriers = 0;
    memset(block->shared, RK_POISON, grid->shared_bytes);

    for (uint32_t i = 0; i < grid->block_warps; i++) {
        rk_warp *warp = &block->warps[i];
        warp->started = warp->yielded = warp->syncing = warp->arrived = false;
        warp->turns = warp->repeated_polls = warp->cluster_arrivals = warp->path_count = 0;
        warp->traced = 0;
        memset(warp->polled, 0, sizeof warp->polled);
        warp->live = (uint32_t)rk_low_bits(grid->block_threads - (i * RK_LANES));
    }
}

static void enqueue(rk_exec_grid *grid, rk_cluster *cluster)
{
    cluster->next = NULL;
    cluster->turn_left = CLUSTER_TURN;
    *(grid->first ? &grid->last->next : &grid->first) = cluster;
    grid->last = cluster;
}

/* Starts another cluster, if there is one and the SMs have room. */
static void start_cluster(rk_exec_grid *grid)
{
    if (grid->clusters_started == grid->cluster_count || grid->resident == grid->resident_limit)
        return;
    rk_cluster *cluster = grid->spare ? grid->spare : allocate_cluster(grid);
    grid->spare = NULL;
    if (!cluster) {
        grid->failed = true;
        rk_exec_fail(grid->error, RK_EXEC_ERR_NOMEM, "no memory for the blocks of kernel %s",
                     grid->kernel->info.name);
        return;
    }

    uint64_t index = next_cluster_index(grid);
    for (uint32_t rank = 0; rank < grid->cluster_blocks; rank++)
        start_block(grid, &cluster->blocks[rank], index);
    cluster->live_warps = grid->cluster_warps;
    cluster->next_warp = random_below(grid, grid->cluster_warps);
    cluster->turns = 0;
    cluster->barrier_busy = false;
    if (grid->tracer)
        grid->tracer->start(cluster, index);
    grid->resident++;
    enqueue(grid, cluster);
}

static void report_deadlock(rk_cluster *cluster)
{
    rk_warp *warp = cluster->warps;
    while (!warp->live)
        warp++;
    const rk_path *path = &warp->paths[0];
    warp->frame = path->frame;
    rk_warp_fail(warp, rk_path_waits_at(path), rk_first_lane(path->lanes), RK_EXEC_ERR_DEADLOCK,
                 "deadlock: waiting for threads that will never come");
}

/* Runs the cluster's warps in turn, until it ends, its turn or the budget is used up, or all that
 * its warps do is poll; only then is the result true. */
static bool run_cluster(rk_exec_grid *grid, rk_cluster *cluster, int64_t *budget)
{
    uint32_t without_work = 0;
    bool polled = false;
    while (cluster->live_warps && !grid->failed && cluster->turn_left > 0) {
        rk_warp *warp = &cluster->warps[cluster->next_warp];
        if (++cluster->next_warp == grid->cluster_warps)
            cluster->next_warp = 0;

        int64_t fuel = WARP_TURN;
        rk_turn turn = warp->live ? rk_warp_run(warp, &fuel) : RK_TURN_IDLE;
        *budget -= WARP_TURN - fuel;
        cluster->turn_left -= WARP_TURN - fuel;
        polled = turn != RK_TURN_WORKED && (polled || turn == RK_TURN_POLLED);
        without_work = turn == RK_TURN_WORKED ? 0 : without_work + 1;
        if (turn == RK_TURN_WORKED && *budget <= 0)
            break;
        if (without_work == grid->cluster_warps && !grid->failed) {
            if (!polled)
                report_deadlock(cluster);
            return polled;
        }
    }
    return false;
}

static void run_slice(rk_exec_grid *grid, int64_t budget)
{
    do {
        if (!grid->first)
            start_cluster(grid);
        rk_cluster *cluster = grid->first;
        if (!cluster)
            return;

        bool polling = run_cluster(grid, cluster, &budget);
        if (cluster->live_warps == 0) {
            grid->first = cluster->next;
            grid->resident--;
            free(grid->spare);
            grid->spare = cluster;
        } else if (polling || cluster->turn_left <= 0) {
            grid->first = cluster->next;
            if (polling || ++cluster->turns % LONG_TURNS_PER_START == 0)
                start_cluster(grid);
            enqueue(grid, cluster);
            budget -= POLLING_COST;
        }
    } while (budget > 0 && !grid->failed);
}

/* A program may have changed the rounding mode, or have been linked to flush subnormals. */
static bool host_floats_are_standard(void)
{
#ifdef __SSE__
    return (_mm_getcsr() & ~(unsigned)_MM_EXCEPT_MASK) == _MM_MASK_MASK;
#else
    return false;
#endif
}

rk_exec_state rk_exec_grid_run(rk_exec_grid *grid, uint64_t budget, rk_exec_error *error)
{
    fenv_t saved;
    bool standard = host_floats_are_standard();
    if (!standard) {
        (void)fegetenv(&saved);
        (void)fesetenv(FE_DFL_ENV);
    }
    grid->error = error;
    grid->ranges_seen = 0;
    run_slice(grid, budget < INT64_MAX ? (int64_t)budget : INT64_MAX);
    if (!standard)
        (void)fesetenv(&saved);

    if (grid->failed)
        return RK_EXEC_FAILED;
    if (grid->first || grid->clusters_started < grid->cluster_count)
        return RK_EXEC_RUNNING;
    if (grid->tracer)
        grid->tracer->finish(grid);
    return RK_EXEC_DONE;
}

void rk_exec_grid_trace(rk_exec_grid *grid, rk_exec_tracer *tracer)
{
    grid->tracer = tracer;
}

void rk_exec_grid_note_stores(rk_exec_grid *grid, uint32_t sm, void (*tell)(void *user), void *user)
{
    rk_last_store *last = &grid->last_store;
    const rk_ptx_func *func = grid->kernel->func;
    *last = (rk_last_store){true, sm, .tell = tell, .user = user};
    for (uint32_t i = 0; i < func->param_count && last->range_count < RK_SHADOW_MOST_RANGES; i++) {
        const size_t offset = grid->kernel->params[i].offset;
        if (strstr(func->params[i]->name, RK_SHADOW_RANGE_NAME) == func->params[i]->name &&
            offset + sizeof *last->ranges <= grid->kernel->info.param_bytes)
            memcpy(&last->ranges[last->range_count++], grid->params + offset, sizeof *last->ranges);
    }
}

bool rk_exec_grid_last_stored(const rk_exec_grid *grid, uint64_t choice, rk_exec_stored *value)
{
    const rk_last_store *last = &grid->last_store;
    if (!last->count)
        return false;
    *value = (rk_exec_stored){last->addresses[choice % last->count], last->size, last->sm};
    rk_exec_range range;
    return grid->host->resolve(grid->host->user, value->address, &range);
}

uint64_t rk_exec_grid_instructions(const rk_exec_grid *grid)
{
    return grid->instructions;
}

void rk_exec_grid_destroy(rk_exec_grid *grid)
{
    if (!grid)
        return;
    for (rk_cluster *cluster = grid->first, *next; cluster; cluster = next) {
        next = cluster->next;
        for (uint32_t i = 0; i < grid->cluster_warps; i++)
            rk_warp_abandon(&cluster->warps[i]);
        free(cluster);
    }
    if (grid->sync_workspace)
        grid->host->release(grid->host->user, grid->sync_workspace);
    if (grid->tracer)
        grid->tracer->destroy(grid->tracer);
    free(grid->spare);
    free(grid);
}
