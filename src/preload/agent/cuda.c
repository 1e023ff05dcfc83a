/* Finds the driver's entry points for an agent and for its copy of the library.
 *
 * The library asks the CUDA runtime for them. The program may hold a runtime of any version, linked
 * in any way, or none, so an agent brings none: it defines the few functions that the library
 * calls. They are hidden, and answer with the driver's own entry points, which is also why the
 * library's calls are never intercepted. */
#include "preload/agent/cuda.h"

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

rk_agent_driver_table rk_agent_driver;
const rk_shim *rk_agent_shim;

static PFN_cuLaunchKernelEx_v11060 driver_launch;
static _Thread_local CUresult launch_error;

static rk_status load_status;
static char load_failure[RK_MESSAGE_SIZE];

static void *look_up(const char *name, int version)
{
    void *function = NULL;
    PFN_cuGetProcAddress_v12000 get =
        (PFN_cuGetProcAddress_v12000)rk_agent_shim->driver_symbol("cuGetProcAddress_v2");
    if (!get || get(name, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL))
        return NULL;
    return function;
}

static CUresult launch_and_note(const CUlaunchConfig *config, CUfunction function, void **params,
                                void **extra)
{
    const CUresult result = driver_launch(config, function, params, extra);
    if (result != CUDA_SUCCESS)
        launch_error = result;
    return result;
}

CUresult rk_agent_take_launch_error(void)
{
    const CUresult result = launch_error;
    launch_error = CUDA_SUCCESS;
    return result;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *status)
{
    (void)flags;
    *function = look_up(name, (int)version);
    *status = *function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    if (*function && strcmp(name, "cuLaunchKernelEx") == 0) {
        driver_launch = (PFN_cuLaunchKernelEx_v11060)*function;
        *function = (void *)launch_and_note;
    }
    return cudaSuccess;
}

/* The library calls these to make a context where there is none, which is not for an agent to do.
 */
cudaError_t cudaGetDevice(int *device)
{
    *device = 0;
    return cudaErrorDeviceUninitialized;
}

cudaError_t cudaSetDevice(int device)
{
    (void)device;
    return cudaErrorDeviceUninitialized;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error == cudaSuccess ? "no error" : "the thread has no current context";
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void load(void)
{
    load_status = rk_driver_load();
#define FIND(name, version)                                                         \
    rk_agent_driver.name = (PFN_cu##name##_v##version)look_up("cu" #name, version); \
    if (!rk_agent_driver.name && load_status == RK_OK)                              \
        load_status = rk_fail(RK_ERR_NO_DEVICE, "the GPU driver lacks cu" #name);
    RK_AGENT_DRIVER_CALLS(FIND)
#undef FIND
    (void)snprintf(load_failure, sizeof load_failure, "%s", rk_last_error());
}

rk_status rk_agent_driver_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return load_status == RK_OK ? RK_OK : rk_fail(load_status, "%s", load_failure);
}

bool rk_agent_captures(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUresult result = rk_agent_driver.StreamIsCapturing(stream, &status);
    return result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
           (result == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_NONE);
}
