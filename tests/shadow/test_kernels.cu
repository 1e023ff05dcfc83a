/* With no fault, each kind of kernel leaves what its plain launch does, and is called clean: with a
 * shadow if one can serve it, and else on copies, for a reason that is logged. */
#include "emulator/control.h"
#include "fixture.cuh"

#include <cuda_fp16.h>

TestSuite(shadow, .init = ask_for_shadows);

enum {
    THREADS = 64,
    BLOCKS = 6,
    N = THREADS * BLOCKS
};

__global__ void shifted(const unsigned *x, unsigned *y)
{
    const int i = this_thread();
    if (i > 0 && i < N - 1)
        y[i] = x[i - 1] + (3 * x[i + 1]);
}

__global__ void updated(const unsigned *x, unsigned *y)
{
    y[this_thread()] += x[this_thread()];
}

__global__ void strided(const unsigned *x, unsigned *y)
{
    for (unsigned i = this_thread(); i < 3 * N + 5; i += blockDim.x * gridDim.x)
        y[i] = (5 * y[i]) + x[i];
}

__global__ void reversed(const unsigned *x, unsigned *y)
{
    __shared__ unsigned tile[THREADS];
    tile[threadIdx.x] = x[this_thread()] + y[this_thread()];
    __syncthreads();
    y[this_thread()] = tile[THREADS - 1 - threadIdx.x];
}

static __device__ unsigned warp_sum(unsigned value)
{
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_down_sync(~0U, value, distance);
    return value;
}

__global__ void reduced(const unsigned *x, unsigned *y)
{
    __shared__ unsigned sums[THREADS / 32];
    const unsigned sum = warp_sum(x[this_thread()]);
    if (threadIdx.x % 32 == 0)
        sums[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x >= 32)
        return;
    const unsigned all = warp_sum(threadIdx.x < THREADS / 32 ? sums[threadIdx.x] : 0);
    if (threadIdx.x == 0)
        y[blockIdx.x] = all;
}

__global__ void every_width(const unsigned *x, unsigned *y)
{
    const int i = this_thread();
    const unsigned v = x[i] * 0x01010171U;
    unsigned *own = y + (16 * i);
    *reinterpret_cast<uint4 *>(own) = {v, 7, v + 1, v + 2};
    *reinterpret_cast<double2 *>(own + 4) = {v * 0.5, 1.5};
    *reinterpret_cast<ushort4 *>(own + 8) = make_ushort4(v, v >> 3, 9, v >> 9);
    *reinterpret_cast<char4 *>(own + 10) =
        make_char4(-1, static_cast<signed char>(v), static_cast<signed char>(v >> 7), 0);
    reinterpret_cast<unsigned char *>(own + 11)[i % 4] = v >> 5;
    reinterpret_cast<__half *>(own + 12)[i % 2] = __uint2half_rn(v % 999);
    *reinterpret_cast<float *>(own + 13) = 2.5F;
    *reinterpret_cast<long long *>(own + 14) = -static_cast<long long>(v);
}

__global__ void counted(const unsigned *x, unsigned *y)
{
    if (x[this_thread()] < 200)
        atomicAdd(&y[x[this_thread()] % 16], 1);
    atomicAdd(&y[16], 1);
    if (threadIdx.x == 0)
        atomicMax(&y[17], x[this_thread()]);
}

__global__ void crowds(const unsigned *x, unsigned *y)
{
    atomicMax(&y[17], x[this_thread()]);
}

