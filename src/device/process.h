/* What the rest of the process does with the GPU, as far as a library can find out unaided. */
#ifndef RK_DEVICE_PROCESS_H
#define RK_DEVICE_PROCESS_H

#include "device/memory.h"

/* Whether the calling thread is the program's only one. Then nothing is queued or freed behind the
 * library's back. It may queue a host function on `idle`, and wait for that. */
bool rk_process_is_alone(cudaStream_t idle);

/* Waits until every stream of the current context is idle. It is for a thread that is alone.
 *
 * Returns RK_PENDING after a second, since work may be waiting for the host, and at once if a
 * blocking stream is being captured. CUDA cannot be asked whether a non-blocking one is, and this
 * wait fails such a capture, so it is a last resort. */
rk_status rk_process_drain(void);

/* It is false if that wait is known to be refused. */
bool rk_process_may_drain(void);

/* Shows `visit` each allocation on the device that the current context can write, and whose address
 * the process holds. CUDA has no list of them, and a search takes many milliseconds. So it searches
 * only if `searches` is set or the device's free memory has shrunk. Otherwise it shows what remains
 * of those that it found before, and those that adjoin them.
 *
 * It is for a thread that is alone: another could free the memory while that is being read. */
rk_status rk_process_allocations(const rk_device *device, bool searches,
                                 rk_status (*visit)(void *user, const rk_allocation *allocation),
                                 void *user);

#endif
