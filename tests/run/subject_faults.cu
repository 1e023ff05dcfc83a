/* Scenarios whose kernels go wrong as faulty hardware would make them, or vary by their nature. */
#include "subject.cuh"

#include <cstdint>

namespace
{

/* Errs where it runs on the original. The address is inverted, so that it stays as it is. */
__global__ void erring_original(int *data, uintptr_t inverted)
{
    data[my_index()] += 1 + (my_index() == 9 && reinterpret_cast<uintptr_t>(data) == ~inverted);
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

} // namespace

/* In the last of four launches. */
SCENARIO(fault)
{
    int *data = zeros();
    for (int i = 0; i < 4; i++)
        erring_original<<<BLOCKS, THREADS>>>(data, i == 3 ? ~reinterpret_cast<uintptr_t>(data) : 0);
    report(all_are(data, 4));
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
