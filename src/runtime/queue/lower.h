/* Lowering turns a plan, and the work that it is for, into a script of launches (device/script.h).
 */
#ifndef RK_RUNTIME_QUEUE_LOWER_H
#define RK_RUNTIME_QUEUE_LOWER_H

#include "runtime/work/scheme_ops.h"

/* The memory that a plan runs in, as device addresses. It is all zero for unchecked work. */
typedef struct rk_run_memory {
    uint64_t slots[RK_REPLICAS]; /* Slots 1 and 2 begin here. */
    uint64_t state;              /* The run's rk_state. */
    uint64_t records;
    uint32_t ring;     /* `records` and `ring` are as in rk_verdict_sink. */
    uint64_t answer;   /* rk_gate_host writes its answer to this word. */
    bool poison;       /* Write-only copies are filled before their replicas run. */
    bool faultless;    /* None of the work's faults are planted. */
    uint64_t signals;  /* A direct plan has its rk_signals here, in pinned memory. */
    uint32_t stamp;    /* A direct plan adds this to its launches' numbers to make their stamps. */
    bool prompt;       /* See rk_ticket. */
    uint64_t profiles; /* A calibration has an rk_profile here for each buffer. */
} rk_run_memory;

/* The address at which a run's first kernel notes the time, for the sampler. */
static inline uint64_t rk_run_clock(const rk_run_memory *memory)
{
    return memory->state + offsetof(rk_state, findings.started_ns);
}

/* Appends the plan's commands to the script. */
rk_status rk_lower(const rk_plan *plan, const rk_work *work, const rk_run_memory *memory,
                   rk_script *script);

/* The number of a replayed plan's commands up to the end of its first run, but for the faults that
 * are planted in that. */
size_t rk_lower_first_run_end(const rk_work *work, const rk_script *script);

/* A plan that is being lowered. The next three functions are the defaults that a scheme's
 * operations may replace, and may call. */
typedef struct rk_lowering {
    const rk_plan *plan;
    const rk_work *work;
    const rk_run_memory *memory;
    const rk_device *device;
    rk_script *script;
} rk_lowering;

/* Appends the commands of one op. No scheme sees an RK_OP_ORDER, and neither does this. */
rk_status rk_lower_op(const rk_lowering *l, const rk_op *op);

/* Appends one replica's run of one step. */
rk_status rk_lower_step(const rk_lowering *l, const rk_op *op, const rk_step *step,
                        unsigned replica);

/* The address of the byte at `offset` in the buffer's copy in `slot`. */
uint64_t rk_lower_address(const rk_lowering *l, const rk_work_buffer *buffer, unsigned slot,
                          size_t offset);

/* Where the plan's findings are kept, and if it `publishes`, where a kernel sends the record. */
rk_verdict_sink rk_lower_sink(const rk_lowering *l, bool publishes);

/* Appends a launch of a builtin, on the caller's stream. */
rk_status rk_lower_grid(const rk_lowering *l, rk_builtin builtin, unsigned blocks, unsigned threads,
                        const void *args, size_t size);

/* Appends a seal that only publishes the verdict, for a plan that has no repair to check. */
rk_status rk_lower_bare_seal(const rk_lowering *l);

/* These append launches of the library's kernels over any number of spans. The first move notes the
 * time at `clock`, unless that is 0. Either all of the moves store through `from`, or none does. */
rk_status rk_lower_moves(const rk_device *device, rk_lane lane, const rk_move_span *spans,
                         size_t count, uint64_t clock, rk_script *script);
rk_status rk_lower_checksums(const rk_device *device, rk_lane lane, const rk_digest_span *spans,
                             size_t count, rk_script *script);

/* Appends one launch of a builtin that gives a row of blocks to each of `count` spans. */
rk_status rk_lower_builtin(const rk_device *device, rk_builtin builtin, rk_lane lane,
                           const uint64_t *sizes, size_t count, const void *args,
                           rk_script *script);

#endif
