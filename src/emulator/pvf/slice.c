/* Walks a log from its end to its start, a warp's lanes at a time. An instruction is ACE if what it
 * makes is, and then so is what it is made from. Besides, whatever could have made the thread do
 * something else that matters is ACE: the address of any store, and the condition of a branch or
 * guard that decides an effect, or whether an ACE register is written. */
#include "emulator/pvf/slice.h"

#include <stdlib.h>

#include "emulator/pvf/needs.h"
#include "emulator/support.h"

#define EVERY_LANE UINT32_MAX

typedef struct {
    uint32_t events_left;
    rk_pvf_warp *state; /* From its last event to its first. */
} logged_warp;

typedef struct {
    const rk_pvf_log *log;
    rk_pvf_survey **surveys; /* By function. */
    logged_warp *warps;
    uint32_t (*lengths)[RK_LANES]; /* By warp, each thread's instructions. */
    rk_pvf_needs memory;
    rk_pvf_findings findings;

    /* The present event. */
    const rk_pvf_event *event;
    const uint64_t *words;
    const rk_step *step;
    rk_pvf_frame *frame;
} walker;

static const rk_pvf_survey *survey_of(walker *w, uint32_t function)
{
    if (!w->surveys[function])
        w->surveys[function] = rk_pvf_survey_create(w->log->grid->kernel->routines[function]);
    return w->surveys[function];
}

static void read_slot(rk_pvf_frame *frame, rk_slot slot, uint32_t lanes, uint32_t ace)
{
    rk_pvf_read(frame, rk_pvf_register(frame->survey, slot), lanes, ace);
}

static uint32_t write_slot(rk_pvf_frame *frame, rk_slot slot, uint32_t lanes)
{
    const uint32_t reg = rk_pvf_register(frame->survey, slot);
    return reg ? rk_pvf_write(frame, reg, lanes) : 0;
}

static void read_input(const walker *w, unsigned input, uint32_t ace)
{
    read_slot(w->frame, w->step->in[input], w->event->mask, ace);
}

static void read_inputs_from(const walker *w, unsigned first, uint32_t ace)
{
    for (unsigned i = first; i < RK_MAX_IN; i++)
        read_input(w, i, ace);
}

static uint32_t write_outputs(const walker *w)
{
    uint32_t ace = 0;
    for (unsigned i = 0; i < RK_MAX_OUT; i++)
        ace |= write_slot(w->frame, w->step->out[i], w->event->mask);
    return ace;
}

/* Each undo_ function steps back over an instruction, and returns the lanes in which it is ACE. */

static uint32_t undo_select(const walker *w)
{
    const uint32_t ace = write_outputs(w);
    const uint32_t took_first = (uint32_t)w->words[0];
    read_input(w, 0, ace & took_first);
    read_input(w, 1, ace & ~took_first);
    read_input(w, 2, ace);
    return ace;
}

static uint32_t undo_load(walker *w)
{
    const rk_step *step = w->step;
    uint32_t ace = 0;
    for (size_t i = 0; i < step->count; i++) {
        const uint32_t needed = write_slot(w->frame, step->out[i], w->event->mask);
        const uint64_t *key = w->words;
        RK_EACH_LANE (lane, w->event->mask) {
            if (needed & rk_lane_bit[lane])
                rk_pvf_set_needed(&w->memory, *key + (i * step->size), step->size, true);
            key++;
        }
        ace |= needed;
    }
    read_input(w, 0, ace);
    return ace;
}

/* Lanes reach memory in rising order, so where they meet, the highest is undone first. */
static uint32_t undo_store(walker *w)
{
    const rk_step *step = w->step;
    uint32_t ace = 0;
    for (size_t i = step->count; i-- > 0;) {
        const uint64_t *key = w->words + w->event->word_count;
        uint32_t needed = 0;
        for (unsigned lane = RK_LANES; lane-- > 0;)
            if ((w->event->mask & rk_lane_bit[lane]) &&
                rk_pvf_undo_write(&w->memory, *--key + (i * step->size), step->size))
                needed |= rk_lane_bit[lane];
        read_input(w, 1 + (unsigned)i, needed);
        ace |= needed;
    }
    read_input(w, 0, EVERY_LANE);
    return ace;
}

