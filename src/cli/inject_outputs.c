/* Runs the program twice under the agent of `rk run`: once to count the launches that windows
 * check, and once to spread the trials evenly over those. */
#include "cli/inject_outputs.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "inject/estimate.h"
#include "process/child.h"
#include "process/environment.h"
#include "report/json_text.h"
#include "wire/run_counts.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_TRIALS = 1000,
    KERNELS_SHOWN = 10,
    NAME_COLUMNS = 60
};

static const char *const models[] = {RK_MODEL_OUTPUT_BIT, RK_MODEL_OUTPUT_TILE};
static const char *const outcomes[] = {"masked", "corrected", "detected", "unnoticed", "sdc"};

static size_t index_of_model(const char *model)
{
    return rk_text_find(rk_text_of(model ? model : ""), models, RK_COUNT_OF(models));
}

bool rk_is_output_model(const char *model)
{
    return index_of_model(model) < RK_COUNT_OF(models);
}

static bool ask_for_windows(const void *descriptor)
{
    return rk_child_pass_descriptor(RK_TALLY_VARIABLE, *(const int *)descriptor) &&
           setenv("RK_WAY", "window", 1) == 0 && unsetenv("RK_SAMPLE") == 0 &&
           unsetenv("RK_EVIDENCE") == 0;
}

static volatile sig_atomic_t stopped_by, running_child;

static void stop_child(int number)
{
    stopped_by = number;
    (void)kill(running_child, SIGKILL);
}

/* A request to stop ends only the child, so that its trials can still be reported. */
static void wait_for_trials(rk_child *child)
{
    static const int requests[] = {SIGINT, SIGTERM};
    struct sigaction before[RK_COUNT_OF(requests)];
    running_child = child->pid;
    for (size_t i = 0; i < RK_COUNT_OF(requests); i++) {
        (void)sigaction(requests[i], NULL, &before[i]);
        if (before[i].sa_handler != SIG_IGN)
            (void)sigaction(requests[i],
                            &(struct sigaction){.sa_handler = stop_child, .sa_flags = SA_RESTART},
                            NULL);
    }
    rk_child_wait(child);
    for (size_t i = 0; i < RK_COUNT_OF(requests); i++)
        (void)sigaction(requests[i], &before[i], NULL);
}

/* `targets` is 0 for the run that counts them. The caller closes the tally, also after a failure.
 */
static rk_status run_program(const rk_inject_command *asked, uint64_t targets,
                             rk_tally_file **tally)
{
    const rk_campaign_options *options = &asked->options;
    FILE *file = tmpfile();
    const int descriptor = file ? fileno(file) : -1;
    *tally = file ? rk_tally_create(descriptor) : NULL;
    rk_status status =
        *tally ? RK_OK : rk_fail(RK_ERR_NOMEM, "cannot keep the counts: %s", strerror(errno));
    rk_child child = {0};
    if (status == RK_OK) {
        rk_tally_faults *job = rk_tally_job(*tally);
        job->is_campaign = true;
        job->zeroes_tile = index_of_model(options->model) == 1;
        job->recurrence = asked->recurrence;
        job->seed = options->seed;
        job->trials = options->trials ? options->trials : DEFAULT_TRIALS;
        job->targets = targets;
        (void)snprintf(job->kernel, sizeof job->kernel, "%s",
                       options->kernel ? options->kernel : "");
        status = rk_child_start(&child, &(rk_child_options){options->command, .agent = RK_RUN_AGENT,
                                                            .emulate = options->emulate,
                                                            .show_output = options->show_output,
                                                            .set_up = ask_for_windows,
                                                            .user = &descriptor});
    }
    if (status == RK_OK)
        (targets ? wait_for_trials : rk_child_wait)(&child);
    /* A fault that was not corrected may well make the program fail. */
    if (status == RK_OK && !targets && (child.status || child.signal))
        status = rk_child_blame(&child, "the program fails with no fault");
    rk_child_stop(&child);
    if (file)
        (void)fclose(file);
    return status;
}

static void add_count(json_t *object, const char *key, uint64_t more)
{
    json_object_set_new(
        object, key,
        json_integer(json_integer_value(json_object_get(object, key)) + (json_int_t)more));
}

