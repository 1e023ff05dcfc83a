/* Goes through the reasons not to protect a launch, and submits it if there is none. */
#include "preload/run/protect.h"

#include "preload/run/axes.h"
#include "preload/run/submit.h"
#include "preload/run/traffic.h"
#include "runtime/engine.h"
#include "runtime/workspace.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* How many of a kernel's first launches are trials. With float atomics, all are. */
enum {
    TRIALS = 2,
    TRIALS_WITH_ATOMICS = 64
};

typedef struct attempt {
    const rk_seen_launch *launch;
    rk_note *note;
    rk_request request;
    rk_footprint *footprint;
    rk_arg *args;
    CUresult result;
    bool ran;
} attempt;

static atomic_bool any_submitted;

/* Hints may be dropped, and so may permission to start early. */
static rk_skip read_attributes(const CUlaunchConfig *config, rk_options *options)
{
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++) {
        const CUlaunchAttribute *attribute = &config->attrs[i];
        switch (attribute->id) {
        case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
            options->flags |= attribute->value.cooperative ? RK_COOPERATIVE : 0;
            break;
        case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
            options->cluster[0] = attribute->value.clusterDim.x;
            options->cluster[1] = attribute->value.clusterDim.y;
            options->cluster[2] = attribute->value.clusterDim.z;
            break;
        case CU_LAUNCH_ATTRIBUTE_IGNORE:
        case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
        case CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY:
        case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
        case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
        case CU_LAUNCH_ATTRIBUTE_PRIORITY:
        case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
            break;
        default:
            return rk_skip_for(RK_SKIP_ATTRIBUTE, "CUlaunchAttributeID %d", (int)attribute->id);
        }
    }
    return RK_NOT_SKIPPED;
}

static rk_skip for_good(rk_note *note, rk_skip reason)
{
    note->lasting = reason;
    return reason;
}

/* What the PTX alone rules out. */
static rk_skip judge_traits(rk_note *note, rk_known *kernel, bool twin)
{
    const unsigned repeated =
        RK_USES_PRINTF | RK_USES_HEAP | RK_USES_CHILD_LAUNCH | RK_USES_SURFACE_WRITE;
    const rk_kernel_traits *traits = rk_known_traits(kernel);
    if (!traits)
        return rk_skip_for(RK_SKIP_NO_PTX, "%s", kernel->no_traits);
    if (traits->features == RK_USES_ANYTHING)
        return rk_skip_for(RK_SKIP_UNKNOWN_WRITES, "some of its code cannot be read");
    note->stalls = (traits->features & RK_USES_BLOCK_WAIT) != 0;
    if (traits->features & repeated)
        return rk_skip_for(RK_SKIP_SIDE_EFFECTS, "%s", "");
    /* A replica would wait for ever on its copy of a flag, or take a message meant for another. */
    if (traits->features & RK_USES_BLOCK_WAIT)
        return rk_skip_for(RK_SKIP_WAITS, "%s", "");
    if (traits->indirect & RK_ACCESS_WRITE)
        return rk_skip_for(RK_SKIP_UNKNOWN_WRITES, "it writes through pointers that it loads");
    if (traits->unsure & RK_ACCESS_WRITE)
        return rk_skip_for(RK_SKIP_UNKNOWN_WRITES, "`rk analyze` shows what cannot be traced");
    if (twin && traits->global_count)
        return rk_skip_for(RK_SKIP_REFUSED, "it uses variables of a module from cuModuleLoad");
    note->racing_axes = rk_axes_racing(kernel);
    note->judged = true;
    return RK_NOT_SKIPPED;
}

