/* The CUDA driver, as a table of entry points. Only src/device, windows and the agents call it.
 *
 * The library calls the driver, not the runtime: a caller may hold its own copy of the runtime,
 * a shared one would see our failures in cudaGetLastError(), and partitions are driver API only.
 * Each entry is asked for at a fixed version, so its signature is the same under every toolkit. */
#ifndef RK_DEVICE_DRIVER_H
#define RK_DEVICE_DRIVER_H

#include "base/log.h"

#include <cuda.h>
#include <cudaTypedefs.h>

/* clang-format off */
#define RK_DRIVER_CALLS(X)                       \
    X(GetErrorName, 6000)                        \
    X(GetErrorString, 6000)                      \
    X(CtxGetCurrent, 4000)                       \
    X(CtxGetDevice, 2000)                        \
    X(CtxGetId, 12000)                           \
    X(CtxRecordEvent, 12050)                     \
    X(CtxPushCurrent, 4000)                      \
    X(CtxPopCurrent, 4000)                       \
    X(CtxFromGreenCtx, 12040)                    \
    X(DeviceGetAttribute, 2000)                  \
    X(DeviceGetUuid, 11040)                      \
    X(DeviceGetDevResource, 12040)               \
    X(DevicePrimaryCtxGetState, 7000)            \
    X(DevicePrimaryCtxRetain, 7000)              \
    X(DevicePrimaryCtxRelease, 11000)            \
    X(DevResourceGenerateDesc, 12040)            \
    X(DevSmResourceSplitByCount, 12040)          \
    X(GreenCtxCreate, 12040)                     \
    X(GreenCtxDestroy, 12040)                    \
    X(GreenCtxGetDevResource, 12040)             \
    X(GreenCtxStreamCreate, 12050)               \
    X(PointerGetAttributes, 7000)                \
    X(MemGetAddressRange, 3020)                  \
    X(MemGetInfo, 3020)                          \
    X(MemGetAccess, 10020)                       \
    X(MemAlloc, 3020)                            \
    X(MemFree, 3020)                             \
    X(MemPoolCreate, 11020)                      \
    X(MemPoolDestroy, 11020)                     \
    X(MemAllocFromPoolAsync, 11020)              \
    X(MemFreeAsync, 11020)                       \
    X(MemHostAlloc, 2020)                        \
    X(MemFreeHost, 2000)                         \
    X(MemHostRegister, 6050)                     \
    X(MemHostUnregister, 4000)                   \
    X(MemHostGetDevicePointer, 3020)             \
    X(MemcpyAsync, 4000)                         \
    X(MemsetD8Async, 3020)                       \
    X(MemsetD16Async, 3020)                      \
    X(MemsetD32Async, 3020)                      \
    X(StreamCreate, 2000)                        \
    X(StreamDestroy, 4000)                       \
    X(StreamGetCtx, 9020)                        \
    X(StreamGetId, 12000)                        \
    X(StreamQuery, 2000)                         \
    X(StreamSynchronize, 2000)                   \
    X(StreamWaitEvent, 3020)                     \
    X(StreamGetCaptureInfo, 12030)               \
    X(StreamUpdateCaptureDependencies, 12030)    \
    X(ThreadExchangeStreamCaptureMode, 10010)    \
    X(EventCreate, 2000)                         \
    X(EventDestroy, 4000)                        \
    X(EventQuery, 2000)                          \
    X(EventRecord, 2000)                         \
    X(EventRecordWithFlags, 11010)               \
    X(EventSynchronize, 2000)                    \
    X(LibraryLoadData, 12000)                    \
    X(LibraryUnload, 12000)                      \
    X(LibraryGetKernel, 12000)                   \
    X(LibraryGetGlobal, 12000)                   \
    X(LibraryGetManaged, 12000)                  \
    X(LibraryGetModule, 12000)                   \
    X(ModuleGetFunctionCount, 12040)             \
    X(ModuleEnumerateFunctions, 12040)           \
    X(ModuleGetGlobal, 3020)                     \
    X(ModuleGetLoadingMode, 11070)               \
    X(LinkCreate, 6050)                          \
    X(LinkAddData, 6050)                         \
    X(LinkComplete, 5050)                        \
    X(LinkDestroy, 5050)                         \
    X(KernelSetAttribute, 12000)                 \
    X(KernelGetName, 12030)                      \
    X(KernelGetParamInfo, 12040)                 \
    X(KernelGetLibrary, 12050)                   \
    X(KernelGetFunction, 12000)                  \
    X(FuncGetName, 12030)                        \
    X(FuncIsLoaded, 12040)                       \
    X(FuncGetParamInfo, 12040)                   \
    X(FuncSetAttribute, 9000)                    \
    X(FuncGetAttribute, 2020)                    \
    X(OccupancyMaxActiveBlocksPerMultiprocessor, 6050) \
    X(LaunchHostFunc, 10000)                     \
    X(LaunchKernelEx, 11060)                     \
    X(GraphCreate, 10000)                        \
    X(GraphDestroy, 10000)                       \
    X(GraphAddNode, 12030)                       \
    X(GraphGetNodes, 10000)                      \
    X(GraphNodeGetType, 10000)                   \
    X(GraphGetEdges, 12030)                      \
    X(GraphKernelNodeGetParams, 12000)           \
    X(GraphKernelNodeGetAttribute, 11000)        \
    X(GraphMemcpyNodeGetParams, 10000)           \
    X(GraphMemsetNodeGetParams, 10000)           \
    X(GraphChildGraphNodeGetGraph, 10000)        \
    X(GraphMemAllocNodeGetParams, 11040)         \
    X(GraphKernelNodeSetAttribute, 11000)        \
    X(GraphConditionalHandleCreate, 12030)       \
    X(GraphInstantiateWithFlags, 11040)          \
    X(GraphExecKernelNodeSetParams, 12000)       \
    X(GraphExecDestroy, 10000)                   \
    X(GraphLaunch, 10000)                        \
    X(GraphRetainUserObject, 11030)              \
    X(UserObjectCreate, 11030)                   \
    X(UserObjectRelease, 11030)
/* clang-format on */

typedef struct rk_driver_table {
#define RK_DRIVER_FIELD(name, version) PFN_cu##name##_v##version name;
    RK_DRIVER_CALLS(RK_DRIVER_FIELD)
#undef RK_DRIVER_FIELD
} rk_driver_table;

/* Complete once rk_driver_load() has succeeded. */
extern rk_driver_table rk_driver;

/* Fills in the table. This is cheap after its first success, and a failure is tried again by the
 * next call. */
rk_status rk_driver_load(void);

/* Finds an entry point that is not in the table. */
rk_status rk_driver_find(const char *name, unsigned version, void **function);

/* RK_OK for CUDA_SUCCESS; otherwise describes the failure of the call. */
rk_status rk_driver_status(CUresult result, const char *call);

/* RK_CU(EventRecord, event, stream) calls cuEventRecord and yields an rk_status. */
#define RK_CU(name, ...) rk_driver_status(rk_driver.name(__VA_ARGS__), "cu" #name)

#endif
