/* Keeps each loaded image, since the driver gives no PTX back, and follows handles to it. */
#include "preload/agent/loaded.h"

#include "module/catalog.h"
#include "preload/agent/map.h"
#include "ptx/fatbin.h"
#include "ptx/link.h"
#include "ptx/mapped_file.h"
#include "ptx/store.h"

#include <link.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct rk_loaded_image {
    const void *data; /* a fatbin or PTX text; NULL for machine code */
    size_t size;
    void *copy; /* what `data` points to, if that is ours */
    rk_image_code code;
    void *cubin;       /* what `code` points to, if that is ours and not `data` */
    CUlibrary library; /* for a module: the second load of its image, or NULL */
    /* The image of a device link, or NULL. Its PTX is joined into `data` when that is first needed.
     */
    const void *linked;
    unsigned linked_arch;
    bool is_module;
    bool tuned;   /* loaded with options that may change the code */
    bool adopted; /* by the catalog */

    /* The names of a module's variables whose addresses the program has been given. */
    rk_names exposed;
    rk_arena arena;
    bool all_exposed; /* for lack of memory to list them */
} image;

/* Where a CUfunction came from. */
typedef struct origin {
    CUkernel kernel; /* if it is a library's */
    image *image;
} origin;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static rk_map images;  /* by CUlibrary and CUmodule */
static rk_map origins; /* by CUfunction */
static rk_map kernels; /* rk_loaded, by either kind of handle */
static rk_loaded *newest;
static const rk_image_reader *reader;

void rk_loaded_set_reader(const rk_image_reader *given)
{
    reader = given;
}

rk_image_code rk_loaded_code(const image *from)
{
    return from->code;
}

static int holds_constant(struct dl_phdr_info *info, size_t size, void *address)
{
    (void)size;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) &&
            (uintptr_t)address - (info->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            return 1;
    }
    return 0;
}

/* The image may be a text that is shorter than a magic number. */
static bool begins_with(const void *data, uint32_t magic)
{
    return strnlen(data, sizeof magic) == sizeof magic && memcmp(data, &magic, sizeof magic) == 0;
}

static void copy_bytes(image *kept, const void *data, size_t size)
{
    char *copy = malloc(size + 1);
    if (!copy)
        return;
    memcpy(copy, data, size);
    copy[size] = '\0';
    kept->code.data = kept->data = kept->copy = copy;
    kept->code.size = kept->size = size;
}

static void keep_cubin(image *kept, const void *cubin, size_t size)
{
    kept->cubin = malloc(size);
    kept->code.data = kept->cubin ? memcpy(kept->cubin, cubin, size) : NULL;
    kept->code.size = size;
}

/* The program may free an image once it is loaded, unless it has promised otherwise. What nvcc has
 * built into a file stays as long as its kernels do. */
static void keep_data(image *kept, const void *data, bool promised)
{
    kept->linked = rk_link_is_image(data) ? data : NULL;
    if (begins_with(data, RK_FATBIN_WRAPPER_MAGIC))
        memcpy((void *)&data, (const char *)data + 8, sizeof data);
    if (!data)
        return;
    if (strncmp(data, ELFMAG, SELFMAG) == 0) {
        if (reader)
            keep_cubin(kept, data, reader->size_of_cubin(data));
        return;
    }
    const bool is_fatbin = begins_with(data, RK_FATBIN_MAGIC);
    kept->code.size = is_fatbin ? rk_fatbin_size(data, SIZE_MAX) : strlen(data);
    if (kept->linked) {
        kept->code.data = data;
    } else if (promised || (is_fatbin && dl_iterate_phdr(holds_constant, (void *)data))) {
        kept->code.data = kept->data = data;
        kept->size = kept->code.size;
    } else {
        copy_bytes(kept, data, kept->code.size);
    }
}

static void keep_file(image *kept, const char *path)
{
    rk_mapped_file file;
    rk_ptx_error ignored;
    if (!rk_file_map(path, &file, &ignored))
        return;
    if (file.size > SELFMAG && memcmp(file.data, ELFMAG, SELFMAG) != 0)
        copy_bytes(kept, file.data, file.size);
    else if (reader)
        keep_cubin(kept, file.data, file.size);
    rk_file_unmap(&file);
}

static bool is_promised(const CUlibraryOption *options, void *const *values, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (options[i] == CU_LIBRARY_BINARY_IS_PRESERVED && values && values[i])
            return true;
    }
    return false;
}

