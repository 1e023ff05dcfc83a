/* Writes and compares files of results; see results.h. The error bounds are those of the PTX ISA's
 * sections on each instruction. */
#include "results.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "emulator/exec/program.h"

#define EXAMPLES 3 /* Printed for each family. */

static bool write_family(const results_device *device, const family *from, variant_data *data,
                         FILE *out)
{
    char *ptx = family_module(from);
    bool ok = ptx && device->load(ptx);
    free(ptx);

    variant v;
    for (size_t i = 0; ok && variant_at(from, i, &v); i++) {
        char name[32];
        snprintf(name, sizeof name, "v%zu", i);
        variant_prepare(&v, data);
        ok = device->run(name, data) && fprintf(out, "%s\n", v.code) > 0;
        for (unsigned n = 0; ok && n < VARIANT_CASES; n++)
            ok = fwrite(&data->results[n], rk_ptx_type_size(v.result), 1, out) == 1;
    }
    if (!ok)
        fprintf(stderr, "could not run and record: %s\n", from->code);
    return ok;
}

bool results_write(const results_device *device, FILE *out)
{
    variant_data *data = malloc(sizeof *data);
    bool ok = data && fputs(RESULTS_HEADER, out) >= 0;
    for (size_t i = 0; ok && i < family_count; i++)
        ok = write_family(device, &families[i], data, out);
    free(data);
    return ok;
}

/* The distance from a finite value to the next one further from zero. */
static double last_place(const rk_format *format, uint64_t bits)
{
    uint64_t magnitude = rk_format_magnitude(format, bits);
    if (magnitude >= format->largest)
        magnitude = format->largest - 1;
    return rk_format_value(format, magnitude + 1) - rk_format_value(format, magnitude);
}

/* How far from the emulator's result, which is correctly rounded, a GPU's may lie. */
static double allowed_error(allowance allowed, const rk_format *format, double a, uint64_t emulated)
{
    double size =
        fmin(fabs(rk_format_value(format, emulated)), rk_format_value(format, format->largest));
    double ulp = last_place(format, emulated);
    double rounding = ulp / 2; /* Of the emulator, where a bound is from the exact value. */
    bool is_half = format->fraction_bits == 10;
    switch (allowed) {
    case ONE_ULP:
        return ulp;
    case TWO_ULPS:
    case QUICK_DIVISION:
        return 2 * ulp;
    case ROOT:
        return (exp2(-22.9) * size) + rounding;
    case SINE:
        if (fabs(a) > 100 * M_PI)
            return 2;
        return exp2(fabs(a) > 2 * M_PI ? -14.7 : -20.5) + rounding;
    case LOGARITHM:
        return (exp2(-22) * fmax(size, 1)) + rounding;
    case TANH:
        return (exp2(-11) * size) + rounding;
    case NARROW_EXPONENTIAL:
        return fmax((exp2(is_half ? -9.9 : -7) * size) + rounding, ulp);
    case NARROW_TANH:
        return exp2(is_half ? -10.987 : -8) + rounding;
    case UPPER_WORD: /* PTX states no bound: two units in the last place of that word. */
        return 2 * ulp * 0x1p32;
    default:
        return 0;
    }
}

static bool is_fused_result(const rk_format *format, const uint64_t in[], uint64_t gpu)
{
    double a = rk_format_value(format, in[0]);
    double b = rk_format_value(format, in[1]);
    double c = rk_format_value(format, in[2]);
    double fused = format->bits == 64 ? fma(a, b, c) : fmaf((float)a, (float)b, (float)c);
    return gpu == rk_format_round(format, fused, RK_ROUND_EVEN);
}

/* Worse verdicts are larger. */
typedef enum {
    SAME,
    NAN_BITS,
    WITHIN_ERROR,
    WRONG
} verdict;

/* An approximation may fall on either side of an overflow or a flush. So an infinity is measured as
 * the largest finite value, and a flushed zero as the least normal one. */
static double measured(const variant *v, const rk_format *format, uint64_t bits)
{
    uint64_t magnitude = rk_format_magnitude(format, bits);
    if (magnitude == 0 && strstr(v->code, ".ftz"))
        bits |= UINT64_C(1) << format->fraction_bits;
    return rk_format_value(format, magnitude == format->largest + 1 ? bits - 1 : bits);
}

static verdict judge_float(const variant *v, const rk_format *format, const uint64_t in[],
                           uint64_t gpu, uint64_t emulated)
{
    allowance allowed = v->from->allowed;
    double g = measured(v, format, gpu);
    double e = measured(v, format, emulated);
    if (gpu == emulated)
        return SAME;
    if (isnan(g) && isnan(e))
        return NAN_BITS;
    if (allowed == MAY_FUSE)
        return is_fused_result(format, in, gpu) ? WITHIN_ERROR : WRONG;
    /* The bound of div.approx holds for normal divisors only. */
    if (allowed == QUICK_DIVISION && rk_format_flush(format, in[1]) != in[1])
        return WITHIN_ERROR;
    if (allowed == EXACT)
        return WRONG;
    double bound = allowed_error(allowed, format, rk_format_value(format, in[0]), emulated);
    return fabs(g - e) <= bound ? WITHIN_ERROR : WRONG;
}

