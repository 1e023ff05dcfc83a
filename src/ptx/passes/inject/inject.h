/* The fault injector's instrumentation of a kernel, and the memory through which it is steered.
 * docs/tools/inject.md defines the models and guards. A site is one execution of one instruction by
 * one thread.
 *
 * A kernel is instrumented once for a campaign, that is for one model and group. It gains two last
 * parameters, both 64-bit device addresses: of an rk_inject_control, which all launches of a trial
 * share, and of the launch's own rk_inject_launch. Grid, block and shared memory stay as they were.
 *
 *   1. Census: with no fault, and `counts` set, a launch counts the sites that it executes.
 *   2. Draw one of those: a slot in proportion to counts[slot], and nth < counts[slot].
 *      rk_inject_aim() makes the fault.
 *   3. Trial: write the fault, zero the result, run all launches, read the result.
 *
 * The host may change either struct only while no launch that uses it runs.
 *
 * Needs: to follow every other pass but rk_pass_bind(), which must follow it. */
#ifndef RK_PTX_PASSES_INJECT_INJECT_H
#define RK_PTX_PASSES_INJECT_INJECT_H

#include "ptx/passes/inject/models.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rk_pass;

/* ---- What is asked for ---- */

typedef enum rk_inject_group {
    RK_INJECT_ALL, /* as a site's own group: none of the others */
    RK_INJECT_FP32,
    RK_INJECT_FP64,
    RK_INJECT_INTEGER,
    RK_INJECT_LOAD,
    RK_INJECT_PREDICATE,
    RK_INJECT_GROUP_COUNT
} rk_inject_group;

/* The group's name as users write it, such as "fp32". */
const char *rk_inject_group_name(rk_inject_group group);

typedef struct rk_inject_request {
    uint32_t model;   /* rk_inject_model */
    uint32_t group;   /* rk_inject_group */
    uint32_t threads; /* the largest block that it must be able to launch; 0 for 1024 */
    uint32_t spared;  /* 1: it gets the guards, but no sites */
} rk_inject_request;

/* ---- What the pass found ---- */

/* A place in the code where a fault can strike. */
typedef struct rk_inject_site {
    const char *mnemonic; /* of the instruction: "fma.rn.f32" */
    const char *file;     /* from .loc, or NULL */
    uint32_t line;        /* in that file, or 0 */
    uint32_t ptx_line;    /* in the text that was parsed; 0 if an earlier pass added it */
    uint32_t group;       /* rk_inject_group */
    uint32_t width;       /* in bits, of what is struck: 1 for a predicate, 0 for a skip or jump */

    /* Private. */
    uint32_t position, slot, opcode;
} rk_inject_site;

typedef struct rk_inject_findings {
    rk_inject_request request;
    rk_inject_site *sites; /* none if the kernel has no instruction of the group */
    uint32_t site_count;

    /* Private. */
    uint32_t slot_count, position_count;
    char *strings;
} rk_inject_findings;

/* The signatures are those of an rk_rewrite (module/variant.h). Findings start zeroed, outlive the
 * module, and must be released even after a refusal. */
bool rk_pass_inject(struct rk_pass *pass, const void *request, void *findings);
void rk_inject_release(void *findings);

/* ---- Device memory ---- */

/* All zero: no fault. rk_inject_aim() fills it. */
typedef struct rk_inject_fault {
    uint64_t thread; /* linear block * threads of a block + linear thread */
    uint32_t launch; /* the `number` of the launch that a transient fault strikes */
    uint32_t nth;    /* from 0, among the sites that the thread executes */
    uint64_t bits64; /* the bits that change, for a value of each width */
    uint32_t bits32, bits16, bits8;
    uint32_t choice; /* picks among several results, or a jump's target */
    uint32_t opcode; /* this and the rest: permanent faults */
    uint32_t sm, lane;
    uint32_t stuck_at; /* 0 or 1 */
} rk_inject_fault;

