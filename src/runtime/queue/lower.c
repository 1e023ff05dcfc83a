/* Turns each op of a plan into launches: of the caller's kernels, with their pointers moved to a
 * slot, and of the library's own, a batch of buffers at a time. */
#include "runtime/queue/lower.h"

#include "runtime/work/replica_kernel.h"

#include <assert.h>
#include <redundancy/comparator.h>
#include <string.h>

static uint64_t address_in(const rk_lowering *l, const rk_work_buffer *buffer, unsigned slot)
{
    assert(slot < sizeof l->memory->slots / sizeof *l->memory->slots);
    return slot == 0 ? buffer->base : l->memory->slots[slot] + buffer->offset;
}

uint64_t rk_lower_address(const rk_lowering *l, const rk_work_buffer *buffer, unsigned slot,
                          size_t offset)
{
    return address_in(l, buffer, slot) + offset;
}

/* Whether the op copies or compares the buffer. */
static bool takes(const rk_lowering *l, const rk_op *op, const rk_work_buffer *buffer)
{
    const rk_scheme_ops *ops = l->work->ops;
    return rk_work_buffer_written(buffer) &&
           !(ops->skips_buffer && ops->skips_buffer(l, op, buffer));
}

/* Returns what to add to a pointer into the buffer to move it to the slot. */
static uint64_t shift_to(const rk_lowering *l, int index, unsigned slot)
{
    if (index == RK_NO_BUFFER)
        return 0;
    const rk_work_buffer *buffer = &l->work->buffers.items[index];
    return address_in(l, buffer, slot) - buffer->base;
}

/* A row of blocks for each span: one block for the edges, and for the body no more than can be
 * resident at once. Rows of about the largest size share the SMs, and so advance together: two
 * copies of one buffer then find each other's reads in L2. */
static rk_shape shape_for(unsigned resident, const uint64_t *sizes, size_t count)
{
    uint64_t largest = 0;
    unsigned peers = 0;
    for (size_t i = 0; i < count; i++)
        largest = sizes[i] > largest ? sizes[i] : largest;
    for (size_t i = 0; i < count; i++)
        peers += sizes[i] >= largest / 2;

    const uint64_t tiles = (largest + RK_TILE_BYTES - 1) / RK_TILE_BYTES;
    const uint64_t share = peers && resident / peers > 2 ? (resident / peers) - 1 : 1;
    const unsigned blocks = 1 + (unsigned)(tiles < share ? tiles : share);
    return (rk_shape){.grid = {blocks, (unsigned)count, 1}, .block = {RK_THREADS, 1, 1}};
}

static rk_status launch(rk_script *script, const rk_entry *entry, rk_lane lane, rk_shape shape,
                        const void *args, size_t size)
{
    const rk_command command = {
        .kind = RK_COMMAND_LAUNCH, .lane = lane, .shape = shape, .entry = entry};
    unsigned char *params = NULL;
    assert(size == entry->param_bytes);
    RK_TRY(rk_script_add(script, command, &params));
    memcpy(params, args, size);
    return RK_OK;
}

static rk_status launch_rows(const rk_device *device, rk_builtin builtin, rk_lane lane,
                             const uint64_t *sizes, size_t count, const void *args, size_t size,
                             rk_script *script)
{
    const rk_shape shape = shape_for(device->sms[lane] * RK_BLOCKS_PER_SM, sizes, count);
    return launch(script, device->builtins[builtin], lane, shape, args, size);
}

rk_status rk_lower_builtin(const rk_device *device, rk_builtin builtin, rk_lane lane,
                           const uint64_t *sizes, size_t count, const void *args, rk_script *script)
{
    return launch_rows(device, builtin, lane, sizes, count, args,
                       device->builtins[builtin]->param_bytes, script);
}

static size_t batch_size(size_t first, size_t count)
{
    return count - first < RK_BATCH ? count - first : RK_BATCH;
}

