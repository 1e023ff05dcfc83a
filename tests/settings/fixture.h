/* What the tests of settings and telemetry share. Criterion gives each test a process, so each
 * reads the environment afresh. */
#ifndef RK_TESTS_SETTINGS_FIXTURE_H
#define RK_TESTS_SETTINGS_FIXTURE_H

#include <criterion/criterion.h>
#include <string.h>

/* Enter an empty directory, clear the environment, and collect messages. */
void fixture_enter(void);
void fixture_leave(void);

/* Every message so far, a line each, after its level's number. */
const char *fixture_messages(void);

void fixture_write(const char *path, const char *text);

#define assert_contains(text, part) \
    cr_assert_not_null(strstr((text), (part)), "'%s' lacks '%s'", (text), (part))

#endif
