/* What happens while a shadow is compiled, and what a first launch sets up. No kernel of this
 * program may spin, or nothing would be left to the background: tests/safety/spinning.cu has those.
 */
#include "fixture.cuh"

#include "emulator/control.h"

#include <chrono>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

static void compile_slowly()
{
    ask_for_shadows();
    unsetenv("RK_WAY");
    unsetenv("RK_BACKGROUND");
    unsetenv("CUDA_MODULE_LOADING");
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    setenv("RK_EMULATE_COMPILE_MS", "250", 1);
}

TestSuite(set_up, .init = compile_slowly);

enum {
    THREADS = 32,
    BLOCKS = 4,
    N = THREADS * BLOCKS,
};

__constant__ float factor = 3;

/* Its product is stored too, so it takes compilations to find out how the sum is rounded. */
__global__ void scale_and_add(float *y)
{
    const float product = y[this_thread()] * factor;
    y[this_thread()] = product > 100 ? product : product + 1;
}

/* As advance_plain, whose loop would put it on copies for good. */
__global__ void advance_once(int n, unsigned *y, unsigned add)
{
    if (this_thread() < n)
        y[this_thread()] = (3 * y[this_thread()]) + add;
}

__global__ void add_up(float *sum)
{
    atomicAdd(sum, 1.0F / static_cast<float>(this_thread() + 1));
}

static size_t stood_in()
{
    return logged("it runs on copies while its shadow is compiled");
}

static rk_status launch_on(const device_array<unsigned> &y, cudaStream_t stream)
{
    protection options(RK_AUTO, {y.as(RK_INOUT)});
    options.stream = stream;
    return RK_LAUNCH_EX(&options, advance_once, BLOCKS, THREADS, N, y.data(), 1U);
}

/* Of the array's first N values, however many it has. */
static void launch_and_check(const device_array<unsigned> &y)
{
    y.reset();
    ASSERT_OK(launch_on(y, nullptr));
    const rk_counts counts = WAIT(RK_OK).counts;
    const std::vector<unsigned> expected = advanced(y.start(), 1);
    cr_assert(counts.checked == 1 && !counts.fallbacks && !counts.mismatched);
    cr_assert_arr_eq(y.read().data(), expected.data(), N * sizeof(unsigned));
}

template <class Launch> static unsigned launch_until_shadowed(Launch launch)
{
    unsigned launches = 0;
    for (; !shadowed(); launches++) {
        cr_assert_lt(launches, 20000);
        launch();
        std::this_thread::sleep_for(std::chrono::milliseconds(on_emulator() ? 20 : 1));
    }
    return launches;
}

Test(set_up, launches_go_on_and_are_checked_while_the_shadow_is_compiled)
{
    using clock = std::chrono::steady_clock;
    const device_array<float> y(N);
    scale_and_add<<<BLOCKS, THREADS>>>(y.data());
    const std::vector<float> plain = y.read();
    std::string times;
    const unsigned launches = launch_until_shadowed([&] {
        y.reset();
        const clock::time_point start = clock::now();
        ASSERT_OK(
            RK_LAUNCH(RK_AUTO, scale_and_add, BLOCKS, THREADS, y.data(), y.bytes(), y.data()));
        const std::chrono::duration<double, std::milli> time = clock::now() - start;
        times +=
            time.count() < 1 ? "." : " " + std::to_string(static_cast<int>(time.count())) + " ";
        const rk_counts counts = WAIT(RK_OK).counts;
        cr_assert(counts.checked == 1 && !counts.fallbacks && y.holds(plain));
    });
    cr_log_info("milliseconds of each launch: %s", times.c_str());
    /* If each compilation held up a launch, there would be four. */
    cr_assert(stood_in() == 1 && launches > 6, "milliseconds of each launch: %s", times.c_str());
}

Test(set_up, float_atomics_wait_for_their_shadow)
{
    const device_array<float> sum(std::vector<float>{0});
    ASSERT_OK(RK_LAUNCH(RK_AUTO, add_up, BLOCKS, THREADS, sum.data(), sum.bytes(), sum.data()));
    cr_assert(WAIT(RK_OK).counts.checked == 1 && shadowed() == 1 && !copied());
}

static void expect_it_to_wait_under(const char *variable, const char *value)
{
    setenv(variable, value, 1);
    launch_and_check(device_array<unsigned>(N));
    cr_assert(shadowed() == 1 && !copied());
}

Test(set_up, it_waits_if_a_shadow_is_asked_for)
{
    expect_it_to_wait_under("RK_WAY", "shadow");
}

Test(set_up, it_waits_if_told_to)
{
    expect_it_to_wait_under("RK_BACKGROUND", "off");
}

Test(set_up, it_waits_where_copies_would_share_sms)
{
    if (!on_emulator())
        cr_skip_test("only the emulator can refuse partitions");
    expect_it_to_wait_under("RK_EMULATE_NO_PARTITIONS", "1");
}