static bool is_tuned(const CUjit_option *options, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        const bool only_reports =
            (options[i] >= CU_JIT_WALL_TIME && options[i] <= CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) ||
            options[i] == CU_JIT_LOG_VERBOSE || options[i] == CU_JIT_GENERATE_LINE_INFO;
        if (!only_reports && options[i] != CU_JIT_TARGET_FROM_CUCONTEXT)
            return true;
    }
    return false;
}

static image *read_image(const rk_call *call, void *handle)
{
    const rk_call_kind kind = call->point->kind;
    const uintptr_t *args = call->args;
    image *kept = calloc(1, sizeof *kept);
    if (!kept)
        return NULL;
    kept->is_module = kind != RK_CALL_LOAD_LIBRARY && kind != RK_CALL_LOAD_LIBRARY_FILE;
    kept->library = kept->is_module ? NULL : handle;
    kept->code = (rk_image_code){.handle = handle, .is_module = kept->is_module};
    kept->tuned =
        kind == RK_CALL_LOAD_MODULE_EX && is_tuned((CUjit_option *)args[3], (unsigned)args[2]);
    if (kind == RK_CALL_LOAD_LIBRARY_FILE || kind == RK_CALL_LOAD_MODULE_FILE)
        keep_file(kept, (const char *)args[1]);
    else
        keep_data(kept, (const void *)args[1],
                  kind == RK_CALL_LOAD_LIBRARY &&
                      is_promised((CUlibraryOption *)args[5], (void **)args[6], (unsigned)args[7]));
    return kept;
}

static bool is_same(void *value, const void *other)
{
    return value == other;
}

static bool drop_origin(void *value, const void *gone)
{
    const bool goes = ((origin *)value)->image == gone;
    if (goes)
        free(value);
    return goes;
}

/* A kernel whose image is unknown may belong to any. */
static bool may_be_of(void *value, const void *gone)
{
    const rk_loaded *loaded = value;
    return !loaded->image || loaded->image == gone;
}

/* Forgets the handles of an image, since the driver may use them again. The lock is held. */
static void unlist(const image *gone)
{
    rk_map_sweep(&images, is_same, gone);
    rk_map_sweep(&origins, drop_origin, gone);
    rk_map_sweep(&kernels, may_be_of, gone);
}

static void destroy(image *gone)
{
    if (reader)
        reader->unloading(gone);
    if (gone->adopted)
        rk_catalog_disown(gone->data);
    if (gone->is_module && gone->library)
        (void)rk_driver.LibraryUnload(gone->library);
    rk_arena_release(&gone->arena);
    free(gone->copy);
    free(gone->cubin);
    free(gone);
}

static void add_image(const rk_call *call, void *handle)
{
    image *kept = read_image(call, handle);
    pthread_mutex_lock(&lock);
    /* A module ends with its context, unannounced. */
    image *stale = rk_map_take(&images, handle);
    if (stale && stale->is_module)
        unlist(stale);
    const bool listed = kept && rk_map_put(&images, handle, kept);
    pthread_mutex_unlock(&lock);
    if (stale && stale->is_module)
        destroy(stale);
    if (kept && !listed)
        destroy(kept);
}

static image *image_of(CUkernel kernel)
{
    CUlibrary library = NULL;
    return rk_driver.KernelGetLibrary(&library, kernel) == CUDA_SUCCESS
               ? rk_map_get(&images, library)
               : NULL;
}

static void set_origin(const void *function, origin from)
{
    origin *listed = rk_map_get(&origins, function);
    if (listed && listed->kernel == from.kernel && listed->image == from.image)
        return;
    (void)rk_map_take(&kernels, function);
    if (!listed && (listed = malloc(sizeof *listed)) && !rk_map_put(&origins, function, listed)) {
        free(listed);
        return;
    }
    if (listed)
        *listed = from;
}

static void add_handle(rk_call_kind kind, const void *handle, void *parent)
{
    if (kind == RK_CALL_GET_MODULE) {
        (void)rk_map_put(&images, handle, rk_map_get(&images, parent));
    } else if (kind == RK_CALL_GET_KERNEL_FUNCTION) {
        set_origin(handle, (origin){parent, image_of(parent)});
    } else if (kind == RK_CALL_GET_MODULE_FUNCTION) {
        set_origin(handle, (origin){NULL, rk_map_get(&images, parent)});
    } else if (rk_map_get(&origins, handle)) {
        /* A kernel now lies where a function of an ended context did. */
        free(rk_map_take(&origins, handle));
        (void)rk_map_take(&kernels, handle);
    }
}

