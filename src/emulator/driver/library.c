/* Loading PTX, and the services that the interpreter asks of a device. */
#include "emulator/driver/library.h"

#include <stdlib.h>
#include <string.h>

#include "emulator/driver/graph.h"
#include "emulator/driver/image.h"
#include "emulator/driver/lock.h"
#include "emulator/driver/memory.h"
#include "ptx/mapped_file.h"

enum {
    CHILD_LAUNCH_SMS = 2 /* That all green contexts share, once a module may launch kernels. */
};

static uint64_t host_allocate(void *device, size_t size, size_t align)
{
    const rk_emu_allocation *allocation =
        rk_emu_memory_allocate(RK_EMU_DEVICE_MEMORY, device, size ? size : 1, align);
    return allocation ? allocation->base : 0;
}

static void host_release(void *device, uint64_t address)
{
    (void)device;
    rk_emu_allocation *allocation = rk_emu_allocation_at(address);
    if (allocation && !allocation->context && !allocation->pool && !allocation->physical)
        rk_emu_memory_free(allocation);
}

static bool host_resolve(void *user, uint64_t address, rk_exec_range *range)
{
    const rk_emu_device *device = user;
    const rk_emu_allocation *allocation = rk_emu_allocation_at(address);
    if (!allocation || !allocation->usable)
        return false;
    const CUmemAccess_flags access = rk_emu_allocation_access(allocation, device);
    *range = (rk_exec_range){.base = allocation->base,
                             .size = allocation->size,
                             .read_only = access == CU_MEM_ACCESS_FLAGS_PROT_READ};
    return access != CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

static bool host_set_conditional(void *device, uint64_t handle, uint32_t value)
{
    (void)device;
    return rk_emu_graph_run_set_condition(rk_emu_op_running()->graph_run, handle, value);
}

CUresult rk_emu_library_module(rk_emu_library *library, rk_emu_device *device, rk_exec_module **out)
{
    rk_exec_module **module = &library->modules[device->ordinal];
    if (!*module) {
        rk_exec_host host = {.user = device,
                             .sm_count = (unsigned)rk_emu_config[RK_EMU_SMS],
                             .allocate = host_allocate,
                             .release = host_release,
                             .resolve = host_resolve,
                             .set_conditional = host_set_conditional};
        rk_exec_error error;
        *module = rk_exec_module_load(library->ptx, library->ptx_size, &host, &error);
        if (!*module && error.kind == RK_EXEC_ERR_UNSUPPORTED)
            rk_emu_stop("%s", error.message);
        if (!*module) {
            rk_emu_say("cannot load PTX: %s", error.message);
            return error.kind == RK_EXEC_ERR_NOMEM ? CUDA_ERROR_OUT_OF_MEMORY
                                                   : CUDA_ERROR_INVALID_PTX;
        }
    }
    *out = *module;
    return CUDA_SUCCESS;
}

static void finish_kernel(void *object)
{
    rk_emu_kernel *kernel = object;
    free((void *)kernel->info.name);
    free((void *)kernel->info.params);
    rk_emu_list_clear(&kernel->functions);
}

static void add_kernel(rk_emu_library *library, const rk_exec_kernel_info *info)
{
    rk_emu_kernel *kernel = rk_emu_object_create(sizeof *kernel, finish_kernel);
    rk_exec_param *params = rk_emu_zalloc(info->param_count, sizeof *params);
    for (size_t i = 0; i < info->param_count; i++)
        params[i] = info->params[i];
    kernel->library = library;
    kernel->index = library->kernels.count;
    kernel->info = *info;
    kernel->info.name = rk_emu_copy_text(info->name, strlen(info->name));
    kernel->info.params = params;
    rk_emu_list_add(&library->kernels, kernel);
    rk_emu_handle_open(rk_emu_retain(kernel), RK_EMU_KERNEL);
}

static void finish_library(void *object)
{
    rk_emu_library *library = object;
    for (size_t i = 0; i < RK_EMU_MAX_DEVICES; i++)
        rk_exec_module_unload(library->modules[i]);
    rk_emu_release_all(&library->kernels);
    free(library->ptx);
}

static void close_library(rk_emu_library *library)
{
    for (size_t i = 0; i < library->kernels.count; i++) {
        rk_emu_kernel *kernel = library->kernels.items[i];
        while (kernel->functions.count)
            rk_emu_handle_close(kernel->functions.items[--kernel->functions.count]);
        rk_emu_handle_close(kernel);
    }
    if (library->as_module)
        rk_emu_handle_close(library->as_module);
    rk_emu_handle_close(library);
}

void rk_emu_libraries_reset(const rk_emu_device *device)
{
    rk_emu_library *library;
    for (size_t cursor = 0; (library = rk_emu_handle_next(RK_EMU_LIBRARY, &cursor));) {
        if (library->has_managed)
            continue;
        rk_exec_module_unload(library->modules[device->ordinal]);
        library->modules[device->ordinal] = NULL;
    }
    for (size_t cursor = 0; (library = rk_emu_handle_next(RK_EMU_MODULE, &cursor));)
        if (library->modules[device->ordinal])
            close_library(library);
}

/* A library under a module's handle. */
typedef struct {
    rk_emu_object object;
    rk_emu_library *library;
} library_module;

CUmodule rk_emu_library_as_module(rk_emu_library *library)
{
    if (rk_emu_handle_find(library->object.handle, RK_EMU_MODULE))
        return library->object.handle;
    if (!library->as_module) {
        library_module *module = rk_emu_object_create(sizeof *module, NULL);
        module->library = library;
        library->as_module = &module->object;
        rk_emu_handle_open(module, RK_EMU_LIBRARY_MODULE);
    }
    return library->as_module->handle;
}

static CUresult find_library(void *handle, rk_emu_kind kind, rk_emu_library **out)
{
    const library_module *module = rk_emu_handle_find(handle, RK_EMU_LIBRARY_MODULE);
    if (module && kind == RK_EMU_MODULE) {
        *out = module->library;
        return CUDA_SUCCESS;
    }
    RK_EMU_FIND(rk_emu_library, library, handle, kind, CUDA_ERROR_INVALID_HANDLE);
    *out = library;
    return CUDA_SUCCESS;
}

void rk_emu_compile(const void *image)
{
    if (!rk_emu_config[RK_EMU_COMPILE_MS] || !rk_emu_image_is_text(image))
        return;
    const uint64_t end = rk_emu_now() + (rk_emu_config[RK_EMU_COMPILE_MS] * RK_EMU_MILLISECOND);
    while (rk_emu_now() < end)
        rk_emu_sleep(RK_EMU_NEVER, end);
}

static CUresult load(const void *image, rk_emu_kind kind, void **out)
{
    RK_EMU_REQUIRE(image && out);
    rk_emu_compile(image);
    /* A library needs no context, but the interpreter needs some device to describe its kernels. */
    rk_emu_device *device;
    RK_EMU_TRY(rk_emu_device_find(0, &device));
    if (rk_emu_context_current())
        device = rk_emu_context_current()->device;

    size_t size;
    char *ptx = rk_emu_image_text(image, &size);
    if (!ptx)
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    rk_emu_library *library = rk_emu_object_create(sizeof *library, finish_library);
    library->ptx = ptx;
    library->ptx_size = size;
    rk_exec_module *module;
    CUresult result = rk_emu_library_module(library, device, &module);
    if (result != CUDA_SUCCESS) {
        rk_emu_release(library);
        return result;
    }
    for (size_t i = 0; i < rk_exec_module_kernel_count(module); i++)
        add_kernel(library, rk_exec_kernel_describe(rk_exec_module_kernel_at(module, i)));
    /* As on an H100, this lasts even after the module has been unloaded. */
    if (strstr(ptx, "__cudaCDP") && rk_emu_config[RK_EMU_SHARED_SMS] < CHILD_LAUNCH_SMS)
        rk_emu_config[RK_EMU_SHARED_SMS] = CHILD_LAUNCH_SMS;
    *out = rk_emu_handle_open(library, kind);
    return CUDA_SUCCESS;
}

static CUresult load_file(const char *path, rk_emu_kind kind, void **out)
{
    RK_EMU_REQUIRE(path);
    rk_mapped_file file;
    rk_ptx_error error;
    if (!rk_file_map(path, &file, &error))
        return RK_EMU_REFUSE(CUDA_ERROR_FILE_NOT_FOUND, "%s: %s", path, error.message);
    char *image = rk_emu_zalloc(file.size + 1, 1); /* PTX needs a NUL at its end. */
    if (file.size)
        memcpy(image, file.data, file.size);
    rk_file_unmap(&file);
    CUresult result = load(image, kind, out);
    free(image);
    return result;
}

static CUresult unload(void *handle, rk_emu_kind kind)
{
    RK_EMU_FIND(rk_emu_library, library, handle, kind, CUDA_ERROR_INVALID_HANDLE);
    rk_emu_retain(library);
    rk_emu_context *context;
    for (size_t cursor = 0; (context = rk_emu_handle_next(RK_EMU_CONTEXT, &cursor));)
        if (context->owner == context && library->modules[context->device->ordinal])
            rk_emu_context_wait(context);
    close_library(library);
    rk_emu_release(library);
    return rk_emu_released();
}

static CUresult find_kernel(void *handle, rk_emu_kind kind, const char *name, rk_emu_kernel **out)
{
    rk_emu_library *library;
    RK_EMU_TRY(find_library(handle, kind, &library));
    RK_EMU_REQUIRE(name);
    for (size_t i = 0; i < library->kernels.count; i++) {
        *out = library->kernels.items[i];
        if (strcmp((*out)->info.name, name) == 0)
            return CUDA_SUCCESS;
    }
    return RK_EMU_REFUSE(CUDA_ERROR_NOT_FOUND, "there is no kernel %s", name);
}

static CUresult find_variable(void *handle, rk_emu_kind kind, const char *name, bool managed,
                              CUdeviceptr *address_out, size_t *size_out)
{
    rk_emu_library *library;
    RK_EMU_TRY(find_library(handle, kind, &library));
    RK_EMU_REQUIRE(name && (address_out || size_out));
    rk_exec_module *module;
    RK_EMU_TRY(rk_emu_library_module(library, rk_emu_context_current()->device, &module));
    uint64_t address;
    size_t size;
    if (!rk_exec_module_variable(module, name, &address, &size))
        return RK_EMU_REFUSE(CUDA_ERROR_NOT_FOUND, "there is no variable %s", name);
    if (managed) {
        rk_emu_allocation_at(address)->kind = RK_EMU_MANAGED_MEMORY;
        library->has_managed = true;
    }
    if (address_out)
        *address_out = address;
    if (size_out)
        *size_out = size;
    return CUDA_SUCCESS;
}

/* Options tune a compiler, and there is none here. */
#define IGNORED __attribute__((unused))

CUresult cuLibraryLoadData(CUlibrary *out, const void *image, IGNORED CUjit_option *jit_options,
                           IGNORED void **jit_values, IGNORED unsigned jit_count,
                           IGNORED CUlibraryOption *options, IGNORED void **values,
                           IGNORED unsigned count)
{
    RK_EMU_ENTER(0);
    return load(image, RK_EMU_LIBRARY, (void **)out);
}

CUresult cuLibraryLoadFromFile(CUlibrary *out, const char *path, IGNORED CUjit_option *jit_options,
                               IGNORED void **jit_values, IGNORED unsigned jit_count,
                               IGNORED CUlibraryOption *options, IGNORED void **values,
                               IGNORED unsigned count)
{
    RK_EMU_ENTER(0);
    return load_file(path, RK_EMU_LIBRARY, (void **)out);
}

/* A module is always ready at once, so there is nothing to put off unless compiling takes time. */
CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
    RK_EMU_ENTER(0);
    RK_EMU_REQUIRE(mode);
    *mode = rk_emu_config[RK_EMU_COMPILE_MS] ? CU_MODULE_LAZY_LOADING : CU_MODULE_EAGER_LOADING;
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetModule(CUmodule *out, CUlibrary handle)
{
    RK_EMU_ENTER(RK_EMU_IN_CONTEXT);
    RK_EMU_FIND(rk_emu_library, library, handle, RK_EMU_LIBRARY, CUDA_ERROR_INVALID_HANDLE);
    RK_EMU_REQUIRE(out);
    *out = rk_emu_library_as_module(library);
    return CUDA_SUCCESS;
}

CUresult cuLibraryUnload(CUlibrary library)
{
    RK_EMU_ENTER(RK_EMU_UNSAFE | RK_EMU_RELEASES);
    return unload(library, RK_EMU_LIBRARY);
}

CUresult cuLibraryGetKernel(CUkernel *out, CUlibrary library, const char *name)
{
    RK_EMU_ENTER(0);
    RK_EMU_REQUIRE(out);
    rk_emu_kernel *kernel;
    RK_EMU_TRY(find_kernel(library, RK_EMU_LIBRARY, name, &kernel));
    *out = kernel->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernelCount(unsigned *count, CUlibrary handle)
{
    RK_EMU_ENTER(0);
    RK_EMU_FIND(rk_emu_library, library, handle, RK_EMU_LIBRARY, CUDA_ERROR_INVALID_HANDLE);
    RK_EMU_REQUIRE(count);
    *count = (unsigned)library->kernels.count;
    return CUDA_SUCCESS;
}

CUresult cuLibraryEnumerateKernels(CUkernel *kernels, unsigned capacity, CUlibrary handle)
{
    RK_EMU_ENTER(0);
    RK_EMU_FIND(rk_emu_library, library, handle, RK_EMU_LIBRARY, CUDA_ERROR_INVALID_HANDLE);
    RK_EMU_REQUIRE(kernels);
    for (size_t i = 0; i < capacity && i < library->kernels.count; i++)
        kernels[i] = ((rk_emu_kernel *)library->kernels.items[i])->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library, const char *name)
{
    RK_EMU_ENTER(RK_EMU_IN_CONTEXT);
    return find_variable(library, RK_EMU_LIBRARY, name, false, address, size);
}

CUresult cuLibraryGetManaged(CUdeviceptr *address, size_t *size, CUlibrary library,
                             const char *name)
{
    RK_EMU_ENTER(RK_EMU_IN_CONTEXT);
    return find_variable(library, RK_EMU_LIBRARY, name, true, address, size);
}

CUresult cuModuleLoad(CUmodule *out, const char *path)
{
    RK_EMU_ENTER(RK_EMU_IN_CONTEXT);
    return load_file(path, RK_EMU_MODULE, (void **)out);
}

CUresult cuModuleLoadData(CUmodule *out, const void *image)
{
    RK_EMU_ENTER(RK_EMU_IN_CONTEXT);
    return load(image, RK_EMU_MODULE, (void **)out);
}

CUresult cuModuleLoadDataEx(CUmodule *out, const void *image, IGNORED unsigned count,
                            IGNORED CUjit_option *options, IGNORED void **values)
{
    return cuModuleLoadData(out, image);
}

CUresult cuModuleLoadFatBinary(CUmodule *out, const void *image)
{
    return cuModuleLoadData(out, image);
}

CUresult cuModuleUnload(CUmodule module)
{
    RK_EMU_ENTER(RK_EMU_UNSAFE | RK_EMU_RELEASES);
    if (rk_emu_handle_find(module, RK_EMU_LIBRARY_MODULE))
        return RK_EMU_REFUSE(CUDA_ERROR_NOT_PERMITTED, "the module belongs to a library");
    return unload(module, RK_EMU_MODULE);
}

CUresult cuModuleGetFunction(CUfunction *out, CUmodule module, const char *name)
{
    RK_EMU_ENTER(RK_EMU_IN_CONTEXT);
    RK_EMU_REQUIRE(out);
    rk_emu_kernel *kernel;
    RK_EMU_TRY(find_kernel(module, RK_EMU_MODULE, name, &kernel));
    kernel->is_loaded[rk_emu_context_current()->device->ordinal] = true;
    *out = rk_emu_kernel_function(kernel, rk_emu_context_current());
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunctionCount(unsigned *count, CUmodule module)
{
    RK_EMU_ENTER(RK_EMU_IN_CONTEXT);
    rk_emu_library *library;
    RK_EMU_TRY(find_library(module, RK_EMU_MODULE, &library));
    RK_EMU_REQUIRE(count);
    *count = (unsigned)library->kernels.count;
    return CUDA_SUCCESS;
}

CUresult cuModuleEnumerateFunctions(CUfunction *functions, unsigned capacity, CUmodule module)
{
    RK_EMU_ENTER(RK_EMU_IN_CONTEXT);
    rk_emu_library *library;
    RK_EMU_TRY(find_library(module, RK_EMU_MODULE, &library));
    RK_EMU_REQUIRE(functions);
    for (size_t i = 0; i < capacity && i < library->kernels.count; i++)
        functions[i] = rk_emu_kernel_function(library->kernels.items[i], rk_emu_context_current());
    return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    RK_EMU_ENTER(RK_EMU_IN_CONTEXT);
    return find_variable(module, RK_EMU_MODULE, name, false, address, size);
}
