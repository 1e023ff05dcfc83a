/* The section on `rk advise`: the curve of cost against coverage, and the choice for each kernel.
 */
#include "report/section.h"

#include <math.h>
#include <stdlib.h>

static bool has(const json_t *object, const char *key)
{
    return json_object_get(object, key) && !json_is_null(json_object_get(object, key));
}

static rk_point point_of(const json_t *tradeoff, const char *coverage)
{
    return (rk_point){rk_json_number_at(tradeoff, "cost"),
                      100 * rk_json_number_at(tradeoff, coverage)};
}

static rk_axis cost_axis(const json_t *advice)
{
    const json_t *measured = json_object_get(advice, "measured");
    double most = fmax(rk_json_number_at(advice, "budget"), rk_json_number_at(measured, "cost"));
    most = fmax(most, rk_json_number_at(json_object_get(advice, "predicted"), "cost"));
    double least = has(advice, "measured") ? fmin(1, rk_json_number_at(measured, "cost")) : 1;
    RK_EACH_ITEM (point, advice, "curve") {
        least = fmin(least, rk_json_number_at(point, "cost"));
        most = fmax(most, rk_json_number_at(point, "cost"));
    }
    /* The last step needs some length to be seen. */
    return rk_axis_around(least, fmax(most + ((most - least) / 20), 1.05), "×",
                          json_is_true(json_object_get(advice, "emulated"))
                              ? "Estimated time, over the plain time"
                              : "Time, over the plain time");
}

static void draw_limits(const rk_chart *chart, const json_t *advice)
{
    if (has(advice, "budget")) {
        const double budget = rk_json_number_at(advice, "budget");
        const bool room = budget < (chart->x.start + chart->x.end) / 2;
        rk_chart_limit(chart, (rk_point){budget, 0}, (rk_point){budget, 100});
        rk_chart_label(chart, (rk_point){budget, 6}, room ? RK_SIDE_RIGHT : RK_SIDE_LEFT, "Budget");
    }
    if (has(advice, "target")) {
        const double target = 100 * rk_json_number_at(advice, "target");
        rk_chart_limit(chart, (rk_point){chart->x.start, target}, (rk_point){chart->x.end, target});
        rk_chart_label(chart, (rk_point){chart->x.end, target}, RK_SIDE_LEFT, "Target");
    }
}

static void draw_curve(rk_page *page, const json_t *advice)
{
    const size_t count = rk_items_at(advice, "curve");
    rk_point *points = rk_page_allocate(page, count, sizeof *points);
    if (!points)
        return;
    RK_EACH_ITEM (point, advice, "curve")
        points[point_index] = point_of(point, "coverage");
    const bool correct = json_is_true(json_object_get(advice, "correct"));
    const rk_chart chart = {
        page->out, cost_axis(advice),
        rk_axis_around(0, 100, "%", correct ? "SDCs corrected" : "SDCs removed")};
    fputs("<div class=\"tall\">", page->out);
    rk_plot_open(&chart, "The best coverage at each cost; the table gives the chosen policy's");
    rk_chart_steps(&chart, points, count);
    draw_limits(&chart, advice);
    if (has(advice, "predicted"))
        rk_chart_point(&chart, point_of(json_object_get(advice, "predicted"), "coverage"),
                       RK_MARK_HOLLOW);
    if (has(advice, "measured")) {
        const json_t *measured = json_object_get(advice, "measured");
        rk_chart_interval(&chart, point_of(measured, "low"), point_of(measured, "high"));
        rk_chart_point(&chart, point_of(measured, "coverage"), RK_MARK_SOLID);
    }
    rk_plot_close(&chart);
    fputs("</div>\n", page->out);
    free(points);
}

