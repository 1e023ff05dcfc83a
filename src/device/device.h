/* A GPU as the library sees it: one CUDA context, with our kernels, memory pool and partitions. */
#ifndef RK_DEVICE_DEVICE_H
#define RK_DEVICE_DEVICE_H

#include "device/entry.h"
#include "device/mailbox.h"

#include <pthread.h>
#include <stdatomic.h>

/* Where a command runs. Commands of one lane run in order. */
typedef enum rk_lane {
    RK_LANE_MAIN,  /* the caller's stream */
    RK_LANE_SIDE1, /* two more streams on the whole GPU */
    RK_LANE_SIDE2,
    RK_LANE_A, /* two equal partitions of the SMs, */
    RK_LANE_B,
    RK_LANE_C,  /* and the few SMs that they leave */
    RK_LANE_AB, /* the first two as one */
    RK_LANE_D,  /* as many of A's SMs as C has; see rk_device_add_lane_d() */
    RK_LANES
} rk_lane;

/* The library's own kernels, whose sources are in kernels/. */
typedef enum rk_builtin {
    RK_BUILTIN_MOVE,
    RK_BUILTIN_EXCHANGE,
    RK_BUILTIN_COMPARE,
    RK_BUILTIN_VOTE,
    RK_BUILTIN_COMPARE_TOLERANT,
    RK_BUILTIN_VOTE_TOLERANT,
    RK_BUILTIN_REPAIR,
    RK_BUILTIN_SEAL,
    RK_BUILTIN_GATE_HOST,
    RK_BUILTIN_NARROW,
    RK_BUILTIN_COMPARE_REDUCED,
    RK_BUILTIN_MEASURE_LOSS,
    RK_BUILTIN_SIGNATURE_CLEAR,
    RK_BUILTIN_SIGNATURE_WATCH,
    RK_BUILTIN_SIGNATURE_CLOSE,
    RK_BUILTIN_SURVEY,
    /* Work with a shadow needs only the rest. */
    RK_BUILTIN_CHECKSUM,
    RK_BUILTIN_GATE_DEVICE,
    RK_BUILTIN_SHADOW_OPEN,
    RK_BUILTIN_SHADOW_MOVE,
    RK_BUILTIN_SHADOW_WEIGH,
    RK_BUILTIN_SHADOW_CHARGE,
    RK_BUILTIN_SHADOW_CLOSE,
    RK_BUILTINS,
    RK_FIRST_BUILTIN_OF_SHADOWS = RK_BUILTIN_CHECKSUM
} rk_builtin;

typedef struct rk_limits {
    unsigned grid[3], block[3];
    unsigned threads; /* in a block */
} rk_limits;

/* One CUDA context. The struct lives as long as the process, even if the context does not. */
typedef struct rk_device {
    int ordinal;
    char uuid[48];
    unsigned arch; /* 90 for compute capability 9.0 */
    rk_limits limits;

    /* rk_device_equip() fills these in, and rk_device_partition() the SM counts of the partitions.
     */
    rk_entry *builtins[RK_BUILTINS];
    unsigned sms[RK_LANES];
    unsigned partitions_cluster;     /* A and B can run clusters of so many blocks. */
    struct CUmemPoolHandle_st *pool; /* or NULL; its memory outlives the context */

    /* Private to src/device. */
    struct rk_device *next;
    unsigned long long id; /* never reused, unlike the context's address */
    bool primary;
    pthread_mutex_t lock;
    atomic_bool equipped_for_shadows, equipped, partitions_tried;
    char no_partitions[160]; /* why there are none, or "" */
    struct CUlib_st *library;
    struct CUctx_st *contexts[RK_LANES];
    struct CUgreenCtx_st *partitions[RK_LANES];
    rk_mailbox marks; /* of the surveys: see survey.h */
} rk_device;

/* The device of this thread's current context, which is made as the runtime would if need be. */
rk_status rk_device_current(rk_device **device);

/* Whether the library has met a device yet, which means that the driver is loaded. */
bool rk_devices_exist(void);

/* Load our kernels and make the memory pool, unless that has been done. The device is current. */
rk_status rk_device_equip(rk_device *device);

/* The same, with only the kernels that work with a shadow needs. */
rk_status rk_device_equip_for_shadows(rk_device *device);

/* Split the SMs, unless that has been tried. NULL if lanes A to AB exist, and have never been seen
 * to share an SM; else the reason. Work on them needs the device to be equipped. */
const char *rk_device_partition(rk_device *device);

/* Makes lane D, unless that has been done. The other partitions exist. */
rk_status rk_device_add_lane_d(rk_device *device);

/* Returns a reason if the partitions exist but have been seen to share an SM; else NULL. They still
 * keep replicas apart on all other SMs. Work that was queued earlier may be affected too, so ask
 * again when its verdict has come. Calls no CUDA. */
const char *rk_device_overlap(const rk_device *device);

/* Make the device's context current until rk_device_leave(). Fails if the program has destroyed
 * it, as cudaDeviceReset() does: then none of its streams, events or memory may be touched. */
rk_status rk_device_enter(rk_device *device);
void rk_device_leave(void);
bool rk_device_gone(const rk_device *device);

/* Undo rk_device_equip() and rk_device_partition() on every device for which `in_use` is false.
 * Nothing else may be using the library. */
void rk_devices_strip(bool (*in_use)(const rk_device *device));

/* Undo rk_device_partition() on one GPU, even if a graph still uses the partitions. No other thread
 * may be in the library. */
void rk_devices_unpartition(int ordinal);

/* Turns a cudaError_t into a status, and describes a failure. */
rk_status rk_runtime_status(int error, const char *doing);

#endif
