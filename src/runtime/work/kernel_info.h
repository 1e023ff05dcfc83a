/* What the library has learnt about a kernel: its parameters, what its PTX says, and what audits
 * have found. */
#ifndef RK_RUNTIME_WORK_KERNEL_INFO_H
#define RK_RUNTIME_WORK_KERNEL_INFO_H

#include "device/device.h"
#include "module/extents.h"
#include "module/variant.h"
#include "runtime/work/history.h"

/* What an audit can establish. */
enum rk_audit_bit {
    RK_AUDIT_WRITES = 1 << 0,    /* Kernels whose writes cannot be traced keep to their buffers. */
    RK_AUDIT_CALLBACKS = 1 << 1, /* Callbacks can be called again. */
    /* Shifted left by a layout: the kernel works when multiplied that way. */
    RK_AUDIT_SKE = 1 << 2,
};

typedef struct rk_kernel_info {
    rk_entry *entry;
    rk_history *history;
    const void *stub; /* This and the next two find its PTX: see rk_catalog_visit(). */
    const char *mangled;
    unsigned arch;
    char no_traits[200]; /* If rk_kernel_info_traits() is NULL, this says why. */
    atomic_uint audited; /* Audits have established these rk_audit_bit values. */
    atomic_bool needs_replay;
    atomic_uint vetted_threads; /* A block of so many threads is known to be within its limits. */
    rk_variants variants;
    bool loads_rarely; /* Loading is risky, so its variants are made to serve all sizes of grid. */
    _Atomic uint64_t build; /* The hash of its PTX (rk_kernel_key), or 0 until it is needed. */

    /* The rest is private to kernel_info.c. */
    struct rk_kernel_info *next;
    rk_kernel_traits *traits;
    _Atomic uint64_t met, cold; /* These have a bit for each device. */
    _Atomic(rk_extent_finder *) finder;
} rk_kernel_info;

/* Finds what is known of the kernel, or inspects it. The result is valid until
 * rk_kernel_info_forget(). */
rk_status rk_kernel_info_get(const rk_device *device, const rk_kernel *kernel,
                             rk_kernel_info **info);

/* Whether CUDA had yet to load the kernel when the library met it on the device. It is true just
 * once, and only where loading is risky: see loading.h. */
bool rk_kernel_info_take_cold(rk_kernel_info *info, const rk_device *device);

/* The same as rk_kernel_info_get() for one of the library's own kernels, so that it can be
 * rewritten. */
rk_status rk_kernel_info_of_builtin(const rk_device *device, rk_builtin builtin,
                                    rk_kernel_info **info);

/* Returns NULL if the kernel has no PTX. */
const rk_kernel_traits *rk_kernel_info_traits(const rk_kernel_info *info);

/* Finds the extents of one launch. If some of the kernel's code cannot be read, `finder` is set to
 * NULL and there are none. */
rk_status rk_kernel_info_extents(rk_kernel_info *info, const rk_invocation *invocation,
                                 const rk_extent_finder **finder, rk_extents *extents);

/* Forgets every kernel, since the driver may reuse its handle. They are freed only when nothing
 * pins them. */
void rk_kernel_info_forget(void);

/* An open region calls these, so that the kernels of its steps are not freed. */
void rk_kernel_info_pin(void);
void rk_kernel_info_unpin(void);

#endif
