/* One template, as the two kernels that test_from_c.c launches. */
#include "tests/reduced/c_kernels.h"

template <class T> static __device__ void weigh(span part, T weight, const int *gaps, T *y)
{
    const int i = part.first + static_cast<int>(threadIdx.x);
    if (i < part.end)
        y[i] = (y[i] * weight) + static_cast<T>(gaps[i]);
}

__global__ void weigh_doubles(int n, double weight, const int *gaps, double *y)
{
    weigh({0, n}, weight, gaps, y);
}

__global__ void weigh_floats(int n, float weight, const int *gaps, float *y)
{
    weigh({0, n}, weight, gaps, y);
}

__global__ void weigh_span_doubles(span part, const int *gaps, double *y)
{
    weigh(part, 2.0, gaps, y);
}

__global__ void weigh_span_floats(span part, const int *gaps, float *y)
{
    weigh(part, 2.0F, gaps, y);
}
