/* From findings to a verdict. The device uses these functions to decide on a third run and a
 * repair; the host applies them again to the raw counts, so it trusts no verdict of the device's.
 */
#ifndef RK_KERNELS_JUDGE_H
#define RK_KERNELS_JUDGE_H

#include "kernels/shadow.h"

#include <stdbool.h>

enum {
    RK_NOBODY = -1,
    RK_MIXTURE = -2
};

typedef struct rk_ruling {
    rk_outcome outcome;
    int keep;     /* The buffers must end up holding this replica, or RK_MIXTURE. */
    int witness;  /* They must then agree with this other replica, unless it is RK_NOBODY. */
    int outvoted; /* or RK_NOBODY */
} rk_ruling;

/* Whether a kernel that holds its stores against its buffers has made one outside them. */
RK_SHARED_FN bool rk_found_stray(const rk_findings *found)
{
    return (found->runs[0].raised[RK_SIGNAL_STRAY] | found->runs[1].raised[RK_SIGNAL_STRAY]) != 0;
}

/* The same of a replica that is fenced against faults. The vote takes no notice of it. */
RK_SHARED_FN bool rk_found_stray_by_fault(const rk_findings *found, const rk_terms *terms)
{
    return !terms->stamp &&
           (found->runs[0].raised[RK_SIGNAL_CHECK] | found->runs[1].raised[RK_SIGNAL_CHECK]) != 0;
}

RK_SHARED_FN bool rk_found_difference(const rk_findings *found)
{
    return rk_found_stray(found) ||
           (found->compare[0].differing | found->compare[1].differing | found->apart[0].differing |
            found->apart[1].differing | found->apart[2].differing | found->guards.differing) != 0;
}

/* Whether a third run has taken the place of a result that was compared. Its SMs are few, and one
 * of them may have asked for it, spoilt it and then missed that in the vote. */
RK_SHARED_FN bool rk_found_third_run(const rk_findings *found)
{
    return (found->compare[0].compared | found->compare[1].compared) != 0 &&
           (found->apart[0].compared | found->apart[1].compared | found->apart[2].compared) != 0;
}

RK_SHARED_FN bool rk_comparisons_proven(const rk_findings *found, const rk_terms *terms)
{
    return (terms->comparisons < 1 || found->compare[0].compared == terms->bytes) &&
           (terms->comparisons < 2 || found->compare[1].compared == terms->bytes);
}

/* Whether the comparisons call for a vote: they have found a difference, or have miscounted and so
 * prove nothing either way. Findings with no count at all may have been erased by publishing. A
 * second record made from those must prove nothing, or it would pass for the next unit's. */
RK_SHARED_FN bool rk_calls_for_vote(const rk_findings *found, const rk_terms *terms)
{
    return (found->compare[0].compared | found->compare[1].compared) != 0 &&
           (rk_found_difference(found) || !rk_comparisons_proven(found, terms));
}

RK_SHARED_FN bool rk_run_alarmed(const rk_signals *run)
{
    uint32_t alarms = 0;
    for (int alarm = 0; alarm < RK_ALARMS; alarm++)
        alarms |= run->raised[alarm];
    return alarms != 0;
}

/* What one run of woven work says of itself. An alarm needs no proof. */
RK_SHARED_FN rk_outcome rk_judge_run(const rk_signals *run, uint32_t stamp)
{
    if (run->raised[RK_SIGNAL_STRAY])
        return RK_OUTCOME_OVERRUN;
    if (rk_run_alarmed(run))
        return RK_OUTCOME_UNCORRECTED;
    if (run->ended != stamp)
        return run->raised[RK_SIGNAL_MENDED] ? RK_OUTCOME_UNCORRECTED : RK_OUTCOME_UNPROVEN;
    return run->raised[RK_SIGNAL_MENDED] ? RK_OUTCOME_CORRECTED : RK_OUTCOME_CLEAN;
}

RK_SHARED_FN rk_outcome rk_judge_woven(const rk_findings *found, const rk_terms *terms)
{
    const rk_outcome first = rk_judge_run(&found->runs[0], terms->stamp);
    const bool rerun_clean = rk_judge_run(&found->runs[1], terms->stamp) == RK_OUTCOME_CLEAN;
    return first == RK_OUTCOME_UNCORRECTED && terms->votes && rerun_clean ? RK_OUTCOME_CORRECTED
                                                                          : first;
}

/* A kernel that writes outside its buffers must not run again: that part has no checkpoint. A
 * fenced one then leaves at once, and the repair that follows brings back its first result. */
RK_SHARED_FN bool rk_needs_third_run(const rk_findings *found, const rk_terms *terms)
{
    if (rk_terms_have_shadow(terms))
        return rk_shadow_needs_round(found, &terms->shadow, 1);
    if (terms->stamp)
        return rk_judge_run(&found->runs[0], terms->stamp) == RK_OUTCOME_UNCORRECTED;
    return !found->guards.differing && rk_calls_for_vote(found, terms);
}

/* Of replicas 0 and 1, the one that the SMs of the third run have had no hand in. */
RK_SHARED_FN int rk_spared(const rk_terms *terms)
{
    return terms->evicted == 0 ? 1 : 0;
}

