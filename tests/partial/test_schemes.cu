/* The partial schemes on made-up profiles: right results, honest counts, and refusals. */
#include "fixture.h"

#include "apps/instance.h"
#include "emulator/control.h"
#include "tests/integration/support.cuh"

#include <fstream>
#include <sstream>

namespace
{

constexpr rk_scheme both[] = {RK_PARTIAL_DETECT, RK_PARTIAL_CORRECT};

__device__ unsigned linear_thread()
{
    return (((threadIdx.z * blockDim.y) + threadIdx.y) * blockDim.x) + threadIdx.x;
}

__device__ int *cell_of(int *cells)
{
    const unsigned block = (((blockIdx.z * gridDim.y) + blockIdx.y) * gridDim.x) + blockIdx.x;
    return &cells[(block * blockDim.x * blockDim.y * blockDim.z) + linear_thread()];
}

__device__ __noinline__ int scramble(int value)
{
    return (value * 7) ^ (value >> 3);
}

/* Threads trade values through shared memory, between barriers of both kinds. */
__global__ void trade(int *cells, int rounds)
{
    __shared__ int board[1024];
    const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
    int mine = *cell_of(cells) + static_cast<int>((threadIdx.y * 100) + (threadIdx.z * 1000));
    for (int round = 0; round < rounds; round++) {
        board[linear_thread()] = mine;
        const int odd = __syncthreads_count(mine % 2);
        mine = scramble(board[((linear_thread() * 5) + round) % threads] % 9973) + odd;
        __syncthreads(); /* all have read the board */
    }
    *cell_of(cells) = mine;
}

__global__ void shuffle(int *cells, int by)
{
    *cell_of(cells) = __shfl_xor_sync(~0U, *cell_of(cells), by);
}

__device__ __noinline__ int ask_index()
{
    return static_cast<int>(threadIdx.x);
}

__global__ void index_in_callee(int *cells, int more)
{
    *cell_of(cells) += ask_index() + more;
}

/* A thread works for as long as its cell says. */
__global__ void labour(int *cells, int factor)
{
    unsigned value = 1;
    for (int round = *cell_of(cells); round > 0; round--)
        value = (value * factor) ^ (value >> 5);
    *cell_of(cells) = static_cast<int>(value);
}

/* A grid of 7 x 3 x 2 blocks, with a box of each kind and some blocks in none. In a block that is
 * `o` the odd threads are reliable, and in one that is `e` the even ones. */
uint32_t pictured(uint32_t block, uint32_t thread)
{
    static const char picture[] = "......."
                                  ".##oo#."
                                  ".##oo.."
                                  ".e..#o."
                                  ".#..ee."
                                  ".......";
    const char kind = picture[block];
    return kind == '.' || kind == "eo"[thread % 2] ? RELIABLE : VULNERABLE;
}

/* Threads near either end of a block of 132, which a swap brings together. */
uint32_t halo(uint32_t, uint32_t thread)
{
    return thread < 20 || thread >= 130 ? RELIABLE : VULNERABLE;
}

uint32_t halo_or_scattered(uint32_t block, uint32_t thread)
{
    return (block % 2 ? halo : scattered)(block, thread);
}

/* The first block is in no box. */
uint32_t halo_after_scattered(uint32_t block, uint32_t thread)
{
    return (block ? halo : scattered)(block, thread);
}

uint32_t all_reliable(uint32_t, uint32_t)
{
    return RELIABLE;
}

uint32_t all_untried(uint32_t, uint32_t)
{
    return UNTRIED;
}

/* A launch, with a profile of it and the result that it leaves. */
struct subject {
    void (*kernel)(int *, int);
    dim3 grid, block;
    int argument = 3;
    device_array<int> cells;
    const char *profile;
    std::vector<int> expected;

    subject(void (*kernel)(int *, int), dim3 grid, dim3 block, group_rule *rule = scattered)
        : kernel(kernel), grid(grid), block(block),
          cells(size_t{grid.x} * grid.y * grid.z * block.x * block.y * block.z), profile(nullptr)
    {
        profile_begin(rule);
        run_plain();
        profile = profile_end();
    }

