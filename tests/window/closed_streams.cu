/* Scenarios with several streams and threads, and with kernels that wait or vary. */
#include "closed.cuh"
#include "preload/control.h"

#include <atomic>
#include <dlfcn.h>
#include <thread>
#include <unistd.h>

namespace
{

__global__ void await_flag(const volatile int *flag, int value, int *data)
{
    while (*flag != value)
        continue;
    data[0] += 1;
}

__global__ void set_flag(volatile int *flag, int value)
{
    *flag = value;
}

/* Every block waits until all have arrived, so all must be running at once. */
__global__ void meet(unsigned *arrived, int *data)
{
    if (threadIdx.x == 0) {
        atomicAdd(arrived, 1);
        while (*static_cast<volatile unsigned *>(arrived) < gridDim.x)
            continue;
        data[blockIdx.x] += 1;
    }
}

__global__ void stamp(long long *times)
{
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(times[my_index()]));
}

__global__ void note_sm(unsigned *sms)
{
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sms[blockIdx.x]));
}

__global__ void take_tickets(int *next, int *holders)
{
    holders[atomicAdd(next, 1)] = static_cast<int>(blockIdx.x);
}

__global__ void store_last(int *winner)
{
    *winner = static_cast<int>(blockIdx.x);
}

__global__ void count_threads(int *count)
{
    const int here = __syncthreads_count(1);
    if (threadIdx.x == 0)
        atomicAdd(count, here);
}

/* Each thread has a counter of its own, so nothing races. */
__global__ void take_own_tickets(int *counters, int *tickets)
{
    tickets[my_index()] = atomicAdd(&counters[my_index()], 1);
}

__global__ void sum_exactly(float *sums)
{
    atomicAdd(&sums[blockIdx.x], 1.0F);
}

} // namespace

SCENARIO(two_streams)
{
    int *first = zeros();
    int *second = zeros();
    cudaStream_t streams[] = {new_stream(), new_stream()};
    cudaEvent_t event = nullptr;
    CUDA(cudaEventCreate(&event));
    for (int i = 0; i < 2; i++) {
        bump<<<BLOCKS, THREADS, 0, streams[0]>>>(first);
        CUDA(cudaEventRecord(event, streams[0]));
        CUDA(cudaStreamWaitEvent(streams[1], event));
        blend<<<BLOCKS, THREADS, 0, streams[1]>>>(second, first, 0);
        CUDA(cudaEventRecord(event, streams[1]));
        CUDA(cudaStreamWaitEvent(streams[0], event));
    }
    CUDA(cudaStreamDestroy(streams[1]));
    report(all_are(first, 2) && all_are(second, 5));
}

SCENARIO(threads)
{
    std::vector<std::thread> threads;
    threads.reserve(4);
    for (int i = 0; i < 4; i++) {
        threads.emplace_back([] {
            int *data = zeros();
            for (int step = 0; step < 10; step++)
                bump<<<BLOCKS, THREADS, 0, cudaStreamPerThread>>>(data);
            MUST(all_are(data, 10));
            CUDA(cudaFree(data));
        });
    }
    for (std::thread &thread : threads)
        thread.join();
}

SCENARIO(two_gpus)
{
    int *data[2] = {};
    for (int gpu = 0; gpu < 2; gpu++) {
        CUDA(cudaSetDevice(gpu));
        data[gpu] = zeros();
    }
    for (int step = 0; step < 4; step++) {
        CUDA(cudaSetDevice(step % 2));
        bump<<<BLOCKS, THREADS>>>(data[step % 2]);
    }
    CUDA(cudaMemcpyPeer(data[0], 0, data[1], 1, COUNT * sizeof(int)));
    CUDA(cudaSetDevice(0));
    bump<<<BLOCKS, THREADS>>>(data[0]);
    MUST(all_are(data[0], 3) && all_are(data[1], 2));
}

/* A replay in the order of the calls would never end. */
SCENARIO(released_later)
{
    int *flag = zeros();
    int *data = zeros();
    set_flag<<<1, 1>>>(flag, 0); /* Loading it later would wait for the other kernel. */
    CUDA(cudaDeviceSynchronize());
    await_flag<<<1, 1, 0, new_stream()>>>(flag, 1, data);
    set_flag<<<1, 1, 0, new_stream()>>>(flag, 1);
    MUST(fetch(data)[0] == 1);
}

/* More is queued behind a kernel that spins than a stream takes, before another thread releases it.
 */
SCENARIO(full_queue)
{
    int *flag = zeros();
    int *data = zeros();
    cudaStream_t streams[] = {new_stream(), new_stream()};
    std::atomic<int> queued{0};
    bump<<<1, 1>>>(zeros()); /* Loading it later would wait for the other kernel. */
    CUDA(cudaDeviceSynchronize());
    await_flag<<<1, 1, 0, streams[0]>>>(flag, -1, data);
    std::thread releaser([&] {
        for (int seen = -1; seen != queued || seen < 100; usleep(100000))
            seen = queued;
        CUDA(cudaMemsetAsync(flag, 0xff, sizeof *flag, streams[1]));
    });
    for (; queued < 1500; queued++)
        bump<<<1, 1, 0, streams[0]>>>(data);
    releaser.join();
    MUST(fetch(data)[0] == 1501);
}

