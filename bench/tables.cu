/* From a run's record to Markdown tables. */
#include "bench/record.h"

#include "apps/program.h"
#include "bench/document.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

using app::text;

namespace bench
{
namespace
{

std::string figure(double value)
{
    if (std::fabs(value) >= 100 || value == 0)
        return text("%.0f", value);
    return text(std::fabs(value) >= 10 ? "%.1f" : "%.2f", value);
}

std::string heading(json_t *record)
{
    const char *device = nullptr, *driver = nullptr, *runtime = nullptr;
    const char *library = nullptr, *size = nullptr;
    int emulated = 0;
    unpack(record, "{s{ss sb ss ss ss ss}}", "setup", "device", &device, "emulated", &emulated,
           "driver", &driver, "runtime", &runtime, "library", &library, "size", &size);
    const char *warning =
        emulated
            ? "**A smoke test on the CPU emulator: these times say nothing about any GPU.**\n\n"
            : "";
    return warning +
           escaped(text("%s; driver for CUDA %s, runtime %s; libredundancy %s; %s sizes.", device,
                        driver, runtime, library, size)) +
           "\n";
}

row figure_row(json_t *entry)
{
    const char *name = nullptr, *unit = nullptr, *note = nullptr, *bound = nullptr;
    double value = 0, low = 0, high = 0, target = 0;
    json_t *met = nullptr;
    unpack(entry, "{ss ss sF sF sF ss s?s s?F s?o}", "name", &name, "unit", &unit, "value", &value,
           "low", &low, "high", &high, "note", &note, "bound", &bound, "target", &target, "met",
           &met);
    row cells = {name,
                 figure(value) + " " + unit,
                 low < high ? figure(low) + " to " + figure(high) : "",
                 "",
                 "",
                 note};
    if (bound) {
        cells[3] = text("%s %g", bound, target);
        cells[4] = "not judged";
    }
    if (json_is_boolean(met))
        cells[4] = json_is_true(met) ? "met" : "MISSED";
    return cells;
}

struct spread {
    double median = 0, low = 0, high = 0;

    explicit spread(json_t *timing)
    {
        unpack(timing, "{sF sF sF}", "median_us", &median, "low_us", &low, "high_us", &high);
    }

    std::string over(double divisor) const
    {
        return figure(median / divisor) + text(" ±%.0f%%", 50 * (high - low) / median);
    }
};

row scheme_row(json_t *entry, const spread &plain)
{
    const char *scheme = nullptr;
    json_t *library = nullptr, *baseline = nullptr;
    int slower = 0, fallbacks = 0;
    unpack(entry, "{ss so si s?o s?b}", "scheme", &scheme, "library", &library, "fallbacks",
           &fallbacks, "baseline", &baseline, "slower", &slower);
    row cells = {scheme, spread(library).over(plain.median), "", "", ""};
    if (baseline) {
        cells[2] = spread(baseline).over(plain.median);
        cells[3] = figure(spread(baseline).median / spread(library).median);
    }
    if (slower)
        cells[4] = "slower than its baseline";
    if (fallbacks)
        cells[4] += text("%s%d fallbacks", slower ? "; " : "", fallbacks);
    return cells;
}

std::string scheme_table(const char *name, json_t *part)
{
    const char *work = nullptr;
    json_t *plain_timing = nullptr, *schemes = nullptr;
    unpack(part, "{ss so so}", "work", &work, "plain", &plain_timing, "schemes", &schemes);
    const spread plain(plain_timing);
    std::vector<row> rows = {
        {"Scheme", "Library, × plain", "Paper's way, × plain", "Speed-up", "Note"}};
    for (size_t i = 0; i < json_array_size(schemes); i++)
        rows.push_back(scheme_row(json_array_get(schemes, i), plain));
    return text("\n### %s\n\n%s. Plain, in µs: %s.\n\n", escaped(name).c_str(),
                escaped(work).c_str(), plain.over(1).c_str()) +
           table("lrrrl", rows);
}

/* A column for each application, and a row for each scheme. */
std::string woven_table(const std::vector<json_t *> &columns)
{
    std::vector<row> rows = {{"Scheme"}, {"Size"}, {"Plain, µs"}};
    for (size_t column = 1; column <= columns.size(); column++) {
        const char *application = nullptr, *size = nullptr;
        double plain = 0;
        json_t *ratios = nullptr;
        unpack(columns[column - 1], "{ss ss sF so}", "application", &application, "size", &size,
               "plain_us", &plain, "ratios", &ratios);
        rows[0].emplace_back(application);
        rows[1].emplace_back(size);
        rows[2].push_back(figure(plain));
        for (void *at = json_object_iter(ratios); at; at = json_object_iter_next(ratios, at)) {
            const std::string scheme = json_object_iter_key(at);
            auto found = std::find_if(rows.begin(), rows.end(),
                                      [&](const row &cells) { return cells[0] == scheme; });
            row &cells = found == rows.end() ? rows.emplace_back(1, scheme) : *found;
            cells.resize(column);
            cells.push_back(figure(json_number_value(json_object_iter_value(at))));
        }
    }
    return "\n### Checks within the kernel\n\nEach launch protected; × plain.\n\n" +
           table("l" + std::string(columns.size(), 'r'), rows);
}

std::string percent(double share)
{
    return text("%.1f%%", 100 * share);
}

/* A kernel's SDCs in a campaign. */
struct corruption {
    double rate = 0, low = 0, high = 0, instructions = 0;

    explicit corruption(json_t *found)
    {
        unpack(found, "{sF sF sF sF}", "rate", &rate, "low", &low, "high", &high, "instructions",
               &instructions);
    }