rk_status rk_lower_moves(const rk_device *device, rk_lane lane, const rk_move_span *spans,
                         size_t count, uint64_t clock, rk_script *script)
{
    const bool exchanges = count && (spans->kind == RK_MOVE_SWAP || spans->kind == RK_MOVE_EVICT);
    const rk_builtin builtin = exchanges ? RK_BUILTIN_EXCHANGE : RK_BUILTIN_MOVE;
    for (size_t first = 0; first < count; first += RK_BATCH) {
        rk_move_args args = {.clock = first == 0 ? clock : 0};
        uint64_t sizes[RK_BATCH];
        const size_t size = batch_size(first, count);
        memcpy(args.spans, spans + first, size * sizeof *spans);
        for (size_t i = 0; i < size; i++) {
            sizes[i] = args.spans[i].kind == RK_MOVE_NONE ? 0 : args.spans[i].size;
            args.balances[i] = 0 - rk_move_sum(&args.spans[i], args.clock);
        }
        RK_TRY(launch_rows(device, builtin, lane, sizes, size, &args, sizeof args, script));
    }
    return RK_OK;
}

rk_status rk_lower_checksums(const rk_device *device, rk_lane lane, const rk_digest_span *spans,
                             size_t count, rk_script *script)
{
    for (size_t first = 0; first < count; first += RK_BATCH) {
        rk_digest_args args = {0};
        uint64_t sizes[RK_BATCH];
        const size_t size = batch_size(first, count);
        for (size_t i = 0; i < size; i++) {
            args.spans[i] = spans[first + i];
            args.negatives[i] = rk_negative_of(args.spans[i].digest, sizeof(rk_digest));
            sizes[i] = args.spans[i].size;
        }
        RK_TRY(launch_rows(device, RK_BUILTIN_CHECKSUM, lane, sizes, size, &args, sizeof args,
                           script));
    }
    return RK_OK;
}

/* What a moving op does to one buffer in one slot. Under replay a write-only buffer is treated as
 * in-out: poisoning the caller's own bytes would turn a broken promise into a wrong result. */
static rk_move_span move_for(const rk_lowering *l, const rk_op *op, const rk_work_buffer *buffer,
                             unsigned slot)
{
    const bool write_only = buffer->role == RK_WRITE_ONLY && !l->plan->replay;
    const bool runs_there =
        !l->plan->replay && (slot == 1 || (l->plan->terms.votes && !l->plan->terms.comparisons));
    /* A third run starts unlike the copy, so the two agree in no byte that neither writes. */
    rk_move_span span = {.to = address_in(l, buffer, slot),
                         .from = buffer->base,
                         .size = buffer->size,
                         .unlike = address_in(l, buffer, 1),
                         .kind = RK_MOVE_COPY,
                         .byte = (uint16_t)rk_pattern(slot),
                         .guarded = runs_there};

    if (op->kind == RK_OP_PREPARE && write_only)
        span.kind = l->memory->poison && runs_there ? RK_MOVE_FILL : RK_MOVE_NONE;
    else if (op->kind == RK_OP_POISON)
        span.kind = write_only ? RK_MOVE_FILL : RK_MOVE_NONE;
    else if (op->kind == RK_OP_COPY)
        span.from = address_in(l, buffer, op->slots[1]);
    else if (op->kind == RK_OP_EXCHANGE)
        span.kind = write_only ? RK_MOVE_EVICT : RK_MOVE_SWAP;
    return span;
}

/* Appends the launch of a builtin that `plain` holds, in the form that keeps off shared SMs. */
static rk_status lower_avoiding(const rk_lowering *l, const rk_script *plain,
                                const rk_command *command)
{
    const bool exchanges = command->entry == l->device->builtins[RK_BUILTIN_EXCHANGE];
    rk_step step = {.kind = RK_STEP_LAUNCH, .shape = command->shape, .avoids = true};
    const rk_replica_place place = {.lane = command->lane, .state = l->memory->state};
    unsigned char *params = NULL;
    RK_TRY(rk_kernel_info_of_builtin(l->device, exchanges ? RK_BUILTIN_EXCHANGE : RK_BUILTIN_MOVE,
                                     &step.kernel));
    const rk_status status = rk_replica_lower(l->work, &step, place, l->script, &params);
    /* Shared SMs count as a fallback either way, and a weaker check is better than none. */
    RK_TRY(status == RK_ERR_UNSUPPORTED ? rk_script_add(l->script, *command, &params) : status);
    memcpy(params, plain->params.items + command->params, command->entry->param_bytes);
    return RK_OK;
}

