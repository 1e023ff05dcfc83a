/* Prints an advice from its JSON. */
#include "advise/record.h"

#include "report/json_text.h"

enum {
    NAME_COLUMNS = 100
};

static void print_kernel(const json_t *kernel, FILE *out)
{
    const json_t *reason = json_object_get(kernel, "reason");
    fprintf(out, "%10.0f ", rk_json_number_at(kernel, "launches"));
    if (json_is_number(json_object_get(kernel, "seconds")))
        fprintf(out, "%10.3f ", 1e3 * rk_json_number_at(kernel, "seconds"));
    else
        fprintf(out, "%10s ", "?");
    if (json_is_number(json_object_get(kernel, "exposure")))
        fprintf(out, "%5.1f%%", 100 * rk_json_number_at(kernel, "sdc_share"));
    else
        fprintf(out, "%6s", "?");
    fprintf(out, "  %-30s ", rk_json_text_at(kernel, "scheme"));
    rk_print_text(rk_json_text_at(kernel, "name"), NAME_COLUMNS, out);
    if (json_is_string(reason)) {
        fprintf(out, "\n%32s", "");
        rk_print_text(json_string_value(reason), SIZE_MAX, out);
    }
    fputc('\n', out);
}

static void print_outcome(const json_t *record, FILE *out)
{
    const json_t *predicted = json_object_get(record, "predicted");
    const json_t *measured = json_object_get(record, "measured");
    const bool estimated = json_is_true(json_object_get(record, "emulated"));
    const bool correct = json_is_true(json_object_get(record, "correct"));
    fprintf(out, "\n%10s %16s  SDCs %s, at %s level\n", "", estimated ? "estimated cost" : "cost",
            correct ? "corrected" : "detected or corrected", rk_json_text_at(record, "level"));
    fprintf(out, "%10s %15.2fx  %.1f%%\n", "predicted", rk_json_number_at(predicted, "cost"),
            100 * rk_json_number_at(predicted, "coverage"));
    if (!json_is_object(measured))
        return;
    fprintf(out, "%10s %15.2fx  %.1f%% (%.1f%% to %.1f%%)\n", "measured",
            rk_json_number_at(measured, "cost"), 100 * rk_json_number_at(measured, "coverage"),
            100 * rk_json_number_at(measured, "low"), 100 * rk_json_number_at(measured, "high"));
    fprintf(out,
            "\nCosts are multiples of the plain %.3f ms%s. Setting up took %.0f ms more, once.\n",
            1e3 * rk_json_number_at(record, "plain_seconds"),
            estimated ? " on the emulator, and say little of a GPU" : "",
            1e3 * rk_json_number_at(measured, "setup_seconds"));
}

void rk_advice_print(const json_t *record, FILE *out)
{
    const json_t *kernels = json_object_get(record, "kernels");
    fprintf(out, "%10s %10s %6s  %-30s %s\n", "launches", "ms", "SDCs", "scheme", "kernel");
    for (size_t i = 0; i < json_array_size(kernels); i++)
        print_kernel(json_array_get(kernels, i), out);
    if (json_is_true(json_object_get(record, "met")))
        print_outcome(record, out);
}
