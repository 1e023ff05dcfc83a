/* The planner makes a plan from a scheme and what the work demands. A plan is a list of ops, and
 * the planner is a pure function.
 *
 * A plan moves replicas between three slots. Slot 0 is the caller's buffers, slot 1 is a copy on
 * the device, and slot 2 is another copy, on the device or on the host. */
#ifndef RK_RUNTIME_WORK_PLAN_H
#define RK_RUNTIME_WORK_PLAN_H

#include "device/device.h"
#include "kernels/abi.h"

#include <redundancy/scheme.h>

typedef enum rk_placement {
    RK_PLACE_SERIAL,
    RK_PLACE_STREAMS,
    RK_PLACE_PARTITIONS,
    RK_PLACE_SKE,   /* All replicas share one launch, on a multiplied grid or block. */
    RK_PLACE_WOVEN, /* One launch checks itself. Its "third" run is a rerun. */
} rk_placement;

/* When a third replica runs. */
typedef enum rk_third {
    RK_THIRD_NEVER,
    RK_THIRD_ALWAYS,
    RK_THIRD_ON_MISMATCH, /* In a graph the device decides; on streams the host does. */
} rk_third;

/* Where a slot's memory lies. */
typedef enum rk_home {
    RK_HOME_NONE,
    RK_HOME_DEVICE,
    RK_HOME_HOST
} rk_home;

/* Each scheme has one such row in plan.c. */
typedef struct rk_scheme_row {
    unsigned replicas; /* So many replicas always run. */
    rk_placement placement;
    unsigned layout; /* Under RK_PLACE_SKE, this RK_SKE_... value says what is multiplied. */
    rk_third third;
    rk_home slot2;
    bool signs; /* Blocks on two partitions compare signatures, and raise an alarm as they run. */
} rk_scheme_row;

/* Returns NULL for a value that is no scheme. */
const rk_scheme_row *rk_scheme_row_of(rk_scheme scheme);

/* Whether the scheme weaves its checks into the kernel. These three need a valid scheme.
 */
static inline bool rk_scheme_weaves(rk_scheme scheme)
{
    return rk_scheme_row_of(scheme)->placement == RK_PLACE_WOVEN;
}

static inline bool rk_scheme_reruns(rk_scheme scheme)
{
    return rk_scheme_weaves(scheme) && rk_scheme_row_of(scheme)->third == RK_THIRD_ON_MISMATCH;
}

/* A scheme that runs the work only once need not know what the work writes. */
static inline bool rk_scheme_runs_once(rk_scheme scheme)
{
    return rk_scheme_weaves(scheme) && !rk_scheme_reruns(scheme);
}

/* What work that runs with its shadow needs. It is all zero for other work. */
typedef struct rk_shadow_demands {
    rk_shadow_terms terms;
    size_t bytes; /* Slot 1 has this size, and there is no slot 2. */
    bool digests; /* The reruns' results are digested. */
    bool lists;   /* The work is one launch, which lists its chunks. */
} rk_shadow_demands;

/* What the work and the device demand of a plan. A string gives the reason for its demand, and is
 * NULL if the demand does not apply. */
typedef struct rk_demands {
    const char *replay;         /* Replicas must run at the buffers' own addresses. */
    const char *whole_gpu;      /* A replica needs the whole GPU to itself. */
    const char *no_partitions;  /* The device's SMs cannot be split into partitions. */
    const char *full_precision; /* Single-precision twins cannot check the work. */
    bool overlap;               /* There are partitions after all, but they share some SMs. */
    bool may_alias;             /* A read through a pointer that is not moved may hit a buffer. */
    bool callbacks;
    bool captured;
    bool cooperative;
    bool as_graph;  /* The scheme adds so many launches that a graph is quicker. */
    bool copies_in; /* Some buffer's contents are copied before the run. */
    bool guarded_inputs;
    bool mixes;                  /* RK_VOTE_ELEMENTS is set. */
    uint64_t bytes, input_bytes; /* The sizes of compared buffers and guarded inputs. */
    rk_shadow_demands shadow;
    /* The rest applies only to woven schemes. */
    uint32_t launches;
    /* A mismatch needs whole launches rerun, since not all threads retry by themselves. */
    bool reruns;
    const char *fallback; /* The family checks some launch in another way than its own. */
    bool sampled; /* The sampler needs the verdict and its cost, though nobody waits for them. */
} rk_demands;