/* The moves of a plan. One shared SM must not have a hand in two replicas. */
static rk_status lower_own_moves(const rk_lowering *l, rk_lane lane, const rk_move_span *spans,
                                 size_t count, uint64_t clock)
{
    if (!l->work->moves_avoid || lane < RK_LANE_A)
        return rk_lower_moves(l->device, lane, spans, count, clock, l->script);
    rk_script plain = {0};
    rk_status status = rk_lower_moves(l->device, lane, spans, count, clock, &plain);
    for (size_t i = 0; i < plain.commands.count && status == RK_OK; i++)
        status = lower_avoiding(l, &plain, &plain.commands.items[i]);
    rk_script_free(&plain);
    return status;
}

static rk_status lower_move(const rk_lowering *l, const rk_op *op)
{
    rk_move_span spans[2 * RK_MAX_BUFFERS];
    size_t count = 0;
    const unsigned slots = op->kind == RK_OP_PREPARE ? op->count : 1;
    for (size_t i = 0; i < l->work->buffers.count; i++) {
        const rk_work_buffer *buffer = &l->work->buffers.items[i];
        for (unsigned slot = 0; slot < slots && takes(l, op, buffer); slot++) {
            spans[count] = move_for(l, op, buffer, op->slots[slot]);
            count += spans[count].kind != RK_MOVE_NONE || spans[count].guarded;
        }
    }
    const bool starts = op->kind == RK_OP_PREPARE && op->slots[0] == 1;
    return lower_own_moves(l, op->lane, spans, count, starts ? rk_run_clock(l->memory) : 0);
}

static rk_status lower_checksum(const rk_lowering *l, const rk_op *op)
{
    rk_digest_span spans[RK_MAX_BUFFERS];
    size_t count = 0;
    const bool results = op->kind == RK_OP_VOUCH;
    const uint64_t digest =
        l->memory->state + (op->which * sizeof(rk_digest)) +
        (results ? offsetof(rk_state, findings.evicted) : offsetof(rk_state, findings.inputs));
    for (size_t i = 0; i < l->work->buffers.count; i++) {
        const rk_work_buffer *buffer = &l->work->buffers.items[i];
        const bool summed = results ? rk_work_buffer_written(buffer) && buffer->role != RK_SCRATCH
                                    : buffer->role == RK_GUARDED_INPUT;
        const uint64_t start = address_in(l, buffer, results ? op->slots[0] : 0);
        if (summed && buffer->size)
            spans[count++] = (rk_digest_span){start, buffer->size, i, digest};
    }
    return rk_lower_checksums(l->device, op->lane, spans, count, l->script);
}

/* Appends one replica's launch. An rk_ske argument tells it only which replica it is. */
static rk_status lower_launch(const rk_lowering *l, const rk_step *step, rk_lane lane,
                              unsigned slot, unsigned replica)
{
    const rk_entry *entry = step->kernel->entry;
    const rk_replica_place place = {replica, lane, l->memory->slots[slot], l->memory->state};
    unsigned char *params = NULL;
    RK_TRY(rk_replica_lower(l->work, step, place, l->script, &params));
    memcpy(params, l->work->params.items + step->params, entry->param_bytes);
    if (step->ske != RK_NO_SKE)
        memcpy(params + step->ske, &(rk_ske){.first_ = replica}, sizeof(rk_ske));
    for (size_t i = 0; i < step->link_count; i++) {
        const rk_link *link = &l->work->links.items[step->links + i];
        uint64_t pointer = 0;
        memcpy(&pointer, params + link->offset, sizeof pointer);
        pointer += shift_to(l, (int)link->buffer, slot);
        memcpy(params + link->offset, &pointer, sizeof pointer);
    }
    return RK_OK;
}

