/* Measures the vote's bandwidth and the extra memory, on a kernel that only fills a buffer. */
#include "apps/kernel.h"
#include "apps/program.h"
#include "bench/part.h"

#include <algorithm>

using app::must;
using app::text;

namespace bench
{

/* A thread owns four elements, and stores them at once. */
__device__ inline void fill(app::point at, int quads, float *out)
{
    const auto value = static_cast<float>(at.x);
    if (at.x < quads)
        reinterpret_cast<float4 *>(out)[at.x] = {value, value, value, value};
}

__global__ void fill_kernel(int quads, float *out)
{
    fill(app::here(), quads, out);
}

namespace
{

constexpr double mebibyte = 1 << 20;

/* A row is four elements. */
void describe(app::shape size, app::workload &work)
{
    const app::array out = work.add("out", std::vector<float>(size.area(), -1));
    app::add_launch<fill>(work, fill_kernel, app::per_item(size.rows), {out}, size.rows, out);
}

const app::application filler = {"fill", {1 << 12, 4, 0}, {1 << 24, 4, 0}, describe, nullptr};

app::results verified_fill(app::instance &loaded)
{
    app::results got = loaded.run_plain();
    const std::vector<float> &out = got.at("out");
    for (size_t i = 0; i < out.size(); i++)
        if (static_cast<size_t>(out[i]) != i / 4)
            app::fail("the fill left %g in element %zu", out[i], i);
    return got;
}

double free_bytes()
{
    size_t available = 0;
    size_t total = 0;
    must(cudaMemGetInfo(&available, &total), "asking for free memory");
    return static_cast<double>(available);
}

} // namespace

/* RK_LMKE on a write-only buffer is a vote and five fills: the three runs, and a pattern in each
 * copy. Take away five plain fills, and what the same difference comes to on a tiny buffer: the
 * rest is reading 3 buffers. */
void measure_vote(const part &out)
{
    const app::protection how = {RK_LMKE, false, RK_WRITE_ONLY};
    app::instance large(filler, out.size_of(filler));
    app::instance tiny(filler, {16, 4, 0});
    large.run_checked(how, verified_fill(large));
    tiny.run_checked(how, verified_fill(tiny));

    const size_t bytes = large.bytes({0});
    const app::device_floats spare = app::allocate(bytes);
    const auto enqueue_copy = [&] {
        must(cudaMemcpyAsync(spare.get(), large.at[0], bytes, cudaMemcpyDeviceToDevice), "copying");
    };
    const contender copy = {enqueue_copy, plain(large).finish};
    time_batch(copy, 1);
    const std::vector<timing> times =
        out.time({copy, plain(large), protect(large, how), plain(tiny), protect(tiny, how)});

    /* In bytes a microsecond. A copy reads and writes each byte. */
    const double copy_rate = 2.0 * static_cast<double>(bytes) / times[0].median;
    const double fixed = std::max(times[4].median - (5 * times[3].median), 0.0);
    const auto vote_rate = [&](double launch) {
        return 3.0 * static_cast<double>(bytes) / (launch - (5 * times[1].median) - fixed);
    };
    const auto percent = [&](double launch) { return 100 * vote_rate(launch) / copy_rate; };
    out.add({text("Vote on %g MiB", static_cast<double>(bytes) / mebibyte), "% of copy",
             percent(times[2].median), percent(times[2].high), percent(times[2].low),
             text("vote %.0f GB/s, copy %.0f GB/s; %.1f µs fixed", vote_rate(times[2].median) / 1e3,
                  copy_rate / 1e3, fixed)});
}

/* The figure is the worst scheme's in a family. The driver's count is higher than the library's,
 * because it includes streams, graphs and partitions. */
void measure_memory(const part &out)
{
    struct family {
        const char *name;
        rk_scheme first, last;
    };
    const family families[] = {{"auto", RK_AUTO, RK_AUTO},
                               {"detect", RK_DETECT, RK_DETECT},
                               {"L schemes", RK_LMKE, RK_LYBSKE},
                               {"S schemes", RK_SMKE, RK_SYBSKE}};
    app::instance loaded(filler, out.size_of(filler));
    const auto bytes = static_cast<double>(loaded.bytes({0}));
    const app::results expected = verified_fill(loaded);

    for (const family &each : families) {
        double pooled = 0, taken = 0, host = 0;
        for (int scheme = each.first; scheme <= each.last; scheme++) {
            must(rk_memory_release(), "releasing memory");
            const double before = free_bytes();
            const app::protection how = {static_cast<rk_scheme>(scheme)};
            loaded.run_checked(how, expected);
            time_batch(protect(loaded, how), 2); /* launches in flight together must share */
            size_t device_bytes = 0, host_bytes = 0;
            rk_memory_usage(&device_bytes, &host_bytes);
            pooled = std::max(pooled, static_cast<double>(device_bytes) / bytes);
            host = std::max(host, static_cast<double>(host_bytes) / bytes);
            taken = std::max(taken, (before - free_bytes()) / bytes);
        }
        if (pooled < 1 && each.first != each.last) /* A shadow needs none. */
            app::fail("%s: rk_memory_usage() counts less than one copy", each.name);
        const char *doubt = taken < pooled - 0.25 ? "less than rk_memory_usage() claims" : "";
        out.add(exact(text("%s, device memory", each.name), "copies", pooled,
                      text("of %g MiB", bytes / mebibyte)));
        out.add(exact(text("%s, by cudaMemGetInfo", each.name), "copies", taken, doubt));
        out.add(exact(text("%s, host memory", each.name), "copies", host));
    }
}

} // namespace bench
