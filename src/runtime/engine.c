/* The stages that every unit of work goes through; protect() lists them. What a scheme does
 * differently at a stage is in its table of operations (work/scheme_ops.h). */
#include "runtime/engine.h"

#include "base/clock.h"
#include "runtime/examiner.h"
#include "runtime/probe/audit.h"
#include "runtime/probe/diagnose.h"
#include "runtime/queue/capture.h"
#include "runtime/scheme_table.h"
#include "runtime/verdict/telemetry.h"
#include "runtime/wait.h"
#include "runtime/work/fill_hash.h"
#include "runtime/work/pointers.h"
#include "runtime/work/supervisor.h"
#include "settings/settings.h"

#include <inttypes.h>

rk_status rk_engine_device(rk_device **device)
{
    const rk_settings *settings = NULL;
    const rk_status status = rk_device_current(device);
    rk_wait_at_exit();
    RK_TRY(rk_settings_get(&settings));
    return status;
}

rk_status rk_engine_choose(rk_work *work)
{
    rk_history *history = work->origin.history;
    /* A mismatch suspends sampling, so the sampler needs the verdicts that have arrived. */
    if (history->awaited && history->samples)
        rk_workspaces_collect();
    const bool always = work->stream.capturing || (work->options.flags & RK_CALIBRATING);
    const rk_scheme scheme =
        rk_history_choose(history, work->options.scheme, work->options.sample, always);
    return rk_scheme_attach(work, scheme, NULL);
}

/* Refuses work whose check would prove nothing, and drops the audits that it has passed before. */
static rk_status check_request(rk_work *work, const rk_settings **settings)
{
    RK_TRY(rk_work_check_outputs(work));
    RK_TRY(rk_settings_get(settings));
    if (!work->ops->compares_buffers)
        return RK_OK;
    RK_TRY(rk_pointers_finish(work));
    return rk_audit_prune(work, (*settings)->audit);
}

/* Loads the library's own kernels, the first time. */
static rk_status prepare_device(rk_caller *caller, const rk_work *work)
{
    RK_TRY(rk_caller_relax(caller));
    return rk_device_equip(work->origin.device);
}

static rk_status make_plan(rk_work *work, rk_plan *plan)
{
    rk_work_drop_shadow(work);
    if (work->ops->choose_way)
        work->ops->choose_way(work);
    const bool needs_all_kernels = !work->shadowed || work->examined;
    if (needs_all_kernels && !work->origin.device->equipped && !rk_supervisor_allows_wait())
        return rk_fail(RK_ERR_UNSUPPORTED, "loading the kernels for copies might wait for ever");
    if (needs_all_kernels)
        RK_TRY(rk_device_equip(work->origin.device));
    if (!work->shadowed && work->ops->finish)
        work->ops->finish(work);
    return rk_plan_make(work->origin.scheme, &work->demands, plan);
}

/* Makes the ticket by which the verdict will be booked, and decides whether the copies of
 * write-only buffers are poisoned. */
static rk_ticket ticket_for(const rk_caller *caller, const rk_work *work, const rk_plan *plan,
                            rk_run_memory *memory)
{
    /* Two copies that could agree in bytes that neither writes would outvote the plain launch. */
    const uint64_t fill_hash = work->write_only && !plan->replay ? rk_fill_hash(work) : 0;
    memory->poison = fill_hash && (!plan->terms.comparisons ||
                                   !rk_history_fills(work->origin.history, fill_hash));
    /* A signature's alarm is final, and can come long before the kernel's end. */
    const bool signs = rk_scheme_row_of(work->origin.scheme)->signs && !work->stream.capturing;
    const bool at_once = work->options.flags & RK_ALARM_AT_ONCE;
    memory->prompt = signs && plan->direct && !work->held && !rk_examiner_get() &&
                     (at_once || !rk_telemetry_calls_back());
    rk_ticket ticket = {.origin = work->origin,
                        .ledger = caller->ledger,
                        .terms = plan->terms,
                        .launches = work->launches,
                        .fill_hash = memory->poison ? fill_hash : 0,
                        .fallback = plan->fallback != NULL,
                        .direct = plan->direct,
                        .prompt = memory->prompt,
                        .at_once = at_once,
                        .launched_ns = signs ? rk_nanoseconds_now() : 0,
                        .partial = work->partial,
                        .spared = work->spared,
                        .vacant = work->vacant,
                        .shadowed = work->shadowed,
                        .contested = work->contested,
                        .entrant = work->entrant,
                        .held = work->held};
    ticket.terms.stamp += plan->direct ? memory->stamp : 0;
    ticket.origin.file = rk_intern(work->origin.file);
    return ticket;
}

