/* A part of the benchmark: what is measured in one go, and so the unit of splitting and resuming.
 */
#ifndef BENCH_PART_H
#define BENCH_PART_H

#include "bench/record.h"
#include "bench/timing.h"

namespace bench
{

/* The name is what was measured, a comma, and how. tables.cu makes rows and columns of the two. */
struct figure {
    std::string name;
    const char *unit;
    double value, low, high;
    std::string note;
};

class part
{
  public:
    const bool standard; /* else the small sizes, and the fewest samples */
    const json record = pack("{s[]}", "figures");

    explicit part(bool standard) : standard(standard)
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

    void add(const figure &measured) const;
};

/* A figure that has no spread. */
figure exact(std::string name, const char *unit, double value, std::string note = "");

/* `slow` as a multiple of the median of `plain`. */
figure ratio(std::string name, const timing &slow, const timing &plain);

/* Run plain, check that against the CPU reference, and return its results. */
app::results verified_plain_run(app::instance &loaded);

/* For a figure's note: "" if there were no fallbacks. */
std::string fallback_note(const rk_counts &total);

/* While it lives the library logs nothing. Failures still throw, with their messages. */
struct silence {
    silence()
    {
        rk_set_log_callback([](void *, rk_log_level, const char *) {}, nullptr);
    }
    ~silence()
    {
        rk_set_log_callback(nullptr, nullptr);
    }
};

/* applications.cu: as much of an application as is timed, and the results of its plain run. */
struct sample {
    app::instance loaded;
    app::results expected;
    std::string description;

    sample(const app::application &program, const part &out);
};

/* applications.cu: every scheme beside the plain run and its baseline. */
void compare_schemes(const app::application &program, const part &out);

/* launches.cu */
app::instance load_short_kernel(const part &out);
void measure_kernels(const part &out);
void measure_short_kernel(const part &out);
void measure_regions(const part &out);
void measure_sampling(const part &out);

/* interfaces.cu */
void measure_interfaces(const part &out);

/* ways.cu: RK_AUTO and RK_DETECT by copies and with a shadow. */
void measure_ways(const part &out);
void measure_ways_with_faults(const part &out);
void measure_ways_of(const app::application &program, const part &out);

/* woven.cu */
app::shape size_for_many_ways(const app::application &program, const part &out);
std::vector<rk_scheme> usual_woven_schemes();
void measure_woven(const app::application &program, const std::vector<rk_scheme> &schemes,
                   const part &out);

/* thesis.cu */
void measure_corrections(const app::application &program, const part &out);
void measure_selection(const part &out);

/* vulnerability.cu */
void measure_pvf(const part &out);
void measure_register_checks(const part &out);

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