static void expose(image *owner, const char *name)
{
    const size_t size = strlen(name);
    if (!owner || !owner->is_module || rk_names_get(&owner->exposed, name, size))
        return;
    char *kept = rk_arena_string(&owner->arena, name, size);
    void **slot = kept ? rk_names_put(&owner->exposed, &owner->arena, kept, size) : NULL;
    if (slot)
        *slot = kept;
    else
        owner->all_exposed = true;
}

void rk_loaded_observe(const rk_call *call)
{
    const rk_call_kind kind = call->point->kind;
    if (kind < RK_CALL_UNLOAD) {
        add_image(call, *(void **)call->args[0]);
        return;
    }
    const uintptr_t *target = &call->args[call->point->target];
    pthread_mutex_lock(&lock);
    image *owner = kind == RK_CALL_GET_VARIABLE ? rk_map_get(&images, (void *)target[0]) : NULL;
    if (kind == RK_CALL_GET_VARIABLE)
        expose(owner, (const char *)target[1]);
    else
        add_handle(kind, *(void **)call->args[0], (void *)target[0]);
    pthread_mutex_unlock(&lock);
    if (owner && reader)
        reader->exposed(owner);
}

bool rk_loaded_in_use(const void *handle)
{
    pthread_mutex_lock(&lock);
    const image *found = rk_map_get(&images, handle);
    const bool in_use = found && found->adopted;
    pthread_mutex_unlock(&lock);
    return in_use;
}

void rk_loaded_forget(const void *handle)
{
    pthread_mutex_lock(&lock);
    image *gone = rk_map_get(&images, handle);
    unlist(gone);
    pthread_mutex_unlock(&lock);
    if (gone)
        destroy(gone);
    else if (reader)
        reader->unloading(NULL);
}

/* A graph's node can name a function that the program has only ever known as a kernel. */
static origin find_origin(CUfunction function, const char *name)
{
    for (const rk_loaded *other = newest; other; other = other->older) {
        CUfunction its = NULL;
        if ((CUfunction)other->kernel == other->handle && strcmp(other->mangled, name) == 0 &&
            rk_map_get(&kernels, other->handle) == other &&
            rk_driver.KernelGetFunction(&its, other->kernel) == CUDA_SUCCESS && its == function)
            return (origin){other->kernel, other->image};
    }
    return (origin){0};
}

static rk_loaded *create(CUfunction handle)
{
    const origin *from = rk_map_get(&origins, handle);
    origin found = from ? *from : (origin){0};
    const char *name = NULL;
    if (!from && rk_driver.KernelGetName(&name, (CUkernel)handle) == CUDA_SUCCESS)
        found = (origin){(CUkernel)handle, image_of((CUkernel)handle)};
    else if (rk_agent_driver.FuncGetName(&name, handle) != CUDA_SUCCESS)
        return NULL;
    else if (!from)
        found = find_origin(handle, name);

    const size_t size = strlen(name) + 1;
    rk_loaded *loaded = calloc(1, sizeof *loaded + size);
    if (!loaded)
        return NULL;
    loaded->mangled = memcpy(loaded + 1, name, size);
    loaded->handle = handle;
    loaded->kernel = found.kernel;
    loaded->image = found.image;
    loaded->older = newest;
    newest = loaded;
    return rk_map_put(&kernels, handle, loaded) ? loaded : NULL;
}

rk_loaded *rk_loaded_find(CUfunction handle)
{
    pthread_mutex_lock(&lock);
    rk_loaded *loaded = rk_map_get(&kernels, handle);
    if (!loaded && handle)
        loaded = create(handle);
    pthread_mutex_unlock(&lock);
    return loaded;
}

static rk_status link_ptx(image *from, unsigned arch)
{
    rk_ptx_error error;
    if (from->data && from->linked_arch != arch)
        return rk_fail(RK_ERR_UNSUPPORTED, "its PTX has been linked for another kind of GPU");
    if (!from->data)
        from->data = from->copy = rk_link_text(from->linked, arch, &from->size, &error);
    from->linked_arch = arch;
    return from->data ? RK_OK : rk_fail(RK_ERR_UNSUPPORTED, "%s", error.message);
}

