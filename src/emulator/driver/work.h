/* One piece of work, as plain data: a kernel with its arguments, a copy, a host function.
 *
 * Work never changes once it is queued or in a graph. Streams, graphs and launches in flight share
 * it, and an update replaces it, which is why an update cannot disturb an earlier launch. */
#ifndef RK_EMULATOR_DRIVER_WORK_H
#define RK_EMULATOR_DRIVER_WORK_H

#include "emulator/driver/context.h"

typedef struct rk_emu_kernel rk_emu_kernel;
typedef struct rk_emu_allocation rk_emu_allocation;

typedef struct {
    unsigned grid[3];
    unsigned block[3];
    unsigned cluster[3]; /* Zeros if the launch names none. */
    unsigned shared_bytes;
    bool cooperative;
    bool early;         /* It may start while the stream's previous launch still runs. */
    unsigned taken_sms; /* That has blocks on so many SMs, which therefore come last. */
} rk_emu_geometry;

/* One side of a copy, or the target of a fill. */
typedef struct {
    uint64_t address;
    size_t pitch;       /* Bytes from one row to the next. */
    size_t slice_pitch; /* Bytes from one slice to the next. */
    size_t extent;      /* Bytes from the first to past the last. */
    bool pageable;      /* Ordinary host memory, which the driver knows nothing of. */
    bool on_device;
} rk_emu_region;

typedef struct {
    rk_emu_object object;
    CUgraphNodeType type;    /* Streams hold the same kinds of work as graphs. */
    rk_emu_context *context; /* NULL for work that runs nowhere in particular. */
    uint64_t context_id;     /* Differs from the context's once that is destroyed or reset. */
    union {
        struct {
            rk_emu_kernel *kernel; /* Its arguments are the payload. */
            rk_emu_geometry geometry;
            bool packed;     /* They were given as one buffer. */
            void **pointers; /* To them, once a program has asked a node for its parameters. */
        } launch;
        struct {
            rk_emu_region to;
            rk_emu_region from; /* Of a copy. May be staged in the payload. */
            size_t width;       /* In bytes. */
            size_t height;
            size_t depth;
            uint32_t value; /* Of a fill. */
            unsigned value_size;
        } transfer;
        struct {
            CUhostFn function;
            CUstreamCallback callback; /* Instead of the function; runs after a fault too. */
            CUstream stream;
            void *data;
        } host;
        struct {
            CUgraphConditionalHandle handle;
            CUgraphConditionalNodeType type;
        } condition;
        rk_emu_allocation *allocation;
        CUevent event;
    };
    size_t payload_size;
    _Alignas(16) unsigned char payload[];
} rk_emu_work;

rk_emu_work *rk_emu_work_create(CUgraphNodeType type, rk_emu_context *context, size_t payload_size);

/* The calls for one type of node pass their parameters on in the general form. A NULL gives
 * parameters that are refused. */
CUgraphNodeParams rk_emu_params_of_kernel(const CUDA_KERNEL_NODE_PARAMS *params);
CUgraphNodeParams rk_emu_params_of_copy(const CUDA_MEMCPY3D *params, CUcontext context);
CUgraphNodeParams rk_emu_params_of_fill(const CUDA_MEMSET_NODE_PARAMS *params, CUcontext context);
CUgraphNodeParams rk_emu_params_of_host(const CUDA_HOST_NODE_PARAMS *params);
CUgraphNodeParams rk_emu_params_of_event(CUgraphNodeType type, CUevent event);

/* These check their arguments and describe the work; they queue nothing. `replaced` is the work
 * that is being updated, or NULL. A NULL context in the parameters means the current one. */
CUresult rk_emu_work_from_node(const CUgraphNodeParams *params, const rk_emu_work *replaced,
                               rk_emu_work **out);
CUresult rk_emu_work_from_kernel(const CUDA_KERNEL_NODE_PARAMS_v3 *params,
                                 const rk_emu_work *replaced, rk_emu_work **out);
CUresult rk_emu_work_from_copy(const CUDA_MEMCPY_NODE_PARAMS *params, rk_emu_work **out);
CUresult rk_emu_work_from_fill(const CUDA_MEMSET_NODE_PARAMS_v2 *params, rk_emu_work **out);
CUresult rk_emu_work_from_host(CUhostFn function, void *data, rk_emu_work **out);
CUresult rk_emu_work_from_event(CUgraphNodeType type, CUevent event, rk_emu_work **out);
CUresult rk_emu_work_from_allocation(const CUDA_MEM_ALLOC_NODE_PARAMS_v2 *params,
                                     rk_emu_work **out);
CUresult rk_emu_work_from_free(CUdeviceptr address, rk_emu_work **out);
/* A kernel's work with one launch attribute changed. */
CUresult rk_emu_work_with_attribute(const rk_emu_work *work, CUlaunchAttributeID id,
                                    const CUlaunchAttributeValue *value, rk_emu_work **out);

/* Carries out a copy or a fill. */
void rk_emu_work_transfer(const rk_emu_work *work);

#endif
