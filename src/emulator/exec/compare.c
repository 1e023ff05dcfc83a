/* Comparisons and selections, for one lane. A comparison's relation is the step's mode. */
#include <math.h>

#include "emulator/exec/decode.h"

unsigned rk_decode_relation(const rk_decoder *d)
{
    static const struct {
        rk_ptx_mod mod;
        unsigned outcomes;
    } relations[] = {
        {RK_MOD_EQ, RK_EQUAL},
        {RK_MOD_NE, RK_LESS | RK_GREATER},
        {RK_MOD_LT, RK_LESS},
        {RK_MOD_LE, RK_LESS | RK_EQUAL},
        {RK_MOD_GT, RK_GREATER},
        {RK_MOD_GE, RK_GREATER | RK_EQUAL},
        {RK_MOD_LO, RK_LESS},
        {RK_MOD_LS, RK_LESS | RK_EQUAL},
        {RK_MOD_HI, RK_GREATER},
        {RK_MOD_HS, RK_GREATER | RK_EQUAL},
        {RK_MOD_EQU, RK_UNORDERED | RK_EQUAL},
        {RK_MOD_NEU, RK_UNORDERED | RK_LESS | RK_GREATER},
        {RK_MOD_LTU, RK_UNORDERED | RK_LESS},
        {RK_MOD_LEU, RK_UNORDERED | RK_LESS | RK_EQUAL},
        {RK_MOD_GTU, RK_UNORDERED | RK_GREATER},
        {RK_MOD_GEU, RK_UNORDERED | RK_GREATER | RK_EQUAL},
        {RK_MOD_NUM, RK_LESS | RK_EQUAL | RK_GREATER},
        {RK_MOD_NAN, RK_UNORDERED},
    };
    for (size_t i = 0; i < sizeof relations / sizeof relations[0]; i++)
        if (rk_decode_has(d, relations[i].mod))
            return relations[i].outcomes;
    return 0;
}

static double float_operand(const rk_step *step, const rk_format *format, uint64_t bits)
{
    bits &= rk_low_bits(format->bits);
    return rk_format_value(format,
                           rk_step_has(step, RK_MOD_FTZ) ? rk_format_flush(format, bits) : bits);
}

static unsigned outcome(const rk_step *step, const rk_format *format, uint64_t a, uint64_t b)
{
    bool less = step->in[0].is_signed ? (int64_t)a < (int64_t)b : a < b;
    bool equal = a == b;
    if (format) {
        double x = float_operand(step, format, a);
        double y = float_operand(step, format, b);
        if (isunordered(x, y))
            return RK_UNORDERED;
        less = x < y;
        equal = x == y;
    }
    if (equal)
        return RK_EQUAL;
    return less ? RK_LESS : RK_GREATER;
}

static bool with_predicate(const rk_step *step, bool holds, bool other)
{
    if (rk_step_has(step, RK_MOD_AND))
        return holds && other;
    if (rk_step_has(step, RK_MOD_OR))
        return holds || other;
    return holds != other; /* .xor; with no operator, `other` is false. */
}

static bool is_packed(const rk_step *step, const rk_format *format)
{
    return format && format->bits < step->in[0].bits;
}

/* The second result is the opposite of the first, or of packed operands that of the upper halves.
 */
static uint64_t set_predicate(const rk_step *step, rk_lane *x)
{
    const rk_format *format = rk_format_of(rk_step_type(step));
    bool holds = (outcome(step, format, x->a, x->b) & step->mode) != 0;
    bool second = !holds;
    if (is_packed(step, format))
        second = (outcome(step, format, x->a >> 16, x->b >> 16) & step->mode) != 0;
    x->second = with_predicate(step, second, x->c);
    return with_predicate(step, holds, x->c);
}

/* True is 1.0 in a floating-point result, and all ones in an integer. */
static uint64_t set_value(const rk_step *step, rk_lane *x)
{
    const rk_format *result_format = rk_format_of(rk_step_type(step));
    const rk_format *format = rk_format_of(step->form->types[1]);
    uint64_t truth = result_format ? rk_format_round(result_format, 1, RK_ROUND_EVEN) : UINT64_MAX;
    unsigned elements = is_packed(step, format) ? 2 : 1;
    uint64_t result = 0;
    for (unsigned shift = 0; shift < 16 * elements; shift += 16) {
        bool holds = (outcome(step, format, x->a >> shift, x->b >> shift) & step->mode) != 0;
        if (with_predicate(step, holds, x->c))
            result |= (elements == 2 ? truth & 0xffff : truth) << shift;
    }
    return result;
}

static uint64_t select_by_predicate(const rk_step *step, rk_lane *x)
{
    (void)step;
    return x->c ? x->a : x->b;
}

static uint64_t select_by_sign(const rk_step *step, rk_lane *x)
{
    const rk_format *format = rk_format_of(step->form->types[1]);
    bool first = format ? float_operand(step, format, x->c) >= 0 : (int64_t)x->c >= 0;
    return first ? x->a : x->b;
}

static uint64_t test_class(const rk_step *step, rk_lane *x)
{
    const rk_format *format = rk_format_of(rk_step_type(step));
    bool nan = rk_format_is_nan(format, x->a);
    bool finite = rk_format_magnitude(format, x->a) <= format->largest;
    bool subnormal = rk_format_flush(format, x->a) != x->a;
    /* PTX counts the zeros as normal. */
    const bool answers[] = {finite, !finite && !nan, !nan, nan, finite && !subnormal, subnormal};
    return answers[step->mode];
}

bool rk_decode_compare(rk_decoder *d)
{
    static const rk_ptx_mod classes[] = {RK_MOD_FINITE,     RK_MOD_INFINITE, RK_MOD_NUMBER,
                                         RK_MOD_NOTANUMBER, RK_MOD_NORMAL,   RK_MOD_SUBNORMAL};
    const unsigned class_count = sizeof classes / sizeof classes[0];
    bool combined = d->insn->operand_count == 4;
    d->step.mode = rk_decode_relation(d);
    switch (d->form->op) {
    case RK_OP_SETP:
        return d->step.mode && rk_decode_lanewise(d, set_predicate, combined ? "pttp" : "ptt");
    case RK_OP_SET:
        return d->step.mode && rk_decode_lanewise(d, set_value, combined ? "tssp" : "tss");
    case RK_OP_SELP:
        return rk_decode_lanewise(d, select_by_predicate, "tttp");
    case RK_OP_SLCT:
        return rk_decode_lanewise(d, select_by_sign, "ttts");
    default:
        d->step.mode = rk_decode_choice(d, classes, class_count);
        return d->step.mode < class_count && rk_format_of(d->form->types[0]) &&
               rk_decode_lanewise(d, test_class, "pt");
    }
}
