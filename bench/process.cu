/* Finds a program beside this one, and forks it. */
#include "bench/process.h"

#include "apps/program.h"

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <sys/prctl.h>
#include <unistd.h>

namespace bench
{

std::string in_build_tree(const char *path)
{
    return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / path;
}

pid_t start_process(const std::vector<std::string> &command, const std::string &log)
{
    std::vector<char *> arguments;
    arguments.reserve(command.size() + 1);
    for (const std::string &word : command)
        arguments.push_back(const_cast<char *>(word.c_str()));
    arguments.push_back(nullptr);
    const pid_t child = fork();
    if (child < 0)
        app::fail("cannot start a process: %s", strerror(errno));
    if (child > 0)
        return child;

    const int output = open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666);
    if (output >= 0 && dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0 &&
        prctl(PR_SET_PDEATHSIG, SIGKILL) == 0)
        execvp(arguments[0], arguments.data());
    perror(arguments[0]);
    _exit(1);
}

} // namespace bench
