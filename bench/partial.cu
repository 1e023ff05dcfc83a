/* Partial protection, from end to end: a campaign makes the thread profile, each kernel is timed
 * under it, and further campaigns find the SDCs that remain. */
#include "bench/campaigns.h"
#include "bench/part.h"
#include "bench/remapping.h"

#include <algorithm>
#include <cstring>

using app::must;
using app::text;

namespace bench
{
namespace
{

/* With a power of two, Gaussian's busy threads would always end where a block does. */
constexpr size_t sampled_launches = 7;

/* The default, and a lax one. */
constexpr double thresholds[] = {0.05, 0.10};

const struct {
    rk_scheme scheme;
    const char *key;
    double target; /* percent of full replication's time to save */
} partial_schemes[] = {{RK_PARTIAL_DETECT, "detect", 20}, {RK_PARTIAL_CORRECT, "correct", 27}};

constexpr double remapping_target = 3;
constexpr double no_thread_is_reliable = -1;

/* An application's launches with blocks so wide are those of one kernel. */
struct kernel {
    const app::application &program;
    const char *label, *name;
    unsigned block_width;
    bool has_target;
};

const kernel kernels[] = {{app::gaussian, "gaussian 1", "gaussian_kernel1", 512, false},
                          {app::gaussian, "gaussian 2", "gaussian_kernel2", 16, true},
                          {app::gaussian_band, "gaussian-band 2", "gaussian_kernel2", 16, false},
                          {app::pathfinder, "pathfinder", "pathfinder_kernel", 256, false},
                          {app::conv2d, "2dconv", "conv2d_kernel", 32, false}};

/* A kernel's SDC rate in a report, and the instructions that it is a rate of. */
json sdc_of(json_t *report, const kernel &wanted)
{
    json_t *list = json_object_get(report, "kernels");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = nullptr;
        json_t *rate = nullptr, *instructions = nullptr, *trials = nullptr, *unprotected = nullptr;
        unpack(json_array_get(list, i), "{ss s{so} so so so}", "name", &name, "rates", "sdc", &rate,
               "instructions", &instructions, "trials", &trials, "not_protected", &unprotected);
        if (!strstr(name, wanted.name))
            continue;
        if (json_is_string(unprotected) && !json_is_null(json_object_get(report, "scheme")))
            app::fail("%s was not protected: %s", name, json_string_value(unprotected));
        json found = pack("{sO sO}", "instructions", instructions, "trials", trials);
        json_object_update(found.get(), rate);
        return found;
    }
    app::fail("the campaign has no kernel %s", wanted.name);
}

void set(json_t *object, const char *key, const json &value)
{
    json_object_set(object, key, value.get());
}

class kernel_bench
{
  public:
    kernel_bench(const kernel &measured, app::instance &loaded, std::string profile,
                 const part &out)
        : measured(measured), loaded(loaded), profile(std::move(profile)), out(out),
          expected(loaded.run_plain())
    {
    }

    /* Whole replication, by every means. */
    json measure_whole()
    {
        const std::vector<timing> times =
            out.time({plain(loaded), checked(RK_PARTIAL_DETECT, no_thread_is_reliable),
                      checked(RK_PARTIAL_CORRECT, no_thread_is_reliable), checked(RK_DETECT),
                      checked(RK_LMKE), checked(RK_LMKES), checked(RK_LXBSKE)});
        const double three = std::min({times[4].median, times[5].median, times[6].median});
        const auto each = static_cast<double>(loaded.work.launches.size());
        return pack("{ss sf sf sf sf sf s[]}", "kernel", measured.label, "plain_us",
                    times[0].median / each, "detect_us", times[1].median / each, "correct_us",
                    times[2].median / each, "two_runs_us", times[3].median / each, "three_runs_us",
                    three / each, "thresholds");
    }

    json measure_at(double threshold)
    {
        const recording launches = record(threshold);
        const reliable_shares shares = remapping_shares(launches.get());
        json row = pack("{sf sf sf sf}", "threshold", threshold, "threads", shares.threads,
                        "warps_before", shares.warps_before, "warps_after", shares.warps_after);
        if (shares.warps_after > shares.warps_before)
            set(row.get(), "remapping", pack("f", time_remapping(launches.get(), threshold)));
        for (const auto &each : partial_schemes) {
            const std::vector<timing> times = out.time(
                {checked(each.scheme, threshold), checked(each.scheme, no_thread_is_reliable)});
            const figure cost = ratio("", times[0], times[1]);
            set(row.get(), each.key, pack("{sf}", "saved", 1 - cost.value));
            if (measured.has_target && threshold == thresholds[0])
                out.add({text("%s, time saved by %s", measured.label, rk_scheme_name(each.scheme)),
                         "%", 100 * (1 - cost.value), 100 * (1 - cost.high), 100 * (1 - cost.low),
                         text("%.0f%% of warps are reliable", 100 * shares.warps_after)},
                        bound::at_least, each.target);
        }
        return row;
    }

