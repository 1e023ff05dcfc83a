/* A scratch directory, a clean environment and a record of messages for each test. */
#include "fixture.h"

#include <dirent.h>
#include <redundancy/status.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char directory[] = "/tmp/rk-settings-XXXXXX";
static char messages[1 << 14];

static void collect(void *user, rk_log_level level, const char *message)
{
    cr_assert_eq(user, messages);
    const size_t used = strlen(messages);
    (void)snprintf(messages + used, sizeof messages - used, "%d %s\n", (int)level, message);
}

void fixture_enter(void)
{
    cr_assert_not_null(mkdtemp(directory));
    cr_assert_eq(chdir(directory), 0);
    cr_assert_eq(clearenv(), 0);
    rk_set_log_callback(collect, messages);
}

void fixture_leave(void)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
        (void)unlinkat(dirfd(listing), entry->d_name, 0);
    (void)closedir(listing);
    (void)rmdir(directory);
}

const char *fixture_messages(void)
{
    return messages;
}

void fixture_write(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    cr_assert_not_null(file);
    const int written = fputs(text, file);
    const int closed = fclose(file);
    cr_assert(written >= 0 && closed == 0);
}