/* Each kind of atomic has words of its own, and half of the threads leave each out. */
__global__ void every_atomic(const unsigned *x, unsigned *y)
{
    const unsigned v = x[this_thread()] * 0x9E3779B1U;
    const unsigned long long wide = (static_cast<unsigned long long>(v) << 29) + v;
    y += (threadIdx.x % 2) * 2 * N;
    auto *longs = reinterpret_cast<unsigned long long *>(y + 16);
    if (v % 2) {
        atomicMin(&y[0], v);
        atomicMax(reinterpret_cast<int *>(&y[1]), static_cast<int>(v));
        atomicAnd(&y[2], ~(1U << (v % 19)));
        atomicInc(&y[3], 7);
        atomicDec(&y[4], 7);
        atomicSub(&y[5], v);
    } else {
        atomicAdd(&longs[0], wide);
        atomicXor(&longs[1], wide);
        atomicOr(&longs[2], 1ULL << (v % 61));
        atomicMin(reinterpret_cast<long long *>(&longs[3]), -static_cast<long long>(wide));
        atomicExch(&y[32 + this_thread()], v);
    }
    asm volatile("{ .reg .pred p; setp.lt.u32 p, %1, 1000000000; @p red.max.u32 [%0], %1; }"
                 :
                 : "l"(y + 6), "r"(v)
                 : "memory");
}

__global__ void counts_beside_stores(const unsigned *x, unsigned *y)
{
    y[1 + this_thread()] = x[this_thread()];
    atomicAdd(y, 1);
}

__global__ void gathered(const unsigned *x, unsigned *y)
{
    y[this_thread()] = x[x[this_thread()]];
}

__global__ void scattered(const unsigned *x, unsigned *y)
{
    y[(this_thread() * 4) + (x[this_thread()] % 4)] = 1;
}

/* Its pointer leads to shared memory in one warp, and to global memory in the other. */
__global__ void generic(const unsigned *x, unsigned *y)
{
    __shared__ unsigned tile[THREADS];
    unsigned *to = threadIdx.x < 32 ? &tile[threadIdx.x] : &y[this_thread()];
    asm volatile("st.u32 [%0], %1;" : : "l"(to), "r"(x[this_thread()]) : "memory");
    __syncthreads();
    if (threadIdx.x < 32)
        y[this_thread()] = tile[31 - threadIdx.x];
}

__global__ void reads_back(const unsigned *x, unsigned *y)
{
    y[this_thread()] = x[this_thread()] + 1;
    __syncthreads();
    y[N + this_thread()] = y[this_thread() ^ 32];
}

__global__ void indexes_by_own_store(const unsigned *x, unsigned *y)
{
    y[this_thread()] = threadIdx.x;
    __syncthreads();
    y[N + this_thread()] = x[y[this_thread() ^ 32]];
}

__global__ void leaves_before_barrier(const unsigned *x, unsigned *y)
{
    __shared__ unsigned tile[THREADS];
    if (threadIdx.x >= 32)
        return;
    tile[threadIdx.x] = x[this_thread()];
    __syncthreads();
    y[this_thread()] = tile[31 - threadIdx.x];
}

__global__ void leaves_before_vote(const unsigned *x, unsigned *y)
{
    if (threadIdx.x >= 40)
        return;
    y[this_thread()] = __ballot_sync(~0U, x[this_thread()] % 2 != 0);
}

__global__ void takes_a_ticket(const unsigned *x, unsigned *y)
{
    atomicAdd(&y[N + this_thread()], atomicAdd(&y[this_thread()], x[this_thread()]));
}

__global__ void visits(const unsigned *x, unsigned *y)
{
    unsigned *seen = &y[x[this_thread()]];
    if (*seen != 1)
        *seen = 1;
}

__global__ void peeks(const unsigned *x, unsigned *y)
{
    unsigned *most = &y[x[this_thread()] % 4];
    atomicMax(most, max(*most, static_cast<unsigned>(this_thread())));
}

using kernel = void (*)(const unsigned *, unsigned *);

/* Launches it three times under each scheme, against as many plain launches. */
static void expect_plain_result(const char *name, kernel launched)
{
    const device_array<unsigned> x(16 * N);
    const device_array<unsigned> y(16 * N);
    for (int i = 0; i < 3; i++)
        launched<<<BLOCKS, THREADS>>>(x.data(), y.data());
    const std::vector<unsigned> plain = y.read();
    for (const rk_scheme scheme : {RK_DETECT, RK_AUTO}) {
        set_case("%s under %s", name, rk_scheme_name(scheme));
        y.reset();
        for (int i = 0; i < 3; i++)
            ASSERT_OK(RK_LAUNCH(scheme, launched, BLOCKS, THREADS, y.data(), y.bytes(), x.data(),
                                y.data()));
        const rk_counts counts = WAIT(RK_OK).counts;
        cr_assert(counts.checked == 3 && !counts.mismatched && !counts.fallbacks, "%s",
                  current_case());
        cr_assert(y.holds(plain), "%s", current_case());
    }
}

