/* Weighs what windows have cost a kernel against what the engine would have. */
#include "preload/windows/handover.h"

enum {
    LEAN_LAUNCHES = 64,
    SET_UP_NS = 50000000,
    ENGINE_LAUNCH_NS = 20000,
    OPENINGS_PER_WINDOW = 3, /* Its scans and copies take so many times as long as its opening. */
    TOLERATED_SHARE = 4,     /* One part in so many of a window's duration is no waste. */
    FIRST_STREAK = 32,
    MOST_RETURNS = 32
};

/* A long run of launches without a wait is what windows are good at. Each return must be earned by
 * a run twice as long, which bounds what a wrong guess costs. */
bool rk_handover_is_due(rk_handovers *all, rk_handover *kernel, bool needs_engine,
                        bool window_is_open)
{
    if (!kernel->has_engine) {
        all->lean = LEAN_LAUNCHES;
        return false;
    }
    if (all->lean) {
        all->lean--;
        return false;
    }
    if (needs_engine)
        return true;
    if (window_is_open || kernel->waste < SET_UP_NS)
        return false;
    if (++all->streak <= (uint64_t)FIRST_STREAK << kernel->returns)
        return true;
    kernel->returns += kernel->returns < MOST_RETURNS;
    kernel->waste = SET_UP_NS - 1;
    all->streak = 0;
    return false;
}

void rk_handover_learn(const rk_handovers *all, rk_handover *kernel, size_t launches,
                       int64_t duration, int64_t overhead)
{
    if (all->lean)
        return;
    kernel->waste += (OPENINGS_PER_WINDOW * overhead) - (ENGINE_LAUNCH_NS * (int64_t)launches) -
                     (duration / TOLERATED_SHARE);
    kernel->waste = kernel->waste > 0 ? kernel->waste : 0;
}
