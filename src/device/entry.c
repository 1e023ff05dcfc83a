/* Asks the driver about kernels. */
#include "device/entry.h"

#include "device/driver.h"

#include <stdlib.h>
#include <string.h>

/* Asks `function` if there is one, and else the kernel. */
static CUresult ask_param(cudaKernel_t handle, CUfunction function, size_t index, size_t *offset,
                          size_t *size)
{
    return function ? rk_driver.FuncGetParamInfo(function, index, offset, size)
                    : rk_driver.KernelGetParamInfo(handle, index, offset, size);
}

static rk_status create(cudaKernel_t handle, CUfunction function, size_t count, rk_entry **out)
{
    rk_entry *entry = calloc(1, sizeof *entry + (count * sizeof *entry->params));
    if (!entry)
        return rk_fail(RK_ERR_NOMEM, "no memory for a kernel's parameter list");
    entry->handle = handle;
    entry->param_count = count;
    for (size_t i = 0; i < count; i++) {
        size_t offset = 0;
        size_t size = 0;
        const rk_status status = rk_driver_status(ask_param(handle, function, i, &offset, &size),
                                                  "cuKernelGetParamInfo");
        if (status != RK_OK) {
            free(entry);
            return status;
        }
        entry->params[i].offset = (uint32_t)offset;
        entry->params[i].size = (uint32_t)size;
        entry->param_bytes = offset + size;
    }
    *out = entry;
    return RK_OK;
}

rk_status rk_entry_create_for(cudaKernel_t handle, CUfunction function, rk_entry **out)
{
    /* The driver tells the count only by refusing the first index past it. */
    size_t count = 0;
    size_t offset = 0;
    size_t size = 0;
    CUresult result = CUDA_SUCCESS;
    while ((result = ask_param(handle, function, count, &offset, &size)) == CUDA_SUCCESS)
        count++;
    if (result != CUDA_ERROR_INVALID_VALUE)
        return rk_driver_status(result, "cuKernelGetParamInfo");
    return create(handle, function, count, out);
}

rk_status rk_entry_create(cudaKernel_t handle, rk_entry **out)
{
    return rk_entry_create_for(handle, NULL, out);
}

rk_status rk_entry_create_counted(cudaKernel_t handle, size_t count, rk_entry **out)
{
    return create(handle, NULL, count, out);
}

rk_status rk_entry_name(cudaKernel_t handle, const char **name)
{
    return RK_CU(KernelGetName, name, handle);
}

static bool is_loaded_and_named(CUfunction function, const char *name)
{
    CUfunctionLoadingState state = CU_FUNCTION_LOADING_STATE_UNLOADED;
    const char *own = NULL;
    return rk_driver.FuncIsLoaded(&state, function) == CUDA_SUCCESS &&
           state == CU_FUNCTION_LOADING_STATE_LOADED &&
           rk_driver.FuncGetName(&own, function) == CUDA_SUCCESS && strcmp(own, name) == 0;
}

/* Every other way to a kernel's function loads it. */
bool rk_entry_is_loaded(cudaKernel_t handle, const char *name)
{
    CUlibrary library = NULL;
    CUmodule module = NULL;
    unsigned count = 0;
    if (rk_driver.KernelGetLibrary(&library, handle) != CUDA_SUCCESS ||
        rk_driver.LibraryGetModule(&module, library) != CUDA_SUCCESS ||
        rk_driver.ModuleGetFunctionCount(&count, module) != CUDA_SUCCESS)
        return false;
    CUfunction *functions = (CUfunction *)calloc(count + 1, sizeof(CUfunction));
    const bool listed =
        functions && rk_driver.ModuleEnumerateFunctions(functions, count, module) == CUDA_SUCCESS;
    bool loaded = false;
    for (unsigned i = 0; listed && !loaded && i < count; i++)
        loaded = is_loaded_and_named(functions[i], name);
    free((void *)functions);
    return loaded;
}

rk_status rk_entry_get_limits(const rk_entry *entry, rk_entry_limits *limits)
{
    /* The function, not the kernel: cudaFuncSetAttribute() changes only the former. */
    static const CUfunction_attribute names[] = {
        CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,         CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,       CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
    };
    int values[sizeof names / sizeof *names] = {0};
    CUfunction function = NULL;
    RK_TRY(RK_CU(KernelGetFunction, &function, entry->handle));
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        RK_TRY(RK_CU(FuncGetAttribute, &values[i], names[i], function));
    *limits = (rk_entry_limits){
        .threads = (unsigned)values[0],
        .static_shared = (unsigned)values[1],
        .dynamic_shared = (unsigned)values[2],
        .cluster = {(unsigned)values[3], (unsigned)values[4], (unsigned)values[5]},
    };
    return RK_OK;
}

rk_status rk_entry_resident_blocks(const rk_entry *entry, int ordinal, unsigned threads,
                                   unsigned shared_bytes, uint64_t *blocks)
{
    CUfunction function = NULL;
    int sms = 0;
    int each = 0;
    RK_TRY(RK_CU(KernelGetFunction, &function, entry->handle));
    RK_TRY(RK_CU(DeviceGetAttribute, &sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, ordinal));
    RK_TRY(RK_CU(OccupancyMaxActiveBlocksPerMultiprocessor, &each, function, (int)threads,
                 shared_bytes));
    *blocks = (uint64_t)sms * (uint64_t)each;
    return RK_OK;
}

rk_status rk_entry_global(const rk_entry *entry, const char *name, uint64_t *address, size_t *size)
{
    CUlibrary library = NULL;
    CUdeviceptr pointer = 0;
    RK_TRY(RK_CU(KernelGetLibrary, &library, entry->handle));
    const CUresult result = rk_driver.LibraryGetGlobal(&pointer, size, library, name);
    *address = pointer;
    if (result != CUDA_ERROR_NOT_FOUND)
        return rk_driver_status(result, "cuLibraryGetGlobal");
    *size = 0;
    return RK_OK;
}
