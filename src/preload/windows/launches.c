/* The program's own launch is made as the program made it, wherever it goes. */
#include "preload/windows/launches.h"

#include "preload/run/protect.h"
#include "preload/run/traffic.h"
#include "preload/windows/current.h"
#include "preload/windows/gpu_time.h"
#include "preload/windows/pollers.h"
#include "runtime/engine.h"

#include <stdio.h>

/* A launch on its way through this file. */
typedef struct launched {
    const rk_call *call;
    CUstream stream;
    rk_studied *studied;
    bool may_wait;
    rk_recording *recording; /* NULL if it runs outside */
    size_t first_action;
    rk_skip reason;
    char detail[RK_TALLY_DETAIL];
} launched;

static CUresult forward(const launched *l, rk_timed_launch *timing)
{
    rk_traffic traffic = {l->stream, .anywhere = true,
                          .unread = l->may_wait && l->reason != RK_NOT_SKIPPED};
    rk_protect_record_events();
    rk_traffic_begin(&traffic);
    rk_gpu_time_start(timing);
    const CUresult result = rk_call_forward(l->call);
    rk_gpu_time_stop(timing);
    rk_traffic_end(&traffic);
    return result;
}

static CUresult run_inside(const launched *l)
{
    rk_timed_launch timing = rk_gpu_time_draw(l->studied, RK_TIME_RECORDED, l->stream);
    timing.first_action = l->first_action;
    timing.end_action = l->recording->actions.count;
    if (l->may_wait)
        rk_pollers_begin(l->studied, l->stream);
    const CUresult result = forward(l, &timing);
    if (l->may_wait)
        rk_pollers_end(l->stream);
    if (result != CUDA_SUCCESS)
        rk_recording_cut(l->recording, l->first_action);
    rk_gpu_time_finish(&timing, result == CUDA_SUCCESS);
    return result;
}

/* Lets go of the lock, and returns the timing of a launch that is to run outside. */
static rk_timed_launch step_outside(launched *l)
{
    *l->detail = '\0';
    if (l->reason != RK_SKIP_ASKED)
        (void)snprintf(l->detail, sizeof l->detail, "%s", rk_last_error());
    if (l->recording)
        rk_recording_cut(l->recording, l->first_action);
    rk_current_step_outside();
    const rk_timed_launch timing = rk_gpu_time_draw(
        l->studied, l->reason == RK_SKIP_ASKED ? RK_TIME_SAMPLED_OUT : RK_TIME_UNCHECKABLE,
        l->stream);
    rk_current_unlock();
    return timing;
}

static void come_back(rk_timed_launch *timing, bool counts)
{
    rk_outside_leave();
    if (!timing->start)
        return;
    rk_current_lock();
    rk_gpu_time_finish(timing, counts);
    rk_current_unlock();
}

static rk_skip admit(launched *l, rk_device *device, rk_skip (*vet)(void *, const rk_reach *),
                     void *user)
{
    const rk_sample *sample = l->studied->replayed.varies ? NULL : &l->studied->sample;
    const rk_applicant applicant = {device, l->stream, sample, vet, user};
    const rk_skip reason = rk_current_admit(&applicant, &l->recording);
    l->first_action = l->recording ? l->recording->actions.count : 0;
    return reason;
}

/* A launch's action is made only when sampling has let it through. */
typedef struct candidate {
    rk_studied *studied;
    const rk_seen_launch *launch;
    rk_action action;
    RK_VECTOR(unsigned char) bytes;
} candidate;

static rk_skip vet_candidate(void *user, const rk_reach *reach)
{
    candidate *c = user;
    if (RK_VECTOR_RESERVE(&c->bytes, c->studied->replayed.entry->param_bytes + 1) != RK_OK)
        return RK_SKIP_REFUSED;
    const rk_skip reason = rk_studied_action(c->studied, c->launch, &c->action, c->bytes.items);
    return reason == RK_NOT_SKIPPED ? rk_reach_vet(reach, &c->action, c->bytes.items) : reason;
}

static rk_skip record_kernel(launched *l, const rk_seen_launch *launch, rk_device *device)
{
    static candidate c;
    c.studied = l->studied;
    c.launch = launch;
    rk_skip reason = rk_studied_vet(l->studied, true);
    if (reason == RK_NOT_SKIPPED)
        reason = admit(l, device, vet_candidate, &c);
    /* Admitting it may have closed a window, which found that the kernel varies. */
    if (reason == RK_NOT_SKIPPED)
        reason = rk_studied_vet(l->studied, true);
    if (reason == RK_NOT_SKIPPED &&
        rk_recording_add(l->recording, c.action, c.bytes.items) != RK_OK)
        reason = RK_SKIP_REFUSED;
    if (l->studied->replayed.varies && (reason != RK_NOT_SKIPPED || !rk_current_begin_carry()))
        return rk_skip_plain(RK_SKIP_NOT_REPRODUCIBLE);
    return reason;
}

static void book_engine_time(const launched *l, rk_timed_launch *timing, CUresult result)
{
    come_back(timing, result == CUDA_SUCCESS && l->reason != RK_NOT_SKIPPED);
    if (result != CUDA_SUCCESS || l->reason != RK_NOT_SKIPPED)
        return;
    rk_current_lock();
    rk_gpu_time_credit(l->studied->account);
    rk_current_unlock();
}

