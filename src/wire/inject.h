/* What passes between `rk inject` and its agent in the program's process.
 *
 * rk writes a job into a file, and starts the program with the agent. The agent appends messages to
 * another file, each with one write(), so that all it has said is there however the process ends.
 * Both are of one build, and neither file is kept: the version only catches a mixed installation.
 *
 * A *unit* is one launch of the program's, or one region. Units are numbered as the program submits
 * them. A unit's *launches* are those of its scheme: replicas, copies, comparisons and so on. The
 * first process of a run that submits a unit takes the job, by emptying its file; any other
 * process is left alone. */
#ifndef RK_WIRE_INJECT_H
#define RK_WIRE_INJECT_H

#include "base/vector.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define RK_INJECT_AGENT "librk-inject.so"

/* These variables hold the two paths. The file for messages must exist; it may be a FIFO. */
#define RK_JOB_VARIABLE "RK_INJECT_JOB"
#define RK_MESSAGES_VARIABLE "RK_INJECT_MESSAGES"

#define RK_ANY UINT32_MAX

enum {
    RK_PROTOCOL_VERSION = 1
};

/* The job */

typedef enum rk_task {
    /* Controls and census: a UNIT for each unit, each followed by its LAUNCHes. The program runs to
     * its end. */
    RK_TASK_CENSUS,
    /* Kernel level: BEGIN and TRIAL for each order, then DONE, and the process ends at once. A unit
     * that turns out unable to take its trials sends a UNIT, and they count as misfired. */
    RK_TASK_TRIALS,
    /* Program level: the one order strikes the program's own run, which goes on to its end unless
     * the fault crashes or hangs it. With no order this is a control. Either way every kernel runs
     * instrumented, so that both compute alike. Sends BEGIN, TRIAL and OUTPUTs. */
    RK_TASK_PROGRAM,
} rk_task;

/* One trial. The site within the unit is a pure function of this and the job's seed. */
typedef struct rk_order {
    uint64_t trial;
    uint32_t unit;
    uint32_t launch;   /* in the unit; or RK_ANY, for each in proportion to its instructions */
    uint64_t executed; /* strike only threads that execute so many instructions; 0 for any */
    uint64_t identity; /* the unit's in the census. If this run's differs, the job fails */
} rk_order;

typedef struct rk_job {
    uint32_t version;
    uint32_t task;         /* rk_task */
    uint32_t model, group; /* see ptx/passes/inject/inject.h */
    uint64_t seed;
    /* Protect the launches of an unmodified program, as RK_SCHEME and RK_POLICY say. Otherwise they
     * are plain. What a program gives to the library runs as the library would run it anyway. */
    bool protects;
    bool profiles;  /* a census also sends THREADS */
    bool unguarded; /* make wild accesses for real, to see whether predicted crashes are true */
    /* A census examines only a sample of each kernel's units, and calls the others PASSED. */
    bool thins;
    /* Some kernel's results are not known to repeat, so the program may take another course than in
     * the census. A unit that is not what its orders expect then fails only them, not the job. */
    bool lenient;
    char lock[PATH_MAX]; /* A unit's trials run under the lock of this file, unless it is "". */
    uint64_t order_count;
    rk_order orders[]; /* sorted by unit; they are carried out in this order */
} rk_job;

/* Sets the version, and leaves `job->orders` aside: the `job->order_count` at `orders` go in. */
rk_status rk_job_write(const char *path, const rk_job *job, const rk_order *orders);

/* The caller frees the job. */
rk_status rk_job_read(const char *path, rk_job **job);

/* The messages */

/* Text: the name of the device that the following units run on. */
typedef struct rk_device_message {
    uint32_t arch, sms;
} rk_device_message;

typedef enum rk_unit_state {
    RK_UNIT_READY,
    RK_UNIT_UNFIT,  /* it cannot be injected, and has run untouched */
    RK_UNIT_VARIES, /* its fault-free controls differ, or its scheme did not call them clean */
    RK_UNIT_PASSED, /* it is outside the sample, and its kernel's latest unit stands for it */
} rk_unit_state;

