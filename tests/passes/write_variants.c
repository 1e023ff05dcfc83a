/* write-variants FILE DIRECTORY: for the Nth kernel with PTX in FILE, writes N.ptx and, for each
 * kind of request that is not refused, N.KIND.ptx. Kernels that take an rk_ske are left out. */
#include "ptx/extract.h"
#include "ptx/fatbin.h"
#include "ptx/mapped_file.h"
#include "variant_text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *kind;
    rk_ske_request request;
} kinds[] = {
    {".xt3", {.replicas = 3, .threads = 1}},
    {".xt3-regrouped", {.replicas = 3, .threads = 1, .warps = RK_WARPS_REGROUPABLE}},
    {".yt2-mixed", {.replicas = 2, .threads = 1, .axis = 1, .warps = RK_WARPS_MIXED}},
    {".xb2-alone", {.replicas = 2, .alone = 1, .must_fit = 256}},
    {".yb3-fitted", {.replicas = 3, .axis = 1, .must_fit = 768}},
};

static void fail(const char *what, const char *why)
{
    fprintf(stderr, "write-variants: %s: %s\n", what, why);
    exit(1);
}

static void save(const char *directory, unsigned number, const char *kind, char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%u%s.ptx", directory, number, kind);
    FILE *file = fopen(path, "w");
    if (!text || !file || fputs(text, file) < 0 || fclose(file) != 0)
        fail(path, "cannot be written");
    free(text);
}

static void write_kernel(const char *directory, unsigned number, const rk_ptx_func *kernel)
{
    save(directory, number, "", rk_ptx_extract(kernel));
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        rk_ske_request request = kinds[i].request;
        for (uint32_t param = 0; param < kernel->param_count; param++)
            request.private_params |=
                kernel->params[param]->size >= 8 ? rk_ske_param_bit(param) : 0;
        rk_ske_findings findings;
        rk_ptx_error error;
        char *text = variant_text(kernel, &request, &findings, &error);
        if (text)
            save(directory, number, kinds[i].kind, text);
        else
            printf("refused %s%s: %s\n", kernel->name, kinds[i].kind, error.message);
    }
}

int main(int argc, char **argv)
{
    rk_ptx_error error;
    rk_mapped_file file;
    rk_fatbin_list list;
    if (argc != 3)
        fail("usage", "write-variants FILE DIRECTORY");
    if (!rk_file_map(argv[1], &file, &error) ||
        !rk_fatbin_scan(file.data, file.size, &list, &error))
        fail(argv[1], error.message);

    unsigned number = 0;
    for (size_t i = 0; i < list.count; i++) {
        rk_ptx_module *module = rk_fatbin_parse(&list.entries[i], &error);
        if (!module)
            fail(argv[1], error.message);
        for (uint32_t f = 0; f < module->func_count; f++) {
            const rk_ptx_func *func = module->funcs[f];
            if (func->is_kernel && func->has_body && !strstr(func->name, "rk_ske"))
                write_kernel(argv[2], number++, func);
        }
        rk_ptx_free(module);
    }
    rk_fatbin_list_release(&list);
    rk_file_unmap(&file);
    return 0;
}
