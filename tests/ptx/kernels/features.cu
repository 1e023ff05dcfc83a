// Kernels whose features are known; pointers.cu explains the comments.
#include <cassert>
#include <cooperative_groups.h>
#include <cstdio>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

#define KERNEL extern "C" __global__ void

namespace cg = cooperative_groups;

// expect: 0:w 1:r 2:rw
KERNEL slow_paths(float *out, const float *in, double *wide, long divisor)
{
    float x = in[threadIdx.x];
    assert(x > 0);
    out[threadIdx.x] = sinf(x) + tanf(x) / x + powf(x, x) + tgammaf(x) + fmodf(x, 3);
    wide[1000 / divisor] = sin(wide[0]) / pow(wide[1], wide[2]) + j0(wide[3]);
}

// expect: 0:rwa 1:r atomics
KERNEL histogram(unsigned *bins, const unsigned char *data, int n)
{
    for (int i = (int)threadIdx.x; i < n; i += (int)blockDim.x)
        atomicAdd(&bins[data[i]], 1);
}

// expect: 0:w
KERNEL shared_counter(int *out)
{
    __shared__ int count;
    out[atomicAdd(&count, 1)] = 1;
}

// expect: 0:rwa float-atomics atomics
KERNEL float_sum(float *sum)
{
    atomicAdd(sum, 0.5F);
}

// expect: 0:w float-atomics
KERNEL shared_float_sum(float *out)
{
    __shared__ float sum;
    *out = atomicAdd(&sum, 0.5F);
}

// expect: 0:rwa float-atomics atomics
KERNEL float_product(int *product, float factor)
{
    int seen = *product;
    int expected;
    do {
        expected = seen;
        seen = atomicCAS(product, expected, __float_as_int(__int_as_float(expected) * factor));
    } while (seen != expected);
}

// expect: 0:rwa 1:rw atomics block-wait
KERNEL lock(int *mutex, int *count)
{
    while (atomicCAS(mutex, 0, 1) != 0) {
    }
    ++*count;
    atomicExch(mutex, 0);
}

// expect: 0:r 1:w block-wait
KERNEL spin(const volatile int *flag, int *out)
{
    while (!*flag) {
    }
    *out = 1;
}

// expect: 0:rwa 1:w atomics
KERNEL work_queue(int *next, int *out, int n)
{
    for (int i; (i = atomicAdd(next, 1)) < n;)
        out[i] = i;
}

// expect: 0:r 1:w
KERNEL volatile_sum(const volatile int *in, int *out, int n)
{
    int sum = 0;
    for (int i = 0; i < n; i++)
        sum += in[i];
    *out = sum;
}

// expect: 0:rw atomics block-wait
KERNEL grid_barrier(int *data)
{
    data[blockIdx.x] = 1;
    cg::this_grid().sync();
    data[blockIdx.x + 100] = data[0];
}

// expect: 0:w clock
KERNEL timed(long long *out)
{
    *out = clock64();
}

// expect: printf
KERNEL print_address(const char *text)
{
    printf("%p 100%% sure\n", text);
}

// expect: 0:r printf
KERNEL print_text(const char *text)
{
    printf("%-8s\n", text);
}

// expect: 0:w heap
KERNEL heap(int *out, int n)
{
    auto *block = static_cast<volatile int *>(malloc(n));
    block[1] = 1;
    *out = block[n / 8];
    free(const_cast<int *>(block));
}

// expect: 0:w textures
KERNEL sampled(float *out, cudaTextureObject_t image)
{
    *out = tex2D<float>(image, 1, 2);
}

// expect: surface-write
KERNEL painted(cudaSurfaceObject_t canvas)
{
    surf2Dwrite(1.0F, canvas, 0, 0);
}

// expect: 0:w block-vote
KERNEL counted(int *out)
{
    *out = __syncthreads_count((int)(threadIdx.x & 1));
}

// expect: 0:w clusters
KERNEL __cluster_dims__(2, 1, 1) clustered(int *out)
{
    *out = 1;
}

// expect: 0:w 1:r
KERNEL asynchronous_copy(float *out, const float *in)
{
    __shared__ float tile[32];
    __pipeline_memcpy_async(&tile[threadIdx.x], &in[threadIdx.x], sizeof(float));
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[threadIdx.x] = tile[threadIdx.x];
}

// A debug build keeps the pointers in the stack frame, where a computed index might reach them.
// expect: 0:w 1:r warp-ops
// with -G: 0:w 1:r unsure:r warp-ops
KERNEL matrix(float *c, const half *a)
{
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, col_major> right;
    fragment<accumulator, 16, 16, 16, float> product;
    fill_fragment(product, 0.0F);
    load_matrix_sync(left, a, 16);
    load_matrix_sync(right, a, 16);
    mma_sync(product, left, right, product);
    store_matrix_sync(c, product, 16, mem_row_major);
}

// Address, float, float, integer, integer, a bound that is a pointer, an aggregate and unused.
// expect: 0:w
KERNEL kinds(float *out, float a, double b, int n, size_t count, const float *end, float2 pair,
             long)
{
    if (threadIdx.x < count && out < end)
        out[n * 3] = a * pair.x + static_cast<float>(b * 2);
}
