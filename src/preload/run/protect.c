/* Protects a launch unless there is a reason not to, and counts it. */
#include "preload/run/protect.h"

#include "base/clock.h"
#include "preload/run/control.h"
#include "preload/run/first_launches.h"
#include "preload/run/set_up_time.h"
#include "preload/run/traffic.h"
#include "runtime/engine.h"
#include "runtime/queue/workspace.h"

#include <stdio.h>
#include <stdlib.h>

/* How many of a kernel's launches count as first launches. */
enum {
    FIRST_LAUNCHES = 2,
    FIRST_LAUNCHES_WITH_ATOMICS = 64
};

/* One launch on its way through this file. */
typedef struct attempt {
    rk_note *note;
    rk_request request;
    CUresult result;
    bool ran;
    bool is_slow; /* The host has set its kernel up, or has waited for its verdict. */
} attempt;

static atomic_bool any_submitted;

/* Whether a mismatch of this kernel is explained by reruns. */
static bool diagnoses(const attempt *a)
{
    const rk_settings *settings = NULL;
    return !rk_scheme_weaves(a->note->vetting.scheme) && rk_settings_get(&settings) == RK_OK &&
           settings->diagnose;
}

static bool is_first_launch(const attempt *a)
{
    const unsigned features = rk_kernel_info_traits(a->request.kernel)->features;
    const unsigned first =
        features & RK_USES_ATOMICS ? FIRST_LAUNCHES_WITH_ATOMICS : FIRST_LAUNCHES;
    return a->note->first_launches < first && diagnoses(a);
}

/* Float atomics may mismatch on copies at any launch, so only a shadow spares the host its wait.
 * Returns false if the launch has to be recorded again, and made as a first one. */
static bool submit_without_waiting(attempt *a, rk_fate *fate)
{
    rk_work *work = &a->request.caller->work;
    work->shadow_only = (work->features & RK_USES_FLOAT_ATOMICS) && diagnoses(a);
    *fate = rk_request_submit(&a->request);
    const bool stands = !work->shadow_only || *fate != RK_FATE_UNTOUCHED;
    work->shadow_only = false;
    return stands;
}

/* Where extents are too wide, it is a guess which allocations a launch writes, and that it reads
 * none of those by another way. Until a launch with the same arguments has shown the guess right, a
 * mismatch more likely means that it is wrong. */
static bool guesses_anew(const attempt *a)
{
    const rk_work *work = &a->request.caller->work;
    const uint64_t key = a->request.footprint->key;
    return (work->unbounded || work->demands.may_alias) &&
           a->note->guesses[key % RK_GUESSES] != key;
}

/* The host waits for the GPU while it sets a kernel up, and after a launch on managed memory. */
static bool is_sure_to_wait(const attempt *a)
{
    return !a->note->is_set_up ||
           (a->request.footprint->managed && !rk_scheme_runs_once(a->note->vetting.scheme));
}

static rk_skip skip_for_stall(void)
{
    return rk_skip_for(RK_SKIP_STALL, "a kernel whose code cannot be seen is still running");
}

static rk_fate leave_for_stall(rk_skip *reason)
{
    *reason = skip_for_stall();
    return RK_FATE_UNTOUCHED;
}

/* Sets the reason if the launch is not protected after all. */
static rk_fate record_and_submit(attempt *a, rk_skip *reason)
{
    *reason = RK_SKIP_REFUSED;
    if (is_sure_to_wait(a) && !rk_traffic_outlast_unread())
        return leave_for_stall(reason);
    a->is_slow |= !a->note->is_set_up;
    if (rk_request_record(&a->request) != RK_OK)
        return RK_FATE_UNTOUCHED;
    rk_fate fate = RK_FATE_UNTOUCHED;
    if (!is_first_launch(a) && !guesses_anew(a) &&
        (submit_without_waiting(a, &fate) || rk_request_record(&a->request) != RK_OK))
        return fate;
    if (!rk_traffic_outlast_unread())
        return leave_for_stall(reason);

    a->is_slow = true;
    const uint64_t key = a->request.footprint->key;
    fate = rk_first_launch_submit(&a->request, diagnoses(a), reason);
    if (fate == RK_FATE_PROTECTED) {
        a->note->first_launches++;
        a->note->guesses[key % RK_GUESSES] = key;
    }
    return fate;
}

