/* Turns a run's record into Markdown tables. A table with no rows is an empty text. */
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

std::string table_if_any(const std::string &sides, const std::vector<row> &rows)
{
    return rows.size() > 1 ? table(sides, rows) : "";
}

/* A table of numbers that is filled in cell by cell. Rows and columns keep the order in which they
 * are first named. */
class grid
{
  public:
    explicit grid(const char *corner) : rows{{corner}}
    {
    }

    void set(const std::string &row_name, const std::string &column_name, const std::string &cell)
    {
        const size_t column =
            std::find(rows[0].begin() + 1, rows[0].end(), column_name) - rows[0].begin();
        if (column == rows[0].size())
            rows[0].push_back(column_name);
        const auto found = std::find_if(rows.begin() + 1, rows.end(),
                                        [&](const row &cells) { return cells[0] == row_name; });
        row &cells = found == rows.end() ? rows.emplace_back(1, row_name) : *found;
        cells.resize(rows[0].size());
        cells[column] = cell;
    }

    std::string markdown() const
    {
        return table_if_any("l" + std::string(rows[0].size() - 1, 'r'), rows);
    }

  private:
    std::vector<row> rows;
};

std::vector<json_t *> list_at(json_t *object, const char *key)
{
    json_t *list = json_object_get(object, key);
    std::vector<json_t *> items(json_array_size(list));
    for (size_t i = 0; i < items.size(); i++)
        items[i] = json_array_get(list, i);
    return items;
}

std::vector<std::pair<std::string, json_t *>> members_at(json_t *object, const char *key)
{
    json_t *inner = json_object_get(object, key);
    std::vector<std::pair<std::string, json_t *>> members;
    for (void *at = json_object_iter(inner); at; at = json_object_iter_next(inner, at))
        members.emplace_back(json_object_iter_key(at), json_object_iter_value(at));
    return members;
}

struct stored_figure {
    const char *name = nullptr, *unit = nullptr, *note = nullptr;
    double value = 0, low = 0, high = 0;

    explicit stored_figure(json_t *entry)
    {
        unpack(entry, "{ss ss sF sF sF ss}", "name", &name, "unit", &unit, "value", &value, "low",
               &low, "high", &high, "note", &note);
    }

    /* The name before its first comma, and the name after it. */
    std::pair<std::string, std::string> what_and_how() const
    {
        const char *comma = strstr(name, ", ");
        return {comma ? std::string(name, comma) : name, comma ? comma + 2 : ""};
    }
};

std::vector<stored_figure> figures_of(json_t *record, const std::string &part)
{
    const std::vector<json_t *> entries =
        list_at(json_object_get(json_object_get(record, "parts"), part.c_str()), "figures");
    return {entries.begin(), entries.end()};
}

/* A row for each figure of the parts. */
std::string figure_list(json_t *record, const std::vector<std::string> &parts)
{
    std::vector<row> rows = {{"Figure", "Measured", "Range", "Note"}};
    for (const std::string &part : parts)
        for (const stored_figure &each : figures_of(record, part))
            rows.push_back(
                {each.name, figure(each.value) + " " + each.unit,
                 each.low < each.high ? figure(each.low) + " to " + figure(each.high) : "",
                 each.note});
    return table_if_any("lrrl", rows);
}

struct column {
    const char *how, *heading;
};

/* A row for each thing that a part measured, and a column for each of these ways. */
std::string figure_grid(json_t *record, const char *part, const char *corner,
                        const std::vector<column> &columns)
{
    grid cells(corner);
    for (const column &wanted : columns) {
        for (const stored_figure &each : figures_of(record, part)) {
            const auto [what, how] = each.what_and_how();
            if (how == wanted.how)
                cells.set(what, wanted.heading, figure(each.value));
        }
    }
    return cells.markdown();
}

std::string scheme_name(json_t *entry)
{
    const char *scheme = nullptr;
    unpack(entry, "{ss}", "scheme", &scheme);
    return scheme;
}

/* The record says "Launches timed: 3 of 254", and may go on after a comma. */
std::string launches_in(const std::string &work)
{
    const size_t begin = std::min(work.find_first_of("0123456789"), work.size());
    return work.substr(begin, work.find(',', begin) - begin);
}

