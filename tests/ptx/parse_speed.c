/* parse-speed FILE...: how fast the PTX in each file is parsed and freed, in processor time. */
#include "ptx/fatbin.h"
#include "ptx/mapped_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    RUNS = 9,
    BYTES_PER_RUN = 10 * 1000 * 1000,
};

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool measure(const char *path, const rk_fatbin_entry *entry, rk_ptx_error *error)
{
    size_t size = 0;
    char *text = rk_fatbin_text(entry, &size, error);
    double speeds[RUNS + 1]; /* the first warms up */
    bool parsed = text;
    for (int run = 0; parsed && run <= RUNS; run++) {
        size_t bytes = 0;
        clock_t start = clock();
        for (; parsed && bytes < BYTES_PER_RUN; bytes += size) {
            rk_ptx_module *module = rk_ptx_parse(text, size, error);
            parsed = module;
            rk_ptx_free(module);
        }
        speeds[run] = (double)bytes / 1e6 * CLOCKS_PER_SEC / (double)(clock() - start);
    }
    free(text);
    if (parsed) {
        qsort(speeds + 1, RUNS, sizeof *speeds, by_value);
        printf("%s: %.2f MB, median %.0f MB/s (%.0f to %.0f in %d runs)\n", path,
               (double)size / 1e6, speeds[1 + RUNS / 2], speeds[1], speeds[RUNS], RUNS);
    }
    return parsed;
}

static bool measure_largest(const char *path, rk_ptx_error *error)
{
    rk_mapped_file file;
    rk_fatbin_list list = {0};
    if (!rk_file_map(path, &file, error))
        return false;
    bool measured = rk_fatbin_scan(file.data, file.size, &list, error) && list.count;
    const rk_fatbin_entry *largest = list.entries;
    for (size_t i = 1; i < list.count; i++)
        if (list.entries[i].plain_size > largest->plain_size)
            largest = &list.entries[i];
    measured = measured && measure(path, largest, error);
    rk_fatbin_list_release(&list);
    rk_file_unmap(&file);
    return measured;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        rk_ptx_error error = {.message = "no PTX"};
        if (!measure_largest(argv[i], &error)) {
            fprintf(stderr, "%s: %s\n", argv[i], error.message);
            return 1;
        }
    }
    return argc < 2;
}
