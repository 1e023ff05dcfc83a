/* Protected work inside the caller's CUDA graphs. A graph may be replayed at any time and any
 * number of times, so it owns its copies, and the device keeps running totals of its verdicts. */
#ifndef RK_RUNTIME_QUEUE_CAPTURE_H
#define RK_RUNTIME_QUEUE_CAPTURE_H

#include "runtime/queue/lower.h"
#include "runtime/verdict/verdict.h"

/* Adds the planned work to the capture that its stream is in. `memory` says whether to poison. If a
 * callback turns out to carry state outside the buffers, the work is added once and never checked,
 * and `state` is set to that address. Otherwise it is set to 0. */
rk_status rk_capture_add(const rk_work *work, const rk_plan *plan, const rk_ticket *ticket,
                         rk_run_memory *memory, rk_script *script, uint64_t *state);

/* Waits for the replays launched so far and books them, to every thread; a failure to wait goes
 * to `ledger`. Frees what belonged to graphs that are gone, or whose context is. */
void rk_captures_settle(rk_ledger *ledger);

/* The same for those graphs alone. Returns whether they held any copies. */
bool rk_captures_reap(void);

typedef struct rk_replays {
    bool running; /* Some replay has yet to end. */
    bool unread;  /* One is writing its record, which hides the verdicts on those before it. */
} rk_replays;

/* Books the replays that have ended, as rk_captures_settle() does. Neither waits nor frees. */
rk_replays rk_captures_poll(rk_ledger *ledger);

/* Whether a live graph uses the device's kernels and partitions. */
bool rk_captures_use(const rk_device *device);

#endif