static rk_skip find_kernel(attempt *a, rk_device *device)
{
    rk_request *request = &a->request;
    rk_loaded *loaded = a->launch->loaded;
    bool twin = false;
    const rk_status status =
        rk_loaded_kernel(loaded, device->arch, &request->invocation.kernel, &twin);
    if (status != RK_OK)
        return status == RK_ERR_UNSUPPORTED ? for_good(a->note, RK_SKIP_NO_PTX) : RK_SKIP_REFUSED;
    if (rk_known_get(device, &request->invocation.kernel, &request->kernel) != RK_OK ||
        (twin && rk_loaded_update_twin(loaded, device->ordinal) != RK_OK))
        return RK_SKIP_REFUSED;
    const rk_skip reason =
        a->note->judged ? RK_NOT_SKIPPED : judge_traits(a->note, request->kernel, twin);
    return reason == RK_NOT_SKIPPED ? reason : for_good(a->note, reason);
}

static rk_status read_launch(attempt *a)
{
    const CUlaunchConfig *config = &a->launch->config;
    const rk_entry *entry = a->request.kernel->entry;
    a->args = calloc(entry->param_count + 1, sizeof *a->args);
    if (!a->args)
        return rk_fail(RK_ERR_NOMEM, "no memory for its arguments");
    a->request.invocation =
        rk_invocation_of(rk_site_at(program_invocation_short_name, 0), a->request.invocation.kernel,
                         rk_dim3(config->gridDimX, config->gridDimY, config->gridDimZ),
                         rk_dim3(config->blockDimX, config->blockDimY, config->blockDimZ), 0,
                         a->args, entry->param_count, true);
    return rk_seen_launch_arguments(a->launch, entry, a->args);
}

/* Leaves the caller's work open, with its scheme chosen. */
static rk_skip prepare(attempt *a)
{
    rk_request *request = &a->request;
    rk_work *work = &request->caller->work;
    work->origin = (rk_origin){.file = program_invocation_short_name};
    if (rk_caller_device(&work->origin.device) != RK_OK ||
        rk_caller_relax(request->caller) != RK_OK)
        return RK_SKIP_REFUSED;
    rk_skip reason = find_kernel(a, work->origin.device);
    if (reason != RK_NOT_SKIPPED)
        return reason;
    if (read_launch(a) != RK_OK)
        return RK_SKIP_REFUSED;
    reason =
        rk_footprint_find(work->origin.device, request->kernel, &request->invocation, a->footprint);
    if (reason != RK_NOT_SKIPPED)
        return reason;
    if (request->account->varies)
        return rk_skip_for(RK_SKIP_NOT_REPRODUCIBLE, "%s", "");
    const char *index =
        rk_axes_spanned(a->note->racing_axes, request->invocation.grid, request->invocation.block);
    if (index)
        return rk_skip_for(RK_SKIP_NOT_REPRODUCIBLE,
                           "threads that differ only in %s update the same memory", index);

    request->options = rk_options_of(RK_AUTO, a->footprint->buffers, a->footprint->count);
    request->options.flags = a->launch->cooperative ? RK_COOPERATIVE : 0;
    request->options.stream = a->launch->config.hStream;
    request->options.shared_bytes = a->launch->config.sharedMemBytes;
    reason = read_attributes(&a->launch->config, &request->options);
    if (reason != RK_NOT_SKIPPED)
        return reason;

    work->origin.subject = request->kernel->subject;
    if (rk_work_open(work, &request->options, &request->invocation.site) != RK_OK)
        return RK_SKIP_REFUSED;
    rk_engine_choose(work);
    return work->origin.scheme == RK_NONE ? rk_skip_for(RK_SKIP_ASKED, "%s", "") : RK_NOT_SKIPPED;
}

static bool needs_trial(const attempt *a)
{
    const rk_settings *settings = NULL;
    const unsigned features = rk_known_traits(a->request.kernel)->features;
    const unsigned trials = features & RK_USES_ATOMICS ? TRIALS_WITH_ATOMICS : TRIALS;
    return rk_settings_get(&settings) == RK_OK && settings->diagnose &&
           ((features & RK_USES_FLOAT_ATOMICS) || a->note->trials < trials);
}

