/* Estimates the GPU time of the program's own launches, and how much of it was checked.
 *
 * Timing costs two events. So of the launches that are many, only some are timed, at random, and
 * each of those stands for the rest. The window's lock is held in every call. */
#ifndef RK_PRELOAD_WINDOWS_GPU_TIME_H
#define RK_PRELOAD_WINDOWS_GPU_TIME_H

#include "preload/windows/study.h"

typedef struct rk_timed_launch {
    CUevent start, end; /* NULL if the launch is not timed */
    CUstream stream;
    rk_account *account;
    unsigned weight;
    /* The launch is these actions of the open window, if they are any. */
    size_t first_action, end_action;
    uint64_t unchecked; /* At most so many of its nanoseconds were not checked. */
} rk_timed_launch;

/* Draws whether to time a launch. */
rk_timed_launch rk_gpu_time_draw(rk_studied *studied, rk_time_kind kind, CUstream stream);

/* Call these just before and just after it, with or without the lock. */
void rk_gpu_time_start(rk_timed_launch *timing);
void rk_gpu_time_stop(rk_timed_launch *timing);

/* Has the time booked when it is known, or drops it. */
void rk_gpu_time_finish(rk_timed_launch *timing, bool counts);

/* Tells what became of the window that has just closed. `checked` has a flag for each action, or is
 * NULL if none was. */
void rk_gpu_time_judge(const rk_action *actions, const bool *checked);

/* Books a kernel's usual time for a launch that the engine has checked, whose own time no event can
 * tell. */
void rk_gpu_time_credit(rk_account *account);

/* Books the times that have arrived. If `all` is set, it drops the others. */
void rk_gpu_time_collect(bool all);

#endif
