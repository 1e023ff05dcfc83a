/* A change may be the work's, or that of a stream which the program has given work before. Waiting
 * for all streams tells the two apart, but fails any capture that is open. So that wait is put off
 * until the work looks guilty, and nothing is written back without it. */
#include "runtime/probe/find_writer.h"

#include "device/process.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    SPARE_BYTES = 256 << 20, /* that are saved before another run, beside what has changed */
    REST_NS = 2000000,
};

#define NO_SPAN SIZE_MAX

static size_t first_change(const rk_watch *watch, const rk_watch_state *a, const rk_watch_state *b,
                           bool elsewhere_too)
{
    for (size_t i = 0; i < watch->spans.count; i++) {
        if (rk_watch_differs(watch, a, b, i) &&
            (elsewhere_too || !rk_watch_source(watch, i)->trail.elsewhere))
            return i;
    }
    return NO_SPAN;
}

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

static rk_status blame(const rk_watched *watched)
{
    char place[RK_MESSAGE_SIZE];
    describe(watched, place, sizeof place);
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

static void warn_of_doubt(const rk_watch *watch, const rk_probe *probe, size_t span)
{
    char place[RK_MESSAGE_SIZE];
    rk_history *history = probe->work->origin.history;
    if (probe->status != RK_OK || atomic_exchange(&history->told_of_doubt, true))
        return;
    describe(rk_watch_source(watch, span), place, sizeof place);
    rk_log(RK_LOG_WARNING,
           "%s: %s changed during an audit, perhaps by another stream; if this work writes there, "
           "declare it",
           history->name, place);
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

/* Runs the work again. Returns the first span that this changes, or else `suspect` if the results
 * are not those of the first run. */
static size_t run_again(rk_watch *watch, rk_probe *probe, const rk_watch_state *before,
                        size_t suspect, rk_watch_state *after)
{
    rk_probe_run(probe, 0, RK_LANE_MAIN);
    const bool agrees = rk_probe_agree(probe);
    rk_watch_measure(watch, probe, after);
    const size_t changed = first_change(watch, before, after, true);
    return changed != NO_SPAN || agrees ? changed : suspect;
}

/* With the context idle, puts memory back as it was in `past`, and calls run_again(). Afterwards
 * what that run changed is as in `once`, where that has a copy, and all else is as it was. */
static size_t run_from(rk_watch *watch, rk_probe *probe, const rk_watch_state *past,
                       const rk_watch_state *once, size_t suspect)
{
    rk_watch_state present = {0};
    rk_watch_state before = {0};
    rk_watch_state after = {0};
    rk_watch_measure(watch, probe, &present);
    save(watch, probe, past, &present);
    for (size_t i = 0; i < watch->spans.count && probe->status == RK_OK; i++) {
        if (rk_watch_differs(watch, past, &present, i))
            rk_watch_restore(watch, probe, past, i);
    }
    rk_watch_measure(watch, probe, &before);
    const size_t guilty = run_again(watch, probe, &before, suspect, &after);
    for (size_t i = 0; i < watch->spans.count; i++) {
        const bool written = rk_watch_differs(watch, &before, &after, i);
        if (written && once && once->copies[i])
            rk_watch_restore(watch, probe, once, i);
        else if (written || rk_watch_differs(watch, past, &present, i))
            rk_watch_restore(watch, probe, &present, i);
    }
    rk_watch_state_free(watch, &after);
    rk_watch_state_free(watch, &before);
    rk_watch_state_free(watch, &present);
    return guilty;
}

/* Nothing else should be changing this memory, so the work looks guilty already. Where the memory
 * was too large to save, a write that comes out the same each time cannot be proved. */
static size_t judge_within_reach(rk_watch *watch, rk_probe *probe, size_t suspect)
{
    if (rk_process_drain() != RK_OK)
        return suspect;
    const size_t guilty = run_from(watch, probe, &watch->start, NULL, suspect);
    for (size_t i = 0; i < watch->spans.count && guilty == NO_SPAN; i++) {
        if (rk_watch_differs(watch, &watch->start, &watch->after_run, i) &&
            !rk_watch_source(watch, i)->trail.elsewhere && !watch->start.copies[i])
            warn_of_doubt(watch, probe, i);
    }
    return guilty;
}

/* The memory has changed in both runs, and rested in between. */
static size_t prove(rk_watch *watch, rk_probe *probe, const rk_watch_state *once, size_t suspect)
{
    const rk_status drained = rk_process_drain();
    if (drained == RK_OK)
        return run_from(watch, probe, once, once, suspect);
    if (drained == RK_PENDING) {
        warn_of_doubt(watch, probe, suspect);
        return NO_SPAN;
    }
    char place[RK_MESSAGE_SIZE];
    describe(rk_watch_source(watch, suspect), place, sizeof place);
    probe->status = rk_fail(drained,
                            "%s, outside the declared buffers, changed in both runs of an audit, "
                            "and the second could not be undone: %s",
                            place, rk_last_error());
    return NO_SPAN;
}

/* A second run changes neither a workspace nor what other streams have written. It does change
 * state that the caller forgot to declare. */
static size_t judge_elsewhere(rk_watch *watch, rk_probe *probe, size_t suspect)
{
    rk_watch_state once = {0};
    rk_watch_state twice = {0};
    size_t guilty = NO_SPAN;
    if (rk_watch_await_rest(watch, probe, REST_NS, &once)) {
        save(watch, probe, &watch->start, &once);
        guilty = run_again(watch, probe, &once, suspect, &twice);
    } else {
        warn_of_doubt(watch, probe, suspect);
    }
    if (guilty != NO_SPAN && rk_watch_differs(watch, &once, &twice, guilty))
        guilty = prove(watch, probe, &once, guilty);
    rk_watch_state_free(watch, &twice);
    rk_watch_state_free(watch, &once);
    return guilty;
}

void rk_find_writer(rk_watch *watch, rk_probe *probe)
{
    const size_t first = first_change(watch, &watch->start, &watch->after_run, true);
    if (probe->status != RK_OK || first == NO_SPAN)
        return;
    size_t guilty = first;
    if (watch->alone) {
        const size_t reached = first_change(watch, &watch->start, &watch->after_run, false);
        rk_probe_keep(probe);
        guilty = reached != NO_SPAN ? judge_within_reach(watch, probe, reached)
                                    : judge_elsewhere(watch, probe, first);
        rk_probe_bring_back(probe);
    }
    if (guilty != NO_SPAN && probe->status == RK_OK)
        probe->status = blame(rk_watch_source(watch, guilty));
}