/* Logs why the work ran in a weaker or slower way than its scheme's own. */
static void report_fallback(const rk_work *work, const rk_plan *plan)
{
    if (plan->fallback)
        rk_verdict_fallback(&work->origin, plan);
    else if (work->ops->compares_buffers && work->demands.replay && !work->shadowed)
        rk_verdict_replayed(&work->origin, work->demands.replay);
}

/* The work may be right, with a workspace that one kernel both sets up and uses, so this is no
 * error. */
static void report_state(const rk_caller *caller, const rk_work *work, uint64_t state)
{
    rk_history *history = work->origin.history;
    rk_verdict_skipped(&work->origin, caller->ledger, work->launches);
    if (atomic_exchange(&history->told_of_state, true))
        return;
    rk_log(RK_LOG_WARNING,
           "%s: the graph runs this callback once, unchecked, because it may update the memory at "
           "0x%" PRIx64 ", outside the declared buffers: add that as in-out or scratch",
           history->name, state);
}

/* Adds the work to the graph that its stream is capturing. */
static rk_status add_to_capture(rk_caller *caller, const rk_work *work, const rk_plan *plan)
{
    rk_run_memory memory = {0};
    const rk_ticket ticket = ticket_for(caller, work, plan, &memory);
    if (rk_examiner_get())
        (void)rk_examine((rk_exam){.work = work});
    rk_mark *mark = NULL;
    RK_TRY(rk_mark_open(&caller->marks, work, &mark));
    uint64_t state = 0;
    RK_TRY(
        rk_mark_close(mark, rk_capture_add(work, plan, &ticket, &memory, &caller->script, &state)));
    if (state)
        report_state(caller, work, state);
    else
        report_fallback(work, plan);
    return RK_OK;
}

/* Returns `status`. After a failure it first waits for whatever was queued, which must end before
 * the workspace serves other work. */
static rk_status return_workspace(const rk_probe *probe, rk_status status)
{
    if (status != RK_OK) {
        rk_lanes_drain(&probe->workspace->lanes, probe->work->stream.handle);
        rk_channel_abandon(&probe->workspace->channel);
    }
    rk_workspace_return(probe->workspace);
    return status;
}

/* Takes a workspace into `probe`, and begins a unit on its channel. Unless this fails, the caller
 * must call return_workspace(). */
static rk_status take_workspace(rk_caller *caller, rk_work *work, rk_home slot2, rk_probe *probe)
{
    *probe = (rk_probe){work, .script = &caller->script};
    rk_status status =
        rk_workspace_take(work, slot2, caller->ledger, &probe->workspace, &probe->memory);
    if (status == RK_ERR_NOMEM && rk_captures_reap())
        status = rk_workspace_take(work, slot2, caller->ledger, &probe->workspace, &probe->memory);
    RK_TRY(status);
    cudaStream_t spare = NULL;
    status = rk_lanes_stream(&probe->workspace->lanes, work->origin.device, RK_LANE_SIDE1, &spare);
    if (status == RK_OK)
        status = rk_channel_begin(&probe->workspace->channel, spare, &probe->memory, probe->script);
    return status == RK_OK ? RK_OK : return_workspace(probe, status);
}

