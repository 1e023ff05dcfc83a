/* Questions about devices, and their settings. */
#include <string.h>

#include "emulator/runtime/runtime.h"

#define FIELD(member, attribute)                                                          \
    {offsetof(struct cudaDeviceProp, member), sizeof((struct cudaDeviceProp *)0)->member, \
     CU_DEVICE_ATTRIBUTE_##attribute}

/* The properties that the emulated device has. The rest stay 0. */
static const struct {
    size_t offset;
    size_t size;
    CUdevice_attribute attribute;
} fields[] = {
    FIELD(major, COMPUTE_CAPABILITY_MAJOR),
    FIELD(minor, COMPUTE_CAPABILITY_MINOR),
    FIELD(multiProcessorCount, MULTIPROCESSOR_COUNT),
    FIELD(warpSize, WARP_SIZE),
    FIELD(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK),
    FIELD(maxThreadsDim[0], MAX_BLOCK_DIM_X),
    FIELD(maxThreadsDim[1], MAX_BLOCK_DIM_Y),
    FIELD(maxThreadsDim[2], MAX_BLOCK_DIM_Z),
    FIELD(maxGridSize[0], MAX_GRID_DIM_X),
    FIELD(maxGridSize[1], MAX_GRID_DIM_Y),
    FIELD(maxGridSize[2], MAX_GRID_DIM_Z),
    FIELD(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR),
    FIELD(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR),
    FIELD(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK),
    FIELD(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    FIELD(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    FIELD(reservedSharedMemPerBlock, RESERVED_SHARED_MEMORY_PER_BLOCK),
    FIELD(regsPerBlock, MAX_REGISTERS_PER_BLOCK),
    FIELD(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR),
    FIELD(totalConstMem, TOTAL_CONSTANT_MEMORY),
    FIELD(memPitch, MAX_PITCH),
    FIELD(textureAlignment, TEXTURE_ALIGNMENT),
    FIELD(texturePitchAlignment, TEXTURE_PITCH_ALIGNMENT),
    FIELD(memoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH),
    FIELD(l2CacheSize, L2_CACHE_SIZE),
    FIELD(pciBusID, PCI_BUS_ID),
    FIELD(asyncEngineCount, ASYNC_ENGINE_COUNT),
    FIELD(concurrentKernels, CONCURRENT_KERNELS),
    FIELD(computePreemptionSupported, COMPUTE_PREEMPTION_SUPPORTED),
    FIELD(streamPrioritiesSupported, STREAM_PRIORITIES_SUPPORTED),
    FIELD(cooperativeLaunch, COOPERATIVE_LAUNCH),
    FIELD(clusterLaunch, CLUSTER_LAUNCH),
    FIELD(unifiedAddressing, UNIFIED_ADDRESSING),
    FIELD(canMapHostMemory, CAN_MAP_HOST_MEMORY),
    FIELD(hostRegisterSupported, HOST_REGISTER_SUPPORTED),
    FIELD(hostRegisterReadOnlySupported, READ_ONLY_HOST_REGISTER_SUPPORTED),
    FIELD(canUseHostPointerForRegisteredMem, CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM),
    FIELD(managedMemory, MANAGED_MEMORY),
    FIELD(concurrentManagedAccess, CONCURRENT_MANAGED_ACCESS),
    FIELD(memoryPoolsSupported, MEMORY_POOLS_SUPPORTED),
    FIELD(globalL1CacheSupported, GLOBAL_L1_CACHE_SUPPORTED),
    FIELD(localL1CacheSupported, LOCAL_L1_CACHE_SUPPORTED),
#if CUDART_VERSION < 13000
    FIELD(clockRate, CLOCK_RATE),
    FIELD(memoryClockRate, MEMORY_CLOCK_RATE),
    FIELD(deviceOverlap, GPU_OVERLAP),
#endif
};

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *out, int device)
{
    TRY(rk_emu_start());
    REQUIRE(out);
    struct cudaDeviceProp properties = {0};
    TRY(DRIVER(cuDeviceGetName, properties.name, sizeof properties.name, device));
    TRY(DRIVER(cuDeviceGetUuid_v2, &properties.uuid, device));
    TRY(DRIVER(cuDeviceTotalMem, &properties.totalGlobalMem, device));
    for (size_t i = 0; i < RK_EMU_COUNT(fields); i++) {
        int value;
        TRY(DRIVER(cuDeviceGetAttribute, &value, fields[i].attribute, device));
        size_t wide = (size_t)value;
        memcpy((char *)&properties + fields[i].offset,
               fields[i].size == sizeof wide ? (void *)&wide : &value, fields[i].size);
    }
    *out = properties;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    REQUIRE(count);
    *count = 0;
    TRY(rk_emu_start());
    return rk_emu_note(DRIVER(cuDeviceGetCount, count));
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    REQUIRE(version);
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaSetDeviceFlags(unsigned flags)
{
    int device;
    TRY(cudaGetDevice(&device));
    return rk_emu_note(DRIVER(cuDevicePrimaryCtxSetFlags, device, flags));
}

/* No profiler is attached, and then these do nothing on a GPU either. */
cudaError_t cudaProfilerStart(void)
{
    return rk_emu_note(rk_emu_bind());
}

cudaError_t cudaProfilerStop(void)
{
    return rk_emu_note(rk_emu_bind());
}

cudaError_t cudaDeviceSynchronize(void)
{
    TRY(rk_emu_bind());
    return rk_emu_note(DRIVER(cuCtxSynchronize, ));
}

#if CUDART_VERSION < 13000
cudaError_t cudaThreadSynchronize(void)
{
    return cudaDeviceSynchronize();
}
#endif

/* These need no context, and make none. */
FORWARD_AFTER(cudaSuccess, cudaDriverGetVersion, (int *version), cuDriverGetVersion, version)
FORWARD_AFTER(rk_emu_start(), cudaDeviceGetAttribute,
              (int *value, enum cudaDeviceAttr attribute, int device), cuDeviceGetAttribute, value,
              (CUdevice_attribute)attribute, device)
FORWARD_AFTER(rk_emu_start(), cudaDeviceGetPCIBusId, (char *text, int size, int device),
              cuDeviceGetPCIBusId, text, size, device)
FORWARD_AFTER(rk_emu_start(), cudaDeviceCanAccessPeer, (int *can, int device, int peer),
              cuDeviceCanAccessPeer, can, device, peer)

FORWARD(cudaGetDeviceFlags, (unsigned *flags), cuCtxGetFlags, flags)
FORWARD(cudaDeviceSetLimit, (enum cudaLimit limit, size_t value), cuCtxSetLimit, (CUlimit)limit,
        value)
FORWARD(cudaDeviceGetLimit, (size_t *value, enum cudaLimit limit), cuCtxGetLimit, value,
        (CUlimit)limit)
FORWARD(cudaDeviceSetCacheConfig, (enum cudaFuncCache preference), cuCtxSetCacheConfig,
        (CUfunc_cache)preference)
FORWARD(cudaDeviceGetCacheConfig, (enum cudaFuncCache * preference), cuCtxGetCacheConfig,
        (CUfunc_cache *)preference)
FORWARD(cudaDeviceGetStreamPriorityRange, (int *least, int *greatest), cuCtxGetStreamPriorityRange,
        least, greatest)
