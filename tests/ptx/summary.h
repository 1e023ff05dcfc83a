/* What the tests of src/ptx share. */
#ifndef RK_TESTS_PTX_SUMMARY_H
#define RK_TESTS_PTX_SUMMARY_H

#include "ptx/ptx.h"

#define HEADER ".version 8.7\n.target sm_90\n.address_size 64\n"

/* These fail the test if they cannot do their job. */
rk_ptx_module *parse_ok(const char *text);
char *read_file(const char *path, size_t *size);

/* A kernel's provenance on one line, such as "0:w 1+8:r table:r indirect:w unsure:rwa printf":
 * parameter[+offset] and variable, each with its access, then features. The compiler's own tables
 * and strings are left out unless they are written. Valid until the next call. */
const char *summary_of(const rk_ptx_module *module, const char *kernel);

#endif
