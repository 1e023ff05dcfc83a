/* Under RK_WAY=auto, chooses between windows and the engine for a kernel that has PTX.
 *
 * Windows need no set-up, and cost one replay however short the launches are. But each reads all
 * memory. So a kernel begins in windows, and goes to the engine once they have wasted about as much
 * time on it as setting it up there may take. It reads no clock, and calls no CUDA. */
#ifndef RK_PRELOAD_WINDOWS_HANDOVER_H
#define RK_PRELOAD_WINDOWS_HANDOVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What is known of one kernel. Zero it, and set the first field. */
typedef struct rk_handover {
    bool has_engine; /* The engine may check it. Clear this once it has declined a launch. */

    /* Private. */
    int64_t waste;    /* in nanoseconds, of the windows that it has opened */
    unsigned returns; /* So many times it has come back from the engine. */
} rk_handover;

/* What is known of the process. Zero it. */
typedef struct rk_handovers {
    unsigned lean;   /* For so many more launches, windows are needed anyway. */
    uint64_t streak; /* The engine has had so many launches that one window could have held. */
} rk_handovers;

/* Whether this launch goes to the engine. Call it for every launch. `needs_engine` says that
 * windows would serve the kernel less well, whatever they cost. */
bool rk_handover_is_due(rk_handovers *all, rk_handover *kernel, bool needs_engine,
                        bool window_is_open);

/* Notes a window that the kernel has opened, with times as for rk_budget_learn(). */
void rk_handover_learn(const rk_handovers *all, rk_handover *kernel, size_t launches,
                       int64_t duration, int64_t overhead);

#endif
