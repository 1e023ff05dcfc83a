/* The report of `rk analyze`. It is built as JSON, and the table is drawn from that. */
#ifndef RK_CLI_ANALYSIS_H
#define RK_CLI_ANALYSIS_H

#include "ptx/provenance.h"

#include <jansson.h>
#include <stdio.h>

#define RK_ANALYSIS_VERSION 1

/* One element of "kernels"; NULL if memory ran out. */
json_t *rk_analysis_of_kernel(const rk_ptx_func *kernel, const char *plain_name,
                              size_t module_number, const rk_ptx_provenance *found);

void rk_analysis_print_table(const json_t *kernels, FILE *out);

#endif
