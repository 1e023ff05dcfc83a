/* Launching kernels and asking about them, by the host stub's address or by handle. */
#include <limits.h>

#include "emulator/runtime/runtime.h"

typedef struct {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
} configuration;

/* A stack, since the arguments of one <<<>>> launch may themselves launch. */
static _Thread_local configuration pushed[16];
static _Thread_local size_t pushed_count;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream)
{
    if (pushed_count == RK_EMU_COUNT(pushed))
        rk_emu_stop("%zu launches are nested in each other's arguments", pushed_count);
    pushed[pushed_count++] = (configuration){grid, block, shared_bytes, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, void *stream)
{
    if (!pushed_count)
        return rk_emu_note(cudaErrorMissingConfiguration);
    const configuration *top = &pushed[--pushed_count];
    *grid = top->grid;
    *block = top->block;
    *shared_bytes = top->shared_bytes;
    *(cudaStream_t *)stream = top->stream;
    return cudaSuccess;
}

/* Generated code asks once and keeps the answer for good, so this must not fail. The stub's own
 * address serves, since it comes back only to __cudaLaunchKernel. */
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *stub)
{
    *kernel = (cudaKernel_t)stub;
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream)
{
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

static bool is_beyond(dim3 size, unsigned x, unsigned y, unsigned z)
{
    return !size.x || !size.y || !size.z || size.x > x || size.y > y || size.z > z;
}

static cudaError_t prepare(const void *function, dim3 grid, dim3 block, size_t shared_bytes,
                           CUkernel *kernel)
{
    TRY(rk_emu_kernel_of(function, kernel));
    if (is_beyond(grid, INT_MAX, 65535, 65535) || is_beyond(block, 1024, 1024, 64) ||
        block.x * block.y * block.z > 1024)
        return cudaErrorInvalidConfiguration;
    return shared_bytes > UINT_MAX ? cudaErrorInvalidValue : cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream)
{
    CUkernel kernel;
    TRY(prepare(function, grid, block, shared_bytes, &kernel));
    return rk_emu_note(DRIVER(cuLaunchKernel, (CUfunction)kernel, grid.x, grid.y, grid.z, block.x,
                              block.y, block.z, (unsigned)shared_bytes, stream, arguments, NULL));
}

cudaError_t cudaLaunchCooperativeKernel(const void *function, dim3 grid, dim3 block,
                                        void **arguments, size_t shared_bytes, cudaStream_t stream)
{
    CUkernel kernel;
    TRY(prepare(function, grid, block, shared_bytes, &kernel));
    return rk_emu_note(DRIVER(cuLaunchCooperativeKernel, (CUfunction)kernel, grid.x, grid.y, grid.z,
                              block.x, block.y, block.z, (unsigned)shared_bytes, stream,
                              arguments));
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *function,
                                void **arguments)
{
    _Static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute),
                   "they are passed on as they are");
    REQUIRE(config);
    dim3 grid = config->gridDim, block = config->blockDim;
    CUkernel kernel;
    TRY(prepare(function, grid, block, config->dynamicSmemBytes, &kernel));
    CUlaunchConfig launch = {grid.x,
                             grid.y,
                             grid.z,
                             block.x,
                             block.y,
                             block.z,
                             (unsigned)config->dynamicSmemBytes,
                             config->stream,
                             (CUlaunchAttribute *)config->attrs,
                             config->numAttrs};
    return rk_emu_note(DRIVER(cuLaunchKernelEx, &launch, (CUfunction)kernel, arguments, NULL));
}

cudaError_t cudaGetKernel(cudaKernel_t *out, const void *function)
{
    REQUIRE(out);
    CUkernel kernel;
    TRY(rk_emu_kernel_of(function, &kernel));
    *out = kernel;
    return cudaSuccess;
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *out, const void *function)
{
    CUkernel kernel;
    TRY(rk_emu_kernel_of(function, &kernel));
    return rk_emu_note(DRIVER(cuKernelGetFunction, out, kernel));
}

/* Defines a call that is one driver call on `loaded`, the CUfunction of its `function`. */
#define FORWARD_FUNCTION(name, params, ...)          \
    cudaError_t name params                          \
    {                                                \
        CUfunction loaded;                           \
        TRY(cudaGetFuncBySymbol(&loaded, function)); \
        return rk_emu_note(DRIVER(__VA_ARGS__));     \
    }

