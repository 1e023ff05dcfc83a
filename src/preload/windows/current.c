/* Opens and closes windows. */
#include "preload/windows/current.h"

#include "base/clock.h"
#include "device/stream.h"
#include "preload/run/control.h"
#include "preload/run/traffic.h"
#include "preload/signals.h"
#include "preload/windows/budget.h"
#include "preload/windows/findings.h"
#include "preload/windows/gpu_time.h"
#include "preload/windows/outside.h"
#include "preload/windows/pollers.h"
#include "preload/windows/watch.h"

#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    MOST_RECORDED_BYTES = 64 << 20,
    /* A stream takes about 1,000 operations, and a call makes up to 7. So it takes twice so many.
     */
    SAFE_TO_QUEUE = 64,
    PATIENCE_SECONDS = 2,
    LINKS_LAST_OVERHEADS = 100, /* Links last a second, and so many times what opening takes. */
    MOST_LINK_SEARCHES = 64     /* Each finds at least one more linked allocation. */
};

/* What windows keep for one context. */
typedef struct gpu {
    struct gpu *next;
    rk_device *device;
    rk_reach reach;
    rk_window *window;
    rk_foreign_watch watch;
    rk_lane faulty;   /* as the window that was last released had it */
    uint64_t covered; /* the version of the list of memory that the window covers */
} gpu;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int capture_mode; /* of the thread that holds the lock, or -1 */
static gpu *gpus;
static rk_budget budget;
static rk_handovers handovers;
static enum {
    UNUSED,
    USED,
    ENDED
} phase; /* of windows in this process */

static struct {
    gpu *gpu;                  /* NULL if no window is open */
    unsigned long long stream; /* the id of the one that may be busy */
    size_t length;
    bool is_stuck;   /* Some of its work has not ended in time. */
    unsigned queued; /* calls since work that may stall was last waited for */
    int64_t opened_at, overhead;
} current;

void rk_current_lock(void)
{
    pthread_mutex_lock(&lock);
    if (!rk_driver.ThreadExchangeStreamCaptureMode || rk_capture_relax(&capture_mode) != RK_OK)
        capture_mode = -1;
}

void rk_current_unlock(void)
{
    if (capture_mode >= 0)
        rk_capture_restore(capture_mode);
    pthread_mutex_unlock(&lock);
}

static void charge(int64_t since)
{
    const int64_t cost = rk_nanoseconds_now() - since;
    rk_budget_charge(&budget, cost);
    rk_accounts_add_window_time((uint64_t)cost);
}

bool rk_current_is_open(void)
{
    return current.gpu != NULL;
}

void rk_current_note_wait(void)
{
    handovers.streak = 0;
}

bool rk_current_holds_graph(CUgraphExec graph)
{
    const rk_recording *recording = current.gpu ? &current.gpu->window->recording : NULL;
    for (size_t i = 0; recording && i < recording->actions.count; i++) {
        if (recording->actions.items[i].graph == graph)
            return true;
    }
    return false;
}

static rk_skip skip_for_stall(void)
{
    return rk_skip_for(RK_SKIP_STALL, "queued work did not end in time");
}

static bool outlast_stalls(bool (*outlast_pollers)(void))
{
    if (!current.is_stuck)
        current.is_stuck = !rk_traffic_outlast_stalls(PATIENCE_SECONDS) || !outlast_pollers();
    return !current.is_stuck;
}

bool rk_current_outlast_stalls(void)
{
    return outlast_stalls(rk_pollers_outlast);
}

static bool wait_for_window(void)
{
    return rk_current_outlast_stalls() && rk_traffic_wait_for_all();
}

static rk_action *latest_action(rk_window *window)
{
    return &window->recording.actions.items[window->recording.actions.count - 1];
}

bool rk_current_begin_carry(void)
{
    rk_window *window = current.gpu->window;
    if (window->recording.actions.count == 1 || !wait_for_window())
        return false;
    const int64_t began = rk_nanoseconds_now();
    const bool begun = rk_reach_begin_carry(&current.gpu->reach, window, latest_action(window));
    charge(began);
    return begun;
}

/* If the launch does not end in time, the window will not be checked. */
void rk_current_end_carry(void)
{
    rk_window *window = current.gpu->window;
    if (!wait_for_window())
        return;
    const int64_t began = rk_nanoseconds_now();
    rk_carry_end(&window->carries, latest_action(window));
    charge(began);
}

