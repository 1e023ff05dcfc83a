/* Starting the other programs of the build tree. Failures throw. */
#ifndef BENCH_PROCESS_H
#define BENCH_PROCESS_H

#include <string>
#include <sys/types.h>
#include <vector>

namespace bench
{

std::string in_build_tree(const char *path);

/* All that it prints goes to `log`. It does not outlive this process. */
pid_t start_process(const std::vector<std::string> &command, const std::string &log);

} // namespace bench

#endif