static uint32_t undo_update(walker *w)
{
    const size_t size = (size_t)w->step->size * w->step->count;
    const bool replaces = rk_step_has(w->step, RK_MOD_EXCH);
    const uint32_t old_needed = write_outputs(w);
    const uint64_t *key = w->words + w->event->word_count;
    uint32_t new_needed = 0;
    for (unsigned lane = RK_LANES; lane-- > 0;) {
        if (!(w->event->mask & rk_lane_bit[lane]))
            continue;
        const bool needed = rk_pvf_undo_write(&w->memory, *--key, size);
        new_needed |= needed ? rk_lane_bit[lane] : 0;
        if ((needed && !replaces) || (old_needed & rk_lane_bit[lane]))
            rk_pvf_set_needed(&w->memory, *key, size, true);
    }
    read_input(w, 0, EVERY_LANE);
    read_inputs_from(w, 1, new_needed);
    return old_needed | new_needed;
}

static uint32_t undo_copy(walker *w)
{
    const size_t lanes = w->event->word_count / 2;
    const uint64_t *key = w->words;
    uint32_t ace = 0;
    RK_EACH_LANE (lane, w->event->mask) {
        if (rk_pvf_undo_copy(&w->memory, key[0], key[lanes], w->step->size))
            ace |= rk_lane_bit[lane];
        key++;
    }
    read_input(w, 0, EVERY_LANE);
    read_inputs_from(w, 1, ace);
    return ace;
}

/* An exchange's inputs: the value, two that pick a shuffle's source, and the member mask. */
static uint32_t undo_receive(const walker *w)
{
    const uint32_t values = write_slot(w->frame, w->step->out[0], w->event->mask);
    const uint32_t flags = write_slot(w->frame, w->step->out[1], w->event->mask);
    /* A shuffle's flag says only whether its source was in range. */
    const uint32_t taking = w->step->form->op == RK_OP_SHFL ? values : values | flags;
    const uint64_t *sources = w->words;
    RK_EACH_LANE (lane, w->event->mask) {
        if (taking & rk_lane_bit[lane])
            w->frame->warp->offering |= (uint32_t)*sources;
        sources++;
    }
    read_input(w, 1, values | flags);
    read_input(w, 2, values | flags);
    return values | flags;
}

static uint32_t undo_offer(const walker *w)
{
    read_input(w, 0, w->frame->warp->offering);
    read_input(w, 3, EVERY_LANE);
    w->frame->warp->offering &= ~w->event->mask;
    return 0;
}

static uint32_t undo_action(walker *w, rk_pvf_action action)
{
    switch (action) {
    case RK_PVF_SELECTS:
        return undo_select(w);
    case RK_PVF_LOADS:
        return undo_load(w);
    case RK_PVF_STORES:
        return undo_store(w);
    case RK_PVF_UPDATES:
        return undo_update(w);
    case RK_PVF_COPIES:
        return undo_copy(w);
    case RK_PVF_EXCHANGES:
        return undo_offer(w);
    default: {
        const uint32_t ace = write_outputs(w);
        read_inputs_from(w, 0, action == RK_PVF_COMPUTES ? ace : EVERY_LANE);
        return ace;
    }
    }
}

/* The lanes for which it matters whether the present step runs, or where it leads. */
static uint32_t choice_matters(const walker *w, const rk_pvf_step *facts)
{
    const rk_pvf_survey *survey = w->frame->survey;
    if (facts->has_effect || survey->branches[facts->branch].decides_effect)
        return EVERY_LANE;
    uint32_t lanes = w->frame->mattering[facts->branch];
    for (unsigned i = 0; i < RK_MAX_OUT; i++)
        lanes |= w->frame->values[rk_pvf_register(survey, w->step->out[i])].ace;
    return lanes;
}

