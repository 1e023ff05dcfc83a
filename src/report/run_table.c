/* Prints a run report. Each list has a limit, and says how much it leaves to the JSON. */
#include "report/run_table.h"

#include "base/short_name.h"
#include "report/run_sums.h"
#include "report/run_words.h"
#include "report/section.h"
#include "wire/skip.h"

#include <math.h>
#include <redundancy/report.h>
#include <stdlib.h>
#include <string.h>

enum {
    NAME_COLUMNS = 100,
    MOST_ROWS = 20,
    MOST_NAMED =
        5, /* of the kernels that mismatch, of the places of each, and of those that vary */
};

typedef struct table {
    FILE *out;
    const json_t *report;
    rk_ranked *kernels; /* the gravest and the heaviest first */
    size_t count;
} table;

double rk_run_percent(double share)
{
    return share >= 1 ? 100 : fmin(999, floor((1000 * share) + 1e-9)) / 10;
}

/* Returns the other kernel's name that has the longest start in common with this one, or NULL. */
static const char *most_alike(const table *t, const char *name)
{
    const char *best = NULL;
    size_t most = 0;
    for (size_t i = 0; i < t->count; i++) {
        const char *other = rk_json_text_at(t->kernels[i].item, "name");
        size_t common = 0;
        while (name[common] && name[common] == other[common])
            common++;
        if (common > most && name[common] != other[common]) {
            best = other;
            most = common;
        }
    }
    return best;
}

static void end_line_with(const table *t, const char *text)
{
    rk_print_text(text, SIZE_MAX, t->out);
    fputc('\n', t->out);
}

static void end_line_with_name(const table *t, const json_t *kernel)
{
    char shown[NAME_COLUMNS + 1];
    const char *name = rk_json_text_at(kernel, "name");
    end_line_with(t, rk_name_shorten(name, most_alike(t, name), shown, sizeof shown));
}

static bool has_faulty_sm(const table *t)
{
    RK_EACH_ITEM (kernel, t->report, "kernels") {
        if (strcmp(rk_json_text_at(kernel, "cause"), rk_cause_name(RK_CAUSE_PERSISTENT)) == 0)
            return true;
    }
    return false;
}

static const char *verdict_of(const table *t)
{
    if (rk_run_count(t->report, "uncorrected"))
        return "a mismatch was NOT corrected, so the results may be wrong";
    if (has_faulty_sm(t) && rk_run_count(t->report, "skipped"))
        return "the GPU has a faulty SM, and some launches ran unchecked, so the results may be "
               "wrong";
    if (rk_run_count(t->report, "corrected"))
        return "every mismatch was corrected";
    if (!t->count)
        return "nothing was checked: no kernel launch was seen";
    if (!rk_run_count(t->report, "checked"))
        return "nothing was checked";
    return rk_run_count(t->report, "skipped") || rk_run_coverage(t->report) < 1
               ? "no mismatch in the work that was checked"
               : "no mismatch";
}

static void print_summary(const table *t)
{
    static const char *const settings[] = {"scheme", "policy", "way", "sample"};
    const json_t *report = t->report;
    const double percent = rk_run_percent(rk_run_coverage(report));
    const json_int_t launches = rk_run_count(report, "launches");
    fputs("  checked     ", t->out);
    if (rk_run_is_timed(report))
        fprintf(t->out, "%.1f%% of %.4g s of GPU time; ", percent,
                rk_json_number_at(report, "gpu_time_ns") / 1e9);
    fprintf(t->out, "%lld of %lld launch%s", rk_run_count(report, "checked"), launches,
            rk_plural(launches, "es"));
    if (!rk_run_is_timed(report))
        fprintf(t->out, ", %.1f%%; GPU time was not measured", percent);
    fprintf(t->out, "\n  mismatches  %lld corrected, %lld not corrected\n  settings    ",
            rk_run_count(report, "corrected"), rk_run_count(report, "uncorrected"));
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        if (*rk_json_text_at(report, settings[i]))
            fprintf(t->out, "%s%s ", i ? ", " : "", settings[i]);
        rk_print_text(rk_json_text_at(report, settings[i]), SIZE_MAX, t->out);
    }
    fputc('\n', t->out);
}

static void print_rest(const table *t, size_t count, const char *what)
{
    if (count > MOST_NAMED)
        fprintf(t->out, "%14sand %zu more %s\n", "", count - MOST_NAMED, what);
}

static void print_mismatch(const table *t, const json_t *kernel)
{
    const char *cause = rk_json_text_at(kernel, "cause");
    fputs("  mismatch in ", t->out);
    end_line_with_name(t, kernel);
    fprintf(t->out, "%14s%s\n%14s%s: %s\n", "", rk_words_on_mismatches(kernel).text, "", cause,
            rk_words_on_cause(cause));
    RK_EACH_ITEM (place, kernel, "places") {
        if (place_index == MOST_NAMED)
            break;
        fprintf(t->out, "%14s%lld in %s, on ", "", rk_run_count(place, "mismatched"),
                rk_words_on_process(place).text);
        end_line_with(t, rk_words_on_gpu(place).text);
    }
    print_rest(t, rk_items_at(kernel, "places"), "places");
}

static void print_mismatches(const table *t)
{
    size_t count = 0;
    for (; count < t->count && rk_run_count(t->kernels[count].item, "mismatched"); count++) {
        if (count < MOST_NAMED)
            print_mismatch(t, t->kernels[count].item);
    }
    print_rest(t, count, "kernels with mismatches");
}