/* What trial runs must find out about the work before it is queued. */
typedef struct questions {
    bool any;
    bool thorough;  /* RK_AUDIT is set. */
    bool diagnoses; /* An earlier launch mismatched, and the cause is unknown. */
    bool corrected; /* That mismatch was corrected. */
} questions;

static bool needs_trial_runs(const rk_work *work, questions asked)
{
    return asked.thorough || work->audits || rk_work_calibrates(work) ||
           (work->watched && !rk_audit_can_watch_plan(work));
}

static questions questions_for(const rk_work *work, const rk_settings *settings)
{
    /* Trial runs repeat the work, which is safe only if it has declared all that it writes. */
    if (!work->ops->compares_buffers || work->stream.capturing)
        return (questions){0};
    questions asked = {.thorough = settings->audit};
    asked.diagnoses =
        settings->diagnose &&
        rk_history_take_suspicion(work->origin.history, work->origin.step, &asked.corrected) &&
        rk_supervisor_allows_wait();
    asked.any = asked.diagnoses || needs_trial_runs(work, asked);
    return asked;
}

/* Unless this fails, it leaves the buffers as they were. */
static rk_status end_probes(const rk_caller *caller, rk_work *work, rk_probe *probe)
{
    const rk_status status = rk_probe_end(probe);
    work->started = probe->ran;
    if (status == RK_OK || !probe->ran)
        return status;

    rk_verdict_skipped(&work->origin, caller->ledger, work->launches);
    if (status == RK_ERR_UNDECLARED || status == RK_ERR_UNSUPPORTED || status == RK_ERR_INVALID)
        return rk_fail(RK_ERR_AUDIT, "%s; an audit ran the work once, unchecked, to find that out",
                       rk_last_error());
    return status;
}

/* Answers the questions, and plans again with what was learnt. */
static rk_status run_probes(rk_caller *caller, rk_work *work, rk_probe *probe, questions asked,
                            rk_plan *plan)
{
    rk_probe_begin(probe);
    if (work->audits || work->watched || asked.thorough)
        rk_audit(work, probe, asked.thorough);
    if (asked.diagnoses) {
        const rk_diagnosis diagnosis = rk_diagnose(work, probe, asked.corrected);
        if (probe->status == RK_OK)
            rk_verdict_diagnosed(&work->origin, diagnosis);
    }
    if (rk_work_calibrates(work))
        work->ops->calibrate(work, probe);
    RK_TRY(end_probes(caller, work, probe));
    return rk_plan_make(work->origin.scheme, &work->demands, plan);
}

/* Some of a plan's commands, and where they are queued. */
typedef struct portion {
    const rk_work *work;
    const rk_plan *plan;
    rk_workspace *workspace;
    rk_script script;
} portion;

static rk_status queue_portion(portion *part)
{
    const rk_device *device = part->work->origin.device;
    rk_workspace *workspace = part->workspace;
    cudaStream_t stream = part->work->stream.handle;
    return part->plan->graph ? rk_graphs_launch(&workspace->graphs, &workspace->lanes, device,
                                                &part->script, stream)
                             : rk_lanes_play(&workspace->lanes, device, &part->script, stream);
}

/* A first run may end on another lane than the caller's stream. */
static rk_status run_portion(void *user)
{
    portion *part = user;
    const rk_status status = queue_portion(part);
    rk_lanes_drain(&part->workspace->lanes, part->work->stream.handle);
    return status;
}

/* Makes the first run of `rest`, and takes it off that. */
static rk_status watch_first_run(const rk_caller *caller, rk_work *work, rk_probe *probe,
                                 portion *rest)
{
    const size_t middle = rk_lower_first_run_end(work, &rest->script);
    portion first = *rest;
    first.script = rk_script_part(&rest->script, 0, middle);
    rk_script trials = {0};
    probe->script = &trials;
    rk_audit_watch_plan(probe, run_portion, &first);
    work->started = true;
    const rk_status status = probe->status == RK_OK ? RK_OK : end_probes(caller, work, probe);
    rest->script = rk_script_part(&rest->script, middle, rest->script.commands.count);
    probe->script = NULL;
    rk_script_free(&trials);
    return status;
}

