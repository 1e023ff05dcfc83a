/* cvt, for one lane: between integers, floating-point formats and packed pairs of them. */
#include <math.h>

#include "emulator/exec/decode.h"

static uint64_t integer_to_integer(const rk_step *step, rk_lane *x)
{
    const rk_slot *to = &step->out[0];
    if (!rk_step_has(step, RK_MOD_SAT))
        return x->a;
    uint64_t most = rk_low_bits(to->bits - to->is_signed);
    if (!step->in[0].is_signed || (int64_t)x->a >= 0)
        return x->a < most ? x->a : most;
    if (!to->is_signed)
        return 0;
    return x->a > ~most ? x->a : ~most;
}

/* .ftz concerns single precision alone, and ptxas drops it from a conversion to half. */
static bool flushes(const rk_step *step, const rk_format *format)
{
    return format->bits == 32 && rk_step_has(step, RK_MOD_FTZ) && rk_step_type(step) != RK_TYPE_F16;
}

static uint64_t maybe_flush(const rk_step *step, const rk_format *format, uint64_t bits)
{
    return flushes(step, format) ? rk_format_flush(format, bits) : bits;
}

static uint64_t finish(const rk_step *step, const rk_format *format, uint64_t bits)
{
    bits = maybe_flush(step, format, bits);
    if (rk_step_has(step, RK_MOD_SATFINITE) && format->has_infinity &&
        rk_format_magnitude(format, bits) == format->largest + 1)
        bits--;
    if (rk_step_has(step, RK_MOD_RELU))
        bits = rk_format_relu(format, bits);
    return rk_step_has(step, RK_MOD_SAT) ? rk_format_saturate(format, bits) : bits;
}

static uint64_t integer_to_float(const rk_step *step, rk_lane *x)
{
    const rk_format *to = rk_format_of(rk_step_type(step));
    return finish(step, to,
                  rk_format_round_integer(to, x->a, step->in[0].is_signed, step->rounding));
}

static double to_integral(double value, rk_rounding rounding)
{
    switch (rounding) {
    case RK_ROUND_ZERO:
        return trunc(value);
    case RK_ROUND_DOWN:
        return floor(value);
    case RK_ROUND_UP:
        return ceil(value);
    default:
        return rint(value);
    }
}

static uint64_t float_to_integer(const rk_step *step, rk_lane *x)
{
    const rk_format *from = rk_format_of(step->form->types[1]);
    const rk_slot *to = &step->out[0];
    double value =
        to_integral(rk_format_value(from, maybe_flush(step, from, x->a)), step->rounding);
    if (isnan(value))
        return from->bits == 64 || to->bits == 64 ? UINT64_C(1) << (to->bits - 1) : 0;

    unsigned magnitude_bits = to->bits - to->is_signed;
    double limit = rk_f64((uint64_t)(1023 + magnitude_bits) << 52);
    if (value >= limit)
        return rk_low_bits(magnitude_bits);
    if (!to->is_signed)
        return value > 0 ? (uint64_t)value : 0;
    return (uint64_t)(int64_t)(value > -limit ? value : -limit);
}

/* A NaN that goes to or from double precision keeps its sign and what fits of its payload. */
static uint64_t carry_nan(const rk_format *to, const rk_format *from, uint64_t bits)
{
    if (to->bits != 64 && from->bits != 64)
        return rk_format_nan(to);
    uint64_t payload = (bits << (64 - from->fraction_bits)) | (UINT64_C(1) << 63);
    uint64_t sign = bits & from->sign ? to->sign : 0;
    return sign | (to->largest + 1) | (payload >> (64 - to->fraction_bits));
}

/* The step's mode says whether it rounds to a whole number. */
static uint64_t convert_element(const rk_step *step, uint64_t bits)
{
    const rk_format *to = rk_format_of(step->form->types[0]);
    const rk_format *from = rk_format_of(step->form->types[1]);
    bits = maybe_flush(step, from, bits & rk_low_bits(from->bits));
    if (step->form->types[1] == RK_TYPE_BF16 && to->bits == 32)
        return finish(step, to, bits << 16);
    if (rk_format_is_nan(from, bits) && step->rounding == RK_ROUND_AWAY)
        return finish(step, to, bits >> 13); /* On its way to TF32 it is only cut short. */
    if (rk_format_is_nan(from, bits))
        return finish(step, to, carry_nan(to, from, bits));

    double value = rk_format_value(from, bits);
    if (step->mode)
        value = to_integral(value, step->rounding);
    if (flushes(step, to))
        return finish(step, to, rk_format_round_and_flush(to, value, step->rounding));
    return finish(step, to, rk_format_round(to, value, step->rounding));
}

/* TF32 lies in the upper bits of a word. */
static uint64_t float_to_float(const rk_step *step, rk_lane *x)
{
    return convert_element(step, x->a) << (rk_step_type(step) == RK_TYPE_TF32 ? 13 : 0);
}

/* The pair comes from two operands, the first for the upper half, or from one packed operand. */
static uint64_t to_pair(const rk_step *step, rk_lane *x)
{
    uint64_t upper = step->count == 2 ? x->a : x->a >> (step->in[0].bits / 2);
    uint64_t lower = step->count == 2 ? x->b : x->a;
    return (convert_element(step, upper) << (step->out[0].bits / 2)) | convert_element(step, lower);
}

/* cvt.pack.sat: two saturated integers, below whatever fits of c. */
static uint64_t pack_integers(const rk_step *step, rk_lane *x)
{
    unsigned bits = rk_ptx_type_size(rk_step_type(step)) == 1 ? 8 : 16;
    bool is_signed = rk_ptx_type_is_signed(rk_step_type(step));
    uint64_t a = (uint64_t)rk_clamp((int64_t)x->a, bits, is_signed) & rk_low_bits(bits);
    uint64_t b = (uint64_t)rk_clamp((int64_t)x->b, bits, is_signed) & rk_low_bits(bits);
    return (((x->c << bits) | a) << bits) | b;
}

static bool is_pair(rk_ptx_type type)
{
    return rk_format_of(type) && rk_format_of(type)->bits * 2 == 8 * rk_ptx_type_size(type);
}

bool rk_decode_convert(rk_decoder *d)
{
    rk_ptx_type to = d->form->types[0];
    rk_ptx_type from = d->form->types[1];
    if (rk_decode_has(d, RK_MOD_PACK)) {
        unsigned size = rk_ptx_type_size(to);
        return (size == 1 || size == 2) &&
               rk_decode_lanewise(d, pack_integers, size == 1 ? "uiiu" : "uii");
    }
    if ((rk_ptx_type_is_float(to) && !rk_format_of(to)) || to == RK_TYPE_PRED ||
        (rk_ptx_type_is_float(from) && !rk_format_of(from)))
        return false;
    if (is_pair(to))
        return rk_format_of(from) && rk_decode_lanewise(d, to_pair, is_pair(from) ? "ts" : "tss");
    if (is_pair(from) || from == RK_TYPE_TF32)
        return false;

    d->step.mode = rk_decode_has(d, RK_MOD_RNI) || rk_decode_has(d, RK_MOD_RZI) ||
                   rk_decode_has(d, RK_MOD_RMI) || rk_decode_has(d, RK_MOD_RPI);
    if (rk_format_of(to))
        return rk_decode_lanewise(d, rk_format_of(from) ? float_to_float : integer_to_float, "ts");
    return rk_decode_lanewise(d, rk_format_of(from) ? float_to_integer : integer_to_integer, "ts");
}
