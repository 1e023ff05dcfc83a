/* Wall time of back-to-back work, from the first call to the end of the wait. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include "apps/instance.h"

#include <functional>

namespace bench
{

/* One way of doing a piece of work. */
struct contender {
    std::function<void()> enqueue;          /* queue one pass */
    std::function<void(int passes)> finish; /* wait for the passes, and throw if any went wrong */
};

contender plain(const app::instance &loaded);

/* Adds the launches, checks and fallbacks of all its passes to *total, if that is given. */
contender protect(const app::instance &loaded, const app::protection &how,
                  rk_counts *total = nullptr);

/* Microseconds a pass, over the batches. */
struct timing {
    double median, low, high;
    int batches, passes;
};

timing summarise(std::vector<double> samples, int passes);

double now_us();

/* Microseconds a pass in one batch. */
double time_batch(const contender &way, int passes);

/* Each contender must have run once already. They take turns, so that a drifting clock rate affects
 * all alike. `smoke` takes the fewest samples that still exercise everything. */
std::vector<timing> time_in_turns(const std::vector<contender> &ways, bool smoke);

} // namespace bench

#endif
