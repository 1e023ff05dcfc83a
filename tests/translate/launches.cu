/* Launches as people write them. This file goes through rk translate, and the result is run. */
#include "tests/translate/planting.h"

#include <criterion/criterion.h>
#include <redundancy/redundancy.h>

#include <vector>

/* clang-format off */
#define CONFIGURATION 2, 128

constexpr int n = 256;

__global__ void add(int count, int amount, int *y)
{
    const int i = static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x);
    if (i < count)
        y[i] += amount;
}

__global__ void add_fused(rk_ske ske, int *y)
{
    ske.out(y)[ske.global<RK_X>()] += 1;
}

__global__ void spread(int *low, const int *in, float scale, int *out)
{
    if (low)
        low[threadIdx.x] += in[threadIdx.x];
    out[threadIdx.x] += static_cast<int>(scale) * in[threadIdx.x];
}

__global__ void reverse(int *y)
{
    extern __shared__ int staged[];
    staged[threadIdx.x] = y[threadIdx.x] + static_cast<int>(threadIdx.x);
    __syncthreads();
    y[threadIdx.x] = staged[n - 1 - threadIdx.x];
}

__device__ int counter;

__global__ void count_up()
{
    counter++;
}

namespace ns
{
template <class T> struct box {
    using type = T;
};
template <class Box, int Amount> __global__ void add(typename Box::type *y)
{
    y[threadIdx.x] += Amount;
}
template <class T> __global__ void deduced(T amount, T *y)
{
    y[threadIdx.x] += amount;
}
} // namespace ns

namespace
{

int *filled(int value, int count = n)
{
    int *data = nullptr;
    cr_assert_eq(cudaMalloc(&data, count * sizeof *data), cudaSuccess);
    const std::vector<int> values(count, value);
    cr_assert_eq(cudaMemcpy(data, values.data(), count * sizeof *data, cudaMemcpyHostToDevice), cudaSuccess);
    return data;
}

bool all_are(int value, const int *data, int count = n)
{
    std::vector<int> values(count);
    cr_assert_eq(cudaMemcpy(values.data(), data, count * sizeof *data, cudaMemcpyDeviceToHost), cudaSuccess);
    return values == std::vector<int>(count, value);
}

rk_report expect_counts(uint64_t checked, uint64_t corrected)
{
    rk_report report = RK_REPORT_INIT;
    const rk_status status = rk_wait(&report);
    cr_assert_eq(status, RK_OK, "%s", rk_last_error());
    cr_assert_eq(report.counts.checked, checked);
    cr_assert_eq(report.counts.corrected, corrected);
    return report;
}

void plant(unsigned buffer, size_t offset)
{
    plant_next({0, buffer, offset, 0x20});
}

void quiet()
{
    rk_set_log_callback([](void *, rk_log_level, const char *) {}, nullptr);
}

/* NOLINTBEGIN(bugprone-branch-clone): the pragmas differ. */
void add_one(int scheme, int *y)
{
    switch (scheme) {
    case RK_AUTO: add<<<2, 128>>>(n, 1, y);
        #pragma redundant out y
        break;
    case RK_LMKE: add<<<2, 128>>>(n, 1, y);
        #pragma redundant in n out y scheme LMKE
        break;
    case RK_LMKES: add<<<2, 128>>>(n, 1, y);
        #pragma redundant in n out y scheme LMKES
        break;
    case RK_SMKE: add<<<2, 128>>>(n, 1, y);
        #pragma redundant in n out y scheme SMKE
        break;
    case RK_SMKES: add<<<2, 128>>>(n, 1, y);
        #pragma redundant in n out y scheme SMKES
        break;
    case RK_LXTSKE: add_fused<<<2, 128>>>(RK_SKE, y);
        #pragma redundant in n out y scheme LXTSKE
        break;
    case RK_LYTSKE: add_fused<<<2, 128>>>(RK_SKE, y);
        #pragma redundant in n out y scheme LYTSKE
        break;
    case RK_LXBSKE: add_fused<<<2, 128>>>(RK_SKE, y);
        #pragma redundant in n out y scheme LXBSKE
        break;
    case RK_LYBSKE: add_fused<<<2, 128>>>(RK_SKE, y);
        #pragma redundant in n out y scheme LYBSKE
        break;
    case RK_SXTSKE: add_fused<<<2, 128>>>(RK_SKE, y);
        #pragma redundant in n out y scheme SXTSKE
        break;
    case RK_SYTSKE: add_fused<<<2, 128>>>(RK_SKE, y);
        #pragma redundant in n out y scheme SYTSKE
        break;
    case RK_SXBSKE: add_fused<<<2, 128>>>(RK_SKE, y);
        #pragma redundant in n out y scheme SXBSKE
        break;
    default: add_fused<<<2, 128>>>(RK_SKE, y);
        #pragma redundant in n out y scheme SYBSKE
    }
}
/* NOLINTEND(bugprone-branch-clone) */

} // namespace

TestSuite(translated, .init = quiet);

