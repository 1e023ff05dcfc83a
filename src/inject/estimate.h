/* Rates and their 95% Wilson intervals, from one sample or from strata of known weight. */
#ifndef RK_INJECT_ESTIMATE_H
#define RK_INJECT_ESTIMATE_H

#include <stdbool.h>
#include <stdint.h>

/* A share of the trials, with its 95% Wilson interval. */
typedef struct rk_rate {
    double rate, low, high;
} rk_rate;

/* With no trials, anything from 0 to 1. */
rk_rate rk_rate_of(double rate, double trials);

/* The fewest trials at which the interval around this rate reaches no further than `margin` from
 * its middle. The rate 0.5 needs the most. */
uint64_t rk_rate_trials_for(double rate, double margin);

/* Whether a campaign that could go on may stop, since its trials show on which side of `threshold`
 * the rate lies. Each look is another chance to be misled. So, as in the rule of Haybittle and
 * Peto, the rate counts as below only if its 99.9% interval is, which leaves the last look's 95%
 * interval nearly whole. To take it for above is the safe mistake, and needs the 95% interval only.
 */
bool rk_rate_is_settled(uint64_t hits, uint64_t trials, double threshold);

/* Strata that are added up. Start from zero. */
typedef struct rk_estimate {
    double weight;    /* of the strata with trials */
    double unsampled; /* the weight of those without */
    double hits;      /* the sum of weight * rate */
    double spread;    /* the sum of weight^2 / trials */
    double variance;  /* the sum of weight^2 * rate * (1 - rate) / trials */
} rk_estimate;

void rk_estimate_add(rk_estimate *estimate, double weight, uint64_t hits, uint64_t trials);

/* The weighted mean, with the interval of a plain sample that is as precise. Its size is Kish's,
 * or Korn and Graubard's where that is less, as it is when the hits lie in a few heavy strata. A
 * stratum without trials may have any rate, and widens the interval by its weight. */
rk_rate rk_estimate_rate(const rk_estimate *estimate);

#endif