rk_status rk_lower_step(const rk_lowering *l, const rk_op *op, const rk_step *step,
                        unsigned replica)
{
    const rk_lane lane = op->lanes[replica];
    const unsigned slot = op->slots[replica];
    if (step->kind == RK_STEP_LAUNCH)
        return lower_launch(l, step, lane, slot, replica);
    if (step->kind == RK_STEP_CALL) {
        const rk_command call = {
            .kind = RK_COMMAND_CALL, .lane = lane, .work = step->work, .user = step->user};
        return rk_script_add(l->script, call, NULL);
    }
    const rk_move_span span = {
        .to = step->to + shift_to(l, step->to_buffer, slot),
        .from = step->from + shift_to(l, step->from_buffer, slot),
        .size = step->size,
        .kind = step->kind == RK_STEP_COPY ? RK_MOVE_COPY : RK_MOVE_FILL,
        .byte = step->byte,
    };
    return lower_own_moves(l, lane, &span, 1, 0);
}

static rk_status plant_faults(const rk_lowering *l, const rk_op *op)
{
    const rk_scheme_ops *ops = l->work->ops;
    for (size_t i = 0; i < l->work->faults.count && !l->memory->faultless; i++) {
        const rk_fault *fault = &l->work->faults.items[i];
        if (fault->replica < op->replica || fault->replica >= op->replica + op->count)
            continue;
        const rk_work_buffer *buffer = &l->work->buffers.items[fault->buffer];
        const unsigned slot = rk_work_buffer_written(buffer) ? op->slots[fault->replica] : 0;
        const uint64_t to = ops->fault_address ? ops->fault_address(l, buffer, slot, fault->offset)
                                               : rk_lower_address(l, buffer, slot, fault->offset);
        const rk_move_span span = {.to = to, .size = 1, .kind = RK_MOVE_FLIP, .byte = fault->bits};
        RK_TRY(rk_lower_moves(l->device, op->lanes[fault->replica], &span, 1, 0, l->script));
    }
    return RK_OK;
}

/* Goes step by step across the replicas, so that those that run side by side are fed together. */
static rk_status lower_run(const rk_lowering *l, const rk_op *op)
{
    const rk_scheme_ops *ops = l->work->ops;
    for (size_t i = 0; i < l->work->steps.count; i++) {
        const rk_step *step = &l->work->steps.items[i];
        for (unsigned replica = op->replica; replica < op->replica + op->count; replica++) {
            size_t command = l->script->commands.count;
            RK_TRY(ops->lower_step ? ops->lower_step(l, op, step, replica)
                                   : rk_lower_step(l, op, step, replica));
            while (command < l->script->commands.count)
                l->script->commands.items[command++].replica = (unsigned char)replica;
        }
    }
    return plant_faults(l, op);
}

size_t rk_lower_first_run_end(const rk_work *work, const rk_script *script)
{
    const rk_command *commands = script->commands.items;
    size_t end = 0;
    while (end < script->commands.count && commands[end].op != RK_OP_RUN)
        end++;
    while (end < script->commands.count && commands[end].op == RK_OP_RUN)
        end++;
    for (size_t i = 0; i < work->faults.count; i++)
        end -= work->faults.items[i].replica == 0;
    return end;
}

static rk_check_span check_span_for(const rk_lowering *l, const rk_op *op, size_t index)
{
    const rk_work_buffer *buffer = &l->work->buffers.items[index];
    rk_check_span span = {
        .size = buffer->size,
        .ulps = buffer->compare.ulps,
        .relative = buffer->compare.relative,
        .absolute = buffer->compare.absolute,
        .buffer = (uint32_t)index,
        .kind = buffer->comparator ? RK_CHECK_CUSTOM : (uint32_t)buffer->compare.element,
    };
    if (buffer->role == RK_SCRATCH)
        span.kind = RK_CHECK_SCRATCH;
    for (unsigned replica = 0; replica < RK_REPLICAS; replica++)
        span.at[replica] = address_in(l, buffer, op->slots[replica]);
    return span;
}

static void *device_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address;
}

