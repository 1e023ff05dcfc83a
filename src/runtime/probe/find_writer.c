/* A change may be the work's, or that of another stream or thread. The only proof is a run while
 * all streams are idle, and nothing is written back at any other time. */
#include "runtime/probe/find_writer.h"

#include "device/process.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    SPARE_BYTES = 256 << 20, /* that are saved before another run, beside what has changed */
    REST_NS = 2000000,
    /* A workspace that takes one of two values by chance comes out the same so often about once in
     * a thousand times, and one with more values hardly ever. */
    PROOFS = 10,
};

typedef enum conclusion {
    INNOCENT,
    GUILTY,
    DISAGREES, /* Two runs gave different results, because of the span or of a fault. */
    REPEATED,  /* The work looks guilty, and its second run could not be undone. */
    UNKNOWN,   /* Only a run that could not be undone would tell. */
} conclusion;

typedef struct judgement {
    conclusion conclusion;
    size_t span;
} judgement;

static void describe(const rk_watched *watched, char *text, size_t size)
{
    const rk_trail *trail = &watched->trail;
    if (!trail->kernel) {
        (void)snprintf(text, size, "the allocation of %" PRIu64 " bytes at 0x%" PRIx64,
                       watched->size, watched->base);
        return;
    }
    char source[160];
    if (trail->variable)
        (void)snprintf(source, sizeof source, "the variable %s", trail->variable);
    else
        (void)snprintf(source, sizeof source, "argument %zu", trail->argument);
    (void)snprintf(text, size, "the allocation that %s%s of %s leads to",
                   trail->depth ? "a pointer behind " : "", source, trail->kernel->history->name);
}

static rk_status blame(const rk_watched *watched, conclusion found)
{
    char place[RK_MESSAGE_SIZE];
    describe(watched, place, sizeof place);
    if (found == DISAGREES) {
        return rk_fail(
            RK_ERR_UNDECLARED,
            "two runs disagree, and %s changed, outside the declared buffers: add it as "
            "in-out if the work keeps state there, but a fault of the GPU is possible too",
            place);
    }
    if (found == REPEATED) {
        return rk_fail(
            RK_ERR_CORRUPT,
            "%s changed in each of two runs, which could not be undone: add it as in-out or "
            "scratch",
            place);
    }
    if (watched->trail.elsewhere) {
        return rk_fail(RK_ERR_UNDECLARED,
                       "the work changes %s, outside the declared buffers: add it as in-out or "
                       "scratch",
                       place);
    }
    if (!watched->trail.kernel) {
        return rk_fail(RK_ERR_UNDECLARED,
                       "the work writes outside buffers[%zu]; is its size, in bytes, too small?",
                       watched->trail.argument);
    }
    return rk_fail(RK_ERR_UNDECLARED, "memory outside the declared buffers changed, in %s", place);
}

static const char by_another[] =
    "during an audit, perhaps by another stream; if this work writes there, declare it";
static const char left_unchecked[] =
    "while the work ran, so it ran once, unchecked; unless another stream or thread wrote there, "
    "declare it";
static const char taken_for_workspace[] =
    "in run after run, and is taken for a workspace; if the work keeps state there, each run "
    "updates that until you declare it";
static const char before_mismatch[] =
    "in a run whose result the next did not repeat; that was a fault, unless the work keeps state "
    "there";

static void warn_of_doubt(const rk_watch *watch, const rk_probe *probe, size_t span,
                          const char *how)
{
    char place[RK_MESSAGE_SIZE];
    rk_history *history = probe->work->origin.history;
    if (probe->status != RK_OK || atomic_exchange(&history->told_of_doubt, true))
        return;
    describe(rk_watch_source(watch, span), place, sizeof place);
    rk_log(RK_LOG_WARNING, "%s: %s changed %s", history->name, place, how);
}

/* Waits for all streams, if it can. Then nothing but the library's own runs changes any memory. */
static bool drains(const rk_watch *watch)
{
    return watch->alone && rk_process_drain() == RK_OK;
}

