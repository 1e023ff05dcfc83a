/* Running a program under `rk run` as a user would, and reading the report. */
#ifndef RK_TESTS_RUN_FIXTURE_H
#define RK_TESTS_RUN_FIXTURE_H

#include <criterion/criterion.h>
#include <jansson.h>
#include <stdbool.h>

enum {
    CORRUPT = 90,
    NOTHING_CHECKED = 91
};

typedef struct outcome {
    int status; /* or minus the signal that ended it */
    char out[1 << 14], err[1 << 15];
    json_t *report; /* NULL if none was written */
} outcome;

/* Whether this suite was started on the emulator, which its commands then inherit. */
bool emulated(void);

/* Runs a shell command in an empty directory. "$RK" is rk, "$BUILD" and "$SOURCE" are the trees,
 * this directory's programs are on PATH, and `run` is rk run with a report. Lasts until the next
 * call. */
const outcome *shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

json_int_t count(const json_t *object, const char *key);
const char *text(const json_t *object, const char *key);

/* Over all kernels, the launches skipped for that reason. */
json_int_t skipped_for(const outcome *o, const char *reason);

/* Runs a command, which must end with `status`, raise no alarm, and have `checked` launches checked
 * and `skipped` skipped, all for `reason`. */
__attribute__((returns_nonnull)) const outcome *expect(const char *command, int status, int checked,
                                                       int skipped, const char *reason);

#endif
