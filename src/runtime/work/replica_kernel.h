/* The kernel that a replica runs. It is the step's own, unless that has to be rewritten in some of
 * these ways.
 *
 * A *fenced* kernel checks each store against the buffers (ptx/passes/checks/bounds.h), and its
 * replicas run in turn. The first does all that the plain launch does. If it has stored outside the
 * buffers, that cannot be undone, so the others exit at once and the first one's result stands.
 *
 * A kernel whose writes are proved to stay in the buffers can be *fenced against faults*. Its
 * replicas run as they would without that, and a stray store makes the verdict "not corrected".
 *
 * A *redirected* kernel on copies reads those wherever it would read an original
 * (ptx/passes/replica/redirect.h). Otherwise it could index by a stale value, and crash.
 *
 * A kernel that *avoids* keeps off the SMs that its partition shares (ptx/passes/replica/avoid.h).
 */
#ifndef RK_RUNTIME_WORK_REPLICA_KERNEL_H
#define RK_RUNTIME_WORK_REPLICA_KERNEL_H

#include "runtime/work/work.h"

/* These give the step that property, or fail with RK_ERR_UNSUPPORTED if its kernel cannot have it.
 */
rk_status rk_replica_fence(rk_work *work, rk_step *step);
rk_status rk_replica_redirect(const rk_work *work, rk_step *step);
rk_status rk_replica_avoid(const rk_work *work, rk_step *step);

/* The same, for a step that has its other properties. It may also fail with RK_PENDING. */
rk_status rk_replica_fence_faults(const rk_work *work, rk_step *step);

/* Where a replica runs. */
typedef struct rk_replica_place {
    unsigned replica;
    rk_lane lane;
    uint64_t slot;  /* Its copies begin at this address; 0 if it runs in the buffers. */
    uint64_t state; /* The address of the run's rk_state. */
} rk_replica_place;

/* Appends one replica's launch, and sets `params` to its arguments. The caller must fill in the
 * kernel's own. */
rk_status rk_replica_lower(const rk_work *work, const rk_step *step, rk_replica_place place,
                           rk_script *script, unsigned char **params);

#endif
