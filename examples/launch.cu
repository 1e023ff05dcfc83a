/* Protecting an unmodified kernel from CUDA C++.
 *
 *     nvcc launch.cu $(pkg-config --cflags --libs redundancy) */
#include <redundancy/redundancy.h>

#include <cstdio>

__global__ void saxpy(int n, float a, const float *x, float *y)
{
    const int i = static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x);
    if (i < n)
        y[i] += a * x[i];
}

int main()
{
    const int n = 1000;
    float *x = nullptr;
    float *y = nullptr;
    if (cudaMallocManaged(&x, n * sizeof *x) || cudaMallocManaged(&y, n * sizeof *y)) {
        fprintf(stderr, "no GPU, or no memory on it\n");
        return 1;
    }
    for (int i = 0; i < n; i++)
        x[i] = y[i] = static_cast<float>(i);

    /* In place of saxpy<<<4, 256>>>(n, 2, x, y). A failure comes back from rk_wait() too. */
    RK_LAUNCH(RK_AUTO, saxpy, 4, 256, y, n * sizeof *y, n, 2, x, y);
    if (rk_wait(nullptr) != RK_OK) {
        fprintf(stderr, "%s\n", rk_last_error());
        return 1;
    }

    int wrong = 0;
    for (int i = 0; i < n; i++)
        wrong += y[i] != 3 * x[i];
    printf("saxpy: %d of %d elements are wrong\n", wrong, n);
    cudaFree(x);
    cudaFree(y);
    return wrong != 0;
}