static rk_skip reason_of(const json_t *skip)
{
#define REASON(constant, name, words) name,
    static const char *const names[] = {RK_SKIP_REASONS(REASON)};
#undef REASON
    size_t i = 0;
    while (i + 1 < RK_SKIPS && strcmp(names[i], rk_json_text_at(skip, "reason")) != 0)
        i++;
    return (rk_skip)i;
}

static void print_varying(const table *t)
{
    size_t count = 0;
    for (size_t i = 0; i < t->count; i++) {
        RK_EACH_ITEM (skip, t->kernels[i].item, "skips") {
            if (reason_of(skip) != RK_SKIP_NOT_REPRODUCIBLE || count++ >= MOST_NAMED)
                continue;
            if (count == 1)
                fputs("  varying     These give other bits from run to run, as float atomics and "
                      "races do.\n",
                      t->out);
            fprintf(t->out, "%14s", "");
            end_line_with_name(t, t->kernels[i].item);
        }
    }
    print_rest(t, count, "kernels");
}

/* Most such kernels are a library's, which the user cannot build again with PTX. */
static void print_hint(const table *t)
{
    bool helps = false;
    RK_EACH_ITEM (kernel, t->report, "kernels") {
        RK_EACH_ITEM (skip, kernel, "skips")
            helps |= reason_of(skip) == RK_SKIP_NO_PTX || reason_of(skip) == RK_SKIP_GRAPH;
    }
    const char *way = rk_json_text_at(t->report, "way");
    if (helps && (strcasestr(way, "copies") || strcasestr(way, "shadow")))
        fputs("  hint        --way window checks kernels without PTX, and graphs\n", t->out);
}

/* The row's name comes next. */
static void print_counts(const table *t, const json_t *counts)
{
    fprintf(t->out, "%10lld %10lld %10lld %9lld %11lld ", rk_run_count(counts, "launches"),
            rk_run_count(counts, "checked"), rk_run_count(counts, "skipped"),
            rk_run_count(counts, "corrected"), rk_run_count(counts, "uncorrected"));
    if (rk_run_is_timed(t->report) && rk_run_is_timed(counts))
        fprintf(t->out, "%8.1f%% ",
                100 * rk_json_number_at(counts, "gpu_time_ns") /
                    rk_json_number_at(t->report, "gpu_time_ns"));
    else if (rk_run_is_timed(t->report))
        fprintf(t->out, "%9s ", "-");
    fprintf(t->out, "%7.1f%%  ", rk_run_percent(rk_run_coverage(counts)));
}

static void print_remarks(const table *t, const json_t *kernel, bool with_details)
{
    RK_EACH_ITEM (skip, kernel, "skips") {
        const char *detail = with_details ? rk_json_text_at(skip, "detail") : "";
        fprintf(t->out, "%21s %10lld  %s%s", "", rk_run_count(skip, "launches"),
                rk_skip_words(reason_of(skip)), *detail ? ": " : "");
        end_line_with(t, detail);
    }
    if (rk_run_count(kernel, "fallbacks"))
        fprintf(t->out, "%10s %10lld  checked in a weaker way than the scheme's\n", "",
                rk_run_count(kernel, "fallbacks"));
    if (rk_run_count(kernel, "partial"))
        fprintf(t->out, "%10s %10lld  checked in part: the warps of reliable threads were not\n",
                "", rk_run_count(kernel, "partial"));
}

/* The kernels from `first` on share a row, with all their reasons for skipping. */
static void print_others(const table *t, size_t first)
{
    json_t *sum = json_object();
    bool good = true;
    for (size_t i = first; good && i < t->count; i++)
        good = rk_run_add_kernel(sum, t->kernels[i].item);
    if (good)
        print_counts(t, sum);
    fprintf(t->out, "(%zu more kernels, which --json lists)\n", t->count - first);
    if (good)
        print_remarks(t, sum, false);
    json_decref(sum);
}

static void print_rows(const table *t)
{
    fprintf(t->out, "\n%10s %10s %10s %9s %11s %s%8s  %s\n", "launches", "checked", "skipped",
            "corrected", "uncorrected", rk_run_is_timed(t->report) ? " GPU time " : "", "covered",
            "kernel");
    const size_t shown = t->count <= MOST_ROWS + 1 ? t->count : MOST_ROWS;
    for (size_t i = 0; i < shown; i++) {
        print_counts(t, t->kernels[i].item);
        end_line_with_name(t, t->kernels[i].item);
        print_remarks(t, t->kernels[i].item, true);
    }
    if (shown < t->count)
        print_others(t, shown);
    print_counts(t, t->report);
    fputs("(all)\n", t->out);
}

void rk_run_print(const json_t *report, FILE *out)
{
    table t = {out, report, .count = rk_items_at(report, "kernels")};
    fputs("rk run: ", out);
    if (json_is_integer(json_object_get(report, "rank")))
        fprintf(out, "rank %lld of %lld: ", rk_run_count(report, "rank"),
                rk_run_count(report, "ranks"));
    fprintf(out, "%s\n", verdict_of(&t));
    if (!t.count)
        return;
    print_summary(&t);
    t.kernels = rk_run_rank(report);
    if (!t.kernels) {
        fputs("rk run: no memory for the table\n", out);
        return;
    }
    print_mismatches(&t);
    print_varying(&t);
    print_hint(&t);
    print_rows(&t);
    free(t.kernels);
}
