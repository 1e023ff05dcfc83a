/* Turns the ops of a shadow's plan into launches. Each follows a small kernel that clears the board
 * for it, and decides whether it is due. */
#include "runtime/schemes/shadow/shadow.h"

#include "runtime/work/find_variant.h"

enum {
    LEAST_BLOCKS = 8,                 /* On a busy GPU, so many are likely to find two SMs. */
    WEIGHED_BY_BLOCK = 8 * RK_THREADS /* words, unless the grid fills the GPU */
};

/* One launch with its shadow, in one round. */
typedef struct turn {
    const rk_lowering *l;
    unsigned round;
    rk_shadow_act act;
    const rk_shadow_launch *launch;
    const rk_entry *plain;
    const void *arguments; /* the plain launch's, packed */
    const rk_shadow_range *ranges;
    size_t range_count;
    rk_buffer_set counted; /* The ranges of these buffers are weighed. */
} turn;

/* A block for each chunk and role, as far as they fit at once. Past one on each SM, all SMs get the
 * same number, so that neither role is short. After the first round, half of the SMs may be barred,
 * and all get blocks, since nobody knows which will get the first. */
static unsigned blocks_for(const turn *t)
{
    const unsigned sms = t->l->device->sms[RK_LANE_MAIN];
    const unsigned wanted = t->launch->chunks * RK_ROLES * (t->round ? 2 : 1);
    if (!t->round && wanted <= sms)
        return wanted > LEAST_BLOCKS ? wanted : LEAST_BLOCKS;
    const unsigned each = (wanted + sms - 1) / sms;
    return sms * (each < t->launch->blocks_per_sm ? each : t->launch->blocks_per_sm);
}

static uint64_t tally_of(const turn *t)
{
    const size_t round = t->round * sizeof(rk_shadow_tally);
    const uint64_t sums = t->l->memory->state + offsetof(rk_state, findings.shadow);
    if (t->act == RK_ACT_DIGEST)
        return sums + offsetof(rk_shadow_sums, results) + round - sizeof(rk_shadow_tally);
    return sums + round +
           (t->act == RK_ACT_RUN ? offsetof(rk_shadow_sums, runs)
                                 : offsetof(rk_shadow_sums, moves));
}

static size_t trace_of(const turn *t)
{
    if (t->round)
        return offsetof(rk_shadow_scratch, unread);
    return t->act == RK_ACT_RUN ? offsetof(rk_shadow_scratch, run)
                                : offsetof(rk_shadow_scratch, move);
}

static rk_shadow_address address_of(uint64_t start, size_t size)
{
    return (rk_shadow_address){start, rk_negative_of(start, size)};
}

static rk_status lower_opening(const turn *t, bool first)
{
    const rk_lowering *l = t->l;
    const rk_shadow_work *data = rk_scheme_work_data(l->work);
    /* An opening has no use for the places. Without them, it need not be updated in its graph for
     * each launch that writes another part of a buffer. */
    rk_shadow_terms terms = l->plan->terms.shadow;
    terms.all_places = 0;
    const bool bars =
        t->round || memcmp(&data->seating.barred, &(rk_shadow_sms){0}, sizeof(rk_shadow_sms)) != 0;
    const rk_shadow_opening args = {address_of(l->memory->state, sizeof(rk_state)),
                                    address_of(l->memory->slots[1], sizeof(rk_shadow_scratch)),
                                    terms,
                                    data->seating,
                                    t->round,
                                    t->act,
                                    t->launch->ordered ? (t->launch->chunks + 31) / 32 : 0,
                                    first,
                                    .lists = l->work->demands.shadow.lists,
                                    .unbarred = bars ? 0 : UINT32_MAX};
    return rk_lower_grid(l, RK_BUILTIN_SHADOW_OPEN, 1, RK_SHADOW_SEATS, &args, sizeof args);
}

static bool is_weighed(const turn *t, size_t range)
{
    return rk_buffer_set_has(&t->counted, t->ranges[range].position >> RK_POSITION_SHIFT);
}

