/* The device code that the program has loaded, and the way from a launched handle back to it. */
#ifndef RK_PRELOAD_AGENT_LOADED_H
#define RK_PRELOAD_AGENT_LOADED_H

#include "preload/agent/cuda.h"
#include "runtime/work/kernel_info.h"

#include <redundancy/kernel.h>
#include <stdatomic.h>

/* What a CUkernel or CUfunction stands for. It is never freed, so a launch needs no lock on it. */
typedef struct rk_loaded {
    const char *mangled;
    void *_Atomic note; /* for the agent's own use; NULL at first */

    CUfunction handle;             /* It is of either kind. */
    struct rk_loaded_image *image; /* NULL if its loading was not seen */

    /* Private to loaded.c. */
    struct rk_loaded *older;
    CUkernel kernel;   /* NULL for a module's function, until it has been reloaded */
    unsigned ptx_arch; /* for which its PTX has been found to fit, or 0 */
} rk_loaded;

/* A CUlibrary or CUmodule as it was loaded. */
typedef struct rk_image_code {
    const void *data; /* a fatbin, a cubin or PTX text; NULL if there was no memory to keep it */
    size_t size;
    void *handle;
    bool is_module;
} rk_image_code;

/* A tool that reads machine code. It is called with no lock held. */
typedef struct rk_image_reader {
    size_t (*size_of_cubin)(const void *cubin);
    void (*exposed)(
        const struct rk_loaded_image *image); /* The program has a variable's address. */
    void (*unloading)(const struct rk_loaded_image *image); /* NULL if its loading was not seen */
} rk_image_reader;

/* From this call on, images that hold only machine code are kept too. */
void rk_loaded_set_reader(const rk_image_reader *given);

rk_image_code rk_loaded_code(const struct rk_loaded_image *from);

/* Learns from a successful call that loads code, or hands out a handle to some. */
void rk_loaded_observe(const rk_call *call);

/* Whether the library has been given a kernel of this CUlibrary or CUmodule. */
bool rk_loaded_in_use(const void *handle);

/* Drops a CUlibrary or CUmodule that is about to be unloaded. The library has forgotten its
 * kernels. */
void rk_loaded_forget(const void *handle);

/* Finds or makes the record of a handle. Returns NULL if the driver does not know the handle. */
rk_loaded *rk_loaded_find(CUfunction handle);

/* Whether it has PTX for a device of that capability. This loads nothing. */
bool rk_loaded_has_ptx(const rk_loaded *loaded, unsigned arch);

/* The kernel as the library takes it, with its PTX for a device of capability `arch`. A context is
 * current. Fails with RK_ERR_UNSUPPORTED if there is no such PTX.
 *
 * The library needs a CUkernel, and a module's function has none. It gets a reloaded kernel: the
 * same kernel from a second load of the image. That has its own copies of the module's variables.
 */
rk_status rk_loaded_kernel(rk_loaded *loaded, unsigned arch, rk_kernel *kernel, bool *reloaded);

/* Whether rk_loaded_kernel() may have to load code, for which the driver waits until the GPU is
 * idle. */
bool rk_loaded_awaits_reload(const rk_loaded *loaded);

/* Gives a reloaded kernel the attributes that the program has set on the function. Fails if the
 * program has asked for the address of a variable that the kernel uses, and so may have changed it.
 */
rk_status rk_loaded_update_reloaded(const rk_loaded *loaded, rk_kernel_info *kernel, int device);

#endif