#define NAMED(name) #name, name

Test(shadow, serves_the_usual_kinds_of_kernel)
{
    const struct {
        const char *name;
        kernel launched;
    } cases[] = {{NAMED(shifted)},   {NAMED(updated)},     {NAMED(strided)},     {NAMED(reversed)},
                 {NAMED(reduced)},   {NAMED(every_width)}, {NAMED(counted)},     {NAMED(gathered)},
                 {NAMED(scattered)}, {NAMED(generic)},     {NAMED(every_atomic)}};
    size_t served = 0;
    for (const auto &each : cases) {
        expect_plain_result(each.name, each.launched);
        cr_assert(shadowed() == ++served && !copied(), "%s", each.name);
    }
}

Test(shadow, leaves_to_copies_what_it_cannot_serve_and_says_why)
{
    const struct {
        const char *name;
        kernel launched;
        const char *reason;
    } cases[] = {
        {NAMED(indexes_by_own_store), "branch or index by them"},
        {NAMED(leaves_before_barrier), "while others wait (`bar"},
        {NAMED(leaves_before_vote), "while others wait (`vote"},
        {NAMED(takes_a_ticket), "the result of an atomic"},
        {NAMED(counts_beside_stores), "share a buffer with its other writes"},
        {NAMED(crowds), "on one address would be slow"},
        {NAMED(visits), "depend on those of other blocks"},
        {NAMED(peeks), "depend on those of other blocks"},
    };
    for (const auto &each : cases) {
        const size_t before = logged(each.reason);
        expect_plain_result(each.name, each.launched);
        cr_assert(logged(each.reason) == before + 1 && !shadowed(), "%s", each.name);
    }
}

Test(shadow, a_kernel_that_needs_its_stores_back_is_checked_once_and_then_runs_on_copies)
{
    expect_plain_result(NAMED(reads_back));
    cr_assert_eq(shadowed(), 1);
    cr_assert_eq(logged("its shadow keeps differing"), 1);
}

__global__ void located(uint4 *y)
{
    const unsigned block = blockIdx.x + (gridDim.x * (blockIdx.y + (gridDim.y * blockIdx.z)));
    if (threadIdx.x == 0 && threadIdx.y == 2)
        y[block] = {blockIdx.x, blockIdx.y, blockIdx.z, y[block].w + gridDim.z};
}

/* The largest has several blocks in a chunk on any GPU. */
Test(shadow, each_block_of_any_grid_runs_once_with_its_own_index)
{
    const unsigned many = 150U * static_cast<unsigned>(sm_count());
    for (const dim3 grid : {dim3(1), dim3(1, 1, 7), dim3(5, 3, 2), dim3(3, 5, many / 5)}) {
        const device_array<unsigned> y(size_t{4} * grid.x * grid.y * grid.z);
        auto *cells = reinterpret_cast<uint4 *>(y.data());
        located<<<grid, dim3(3, 3)>>>(cells);
        const std::vector<unsigned> plain = y.read();
        y.reset();
        ASSERT_OK(RK_LAUNCH(RK_AUTO, located, grid, dim3(3, 3), cells, y.bytes(), cells));
        const rk_counts counts = WAIT(RK_OK).counts;
        cr_assert(counts.checked == 1 && !counts.mismatched && y.holds(plain));
    }
    cr_assert(shadowed() == 1 && !copied());
}

/* Some SMs are much slower than others, and on the emulator a nap lets other blocks run. */
__global__ void dawdling(unsigned *y)
{
    for (unsigned nap = 0; nap < 20 * (this_sm() % 3); nap++)
        __nanosleep(100);
    y[this_thread()] = (3 * y[this_thread()]) + 1;
}

