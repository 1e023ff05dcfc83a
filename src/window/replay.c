/* Chooses each action's SMs, and queues it. A launch is repeated as it was made, and never planned
 * again for fewer SMs. */
#include "window/replay.h"

#include "device/driver.h"
#include "device/memory.h"
#include "device/stream.h"

#include <stdlib.h>

enum {
    PROBED_BLOCKS = 1024 /* They are enough to reach every SM. */
};

static rk_status probe(rk_player *player, rk_lane lane, const uint16_t *on_whole_gpu)
{
    rk_pager *pager = player->pager;
    uint16_t sms[PROBED_BLOCKS];
    cudaStream_t stream = NULL;
    RK_TRY(rk_lanes_stream(&pager->lanes, pager->device, lane, &stream));
    RK_TRY(rk_pager_find_sms(pager, stream, PROBED_BLOCKS, sms));
    for (unsigned block = 0; block < PROBED_BLOCKS; block++) {
        rk_sms_add(player->sms[lane], sms[block]);
        if (player->blocks_apart[lane] == block && sms[block] != on_whole_gpu[block])
            player->blocks_apart[lane]++;
    }
    return RK_OK;
}

rk_status rk_player_open(rk_player *player, rk_pager *pager, rk_recording *recording, uint64_t seed)
{
    *player = (rk_player){.pager = pager, .recording = recording};
    RK_TRY(rk_device_equip(pager->device));
    rk_shifter_open(&player->shifter, pager, seed);
    /* Partitions that share a few SMs still keep replays off most of a first run's. */
    const char *flaw = rk_device_partition(pager->device);
    player->no_partitions = rk_device_overlap(pager->device) ? NULL : flaw;
    if (player->no_partitions)
        return RK_OK;
    uint16_t on_whole_gpu[PROBED_BLOCKS];
    RK_TRY(rk_pager_find_sms(pager, pager->stream, PROBED_BLOCKS, on_whole_gpu));
    for (rk_lane lane = RK_LANE_A; lane <= RK_LANE_C; lane++)
        RK_TRY(probe(player, lane, on_whole_gpu));
    return RK_OK;
}

void rk_player_close(rk_player *player)
{
    rk_shifter_close(&player->shifter);
    rk_script_free(&player->script);
    free((void *)player->arguments.items);
}

static uint64_t blocks_of(const rk_action *action)
{
    const dim3 grid = action->shape.grid;
    return (uint64_t)grid.x * grid.y * grid.z;
}

/* Blocks that wait for one another must all be running at once, and only one to an SM is sure to.
 */
bool rk_player_can_move(const rk_player *player, const rk_action *action, rk_lane lane)
{
    if (lane == RK_LANE_MAIN || player->no_partitions || action->kind == RK_ACTION_GRAPH)
        return lane == RK_LANE_MAIN;
    if (action->kind != RK_ACTION_LAUNCH)
        return true;
    if (action->kernel->needs_whole_gpu)
        return false;
    const unsigned sms = player->pager->device->sms[lane];
    return !(action->kernel->polls || action->shape.cooperative) ||
           blocks_of(action) <= (action->shape.cluster.x ? sms / 2 : sms);
}

bool rk_player_suits_a_half(const rk_player *player, const rk_action *action)
{
    const uint64_t blocks = blocks_of(action);
    return action->kind != RK_ACTION_LAUNCH ||
           (!action->shape.cluster.x && blocks <= player->pager->device->sms[RK_LANE_A] &&
            (blocks <= player->blocks_apart[RK_LANE_A] ||
             blocks <= player->blocks_apart[RK_LANE_B]));
}

/* A cooperative launch does not start until all of its blocks fit. */
bool rk_player_can_shift(const rk_player *player, const rk_action *action)
{
    return player->shifter.works && action->kind == RK_ACTION_LAUNCH && !action->shape.cooperative;
}

static rk_lane lane_for(const rk_player *player, const rk_action *action, rk_lane lane, bool steers)
{
    if (lane == RK_LANE_MAIN && steers && action->kernel->accumulates)
        lane = player->for_sums;
    if (lane == RK_LANE_MAIN || !rk_player_can_move(player, action, lane))
        return RK_LANE_MAIN;
    const rk_lane other = rk_lane_opposite(lane);
    const bool small = steers && action->kind == RK_ACTION_LAUNCH &&
                       blocks_of(action) <= player->pager->device->sms[lane];
    return small && player->blocks_apart[lane] < blocks_of(action) &&
                   player->blocks_apart[other] > player->blocks_apart[lane]
               ? other
               : lane;
}

static rk_status launch_on(rk_player *player, const rk_action *action, cudaStream_t stream)
{
    const rk_entry *entry = action->kernel->entry;
    void **arguments = player->arguments.items;
    return player->steers && stream == player->pager->stream && rk_player_can_shift(player, action)
               ? rk_shifter_launch(&player->shifter, entry, &action->shape, arguments, stream)
               : rk_launch_plain(entry, &action->shape, arguments, stream);
}

