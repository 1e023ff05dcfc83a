/* Kernels that write foreign memory through pointers which lie elsewhere. Each pointer is made to
 * lie in the program's device memory, as it would if that were the neighbour. */
#include "closed.cuh"

#include <algorithm>
#include <thread>

namespace
{

struct view {
    int *base;
    ptrdiff_t offset;
};

__global__ void bump_view(view to)
{
    to.base[to.offset + my_index()] += 1;
}

__global__ void bump_view_in_table(const view *to)
{
    to->base[to->offset + my_index()] += 1;
}

__global__ void bump_disguised(uintptr_t inverted)
{
    reinterpret_cast<int *>(~inverted)[my_index()] += 1; // NOLINT(performance-no-int-to-ptr)
}

view view_from(int *base, const int *data)
{
    return {base, (reinterpret_cast<intptr_t>(data) - reinterpret_cast<intptr_t>(base)) /
                      static_cast<intptr_t>(sizeof *data)};
}

int *host_zeros(bool managed, size_t count = COUNT)
{
    int *data = nullptr;
    CUDA(managed ? cudaMallocManaged(&data, count * sizeof *data)
                 : cudaMallocHost(&data, count * sizeof *data));
    std::fill_n(data, count, 0);
    return data;
}

void bump_both_ways(view to, const int *data)
{
    auto *table = reinterpret_cast<view *>(zeros());
    bump_view<<<BLOCKS, THREADS>>>(to);
    MUST(all_are(data, 1));
    CUDA(cudaMemcpy(table, &to, sizeof to, cudaMemcpyDefault));
    bump_view_in_table<<<BLOCKS, THREADS>>>(table);
    MUST(all_are(data, 2));
}

void have_a_thread()
{
    std::thread([] {}).join();
}

} // namespace

SCENARIO(pinned_from_device)
{
    int *data = host_zeros(false);
    const view to = view_from(zeros(), data);
    bump_view<<<BLOCKS, THREADS>>>(to);
    MUST(all_are(data, 1));
}

SCENARIO(managed_from_device)
{
    have_a_thread();
    int *data = host_zeros(true);
    bump_both_ways(view_from(zeros(), data), data);
}

SCENARIO(end_of_large_pinned)
{
    constexpr size_t LARGE = 1 << 20;
    int *last = host_zeros(false, LARGE) + LARGE - COUNT;
    bump_disguised<<<BLOCKS, THREADS>>>(~reinterpret_cast<uintptr_t>(last));
    MUST(all_are(last, 1));
}

/* The array is foreign because it begins with a pointer to the host. */
SCENARIO(linked_from_device)
{
    int *linked = zeros(2 * COUNT);
    int *pinned = host_zeros(false);
    CUDA(cudaMemcpy(linked, static_cast<void *>(&pinned), sizeof pinned, cudaMemcpyDefault));
    bump_both_ways(view_from(zeros(), linked + COUNT), linked + COUNT);
}

/* Others write pinned memory in such a program, so only a pointer at its border is suspect. Where
 * device memory does not adjoin it, that pointer lies in no allocation. */
SCENARIO(end_pointer_with_threads)
{
    have_a_thread();
    int *data = host_zeros(false);
    (void)zeros();
    bump_both_ways({data + COUNT, -COUNT}, data);
}

/* The controls: windows are checked while the host fills its next batch, and beside foreign memory
 * that nobody writes. */
SCENARIO(host_fills_staging)
{
    constexpr size_t FAR = 1 << 15;
    int *staging = host_zeros(false);
    int *data = zeros((2 * FAR) + COUNT) + FAR;
    for (int batch = 1; batch <= 3; batch++) {
        bump<<<BLOCKS, THREADS>>>(data);
        std::fill_n(staging, COUNT, batch);
        CUDA(cudaMemcpy(data, staging, COUNT * sizeof *data, cudaMemcpyHostToDevice));
    }
    MUST(all_are(data, 3));
}

SCENARIO(beside_idle_pinned)
{
    (void)host_zeros(false);
    (void)host_zeros(true);
    int *data = zeros();
    bump<<<BLOCKS, THREADS>>>(data);
    MUST(all_are(data, 1));
}
