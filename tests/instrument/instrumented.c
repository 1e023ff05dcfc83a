#include "instrumented.h"

#include "ptx/extract.h"
#include "ptx/passes/pass.h"

#include <stdlib.h>
#include <string.h>

char *instrumented_text(const char *ptx, const char *kernel, rk_inject_request request,
                        rk_inject_findings *findings, rk_ptx_error *error)
{
    *findings = (rk_inject_findings){0};
    rk_ptx_module *module = rk_ptx_parse(ptx, strlen(ptx), error);
    if (!module)
        return NULL;
    rk_pass pass = {.kernel = rk_ptx_find_func(module, kernel)};
    if (!pass.kernel)
        abort();
    char *text = rk_pass_inject(&pass, &request, findings) ? rk_ptx_extract(pass.kernel) : NULL;
    *error = pass.error;
    rk_ptx_free(module);
    return text;
}
