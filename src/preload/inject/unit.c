/* Numbers the units, and gives each its census, its trials, or its part in a whole program's run.
 */
#include "preload/inject/unit.h"

#include "preload/agent/cuda.h"
#include "preload/agent/map.h"
#include "preload/inject/census.h"
#include "preload/inject/output.h"
#include "preload/inject/session.h"
#include "preload/inject/trial.h"
#include "wire/skip.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Fault-free runs that are held against the reference: in a census, and again before trials. */
enum {
    CONTROLS = 2,
    CONTROLS_BEFORE_TRIALS = 1
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t current;        /* the number of the unit in hand */
static size_t next_order;       /* in the job */
static rk_inject_fault lasting; /* a permanent fault that has set in, at program level */
static _Thread_local const char *unprotected;

void rk_unit_explain(const char *reason)
{
    unprotected = reason;
}

/* The next order, if it is for the unit in hand. */
static const rk_order *due_order(void)
{
    const rk_job *job = rk_session_job();
    const bool due = next_order < job->order_count && job->orders[next_order].unit == current;
    return due ? &job->orders[next_order] : NULL;
}

static _Noreturn void fail_at(const char *name)
{
    rk_describe("%s, launch %" PRIu32 " of the program: %s", name, current + 1, rk_last_error());
    rk_session_fail();
}

static void end_if_done(void)
{
    if (next_order < rk_session_job()->order_count)
        return;
    rk_session_send(&(rk_message){.kind = RK_MESSAGE_DONE});
    rk_session_end();
}

/* Reports a unit that gets no trials. rk_last_error() says why. */
static void leave_out(const char *name, const char *symbol, rk_unit_state state)
{
    const rk_job *job = rk_session_job();
    const bool forgiven = job->task == RK_TASK_TRIALS && (job->lenient || state == RK_UNIT_VARIES);
    if (due_order() && !forgiven)
        fail_at(name);
    if (job->task == RK_TASK_CENSUS || due_order())
        rk_session_send(&(rk_message){RK_MESSAGE_UNIT, .unit = {.unit = current, .state = state},
                                      .texts = {name, symbol, rk_last_error()}});
    while (due_order()) {
        rk_session_send(&(rk_message){RK_MESSAGE_TRIAL, .trial = {.trial = due_order()->trial,
                                                                  .outcome = RK_TRIAL_MISFIRED}});
        next_order++;
        end_if_done();
    }
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    while (*text)
        hash = rk_mix(hash + (unsigned char)*text++);
    return hash;
}

static uint64_t identity_of(const rk_rig *rig)
{
    uint64_t hash = hash_text(rig->bytes, rig->exam->work->origin.history->name);
    for (size_t i = 0; i < rig->stations.count; i++) {
        const rk_station *station = &rig->stations.items[i];
        const dim3 extents[] = {station->command->shape.grid, station->command->shape.block};
        hash = hash_text(hash, station->kernel.symbol);
        for (unsigned j = 0; j < 2; j++)
            hash = rk_mix(rk_mix(rk_mix(hash + extents[j].x) + extents[j].y) + extents[j].z);
    }
    return hash;
}

static void send_device(const rk_device *device)
{
    static const rk_device *sent;
    char name[256] = "";
    if (device == sent)
        return;
    sent = device;
    (void)rk_agent_driver.DeviceGetName(name, sizeof name, device->ordinal);
    rk_session_send(&(rk_message){
        RK_MESSAGE_DEVICE, .device = {device->arch, device->sms[RK_LANE_MAIN]}, .texts = {name}});
}

/* NULL if it is protected, or nobody has asked for that. */
static const char *why_unprotected(const rk_work *work)
{
    const bool vacant = work->vacant.launches && work->vacant.launches == work->launches;
    return vacant ? rk_skip_words(RK_SKIP_NO_CHECKS) : unprotected;
}

static void send_census(const rk_rig *rig)
{
    const rk_origin *origin = &rig->exam->work->origin;
    rk_unit_message unit = {current,          RK_UNIT_READY,
                            origin->scheme,   (uint32_t)rig->stations.count,
                            identity_of(rig), .bytes = rig->bytes};
    for (size_t i = 0; i < rig->stations.count; i++)
        unit.instructions += rig->stations.items[i].instructions;
    send_device(origin->device);
    rk_session_send(&(rk_message){RK_MESSAGE_UNIT, .unit = unit,
                                  .texts = {origin->history->name, origin->history->mangled,
                                            why_unprotected(rig->exam->work)}});
    rk_census_send(rig, current);
}

/* The program goes on from the unit's start, whatever the rig's runs came to. */
static rk_status put_back(rk_rig *rig, rk_status status)
{
    char failure[RK_MESSAGE_SIZE];
    (void)snprintf(failure, sizeof failure, "%s", rk_last_error());
    if (rk_rig_restore(rig) != RK_OK)
        fail_at(rig->exam->work->origin.history->name);
    return status == RK_OK ? RK_OK : rk_fail(status, "%s", failure);
}

static rk_status take_census(rk_rig *rig)
{
    RK_TRY(rk_rig_save(rig));
    RK_TRY(put_back(rig, rk_census_take(rig, CONTROLS)));
    send_census(rig);
    return RK_OK;
}

static rk_status prepare_trials(rk_rig *rig)
{
    if (identity_of(rig) != due_order()->identity)
        return rk_fail(RK_ERR_UNSUPPORTED, "it was another in the controls; the program must "
                                           "launch the same kernels in the same order every time");
    RK_TRY(rk_rig_save(rig));
    const rk_status status = rk_census_take(rig, CONTROLS_BEFORE_TRIALS);
    if (status != RK_OK)
        return put_back(rig, status);
    rig->control.unguarded = rk_session_job()->unguarded;
    return RK_OK;
}

static rk_status run_trials(rk_rig *rig)
{
    RK_TRY(prepare_trials(rig));
    rk_session_begin_turn();
    for (; due_order(); next_order++)
        (void)rk_trial_run(rig, due_order());
    rk_session_end_turn();
    end_if_done();
    return put_back(rig, RK_OK);
}

/* Stray stores are made, since what they do to the rest of the program is the question. */
static rk_status strike_program(rk_rig *rig)
{
    RK_TRY(prepare_trials(rig));
    rig->control.writable = rig->control.readable;
    rk_session_begin_turn(); /* It lasts for the rest of the program. */
    const rk_trial_message trial = rk_trial_run(rig, due_order());
    next_order++;
    if (trial.outcome >= RK_TRIAL_CRASH)
        rk_session_end();
    if (rk_inject_is_permanent((rk_inject_model)rk_session_job()->model))
        lasting = rig->control.fault;
    rk_output_claim((rk_claim)trial.claim);
    return RK_OK;
}

/* Runs a unit that is not struck, as a part of the whole program. It has no guards and no budgets,
 * since an earlier fault may have changed what it does. */
static rk_status run_for_program(rk_rig *rig, bool *ran)
{
    rk_rig_result run = {0};
    rig->control.unguarded = 1;
    rig->control.fault = lasting;
    RK_TRY(rk_rig_save(rig));
    RK_TRY(rk_rig_send_launches(rig));
    const rk_status status = rk_rig_run(rig, &run);
    *ran = status == RK_OK;
    rk_output_claim(run.claim);
    if (*ran)
        return RK_OK;
    /* The fault has crashed a later kernel, though the program may never ask. */
    if (next_order && rk_stream_wait(rig->exam->work->stream.handle) != RK_OK)
        abort();
    return put_back(rig, status);
}

static const char *obstacle_in(const rk_work *work)
{
    const unsigned repeated =
        RK_USES_PRINTF | RK_USES_HEAP | RK_USES_CHILD_LAUNCH | RK_USES_SURFACE_WRITE;
    if (work->stream.capturing)
        return "it is captured into a graph";
    if (!work->demands.bytes)
        return "it declares no output to be judged on";
    if (!work->steps.count)
        return "it is empty";
    for (size_t i = 0; i < work->steps.count; i++) {
        const rk_step *step = &work->steps.items[i];
        if (step->kind == RK_STEP_CALL)
            return "it includes a callback";
        if (step->kind != RK_STEP_LAUNCH)
            continue;
        const rk_kernel_traits *traits = rk_kernel_info_traits(step->kernel);
        if (!traits)
            return step->kernel->no_traits;
        if (traits->features & repeated)
            return rk_skip_words(RK_SKIP_SIDE_EFFECTS);
    }
    return NULL;
}

static rk_status carry_out(rk_rig *rig, bool *ran)
{
    switch ((rk_task)rk_session_job()->task) {
    case RK_TASK_CENSUS:
        return take_census(rig);
    case RK_TASK_TRIALS:
        return due_order() ? run_trials(rig) : RK_OK;
    case RK_TASK_PROGRAM:
        break;
    }
    *ran = due_order() != NULL;
    return *ran ? strike_program(rig) : run_for_program(rig, ran);
}

/* The gaps between a kernel's sampled units grow by a third each time. */
static bool is_in_sample(const rk_history *history)
{
    static rk_map samples;
    struct {
        uint64_t seen, next;
    } *sample = rk_map_get(&samples, history);
    if (!sample) {
        sample = calloc(1, sizeof *sample);
        if (!sample || !rk_map_put(&samples, history, sample)) {
            rk_describe("no memory for kernel %s", history->name);
            rk_session_fail();
        }
    }
    if (sample->seen++ < sample->next)
        return false;
    sample->next = sample->seen + (sample->seen / 3);
    return true;
}

/* Whether a job that thins has no use for the unit. A census is told of it. */
static bool passes_over(const rk_work *work)
{
    const rk_job *job = rk_session_job();
    const rk_history *history = work->origin.history;
    if (job->task != RK_TASK_CENSUS)
        return job->task == RK_TASK_TRIALS && !due_order();
    if (is_in_sample(history))
        return false;
    rk_session_send(&(rk_message){
        RK_MESSAGE_UNIT,
        .unit = {.unit = current, .state = RK_UNIT_PASSED, .scheme = work->origin.scheme},
        .texts = {history->name, history->mangled, why_unprotected(work)}});
    return true;
}

static bool examine(const rk_exam *exam)
{
    const rk_history *history = exam->work->origin.history;
    const char *obstacle = obstacle_in(exam->work);
    if (!obstacle && rk_session_job()->thins && passes_over(exam->work))
        return false;
    rk_rig rig = {0};
    bool ran = false;
    rk_status status =
        obstacle ? rk_fail(RK_ERR_UNSUPPORTED, "%s", obstacle) : rk_rig_open(&rig, exam);
    if (status == RK_OK)
        status = carry_out(&rig, &ran);
    if (status != RK_OK)
        leave_out(history->name, history->mangled,
                  status == RK_ERR_CORRUPT ? RK_UNIT_VARIES : RK_UNIT_UNFIT);
    rk_rig_close(&rig);
    return ran;
}

static void check_build(const rk_exam *exam)
{
    char own[RK_BUILD_SIZE];
    rk_exam_build(own);
    if (strcmp(own, exam->build) != 0) {
        rk_describe("the program's libredundancy is %s, but rk's is %s", exam->build, own);
        rk_session_fail();
    }
    if (rk_agent_driver_load() != RK_OK)
        rk_session_fail();
}

bool rk_unit_examine(const rk_exam *exam)
{
    if (!rk_session_take())
        return false;
    check_build(exam);
    if (exam->work->options.flags & RK_CALIBRATING)
        return false;
    pthread_mutex_lock(&lock);
    const bool ran = examine(exam);
    current++;
    pthread_mutex_unlock(&lock);
    return ran;
}

void rk_unit_pass(const char *name, const char *symbol, const char *reason)
{
    if (!rk_session_take())
        return;
    pthread_mutex_lock(&lock);
    rk_describe("%s", reason);
    leave_out(name, symbol, RK_UNIT_UNFIT);
    current++;
    pthread_mutex_unlock(&lock);
}

void rk_units_release(bool context_ends)
{
    pthread_mutex_lock(&lock);
    rk_instrumented_forget();
    if (context_ends)
        rk_rigs_release();
    pthread_mutex_unlock(&lock);
}