static verdict judge(const variant *v, unsigned index, uint64_t gpu, uint64_t emulated)
{
    if (gpu == emulated)
        return SAME;
    uint64_t in[VARIANT_OPERANDS] = {0};
    for (unsigned i = 0; i < VARIANT_OPERANDS && v->operands[i]; i++)
        in[i] = variant_operand(v, i, index);

    const rk_format *format = rk_format_of(v->result == RK_TYPE_TF32 ? RK_TYPE_F32 : v->result);
    if (!format)
        return v->from->allowed == UNLESS_DIVIDED_BY_ZERO && in[1] == 0 ? WITHIN_ERROR : WRONG;
    verdict worst = SAME;
    for (unsigned i = 0; i * format->bits < 8 * rk_ptx_type_size(v->result); i++) {
        verdict one = judge_float(v, format, in, rk_format_element(format, gpu, i),
                                  rk_format_element(format, emulated, i));
        worst = one > worst ? one : worst;
    }
    return worst;
}

static bool read_line(FILE *in, const char *expected)
{
    char line[sizeof(variant)];
    size_t length = strcspn(expected, "\n");
    return fgets(line, sizeof line, in) && strncmp(line, expected, length) == 0 &&
           line[length] == '\n';
}

static bool read_variant(FILE *in, const variant *v, uint64_t results[VARIANT_CASES])
{
    bool ok = read_line(in, v->code);
    for (unsigned i = 0; ok && i < VARIANT_CASES; i++) {
        results[i] = 0;
        ok = fread(&results[i], rk_ptx_type_size(v->result), 1, in) == 1;
    }
    return ok;
}

static void print_case(FILE *report, const variant *v, unsigned index, uint64_t gpu,
                       uint64_t emulated)
{
    fputs("   ", report);
    for (unsigned i = 0; i < VARIANT_OPERANDS && v->operands[i]; i++)
        fprintf(report, " %c=%" PRIx64, "abce"[i], variant_operand(v, i, index));
    fprintf(report, ": GPU %" PRIx64 ", emulator %" PRIx64 "\n", gpu, emulated);
}

/* `shown` counts the family's variants that have been printed with examples. */
static void compare_variant(const variant *v, const uint64_t gpu[], const uint64_t emulated[],
                            unsigned *shown, FILE *report, results_tally *tally)
{
    size_t counts[WRONG + 1] = {0};
    unsigned examples[EXAMPLES];
    for (unsigned i = 0; i < VARIANT_CASES; i++) {
        verdict one = judge(v, i, gpu[i], emulated[i]);
        if (one == WRONG && counts[WRONG] < EXAMPLES)
            examples[counts[WRONG]] = i;
        counts[one]++;
    }
    tally->variants++;
    tally->results += VARIANT_CASES;
    tally->nan_bits += counts[NAN_BITS];
    tally->within_error += counts[WITHIN_ERROR];
    tally->wrong += counts[WRONG];
    if (counts[WRONG] == 0)
        return;

    fprintf(report, "%4zu wrong: %s\n", counts[WRONG], v->code);
    for (size_t i = 0; *shown < EXAMPLES && i < EXAMPLES && i < counts[WRONG]; i++)
        print_case(report, v, examples[i], gpu[examples[i]], emulated[examples[i]]);
    ++*shown;
}

bool results_compare(FILE *gpu, FILE *emulator, FILE *report, results_tally *tally)
{
    *tally = (results_tally){0};
    if (!read_line(gpu, RESULTS_HEADER) || !read_line(emulator, RESULTS_HEADER)) {
        fputs("a file does not begin with: " RESULTS_HEADER, report);
        return false;
    }
    for (size_t f = 0; f < family_count; f++) {
        variant v;
        unsigned shown = 0;
        for (size_t i = 0; variant_at(&families[f], i, &v); i++) {
            uint64_t results[2][VARIANT_CASES];
            if (!read_variant(gpu, &v, results[0]) || !read_variant(emulator, &v, results[1])) {
                fprintf(report, "a file lacks the results of: %s\n", v.code);
                return false;
            }
            compare_variant(&v, results[0], results[1], &shown, report, tally);
        }
    }
    fprintf(report,
            "%zu results of %zu variants: %zu wrong, %zu within PTX's allowance, %zu other NaNs\n",
            tally->results, tally->variants, tally->wrong, tally->within_error, tally->nan_bits);
    return true;
}
