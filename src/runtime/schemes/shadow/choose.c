/* Decides whether work runs with its shadow, whether it then needs a checkpoint, and how its blocks
 * are shared out. The work has been vetted for copies first, so those can always take over. */
#include "runtime/schemes/shadow/shadow.h"

#include "ptx/passes/shadow/shadow.h"
#include "runtime/schemes/copies/copies.h"
#include "runtime/verdict/suspects.h"
#include "runtime/verdict/verdict.h"
#include "runtime/work/arg_words.h"
#include "runtime/work/find_variant.h"
#include "runtime/work/pointers.h"
#include "runtime/work/replica_kernel.h"
#include "runtime/work/supervisor.h"

enum {
    /* A draw costs a trip to L2 and two barriers, and a long chunk leaves SMs idle at the end. */
    MOST_CHUNK_BLOCKS = 8,
    LEAST_CHUNKS_PER_BLOCK = 4,
    /* Primaries that wait for their shadows start one chunk late, and with a loop that is long. */
    LEAST_LAGGING_CHUNKS_PER_BLOCK = 16,
    LEAST_SMS_TO_LIST = 8, /* A list may blame three, and a rerun needs several. */
    ALIGNMENT = 256,
    MOST_INTERIM_BYTES = 128 << 20,
};

static rk_way way_asked_for(void)
{
    const rk_settings *settings = NULL;
    return rk_settings_get(&settings) == RK_OK ? settings->way : RK_WAY_COPIES;
}

/* ---- What a launch reads and writes ---- */

static rk_ptx_span span_of(const rk_work_buffer *buffer)
{
    return (rk_ptx_span){buffer->base, buffer->base + buffer->size};
}

static bool overlap(rk_ptx_span a, rk_ptx_span b)
{
    return !rk_ptx_span_empty(a) && !rk_ptx_span_empty(b) && a.begin < b.end && b.begin < a.end;
}

/* The scheme's struct for each buffer is the span of it that the launches' extents write. */
static void note_writes(const rk_work *work, const rk_pointer *pointer)
{
    for (size_t i = 0; i < work->buffers.count; i++) {
        const rk_work_buffer *buffer = &work->buffers.items[i];
        rk_ptx_span *written = rk_scheme_buffer_data(work, buffer);
        if (overlap(span_of(buffer), pointer->written))
            *written = rk_ptx_span_join(*written, pointer->written);
    }
}

static uint64_t rereading_pointers(const rk_work *work, const rk_step *step,
                                   const rk_extent_finder *finder, const rk_extents *extents)
{
    const rk_kernel_traits *traits = rk_kernel_info_traits(step->kernel);
    const rk_loads *loads = rk_extents_loads(finder);
    uint64_t pointers = 0;
    if ((traits->unsure & RK_ACCESS_READ) || (work->options.flags & RK_REPLAY))
        return UINT64_MAX;
    if (traits->indirect & RK_ACCESS_READ)
        pointers = RK_OTHER_POINTERS;
    for (size_t i = 0; i < extents->count; i++) {
        const rk_pointer *pointer = &extents->pointers[i];
        if (rk_pointers_likely_touch(work, pointer->read, pointer->value) ||
            rk_pointers_must_see_stores(work, loads, pointer))
            pointers |= rk_pointer_bit(pointer);
    }
    /* A word that gets to memory by way of a call or the stack has no extents. */
    for (size_t i = 0; i < traits->word_count; i++) {
        const rk_word_access *word = &traits->words[i];
        const uint64_t value = rk_word_at(work, step, word->param, word->offset);
        if ((word->access & RK_ACCESS_READ) &&
            !rk_extents_movable(finder, extents, word->param, word->offset) &&
            (rk_pointers_likely_touch(work, RK_PTX_EVERYWHERE, value) ||
             rk_pointers_may_mislead(work, loads, rk_param_bit(word->param), value)))
            pointers |= rk_param_bit(word->param);
    }
    return pointers;
}

