/* The kernels of ../training.cu. None of them knows that it is protected. */
#ifndef TRAINING_KERNELS_CUH
#define TRAINING_KERNELS_CUH

#include <cmath>

/* Of the hidden layer. Layer norm has a block for each sample and a thread for each feature, so a
 * block is one warp. */
constexpr int width = 32;

/* C = op(A) op(B), in the terms of BLAS: column-major, C is m by n, and k is the inner size. */
struct product {
    bool transpose_a, transpose_b;
    int m, n, k;
    const float *a;
    int lda;
    const float *b;
    int ldb;
    float *c;
};

/* A thread for each element of C. */
__global__ void plain_gemm(product p)
{
    const int i = static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x);
    if (i >= p.m * p.n)
        return;
    const int row = i % p.m, column = i / p.m;
    float sum = 0;
    for (int k = 0; k < p.k; k++) {
        sum += p.a[p.transpose_a ? k + (row * p.lda) : row + (k * p.lda)] *
               p.b[p.transpose_b ? column + (k * p.ldb) : k + (column * p.ldb)];
    }
    p.c[i] = sum;
}

__device__ inline float warp_mean(float value)
{
    for (int distance = width / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(~0U, value, distance);
    return value / width;
}

/* Layer norm and then tanh. The two statistics are kept for the backward pass. */
__global__ void layer_norm(const float *hidden, const float *gain, float *active, float *mean,
                           float *inverse_deviation)
{
    const unsigned i = (blockIdx.x * width) + threadIdx.x;
    const float average = warp_mean(hidden[i]);
    const float centred = hidden[i] - average;
    const float scale = rsqrtf(warp_mean(centred * centred) + 1e-5F);
    active[i] = tanhf(gain[threadIdx.x] * centred * scale);
    if (threadIdx.x == 0) {
        mean[blockIdx.x] = average;
        inverse_deviation[blockIdx.x] = scale;
    }
}

/* Every sample adds its share to d_gain, which must start at zero. */
__global__ void layer_norm_backward(const float *hidden, const float *gain, const float *active,
                                    const float *mean, const float *inverse_deviation,
                                    const float *d_active, float *d_hidden, float *d_gain)
{
    const unsigned i = (blockIdx.x * width) + threadIdx.x;
    const float scale = inverse_deviation[blockIdx.x];
    const float normal = (hidden[i] - mean[blockIdx.x]) * scale;
    const float d_scaled = d_active[i] * (1 - (active[i] * active[i]));
    const float d_normal = d_scaled * gain[threadIdx.x];
    d_hidden[i] =
        scale * (d_normal - warp_mean(d_normal) - (normal * warp_mean(d_normal * normal)));
    atomicAdd(&d_gain[threadIdx.x], d_scaled * normal);
}

/* Turns predictions into errors, which are the gradient of half their sum of squares. */
__global__ void subtract(int count, const float *target, float *prediction)
{
    const int i = static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x);
    if (i < count)
        prediction[i] -= target[i];
}

struct adam_settings {
    float rate, decay1, decay2, epsilon;
    float bias1, bias2; /* of the two averages, which start at zero */
};

/* Steps count from 1. */
inline adam_settings adam_at(int step)
{
    const float decay1 = 0.9F, decay2 = 0.999F, power = static_cast<float>(step);
    return {0.01F, decay1, decay2, 1e-3F, 1 - std::pow(decay1, power), 1 - std::pow(decay2, power)};
}

__global__ void adam(int count, adam_settings s, const float *gradient, float *value, float *first,
                     float *second)
{
    const int i = static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x);
    if (i >= count)
        return;
    first[i] = (s.decay1 * first[i]) + ((1 - s.decay1) * gradient[i]);
    second[i] = (s.decay2 * second[i]) + ((1 - s.decay2) * gradient[i] * gradient[i]);
    value[i] -= s.rate * (first[i] / s.bias1) / (sqrtf(second[i] / s.bias2) + s.epsilon);
}

#endif
