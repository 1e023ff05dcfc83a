/* Protected launches beside a kernel that spins until they have returned. A load would wait for
 * that kernel. Each case has a process of its own, and no driver's cache. */
#include "emulator/control.h"
#include "require.h"

#include <atomic>
#include <chrono>
#include <cstring>
#include <future>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

constexpr unsigned THREADS = 64;
constexpr unsigned MOST_BLOCKS = 512;
constexpr unsigned COUNT = THREADS * MOST_BLOCKS;

__global__ void await_host(const volatile int *flag)
{
    while (!*flag) {
    }
}

template <int copy> __global__ void count(unsigned *y)
{
    y[(blockIdx.x * blockDim.x) + threadIdx.x]++;
}

/* It starts with its shadow, and is slow enough for a contest to try copies. */
__global__ void churn(const unsigned *x, unsigned *y, unsigned rounds)
{
    unsigned value = x[threadIdx.x];
    for (unsigned i = 0; i < rounds; i++)
        value = (value * value) + i;
    y[(blockIdx.x * blockDim.x) + threadIdx.x] = value;
}

/* It needs a fence, which nothing can stand in for. */
__global__ void scatter(const unsigned *x, unsigned *y)
{
    const unsigned i = (blockIdx.x * blockDim.x) + threadIdx.x;
    y[i + x[i]]++;
}

static std::atomic<int> shadows, copies;

static void count_ways(void *, rk_log_level, const char *message)
{
    shadows += strstr(message, "it runs with a shadow") != nullptr;
    copies += strstr(message, "it runs on copies") != nullptr;
}

static unsigned *x, *y;
static cudaStream_t stream;

static rk_options options_for(const rk_buffer *buffer)
{
    rk_options options = rk_options_of(RK_AUTO, buffer, 1);
    options.stream = stream;
    return options;
}

template <int copy> static void launch(unsigned blocks, unsigned threads = THREADS)
{
    const rk_buffer buffer = rk_buffer_of(y, sizeof *y * blocks * threads, RK_INOUT);
    const rk_options options = options_for(&buffer);
    REQUIRE(RK_LAUNCH_EX(&options, count<copy>, blocks, threads, y) == RK_OK);
}

static void expect_checked(uint64_t launches)
{
    rk_report report = RK_REPORT_INIT;
    REQUIRE(rk_wait(&report) == RK_OK);
    REQUIRE(report.counts.checked == launches && !report.counts.mismatched);
}

static void expect_count(unsigned expected)
{
    unsigned first = 0;
    REQUIRE(cudaMemcpy(&first, y, sizeof first, cudaMemcpyDeviceToHost) == cudaSuccess);
    REQUIRE(first == expected);
}

/* The spinning kernel is let go when `launches` returns, or else after ten seconds. */
template <class Launches> static void beside_a_spin(Launches launches)
{
    int *flag = nullptr;
    cudaStream_t spinning = nullptr;
    REQUIRE(cudaMallocHost(&flag, sizeof *flag) == cudaSuccess);
    REQUIRE(cudaStreamCreateWithFlags(&spinning, cudaStreamNonBlocking) == cudaSuccess);
    *flag = 0;
    await_host<<<1, 1, 0, spinning>>>(flag);
    std::promise<void> launched;
    const std::future<void> news = launched.get_future();
    std::future_status in_time = std::future_status::timeout;
    std::thread releaser([&] {
        in_time = news.wait_for(std::chrono::seconds(10));
        __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    });
    launches();
    launched.set_value();
    releaser.join();
    REQUIRE(in_time == std::future_status::ready);
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
}

/* They go on for longer than a compilation takes. */
template <class Launch> static void keep_launching(Launch launch)
{
    constexpr unsigned LAUNCHES = 20;
    beside_a_spin([&] {
        for (unsigned i = 0; i < LAUNCHES; i++) {
            launch();
            std::this_thread::sleep_for(std::chrono::milliseconds(30));
        }
    });
    expect_checked(LAUNCHES);
}

static void a_kernel_that_has_run_protected_keeps_its_shadow()
{
    launch<0>(4);
    expect_checked(1);
    keep_launching([] { launch<0>(4); });
    expect_count(21);
    REQUIRE(shadows == 1);
}

static void another_shape_loads_nothing()
{
    launch<0>(1, 1);
    expect_checked(1);
    keep_launching([] { launch<0>(MOST_BLOCKS / 2); });
    expect_count(21);
}

