/* rk-coverage: run the fault campaigns of docs/results.md, and write its tables. */
#include "apps/program.h"
#include "bench/coverage/run.h"
#include "bench/coverage/sections.h"

#include <algorithm>
#include <cstdio>

using namespace coverage;
using app::usage_error;

namespace
{

constexpr int exit_unfinished = 3;

struct request {
    run_options run;
    words names;
    std::string page;
    bool tables = false, help = false;
};

void print_help()
{
    printf("Usage: rk-coverage [OPTION]... DIRECTORY [PART | CAMPAIGN]...\n"
           "       rk-coverage --tables DIRECTORY [--page FILE]\n"
           "Run the fault campaigns of docs/results.md; by default all. The same command again\n"
           "resumes them.\n\n"
           "  --jobs N              run so many at once (default 4)\n"
           "  --stop-after SECONDS  start none later than that, and exit with %d if some are left\n"
           "  --size N              the side of the matrices, in place of the usual ones\n"
           "  --trials N            for each kernel, in place of the usual numbers\n"
           "  --emulate             on the CPU\n"
           "  --tables              print the tables of what has been run\n"
           "  --page FILE           fill in the tables of docs/results.md instead\n\n"
           "A campaign's name begins with its part's:\n",
           exit_unfinished);
    for (const campaign &one : the_plan().campaigns)
        printf("  %s\n", one.name.c_str());
}

uint64_t positive(const char *option)
{
    const uint64_t value = app::parse_number(option, optarg);
    if (!value)
        throw usage_error(app::text("%s is at least 1", option));
    return value;
}

request parse(int argc, char **argv)
{
    static const option options[] = {{"jobs", required_argument, nullptr, 'j'},
                                     {"stop-after", required_argument, nullptr, 's'},
                                     {"size", required_argument, nullptr, 'z'},
                                     {"trials", required_argument, nullptr, 'n'},
                                     {"emulate", no_argument, nullptr, 'e'},
                                     {"tables", no_argument, nullptr, 't'},
                                     {"page", required_argument, nullptr, 'p'},
                                     {"help", no_argument, nullptr, 'h'},
                                     {nullptr, 0, nullptr, 0}};
    request asked;
    app::option_values given;
    for (int key = 0; (key = app::next_option(argc, argv, options, given)) != -1;) {
        asked.run.emulate |= key == 'e';
        asked.tables |= key == 't' || key == 'p';
        asked.help |= key == 'h';
        if (key == 'j')
            asked.run.jobs = positive("--jobs");
        if (key == 's')
            asked.run.stop_after = app::parse_number("--stop-after", optarg);
        if (key == 'z')
            asked.run.size = positive("--size");
        if (key == 'n')
            asked.run.trials = positive("--trials");
        if (key == 'p')
            asked.page = optarg;
    }
    if (asked.help)
        return asked;
    if (optind == argc)
        throw usage_error("name a directory for the results");
    asked.run.directory = argv[optind];
    asked.names.assign(argv + optind + 1, argv + argc);
    if (asked.tables && !asked.names.empty())
        throw usage_error("--tables takes all that the directory holds, so no parts");
    return asked;
}

/* With those whose profiles they need. */
std::vector<const campaign *> choose(const words &names)
{
    const std::vector<campaign> &all = the_plan().campaigns;
    words wanted = names;
    for (const std::string &name : names) {
        bool known = false;
        for (const campaign &one : all) {
            known |= one.name == name || one.part == name;
            if (one.name == name)
                wanted.push_back(one.profile_from);
        }
        if (!known)
            throw usage_error(app::text("there is no part or campaign '%s'", name.c_str()));
    }
    std::vector<const campaign *> chosen;
    for (const campaign &one : all) {
        if (names.empty() || std::count(wanted.begin(), wanted.end(), one.name) ||
            std::count(wanted.begin(), wanted.end(), one.part))
            chosen.push_back(&one);
    }
    return chosen;
}

int run(int argc, char **argv)
{
    const request asked = parse(argc, argv);
    if (asked.help) {
        print_help();
    } else if (!asked.page.empty()) {
        update_page(asked.run.directory, asked.page);
    } else if (asked.tables) {
        print_sections(asked.run.directory);
    } else {
        const run_result result = run_campaigns(choose(asked.names), asked.run);
        if (result.left)
            printf("campaigns left: %zu\n", result.left);
        if (result.failed)
            app::fail("campaigns that failed: %zu", result.failed);
        return result.left ? exit_unfinished : 0;
    }
    return 0;
}

} // namespace

int main(int argc, char **argv)
{
    return app::guarded_main("rk-coverage", run, argc, argv);
}