static void judge_joining_branches(rk_pvf_frame *frame, uint32_t first, uint32_t lanes)
{
    const rk_pvf_survey *survey = frame->survey;
    for (uint32_t b = first; b; b = survey->branches[b].next_joining) {
        const rk_pvf_branch *branch = &survey->branches[b];
        uint32_t ace = 0;
        for (uint32_t i = 0; i < branch->written_count; i++)
            ace |= frame->values[survey->written[branch->first_written + i]].ace;
        frame->mattering[b] = (frame->mattering[b] & ~lanes) | (ace & lanes);
    }
}

static void count(walker *w, rk_pvf_type type, uint32_t executed, uint32_t ace)
{
    if (type == RK_PVF_UNTYPED)
        return;
    w->findings.sums.executed[type] += __builtin_popcount(executed);
    w->findings.sums.ace[type] += __builtin_popcount(ace);
}

static void undo_step(walker *w, const rk_pvf_step *facts)
{
    const uint32_t active = w->event->active;
    const uint32_t matters = choice_matters(w, facts) & active;
    if (facts->branch) {
        read_inputs_from(w, 0, matters);
        count(w, facts->type, active, matters);
    } else {
        count(w, facts->type, w->event->mask, undo_action(w, facts->action));
    }
    read_slot(w->frame, w->step->guard, active, matters);
    if (!w->step->synthetic)
        rk_pvf_tick(w->frame->warp, active);
    judge_joining_branches(w->frame, facts->first_joining, active);
}

/* One side of a call: its frame, the local address of that, and its results, then its arguments. */
typedef struct {
    rk_pvf_frame *frame;
    uint64_t locals;
    uint32_t first_place; /* Of its routine's. */
} call_side;

static const rk_place *place_at(const call_side *side, uint32_t place)
{
    return &side->frame->survey->routine->places[side->first_place + place];
}

static uint64_t place_key(const walker *w, const call_side *side, uint32_t place, unsigned lane)
{
    return rk_pvf_local_key(w->event->warp, lane, side->locals + place_at(side, place)->offset);
}

static uint32_t write_place(walker *w, const call_side *side, uint32_t place)
{
    uint32_t ace = write_slot(side->frame, place_at(side, place)->slot, w->event->mask);
    RK_EACH_LANE (lane, w->event->mask)
        if (rk_pvf_undo_write(&w->memory, place_key(w, side, place, lane),
                              place_at(side, place)->size))
            ace |= rk_lane_bit[lane];
    return ace;
}

static void read_place(walker *w, const call_side *side, uint32_t place, uint32_t ace)
{
    read_slot(side->frame, place_at(side, place)->slot, w->event->mask, ace);
    RK_EACH_LANE (lane, ace)
        rk_pvf_set_needed(&w->memory, place_key(w, side, place, lane), place_at(side, place)->size,
                          true);
}

static void undo_passing(walker *w, const call_side *to, const call_side *from, uint32_t place)
{
    const uint32_t to_size = place_at(to, place)->size;
    const uint32_t size =
        to_size < place_at(from, place)->size ? to_size : place_at(from, place)->size;
    if (size == 0) {
        read_place(w, from, place, write_place(w, to, place));
        return;
    }
    RK_EACH_LANE (lane, w->event->mask)
        rk_pvf_undo_copy(&w->memory, place_key(w, to, place, lane), place_key(w, from, place, lane),
                         size);
}

/* All that goes to printf and the like is output, and may point into the caller's frame. */
static void undo_builtin(walker *w, const call_side *caller)
{
    const rk_step *call = w->step;
    for (uint32_t i = 0; i < call->mode; i++)
        write_place(w, caller, i);
    for (uint32_t i = 0; i < call->count; i++)
        read_place(w, caller, call->mode + i, w->event->mask);
    RK_EACH_LANE (lane, w->event->mask)
        rk_pvf_set_needed(&w->memory, rk_pvf_local_key(w->event->warp, lane, caller->locals),
                          caller->frame->survey->routine->local_bytes, true);
}

