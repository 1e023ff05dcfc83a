/* Lays out a rig's memory, and builds and runs its script. */
#include "preload/inject/rig.h"

#include "preload/agent/cuda.h"
#include "preload/inject/session.h"

#include <stdlib.h>

enum {
    ALIGNMENT = 256,         /* of each piece of the rig's memory */
    ARENA_STEP = 2 << 20,    /* whole pages, which no allocation of the program's shares */
    COUNTS_BYTES = 64 << 20, /* as a rule; more launches than fit are counted in further runs */
    STALE_BYTE = 0xC3,       /* what copies hold when a run starts, whichever ran before */
};

/* What passes through pinned memory. */
typedef struct post {
    rk_inject_control control;
    rk_inject_result result;
    rk_tally difference;
} post;

typedef RK_VECTOR(rk_move_span) span_list;

/* All rigs use these in turn. They grow with the units that are met, not with those that get
 * trials, so the program's later allocations have the same addresses in every process. */
static rk_device *arena_device;
static rk_block arena;
static rk_mailbox mailbox;

void rk_rigs_release(void)
{
    if (!arena_device)
        return;
    const bool entered = rk_device_enter(arena_device) == RK_OK;
    rk_mailbox_destroy(&mailbox);
    if (entered) {
        rk_device_free(arena.address);
        rk_device_leave();
    }
    arena = (rk_block){0};
    arena_device = NULL;
}

static rk_status grow_arena(rk_device *device, size_t size)
{
    if (device == arena_device && size <= arena.size)
        return RK_OK;
    rk_rigs_release();
    arena_device = device;
    size = rk_round_up(size, ARENA_STEP);
    RK_TRY(rk_mailbox_create(sizeof(post), &mailbox));
    if (rk_device_alloc(size, &arena.address) != RK_OK)
        return rk_fail(RK_ERR_NOMEM, "no device memory for its snapshots, %zu MiB", size >> 20);
    arena.size = size;
    return RK_OK;
}

static rk_device *device_of(const rk_rig *rig)
{
    return rig->exam->work->origin.device;
}

static cudaStream_t stream_of(const rk_rig *rig)
{
    return rig->exam->work->stream.handle;
}

static uint64_t volume(dim3 extent)
{
    return (uint64_t)extent.x * extent.y * extent.z;
}

/* A transient fault strikes only what runs without a fault. The kernels that only a mismatch starts
 * are the largest, and with no sites they compile many times faster, and alike for all models. */
static bool is_spared(const rk_script *script, const rk_entry *entry)
{
    bool spared = !rk_inject_is_permanent((rk_inject_model)rk_session_job()->model);
    bool gated = false;
    for (size_t i = 0; i < script->commands.count; i++) {
        const rk_command *command = &script->commands.items[i];
        spared = spared && (gated || command->entry != entry);
        gated = command->kind == RK_COMMAND_IF || (gated && command->kind != RK_COMMAND_END_IF);
    }
    return spared;
}

static rk_status find_stations(rk_rig *rig)
{
    const rk_script *script = rig->exam->script;
    for (size_t i = 0; i < script->commands.count; i++) {
        rk_station station = {.command = &script->commands.items[i]};
        const rk_shape *shape = &station.command->shape;
        if (!station.command->entry)
            continue;
        RK_TRY(rk_instrumented_get(device_of(rig), station.command,
                                   is_spared(script, station.command->entry), &station.kernel));
        station.slots =
            rk_inject_slots(station.kernel.findings, volume(shape->grid) * volume(shape->block));
        RK_TRY(RK_VECTOR_APPEND(&rig->stations, &station, 1));
    }
    rig->launches = calloc(rig->stations.count + 1, sizeof *rig->launches);
    if (!rig->launches)
        return rk_fail(RK_ERR_NOMEM, "no memory for %zu launches", rig->stations.count);
    for (size_t i = 0; i < rig->stations.count; i++)
        rig->launches[i].number = (uint32_t)i + 1;
    return RK_OK;
}

/* Each buffer becomes the part with its index, which is empty unless trials restore the buffer. */
static rk_status find_snapshot(rk_rig *rig)
{
    const rk_work *work = rig->exam->work;
    for (size_t i = 0; i < work->buffers.count; i++) {
        const rk_work_buffer *buffer = &work->buffers.items[i];
        RK_TRY(rk_snapshot_add(
            &rig->snapshot,
            (rk_span){buffer->base, rk_work_buffer_restored(buffer) ? buffer->size : 0}));
    }
    return RK_OK;
}

