/* Checks and writes the files that a command was asked for. */
#include "cli/output.h"

#include "cli/cli.h"
#include "cli/options.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

FILE *rk_cli_open_output(const char *path)
{
    FILE *standard = strcmp(path, "/dev/stdout") == 0   ? stdout
                     : strcmp(path, "/dev/stderr") == 0 ? stderr
                                                        : NULL;
    if (!standard)
        return fopen(path, "we");
    const int copy = fflush(standard) == 0 ? fcntl(fileno(standard), F_DUPFD_CLOEXEC, 0) : -1;
    FILE *file = copy < 0 ? NULL : fdopen(copy, "w");
    if (!file && copy >= 0)
        close(copy);
    return file;
}

static bool conclude(FILE *file, bool written, const char *path)
{
    written = file && fclose(file) == 0 && written;
    if (!written)
        rk_cli_fail("cannot write %s: %s", path, strerror(errno));
    return written;
}

bool rk_cli_print_json(const json_t *report, FILE *out)
{
    return report && json_dumpf(report, out, JSON_INDENT(2)) == 0 && fputc('\n', out) != EOF;
}

bool rk_cli_write_json(const json_t *report, const char *path)
{
    FILE *file = rk_cli_open_output(path);
    return conclude(file, file && rk_cli_print_json(report, file), path);
}

bool rk_cli_write_text(const char *text, const char *path)
{
    FILE *file = rk_cli_open_output(path);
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

/* Returns the path's last part. */
static const char *split_path(const char *path, char directory[PATH_MAX])
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    snprintf(directory, PATH_MAX, "%.*s.", (int)(name - path), path);
    return name;
}

bool rk_cli_overwrites(const char *output, const char *other)
{
    char here[PATH_MAX];
    char there[PATH_MAX];
    if (!output || !other)
        return false;
    return rk_cli_is_same_file(output, other) ||
           (strcmp(split_path(output, here), split_path(other, there)) == 0 &&
            rk_cli_is_same_file(here, there));
}

/* As a whole, as in `--in=FILE`, or as in `-iFILE`. */
static bool names(const char *word, const char *path)
{
    const char *equals = strchr(word, '=');
    return rk_cli_is_same_file(path, word) || (equals && rk_cli_is_same_file(path, equals + 1)) ||
           (word[0] == '-' && word[1] && rk_cli_is_same_file(path, word + 2));
}

static bool is_on_path(const char *program, const char *path)
{
    const char *at = strchr(program, '/') ? NULL : getenv("PATH");
    while (at && *at) {
        char candidate[PATH_MAX];
        const char *end = strchrnul(at, ':');
        snprintf(candidate, sizeof candidate, "%.*s/%s", (int)(end - at), at, program);
        if (rk_cli_is_same_file(path, candidate))
            return true;
        at = *end ? end + 1 : end;
    }
    return false;
}

bool rk_cli_overwrites_command(const char *output, char *const *command)
{
    struct stat about;
    if (!output || stat(output, &about) != 0 || !S_ISREG(about.st_mode))
        return false;
    if (rk_cli_is_same_file(output, "/dev/stdin") || (*command && is_on_path(*command, output)))
        return true;
    while (*command && !names(*command, output))
        command++;
    return *command != NULL;
}

bool rk_cli_overwrites_input(const char *output, char *const *command)
{
    const char *profile = getenv("RK_PARTIAL_PROFILE");
    return rk_cli_overwrites_command(output, command) ||
           (output && profile && rk_cli_is_same_file(output, profile));
}
