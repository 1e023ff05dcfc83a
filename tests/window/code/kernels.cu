/* Kernels with one effect each, and controls that are much like them. cases.def lists them. */
#include <cassert>
#include <cstdio>

#define KERNEL extern "C" __global__ void
#define FUNCTION static __noinline__ __device__

__device__ int counter;
__device__ int initialised = 3;
__device__ bool flag;
__constant__ int coefficients[4];
__managed__ int managed;

KERNEL scales(float *x, int n)
{
#pragma unroll 1
    for (int i = (int)threadIdx.x; i < n; i += (int)blockDim.x)
        x[i] = sinf(x[i]) / x[0];
}

KERNEL uses_variables(int *x)
{
    static int calls;
    flag = true;
    *x = counter + initialised + coefficients[*x] + managed + calls++;
}

/* ---- Calls ---- */

KERNEL asserts(const int *x)
{
    assert(*x);
}

KERNEL prints(const int *x)
{
    printf("%d\n", *x);
}

FUNCTION int print(int x)
{
    return printf("%d\n", x);
}

FUNCTION int print_next(int x)
{
    return print(x + 1) + 1;
}

FUNCTION int square(int x)
{
    return x * x;
}

KERNEL prints_two_calls_down(int *x)
{
    *x = print_next(*x);
}

__device__ int (*actions[])(int) = {square, print};

KERNEL prints_through_a_pointer(int *x)
{
    *x = actions[*x](*x);
}

KERNEL calls_a_quiet_function(int *x)
{
    *x = square(*x);
}

KERNEL allocates(void **x)
{
    *x = malloc(8);
}

KERNEL frees(void **x)
{
    free(*x);
}

KERNEL sets_a_condition(cudaGraphConditionalHandle handle)
{
    cudaGraphSetConditional(handle, 1);
}

/* ---- Surfaces ---- */

KERNEL reads_a_surface(cudaSurfaceObject_t surface, int *x)
{
    *x = surf2Dread<int>(surface, 0, 0);
}

KERNEL writes_a_surface(cudaSurfaceObject_t surface)
{
    surf2Dwrite(1, surface, 0, 0);
}

KERNEL adds_to_a_surface(cudaSurfaceObject_t surface)
{
    asm volatile("sured.b.add.1d.u32.trap [%0, {%1}], 1;" ::"l"(surface), "r"(0));
}

/* ---- Sums ---- */

KERNEL adds_integers(int *x, unsigned long long *wide, long long *most, int n)
{
#pragma unroll 1
    for (int i = 0; i < n; i++) {
        atomicAdd(&x[threadIdx.x], i);
        atomicAdd(&wide[threadIdx.x], i);
        atomicMax(&most[threadIdx.x], i);
    }
}

KERNEL adds_floats(float *x)
{
    atomicAdd(x, 0.1F);
}

KERNEL adds_doubles(double *x)
{
    atomicAdd(x, 0.1);
}

KERNEL adds_halves(unsigned *x)
{
    asm volatile("red.global.add.noftz.f16x2 [%0], %1;" ::"l"(x), "r"(x[1]));
}

KERNEL adds_floats_for_the_result(float *x)
{
    x[1] = atomicAdd(x, 0.1F);
}

KERNEL adds_shared_floats(float *x)
{
    __shared__ float sums[32];
    atomicAdd(&sums[threadIdx.x % 3], x[threadIdx.x]);
    __syncthreads();
    *x = sums[threadIdx.x];
}

KERNEL swaps_shared_integers(unsigned long long *x)
{
    __shared__ unsigned long long sums[32];
    atomicAdd(&sums[threadIdx.x % 3], x[threadIdx.x]);
    __syncthreads();
    *x = sums[threadIdx.x];
}

/* ---- Waits for another block ---- */

KERNEL waits_on_volatile(const volatile int *x)
{
    while (!*x) {
    }
}

KERNEL waits_on_acquire(const int *x)
{
    // NOLINTNEXTLINE(bugprone-infinite-loop): The assembly writes `seen`.
    for (int seen = 0; !seen;)
        asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(seen) : "l"(x) : "memory");
}

KERNEL waits_past_the_cache(int *x)
{
    while (!__ldcg(x))
        x[1]++;
}

KERNEL waits_with_a_fence(const int *x)
{
    while (!*x)
        __threadfence();
}

KERNEL waits_on_a_swap(int *x)
{
    while (atomicCAS(x, 0, 1)) {
    }
}

KERNEL waits_on_an_exchange(int **x)
{
    while (atomicExch(*x, 1)) {
    }
}

KERNEL waits_by_adding_zero(int *x)
{
    while (atomicAdd(x, 0) < (int)gridDim.x) {
    }
}

KERNEL waits_by_adding_an_argument(int *x, int zero)
{
    while (atomicAdd(x, zero) < (int)gridDim.x) {
    }
}

KERNEL waits_for_a_semaphore(int *x)
{
    while (atomicAdd(&x[threadIdx.x], -1) <= 0)
        atomicAdd(&x[threadIdx.x], 1);
}

KERNEL waits_on_a_high_word(const volatile unsigned long long *x, unsigned long long n)
{
    while ((*x * n + n) >> 40 != 5) {
    }
}

KERNEL waits_on_a_double(const volatile float *x, double n)
{
    while (*x * n + 1 < n) {
    }
}

KERNEL waits_on_a_vector(const int4 *x)
{
    for (int4 seen = {}; !seen.w;)
        asm volatile("ld.volatile.v4.b32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(seen.x), "=r"(seen.y), "=r"(seen.z), "=r"(seen.w)
                     : "l"(x));
}

