/* Opens the files that rk has named, and decides which process of a run has the job. */
#include "preload/inject/session.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static rk_job *job; /* NULL if another process had taken it before this one began */
static char *job_path;
static int messages = -1;
static int turn = -1; /* the descriptor that holds the lock */
static _Atomic pid_t taker;

static rk_status open_files(void)
{
    const char *messages_path = secure_getenv(RK_MESSAGES_VARIABLE);
    const char *path = secure_getenv(RK_JOB_VARIABLE);
    if (!path || !messages_path)
        return rk_fail(RK_ERR_INVALID, "%s has been unset",
                       path ? RK_MESSAGES_VARIABLE : RK_JOB_VARIABLE);
    messages = open(messages_path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (messages < 0)
        return rk_fail(RK_ERR_INVALID, "cannot open %s: %s", messages_path, strerror(errno));
    job_path = strdup(path);
    if (!job_path)
        return rk_fail(RK_ERR_NOMEM, "no memory for the job");
    struct stat file;
    const rk_status status = rk_job_read(path, &job);
    return status != RK_OK && stat(path, &file) == 0 && file.st_size == 0 ? RK_OK : status;
}

void rk_session_open(void)
{
    if (open_files() != RK_OK)
        rk_session_fail();
}

const rk_job *rk_session_job(void)
{
    static const rk_job none;
    return job ? job : &none;
}

/* The job goes to the process that empties its file. */
static void take(void)
{
    const int file = open(job_path, O_WRONLY | O_CLOEXEC);
    if (file < 0 || flock(file, LOCK_EX) != 0) {
        rk_describe("cannot take the job in %s: %s", job_path, strerror(errno));
        rk_session_fail();
    }
    if (job && lseek(file, 0, SEEK_END) > 0 && ftruncate(file, 0) == 0)
        taker = getpid();
    close(file);
}

bool rk_session_take(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, take);
    return rk_session_taken();
}

bool rk_session_taken(void)
{
    return taker == getpid();
}

void rk_session_send(const rk_message *message)
{
    if (rk_message_send(messages, message) != RK_OK)
        rk_session_fail();
}

void rk_session_begin_turn(void)
{
    if (!*job->lock)
        return;
    rk_session_send(&(rk_message){.kind = RK_MESSAGE_WAIT});
    turn = open(job->lock, O_RDWR | O_CLOEXEC);
    while (turn < 0 || flock(turn, LOCK_EX) != 0) {
        if (turn >= 0 && errno == EINTR)
            continue;
        rk_describe("cannot lock %s: %s", job->lock, strerror(errno));
        rk_session_fail();
    }
}

void rk_session_end_turn(void)
{
    if (turn >= 0)
        close(turn);
    turn = -1;
}

void rk_session_end(void)
{
    _exit(EXIT_SUCCESS);
}

void rk_session_fail(void)
{
    char *why = strdup(rk_last_error());
    const rk_message failure = {RK_MESSAGE_FAILED, .texts = {why}};
    if (rk_message_send(messages, &failure) != RK_OK)
        rk_log(RK_LOG_ERROR, "rk inject cannot go on: %s", why ? why : "no memory");
    _exit(EXIT_FAILURE);
}