/* Saves the spans that have changed since `past`, and others while they are cheap. */
static void save(rk_watch *watch, rk_probe *probe, const rk_watch_state *past, rk_watch_state *now)
{
    uint64_t spare = rk_watch_budget(watch, SPARE_BYTES);
    for (size_t i = 0; i < watch->spans.count; i++) {
        const uint64_t cost =
            rk_watch_differs(watch, past, now, i) ? 0 : watch->spans.items[i].size;
        if (cost > spare)
            continue;
        spare -= cost;
        rk_watch_save(watch, probe, now, i);
    }
}

/* Runs the work again, and returns whether the results are those of the first run. */
static bool run_again(rk_watch *watch, rk_probe *probe, rk_watch_state *after)
{
    rk_probe_run(probe, 0, RK_LANE_MAIN);
    const bool agrees = rk_probe_agree(probe);
    rk_watch_measure(watch, probe, after);
    return agrees;
}

/* Puts back the spans of `past` that are different `now`. */
static void go_back(rk_watch *watch, rk_probe *probe, const rk_watch_state *past,
                    const rk_watch_state *now)
{
    for (size_t i = 0; i < watch->spans.count; i++) {
        if (rk_watch_differs(watch, past, now, i))
            rk_watch_restore(watch, probe, past, i);
    }
}

/* Nothing else should be changing this memory, so the work looks guilty already. With the context
 * idle, it runs again from the memory as it was, which is then put back as it is now. Where that
 * was too large to save, a write that comes out the same each time cannot be proved. */
static judgement judge_within_reach(rk_watch *watch, rk_probe *probe, size_t suspect)
{
    if (!drains(watch))
        return (judgement){watch->alone ? UNKNOWN : GUILTY, suspect};
    rk_watch_state present = {0};
    rk_watch_state before = {0};
    rk_watch_state after = {0};
    rk_watch_measure(watch, probe, &present);
    save(watch, probe, &watch->start, &present);
    if (probe->status == RK_OK)
        go_back(watch, probe, &watch->start, &present);
    rk_watch_measure(watch, probe, &before);
    const bool agrees = run_again(watch, probe, &after);
    const size_t changed = rk_watch_first_change(watch, &before, &after);
    go_back(watch, probe, &present, after.sums ? &after : &watch->start);
    rk_watch_state_free(watch, &after);
    rk_watch_state_free(watch, &before);
    rk_watch_state_free(watch, &present);
    if (changed != RK_NO_SPAN)
        return (judgement){GUILTY, changed};
    if (!agrees)
        return (judgement){DISAGREES, suspect};
    for (size_t i = 0; i < watch->reached_spans; i++) {
        if (rk_watch_differs(watch, &watch->start, &watch->after_run, i) && !watch->start.copies[i])
            warn_of_doubt(watch, probe, i, by_another);
    }
    return (judgement){INNOCENT, RK_NO_SPAN};
}

/* A sum by float atomics varies too, so only the caller can say that such memory is no state. */
static bool may_vary(const rk_probe *probe)
{
    return probe->work->options.flags & RK_ALL_DECLARED;
}

/* With the context idle, runs the work again and again from `once`. State comes out as in `twice`
 * each time, and a workspace that varies does not. Returns a span of state. Afterwards what the
 * work writes is as in `once`, where that has a copy, and all else is as it was. */
static size_t find_state(rk_watch *watch, rk_probe *probe, const rk_watch_state *once,
                         rk_watch_state *twice)
{
    rk_watch_state present = {0};
    rk_watch_state after = {0};
    rk_watch_measure(watch, probe, &present);
    save(watch, probe, once, &present);
    size_t state = rk_watch_first_change(watch, once, twice);
    const unsigned proofs = may_vary(probe) ? PROOFS : 1;
    for (unsigned runs = 0; runs < proofs && state != RK_NO_SPAN && probe->status == RK_OK;
         runs++) {
        go_back(watch, probe, once, runs ? &after : &present);
        (void)run_again(watch, probe, &after);
        for (size_t i = 0; i < watch->spans.count; i++) {
            if (rk_watch_differs(watch, twice, &after, i))
                twice->sums[i] = once->sums[i]; /* It is a suspect no more. */
        }
        state = rk_watch_first_change(watch, once, twice);
    }
    for (size_t i = 0; i < watch->spans.count && once->copies; i++) {
        const bool written = rk_watch_differs(watch, once, &after, i);
        if (written || rk_watch_differs(watch, once, &present, i))
            rk_watch_restore(watch, probe, written && once->copies[i] ? once : &present, i);
    }
    const size_t varying = rk_watch_first_change(watch, once, &after);
    if (state == RK_NO_SPAN && !may_vary(probe))
        state = varying;
    else if (state == RK_NO_SPAN && varying != RK_NO_SPAN)
        warn_of_doubt(watch, probe, varying, taken_for_workspace);
    rk_watch_state_free(watch, &after);
    rk_watch_state_free(watch, &present);
    return state;
}

