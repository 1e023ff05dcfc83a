/* A plain CUDA program, protected by one pragma. It includes nothing of the library's and builds
 * without it; meson.build shows how `rk translate` comes in. Exits with 77 if there is no GPU. */
#include <cstdio>
#include <vector>

__global__ void saxpy(int n, float a, const float *x, float *y)
{
    const int i = static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x);
    if (i < n)
        y[i] += a * x[i];
}

int main()
{
    const int n = 10000;
    const size_t bytes = n * sizeof(float);
    std::vector<float> host(n, 1);
    float *x = nullptr, *y = nullptr;
    if (cudaMalloc(&x, bytes) != cudaSuccess || cudaMalloc(&y, bytes) != cudaSuccess) {
        puts("this example needs a GPU");
        return 77;
    }
    cudaMemcpy(x, host.data(), bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(y, host.data(), bytes, cudaMemcpyHostToDevice);

    saxpy<<<(n + 255) / 256, 256>>>(n, 2, x, y);
#pragma redundant in x out y scheme LMKE

    cudaMemcpy(host.data(), y, bytes, cudaMemcpyDeviceToHost);
    const bool right = host == std::vector<float>(n, 3);
    puts(right ? "y is right" : "y is wrong");
    return right ? 0 : 1;
}
