/* Turns a kernel's provenance into JSON, and that into a table. */
#include "cli/analysis.h"

#include "base/demangle.h"
#include "report/json_text.h"

#include <stdlib.h>
#include <string.h>

/* Indexed by bit, or by rk_ptx_param_kind. */
static const char *const access_names[] = {"read", "write", "atomic"};
static const char *const feature_names[] = {
    "float-atomics", "atomics",  "clock",    "printf",   "heap",       "child-launch",
    "surface-write", "textures", "warp-ops", "clusters", "block-wait", "block-vote",
};
static const char *const kind_names[] = {"unknown", "integer", "float", "address"};

_Static_assert(RK_PTX_ANY_FEATURE + 1 == 1 << sizeof feature_names / sizeof *feature_names,
               "a feature has no name");

static json_t *names_of(unsigned bits, const char *const *names)
{
    json_t *list = json_array();
    for (; bits; bits &= bits - 1)
        list = rk_json_with(list, json_string(names[__builtin_ctz(bits)]));
    return list;
}

static json_t *params_of(const rk_ptx_func *kernel, const rk_ptx_provenance *found)
{
    json_t *params = json_array();
    size_t next = 0;
    for (uint32_t i = 0; i < kernel->param_count; i++) {
        json_t *words = json_array();
        for (; next < found->word_count && found->words[next].param == i; next++)
            words = rk_json_with(
                words, json_pack("{sIso}", "offset", (json_int_t)found->words[next].offset,
                                 "access", names_of(found->words[next].access, access_names)));
        params =
            rk_json_with(params, json_pack("{sIssso}", "size", (json_int_t)kernel->params[i]->size,
                                           "kind", kind_names[found->params[i]], "words", words));
    }
    return params;
}

static json_t *variables_of(const rk_ptx_provenance *found)
{
    json_t *variables = json_array();
    for (size_t i = 0; i < found->var_count; i++) {
        const rk_ptx_var *var = found->vars[i].var;
        char *name = rk_demangle(var->name);
        variables =
            rk_json_with(variables, json_pack("{ssssssso}", "name", name, "symbol", var->name,
                                              "space", rk_ptx_space_name(var->space), "access",
                                              names_of(found->vars[i].access, access_names)));
        free(name);
    }
    return variables;
}

json_t *rk_analysis_of_kernel(const rk_ptx_func *kernel, const char *plain_name,
                              size_t module_number, const rk_ptx_provenance *found)
{
    return json_pack("{ss ss sI si so so so so ss? so}", "name", plain_name, "symbol", kernel->name,
                     "module", (json_int_t)module_number, "arch", (int)kernel->module->arch,
                     "params", params_of(kernel, found), "variables", variables_of(found),
                     "indirect", names_of(found->indirect, access_names), "unsure",
                     names_of(found->unsure, access_names), "unsure_reason",
                     found->unsure ? found->doubt : NULL, "features",
                     names_of(found->features, feature_names));
}

static long long number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* Ends the line. */
static void print_names(const json_t *names, FILE *out)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        fprintf(out, "%s%s", i ? ", " : "", json_string_value(json_array_get(names, i)));
    fputs(json_array_size(names) ? "\n" : "-\n", out);
}

static void print_row(const char *what, const char *kind, const json_t *names, FILE *out)
{
    fprintf(out, "  %-23s %-9s ", what, kind);
    print_names(names, out);
}

static void print_param(size_t index, const json_t *param, FILE *out)
{
    char what[64];
    const json_t *words = json_object_get(param, "words");
    const char *kind = strcmp(rk_json_text_at(param, "kind"), "unknown") == 0
                           ? "-"
                           : rk_json_text_at(param, "kind");
    snprintf(what, sizeof what, "parameter %zu", index);
    if (!json_array_size(words))
        print_row(what, kind, NULL, out);
    for (size_t i = 0; i < json_array_size(words); i++) {
        const json_t *word = json_array_get(words, i);
        if (number_at(param, "size") > 8)
            snprintf(what, sizeof what, "parameter %zu, byte %lld", index,
                     number_at(word, "offset"));
        print_row(what, kind, json_object_get(word, "access"), out);
    }
}

static void print_kernel(const json_t *kernel, FILE *out)
{
    fprintf(out, "%s  [module %lld, compute_%lld]\n", rk_json_text_at(kernel, "name"),
            number_at(kernel, "module"), number_at(kernel, "arch"));
    const json_t *params = json_object_get(kernel, "params");
    for (size_t i = 0; i < json_array_size(params); i++)
        print_param(i, json_array_get(params, i), out);
    const json_t *variables = json_object_get(kernel, "variables");
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const json_t *variable = json_array_get(variables, i);
        print_row(rk_json_text_at(variable, "name"), rk_json_text_at(variable, "space"),
                  json_object_get(variable, "access"), out);
    }

    if (json_array_size(json_object_get(kernel, "indirect")))
        print_row("loaded addresses", "indirect", json_object_get(kernel, "indirect"), out);
    if (json_array_size(json_object_get(kernel, "unsure"))) {
        print_row("any memory", "unsure", json_object_get(kernel, "unsure"), out);
        fprintf(out, "    %s\n", rk_json_text_at(kernel, "unsure_reason"));
    }
    if (json_array_size(json_object_get(kernel, "features"))) {
        fputs("  may use: ", out);
        print_names(json_object_get(kernel, "features"), out);
    }
}

void rk_analysis_print_table(const json_t *kernels, FILE *out)
{
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        fputs(i ? "\n" : "", out);
        print_kernel(json_array_get(kernels, i), out);
    }
}
