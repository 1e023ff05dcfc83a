#include "launch.h"

#include <criterion/criterion.h>
#include <cuda_runtime_api.h>
#include <string.h>

#define MUST(call)                                                                    \
    do {                                                                              \
        const cudaError_t error_ = (call);                                            \
        cr_assert_eq(error_, cudaSuccess, "%s: %s", #call, cudaGetErrorName(error_)); \
    } while (0)

enum {
    MARGIN = 4096
};

typedef struct memory {
    uint32_t before[MARGIN], in[RANDOM_IN_WORDS], between[MARGIN], out[RANDOM_ALL_WORDS],
        after[MARGIN];
    rk_signals signals;
} memory;

void launch_text(const char *ptx, const char *kernel, uint64_t input_seed, outcome *result)
{
    static memory host;
    static memory *device;
    if (!device)
        MUST(cudaMalloc((void **)&device, sizeof *device));
    memset(&host, 0, sizeof host);
    random_input(input_seed, host.in);
    MUST(cudaMemcpy(device, &host, sizeof host, cudaMemcpyHostToDevice));

    /* A plain kernel takes only the first two. */
    uint64_t words[2 + RK_WOVEN_EXTRA] = {(uintptr_t)device->in, (uintptr_t)device->out};
    words[2 + RK_WOVEN_SIGNALS] = (uintptr_t)&device->signals;
    words[2 + RK_WOVEN_STAMP] = 77;
    void *args[2 + RK_WOVEN_EXTRA];
    for (size_t i = 0; i < sizeof args / sizeof *args; i++)
        args[i] = &words[i];

    cudaLibrary_t library;
    cudaKernel_t handle;
    MUST(cudaLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    MUST(cudaLibraryGetKernel(&handle, library, kernel));
    MUST(cudaLaunchKernel(handle, (dim3){RANDOM_BLOCKS, 1, 1}, (dim3){RANDOM_THREADS, 1, 1}, args,
                          0, NULL));
    MUST(cudaMemcpy(&host, device, sizeof host, cudaMemcpyDeviceToHost));
    MUST(cudaLibraryUnload(library));

    memcpy(result->out, host.out, sizeof host.out);
    result->signals = host.signals;
    result->ended = host.signals.ended == words[2 + RK_WOVEN_STAMP];
    result->alarmed = false;
    for (unsigned signal = 0; signal < RK_ALARMS; signal++)
        result->alarmed |= host.signals.raised[signal] != 0;
}
