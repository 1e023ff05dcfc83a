/* Kernels that time the interpreter, each leaning on another part of it. All take the same
 * arguments: n * n inputs, as many outputs, and n. main.c holds their plain twins. */

static __device__ unsigned thread_number()
{
    return (blockIdx.x * blockDim.x) + threadIdx.x;
}

/* Short threads, mostly loads and stores. */
extern "C" __global__ void stream(const float *in, float *out, unsigned n)
{
    unsigned i = thread_number();
    if (i < n * n)
        out[i] = (2 * in[i]) + 1;
}

/* The square of a matrix: a long loop of loads and fused multiply-adds. */
extern "C" __global__ void gemm(const float *in, float *out, unsigned n)
{
    unsigned row = thread_number() / n;
    unsigned column = thread_number() % n;
    float sum = 0;
    for (unsigned k = 0; k < n; k++)
        sum += in[(row * n) + k] * in[(k * n) + column];
    out[thread_number()] = sum;
}

/* Each block of 256 sums its inputs: shared memory, barriers and shuffles. */
extern "C" __global__ void reduce(const float *in, float *out, unsigned /*n*/)
{
    __shared__ float partial[256];
    float sum = partial[threadIdx.x] = in[thread_number()];
    for (unsigned half = 128; half >= 32; half /= 2) {
        __syncthreads(); /* The other half's sums are written. */
        if (threadIdx.x < half)
            sum = partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    for (unsigned half = 16; half > 0; half /= 2)
        sum += __shfl_xor_sync(~0U, sum, static_cast<int>(half));
    if (threadIdx.x == 0)
        partial[0] = sum;
    __syncthreads(); /* The total is written. */
    out[thread_number()] = partial[0];
}

/* Counts Collatz steps: every lane leaves the loop at another time. */
extern "C" __global__ void diverge(const float * /*in*/, float *out, unsigned /*n*/)
{
    unsigned steps = 0;
    for (unsigned long long x = thread_number() + 1; x != 1; steps++)
        x = x % 2 ? (3 * x) + 1 : x / 2;
    out[thread_number()] = static_cast<float>(steps);
}