    void run_plain()
    {
        ASSERT_OK(launch(RK_NONE));
        WAIT(RK_OK);
        expected = cells.read();
    }

    rk_status launch(rk_scheme scheme, double threshold = 0) const
    {
        cells.reset();
        return launch_as_it_is(scheme, threshold);
    }

    rk_status launch_as_it_is(rk_scheme scheme, double threshold = 0) const
    {
        const rk_buffer buffer = cells.as(RK_INOUT);
        rk_options options = rk_options_of(scheme, &buffer, 1);
        options.profile = profile;
        options.threshold = threshold;
        return RK_LAUNCH_EX(&options, kernel, grid, block, cells.data(), argument);
    }

    /* Requires the plain result, and says how the launch was counted. */
    std::string counted(rk_scheme scheme, double threshold = 0) const
    {
        ASSERT_OK(launch(scheme, threshold));
        const rk_counts counts = WAIT(RK_OK).counts;
        cr_assert(cells.holds(expected), "%s changed the result", rk_scheme_name(scheme));
        cr_assert(counts.launches == 1 && counts.mismatched == 0);
        return std::string(counts.checked ? "checked" : "") + (counts.skipped ? "skipped" : "") +
               (counts.partial ? " partial" : "") + (counts.spared ? " spared" : "") +
               (counts.fallbacks ? " fallback" : "");
    }
};

} // namespace

#define ASSERT_COUNTED(words, ...)             \
    do {                                       \
        const std::string got = (__VA_ARGS__); \
        cr_assert_str_eq(got.c_str(), words);  \
    } while (0)

Test(partial, renumbered_threads_meet_at_barriers_in_any_shape)
{
    const dim3 shapes[][2] = {{{3, 2, 2}, {11, 3, 4}}, {{5}, {1024}}, {{1, 6}, {1, 70}}};
    for (const auto &[grid, block] : shapes) {
        const subject traded(trade, grid, block);
        for (const rk_scheme scheme : both)
            ASSERT_COUNTED("checked partial", traded.counted(scheme));
    }
}

Test(partial, swapped_threads_meet_at_barriers_too)
{
    for (const rk_scheme scheme : both) {
        ASSERT_COUNTED("checked partial",
                       subject(trade, 64, {11, 3, 4}, halo_after_scattered).counted(scheme));
        ASSERT_COUNTED("checked partial",
                       subject(trade, 6, 132, halo_or_scattered).counted(scheme));
    }
}

/* A thread is protected if a long task costs it nearly twice the instructions. */
Test(partial, exactly_the_unreliable_threads_compute_twice)
{
    const rk_emulator_control *emulator = rk_emulator_find();
    if (!emulator)
        cr_skip_test("only the emulator counts instructions");
    constexpr unsigned threads = 64;
    const subject busy(labour, {7, 3, 2}, {16, 4}, pictured);
    const auto instructions = [&](rk_scheme scheme, unsigned labourer, int rounds) {
        CUDA_OK(cudaMemset(busy.cells.data(), 0, busy.cells.bytes()));
        CUDA_OK(cudaMemcpy(busy.cells.data() + labourer, &rounds, sizeof rounds,
                           cudaMemcpyHostToDevice));
        const uint64_t before = emulator->counts().instructions;
        ASSERT_OK(busy.launch_as_it_is(scheme));
        WAIT(RK_OK);
        return static_cast<double>(emulator->counts().instructions - before);
    };
    const double idle = instructions(RK_PARTIAL_DETECT, 0, 0);
    const double task = instructions(RK_NONE, 0, 200) - instructions(RK_NONE, 0, 0);
    for (unsigned block = 0; block < 7 * 3 * 2; block++) {
        for (const unsigned thread : {6U, 57U}) {
            const double cost =
                instructions(RK_PARTIAL_DETECT, (block * threads) + thread, 200) - idle;
            cr_expect_eq(cost > 1.5 * task, pictured(block, thread) == VULNERABLE,
                         "block %u, thread %u: %g instructions for %g", block, thread, cost, task);
        }
    }
}

