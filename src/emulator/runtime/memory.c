/* Allocating, copying and filling. */
#include "emulator/runtime/runtime.h"

/* The runtime answers a request for no bytes with NULL, where the driver refuses it. */
#define ALLOCATE(name, params, is_empty, ...)                             \
    cudaError_t name params                                               \
    {                                                                     \
        TRY(rk_emu_bind());                                               \
        REQUIRE(out);                                                     \
        *out = NULL;                                                      \
        return is_empty ? cudaSuccess : rk_emu_note(DRIVER(__VA_ARGS__)); \
    }

ALLOCATE(cudaMalloc, (void **out, size_t size), !size, cuMemAlloc, (CUdeviceptr *)out, size)
ALLOCATE(cudaMallocManaged, (void **out, size_t size, unsigned flags), !size, cuMemAllocManaged,
         (CUdeviceptr *)out, size, flags)
ALLOCATE(cudaMallocPitch, (void **out, size_t *pitch, size_t width, size_t height),
         (!width || !height), cuMemAllocPitch, (CUdeviceptr *)out, pitch, width, height, 4)

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *out, struct cudaExtent extent)
{
    size_t rows;
    REQUIRE(out && !__builtin_mul_overflow(extent.height, extent.depth, &rows));
    *out = (struct cudaPitchedPtr){.xsize = extent.width, .ysize = extent.height};
    return cudaMallocPitch(&out->ptr, &out->pitch, extent.width, rows);
}

FORWARD(cudaFree, (void *memory), cuMemFree, rk_emu_address(memory))
FORWARD(cudaMallocHost, (void **out, size_t size), cuMemHostAlloc, out, size, 0)
FORWARD(cudaHostAlloc, (void **out, size_t size, unsigned flags), cuMemHostAlloc, out, size, flags)
FORWARD(cudaFreeHost, (void *memory), cuMemFreeHost, memory)
FORWARD(cudaHostRegister, (void *memory, size_t size, unsigned flags), cuMemHostRegister, memory,
        size, flags)
FORWARD(cudaHostUnregister, (void *memory), cuMemHostUnregister, memory)
FORWARD(cudaHostGetDevicePointer, (void **out, void *memory, unsigned flags),
        cuMemHostGetDevicePointer, (CUdeviceptr *)out, memory, flags)
FORWARD(cudaHostGetFlags, (unsigned *flags, void *memory), cuMemHostGetFlags, flags, memory)
FORWARD(cudaMemGetInfo, (size_t *free_bytes, size_t *total_bytes), cuMemGetInfo, free_bytes,
        total_bytes)

FORWARD(cudaMallocAsync, (void **out, size_t size, cudaStream_t stream), cuMemAllocAsync,
        (CUdeviceptr *)out, size, stream)
FORWARD(cudaMallocFromPoolAsync, (void **out, size_t size, cudaMemPool_t pool, cudaStream_t stream),
        cuMemAllocFromPoolAsync, (CUdeviceptr *)out, size, pool, stream)
FORWARD(cudaFreeAsync, (void *memory, cudaStream_t stream), cuMemFreeAsync, rk_emu_address(memory),
        stream)
FORWARD(cudaDeviceGetDefaultMemPool, (cudaMemPool_t * out, int device), cuDeviceGetDefaultMemPool,
        out, device)
FORWARD(cudaDeviceGetMemPool, (cudaMemPool_t * out, int device), cuDeviceGetMemPool, out, device)
FORWARD(cudaMemPoolCreate, (cudaMemPool_t * out, const struct cudaMemPoolProps *properties),
        cuMemPoolCreate, out, (const CUmemPoolProps *)properties)
FORWARD(cudaMemPoolDestroy, (cudaMemPool_t pool), cuMemPoolDestroy, pool)
FORWARD(cudaMemPoolTrimTo, (cudaMemPool_t pool, size_t keep), cuMemPoolTrimTo, pool, keep)
FORWARD(cudaMemPoolGetAttribute, (cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value),
        cuMemPoolGetAttribute, pool, (CUmemPool_attribute)attribute, value)
FORWARD(cudaMemPoolSetAttribute, (cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value),
        cuMemPoolSetAttribute, pool, (CUmemPool_attribute)attribute, value)

#if CUDART_VERSION >= 13000
FORWARD(cudaMemPrefetchAsync,
        (const void *memory, size_t size, struct cudaMemLocation where, unsigned flags,
         cudaStream_t stream),
        cuMemPrefetchAsync_v2, rk_emu_address(memory), size,
        (CUmemLocation){(CUmemLocationType)where.type, where.id}, flags, stream)