Test(shadow, in_place_no_primary_overtakes_a_slow_shadow)
{
    const int blocks = 5 * sm_count();
    const device_array<unsigned> y(static_cast<size_t>(blocks) * THREADS);
    for (int i = 0; i < 10; i++) {
        ASSERT_OK(RK_LAUNCH(i % 2 ? RK_AUTO : RK_DETECT, dawdling, blocks, THREADS, y.data(),
                            y.bytes(), y.data()));
    }
    const rk_counts counts = WAIT(RK_OK).counts;
    cr_assert(counts.checked == 10 && !counts.mismatched && !counts.fallbacks && !copied());
    cr_assert(y.holds(advanced(y.start(), 1, 10)));
}

/* It naps for far longer than a primary waits while a rerun can follow. */
__global__ void asleep(unsigned *y, unsigned naps)
{
    for (unsigned nap = 0; nap < naps; nap++)
        __nanosleep(1000000);
    y[this_thread()] = (3 * y[this_thread()]) + 1;
}

Test(shadow, a_shadow_that_outlasts_all_patience_changes_no_result)
{
    if (!rk_emulator_find())
        cr_skip_test("a GPU would take minutes");
    const device_array<unsigned> y(1);
    unsigned launches = 0;
    for (const rk_scheme scheme : {RK_DETECT, RK_AUTO}) {
        for (const unsigned naps : {1000U, 200000U}) {
            ASSERT_OK(RK_LAUNCH(scheme, asleep, 1, 1, y.data(), y.bytes(), y.data(), naps));
            const rk_counts counts = WAIT(RK_OK).counts;
            cr_assert(counts.checked == 1 && !counts.mismatched && !copied());
            cr_assert(y.holds(advanced(y.start(), 1, ++launches)));
        }
    }
    ASSERT_OK(RK_LAUNCH(RK_AUTO, asleep, 1, 1, y.data(), y.bytes(), y.data(), 0U));
    cr_assert(WAIT(RK_OK).counts.checked == 1 && copied() == 1, "its primaries gave up");
}

__global__ void float_sum(const float *x, float *sum)
{
    atomicAdd(sum, x[this_thread()] * 1.001F);
}

Test(shadow, float_atomics_need_no_tolerance)
{
    const device_array<float> x(N);
    const device_array<float> sum(std::vector<float>{0});
    double expected = 0;
    for (const float value : x.start())
        expected += 10 * 1.001 * value;
    for (int i = 0; i < 10; i++)
        ASSERT_OK(
            RK_LAUNCH(RK_AUTO, float_sum, BLOCKS, THREADS, sum.data(), 4, x.data(), sum.data()));
    const rk_counts counts = WAIT(RK_OK).counts;
    cr_assert(counts.checked == 10 && !counts.mismatched && !copied());
    cr_assert_float_eq(sum.read()[0], expected, expected * 1e-4);
}

__device__ unsigned variable[N];

__global__ void by_table(unsigned *const *table)
{
    table[blockIdx.x % 2][this_thread()] += variable[this_thread()]++;
}

Test(shadow, serves_pointer_tables_variables_and_managed_memory)
{
    const device_array<unsigned> even(N);
    unsigned *odd = nullptr;
    void *named = nullptr;
    CUDA_OK(cudaMallocManaged(&odd, sizeof variable));
    CUDA_OK(cudaMemset(odd, 0, sizeof variable));
    CUDA_OK(cudaGetSymbolAddress(&named, variable));
    const device_array<unsigned *> table(std::vector<unsigned *>{even.data(), odd});
    const protection options(RK_AUTO,
                             {even.as(RK_INOUT), rk_buffer_of(odd, sizeof variable, RK_INOUT),
                              rk_buffer_of(named, sizeof variable, RK_INOUT)});
    for (int i = 0; i < 3; i++)
        ASSERT_OK(RK_LAUNCH_EX(&options, by_table, BLOCKS, THREADS, table.data()));
    const rk_counts counts = WAIT(RK_OK).counts;
    cr_assert(counts.checked == 3 && !counts.mismatched && shadowed() == 1 && !copied());
    cr_assert(even.read()[1] == even.start()[1] + 3 && odd[THREADS] == 3 && odd[0] == 0);
    CUDA_OK(cudaFree(odd));
}

