/* A trial plants a fault in a window, and has that checked as any other would be. The window's
 * clean result tells whether the check was right. */
#include "preload/windows/trials.h"

#include "base/hash.h"
#include "preload/windows/study.h"
#include "settings/name_pattern.h"
#include "window/plant.h"
#include "window/runs.h"

static bool is_target(const rk_tally_faults *job, const rk_action *action)
{
    const rk_studied *studied = rk_studied_of(action);
    const rk_text pattern = {job->kernel, job->kernel + strnlen(job->kernel, sizeof job->kernel)};
    return studied &&
           (!*job->kernel || rk_pattern_matches(pattern, studied->name, studied->mangled));
}

static bool can_plant(rk_window *window)
{
    rk_checkpoint *checkpoint = &window->checkpoint;
    return rk_checkpoint_scan(checkpoint, false) == RK_OK && checkpoint->can_restore &&
           !checkpoint->links.count;
}

bool rk_trials_are_due(void)
{
    const rk_tally_faults *job = rk_accounts_faults();
    return job->is_campaign || job->plant_in > 0;
}

void rk_trials_plant(rk_window *window)
{
    rk_tally_faults *job = rk_accounts_faults();
    for (size_t i = 0; job->plant_in > 0 && i < window->recording.actions.count; i++) {
        const rk_studied *studied = rk_studied_of(&window->recording.actions.items[i]);
        if (!studied || atomic_fetch_sub(&job->plant_in, 1) != 1)
            continue;
        rk_planted fault = {.action = i};
        if (can_plant(window) && rk_plant(window, &fault) == RK_OK && fault.has_struck)
            rk_log(RK_LOG_WARNING, "%.200s: a bit of its result is flipped, as --plant asks",
                   studied->name);
        else
            job->plant_in = 1;
        rk_plant_remove(window);
    }
}

typedef struct verdict {
    const rk_action *struck;
    bool found, corrected, named;
} verdict;

static void on_finding(void *user, const rk_finding *finding)
{
    verdict *v = user;
    if (finding->blame.kind == RK_BLAME_KERNEL || finding->blame.kind == RK_BLAME_SM_COUNT)
        return;
    v->corrected = finding->corrected && (v->corrected || !v->found);
    v->found = true;
    v->named |= finding->action->kernel == v->struck->kernel;
}

/* Returns whether a fault struck. What a planted fault makes of its kernel and of the GPU is
 * forgotten. */
static bool try_one(rk_window *window, rk_tally_faults *job, size_t index, uint64_t right)
{
    const rk_action *action = &window->recording.actions.items[index];
    rk_tally_trials *counts = &rk_studied_of(action)->account->row->trials;
    rk_planted fault = {index, job->zeroes_tile, job->recurrence,
                        .random = rk_mix(job->seed) + rk_mix(job->drawn++)};
    const rk_replayed_kernel kernel = *action->kernel;
    const rk_lane faulty = window->faulty;
    verdict v = {.struck = action};
    const bool struck = rk_plant(window, &fault) == RK_OK && fault.has_struck;
    const bool masked = window->checkpoint.result == right;
    if (struck && !masked)
        (void)rk_window_check(window, &(rk_window_listener){&v, .found = on_finding});
    rk_plant_remove(window);
    action->kernel->varies = kernel.varies;
    action->kernel->races = kernel.races;
    action->kernel->needs_whole_gpu = kernel.needs_whole_gpu;
    window->faulty = faulty;
    if (!struck)
        return false;

    const bool is_right = rk_checkpoint_scan(&window->checkpoint, false) == RK_OK &&
                          window->checkpoint.result == right;
    counts->named += v.named;
    if (masked)
        counts->masked++;
    else if (v.found && !v.corrected)
        counts->detected++;
    else if (!is_right)
        counts->sdc++;
    else if (v.found)
        counts->corrected++;
    else
        counts->unnoticed++;
    return true;
}

static size_t nth_target(const rk_window *window, const rk_tally_faults *job, size_t nth)
{
    size_t index = 0;
    while (!is_target(job, &window->recording.actions.items[index]) || nth--)
        index++;
    return index;
}

/* Trials that a window cannot take, because one of them has moved its checkpoint or has failed to
 * strike, fall to the next. */
void rk_trials_run(rk_window *window)
{
    rk_tally_faults *job = rk_accounts_faults();
    size_t targets = 0;
    for (size_t i = 0; job->is_campaign && i < window->recording.actions.count; i++)
        targets += is_target(job, &window->recording.actions.items[i]);
    const uint64_t passed = job->targets_passed += targets;
    if (!targets || !job->targets)
        return;

    const double share = passed < job->targets ? (double)passed / (double)job->targets : 1;
    const uint64_t due = (uint64_t)(share * (double)job->trials);
    const uint64_t right = window->checkpoint.result;
    const uint32_t checkpoint = window->checkpoint.number;
    for (size_t misses = 0; job->done < due && misses < 2 * targets &&
                            window->checkpoint.number == checkpoint &&
                            window->checkpoint.can_restore;) {
        const size_t nth = rk_mix(job->seed + rk_mix(job->drawn)) % targets;
        const bool struck = try_one(window, job, nth_target(window, job, nth), right);
        job->done += struck;
        misses = struck ? 0 : misses + 1;
    }
    rk_runs runs = {window, .held = window->recording.actions.count};
    uint64_t result = window->checkpoint.result;
    if (result != right && window->checkpoint.number == checkpoint &&
        rk_runs_repeat(&runs, runs.held, RK_LANE_MAIN, false, &result) != RK_OK)
        (void)rk_runs_recover(&runs);
}
