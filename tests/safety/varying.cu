/* Plain programs whose replicas may differ, for `rk run`.
 *
 *     varying CASE FAULTY_SM
 *
 * A faulty SM flips a bit of what it stores; -1 names none. Prints how many results are wrong. */

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

constexpr int THREADS = 32;
constexpr int LAUNCHES = 16; /* With a shadow, an SM may get no work in several launches. */

static __device__ int this_sm()
{
    int sm = 0;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    return sm;
}

static __device__ void store_two(int *out, int faulty)
{
    out[(blockIdx.x * THREADS) + threadIdx.x] = 2 ^ static_cast<int>(this_sm() == faulty);
}

__global__ void counted(int *out, int faulty, int *count)
{
    store_two(out, faulty);
    if (threadIdx.x == 0)
        atomicAdd(count, 1);
}

/* The sum is the same in any order, but its code does not show that. */
__global__ void counted_in_floats(int *out, int faulty, int *count)
{
    store_two(out, faulty);
    if (threadIdx.x == 0)
        atomicAdd(reinterpret_cast<float *>(count), 1.0F);
}

/* Which block gets which ticket differs from run to run. */
__global__ void ticketed(int *out, int faulty, int *count)
{
    store_two(out, faulty);
    if (threadIdx.x == 0)
        count[1 + (atomicAdd(count, 1) % gridDim.x)] = static_cast<int>(blockIdx.x);
}

/* Every SM sets an entry of its own. */
__global__ void by_sm(int *out, int /* faulty */, int * /* count */)
{
    out[this_sm()] = 2;
}

__global__ void own_addresses(int *out, int /* faulty */, int *count)
{
    store_two(out, -1);
    reinterpret_cast<int **>(count)[threadIdx.x] = count + threadIdx.x;
}

__global__ void add_in_floats(float *sum, bool rounds)
{
    const auto number = static_cast<float>((blockIdx.x * THREADS) + threadIdx.x);
    atomicAdd(sum, rounds ? 1 / (number + 1) : 1);
}

/* The sums begin to depend on their order long after the kernel's first launches. */
static int sum_many_times()
{
    constexpr int EXACT = 250;
    float *sum = nullptr;
    (void)cudaMalloc(&sum, sizeof *sum);
    (void)cudaMemset(sum, 0, sizeof *sum);
    for (int i = 0; i < EXACT + 20; i++) {
        const bool rounds = i >= EXACT;
        if (rounds)
            (void)cudaMemsetAsync(sum, 0, sizeof *sum);
        add_in_floats<<<rounds ? 64 : 2, THREADS>>>(sum, rounds);
    }
    return cudaDeviceSynchronize();
}

int main(int, char **arguments)
{
    const std::string name = arguments[1];
    if (name == "many_sums")
        return sum_many_times();
    int faulty = std::stoi(arguments[2]);
    int sms = 0;
    (void)cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
    const int blocks = 8 * sms;
    std::vector<int> results(name == "by_sm" ? sms : blocks * THREADS);
    int *out = nullptr;
    int *count = nullptr;
    for (int **array : {&out, &count}) {
        (void)cudaMalloc(array, sizeof(int) * blocks * THREADS);
        (void)cudaMemset(*array, 0, sizeof(int) * blocks * THREADS);
    }

    auto *kernel = name == "counted" ? counted : counted_in_floats;
    kernel = name == "ticketed" ? ticketed : kernel;
    kernel = name == "by_sm" ? by_sm : kernel;
    kernel = name == "own_addresses" ? own_addresses : kernel;
    int wrong = 0;
    for (int i = 0; i < LAUNCHES; i++) {
        kernel<<<blocks, THREADS>>>(out, faulty, count);
        if (cudaMemcpy(results.data(), out, results.size() * sizeof(int), cudaMemcpyDeviceToHost))
            return 1;
        for (const int result : results)
            wrong += static_cast<int>(result != 2);
    }
    printf("%d wrong\n", wrong);
    return 0;
}