/* Work that can run on copies has all its accesses to the buffers in its extents. */
static bool reads_apart(const rk_work *work, const rk_extents *extents)
{
    bool apart =
        !work->demands.replay && !work->demands.may_alias && !(work->features & RK_USES_TEXTURES);
    for (size_t i = 0; i < extents->count * extents->count; i++) {
        apart = apart && !overlap(extents->pointers[i / extents->count].read,
                                  extents->pointers[i % extents->count].written);
    }
    return apart;
}

static bool may_write(const rk_work *work, const rk_extents *extents, const rk_work_buffer *buffer,
                      uint64_t pointers)
{
    bool may = work->unbounded && pointers;
    for (const rk_pointer *each = extents->pointers; each < extents->pointers + extents->count;
         each++)
        may = may || ((rk_pointer_bit(each) & pointers) && overlap(span_of(buffer), each->written));
    return may && rk_work_buffer_written(buffer);
}

/* Only its weight can vouch for the atomics in a buffer, and only if nothing else changes it. */
static void find_counted(const rk_work *work, const rk_extents *extents, rk_shadow_step *data)
{
    data->counted = (rk_buffer_set){0};
    data->mixes = false;
    for (size_t i = 0; i < work->buffers.count; i++) {
        const rk_work_buffer *buffer = &work->buffers.items[i];
        if (!may_write(work, extents, buffer, data->loads.counted))
            continue;
        rk_buffer_set_add(&data->counted, i);
        data->mixes |= may_write(work, extents, buffer, data->loads.stored);
    }
}

static rk_status vet_launch(rk_work *work, rk_step *step, const rk_invocation *invocation)
{
    RK_TRY(rk_copies_ops.vet_launch(work, step, invocation));
    if (way_asked_for() == RK_WAY_COPIES || step->unseen)
        return RK_OK;
    const rk_extent_finder *finder = NULL;
    rk_extents extents;
    RK_TRY(rk_kernel_info_extents(step->kernel, invocation, &finder, &extents));
    for (size_t i = 0; i < extents.count; i++)
        note_writes(work, &extents.pointers[i]);
    rk_shadow_step *data = rk_scheme_launch_data(work, step);
    data->loads = *rk_extents_loads(finder);
    find_counted(work, &extents, data);
    data->apart = reads_apart(work, &extents);
    data->rereading = data->apart ? 0 : rereading_pointers(work, step, finder, &extents);
    return RK_OK;
}

/* ---- Fitting launches ---- */

static bool run_pass(struct rk_pass *pass, const void *request, void *findings)
{
    (void)findings;
    return rk_pass_shadow(pass, request);
}

static const rk_rewrite rewrite = {.run = run_pass, .request_size = sizeof(rk_shadow_request)};

typedef struct wanted {
    const rk_work *work;
    const rk_step *step;
    rk_shadow_request request;
} wanted;

static rk_status choose_variant(void *user, rk_block_fit fit, rk_variant **variant, rk_shape *shape)
{
    const wanted *w = user;
    (void)shape;
    return rk_rewritten_get(w->work, w->step, fit, &rewrite, &w->request, variant);
}

/* A finer choice than this would save little, and compile a kernel more often. */
static uint16_t grain_of(const rk_shadow_range *ranges, size_t count)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= ranges[i].start | ranges[i].size;
    return bits % sizeof(uint32_t) ? 1 : sizeof(uint32_t);
}