    std::string interval() const
    {
        return percent(rate) + text(" (%.1f–%.1f)", 100 * low, 100 * high);
    }

    /* Checks add instructions, and so faults. */
    std::string beside(const corruption &plain) const
    {
        return plain.rate > 0 ? percent(rate * instructions / (plain.rate * plain.instructions))
                              : "";
    }
};

/* The tables of partial protection, as they grow by a kernel at a time. */
struct partial_tables {
    std::vector<row> whole = {{"Kernel", "Plain, µs", "No warp", "Every warp twice", "RK_DETECT",
                               "Every warp thrice", "Three replicas", "SDC, unprotected"}};
    std::vector<row> warps = {{"Kernel", "Threshold", "Reliable threads", "Reliable warps",
                               "After remapping", "Remapping costs"}};
    std::vector<row> savings = {{"Kernel", "Threshold", "Detect, of every warp twice",
                                 "Of RK_DETECT", "Correct, of every warp thrice",
                                 "Of three replicas"}};
    std::vector<row> remaining = {
        {"Kernel", "Threshold", "SDC, detect", "Of unprotected", "SDC, correct", "Of unprotected"}};

    void add(json_t *entry)
    {
        const char *kernel = nullptr;
        double plain = 0, none = 0, twice = 0, thrice = 0, two_runs = 0, three_runs = 0;
        json_t *sdc = nullptr, *thresholds = nullptr;
        unpack(entry, "{ss sF sF sF sF sF sF so so}", "kernel", &kernel, "plain_us", &plain,
               "unprotected_us", &none, "detect_us", &twice, "correct_us", &thrice, "two_runs_us",
               &two_runs, "three_runs_us", &three_runs, "sdc", &sdc, "thresholds", &thresholds);
        const corruption unprotected(sdc);
        whole.push_back({kernel, figure(plain), figure(none / plain), figure(twice / plain),
                         figure(two_runs / plain), figure(thrice / plain),
                         figure(three_runs / plain), unprotected.interval()});
        for (size_t i = 0; i < json_array_size(thresholds); i++)
            add_threshold(kernel, json_array_get(thresholds, i), unprotected,
                          {two_runs, three_runs});
        savings.push_back({kernel, "No warp", percent(1 - (none / twice)),
                           percent(1 - (none / two_runs)), percent(1 - (none / thrice)),
                           percent(1 - (none / three_runs))});
    }

    struct whole_kernels {
        double two_us, three_us;
    };

    void add_threshold(const char *kernel, json_t *entry, const corruption &unprotected,
                       whole_kernels replicated)
    {
        double threshold = 0, threads = 0, before = 0, after = 0, remapping = NAN;
        unpack(entry, "{sF sF sF sF s?F}", "threshold", &threshold, "threads", &threads,
               "warps_before", &before, "warps_after", &after, "remapping", &remapping);
        remaining.push_back({kernel, text("%g%%", 100 * threshold)});
        warps.push_back({kernel, remaining.back()[1], percent(threads), percent(before),
                         percent(after),
                         std::isnan(remapping) ? "none moves" : percent(remapping)});
        savings.push_back(remaining.back());
        for (const auto &[scheme, whole_us] :
             {std::pair{"detect", replicated.two_us}, {"correct", replicated.three_us}}) {
            double saved = 0, us = 0;
            json_t *sdc = nullptr;
            unpack(entry, "{s{sF sF so}}", scheme, "saved", &saved, "us", &us, "sdc", &sdc);
            savings.back().push_back(percent(saved));
            savings.back().push_back(percent(1 - (us / whole_us)));
            remaining.back().push_back(corruption(sdc).interval());
            remaining.back().push_back(corruption(sdc).beside(unprotected));
        }
    }

    std::string markdown() const
    {
        if (whole.size() == 1)
            return "";
        return "\n### Full replication\n\nEach launch protected; × plain.\n\n" +
               table("lrrrrrrr", whole) + "\n### Reliable warps\n\n" + table("lrrrrr", warps) +
               "\n### The time saved\n\n" + table("lrrrrr", savings) +
               "\n### The SDCs that remain\n\n" + table("lrrrrr", remaining);
    }
};

} // namespace

std::string tables(json_t *record)
{
    std::vector<row> figures = {{"Figure", "Measured", "Range", "Target", "Result", "Note"}};
    std::vector<row> failures = {{"Part", "Error"}};
    std::string applications;
    std::vector<json_t *> woven;
    partial_tables partial;

    json_t *parts = json_object_get(record, "parts");
    for (void *at = json_object_iter(parts); at; at = json_object_iter_next(parts, at)) {
        const char *name = json_object_iter_key(at);
        json_t *part = json_object_iter_value(at);
        json_t *list = nullptr;
        const char *error = nullptr;
        unpack(part, "{so s?s}", "figures", &list, "error", &error);
        for (size_t i = 0; i < json_array_size(list); i++)
            figures.push_back(figure_row(json_array_get(list, i)));
        if (json_object_get(part, "schemes"))
            applications += scheme_table(name, part);
        if (json_t *column = json_object_get(part, "woven"))
            woven.push_back(column);
        json_t *kernels = json_object_get(part, "partial");
        for (size_t i = 0; i < json_array_size(kernels); i++)
            partial.add(json_array_get(kernels, i));
        if (error)
            failures.push_back({name, error});
    }

    std::string result = heading(record);
    if (failures.size() > 1)
        result += "\n### Parts that failed\n\n" + table("ll", failures);
    if (figures.size() > 1)
        result += "\n### Targets\n\n" + table("lrrlll", figures);
    if (!woven.empty())
        result += woven_table(woven);
    return result + partial.markdown() + applications;
}

} // namespace bench
