/* Decides when the library may load kernels that the work could do without.
 *
 * CUDA may wait for every running kernel when it loads one, and holds up other threads' launches
 * meanwhile. That never ends behind a kernel which spins until the program goes on, and a library
 * cannot ask whether one runs. So in a program that may have one, such loads are made only where
 * CUDA would have loaded too: see docs/schemes/shadow.md. */
#ifndef RK_RUNTIME_WORK_LOADING_H
#define RK_RUNTIME_WORK_LOADING_H

#include "device/device.h"

typedef enum rk_loading {
    RK_LOAD_ANY_TIME,
    RK_LOAD_NOW, /* No later launch can, so this one loads what those may need. */
    RK_LOAD_NOTHING,
} rk_loading;

/* Whether a load could wait for ever, and no tool guards against that. */
bool rk_loading_is_risky(const rk_device *device);

/* Chooses for one unit of work. `is_cold` says that CUDA had not yet loaded one of its kernels. */
rk_loading rk_loading_choose(const rk_device *device, bool is_cold);

#endif