/* Lowers the plan to a script, queues that, and tells the channel to expect a verdict. */
static rk_status enqueue(rk_caller *caller, rk_work *work, rk_plan *plan, rk_probe *probe,
                         rk_run_memory *memory, bool watches)
{
    rk_workspace *workspace = probe->workspace;
    rk_script *script = &caller->script;
    const rk_ticket ticket = ticket_for(caller, work, plan, memory);
    RK_TRY(rk_lower(plan, work, memory, script));
    work->started = !plan->graph || work->region; /* A launch's graph runs whole, or not at all. */
    if (!rk_examiner_get() ||
        !rk_examine((rk_exam){"", work, plan, script, workspace, .ticket = &ticket})) {
        portion rest = {work, plan, workspace, *script};
        if (watches)
            RK_TRY(watch_first_run(caller, work, probe, &rest));
        RK_TRY(queue_portion(&rest));
    }
    rk_channel_expect(&workspace->channel, &ticket, &work->stream);
    return RK_OK;
}

static rk_status add_to_stream(rk_caller *caller, rk_work *work, rk_plan *plan, questions asked)
{
    /* A probe saves the buffers in slot 2, even if the plan has no use for that slot. */
    const bool probes = asked.any || work->watched;
    const rk_home slot2 = probes && plan->slot2 == RK_HOME_NONE ? RK_HOME_HOST : plan->slot2;
    rk_probe probe;
    RK_TRY(take_workspace(caller, work, slot2, &probe));
    if (plan->direct)
        rk_channel_begin_direct(&probe.workspace->channel, &probe.memory);
    rk_run_memory memory = probe.memory;
    rk_status status = asked.any ? run_probes(caller, work, &probe, asked, plan) : RK_OK;
    if (status == RK_OK)
        status = enqueue(caller, work, plan, &probe, &memory, work->watched && !asked.any);
    status = return_workspace(&probe, status);
    /* A watch in doubt lets one run stand, which has been booked as skipped. */
    return probe.status == RK_PENDING ? RK_OK : status;
}

static bool only_diagnoses(const rk_work *work, questions asked)
{
    return asked.diagnoses && !needs_trial_runs(work, asked);
}

/* A diagnosis compares bytes. It would put a fault that a shadow has caught down to float atomics.
 */
static bool needs_its_shadow(const rk_work *work)
{
    return work->features & RK_USES_FLOAT_ATOMICS;
}

static rk_status plan_and_add(rk_caller *caller, rk_work *work, questions asked)
{
    rk_plan plan;
    work->probed = asked.any && !(only_diagnoses(work, asked) && needs_its_shadow(work));
    work->examined = rk_examiner_get() != NULL;
    RK_TRY(make_plan(work, &plan));
    if (work->shadowed)
        asked = (questions){0};
    else if (work->shadow_only)
        return RK_PENDING;
    if (work->stream.capturing)
        return add_to_capture(caller, work, &plan);
    RK_TRY(add_to_stream(caller, work, &plan, asked));
    report_fallback(work, &plan);
    return RK_OK;
}

/* Gives up a diagnosis, or copies that were chosen for their speed, or a shadow's checkpoint.
 * Returns false if there is none of these. */
static bool ask_for_less_memory(rk_work *work, questions *asked)
{
    if (only_diagnoses(work, *asked)) {
        *asked = (questions){0};
        return true;
    }
    const bool spares = work->shadowed ? work->demands.shadow.terms.saves && !work->frugal
                                       : work->contested != NULL;
    work->frugal = work->shadowed != NULL;
    work->cramped = true;
    return spares;
}

/* Where later launches may load nothing, any of them may have to run on copies. Making partitions
 * could load kernels of the driver's. */