/* A signal handler might read memory that has been put back. */
static void check_undisturbed(gpu *closing)
{
    sigset_t blocked;
    sigset_t before;
    rk_fill_asynchronous(&blocked);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const rk_skip reason = rk_foreign_watch_end(&closing->watch, &closing->reach, closing->window);
    if (reason == RK_NOT_SKIPPED)
        rk_findings_check(closing->window, &closing->reach);
    else
        rk_findings_skip(closing->window, reason);
    budget.is_lifted = rk_findings_stand();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static rk_studied *first_kernel(const rk_recording *recording)
{
    rk_studied *found = NULL;
    for (size_t i = 0; i < recording->actions.count && !found; i++)
        found = rk_studied_of(&recording->actions.items[i]);
    return found;
}

void rk_current_close(void)
{
    gpu *closing = current.gpu;
    current.gpu = NULL;
    if (!closing || !closing->window->recording.actions.count) {
        rk_pollers_forget();
        return;
    }
    rk_window *window = closing->window;
    const bool ended = wait_for_window();
    const int64_t ended_at = rk_nanoseconds_now();
    window->duration = ended_at - current.opened_at;
    rk_pollers_forget();
    if (!ended)
        rk_traffic_doubt_all();
    if (!ended && rk_driver.StreamQuery(window->pager.stream) != CUDA_SUCCESS) {
        rk_findings_skip(window, rk_skip_plain(RK_SKIP_NO_VERDICT));
    } else if (!ended) {
        rk_findings_skip(window, skip_for_stall());
    } else if (rk_device_enter(closing->device) != RK_OK) {
        rk_findings_skip(window, RK_SKIP_REFUSED);
    } else {
        check_undisturbed(closing);
        rk_device_leave();
    }
    rk_gpu_time_collect(false);
    rk_budget_learn(&budget, window->recording.actions.count, window->duration, current.overhead);
    rk_studied *opener = first_kernel(&window->recording);
    if (opener && opener->sample.budget <= 0)
        rk_handover_learn(&handovers, &opener->handover, window->recording.actions.count,
                          window->duration, current.overhead);
    charge(ended_at);
}

void rk_current_step_outside(void)
{
    rk_current_close();
    rk_outside_enter();
}

/* A forked child has no CUDA, nor the thread that may hold the lock. */
static void forget_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    current.gpu = NULL;
    phase = ENDED;
}

/* CUDA has started by now, so this runs before its own exit handler. A signal handler may exit
 * while its thread is in a call, with our lock or the driver's. */
static void close_at_exit(void)
{
    if (phase == ENDED || rk_supervisor_is_in_call)
        return;
    rk_current_lock();
    rk_current_close();
    rk_gpu_time_collect(true);
    phase = ENDED;
    rk_current_unlock();
}

static gpu *gpu_for(rk_device *device)
{
    gpu *found = gpus;
    while (found && found->device != device)
        found = found->next;
    if (!found && (found = malloc(sizeof *found))) {
        *found = (gpu){gpus, .device = device};
        gpus = found;
    }
    if (phase == UNUSED) {
        phase = USED;
        (void)pthread_atfork(NULL, NULL, forget_in_child);
        (void)getentropy(&budget.random, sizeof budget.random);
        (void)atexit(close_at_exit);
    }
    return found;
}

static rk_status take_checkpoint(gpu *g)
{
    if (!g->window) {
        RK_TRY(rk_window_create(g->device, &g->window));
        g->window->faulty = g->faulty;
    }
    const rk_checkpoint *checkpoint = &g->window->checkpoint;
    g->reach.slots = &checkpoint->on_device;
    for (unsigned search = 0; search < MOST_LINK_SEARCHES; search++) {
        RK_TRY(rk_allocations_sort(g->device, &g->reach));
        if (g->covered != g->reach.version)
            RK_TRY(rk_window_cover(g->window, &g->reach.own, &g->reach.foreign));
        g->covered = g->reach.version;
        RK_TRY(rk_window_open(g->window));
        if (!checkpoint->links.count)
            return rk_foreign_watch_begin(&g->watch, &g->reach, &g->window->pager);
        for (size_t i = 0; i < checkpoint->links.count; i++)
            rk_allocations_link(checkpoint->links.items[i]);
    }
    return rk_fail(RK_ERR_UNSUPPORTED, "long chains of pointers lead to memory that is foreign");
}

static rk_skip open_window(gpu *g, rk_sample sample)
{
    const rk_skip reason = rk_outside_outlast();
    if (reason != RK_NOT_SKIPPED)
        return reason;

    const size_t held = g->window ? g->window->checkpoint.on_device.bytes : SIZE_MAX;
    const int64_t began = rk_nanoseconds_now();
    const rk_status status = take_checkpoint(g);
    /* Setting up happens once. Paying for it would leave the first minutes unchecked. */
    const bool is_new = status == RK_OK && g->window->checkpoint.on_device.bytes != held;
    if (!is_new)
        charge(began);
    if (status != RK_OK)
        return RK_SKIP_REFUSED;
    current.gpu = g;
    current.is_stuck = false;
    current.length = rk_budget_length(&budget, sample);
    current.opened_at = rk_nanoseconds_now();
    current.overhead = is_new ? 0 : current.opened_at - began;
    return RK_NOT_SKIPPED;
}

/* The pointer that made an allocation foreign may be gone, or may have been data that looked like
 * one. */
static void let_links_expire(void)
{
    static int64_t renewed_at;
    const int64_t age = rk_nanoseconds_now() - renewed_at;
    if (age > RK_NS_PER_SECOND && age > LINKS_LAST_OVERHEADS * current.overhead) {
        rk_allocations_unlink();
        renewed_at += age;
    }
}