static rk_status fit(const rk_work *work, const rk_step *step, rk_shadow_request request, bool lags,
                     rk_shadow_launch *launch)
{
    const rk_device *device = work->origin.device;
    const uint64_t blocks = rk_shape_blocks(&step->shape);
    if (blocks > INT32_MAX)
        return rk_fail(RK_ERR_UNSUPPORTED, "its grid has more than %d blocks", INT32_MAX);
    request.whole_rows = step->shape.block.x % RK_WARP_THREADS == 0;
    wanted w = {work, step, request};
    rk_variant *variant = NULL;
    rk_shape shape = step->shape;
    uint64_t resident = 0;
    RK_TRY(rk_rewritten_fit(work, choose_variant, &w, &variant, &shape));
    RK_TRY(rk_entry_resident_blocks(variant->loaded->entry, device->ordinal,
                                    rk_shape_threads(&shape), shape.shared_bytes, &resident));
    if (resident < device->sms[RK_LANE_MAIN])
        return rk_fail(RK_ERR_UNSUPPORTED, "with its shadow, a block does not fit on an SM");
    if (work->stream.capturing)
        variant->captured = true;

    const uint64_t chunks_each = lags ? LEAST_LAGGING_CHUNKS_PER_BLOCK : LEAST_CHUNKS_PER_BLOCK;
    const uint64_t even = blocks * RK_ROLES / (resident * chunks_each);
    const uint64_t quick = even < MOST_CHUNK_BLOCKS ? even : MOST_CHUNK_BLOCKS;
    const uint64_t least = (blocks + RK_SHADOW_MOST_CHUNKS - 1) / RK_SHADOW_MOST_CHUNKS;
    const uint64_t chunk = quick > least ? quick : least;
    *launch = (rk_shadow_launch){variant->loaded->entry, shape, (uint32_t)chunk,
                                 (uint32_t)((blocks + chunk - 1) / chunk),
                                 .blocks_per_sm = (uint32_t)(resident / device->sms[RK_LANE_MAIN])};
    return RK_OK;
}

static rk_status refuse(const char *reason)
{
    return rk_fail(RK_ERR_UNSUPPORTED, "%s", reason);
}

/* A shadow that misses a store and computes other values only mismatches, which further rounds
 * clear up. One that goes on to use them in an address or a loop could crash or hang. Sets
 * `doubtful` if a healthy GPU may mismatch. */
static rk_status fit_step(const rk_work *work, const rk_step *step, bool *doubtful)
{
    rk_shadow_step *data = rk_scheme_launch_data(work, step);
    const rk_loads found = data->loads;
    const bool late = found.late & data->rereading;
    const bool steered = found.steering & data->rereading;
    const bool wary = found.late_steering & step->aliases;
    if ((found.late_steering & data->rereading) || (wary && steered))
        return refuse("it may read its own stores back, and branch or index by them");
    /* Searches of graphs are like this. Their results repeat, but not the stores that lead there.
     */
    const bool scatters = work->unbounded || (work->features & RK_USES_ATOMICS);
    if ((steered && scatters) || (found.loaded & found.updated & data->rereading))
        return refuse("which stores it makes may depend on those of other blocks");
    /* A graph cannot change to copies when it turns out that it does. */
    if (late && work->stream.capturing)
        return refuse("it may read its own stores back, and is being captured");
    if (data->mixes)
        return refuse("its atomics on integers may share a buffer with its other writes");
    *doubtful |= late || steered || work->demands.may_alias ||
                 (scatters && (found.loaded & data->rereading));
    /* A list costs a little for each chunk, which a kernel without a loop would feel. */
    data->lists = work->launches == 1 && found.loops && !*doubtful &&
                  work->origin.device->sms[RK_LANE_MAIN] >= LEAST_SMS_TO_LIST;
    const rk_shadow_work *whole = rk_scheme_work_data(work);
    const rk_shadow_request request = {
        (uint16_t)whole->range_count, grain_of(whole->ranges, whole->range_count),
        .sums_places = work->launches == 1 && data->apart, .wary = wary, .lists = data->lists};
    RK_TRY(fit(work, step, request, found.loops && !data->apart, &data->launch));
    data->launch.ordered = !data->apart;
    return RK_OK;
}

/* ---- The whole work ---- */

static bool corrects(const rk_work *work)
{
    return rk_scheme_row_of(work->origin.scheme)->third != RK_THIRD_NEVER;
}

static rk_status check_steps(const rk_work *work)
{
    for (size_t i = 0; i < work->steps.count; i++) {
        const rk_step *step = &work->steps.items[i];
        if (step->kind != RK_STEP_LAUNCH)
            return refuse("it includes a copy, a fill or a callback");
        if (step->unseen)
            return refuse("its code cannot be read or rewritten");
        if (step->ske != RK_NO_SKE)
            return refuse("it takes an rk_ske, which tells each replica its number");
        if (rk_kernel_info_traits(step->kernel)->features & RK_USES_PRINTF)
            return refuse("it calls printf");
    }
    return RK_OK;
}

