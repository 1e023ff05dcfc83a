/* Says whether device tests can run on a GPU: by its exit status, and in one line. */
#include <cuda_runtime_api.h>
#include <stdio.h>

int main(void)
{
    struct cudaDeviceProp gpu;
    const cudaError_t error = cudaGetDeviceProperties(&gpu, 0);
    if (error != cudaSuccess) {
        printf("No usable GPU (%s)\n", cudaGetErrorName(error));
        return 1;
    }
    printf("Found %s\n", gpu.name);
    return 0;
}
