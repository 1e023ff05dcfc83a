/* Finds the variant of a kernel that a replica needs, and gives it its further arguments. */
#include "runtime/work/replica_kernel.h"

#include "device/survey.h"
#include "ptx/passes/checks/bounds.h"
#include "ptx/passes/replica/avoid.h"
#include "ptx/passes/replica/redirect.h"
#include "runtime/work/find_variant.h"

enum {
    MOST_FENCED = 64,    /* buffers */
    MOST_REDIRECTED = 8, /* Each adds to every load, and with more a replay is quicker. */
    WIDEST_STORE = 32,
    /* An SM holds 32 blocks, and those that idle there give way after a while. */
    SPARES_PER_SM = 8 * 32,
};

typedef enum rewriting {
    FENCED = 1 << 0,
    REDIRECTED = 1 << 1,
    AVOIDS = 1 << 2,
    BOUNDED = 1 << 3, /* It is FENCED only against faults. */
} rewriting;

/* Has no padding: it is compared as bytes. */
typedef struct request {
    unsigned rewritings;
    rk_fence_request buffers;
} request;

typedef struct wanted {
    const rk_work *work;
    const rk_step *step;
    request request;
} wanted;

static bool run_passes(struct rk_pass *pass, const void *given, void *findings)
{
    (void)findings;
    const request *r = given;
    return (!(r->rewritings & FENCED) || rk_pass_fence(pass, &r->buffers)) &&
           (!(r->rewritings & REDIRECTED) || rk_pass_redirect(pass, r->buffers.ranges)) &&
           (!(r->rewritings & AVOIDS) || rk_pass_avoid(pass));
}

static const rk_rewrite rewrite = {.run = run_passes, .request_size = sizeof(request)};

static rk_status choose_variant(void *user, rk_block_fit fit, rk_variant **variant, rk_shape *shape)
{
    const wanted *w = user;
    (void)shape;
    return rk_rewritten_get(w->work, w->step, fit, &rewrite, &w->request, variant);
}

static rk_status find_variant(const rk_work *work, const rk_step *step, unsigned rewritings,
                              rk_variant **variant)
{
    wanted w = {work, step, {.rewritings = rewritings}};
    rk_fence_request *buffers = &w.request.buffers;
    buffers->bounded = (rewritings & BOUNDED) != 0;
    for (size_t i = 0; i < work->buffers.count && (rewritings & (FENCED | REDIRECTED)); i++) {
        const rk_work_buffer *buffer = &work->buffers.items[i];
        buffers->ranges += rk_work_buffer_written(buffer);
        buffers->unaligned |=
            rk_work_buffer_written(buffer) && (rewritings & FENCED) && buffer->base % WIDEST_STORE;
    }
    const unsigned most = rewritings & REDIRECTED ? MOST_REDIRECTED : MOST_FENCED;
    if (buffers->ranges > most)
        return rk_fail(RK_ERR_UNSUPPORTED, "it has more than %u buffers", most);
    rk_shape shape = step->shape;
    return rk_rewritten_fit(work, choose_variant, &w, variant, &shape);
}

static unsigned rewritings_of(const rk_step *step, bool on_copies, bool on_partition)
{
    return (step->fenced ? FENCED : 0U) | (step->fences_faults ? FENCED | BOUNDED : 0U) |
           (step->redirected && on_copies ? REDIRECTED : 0U) |
           (step->avoids && on_partition ? AVOIDS : 0U);
}

static rk_status try_variant(const rk_work *work, const rk_step *step, unsigned rewritings)
{
    rk_variant *variant = NULL;
    RK_TRY(find_variant(work, step, rewritings, &variant));
    return rk_rewritten_check_residence(work, step, variant, &step->shape);
}

rk_status rk_replica_fence(rk_work *work, rk_step *step)
{
    RK_TRY(try_variant(work, step, FENCED));
    step->fenced = work->fenced = true;
    return RK_OK;
}

rk_status rk_replica_redirect(const rk_work *work, rk_step *step)
{
    RK_TRY(try_variant(work, step, REDIRECTED));
    step->redirected = true;
    return RK_OK;
}

rk_status rk_replica_avoid(const rk_work *work, rk_step *step)
{
    RK_TRY(try_variant(work, step, rewritings_of(step, false, false) | AVOIDS));
    if (step->redirected)
        RK_TRY(try_variant(work, step, REDIRECTED | AVOIDS));
    step->avoids = true;
    return RK_OK;
}

rk_status rk_replica_fence_faults(const rk_work *work, rk_step *step)
{
    for (int on_copies = 0; on_copies <= step->redirected; on_copies++) {
        for (int on_partition = 0; on_partition <= step->avoids; on_partition++)
            RK_TRY(try_variant(work, step,
                               rewritings_of(step, on_copies, on_partition) | FENCED | BOUNDED));
    }
    step->fences_faults = true;
    return RK_OK;
}