static bool must_close_for(const rk_device *device)
{
    const rk_recording *recording = &current.gpu->window->recording;
    return current.gpu->device != device || current.gpu->covered != rk_allocations_version() ||
           recording->actions.count >= current.length ||
           recording->bytes.count >= MOST_RECORDED_BYTES;
}

static bool has_foreign_memory(rk_device *device)
{
    if (current.gpu && must_close_for(device))
        rk_current_close();
    gpu *g = gpu_for(device);
    return !g || rk_allocations_sort(device, &g->reach) != RK_OK || g->reach.foreign.count;
}

/* The engine's runs share no SM, which kernels with atomics need, and a shadow compares float
 * atomics exactly. Only the engine counts each kernel's launches for
 * sampling, and detects without correcting. And it proves where a pointer leads, which windows can
 * only guess. */
bool rk_current_hands_over(rk_studied *studied, rk_device *device, rk_scheme scheme)
{
    const bool needs_engine = studied->replayed.accumulates || studied->sample.every > 1 ||
                              scheme == RK_DETECT ||
                              rk_studied_vet(studied, false) != RK_NOT_SKIPPED ||
                              (studied->handover.has_engine && has_foreign_memory(device));
    return rk_handover_is_due(&handovers, &studied->handover, needs_engine, current.gpu != NULL);
}

static rk_skip find_stream(const rk_applicant *applicant, unsigned long long *id)
{
    rk_device *device = applicant->device;
    rk_stream stream;
    const rk_status status = rk_stream_enter(&device, applicant->stream, &stream);
    (void)rk_stream_leave();
    if (status != RK_OK)
        return RK_SKIP_REFUSED;
    *id = stream.id;
    return device == applicant->device
               ? RK_NOT_SKIPPED
               : rk_skip_for(RK_SKIP_REFUSED, "its stream belongs to another context");
}

/* A replay runs the recording in order. So before work on another stream joins, the work before it
 * must have shown that it ends without that. And a call that finds its stream full waits under the
 * lock, where no other thread could release a kernel that spins. */
static rk_skip make_way(unsigned long long stream)
{
    const bool is_other = stream != current.stream;
    const bool may_fill = ++current.queued >= SAFE_TO_QUEUE;
    if (is_other || may_fill)
        current.queued = 0;
    if (is_other ? !wait_for_window() : may_fill && !outlast_stalls(rk_pollers_outlast_older))
        return skip_for_stall();
    current.stream = stream;
    return RK_NOT_SKIPPED;
}

rk_skip rk_current_admit(const rk_applicant *applicant, rk_recording **recording)
{
    if (current.gpu && must_close_for(applicant->device))
        rk_current_close();
    if (!current.gpu && (!applicant->sample || phase == ENDED))
        return RK_SKIP_ASKED;
    const rk_sample sample =
        applicant->sample && !rk_control_checks_all() ? *applicant->sample : (rk_sample){0};
    if (!current.gpu && !rk_budget_allows(&budget, sample, rk_nanoseconds_now()))
        return RK_SKIP_ASKED;

    if (!current.gpu)
        let_links_expire();
    gpu *g = gpu_for(applicant->device);
    if (!g)
        return rk_skip_for(RK_SKIP_REFUSED, "no memory for a window");
    if (rk_allocations_sort(g->device, &g->reach) != RK_OK)
        return RK_SKIP_REFUSED;
    const uint64_t vetted = g->reach.version;
    unsigned long long stream = 0;
    rk_skip reason = find_stream(applicant, &stream);
    if (reason == RK_NOT_SKIPPED)
        reason = applicant->vet(applicant->user, &g->reach);
    if (reason == RK_NOT_SKIPPED && !current.gpu)
        reason = open_window(g, sample);
    if (reason == RK_NOT_SKIPPED && g->reach.version != vetted)
        reason = applicant->vet(applicant->user, &g->reach);
    if (reason == RK_NOT_SKIPPED)
        reason = make_way(stream);
    *recording = reason == RK_NOT_SKIPPED ? &g->window->recording : NULL;
    return reason;
}

size_t rk_current_held(void)
{
    CUdevice ordinal = 0;
    size_t held = 0;
    for (const gpu *g = gpus; g && rk_driver.CtxGetDevice(&ordinal) == CUDA_SUCCESS; g = g->next)
        held +=
            g->window && g->device->ordinal == ordinal ? g->window->checkpoint.on_device.bytes : 0;
    return held;
}

void rk_current_release(void)
{
    if (phase != USED)
        return;
    rk_gpu_time_collect(true);
    for (gpu *g = gpus; g; g = g->next) {
        if (!g->window)
            continue;
        g->faulty = g->window->faulty;
        /* What a context that is gone has held cannot be freed any more. */
        const bool is_gone = rk_device_enter(g->device) != RK_OK;
        rk_foreign_watch_free(&g->watch, is_gone);
        if (!is_gone) {
            rk_window_destroy(g->window);
            rk_device_leave();
        }
        g->window = NULL;
        g->reach.slots = NULL;
        g->covered = 0;
    }
    rk_allocations_touch();
}