FORWARD(cudaMemAdvise,
        (const void *memory, size_t size, enum cudaMemoryAdvise advice,
         struct cudaMemLocation where),
        cuMemAdvise_v2, rk_emu_address(memory), size, (CUmem_advise)advice,
        (CUmemLocation){(CUmemLocationType)where.type, where.id})
#else
static CUmemLocation location_of(int device)
{
    return (CUmemLocation){device == cudaCpuDeviceId ? CU_MEM_LOCATION_TYPE_HOST
                                                     : CU_MEM_LOCATION_TYPE_DEVICE,
                           device};
}

FORWARD(cudaMemPrefetchAsync, (const void *memory, size_t size, int device, cudaStream_t stream),
        cuMemPrefetchAsync_v2, rk_emu_address(memory), size, location_of(device), 0, stream)
FORWARD(cudaMemAdvise, (const void *memory, size_t size, enum cudaMemoryAdvise advice, int device),
        cuMemAdvise_v2, rk_emu_address(memory), size, (CUmem_advise)advice, location_of(device))
#endif

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *out, const void *memory)
{
    TRY(rk_emu_start());
    REQUIRE(out);
    struct cudaPointerAttributes found = {0};
    unsigned type, managed;
    CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void *answers[] = {&type, &managed, &found.device, &found.devicePointer, &found.hostPointer};
    TRY(DRIVER(cuPointerGetAttributes, RK_EMU_COUNT(asked), asked, answers,
               rk_emu_address(memory)));
    found.type = managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    *out = found;
    return cudaSuccess;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    TRY(rk_emu_bind());
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return rk_emu_note(DRIVER(cuMemcpyHtoD, rk_emu_address(to), from, size));
    case cudaMemcpyDeviceToHost:
        return rk_emu_note(DRIVER(cuMemcpyDtoH, to, rk_emu_address(from), size));
    case cudaMemcpyDeviceToDevice:
        return rk_emu_note(DRIVER(cuMemcpyDtoD, rk_emu_address(to), rk_emu_address(from), size));
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return rk_emu_note(DRIVER(cuMemcpy, rk_emu_address(to), rk_emu_address(from), size));
    }
    return rk_emu_note(cudaErrorInvalidMemcpyDirection);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    TRY(rk_emu_bind());
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return rk_emu_note(DRIVER(cuMemcpyHtoDAsync, rk_emu_address(to), from, size, stream));
    case cudaMemcpyDeviceToHost:
        return rk_emu_note(DRIVER(cuMemcpyDtoHAsync, to, rk_emu_address(from), size, stream));
    case cudaMemcpyDeviceToDevice:
        return rk_emu_note(
            DRIVER(cuMemcpyDtoDAsync, rk_emu_address(to), rk_emu_address(from), size, stream));
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return rk_emu_note(
            DRIVER(cuMemcpyAsync, rk_emu_address(to), rk_emu_address(from), size, stream));
    }
    return rk_emu_note(cudaErrorInvalidMemcpyDirection);
}

static cudaError_t check_peers(int a, int b)
{
    CUdevice device;
    TRY(rk_emu_bind());
    TRY(DRIVER(cuDeviceGet, &device, a));
    return DRIVER(cuDeviceGet, &device, b);
}

FORWARD_AFTER(check_peers(to_device, from_device), cudaMemcpyPeer,
              (void *to, int to_device, const void *from, int from_device, size_t size),
              cuMemcpyDtoD, rk_emu_address(to), rk_emu_address(from), size)
FORWARD_AFTER(check_peers(to_device, from_device), cudaMemcpyPeerAsync,
              (void *to, int to_device, const void *from, int from_device, size_t size,
               cudaStream_t stream),
              cuMemcpyDtoDAsync, rk_emu_address(to), rk_emu_address(from), size, stream)

cudaError_t rk_emu_describe_copy(const struct cudaMemcpy3DParms *p, CUDA_MEMCPY3D *copy)
{
    TRY(rk_emu_bind());
    REQUIRE(p && !p->srcArray && !p->dstArray);
    if (p->kind > cudaMemcpyDefault)
        return cudaErrorInvalidMemcpyDirection;
    if (p->extent.height > 1 &&
        (p->extent.width > p->srcPtr.pitch || p->extent.width > p->dstPtr.pitch))
        return cudaErrorInvalidPitchValue;
    bool from_device = p->kind == cudaMemcpyDeviceToHost || p->kind == cudaMemcpyDeviceToDevice;
    bool to_device = p->kind == cudaMemcpyHostToDevice || p->kind == cudaMemcpyDeviceToDevice;
    *copy =
        (CUDA_MEMCPY3D){.srcMemoryType = from_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_UNIFIED,
                        .srcDevice = rk_emu_address(p->srcPtr.ptr),
                        .srcPitch = p->srcPtr.pitch,
                        .srcHeight = p->srcPtr.ysize,
                        .srcXInBytes = p->srcPos.x,
                        .srcY = p->srcPos.y,
                        .srcZ = p->srcPos.z,
                        .dstMemoryType = to_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_UNIFIED,
                        .dstDevice = rk_emu_address(p->dstPtr.ptr),
                        .dstPitch = p->dstPtr.pitch,
                        .dstHeight = p->dstPtr.ysize,
                        .dstXInBytes = p->dstPos.x,
                        .dstY = p->dstPos.y,
                        .dstZ = p->dstPos.z,
                        .WidthInBytes = p->extent.width,
                        .Height = p->extent.height,
                        .Depth = p->extent.depth};
    return cudaSuccess;
}