/* Where a variant's further arguments go. */
typedef struct arguments {
    const rk_entry *entry;
    unsigned char *params;
    size_t next;
} arguments;

static void put(arguments *args, const uint64_t *words, size_t count)
{
    args->next = rk_rewritten_put(args->entry, args->next, words, count, args->params);
}

/* The first replica has a gate too, but its word is always 0. */
static void put_fence(arguments *args, const rk_work *work, rk_replica_place place)
{
    const uint64_t first = place.state + offsetof(rk_state, findings.runs);
    const uint64_t words[RK_WOVEN_EXTRA] = {
        [RK_WOVEN_SIGNALS] = first + (place.replica ? sizeof(rk_signals) : 0),
        [RK_WOVEN_STAMP] = 1,
        [RK_WOVEN_SCRATCH] = first + (place.replica ? offsetof(rk_signals, raised[RK_SIGNAL_STRAY])
                                                    : offsetof(rk_signals, padding))};
    put(args, words, RK_WOVEN_EXTRA);
    for (size_t i = 0; i < work->buffers.count; i++) {
        const rk_work_buffer *buffer = &work->buffers.items[i];
        const uint64_t start = place.slot ? place.slot + buffer->offset : buffer->base;
        if (rk_work_buffer_written(buffer))
            put(args, (const uint64_t[]){start, buffer->size}, 2);
    }
    put(args, &(uint64_t){0 - words[RK_WOVEN_SIGNALS]}, 1);
}

static void put_copies(arguments *args, const rk_work *work, uint64_t slot)
{
    args->next += RK_WOVEN_EXTRA;
    for (size_t i = 0; i < work->buffers.count; i++) {
        const rk_work_buffer *buffer = &work->buffers.items[i];
        const uint64_t words[RK_REDIRECT_WORDS] = {[RK_REDIRECT_START] = buffer->base,
                                                   [RK_REDIRECT_SIZE] = buffer->size,
                                                   [RK_REDIRECT_SHIFT] =
                                                       slot + buffer->offset - buffer->base};
        if (rk_work_buffer_written(buffer))
            put(args, words, RK_REDIRECT_WORDS);
    }
}

/* Fills in the words of a launch that avoids, and returns how many blocks it has. Returns 0 if the
 * partition has no SM of its own, or the grid would be too large. There are enough spare ones even
 * if the shared SMs get their share of all blocks. */
static unsigned plan_avoidance(const rk_work *work, const rk_shape *shape, rk_replica_place place,
                               uint64_t words[RK_AVOID_WORDS])
{
    const rk_sm_counts sms =
        rk_survey_shared(work->origin.device, place.lane, words + RK_AVOID_SMS);
    const uint64_t blocks = rk_shape_blocks(shape);
    if (!sms.own || blocks > INT32_MAX)
        return 0;
    const uint64_t spares =
        (blocks * sms.shared / sms.own) + ((uint64_t)sms.shared * SPARES_PER_SM);
    words[RK_AVOID_ARRIVALS] = place.state + offsetof(rk_state, findings.arrivals) +
                               ((place.lane - RK_LANE_A) * sizeof(uint64_t));
    words[RK_AVOID_BLOCKS] = blocks;
    words[RK_AVOID_SPARES] = spares;
    words[RK_AVOID_GRID] = shape->grid.x;
    words[RK_AVOID_GRID + 1] = shape->grid.y;
    words[RK_AVOID_GRID + 2] = shape->grid.z;
    return blocks + spares <= INT32_MAX ? (unsigned)(blocks + spares) : 0;
}

rk_status rk_replica_lower(const rk_work *work, const rk_step *step, rk_replica_place place,
                           rk_script *script, unsigned char **params)
{
    uint64_t avoidance[RK_AVOID_WORDS];
    const unsigned blocks = step->avoids && place.lane >= RK_LANE_A && place.lane <= RK_LANE_C
                                ? plan_avoidance(work, &step->shape, place, avoidance)
                                : 0;
    const unsigned rewritings = rewritings_of(step, place.slot != 0, blocks != 0);
    rk_command command = {.kind = RK_COMMAND_LAUNCH,
                          .lane = place.lane,
                          .shape = step->shape,
                          .entry = step->kernel->entry};
    if (!rewritings)
        return rk_script_add(script, command, params);

    rk_variant *variant = NULL;
    RK_TRY(find_variant(work, step, rewritings, &variant));
    if (work->stream.capturing)
        variant->captured = true;
    command.entry = variant->loaded->entry;
    if (rewritings & AVOIDS)
        command.shape.grid = (dim3){blocks, 1, 1};
    RK_TRY(rk_script_add(script, command, params));

    arguments args = {command.entry, *params, step->kernel->entry->param_count};
    if (rewritings & FENCED)
        put_fence(&args, work, place);
    if (rewritings & REDIRECTED)
        put_copies(&args, work, place.slot);
    if (rewritings & AVOIDS)
        put(&args, avoidance, RK_AVOID_WORDS);
    return RK_OK;
}
