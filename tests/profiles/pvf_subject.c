/* pvf-subject BLOCKS THREADS LAUNCHES: runs the kernel `k` of the PTX in the variable PTX, on a
 * buffer of zeros. */
#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    BUFFER_BYTES = 1 << 20
};

int main(int argc, char **argv)
{
    const char *ptx = getenv("PTX");
    if (argc != 4 || !ptx)
        return 2;
    const dim3 grid = {(unsigned)strtoul(argv[1], NULL, 10), 1, 1};
    const dim3 block = {(unsigned)strtoul(argv[2], NULL, 10), 1, 1};
    cudaLibrary_t library;
    cudaKernel_t kernel = NULL;
    void *buffer = NULL;
    bool failed = cudaLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0) ||
                  cudaLibraryGetKernel(&kernel, library, "k") ||
                  cudaMalloc(&buffer, BUFFER_BYTES) || cudaMemset(buffer, 0, BUFFER_BYTES);
    for (unsigned long left = strtoul(argv[3], NULL, 10); left > 0 && !failed; left--)
        failed = cudaLaunchKernel(kernel, grid, block, (void *[]){&buffer}, 0, NULL) ||
                 cudaDeviceSynchronize();
    puts(failed ? "failed" : "done");
    return failed ? 3 : 0;
}
