/* What a program can ask about a kernel, or set: names, parameters, attributes and occupancy. */
#include "emulator/driver/library.h"

/* There is no register allocation here, so registers never limit a launch. */
enum {
    CLAIMED_REGISTERS = 32
};

static void finish_function(void *object)
{
    rk_emu_release(((rk_emu_function *)object)->context);
}

CUfunction rk_emu_kernel_function(rk_emu_kernel *kernel, rk_emu_context *context)
{
    for (size_t i = kernel->functions.count; i-- > 0;) {
        rk_emu_function *function = kernel->functions.items[i];
        if (function->context_id == context->id)
            return function->object.handle;
        if (function->context_id != function->context->id) {
            rk_emu_list_remove_at(&kernel->functions, i);
            rk_emu_handle_close(function);
        }
    }
    rk_emu_function *function = rk_emu_object_create(sizeof *function, finish_function);
    function->kernel = kernel;
    function->context = rk_emu_retain(context);
    function->context_id = context->id;
    rk_emu_list_add(&kernel->functions, function);
    return rk_emu_handle_open(function, RK_EMU_FUNCTION);
}

static CUresult find_function(CUfunction handle, const rk_emu_function **out)
{
    RK_EMU_FIND(rk_emu_function, function, handle, RK_EMU_FUNCTION, CUDA_ERROR_INVALID_HANDLE);
    if (function->context_id != function->context->id)
        return RK_EMU_REFUSE(CUDA_ERROR_INVALID_HANDLE, "the function's context is gone");
    *out = function;
    return CUDA_SUCCESS;
}

CUresult rk_emu_kernel_find(CUfunction handle, rk_emu_kernel **kernel, rk_emu_context **context)
{
    *context = NULL;
    *kernel = rk_emu_handle_find(handle, RK_EMU_KERNEL);
    if (*kernel)
        return CUDA_SUCCESS;
    const rk_emu_function *function;
    RK_EMU_TRY(find_function(handle, &function));
    *kernel = function->kernel;
    *context = function->context;
    return CUDA_SUCCESS;
}

int rk_emu_kernel_shared_limit(const rk_emu_kernel *kernel, const rk_emu_device *device)
{
    const rk_emu_kernel_options *options = &kernel->options[device->ordinal];
    if (options->has_shared_limit)
        return options->shared_limit;
    size_t fixed = kernel->info.static_shared_bytes;
    return fixed < RK_EMU_BLOCK_SHARED ? RK_EMU_BLOCK_SHARED - (int)fixed : 0;
}

int rk_emu_kernel_blocks_per_sm(const rk_emu_kernel *kernel, size_t threads, size_t shared_bytes)
{
    if (threads > kernel->info.max_threads || shared_bytes > RK_EMU_BLOCK_SHARED_OPT_IN)
        return 0;
    size_t by_threads = RK_EMU_SM_THREADS / rk_emu_round_up(threads, RK_EMU_WARP);
    size_t by_memory = RK_EMU_SM_SHARED / (kernel->info.static_shared_bytes + shared_bytes +
                                           RK_EMU_BLOCK_SHARED_RESERVED);
    size_t blocks = by_threads < by_memory ? by_threads : by_memory;
    return blocks < RK_EMU_SM_BLOCKS ? (int)blocks : RK_EMU_SM_BLOCKS;
}

static CUresult get_attribute(int *value, CUfunction_attribute attribute,
                              const rk_emu_kernel *kernel, const rk_emu_device *device)
{
    const rk_exec_kernel_info *info = &kernel->info;
    const rk_emu_kernel_options *options = &kernel->options[device->ordinal];
    int values[CU_FUNC_ATTRIBUTE_MAX] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = (int)info->max_threads,
        [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = (int)info->static_shared_bytes,
        [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = (int)info->local_bytes,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = CLAIMED_REGISTERS,
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = (int)info->target,
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = RK_EMU_ARCH,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] =
            rk_emu_kernel_shared_limit(kernel, device),
        [CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] =
            options->has_carveout ? options->carveout : -1,
        [CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET] = info->required_cluster[0] != 0,
        [CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED] = options->large_clusters,
        [CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE] = options->cluster_policy,
    };
    for (int axis = 0; axis < 3; axis++)
        values[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH + axis] =
            info->required_cluster[0] ? (int)info->required_cluster[axis] : options->cluster[axis];
    RK_EMU_REQUIRE(value && attribute < CU_FUNC_ATTRIBUTE_MAX);
    *value = values[attribute];
    return CUDA_SUCCESS;
}