/* Returns false, with the lock held again, if the engine leaves the launch to windows. */
static bool hand_over(launched *l, const rk_seen_launch *launch, rk_note *note, CUresult *result)
{
    l->reason = RK_SKIP_ASKED;
    rk_timed_launch timing = step_outside(l);
    rk_gpu_time_start(&timing);
    const bool taken = rk_protect_or_decline(launch, note, result, &l->reason);
    rk_gpu_time_stop(&timing);
    book_engine_time(l, &timing, taken ? *result : CUDA_ERROR_NOT_SUPPORTED);
    if (taken && l->reason != RK_SKIP_NOT_REPRODUCIBLE)
        return true;
    rk_current_lock();
    l->studied->handover.has_engine = false;
    /* The engine's reruns have shown it, so no window need find that out again. */
    l->studied->replayed.varies |= taken;
    if (taken)
        rk_current_unlock();
    return taken;
}

/* The engine serves some kernels with PTX that no window can hold, and all that have a scheme of
 * their own. */
static CUresult run_kernel_outside(launched *l, const rk_seen_launch *launch, rk_note *note,
                                   bool has_own_scheme)
{
    rk_timed_launch timing = step_outside(l);
    CUresult result = CUDA_SUCCESS;
    if (has_own_scheme || l->reason == RK_SKIP_FOREIGN_MEMORY || l->reason == RK_SKIP_REFUSED ||
        l->reason == RK_SKIP_UNKNOWN_WRITES) {
        rk_describe("%s", l->detail);
        rk_gpu_time_start(&timing);
        result = rk_protect_instead(launch, note, &l->reason);
        rk_gpu_time_stop(&timing);
    } else {
        result = forward(l, &timing);
        if (result == CUDA_SUCCESS)
            rk_count_skipped(note->account, l->reason, 1, l->detail);
    }
    book_engine_time(l, &timing, result);
    return result;
}

CUresult rk_launch_kernel(const rk_seen_launch *launch, rk_note *note)
{
    launched l = {launch->call, .stream = launch->config.hStream};
    rk_device *device = NULL;

    l.studied = rk_engine_device(&device) == RK_OK ? rk_study(launch->loaded, device) : NULL;

    if (!l.studied) {
        rk_current_step_outside();
        rk_current_unlock();
        const CUresult result = rk_protect_launch(launch, note, true);
        rk_outside_leave();
        return result;
    }

    const rk_scheme scheme = note->vetting.scheme;
    const bool has_own_scheme = scheme != RK_AUTO && scheme != RK_DETECT && scheme != RK_NONE;
    CUresult result = CUDA_SUCCESS;
    if (scheme != RK_NONE && !has_own_scheme && rk_current_hands_over(l.studied, device, scheme) &&
        hand_over(&l, launch, note, &result))
        return result;
    l.may_wait = l.studied->replayed.polls;
    if (scheme == RK_NONE)
        l.reason = RK_SKIP_ASKED;
    else if (has_own_scheme)
        l.reason = rk_skip_plain(RK_SKIP_NO_PTX);
    else
        l.reason = record_kernel(&l, launch, device);
    if (l.reason == RK_SKIP_FOREIGN_MEMORY && l.may_wait)
        rk_outside_note_spinner(l.studied);
    if (l.reason != RK_NOT_SKIPPED)
        return run_kernel_outside(&l, launch, note, has_own_scheme);

    result = run_inside(&l);
    if (result == CUDA_SUCCESS)
        rk_count_launches(note->account, 1);
    if (result == CUDA_SUCCESS && l.studied->replayed.varies)
        rk_current_end_carry();
    rk_current_unlock();
    return result;
}

static rk_skip record_graph(launched *l, rk_graph *graph)
{
    rk_device *device = NULL;
    if (rk_engine_device(&device) != RK_OK)
        return RK_SKIP_REFUSED;
    rk_skip reason = rk_graph_vet_code(graph, device);
    if (reason == RK_NOT_SKIPPED)
        reason = admit(l, device, rk_graph_vet_reach, graph);
    if (reason == RK_NOT_SKIPPED)
        reason = rk_graph_vet_code(graph, device);
    if (reason == RK_NOT_SKIPPED && rk_graph_record(graph, l->recording) != RK_OK)
        return RK_SKIP_REFUSED;
    return reason;
}

CUresult rk_launch_graph(const rk_call *call, rk_graph *graph)
{
    launched l = {call, rk_call_stream(call), &graph->whole,
                  .may_wait = graph->whole.replayed.polls || graph->has_events ||
                              graph->whole.refusal != RK_NOT_SKIPPED};
    (void)rk_current_hands_over(&graph->whole, NULL,
                                RK_AUTO); /* It has no engine, which is noted. */
    l.reason = record_graph(&l, graph);
    if (l.reason == RK_NOT_SKIPPED) {
        const CUresult result = run_inside(&l);
        if (result == CUDA_SUCCESS)
            rk_graph_count(graph);
        rk_current_unlock();
        return result;
    }

    /* It is counted as one, since its reason is seldom that of all its kernels. */
    rk_account *account = graph->whole.account;
    const size_t launches = graph->launches;
    rk_timed_launch timing = step_outside(&l);
    const CUresult result = forward(&l, &timing);
    if (result == CUDA_SUCCESS)
        rk_count_skipped(account, l.reason, launches, l.detail);
    come_back(&timing, result == CUDA_SUCCESS);
    return result;
}
