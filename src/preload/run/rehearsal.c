/* Copies a launch's footprint away and back, on the launch's own stream. */
#include "preload/run/rehearsal.h"

#include "device/memory.h"
#include "preload/run/snapshot.h"
#include "preload/run/traffic.h"

#include <stdlib.h>

static bool find_footprint(const rk_seen_launch *launch, rk_footprint *footprint)
{
    /* Not the kernel's own: a reason against it is left for the launch to find, and to report. */
    rk_vetting vetting = {.lasting = RK_NOT_SKIPPED};
    rk_request request = {launch, &vetting, .footprint = footprint};
    if (rk_caller_enter(false, &request.caller) != RK_OK)
        return false;
    const rk_skip reason = rk_request_open(&request);
    rk_caller_leave(request.caller);
    free(request.args);
    return reason == RK_NOT_SKIPPED && footprint->complete;
}

static bool transfer(const rk_rehearsal *rehearsal, rk_status (*copy)(const rk_snapshot *snapshot))
{
    const rk_footprint *footprint = &rehearsal->footprint;
    rk_traffic traffic = {rehearsal->stream, footprint->buffers, .write_count = footprint->count};
    if (rk_traffic_begin_guarded(&traffic) != RK_NOT_SKIPPED)
        return false;
    const rk_status status = copy(&(rk_snapshot){footprint, traffic.stream, rehearsal->copy});
    rk_traffic_end(&traffic);
    return status == RK_OK && rk_driver.StreamSynchronize(traffic.stream) == CUDA_SUCCESS;
}

bool rk_rehearsal_begin(const rk_seen_launch *launch, rk_rehearsal *rehearsal)
{
    *rehearsal = (rk_rehearsal){.stream = launch->config.hStream};
    return find_footprint(launch, &rehearsal->footprint) &&
           rk_device_alloc(rk_snapshot_size(&rehearsal->footprint), &rehearsal->copy) == RK_OK &&
           transfer(rehearsal, rk_snapshot_save);
}

bool rk_rehearsal_undo(const rk_rehearsal *rehearsal)
{
    return transfer(rehearsal, rk_snapshot_restore);
}

void rk_rehearsal_end(rk_rehearsal *rehearsal)
{
    rk_device_free(rehearsal->copy);
    rehearsal->copy = 0;
}