static void add_trials(json_t *object, const rk_tally_trials *trials)
{
    const uint64_t counts[] = {trials->masked, trials->corrected, trials->detected,
                               trials->unnoticed, trials->sdc};
    for (size_t i = 0; i < RK_COUNT_OF(outcomes); i++) {
        add_count(object, "trials", counts[i]);
        add_count(object, outcomes[i], counts[i]);
    }
    add_count(object, "named", trials->named);
}

static json_t *make_report(const rk_inject_command *asked, rk_tally_file *tally)
{
    const rk_campaign_options *options = &asked->options;
    json_t *report = json_pack("{ss si so sb ss sf sI so s[]}", "format", "rk-output-campaign",
                               "version", 1, "command", rk_json_words(options->command), "emulated",
                               options->emulate, "model", models[index_of_model(options->model)],
                               "recur", asked->recurrence, "seed", (json_int_t)options->seed,
                               "kernel_filter", rk_json_text_or_null(options->kernel), "kernels");
    for (const rk_tally_row *row = NULL; report && (row = rk_tally_next(tally, row));) {
        add_count(report, "launches", row->launches);
        add_count(report, "checked", row->checked);
        add_trials(report, &row->trials);
        json_t *kernel = json_pack("{so}", "name", rk_json_text(row->text, SIZE_MAX));
        add_trials(kernel, &row->trials);
        if (rk_json_number_at(kernel, "trials") > 0)
            json_array_append(json_object_get(report, "kernels"), kernel);
        json_decref(kernel);
    }
    return report;
}

static void print_share(const char *label, double count, double of)
{
    const rk_rate rate = rk_rate_of(count / of, of);
    printf("  %-10s %6.0f  %5.1f%%  (%.1f to %.1f)\n", label, count, 100 * rate.rate,
           100 * rate.low, 100 * rate.high);
}

static void print_report(const json_t *report)
{
    const double harmful =
        rk_json_number_at(report, "trials") - rk_json_number_at(report, "masked");
    printf("%.0f faults of model %s, in launches that windows check: %.0f of %.0f\n"
           "%.0f left no trace in memory. Of the other %.0f, with 95%% intervals:\n",
           rk_json_number_at(report, "trials"), rk_json_text_at(report, "model"),
           rk_json_number_at(report, "checked"), rk_json_number_at(report, "launches"),
           rk_json_number_at(report, "masked"), harmful);
    for (size_t i = 1; i < RK_COUNT_OF(outcomes) && harmful > 0; i++)
        print_share(outcomes[i], rk_json_number_at(report, outcomes[i]), harmful);
    if (harmful > 0)
        print_share("named", rk_json_number_at(report, "named"), harmful);
    size_t shown = 0;
    RK_EACH_ITEM (kernel, report, "kernels") {
        if (rk_json_number_at(kernel, "sdc") == 0 || shown++ >= KERNELS_SHOWN)
            continue;
        printf("%.0f silent in ", rk_json_number_at(kernel, "sdc"));
        rk_print_text(rk_json_text_at(kernel, "name"), NAME_COLUMNS, stdout);
        putchar('\n');
    }
}

int rk_inject_outputs(const rk_inject_command *asked)
{
    rk_tally_file *tally = NULL;
    rk_status status = run_program(asked, 0, &tally);
    const uint64_t targets = tally ? rk_tally_job(tally)->targets_passed : 0;
    rk_tally_close(tally);
    if (status != RK_OK)
        return rk_cli_fail("%s", rk_last_error());
    if (!targets)
        return rk_cli_fail("windows check no launch%s; `rk run --way window` says why",
                           asked->options.kernel ? " that --kernel names" : "");

    status = run_program(asked, targets, &tally);
    json_t *report = status == RK_OK ? make_report(asked, tally) : NULL;
    rk_tally_close(tally);
    if (!report)
        return rk_cli_fail("%s", status == RK_OK ? "no memory for the report" : rk_last_error());
    const bool saved = !asked->json || rk_cli_write_json(report, asked->json);
    print_report(report);
    json_decref(report);
    if (stopped_by) {
        (void)fflush(stdout);
        (void)raise(stopped_by);
    }
    return saved ? 0 : RK_EXIT_FAILURE;
}
