/* Devices and their contexts. A green context is a context with fewer SMs, whose memory and events
 * are those of its device's primary context. */
#ifndef RK_EMULATOR_DRIVER_CONTEXT_H
#define RK_EMULATOR_DRIVER_CONTEXT_H

#include "emulator/driver/call.h"

/* The limits of compute capability 9.0. */
enum {
    RK_EMU_ARCH = 90,
    RK_EMU_WARP = 32,
    RK_EMU_BLOCK_THREADS = 1024,
    RK_EMU_BLOCK_DEPTH = 64,
    RK_EMU_GRID_HEIGHT = 65535,
    RK_EMU_SM_THREADS = 2048,
    RK_EMU_SM_BLOCKS = 32,
    RK_EMU_SM_SHARED = 228 * 1024,
    RK_EMU_BLOCK_SHARED = 48 * 1024,
    RK_EMU_BLOCK_SHARED_RESERVED = 1024,
    RK_EMU_BLOCK_SHARED_OPT_IN = RK_EMU_SM_SHARED - RK_EMU_BLOCK_SHARED_RESERVED,
    RK_EMU_PORTABLE_CLUSTER = 8,
    RK_EMU_LARGEST_CLUSTER = 16,
    RK_EMU_HIGHEST_PRIORITY = -5,
};

typedef struct rk_emu_context rk_emu_context;
typedef struct rk_emu_stream rk_emu_stream;
typedef struct rk_emu_pool rk_emu_pool;

typedef struct {
    int ordinal;
    rk_emu_context *primary;
    unsigned primary_users;
    CUresult fault; /* Sticks for the rest of the process, through resets too. */
    size_t used_bytes;
    size_t unfinished_ops;
    unsigned peers; /* A bit for each device whose memory this one's kernels may touch. */
    rk_emu_pool *default_pool;
} rk_emu_device;

struct rk_emu_context {
    rk_emu_object object;
    uint64_t id; /* 0 while it is not alive. A primary context gets a new one after each reset. */
    rk_emu_device *device;
    rk_emu_context *owner; /* The primary context for a green one, else itself. */
    unsigned flags;
    uint16_t sms[RK_EMU_MAX_SMS];
    unsigned sm_count;
    unsigned largest_cluster;
    rk_emu_stream *legacy_stream;
    rk_emu_list streams; /* Not counted references; with destroyed streams that still have work. */
    size_t limits[CU_LIMIT_PERSISTING_L2_CACHE_SIZE + 1];
    CUfunc_cache cache_preference;
};

void rk_emu_devices_create(void);
CUresult rk_emu_device_find(CUdevice ordinal, rk_emu_device **out);

/* A context with a handle and all of the device's SMs, not yet alive. */
rk_emu_context *rk_emu_context_create(rk_emu_device *device);
void rk_emu_context_start(rk_emu_context *context);
/* Waits for the context's work, then destroys all that it owns. The handle stays. */
void rk_emu_context_end(rk_emu_context *context);
void rk_emu_primary_retain(rk_emu_device *device);
void rk_emu_primary_release(rk_emu_device *device);

/* Finds a context that is alive; NULL means the current one. */
CUresult rk_emu_context_find(CUcontext handle, rk_emu_context **out);
/* The current context, in a call that entered with RK_EMU_IN_CONTEXT. */
rk_emu_context *rk_emu_context_current(void);
/* Whether `inner` is `outer` or one of its green contexts. */
bool rk_emu_context_covers(const rk_emu_context *outer, const rk_emu_context *inner);
/* Waits for all that is queued in the context and its green contexts. */
void rk_emu_context_wait(rk_emu_context *context);

#endif