Test(partial, applications_keep_their_bits)
{
    std::vector<const app::application *> programs = app::applications();
    programs.insert(programs.end(), {&app::gaussian, &app::gaussian_band, &app::pathfinder});
    for (const app::application *program : programs) {
        app::instance loaded(*program, program->small);
        const app::results plain = loaded.run_plain();
        app::reference(*program, loaded.size, loaded.work).check(plain);
        profile_begin(scattered);
        loaded.run_checked({RK_NONE}, plain);
        app::protection how;
        how.profile = profile_end();
        for (const rk_scheme scheme : both) {
            how.scheme = scheme;
            how.region = scheme == RK_PARTIAL_CORRECT;
            const rk_counts counts = loaded.run_checked(how, plain);
            cr_assert_eq(counts.partial, counts.launches, "%s", program->name);
        }
    }
}

Test(partial, unchecked_warps_show_in_the_counts)
{
    const subject reliable(trade, 2, 96, all_reliable);
    ASSERT_COUNTED("skipped spared", reliable.counted(RK_PARTIAL_DETECT));
    ASSERT_COUNTED("checked", reliable.counted(RK_PARTIAL_DETECT, 0.001));
    ASSERT_COUNTED("checked", reliable.counted(RK_PARTIAL_CORRECT, -1));

    subject untried(trade, 2, 96, all_untried);
    ASSERT_COUNTED("checked", untried.counted(RK_PARTIAL_DETECT));
    untried.profile = nullptr;
    ASSERT_COUNTED("checked", untried.counted(RK_PARTIAL_DETECT, -1));
}

Test(partial, arguments_that_were_not_profiled_get_every_warp_protected)
{
    capture_log();
    subject traded(trade, 2, 96, all_reliable);
    traded.argument++;
    traded.run_plain();
    ASSERT_COUNTED("checked fallback", traded.counted(RK_PARTIAL_DETECT));
    cr_assert_eq(logged("no launch with these arguments"), 1);
}

Test(partial, kernels_that_could_tell_keep_their_order)
{
    capture_log();
    ASSERT_COUNTED("checked partial fallback", subject(shuffle, 4, 128).counted(RK_PARTIAL_DETECT));
    cr_assert_eq(logged("which threads share a warp, so its threads keep their order"), 1);
    ASSERT_COUNTED("checked partial fallback",
                   subject(index_in_callee, 4, 128).counted(RK_PARTIAL_CORRECT));
    cr_assert_eq(logged("reads the thread's index"), 1);
}

Test(partial, a_profile_of_something_else_is_refused)
{
    capture_log();
    subject traded(trade, 4, 64);
    const auto assert_refused = [&](rk_status status, const char *words) {
        ASSERT_REFUSED(status, words, traded.launch(RK_PARTIAL_DETECT));
        cr_assert(traded.cells.untouched());
    };
    traded.grid = 3;
    assert_refused(RK_ERR_UNSUPPORTED, "another launch shape");
    traded.grid = 4;
    traded.block = {32, 2};
    assert_refused(RK_ERR_UNSUPPORTED, "another launch shape");
    traded.block = 64;
    traded.kernel = shuffle;
    assert_refused(RK_ERR_UNSUPPORTED, "not in the thread profile");
    traded.kernel = trade;
    ASSERT_COUNTED("checked partial", traded.counted(RK_PARTIAL_DETECT));

    std::stringstream read;
    read << std::ifstream(traded.profile).rdbuf();
    std::string text = read.str();
    traded.profile = file_with(text.substr(0, text.size() / 2).c_str());
    assert_refused(RK_ERR_INVALID, traded.profile);
    traded.profile = file_with(text.replace(text.find("build ") + 6, 16, 16, '0').c_str());
    assert_refused(RK_ERR_UNSUPPORTED, "another build");
    traded.profile = nullptr;
    assert_refused(RK_ERR_INVALID, "needs a thread profile");
}