/* Who wins, once the three comparisons of the vote have all run. */
RK_SHARED_FN rk_ruling rk_count_votes(const rk_findings *found, const rk_terms *terms)
{
    const int home = terms->home;
    const bool without0 = !found->apart[0].differing;
    const bool without1 = !found->apart[1].differing;
    const bool without2 = !found->apart[2].differing;
    rk_ruling ruling = {RK_OUTCOME_CORRECTED, home, rk_spared(terms), RK_NOBODY};

    if (without0 && without1 && without2)
        return ruling; /* It was the first comparison that erred. */
    /* The two agreed until the third run's SMs moved one of them, so those may not outvote the
     * other. */
    if (terms->comparisons && found->compare[0].compared == terms->bytes &&
        !found->compare[0].differing && !without2) {
        const rk_ruling doubtful = {RK_OUTCOME_UNCORRECTED, rk_spared(terms), RK_NOBODY, RK_NOBODY};
        ruling.outvoted = terms->evicted;
        return (terms->evicted == 0 ? without0 : without1) ? ruling : doubtful;
    }
    if (!without0 && !without1 && !without2) {
        const bool mixes = terms->mixes && !found->split;
        ruling.outcome = mixes ? RK_OUTCOME_CORRECTED : RK_OUTCOME_UNCORRECTED;
        ruling.keep = mixes ? RK_MIXTURE : 0;
        ruling.witness = RK_NOBODY;
        return ruling;
    }
    /* Under a tolerance two pairs can agree. Replica 0 is the plain launch, so its pair counts. */
    ruling.outvoted = 0;
    if (without1 || without2)
        ruling.outvoted = without2 ? 2 : 1;
    const int low = ruling.outvoted == 0 ? 1 : 0;
    const int high = ruling.outvoted == 2 ? 1 : 2;
    /* Those SMs could spoil the repair just as they did the replica that they moved, so that one is
     * no witness against the other. */
    const bool keeps_high = home == high || (terms->comparisons && terms->evicted == high);
    ruling.keep = keeps_high ? high : low;
    ruling.witness = keeps_high ? low : high;
    return ruling;
}

/* The ruling before the repair has been checked. */
RK_SHARED_FN rk_ruling rk_rule(const rk_findings *found, const rk_terms *terms)
{
    const bool differ = rk_found_difference(found);
    const bool compared = terms->comparisons && rk_comparisons_proven(found, terms);
    const bool voted = terms->votes && (!terms->comparisons || rk_calls_for_vote(found, terms));
    const bool proven =
        terms->bytes != 0 && (voted ? found->apart[0].compared == terms->bytes &&
                                          found->apart[1].compared == terms->bytes &&
                                          found->apart[2].compared == terms->bytes
                                    : compared);
    rk_ruling ruling = {RK_OUTCOME_UNCORRECTED, 0, RK_NOBODY, RK_NOBODY};

    if (terms->stamp) {
        ruling.outcome = rk_judge_woven(found, terms);
    } else if (found->guards.differing || rk_found_stray(found)) {
        ruling.outcome = RK_OUTCOME_OVERRUN;
    } else if (!differ) {
        ruling.outcome = proven ? RK_OUTCOME_CLEAN : RK_OUTCOME_UNPROVEN;
        ruling.keep = proven ? terms->home : 0;
        if (proven && rk_found_third_run(found))
            ruling.witness = rk_spared(terms);
    } else if (voted && proven) {
        ruling = rk_count_votes(found, terms);
    }
    return ruling;
}

/* Whether replica 0 has changed as replica 1's SMs moved it, and yet the two agree. */
RK_SHARED_FN bool rk_found_spoilt_pair(const rk_findings *found)
{
    return (found->evicted[0].sum != found->evicted[1].sum ||
            found->evicted[0].bytes != found->evicted[1].bytes) &&
           !found->apart[2].differing && (!found->compare[0].differing || found->apart[2].compared);
}

/* The final ruling, once any repair has been checked. */
RK_SHARED_FN rk_ruling rk_judge(const rk_findings *found, const rk_terms *terms)
{
    rk_ruling ruling = {RK_OUTCOME_UNPROVEN, 0, RK_NOBODY, RK_NOBODY};
    bool repaired = true;
    if (rk_terms_have_shadow(terms)) {
        const rk_shadow_ruling rounds = rk_shadow_rule(found, &terms->shadow);
        ruling.outcome = rounds.outcome;
        ruling.outvoted = rounds.in_move ? RK_NOBODY : rounds.outvoted;
    } else {
        ruling = rk_rule(found, terms);
        repaired =
            found->recheck.compared == RK_RECHECKS * terms->bytes && !found->recheck.differing;
        if (ruling.outcome == RK_OUTCOME_CLEAN && ruling.witness != RK_NOBODY && !repaired)
            ruling.outcome =
                found->recheck.differing ? RK_OUTCOME_UNCORRECTED : RK_OUTCOME_UNPROVEN;
        if (rk_found_stray_by_fault(found, terms) || rk_found_spoilt_pair(found))
            ruling.outcome = RK_OUTCOME_UNCORRECTED;
    }
    const bool inputs_proven = found->inputs[0].bytes == terms->input_bytes &&
                               found->inputs[1].bytes == terms->input_bytes;

    if (ruling.outcome == RK_OUTCOME_CORRECTED && (!repaired || !inputs_proven))
        ruling.outcome = RK_OUTCOME_UNCORRECTED;
    if (ruling.outcome == RK_OUTCOME_CLEAN && !inputs_proven)
        ruling.outcome = RK_OUTCOME_UNPROVEN;
    if (inputs_proven && found->inputs[0].sum != found->inputs[1].sum)
        ruling.outcome = RK_OUTCOME_INPUT_CHANGED;
    if (ruling.outcome != RK_OUTCOME_CORRECTED)
        ruling.outvoted = RK_NOBODY;
    return ruling;
}

#endif
