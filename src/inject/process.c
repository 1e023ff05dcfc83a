/* Starts the program in a process group of its own. The job is a file in memory and the messages
 * come through a pipe, both named through /proc: so a killed campaign leaves no files behind, and
 * a worker that has lost its reader ends at its next message. */
#include "inject/process.h"

#include "base/text.h"
#include "inject/progress.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PATH_BYTES = 64,
    TAIL_BYTES = 400,
    POLL_MILLISECONDS = 5,
    EXIT_NOT_STARTED = 127,
};

static void name_descriptor(pid_t owner, int descriptor, char path[PATH_BYTES])
{
    snprintf(path, PATH_BYTES, "/proc/%ld/fd/%d", (long)owner, descriptor);
}

static bool pass_descriptor(const char *variable, int descriptor)
{
    char path[PATH_BYTES];
    name_descriptor(getppid(), descriptor, path);
    return setenv(variable, path, 1) == 0;
}

static bool pass_protection(const rk_campaign_options *options)
{
    char policy[PATH_MAX]; /* whole, since the program may change its directory */
    if (options->policy && !realpath(options->policy, policy))
        return false;
    return (options->scheme ? setenv("RK_SCHEME", options->scheme, 1) : unsetenv("RK_SCHEME")) ==
               0 &&
           (options->policy ? setenv("RK_POLICY", policy, 1) : unsetenv("RK_POLICY")) == 0;
}

/* Every run must read the same: a file from its start, or else nothing. */
static bool redirect(const rk_process *process)
{
    struct stat about;
    const bool is_file = fstat(STDIN_FILENO, &about) == 0 && S_ISREG(about.st_mode);
    const int input = open(is_file ? "/proc/self/fd/0" : "/dev/null", O_RDONLY | O_CLOEXEC);
    if (input < 0 || dup2(input, STDIN_FILENO) < 0)
        return false;
    const int output = process->output ? fileno(process->output) : STDERR_FILENO;
    return dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0;
}

static _Noreturn void become_program(const rk_process *process, const rk_campaign_options *options,
                                     pid_t parent)
{
    setpgid(0, 0);
    personality((unsigned long)personality(UINT32_MAX) | ADDR_NO_RANDOMIZE);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* crashes are expected */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && redirect(process) &&
        pass_protection(options) && pass_descriptor(RK_JOB_VARIABLE, process->job) &&
        pass_descriptor(RK_MESSAGES_VARIABLE, process->writer)) {
        if (!options->prepare(options->emulate))
            _exit(EXIT_NOT_STARTED);
        execvp(options->command[0], options->command);
    }
    fprintf(stderr, "cannot run %s: %s\n", options->command[0], strerror(errno));
    _exit(EXIT_NOT_STARTED);
}

static rk_status cannot(const char *what)
{
    return rk_fail(RK_ERR_NOMEM, "cannot %s: %s", what, strerror(errno));
}

rk_status rk_process_start(rk_process *process, const rk_campaign_options *options,
                           const rk_job *job, const rk_order *orders)
{
    int ends[2];
    *process = (rk_process){.reader.descriptor = -1, .writer = -1, .job = -1};
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return cannot("make a pipe");
    process->reader.descriptor = ends[0];
    process->writer = ends[1];
    process->job = memfd_create("rk-inject-job", MFD_CLOEXEC);
    if (process->job < 0 || (!options->show_output && !(process->output = tmpfile())))
        return cannot("make a temporary file");

    char path[PATH_BYTES];
    const pid_t parent = getpid();
    name_descriptor(parent, process->job, path);
    RK_TRY(rk_job_write(path, job, orders));

    /* Were it ignored, as a parent may have left it, there would be no exit status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    const pid_t child = fork();
    if (child == 0)
        become_program(process, options, parent);
    if (child < 0)
        return cannot("start a process");
    setpgid(child, child); /* here too, so that the group is there to be killed */
    process->pid = child;
    return RK_OK;
}

/* The group is killed before its leader is reaped: till then no other can take its number. */
static void reap(rk_process *process)
{
    int status = 0;
    kill(-process->pid, SIGKILL);
    kill(process->pid, SIGKILL);
    while (waitpid(process->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    process->pid = 0;
    process->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    process->status = process->signal ? 128 + process->signal : WEXITSTATUS(status);
}

static bool has_ended(const rk_process *process)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)process->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           info.si_pid;
}

rk_status rk_process_next(rk_process *process, double seconds, rk_message *message, bool *found)
{
    const double since = rk_seconds_now();
    for (;;) {
        RK_TRY(rk_message_receive(&process->reader, message, found));
        if (*found && message->kind == RK_MESSAGE_FAILED)
            return rk_fail(RK_ERR_UNSUPPORTED, "%s", message->texts[0]);
        if (*found || !process->pid)
            return RK_OK;

        const bool late = seconds > 0 && rk_seconds_now() - since > seconds;
        struct pollfd readable = {.fd = process->reader.descriptor, .events = POLLIN};
        if (poll(&readable, 1, POLL_MILLISECONDS) != 0)
            continue;
        const bool ended = has_ended(process);
        process->timed_out = late && !ended;
        if (ended || late)
            reap(process);
    }
}

/* The last lines, with nothing in them that could steer a terminal. */
static const char *read_tail(FILE *output, char tail[TAIL_BYTES + 1])
{
    const off_t size = output ? lseek(fileno(output), 0, SEEK_END) : 0;
    const off_t from = size > TAIL_BYTES ? size - TAIL_BYTES : 0;
    ssize_t got = size > 0 ? pread(fileno(output), tail, TAIL_BYTES, from) : 0;
    while (got > 0 && rk_char_is_space(tail[got - 1]))
        got--;
    tail[got > 0 ? got : 0] = '\0';
    for (ssize_t i = 0; i < got; i++) {
        if ((unsigned char)tail[i] < ' ' && tail[i] != '\n')
            tail[i] = ' ';
    }
    const char *first_break = strchr(tail, '\n');
    return from && first_break ? first_break + 1 : tail;
}

rk_status rk_process_blame(const rk_process *process, const char *what)
{
    char ending[96];
    if (process->timed_out)
        snprintf(ending, sizeof ending, "fell silent, and was killed");
    else if (process->signal)
        snprintf(ending, sizeof ending, "died of signal %d (%s)", process->signal,
                 strsignal(process->signal));
    else
        snprintf(ending, sizeof ending, "exited with status %d", process->status);

    char buffer[TAIL_BYTES + 1];
    const char *tail = read_tail(process->output, buffer);
    return rk_fail(RK_ERR_UNSUPPORTED, "%s: it %s%s%s", what, ending,
                   *tail ? ", after printing:\n" : "", tail);
}

void rk_process_stop(rk_process *process)
{
    if (process->pid)
        reap(process);
    const int descriptors[] = {process->reader.descriptor, process->writer, process->job};
    for (size_t i = 0; i < RK_COUNT_OF(descriptors); i++) {
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    }
    if (process->output)
        (void)fclose(process->output);
    free(process->reader.bytes.items);
}
