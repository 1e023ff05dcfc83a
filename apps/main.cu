/* rk-app: run the applications, plain or protected. */
#include "apps/instance.h"
#include "apps/program.h"

#include <cinttypes>
#include <cstdio>
#include <getopt.h>
#include <optional>
#include <strings.h>

using namespace app;

namespace
{

struct request {
    std::vector<const application *> programs;
    std::optional<rk_scheme> scheme;
    bool standard = false, region = false, matrix = false, check = true, help = false;
    uint64_t seed = 1;
};

void print_help()
{
    puts("Usage: rk-app [OPTION]... APPLICATION...\n"
         "Run applications, and print a checksum of each array that they write.\n"
         "With no scheme the launches are plain, and the library is never called.\n\n"
         "  --size SIZE    small (the default) or standard\n"
         "  --scheme NAME  protect each launch, such as with auto or lmkes\n"
         "  --region       protect all launches as one region (by default with auto)\n"
         "  --matrix       run every scheme, per launch and as a region, against the plain run\n"
         "  --seed N       choose the inputs (default 1)\n"
         "  --no-check     do not compare with the CPU reference\n");
    printf("Applications:");
    for (const application *program : applications())
        printf(" %s", program->name);
    puts(", or all");
}

void add_programs(const char *name, request &asked)
{
    if (strcasecmp(name, "all") == 0)
        asked.programs.insert(asked.programs.end(), applications().begin(), applications().end());
    else if (const application *program = find_application(name))
        asked.programs.push_back(program);
    else
        throw usage_error(text("there is no application '%s'", name));
}

request parse(int argc, char **argv)
{
    static const option options[] = {
        {"size", required_argument, nullptr, 'z'}, {"scheme", required_argument, nullptr, 's'},
        {"region", no_argument, nullptr, 'r'},     {"matrix", no_argument, nullptr, 'm'},
        {"seed", required_argument, nullptr, 'e'}, {"no-check", no_argument, nullptr, 'n'},
        {"help", no_argument, nullptr, 'h'},       {nullptr, 0, nullptr, 0}};
    request asked;
    for (int key = 0; (key = next_option(argc, argv, options)) != -1;) {
        asked.region |= key == 'r';
        asked.matrix |= key == 'm';
        asked.check &= key != 'n';
        asked.help |= key == 'h';
        if (key == 'z')
            asked.standard = parse_size(optarg);
        if (key == 'e')
            asked.seed = parse_number("--seed", optarg);
        if (key == 's' && rk_scheme_parse(optarg, &asked.scheme.emplace()) != RK_OK)
            throw usage_error(rk_last_error());
    }
    for (int i = optind; i < argc; i++)
        add_programs(argv[i], asked);
    if (asked.programs.empty() && !asked.help)
        throw usage_error("name an application, or 'all'");
    if (asked.matrix && (asked.scheme || asked.region))
        throw usage_error("--matrix runs every scheme both ways, so takes no --scheme or --region");
    return asked;
}

/* FNV-1a. */
uint64_t checksum(const std::vector<float> &values)
{
    const auto *bytes = reinterpret_cast<const unsigned char *>(values.data());
    uint64_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < values.size() * sizeof(float); i++)
        hash = (hash ^ bytes[i]) * 0x100000001b3U;
    return hash;
}

void run_protected(const instance &loaded, const protection &how)
{
    loaded.enqueue(how);
    const rk_counts counts = wait_for_verdicts();
    printf("%s: %s: %" PRIu64 " launches, %" PRIu64 " checked, %" PRIu64 " skipped, %" PRIu64
           " corrected, %" PRIu64 " fallbacks\n",
           loaded.program.name, rk_scheme_name(how.scheme), counts.launches, counts.checked,
           counts.skipped, counts.corrected, counts.fallbacks);
}

void run(const application &program, const request &asked)
{
    instance loaded(program, asked.standard ? program.standard : program.small, asked.seed);
    if (asked.scheme || asked.region)
        run_protected(loaded, {asked.scheme.value_or(RK_AUTO), asked.region});
    else
        loaded.enqueue();

    const results got = loaded.download();
    for (const auto &[name, values] : got)
        printf("%s: %s %016" PRIx64 "\n", program.name, name.c_str(), checksum(values));
    if (asked.check)
        printf("%s: matches the reference, using %.2g%% of the tolerance\n", program.name,
               100 * reference(program, loaded.size, loaded.work).check(got));
    if (asked.matrix)
        printf("%s: %d protected runs match the plain run bit for bit\n", program.name,
               loaded.run_every_scheme(got));
}

int run_all(int argc, char **argv)
{
    const request asked = parse(argc, argv);
    if (asked.help) {
        print_help();
        return 0;
    }
    for (const application *program : asked.programs) {
        try {
            run(*program, asked);
        } catch (const std::exception &error) {
            fail("%s: %s", program->name, error.what());
        }
    }
    return 0;
}

} // namespace

int main(int argc, char **argv)
{
    return guarded_main("rk-app", run_all, argc, argv);
}
