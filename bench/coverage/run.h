/* Running campaigns, several at once. A finished one leaves NAME.json in the directory: its report,
 * less what the tables do not need. Failures throw. */
#ifndef BENCH_COVERAGE_RUN_H
#define BENCH_COVERAGE_RUN_H

#include "bench/coverage/plan.h"

namespace coverage
{

struct run_options {
    std::string directory;
    uint64_t size = 0;   /* in place of the plan's */
    uint64_t trials = 0; /* for each kernel, in place of the plan's */
    uint64_t jobs = 4;
    uint64_t stop_after = UINT64_MAX; /* seconds, after which no campaign is started */
    bool emulate = false;
};

struct run_result {
    size_t failed, left;
};

/* Skips those that are finished, and resumes those that were stopped. One that fails does not stop
 * the others. */
run_result run_campaigns(const std::vector<const campaign *> &campaigns,
                         const run_options &options);

std::string report_path(const std::string &directory, const std::string &name);

} // namespace coverage

#endif
