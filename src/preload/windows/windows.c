/* What each call of the program's means for the open window: it joins it, closes it, or is noted.
 */
#include "preload/windows/windows.h"

#include "device/memory.h"
#include "preload/agent/library.h"
#include "preload/run/traffic.h"
#include "preload/windows/current.h"
#include "preload/windows/gpu_time.h"
#include "preload/windows/launches.h"
#include "runtime/engine.h"
#include "window/machine_code.h"

enum {
    LARGEST_UPLOAD = 1 << 20,
    MOST_UNTRIED = 16
};

typedef CUresult call_maker(const rk_call *call);

/* The program has recorded an event with a time since it last waited. */
static atomic_bool is_timing;

static void on_exposed(const struct rk_loaded_image *image)
{
    rk_device *device = NULL;
    rk_current_lock();
    if (rk_device_current(&device) == RK_OK)
        rk_study_variables(image, device);
    rk_current_unlock();
}

static void on_unloading(const struct rk_loaded_image *image)
{
    rk_current_lock();
    rk_current_close();
    rk_study_forget(image);
    rk_current_unlock();
}

bool rk_windows_start(void)
{
    static const rk_image_reader reader = {rk_cubin_size, on_exposed, on_unloading};
    const rk_settings *settings = NULL;
    if (rk_settings_get(&settings) != RK_OK ||
        (settings->way != RK_WAY_WINDOW && settings->way != RK_WAY_AUTO))
        return false;
    rk_loaded_set_reader(&reader);
    return true;
}

void rk_windows_pause(void)
{
    rk_current_lock();
    rk_current_step_outside();
    rk_current_unlock();
}

void rk_windows_release(void)
{
    rk_current_lock();
    rk_current_step_outside();
    rk_current_release();
    rk_current_unlock();
}

void rk_windows_resume(void)
{
    rk_outside_leave();
}

void rk_windows_resume_in_doubt(void)
{
    rk_allocations_touch();
    rk_outside_leave();
}

void rk_windows_note_sharing(void)
{
    rk_current_lock();
    rk_current_close();
    rk_allocations_touch();
    rk_current_unlock();
}

/* If a kernel varies, finding that out takes several replays of its whole window. So the window is
 * kept short until the kernel has been through one, unless that would spoil a timing. */
static bool is_due_for_a_try(rk_studied *studied)
{
    return studied && !studied->is_tried && !is_timing && ++studied->untried == MOST_UNTRIED;
}

/* A launch that is captured does not run. It is counted each time that its graph does. */
CUresult rk_windows_launch(const rk_seen_launch *launch, rk_note *note)
{
    if (rk_agent_captures(launch->config.hStream))
        return rk_call_forward(launch->call);
    rk_current_lock();
    if (is_due_for_a_try(note->studied))
        rk_current_close();
    return rk_launch_kernel(launch, note);
}

/* The lock is held, and is let go of. */
static CUresult make_outside(const rk_call *call, call_maker *make)
{
    rk_current_note_wait();
    rk_current_step_outside();
    rk_current_unlock();
    const CUresult result = make(call);
    rk_outside_leave();
    return result;
}

static CUresult launch_graph(const rk_call *call, call_maker *make)
{
    rk_agent_note_launcher();
    rk_graph *graph = rk_graphs_find((CUgraphExec)call->args[call->point->target]);
    return graph ? rk_launch_graph(call, graph) : make_outside(call, make);
}

typedef struct transfer {
    rk_action action;
    const unsigned char *bytes;
} transfer;

static rk_skip vet_transfer(void *user, const rk_reach *reach)
{
    const transfer *t = user;
    return rk_reach_vet(reach, &t->action, t->bytes);
}

/* The driver takes bytes from ordinary host memory during the call, so those can be recorded. It
 * takes them from pinned memory later, when they may be others. Returns false if no window can hold
 * the call. */
static bool read_transfer(const rk_call *call, transfer *t)
{
    const uintptr_t *args = call->args;
    const rk_call_kind kind = call->point->kind;
    if (kind != RK_CALL_COPY) {
        const unsigned width = 1U << (kind - RK_CALL_FILL_8);
        t->action = (rk_action){RK_ACTION_FILL, .to = args[0], .from = (uint32_t)args[1],
                                .size = args[2] * width, .width = width};
        return true;
    }
    rk_allocation source;
    t->action = (rk_action){RK_ACTION_COPY, .to = args[0], .from = args[1], .size = args[2]};
    if (!args[1] || rk_allocation_find(args[1], &source) != RK_OK)
        return false;
    if (source.space != RK_SPACE_UNKNOWN || strstr(call->point->name, "DtoD"))
        return true;
    t->action.kind = RK_ACTION_UPLOAD;
    t->bytes = (const unsigned char *)args[1];
    /* The call may wait for the stream, and must not do so for ever under the lock. */
    return args[2] <= LARGEST_UPLOAD && rk_current_outlast_stalls();
}

