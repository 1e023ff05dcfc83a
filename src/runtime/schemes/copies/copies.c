/* Notes what replicas on copies demand of the GPU. The engine's defaults do the rest. */
#include "runtime/schemes/copies/copies.h"

#include "device/lanes.h"
#include "runtime/work/find_variant.h"
#include "runtime/work/limits.h"
#include "runtime/work/pointers.h"
#include "runtime/work/replica_kernel.h"

rk_status rk_copies_vet(rk_work *work, rk_step *step, const rk_invocation *invocation, bool helped,
                        rk_entry_limits *limits)
{
    RK_TRY(rk_limits_apply(step, limits));
    work->demands.cooperative = step->shape.cooperative;
    if (step->shape.cooperative)
        work->demands.whole_gpu = "the launch is cooperative";
    else if (step->shape.cluster.x)
        work->demands.whole_gpu = "the kernel runs in clusters";
    return rk_pointers_trace(work, step, invocation, helped);
}

static rk_status vet_launch(rk_work *work, rk_step *step, const rk_invocation *invocation)
{
    rk_entry_limits limits;
    return rk_copies_vet(work, step, invocation, false, &limits);
}

/* Nothing shows whether the blocks of such a kernel wait on each other. If they do, they must all
 * be resident at once, and on a partition that cannot hold them they would wait for ever. */
static bool may_need_all_sms(const rk_device *device, const rk_step *step)
{
    if (step->kind != RK_STEP_LAUNCH || !step->unseen)
        return false;
    const rk_shape *shape = &step->shape;
    const uint64_t blocks = rk_shape_blocks(shape);
    uint64_t resident = 0;
    return blocks > device->sms[RK_LANE_A] &&
           (rk_entry_resident_blocks(step->kernel->entry, device->ordinal, rk_shape_threads(shape),
                                     shape->shared_bytes, &resident) != RK_OK ||
            (blocks <= resident &&
             blocks > resident / device->sms[RK_LANE_MAIN] * device->sms[RK_LANE_A]));
}

static void redirect_aliases(rk_work *work)
{
    for (size_t i = 0; i < work->steps.count && !work->demands.replay; i++) {
        rk_step *step = &work->steps.items[i];
        if (step->kind == RK_STEP_LAUNCH && step->aliases &&
            rk_replica_redirect(work, step) != RK_OK)
            work->demands.replay = rk_may_meet_stores;
    }
}

/* A kernel that cannot be rewritten runs as it is. Either way the work counts as a fallback. */
static void avoid_shared_sms(rk_work *work)
{
    for (size_t i = 0; i < work->steps.count; i++) {
        rk_step *step = &work->steps.items[i];
        if (step->kind == RK_STEP_LAUNCH)
            (void)rk_replica_avoid(work, step);
    }
    rk_step move = {.kind = RK_STEP_LAUNCH, .shape = {.grid = {1, 1, 1}, {RK_THREADS, 1, 1}}};
    work->moves_avoid =
        rk_kernel_info_of_builtin(work->origin.device, RK_BUILTIN_MOVE, &move.kernel) == RK_OK &&
        rk_replica_avoid(work, &move) == RK_OK;
}

/* A module with child launches makes the partitions share SMs, and new work may come with one. */
static const char *partition(const rk_work *work)
{
    rk_device *device = work->origin.device;
    rk_history *history = work->origin.history;
    if (!rk_device_partition(device) && !history->surveyed &&
        !atomic_exchange(&history->surveyed, true))
        rk_lanes_survey(device);
    return rk_device_partition(device);
}

/* Splits the device's SMs into partitions, if the scheme runs its replicas on them. */
static void finish(rk_work *work)
{
    rk_device *device = work->origin.device;
    rk_demands *demands = &work->demands;
    const bool splits = rk_scheme_row_of(work->origin.scheme)->placement == RK_PLACE_PARTITIONS &&
                        !demands->whole_gpu;
    if (splits)
        demands->no_partitions = partition(work);
    demands->overlap = demands->no_partitions && rk_device_overlap(device);
    for (size_t i = 0; splits && i < work->steps.count; i++) {
        if (may_need_all_sms(device, &work->steps.items[i]))
            demands->whole_gpu = "its code cannot be read, and its blocks may wait on each other";
    }
    work->optional = true;
    redirect_aliases(work);
    if (demands->overlap && !demands->whole_gpu)
        avoid_shared_sms(work);
    work->optional = false;
}

const rk_scheme_ops rk_copies_ops = {
    .compares_buffers = true,
    .vet_launch = vet_launch,
    .finish = finish,
};
