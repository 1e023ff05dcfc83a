/* An unmodified program for `rk run`. Each argument names a scenario, which checks its own result.
 * These are about launches, memory and ways to end; the other files add more. */
#include "subject.cuh"

#include <csignal>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

__global__ void bump(int *data)
{
    data[my_index()] += 1;
}

SCENARIO(plain)
{
    int *data = zeros();
    for (int i = 0; i < 5; i++)
        bump<<<BLOCKS, THREADS>>>(data);
    MUST(all_are(data, 5));
}

template <int N> __global__ void add_number(int *data)
{
    data[my_index()] += N;
}

template <int N> static void launch_down_from(int *data)
{
    add_number<N><<<BLOCKS, THREADS>>>(data);
    if constexpr (N > 1)
        launch_down_from<N - 1>(data);
}

SCENARIO(many_kernels)
{
    int *data = zeros();
    launch_down_from<20>(data);
    MUST(all_are(data, 210));
}

static __global__ void spin(const volatile int *flag)
{
    while (!*flag) {
    }
}

/* The program ends while a kernel spins, with a launch behind it of one that many_kernels began
 * with. */
SCENARIO(unended_spin)
{
    int *data = zeros();
    spin<<<1, 1>>>(zeros());
    add_number<20><<<BLOCKS, THREADS>>>(data);
}

struct views {
    short tag;
    int *low, *high;
};

__device__ int variable[COUNT];

__global__ void scatter(views out, const int *in, int *absent)
{
    out.low[my_index()] += 1;
    out.high[my_index()] += in[my_index()] + out.tag;
    if (absent)
        absent[my_index()] = 1;
}

__global__ void bump_variable()
{
    variable[my_index()] += 1;
}

/* Pointers inside a struct, into one arena, one of them twice; a NULL; and a variable. */
SCENARIO(buffers)
{
    int *arena = zeros(3 * COUNT);
    for (int i = 0; i < 3; i++) {
        scatter<<<BLOCKS, THREADS>>>({1, arena, arena + (2 * COUNT)}, arena, nullptr);
        bump_variable<<<BLOCKS, THREADS>>>();
    }
    MUST(all_are(arena, 3) && all_are(arena + COUNT, 0) && all_are(arena + (2 * COUNT), 9));
    void *address = nullptr;
    CUDA(cudaGetSymbolAddress(&address, variable));
    MUST(all_are(static_cast<int *>(address), 3));
}

__global__ void link_up(int **links, int *nodes)
{
    nodes[my_index()] += 1;
    links[my_index()] = &nodes[my_index()];
}

SCENARIO(stored_pointers)
{
    int *nodes = zeros();
    int **links = reinterpret_cast<int **>(zeros(2 * COUNT));
    for (int i = 0; i < 3; i++)
        link_up<<<BLOCKS, THREADS>>>(links, nodes);
    MUST(all_are(nodes, 3) && fetch(links)[7] == nodes + 7);
}

static cudaError_t bump_with(cudaLaunchAttribute attribute, int *data)
{
    const cudaLaunchConfig_t config = {BLOCKS, THREADS, 0, nullptr, &attribute, 1};
    return cudaLaunchKernelEx(&config, bump, data);
}

SCENARIO(entry_points)
{
    int *data = zeros();
    void *arguments[] = {static_cast<void *>(&data)};
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension, {}, {}};
    cluster.val.clusterDim = {2, 1, 1};
    CUDA(bump_with(cluster, data));
    CUDA(bump_with({cudaLaunchAttributePriority, {}, {}}, data));
    CUDA(cudaLaunchCooperativeKernel(bump, BLOCKS, THREADS, arguments));
    MUST(all_are(data, 3));
}

SCENARIO(attribute)
{
    int *data = zeros();
    CUDA(bump_with({cudaLaunchAttributeMemSyncDomain, {}, {}}, data));
    MUST(all_are(data, 1));
}

/* The driver's own error comes back, from a trial and from a later launch. */
SCENARIO(bad_launch)
{
    constexpr int too_many = 1 << 14;
    int *data = zeros(too_many * THREADS);
    void *arguments[] = {static_cast<void *>(&data)};
    for (int i = 0; i < 4; i++) {
        MUST(cudaLaunchCooperativeKernel(bump, too_many, THREADS, arguments) ==
             cudaErrorCooperativeLaunchTooLarge);
        bump<<<BLOCKS, THREADS>>>(data);
    }
    MUST(all_are(data, 4));
}

