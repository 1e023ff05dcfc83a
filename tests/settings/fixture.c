/* A scratch directory, a clean environment and a record of messages for each test. */
#include "fixture.h"

#include <ftw.h>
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

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *where)
{
    (void)file;
    (void)type;
    (void)where;
    return remove(path);
}

void fixture_leave(void)
{
    (void)nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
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