static void a_fence_serves_a_larger_grid()
{
    const auto launch_scatter = [](unsigned blocks) {
        const rk_buffer buffer = rk_buffer_of(y, sizeof *y * blocks * THREADS, RK_INOUT);
        const rk_options options = options_for(&buffer);
        REQUIRE(RK_LAUNCH_EX(&options, scatter, blocks, THREADS, x, y) == RK_OK);
    };
    launch_scatter(1);
    expect_checked(1);
    beside_a_spin([&] { launch_scatter(MOST_BLOCKS / 2); });
    expect_checked(1);
    expect_count(2);
}

static void a_kernel_that_has_run_plain_loads_nothing()
{
    count<1><<<4, THREADS, 0, stream>>>(y);
    launch<0>(4);
    expect_checked(1);
    keep_launching([] { launch<1>(4); });
    expect_count(22);
}

/* Whether the driver calls a kernel loaded before its first launch is its own affair. */
static void a_kernel_that_has_never_run_gets_its_shadow()
{
    launch<0>(4);
    launch<1>(4);
    expect_checked(2);
    printf("%d of 2 kernels have their shadows\n", shadows.load());
    REQUIRE(shadows == 2 || (shadows == 1 && !rk_emulator_find()));
}

static void a_contest_loads_nothing()
{
    const unsigned rounds = rk_emulator_find() ? 10000 : 1000000;
    const rk_buffer buffer = rk_buffer_of(y, sizeof *y * 4 * THREADS, RK_INOUT);
    const rk_options options = options_for(&buffer);
    const auto run = [&] {
        REQUIRE(RK_LAUNCH_EX(&options, churn, 4, THREADS, x, y, rounds) == RK_OK);
        expect_checked(1);
    };
    run();
    beside_a_spin([&] {
        for (unsigned i = 0; i < 200 && !copies; i++)
            run();
    });
    REQUIRE(shadows == 1 && (copies == 1 || !rk_emulator_find()));
}

static void a_diagnosis_loads_nothing()
{
    launch<0>(4);
    expect_checked(1);
    const rk_buffer buffer = rk_buffer_of(y, sizeof *y * 4 * THREADS, RK_INOUT);
    const rk_fault fault = {1, 0, 0, 1};
    rk_options options = options_for(&buffer);
    options.faults = &fault;
    options.fault_count = 1;
    rk_report report = RK_REPORT_INIT;
    beside_a_spin([&] {
        REQUIRE(RK_LAUNCH_EX(&options, count<0>, 4, THREADS, y) == RK_OK);
        REQUIRE(rk_wait(&report) == RK_OK && report.counts.corrected == 1);
        launch<0>(4);
    });
    expect_checked(1);
    expect_count(3);
}

static void run_case(void (*body)())
{
    rk_set_log_callback(count_ways, nullptr);
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    for (unsigned **array : {&x, &y}) {
        REQUIRE(cudaMalloc(array, COUNT * sizeof **array) == cudaSuccess);
        REQUIRE(cudaMemset(*array, 0, COUNT * sizeof **array) == cudaSuccess);
    }
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
    body();
}

int main()
{
    for (const char *name : {"RK_WAY", "RK_BACKGROUND", "CUDA_MODULE_LOADING"})
        unsetenv(name);
    setenv("RK_LOG_LEVEL", "info", 1);
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    setenv("RK_EMULATE_COMPILE_MS", "50", 1);
#define CASE(body)  \
    {               \
        #body, body \
    }
    const struct {
        const char *name;
        void (*body)();
    } cases[] = {
        CASE(a_kernel_that_has_run_protected_keeps_its_shadow),
        CASE(another_shape_loads_nothing),
        CASE(a_fence_serves_a_larger_grid),
        CASE(a_kernel_that_has_run_plain_loads_nothing),
        CASE(a_kernel_that_has_never_run_gets_its_shadow),
        CASE(a_contest_loads_nothing),
        CASE(a_diagnosis_loads_nothing),
    };
    int failed = 0;
    for (const auto &each : cases) {
        const pid_t child = fork();
        if (child == 0) {
            run_case(each.body);
            return 0;
        }
        int status = -1;
        const bool passed = child > 0 && waitpid(child, &status, 0) == child && status == 0;
        printf("%s: %s\n", passed ? "passed" : "FAILED", each.name);
        (void)fflush(stdout);
        failed += !passed;
    }
    return failed;
}
