/* Watching a grid as it runs. A tracer picks clusters as they start, and is told of all that their
 * warps do, in the order in which it happens. The other warps run as fast as ever. */
#ifndef RK_EMULATOR_TRACE_H
#define RK_EMULATOR_TRACE_H

#include "emulator/exec/machine.h"

struct rk_exec_tracer {
    /* A cluster is about to start. To watch it, give each of its warps a nonzero `traced`. */
    void (*start)(rk_cluster *cluster, uint64_t index);

    /* The warp's active lanes are about to run the step before its pc; `mask` passed the guard. */
    void (*step)(rk_warp *warp, const rk_step *step, uint32_t mask);

    /* Within such a step, lanes have entered `callee`, or with NULL a function of CUDA's. */
    void (*call)(rk_warp *warp, const rk_step *step, uint32_t mask, const rk_frame *callee);

    /* Lanes get the results of a shuffle, vote or the like, which may be long after they came to
     * its step. Each result is made from the first operands of the lanes in its `sources`. */
    void (*receive)(rk_warp *warp, const rk_frame *frame, const rk_step *step, uint32_t mask,
                    const uint32_t sources[RK_LANES]);

    /* The grid has run to its end without an error. */
    void (*finish)(const rk_exec_grid *grid);

    void (*destroy)(rk_exec_tracer *tracer);
};

#endif