static rk_status load_first(rk_work *work)
{
    rk_device *device = work->origin.device;
    work->loading = rk_examiner_get() ? RK_LOAD_ANY_TIME : rk_loading_choose(device, work->cold);
    if (work->loading != RK_LOAD_NOW)
        return rk_device_equip_for_shadows(device);
    RK_TRY(rk_device_equip(device));
    if (rk_scheme_row_of(work->origin.scheme)->placement == RK_PLACE_PARTITIONS)
        (void)rk_device_partition(device);
    return RK_OK;
}

static rk_status protect(rk_caller *caller, rk_work *work)
{
    const rk_settings *settings = NULL;
    RK_TRY(check_request(work, &settings));
    RK_TRY(rk_caller_relax(caller));
    RK_TRY(load_first(work));
    questions asked = questions_for(work, settings);
    rk_status status = plan_and_add(caller, work, asked);
    /* While the script is empty and nothing has started, all is as it was. */
    while (status == RK_ERR_NOMEM && !caller->script.commands.count && !work->started &&
           ask_for_less_memory(work, &asked))
        status = plan_and_add(caller, work, asked);
    return status;
}

static rk_status run_unchecked(rk_caller *caller, rk_work *work)
{
    rk_device *device = work->origin.device;
    /* Planted faults, copies and fills are done by the library's own kernels. */
    if (work->faults.count || work->launches < work->steps.count || rk_examiner_get())
        RK_TRY(prepare_device(caller, work));
    rk_plan plan;
    RK_TRY(rk_plan_make(RK_NONE, &work->demands, &plan));
    RK_TRY(rk_lower(&plan, work, &(rk_run_memory){0}, &caller->script));
    rk_mark *mark = NULL;
    RK_TRY(rk_mark_open(&caller->marks, work, &mark));
    rk_status status = RK_OK;
    if (!rk_examiner_get() || !rk_examine((rk_exam){"", work, &plan, .script = &caller->script}))
        status = rk_lanes_play(&(rk_lanes){0}, device, &caller->script, work->stream.handle);
    if (status == RK_OK)
        rk_verdict_skipped(&work->origin, caller->ledger, work->launches);
    return rk_mark_close(mark, status);
}

static rk_status dispatch(rk_caller *caller, rk_work *work)
{
    rk_script_clear(&caller->script);
    /* Verdicts steer later work, which must be the same in every run that is examined. */
    if (rk_examiner_get() && !work->stream.capturing)
        rk_workspaces_settle(NULL);
    /* Checks within kernels need a launch, and a region may have none. */
    if (work->origin.scheme == RK_NONE || (!work->ops->compares_buffers && !work->launches))
        return run_unchecked(caller, work);
    rk_range_push(work->origin.history->name);
    const rk_status status = protect(caller, work);
    rk_range_pop();
    return status;
}

rk_status rk_engine_submit(rk_caller *caller, rk_work *work)
{
    rk_history_announce(work->origin.history, work->stream.handle, false);
    const rk_status status = dispatch(caller, work);
    rk_history_announce(work->origin.history, work->stream.handle, true);
    return status;
}

void rk_engine_poll(void)
{
    rk_workspaces_poll();
}

void rk_engine_record_events(void)
{
    rk_workspaces_record_events();
}

void rk_engine_await(rk_caller *caller)
{
    rk_workspaces_settle(caller->ledger);
}

rk_status rk_engine_explain(rk_caller *caller, rk_work *work, bool corrected,
                            rk_diagnosis *diagnosis)
{
    rk_probe probe;
    const bool exact = work->shadowed && needs_its_shadow(work);
    rk_script_clear(&caller->script);
    rk_work_drop_shadow(work);
    RK_TRY(prepare_device(caller, work));
    RK_TRY(take_workspace(caller, work, RK_HOME_DEVICE, &probe));
    rk_probe_begin(&probe);
    *diagnosis = rk_diagnose(work, &probe, corrected);
    if (exact && diagnosis->cause == RK_CAUSE_NOT_REPRODUCIBLE) {
        *diagnosis = (rk_diagnosis){RK_CAUSE_UNDIAGNOSED,
                                    "its float atomics keep reruns from being compared"};
    }
    return return_workspace(&probe, rk_probe_end(&probe));
}
