/* Sampling by count, and by a budget of time that fills as the clock runs. */
#include "runtime/sampler.h"

/* An idle spell buys no more than this many checks in a row. */
enum {
    MAX_SAVED_CHECKS = 16
};

static bool affordable(rk_sampler *sampler, double budget, int64_t now_ns)
{
    if (sampler->last_ns)
        sampler->credit_ns += budget * (double)(now_ns - sampler->last_ns);
    sampler->last_ns = now_ns;
    if (sampler->credit_ns > MAX_SAVED_CHECKS * sampler->cost_ns)
        sampler->credit_ns = MAX_SAVED_CHECKS * sampler->cost_ns;
    if (sampler->cost_ns == 0 || sampler->credit_ns < sampler->cost_ns)
        return false;
    sampler->credit_ns -= sampler->cost_ns;
    return true;
}

bool rk_sampler_next(rk_sampler *sampler, rk_sample sample, int64_t now_ns)
{
    const bool first = sampler->seen++ < RK_SAMPLE_FIRST;
    bool check = true;
    if (sampler->alert)
        sampler->alert--;
    else if (!first && sample.budget > 0)
        check = affordable(sampler, sample.budget, now_ns);
    else if (!first)
        check = sampler->unchecked + 1 >= sample.every;
    sampler->unchecked = check ? 0 : sampler->unchecked + 1;
    return check;
}

void rk_sampler_learn(rk_sampler *sampler, uint64_t cost_ns, bool mismatched)
{
    /* The device's clock may tick only once a microsecond. */
    const double cost = cost_ns < 1000 ? 1000 : (double)cost_ns;
    sampler->cost_ns = sampler->cost_ns == 0 ? cost : (sampler->cost_ns + cost) / 2;
    if (mismatched)
        sampler->alert = RK_SAMPLE_ALERT;
}