static rk_skip submit(attempt *a)
{
    rk_traffic traffic = {a->launch->config.hStream, a->footprint->buffers,
                          .write_count = a->footprint->count};
    const rk_skip reason = rk_traffic_begin_guarded(&traffic);
    if (reason != RK_NOT_SKIPPED)
        return rk_skip_for(reason, "%s", "");

    any_submitted = true;
    (void)rk_agent_take_launch_error();
    const bool trial = needs_trial(a);
    const rk_fate fate = trial ? rk_request_try(&a->request) : rk_request_submit(&a->request);
    a->note->trials += trial && fate == RK_FATE_PROTECTED;
    a->ran = fate != RK_FATE_UNTOUCHED;
    /* The host may use the rest of a managed allocation as soon as the launch returns. */
    if (a->ran && a->footprint->managed)
        (void)rk_driver.StreamSynchronize(traffic.stream);
    rk_traffic_end(&traffic);

    if (a->request.unfit) {
        rk_tally_skip(a->request.account->row, for_good(a->note, RK_SKIP_REFUSED), 0,
                      rk_last_error());
    } else if (fate == RK_FATE_BROKEN) {
        a->result = rk_agent_take_launch_error();
        if (a->result == CUDA_SUCCESS) {
            rk_log(RK_LOG_ERROR, "%s: %s", a->request.kernel->subject->name, rk_last_error());
            a->result = rk_driver.StreamSynchronize(traffic.stream);
        }
        a->result = a->result == CUDA_SUCCESS ? CUDA_ERROR_UNKNOWN : a->result;
    }
    return fate == RK_FATE_PROTECTED ? RK_NOT_SKIPPED : RK_SKIP_REFUSED;
}

static rk_skip try_to_protect(attempt *a)
{
    if (rk_caller_enter(false, &a->request.caller) != RK_OK)
        return RK_SKIP_REFUSED;
    rk_skip reason = prepare(a);
    if (reason == RK_NOT_SKIPPED)
        reason = submit(a);
    rk_caller_leave(a->request.caller);
    free(a->args);
    return reason;
}

static CUresult run_untouched(const attempt *a)
{
    const rk_footprint *footprint = a->footprint;
    rk_traffic traffic = {a->launch->config.hStream, footprint->buffers, footprint->count,
                          !footprint->complete, .stalls = a->note->stalls};
    rk_traffic_begin(&traffic);
    const CUresult result = rk_call_forward(a->launch->call);
    rk_traffic_end(&traffic);
    return result;
}

CUresult rk_protect_launch(const rk_seen_launch *launch, rk_note *note)
{
    static _Thread_local rk_footprint footprint; /* too large to clear at every launch */
    footprint.count = footprint.bytes = 0;
    footprint.complete = footprint.managed = false;
    attempt a = {
        launch, note, {.account = note->account, .footprint = &footprint}, .footprint = &footprint};
    rk_tally_row *row = note->account->row;
    char detail[RK_TALLY_DETAIL] = "";

    /* Counted first, so that no verdict is ever ahead of its launch. */
    row->launches++;
    rk_skip reason = rk_traffic_captures(launch->config.hStream) ? RK_SKIP_CAPTURE : note->lasting;
    if (reason == RK_NOT_SKIPPED) {
        reason = try_to_protect(&a);
        if (reason != RK_NOT_SKIPPED && !row->detailed)
            (void)snprintf(detail, sizeof detail, "%s", rk_last_error());
    }
    if (!a.ran)
        a.result =
            reason == RK_SKIP_CAPTURE ? (CUresult)rk_call_forward(launch->call) : run_untouched(&a);

    if (a.result != CUDA_SUCCESS && !a.ran)
        row->launches--;
    else if (reason != RK_NOT_SKIPPED)
        rk_tally_skip(row, reason, 1, detail);
    return a.result;
}

void rk_protect_collect(void)
{
    rk_caller *caller = NULL;
    if (!any_submitted || rk_caller_enter(false, &caller) != RK_OK)
        return;
    rk_workspaces_collect();
    rk_caller_leave(caller);
}
