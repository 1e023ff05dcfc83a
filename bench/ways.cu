/* RK_AUTO and RK_DETECT by default, by copies and with a shadow, beside the plain launch. */
#include "apps/kernel.h"
#include "apps/program.h"
#include "bench/part.h"
#include "bench/way.h"

#include <cinttypes>

using app::text;

namespace bench
{
namespace
{

struct way {
    rk_scheme scheme;
    bench_way by;

    std::string name() const
    {
        static const char *const words[] = {"by default", "by copies", "with a shadow"};
        return text("%s %s", rk_scheme_name(scheme), words[by]);
    }

    void take() const
    {
        app::must(bench_take_way(by), "choosing the way");
    }
};

constexpr way by_default = {RK_AUTO, BENCH_BY_DEFAULT};
constexpr way by_copies = {RK_AUTO, BENCH_BY_COPIES};
constexpr way by_shadow = {RK_AUTO, BENCH_BY_SHADOW};
constexpr way ways[] = {by_default,
                        by_copies,
                        by_shadow,
                        {RK_DETECT, BENCH_BY_DEFAULT},
                        {RK_DETECT, BENCH_BY_COPIES},
                        {RK_DETECT, BENCH_BY_SHADOW}};

contender in_way(const way &how, const contender &launches)
{
    const auto enqueue = [how, launches] {
        how.take();
        launches.enqueue();
    };
    return {enqueue, launches.finish};
}

/* Each way must give the plain result. Its first run also shows what memory it holds. */
void compare_ways(const std::string &name, app::instance &loaded, const part &out)
{
    const settings_keeper keeper;
    const app::results expected = loaded.run_plain();
    std::vector<contender> contenders = {plain(loaded)};
    rk_counts totals[std::size(ways)] = {};
    double mebibytes[std::size(ways)] = {};
    for (size_t i = 0; i < std::size(ways); i++) {
        app::must(rk_memory_release(), "releasing memory");
        ways[i].take();
        totals[i] = loaded.run_checked({ways[i].scheme}, expected);
        size_t held = 0;
        rk_memory_usage(&held, nullptr);
        mebibytes[i] = static_cast<double>(held) / (1 << 20);
        contenders.push_back(in_way(ways[i], protect(loaded, {ways[i].scheme}, &totals[i])));
    }
    for (const contender &each : contenders)
        (void)time_batch(each, 1);

    const std::vector<timing> times = out.time(contenders);
    for (size_t i = 0; i < std::size(ways); i++) {
        figure cost = ratio(name + ", " + ways[i].name(), times[i + 1], times[0]);
        cost.note += text("; %.1f µs; holds %.1f MiB", times[i + 1].median, mebibytes[i]) +
                     fallback_note(totals[i]);
        out.add(cost);
    }
}

/* ---- Streaming kernels ---- */

/* A thread owns four floats. */
__global__ void scale_kernel(int quads, const float *x, float *y)
{
    const int i = app::here().x;
    if (i >= quads)
        return;
    const float4 v = reinterpret_cast<const float4 *>(x)[i];
    reinterpret_cast<float4 *>(y)[i] = {3 * v.x, 3 * v.y, 3 * v.z, 3 * v.w};
}

__global__ void axpy_kernel(int count, const float *x, float *y)
{
    const int i = app::here().x;
    if (i < count)
        y[i] = fmaf(0.5F, x[i], y[i]);
}

template <bool InPlace> void describe_stream(app::shape size, app::workload &work)
{
    const app::array x = work.add_random("x", size.area());
    const app::array y = work.add_random("y", size.area());
    const int threads = static_cast<int>(size.area()) / (InPlace ? 1 : 4);
    app::add_launch(work, InPlace ? axpy_kernel : scale_kernel, app::per_item(threads), {y},
                    threads, x, y);
}

/* The plain run vouches for these, so they have no reference. */
const app::application streaming = {
    "streaming", {24, 24, 0}, {8192, 8192, 0}, describe_stream<false>, nullptr};
const app::application axpy = {
    "axpy", {24, 24, 0}, {8192, 8192, 0}, describe_stream<true>, nullptr};

/* ---- A faulty SM ---- */

constexpr unsigned NO_SM = ~0U;
constexpr unsigned THREADS = 256;

/* In place, and bound by arithmetic. Every value that the SM `faulty` makes has a wrong bit. */
__global__ void churn_kernel(unsigned *y, int turns, unsigned faulty)
{
    unsigned sm = 0;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    unsigned value = y[app::here().x];
    for (int turn = 0; turn < turns; turn++)
        value = (value * value) + turn;
    y[app::here().x] = value ^ (sm == faulty ? 4 : 0);
}

/* On an H100 the standard size is meant to take about a millisecond. */
class churn
{
  public:
    explicit churn(bool standard)
        : blocks(standard ? 8448 : 6), turns(standard ? 6000 : 2),
          y(app::allocate(size_t{blocks} * THREADS * sizeof(unsigned)))
    {
    }

