/* The section on `rk run`: each kernel's launches, and why some were not checked. */
#include "report/section.h"

static void write_counts(rk_page *page, const json_t *counts)
{
    const double launches = rk_json_number_at(counts, "launches");
    rk_table_figure(page, rk_whole(launches));
    rk_table_share(page, launches > 0 ? rk_json_number_at(counts, "checked") / launches : 0);
    rk_table_figure(page, rk_whole_at(counts, "skipped"));
    rk_table_figure(page, rk_whole_at(counts, "corrected"));
    rk_table_figure(page, rk_whole_at(counts, "uncorrected"));
}

static void write_remarks(FILE *out, const json_t *kernel)
{
    RK_EACH_ITEM (skip, kernel, "skips")
        rk_markup(out, "<small>%s skipped (%s) %s</small>", rk_whole_at(skip, "launches").text,
                  rk_json_text_at(skip, "reason"), rk_json_text_at(skip, "detail"));
    if (rk_json_number_at(kernel, "fallbacks") > 0)
        rk_markup(out, "<small>%s checked in a weaker way than the scheme's</small>",
                  rk_whole_at(kernel, "fallbacks").text);
    if (rk_json_number_at(kernel, "partial") > 0)
        rk_markup(out, "<small>%s checked in part: the warps of reliable threads were not</small>",
                  rk_whole_at(kernel, "partial").text);
    if (*rk_json_text_at(kernel, "cause"))
        rk_markup(out, "<small>Cause of its mismatches: %s</small>",
                  rk_json_text_at(kernel, "cause"));
}

static void write_warnings(FILE *out, const json_t *run)
{
    if (rk_json_number_at(run, "uncorrected") > 0)
        fputs(
            "<p class=\"warning\">A mismatch was not corrected, so the results may be wrong.</p>\n",
            out);
    if (rk_json_number_at(run, "checked") == 0)
        fputs("<p class=\"warning\">Nothing was checked.</p>\n", out);
    if (rk_json_number_at(run, "program_signal") > 0)
        rk_markup(out, "<p class=\"warning\">The program was ended by signal %.0f.</p>\n",
                  rk_json_number_at(run, "program_signal"));
    if (rk_json_number_at(run, "program_status") > 0)
        rk_markup(out, "<p class=\"warning\">The program ended with status %.0f.</p>\n",
                  rk_json_number_at(run, "program_status"));
}

void rk_write_run(rk_page *page, const rk_input *input)
{
    static const char *const headings[] = {"Kernel",    "Launches",    "Checked", "Skipped",
                                           "Corrected", "Uncorrected", NULL};
    write_warnings(page->out, input->root);
    rk_table_open(page, headings);
    rk_table_row(page);
    fputs("All kernels", page->out);
    write_counts(page, input->root);
    RK_EACH_ITEM (kernel, input->root, "kernels") {
        rk_table_row(page);
        rk_markup(page->out, "<code>%s</code>", rk_json_text_at(kernel, "name"));
        write_remarks(page->out, kernel);
        write_counts(page, kernel);
    }
    rk_table_close(page);
}
