/* The runtime API, with the entry points that only nvcc's generated code calls. */
#ifndef RK_EMULATOR_RUNTIME_API_H
#define RK_EMULATOR_RUNTIME_API_H

#include <cuda_runtime_api.h>

void **__cudaRegisterFatBinary(void *image);
void __cudaRegisterFatBinaryEnd(void **binary);
void __cudaUnregisterFatBinary(void **binary);
void __cudaRegisterFunction(void **binary, const char *stub, char *device_function,
                            const char *name, int thread_limit, uint3 *thread, uint3 *block,
                            dim3 *block_size, dim3 *grid_size, int *warp_size);
void __cudaRegisterVar(void **binary, char *shadow, char *device_address, const char *name,
                       int external, size_t size, int constant, int global);
void __cudaRegisterManagedVar(void **binary, void **pointer, char *device_address, const char *name,
                              int external, size_t size, int constant, int global);
char __cudaInitModule(void **binary);

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream);
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, void *stream);
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *stub);
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream);
cudaError_t __cudaLaunchKernel_ptsz(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                                    size_t shared_bytes, cudaStream_t stream);

/* Declared by cuda_profiler_api.h, which not every toolkit has. */
cudaError_t cudaProfilerStart(void);
cudaError_t cudaProfilerStop(void);

#endif
