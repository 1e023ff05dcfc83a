/* A fault campaign on a program: controls and census, trials, and what they add up to. */
#ifndef RK_INJECT_CAMPAIGN_H
#define RK_INJECT_CAMPAIGN_H

#include "inject/estimate.h"
#include "inject/progress.h"

#include <jansson.h>
#include <redundancy/status.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum rk_sampling {
    RK_SAMPLE_PROGRAM, /* `trials` in all, in proportion to executed instructions */
    RK_SAMPLE_KERNELS, /* `trials` for each kernel; totals are weighted */
    RK_SAMPLE_THREADS, /* `trials` for each group of a kernel's threads; totals are weighted */
} rk_sampling;

enum {
    RK_FEWEST_ROUNDS = 16
};

/* Zero means the default, except for the command. Strings are the caller's, and must outlive the
 * call. */
typedef struct rk_campaign_options {
    char *const *command; /* the program and its arguments, then NULL */
    bool emulate;

    const char *scheme; /* by name. With neither this nor a policy, launches run as the program has
                           them: an unmodified program's are unprotected */
    const char *policy; /* a file */
    const char *model;  /* by name; a single bit by default */
    const char *group;  /* by name; all instructions by default */
    const char *kernel; /* only the kernels that match this pattern, as in a policy */
    bool program_level;
    rk_sampling sampling;
    bool thin; /* strike only a sample of each kernel's launches, which stand for the rest */
    uint64_t seed;
    uint64_t trials; /* by default 1000, or 400 a group of threads. With the next two, the most */
    double margin;   /* stop once every rate's interval is within this of its middle */
    /* Stop each stratum once its SDC rate is known to be above or below this. A thread profile has
     * the partial schemes' default, unless there is a margin. */
    double threshold;

    /* Take as many of the `trials` as fit into about so many seconds, but RK_FEWEST_ROUNDS at
     * least. This implies `thin`. It goes with none of the two
     * above, and no file. */
    double seconds;
    double deadline; /* when the program is killed at the latest, by rk_seconds_now() */

    const char *thread_profile; /* write one there; needs sampling by threads, and no shard */
    bool unguarded;             /* make wild accesses for real, and not predict their crashes */

    const char *file;       /* keep the results there as they come, and resume from it */
    const char *lock;       /* campaigns that name one file take turns to run their trials */
    uint32_t shard, shards; /* run only this share of the trials; counted from 0 */
    double timeout;         /* seconds after which a silent trial is a hang */
    bool show_output;       /* the program's, which is otherwise shown only if a control fails */
    bool show_progress;     /* on standard error */
} rk_campaign_options;

/* The six outcomes add up to `trials`. `stray` is the part of `sdc` that stored outside the
 * launch's buffers. */
typedef struct rk_outcomes {
    uint64_t trials, masked, sdc, detected, corrected, crash, hang, stray;
} rk_outcomes;

typedef struct rk_kernel_result {
    const char *name, *symbol;
    uint64_t launches;
    /* Executed instructions of the group over all launches: those that a fault could land in, which
     * under a scheme include replicas, checks and the library's kernels. So the kernel's SDCs per
     * unit of fault rate are `instructions * sdc.rate`, comparable across schemes. */
    uint64_t instructions;
    rk_outcomes counts;
    rk_rate sdc, detected, corrected; /* weighted, where sampling asks for that */
    const char *not_injected;         /* why some launches could not be injected, or NULL */
    const char *not_protected; /* why the scheme did not serve some launches, which were injected
                                  unprotected, or NULL */
} rk_kernel_result;

typedef struct rk_campaign_result {
    rk_kernel_result *kernels; /* in the order of their first launches */
    size_t kernel_count;
    rk_outcomes counts;
    rk_rate sdc, detected, corrected; /* weighted, where sampling asks for that */
    bool left_faulty; /* the program's files may hold a trial's results; see rk_last_error() */
    json_t *report;   /* see docs/reference/formats.md; it owns the strings above */
} rk_campaign_result;

/* Runs a campaign to its end, starting the program as often as that takes. Leaves this process's
 * environment as it was, so one campaign can follow another. On failure rk_last_error() says why,
 * and there is nothing to free.
 *
 * RK_ERR_INVALID      a bad option, or a file of another campaign
 * RK_ERR_UNSUPPORTED  the controls failed, or the model finds nothing to strike
 * RK_OUT_OF_TIME      the deadline came before the fewest rounds were done */
rk_status rk_campaign_run(const rk_campaign_options *options, rk_campaign_result *result);

/* The result of the campaign whose shards are in these files, all of them, each once and finished.
 * `thread_profile` is as in the options.
 */
rk_status rk_campaign_merge(char *const *files, size_t count, const char *thread_profile,
                            rk_campaign_result *result);

/* Runs one trial of the campaign, and gives an account of it; see docs/reference/formats.md. */
rk_status rk_campaign_repeat(const rk_campaign_options *options, uint64_t trial, json_t **account);

void rk_campaign_result_free(rk_campaign_result *result);

#endif
