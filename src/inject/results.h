/* The trials that a campaign has so far, and how many it needs. */
#ifndef RK_INJECT_RESULTS_H
#define RK_INJECT_RESULTS_H

#include "inject/strata.h"

enum {
    RK_MOST_TRIALS = 100000000
};

/* By rk_trial_outcome, and then "misfired". */
extern const char *const rk_outcome_names[RK_TRIAL_OUTCOMES + 1];

/* What a report needs of one trial. */
typedef struct rk_result {
    json_t *escape; /* its whole account, if it is an SDC that a scheme let through */
    uint32_t target, site, misfires;
    uint8_t outcome; /* rk_trial_outcome */
    bool done, stray;
} rk_result;

/* Start from zero. */
typedef struct rk_results {
    json_t *settings, *census;
    rk_sampling sampling;
    rk_strata strata;
    uint32_t shard, shards; /* the share that is wanted: 0 of 1 for the whole */
    uint64_t most_rounds;   /* a round is one trial for each stratum */
    double margin;          /* or 0, to run all of those */

    RK_VECTOR(rk_result) trials; /* by number */
    json_t *sites;               /* each {part, code, file, line, instruction}, once */
    json_t *site_index;
} rk_results;

/* Keeps a reference to both. */
rk_status rk_results_begin(rk_results *results, json_t *settings, json_t *census);

/* Books a trial from its account. Fails if that makes no sense, or the trial is there already. */
rk_status rk_results_add(rk_results *results, json_t *account);

/* Whether the trial belongs to the wanted share. Shards take the rounds in turn. */
bool rk_results_own(const rk_results *results, uint64_t trial);

/* The first trial from `from` on that belongs to the share and has not been done. */
uint64_t rk_results_next_missing(const rk_results *results, uint64_t from);

/* The campaign consists of the trials below this number. With a margin it may grow once those are
 * done; it then depends on their outcomes alone, not on how they were run. A shard cannot see the
 * others' outcomes, so it runs its share of the most that the margin can need, and a merge uses no
 * more of those than a single process would have run. */
uint64_t rk_results_wanted(const rk_results *results);

/* Whether the share has all its wanted trials. */
bool rk_results_are_complete(const rk_results *results);

void rk_results_free(rk_results *results);

#endif
