/* rk-bench: choose the parts, run them, and keep the record up to date after each. */
#include "apps/program.h"
#include "bench/part.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <optional>
#include <sstream>
#include <strings.h>
#include <unistd.h>

using namespace bench;
using app::text;
using app::usage_error;

namespace
{

constexpr int exit_out_of_time = 3;

struct listed_part {
    std::string name;
    const char *group;
    std::function<void(const part &)> measure;
};

std::vector<listed_part> all_parts(const std::vector<rk_scheme> &woven)
{
    std::vector<listed_part> parts = {
        {"kernels", "basics", measure_kernels}, {"short", "basics", measure_short_kernel},
        {"vote", "basics", measure_vote},       {"memory", "basics", measure_memory},
        {"regions", "basics", measure_regions}, {"sampling", "basics", measure_sampling},
        {"ske", "basics", measure_rewriting}};
    for (const app::application *program : app::applications())
        parts.push_back({program->name, "applications",
                         [program](const part &out) { compare_schemes(*program, out); }});
    parts.push_back({"interfaces", "interfaces", measure_interfaces});
    parts.push_back({"reduced", "reduced", measure_reduced});
    parts.push_back({"signature", "signature", measure_signature});
    for (const app::application *program : app::applications())
        parts.push_back({text("woven-%s", program->name), "woven",
                         [=](const part &out) { measure_woven(*program, woven, out); }});
    parts.push_back({"registers", "registers", measure_register_checks});
    parts.push_back({"pvf", "pvf", measure_pvf});
    parts.push_back({"selection", "selection", measure_selection});
    for (const app::application *program : app::applications())
        parts.push_back({text("corrections-%s", program->name), "corrections",
                         [program](const part &out) { measure_corrections(*program, out); }});
    parts.push_back({"ways-kernels", "ways", measure_ways});
    for (const app::application *program : app::applications())
        parts.push_back({text("ways-%s", program->name), "ways",
                         [program](const part &out) { measure_ways_of(*program, out); }});
    /* It is the last of them, since the library keeps later shadows off the SM that it names. */
    parts.push_back({"ways-faults", "ways", measure_ways_with_faults});
    for (const app::application *program : partial_applications())
        parts.push_back({text("partial-%s", program->name), "partial",
                         [program](const part &out) { measure_partial(*program, out); }});
    return parts;
}

struct request {
    std::vector<listed_part> parts;
    std::optional<bool> standard;
    std::optional<uint64_t> stop_after;
    std::optional<std::string> json_path, tables_path, page_path;
    bool resume = false, help = false;
};

void print_help()
{
    puts("Usage: rk-bench [OPTION]... [PART]...\n"
         "       rk-bench --tables FILE [--page PAGE]\n"
         "Check and time protected launches; with no PART, run all the parts.\n\n"
         "  --size SIZE           standard (the default on a GPU) or small (on the emulator)\n"
         "  --schemes A,B,...     time these in the woven parts, instead of the usual ones\n"
         "  --json FILE           write the record to FILE after each part\n"
         "  --resume              keep the parts that FILE has finished, and run the others\n"
         "  --stop-after SECONDS  start no further part once this long has passed\n"
         "  --tables FILE         print the tables of a record; needs no GPU\n"
         "  --page PAGE           fill in the tables that docs/results.md marks instead,\n"
         "                        and draw cost.svg beside the page\n");
    printf("Parts:");
    for (const listed_part &each : all_parts({}))
        printf(" %s", each.name.c_str());
    puts(
        "\n'basics' stands for the first seven, 'applications' for those named after one, and\n"
        "'woven', 'corrections', 'ways' and 'partial' for those that begin so. The last two kinds\n"
        "run only if they are named: they time shadows beside copies, and run fault campaigns.\n\n"
        "Exit status: 1 if a part failed; 2 for a wrong command\n"
        "line; 3 if --stop-after left parts to do.");
}

std::vector<listed_part> choose_parts(const std::vector<const char *> &words,
                                      const std::vector<rk_scheme> &woven)
{
    const auto names = [](const char *word, const listed_part &each) {
        return strcasecmp(word, each.name.c_str()) == 0 || strcasecmp(word, each.group) == 0;
    };
    const std::vector<listed_part> all = all_parts(woven);
    for (const char *word : words)
        if (std::none_of(all.begin(), all.end(),
                         [&](const auto &each) { return names(word, each); }))
            throw usage_error(text("there is no part '%s'", word));

    std::vector<listed_part> chosen;
    for (const listed_part &each : all)
        if ((words.empty() && strcmp(each.group, "partial") != 0 &&
             strcmp(each.group, "ways") != 0) ||
            std::any_of(words.begin(), words.end(), [&](auto word) { return names(word, each); }))
            chosen.push_back(each);
    return chosen;
}

std::vector<rk_scheme> parse_schemes(const char *list)
{
    std::vector<rk_scheme> schemes;
    std::istringstream names(list);
    for (std::string name; std::getline(names, name, ',');)
        if (rk_scheme_parse(name.c_str(), &schemes.emplace_back()) != RK_OK)
            throw usage_error(rk_last_error());
    if (schemes.empty())
        throw usage_error("--schemes needs a scheme");
    return schemes;
}

request parse(int argc, char **argv)
{
    static const option options[] = {{"size", required_argument, nullptr, 'z'},
                                     {"schemes", required_argument, nullptr, 'c'},
                                     {"json", required_argument, nullptr, 'j'},
                                     {"resume", no_argument, nullptr, 'r'},
                                     {"stop-after", required_argument, nullptr, 's'},
                                     {"tables", required_argument, nullptr, 't'},
                                     {"page", required_argument, nullptr, 'p'},
                                     {"help", no_argument, nullptr, 'h'},
                                     {nullptr, 0, nullptr, 0}};
    request asked;
    std::vector<rk_scheme> woven = usual_woven_schemes();
    app::option_values given;
    for (int key = 0; (key = app::next_option(argc, argv, options, given)) != -1;) {
        switch (key) {
        case 'z':
            asked.standard = app::parse_size(optarg);
            break;
        case 'c':
            woven = parse_schemes(optarg);
            break;
        case 'j':
            asked.json_path = optarg;
            break;
        case 'r':
            asked.resume = true;
            break;
        case 's':
            asked.stop_after = app::parse_number("--stop-after", optarg);
            break;
        case 't':
            asked.tables_path = optarg;
            break;
        case 'p':
            asked.page_path = optarg;
            break;
        default:
            asked.help = true;
        }
    }
    asked.parts = choose_parts({argv + optind, argv + argc}, woven);
    if (asked.resume && !asked.json_path)
        throw usage_error("--resume needs --json");
    if (asked.page_path && !asked.tables_path)
        throw usage_error("--page needs --tables");
    if (asked.tables_path &&
        (optind < argc || asked.json_path || asked.standard || asked.stop_after))
        throw usage_error("--tables measures nothing, so it takes only --page");
    return asked;
}

/* Measurements are never overwritten, and never mixed with those of another set-up. */
json open_record(const request &asked, bool standard)
{
    json fresh = new_record(standard);
    if (!asked.json_path)
        return fresh;
    const std::string &path = *asked.json_path;
    if (access(path.c_str(), F_OK) != 0) {
        save_json(fresh.get(), path); /* find out now if it cannot be written */
        return fresh;
    }
    if (!asked.resume)
        app::fail("%s exists: remove it, or add to it with --resume", path.c_str());
    json earlier = load_record(path);
    if (!json_equal(json_object_get(earlier.get(), "setup"), json_object_get(fresh.get(), "setup")))
        app::fail("%s is from another device, version or size", path.c_str());
    return earlier;
}

/* A part that fails keeps what it had measured, and does not keep the others from running. */
bool run_part(const listed_part &chosen, const part &out)
{
    const double start = now_us();
    std::string error;
    try {
        chosen.measure(out);
    } catch (const std::exception &thrown) {
        error = thrown.what();
        json_t *words = json_string(error.c_str());
        json_object_set_new(out.record.get(), "error", words ? words : json_string("not UTF-8"));
    }
    /* Leave no verdicts and no copies to the next part. */
    [[maybe_unused]] const rk_status reported_already = rk_wait(nullptr);
    rk_memory_release();

    const double seconds = (now_us() - start) / 1e6;
    json_object_set_new(out.record.get(), "seconds", json_real(seconds));
    fprintf(stderr, "rk-bench: %s: %s after %.1f s%s%s\n", chosen.name.c_str(),
            error.empty() ? "done" : "FAILED", seconds, error.empty() ? "" : ": ", error.c_str());
    return error.empty();
}

int measure(const request &asked)
{
    const double start = now_us();
    const bool standard = asked.standard.value_or(!on_emulator());
    const json record = open_record(asked, standard);
    json_t *parts = json_object_get(record.get(), "parts");

    int started = 0, failed = 0, left = 0;
    for (const listed_part &chosen : asked.parts) {
        const json_t *earlier = json_object_get(parts, chosen.name.c_str());
        if (earlier && !json_object_get(earlier, "error"))
            continue;
        if (started && asked.stop_after &&
            (now_us() - start) / 1e6 >= static_cast<double>(*asked.stop_after)) {
            left++;
            continue;
        }
        started++;
        const part out(standard);
        failed += !run_part(chosen, out);
        json_object_set(parts, chosen.name.c_str(), out.record.get());
        if (asked.json_path)
            save_json(record.get(), *asked.json_path);
    }
    fputs(tables(record.get()).c_str(), stdout);
    if (left)
        fprintf(stderr, "rk-bench: out of time; parts left: %d\n", left);
    if (failed)
        return 1;
    return left ? exit_out_of_time : 0;
}

int run(int argc, char **argv)
{
    const request asked = parse(argc, argv);
    setenv("RK_BACKGROUND", "off", 1);
    if (asked.help)
        print_help();
    else if (!asked.tables_path)
        return measure(asked);
    else if (asked.page_path)
        update_page(load_record(*asked.tables_path).get(), *asked.page_path);
    else
        fputs(tables(load_record(*asked.tables_path).get()).c_str(), stdout);
    return 0;
}

} // namespace

int main(int argc, char **argv)
{
    return app::guarded_main("rk-bench", run, argc, argv);
}
