/* Reads lines through stdio, and writes each with one call at the end of the last whole one. */
#include "inject/journal.h"

#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static rk_status cannot(const char *verb, const rk_journal *journal)
{
    return rk_fail(RK_ERR_INVALID, "cannot %s %s: %s", verb, journal->path, strerror(errno));
}

rk_status rk_journal_open(rk_journal *journal, const char *path, bool writing)
{
    *journal = (rk_journal){.path = path};
    const int access = writing ? O_RDWR | O_CREAT : O_RDONLY;
    const int descriptor = open(path, access | O_CLOEXEC | O_NONBLOCK, 0666);
    if (descriptor < 0)
        return cannot(writing ? "write" : "read", journal);
    journal->file = fdopen(descriptor, "r");
    if (!journal->file) {
        close(descriptor);
        return cannot("read", journal);
    }
    struct stat about;
    if (fstat(descriptor, &about) != 0 || !S_ISREG(about.st_mode))
        return rk_fail(RK_ERR_INVALID, "%s is not a regular file", path);
    /* Some network file systems have no locks. Those must do without. */
    if (writing && flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return rk_fail(RK_ERR_INVALID, "another campaign is writing %s", path);
    return RK_OK;
}

static rk_status parse_line(rk_journal *journal, const char *opening, const char *text, size_t size,
                            json_t **entry)
{
    const size_t known = size < strlen(opening) ? size : strlen(opening);
    if (journal->line == 0 && memcmp(text, opening, known) != 0)
        return rk_fail(RK_ERR_INVALID, "%s does not hold a campaign's results", journal->path);
    if (text[size - 1] != '\n')
        return RK_OK;

    json_error_t error;
    journal->line++;
    journal->end += (off_t)size;
    *entry = json_loadb(text, size, 0, &error);
    if (!*entry)
        return rk_fail(RK_ERR_INVALID, "%s:%zu is damaged: %s", journal->path, journal->line,
                       error.text);
    return RK_OK;
}

rk_status rk_journal_read(rk_journal *journal, const char *opening, json_t **entry)
{
    char *text = NULL;
    size_t capacity = 0;
    const ssize_t size = getline(&text, &capacity, journal->file);
    rk_status status = RK_OK;
    *entry = NULL;
    if (size > 0)
        status = parse_line(journal, opening, text, (size_t)size, entry);
    else if (!feof(journal->file))
        status = cannot("read", journal);
    free(text);
    return status;
}

static bool write_line(rk_journal *journal, const char *text, size_t size)
{
    const int descriptor = fileno(journal->file);
    if (lseek(descriptor, 0, SEEK_END) != journal->end && ftruncate(descriptor, journal->end) != 0)
        return false;
    for (size_t done = 0; done < size;) {
        const ssize_t written =
            pwrite(descriptor, text + done, size - done, journal->end + (off_t)done);
        if (written <= 0)
            return false;
        done += (size_t)written;
    }
    journal->end += (off_t)size;
    return true;
}

rk_status rk_journal_append(rk_journal *journal, json_t *entry)
{
    char *text = json_dumps(entry, JSON_COMPACT);
    json_decref(entry);
    if (!text)
        return rk_fail(RK_ERR_NOMEM, "no memory to write %s", journal->path);
    const size_t size = strlen(text) + 1;
    text[size - 1] = '\n';
    const rk_status status = write_line(journal, text, size) ? RK_OK : cannot("write", journal);
    free(text);
    return status;
}

rk_status rk_journal_sync(rk_journal *journal)
{
    return fdatasync(fileno(journal->file)) == 0 ? RK_OK : cannot("write", journal);
}

void rk_journal_close(rk_journal *journal)
{
    if (journal->file)
        (void)fclose(journal->file); /* nothing was written through it */
    journal->file = NULL;
}