static CUresult set_attribute(CUfunction_attribute attribute, int value, rk_emu_kernel *kernel,
                              const rk_emu_device *device)
{
    rk_emu_kernel_options *options = &kernel->options[device->ordinal];
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        RK_EMU_REQUIRE(value >= 0 && (size_t)value + kernel->info.static_shared_bytes <=
                                         RK_EMU_BLOCK_SHARED_OPT_IN);
        options->has_shared_limit = true;
        options->shared_limit = value;
        return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        RK_EMU_REQUIRE(value >= -1 && value <= 100);
        options->has_carveout = true;
        options->carveout = value;
        return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
        RK_EMU_REQUIRE(value >= 0 && !kernel->info.required_cluster[0]);
        options->cluster[attribute - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH] = value;
        return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
        options->large_clusters = value != 0;
        return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
        options->cluster_policy = value;
        return CUDA_SUCCESS;
    default:
        return RK_EMU_REFUSE(CUDA_ERROR_INVALID_VALUE, "attribute %d cannot be set",
                             (int)attribute);
    }
}

static CUresult get_param(const rk_emu_kernel *kernel, size_t index, size_t *offset, size_t *size)
{
    RK_EMU_REQUIRE(offset && index < kernel->info.param_count);
    *offset = kernel->info.params[index].offset;
    if (size)
        *size = kernel->info.params[index].size;
    return CUDA_SUCCESS;
}

#define FIND_KERNEL(handle) \
    RK_EMU_FIND(rk_emu_kernel, kernel, handle, RK_EMU_KERNEL, CUDA_ERROR_INVALID_HANDLE)

CUresult cuKernelGetName(const char **name, CUkernel handle)
{
    RK_EMU_ENTER(0);
    FIND_KERNEL(handle);
    RK_EMU_REQUIRE(name);
    *name = kernel->info.name;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetLibrary(CUlibrary *library, CUkernel handle)
{
    RK_EMU_ENTER(0);
    FIND_KERNEL(handle);
    RK_EMU_REQUIRE(library);
    *library = kernel->library->object.handle;
    return CUDA_SUCCESS;
}

static CUresult load_lazily(CUkernel handle)
{
    FIND_KERNEL(handle);
    bool *is_loaded = &kernel->is_loaded[rk_emu_context_current()->device->ordinal];
    const bool waits = !*is_loaded && rk_emu_config[RK_EMU_COMPILE_MS];
    *is_loaded = true;
    if (waits)
        rk_emu_context_wait(rk_emu_context_current());
    return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel handle)
{
    RK_EMU_ENTER(RK_EMU_IN_CONTEXT);
    RK_EMU_TRY(load_lazily(handle));
    FIND_KERNEL(handle);
    RK_EMU_REQUIRE(function);
    *function = rk_emu_kernel_function(kernel, rk_emu_context_current());
    return CUDA_SUCCESS;
}

CUresult cuKernelGetParamInfo(CUkernel handle, size_t index, size_t *offset, size_t *size)
{
    RK_EMU_ENTER(0);
    FIND_KERNEL(handle);
    return get_param(kernel, index, offset, size);
}

CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel handle,
                              CUdevice ordinal)
{
    RK_EMU_ENTER(0);
    FIND_KERNEL(handle);
    rk_emu_device *device;
    RK_EMU_TRY(rk_emu_device_find(ordinal, &device));
    return get_attribute(value, attribute, kernel, device);
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel handle,
                              CUdevice ordinal)
{
    RK_EMU_ENTER(0);
    FIND_KERNEL(handle);
    rk_emu_device *device;
    RK_EMU_TRY(rk_emu_device_find(ordinal, &device));
    return set_attribute(attribute, value, kernel, device);
}

