/* libFuzzer target: any text is refused with a position, or else prints to a fixed point and can be
 * analysed. */
#include "ptx/cfg.h"
#include "ptx/provenance.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void analyse(const rk_ptx_func *func)
{
    rk_ptx_error error;
    rk_arena arena = {0};
    rk_ptx_cfg cfg;
    if (rk_ptx_build_cfg(func, &arena, &cfg, &error))
        rk_ptx_find_liveness(&cfg, &arena, &error);
    rk_arena_release(&arena);

    rk_ptx_provenance found;
    if (rk_ptx_trace(func, &found, &error))
        rk_ptx_provenance_release(&found);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rk_ptx_error error = {0};
    rk_ptx_module *module = rk_ptx_parse((const char *)data, size, &error);
    if (!module) {
        if (!error.line || !error.column)
            abort();
        return 0;
    }
    for (uint32_t i = 0; i < module->func_count; i++)
        analyse(module->funcs[i]);

    char *once = rk_ptx_print(module, &size);
    rk_ptx_module *again = rk_ptx_parse(once, size, &error);
    char *twice = again ? rk_ptx_print(again, NULL) : NULL;
    if (!twice || strcmp(once, twice) != 0)
        abort();
    free(twice);
    free(once);
    rk_ptx_free(again);
    rk_ptx_free(module);
    return 0;
}
