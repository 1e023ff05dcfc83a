/* Starts commands through the shell, and keeps what they print. */
#include "run.h"

#include <criterion/criterion.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

const run *run_shell(const char *format, ...)
{
    static run r;
    char command[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(command, sizeof command, format, args);
    va_end(args);

    cr_assert_eq(setenv("RK", RK_EXE, 1), 0);
    /* NOLINTNEXTLINE(bugprone-command-processor,cert-env33-c): the commands are the tests' own. */
    FILE *pipe = popen(command, "r");
    cr_assert_not_null(pipe);
    r.output[fread(r.output, 1, sizeof r.output - 1, pipe)] = '\0';
    const int status = pclose(pipe);
    cr_assert(WIFEXITED(status), "%s did not exit", command);
    r.status = WEXITSTATUS(status);
    json_decref(r.json);
    r.json = json_loads(r.output, 0, NULL);
    return &r;
}

void expect_text(int status, const char *text, const char *command)
{
    const run *r = run_shell("{ %s; } 2>&1", command);
    cr_expect(r->status == status && strstr(r->output, text),
              "%s: wanted status %d and \"%s\", got %d and:\n%s", command, status, text, r->status,
              r->output);
}

json_t *device_of(const run *r, size_t nth)
{
    json_t *device = json_array_get(json_object_get(r->json, "devices"), nth);
    cr_assert_not_null(device, "no device %zu in:\n%s", nth, r->output);
    return device;
}

json_int_t number_in(const json_t *object, const char *key)
{
    cr_assert(json_is_integer(json_object_get(object, key)), "no number '%s'", key);
    return json_integer_value(json_object_get(object, key));
}

const char *text_in(const json_t *object, const char *key)
{
    cr_assert(json_is_string(json_object_get(object, key)), "no text '%s'", key);
    return json_string_value(json_object_get(object, key));
}
