/* A part of the plan becomes one section. docs/coverage.md defines the figures. */
#include "bench/coverage/sections.h"

#include "bench/coverage/run.h"
#include "bench/document.h"

extern "C" {
#include "inject/estimate.h"
}

#include <algorithm>
#include <cinttypes>
#include <filesystem>
#include <map>
#include <set>

using app::fail;
using app::text;
using bench::row;

namespace coverage
{
namespace
{

constexpr const char *parts[] = {"transient", "permanent", "reduced",
                                 "checks",    "partial",   "signature"};
constexpr size_t escapes_shown = 3; /* of each scheme */

uint64_t count(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

std::string string_at(const json_t *object, const char *key)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value ? value : "";
}

std::vector<const json_t *> list_at(const json_t *object, const char *key)
{
    std::vector<const json_t *> items(json_array_size(json_object_get(object, key)));
    for (size_t i = 0; i < items.size(); i++)
        items[i] = json_array_get(json_object_get(object, key), i);
    return items;
}

struct result {
    const campaign *what;
    bench::json report;

    std::vector<const json_t *> kernels_of(const std::string &application) const
    {
        std::vector<const json_t *> kernels;
        for (const json_t *kernel : list_at(report.get(), "kernels")) {
            if (application_of(string_at(kernel, "name")) == application)
                kernels.push_back(kernel);
        }
        return kernels;
    }
};

using results = std::vector<result>;

results load_part(const std::string &directory, const std::string &part)
{
    if (!std::filesystem::is_directory(directory))
        fail("there is no directory %s", directory.c_str());
    results all;
    for (const campaign &one : the_plan().campaigns) {
        const std::string path = report_path(directory, one.name);
        if (one.part != part || !std::filesystem::exists(path))
            continue;
        all.push_back({&one, bench::load_json(path)});
        const json_t *report = all.back().report.get();
        if (string_at(report, "format") != "rk-inject" || count(report, "version") != 1)
            fail("%s is not a report of rk inject in version 1", path.c_str());
        const json_t *first = all.front().report.get();
        if (string_at(report, "device") != string_at(first, "device") ||
            count(json_object_get(report, "setup"), "size") !=
                count(json_object_get(first, "setup"), "size"))
            fail("%s is of another GPU or size than the rest of its part", path.c_str());
    }
    return all;
}

std::string percent(rk_rate rate, int digits = 1)
{
    return text("%.*f (%.*f–%.*f)", digits, 100 * rate.rate, digits, 100 * rate.low, digits,
                100 * rate.high);
}

rk_rate share(uint64_t hits, uint64_t trials)
{
    const auto all = static_cast<double>(trials);
    return rk_rate_of(trials ? static_cast<double>(hits) / all : 0, all);
}

/* The SDCs of some applications, each kernel weighted by its executed instructions. */
struct sdc_sum {
    rk_estimate estimate = {};
    uint64_t trials = 0;

