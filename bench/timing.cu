/* Batches, and how many of them a measurement can afford. */
#include "bench/timing.h"

#include "apps/program.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace bench
{

contender plain(const app::instance &loaded)
{
    return {[&loaded] { loaded.enqueue(); },
            [](int) { app::must(cudaDeviceSynchronize(), "waiting"); }};
}

contender protect(const app::instance &loaded, const app::protection &how, rk_counts *total)
{
    const auto finish = [&loaded, how, total](int passes) {
        const rk_counts counts = app::wait_for_verdicts();
        app::must(cudaDeviceSynchronize(), "waiting");
        app::require_clean(counts, how, passes * loaded.work.launches.size());
        if (total) {
            total->launches += counts.launches;
            total->checked += counts.checked;
            total->fallbacks += counts.fallbacks;
        }
    };
    return {[&loaded, how] { loaded.enqueue(how); }, finish};
}

timing summarise(std::vector<double> samples, int passes)
{
    std::sort(samples.begin(), samples.end());
    const size_t count = samples.size();
    return {(samples[(count - 1) / 2] + samples[count / 2]) / 2, samples.front(), samples.back(),
            static_cast<int>(count), passes};
}

double now_us()
{
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::micro>(now).count();
}

double time_batch(const contender &way, int passes)
{
    const double start = now_us();
    for (int i = 0; i < passes; i++)
        way.enqueue();
    way.finish(passes);
    return (now_us() - start) / passes;
}

/* A batch lasts about this long, unless one pass takes longer. */
constexpr double batch_us = 10e3;
constexpr double short_pass_us = 60;
constexpr double long_pass_us = 100e3;

static int affordable_batches(double slowest_pass_us)
{
    if (slowest_pass_us > 500e3)
        return 2;
    if (slowest_pass_us < short_pass_us) /* the host's noise shows in these, and they are cheap */
        return 31;
    return slowest_pass_us > long_pass_us ? 3 : 7;
}

std::vector<timing> time_in_turns(const std::vector<contender> &ways, bool smoke)
{
    std::vector<int> passes;
    std::vector<std::vector<double>> samples(ways.size());
    double slowest = 0;
    for (size_t i = 0; i < ways.size(); i++) {
        double trial = time_batch(ways[i], 1);
        if (!smoke && trial < long_pass_us) /* one hiccup must not decide the size of a batch */
            trial = std::min(trial, time_batch(ways[i], 1));
        slowest = std::max(slowest, trial);
        passes.push_back(smoke ? 1 : static_cast<int>(std::ceil(batch_us / trial)));
        if (passes[i] == 1)
            samples[i].push_back(trial); /* it was a whole batch, and the earlier run warmed up */
        else
            time_batch(ways[i], passes[i]);
    }

    const size_t batches = smoke ? 2 : affordable_batches(slowest);
    for (size_t round = 0; round < batches; round++)
        for (size_t i = 0; i < ways.size(); i++)
            if (samples[i].size() == round)
                samples[i].push_back(time_batch(ways[i], passes[i]));

    std::vector<timing> timings;
    timings.reserve(ways.size());
    for (size_t i = 0; i < ways.size(); i++)
        timings.push_back(summarise(samples[i], passes[i]));
    return timings;
}

} // namespace bench
