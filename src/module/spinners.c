/* Reads the device code of every loaded program and library, until some of it may spin. */
#include "module/spinners.h"

#include "base/text.h"
#include "module/image.h"
#include "ptx/extract.h"
#include "ptx/fatbin.h"
#include "ptx/provenance.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Bytes of PTX. Each bound keeps the reading shorter than one compilation. */
    MOST_SEARCHED = 16 << 20,
    MOST_ANALYSED = 1 << 20,
};

/* CUDA itself, this library's tools, and libraries whose kernels wait only for their own blocks. */
static const char *const harmless[] = {"libcuda.",   "libcudart.",   "libnvidia-",  "libredundancy",
                                       "libcublas.", "libcublasLt.", "libcudnn",    "libcufft.",
                                       "libcurand.", "libcusolver.", "libcusparse", "libcutensor.",
                                       "libnpp",     "libnvJitLink."};

static const char *const loaders[] = {"cuModuleLoad", "cuLibraryLoad", "cudaLibraryLoad",
                                      "nvrtcCreateProgram"};

/* Without one of these, no load in a loop sees a newer value. */
static const char *const fresh_reads[] = {
    ".volatile", ".acquire", ".relaxed", "atom.",     ".cv",
    ".cg",       "membar",   "fence",    "nanosleep", "barrier.cluster"};

typedef struct reading {
    unsigned arch;
    size_t searched, analysed;
} reading;

static bool is_harmless(const rk_image *image)
{
    const char *slash = strrchr(image->path, '/');
    const char *file = slash ? slash + 1 : image->path;
    for (size_t i = 0; i < RK_COUNT_OF(harmless); i++) {
        if (strncmp(file, harmless[i], strlen(harmless[i])) == 0)
            return true;
    }
    return false;
}

static bool can_load_code(const rk_image *image)
{
    for (size_t i = 0; i < RK_COUNT_OF(loaders); i++) {
        if (rk_image_has_name(image, loaders[i]))
            return true;
    }
    return false;
}

static bool reads_afresh(const char *ptx)
{
    for (size_t i = 0; i < RK_COUNT_OF(fresh_reads); i++) {
        if (strstr(ptx, fresh_reads[i]))
            return true;
    }
    return false;
}

/* Tracing takes many times as long as this. */
static bool kernel_reads_afresh(const rk_ptx_func *kernel)
{
    char *ptx = rk_ptx_extract(kernel);
    const bool reads = !ptx || reads_afresh(ptx);
    free(ptx);
    return reads;
}

/* A function that other files can call is traced with none of their kernels. */
static bool function_may_spin(const rk_ptx_func *function)
{
    if (!function->has_body || !function->is_kernel)
        return function->has_body && function->linkage == RK_LINK_VISIBLE;
    if (!kernel_reads_afresh(function))
        return false;
    rk_ptx_error ignored;
    rk_ptx_provenance found;
    if (!rk_ptx_trace(function, &found, &ignored))
        return true;
    const bool spins = found.features & RK_PTX_BLOCK_WAIT;
    rk_ptx_provenance_release(&found);
    return spins;
}

static bool text_may_spin(reading *r, const char *ptx, size_t size)
{
    if (!reads_afresh(ptx))
        return false;
    rk_ptx_error ignored;
    r->analysed += size;
    rk_ptx_module *module = r->analysed <= MOST_ANALYSED ? rk_ptx_parse(ptx, size, &ignored) : NULL;
    bool spins = !module;
    for (uint32_t i = 0; !spins && i < module->func_count; i++)
        spins = function_may_spin(module->funcs[i]);
    rk_ptx_free(module);
    return spins;
}

static bool cannot_spin(void *user, rk_image_fatbin fatbin)
{
    reading *r = user;
    rk_ptx_error ignored;
    rk_fatbin_list list;
    if (!rk_fatbin_scan(fatbin.data, fatbin.size, &list, &ignored))
        return false;
    const rk_fatbin_entry *entry = rk_fatbin_pick(&list, 0, r->arch);
    size_t size = 0;
    char *ptx =
        entry && r->searched <= MOST_SEARCHED ? rk_fatbin_text(entry, &size, &ignored) : NULL;
    r->searched += size;
    const bool spins =
        ptx ? text_may_spin(r, ptx, size)
            : list.count || rk_fatbin_code_may_have_functions(fatbin.data, fatbin.size);
    free(ptx);
    rk_fatbin_list_release(&list);
    return !spins;
}

static bool image_may_spin(void *user, const rk_image *image)
{
    return !is_harmless(image) &&
           (can_load_code(image) || !rk_image_each_fatbin(image, cannot_spin, user));
}

bool rk_process_may_spin(unsigned arch)
{
    static atomic_bool may_spin;
    static atomic_ullong loads_read;
    if (may_spin)
        return true;
    const unsigned long long loads = rk_images_loaded();
    if (loads != loads_read) {
        if (rk_images_any(image_may_spin, &(reading){.arch = arch}))
            may_spin = true;
        loads_read = loads;
    }
    return may_spin;
}
