/* What the driver knows of a kernel. */
#ifndef RK_DEVICE_ENTRY_H
#define RK_DEVICE_ENTRY_H

#include <redundancy/kernel.h>
#include <redundancy/status.h>
#include <stdbool.h>

/* A kernel and the layout of its parameters. One allocation: free() it. */
typedef struct rk_entry {
    cudaKernel_t handle;
    /* The kernel as a module of its own, which the entry's owner keeps; or NULL. */
    const char *ptx;
    size_t param_bytes;
    size_t param_count;
    struct {
        uint32_t offset, size;
    } params[];
} rk_entry;

/* What a kernel allows on the current device. The program can change the shared memory limit and
 * the cluster size between launches. */
typedef struct rk_entry_limits {
    unsigned threads;
    unsigned static_shared, dynamic_shared;
    dim3 cluster; /* from __cluster_dims__ or cudaFuncSetAttribute(); zeros for none */
} rk_entry_limits;

/* Counting the parameters takes a call that fails, which compute-sanitizer reports to the user as
 * an error. So give the count wherever it is known. */
rk_status rk_entry_create(cudaKernel_t handle, rk_entry **out);
rk_status rk_entry_create_counted(cudaKernel_t handle, size_t count, rk_entry **out);

/* The same for a handle that may be a function itself. Such an entry serves only for launching. */
struct CUfunc_st;
rk_status rk_entry_create_for(cudaKernel_t handle, struct CUfunc_st *function, rk_entry **out);

/* The mangled name, valid while the kernel is loaded. */
rk_status rk_entry_name(cudaKernel_t handle, const char **name);

/* Whether the driver says that the kernel is loaded into the current context. Asking loads no more
 * than its module. */
bool rk_entry_is_loaded(cudaKernel_t handle, const char *name);

rk_status rk_entry_get_limits(const rk_entry *entry, rk_entry_limits *limits);

/* How many such blocks the whole device holds at once. */
rk_status rk_entry_resident_blocks(const rk_entry *entry, int ordinal, unsigned threads,
                                   unsigned shared_bytes, uint64_t *blocks);

/* Where a variable of the kernel's module lies on the current device. The size is 0 if the driver
 * knows none of that name, as for a constant that the compiler made. */
rk_status rk_entry_global(const rk_entry *entry, const char *name, uint64_t *address, size_t *size);

#endif
