/* Checks that each store of a woven kernel lies in the buffers that a rerun would restore.
 *
 * A store to global memory outside them is still made, since a right run may make it too. But it
 * raises RK_SIGNAL_STRAY, and so no rerun follows that would be taken for a correction. */
#ifndef RK_PTX_PASSES_CHECKS_BOUNDS_H
#define RK_PTX_PASSES_CHECKS_BOUNDS_H

#include <stdbool.h>

struct rk_pass;

/* Needs: a woven kernel, after rk_weave_end(). It gets a second set of a woven kernel's parameters,
 * whose extras are the start and the size of each of `ranges` buffers.
 *
 * Sets `communicates` if one thread's values can reach another but through global memory. */
bool rk_pass_bounds(struct rk_pass *pass, unsigned ranges, bool *communicates);

/* Has no padding: compare it as bytes. */
typedef struct rk_fence_request {
    unsigned ranges;
    unsigned unaligned; /* A store may begin before a buffer and end inside it. */
    unsigned bounded;   /* Only a fault can make the kernel store outside the buffers. */
} rk_fence_request;

/* The same for a kernel that is not woven. One more extra follows: the negative of
 * RK_WOVEN_SIGNALS, so that an SM which misreads its parameters does not store the signal itself
 * astray. Each thread leaves at once unless the 32 bits that the parameter RK_WOVEN_SCRATCH points
 * to are 0. A `bounded` kernel has no such gate, and raises RK_SIGNAL_CHECK instead. */
bool rk_pass_fence(struct rk_pass *pass, const rk_fence_request *request);

#endif