static size_t counts_size(const rk_rig *rig)
{
    size_t all = 0;
    size_t largest = 0;
    for (size_t i = 0; i < rig->stations.count; i++) {
        const size_t size = rig->stations.items[i].slots * sizeof(uint64_t);
        all += size;
        largest = size > largest ? size : largest;
    }
    all = all < COUNTS_BYTES ? all : COUNTS_BYTES;
    return all > largest ? all : largest;
}

static uint64_t carve(uint64_t *end, size_t size)
{
    const uint64_t start = *end;
    *end += rk_round_up(size, ALIGNMENT);
    return start;
}

static rk_inject_ranges carve_ranges(uint64_t *end, const rk_spans *list)
{
    return (rk_inject_ranges){carve(end, list->count * sizeof *list->items), list->count};
}

/* Returns where the rig's memory ends, if it begins at `end`. */
static uint64_t lay_out(rk_rig *rig, uint64_t end)
{
    rig->at.control = carve(&end, sizeof rig->control);
    rig->at.launches = carve(&end, rig->stations.count * sizeof *rig->launches);
    rig->control.writable = carve_ranges(&end, &rig->ranges.writable);
    rig->control.readable = carve_ranges(&end, &rig->ranges.readable);
    rig->control.mapped = carve_ranges(&end, &rig->ranges.mapped);
    rig->at.judge = carve(&end, sizeof(rk_state));
    rig->at.state = carve(&end, rig->exam->parts[RK_EXAM_STATE].size);
    rig->at.start = carve(&end, rig->snapshot.size);
    rig->at.reference = carve(&end, rig->snapshot.size);
    rig->counts.size = counts_size(rig);
    rig->counts.address = carve(&end, rig->counts.size);
    return end;
}

static rk_status add_copy(span_list *spans, uint64_t to, uint64_t from, size_t size)
{
    const rk_move_span span = {.to = to, .from = from, .size = size, .kind = RK_MOVE_COPY};
    return size ? RK_VECTOR_APPEND(spans, &span, 1) : RK_OK;
}

static rk_status add_fill(span_list *spans, uint64_t to, size_t size, unsigned char byte)
{
    const rk_move_span span = {.to = to, .size = size, .kind = RK_MOVE_FILL, .byte = byte};
    return size ? RK_VECTOR_APPEND(spans, &span, 1) : RK_OK;
}

static rk_status add_buffers(const rk_rig *rig, span_list *spans, uint64_t copy,
                             rk_snapshot_direction direction)
{
    for (size_t i = 0; i < rig->snapshot.parts.count; i++) {
        const rk_move_span move = rk_snapshot_move(&rig->snapshot, i, copy, direction);
        RK_TRY(RK_VECTOR_APPEND(spans, &move, move.size > 0));
    }
    return RK_OK;
}

/* Each of these says what one launch of rk_move does. */
typedef rk_status mover(const rk_rig *rig, span_list *spans);

static rk_status keep_start(const rk_rig *rig, span_list *spans)
{
    const rk_block state = rig->exam->parts[RK_EXAM_STATE];
    RK_TRY(add_copy(spans, rig->at.state, state.address, state.size));
    return add_buffers(rig, spans, rig->at.start, RK_SNAPSHOT_SAVE);
}

static rk_status keep_reference(const rk_rig *rig, span_list *spans)
{
    return add_buffers(rig, spans, rig->at.reference, RK_SNAPSHOT_SAVE);
}

static rk_status restore_start(const rk_rig *rig, span_list *spans)
{
    const rk_block state = rig->exam->parts[RK_EXAM_STATE];
    RK_TRY(add_copy(spans, state.address, rig->at.state, state.size));
    return add_buffers(rig, spans, rig->at.start, RK_SNAPSHOT_RESTORE);
}

static rk_status begin_run(const rk_rig *rig, span_list *spans)
{
    const rk_block *parts = rig->exam->parts;
    RK_TRY(restore_start(rig, spans));
    RK_TRY(add_fill(spans, parts[RK_EXAM_COPIES].address, parts[RK_EXAM_COPIES].size, STALE_BYTE));
    RK_TRY(add_fill(spans, parts[RK_EXAM_CHECKPOINT].address, parts[RK_EXAM_CHECKPOINT].size,
                    STALE_BYTE));
    RK_TRY(add_fill(spans, rig->at.judge, sizeof(rk_tally), 0));
    return add_copy(spans, rig->at.control, mailbox.device + offsetof(post, control),
                    sizeof rig->control);
}

static rk_status end_run(const rk_rig *rig, span_list *spans)
{
    _Static_assert(offsetof(rk_state, findings.compare) == 0,
                   "the judge's state begins with its tally");
    RK_TRY(add_copy(spans, mailbox.device + offsetof(post, result),
                    rig->at.control + offsetof(rk_inject_control, result),
                    sizeof(rk_inject_result)));
    return add_copy(spans, mailbox.device + offsetof(post, difference), rig->at.judge,
                    sizeof(rk_tally));
}

