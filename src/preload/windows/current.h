/* The window that is open. The process has at most one, whatever its GPUs, streams and threads, so
 * that nothing else can touch memory while that one is put back.
 *
 * Every call that queues work either joins the window, under the lock, or is made outside, after
 * the window has been closed and while no other can open. */
#ifndef RK_PRELOAD_WINDOWS_CURRENT_H
#define RK_PRELOAD_WINDOWS_CURRENT_H

#include "preload/windows/outside.h"
#include "preload/windows/reach.h"

/* Takes the window's lock, which all the others need, and relaxes the capture mode.
 */
void rk_current_lock(void);
void rk_current_unlock(void);

/* Work that wants to join a window. */
typedef struct rk_applicant {
    rk_device *device; /* It is current. */
    CUstream stream;
    const rk_sample *sample; /* How to sample, if it may open a window; else NULL. */
    /* Yields a reason against the work, if it can leave that memory. */
    rk_skip (*vet)(void *user, const rk_reach *reach);
    void *user;
} rk_applicant;

/* Gives the recording for the work, of a window that it opens if need be; or yields a reason why
 * there is none. The caller then adds its actions, and queues them through rk_traffic. */
rk_skip rk_current_admit(const rk_applicant *applicant, rk_recording **recording);

/* The latest action of the open window's recording is a launch whose results vary. Call these just
 * before and just after the program's own launch. If the first returns false, the launch cannot be
 * carried, and must run outside. */
bool rk_current_begin_carry(void);
void rk_current_end_carry(void);

/* Whether this launch of the kernel goes to the engine, and not into a window. */
bool rk_current_hands_over(rk_studied *studied, rk_device *device, rk_scheme scheme);

/* Notes a call that would have ended a window. */
void rk_current_note_wait(void);

/* Whether a window is open. */
bool rk_current_is_open(void);

/* Whether its replay would launch that graph. */
bool rk_current_holds_graph(CUgraphExec graph);

/* Gives what may stall in the open window time to end, and returns whether it has. Call it before a
 * call that may wait under the lock. */
bool rk_current_outlast_stalls(void);

/* Waits for the open window's work, if there is any, and checks it. */
void rk_current_close(void);

/* Closes the window, and lets none open until rk_outside_leave(). */
void rk_current_step_outside(void);

/* How much of the current GPU's memory holds copies of pages. */
size_t rk_current_held(void);

/* Frees all that windows hold. None is open. */
void rk_current_release(void);

#endif