/* If the launch between is not due, the weights before and after it cancel. */
static rk_status lower_weighing(const turn *t, uint32_t sign)
{
    const uint64_t most = (uint64_t)t->l->device->sms[RK_LANE_MAIN] * RK_BLOCKS_PER_SM;
    for (size_t i = 0; i < t->range_count; i++) {
        const uint64_t first = rk_round_up(t->ranges[i].start, sizeof sign);
        const uint64_t end = t->ranges[i].start + t->ranges[i].size;
        if (!is_weighed(t, i) || end < first + sizeof sign)
            continue;
        const rk_shadow_weighing args = {address_of(tally_of(t), sizeof(rk_shadow_tally)), first,
                                         (end - first) / sizeof sign, sign};
        const uint64_t blocks = (args.words + WEIGHED_BY_BLOCK - 1) / WEIGHED_BY_BLOCK;
        RK_TRY(rk_lower_grid(t->l, RK_BUILTIN_SHADOW_WEIGH,
                             (unsigned)(blocks < most ? blocks : most), RK_THREADS, &args,
                             sizeof args));
    }
    return RK_OK;
}

static rk_shadow_order order_of(const turn *t)
{
    if (!t->launch->ordered)
        return RK_ORDER_NONE;
    return t->round + 1 < t->l->plan->terms.shadow.rounds ? RK_ORDER_WAIT_OR_SKIP : RK_ORDER_WAIT;
}

/* Fills in the words by which the others are checked. */
static void balance(uint64_t *words)
{
    uint64_t sums[2] = {0, 0};
    for (unsigned word = RK_SHADOW_BOARD; word < RK_SHADOW_RANGES; word += 2)
        words[word + 1] = 0 - words[word];
    for (unsigned word = 0; word < RK_SHADOW_MOST_WORDS; word++)
        sums[word >= RK_SHADOW_WIDE_BALANCE] += words[word];
    words[RK_SHADOW_NARROW_BALANCE] = ~sums[0];
    words[RK_SHADOW_WIDE_BALANCE] = ~sums[1];
}

static rk_status lower_turn(const turn *t, bool first)
{
    const rk_lowering *l = t->l;
    const rk_shadow_launch *launch = t->launch;
    uint64_t words[RK_SHADOW_MOST_WORDS] = {
        [RK_SHADOW_BOARD] = l->memory->slots[1] + offsetof(rk_shadow_scratch, board),
        [RK_SHADOW_TALLY] = tally_of(t),
        [RK_SHADOW_TRACE] = l->memory->slots[1] + trace_of(t),
        [RK_SHADOW_GRID] = launch->plain.grid.x,
        [RK_SHADOW_GRID + 1] = launch->plain.grid.y,
        [RK_SHADOW_GRID + 2] = launch->plain.grid.z,
        [RK_SHADOW_BLOCKS] = rk_shape_blocks(&launch->plain),
        [RK_SHADOW_CHUNK_BLOCKS] = launch->chunk_blocks,
        [RK_SHADOW_CHUNKS] = launch->chunks,
        [RK_SHADOW_ORDER] = order_of(t),
        [RK_SHADOW_MARK] = rk_shadow_mark(t->act),
        [RK_SHADOW_ONE] = 1,
    };
    for (size_t i = 0; i < t->range_count; i++) {
        words[RK_SHADOW_MARK] |= is_weighed(t, i) ? RK_SHADOW_WEIGHED : 0;
        words[RK_SHADOW_RANGES + (2 * i)] = t->ranges[i].start;
        words[RK_SHADOW_RANGES + (2 * i) + 1] = t->ranges[i].size;
    }
    balance(words);
    rk_command command = {
        .kind = RK_COMMAND_LAUNCH, .shape = launch->plain, .entry = launch->entry};
    command.shape.grid = rk_dim3(blocks_for(t), 1, 1);

    unsigned char *params = NULL;
    RK_TRY(lower_opening(t, first));
    RK_TRY(lower_weighing(t, 1));
    RK_TRY(rk_script_add(l->script, command, &params));
    memcpy(params, t->arguments, t->plain->param_bytes);
    (void)rk_rewritten_put(launch->entry, t->plain->param_count, words, RK_SHADOW_MOST_WORDS,
                           params);
    return lower_weighing(t, UINT32_MAX);
}

