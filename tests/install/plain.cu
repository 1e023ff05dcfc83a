/* A program that knows nothing of the library. */
#include <cstdio>

constexpr int count = 64;

__global__ void square(int *values)
{
    values[threadIdx.x] = static_cast<int>(threadIdx.x * threadIdx.x);
}

int main()
{
    int *values = nullptr;
    int last = 0;
    if (cudaMalloc(&values, count * sizeof *values) != cudaSuccess)
        return 1;
    square<<<1, count>>>(values);
    if (cudaMemcpy(&last, values + count - 1, sizeof last, cudaMemcpyDeviceToHost) != cudaSuccess)
        return 1;
    printf("%d\n", last);
    return last == (count - 1) * (count - 1) ? 0 : 1;
}
