/* Checks and writes the files that a command was asked for. */
#include "cli/output.h"

#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool conclude(FILE *file, bool written, const char *path)
{
    written = file && fclose(file) == 0 && written;
    if (!written)
        rk_cli_fail("cannot write %s: %s", path, strerror(errno));
    return written;
}

bool rk_cli_write_json(const json_t *report, const char *path)
{
    FILE *file = fopen(path, "we");
    return conclude(
        file, file && json_dumpf(report, file, JSON_INDENT(2)) == 0 && fputc('\n', file) != EOF,
        path);
}

bool rk_cli_write_text(const char *text, const char *path)
{
    FILE *file = fopen(path, "we");
    return conclude(file, file && fputs(text, file) != EOF, path);
}

bool rk_cli_can_write(const char *path)
{
    const int created = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (created >= 0)
        return close(created) == 0 && unlink(path) == 0;
    if (errno != EEXIST)
        return false;
    const int existing = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    return existing < 0 ? errno == ENXIO : close(existing) == 0; /* ENXIO: a pipe, not yet read */
}
