/* Reads the options of `rk inject`, and refuses those that do not go together. */
#include "cli/inject_request.h"

#include "cli/cli.h"
#include "cli/inject_outputs.h"
#include "cli/options.h"
#include "inject/rank.h"
#include "inject/settings.h"
#include "ptx/passes/inject/inject.h"
#include "settings/values.h"
#include "wire/run_counts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define refuse(...) rk_cli_usage_error("inject", __VA_ARGS__)

static const struct option known_options[] = {{"scheme", required_argument, NULL, 's'},
                                              {"policy", required_argument, NULL, 'p'},
                                              {"trials", required_argument, NULL, 't'},
                                              {"margin", required_argument, NULL, 'a'},
                                              {"threshold", required_argument, NULL, 'T'},
                                              {"seed", required_argument, NULL, 'd'},
                                              {"model", required_argument, NULL, 'm'},
                                              {"recur", required_argument, NULL, 'R'},
                                              {"group", required_argument, NULL, 'g'},
                                              {"level", required_argument, NULL, 'l'},
                                              {"kernel", required_argument, NULL, 'k'},
                                              {"thin", no_argument, NULL, 'n'},
                                              {"sampling", required_argument, NULL, 'b'},
                                              {"results", required_argument, NULL, 'r'},
                                              {"shard", required_argument, NULL, 'i'},
                                              {"lock", required_argument, NULL, 'L'},
                                              {"merge", no_argument, NULL, 'M'},
                                              {"only", required_argument, NULL, 'o'},
                                              {"json", required_argument, NULL, 'j'},
                                              {"thread-profile", required_argument, NULL, 'f'},
                                              {"pvf", no_argument, NULL, 'v'},
                                              {"timeout", required_argument, NULL, 'w'},
                                              {"unguarded", no_argument, NULL, 'u'},
                                              {"show-output", no_argument, NULL, 'O'},
                                              {"emulate", no_argument, NULL, 'e'},
                                              {"help", no_argument, NULL, 'h'},
                                              {0}};

void rk_inject_print_help(void)
{
    fputs("Usage: rk inject [OPTION...] [--] PROGRAM [ARGUMENT...]\n"
          "       rk inject --merge [--json FILE] [--thread-profile FILE] RESULTS...\n"
          "Inject faults into the kernels of a CUDA program, and count what becomes of them.\n\n"
          "What is measured:\n"
          "  --scheme NAME          Protect every kernel so; by default it runs as it is\n"
          "  --policy FILE          Choose schemes by kernel name\n"
          "  --model NAME           The kind of fault; by default bit\n"
          "  --recur SHARE          How often a fault of an output model strikes a replay too\n"
          "  --group NAME           The instructions that it strikes; by default all\n"
          "  --level LEVEL          Judge what the kernel wrote (the default), or the program\n"
          "  --kernel PATTERN       Strike only these kernels\n"
          "  --thin                 Strike only a sample of each kernel's launches\n\n"
          "How many trials:\n"
          "  --trials N             By default 1000, or 400 for a group of threads\n"
          "  --margin SHARE         Until every rate is known so well, such as 0.01 or 1%\n"
          "  --threshold SHARE      Until each SDC rate is known to be above or below this, in\n"
          "                         at most 6400; by default 5% with --thread-profile\n"
          "  --sampling STRATA      So many for the program (the default), for each of its\n"
          "                         kernels, or for each group of threads\n"
          "  --seed N               Choose the faults; by default 0\n"
          "  --only N               Run trial N alone, and tell what happened\n\n"
          "Files:\n"
          "  --json FILE            Write the report there too\n"
          "  --results FILE         Keep each trial there, and resume from it\n"
          "  --shard I/N            Run share I, from 0 to N-1; by default from mpirun or Slurm\n"
          "  --merge                Report on the results of all shards\n"
          "  --thread-profile FILE  Sample by threads, and write a profile for partial schemes\n"
          "  --pvf                  Add the kernels' PVF, from one run on the emulator\n\n"
          "Running the program:\n"
          "  --emulate              On the CPU, as `rk emulate` does\n"
          "  --timeout SECONDS      A trial that takes longer is a hang\n"
          "  --lock FILE            Take turns at the trials with other campaigns that name it\n"
          "  --unguarded            Make wild accesses for real; each crash costs a process\n"
          "  --show-output          Pass what it prints to standard error\n\n"
          "Models:",
          stdout);
    for (int i = 0; i < RK_INJECT_MODEL_COUNT; i++)
        printf("%s %s", i && i % 7 == 0 ? "\n       " : "",
               rk_inject_model_name((rk_inject_model)i));
    fputs("\n        " RK_MODEL_OUTPUT_BIT " " RK_MODEL_OUTPUT_TILE " (these need no PTX)", stdout);
    fputs("\nGroups:", stdout);
    for (int i = 0; i < RK_INJECT_GROUP_COUNT; i++)
        printf(" %s", rk_inject_group_name((rk_inject_group)i));
    putchar('\n');
    rk_cli_print_schemes(stdout);
}

