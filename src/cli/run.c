/* `rk run`: protects the kernels of a program as it is, and reports what became of them. */
#include "base/log.h"
#include "base/metrics.h"
#include "base/replace.h"
#include "base/temporary.h"
#include "cli/cli.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/run_report.h"
#include "process/environment.h"
#include "report/run_sums.h"
#include "report/run_table.h"
#include "settings/job.h"
#include "settings/settings.h"
#include "settings/values.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    EXIT_CORRUPT = 90,
    EXIT_NOTHING_CHECKED = 91,
    EXIT_TOO_LITTLE_CHECKED = 93,
};

typedef struct request {
    rk_cli_parser parser;
    rk_cli_shared options;
    rk_scheme scheme;
    double required; /* the share that must be checked */
    uint64_t plant;  /* the number of the launch to corrupt, or 0 */
    rk_run_facts facts;
    const char *log, *metrics;
    char own_json[PATH_MAX], own_log[PATH_MAX]; /* this rank's names for those files */
} request;

/* The options that only set one of the library's variables. */
static const struct {
    const char *option, *variable;
} passed_on[] = {{"way", "RK_WAY"},
                 {"sample", "RK_SAMPLE"},
                 {"evidence", "RK_EVIDENCE"},
                 {"log", "RK_LOG"},
                 {"metrics", RK_METRICS_VARIABLE}};

static void print_help(void)
{
    printf(
        "Usage: rk run [OPTION...] [--] PROGRAM [ARGUMENT...]\n"
        "Protect the kernels of an unmodified CUDA program, and of the programs it starts.\n\n"
        "Options:\n"
        "  --scheme NAME    The scheme for every kernel; by default RK_SCHEME, or else auto\n"
        "  --policy FILE    Choose schemes and sampling by kernel name\n"
        "  --way WAY        How work is repeated: auto (default), copies, shadow or window\n"
        "  --sample RATE    Check within a share of the time, as in 1%%, or one launch in 200: "
        "1/200\n"
        "  --require SHARE  Fail if less of the GPU time was checked, as in 90%%\n"
        "  --json FILE      Write the report there too, with every kernel\n"
        "  --log FILE       Append each event there, for `rk report`\n"
        "  --metrics FILE   Keep counters there for node_exporter, while the program runs\n"
        "  --evidence DIR   Leave a file there for `rk replay` when a mismatch recurs\n"
        "  --plant N        Flip a bit of what the Nth launch in a window wrote, to try the "
        "alarms\n"
        "  --emulate        Run on the CPU, as `rk emulate` does\n\n"
        "Under mpirun or srun, each rank's report and log get its number: run.rank3.json.\n"
        "The exit status is the program's, but %d if a mismatch was not corrected. If the program\n"
        "succeeded, it is %d if less was checked than required, and %d if nothing was checked.\n",
        EXIT_CORRUPT, EXIT_TOO_LITTLE_CHECKED, EXIT_NOTHING_CHECKED);
    rk_cli_print_schemes(stdout);
}