static rk_status add_moves(const rk_rig *rig, mover *list, rk_script *script)
{
    span_list spans = {0};
    rk_status status = list(rig, &spans);
    if (status == RK_OK)
        status = rk_lower_moves(device_of(rig), RK_LANE_MAIN, spans.items, spans.count, 0, script);
    free(spans.items);
    return status;
}

static rk_status play_one_off(rk_rig *rig)
{
    const rk_status status =
        rk_lanes_play(&(rk_lanes){0}, device_of(rig), &rig->one_off, stream_of(rig));
    rk_script_clear(&rig->one_off);
    return status;
}

static rk_status move_now(rk_rig *rig, mover *list)
{
    RK_TRY(add_moves(rig, list, &rig->one_off));
    return play_one_off(rig);
}

/* A buffer is compared bit for bit, unless the program has declared a tolerance for it. */
static rk_check_span judged_span(const rk_work_buffer *buffer, size_t index, uint64_t reference)
{
    const rk_compare *how = &buffer->compare;
    const bool tolerant =
        !buffer->comparator && (how->ulps || how->relative > 0 || how->absolute > 0);
    return (rk_check_span){.at = {buffer->base, reference},
                           .size = buffer->size,
                           .ulps = how->ulps,
                           .relative = how->relative,
                           .absolute = how->absolute,
                           .buffer = (uint32_t)index,
                           .kind = tolerant ? (uint32_t)how->element : RK_CHECK_BITS};
}

static rk_status add_judge(rk_rig *rig)
{
    const rk_work *work = rig->exam->work;
    rk_check_args args = {
        .sink = {rig->at.judge, .negative = rk_negative_of(rig->at.judge, sizeof(rk_state))}};
    uint64_t sizes[RK_BATCH];
    for (size_t i = 0; i < work->buffers.count; i++) {
        const rk_work_buffer *buffer = &work->buffers.items[i];
        if (rk_work_buffer_restored(buffer) && buffer->role != RK_SCRATCH) {
            args.spans[args.count] =
                judged_span(buffer, i, rig->at.reference + rig->snapshot.parts.items[i].offset);
            sizes[args.count++] = buffer->size;
            rig->bytes += buffer->size;
        }
        if (args.count == RK_BATCH || (args.count && i + 1 == work->buffers.count)) {
            RK_TRY(rk_lower_builtin(device_of(rig), RK_BUILTIN_COMPARE, RK_LANE_MAIN, sizes,
                                    args.count, &args, &rig->script));
            args.count = 0;
        }
    }
    return RK_OK;
}

static rk_status add_instrumented(rk_rig *rig, size_t index)
{
    const rk_station *station = &rig->stations.items[index];
    const rk_entry *kernel = station->kernel.entry;
    const uint64_t added[] = {rig->at.control, rig->at.launches + (index * sizeof *rig->launches)};
    rk_command command = *station->command;
    unsigned char *params = NULL;
    command.entry = kernel;
    RK_TRY(rk_script_add(&rig->script, command, &params));
    memcpy(params, rig->exam->script->params.items + station->command->params,
           station->command->entry->param_bytes);
    memcpy(params + kernel->params[kernel->param_count - 2].offset, added, sizeof added);
    return RK_OK;
}

static rk_status build_script(rk_rig *rig)
{
    const rk_script *script = rig->exam->script;
    bool gated = false;
    RK_TRY(add_moves(rig, begin_run, &rig->script));
    for (size_t i = 0, station = 0; i < script->commands.count; i++) {
        const rk_command *command = &script->commands.items[i];
        gated |= command->kind == RK_COMMAND_IF;
        RK_TRY(command->entry ? add_instrumented(rig, station++)
                              : rk_script_add(&rig->script, *command, NULL));
    }
    rig->on_graph = rig->exam->plan->graph || !gated;
    rig->script.answer = script->answer;
    rig->script.skip = script->skip;
    RK_TRY(add_judge(rig));
    return add_moves(rig, end_run, &rig->script);
}

rk_status rk_rig_open(rk_rig *rig, const rk_exam *exam)
{
    *rig = (rk_rig){.exam = exam};
    RK_TRY(find_stations(rig));
    RK_TRY(find_snapshot(rig));
    RK_TRY(rk_driver_status(rk_agent_driver.CtxSynchronize(), "cuCtxSynchronize"));
    RK_TRY(rk_ranges_find(exam, arena, &rig->ranges));
    RK_TRY(grow_arena(device_of(rig), lay_out(rig, 0)));
    (void)lay_out(rig, arena.address);
    return build_script(rig);
}