    contender plain() const
    {
        return {[this] { churn_kernel<<<blocks, THREADS>>>(data(), turns, NO_SM); },
                [](int) { app::must(cudaDeviceSynchronize(), "running a kernel"); }};
    }

    /* Adds its corrections to `corrected`. */
    contender checked(const way &how, unsigned faulty, uint64_t &corrected) const
    {
        const auto enqueue = [this, faulty] {
            app::must(RK_LAUNCH(RK_AUTO, churn_kernel, blocks, THREADS, data(),
                                size_t{blocks} * THREADS * sizeof(unsigned), data(), turns, faulty),
                      "launching a kernel");
        };
        const auto finish = [&corrected](int) { corrected += app::wait_for_verdicts().corrected; };
        return in_way(how, {enqueue, finish});
    }

  private:
    unsigned blocks;
    int turns;
    app::device_floats y;

    unsigned *data() const
    {
        return reinterpret_cast<unsigned *>(y.get());
    }
};

/* Times launches one by one, until enough of them have had a correction. Which SMs work is up to
 * the scheduler, and the faulty one moves about, so that none is named. */
timing time_corrections(const churn &work, const way &how, const part &out)
{
    constexpr unsigned PATIENCE = 2000;
    std::vector<double> samples;
    for (unsigned i = 0; samples.size() < (out.standard ? 12U : 2U); i++) {
        uint64_t corrected = 0;
        const double time = time_batch(work.checked(how, 4 + (i % 8), corrected), 1);
        if (corrected)
            samples.push_back(time);
        if (i == PATIENCE)
            app::fail("%s: the faulty SM hardly got any work", how.name().c_str());
    }
    return summarise(samples, 1);
}

} // namespace

void measure_ways(const part &out)
{
    const auto sized = [&](const char *name, const char *size) {
        return out.standard ? text("%s %s", name, size) : name;
    };
    app::instance stencil(app::conv2d,
                          out.standard ? app::shape{4096, 4096, 0} : app::conv2d.small);
    compare_ways(sized("3×3 stencil", "4096²"), stencil, out);
    app::instance scaled(streaming, out.size_of(streaming));
    compare_ways(sized("Streaming", "256 MiB"), scaled, out);
    app::instance summed(axpy, out.size_of(axpy));
    compare_ways(sized("Axpy", "256 MiB") + " in place", summed, out);
    app::instance product(app::gemm, out.standard ? app::shape{1024, 1024, 1024} : app::gemm.small);
    compare_ways(sized("GEMM", "1024²"), product, out);
    app::instance brief = load_short_kernel(out);
    compare_ways("Short kernel in place", brief, out);

    /* The driver has the compiled kernels in its cache by now. */
    const settings_keeper keeper;
    for (const way &how : {by_default, by_copies}) {
        std::vector<double> samples(out.standard ? 7 : 1);
        for (double &sample : samples) {
            app::must(rk_memory_release(), "releasing memory");
            how.take();
            bench_compile_in_background();
            sample = time_batch(protect(brief, {how.scheme}), 1) / 1000;
        }
        const timing first = summarise(samples, 1);
        out.add({"First launch, " + how.name(), "ms", first.median, first.low, first.high, ""});
    }
}

void measure_ways_of(const app::application &program, const part &out)
{
    sample timed(program, out);
    compare_ways(program.name, timed.loaded, out);
}

void measure_ways_with_faults(const part &out)
{
    constexpr unsigned FAULTY = 5;
    constexpr int LAUNCHES_TO_NAME_IT = 100;
    const settings_keeper keeper;
    const churn work(out.standard);
    (void)time_batch(work.plain(), 1);
    /* The default comes last, since it names the faulty SM for good. */
    for (const way &how : {by_copies, by_default}) {
        uint64_t false_alarms = 0;
        uint64_t corrected = 0;
        const contender healthy = work.checked(how, NO_SM, false_alarms);
        const contender faulty = work.checked(how, FAULTY, corrected);
        (void)time_batch(healthy, 1);
        const std::vector<timing> before = out.time({work.plain(), healthy});
        out.add(
            ratio("One correction, " + how.name(), time_corrections(work, how, out), before[0]));

        for (int i = 0; i < LAUNCHES_TO_NAME_IT; i++)
            (void)time_batch(faulty, 1);
        const uint64_t early = corrected;
        figure cost = ratio("With a faulty SM, " + how.name(), out.time({faulty})[0], before[1]);
        cost.unit = "× healthy";
        cost.note = text("%" PRIu64 " of the first %d launches were corrected, and %" PRIu64
                         " while it was timed",
                         early, LAUNCHES_TO_NAME_IT, corrected - early);
        out.add(cost);
        if (false_alarms)
            app::fail("%s: a launch without a fault mismatched", how.name().c_str());
    }
}

} // namespace bench