Test(shadow, a_store_to_memory_that_was_not_declared_is_made_once_and_reported)
{
    const device_array<unsigned> declared(N);
    const device_array<unsigned> forgotten(N);
    void *named = nullptr;
    CUDA_OK(cudaGetSymbolAddress(&named, variable));
    CUDA_OK(cudaMemset(named, 1, sizeof variable));
    const device_array<unsigned *> table(
        std::vector<unsigned *>{declared.data(), forgotten.data()});
    const protection options(
        RK_AUTO, {declared.as(RK_INOUT), rk_buffer_of(named, sizeof variable, RK_INOUT)});
    ASSERT_OK(RK_LAUNCH_EX(&options, by_table, BLOCKS, THREADS, table.data()));
    ASSERT_STATUS(RK_ERR_CORRUPT, "wrote outside its buffers", rk_wait(nullptr));
    cr_assert_eq(forgotten.read()[THREADS], forgotten.start()[THREADS] + 0x01010101);
    cr_assert(shadowed() == 1 && !copied());
}

Test(shadow, serves_regions_captures_and_guarded_inputs)
{
    const device_array<unsigned> x(N);
    const device_array<unsigned> y(N);
    const device_array<unsigned> z(N);
    const auto queue = [&](rk_scheme scheme, unsigned flags, cudaStream_t stream) {
        protection options(scheme, {y.as(RK_INOUT), z.as(RK_INOUT), x.as(RK_GUARDED_INPUT)});
        options.flags = flags;
        options.stream = stream;
        rk_region *region = rk_region_begin(&options);
        ASSERT_OK(RK_REGION_LAUNCH(region, updated, BLOCKS, THREADS, 0, x.data(), y.data()));
        ASSERT_OK(RK_REGION_LAUNCH(region, shifted, BLOCKS, THREADS, 0, y.data(), z.data()));
        ASSERT_OK(rk_region_end(region));
    };
    for (int i = 0; i < 3; i++)
        queue(RK_NONE, 0, nullptr);
    (void)WAIT(RK_OK);
    const std::vector<unsigned> plain = z.read();

    for (const rk_scheme scheme : {RK_DETECT, RK_AUTO}) {
        for (const unsigned flags : {0U, unsigned{RK_DEFERRED}}) {
            y.reset();
            z.reset();
            queue(scheme, flags, nullptr);
            CUDA_OK(cudaDeviceSynchronize());
            const captured graph([&](cudaStream_t stream) { queue(scheme, flags, stream); });
            graph.replay(2);
            const rk_counts counts = WAIT(RK_OK).counts;
            cr_assert(counts.checked == 6 && !counts.mismatched && z.holds(plain));
        }
    }
    cr_assert(shadowed() == 1 && !copied());
}

Test(shadow, needs_no_copy_of_what_is_only_written)
{
    const device_array<unsigned> x(N);
    const device_array<unsigned> y(1 << 20);
    setenv("RK_MEMORY_LIMIT", "64K", 1);
    ASSERT_OK(
        RK_LAUNCH(RK_AUTO, shifted, BLOCKS, THREADS, y.data(), y.bytes(), x.data(), y.data()));
    ASSERT_OK(
        RK_LAUNCH(RK_DETECT, updated, BLOCKS, THREADS, y.data(), y.bytes(), x.data(), y.data()));
    cr_assert_eq(WAIT(RK_OK).counts.checked, 2);
    ASSERT_REFUSED(
        RK_ERR_NOMEM, "no memory for copies",
        RK_LAUNCH(RK_LMKE, shifted, BLOCKS, THREADS, y.data(), y.bytes(), x.data(), y.data()));
}

Test(shadow, is_not_taken_if_copies_are_asked_for)
{
    setenv("RK_WAY", "copies", 1);
    expect_plain_result(NAMED(updated));
    cr_assert(!shadowed() && !copied());
}
