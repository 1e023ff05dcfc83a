/* Per-thread state, and the lock that lets rk_memory_release() have the library to itself. */
#include "runtime/caller.h"

#include "runtime/settings.h"
#include "runtime/supervisor.h"
#include "runtime/wait.h"

#include <stdlib.h>

static pthread_rwlock_t library = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static pthread_key_t key;
static bool has_key;
static _Thread_local rk_caller *self;

void rk_caller_drop_marks(rk_caller *caller)
{
    for (size_t i = 0; i < caller->marks.count; i++) {
        const rk_mark *mark = &caller->marks.items[i];
        if (mark->event && !rk_device_gone(mark->device))
            rk_event_destroy(mark->event);
    }
    caller->marks.count = 0;
}

static void on_thread_end(void *data)
{
    rk_caller *caller = data;
    rk_caller_drop_marks(caller);
    free(caller->marks.items);
    rk_script_free(&caller->script);
    rk_work_free(&caller->work);
    rk_ledger_release(caller->ledger);
    free(caller);
    self = NULL;
}

static void make_key(void)
{
    has_key = pthread_key_create(&key, on_thread_end) == 0;
}

static rk_caller *create(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    rk_caller *caller = calloc(1, sizeof *caller);
    if (!caller)
        return NULL;
    caller->ledger = rk_ledger_create();
    if (!caller->ledger) {
        free(caller);
        return NULL;
    }
    if (has_key)
        (void)pthread_setspecific(key, caller); /* Failing, it only leaks when the thread ends. */
    return caller;
}

/* With no ledger of its own, the failure goes to everyone's, and so to this thread's later. */
static rk_status refuse(rk_ledger *ledger, rk_status status, const char *message)
{
    rk_ledger_post(ledger, &(rk_posting){{.refused = 1}, status, .message = message});
    return rk_fail(status, "%s", message);
}

rk_status rk_caller_enter(bool alone, rk_caller **caller)
{
    if (!self)
        self = create();
    if (!self)
        return refuse(NULL, RK_ERR_NOMEM, "no memory for a thread's ledger");
    if (self->inside)
        return refuse(self->ledger, RK_ERR_INVALID, "a callback may not call the library");

    if (alone)
        pthread_rwlock_wrlock(&library);
    else
        pthread_rwlock_rdlock(&library);
    self->inside = true;
    if (rk_supervisor_get())
        rk_supervisor_get()->inside(true);
    *caller = self;
    return RK_OK;
}

void rk_caller_leave(rk_caller *caller)
{
    if (caller->relaxed)
        rk_capture_restore(caller->capture_mode);
    caller->relaxed = false;
    caller->inside = false;
    if (rk_supervisor_get())
        rk_supervisor_get()->inside(false);
    pthread_rwlock_unlock(&library);
}

rk_status rk_caller_device(rk_device **device)
{
    const rk_settings *settings = NULL;
    const rk_status status = rk_device_current(device);
    rk_wait_at_exit();
    RK_TRY(rk_settings_get(&settings));
    return status;
}

rk_status rk_caller_relax(rk_caller *caller)
{
    if (caller->relaxed || !rk_devices_exist())
        return RK_OK;
    RK_TRY(rk_capture_relax(&caller->capture_mode));
    caller->relaxed = true;
    return RK_OK;
}

/* The stream's own mark; else one whose work has ended; else NULL. */
static rk_mark *find_mark(rk_caller *caller, const rk_device *device, const rk_stream *stream,
                          bool event)
{
    for (size_t i = 0; i < caller->marks.count; i++) {
        rk_mark *mark = &caller->marks.items[i];
        if (mark->device == device && mark->stream.id == stream->id && !mark->event == !event)
            return mark;
    }
    if (!event || rk_caller_relax(caller) != RK_OK)
        return NULL;
    for (size_t i = 0; i < caller->marks.count; i++) {
        rk_mark *mark = &caller->marks.items[i];
        if (mark->device == device && mark->event && (!mark->pending || rk_event_done(mark->event)))
            return mark;
    }
    return NULL;
}

rk_status rk_caller_mark(rk_caller *caller, rk_device *device, const rk_stream *stream)
{
    const bool event = stream->handle != cudaStreamLegacy && stream->handle != cudaStreamPerThread;
    rk_mark *mark = find_mark(caller, device, stream, event);
    if (!mark) {
        RK_TRY(RK_VECTOR_RESERVE(&caller->marks, 1));
        mark = &caller->marks.items[caller->marks.count];
        *mark = (rk_mark){.device = device};
        if (event)
            RK_TRY(rk_event_create(&mark->event));
        caller->marks.count++;
    }
    mark->stream = *stream;
    mark->pending = true;
    return event ? rk_event_record(mark->event, stream) : RK_OK;
}

static rk_status wait_for(const rk_mark *mark)
{
    if (rk_device_gone(mark->device))
        return RK_OK; /* The program has ended that work itself. */
    RK_TRY(rk_device_enter(mark->device));
    const rk_status status =
        mark->event ? rk_event_wait(mark->event) : rk_stream_wait(mark->stream.handle);
    rk_device_leave();
    return status;
}

rk_status rk_caller_wait_marks(rk_caller *caller)
{
    rk_status worst = RK_OK;
    for (size_t i = 0; i < caller->marks.count; i++) {
        rk_mark *mark = &caller->marks.items[i];
        const rk_status status = mark->pending ? wait_for(mark) : RK_OK;
        worst = status != RK_OK ? status : worst;
        mark->pending = false;
    }
    return worst;
}