CUresult cuFuncGetName(const char **name, CUfunction handle)
{
    RK_EMU_ENTER(0);
    const rk_emu_function *function;
    RK_EMU_TRY(find_function(handle, &function));
    RK_EMU_REQUIRE(name);
    *name = function->kernel->info.name;
    return CUDA_SUCCESS;
}

CUresult cuFuncIsLoaded(CUfunctionLoadingState *state, CUfunction handle)
{
    RK_EMU_ENTER(0);
    const rk_emu_function *function;
    RK_EMU_TRY(find_function(handle, &function));
    RK_EMU_REQUIRE(state);
    *state = function->kernel->is_loaded[function->context->device->ordinal]
                 ? CU_FUNCTION_LOADING_STATE_LOADED
                 : CU_FUNCTION_LOADING_STATE_UNLOADED;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetModule(CUmodule *module, CUfunction handle)
{
    RK_EMU_ENTER(0);
    const rk_emu_function *function;
    RK_EMU_TRY(find_function(handle, &function));
    RK_EMU_REQUIRE(module);
    *module = rk_emu_library_as_module(function->kernel->library);
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction handle, size_t index, size_t *offset, size_t *size)
{
    RK_EMU_ENTER(0);
    const rk_emu_function *function;
    RK_EMU_TRY(find_function(handle, &function));
    return get_param(function->kernel, index, offset, size);
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction handle)
{
    RK_EMU_ENTER(0);
    const rk_emu_function *function;
    RK_EMU_TRY(find_function(handle, &function));
    return get_attribute(value, attribute, function->kernel, function->context->device);
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value)
{
    RK_EMU_ENTER(0);
    const rk_emu_function *function;
    RK_EMU_TRY(find_function(handle, &function));
    return set_attribute(attribute, value, function->kernel, function->context->device);
}

CUresult cuFuncSetCacheConfig(CUfunction handle, CUfunc_cache preference)
{
    RK_EMU_ENTER(0);
    RK_EMU_REQUIRE(preference <= CU_FUNC_CACHE_PREFER_EQUAL);
    const rk_emu_function *function;
    return find_function(handle, &function);
}

/* The kernel and the context that an occupancy question is about. */
static CUresult find_for_occupancy(CUfunction handle, rk_emu_kernel **kernel,
                                   rk_emu_context **context)
{
    RK_EMU_TRY(rk_emu_kernel_find(handle, kernel, context));
    return *context ? CUDA_SUCCESS : rk_emu_context_find(NULL, context);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction handle,
                                                              int threads, size_t shared_bytes,
                                                              unsigned flags)
{
    RK_EMU_ENTER(0);
    RK_EMU_REQUIRE(blocks && threads > 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    rk_emu_kernel *kernel;
    rk_emu_context *context;
    RK_EMU_TRY(find_for_occupancy(handle, &kernel, &context));
    bool allowed = shared_bytes <= (size_t)rk_emu_kernel_shared_limit(kernel, context->device);
    *blocks = allowed ? rk_emu_kernel_blocks_per_sm(kernel, (size_t)threads, shared_bytes) : 0;
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes)
{
    return cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads,
                                                                shared_bytes, 0);
}

CUresult cuOccupancyMaxPotentialBlockSize(int *grid, int *block, CUfunction handle,
                                          CUoccupancyB2DSize shared_for_block, size_t shared_bytes,
                                          int block_limit)
{
    RK_EMU_ENTER(0);
    RK_EMU_REQUIRE(grid && block && block_limit >= 0);
    rk_emu_kernel *kernel;
    rk_emu_context *context;
    RK_EMU_TRY(find_for_occupancy(handle, &kernel, &context));
    int limit = (int)kernel->info.max_threads, most_threads = 0;
    if (block_limit && block_limit < limit)
        limit = block_limit;
    *grid = *block = 0;
    for (int threads = limit; threads > 0; threads = (threads - 1) / RK_EMU_WARP * RK_EMU_WARP) {
        size_t shared = shared_for_block ? shared_for_block(threads) : shared_bytes;
        int blocks = rk_emu_kernel_blocks_per_sm(kernel, (size_t)threads, shared);
        if (blocks * threads > most_threads) {
            most_threads = blocks * threads;
            *block = threads;
            *grid = blocks * (int)context->sm_count;
        }
    }
    return CUDA_SUCCESS;
}