static int take_count(const char *option, uint64_t least, uint64_t *count)
{
    return rk_cli_read_count(optarg, least, UINT64_MAX, count) == RK_OK
               ? 0
               : refuse("%s: %s", option, rk_last_error());
}

static int take_timeout(double *seconds)
{
    if (rk_cli_read_seconds(optarg, seconds) && *seconds > 0)
        return 0;
    return refuse("--timeout takes a number of seconds, not '%s'", optarg);
}

static int take_share(const char *option, double limit, double *share)
{
    if (rk_cli_read_share(optarg, share) && *share > 0 && *share < limit)
        return 0;
    return refuse("%s takes a share between 0 and %g, such as 0.01 or 1%%, not '%s'", option, limit,
                  optarg);
}

static int take_shard(rk_campaign_options *options)
{
    rk_text text = rk_text_trim(rk_text_of(optarg));
    uint64_t index = 0;
    uint64_t count = 0;
    if (!rk_value_take_count(&text, &index) || !rk_text_skip(&text, "/") ||
        !rk_value_take_count(&text, &count) || rk_text_size(text) || index >= count ||
        count > RK_MOST_SHARDS)
        return refuse("--shard takes I/N, with I from 0 to N-1 and N at most %d, not '%s'",
                      RK_MOST_SHARDS, optarg);
    options->shard = (uint32_t)index;
    options->shards = (uint32_t)count;
    return 0;
}

static int take_sampling(rk_sampling *sampling)
{
    const size_t count = RK_COUNT_OF(rk_sampling_names);
    const size_t index = rk_text_find(rk_text_of(optarg), rk_sampling_names, count);
    if (index == count)
        return refuse("--sampling is program, kernels or threads, not '%s'", optarg);
    *sampling = (rk_sampling)index;
    return 0;
}

/* Copies the options whose values need no reading here: names, files and flags. */
static void take_plain_options(const rk_cli_parser *parser, rk_inject_command *asked)
{
    const rk_cli_shared shared = rk_cli_read_shared(parser);
    rk_campaign_options *options = &asked->options;
    options->scheme = shared.scheme;
    options->policy = shared.policy;
    options->emulate = shared.emulate;
    options->model = rk_cli_given(parser, "model");
    options->group = rk_cli_given(parser, "group");
    options->kernel = rk_cli_given(parser, "kernel");
    options->file = rk_cli_given(parser, "results");
    options->lock = rk_cli_given(parser, "lock");
    options->thread_profile = rk_cli_given(parser, "thread-profile");
    options->thin = rk_cli_given(parser, "thin");
    options->unguarded = rk_cli_given(parser, "unguarded");
    options->show_output = rk_cli_given(parser, "show-output");
    asked->json = shared.json;
    asked->merge = rk_cli_given(parser, "merge");
    asked->pvf = rk_cli_given(parser, "pvf");
    asked->only = rk_cli_given(parser, "only");
}

static int take_option(int key, rk_inject_command *asked)
{
    rk_campaign_options *options = &asked->options;
    switch (key) {
    case 't':
        return take_count("--trials", 1, &options->trials);
    case 'd':
        return take_count("--seed", 0, &options->seed);
    case 'o':
        return take_count("--only", 0, &asked->trial);
    case 'a':
        return take_share("--margin", 0.5, &options->margin);
    case 'T':
        return take_share("--threshold", 1, &options->threshold);
    case 'R':
        return take_share("--recur", 1, &asked->recurrence);
    case 'i':
        return take_shard(options);
    case 'b':
        return take_sampling(&options->sampling);
    case 'l':
        return rk_cli_read_level(optarg, &options->program_level) == RK_OK
                   ? 0
                   : refuse("--level: %s", rk_last_error());
    case 'w':
        return take_timeout(&options->timeout);
    case 'h':
        asked->help = true;
        return 0;
    default:
        return 0;
    }
}

