/* Helpers for the tests of src/ptx. */
#include "summary.h"

#include "ptx/mapped_file.h"
#include "ptx/provenance.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

rk_ptx_module *parse_ok(const char *text)
{
    rk_ptx_error error;
    rk_ptx_module *module = rk_ptx_parse(text, strlen(text), &error);
    cr_assert_not_null(module, "%s", error.message);
    return module;
}

char *read_file(const char *path, size_t *size)
{
    rk_ptx_error error;
    rk_mapped_file file;
    cr_assert(rk_file_map(path, &file, &error), "%s: %s", path, error.message);
    char *copy = calloc(file.size + 1, 1);
    if (!copy)
        abort();
    memcpy(copy, file.data, file.size);
    if (size)
        *size = file.size;
    rk_file_unmap(&file);
    return copy;
}

static void put_access(FILE *out, unsigned access)
{
    fprintf(out, ":%s%s%s%s", access & RK_PTX_READ ? "r" : "", access & RK_PTX_WRITE ? "w" : "",
            access & RK_PTX_ATOMIC ? "a" : "", access ? "" : "-");
}

static void put_features(FILE *out, unsigned features)
{
    static const char *const names[] = {
        "float-atomics", "atomics",  "clock",    "printf",   "heap",       "child-launch",
        "surface-write", "textures", "warp-ops", "clusters", "block-wait", "block-vote",
    };
    if (features == RK_PTX_ANY_FEATURE) {
        fputs(" anything", out);
        return;
    }
    for (; features; features &= features - 1)
        fprintf(out, " %s", names[__builtin_ctz(features)]);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const rk_ptx_var_access *)a)->var->name,
                  ((const rk_ptx_var_access *)b)->var->name);
}

const char *summary_of(const rk_ptx_module *module, const char *kernel)
{
    const rk_ptx_func *func = rk_ptx_find_func(module, kernel);
    cr_assert_not_null(func, "no kernel %s", kernel);
    rk_ptx_error error;
    rk_ptx_provenance found;
    cr_assert(rk_ptx_trace(func, &found, &error), "%s", error.message);

    static char text[1024];
    memset(text, 0, sizeof text);
    FILE *out = fmemopen(text, sizeof text - 1, "w");
    for (size_t i = 0; i < found.word_count; i++) {
        fprintf(out, " %u", found.words[i].param);
        if (found.words[i].offset)
            fprintf(out, "+%u", found.words[i].offset);
        put_access(out, found.words[i].access);
    }
    qsort(found.vars, found.var_count, sizeof *found.vars, by_name);
    for (size_t i = 0; i < found.var_count; i++) {
        if (strchr("_$", found.vars[i].var->name[0]) && !(found.vars[i].access & RK_PTX_WRITE))
            continue;
        fprintf(out, " %s", found.vars[i].var->name);
        put_access(out, found.vars[i].access);
    }
    if (found.indirect) {
        fputs(" indirect", out);
        put_access(out, found.indirect);
    }
    if (found.unsure) {
        fputs(" unsure", out);
        put_access(out, found.unsure);
    }
    put_features(out, found.features);
    cr_assert_eq(fclose(out), 0);
    rk_ptx_provenance_release(&found);
    return text + 1;
}