static rk_status check_work(const rk_work *work)
{
    RK_TRY(check_steps(work));
    if (work->demands.whole_gpu)
        return refuse(work->demands.whole_gpu);
    if (work->faults.count)
        return refuse("its faults are planted in copies");
    for (size_t i = 0; i < work->buffers.count; i++) {
        const rk_work_buffer *buffer = &work->buffers.items[i];
        if (buffer->role == RK_SCRATCH || buffer->comparator || buffer->compare.element != RK_BITS)
            return refuse("not all that it writes is compared bit for bit");
    }
    return RK_OK;
}

/* The ranges are what the extents write, if those are proved. But a checkpoint of most of a buffer
 * may as well have all of it, and so undo any stray store within it. */
static rk_status find_ranges(const rk_work *work, bool apart, rk_shadow_work *data)
{
    data->range_count = 0;
    for (size_t i = 0; i < work->buffers.count; i++) {
        const rk_work_buffer *buffer = &work->buffers.items[i];
        rk_ptx_span span = *(const rk_ptx_span *)rk_scheme_buffer_data(work, buffer);
        if (work->unbounded || (!apart && span.end - span.begin > buffer->size / 2))
            span = span_of(buffer);
        if (!rk_work_buffer_written(buffer) || rk_ptx_span_empty(span))
            continue;
        if (data->range_count == RK_SHADOW_MOST_RANGES)
            return rk_fail(RK_ERR_UNSUPPORTED, "it writes more than %d buffers",
                           RK_SHADOW_MOST_RANGES);
        data->ranges[data->range_count++] =
            (rk_shadow_range){span.begin, span.end - span.begin,
                              ((uint64_t)i << RK_POSITION_SHIFT) + (span.begin - buffer->base)};
    }
    /* A launch that stores nothing gets one byte, so that it needs no variant of its own. */
    for (size_t i = 0; i < work->buffers.count && !data->range_count; i++) {
        const rk_work_buffer *buffer = &work->buffers.items[i];
        data->ranges[0] = (rk_shadow_range){buffer->base, 1, (uint64_t)i << RK_POSITION_SHIFT};
        data->range_count = rk_work_buffer_written(buffer);
    }
    return RK_OK;
}

/* Fits one move of all the ranges, and gives the ranges their places in the checkpoint. */
static rk_status fit_move(const rk_work *work, rk_shadow_work *data, rk_shadow_demands *demands)
{
    rk_step step = {.kind = RK_STEP_LAUNCH, .shape = {.grid = {0, 1, 1}, {RK_THREADS, 1, 1}}};
    RK_TRY(rk_kernel_info_of_builtin(work->origin.device, RK_BUILTIN_SHADOW_MOVE, &step.kernel));
    for (size_t i = 0; i < data->range_count; i++) {
        const rk_shadow_range *range = &data->ranges[i];
        const uint64_t block_bytes = (uint64_t)RK_THREADS * RK_SHADOW_MOVE_BYTES;
        const uint64_t bytes = (range->start % RK_SHADOW_MOVE_BYTES) + range->size;
        step.shape.grid.x += (unsigned)((bytes + block_bytes - 1) / block_bytes);
        data->end_block[i] = step.shape.grid.x;
        data->saved_at[i] = demands->bytes + (range->start % ALIGNMENT);
        if (demands->terms.saves)
            demands->bytes = rk_round_up(data->saved_at[i] + range->size, ALIGNMENT);
    }
    /* Two variants serve all work. An empty range holds no store. */
    const rk_shadow_request request = {data->range_count > 1 ? RK_SHADOW_MOST_RANGES : 1,
                                       .grain = 1};
    RK_TRY(fit(work, &step, request, false, &data->move));
    demands->terms.move_proof = rk_shadow_proof(data->move.chunks);
    return RK_OK;
}