static CUresult transfer_memory(const rk_call *call, call_maker *make)
{
    transfer t = {0};
    rk_applicant applicant = {.stream = rk_call_stream(call), .vet = vet_transfer, .user = &t};
    rk_recording *recording = NULL;
    if (!rk_current_is_open() || rk_device_current(&applicant.device) != RK_OK ||
        !read_transfer(call, &t) || rk_current_admit(&applicant, &recording) != RK_NOT_SKIPPED ||
        rk_recording_add(recording, t.action, t.bytes) != RK_OK)
        return make_outside(call, make);
    const CUresult result = make(call);
    if (result != CUDA_SUCCESS)
        rk_recording_cut(recording, recording->actions.count - 1);
    rk_current_unlock();
    return result;
}

static CUresult queue_work(const rk_call *call, call_maker *make)
{
    const rk_call_kind kind = call->point->kind;
    if (rk_agent_captures(rk_call_stream(call)) && call->point->stream != RK_NO_ARGUMENT)
        return rk_call_forward(call);
    rk_current_lock();
    if (kind == RK_CALL_COPY)
        rk_allocations_note_source(call->args[1]);
    if (kind == RK_CALL_LAUNCH_GRAPH)
        return launch_graph(call, make);
    return kind >= RK_CALL_COPY && kind <= RK_CALL_FILL_32 ? transfer_memory(call, make)
                                                           : make_outside(call, make);
}

static rk_skip vet_nothing(void *user, const rk_reach *reach)
{
    (void)user;
    (void)reach;
    return RK_NOT_SKIPPED;
}

/* Libraries time kernels to choose among them, and would choose at random if a checkpoint were
 * taken between their events. So the event that starts a timing opens the window, and is then
 * recorded again. */
static CUresult record_event(const rk_call *call, call_maker *make)
{
    CUevent event = (CUevent)call->args[call->point->target];
    rk_applicant applicant = {.stream = rk_call_stream(call), .vet = vet_nothing};
    const CUresult result = make(call);
    if (result != CUDA_SUCCESS || is_timing || rk_agent_captures(applicant.stream))
        return result;

    float unused = 0;
    rk_recording *recording = NULL;
    rk_current_lock();
    is_timing =
        rk_agent_driver.EventElapsedTime(&unused, event, event) != CUDA_ERROR_INVALID_HANDLE;
    bool opens = is_timing && !rk_current_is_open() && rk_engine_device(&applicant.device) == RK_OK;
    if (opens) {
        const rk_sample sample = rk_settings_choose("", NULL).sample;
        applicant.sample = &sample;
        opens = rk_current_admit(&applicant, &recording) == RK_NOT_SKIPPED;
    }
    rk_current_unlock();
    return opens ? make(call) : result;
}

/* After a wait the program may have a network card read or write the GPU's memory, or may just end.
 */
static CUresult wait_for_work(const rk_call *call, call_maker *make)
{
    const CUresult result = make(call);
    const bool polls = call->point->kind == RK_CALL_POLL;
    if (polls && (result != CUDA_SUCCESS || !rk_traffic_is_idle()))
        return result;
    rk_current_lock();
    is_timing = false;
    rk_current_note_wait();
    rk_current_close();
    rk_gpu_time_collect(false);
    rk_current_unlock();
    return result;
}

static CUresult change_graph(const rk_call *call, call_maker *make)
{
    const rk_call_kind kind = call->point->kind;
    const bool is_update = kind != RK_CALL_INSTANTIATE_GRAPH && kind != RK_CALL_ADD_NODE;
    rk_current_lock();
    if (is_update && rk_current_holds_graph((CUgraphExec)call->args[0]))
        rk_current_close();
    rk_current_unlock();
    const CUresult result = make(call);
    if (result != CUDA_SUCCESS)
        return result;
    rk_current_lock();
    rk_graphs_observe(call);
    rk_current_unlock();
    return result;
}