/* Each scheme's time on each application, as a multiple of the plain time. */
std::string cost_table(json_t *record)
{
    grid cells("Scheme");
    for (const auto &[application, part] : members_at(record, "parts")) {
        if (!json_object_get(part, "schemes"))
            continue;
        const char *work = nullptr;
        unpack(part, "{ss}", "work", &work);
        cells.set("Launches timed", application, launches_in(work));
        const double plain = median_at(part, "plain");
        cells.set("Plain, µs", application, figure(plain));
        for (json_t *entry : list_at(part, "schemes")) {
            int fallbacks = 0;
            unpack(entry, "{si}", "fallbacks", &fallbacks);
            cells.set(scheme_name(entry), application,
                      figure(median_at(entry, "library") / plain) +
                          (fallbacks ? text(" (%d fallbacks)", fallbacks) : ""));
        }
    }
    return cells.markdown();
}

/* The least and the most that the schemes with this initial gain over their baselines. */
std::string speed_ups(json_t *part, char initial)
{
    std::vector<double> gains;
    for (json_t *entry : list_at(part, "schemes"))
        if (json_object_get(entry, "baseline") && scheme_name(entry)[0] == initial)
            gains.push_back(median_at(entry, "baseline") / median_at(entry, "library"));
    if (gains.empty())
        return "";
    const auto [least, most] = std::minmax_element(gains.begin(), gains.end());
    return figure(*least) + "–" + figure(*most);
}

/* The twelve schemes beside their baselines, and rewritten SKE kernels beside the helpers. */
std::string baseline_table(json_t *record)
{
    grid cells("Figure");
    for (const auto &[application, part] : members_at(record, "parts")) {
        if (!json_object_get(part, "schemes"))
            continue;
        cells.set("Speed-up, L schemes", application, speed_ups(part, 'l'));
        cells.set("Speed-up, S schemes", application, speed_ups(part, 's'));
    }
    for (const stored_figure &each : figures_of(record, "ske"))
        cells.set("Rewritten SKE, × helpers", each.what_and_how().first, figure(each.value));
    return cells.markdown();
}

std::string in_kernel_table(json_t *record)
{
    grid cells("Scheme");
    for (const auto &[name, part] : members_at(record, "parts")) {
        json_t *measured = json_object_get(part, "woven");
        if (!measured)
            continue;
        const char *application = nullptr, *size = nullptr;
        double plain = 0;
        unpack(measured, "{ss ss sF}", "application", &application, "size", &size, "plain_us",
               &plain);
        cells.set("Size", application, size);
        cells.set("Plain, µs", application, figure(plain));
        for (const auto &[scheme, ratio] : members_at(measured, "ratios"))
            cells.set(scheme, application, figure(json_number_value(ratio)));
    }
    return cells.markdown();
}

std::string corrections_table(json_t *record)
{
    grid cells("Scheme");
    for (const auto &[name, part] : members_at(record, "parts")) {
        if (name.rfind("corrections-", 0) != 0)
            continue;
        for (const stored_figure &each : figures_of(record, name)) {
            const auto [application, scheme] = each.what_and_how();
            cells.set(scheme, application, figure(each.value));
        }
    }
    return cells.markdown();
}

/* A row for each kernel and application of the parts on ways, and a column for each way. */
std::string ways_table(json_t *record)
{
    grid cells("Work");
    for (const auto &[name, part] : members_at(record, "parts")) {
        if (name.rfind("ways-", 0) != 0)
            continue;
        for (const stored_figure &each : figures_of(record, name)) {
            const auto [work, way] = each.what_and_how();
            cells.set(work + ", " + each.unit, way, figure(each.value));
        }
    }
    return cells.markdown();
}

std::string percent(double share)
{
    return text("%.1f%%", std::fabs(share) < 0.0005 ? 0 : 100 * share); /* It is never -0.0. */
}

/* A kernel's SDC rate times its instructions. Checks add instructions, and so meet more faults. */
double exposure_in(json_t *measured)
{
    double rate = 0, instructions = 0;
    unpack(measured, "{s{sF sF}}", "sdc", "rate", &rate, "instructions", &instructions);
    return rate * instructions;
}

