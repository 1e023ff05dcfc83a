/* The section on PVF: a table of kernels, and for each its course and its live ranges. */
#include "report/section.h"

#include <math.h>
#include <stdlib.h>

enum {
    RANGE_STEPS = 4
};

static const rk_axis percent_axis = {.end = 100, .step = 25, .unit = "%"};

static void draw_course(rk_page *page, const json_t *kernel)
{
    const size_t count = rk_items_at(kernel, "course");
    rk_point *points = rk_page_allocate(page, count, sizeof *points);
    if (!points)
        return;
    RK_EACH_ITEM (part, kernel, "course")
        points[part_index] =
            (rk_point){100.0 * (double)part_index / (double)count, 100 * json_number_value(part)};
    rk_chart chart = {page->out, percent_axis, percent_axis};
    chart.x.title = "Of each thread's instructions";
    chart.y.title = "Register PVF; the dashed line is its mean";
    const double mean = 100 * rk_json_number_at(kernel, "register_pvf");
    rk_plot_open(&chart, "Register PVF over the kernel's course");
    rk_chart_steps(&chart, points, count);
    rk_chart_limit(&chart, (rk_point){0, mean}, (rk_point){100, mean});
    rk_plot_close(&chart);
    free(points);
}

static double power_of(const json_t *range)
{
    return log2(fmax(1, rk_json_number_at(range, "at_least")));
}

static void draw_ranges(const rk_page *page, const json_t *kernel)
{
    double longest = 0;
    RK_EACH_ITEM (range, kernel, "live_ranges")
        longest = fmax(longest, power_of(range));
    const double step = ceil((longest + 1) / RANGE_STEPS);
    rk_chart chart = {
        .out = page->out,
        .x = {.end = step * RANGE_STEPS,
              .step = step,
              .title = "K, in instructions",
              .powers = true},
        .y = percent_axis,
    };
    chart.y.title = "Vulnerability in live ranges of K or more";
    rk_plot_open(&chart, "The share of vulnerability in live ranges of at least K instructions");
    RK_EACH_ITEM (range, kernel, "live_ranges")
        rk_chart_bar(&chart, (rk_point){power_of(range), 0},
                     (rk_point){power_of(range) + 0.8, 100 * rk_json_number_at(range, "share")},
                     RK_MARK_SOLID);
    rk_plot_close(&chart);
}

static void write_sample(const rk_page *page, const json_t *kernel)
{
    const json_t *traced = json_object_get(kernel, "traced");
    if (!json_is_true(json_object_get(kernel, "sampled")))
        return;
    rk_markup(page->out, "<small>Sampled: %s of %s blocks, in %s of %s launches%s</small>",
              rk_whole_at(traced, "blocks").text, rk_whole_at(kernel, "blocks").text,
              rk_whole_at(traced, "launches").text, rk_whole_at(kernel, "launches").text,
              rk_json_number_at(traced, "cut_blocks") > 0 ? "; of long blocks, only the start"
                                                          : "");
}

static void write_kernel(rk_page *page, const json_t *kernel)
{
    rk_markup(page->out, "<h3><code>%s</code></h3>\n<p class=\"key\"><span>PVF by type:</span>",
              rk_json_text_at(kernel, "name"));
    RK_EACH_ITEM (type, kernel, "types")
        if (json_is_number(json_object_get(type, "pvf")))
            rk_markup(page->out, "<span>%s <strong>%s</strong></span>",
                      rk_json_text_at(type, "type"),
                      rk_percent(rk_json_number_at(type, "pvf")).text);
    fputs("</p>\n<div class=\"pair\">", page->out);
    draw_course(page, kernel);
    draw_ranges(page, kernel);
    fputs("</div>\n", page->out);
}

void rk_write_profile(rk_page *page, const rk_input *input)
{
    static const char *const headings[] = {"Kernel",          "Share of exposure", "Register PVF",
                                           "Instruction PVF", "Peak live bits",    NULL};
    const json_t *profile = rk_input_profile(input);
    const bool measured = rk_items_at(profile, "kernels") > 0;
    if (*rk_json_text_at(profile, "incomplete"))
        rk_markup(page->out, "<p class=\"warning\">%s: %s</p>\n",
                  measured ? "These are only the launches that finished" : "PVF was not measured",
                  rk_json_text_at(profile, "incomplete"));
    if (!measured)
        return;

    rk_table_open(page, headings);
    RK_EACH_ITEM (kernel, profile, "kernels") {
        rk_table_row(page);
        rk_markup(page->out, "<code>%s</code>", rk_json_text_at(kernel, "name"));
        write_sample(page, kernel);
        rk_table_share(page, rk_json_number_at(kernel, "exposure_share"));
        rk_table_share(page, rk_json_number_at(kernel, "register_pvf"));
        rk_table_share(page, rk_json_number_at(kernel, "instruction_pvf"));
        rk_table_figure(page, rk_whole_at(kernel, "peak_live_bits"));
    }
    rk_table_close(page);
    RK_EACH_ITEM (kernel, profile, "kernels")
        write_kernel(page, kernel);
}
