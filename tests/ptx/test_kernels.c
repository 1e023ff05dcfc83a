/* The provenance of compiled kernels, against the comments in their sources. */
#include "summary.h"

#include "ptx/provenance.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static rk_ptx_module *load(const char *source, const char *build)
{
    char path[4096];
    snprintf(path, sizeof path, BUILD_DIR "/%s-%s.ptx", source, build);
    char *text = read_file(path, NULL);
    rk_ptx_module *module = parse_ok(text);
    free(text);
    return module;
}

static const char *after(const char *line, const char *prefix)
{
    return strncmp(line, prefix, strlen(prefix)) == 0 ? line + strlen(prefix) : NULL;
}

static void check(const char *source, const char *build)
{
    char path[4096];
    snprintf(path, sizeof path, SOURCE_DIR "/kernels/%s.cu", source);
    char *text = read_file(path, NULL);
    rk_ptx_module *module = load(source, build);

    const char *expected = NULL;
    unsigned checked = 0;
    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (after(line, "// expect: "))
            expected = after(line, "// expect: ");
        if (after(line, "// with -G: ") && strcmp(build, "debug") == 0)
            expected = after(line, "// with -G: ");
        if (!after(line, "KERNEL "))
            continue;
        char *name = line + strlen("KERNEL ");
        if (after(name, "__"))
            name = strchr(name, ')') + 2;
        name[strcspn(name, "(")] = '\0';
        cr_assert_not_null(expected, "nothing is expected of %s", name);
        const char *found = summary_of(module, name);
        cr_expect_str_eq(found, expected, "%s (%s): found '%s', expected '%s'", name, build, found,
                         expected);
        expected = NULL;
        checked++;
    }

    unsigned kernels = 0;
    for (uint32_t i = 0; i < module->func_count; i++)
        kernels += module->funcs[i]->is_kernel;
    cr_expect_eq(checked, kernels);
    cr_expect_gt(checked, 0);
    rk_ptx_free(module);
    free(text);
}

/* For compute_100 nvcc uses a newer compiler, which writes quite different PTX. */
static const char *const builds[] = {"90", "100", "debug"};

Test(kernels, accesses_are_traced_to_their_origin)
{
    for (size_t i = 0; i < sizeof builds / sizeof *builds; i++)
        check("pointers", builds[i]);
}

Test(kernels, features_are_found_and_none_invented)
{
    for (size_t i = 0; i < sizeof builds / sizeof *builds; i++)
        check("features", builds[i]);
}

Test(kernels, a_parameter_is_never_given_the_wrong_kind)
{
    static const struct {
        rk_ptx_param_kind kind;
        bool may_be_unknown;
    } truth[] = {
        {RK_PTX_PARAM_ADDRESS, false}, {RK_PTX_PARAM_FLOAT, false},   {RK_PTX_PARAM_FLOAT, false},
        {RK_PTX_PARAM_INTEGER, false}, {RK_PTX_PARAM_INTEGER, false}, {RK_PTX_PARAM_ADDRESS, true},
        {RK_PTX_PARAM_UNKNOWN, true},  {RK_PTX_PARAM_INTEGER, true},
    };
    for (size_t i = 0; i < sizeof builds / sizeof *builds; i++) {
        rk_ptx_module *module = load("features", builds[i]);
        rk_ptx_error error;
        rk_ptx_provenance found;
        cr_assert(rk_ptx_trace(rk_ptx_find_func(module, "kinds"), &found, &error));
        for (size_t j = 0; j < sizeof truth / sizeof *truth; j++)
            cr_expect(found.params[j] == truth[j].kind ||
                          (truth[j].may_be_unknown && !found.params[j]),
                      "parameter %zu (%s) has kind %d", j, builds[i], found.params[j]);
        rk_ptx_provenance_release(&found);
        rk_ptx_free(module);
    }
}