/* These sizes of the output, in bytes, decide which SMs compare it. */
enum {
    RK_TWICE_BELOW = 1 << 20, /* A smaller output is compared twice, on different SMs. */
    /* Up to this the first partition compares, and beyond it both large ones or the whole GPU. */
    RK_FIRST_COMPARES_UP_TO = 1 << 23,
    /* Up to this the third partition makes the second comparison. */
    RK_THIRD_COMPARES_UP_TO = 1 << 18,
};

typedef enum rk_op_kind {
    RK_OP_ORDER,    /* Make `lane` wait for lanes[0]. */
    RK_OP_PREPARE,  /* Copy the caller's buffers to `count` slots, each by its own read. */
    RK_OP_POISON,   /* Fill the guard bands and write-only buffers of slots[0]. */
    RK_OP_COPY,     /* Copy slots[1] to slots[0], write-only buffers too. */
    RK_OP_EXCHANGE, /* Put slot 0's result in slots[0], and that slot's contents in slot 0. */
    RK_OP_RUN,      /* Run `count` replicas from `replica` on: r in slots[r], on lanes[r]. */
    RK_OP_SKE,      /* Run replicas 0 to count - 1 in one launch. */
    RK_OP_WOVEN,    /* Run woven work in slot 0. `which` is 1 for a rerun. */
    RK_OP_CHECKSUM, /* Sum the guarded inputs into digest `which`. */
    RK_OP_VOUCH,    /* Sum the result in slots[0], before (`which` is 0) or after its eviction. */
    RK_OP_COMPARE,  /* Compare replicas 0 and 1. From here on, replica r is in slots[r]. */
    RK_OP_IF,       /* Skip to RK_OP_END_IF unless the checks so far call for another run. */
    RK_OP_END_IF,
    RK_OP_VOTE,   /* Compare all three pairs of replicas. */
    RK_OP_REPAIR, /* Put the winning result into the caller's buffers. */
    RK_OP_SEAL,   /* Check the repair, and publish the record to the host. */
} rk_op_kind;

typedef struct rk_op {
    rk_op_kind kind;
    rk_lane lane;
    unsigned replica, count, which;
    bool publishes;   /* An RK_OP_IF publishes the verdict if it starts no third run. */
    unsigned guarded; /* Bit r asks for a check of replica r's guard bands. */
    unsigned slots[RK_REPLICAS];
    rk_lane lanes[RK_REPLICAS];
} rk_op;

enum {
    RK_MAX_OPS = 40
};

typedef struct rk_plan {
    rk_op ops[RK_MAX_OPS];
    unsigned op_count;
    rk_terms terms;
    rk_home slot2;
    unsigned layout;
    bool replay;
    bool reduced; /* Replica 1 runs the single-precision twins, on narrowed copies. */
    bool direct;  /* Woven kernels signal straight to the host, and nothing seals a record. */
    bool graph;   /* The plan runs as a CUDA graph, not on streams. */
    const char *fallback; /* Why the plan does less than the scheme's name says, or NULL. */
} rk_plan;

/* The `fallback` of a scheme that should always run three replicas, when the plan runs the third
 * only after a mismatch. */
extern const char rk_plan_defers_third[];

/* The `fallback` of a scheme that should correct, when its shadow has no checkpoint. */
extern const char rk_plan_only_detects[];

/* That of checks within a kernel, which stand in for replicas. */
extern const char rk_plan_lacks_replicas[];

/* Fails with RK_ERR_UNSUPPORTED if the scheme cannot meet the demands. */
rk_status rk_plan_make(rk_scheme scheme, const rk_demands *demands, rk_plan *plan);

/* These append an op, and an RK_OP_ORDER if the two lanes differ. Probes make their plans with
 * them. */
void rk_plan_add(rk_plan *plan, rk_op op);
void rk_plan_order(rk_plan *plan, rk_lane waiting, rk_lane after);

#endif
