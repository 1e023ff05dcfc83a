/* reprint FILE.ptx: prints the module, having checked that parsing and printing that again changes
 * nothing. */
#include "ptx/mapped_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *reprint(const char *text, size_t size, const char *what)
{
    rk_ptx_error error;
    rk_ptx_module *module = rk_ptx_parse(text, size, &error);
    if (!module)
        fprintf(stderr, "%s: %s\n", what, error.message);
    char *printed = module ? rk_ptx_print(module, NULL) : NULL;
    rk_ptx_free(module);
    return printed;
}

int main(int argc, char **argv)
{
    rk_ptx_error error = {.message = "name one file"};
    rk_mapped_file file;
    if (argc != 2 || !rk_file_map(argv[1], &file, &error)) {
        fprintf(stderr, "reprint: %s\n", error.message);
        return 2;
    }
    char *once = reprint(file.data, file.size, argv[1]);
    char *twice = once ? reprint(once, strlen(once), "the printed text") : NULL;
    bool is_fixed = twice && strcmp(once, twice) == 0;
    if (is_fixed)
        fputs(once, stdout);
    else
        fprintf(stderr, "%s: printing is no fixed point\n", argv[1]);
    free(twice);
    free(once);
    rk_file_unmap(&file);
    return !is_fixed;
}
