/* Starts `rk inject` for each campaign. They compile their instrumented kernels side by side,
 * which is about half of a campaign's time, and take turns at their trials. */
#include "bench/coverage/run.h"

#include "bench/document.h"
#include "bench/process.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <map>
#include <sys/wait.h>
#include <unistd.h>

using app::fail;
using bench::in_build_tree;
namespace fs = std::filesystem;

namespace coverage
{

std::string report_path(const std::string &directory, const std::string &name)
{
    return directory + "/" + name + ".json";
}

namespace
{

double seconds_now()
{
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

class runner
{
  public:
    runner(const std::vector<const campaign *> &campaigns, const run_options &options)
        : options(options)
    {
        std::copy_if(campaigns.begin(), campaigns.end(), std::back_inserter(waiting),
                     [this](const campaign *one) { return !is_finished(*one); });
    }

    run_result run()
    {
        const double begun = seconds_now();
        bool in_time = true;
        for (;;) {
            while (in_time && running.size() < options.jobs && start_next())
                continue;
            if (running.empty())
                break;
            finish_next();
            in_time = seconds_now() - begun < static_cast<double>(options.stop_after);
        }
        for (const auto &[part, span] : spans)
            printf("%s: %.1f s\n", part.c_str(), span.second - span.first);
        return {failed, waiting.size()};
    }

  private:
    struct started {
        const campaign *what;
        double at;
    };

    const run_options &options;
    std::vector<const campaign *> waiting;
    std::map<pid_t, started> running;
    std::map<std::string, std::pair<double, double>> spans; /* of each part */
    size_t failed = 0;

    std::string file(const std::string &name, const char *ending) const
    {
        return options.directory + "/" + name + ending;
    }

    uint64_t trials_of(const campaign &one) const
    {
        return options.trials ? options.trials : one.trials;
    }

    uint64_t size_of(const campaign &one) const
    {
        return options.size ? options.size : one.size;
    }

    bench::json setup_of(const campaign &one) const
    {
        return bench::pack("{sI sI sb}", "size", static_cast<json_int_t>(size_of(one)), "trials",
                           static_cast<json_int_t>(trials_of(one)), "emulated", options.emulate);
    }

    bool is_finished(const campaign &one) const
    {
        const std::string path = report_path(options.directory, one.name);
        if (!fs::exists(path))
            return false;
        if (!json_equal(json_object_get(bench::load_json(path).get(), "setup"),
                        setup_of(one).get()))
            fail("%s was run with another --size, --trials or --emulate", path.c_str());
        return true;
    }

    words command_of(const campaign &one) const
    {
        words command = {"env", "-u", "RK_POLICY", "-u", "RK_SAMPLE"};
        const auto add = [&](const words &more) {
            command.insert(command.end(), more.begin(), more.end());
        };
        if (!one.profile_from.empty())
            add({"RK_PARTIAL_PROFILE=" + file(one.profile_from, ".profile")});
        add({in_build_tree("src/cli/rk"), "inject", "--scheme", one.scheme, "--model", one.model,
             "--group", one.group, "--trials", std::to_string(trials_of(one)), "--shard", "0/1",
             "--results", file(one.name, ".trials"), "--json", file(one.name, ".whole")});
        /* The profile is judged on other faults than it was made from. */
        add(one.profiles ? words{"--thread-profile", file(one.name, ".profile"), "--seed", "1"}
                         : words{"--sampling", "kernels"});
        if (one.thins)
            add({"--thin"});
        add(options.emulate ? words{"--emulate"} : words{"--lock", file("gpu", ".lock")});
        add({"--", in_build_tree("apps/rk-app"), "--no-check", "--size",
             std::to_string(size_of(one))});
        /* These have twins only when they call the library. Seeds 1 to 3 calibrate. */
        if (one.part == "reduced")
            add({"--scheme", one.scheme, "--seed", "4"});
        add(one.applications);
        return command;
    }

    bool start_next()
    {
        const auto next = std::find_if(waiting.begin(), waiting.end(), [this](const campaign *one) {
            return one->profile_from.empty() ||
                   fs::exists(report_path(options.directory, one->profile_from));
        });
        if (next == waiting.end())
            return false;
        const campaign &one = **next;
        waiting.erase(next);
        const pid_t child = bench::start_process(command_of(one), file(one.name, ".log"));
        running[child] = {&one, seconds_now()};
        spans.insert({one.part, {seconds_now(), 0}});
        return true;
    }

    bench::json keep_report(const campaign &one) const
    {
        bench::json report = bench::load_json(file(one.name, ".whole"));
        json_t *kernels = json_object_get(report.get(), "kernels");
        for (size_t i = 0; i < json_array_size(kernels); i++) {
            for (const char *key : {"rates", "lines", "groups", "threads"})
                json_object_del(json_array_get(kernels, i), key);
        }
        json_object_set_new(report.get(), "setup", setup_of(one).release());
        bench::save_json(report.get(), report_path(options.directory, one.name));
        fs::remove(file(one.name, ".whole"));
        fs::remove(file(one.name, ".trials"));
        return report;
    }

    void finish_next()
    {
        int status = 0;
        const pid_t child = wait(&status);
        if (child < 0)
            fail("cannot wait for a campaign: %s", strerror(errno));
        if (!running.count(child))
            return;
        const auto [one, since] = running.extract(child).mapped();
        spans.at(one->part).second = seconds_now();
        if (status != 0) {
            failed++;
            printf("  %s FAILED:\n%s", one->name.c_str(),
                   bench::read_file(file(one->name, ".log")).c_str());
        } else {
            const bench::json report = keep_report(*one);
            printf("  %-40s %6" JSON_INTEGER_FORMAT " trials, %5.1f s\n", one->name.c_str(),
                   json_integer_value(json_object_get(report.get(), "trials")),
                   seconds_now() - since);
        }
        (void)fflush(stdout); /* main() looks for errors */
    }
};

} // namespace

run_result run_campaigns(const std::vector<const campaign *> &campaigns, const run_options &options)
{
    fs::create_directories(options.directory);
    return runner(campaigns, options).run();
}

} // namespace coverage
