/* Turns the campaigns' reports into tables: full ones for each part of the plan, and short ones
 * for docs/results.md, which defines the figures. */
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

uint64_t size_of(const json_t *report)
{
    return count(json_object_get(report, "setup"), "size");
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

bool belongs_to(const campaign &one, const words &parts)
{
    return std::find(parts.begin(), parts.end(), one.part) != parts.end();
}

/* Yields those campaigns of the parts that are finished. */
results load_parts(const std::string &directory, const words &parts)
{
    if (!std::filesystem::is_directory(directory))
        fail("there is no directory %s", directory.c_str());
    results all;
    std::map<std::string, uint64_t> sizes; /* of each part */
    for (const campaign &one : the_plan().campaigns) {
        const std::string path = report_path(directory, one.name);
        if (!belongs_to(one, parts) || !std::filesystem::exists(path))
            continue;
        all.push_back({&one, bench::load_json(path)});
        const json_t *report = all.back().report.get();
        if (string_at(report, "format") != "rk-inject" || count(report, "version") != 1)
            fail("%s is not a report of rk inject in version 1", path.c_str());
        if (string_at(report, "device") != string_at(all.front().report.get(), "device") ||
            size_of(report) != sizes.emplace(one.part, size_of(report)).first->second)
            fail("%s is of another GPU or size than the rest of its table", path.c_str());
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
std::string removed(const sdc_sum &plain, const sdc_sum &guarded, int digits = 1)
{
    const rk_rate before = plain.rate();
    const rk_rate after = guarded.rate();
    if (before.rate <= 0)
        return "no SDCs";
    const double growth = guarded.instructions() / plain.instructions();
    return text("%.*f (%.*f to %.*f)", digits, 100 * (1 - (growth * after.rate / before.rate)),
                digits, 100 * (1 - (growth * after.high / before.low)), digits,
                100 * (1 - (growth * after.low / before.high)));
}

/* The two kinds of SDC: wrong outputs that were passed as right, and stray stores. */
row sdc_cells(const json_t *report)
{
    const uint64_t trials = count(report, "trials");
    const uint64_t stray = count(report, "stray");
    return {percent(share(count(report, "sdc") - stray, trials), 2),
            percent(share(stray, trials), 2)};
}

void append(row &cells, const row &more)
{
    cells.insert(cells.end(), more.begin(), more.end());
}

std::string outcome_table(const results &all)
{
    std::vector<row> rows = {{"Scheme", "Trials", "SDC, %", "Stray store, %", "Corrected, %",
                              "Detected, %", "Masked, %", "Crash, %", "Hang, %"}};
    for (const result &each : all) {
        const json_t *report = each.report.get();
        const uint64_t trials = count(report, "trials");
        rows.push_back({each.what->scheme, std::to_string(trials)});
        append(rows.back(), sdc_cells(report));
        for (const char *outcome : {"corrected", "detected", "masked", "crash", "hang"})
            rows.back().push_back(percent(share(count(report, outcome), trials)));
    }
    return bench::table("lrrrrrrrr", rows);
}

/* The share of a campaign's faults that struck the program's code, and not the library's. */
rk_rate in_replicas(const json_t *report)
{
    uint64_t struck = 0;
    for (const json_t *part : list_at(report, "parts")) {
        const std::string name = string_at(part, "part");
        struck += name == "replica" || name == "fused" ? count(part, "trials") : 0;
    }
    return share(struck, count(report, "trials"));
}

std::string escape_table(const results &all)
{
    std::vector<row> rows = {{"Scheme", "Faults in the replicas, %",
                              "SDCs, by where the fault landed", "Their first trials"}};
    for (const result &each : all) {
        if (each.what->scheme == "none")
            continue;
        std::string where;
        for (const json_t *part : list_at(each.report.get(), "parts")) {
            const std::string name = string_at(part, "part");
            const uint64_t escaped = count(part, "sdc") - count(part, "stray");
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
        rows.push_back({each.what->scheme, percent(in_replicas(each.report.get())),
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

struct compared {
    std::string application;
    sdc_sum before, after;

    row cells() const
    {
        return {std::to_string(after.trials), percent(before.rate()), percent(after.rate()),
                removed(before, after)};
    }
};

const row compared_headings = {"Trials", "SDC unprotected, %", "SDC protected, %",
                               "SDCs removed, %"};

/* Yields each application, and last their sum, in which each weighs the same. */
std::vector<compared> compare(const result &plain, const result &guarded)
{
    std::vector<compared> found;
    compared all = {"all", {}, {}};
    for (const std::string &application : guarded.what->applications) {
        compared one = {application, {}, {}};
        one.before.add(plain.kernels_of(application));
        one.after.add(guarded.kernels_of(application));
        if (!one.before.trials)
            continue;
        found.push_back(one);
        all.before.add(plain.kernels_of(application), 1 / one.before.instructions());
        all.after.add(guarded.kernels_of(application), 1 / one.before.instructions());
    }
    found.push_back(all);
    return found;
}

/* Calls `visit` with the unprotected and the protected result of each finished comparison. */
template <class Visit> void each_comparison(const results &all, Visit visit)
{
    for (const comparison &each : the_plan().comparisons) {
        const result *plain = find(all, each.plain);
        const result *guarded = find(all, each.guarded);
        if (plain && guarded)
            visit(*plain, *guarded);
    }
}

std::string faults_of(const campaign &what)
{
    return what.model + (what.group == "all" ? "" : ", " + what.group);
}

std::string comparison_table(const results &all)
{
    std::vector<row> rows = {{"Scheme", "Faults", "Application"}};
    append(rows[0], compared_headings);
    each_comparison(all, [&](const result &plain, const result &guarded) {
        for (const compared &one : compare(plain, guarded)) {
            rows.push_back({guarded.what->scheme, faults_of(*guarded.what), one.application});
            append(rows.back(), one.cells());
        }
    });
    return bench::table("lllrrrr", rows);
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
    std::string body = text("%s; %s level; size %" PRIu64 ".\n\n",
                            bench::escaped(string_at(first, "device")).c_str(),
                            string_at(first, "level").c_str(), size_of(first));
    if (part == "transient" || part == "permanent")
        body += outcome_table(all);
    else
        body += comparison_table(all);
    return body + (part == "transient" ? escape_table(all) : "") + remarks(all);
}

/* A row for each scheme, with its transient faults and then its permanent ones. */
std::string replicas_for_page(const results &all)
{
    std::vector<row> rows = {{"Scheme", "Flipped bit: wrong output", "Stray store", "Corrected",
                              "Detected", "In the replicas", "Faulty SM: wrong output",
                              "Stray store"}};
    for (const result &each : all) {
        const result *permanent = find(all, "permanent-" + each.what->scheme);
        if (each.what->part != "transient" || !permanent)
            continue;
        const json_t *report = each.report.get();
        const auto brief = [](rk_rate rate) { return text("%.1f", 100 * rate.rate); };
        row &cells = rows.emplace_back(1, each.what->scheme);
        append(cells, sdc_cells(report));
        for (const char *outcome : {"corrected", "detected"})
            cells.push_back(brief(share(count(report, outcome), count(report, "trials"))));
        cells.push_back(each.what->scheme == "none" ? "" : brief(in_replicas(report)));
        append(cells, sdc_cells(permanent->report.get()));
    }
    const json_t *first = all.front().report.get();
    return text("%s; size %" PRIu64 "; %" PRIu64
                " trials for each scheme and kind of fault; in %%.\n\n",
                bench::escaped(string_at(first, "device")).c_str(), size_of(first),
                count(first, "trials")) +
           bench::table("lrrrrrrr", rows);
}

size_t kernels_left_out(const result &each)
{
    const std::vector<const json_t *> kernels = list_at(each.report.get(), "kernels");
    return std::count_if(kernels.begin(), kernels.end(), [](const json_t *kernel) {
        return !string_at(kernel, "not_injected").empty() ||
               !string_at(kernel, "not_protected").empty();
    });
}

/* A row for each comparison, over all of its applications. */
std::string methods_for_page(const results &all)
{
    std::vector<row> rows = {{"Scheme", "Faults", "Size"}};
    append(rows[0], compared_headings);
    rows[0].emplace_back("Kernels left out");
    each_comparison(all, [&](const result &plain, const result &guarded) {
        rows.push_back({guarded.what->scheme, faults_of(*guarded.what),
                        std::to_string(size_of(guarded.report.get()))});
        append(rows.back(), compare(plain, guarded).back().cells());
        rows.back().push_back(std::to_string(kernels_left_out(guarded)));
    });
    return bench::escaped(string_at(all.front().report.get(), "device")) + ".\n\n" +
           bench::table("llrrrrrr", rows);
}

/* A row for each fault model, over all applications. */
std::string models_for_page(const results &all)
{
    std::vector<row> rows = {{"Faults", "Trials", "Wrong outputs", "Stray stores", "Corrected",
                              "Detected", "Instructions, × plain", "SDC unprotected, %",
                              "SDCs removed, %", "Kernels left out"}};
    each_comparison(all, [&](const result &plain, const result &guarded) {
        const json_t *report = guarded.report.get();
        const compared sum = compare(plain, guarded).back();
        rows.push_back({guarded.what->model, std::to_string(sum.after.trials),
                        std::to_string(count(report, "sdc") - count(report, "stray"))});
        for (const char *outcome : {"stray", "corrected", "detected"})
            rows.back().push_back(std::to_string(count(report, outcome)));
        append(rows.back(), {text("%.1f", sum.after.instructions() / sum.before.instructions()),
                             percent(sum.before.rate()), removed(sum.before, sum.after, 2),
                             std::to_string(kernels_left_out(guarded))});
    });
    const json_t *first = all.front().report.get();
    return text("%s; size %" PRIu64 ".\n\n", bench::escaped(string_at(first, "device")).c_str(),
                size_of(first)) +
           bench::table("lrrrrrrrrr", rows);
}

struct page_table {
    const char *name;
    words parts;
    std::string (*make)(const results &);
};

const page_table page_tables[] = {
    {"replicas", {"transient", "permanent"}, replicas_for_page},
    {"models", {"models"}, models_for_page},
    {"methods", {"reduced", "checks", "partial", "signature"}, methods_for_page}};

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
    for (const page_table &table : page_tables) {
        for (const std::string &part : table.parts) {
            const results all = load_parts(directory, {part});
            if (all.empty())
                continue;
            const std::string body =
                part == "models" ? models_for_page(all) + remarks(all) : section(part, all);
            printf("## %s\n\n%s\n", part.c_str(), body.c_str());
        }
    }
}

void update_page(const std::string &directory, const std::string &page)
{
    const std::vector<campaign> &planned = the_plan().campaigns;
    std::map<std::string, std::string> finished;
    for (const page_table &table : page_tables) {
        const results all = load_parts(directory, table.parts);
        std::for_each(all.begin(), all.end(), require_fit_for_page);
        if (std::count_if(planned.begin(), planned.end(), [&](const campaign &one) {
                return belongs_to(one, table.parts);
            }) == static_cast<std::ptrdiff_t>(all.size()))
            finished[table.name] = table.make(all);
        else
            printf("the table '%s' lacks campaigns, and stays as it is\n", table.name);
    }
    if (finished.empty())
        fail("%s has too few campaigns for any table", directory.c_str());
    for (const auto &[name, body] : finished)
        bench::replace_section(page, "rk-coverage " + name, body);
}

} // namespace coverage