FORWARD_FUNCTION(cudaFuncGetName, (const char **name, const void *function), cuFuncGetName, name,
                 loaded)
FORWARD_FUNCTION(cudaFuncGetParamInfo,
                 (const void *function, size_t index, size_t *offset, size_t *size),
                 cuFuncGetParamInfo, loaded, index, offset, size)
FORWARD_FUNCTION(cudaFuncSetAttribute,
                 (const void *function, enum cudaFuncAttribute attribute, int value),
                 cuFuncSetAttribute, loaded, (CUfunction_attribute)attribute, value)
FORWARD_FUNCTION(cudaFuncSetCacheConfig, (const void *function, enum cudaFuncCache preference),
                 cuFuncSetCacheConfig, loaded, (CUfunc_cache)preference)
FORWARD_FUNCTION(cudaOccupancyMaxActiveBlocksPerMultiprocessor,
                 (int *blocks, const void *function, int threads, size_t shared_bytes),
                 cuOccupancyMaxActiveBlocksPerMultiprocessor, blocks, loaded, threads, shared_bytes)
FORWARD_FUNCTION(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
                 (int *blocks, const void *function, int threads, size_t shared_bytes,
                  unsigned flags),
                 cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, blocks, loaded, threads,
                 shared_bytes, flags)

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *out, const void *function)
{
    REQUIRE(out);
    CUfunction loaded;
    TRY(cudaGetFuncBySymbol(&loaded, function));
    int value[CU_FUNC_ATTRIBUTE_MAX];
    for (int i = 0; i < CU_FUNC_ATTRIBUTE_MAX; i++)
        TRY(DRIVER(cuFuncGetAttribute, &value[i], (CUfunction_attribute)i, loaded));
    *out = (struct cudaFuncAttributes){
        .sharedSizeBytes = (size_t)value[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES],
        .constSizeBytes = (size_t)value[CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES],
        .localSizeBytes = (size_t)value[CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES],
        .maxThreadsPerBlock = value[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK],
        .numRegs = value[CU_FUNC_ATTRIBUTE_NUM_REGS],
        .ptxVersion = value[CU_FUNC_ATTRIBUTE_PTX_VERSION],
        .binaryVersion = value[CU_FUNC_ATTRIBUTE_BINARY_VERSION],
        .cacheModeCA = value[CU_FUNC_ATTRIBUTE_CACHE_MODE_CA],
        .maxDynamicSharedSizeBytes = value[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES],
        .preferredShmemCarveout = value[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT],
        .clusterDimMustBeSet = value[CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET],
        .requiredClusterWidth = value[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH],
        .requiredClusterHeight = value[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT],
        .requiredClusterDepth = value[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH],
        .clusterSchedulingPolicyPreference =
            value[CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE],
        .nonPortableClusterSizeAllowed = value[CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED],
    };
    return cudaSuccess;
}

FORWARD(cudaLibraryLoadData,
        (cudaLibrary_t * out, const void *image, enum cudaJitOption *jit_options, void **jit_values,
         unsigned jit_count, enum cudaLibraryOption *options, void **values, unsigned count),
        cuLibraryLoadData, out, image, (CUjit_option *)jit_options, jit_values, jit_count,
        (CUlibraryOption *)options, values, count)
FORWARD(cudaLibraryUnload, (cudaLibrary_t library), cuLibraryUnload, library)
FORWARD(cudaLibraryGetKernel, (cudaKernel_t * out, cudaLibrary_t library, const char *name),
        cuLibraryGetKernel, out, library, name)
FORWARD(cudaLibraryGetKernelCount, (unsigned *count, cudaLibrary_t library),
        cuLibraryGetKernelCount, count, library)
FORWARD(cudaLibraryEnumerateKernels,
        (cudaKernel_t * kernels, unsigned capacity, cudaLibrary_t library),
        cuLibraryEnumerateKernels, kernels, capacity, library)
FORWARD(cudaLibraryGetGlobal,
        (void **address, size_t *size, cudaLibrary_t library, const char *name), cuLibraryGetGlobal,
        (CUdeviceptr *)address, size, library, name)
FORWARD(cudaKernelSetAttributeForDevice,
        (cudaKernel_t kernel, enum cudaFuncAttribute attribute, int value, int device),
        cuKernelSetAttribute, (CUfunction_attribute)attribute, value, kernel, device)
