/* Moves a launch's blocks to other SMs, and still leaves it the whole GPU.
 *
 * An idle GPU deals blocks out to its SMs in a fixed order, and begins with those that hold none.
 * So a *decoy* is launched first, with a block on each of the first so many SMs, and the launch is
 * let in while that still runs. The decoy is gone a microsecond later. CUDA promises none of this,
 * so it is tried out first. */
#ifndef RK_WINDOW_SHIFT_H
#define RK_WINDOW_SHIFT_H

#include "window/decoy.h"
#include "window/pager.h"

typedef struct rk_shifter {
    bool works;
    int64_t launch_ns; /* The host takes about so long to queue a launch with its decoy. */

    /* Private. */
    unsigned sms;
    uint64_t random;
    struct CUlib_st *library;
    rk_entry *decoy;
    volatile rk_decoy_words *words;
} rk_shifter;

/* The GPU is idle. Whatever fails only leaves `works` false. */
void rk_shifter_open(rk_shifter *shifter, rk_pager *pager, uint64_t seed);
void rk_shifter_close(rk_shifter *shifter);

/* As rk_launch_plain(), but shifted by a distance that is drawn at random. */
rk_status rk_shifter_launch(rk_shifter *shifter, const rk_entry *entry, const rk_shape *shape,
                            void **arguments, cudaStream_t stream);

/* Whether a launch since the latest call may have missed its decoy. All of them have ended. */
bool rk_shifter_has_missed(rk_shifter *shifter);

#endif
