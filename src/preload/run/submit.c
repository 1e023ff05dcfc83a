/* Holds a trial for a kernel that has yet to show that it is reproducible. */
#include "preload/run/submit.h"

#include "preload/agent/cuda.h"
#include "preload/run/snapshot.h"
#include "runtime/audit.h"
#include "runtime/diagnose.h"
#include "runtime/quota.h"

#include <stdio.h>

static void drop_snapshot(const rk_request *request, const rk_snapshot *snapshot)
{
    char failure[RK_MESSAGE_SIZE];
    (void)snprintf(failure, sizeof failure, "%s", rk_last_error());
    rk_device *device = request->caller->work.origin.device;
    if (snapshot->address)
        (void)rk_pool_free(device, snapshot->address, snapshot->stream);
    rk_quota_return(device, RK_HOME_DEVICE, rk_snapshot_size(snapshot->footprint));
    rk_describe("%s", failure);
}

/* Unlike a rehearsal's, it is a part of the protection, and counts against the memory limit. */
static rk_status take_snapshot(const rk_request *request, rk_snapshot *snapshot)
{
    rk_device *device = request->caller->work.origin.device;
    const size_t size = rk_snapshot_size(request->footprint);
    *snapshot = (rk_snapshot){request->footprint, .stream = request->options.stream};
    RK_TRY(rk_device_equip(device));
    RK_TRY(rk_workspaces_reserve(device, RK_HOME_DEVICE, size));
    rk_status status = rk_pool_alloc(device, size, snapshot->stream, &snapshot->address);
    if (status == RK_OK)
        status = rk_snapshot_save(snapshot);
    if (status != RK_OK)
        drop_snapshot(request, snapshot);
    return status;
}

/* What has become of this thread's launches since it last asked. */
static void await_verdicts(rk_caller *caller, rk_sheet *sheet)
{
    rk_workspaces_settle(caller->ledger);
    rk_ledger_take(caller->ledger, sheet);
}

/* Reruns the launch, and may leave anything in the buffers. A kernel that stores its own pointers
 * mismatches on copies, which is for an audit to find; all else is for a diagnosis. */
static rk_status examine(rk_request *request, bool *needs_replay)
{
    rk_caller *caller = request->caller;
    rk_work *work = &caller->work;
    rk_probe probe = {work, .script = &caller->script};
    rk_script_clear(probe.script);
    RK_TRY(rk_workspace_take(work, RK_HOME_DEVICE, caller->ledger, &probe.workspace, &probe.room));
    cudaStream_t spare = NULL;
    probe.status =
        rk_lanes_stream(&probe.workspace->lanes, work->origin.device, RK_LANE_SIDE1, &spare);
    if (probe.status == RK_OK)
        probe.status =
            rk_channel_begin(&probe.workspace->channel, spare, &probe.room, probe.script);

    rk_probe_begin(&probe);
    if (!work->demands.replay) {
        const rk_scheme scheme = work->origin.scheme;
        work->origin.scheme = RK_LMKE; /* The question is about copies, not about a grid. */
        work->audits = RK_AUDIT_REDIRECT;
        rk_audit(work, &probe, false);
        work->origin.scheme = scheme;
        *needs_replay = probe.status == RK_OK && work->demands.replay;
    }
    if (!*needs_replay)
        rk_diagnose(&probe);
    const rk_status status = rk_probe_end(&probe);
    rk_lanes_drain(&probe.workspace->lanes, work->stream.handle);
    if (status != RK_OK)
        rk_channel_abandon(&probe.workspace->channel);
    rk_workspace_return(probe.workspace);
    return status;
}

/* Leaves the buffers as the launch left them; or, if it needs replay, as they were before it.
 * Fails only if it cannot: a mismatch that cannot be examined stays undiagnosed. */
static rk_status explain(rk_request *request, const rk_snapshot *before, bool *needs_replay)
{
    rk_snapshot after;
    if (take_snapshot(request, &after) != RK_OK)
        return RK_OK;
    if (rk_snapshot_restore(before) == RK_OK)
        (void)examine(request, needs_replay);
    const rk_status status = rk_snapshot_restore(*needs_replay ? before : &after);
    drop_snapshot(request, &after);
    return status;
}

static rk_fate hold_trial(rk_request *request, rk_account *account, const rk_snapshot *before,
                          bool *again)
{
    rk_sheet sheet;
    await_verdicts(request->caller, &sheet);
    const rk_fate fate = rk_request_submit(request);
    if (fate == RK_FATE_BROKEN && rk_snapshot_restore(before) == RK_OK)
        return RK_FATE_UNTOUCHED;
    if (fate != RK_FATE_PROTECTED)
        return fate;

    await_verdicts(request->caller, &sheet);
    if (!sheet.counts.mismatched)
        return fate;
    /* What lies outside the buffers has no snapshot, so a rerun could not be undone. */
    if (sheet.overran) {
        request->unfit = true;
        rk_describe("it wrote outside its allocation");
        return fate;
    }
    if (explain(request, before, again) != RK_OK)
        return RK_FATE_BROKEN;
    if (*again)
        rk_account_retract(account, &sheet.counts);
    return fate;
}

rk_fate rk_request_try(rk_request *request, rk_account *account)
{
    /* Most refusals come from recording, and are not worth a snapshot. */
    rk_snapshot before;
    if (rk_request_record(request) != RK_OK || take_snapshot(request, &before) != RK_OK)
        return RK_FATE_UNTOUCHED;

    bool again = false;
    rk_fate fate = hold_trial(request, account, &before, &again);
    const rk_scheme scheme = request->caller->work.origin.scheme;
    if (again && fate == RK_FATE_PROTECTED &&
        rk_scheme_row_of(scheme)->placement == RK_PLACE_FUSED) {
        request->unfit = true;
        fate = rk_fail(RK_FATE_UNTOUCHED, "its result depends on its buffers' addresses, which "
                                          "replicas in one launch cannot share");
    } else if (again && fate == RK_FATE_PROTECTED) {
        again = false;
        fate = hold_trial(request, account, &before, &again);
    }
    drop_snapshot(request, &before);
    return fate;
}
