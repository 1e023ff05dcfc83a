/* Two more of Kaya's studies: launches that need correcting, and protecting only the most
 * vulnerable kernels. */
#include "apps/program.h"
#include "bench/part.h"
#include "bench/way.h"

#include <cinttypes>

using app::text;

namespace bench
{
namespace
{

/* The fault is in the caller's own buffer, where it costs the most to mend. */
contender with_faults(const app::instance &loaded, rk_scheme scheme)
{
    static const rk_fault fault = {0, 0, 1, 0x10};
    app::protection how = {scheme};
    how.fault = &fault;
    const auto finish = [&loaded, scheme](int passes) {
        const uint64_t corrected = app::wait_for_verdicts().corrected;
        const uint64_t launches = passes * loaded.work.launches.size();
        if (corrected != launches)
            app::fail("%s corrected %" PRIu64 " of %" PRIu64 " faulty launches",
                      rk_scheme_name(scheme), corrected, launches);
    };
    return {[&loaded, how] { loaded.enqueue(how); }, finish};
}

struct ranking {
    const app::application &program;
    std::vector<const char *> kernels; /* in the order in which they take turns */
    unsigned first, second;            /* those with the highest SDC rates in the thesis */
};

const ranking rankings[] = {
    {app::bicg, {"kernel1", "kernel2"}, 1, 0},
    {app::correlation, {"mean_kernel", "std_kernel", "reduce_kernel", "correlation_kernel"}, 3, 1},
    {app::covariance, {"mean_kernel", "reduce_kernel", "covariance_kernel"}, 2, 0},
    {app::fdtd2d, {"step1_kernel", "step2_kernel", "step3_kernel"}, 1, 2},
    {app::gramschmidt, {"kernel1", "kernel2", "kernel3"}, 1, 0}};

/* Protects the kernels whose bits are set, and launches the others plainly. */
contender protect_some(const app::instance &loaded, size_t kernels, unsigned chosen)
{
    const app::protection how = {RK_LMKE};
    const auto enqueue = [&loaded, how, kernels, chosen] {
        for (size_t i = 0; i < loaded.work.launches.size(); i++) {
            if ((chosen >> (i % kernels)) & 1)
                loaded.enqueue(*loaded.work.launches[i], how);
            else
                loaded.work.launches[i]->launch(loaded.at, nullptr);
        }
    };
    const size_t launches = loaded.work.launches.size() / kernels * __builtin_popcount(chosen);
    const auto finish = [how, launches](int passes) {
        app::require_clean(app::wait_for_verdicts(), how, passes * launches);
        app::must(cudaDeviceSynchronize(), "waiting");
    };
    return {enqueue, finish};
}

/* The first run of a way, which must leave the plain run's results. */
void try_out(const contender &way, sample &timed)
{
    timed.loaded.reset();
    time_batch(way, 1);
    timed.loaded.require_equal(timed.expected);
}

} // namespace

void measure_corrections(const app::application &program, const part &out)
{
    const silence about_the_faults;
    const settings_keeper keeper;
    app::must(bench_take_way(BENCH_BY_COPIES), "switching off diagnoses");
    sample timed(program, out);
    const timing plain_time = out.time({plain(timed.loaded)})[0];
    for (const rk_scheme scheme : app::schemes()) {
        if (scheme == RK_NONE || scheme == RK_DETECT)
            continue;
        const contender faulty = with_faults(timed.loaded, scheme);
        try_out(faulty, timed);
        out.add(ratio(text("%s, %s", program.name, rk_scheme_name(scheme)), out.time({faulty})[0],
                      plain_time));
    }
}

void measure_selection(const part &out)
{
    for (const ranking &each : rankings) {
        const size_t kernels = each.kernels.size();
        std::vector<std::pair<std::string, unsigned>> choices = {
            {"the first", 1U << each.first},
            {"the first two", (1U << each.first) | (1U << each.second)},
            {"all", (1U << kernels) - 1}};
        unsigned alone = 1;
        for (const char *name : each.kernels) {
            if (alone != choices[0].second)
                choices.emplace_back(text("only %s", name), alone);
            alone <<= 1;
        }

        sample timed(each.program, out);
        std::vector<contender> ways = {plain(timed.loaded)};
        for (const auto &[name, chosen] : choices)
            try_out(ways.emplace_back(protect_some(timed.loaded, kernels, chosen)), timed);
        const std::vector<timing> times = out.time(ways);
        for (size_t i = 0; i < choices.size(); i++)
            out.add(ratio(text("%s, %s", each.program.name, choices[i].first.c_str()), times[i + 1],
                          times[0]));
    }
}

} // namespace bench
