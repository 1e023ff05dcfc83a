/* A kernel whose last bits depend on ptxas's options. It has random_kernel()'s signature. */
extern "C" __global__ void random_kernel(const float *in, float *out)
{
    const float *own = in + (3 * threadIdx.x);
    out[(blockIdx.x * blockDim.x) + threadIdx.x] = own[0] - (own[1] * own[2]);
}
