/* Streams and events: the calls that say what follows what. */
#ifndef RK_EMULATOR_DRIVER_STREAM_H
#define RK_EMULATOR_DRIVER_STREAM_H

#include "emulator/driver/queue.h"

typedef struct rk_emu_capture rk_emu_capture;

typedef enum {
    RK_EMU_CREATED_STREAM,
    RK_EMU_LEGACY_STREAM,
    RK_EMU_PER_THREAD_STREAM,
} rk_emu_stream_role;

struct rk_emu_stream {
    rk_emu_object object;
    uint64_t id;
    rk_emu_context *context;
    rk_emu_stream_role role;
    uint64_t thread; /* Of a per-thread stream. */
    unsigned flags;
    int priority;
    rk_emu_op *last; /* NULL when it is idle. */
    size_t depth;
    unsigned latest_blocks; /* of its latest launch */
    rk_emu_capture *capture;
    rk_emu_list capture_nodes; /* Handles of the nodes that the next captured one will follow. */
    CUgraphEdgeData *capture_edges; /* Zeros, lent to a program that asks for their edges. */
};

typedef struct {
    rk_emu_object object;
    rk_emu_context *context;
    unsigned flags;
    rk_emu_op *record;   /* NULL if it was never recorded, or last in a capture. */
    uint64_t capture_id; /* Of the capture that last recorded it, or 0. */
    rk_emu_list capture_nodes;
} rk_emu_event;

/* How many operations the host has queued on streams. */
extern uint64_t rk_emu_stream_submissions;

rk_emu_stream *rk_emu_stream_create(rk_emu_context *context, rk_emu_stream_role role,
                                    unsigned flags);
/* Checks a program's arguments and makes it a stream. */
CUresult rk_emu_stream_open(rk_emu_context *context, unsigned flags, int priority, CUstream *out);
void rk_emu_stream_destroy(rk_emu_stream *stream);

/* Resolves a handle, the default ones too. */
CUresult rk_emu_stream_find(CUstream handle, rk_emu_stream **out);
/* The same for a stream about to get work: its device has no fault, and no capture forbids it. */
CUresult rk_emu_stream_find_for_work(CUstream handle, rk_emu_stream **out);

/* Puts `op` at the end of a stream that is not capturing. The caller submits it. */
void rk_emu_stream_append(rk_emu_stream *stream, rk_emu_op *op);
/* Queues or captures `work`, and takes over the caller's reference to it. */
CUresult rk_emu_stream_add(rk_emu_stream *stream, rk_emu_work *work);
/* Waits for a stream that is not capturing. */
CUresult rk_emu_stream_wait(rk_emu_stream *stream);

/* Makes the event stand for `op`. */
void rk_emu_event_set(rk_emu_event *event, rk_emu_op *op);

#endif