static void write_policy(rk_page *page, const json_t *advice)
{
    static const char *const headings[] = {"The chosen policy", "Cost", "Coverage", NULL};
    static const char *const rows[][2] = {{"predicted", "○ Predicted"}, {"measured", "● Measured"}};
    rk_table_open(page, headings);
    for (size_t i = 0; i < 2; i++) {
        const json_t *tradeoff = json_object_get(advice, rows[i][0]);
        rk_table_row(page);
        rk_markup(page->out, "%s", rows[i][1]);
        rk_table_cell(page);
        if (!has(advice, rows[i][0])) {
            fputs("not tried", page->out);
            continue;
        }
        rk_markup(page->out, "%.2f×", rk_json_number_at(tradeoff, "cost"));
        rk_table_share(page, rk_json_number_at(tradeoff, "coverage"));
        if (has(tradeoff, "low"))
            rk_markup(page->out, "<small>%s–%s</small>",
                      rk_percent(rk_json_number_at(tradeoff, "low")).text,
                      rk_percent(rk_json_number_at(tradeoff, "high")).text);
    }
    rk_table_close(page);
}

static void write_share_if_known(rk_page *page, const json_t *object, const char *key)
{
    if (has(object, key))
        rk_table_share(page, rk_json_number_at(object, key));
    else
        rk_table_cell(page);
}

static void write_options(rk_page *page, const json_t *kernel)
{
    static const char *const headings[] = {
        "Scheme", "Time added", "SDCs removed", "SDCs corrected", "Bytes", "Note", NULL};
    rk_markup(page->out, "<details><summary>Options for <code>%s</code></summary>\n",
              rk_json_text_at(kernel, "name"));
    rk_table_open(page, headings);
    RK_EACH_ITEM (option, kernel, "options") {
        rk_table_row(page);
        rk_markup(page->out, "%s", rk_json_text_at(option, "scheme"));
        rk_table_figure(page, has(option, "cost") ? rk_percent(rk_json_number_at(option, "cost"))
                                                  : (rk_figure){""});
        write_share_if_known(page, option, "removed");
        write_share_if_known(page, option, "corrected");
        rk_table_figure(page,
                        has(option, "memory") ? rk_whole_at(option, "memory") : (rk_figure){""});
        rk_table_wide_cell(page);
        rk_markup(page->out, "%s", rk_json_text_at(option, "unfit"));
    }
    rk_table_close(page);
    fputs("</details>\n", page->out);
}

void rk_write_advice(rk_page *page, const rk_input *input)
{
    static const char *const headings[] = {"Kernel", "Share of SDCs", "Share of time",
                                           "Scheme", "Reason",        NULL};
    const json_t *advice = input->root;
    const double plain = rk_json_number_at(advice, "plain_seconds");
    if (!json_is_true(json_object_get(advice, "met")))
        rk_markup(page->out, "<p class=\"warning\">No policy meets the %s.</p>\n",
                  has(advice, "target") ? "target" : "budget");
    if (json_is_true(json_object_get(advice, "emulated")))
        fputs("<p class=\"warning\">Costs are estimates from the emulator.</p>\n", page->out);
    if (rk_json_number_at(json_object_get(advice, "measured"), "unchecked") > 0)
        rk_markup(page->out,
                  "<p class=\"warning\">Launches that went unchecked against the policy: %s.</p>\n",
                  rk_whole_at(json_object_get(advice, "measured"), "unchecked").text);
    draw_curve(page, advice);
    if (has(advice, "predicted"))
        write_policy(page, advice);

    rk_table_open(page, headings);
    RK_EACH_ITEM (kernel, advice, "kernels") {
        rk_table_row(page);
        rk_markup(page->out, "<code>%s</code>", rk_json_text_at(kernel, "name"));
        if (has(kernel, "unmeasured"))
            rk_markup(page->out, "<small>Not measured: %s</small>",
                      rk_json_text_at(kernel, "unmeasured"));
        write_share_if_known(page, kernel, "sdc_share");
        if (plain > 0 && has(kernel, "seconds"))
            rk_table_share(page, fmin(1, rk_json_number_at(kernel, "seconds") / plain));
        else
            rk_table_cell(page);
        rk_table_cell(page);
        rk_markup(page->out, "%s", rk_json_text_at(kernel, "scheme"));
        rk_table_wide_cell(page);
        rk_markup(page->out, "%s", rk_json_text_at(kernel, "reason"));
    }
    rk_table_close(page);
    RK_EACH_ITEM (kernel, advice, "kernels")
        if (rk_items_at(kernel, "options") > 0)
            write_options(page, kernel);
}
