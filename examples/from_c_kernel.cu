/* The kernel of from_c.c. Only this file needs nvcc. */

extern "C" __global__ void powers(float base, float *out)
{
    float power = 1;
    for (unsigned i = 0; i < threadIdx.x; i++)
        power *= base;
    out[threadIdx.x] = power;
}
