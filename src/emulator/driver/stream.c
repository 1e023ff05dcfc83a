/* Streams, the default ones among them, and the order that the legacy stream imposes. */
#include "emulator/driver/stream.h"

#include <pthread.h>
#include <stdlib.h>

#include "emulator/driver/capture.h"
#include "emulator/driver/lock.h"
#include "emulator/driver/memory.h"

uint64_t rk_emu_stream_submissions;

static void finish_stream(void *object)
{
    rk_emu_stream *stream = object;
    rk_emu_list_remove(&stream->context->streams, stream);
    rk_emu_list_clear(&stream->capture_nodes);
    free(stream->capture_edges);
    rk_emu_release(stream->context);
}

rk_emu_stream *rk_emu_stream_create(rk_emu_context *context, rk_emu_stream_role role,
                                    unsigned flags)
{
    rk_emu_stream *stream = rk_emu_object_create(sizeof *stream, finish_stream);
    stream->id = rk_emu_unique_id();
    stream->context = rk_emu_retain(context);
    stream->role = role;
    stream->flags = flags;
    rk_emu_list_add(&context->streams, stream);
    rk_emu_handle_open(stream, RK_EMU_STREAM);
    return stream;
}

CUresult rk_emu_stream_open(rk_emu_context *context, unsigned flags, int priority, CUstream *out)
{
    RK_EMU_REQUIRE(out && flags <= CU_STREAM_NON_BLOCKING);
    rk_emu_stream *stream = rk_emu_stream_create(context, RK_EMU_CREATED_STREAM, flags);
    if (priority < 0)
        stream->priority = priority < RK_EMU_HIGHEST_PRIORITY ? RK_EMU_HIGHEST_PRIORITY : priority;
    *out = stream->object.handle;
    return CUDA_SUCCESS;
}

void rk_emu_stream_destroy(rk_emu_stream *stream)
{
    rk_emu_capture_drop_stream(stream);
    rk_emu_handle_close(stream);
}

static void destroy_own_streams(void *unused)
{
    (void)unused;
    rk_emu_lock();
    rk_emu_stream *stream;
    for (size_t cursor = 0; (stream = rk_emu_handle_next(RK_EMU_STREAM, &cursor));)
        if (stream->thread == rk_emu_thread.id)
            rk_emu_stream_destroy(stream);
    rk_emu_unlock();
}

static rk_emu_stream *own_stream(rk_emu_context *context)
{
    static pthread_key_t at_thread_exit;
    static bool has_key;
    for (size_t i = 0; i < context->streams.count; i++) {
        rk_emu_stream *stream = context->streams.items[i];
        if (stream->thread == rk_emu_thread.id && stream->object.handle)
            return stream;
    }
    if (!has_key)
        has_key = pthread_key_create(&at_thread_exit, destroy_own_streams) == 0;
    if (has_key)
        pthread_setspecific(at_thread_exit, &at_thread_exit);
    rk_emu_stream *stream = rk_emu_stream_create(context, RK_EMU_PER_THREAD_STREAM, 0);
    stream->thread = rk_emu_thread.id;
    return stream;
}

CUresult rk_emu_stream_find(CUstream handle, rk_emu_stream **out)
{
    if (!handle)
        handle = rk_emu_per_thread_call ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
        rk_emu_context *context;
        RK_EMU_TRY(rk_emu_context_find(NULL, &context));
        if (handle == CU_STREAM_PER_THREAD && context->owner != context)
            return RK_EMU_REFUSE(CUDA_ERROR_INVALID_HANDLE,
                                 "a green context has no per-thread stream");
        *out = handle == CU_STREAM_LEGACY ? context->legacy_stream : own_stream(context);
        return CUDA_SUCCESS;
    }
    RK_EMU_FIND(rk_emu_stream, stream, handle, RK_EMU_STREAM, CUDA_ERROR_INVALID_HANDLE);
    if (!stream->context->id)
        return RK_EMU_REFUSE(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the stream's context is destroyed");
    *out = stream;
    return CUDA_SUCCESS;
}