SCENARIO(grid_barrier)
{
    int sms = 0;
    CUDA(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
    int *data = zeros();
    meet<<<sms, 32>>>(reinterpret_cast<unsigned *>(zeros()), data);
    MUST(all_are(data, 1, sms));
}

/* One kernel among others varies, in every step. */
SCENARIO(varying)
{
    int *data = zeros();
    auto *times = reinterpret_cast<long long *>(zeros(2 * COUNT));
    for (int step = 0; step < 3; step++) {
        bump<<<BLOCKS, THREADS>>>(data);
        stamp<<<BLOCKS, THREADS>>>(times);
        bump<<<BLOCKS, THREADS>>>(data);
        stamp<<<BLOCKS, THREADS>>>(times);
        CUDA(cudaDeviceSynchronize());
    }
    report(all_are(data, 6));
}

SCENARIO(varying_again_and_again)
{
    auto *times = reinterpret_cast<long long *>(zeros(2 * COUNT));
    for (int step = 0; step < 400; step++)
        stamp<<<1, 32>>>(times);
    report(fetch(times, 1)[0] != 0);
}

/* Each has two outcomes, and a replay often gives the first run's by chance. */
SCENARIO(few_outcomes)
{
    int *next = zeros();
    int *data = zeros();
    for (int step = 0; step < 20; step++) {
        CUDA(cudaMemset(next, 0, sizeof *next));
        take_tickets<<<2, 1>>>(next, data);
        store_last<<<2, 1>>>(data + 2);
        CUDA(cudaDeviceSynchronize());
    }
    bump<<<BLOCKS, THREADS>>>(data);
    CUDA(cudaDeviceSynchronize());
}

/* The allocation ends the window just as the graph is launched again. */
SCENARIO(varying_graph)
{
    auto *times = reinterpret_cast<long long *>(zeros(2 * COUNT));
    cudaStream_t stream = new_stream();
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    stamp<<<BLOCKS, THREADS, 0, stream>>>(times);
    CUDA(cudaStreamEndCapture(stream, &graph));
    CUDA(cudaGraphInstantiate(&executable, graph));
    for (int step = 0; step < 3; step++) {
        void *more = nullptr;
        CUDA(cudaGraphLaunch(executable, stream));
        CUDA(cudaMalloc(&more, 1));
    }
    CUDA(cudaDeviceSynchronize());
}

SCENARIO(by_sm)
{
    note_sm<<<40, 1>>>(reinterpret_cast<unsigned *>(zeros()));
    note_sm<<<1, 1>>>(reinterpret_cast<unsigned *>(zeros()));
    CUDA(cudaDeviceSynchronize());
}

/* A faulty SM spoils the count alike, whichever block it gets. This reports the last of many. */
SCENARIO(counts)
{
    int *count = zeros();
    for (int step = 0; step < 30; step++) {
        CUDA(cudaMemset(count, 0, sizeof *count));
        count_threads<<<20, THREADS>>>(count);
        CUDA(cudaDeviceSynchronize());
    }
    report(fetch(count)[0] == 20 * THREADS);
}

/* The small grids seldom meet a faulty SM, and the large ones always do. */
SCENARIO(growing_tickets)
{
    constexpr int MOST = 20 * THREADS;
    int *counters = zeros(MOST);
    int *tickets = zeros(MOST);
    bool right = true;
    for (int step = 0; step < 60; step++) {
        const int blocks = step < 50 ? 1 : 20;
        CUDA(cudaMemset(counters, 0, MOST * sizeof *counters));
        take_own_tickets<<<blocks, THREADS>>>(counters, tickets);
        right &= fetch(tickets, MOST) == std::vector<int>(MOST, 0);
    }
    report(right);
}

SCENARIO(float_atomics)
{
    auto *sums = reinterpret_cast<float *>(zeros());
    sum_exactly<<<40, 32>>>(sums);
    report(fetch(sums, 40) == std::vector<float>(40, 32));
}

/* Prints the counts of a block that the program has asked to have checked, and its events. */
SCENARIO(vouched)
{
    auto *find =
        reinterpret_cast<const rk_run_control *(*)()>(dlsym(RTLD_DEFAULT, RK_CONTROL_SYMBOL));
    MUST(find != nullptr);
    const rk_run_control *control = find();
    int *data = zeros();
    rk_event event = {};
    event.size = sizeof event;
    MUST(!control->take_event(&event, 0));
    for (int i = 0; i < 8; i++) {
        bump<<<BLOCKS, THREADS>>>(data);
        CUDA(cudaDeviceSynchronize());
    }
    rk_counts before;
    rk_counts after;
    control->suspend_sampling();
    control->count(&before);
    for (int i = 0; i < 8; i++)
        scale<<<BLOCKS, THREADS>>>(data, data, 2);
    control->count(&after);
    control->resume_sampling();
    printf("%d skipped before; then %d launches, %d checked, %d corrected\n", before.skipped > 0,
           static_cast<int>(after.launches - before.launches),
           static_cast<int>(after.checked - before.checked),
           static_cast<int>(after.corrected - before.corrected));
    while (control->take_event(&event, 1))
        printf("event %d in %s\n", event.verdict, event.mismatch.kernel);
    report(all_are(data, 8 << 8));
}