static rk_status fit_work(const rk_work *work, bool apart, rk_shadow_demands *demands)
{
    rk_shadow_work *data = rk_scheme_work_data(work);
    const rk_shadow_step *steps = (const void *)work->launch_data.items;
    bool doubtful = false;
    rk_shadow_terms *terms = &demands->terms;
    for (size_t i = 0; i < work->steps.count; i++) {
        RK_TRY(fit_step(work, &work->steps.items[i], &doubtful));
        terms->run_proof += rk_shadow_proof(steps[i].launch.chunks);
    }
    for (size_t i = 0; i < data->range_count; i++)
        terms->all_places += rk_shadow_places_of(data->ranges[i].start, data->ranges[i].size);
    terms->bounded = !work->unbounded;
    terms->corrects = corrects(work);
    if (work->frugal && doubtful)
        return refuse("there is no memory for the checkpoint that would tell a race from a fault");
    /* Reruns need a conditional node, and the graph could then not be cloned or nested. */
    const bool stays_plain = work->stream.capturing && !terms->corrects;
    if (stays_plain && doubtful)
        return refuse("only reruns would tell a race from a fault, and it is being captured");
    const bool reruns = !stays_plain && (apart || doubtful || (terms->corrects && !work->frugal));
    terms->rounds = reruns ? RK_SHADOW_ROUNDS : 1;
    /* Only a checkpoint undoes a store into bytes that the work leaves alone. A GPU that has just
     * erred is likely enough to do so again to be worth one. */
    bool wary = false;
    data->seating = rk_suspects_seating(work->origin.device, &wary);
    terms->saves = reruns && (!apart || (wary && terms->corrects && !work->frugal));
    demands->digests = doubtful;
    demands->lists = steps->lists;
    const size_t entries = steps->lists ? (size_t)steps->launch.chunks * RK_ROLES : 0;
    demands->bytes =
        rk_round_up(sizeof(rk_shadow_scratch) + (entries * sizeof(rk_shadow_entry)), ALIGNMENT);
    return terms->saves || demands->digests ? fit_move(work, data, demands) : RK_OK;
}

/* Copies cannot compare the results of float atomics. */
static bool copies_serve(const rk_work *work)
{
    return way_asked_for() != RK_WAY_SHADOW && !work->cramped &&
           !(work->features & RK_USES_FLOAT_ATOMICS);
}

/* On a GPU that errs, only a shadow corrects quickly, and finds the SM and keeps off it. */
static bool speed_decides(const rk_work *work)
{
    return copies_serve(work) && !rk_suspects_exist(work->origin.device);
}

static bool is_weighed(const rk_work *work)
{
    const rk_shadow_step *steps = (const void *)work->launch_data.items;
    bool found = false;
    for (size_t i = 0; i < work->steps.count * work->buffers.count; i++)
        found |=
            rk_buffer_set_has(&steps[i / work->buffers.count].counted, i % work->buffers.count);
    return found;
}

/* Where the GPU does not split, only a shadow keeps the two runs on separate SMs. */
static rk_status enter_contest(rk_work *work, rk_history *history, bool apart)
{
    if (corrects(work) && is_weighed(work) && !rk_device_partition(work->origin.device))
        return refuse("only those correct a fault in an atomic");
    work->entrant = rk_shadow_estimate(work, !apart && corrects(work));
    work->contested = history;
    rk_history_enter_contest(history, !work->stream.capturing && !work->examined, &work->entrant);
    const bool lacks_copies = work->loading == RK_LOAD_NOTHING && !work->origin.device->equipped;
    if (work->entrant.trying && (lacks_copies || !rk_supervisor_allows_wait()))
        rk_history_leave_contest(history, &work->entrant);
    if (work->entrant.shadow)
        return RK_OK;
    if (!rk_device_partition(work->origin.device))
        return refuse("they are likely to be quicker");
    work->contested = NULL;
    return RK_OK;
}

/* A tool that watches the program would take the compiler's thread for one of the program's, unless
 * that tool holds this copy of the library. */
static bool may_compile_aside(const rk_work *work)
{
    const rk_settings *settings = NULL;
    return work->loading == RK_LOAD_ANY_TIME && !work->stream.capturing && !work->examined &&
           rk_settings_get(&settings) == RK_OK && settings->background &&
           (!rk_supervisor_get() || rk_supervisor_is_owner());
}