static void undo_link(walker *w)
{
    const rk_step *call = w->step;
    const call_side caller = {w->frame, w->words[RK_PVF_LINK_CALLER_LOCALS], call->target};
    if (!w->words[RK_PVF_LINK_CALLEE]) {
        undo_builtin(w, &caller);
        return;
    }
    const rk_pvf_survey *survey = survey_of(w, (uint32_t)w->words[RK_PVF_LINK_CALLEE] - 1);
    const call_side callee = {
        rk_pvf_frame_join(w->frame->warp, survey, w->frame->depth + 1, w->event->mask),
        w->words[RK_PVF_LINK_CALLEE_LOCALS], 0};
    if (w->event->kind == RK_PVF_RETURN) {
        for (uint32_t i = 0; i < call->mode; i++)
            undo_passing(w, &caller, &callee, i);
        return;
    }
    for (uint32_t i = 0; i < call->count; i++)
        undo_passing(w, &callee, &caller, call->mode + i);
    rk_pvf_frame_leave(callee.frame, w->event->mask);
}

/* Whatever the threads may yet read is taken to reach the output. */
static void undo_cut(const walker *w)
{
    const rk_pvf_survey *survey = w->frame->survey;
    const uint32_t lanes = w->event->mask;
    bool *live = rk_pvf_survey_live_at(survey, w->event->step);
    for (uint32_t reg = 1; reg <= survey->last_register; reg++)
        rk_pvf_read(w->frame, reg, live[reg] ? lanes : 0, EVERY_LANE);
    free(live);
    for (uint32_t branch = 1; branch <= survey->last_branch; branch++)
        w->frame->mattering[branch] |= lanes;
}

static void undo_event(walker *w)
{
    const rk_pvf_event *event = w->event;
    logged_warp *warp = &w->warps[event->warp];
    if (!warp->state) {
        warp->state = rk_emu_zalloc(1, sizeof *warp->state);
        warp->state->findings = &w->findings;
        RK_ALL_LANES (lane) {
            rk_pvf_thread *thread = &warp->state->threads[lane];
            thread->length = thread->room = w->lengths[event->warp][lane];
        }
    }

    const rk_pvf_survey *survey = survey_of(w, event->function);
    const rk_pvf_step *facts = &survey->steps[event->step];
    w->step = &survey->routine->steps[event->step];
    w->frame = rk_pvf_frame_join(warp->state, survey, event->depth, event->active);
    if (event->kind == RK_PVF_STEP)
        undo_step(w, facts);
    else if (event->kind == RK_PVF_RECEIVE)
        count(w, facts->type, 0, undo_receive(w));
    else if (event->kind == RK_PVF_CUT)
        undo_cut(w);
    else
        undo_link(w);

    if (--warp->events_left > 0)
        return;
    while (warp->state->frames)
        rk_pvf_frame_leave(warp->state->frames, EVERY_LANE);
    free(warp->state);
}

static void measure_warps(walker *w)
{
    rk_routine *const *routines = w->log->grid->kernel->routines;
    for (size_t i = 0; i < w->log->event_count; i++) {
        const rk_pvf_event *event = &w->log->events[i];
        w->warps[event->warp].events_left++;
        if (event->kind != RK_PVF_STEP || routines[event->function]->steps[event->step].synthetic)
            continue;
        RK_ALL_LANES (lane)
            w->lengths[event->warp][lane] += (event->active & rk_lane_bit[lane]) != 0;
    }
}

rk_pvf_findings rk_pvf_slice(const rk_pvf_log *log)
{
    const size_t functions = log->grid->kernel->module->ptx->func_count;
    const size_t warps = log->cluster_count * log->grid->cluster_warps;
    walker w = {
        .log = log,
        .surveys = (rk_pvf_survey **)rk_emu_zalloc(functions, sizeof(rk_pvf_survey *)),
        .warps = rk_emu_zalloc(warps, sizeof *w.warps),
        .lengths = rk_emu_zalloc(warps, sizeof *w.lengths),
        .memory = {.unfinished = log->cut},
        .words = log->words + log->word_count,
    };
    measure_warps(&w);
    for (size_t i = log->event_count; i-- > 0;) {
        w.event = &log->events[i];
        w.words -= w.event->word_count;
        undo_event(&w);
    }

    for (size_t i = 0; i < functions; i++)
        rk_pvf_survey_destroy(w.surveys[i]);
    free(w.memory.lines);
    free(w.lengths);
    free(w.warps);
    free((void *)w.surveys);
    return w.findings;
}