static rk_status find_ptx(const rk_loaded *loaded, unsigned arch)
{
    const image *from = loaded->image;
    if (!from)
        return rk_fail(RK_ERR_UNSUPPORTED, "it was loaded in a way that cannot be followed");
    if (from->linked)
        return link_ptx(loaded->image, arch);
    rk_fatbin_list list = {0};
    rk_ptx_error error;
    if (from->data && !rk_fatbin_scan(from->data, from->size, &list, &error))
        return rk_fail(RK_ERR_UNSUPPORTED, "its PTX cannot be read: %s", error.message);

    const rk_fatbin_entry *entry = list.count ? rk_fatbin_pick(&list, 0, arch) : NULL;
    rk_status status = RK_ERR_UNSUPPORTED;
    if (entry)
        status = RK_OK; /* The catalog checks that the running code was built from this PTX. */
    else if (list.count)
        rk_describe("it has PTX for compute_%u, but none for compute_%u", list.entries[0].arch,
                    arch);
    else
        rk_describe(RK_FATBIN_NO_PTX_HINT);
    rk_fatbin_list_release(&list);
    return status;
}

bool rk_loaded_has_ptx(const rk_loaded *loaded, unsigned arch)
{
    pthread_mutex_lock(&lock);
    const bool has = find_ptx(loaded, arch) == RK_OK;
    pthread_mutex_unlock(&lock);
    return has;
}

static rk_status resolve(rk_loaded *loaded, unsigned arch)
{
    RK_TRY(find_ptx(loaded, arch));
    image *from = loaded->image;
    if (from->tuned)
        return rk_fail(RK_ERR_INVALID, "its module was loaded with options for the compiler");
    if (!from->adopted && !rk_catalog_adopt(from->data, from->size))
        return rk_fail(RK_ERR_NOMEM, "no memory to list its PTX");
    from->adopted = true;
    if (!from->library)
        RK_TRY(RK_CU(LibraryLoadData, &from->library, from->linked ? from->linked : from->data,
                     NULL, NULL, 0, NULL, NULL, 0));
    if (!loaded->kernel)
        RK_TRY(RK_CU(LibraryGetKernel, &loaded->kernel, from->library, loaded->mangled));
    loaded->ptx_arch = arch;
    return RK_OK;
}

bool rk_loaded_awaits_reload(const rk_loaded *loaded)
{
    pthread_mutex_lock(&lock);
    const bool awaits = loaded->image && loaded->image->is_module && !loaded->kernel;
    pthread_mutex_unlock(&lock);
    return awaits;
}

rk_status rk_loaded_kernel(rk_loaded *loaded, unsigned arch, rk_kernel *kernel, bool *reloaded)
{
    pthread_mutex_lock(&lock);
    const rk_status status = loaded->ptx_arch == arch ? RK_OK : resolve(loaded, arch);
    if (status == RK_OK) {
        *kernel = (rk_kernel){loaded->kernel, loaded->image->data, 0};
        *reloaded = loaded->image->is_module;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

static rk_status check_unexposed(const image *from, const rk_kernel_traits *traits)
{
    const char *found = NULL;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; traits && i < traits->global_count && !found; i++) {
        const char *name = traits->globals[i].name;
        if (from->all_exposed || rk_names_get(&from->exposed, name, strlen(name)))
            found = name;
    }
    pthread_mutex_unlock(&lock);
    if (!found)
        return RK_OK;
    return rk_fail(RK_ERR_UNSUPPORTED,
                   "the host may change %s, a variable of a module from cuModuleLoad", found);
}

rk_status rk_loaded_update_reloaded(const rk_loaded *loaded, rk_kernel_info *kernel, int device)
{
    static const CUfunction_attribute attributes[] = {
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
    };
    CUfunction reloaded = NULL;
    RK_TRY(check_unexposed(loaded->image, rk_kernel_info_traits(kernel)));
    RK_TRY(RK_CU(KernelGetFunction, &reloaded, loaded->kernel));
    for (size_t i = 0; i < sizeof attributes / sizeof *attributes; i++) {
        int wanted = 0;
        int present = 0;
        RK_TRY(RK_CU(FuncGetAttribute, &wanted, attributes[i], loaded->handle));
        RK_TRY(RK_CU(FuncGetAttribute, &present, attributes[i], reloaded));
        if (wanted != present)
            RK_TRY(rk_driver_status(
                rk_agent_driver.KernelSetAttribute(attributes[i], wanted, loaded->kernel, device),
                "cuKernelSetAttribute"));
    }
    return RK_OK;
}
