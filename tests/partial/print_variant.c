/* print-variant FILE KERNEL COPIES some|all: prints the PTX of the kernel in FILE whose name holds
 * KERNEL, with some or all warps of its blocks of 16 x 16 threads protected. With 0 copies it is
 * left as it is. */
#include "ptx/extract.h"
#include "ptx/fatbin.h"
#include "ptx/mapped_file.h"
#include "ptx/passes/partial.h"
#include "ptx/passes/pass.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void fail(const char *why)
{
    fprintf(stderr, "print-variant: %s\n", why);
    exit(1);
}

static void print(rk_ptx_func *kernel, const rk_partial_request *request)
{
    char *alone = rk_ptx_extract(kernel);
    rk_pass pass = {0};
    rk_ptx_module *module = alone ? rk_ptx_parse(alone, strlen(alone), &pass.error) : NULL;
    free(alone);
    pass.kernel = module ? rk_ptx_find_func(module, kernel->name) : NULL;
    if (!pass.kernel || (request->copies && !rk_pass_partial(&pass, request, NULL)))
        fail(pass.error.message);
    char *text = rk_ptx_extract(pass.kernel);
    if (!text || fputs(text, stdout) < 0)
        fail("cannot print the kernel");
    free(text);
    rk_ptx_free(module);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        fail("usage: print-variant FILE KERNEL COPIES some|all");
    rk_partial_request request = {.copies = (uint32_t)strtoul(argv[3], NULL, 10),
                                  .block = {16, 16, 1}};
    if (strcmp(argv[4], "some") == 0) {
        request.guided = request.has_rows = request.has_orders = true;
        for (int box = 0; box < RK_BOXES; box++) {
            request.has_box[box] = box != RK_BOX_PLAIN;
            request.has_edge[box][RK_EDGE_RIGHT] = request.has_edge[box][RK_EDGE_BOTTOM] = true;
        }
    }
    rk_ptx_error error;
    rk_mapped_file file;
    rk_fatbin_list list;
    if (!rk_file_map(argv[1], &file, &error) ||
        !rk_fatbin_scan(file.data, file.size, &list, &error))
        fail(error.message);

    bool found = false;
    for (size_t i = 0; i < list.count && !found; i++) {
        rk_ptx_module *module = rk_fatbin_parse(&list.entries[i], &error);
        if (!module)
            fail(error.message);
        for (uint32_t f = 0; f < module->func_count && !found; f++) {
            found = module->funcs[f]->is_kernel && strstr(module->funcs[f]->name, argv[2]);
            if (found)
                print(module->funcs[f], &request);
        }
        rk_ptx_free(module);
    }
    rk_fatbin_list_release(&list);
    rk_file_unmap(&file);
    return !found;
}
