/* Finds a launched kernel's PTX, and keeps the variants that are made from it. The library's
 * entries may be freed between two units without notice, so a kernel is known by handle and text.
 */
#include "preload/inject/instrumented.h"

#include "base/demangle.h"
#include "module/catalog.h"
#include "module/variant.h"
#include "preload/inject/session.h"
#include "ptx/fatbin.h"

#include <stdlib.h>
#include <string.h>

extern const unsigned long long rk_kernels_image[];

typedef struct source {
    struct source *next;
    cudaKernel_t handle; /* NULL once it is forgotten */
    char *name, *symbol;
    rk_kernel_traits *traits; /* only its text is used */
    rk_variants variants;
} source;

static const rk_rewrite rewrite = {.run = rk_pass_inject,
                                   .request_size = sizeof(rk_inject_request),
                                   .release = rk_inject_release,
                                   .findings_size = sizeof(rk_inject_findings)};
static source *sources;

static bool is_builtin(const rk_device *device, const rk_entry *entry)
{
    for (size_t i = 0; i < RK_BUILTINS; i++) {
        if (device->builtins[i] == entry)
            return true;
    }
    return false;
}

static rk_status read_builtin(const rk_device *device, source *kernel)
{
    static bool adopted;
    char why[RK_MESSAGE_SIZE] = "no memory";
    adopted =
        adopted || rk_catalog_adopt(rk_kernels_image, rk_fatbin_size(rk_kernels_image, SIZE_MAX));
    if (adopted)
        kernel->traits =
            rk_traits_load(rk_kernels_image, kernel->symbol, device->arch, why, sizeof why);
    return kernel->traits ? RK_OK : rk_fail(RK_ERR_UNSUPPORTED, "%s", why);
}

static rk_status read_source(const rk_device *device, const rk_entry *entry, const char *symbol,
                             source *kernel)
{
    kernel->handle = entry->handle;
    kernel->symbol = strdup(symbol);
    kernel->name = rk_demangle(symbol);
    if (!kernel->symbol || !kernel->name)
        return rk_fail(RK_ERR_NOMEM, "no memory for its name");
    if (is_builtin(device, entry))
        return read_builtin(device, kernel);
    if (!entry->ptx)
        return rk_fail(RK_ERR_UNSUPPORTED, "its PTX cannot be had");
    kernel->traits = calloc(1, sizeof *kernel->traits);
    if (kernel->traits)
        kernel->traits->ptx = strdup(entry->ptx);
    return kernel->traits && kernel->traits->ptx ? RK_OK
                                                 : rk_fail(RK_ERR_NOMEM, "no memory for its PTX");
}

static rk_status find_source(const rk_device *device, const rk_entry *entry, const char *symbol,
                             source **out)
{
    for (*out = sources; *out; *out = (*out)->next) {
        if ((*out)->handle == entry->handle && strcmp((*out)->symbol, symbol) == 0 &&
            (!entry->ptx || strcmp((*out)->traits->ptx, entry->ptx) == 0))
            return RK_OK;
    }
    source *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return rk_fail(RK_ERR_NOMEM, "no memory for a kernel");
    const rk_status status = read_source(device, entry, symbol, kernel);
    if (status != RK_OK) {
        rk_traits_free(kernel->traits);
        free(kernel->name);
        free(kernel->symbol);
        free(kernel);
        return status;
    }
    kernel->next = sources;
    *out = sources = kernel;
    return RK_OK;
}

static rk_status make(const rk_device *device, const rk_command *command, const char *symbol,
                      bool spared, rk_instrumented *out)
{
    enum {
        THREADS_STEP = 256 /* blocks of about one size share a form */
    };
    const dim3 block = command->shape.block;
    const unsigned threads = block.x * block.y * block.z;
    const rk_job *job = rk_session_job();
    const rk_inject_request request = {.model = spared ? RK_INJECT_BIT : job->model,
                                       .group = spared ? RK_INJECT_ALL : job->group,
                                       .spared = spared,
                                       .threads = (uint32_t)rk_round_up(threads, THREADS_STEP)};
    source *kernel = NULL;
    rk_variant *variant = NULL;
    RK_TRY(find_source(device, command->entry, symbol, &kernel));
    const rk_original original = {device, command->entry, kernel->traits,
                                  .variants = &kernel->variants};
    RK_TRY(rk_variant_get(&original, &rewrite, &request, &variant));
    RK_TRY(rk_compiled_allow_shared(variant->loaded, command->shape.shared_bytes));
    *out =
        (rk_instrumented){variant->loaded->entry, variant->findings, kernel->name, kernel->symbol};
    return RK_OK;
}

rk_status rk_instrumented_get(const rk_device *device, const rk_command *command, bool spared,
                              rk_instrumented *out)
{
    const char *symbol = NULL;
    RK_TRY(rk_entry_name(command->entry->handle, &symbol));
    const rk_status status = make(device, command, symbol, spared, out);
    if (status == RK_OK)
        return RK_OK;
    return rk_fail(status, "%s cannot be instrumented: %s", symbol, rk_last_error());
}

void rk_instrumented_forget(void)
{
    for (source *kernel = sources; kernel; kernel = kernel->next)
        kernel->handle = NULL;
}