Test(translated, every_scheme_corrects_a_fault_in_the_last_byte_of_the_allocation)
{
    for (int scheme = RK_AUTO; scheme <= RK_SYBSKE; scheme++) {
        if (scheme == RK_NONE || scheme == RK_DETECT)
            continue;
        int *y = filled(5);
        add_one(scheme, y);
        cr_expect_eq(latest_options().scheme, scheme);
        expect_counts(1, 0);
        plant(0, (n * sizeof *y) - 1);
        add_one(scheme, y);
        expect_counts(1, 1);
        cr_expect(all_are(7, y), "scheme %d", scheme);
    }

    int *y = filled(5);
    plant(0, 0);
    add<<<2, 128>>>(n, 1, y);
    #pragma redundant out y scheme none
    expect_counts(0, 0);
    cr_expect_not(all_are(6, y), "an unchecked fault must do harm");
}

Test(translated, any_launch_that_nvcc_takes_is_protected)
{
    int *y = filled(0);
    void (*pointer)(int, int, int *) = add;
    const struct { void (*kernel)(int, int, int *); } table[] = {{add}};
    int evaluations = 0;

    ::ns::add<ns::box<int>, (2 > 1) << 1> /* <<< */ <<<dim3{1, 1}, // >>>(
        (n >> 1) * 2>>>
        (y) ; // the end
    // #pragma redundant out nothing
    #  pragma redundant /* in "a" */ \
        out y
    ns::deduced<<<1, n>>>(3, y);
    #pragma redundant scheme(lmke), out(y)
    if (y != nullptr) (*pointer)<<<CONFIGURATION>>>(n, ++evaluations, y);
    #pragma redundant out y
    else
        cr_assert_fail("the else lost its if");
    for (int i = 0; i < 2; i++)
        table[0].kernel<<<2, 128>>>(n, sizeof "\">>>(;" + sizeof R"x(
#pragma redundant )" )x" - 30 + ('"' != ')'),
#ifdef NOT_DEFINED
                                    nullptr
#else
                                    y
#endif
        );
    #pragma redundant out y
    add<<<2, 128>>>(n, 100, y); /* no pragma, so not counted */

    expect_counts(5, 0);
    cr_expect_eq(evaluations, 1);
    cr_expect(all_are(2 + 3 + 1 + (2 * 1) + 100, y));

    int *address = nullptr;
    cr_assert_eq(cudaGetSymbolAddress(reinterpret_cast<void **>(&address), counter), cudaSuccess);
    count_up<<<1, 1>>>();
    #pragma redundant out address
    expect_counts(1, 0);
    cr_expect(all_are(1, address, 1));
}

Test(translated, the_stream_the_shared_memory_and_the_line_are_the_launchs_own)
{
    int *y = filled(0);
    cudaStream_t stream = nullptr;
    cr_assert_eq(cudaStreamCreate(&stream), cudaSuccess);
    plant(0, 9);
    const int line = __LINE__ + 1;
    reverse<<<1, n,
              n * sizeof *y, stream>>>(y);
    #pragma redundant out y
    cr_expect_eq(latest_options().stream, stream);
    const rk_report report = expect_counts(1, 1);
    cr_expect(all_are(n - 1, y, 1));
    cr_expect_eq(report.mismatch.line, line);
    cr_expect_not_null(strstr(report.mismatch.file, "translate/launches.cu"));
}

Test(translated, outputs_stand_anywhere_and_inputs_are_guarded)
{
    int *low = filled(0), *in = filled(1), *out = filled(0);
    const float scale = 2;
    for (unsigned buffer = 0; buffer < 2; buffer++) {
        plant(buffer, 3);
        spread<<<1, n>>>(low, in, 2, out);
        #pragma redundant out out, low in in, scale
        cr_expect_eq(expect_counts(1, 1).mismatch.buffer, buffer);
    }
    cr_expect(all_are(2, low) && all_are(4, out));

    int *absent = nullptr;
    spread<<<1, n>>>(absent, in, scale, out);
    #pragma redundant in in out absent out out
    expect_counts(1, 0);

    plant(2, (n * sizeof *in) - 1);
    spread<<<1, n>>>(low, in, scale, out);
    #pragma redundant in in out low, out
    cr_expect_eq(rk_wait(nullptr), RK_ERR_CORRUPT);
    cr_expect_not_null(strstr(rk_last_error(), "guarded input"));
}

Test(translated, sections_narrow_and_overlaps_are_joined)
{
    int *arena = filled(1, 4 * n);
    [[maybe_unused]] void *bytes = arena;
    const size_t part = n * sizeof *arena;

    /* Buffer 0 begins at the section; what is left of the input lies before and after it. */
    plant(0, part - 1);
    spread<<<1, n>>>(nullptr, arena, 1, arena + n);
    #pragma redundant in arena out arena[n:n]
    expect_counts(1, 1);
    for (unsigned buffer = 1; buffer < 3; buffer++) {
        plant(buffer, (buffer * part) - 1);
        add<<<2, 128>>>(n, 0, arena + n);
        #pragma redundant in arena out bytes[part:part] scheme detect
        cr_expect_eq(rk_wait(nullptr), RK_ERR_CORRUPT);
    }
    cr_expect(all_are(2, arena + n));

    arena = filled(1, 4 * n);
    plant(0, (4 * part) - 1);
    spread<<<1, n>>>(arena, arena + n, 1, arena + (3 * n));
    #pragma redundant in (arena + n) out arena[3 * n:], arena[:n], (&arena[1])[0:3 * n]
    expect_counts(1, 1);
    cr_expect(all_are(2, arena) && all_are(1, arena + n, 2 * n) && all_are(2, arena + (3 * n)));
}
/* clang-format on */
