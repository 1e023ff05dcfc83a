/* A script: the launches of one unit of protected work, as plain data. It can be played on streams
 * (lanes.h) or turned into a CUDA graph (graph.h). */
#ifndef RK_DEVICE_SCRIPT_H
#define RK_DEVICE_SCRIPT_H

#include "base/vector.h"
#include "device/device.h"

#include <redundancy/region.h>

/* All that a launch is, but for its kernel and arguments. Has no padding: compare it as bytes. */
typedef struct rk_shape {
    dim3 grid, block;
    dim3 cluster; /* zeros for none */
    unsigned shared_bytes;
    unsigned cooperative;
} rk_shape;

typedef enum rk_command_kind {
    RK_COMMAND_LAUNCH,
    RK_COMMAND_CALL,  /* on streams only */
    RK_COMMAND_ORDER, /* the lane waits for what `after` has been given so far */
    /* Launches a gate kernel. Unless that asks for them, the commands up to RK_COMMAND_END_IF are
     * skipped: by the device in a graph, and on streams by the host, which waits for the gate.
     * They are all on the gate's lane. The gate's second parameter takes its answer. */
    RK_COMMAND_IF,
    RK_COMMAND_END_IF,
} rk_command_kind;

typedef struct rk_command {
    rk_command_kind kind;
    rk_lane lane, after;
    rk_shape shape;
    const rk_entry *entry;
    size_t params; /* where its entry->param_bytes begin in the script's */
    rk_work_fn work;
    void *user;
    unsigned char op, replica; /* for an examiner: the rk_op_kind that it serves, and whose it is */
} rk_command;

typedef struct rk_script {
    RK_VECTOR(rk_command) commands;
    RK_VECTOR(unsigned char) params;
    RK_VECTOR(void *) pointers; /* room for one launch's kernelParams */
    /* For a gate on streams: the pinned word that it writes, and the value that says "skip". */
    const void *answer;
    uint64_t skip;
} rk_script;

/* Empties the script, and keeps its memory. */
void rk_script_clear(rk_script *script);
void rk_script_free(rk_script *script);

/* For a launch or a gate, `params` is set to zeroed room for the arguments, valid until the next
 * command is added. */
rk_status rk_script_add(rk_script *script, rk_command command, unsigned char **params);

rk_status rk_script_copy(rk_script *to, const rk_script *from);

/* Some of its commands, as a script that shares its memory and must not grow. */
static inline rk_script rk_script_part(const rk_script *script, size_t begin, size_t end)
{
    rk_script part = *script;
    part.commands.items += begin;
    part.commands.count = end - begin;
    return part;
}

/* The command's arguments in the form CUDA takes, valid until the next call. */
void **rk_script_arguments(rk_script *script, const rk_command *command);

#endif