Test(set_up, it_waits_if_there_is_no_memory_for_copies)
{
    const device_array<unsigned> y(100 * N);
    rk_memory_set_limit(y.bytes());
    launch_and_check(y);
    cr_assert_eq(shadowed(), 1);
}

Test(set_up, a_capture_waits_for_the_compilation_that_a_launch_began)
{
    const device_array<unsigned> y(N);
    launch_and_check(y);
    cr_assert(stood_in() == 1 && !shadowed());
    const captured graph([&](cudaStream_t stream) { ASSERT_OK(launch_on(y, stream)); });
    graph.replay(1);
    CUDA_OK(cudaStreamSynchronize(graph.stream()));
    cr_assert(WAIT(RK_OK).counts.checked == 1 && shadowed() == 1);
    cr_assert(y.holds(advanced(y.start(), 1, 2)));
}

Test(set_up, a_compilation_does_not_break_a_capture)
{
    const device_array<unsigned> y(N);
    launch_and_check(y);
    const captured graph([&](cudaStream_t stream) {
        advance_once<<<BLOCKS, THREADS, 0, stream>>>(N, y.data(), 1U);
        std::this_thread::sleep_for(std::chrono::milliseconds(600));
    });
    graph.replay(1);
    CUDA_OK(cudaStreamSynchronize(graph.stream()));
    cr_assert(stood_in() == 1 && y.holds(advanced(y.start(), 1, 2)));
}

Test(set_up, a_device_can_be_reset_during_a_compilation)
{
    launch_and_check(device_array<unsigned>(N));
    cr_assert(stood_in() == 1 && !shadowed());
    CUDA_OK(cudaDeviceReset());
    const device_array<unsigned> y(N);
    (void)launch_until_shadowed([&] { launch_and_check(y); });
}

Test(set_up, releasing_memory_during_a_compilation_leaves_nothing_behind)
{
    if (!on_emulator())
        cr_skip_test("only the emulator counts what is left");
    const device_array<unsigned> y(N);
    advance_once<<<BLOCKS, THREADS>>>(N, y.data(), 1U);
    const rk_emulator_live before = rk_emulator_find()->live();
    launch_and_check(y);
    cr_assert(stood_in() == 1 && !shadowed());
    ASSERT_OK(rk_memory_release());
    std::this_thread::sleep_for(std::chrono::milliseconds(400));
    const rk_emulator_live after = rk_emulator_find()->live();
    cr_assert_arr_eq(&after, &before, sizeof before);
}

static bool exits_well(pid_t child)
{
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

Test(set_up, a_process_can_fork_during_a_compilation)
{
    const device_array<unsigned> y(N);
    launch_and_check(y);
    cr_assert(stood_in() == 1 && !shadowed());
    const pid_t child = fork();
    if (child == 0)
        exit(0);
    cr_assert(exits_well(child));
    (void)launch_until_shadowed([&] { launch_and_check(y); });
}

/* The handler stands for those of the compiler, which come after the library's own. */
Test(set_up, an_exit_waits_for_the_compiler_before_any_handler_runs)
{
    static uint64_t libraries;
    const pid_t child = fork();
    if (child == 0) {
        unsigned *y = nullptr;
        if (cudaMalloc(&y, N * sizeof *y) != cudaSuccess ||
            RK_LAUNCH(RK_AUTO, advance_once, BLOCKS, THREADS, y, N * sizeof *y, N, y, 1U) != RK_OK)
            _exit(1);
        const auto await_nothing = [] {
            libraries = rk_emulator_find()->live().libraries;
            std::this_thread::sleep_for(std::chrono::milliseconds(400));
            if (rk_emulator_find()->live().libraries != libraries)
                _exit(2);
        };
        exit(stood_in() == 1 && (!on_emulator() || atexit(await_nothing) == 0) ? 0 : 3);
    }
    cr_assert(exits_well(child));
}

Test(set_up, a_first_launch_with_a_shadow_makes_no_more_than_it_needs)
{
    if (!on_emulator())
        cr_skip_test("only the emulator counts what is made");
    setenv("RK_EMULATE_COMPILE_MS", "0", 1);
    const device_array<unsigned> y(N);
    advance_once<<<BLOCKS, THREADS>>>(N, y.data(), 1U);
    const rk_emulator_live before = rk_emulator_find()->live();
    const rk_emulator_counts earlier = rk_emulator_find()->counts();
    ASSERT_OK(launch_on(y, nullptr));
    const rk_emulator_counts later = rk_emulator_find()->counts();
    const rk_emulator_live after = rk_emulator_find()->live();
    cr_assert(WAIT(RK_OK).counts.checked == 1 && shadowed() == 1);
    cr_expect_eq(after.green_contexts, 0);
    cr_expect_eq(after.libraries - before.libraries, 3); /* its own, the kernel's, the mover's */
    /* The verdicts' mailbox and their state, which a side stream clears; and the checkpoint. */
    cr_expect_eq(later.allocations - earlier.allocations, 3);
    cr_expect_leq(later.blocking_calls - earlier.blocking_calls, 1);
}
