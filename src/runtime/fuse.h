/* The SKE schemes: all replicas in one launch, on a multiplied grid or block. */
#ifndef RK_RUNTIME_FUSE_H
#define RK_RUNTIME_FUSE_H

#include "runtime/work.h"

/* Refuses a launch that the work's scheme cannot multiply. Passes any under other schemes. */
rk_status rk_fuse_check(const rk_work *work, const rk_step *step, const rk_entry_limits *limits);

/* The multiplied shape, and the argument that tells the helpers about it. `slots` holds the
 * addresses of the slots. */
void rk_fuse(const rk_work *work, const rk_step *step, unsigned layout, unsigned replicas,
             const uint64_t slots[RK_REPLICAS], rk_shape *shape, rk_ske *ske);

#endif