static rk_status lower_move(const rk_lowering *l, unsigned round, rk_shadow_act act)
{
    const rk_shadow_work *data = rk_scheme_work_data(l->work);
    const rk_entry *move = l->device->builtins[RK_BUILTIN_SHADOW_MOVE];
    rk_shadow_range written[RK_SHADOW_MOST_RANGES];
    rk_shadow_moving args = {0};
    for (size_t i = 0; i < data->range_count; i++) {
        const rk_shadow_range *range = &data->ranges[i];
        const uint64_t saved = l->memory->slots[1] + data->saved_at[i];
        /* A digest has no primary, so it is a move of the range onto itself that never happens. */
        written[i] =
            (rk_shadow_range){act == RK_ACT_SAVE ? saved : range->start, .size = range->size};
        args.spans[i] =
            (rk_shadow_moved){written[i].start, act == RK_ACT_RESTORE ? saved : range->start,
                              range->size, i ? data->end_block[i - 1] : 0, data->end_block[i]};
    }
    return lower_turn(
        &(turn){l, round, act, &data->move, move, &args, written, .range_count = data->range_count},
        round == 0);
}

static rk_status lower_run(const rk_lowering *l, unsigned round)
{
    const rk_work *work = l->work;
    const rk_shadow_work *data = rk_scheme_work_data(work);
    for (size_t i = 0; i < work->steps.count; i++) {
        const rk_step *step = &work->steps.items[i];
        const rk_shadow_step *fitted = rk_scheme_launch_data(work, step);
        const turn t = {l,
                        round,
                        RK_ACT_RUN,
                        &fitted->launch,
                        step->kernel->entry,
                        work->params.items + step->params,
                        data->ranges,
                        data->range_count,
                        fitted->counted};
        RK_TRY(lower_turn(&t, round == 0 && i == 0 && !l->plan->terms.shadow.saves));
    }
    return RK_OK;
}

static rk_status lower_charging(const rk_lowering *l)
{
    const rk_shadow_step *fitted = rk_scheme_launch_data(l->work, l->work->steps.items);
    const rk_shadow_charging args = {address_of(l->memory->slots[1], sizeof(rk_shadow_scratch)),
                                     fitted->launch.chunks};
    return rk_lower_grid(l, RK_BUILTIN_SHADOW_CHARGE, (args.chunks + RK_THREADS - 1) / RK_THREADS,
                         RK_THREADS, &args, sizeof args);
}

static rk_status lower_closing(const rk_lowering *l)
{
    const rk_shadow_work *data = rk_scheme_work_data(l->work);
    rk_shadow_closing args = {rk_lower_sink(l, true), l->memory->slots[1],
                              .count = data->range_count};
    memcpy(args.ranges, data->ranges, data->range_count * sizeof *data->ranges);
    return rk_lower_grid(l, RK_BUILTIN_SHADOW_CLOSE, 1, RK_GATE_THREADS, &args, sizeof args);
}

rk_status rk_shadow_lower_op(const rk_lowering *l, const rk_op *op)
{
    if (!rk_terms_have_shadow(&l->plan->terms))
        return rk_lower_op(l, op);
    switch (op->kind) {
    case RK_OP_PREPARE:
        return lower_move(l, op->which, RK_ACT_SAVE);
    case RK_OP_COPY:
        return lower_move(l, op->which, RK_ACT_RESTORE);
    case RK_OP_RUN:
        return lower_run(l, op->which);
    case RK_OP_COMPARE:
        return lower_move(l, op->which, RK_ACT_DIGEST);
    case RK_OP_VOTE:
        return lower_charging(l);
    case RK_OP_SEAL:
        return lower_closing(l);
    default:
        return rk_lower_op(l, op);
    }
}