  private:
    using recording = std::unique_ptr<remapping, decltype(&remapping_free)>;

    const kernel &measured;
    app::instance &loaded;
    const std::string profile;
    const part &out;
    const app::results expected;

    /* Only once it has given the plain run's bits. */
    contender checked(rk_scheme scheme, double threshold = 0)
    {
        app::protection how = {scheme};
        how.profile = profile.c_str();
        how.threshold = threshold;
        loaded.run_checked(how, expected);
        return protect(loaded, how);
    }

    recording record(double threshold)
    {
        recording launches(remapping_begin(profile.c_str(), threshold), remapping_free);
        if (!launches)
            app::fail("no memory to record launches");
        loaded.enqueue({RK_NONE});
        must(remapping_end(launches.get()), "renumbering threads");
        app::wait_for_verdicts();
        return launches;
    }

    /* As a share of the plain time. */
    double time_remapping(remapping *launches, double threshold)
    {
        const auto played = [&](bool renumbered) {
            contender way = plain(loaded);
            way.enqueue = [=] { must(remapping_play(launches, renumbered), "launching"); };
            loaded.reset();
            time_batch(way, 1);
            loaded.require_equal(expected);
            return way;
        };
        const std::vector<timing> times = out.time({played(true), played(false)});
        const figure cost = ratio("", times[0], times[1]);
        out.add({text("%s, remapping at a threshold of %g%%", measured.label, 100 * threshold), "%",
                 100 * (cost.value - 1), 100 * (cost.low - 1), 100 * (cost.high - 1), ""},
                bound::at_most, remapping_target);
        return cost.value - 1;
    }
};

json measure_kernel(const kernel &measured, app::instance &loaded, const std::string &profile,
                    const part &out)
{
    const app::steps all = loaded.work.launches;
    loaded.work.launches.clear();
    std::copy_if(all.begin(), all.end(), std::back_inserter(loaded.work.launches),
                 [&](const auto &launch) { return launch->block.x == measured.block_width; });
    kernel_bench timed(measured, loaded, profile, out);
    json entry = timed.measure_whole();
    for (const double threshold : thresholds)
        json_array_append(json_object_get(entry.get(), "thresholds"),
                          timed.measure_at(threshold).get());
    loaded.work.launches = all;
    return entry;
}

/* For each threshold in turn, each scheme's. */
std::vector<campaign> protected_campaigns(const std::string &profile, const char *trials)
{
    std::vector<campaign> all;
    for (const double threshold : thresholds)
        for (const auto &each : partial_schemes)
            all.push_back({{"--scheme", rk_scheme_name(each.scheme), "--sampling", "kernels",
                            "--trials", trials, "--seed", "1"},
                           {"RK_PARTIAL_PROFILE=" + profile,
                            text("RK_PARTIAL_THRESHOLD=%g%%", 100 * threshold)}});
    return all;
}

void add_remaining(json_t *entry, const kernel &measured, const std::vector<json> &reports)
{
    json_t *rows = json_object_get(entry, "thresholds");
    auto report = reports.begin();
    for (size_t i = 0; i < json_array_size(rows); i++)
        for (const auto &each : partial_schemes)
            set(json_object_get(json_array_get(rows, i), each.key), "sdc",
                sdc_of((report++)->get(), measured));
}

} // namespace

std::vector<const app::application *> partial_applications()
{
    return {&app::gaussian, &app::gaussian_band, &app::pathfinder, &app::conv2d};
}

void measure_partial(const app::application &program, const part &out)
{
    const size_t sample = out.standard ? sampled_launches : 1;
    const campaigns injector({program.name, "--size", out.standard ? "standard" : "small",
                              "--sample", std::to_string(sample)});
    const std::string profile = injector.file("threads.txt");
    const std::vector<json> unprotected = injector.run(
        {{{"--thread-profile", profile, "--trials", out.standard ? "400" : "20"}, {}}});
    const std::vector<json> remaining =
        injector.run(protected_campaigns(profile, out.standard ? "1000" : "20"));

    app::instance loaded(program, out.size_of(program));
    loaded.work.keep_sample(sample);
    set(out.record.get(), "partial", pack("[]"));
    for (const kernel &measured : kernels) {
        if (&measured.program != &program)
            continue;
        const json entry = measure_kernel(measured, loaded, profile, out);
        set(entry.get(), "sdc", sdc_of(unprotected[0].get(), measured));
        add_remaining(entry.get(), measured, remaining);
        json_array_append(json_object_get(out.record.get(), "partial"), entry.get());
    }
}

} // namespace bench