    void add(const std::vector<const json_t *> &kernels, double scale = 1)
    {
        for (const json_t *kernel : kernels) {
            rk_estimate_add(&estimate, scale * static_cast<double>(count(kernel, "instructions")),
                            count(kernel, "sdc"), count(kernel, "trials"));
            trials += count(kernel, "trials");
        }
    }
    double instructions() const
    {
        return estimate.weight + estimate.unsampled;
    }
    rk_rate rate() const
    {
        return rk_estimate_rate(&estimate);
    }
};

/* The interval pairs the worst ends of the two rates', so it errs on the wide side. */
std::string removed(const sdc_sum &plain, const sdc_sum &guarded)
{
    const rk_rate before = plain.rate();
    const rk_rate after = guarded.rate();
    if (before.rate <= 0)
        return "no SDCs";
    const double growth = guarded.instructions() / plain.instructions();
    return text("%.1f (%.1f to %.1f)", 100 * (1 - (growth * after.rate / before.rate)),
                100 * (1 - (growth * after.high / before.low)),
                100 * (1 - (growth * after.low / before.high)));
}

std::string outcome_table(const results &all)
{
    std::vector<row> rows = {{"Scheme", "Trials", "SDC, %", "Stray store, %", "Corrected, %",
                              "Detected, %", "Masked, %", "Crash, %", "Hang, %"}};
    for (const result &each : all) {
        const json_t *report = each.report.get();
        const uint64_t trials = count(report, "trials");
        const uint64_t stray = count(report, "stray");
        rows.push_back({each.what->scheme, std::to_string(trials),
                        percent(share(count(report, "sdc") - stray, trials), 2),
                        percent(share(stray, trials), 2)});
        for (const char *outcome : {"corrected", "detected", "masked", "crash", "hang"})
            rows.back().push_back(percent(share(count(report, outcome), trials)));
    }
    return bench::table("lrrrrrrrr", rows);
}

std::string application_table(const results &all)
{
    const words &applications = all.front().what->applications;
    std::vector<row> rows = {{"Scheme"}};
    rows[0].insert(rows[0].end(), applications.begin(), applications.end());
    for (const result &each : all) {
        rows.push_back({each.what->scheme});
        for (const std::string &application : applications) {
            sdc_sum sum;
            sum.add(each.kernels_of(application));
            rows.back().push_back(percent(sum.rate()));
        }
    }
    return "\nSDCs by application, stray stores included, in %:\n\n" +
           bench::table("l" + std::string(applications.size(), 'r'), rows);
}

std::string escape_table(const results &all)
{
    std::vector<row> rows = {{"Scheme", "Faults in the replicas, %",
                              "SDCs, by where the fault landed", "Their first trials"}};
    for (const result &each : all) {
        if (each.what->scheme == "none")
            continue;
        uint64_t in_replicas = 0;
        std::string where;
        for (const json_t *part : list_at(each.report.get(), "parts")) {
            const std::string name = string_at(part, "part");
            const uint64_t escaped = count(part, "sdc") - count(part, "stray");
            in_replicas += name == "replica" || name == "fused" ? count(part, "trials") : 0;
            if (escaped)
                where += text("%s%s %" PRIu64, where.empty() ? "" : ", ", name.c_str(), escaped);
        }
        std::string first;
        const std::vector<const json_t *> escapes = list_at(each.report.get(), "escapes");
        for (size_t i = 0; i < std::min(escapes.size(), escapes_shown); i++) {
            if (!json_is_true(json_object_get(escapes[i], "stray")))
                first +=
                    text("%s%" PRIu64 " (%s)", first.empty() ? "" : ", ",
                         count(escapes[i], "trial"), string_at(escapes[i], "instruction").c_str());
        }
        rows.push_back({each.what->scheme,
                        percent(share(in_replicas, count(each.report.get(), "trials"))),
                        where.empty() ? "none" : where, first});
    }
    return "\nWhere the faults and the SDCs were, without stray stores:\n\n" +
           bench::table("lrll", rows);
}

const result *find(const results &all, const std::string &name)
{
    const auto found = std::find_if(all.begin(), all.end(),
                                    [&](const result &each) { return each.what->name == name; });
    return found == all.end() ? nullptr : &*found;
}

/* What the text of Acosta's thesis says; its exact rates are only in its charts. */
std::string acosta(const std::string &scheme, const std::string &application)
{
    if (scheme == "detect")
        return application == "cg" ? "about 80" : "over 90";
    return application == "cg" ? "lower; the worst of the three" : "lower, but still high";
}

void add_comparison(const result &plain, const result &guarded, std::vector<row> &rows)
{
    const campaign &what = *guarded.what;
    const std::string faults = what.model + (what.group == "all" ? "" : ", " + what.group);
    const auto add_row = [&](const std::string &name, const sdc_sum &before, const sdc_sum &after) {
        rows.push_back({what.scheme, faults, name, std::to_string(after.trials),
                        percent(before.rate()), percent(after.rate()), removed(before, after)});
    };
    sdc_sum all_before;
    sdc_sum all_after;
    for (const std::string &application : what.applications) {
        sdc_sum before;
        sdc_sum after;
        before.add(plain.kernels_of(application));
        after.add(guarded.kernels_of(application));
        if (!before.trials)
            continue;
        add_row(application, before, after);
        rows.back().push_back(what.part == "reduced" ? acosta(what.scheme, application) : "");
        all_before.add(plain.kernels_of(application), 1 / before.instructions());
        all_after.add(guarded.kernels_of(application), 1 / before.instructions());
    }
    add_row("all", all_before, all_after);
}

std::string comparison_table(const std::string &part, const results &all)
{
    std::vector<row> rows = {{"Scheme", "Faults", "Application", "Trials", "SDC plain, %",
                              "SDC protected, %", "SDCs removed, %", "Acosta's detection, %"}};
    for (const comparison &each : the_plan().comparisons) {
        const result *plain = find(all, each.plain);
        const result *guarded = find(all, each.guarded);
        if (plain && guarded)
            add_comparison(*plain, *guarded, rows);
    }
    return bench::table(part == "reduced" ? "lllrrrrl" : "lllrrrr", rows);
}

/* A line for each scheme and reason. */
std::string remarks(const results &all)
{
    std::map<std::string, std::set<std::string>> kernels;
    for (const result &each : all) {
        for (const json_t *kernel : list_at(each.report.get(), "kernels")) {
            for (const auto &[key, verb] : {std::pair{"not_injected", "not injected"},
                                            std::pair{"not_protected", "unprotected"}}) {
                const std::string reason = string_at(kernel, key);
                if (!reason.empty())
                    kernels[text("Under %s, %s (%s):", each.what->scheme.c_str(), verb,
                                 reason.c_str())]
                        .insert(string_at(kernel, "name"));
            }
        }
    }
    std::string list = kernels.empty() ? "" : "\n";
    for (const auto &[what, names] : kernels) {
        std::string line = what;
        for (const std::string &name : names)
            line += (name == *names.begin() ? " " : ", ") + name;
        list += "- " + bench::escaped(line) + "\n";
    }
    return list;
}

std::string section(const std::string &part, const results &all)
{
    const json_t *first = all.front().report.get();
    std::string body = text(
        "%s; %s level; size %" PRIu64 ".\n\n", bench::escaped(string_at(first, "device")).c_str(),
        string_at(first, "level").c_str(), count(json_object_get(first, "setup"), "size"));
    if (part == "transient" || part == "permanent")
        body += outcome_table(all) + application_table(all);
    else
        body += comparison_table(part, all);
    return body + (part == "transient" ? escape_table(all) : "") + remarks(all);
}

void require_fit_for_page(const result &each)
{
    const json_t *setup = json_object_get(each.report.get(), "setup");
    if (!json_is_false(json_object_get(setup, "emulated")) ||
        count(setup, "trials") < each.what->trials)
        fail("only a run on a GPU with all its trials can go into the page, and %s is none",
             each.what->name.c_str());
}

} // namespace

void print_sections(const std::string &directory)
{
    for (const char *part : parts) {
        const results all = load_part(directory, part);
        if (!all.empty())
            printf("## %s\n\n%s\n", part, section(part, all).c_str());
    }
}

void update_page(const std::string &directory, const std::string &page)
{
    const std::vector<campaign> &planned = the_plan().campaigns;
    std::map<std::string, std::string> sections;
    for (const char *part : parts) {
        const results all = load_part(directory, part);
        std::for_each(all.begin(), all.end(), require_fit_for_page);
        if (std::count_if(planned.begin(), planned.end(), [=](const campaign &one) {
                return one.part == part;
            }) == static_cast<std::ptrdiff_t>(all.size()))
            sections[part] = section(part, all);
        else
            printf("%s is not finished, and stays as it is\n", part);
    }
    if (sections.empty())
        fail("%s has no finished part", directory.c_str());
    for (const auto &[part, body] : sections)
        bench::replace_section(page, "rk-coverage " + part, body);
}

} // namespace coverage
