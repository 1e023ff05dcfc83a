/* Kernels for test_c.c, which gcc builds. */
#include "c_kernels.h"

extern "C" __global__ void c_scale(int n, float factor, float *y)
{
    const int i = static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x);
    if (i < n)
        y[i] *= factor;
}

extern "C" __global__ void c_shift(rk_ske ske, struct c_span span, const float *optional)
{
    const int i = ske.global<RK_X>();
    if (i < span.count)
        ske.out(span.data)[i] += optional ? optional[i] : 1.0F;
}