static rk_listed listing_for(const rk_call *call)
{
    const uintptr_t *args = call->args;
    const rk_call_kind kind = call->point->kind;
    if (kind == RK_CALL_MAP)
        return (rk_listed){RK_LISTED_MAPPING, .span = {args[0], args[1]}};
    const uint64_t address = kind == RK_CALL_REGISTER_HOST ? args[0] : *(const uint64_t *)args[0];
    if (call->point->stream != RK_NO_ARGUMENT)
        return rk_agent_captures(rk_call_stream(call))
                   ? (rk_listed){RK_LISTED_IN_GRAPH, .span = {address, args[1]}}
                   : (rk_listed){RK_LISTED_IN_POOL, .span = {address, args[1]}};
    rk_device *device = NULL;
    return (rk_listed){RK_LISTED_IN_CONTEXT, .span = {address, 0},
                       rk_device_current(&device) == RK_OK ? device : NULL,
                       .is_io = kind == RK_CALL_REGISTER_HOST &&
                                (args[2] & CU_MEMHOSTREGISTER_IOMEMORY)};
}

static CUresult add_memory(const rk_call *call, call_maker *make)
{
    const CUresult result = make(call);
    if (result != CUDA_SUCCESS)
        return result;
    rk_current_lock();
    const rk_listed listed = listing_for(call);
    rk_allocations_add(listed);
    /* A pool's memory exists once its stream has come that far, which the next window waits for. */
    if (listed.kind == RK_LISTED_IN_POOL) {
        rk_traffic traffic = {.stream = rk_call_stream(call)};
        rk_traffic_begin(&traffic);
        rk_traffic_end(&traffic);
    }
    rk_current_unlock();
    return result;
}

static CUresult remove_memory(const rk_call *call, call_maker *make)
{
    const rk_call_kind kind = call->point->kind;
    if (call->point->stream != RK_NO_ARGUMENT && rk_agent_captures(rk_call_stream(call)))
        return rk_call_forward(call);
    const rk_span span = {call->args[0],
                          kind == RK_CALL_UNMAP ? call->args[1] : kind == RK_CALL_FREE};
    rk_current_lock();
    rk_current_step_outside();
    rk_allocations_mark_leaving(span, true);
    rk_current_unlock();
    const CUresult result = make(call);
    rk_allocations_touch();
    /* A thread that is waiting to open a window holds the lock. */
    if (result == CUDA_SUCCESS)
        rk_outside_leave();
    rk_current_lock();
    if (result == CUDA_SUCCESS) {
        rk_allocations_remove_leaving(span);
    } else {
        rk_allocations_mark_leaving(span, false);
        rk_outside_leave();
    }
    if (strstr(call->point->name, "Host"))
        rk_allocations_unlink();
    rk_current_unlock();
    return result;
}

/* Copies of pages are freed when the program needs their room. */
static CUresult tell_free_memory(const rk_call *call)
{
    rk_current_lock();
    const CUresult result = rk_call_forward(call);
    if (result == CUDA_SUCCESS && call->args[0])
        *(size_t *)call->args[0] += rk_current_held();
    rk_current_unlock();
    return result;
}

/* A replay sees to the limit on shared memory itself, and libraries set that before every launch.
 */
static CUresult set_kernel_attribute(const rk_call *call, call_maker *make)
{
    const int attribute = (int)call->args[call->point->target == 0 ? 1 : 0];
    const bool allows_more = attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED &&
                             (int)call->args[call->point->target == 0 ? 2 : 1];
    rk_current_lock();
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && !allows_more &&
        attribute != CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
        return make_outside(call, make);
    const CUresult result = make(call);
    rk_current_unlock();
    return result;
}

CUresult rk_windows_call(const rk_call *call, call_maker *make)
{
    const rk_call_kind kind = call->point->kind;
    if (kind == RK_CALL_INSTANTIATE_GRAPH ||
        (kind >= RK_CALL_UPDATE_GRAPH && kind <= RK_CALL_ADD_NODE))
        return change_graph(call, make);
    if (kind <= RK_CALL_LAUNCH_GRID || kind == RK_CALL_CHANGE_ARRAYS)
        return queue_work(call, make);
    switch (kind) {
    case RK_CALL_SET_KERNEL_ATTRIBUTE:
        return set_kernel_attribute(call, make);
    case RK_CALL_RECORD_EVENT:
        return record_event(call, make);
    case RK_CALL_SYNCHRONIZE:
    case RK_CALL_POLL:
        return wait_for_work(call, make);
    case RK_CALL_ALLOCATE:
    case RK_CALL_ALLOCATE_HOST:
    case RK_CALL_REGISTER_HOST:
    case RK_CALL_IMPORT_MEMORY:
    case RK_CALL_MAP:
        return add_memory(call, make);
    case RK_CALL_FREE:
    case RK_CALL_UNMAP:
    case RK_CALL_SET_ACCESS:
        return remove_memory(call, make);
    case RK_CALL_ASK_FREE_MEMORY:
        return tell_free_memory(call);
    default:
        return make(call);
    }
}
