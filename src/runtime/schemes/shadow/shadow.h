/* RK_AUTO and RK_DETECT. They run work with its shadow (ptx/passes/shadow/shadow.h) where that can
 * serve and is the quicker way, and else on copies.
 *
 * choose.c decides between the two, and fits the launches. estimate.c makes the first guess at
 * which is quicker. lower.c turns the rounds of kernels/shadow.h into launches. */
#ifndef RK_RUNTIME_SCHEMES_SHADOW_SHADOW_H
#define RK_RUNTIME_SCHEMES_SHADOW_SHADOW_H

#include "kernels/shadow.h"
#include "runtime/queue/lower.h"

extern const rk_scheme_ops rk_shadow_ops;

/* A launch that has been fitted to run with its shadow. */
typedef struct rk_shadow_launch {
    const rk_entry *entry; /* the variant's, valid until the work has been queued */
    rk_shape plain;
    uint32_t chunk_blocks, chunks;
    uint32_t blocks_per_sm; /* So many of the variant's fit on an SM. */
    bool ordered;           /* See rk_shadow_order. */
} rk_shadow_launch;

/* The scheme's struct for each launch. */
typedef struct rk_shadow_step {
    rk_loads loads;
    uint64_t rereading; /* It is likely to read a buffer through these pointers, as in rk_loads. */
    rk_buffer_set counted; /* Its atomics on integers may go to these buffers. */
    bool mixes;            /* So may its other writes. */
    bool apart;            /* It is proved to read nothing that it writes. */
    bool lists;            /* See rk_shadow_entry. */
    rk_shadow_launch launch;
} rk_shadow_step;

/* The scheme's struct for the work. Slot 1 begins with an rk_shadow_scratch. */
typedef struct rk_shadow_work {
    bool refused; /* It runs on copies, and not just for now. */
    rk_shadow_seating seating;
    size_t range_count;
    rk_shadow_range ranges[RK_SHADOW_MOST_RANGES];
    size_t
        saved_at[RK_SHADOW_MOST_RANGES]; /* Each range's checkpoint lies this far into the slot. */
    rk_shadow_launch move;
    uint32_t end_block[RK_SHADOW_MOST_RANGES]; /* as in rk_shadow_moved */
} rk_shadow_work;

/* For work of launches alone, whose ranges have been found. Its shadow `saves` a checkpoint. */
rk_entrant rk_shadow_estimate(const rk_work *work, bool saves);

/* The scheme's `lower_op`. */
rk_status rk_shadow_lower_op(const rk_lowering *l, const rk_op *op);

#endif