struct cudaMemcpy3DParms rk_emu_copy_of_rows(void *to, size_t to_pitch, const void *from,
                                             size_t from_pitch, size_t width, size_t height,
                                             enum cudaMemcpyKind kind)
{
    return (struct cudaMemcpy3DParms){.srcPtr = {(void *)from, from_pitch, width, height},
                                      .dstPtr = {to, to_pitch, width, height},
                                      .extent = {width, height, 1},
                                      .kind = kind};
}

cudaError_t cudaMemcpy3D(const struct cudaMemcpy3DParms *params)
{
    CUDA_MEMCPY3D copy;
    TRY(rk_emu_describe_copy(params, &copy));
    return rk_emu_note(DRIVER(cuMemcpy3D, &copy));
}

cudaError_t cudaMemcpy3DAsync(const struct cudaMemcpy3DParms *params, cudaStream_t stream)
{
    CUDA_MEMCPY3D copy;
    TRY(rk_emu_describe_copy(params, &copy));
    return rk_emu_note(DRIVER(cuMemcpy3DAsync, &copy, stream));
}

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                         size_t width, size_t height, enum cudaMemcpyKind kind)
{
    struct cudaMemcpy3DParms params =
        rk_emu_copy_of_rows(to, to_pitch, from, from_pitch, width, height, kind);
    return cudaMemcpy3D(&params);
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t width, size_t height, enum cudaMemcpyKind kind,
                              cudaStream_t stream)
{
    struct cudaMemcpy3DParms params =
        rk_emu_copy_of_rows(to, to_pitch, from, from_pitch, width, height, kind);
    return cudaMemcpy3DAsync(&params, stream);
}

FORWARD(cudaMemset, (void *to, int value, size_t size), cuMemsetD8, rk_emu_address(to),
        (unsigned char)value, size)
FORWARD(cudaMemsetAsync, (void *to, int value, size_t size, cudaStream_t stream), cuMemsetD8Async,
        rk_emu_address(to), (unsigned char)value, size, stream)
FORWARD(cudaMemset2D, (void *to, size_t pitch, int value, size_t width, size_t height),
        cuMemsetD2D8, rk_emu_address(to), pitch, (unsigned char)value, width, height)
FORWARD(cudaMemset2DAsync,
        (void *to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream),
        cuMemsetD2D8Async, rk_emu_address(to), pitch, (unsigned char)value, width, height, stream)

/* The address of `size` bytes at `offset` in a variable. */
static cudaError_t locate(const void *symbol, size_t offset, size_t size, void **out)
{
    CUdeviceptr address;
    size_t whole;
    TRY(rk_emu_variable_of(symbol, &address, &whole));
    REQUIRE(out && offset <= whole && size <= whole - offset);
    *out = rk_emu_pointer(address + offset);
    return cudaSuccess;
}

cudaError_t cudaGetSymbolAddress(void **out, const void *symbol)
{
    return locate(symbol, 0, 0, out);
}

cudaError_t cudaGetSymbolSize(size_t *size, const void *symbol)
{
    REQUIRE(size);
    return rk_emu_note(rk_emu_variable_of(symbol, NULL, size));
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset,
                               enum cudaMemcpyKind kind)
{
    void *to;
    TRY(locate(symbol, offset, size, &to));
    return cudaMemcpy(to, from, size, kind);
}

cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset,
                                 enum cudaMemcpyKind kind)
{
    void *from;
    TRY(locate(symbol, offset, size, &from));
    return cudaMemcpy(to, from, size, kind);
}

cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t size,
                                    size_t offset, enum cudaMemcpyKind kind, cudaStream_t stream)
{
    void *to;
    TRY(locate(symbol, offset, size, &to));
    return cudaMemcpyAsync(to, from, size, kind, stream);
}

cudaError_t cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t size, size_t offset,
                                      enum cudaMemcpyKind kind, cudaStream_t stream)
{
    void *from;
    TRY(locate(symbol, offset, size, &from));
    return cudaMemcpyAsync(to, from, size, kind, stream);
}
