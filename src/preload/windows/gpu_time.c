/* Keeps pairs of events until their time is known. */
#include "preload/windows/gpu_time.h"

#include "base/hash.h"
#include "device/stream.h"

enum {
    ALWAYS_TIMED = 4, /* So many of a kernel's launches come first. */
    /* A pair of events costs more than a short launch. So a kernel's odds grow by one with each so
     * many launches, up to a limit. */
    LAUNCHES_PER_ODD = 64,
    LONGEST_ODDS = 256,
    COLLECTED_EVERY = 256 /* so many timings, in a program that never waits */
};

static RK_VECTOR(rk_timed_launch) pending;

/* One in so many launches is timed. Those that cannot be checked decide the share that is. */
static unsigned odds_for(rk_studied *studied, rk_time_kind kind)
{
    static const unsigned first[] = {
        [RK_TIME_UNCHECKABLE] = 1, [RK_TIME_RECORDED] = 4, [RK_TIME_SAMPLED_OUT] = 64};
    const uint64_t odds = first[kind] + (studied->drawn[kind]++ / LAUNCHES_PER_ODD);
    return odds < LONGEST_ODDS ? (unsigned)odds : LONGEST_ODDS;
}

rk_timed_launch rk_gpu_time_draw(rk_studied *studied, rk_time_kind kind, CUstream stream)
{
    static uint64_t random;
    const unsigned odds = odds_for(studied, kind);
    const bool is_first = studied->timed < ALWAYS_TIMED;
    const bool drawn = is_first || rk_random_next(&random) % odds == 0;
    studied->timed += is_first;
    rk_timed_launch timing = {.stream = stream,
                              .account = studied->account,
                              .weight = is_first ? 1 : odds,
                              .unchecked = UINT64_MAX};
    if (drawn && (rk_driver.EventCreate(&timing.start, CU_EVENT_DEFAULT) != CUDA_SUCCESS ||
                  rk_driver.EventCreate(&timing.end, CU_EVENT_DEFAULT) != CUDA_SUCCESS))
        timing.weight = 0;
    return timing;
}

static void record(rk_timed_launch *timing, CUevent event)
{
    if (event && rk_driver.EventRecord(event, timing->stream) != CUDA_SUCCESS)
        timing->weight = 0;
}

void rk_gpu_time_start(rk_timed_launch *timing)
{
    record(timing, timing->start);
}

void rk_gpu_time_stop(rk_timed_launch *timing)
{
    record(timing, timing->end);
}

static void drop(const rk_timed_launch *timing)
{
    rk_event_destroy(timing->start);
    rk_event_destroy(timing->end);
}

void rk_gpu_time_finish(rk_timed_launch *timing, bool counts)
{
    if (!counts || !timing->end || !timing->weight ||
        RK_VECTOR_APPEND(&pending, timing, 1) != RK_OK)
        drop(timing);
    else if (pending.count % COLLECTED_EVERY == 0)
        rk_gpu_time_collect(false);
}

/* An action that was not checked takes all of its launch's time with it, unless it has been timed.
 */
static uint64_t unchecked_part(const rk_timed_launch *timing, const rk_action *actions,
                               const bool *checked)
{
    uint64_t part = 0;
    for (size_t i = timing->first_action; i < timing->end_action; i++) {
        if (!checked || (!checked[i] && !actions[i].duration))
            return UINT64_MAX;
        part += checked[i] ? 0 : (uint64_t)actions[i].duration;
    }
    return part;
}

void rk_gpu_time_judge(const rk_action *actions, const bool *checked)
{
    for (rk_timed_launch *timing = pending.items; timing < pending.items + pending.count;
         timing++) {
        if (timing->first_action == timing->end_action)
            continue;
        timing->unchecked = unchecked_part(timing, actions, checked);
        timing->first_action = timing->end_action;
    }
}

static void credit(rk_account *account)
{
    account->row->gpu_time += account->uncredited * account->usual_time;
    account->row->checked_time += account->uncredited * account->usual_time;
    account->uncredited = account->usual_time ? 0 : account->uncredited;
}

void rk_gpu_time_credit(rk_account *account)
{
    account->uncredited++;
    credit(account);
}

/* Returns false if the time is still to come. */
static bool book(const rk_timed_launch *timing)
{
    float milliseconds = 0;
    if (timing->first_action < timing->end_action)
        return false;
    const CUresult result =
        rk_agent_driver.EventElapsedTime(&milliseconds, timing->start, timing->end);
    if (result != CUDA_SUCCESS)
        return result != CUDA_ERROR_NOT_READY;
    const uint64_t ns = (uint64_t)(milliseconds * 1e6);
    timing->account->row->gpu_time += ns * timing->weight;
    timing->account->row->checked_time +=
        ns > timing->unchecked ? (ns - timing->unchecked) * timing->weight : 0;
    timing->account->usual_time = ns;
    credit(timing->account);
    return true;
}

void rk_gpu_time_collect(bool all)
{
    size_t kept = 0;
    for (size_t i = 0; i < pending.count; i++) {
        if (book(&pending.items[i]) || all)
            drop(&pending.items[i]);
        else
            pending.items[kept++] = pending.items[i];
    }
    pending.count = kept;
}
