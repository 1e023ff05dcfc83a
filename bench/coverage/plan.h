/* The campaigns behind docs/results.md. */
#ifndef BENCH_COVERAGE_PLAN_H
#define BENCH_COVERAGE_PLAN_H

#include <cstdint>
#include <string>
#include <vector>

namespace coverage
{

using words = std::vector<std::string>;

/* One run of `rk inject` on rk-app, with as many trials for each of its kernels. */
struct campaign {
    std::string part, name;
    std::string scheme, model, group;
    words applications;
    uint64_t size; /* the side of their matrices */
    uint64_t trials;
    bool profiles = false;    /* it writes the thread profile, with the trials for each group */
    std::string profile_from; /* the campaign whose profile it reads */
    bool thins = false;       /* it strikes only a sample of each kernel's launches */
};

/* A method beside the same faults with no protection. */
struct comparison {
    std::string part, plain, guarded; /* the last two name campaigns */
};

struct plan {
    std::vector<campaign> campaigns;
    std::vector<comparison> comparisons;
};

const plan &the_plan();

/* Throws if the kernel is of none. */
std::string application_of(const std::string &kernel);

} // namespace coverage

#endif