/* Why a guard stopped a thread. The first reason of a trial stands. */
typedef enum rk_inject_stop {
    RK_INJECT_RAN,
    /* Crashes. */
    RK_INJECT_UNMAPPED,
    RK_INJECT_MISALIGNED,
    RK_INJECT_OUTSIDE_SHARED,
    RK_INJECT_OUTSIDE_LOCAL,
    RK_INJECT_TRAP,        /* or a failed assert() */
    RK_INJECT_BAD_BRANCH,  /* past the end of a branch table */
    RK_INJECT_BAD_HANDLE,  /* given to cudaGraphSetConditional() */
    RK_INJECT_BAD_BARRIER, /* warps meet at one with different operations */
    /* Hangs. */
    RK_INJECT_OVER_BUDGET,
    RK_INJECT_DEADLOCK,
    RK_INJECT_STOP_COUNT
} rk_inject_stop;

const char *rk_inject_stop_name(rk_inject_stop stop);

static inline bool rk_inject_is_hang(rk_inject_stop stop)
{
    return stop >= RK_INJECT_OVER_BUDGET;
}

/* Zero before a trial. Once `stop` is set, threads that start return at once, so a gate that
 * starts then sets no condition. A run with no fault leaves all of it zero, unless the ranges or
 * the budget are wrong, or the kernel itself accesses memory out of bounds. */
typedef struct rk_inject_result {
    uint32_t position; /* where the fault fired: see rk_inject_site_at() */
    uint32_t launch;   /* the `number` of the launch in which it did; 0 if it did not fire */
    uint32_t stop;     /* rk_inject_stop */
    uint32_t strayed;  /* 1 if a store or atomic was mapped but not writable, and was left out */
    uint64_t address;  /* that stopped a thread, else of a stray store */
    uint32_t missed;   /* 1 if another access met no data, yet would not crash, and was left out */
    uint32_t unused;
} rk_inject_result;

typedef struct rk_inject_range {
    uint64_t start, size;
} rk_inject_range;

/* `count` ranges at a device address, by rising start, which do not overlap. An access must lie
 * within one range, so join those that touch. The module's own variables count as readable. */
typedef struct rk_inject_ranges {
    uint64_t address;
    uint64_t count;
} rk_inject_ranges;

/* Aligned to 16 bytes, as are the ranges. One copy can write the fault and zero the result. */
typedef struct rk_inject_control {
    rk_inject_fault fault;
    rk_inject_result result;
    rk_inject_ranges writable; /* the unit's buffers, and the library's memory for it */
    rk_inject_ranges readable; /* all allocations to the byte, and so all that is writable */
    rk_inject_ranges mapped;   /* whole pages; where they are not readable, a load yields zero */
    uint32_t unguarded;        /* 1: make every access and trap, and really crash; budgets stay */
    uint32_t unused;
} rk_inject_control;

enum {
    RK_INJECT_MOST_SMS = 256
};

typedef struct rk_inject_launch {
    uint32_t number; /* from 1; no two launches of a trial share one */
    uint32_t budget; /* turns of loops that a thread may make, all loops together; 0: no limit */
    uint64_t
        counts; /* 0, or for a census the device address of rk_inject_slots() zeroed uint64_t */

    /* Zero before a census, which fills them. */
    uint32_t turns;                        /* the most that any thread made */
    uint32_t sms[RK_INJECT_MOST_SMS / 32]; /* a bit for each SM that ran a thread */
    uint32_t unused[3];
} rk_inject_launch;

/* ---- From a census to a fault, and back ---- */

/* How many counts a launch of so many threads in all writes. A slot is a thread under a transient
 * model, and a stretch of code under a permanent one. */
uint64_t rk_inject_slots(const rk_inject_findings *findings, uint64_t threads);

/* The fault at the nth site that `slot` executed in the census `counted`. The bits, the jump's
 * target, the SM among those that the launch used, and the lane are a function of `random`.
 * A permanent fault acts in every launch that shares the control block, whatever its kernel. */
rk_inject_fault rk_inject_aim(const rk_inject_findings *findings, const rk_inject_launch *counted,
                              uint64_t slot, uint64_t nth, uint64_t random);

/* The site of a result's position, in the findings of the result's launch; NULL if it has none. */
const rk_inject_site *rk_inject_site_at(const rk_inject_findings *findings, uint32_t position);

#endif
