/* A program that knows nothing of the library. Its even threads compute a hash, in which any fault
 * shows. Its odd ones compute a longer one, and only look whether that is 0, which it is not. */
#include <cstdio>

constexpr int blocks = 2, threads = 128;

template <int Rounds> __device__ unsigned hash(unsigned value)
{
#pragma unroll
    for (int round = 0; round < Rounds; round++)
        value = ((value ^ (value >> 7)) * 0x9e3779b1U) + round;
    return value;
}

__global__ void interleaved(unsigned *results)
{
    const unsigned me = (blockIdx.x * blockDim.x) + threadIdx.x;
    if (me % 2 == 0)
        results[me] = hash<30>(me + 1);
    else if (hash<90>(me + 2) == 0)
        results[me] = 1;
}

int main()
{
    unsigned *results = nullptr;
    unsigned copy[blocks * threads] = {};
    if (cudaMalloc(&results, sizeof copy) != cudaSuccess ||
        cudaMemset(results, 0, sizeof copy) != cudaSuccess)
        return 1;
    interleaved<<<blocks, threads>>>(results);
    if (cudaMemcpy(copy, results, sizeof copy, cudaMemcpyDeviceToHost) != cudaSuccess)
        return 1;
    unsigned sum = 0;
    for (const unsigned result : copy)
        sum = (sum * 31) + result;
    printf("sum %u\n", sum);
    return cudaFree(results) != cudaSuccess;
}