/* Launches the caller's comparator on two replicas; `tally` is an offset in the findings. */
static rk_status compare_by_caller(const rk_lowering *l, const rk_op *op, const rk_check_span *span,
                                   unsigned a, unsigned b, size_t tally)
{
    const rk_work_buffer *buffer = &l->work->buffers.items[span->buffer];
    const uint64_t counts = l->memory->state + offsetof(rk_state, findings) + tally;
    const rk_comparison args = {
        .a = device_pointer(span->at[a]),
        .b = device_pointer(span->at[b]),
        .size = buffer->size,
        .context = buffer->compare.context,
        .compared = device_pointer(counts + offsetof(rk_tally, compared)),
        .differing = device_pointer(counts + offsetof(rk_tally, differing)),
        .first_inverted = device_pointer(counts + offsetof(rk_tally, first_inverted)),
        .position = (uint64_t)span->buffer << RK_POSITION_SHIFT,
    };
    const rk_shape shape = shape_for(l->device->sms[op->lane] * RK_BLOCKS_PER_SM, &span->size, 1);
    return launch(l->script, buffer->comparator, op->lane, shape, &args, sizeof args);
}

static rk_status lower_comparator(const rk_lowering *l, const rk_op *op, const rk_check_span *span)
{
    if (op->kind == RK_OP_COMPARE) {
        return compare_by_caller(l, op, span, 0, 1,
                                 offsetof(rk_findings, compare) + (op->which * sizeof(rk_tally)));
    }
    for (unsigned apart = 0; apart < RK_REPLICAS && op->kind == RK_OP_VOTE; apart++) {
        RK_TRY(compare_by_caller(l, op, span, apart == 0 ? 1 : 0, apart == 2 ? 1 : 2,
                                 offsetof(rk_findings, apart) + (apart * sizeof(rk_tally))));
    }
    return RK_OK;
}

rk_verdict_sink rk_lower_sink(const rk_lowering *l, bool publishes)
{
    return (rk_verdict_sink){l->memory->state,
                             publishes ? l->memory->records : 0,
                             l->memory->ring,
                             l->plan->terms,
                             rk_negative_of(l->memory->state, sizeof(rk_state)),
                             rk_negative_of(l->memory->records, rk_records_size(l->memory->ring))};
}

static rk_shape check_shape(const rk_lowering *l, const rk_op *op, const uint64_t *sizes,
                            size_t count)
{
    /* So many blocks are likely to land on two SMs at least. */
    enum {
        SEAL_BLOCKS = 8
    };
    if (op->kind == RK_OP_REPAIR || op->kind == RK_OP_SEAL)
        return (rk_shape){.grid = {op->kind == RK_OP_SEAL ? SEAL_BLOCKS : 1, 1, 1},
                          .block = {RK_THREADS, 1, 1}};
    return shape_for(l->device->sms[op->lane] * RK_CHECK_BLOCKS_PER_SM, sizes, count);
}

/* A batch with a tolerance gets the form of the kernel that measures the values that fail it. */
static rk_builtin form_for(rk_builtin builtin, const rk_check_args *args)
{
    bool tolerant = false;
    for (unsigned i = 0; i < args->count; i++)
        tolerant |= args->spans[i].kind != RK_CHECK_BITS && args->spans[i].kind < RK_CHECK_CUSTOM;
    if (tolerant && builtin == RK_BUILTIN_COMPARE)
        return RK_BUILTIN_COMPARE_TOLERANT;
    return tolerant && builtin == RK_BUILTIN_VOTE ? RK_BUILTIN_VOTE_TOLERANT : builtin;
}

static rk_status lower_check(const rk_lowering *l, const rk_op *op, rk_builtin builtin)
{
    const rk_work *work = l->work;
    size_t end = work->buffers.count;
    while (end && !takes(l, op, &work->buffers.items[end - 1]))
        end--;

    rk_check_args args = {.which = (uint16_t)op->which, .guarded = (uint16_t)op->guarded};
    uint64_t sizes[RK_BATCH];
    for (size_t i = 0; i < end; i++) {
        if (!takes(l, op, &work->buffers.items[i]))
            continue;
        const rk_check_span span = check_span_for(l, op, i);
        if (span.kind == RK_CHECK_CUSTOM)
            RK_TRY(lower_comparator(l, op, &span));
        args.spans[args.count] = span;
        sizes[args.count++] = span.kind < RK_CHECK_CUSTOM ? span.size : 0;
        if (args.count < RK_BATCH && i + 1 < end)
            continue;
        args.sink = rk_lower_sink(l, op->kind == RK_OP_SEAL && i + 1 == end);
        RK_TRY(launch(l->script, l->device->builtins[form_for(builtin, &args)], op->lane,
                      check_shape(l, op, sizes, args.count), &args, sizeof args));
        args.count = 0;
    }
    return RK_OK;
}

