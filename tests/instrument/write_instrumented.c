/* write-instrumented FILE DIRECTORY MODEL...: for the Nth kernel with PTX in FILE, writes
 * N.MODEL.ptx. A refusal is an error. */
#include "instrumented.h"
#include "ptx/extract.h"
#include "ptx/fatbin.h"
#include "ptx/mapped_file.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void fail(const char *what, const char *why)
{
    fprintf(stderr, "write-instrumented: %s: %s\n", what, why);
    exit(1);
}

static rk_inject_model model_named(const char *name)
{
    rk_inject_model model = 0;
    while (model < RK_INJECT_MODEL_COUNT && strcmp(rk_inject_model_name(model), name) != 0)
        model++;
    if (model == RK_INJECT_MODEL_COUNT)
        fail(name, "there is no such model");
    return model;
}

static void write_kernel(const char *directory, unsigned number, const rk_ptx_func *kernel,
                         const char *model)
{
    rk_inject_findings findings;
    rk_ptx_error error = {0};
    char *source = rk_ptx_extract(kernel);
    if (!source)
        fail(kernel->name, "no memory");
    char *text = instrumented_text(
        source, kernel->name, (rk_inject_request){.model = model_named(model)}, &findings, &error);
    if (!text)
        fail(kernel->name, error.message);

    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%u.%s.ptx", directory, number, model);
    FILE *file = fopen(path, "w");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0)
        fail(path, "cannot be written");
    rk_inject_release(&findings);
    free(text);
    free(source);
}

int main(int argc, char **argv)
{
    rk_ptx_error error;
    rk_mapped_file file;
    rk_fatbin_list list;
    if (argc < 4)
        fail("usage", "write-instrumented FILE DIRECTORY MODEL...");
    if (!rk_file_map(argv[1], &file, &error) ||
        !rk_fatbin_scan(file.data, file.size, &list, &error))
        fail(argv[1], error.message);

    unsigned number = 0;
    for (size_t i = 0; i < list.count; i++) {
        rk_ptx_module *module = rk_fatbin_parse(&list.entries[i], &error);
        if (!module)
            fail(argv[1], error.message);
        for (uint32_t f = 0; f < module->func_count; f++) {
            if (!module->funcs[f]->is_kernel || !module->funcs[f]->has_body)
                continue;
            for (int model = 3; model < argc; model++)
                write_kernel(argv[2], number, module->funcs[f], argv[model]);
            number++;
        }
        rk_ptx_free(module);
    }
    rk_fatbin_list_release(&list);
    rk_file_unmap(&file);
    return 0;
}
