/* Scenarios whose kernels go wrong as faulty hardware would make them, or vary by their nature. */
#include "subject.cuh"

#include <cstdint>

namespace
{

/* A kernel that looks at a pointer's value is replayed, and never runs on a copy. This asks instead
 * whether adding to the pointer wraps around, which no right program does. */
__device__ bool wraps(const int *data, uint64_t offset)
{
    int answer = 0;
    asm("{ .reg .u64 sum; .reg .pred less; add.u64 sum, %1, %2; setp.lt.u64 less, sum, %1;"
        "selp.s32 %0, 1, 0, less; }"
        : "=r"(answer)
        : "l"(data), "l"(offset));
    return answer;
}

/* Errs where it runs on the original, or else on a copy. The original's address comes inverted and
 * in halves, so that it stays as it is; with 0 nothing goes wrong. */
__global__ void erring_replica(int *data, unsigned high, bool on_original, unsigned low)
{
    const uint64_t inverted = (uint64_t{high} << 32) + low;
    const bool is_original = wraps(data, inverted + 1) && !wraps(data, inverted);
    data[my_index()] += 1 + (high && my_index() == 9 && is_original == on_original);
}

__global__ void erring_sm(int *data, unsigned faulty)
{
    unsigned sm = 0;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    data[my_index()] += sm == faulty ? 2 : 1;
}

__global__ void stamp(int *data, long long *times)
{
    data[my_index()] += 1;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(times[my_index()]));
}

__global__ void stamp_and_count(int *count, long long *time)
{
    atomicAdd(count, 1);
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(*time));
}

void stamp_times(int launches)
{
    int *data = zeros();
    auto *times = reinterpret_cast<long long *>(zeros(2 * COUNT));
    for (int i = 0; i < launches; i++)
        stamp<<<BLOCKS, THREADS>>>(data, times);
    MUST(all_are(data, launches));
}

void report(bool right)
{
    puts(right ? "result right" : "result wrong");
    MUST(fflush(stdout) == 0);
}

void err_in_last_launch(bool on_original)
{
    int *data = zeros();
    const uintptr_t inverted = ~reinterpret_cast<uintptr_t>(data);
    for (int i = 0; i < 4; i++)
        erring_replica<<<BLOCKS, THREADS>>>(data, i == 3 ? inverted >> 32 : 0, on_original,
                                            inverted);
    report(all_are(data, 4));
}

} // namespace

SCENARIO(fault)
{
    err_in_last_launch(true);
}

SCENARIO(fault_in_copy)
{
    err_in_last_launch(false);
}

/* One launch, with blocks on every SM. */
SCENARIO(faulty_sm)
{
    constexpr int blocks = 64;
    int *data = zeros(blocks * THREADS);
    erring_sm<<<blocks, THREADS>>>(data, 0);
    report(all_are(data, 1, blocks * THREADS));
}

SCENARIO(varies_once)
{
    stamp_times(1);
}

SCENARIO(varies)
{
    stamp_times(4);
}

/* Its atomic takes it to the engine. */
SCENARIO(varies_and_counts)
{
    constexpr int launches = 100;
    int *count = zeros();
    auto *time = reinterpret_cast<long long *>(zeros());
    for (int i = 0; i < launches; i++)
        stamp_and_count<<<1, 1>>>(count, time);
    report(fetch(count)[0] == launches);
}

/* Rows of threads repeat each other's updates. */
SCENARIO(repeated_rows)
{
    int *data = zeros();
    bump<<<BLOCKS, dim3(THREADS, 2)>>>(data);
    const int first = fetch(data)[0];
    MUST(first == 1 || first == 2);
}

/* Stops at the first error, so a wrong result is one that nothing warned of. */
SCENARIO(careful)
{
    int *data = zeros();
    for (int i = 0; i < 4; i++) {
        bump<<<BLOCKS, THREADS>>>(data);
        CUDA(cudaGetLastError());
    }
    report(all_are(data, 4));
}
