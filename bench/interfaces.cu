/* The same launches under RK_AUTO through each interface of the library, on a small and a large
 * array. rk translate reads this file first, for its pragma. */
#include "bench/interfaces.h"

#include "apps/program.h"
#include "bench/part.h"

#include <cinttypes>
#include <numeric>

using app::must;

/* Each launch changes every element, so one too many or too few shows. */
extern "C" __global__ void bench_fold_in(unsigned count, const unsigned *x, unsigned *y)
{
    const unsigned i = (blockIdx.x * blockDim.x) + threadIdx.x;
    if (i < count)
        y[i] = (5 * y[i]) + (x[i] ^ x[count - 1 - i]) + 1;
}

namespace bench
{
namespace
{

constexpr unsigned THREADS = 192;
constexpr int LAUNCHES = 8; /* in a pass, and so in a region or a graph */

/* The arrays, and a pass over them through each interface. */
class arrays
{
  public:
    explicit arrays(unsigned count)
        : bytes(count * sizeof(unsigned)), x(app::allocate(bytes)), y(app::allocate(bytes)),
          job{count, (count + THREADS - 1) / THREADS, THREADS,
              reinterpret_cast<unsigned *>(x.get()), reinterpret_cast<unsigned *>(y.get())},
          buffer(rk_buffer_of(job.y, bytes, RK_INOUT))
    {
        std::vector<unsigned> values(count);
        std::iota(values.begin(), values.end(), 1);
        must(cudaMemcpy(x.get(), values.data(), bytes, cudaMemcpyDefault), "filling an array");
        must(cudaStreamCreate(&stream), "making a stream");
    }

    arrays(const arrays &) = delete;
    arrays &operator=(const arrays &) = delete;

    ~arrays()
    {
        if (graph)
            (void)cudaGraphExecDestroy(graph);
        (void)cudaStreamDestroy(stream);
    }

    void plainly() const
    {
        for (int i = 0; i < LAUNCHES; i++)
            launch(stream);
    }

    void from_c() const
    {
        const rk_options given = options(0);
        for (int i = 0; i < LAUNCHES; i++)
            must(bench_launch_from_c(&given, &job), "launching from C");
    }

    void from_cpp() const
    {
        const rk_options given = options(0);
        for (int i = 0; i < LAUNCHES; i++) {
            must(RK_LAUNCH_EX(&given, bench_fold_in, job.blocks, THREADS, job.count, job.x, job.y),
                 "launching from C++");
        }
    }

    void by_pragma() const
    {
        for (int i = 0; i < LAUNCHES; i++) {
            bench_fold_in<<<job.blocks, THREADS, 0, stream>>>(job.count, job.x, job.y);
#pragma redundant out job.y
        }
    }

    void in_region(unsigned flags) const
    {
        const rk_options given = options(flags);
        rk_region *region = rk_region_begin(&given);
        for (int i = 0; i < LAUNCHES; i++)
            (void)RK_REGION_LAUNCH(region, bench_fold_in, job.blocks, THREADS, 0, job.count, job.x,
                                   job.y);
        must(rk_region_end(region), "running a region");
    }

    void by_callback(unsigned flags) const
    {
        const rk_options given = options(flags);
        for (int i = 0; i < LAUNCHES; i++)
            must(RK_CALL(&given, [this](cudaStream_t on) { launch(on); }), "calling back");
    }

    void as_graph()
    {
        if (!graph) {
            cudaGraph_t captured = nullptr;
            must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "capturing");
            from_cpp();
            must(cudaStreamEndCapture(stream, &captured), "capturing");
            must(cudaGraphInstantiate(&graph, captured, 0), "making a graph");
            must(cudaGraphDestroy(captured), "making a graph");
        }
        must(cudaGraphLaunch(graph, stream), "launching a graph");
    }

    /* Returns how many launches were checked. */
    uint64_t finish() const
    {
        must(cudaStreamSynchronize(stream), "waiting");
        const rk_counts counts = app::wait_for_verdicts();
        return counts.mismatched ? 0 : counts.checked;
    }

    std::vector<unsigned> result_of(const contender &way) const
    {
        std::vector<unsigned> values(job.count);
        must(cudaMemsetAsync(job.y, 0, bytes, stream), "clearing an array");
        (void)time_batch(way, 1);
        must(cudaMemcpy(values.data(), job.y, bytes, cudaMemcpyDefault), "reading an array");
        return values;
    }

  private:
    size_t bytes;
    app::device_floats x, y;
    bench_job job;
    rk_buffer buffer;
    cudaStream_t stream = nullptr;
    cudaGraphExec_t graph = nullptr;

    rk_options options(unsigned flags) const
    {
        rk_options made = rk_options_of(RK_AUTO, &buffer, 1);
        made.stream = stream;
        made.flags = flags;
        return made;
    }

    void launch(cudaStream_t on) const
    {
        bench_fold_in<<<job.blocks, THREADS, 0, on>>>(job.count, job.x, job.y);
    }
};

void measure_at(const char *size, unsigned count, const part &out)
{
    arrays work(count);
    const std::pair<const char *, std::function<void()>> interfaces[] = {
        {"C", [&] { work.from_c(); }},
        {"C++", [&] { work.from_cpp(); }},
        {"Pragma", [&] { work.by_pragma(); }},
        {"Capture", [&] { work.as_graph(); }},
        {"Region", [&] { work.in_region(0); }},
        {"Deferred region", [&] { work.in_region(RK_DEFERRED); }},
        {"Callback", [&] { work.by_callback(0); }},
        {"Callback with all declared", [&] { work.by_callback(RK_ALL_DECLARED); }}};

    const contender plain = {[&] { work.plainly(); }, [&](int) { (void)work.finish(); }};
    const std::vector<unsigned> expected = work.result_of(plain);
    for (const auto &interface : interfaces) {
        const auto finish = [&](int passes) {
            const uint64_t checked = work.finish();
            if (checked != static_cast<uint64_t>(passes) * LAUNCHES)
                app::fail("%s: %" PRIu64 " launches were checked and clean", interface.first,
                          checked);
        };
        const contender way = {interface.second, finish};
        if (work.result_of(way) != expected)
            app::fail("%s: the result is not the plain one", interface.first);
        const std::vector<timing> times = out.time({plain, way});
        out.add(ratio(app::text("%s, %s", interface.first, size), times[1], times[0]));
    }
}

} // namespace

void measure_interfaces(const part &out)
{
    const silence callbacks_fall_back;
    measure_at("small", out.standard ? 100'000 : 100, out);
    measure_at("large", out.standard ? 30'000'000 : 500, out);
}

} // namespace bench