static rk_traffic traffic_of(const attempt *a)
{
    const rk_footprint *footprint = a->request.footprint;
    return (rk_traffic){a->request.launch->config.hStream,
                        footprint->buffers,
                        footprint->count,
                        !footprint->complete,
                        .stalls = a->note->vetting.stalls,
                        .unread = !a->note->vetting.is_read};
}

void rk_protect_waive_first_launches(rk_note *note)
{
    note->first_launches = FIRST_LAUNCHES_WITH_ATOMICS;
}

static rk_skip submit(attempt *a)
{
    const bool once = rk_scheme_runs_once(a->note->vetting.scheme);
    rk_traffic traffic = traffic_of(a);
    rk_skip reason = once ? rk_traffic_begin_woven(&traffic) : rk_traffic_begin_restoring(&traffic);
    if (reason != RK_NOT_SKIPPED)
        return rk_skip_plain(reason);

    any_submitted = true;
    (void)rk_agent_take_launch_error();
    const rk_fate fate = record_and_submit(a, &reason);
    a->ran = fate != RK_FATE_UNTOUCHED;
    /* The host may use the rest of a managed allocation as soon as the launch returns. */
    if (a->ran && a->request.footprint->managed && !once)
        (void)rk_driver.StreamSynchronize(traffic.stream);
    (reason == RK_SKIP_STALL ? rk_traffic_cancel : rk_traffic_end)(&traffic);
    if (fate == RK_FATE_PROTECTED && !a->note->is_set_up)
        a->note->is_set_up = true;

    if (a->request.unfit) {
        a->note->vetting.lasting = RK_SKIP_REFUSED;
        rk_tally_skip(a->note->account->row, RK_SKIP_REFUSED, 0, rk_last_error());
    } else if (fate == RK_FATE_BROKEN) {
        a->result = rk_agent_take_launch_error();
        if (a->result == CUDA_SUCCESS) {
            rk_log(RK_LOG_ERROR, "%s: %s", a->request.kernel->history->name, rk_last_error());
            a->result = rk_driver.StreamSynchronize(traffic.stream);
        }
        a->result = a->result == CUDA_SUCCESS ? CUDA_ERROR_UNKNOWN : a->result;
    }
    return fate == RK_FATE_PROTECTED ? RK_NOT_SKIPPED : reason;
}

static rk_skip try_to_protect(attempt *a, bool wanted)
{
    /* Its code is read even so, since later launches must know whether it may wait. */
    wanted &= a->request.always || !rk_set_up_is_being_paid(a->note);
    if (rk_caller_enter(false, &a->request.caller) != RK_OK)
        return RK_SKIP_REFUSED;
    const int64_t began = a->note->budget > 0 ? rk_nanoseconds_now() : 0;
    a->is_slow = !a->note->vetting.judged;
    const bool reloads =
        !a->note->vetting.judged && rk_loaded_awaits_reload(a->request.launch->loaded);
    rk_skip reason =
        reloads && (rk_caller_relax(a->request.caller) != RK_OK || !rk_traffic_outlast_unread())
            ? skip_for_stall()
            : rk_request_open(&a->request);
    if (reason == RK_NOT_SKIPPED && !wanted)
        reason = rk_skip_plain(RK_SKIP_ASKED);
    if (reason == RK_NOT_SKIPPED)
        reason = a->note->account->varies ? rk_skip_plain(RK_SKIP_NOT_REPRODUCIBLE)
                                          : rk_request_choose(&a->request);
    if (reason == RK_NOT_SKIPPED)
        reason = submit(a);
    rk_caller_leave(a->request.caller);
    free(a->request.args);
    if (a->is_slow && began && !a->request.always)
        rk_set_up_charge(a->note, rk_nanoseconds_now() - began);
    return reason;
}