/* A second run changes neither a plain workspace nor what other streams have written. It does
 * change state that the caller forgot to declare. `once` is the memory at rest after the first run,
 * and `is_idle` says that all streams have been waited for. */
static judgement judge_by_rerun(rk_watch *watch, rk_probe *probe, size_t suspect,
                                rk_watch_state *once, bool is_idle)
{
    rk_watch_state twice = {0};
    save(watch, probe, &watch->start, once);
    const bool agrees = run_again(watch, probe, &twice);
    const size_t unsettled = rk_watch_first_change(watch, once, &twice);
    const bool still = unsettled == RK_NO_SPAN;
    size_t state = RK_NO_SPAN;
    const bool can_undo = !still && (is_idle || drains(watch));
    if (can_undo)
        state = find_state(watch, probe, once, &twice);
    rk_watch_state_free(watch, &twice);
    if (!still && !can_undo)
        return (judgement){REPEATED, unsettled};
    if (state != RK_NO_SPAN)
        return (judgement){GUILTY, state};
    if (!agrees && !(still && watch->kind == RK_WATCH_BRIEF))
        return (judgement){DISAGREES, suspect};
    /* The audit's runs agreed, so this looks like a fault. The plan's own replicas vote on it. */
    if (!agrees)
        warn_of_doubt(watch, probe, suspect, before_mismatch);
    return (judgement){INNOCENT, RK_NO_SPAN};
}

/* What goes on changing while the work rests is another's, and is left out. */
static judgement judge_after_rest(rk_watch *watch, rk_probe *probe)
{
    rk_watch_state once = {0};
    const size_t restless = rk_watch_await_rest(watch, probe, REST_NS, &once);
    if (restless != RK_NO_SPAN && watch->alone)
        warn_of_doubt(watch, probe, restless, by_another);
    const size_t suspect = rk_watch_first_change(watch, &watch->start, &watch->after_run);
    judgement judged = {INNOCENT, suspect};
    /* Only within reach is the wait worth its risk before a second run. Elsewhere it must at least
     * be allowed, or that run could not be undone. */
    const bool is_near = suspect < watch->reached_spans;
    if (suspect != RK_NO_SPAN && !(is_near ? drains(watch) : rk_process_may_drain()))
        judged.conclusion = UNKNOWN;
    else if (suspect != RK_NO_SPAN)
        judged = judge_by_rerun(watch, probe, suspect, &once, is_near);
    rk_watch_state_free(watch, &once);
    return judged;
}

void rk_find_writer(rk_watch *watch, rk_probe *probe)
{
    const size_t first = rk_watch_first_change(watch, &watch->start, &watch->after_run);
    if (probe->status != RK_OK || first == RK_NO_SPAN)
        return;
    rk_probe_keep(probe);
    const judgement judged = first < watch->reached_spans && watch->kind != RK_WATCH_BRIEF
                                 ? judge_within_reach(watch, probe, first)
                                 : judge_after_rest(watch, probe);
    rk_probe_bring_back(probe);
    if (probe->status != RK_OK)
        return;
    switch (judged.conclusion) {
    case GUILTY:
    case DISAGREES:
    case REPEATED:
        probe->status = blame(rk_watch_source(watch, judged.span), judged.conclusion);
        break;
    case UNKNOWN:
        warn_of_doubt(watch, probe, judged.span, left_unchecked);
        probe->status = RK_PENDING;
        break;
    case INNOCENT:
        for (size_t i = 0; i < watch->spans.count; i++) {
            if (rk_watch_differs(watch, &watch->start, &watch->after_run, i))
                rk_watch_clear(watch, probe, i);
        }
        break;
    }
}