/* The name of the first option that was given and whose key is, or is not, among `keys`. */
static const char *first_given(const rk_cli_parser *parser, const char *keys, bool among)
{
    for (const struct option *option = known_options; option->name; option++) {
        if (parser->values[option->val] && (strchr(keys, option->val) != NULL) == among)
            return option->name;
    }
    return NULL;
}

/* All ranks have one command line, so each adds its number to the names of its files. */
static int take_rank(rk_inject_command *asked)
{
    rk_campaign_options *options = &asked->options;
    if (rk_rank_read(&options->shard, &options->shards) != RK_OK)
        return refuse("%s; give --shard", rk_last_error());
    if (options->shards == 1)
        return 0;
    if (options->file) {
        snprintf(asked->ranked_file, PATH_MAX, "%s.%u", options->file, options->shard);
        options->file = asked->ranked_file;
    }
    if (asked->json) {
        snprintf(asked->ranked_json, PATH_MAX, "%s.%u", asked->json, options->shard);
        asked->json = asked->ranked_json;
    }
    return 0;
}

static int complete(const rk_cli_parser *parser, rk_inject_command *asked)
{
    rk_campaign_options *options = &asked->options;
    const char *misfit = NULL;
    if (asked->merge && (misfit = first_given(parser, "Mjf", false)))
        return refuse("--merge takes its settings from the files, so no --%s", misfit);
    if (asked->only && (misfit = first_given(parser, "rifv", true)))
        return refuse("--only runs one trial, so takes no --%s", misfit);
    if (!asked->word_count)
        return refuse(asked->merge ? "no files to merge" : "no program to run");
    if (asked->merge)
        return 0;

    if (rk_is_output_model(options->model)) {
        if (options->kernel && strlen(options->kernel) >= RK_TALLY_PATTERN)
            return refuse("--kernel takes at most %d bytes with this model", RK_TALLY_PATTERN - 1);
        misfit = first_given(parser, "mRktdjeO", false);
        return misfit
                   ? refuse("model %s measures windows, and takes no --%s", options->model, misfit)
                   : 0;
    }
    if (rk_cli_given(parser, "recur"))
        return refuse("--recur needs the model " RK_MODEL_OUTPUT_BIT " or " RK_MODEL_OUTPUT_TILE);
    if (options->thread_profile && rk_cli_given(parser, "sampling") &&
        options->sampling != RK_SAMPLE_THREADS)
        return refuse("--thread-profile needs --sampling threads");
    if (options->thread_profile)
        options->sampling = RK_SAMPLE_THREADS;
    const char *typed = rk_cli_variable("RK_SAMPLE");
    rk_sample sample = {0};
    if (typed && rk_value_sample(rk_text_of(typed), &sample) == RK_OK && sample.budget > 0)
        return refuse("RK_SAMPLE " RK_SAMPLES_BY_TIME);
    options->show_progress = isatty(STDERR_FILENO) && !options->show_output;
    return options->shards || asked->only ? 0 : take_rank(asked);
}

int rk_inject_read_command(int argc, char **argv, rk_inject_command *asked)
{
    rk_cli_parser parser = {"inject", known_options, .letters = "+:h"};
    for (int key; !asked->help && (key = rk_cli_next_option(&parser, argc, argv)) != -1;) {
        if (key == RK_CLI_REFUSED)
            return RK_EXIT_USAGE;
        const int status = take_option(key, asked);
        if (status)
            return status;
        /* A program's own options follow it, but a merge's may stand among its files. */
        if (key == 'M' && parser.letters[0] == '+') {
            parser.letters = ":h";
            optind = 0; /* This starts over. */
        }
    }
    take_plain_options(&parser, asked);
    asked->options.command = argv + optind;
    asked->word_count = (size_t)(argc - optind);
    return asked->help ? 0 : complete(&parser, asked);
}