row partial_row(json_t *kernel, json_t *at_threshold)
{
    const char *name = nullptr;
    double two_runs = 0, three_runs = 0, threshold = 0, reliable = 0, remapping = NAN;
    unpack(kernel, "{ss sF sF}", "kernel", &name, "two_runs_us", &two_runs, "three_runs_us",
           &three_runs);
    unpack(at_threshold, "{sF sF s?F}", "threshold", &threshold, "warps_after", &reliable,
           "remapping", &remapping);
    row cells = {name, text("%g%%", 100 * threshold), percent(reliable),
                 std::isnan(remapping) ? "" : percent(remapping)};
    const double unprotected = exposure_in(kernel);
    for (const auto &[scheme, replicated_us] :
         {std::pair{"detect", two_runs}, {"correct", three_runs}}) {
        json_t *measured = json_object_get(at_threshold, scheme);
        double saved = 0, us = 0;
        unpack(measured, "{sF sF}", "saved", &saved, "us", &us);
        cells.push_back(percent(saved));
        cells.push_back(percent(1 - (us / replicated_us)));
        cells.push_back(unprotected > 0 ? percent(exposure_in(measured) / unprotected) : "");
    }
    return cells;
}

std::string partial_table(json_t *record)
{
    std::vector<row> rows = {{"Kernel", "Threshold", "Reliable warps", "Renumbering costs",
                              "Detect: saved over all warps", "Over 2 replicas", "SDCs left",
                              "Correct: saved over all warps", "Over 3 replicas", "SDCs left"}};
    for (const auto &[name, part] : members_at(record, "parts"))
        for (json_t *kernel : list_at(part, "partial"))
            for (json_t *at_threshold : list_at(kernel, "thresholds"))
                rows.push_back(partial_row(kernel, at_threshold));
    return table_if_any("lrrrrrrrrr", rows);
}

} // namespace

double median_at(json_t *object, const char *key)
{
    double median = 0;
    unpack(object, "{s{sF}}", key, "median_us", &median);
    if (median < 1e-3 || median > 1e12)
        app::fail("not a benchmark's record: it has a time of %g µs", median);
    return median;
}

std::vector<section> page_sections(json_t *record)
{
    return {
        {"setup", heading(record)},
        {"cost", cost_table(record)},
        {"ways", ways_table(record)},
        {"in-kernel", in_kernel_table(record)},
        {"launches", figure_list(record, {"kernels", "short", "vote", "regions", "sampling"})},
        {"interfaces", figure_grid(record, "interfaces", "Interface",
                                   {{"small", "0.4 MB, × plain"}, {"large", "120 MB, × plain"}})},
        {"memory", figure_grid(record, "memory", "Scheme",
                               {{"device memory", "On the device"},
                                {"by cudaMemGetInfo", "By cudaMemGetInfo"},
                                {"host memory", "On the host"}})},
        {"partial", partial_table(record)},
        {"signature", figure_grid(record, "signature", "Kernel",
                                  {{"signature", "Throughput, % of plain"},
                                   {"signature, memory", "Extra memory, %"}})},
        {"reduced", figure_grid(record, "reduced", "Work",
                                {{"full duplication", "Full duplication, × plain"},
                                 {"reduced", "Reduced, × plain"},
                                 {"bits checked", "Bits checked"},
                                 {"false alarms", "False alarms"}})},
        {"corrections", corrections_table(record)},
        {"selection", figure_grid(record, "selection", "Application",
                                  {{"the first", "The first kernel"},
                                   {"the first two", "The first two"},
                                   {"all", "All"}})},
        {"registers",
         figure_grid(record, "registers", "Scheme",
                     {{"time", "Time, × plain"}, {"exposure", "Exposure in such values, %"}})},
        {"pvf", figure_grid(record, "pvf", "Application",
                            {{"registers", "Registers"},
                             {"fp32", "Float"},
                             {"integer", "Integer"},
                             {"load", "Load"},
                             {"branch", "Branch"}})},
        {"baselines", baseline_table(record)}};
}

std::string tables(json_t *record)
{
    std::vector<row> failures = {{"Part", "Error"}};
    std::vector<std::string> parts;
    for (const auto &[name, part] : members_at(record, "parts")) {
        const char *error = nullptr;
        unpack(part, "{s[] s?s}", "figures", "error", &error);
        parts.push_back(name);
        if (error)
            failures.push_back({name, error});
    }

    const section all[] = {{"Parts that failed", table_if_any("ll", failures)},
                           {"Figures", figure_list(record, parts)},
                           {"Replicas, × plain", cost_table(record)},
                           {"Beside the baselines", baseline_table(record)},
                           {"In-kernel checks, × plain", in_kernel_table(record)},
                           {"Partial protection", partial_table(record)}};
    std::string result = heading(record);
    for (const section &each : all)
        if (!each.text.empty())
            result += "\n### " + each.name + "\n\n" + each.text;
    return result;
}

} // namespace bench
