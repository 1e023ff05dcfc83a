/* Running `rk` as a user would, and reading its report. */
#ifndef RK_TESTS_SELFTEST_RUN_H
#define RK_TESTS_SELFTEST_RUN_H

#include <jansson.h>

typedef struct run {
    int status;
    char output[1 << 15];
    json_t *json; /* NULL unless the output is JSON */
} run;

/* Runs a shell command, in which "$RK" is the program. The result lasts until the next call. */
const run *run_shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Runs a command that must end with `status` and print `text`, on either stream. */
void expect_text(int status, const char *text, const char *command);

/* The report on the nth device that was tested. */
json_t *device_of(const run *r, size_t nth);

json_int_t number_in(const json_t *object, const char *key);
const char *text_in(const json_t *object, const char *key);

#endif