/* Texts: the name, the symbol ("" for a region), and a reason. The reason says why a unit is not
 * ready; for a ready one, why it runs unprotected though a scheme was asked for, or is "". */
typedef struct rk_unit_message {
    uint32_t unit;
    uint32_t state;  /* rk_unit_state */
    uint32_t scheme; /* rk_scheme */
    uint32_t launches;
    uint64_t identity;     /* a hash of its name, and of its launches' kernels and shapes */
    uint64_t instructions; /* of the group, executed by all its launches without a fault */
    uint64_t bytes;        /* that it is judged on */
} rk_unit_message;

/* What a launch is for: the constant, and its name in reports. */
/* clang-format off */
#define RK_PURPOSES(X)                                                                 \
    X(REPLICA,  "replica")  /* the program's kernel, with any checks woven into it */  \
    X(FUSED,    "fused")    /* all replicas in one launch */                           \
    X(COPY,     "copy")                                                                \
    X(CHECKSUM, "checksum")                                                            \
    X(COMPARE,  "compare")                                                             \
    X(GATE,     "gate")                                                                \
    X(VOTE,     "vote")                                                                \
    X(REPAIR,   "repair")                                                              \
    X(SEAL,     "seal")
/* clang-format on */

typedef enum rk_purpose {
#define RK_PURPOSE_CONSTANT(constant, name) RK_PURPOSE_##constant,
    RK_PURPOSES(RK_PURPOSE_CONSTANT)
#undef RK_PURPOSE_CONSTANT
    RK_PURPOSE_COUNT
} rk_purpose;

const char *rk_purpose_name(rk_purpose purpose);

/* Texts: the kernel's name and symbol. A plain run of the unit executes what the launches of
 * replica 0 do. Launches that only a mismatch starts have no instructions. */
typedef struct rk_launch_message {
    uint32_t unit, launch;
    uint32_t purpose; /* rk_purpose */
    uint32_t replica; /* for RK_PURPOSE_REPLICA */
    uint32_t grid[3], block[3];
    uint64_t instructions;
    uint32_t profile; /* the number of its THREADS, which has been sent by now; or RK_ANY */
    uint64_t build, arguments; /* with a profile, for a kernel that is not rewritten: its keys in
                                  profile/profile.h */
} rk_launch_message;

/* A stretch of threads that execute the same number of instructions. Threads are numbered block
 * after block, with x running fastest in the grid and in the block. */
typedef struct rk_thread_run {
    uint64_t threads, executed;
} rk_thread_run;

/* Its data are the rk_thread_runs of a launch of replica 0, or of a fused one. They are numbered
 * from 0, and launches with equal runs share one. */
typedef struct rk_threads_message {
    uint32_t profile;
} rk_threads_message;

/* If the process dies or falls silent before the TRIAL, this trial has crashed or hung it. */
typedef struct rk_begin_message {
    uint64_t trial;
} rk_begin_message;

typedef enum rk_trial_outcome {
    RK_TRIAL_MASKED,
    RK_TRIAL_SDC,
    RK_TRIAL_DETECTED,
    RK_TRIAL_CORRECTED,
    RK_TRIAL_CRASH,
    RK_TRIAL_HANG,
    RK_TRIAL_OUTCOMES,
    RK_TRIAL_MISFIRED = RK_TRIAL_OUTCOMES, /* no attempt's fault fired: this is no outcome */
} rk_trial_outcome;

/* What the library told the program. */
typedef enum rk_claim {
    RK_CLAIM_NONE, /* it does not check this unit */
    RK_CLAIM_CLEAN,
    RK_CLAIM_CORRECTED,
    RK_CLAIM_ERROR, /* a mismatch that stands, or no valid verdict */
} rk_claim;

/* Texts: the struck kernel's name, the instruction ("fma.rn.f32"), and its source file or "".
 *
 * At program level only a crash, a hang and a misfire are final, and the process then ends; for the
 * rest see rk_program_outcome(). After a real crash the process ends too, at either level. */