__global__ void through_table(int *const *table)
{
    table[0][my_index()] += 1;
}

SCENARIO(table)
{
    int *data = zeros();
    int **table = reinterpret_cast<int **>(zeros());
    CUDA(cudaMemcpy(static_cast<void *>(table), static_cast<void *>(&data), sizeof data,
                    cudaMemcpyDefault));
    through_table<<<BLOCKS, THREADS>>>(table);
    MUST(all_are(data, 1));
}

__global__ void idle()
{
}

__global__ void greet(int *data)
{
    printf("hello %d\n", ++*data);
}

SCENARIO(idle)
{
    idle<<<1, 1>>>();
}

SCENARIO(printing)
{
    int *data = zeros();
    greet<<<1, 1>>>(data);
    MUST(all_are(data, 1, 1));
}

SCENARIO(pinned)
{
    int *data = nullptr;
    CUDA(cudaMallocHost(&data, COUNT * sizeof *data));
    std::fill_n(data, COUNT, 0);
    bump<<<BLOCKS, THREADS>>>(data);
    MUST(all_are(data, 1));
}

struct bounded_array {
    int *shifted;
    long lowest;
};

__global__ void bump_bounded(bounded_array array)
{
    array.shifted[array.lowest + my_index()] += 1;
}

/* The pointer to pinned memory is shifted into an allocation on the GPU. */
SCENARIO(pinned_far_away)
{
    int *data = nullptr;
    int *elsewhere = zeros();
    CUDA(cudaMallocHost(&data, COUNT * sizeof *data));
    std::fill_n(data, COUNT, 0);
    bump_bounded<<<BLOCKS, THREADS>>>({elsewhere, data - elsewhere});
    MUST(all_are(data, 1));
}

/* The host writes one half while the kernel has the other. */
SCENARIO(managed)
{
    int *data = nullptr;
    CUDA(cudaMallocManaged(&data, 2 * COUNT * sizeof *data));
    std::fill_n(data, 2 * COUNT, 0);
    for (int i = 1; i <= 4; i++) {
        bump<<<BLOCKS, THREADS>>>(data);
        std::fill_n(data + COUNT, COUNT, i);
    }
    MUST(all_are(data, 4) && all_are(data + COUNT, 4));
}

SCENARIO(thread)
{
    std::thread([] {}).join();
}

SCENARIO(arena)
{
    int *data = nullptr;
    CUDA(cudaMalloc(&data, 257 << 20));
    CUDA(cudaMemset(data, 0, COUNT * sizeof *data));
    bump<<<BLOCKS, THREADS>>>(data);
    MUST(all_are(data, 1));
}

/* For a device of 32 MiB: the second allocation fits only if the copies of the first go. */
SCENARIO(hungry)
{
    int *data = zeros((6 << 20) / sizeof(int));
    bump<<<BLOCKS, THREADS>>>(data);
    zeros((20 << 20) / sizeof(int));
    MUST(all_are(data, 1));
}

SCENARIO(reset)
{
    CUDA(cudaDeviceReset());
}

SCENARIO(unwaited)
{
    int *data = zeros();
    for (int i = 0; i < 5; i++)
        bump<<<BLOCKS, THREADS>>>(data);
}

SCENARIO(quick_exit)
{
    _exit(0);
}

SCENARIO(kill)
{
    MUST(raise(SIGKILL) == 0);
}

/* Says when it is ready, and then how many signals came in a row. */
SCENARIO(count_signals)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGRTMIN);
    MUST(sigprocmask(SIG_BLOCK, &one, nullptr) == 0 && puts("ready") >= 0 && fflush(stdout) == 0);
    int count = 0;
    for (timespec patience = {20, 0}; sigtimedwait(&one, nullptr, &patience) > 0; count++)
        patience = {0, 500000000};
    printf("%d\n", count);
}

SCENARIO(fork)
{
    int status = 0;
    const pid_t child = fork();
    if (child == 0)
        exit(0);
    MUST(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        MUST(scenarios().count(argv[i]) == 1);
        scenarios()[argv[i]]();
    }
    return 0;
}
