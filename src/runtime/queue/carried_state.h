/* No audit can run during a capture, but there the nodes that a callback adds can be read. They may
 * show that it carries state from call to call: memory outside the buffers that it reads before it
 * has set it up, and then writes. A second call would apply that write again. */
#ifndef RK_RUNTIME_QUEUE_CARRIED_STATE_H
#define RK_RUNTIME_QUEUE_CARRIED_STATE_H

#include "device/nodes.h"
#include "runtime/work/work.h"

/* `nodes` are those of one run of work that has a callback. `address` is set to where it carries
 * state, or to 0 if none shows. What a kernel without PTX does cannot show. */
rk_status rk_carried_state_find(const rk_work *work, const rk_nodes *nodes, uint64_t *address);

#endif
