/* A part of the benchmark: what is measured in one go, and so the unit of splitting and resuming.
 */
#ifndef BENCH_PART_H
#define BENCH_PART_H

#include "bench/record.h"
#include "bench/timing.h"

namespace bench
{

struct figure {
    std::string name;
    const char *unit;
    double value, low, high;
    std::string note;
};

enum class bound {
    none,
    at_most,
    at_least
};

class part
{
  public:
    const bool standard; /* else the small sizes, and the fewest samples */
    const bool judged;   /* targets mean something: a GPU, and the Standard sizes */
    const json record = pack("{s[]}", "figures");

    part(bool standard, bool emulated) : standard(standard), judged(standard && !emulated)
    {
    }

    app::shape size_of(const app::application &program) const
    {
        return standard ? program.standard : program.small;
    }

    std::vector<timing> time(const std::vector<contender> &ways) const
    {
        return time_in_turns(ways, !standard);
    }

    void add(const figure &measured, bound kind = bound::none, double target = 0) const;
};

/* `slow` as a multiple of the median of `plain`. */
figure ratio(std::string name, const timing &slow, const timing &plain);

/* Run plain, check that against the CPU reference, and return its results. */
app::results verified_plain_run(app::instance &loaded);

/* For a figure's note: "" if there were no fallbacks. */
std::string fallback_note(const rk_counts &total);

/* applications.cu: every scheme beside the plain run and its baseline. */
void compare_schemes(const app::application &program, const part &out);

/* targets.cu */
void measure_kernels(const part &out);
void measure_short_kernel(const part &out);
void measure_regions(const part &out);
void measure_sampling(const part &out);
/* The most that a woven scheme may cost, as a multiple of the plain run; 0 if nothing is set. */
double woven_target(const app::application &program, rk_scheme scheme);

/* woven.cu */
std::vector<rk_scheme> usual_woven_schemes();
void measure_woven(const app::application &program, const std::vector<rk_scheme> &schemes,
                   const part &out);

/* partial.cu */
std::vector<const app::application *> partial_applications();
void measure_partial(const app::application &program, const part &out);

/* reduced.cu */
void measure_reduced(const part &out);

/* rewriting.cu */
void measure_rewriting(const part &out);

/* signature.cu */
void measure_signature(const part &out);

/* resources.cu */
void measure_vote(const part &out);
void measure_memory(const part &out);

} // namespace bench

#endif