void rk_rig_close(rk_rig *rig)
{
    rk_graphs_destroy(&rig->graphs, false);
    rk_script_free(&rig->one_off);
    rk_script_free(&rig->script);
    for (size_t i = 0; i < rig->stations.count; i++)
        free(rig->stations.items[i].runs.items);
    free(rig->stations.items);
    free(rig->launches);
    rk_ranges_free(&rig->ranges);
    rk_snapshot_free(&rig->snapshot);
    free(rig->mail);
}

static rk_status send_ranges(const rk_rig *rig, const rk_spans *list, rk_inject_ranges to)
{
    return rk_memory_write(to.address, list->items, list->count * sizeof *list->items,
                           stream_of(rig));
}

rk_status rk_rig_save(rk_rig *rig)
{
    const size_t mail_size = rig->exam->parts[RK_EXAM_MAILBOX].size;
    if (rig->exam->workspace) {
        rig->mail = malloc(mail_size);
        if (!rig->mail)
            return rk_fail(RK_ERR_NOMEM, "no memory for a snapshot");
        memcpy(rig->mail, rig->exam->workspace->channel.mailbox.host, mail_size);
    }
    RK_TRY(move_now(rig, keep_start));
    RK_TRY(send_ranges(rig, &rig->ranges.mapped, rig->control.mapped));
    RK_TRY(send_ranges(rig, &rig->ranges.readable, rig->control.readable));
    return send_ranges(rig, &rig->ranges.writable, rig->control.writable);
}

rk_status rk_rig_send_launches(const rk_rig *rig)
{
    return rk_memory_write(rig->at.launches, rig->launches,
                           rig->stations.count * sizeof *rig->launches, stream_of(rig));
}

rk_status rk_rig_fetch_launches(rk_rig *rig)
{
    return rk_memory_read(rig->launches, rig->at.launches,
                          rig->stations.count * sizeof *rig->launches, stream_of(rig));
}

rk_status rk_rig_clear_counts(rk_rig *rig, size_t size)
{
    const rk_move_span span = {.to = rig->counts.address, .size = size, .kind = RK_MOVE_FILL};
    RK_TRY(rk_lower_moves(device_of(rig), RK_LANE_MAIN, &span, 1, 0, &rig->one_off));
    return play_one_off(rig);
}

static rk_claim claim_of(const rk_exam *exam)
{
    if (!exam->workspace)
        return RK_CLAIM_NONE;
    const rk_outcome outcome = rk_channel_peek(&exam->workspace->channel, exam->ticket);
    if (outcome == RK_OUTCOME_CLEAN)
        return RK_CLAIM_CLEAN;
    return outcome == RK_OUTCOME_CORRECTED ? RK_CLAIM_CORRECTED : RK_CLAIM_ERROR;
}

rk_status rk_rig_run(rk_rig *rig, rk_rig_result *run)
{
    rk_lanes main_only = {0};
    rk_lanes *lanes = rig->exam->workspace ? &rig->exam->workspace->lanes : &main_only;
    post *posted = mailbox.host;
    *posted = (post){.control = rig->control};
    if (rig->exam->workspace)
        rk_channel_rewind(&rig->exam->workspace->channel, rig->mail);

    rk_status status =
        rig->on_graph
            ? rk_graphs_launch(&rig->graphs, lanes, device_of(rig), &rig->script, stream_of(rig))
            : rk_lanes_play(lanes, device_of(rig), &rig->script, stream_of(rig));
    if (status == RK_OK)
        status = rk_stream_wait(stream_of(rig));
    if (status != RK_OK) {
        rk_lanes_drain(lanes, stream_of(rig));
        return status;
    }
    *run =
        (rk_rig_result){posted->result, claim_of(rig->exam), posted->difference, RK_CAUGHT_UNKNOWN};
    if (run->claim == RK_CLAIM_ERROR)
        run->caught = rk_channel_peek_caught(&rig->exam->workspace->channel, rig->exam->ticket);
    if (run->difference.compared != rig->bytes)
        return rk_fail(RK_ERR_UNCHECKED, "the comparison with the reference did not cover it");
    return RK_OK;
}

rk_status rk_rig_keep_reference(rk_rig *rig)
{
    return move_now(rig, keep_reference);
}

rk_status rk_rig_restore(rk_rig *rig)
{
    if (rig->exam->workspace)
        memcpy(rig->exam->workspace->channel.mailbox.host, rig->mail,
               rig->exam->parts[RK_EXAM_MAILBOX].size);
    RK_TRY(move_now(rig, restore_start));
    return rk_stream_wait(stream_of(rig));
}
