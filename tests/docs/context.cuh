/* The names that the manual's code uses without declaring them. */
#include "emulator/control.h"

#include <cassert>
#include <cstdio>
#include <redundancy/redundancy.h>

extern dim3 grid, block;
extern cudaStream_t stream;
extern rk_options options;
extern rk_buffer buffers[1];
extern int n, steps;
extern size_t bytes, x_bytes, y_bytes, mean_bytes;
extern float alpha, *a, *b, *c, *e, *h, *x, *y, *mean;
extern double dt, *in, *out;

__global__ void gemm(int n, float alpha, const float *a, const float *b, float *c);
__global__ void layer_norm(const float *x, float *y, float *mean);
__global__ void update_e(int n, float *e, const float *h);
__global__ void update_h(int n, const float *e, float *h);
__global__ void same_set(rk_comparison job);
__global__ void saxpy(int n, const float *a, const float *x, float *y);
int create_use_and_destroy();

#if __has_include(<cublas_v2.h>)
#include <cublas_v2.h>
#else
/* A toolkit may come without cuBLAS. */
using cublasHandle_t = void *;
constexpr int CUBLAS_OP_N = 0;
int cublasSetStream(cublasHandle_t handle, cudaStream_t stream);
int cublasSgemm(cublasHandle_t handle, ...);
#endif

extern struct product {
    cublasHandle_t handle;
    int n;
    float alpha, beta, *a, *b, *c;
} product;
