/* Signature threads: throughput and extra memory on matrix multiplication and convolution. */
#include "apps/program.h"
#include "bench/part.h"

using app::text;

namespace bench
{
namespace
{

constexpr double least_throughput = 80, most_memory = 19; /* in percent */

/* The targets hold for launches that fill the GPU many times. The smallest sizes are those of
 * Itsuji et al., whose GPU had 8 SMs. */
struct problem {
    const char *name;
    const app::application &program;
    std::vector<int> sides;
    int targets_from;
    int referenced_up_to; /* beyond this the CPU is too slow, and the plain run is trusted */
};

const problem problems[] = {
    {"Gemm", app::gemm, {256, 512, 1024, 2048}, 2048, 1024},
    {"Tiled matmul", app::matmul_unsigned, {512, 2048, 4096}, 4096, 512},
    {"2DConv", app::conv2d, {384, 4096, 8192}, 4096, 4096},
};

double extra_memory(const app::instance &loaded)
{
    size_t extra = 0, on_host = 0, own = 0;
    rk_memory_usage(&extra, &on_host);
    for (size_t i = 0; i < loaded.work.arrays.size(); i++)
        own += loaded.bytes({i});
    return 100 * static_cast<double>(extra) / static_cast<double>(own);
}

void measure(const problem &each, int side, const part &out)
{
    const app::shape size = out.standard ? app::shape{side, side, side} : each.program.small;
    app::instance loaded(each.program, size);
    const app::protection how = {RK_SIGNATURE};
    app::must(rk_memory_release(), "releasing memory");
    loaded.run_checked(how, side <= each.referenced_up_to ? verified_plain_run(loaded)
                                                          : loaded.run_plain());

    const std::vector<timing> times = out.time({plain(loaded), protect(loaded, how)});
    const auto percent = [&](double us) { return 100 * times[0].median / us; };
    const std::string name = text("%s %d², signature", each.name, size.rows);
    const bool judged = side >= each.targets_from;
    out.add({name, "% of plain throughput", percent(times[1].median), percent(times[1].high),
             percent(times[1].low), text("plain %.1f µs", times[0].median)},
            judged ? bound::at_least : bound::none, least_throughput);
    const double memory = extra_memory(loaded);
    out.add({name + ", memory", "% more", memory, memory, memory, ""}, bound::at_most, most_memory);
}

} // namespace

void measure_signature(const part &out)
{
    for (const problem &each : problems)
        for (size_t i = 0; i < (out.standard ? each.sides.size() : 1); i++)
            measure(each, each.sides[i], out);
}

} // namespace bench