/* Whether copies may stand in while the shadow is compiled. The workspace keeps them afterwards, so
 * they must not be large. */
static bool can_do_without_shadow(const rk_work *work)
{
    for (size_t i = 0; i < work->steps.count; i++) {
        if (work->steps.items[i].aliases) /* Copies would wait for a rewritten kernel too. */
            return false;
    }
    return work->contested && work->demands.bytes <= MOST_INTERIM_BYTES && may_compile_aside(work);
}

/* Returns RK_PENDING if the work is to run on copies for now. */
static rk_status fit_unless_compiling(rk_work *work, bool apart, rk_shadow_demands *demands)
{
    work->hurried = can_do_without_shadow(work);
    work->optional = copies_serve(work);
    const rk_status status = fit_work(work, apart, demands);
    work->hurried = work->optional = false;
    if (status != RK_PENDING)
        return status;
    if (work->loading == RK_LOAD_ANY_TIME && rk_device_partition(work->origin.device)) {
        *demands = (rk_shadow_demands){0};
        return fit_work(work, apart, demands);
    }
    if (work->contested)
        rk_history_leave_contest(work->contested, &work->entrant);
    return status;
}

static rk_status take_shadow(rk_work *work)
{
    RK_TRY(check_work(work));
    /* The launches of a region that is checked as a whole stand or fall together. */
    rk_history *history =
        work->launches == 1 ? work->steps.items->kernel->history : work->origin.history;
    if (history->needs_copies)
        return refuse("its shadow keeps differing: it may read its own stores, have a race, "
                      "or take half a minute for a block");
    const rk_shadow_step *first = (const void *)work->launch_data.items;
    const bool apart = work->launches == 1 && first->apart;
    RK_TRY(find_ranges(work, apart, rk_scheme_work_data(work)));
    if (speed_decides(work))
        RK_TRY(enter_contest(work, history, apart));
    rk_shadow_demands demands = {0};
    const rk_status status = fit_unless_compiling(work, apart, &demands);
    if (status != RK_OK && status != RK_PENDING)
        work->contested = NULL;
    RK_TRY(status);
    work->demands.shadow = demands;
    work->shadowed = history;
    return RK_OK;
}

/* Trial runs need the copies, so a launch that has any is checked on those too. */
static void choose_way(rk_work *work)
{
    rk_shadow_work *data = rk_scheme_work_data(work);
    data->refused = false;
    if (way_asked_for() == RK_WAY_COPIES || work->probed)
        return;
    const rk_status status = take_shadow(work);
    data->refused = status == RK_ERR_UNSUPPORTED;
    const bool postponed = status == RK_PENDING && work->loading == RK_LOAD_NOTHING;
    rk_verdict_way(&work->origin, postponed ? RK_ERR_UNSUPPORTED : status);
}

/* A shadow would report a store that a fault sends astray, so the copies that take its place must
 * too. A kernel that cannot be rewritten, or is still being compiled, runs as it is. */
static void finish(rk_work *work)
{
    const rk_shadow_work *data = rk_scheme_work_data(work);
    rk_copies_ops.finish(work);
    work->hurried = may_compile_aside(work);
    work->optional = true;
    for (rk_step *step = work->steps.items; step < work->steps.items + work->steps.count; step++) {
        if (step->kind != RK_STEP_LAUNCH)
            continue;
        step->fences_faults = false;
        if (data->refused && !step->fenced && !step->unseen)
            (void)rk_replica_fence_faults(work, step);
    }
    work->hurried = work->optional = false;
}

const rk_scheme_ops rk_shadow_ops = {
    .compares_buffers = true,
    .work_data_size = sizeof(rk_shadow_work),
    .buffer_data_size = sizeof(rk_ptx_span),
    .launch_data_size = sizeof(rk_shadow_step),
    .vet_launch = vet_launch,
    .choose_way = choose_way,
    .finish = finish,
    .lower_op = rk_shadow_lower_op,
};