typedef struct rk_trial_message {
    uint64_t trial;
    uint32_t outcome;  /* rk_trial_outcome */
    uint32_t claim;    /* rk_claim */
    uint32_t misfires; /* sites that were drawn before this one, and whose faults did not fire */
    uint32_t stop;     /* rk_inject_stop: why a guard predicted a crash or a hang */
    bool stray;        /* it stored outside the unit's buffers and the library's memory for them */
    bool during;       /* signatures caught it while the kernel ran */
    bool real;         /* a crash that happened, and was not predicted */

    /* The site. A permanent fault has no launch (RK_ANY), thread or instruction. */
    uint32_t unit, launch;
    uint32_t purpose, replica;
    uint64_t thread;
    uint64_t executed, nth; /* by that thread without a fault, and which of those, from 0 */
    uint32_t instruction;   /* its index in the kernel, or RK_ANY */
    uint32_t line;          /* in the source file, or 0 */
    uint32_t sm, lane;      /* of a permanent fault; else RK_ANY */
    uint64_t bits;          /* that were flipped or stuck, where the model chooses some; else 0 */

    uint64_t wrong_bytes; /* in the buffers, and where the first is */
    uint32_t wrong_buffer;
    uint64_t wrong_offset;
} rk_trial_message;

/* Program level: everything so far, sent whenever it changes. The last one counts. */
typedef struct rk_output_message {
    uint64_t digest, bytes; /* of all that the program has copied from the device to the host */
    uint32_t claim;         /* the gravest rk_claim on any unit */
} rk_output_message;

typedef enum rk_message_kind {
    RK_MESSAGE_DEVICE, /* A census sends it before its first UNIT. Text: the GPU's name. */
    RK_MESSAGE_UNIT,
    RK_MESSAGE_LAUNCH,
    RK_MESSAGE_THREADS,
    RK_MESSAGE_WAIT, /* It waits for the job's lock, so the next message may take any time. */
    RK_MESSAGE_BEGIN,
    RK_MESSAGE_TRIAL,
    RK_MESSAGE_OUTPUT,
    RK_MESSAGE_DONE,
    RK_MESSAGE_FAILED, /* The agent cannot go on, and ends the process. Text: why. */
    RK_MESSAGE_KINDS
} rk_message_kind;

enum {
    RK_MESSAGE_TEXTS = 3
};

typedef struct rk_message {
    rk_message_kind kind;
    union {
        rk_device_message device;
        rk_unit_message unit;
        rk_launch_message launch;
        rk_threads_message threads;
        rk_begin_message begin;
        rk_trial_message trial;
        rk_output_message output;
    };
    const char *texts[RK_MESSAGE_TEXTS]; /* NULL is sent as "" */
    const rk_thread_run *runs;
    size_t run_count;
} rk_message;

rk_status rk_message_send(int descriptor, const rk_message *message);

/* Set the descriptor, and zero the rest. free() `bytes.items` in the end. */
typedef struct rk_message_reader {
    int descriptor;
    RK_VECTOR(unsigned char) bytes;
    size_t taken;
} rk_message_reader;

/* Sets `found` if a whole message has arrived; ask again later if not. Blocks only if reading the
 * descriptor does. The message's pointers are valid until the next call. */
rk_status rk_message_receive(rk_message_reader *reader, rk_message *message, bool *found);

/* Outcomes */

/* The outcome of a trial that neither crashed nor hung. A wrong output, or a stray store, is an SDC
 * unless the library reported an error. */
rk_trial_outcome rk_outcome_of(rk_claim claim, bool wrong);

/* The same at program level, from the last OUTPUTs (zeroed if there was none) of a control and of
 * the trial, and whether their exit statuses are equal. */
rk_trial_outcome rk_program_outcome(const rk_output_message *control,
                                    const rk_output_message *trial, bool same_status);

#endif