CUresult rk_emu_stream_find_for_work(CUstream handle, rk_emu_stream **out)
{
    RK_EMU_TRY(rk_emu_stream_find(handle, out));
    RK_EMU_TRY((*out)->context->device->fault);
    return rk_emu_capture_admit_work(*out);
}

/* The legacy stream follows every blocking stream of its context, and they follow it. */
static void follow_stream(rk_emu_op *op, const rk_emu_stream *stream)
{
    const rk_emu_context *context = stream->context;
    if (stream->role == RK_EMU_LEGACY_STREAM) {
        for (size_t i = 0; i < context->streams.count; i++) {
            const rk_emu_stream *other = context->streams.items[i];
            if (!(other->flags & CU_STREAM_NON_BLOCKING))
                rk_emu_op_follow(op, other->last);
        }
        return;
    }
    rk_emu_op_follow(op, stream->last);
    if (!(stream->flags & CU_STREAM_NON_BLOCKING))
        rk_emu_op_follow(op, context->legacy_stream->last);
}

void rk_emu_stream_append(rk_emu_stream *stream, rk_emu_op *op)
{
    follow_stream(op, stream);
    op->stream = rk_emu_retain(stream);
    stream->last = op;
    stream->depth++;
    rk_emu_stream_submissions++;
    if (!rk_emu_thread.full_stream && rk_emu_queue_is_full(stream))
        rk_emu_thread.full_stream = rk_emu_retain(stream);
}

CUresult rk_emu_stream_add(rk_emu_stream *stream, rk_emu_work *work)
{
    if (stream->capture)
        return rk_emu_capture_add(stream, work);
    rk_emu_op *op = rk_emu_op_create(stream->context->device, work);
    rk_emu_release(work);
    rk_emu_stream_append(stream, op);
    rk_emu_op_submit(op);
    return CUDA_SUCCESS;
}

CUresult rk_emu_stream_wait(rk_emu_stream *stream)
{
    const rk_emu_device *device = stream->context->device;
    rk_emu_op *end = stream->last;
    if (stream->role == RK_EMU_LEGACY_STREAM) {
        end = rk_emu_op_create(NULL, NULL);
        follow_stream(end, stream);
        rk_emu_op_submit(end);
    }
    rk_emu_queue_wait(end);
    return device->fault;
}

CUresult cuStreamCreate(CUstream *out, unsigned flags)
{
    RK_EMU_ENTER(RK_EMU_IN_CONTEXT);
    return rk_emu_stream_open(rk_emu_context_current(), flags, 0, out);
}

CUresult cuStreamCreateWithPriority(CUstream *out, unsigned flags, int priority)
{
    RK_EMU_ENTER(RK_EMU_IN_CONTEXT);
    return rk_emu_stream_open(rk_emu_context_current(), flags, priority, out);
}

CUresult cuStreamDestroy(CUstream handle)
{
    RK_EMU_ENTER(RK_EMU_RELEASES);
    rk_emu_stream *stream;
    RK_EMU_TRY(rk_emu_stream_find(handle, &stream));
    if (stream->role != RK_EMU_CREATED_STREAM)
        return RK_EMU_REFUSE(CUDA_ERROR_INVALID_HANDLE, "a default stream cannot be destroyed");
    rk_emu_stream_destroy(stream);
    return rk_emu_released();
}