KERNEL waits_by_a_vote(const volatile int *x)
{
    while (!__all_sync(~0U, x[threadIdx.x])) {
    }
}

KERNEL waits_by_a_shuffle(const volatile int *x)
{
    while (!__shfl_sync(~0U, x[threadIdx.x], 3)) {
    }
}

KERNEL waits_by_a_barrier(const volatile int *x)
{
    while (__syncthreads_count(x[threadIdx.x]) < 7) {
    }
}

KERNEL waits_through_shared_memory(const volatile int *x)
{
    __shared__ int seen[32];
    do {
        __syncthreads();
        seen[threadIdx.x] = x[threadIdx.x];
        __syncthreads();
    } while (!seen[0]);
}

KERNEL waits_through_local_memory(const volatile int *x, int to, int from)
{
    int seen[32] = {};
    do
        seen[to++ % 32] = *x;
    while (!seen[from]);
}

KERNEL waits_through_global_memory(const volatile int *x, int *seen)
{
    do
        seen[threadIdx.x] = *x;
    while (!seen[0]);
}

KERNEL waits_on_the_turn_before(const volatile int *x, int *last)
{
    int older = 0;
    int newer = 0;
    while (!older) {
        older = newer;
        newer = *x;
    }
    *last = newer;
}

FUNCTION int wait(const volatile int *x)
{
    while (!*x) {
    }
    return x[1];
}

FUNCTION int look(const volatile int *x)
{
    return *x;
}

FUNCTION void fence()
{
    __threadfence();
}

KERNEL waits_in_a_function(int *x)
{
    x[2] = wait(x);
}

KERNEL waits_around_a_function(const int *x)
{
    while (!look(x)) {
    }
}

KERNEL waits_around_a_fence_in_a_function(const int *x)
{
    while (!*x)
        fence();
}

/* The compiler is free to make a table of a switch or not, so this asks for one. */
static __device__ int choose(unsigned which)
{
    int chosen;
    asm volatile("{ table: .branchtargets one, two, three; brx.idx %1, table;"
                 "one: mov.b32 %0, %%clock; bra end; two: mov.b32 %0, %%smid; bra end;"
                 "three: mov.b32 %0, %%laneid; end: }"
                 : "=r"(chosen)
                 : "r"(which));
    return chosen;
}

KERNEL waits_in_a_switch(volatile int *x, unsigned which)
{
    while (!*x)
        x[1] = choose(which);
}

/* ---- Much like those, but with no such wait ---- */

KERNEL looks_once(volatile int *x, int n)
{
    if (!*x)
        return;
#pragma unroll 1
    for (int i = 1; i < n; i++)
        x[i] = i;
}

KERNEL looks_twice_through_a_function(int *x)
{
    if (look(x))
        x[2] = look(x + 1);
}

KERNEL looks_once_before_a_switch(volatile int *x, unsigned which)
{
    if (*x)
        x[1] = choose(which);
}

KERNEL sums_in_the_last_block(volatile float *parts, unsigned *arrived)
{
    parts[blockIdx.x] = 1;
    __threadfence();
    if (atomicInc(arrived, gridDim.x) != gridDim.x - 1)
        return;
    float sum = 0;
    for (unsigned i = 0; i < gridDim.x; i++)
        sum += parts[i];
    *parts = sum;
}

KERNEL draws_tickets(int *next, float *x, int n)
{
    for (int i; (i = atomicAdd(next, 1)) < n;)
        x[i] *= 2;
}

KERNEL asks_for_sm(unsigned *x)
{
    asm volatile("mov.u32 %0, %%smid;" : "=r"(*x));
}

KERNEL waits_for_its_own_block(int *x)
{
    __shared__ volatile int turn;
    while (turn != (int)threadIdx.x)
        x[threadIdx.x]++;
    turn = (int)threadIdx.x + 1;
}

#if !defined __CUDA_ARCH__ || __CUDA_ARCH__ >= 900
#define ADD_IN_BULK(type, x, from)                                              \
    asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add." type \
                 " [%0], [%1], 16;" ::"l"(x),                                   \
                 "r"(from))

KERNEL adds_integers_in_bulk(int *x, unsigned from)
{
    ADD_IN_BULK("s32", x, from);
}

KERNEL adds_floats_in_bulk(float *x, unsigned from)
{
    ADD_IN_BULK("f32", x, from);
}

KERNEL copies_to_the_cluster(const int *x, unsigned to)
{
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%1], [%0], 16, [%1];" ::"l"(x),
                 "r"(to));
}

KERNEL adds_a_tensor(const void *map, unsigned from)
{
    asm volatile("cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.tile.bulk_group"
                 " [%0, {%1}], [%1];" ::"l"(map),
                 "r"(from));
}

static __device__ void meet_cluster()
{
    asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
}

KERNEL waits_with_a_cluster_barrier(const int *x)
{
    while (!*x)
        meet_cluster();
}

KERNEL works_between_cluster_barriers(float *x, int n)
{
#pragma unroll 1
    for (int i = 0; i < n; i++) {
        x[i] += 1;
        meet_cluster();
    }
}

KERNEL works_between_mbarriers(float *x, int n, unsigned barrier)
{
#pragma unroll 1
    for (int i = 0; i < n; i++) {
        x[i] += 1;
        asm volatile("{ .reg .pred done; again:"
                     "mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [%0], %1;"
                     "@!done bra again; }" ::"r"(barrier),
                     "r"(i & 1)
                     : "memory");
    }
}
#endif
