/* Parses a kernel's PTX, rewrites it, binds it and prints it. */
#include "module/rewrite.h"

#include "base/log.h"
#include "ptx/extract.h"
#include "ptx/passes/bind.h"

#include <string.h>

typedef struct finder {
    const rk_entry *original;
    rk_status status;
} finder;

static bool find_variable(void *user, const rk_ptx_var *var, uint64_t *address)
{
    finder *f = user;
    if (var->managed) {
        f->status = rk_entry_managed(f->original, var->name, address);
    } else {
        size_t size = 0;
        f->status = rk_entry_global(f->original, var->name, address, &size);
        *address = size ? *address : 0;
    }
    return f->status == RK_OK;
}

static rk_status run_passes(rk_pass *pass, const rk_original *original, rk_variant *variant,
                            char **ptx)
{
    finder f = {original->entry, RK_OK};
    const bool passed = variant->rewrite->run(pass, variant->request, variant->findings) &&
                        rk_pass_fit_block(pass, original->fit.threads, original->fit.alone) &&
                        rk_pass_bind(pass, find_variable, &f);
    RK_TRY(f.status);
    if (!passed && !pass->out_of_memory)
        return rk_fail(RK_ERR_UNSUPPORTED, "%s", pass->error.message);
    variant->has_checks = pass->has_checks;
    *ptx = pass->out_of_memory ? NULL : rk_ptx_extract(pass->kernel);
    return *ptx ? RK_OK : rk_fail(RK_ERR_NOMEM, "no memory to rewrite the kernel");
}

rk_status rk_rewrite_kernel(const rk_original *original, const char *source, const char *name,
                            rk_variant *variant, char **ptx, size_t *param_count)
{
    rk_pass pass = {0};
    rk_ptx_module *module = rk_ptx_parse(source, strlen(source), &pass.error);
    /* The library printed this text itself, so only memory can be lacking. */
    if (!module)
        return rk_fail(RK_ERR_NOMEM, "cannot read the kernel's PTX again: %s", pass.error.message);
    pass.kernel = rk_ptx_find_func(module, name);
    const rk_status status =
        pass.kernel ? run_passes(&pass, original, variant, ptx)
                    : rk_fail(RK_ERR_UNSUPPORTED, "its PTX has no kernel called %s", name);
    if (status == RK_OK)
        *param_count = pass.kernel->param_count;
    rk_ptx_free(module);
    return status;
}