/* The program may have lowered the kernel's limit on shared memory since its launch. */
static rk_status launch_as_allowed(rk_player *player, const rk_action *action, cudaStream_t stream)
{
    const CUfunction_attribute name = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    const rk_replayed_kernel *kernel = action->kernel;
    const int needed = (int)action->shape.shared_bytes;
    int limit = needed;
    if (needed)
        RK_TRY(RK_CU(FuncGetAttribute, &limit, name, kernel->function));
    if (limit >= needed)
        return launch_on(player, action, stream);
    RK_TRY(RK_CU(FuncSetAttribute, kernel->function, name, needed));
    const rk_status status = launch_on(player, action, stream);
    (void)rk_driver.FuncSetAttribute(kernel->function, name, limit);
    return status;
}

static rk_status launch(rk_player *player, rk_action *action, cudaStream_t stream)
{
    const rk_entry *entry = action->kernel->entry;
    RK_TRY(RK_VECTOR_RESERVE(&player->arguments, entry->param_count + 1));
    void **arguments = player->arguments.items;
    for (size_t i = 0; i < entry->param_count; i++)
        arguments[i] = player->recording->bytes.items + action->bytes + entry->params[i].offset;
    const rk_status status = launch_as_allowed(player, action, stream);
    if (status == RK_OK || action->kept_its_sms)
        return status;

    /* The partition has refused it, for its clusters perhaps. The lane's later work must follow it.
     */
    RK_TRY(rk_stream_wait(stream));
    RK_TRY(launch_as_allowed(player, action, player->pager->stream));
    action->kept_its_sms = true;
    action->kernel->needs_whole_gpu |= player->lane != RK_LANE_C && player->lane != RK_LANE_D;
    return rk_stream_wait(player->pager->stream);
}

static rk_status fill(const rk_action *action, cudaStream_t stream)
{
    const size_t count = action->size / action->width;
    if (action->width == sizeof(uint8_t))
        return RK_CU(MemsetD8Async, action->to, (uint8_t)action->from, count, stream);
    if (action->width == sizeof(uint16_t))
        return RK_CU(MemsetD16Async, action->to, (uint16_t)action->from, count, stream);
    return RK_CU(MemsetD32Async, action->to, (uint32_t)action->from, count, stream);
}

static rk_status queue(rk_player *player, rk_action *action, cudaStream_t stream)
{
    switch (action->kind) {
    case RK_ACTION_LAUNCH:
        return launch(player, action, stream);
    case RK_ACTION_COPY:
        return rk_memory_copy(action->to, action->from, action->size, stream);
    case RK_ACTION_UPLOAD:
        return rk_memory_copy(action->to,
                              (uintptr_t)(player->recording->bytes.items + action->bytes),
                              action->size, stream);
    case RK_ACTION_FILL:
        return fill(action, stream);
    default:
        return RK_CU(GraphLaunch, action->graph, stream);
    }
}

static int queue_next(void *user, cudaStream_t stream)
{
    rk_player *player = user;
    const size_t index = player->next++;
    const rk_status status = queue(player, &player->recording->actions.items[index], stream);
    return (int)(status == RK_OK && player->after_action
                     ? player->after_action(player->user, index, stream)
                     : status);
}

static rk_status change_lane(rk_script *script, rk_lane *current, rk_lane next)
{
    const rk_command order = {.kind = RK_COMMAND_ORDER, .lane = next, .after = *current};
    *current = next;
    return order.lane == order.after ? RK_OK : rk_script_add(script, order, NULL);
}

rk_status rk_player_play(rk_player *player, size_t begin, size_t end, rk_lane lane, bool steers)
{
    rk_script *script = &player->script;
    rk_lane current = RK_LANE_MAIN;
    rk_script_clear(script);
    for (size_t i = begin; i < end; i++) {
        rk_action *action = &player->recording->actions.items[i];
        if (action->kind == RK_ACTION_LAUNCH || action->kind == RK_ACTION_GRAPH)
            RK_TRY(change_lane(script, &current, lane_for(player, action, lane, steers)));
        action->kept_its_sms = current == RK_LANE_MAIN;
        /* The entry has the lane surveyed. */
        const rk_command call = {.kind = RK_COMMAND_CALL,
                                 .lane = current,
                                 .entry = action->kernel ? action->kernel->entry : NULL,
                                 .work = queue_next,
                                 .user = player};
        unsigned char *unused = NULL;
        RK_TRY(rk_script_add(script, call, &unused));
    }
    RK_TRY(change_lane(script, &current, RK_LANE_MAIN));
    player->next = begin;
    player->lane = lane;
    player->steers = steers;
    return rk_lanes_play(&player->pager->lanes, player->pager->device, script,
                         player->pager->stream);
}