static int parse(int argc, char **argv, request *asked)
{
    static const struct option options[] = {{"scheme", required_argument, NULL, 's'},
                                            {"policy", required_argument, NULL, 'p'},
                                            {"way", required_argument, NULL, 'w'},
                                            {"sample", required_argument, NULL, 'a'},
                                            {"require", required_argument, NULL, 'r'},
                                            {"json", required_argument, NULL, 'j'},
                                            {"log", required_argument, NULL, 'l'},
                                            {"metrics", required_argument, NULL, 'm'},
                                            {"evidence", required_argument, NULL, 'v'},
                                            {"emulate", no_argument, NULL, 'e'},
                                            {"plant", required_argument, NULL, 'P'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    rk_cli_parser *parser = &asked->parser;
    *parser = (rk_cli_parser){"run", options, .letters = "+:h"};
    for (int key; (key = rk_cli_next_option(parser, argc, argv)) != -1;) {
        if (key == 'h') {
            print_help();
            return 0;
        }
        if (key == RK_CLI_REFUSED)
            return RK_EXIT_USAGE;
    }
    asked->options = rk_cli_read_shared(parser);
    asked->facts.command = argv + optind;
    if (optind == argc)
        return rk_cli_usage_error("run", "no program to run");
    const char *scheme = asked->options.scheme;
    if (scheme && rk_value_scheme(rk_text_of(scheme), &asked->scheme) != RK_OK)
        return rk_cli_usage_error("run", "%s: %s",
                                  rk_cli_given(parser, "scheme") ? "--scheme" : "RK_SCHEME",
                                  rk_last_error());
    const char *required = rk_cli_given(parser, "require");
    if (required && rk_value_share(rk_text_of(required), &asked->required) != RK_OK)
        return rk_cli_usage_error("run", "--require: %s", rk_last_error());
    const char *plant = rk_cli_given(parser, "plant");
    if (plant && rk_cli_read_count(plant, 1, INT64_MAX, &asked->plant) != RK_OK)
        return rk_cli_usage_error("run", "--plant: %s", rk_last_error());
    return RK_GO_ON;
}

/* Of the ranks that are given one path, at most one finds its own number so. */
static bool ends_in_number(const char *path, int number)
{
    const char *digits = strchr(path, '\0');
    while (digits > path && !rk_char_is_digit(digits[-1]))
        digits--;
    while (digits > path && rk_char_is_digit(digits[-1]))
        digits--;
    return rk_char_is_digit(*digits) && strtol(digits, NULL, 10) == number;
}

/* Makes "run.rank3.json" of "run.json". A name that has been made for this rank already stays, and
 * so does a device or a pipe. */
static const char *name_for_rank(const char *path, int rank, char own[PATH_MAX])
{
    struct stat about;
    if (!path || rank < 0 || ends_in_number(path, rank) || strncmp(path, "/dev/std", 8) == 0 ||
        (stat(path, &about) == 0 && !S_ISREG(about.st_mode)))
        return path;
    const char *slash = strrchr(path, '/');
    const char *dot = strrchr(path, '.');
    if (!dot || dot <= (slash ? slash + 1 : path))
        dot = strchr(path, '\0');
    snprintf(own, PATH_MAX, "%.*s.rank%d%s", (int)(dot - path), path, rank, dot);
    return own;
}

static int settle_outputs(request *asked)
{
    rk_run_facts *facts = &asked->facts;
    const bool shares_job = rk_job_ranks() > 1 && rk_job_rank() >= 0;
    facts->rank = shares_job ? rk_job_rank() : -1;
    facts->ranks = shares_job ? rk_job_ranks() : -1;
    const char *json = name_for_rank(asked->options.json, facts->rank, asked->own_json);
    const char *log =
        name_for_rank(rk_cli_given(&asked->parser, "log"), facts->rank, asked->own_log);
    asked->options.json = json;
    asked->log = log;

    const char *const outputs[] = {json, log};
    for (size_t i = 0; i < RK_COUNT_OF(outputs); i++) {
        if (rk_cli_overwrites(outputs[i], asked->options.policy) ||
            rk_cli_overwrites_input(outputs[i], facts->command))
            return rk_cli_usage_error("run", "%s would overwrite the program or one of its files",
                                      outputs[i]);
    }
    if (json && strncmp(json, "/dev/", 5) != 0 &&
        rk_cli_overwrites(json, log ? log : rk_cli_variable("RK_LOG")))
        return rk_cli_usage_error("run", "the report %s would overwrite the log", json);
    return RK_GO_ON;
}

/* Paths are made absolute, since the program may change its directory. */
static rk_status set_variables(const request *asked, const char *whole_policy)
{
    char path[PATH_MAX];
    const char *profile = rk_cli_variable("RK_PARTIAL_PROFILE");
    if (profile && realpath(profile, path))
        RK_TRY(rk_environment_set("RK_PARTIAL_PROFILE", path));
    if (asked->options.scheme)
        RK_TRY(rk_environment_set("RK_SCHEME", rk_scheme_name(asked->scheme)));
    for (size_t i = 0; i < RK_COUNT_OF(passed_on); i++) {
        const char *value = rk_cli_given(&asked->parser, passed_on[i].option);
        if (value && rk_text_size(rk_text_trim(rk_text_of(value))) == 0)
            return rk_fail(RK_ERR_INVALID, "--%s needs a value", passed_on[i].option);
        if (value)
            RK_TRY(rk_environment_set(passed_on[i].variable, value));
    }
    const char *log = NULL;
    if (asked->log) {
        RK_TRY(rk_value_absolute(asked->log, &log));
        RK_TRY(rk_environment_set("RK_LOG", log));
    }
    return asked->options.policy ? rk_environment_set("RK_POLICY", whole_policy) : RK_OK;
}

/* The library's description begins with a variable, but the user may have typed an option. */
static int refuse_setting(const request *asked)
{
    for (size_t i = 0; i < RK_COUNT_OF(passed_on); i++) {
        rk_text rest = rk_text_of(rk_last_error());
        if (rk_cli_given(&asked->parser, passed_on[i].option) &&
            rk_text_skip(&rest, passed_on[i].variable) && rk_text_skip(&rest, ":"))
            return rk_cli_usage_error("run", "--%s: %s", passed_on[i].option, rest.begin);
    }
    return rk_cli_usage_error("run", "%s", rk_last_error());
}

/* The flags become the library's variables. A mistake in any is found before the program starts,
 * which would otherwise run unprotected. */
static int settle_settings(request *asked)
{
    char path[PATH_MAX];
    const char *policy = asked->options.policy;
    if (policy && !realpath(policy, path))
        return rk_cli_usage_error("run", "cannot read the policy %s: %s", policy, strerror(errno));
    const rk_settings *settings = NULL;
    if (set_variables(asked, path) != RK_OK || rk_settings_get(&settings) != RK_OK)
        return refuse_setting(asked);
    if (asked->plant && settings->way != RK_WAY_WINDOW && settings->way != RK_WAY_AUTO)
        return rk_cli_usage_error("run", "--plant needs windows, which that way does not use");
    if (settings->evidence &&
        !rk_cli_succeeded(rk_environment_set("RK_EVIDENCE", settings->evidence)))
        return RK_EXIT_FAILURE;
    /* This process writes the metrics of all the others. */
    asked->metrics = settings->metrics;
    unsetenv(RK_METRICS_VARIABLE);

    asked->facts.scheme = rk_scheme_name(asked->scheme);
    asked->facts.policy = policy;
    asked->facts.way = rk_cli_variable("RK_WAY");
    asked->facts.sample = rk_cli_variable("RK_SAMPLE");
    return RK_GO_ON;
}

static rk_tally_file *create_tally(char path[PATH_MAX])
{
    rk_temporary_template("rk-run", path);
    const int descriptor = mkostemp(path, O_CLOEXEC);
    rk_tally_file *tally = descriptor < 0 ? NULL : rk_tally_create(descriptor);
    if (!tally)
        rk_cli_fail("cannot keep the counts in %s: %s; set TMPDIR", path, strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    if (descriptor >= 0 && !tally)
        unlink(path);
    return tally;
}

static void visit_for_metrics(void *tally)
{
    for (const rk_tally_row *row = NULL; (row = rk_tally_next(tally, row));) {
        /* Read in this order, a checked launch is among the launches. */
        rk_metrics_kernel kernel = {row->text, .checked = row->checked,
                                    .checked_time = row->checked_time};
        kernel.launches = row->launches;
        kernel.gpu_time = row->gpu_time;
        kernel.corrected = row->corrected;
        kernel.uncorrected = row->uncorrected;
        for (unsigned word = 0; word < RK_SM_WORDS; word++)
            kernel.suspect_sms[word] = row->suspect_sms[word];
        rk_metrics_add(&kernel);
    }
}

/* Says so if it does. */
static bool falls_short(const request *asked, const json_t *report)
{
    const double coverage = rk_run_coverage(report);
    /* The two divisions may have been rounded apart. */
    if (coverage >= asked->required * (1 - 1e-15))
        return false;
    fprintf(stderr, "rk run: %.1f%% of the %s checked, and %.10g%% is required%s\n",
            rk_run_percent(coverage), rk_run_is_timed(report) ? "GPU time was" : "launches were",
            100 * asked->required,
            rk_run_is_timed(report) ? "" : "; launches count, since no GPU time was measured");
    return true;
}

/* In one piece, so that the tables of several ranks do not mingle. */
static void print_table(const void *report, FILE *out)
{
    rk_run_print(report, out);
}

static int conclude(const request *asked, const json_t *report, rk_ending ending, bool written)
{
    (void)rk_file_print("/dev/stderr", print_table, report);
    const bool too_little = falls_short(asked, report);
    written &= !asked->options.json || rk_cli_write_json(report, asked->options.json);
    const bool wanted = asked->scheme != RK_NONE || asked->options.policy;
    if (rk_run_count(report, "uncorrected"))
        return EXIT_CORRUPT;
    if (ending.status)
        return ending.status;
    if (too_little)
        return EXIT_TOO_LITTLE_CHECKED;
    if (wanted && !rk_run_count(report, "checked"))
        return EXIT_NOTHING_CHECKED;
    return written ? 0 : RK_EXIT_FAILURE;
}

static int run(const request *asked)
{
    char path[PATH_MAX];
    rk_tally_file *tally = create_tally(path);
    if (!tally)
        return RK_EXIT_FAILURE;
    rk_tally_job(tally)->plant_in = (int64_t)asked->plant;
    rk_ending ending = {.status = RK_EXIT_FAILURE};
    const bool ready = rk_cli_succeeded(rk_environment_set(RK_TALLY_VARIABLE, path));
    if (asked->metrics)
        rk_metrics_start(asked->metrics, rk_tally_places(tally), visit_for_metrics, tally);
    const bool started =
        ready && rk_cli_succeeded(rk_foreground_run(asked->facts.command, &ending));
    unlink(path);
    const bool written = rk_metrics_finish();
    if (!started)
        return ending.status;

    if (rk_tally_job(tally)->plant_in > 0)
        fputs("rk run: no fault was planted, as too few launches were checked\n", stderr);
    json_t *report = rk_run_report(tally, &asked->facts, ending);
    const int status =
        report ? conclude(asked, report, ending, written) : rk_cli_fail("no memory for the report");
    json_decref(report);
    if (ending.signal)
        rk_foreground_die_of(ending.signal);
    return status;
}

int rk_cmd_run(int argc, char **argv)
{
    request asked = {.scheme = RK_AUTO};
    int status = parse(argc, argv, &asked);
    if (status == RK_GO_ON)
        status = settle_outputs(&asked);
    if (status == RK_GO_ON)
        status = settle_settings(&asked);
    if (status != RK_GO_ON)
        return status;
    if (asked.options.json && !rk_cli_can_write(asked.options.json))
        return RK_EXIT_FAILURE;
    if ((asked.options.emulate && rk_environment_use_emulator() != RK_OK) ||
        rk_environment_use_agent(RK_RUN_AGENT) != RK_OK)
        return rk_cli_fail("%s", rk_last_error());
    setvbuf(stderr, NULL, _IOLBF, 0);
    return run(&asked);
}