rk_status rk_lower_grid(const rk_lowering *l, rk_builtin builtin, unsigned blocks, unsigned threads,
                        const void *args, size_t size)
{
    return launch(l->script, l->device->builtins[builtin], RK_LANE_MAIN,
                  (rk_shape){.grid = {blocks, 1, 1}, .block = {threads, 1, 1}}, args, size);
}

rk_status rk_lower_bare_seal(const rk_lowering *l)
{
    const rk_check_args args = {.sink = rk_lower_sink(l, true)};
    return rk_lower_grid(l, RK_BUILTIN_SEAL, 1, RK_THREADS, &args, sizeof args);
}

static rk_status lower_gate(const rk_lowering *l, const rk_op *op)
{
    const rk_entry *entry =
        l->device->builtins[l->plan->graph ? RK_BUILTIN_GATE_DEVICE : RK_BUILTIN_GATE_HOST];
    const rk_command command = {.kind = RK_COMMAND_IF,
                                .lane = op->lane,
                                .entry = entry,
                                .shape = {.grid = {1, 1, 1}, .block = {RK_GATE_THREADS, 1, 1}}};
    const rk_verdict_sink args = rk_lower_sink(l, op->publishes);
    unsigned char *params = NULL;
    RK_TRY(rk_script_add(l->script, command, &params));
    memcpy(params, &args, sizeof args);
    memcpy(params + entry->params[1].offset, &l->memory->answer, sizeof l->memory->answer);
    return RK_OK;
}

static rk_status lower_order(const rk_op *op, rk_script *script)
{
    const rk_command command = {.kind = RK_COMMAND_ORDER, .lane = op->lane, .after = op->lanes[0]};
    return rk_script_add(script, command, NULL);
}

rk_status rk_lower_op(const rk_lowering *l, const rk_op *op)
{
    switch (op->kind) {
    case RK_OP_PREPARE:
    case RK_OP_POISON:
    case RK_OP_COPY:
    case RK_OP_EXCHANGE:
        return lower_move(l, op);
    case RK_OP_CHECKSUM:
    case RK_OP_VOUCH:
        return lower_checksum(l, op);
    case RK_OP_COMPARE:
        return lower_check(l, op, RK_BUILTIN_COMPARE);
    case RK_OP_VOTE:
        return lower_check(l, op, RK_BUILTIN_VOTE);
    case RK_OP_REPAIR:
        return lower_check(l, op, RK_BUILTIN_REPAIR);
    case RK_OP_SEAL:
        return lower_check(l, op, RK_BUILTIN_SEAL);
    case RK_OP_IF:
        return lower_gate(l, op);
    case RK_OP_END_IF:
        return rk_script_add(l->script, (rk_command){.kind = RK_COMMAND_END_IF, .lane = op->lane},
                             NULL);
    default: /* RK_OP_RUN, or a kind of run that a scheme's `lower_step` knows. */
        return lower_run(l, op);
    }
}

rk_status rk_lower(const rk_plan *plan, const rk_work *work, const rk_run_memory *memory,
                   rk_script *script)
{
    const rk_lowering l = {plan, work, memory, work->origin.device, script};
    for (unsigned i = 0; i < plan->op_count; i++) {
        size_t command = script->commands.count;
        const rk_op *op = &plan->ops[i];
        if (op->kind == RK_OP_ORDER)
            RK_TRY(lower_order(op, script));
        else
            RK_TRY(work->ops->lower_op ? work->ops->lower_op(&l, op) : rk_lower_op(&l, op));
        while (command < script->commands.count)
            script->commands.items[command++].op = (unsigned char)op->kind;
    }
    return RK_OK;
}
