#include "checked_text.h"

#include "ptx/extract.h"
#include "ptx/passes/duplicate.h"

#include <stdlib.h>
#include <string.h>

const weaving weavings[] = {
    {"integer", {.integers = 1}, false},
    {"float", {.floats = 1}, false},
    {"load", {.loads = 1}, false},
    {"arithmetic", {.integers = 1, .floats = 1}, false},
    {"instruction", {.integers = 1, .floats = 1, .loads = 1}, false},
    {"contained", {.integers = 1, .floats = 1, .loads = 1, .contain = 1}, false},
    {"register-0", {.registers = 1}, false},
    {"register-32", {.registers = 1, .live_over = 32}, false},
    {"control-flow", {.control_flow = 1}, false},
    {"everything",
     {.integers = 1, .floats = 1, .loads = 1, .registers = 1, .control_flow = 1, .live_over = 8},
     false},
    {"vote", {0}, true},
    {NULL, {0}, false},
};

const weaving *weaving_named(const char *name)
{
    for (const weaving *how = weavings; how->name; how++)
        if (strcmp(how->name, name) == 0)
            return how;
    abort();
}

static bool weave(rk_pass *pass, const weaving *how)
{
    static const rk_duplication three = {
        .kinds = RK_REPEAT_ALL, .copies = 3, .alarm = RK_SIGNAL_REPLICA};
    rk_checks_findings findings;
    rk_weaver weaver;
    if (!how->votes)
        return rk_pass_checks(pass, &how->request, &findings);
    return rk_weave_begin(pass, 0, &weaver) && rk_pass_duplicate(&weaver, &three) &&
           rk_weave_end(&weaver);
}

char *checked_text(const char *ptx, const char *kernel, const weaving *how, rk_ptx_error *error)
{
    rk_ptx_module *module = rk_ptx_parse(ptx, strlen(ptx), error);
    if (!module)
        return NULL;
    rk_pass pass = {.kernel = rk_ptx_find_func(module, kernel)};
    char *text = weave(&pass, how) ? rk_ptx_extract(pass.kernel) : NULL;
    *error = pass.error;
    rk_ptx_free(module);
    return text;
}