static CUresult run_untouched(const attempt *a)
{
    rk_traffic traffic = traffic_of(a);
    if (traffic.stalls || traffic.anywhere)
        rk_protect_record_events();
    rk_traffic_begin(&traffic);
    const CUresult result = rk_call_forward(a->request.launch->call);
    rk_traffic_end(&traffic);
    return result;
}

/* If `declined` is given, it may be set instead of running the launch unchecked. */
static CUresult protect(const rk_seen_launch *launch, rk_note *note, bool wanted, rk_skip *skip,
                        bool *declined)
{
    static _Thread_local rk_footprint footprint; /* too large to clear at every launch */
    footprint.count = footprint.bytes = 0;
    footprint.complete = footprint.managed = footprint.by_sm = false;
    attempt a = {note, .request = {launch, &note->vetting, .footprint = &footprint,
                                   .always = rk_control_checks_all()}};
    rk_tally_row *row = note->account->row;
    char detail[RK_TALLY_DETAIL] = "";

    char given[RK_TALLY_DETAIL] = "";
    if (*skip != RK_NOT_SKIPPED)
        (void)snprintf(given, sizeof given, "%s", rk_last_error());

    /* The launch is counted first, so that no verdict is ever ahead of it. */
    rk_count_launches(note->account, 1);
    rk_skip reason =
        rk_agent_captures(launch->config.hStream) ? RK_SKIP_CAPTURE : note->vetting.lasting;
    if (reason == RK_NOT_SKIPPED) {
        reason = try_to_protect(&a, wanted);
        if (reason != RK_NOT_SKIPPED && !row->detailed)
            (void)snprintf(detail, sizeof detail, "%s", rk_last_error());
    }
    if (declined && !a.ran && reason != RK_SKIP_ASKED && reason != RK_SKIP_FOREIGN_MEMORY) {
        rk_count_launches(note->account, -1);
        *declined = true;
        return CUDA_SUCCESS;
    }
    if (!a.ran)
        a.result =
            reason == RK_SKIP_CAPTURE ? (CUresult)rk_call_forward(launch->call) : run_untouched(&a);

    const bool stands = reason == RK_SKIP_NO_PTX && *skip != RK_NOT_SKIPPED;
    *skip = stands ? *skip : reason;
    if (a.result != CUDA_SUCCESS && !a.ran)
        rk_count_launches(note->account, -1);
    else if (reason != RK_NOT_SKIPPED)
        rk_tally_skip(row, *skip, 1, stands ? given : detail);
    return a.result;
}

CUresult rk_protect_launch(const rk_seen_launch *launch, rk_note *note, bool wanted)
{
    return protect(launch, note, wanted, &(rk_skip){RK_NOT_SKIPPED}, NULL);
}

CUresult rk_protect_instead(const rk_seen_launch *launch, rk_note *note, rk_skip *skip)
{
    return protect(launch, note, true, skip, NULL);
}

bool rk_protect_or_decline(const rk_seen_launch *launch, rk_note *note, CUresult *result,
                           rk_skip *skip)
{
    bool declined = false;
    *skip = RK_NOT_SKIPPED;
    *result = protect(launch, note, true, skip, &declined);
    return !declined;
}

static void call_engine(void (*function)(void))
{
    rk_caller *caller = NULL;
    if (!any_submitted || rk_caller_enter(false, &caller) != RK_OK)
        return;
    if (rk_caller_relax(caller) == RK_OK)
        function();
    rk_caller_leave(caller);
}

void rk_protect_collect(void)
{
    call_engine(rk_engine_poll);
}

static void settle_all(void)
{
    rk_workspaces_settle(NULL);
}

void rk_protect_settle(void)
{
    call_engine(settle_all);
}

void rk_protect_record_events(void)
{
    call_engine(rk_engine_record_events);
}
