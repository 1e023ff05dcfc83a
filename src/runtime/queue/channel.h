/* A channel carries verdicts from one stream of work to the host, so that no launch waits for one.
 * The device numbers its records and writes them to a ring in pinned memory; the host keeps a
 * ticket for each number that it expects.
 *
 * A direct unit (plan.h) has no record. Its kernels write their signals to a second ring.
 *
 * An event follows each unit, since its stream may be destroyed at any time. The legacy stream
 * cannot be, so there a direct unit defers its event until somebody needs it. */
#ifndef RK_RUNTIME_QUEUE_CHANNEL_H
#define RK_RUNTIME_QUEUE_CHANNEL_H

#include "device/memory.h"
#include "runtime/queue/lower.h"
#include "runtime/verdict/verdict.h"

#include <sys/types.h>

enum {
    RK_RING = 1024
};

/* One thread at a time sends, from rk_channel_begin() to rk_channel_expect() or _abandon(). Any
 * thread may collect at any time. */
typedef struct rk_channel {
    rk_device *device;
    /* This follows all the work that there are tickets for, unless `event_deferred`. */
    cudaEvent_t done;
    cudaStream_t follower; /* of the legacy stream, made before any event is deferred */
    uint64_t state;        /* the address of its rk_state on the device */
    rk_mailbox mailbox;
    atomic_bool dirty; /* the state on the device is not known to be that between two units */

    pthread_mutex_t lock;
    bool event_deferred;
    bool closing;          /* The lookout is to leave. */
    pid_t lookout;         /* The process in which one runs, or 0. A forked child has none. */
    uint64_t oldest, next; /* tickets are held for the numbers in [oldest, next) */
    uint64_t oldest_record, next_record; /* the device's numbers for those that are not direct */
    rk_ticket tickets[RK_RING];
} rk_channel;

/* Opens a zeroed channel. Destroy it even if this fails. */
rk_status rk_channel_open(rk_channel *channel, rk_device *device);
void rk_channel_destroy(rk_channel *channel, bool device_gone);

/* Makes it ready for one more unit, and fills in its part of `memory` and the script. `spare` is
 * an idle stream. Waits only if RK_RING verdicts are outstanding. */
rk_status rk_channel_begin(rk_channel *channel, cudaStream_t spare, rk_run_memory *memory,
                           rk_script *script);

/* A direct unit needs this too, after rk_channel_begin(). */
void rk_channel_begin_direct(rk_channel *channel, rk_run_memory *memory);

/* Keeps the ticket of a unit that has been queued on the stream. Its verdict will be booked,
 * whatever happens. */
void rk_channel_expect(rk_channel *channel, const rk_ticket *ticket, const rk_stream *stream);

/* For an examiner: the outcome that would be booked for the unit that has been begun, if it were
 * expected now. RK_OUTCOME_UNPROVEN if no verdict has come. */
rk_outcome rk_channel_peek(const rk_channel *channel, const rk_ticket *ticket);
rk_caught rk_channel_peek_caught(const rk_channel *channel, const rk_ticket *ticket);
size_t rk_channel_mail_size(void);

/* Puts back what a run of the oldest unit and a peek read, from an earlier copy of the mailbox. */
void rk_channel_rewind(const rk_channel *channel, const void *earlier);

/* Gives up a unit that was not queued whole. The part that was queued must have ended. */
void rk_channel_abandon(rk_channel *channel);

/* Records the completion event that was deferred on the legacy stream, if any, so that later work
 * there holds up no verdict. This and the next two need the capture mode relaxed. */
rk_status rk_channel_record_event(rk_channel *channel);

/* Make a stream, or the host, wait for all the units so far. */
rk_status rk_channel_precede(rk_channel *channel, cudaStream_t stream);
rk_status rk_channel_wait(rk_channel *channel);

/* Books the verdicts that have arrived. Returns whether none is outstanding. Calls no CUDA. */
bool rk_channel_collect(rk_channel *channel);

/* The same, but asks CUDA whether a last, direct unit has ended. The capture mode is relaxed. */
bool rk_channel_poll(rk_channel *channel);

/* Books the alarms of prompt units, even of those that still run. Returns whether any other such
 * unit may still raise one. The caller holds the lock. */
bool rk_channel_book_alarms(rk_channel *channel);

/* Waits for the ledger's verdicts, or for all if it is NULL, and books them. */
void rk_channel_settle(rk_channel *channel, const rk_ledger *ledger);

/* Polls, and books the verdicts as lost that waiting would not bring. Never waits. */
void rk_channel_settle_ended(rk_channel *channel);

#endif
