/* y = y * weight + gaps, in both precisions, for launching from C. */
#ifndef TESTS_REDUCED_C_KERNELS_H
#define TESTS_REDUCED_C_KERNELS_H

#ifdef __CUDACC__
#define KERNEL extern "C" __global__
#else
#define KERNEL
#endif

typedef struct span {
    int first, end;
} span;

KERNEL void weigh_doubles(int n, double weight, const int *gaps, double *y);
KERNEL void weigh_floats(int n, float weight, const int *gaps, float *y);
KERNEL void weigh_span_doubles(span part, const int *gaps, double *y);
KERNEL void weigh_span_floats(span part, const int *gaps, float *y);

#endif
