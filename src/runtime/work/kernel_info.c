/* Keeps the table of kernels, which is looked up by handle and architecture. */
#include "runtime/work/kernel_info.h"

#include "base/demangle.h"
#include "base/log.h"
#include "module/catalog.h"
#include "ptx/fatbin.h"
#include "runtime/work/loading.h"

#include <stdio.h>
#include <stdlib.h>

extern const unsigned long long rk_kernels_image[], rk_mover_image[];

enum {
    BUCKETS = 1021
};

/* Chains grow at the head only, so they are read without the lock. */
static _Atomic(rk_kernel_info *) table[BUCKETS];
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static rk_kernel_info *forgotten;
static atomic_uint pins;

/* A handle is an address, which the driver may reuse after an unload: the name must match too. */
static rk_kernel_info *find(rk_kernel_info *info, const rk_kernel *kernel, const char *mangled,
                            unsigned arch)
{
    while (info && (info->entry->handle != kernel->handle || info->stub != kernel->stub ||
                    info->arch != arch || strcmp(info->mangled, mangled) != 0))
        info = info->next;
    return info;
}

static rk_status inspect(rk_kernel_info *info, const rk_kernel *kernel, const char *mangled,
                         unsigned arch)
{
    (void)snprintf(info->no_traits, sizeof info->no_traits, "it was given by its handle alone");
    if (kernel->stub)
        info->traits =
            rk_traits_load(kernel->stub, mangled, arch, info->no_traits, sizeof info->no_traits);
    if (!info->traits)
        return rk_entry_create(kernel->handle, &info->entry);
    RK_TRY(rk_entry_create_counted(kernel->handle, info->traits->param_count, &info->entry));
    info->entry->ptx = info->traits->ptx;
    return RK_OK;
}

static rk_status create(const rk_kernel *kernel, const char *mangled, unsigned arch,
                        rk_kernel_info **out)
{
    rk_kernel_info *info = calloc(1, sizeof *info);
    char *name = rk_demangle(mangled);
    rk_status status = info && name ? rk_history_get(name, mangled, &info->history)
                                    : rk_fail(RK_ERR_NOMEM, "no memory for kernel %s", mangled);
    free(name);
    if (status == RK_OK)
        status = inspect(info, kernel, mangled, arch);
    if (status != RK_OK) {
        if (info)
            rk_traits_free(info->traits);
        free(info);
        return status;
    }
    info->stub = kernel->stub;
    info->mangled = rk_intern(mangled);
    info->arch = arch;
    *out = info;
    return RK_OK;
}

static uint64_t bit_of(const rk_device *device)
{
    return UINT64_C(1) << (device->ordinal % 64);
}

bool rk_kernel_info_take_cold(rk_kernel_info *info, const rk_device *device)
{
    const uint64_t bit = bit_of(device);
    return (info->cold & bit) && (atomic_fetch_and(&info->cold, ~bit) & bit);
}

rk_status rk_kernel_info_get(const rk_device *device, const rk_kernel *kernel,
                             rk_kernel_info **info)
{
    RK_TRY(rk_runtime_status(kernel->error, "looking up the kernel"));
    if (!kernel->handle)
        return rk_fail(RK_ERR_INVALID, "the kernel is NULL");
    const char *mangled = NULL;
    RK_TRY(rk_entry_name(kernel->handle, &mangled));

    _Atomic(rk_kernel_info *) *bucket = &table[(uintptr_t)kernel->handle % BUCKETS];
    *info = find(*bucket, kernel, mangled, device->arch);
    if (*info && ((*info)->met & bit_of(device)))
        return RK_OK;

    const bool risky = rk_loading_is_risky(device);
    const bool cold = risky && !rk_entry_is_loaded(kernel->handle, mangled);
    pthread_mutex_lock(&table_lock);
    rk_status status = RK_OK;
    *info = find(*bucket, kernel, mangled, device->arch);
    if (!*info) {
        status = create(kernel, mangled, device->arch, info);
        if (status == RK_OK) {
            (*info)->loads_rarely = risky;
            (*info)->next = *bucket;
            *bucket = *info;
        }
    }
    if (status == RK_OK) {
        (*info)->cold |= cold ? bit_of(device) : 0;
        (*info)->met |= bit_of(device);
    }
    pthread_mutex_unlock(&table_lock);
    return status;
}

rk_status rk_kernel_info_of_builtin(const rk_device *device, rk_builtin builtin,
                                    rk_kernel_info **info)
{
    static atomic_bool adopted[2];
    const bool is_mover = builtin == RK_BUILTIN_SHADOW_MOVE;
    const void *image = is_mover ? rk_mover_image : rk_kernels_image;
    if (!adopted[is_mover]) {
        pthread_mutex_lock(&table_lock);
        adopted[is_mover] =
            adopted[is_mover] || rk_catalog_adopt(image, rk_fatbin_size(image, SIZE_MAX));
        pthread_mutex_unlock(&table_lock);
    }
    if (!adopted[is_mover])
        return rk_fail(RK_ERR_NOMEM, "no memory to read the library's own kernels");
    const rk_kernel kernel = {.handle = device->builtins[builtin]->handle, .stub = image};
    return rk_kernel_info_get(device, &kernel, info);
}

const rk_kernel_traits *rk_kernel_info_traits(const rk_kernel_info *info)
{
    return info->traits;
}

static rk_status get_finder(rk_kernel_info *info, rk_extent_finder **finder)
{
    const rk_kernel_traits *traits = info->traits;
    *finder = info->finder;
    if (*finder || !traits || !traits->ptx || traits->features == RK_USES_ANYTHING)
        return RK_OK;
    rk_extent_finder *fresh = rk_extent_finder_create(traits->ptx, info->mangled);
    if (!fresh)
        return rk_fail(RK_ERR_NOMEM, "no memory to analyse the kernel's addresses");
    if (atomic_compare_exchange_strong(&info->finder, finder, fresh))
        *finder = fresh;
    else
        rk_extent_finder_destroy(fresh);
    return RK_OK;
}

rk_status rk_kernel_info_extents(rk_kernel_info *info, const rk_invocation *invocation,
                                 const rk_extent_finder **finder, rk_extents *extents)
{
    rk_extent_finder *own = NULL;
    RK_TRY(get_finder(info, &own));
    *finder = own;
    extents->count = extents->key = extents->movable = 0;
    extents->writes_elsewhere = false;
    return own ? rk_extents_find(own, info->entry, invocation, extents) : RK_OK;
}

void rk_kernel_info_forget(void)
{
    for (size_t i = 0; i < BUCKETS; i++) {
        while (table[i]) {
            rk_kernel_info *info = table[i];
            table[i] = info->next;
            info->next = forgotten;
            forgotten = info;
        }
    }
    for (rk_kernel_info *info = forgotten; info; info = info->next)
        rk_variants_retire(&info->variants);
    while (forgotten && pins == 0) {
        rk_kernel_info *info = forgotten;
        forgotten = info->next;
        rk_extent_finder_destroy(info->finder);
        rk_traits_free(info->traits);
        free(info->entry);
        free(info);
    }
}

void rk_kernel_info_pin(void)
{
    pins++;
}

void rk_kernel_info_unpin(void)
{
    pins--;
}