CUresult cuStreamSynchronize(CUstream handle)
{
    RK_EMU_ENTER(RK_EMU_UNSAFE);
    rk_emu_stream *stream;
    RK_EMU_TRY(rk_emu_stream_find_for_work(handle, &stream));
    RK_EMU_TRY(rk_emu_capture_forbid(stream));
    RK_EMU_TRY(rk_emu_stream_wait(stream));
    rk_emu_pools_trim();
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream handle)
{
    RK_EMU_ENTER(RK_EMU_UNSAFE);
    rk_emu_stream *stream;
    RK_EMU_TRY(rk_emu_stream_find_for_work(handle, &stream));
    RK_EMU_TRY(rk_emu_capture_forbid(stream));
    rk_emu_op *busy = stream->last;
    const rk_emu_list *streams = &stream->context->streams;
    for (size_t i = 0; !busy && stream->role == RK_EMU_LEGACY_STREAM && i < streams->count; i++) {
        const rk_emu_stream *other = streams->items[i];
        if (!(other->flags & CU_STREAM_NON_BLOCKING))
            busy = other->last;
    }
    return rk_emu_queue_poll(busy) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void *data)
{
    RK_EMU_ENTER(0);
    rk_emu_stream *stream;
    rk_emu_work *work;
    RK_EMU_TRY(rk_emu_stream_find_for_work(handle, &stream));
    RK_EMU_TRY(rk_emu_work_from_host(function, data, &work));
    return rk_emu_stream_add(stream, work);
}

CUresult cuStreamAddCallback(CUstream handle, CUstreamCallback callback, void *data, unsigned flags)
{
    RK_EMU_ENTER(0);
    RK_EMU_REQUIRE(callback && flags == 0);
    rk_emu_stream *stream;
    RK_EMU_TRY(rk_emu_stream_find_for_work(handle, &stream));
    RK_EMU_TRY(rk_emu_capture_forbid(stream));
    rk_emu_work *work = rk_emu_work_create(CU_GRAPH_NODE_TYPE_HOST, NULL, 0);
    work->host.callback = callback;
    work->host.stream = handle;
    work->host.data = data;
    return rk_emu_stream_add(stream, work);
}

/* For a question about a stream whose answer goes to `answer`. */
static CUresult find_for_query(CUstream handle, const void *answer, rk_emu_stream **out)
{
    RK_EMU_REQUIRE(answer);
    return rk_emu_stream_find(handle, out);
}

static CUgreenCtx green_context_of(const rk_emu_stream *stream)
{
    return stream->context->owner == stream->context ? NULL : stream->context->object.handle;
}

CUresult cuStreamGetId(CUstream handle, unsigned long long *id)
{
    RK_EMU_ENTER(0);
    rk_emu_stream *stream;
    RK_EMU_TRY(find_for_query(handle, id, &stream));
    RK_EMU_TRY(rk_emu_capture_forbid(stream));
    *id = stream->id;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetFlags(CUstream handle, unsigned *flags)
{
    RK_EMU_ENTER(0);
    rk_emu_stream *stream;
    RK_EMU_TRY(find_for_query(handle, flags, &stream));
    *flags = stream->flags;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetPriority(CUstream handle, int *priority)
{
    RK_EMU_ENTER(0);
    rk_emu_stream *stream;
    RK_EMU_TRY(find_for_query(handle, priority, &stream));
    *priority = stream->priority;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetDevice(CUstream handle, CUdevice *device)
{
    RK_EMU_ENTER(0);
    rk_emu_stream *stream;
    RK_EMU_TRY(find_for_query(handle, device, &stream));
    RK_EMU_TRY(rk_emu_capture_forbid(stream));
    *device = stream->context->device->ordinal;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext *context)
{
    RK_EMU_ENTER(0);
    rk_emu_stream *stream;
    RK_EMU_TRY(find_for_query(handle, context, &stream));
    *context = stream->context->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx_v2(CUstream handle, CUcontext *context, CUgreenCtx *green)
{
    RK_EMU_ENTER(0);
    rk_emu_stream *stream;
    RK_EMU_TRY(find_for_query(handle, context, &stream));
    *context = stream->context->owner->object.handle;
    if (green)
        *green = green_context_of(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamGetGreenCtx(CUstream handle, CUgreenCtx *green)
{
    RK_EMU_ENTER(0);
    rk_emu_stream *stream;
    RK_EMU_TRY(find_for_query(handle, green, &stream));
    *green = green_context_of(stream);
    return CUDA_SUCCESS;
}
