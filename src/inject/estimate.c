/* Wilson's score interval, and its use on stratified samples. */
#include "inject/estimate.h"

#include <math.h>

static const double z = 1.959963984540054; /* the normal quantile for 95% */

static double half_width(double rate, double trials)
{
    return z * sqrt((rate * (1 - rate) * trials) + (z * z / 4)) / (trials + (z * z));
}

rk_rate rk_rate_of(double rate, double trials)
{
    if (trials <= 0)
        return (rk_rate){0, 0, 1};
    const double middle = ((rate * trials) + (z * z / 2)) / (trials + (z * z));
    const double half = half_width(rate, trials);
    return (rk_rate){rate, rate <= 0 ? 0 : middle - half, rate >= 1 ? 1 : middle + half};
}

uint64_t rk_rate_trials_for(double rate, double margin)
{
    uint64_t too_few = 0;
    uint64_t enough = UINT64_C(1) << 52;
    while (enough - too_few > 1) {
        const uint64_t trials = too_few + ((enough - too_few) / 2);
        if (half_width(rate, (double)trials) <= margin)
            enough = trials;
        else
            too_few = trials;
    }
    return enough;
}

/* Wilson's interval holds the rates that this test does not reject. */
bool rk_rate_is_settled(uint64_t hits, uint64_t trials, double threshold)
{
    const double strict_z = 3.290526731491926; /* for 99.9% */
    const double expected = threshold * (double)trials;
    const double deviation = sqrt(expected * (1 - threshold));
    const double excess = (double)hits - expected;
    return excess > z * deviation || excess < -strict_z * deviation;
}

void rk_estimate_add(rk_estimate *estimate, double weight, uint64_t hits, uint64_t trials)
{
    if (!trials) {
        estimate->unsampled += weight;
        return;
    }
    const double rate = (double)hits / (double)trials;
    const double spread = weight * weight / (double)trials;
    estimate->weight += weight;
    estimate->hits += weight * rate;
    estimate->spread += spread;
    estimate->variance += spread * rate * (1 - rate);
}

static double effective_trials(const rk_estimate *estimate, double rate)
{
    const double of_one_trial = rate * (1 - rate);
    const double spread = of_one_trial > 0 ? estimate->variance / of_one_trial : 0;
    return estimate->weight * estimate->weight / fmax(estimate->spread, spread);
}

rk_rate rk_estimate_rate(const rk_estimate *estimate)
{
    const double weight = estimate->weight;
    if (weight <= 0)
        return rk_rate_of(0, 0);
    const double mean = estimate->hits / weight;
    rk_rate rate = rk_rate_of(mean, effective_trials(estimate, mean));
    const double unknown = estimate->unsampled / (weight + estimate->unsampled);
    rate.low -= unknown * rate.low;
    rate.high += unknown * (1 - rate.high);
    return rate;
}
