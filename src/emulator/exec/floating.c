/* Floating-point arithmetic in every format, for one lane.
 *
 * Single and double precision use the host's IEEE arithmetic, in the instruction's rounding mode.
 * The 16-bit formats, and single precision with .ftz, are computed in double precision in such a
 * way that rounding the result gives what rounding the exact value would. What PTX lets a GPU
 * approximate is computed in double precision and rounded to nearest, which is within every stated
 * bound. */
#include <fenv.h>
#include <math.h>

#include "emulator/exec/decode.h"

#define UPPER_WORD UINT64_C(0xffffffff00000000)

/* a * b + c, where a * b is exact. An inexact sum is made odd, so that rounding it again to a
 * narrow format gives what rounding the exact sum would. */
static double fused_to_odd(double a, double b, double c)
{
    double product = a * b;
    double sum = product + c;
    double from_c = sum - product;
    double error = (product - (sum - from_c)) + (c - from_c);
    uint64_t bits = rk_f64_bits(sum);
    if (!isfinite(sum) || error == 0 || (bits & 1))
        return sum;
    return rk_f64((error > 0) == (sum > 0) ? bits + 1 : bits - 1);
}

/* Defines the operations that IEEE 754 rounds correctly, for one of the host's types. */
#define DEFINE_BASIC(name, type, fused, root)              \
    static type name(rk_ptx_op op, type a, type b, type c) \
    {                                                      \
        switch (op) {                                      \
        case RK_OP_ADD:                                    \
            return a + b;                                  \
        case RK_OP_SUB:                                    \
            return a - b;                                  \
        case RK_OP_MUL:                                    \
            return a * b;                                  \
        case RK_OP_DIV:                                    \
            return a / b;                                  \
        case RK_OP_RCP:                                    \
            return 1 / a;                                  \
        case RK_OP_SQRT:                                   \
            return root(a);                                \
        default:                                           \
            return fused(a, b, c);                         \
        }                                                  \
    }
DEFINE_BASIC(basic_f32, float, fmaf, sqrtf)
DEFINE_BASIC(basic_f64, double, fma, sqrt)
DEFINE_BASIC(basic_narrow, double, fused_to_odd, sqrt)

static double approximated(rk_ptx_op op, double a, double b)
{
    switch (op) {
    case RK_OP_SIN:
        return sin(a);
    case RK_OP_COS:
        return cos(a);
    case RK_OP_TANH:
        return tanh(a);
    case RK_OP_EX2:
        return exp2(a);
    case RK_OP_LG2:
        return log2(a);
    case RK_OP_RSQRT:
        return 1 / sqrt(a);
    case RK_OP_DIV: /* A product with the reciprocal, which past 2^126 is flushed. */
        return fabs(b) > 0x1p126 ? a * copysign(0, b) : a / b;
    default:
        return basic_f64(op, a, b, 0);
    }
}

static uint64_t round_result(const rk_step *step, const rk_format *format, double value)
{
    return rk_step_has(step, RK_MOD_FTZ) ? rk_format_round_and_flush(format, value, step->rounding)
                                         : rk_format_round(format, value, step->rounding);
}

static uint64_t approximate(const rk_step *step, const rk_format *format, uint64_t a, uint64_t b)
{
    /* With .ftz, a double's reciprocal and inverse root read and write only the upper word. */
    bool coarse = format->bits == 64 && rk_step_has(step, RK_MOD_FTZ);
    double value =
        approximated(step->form->op, rk_format_value(format, coarse ? a & UPPER_WORD : a),
                     rk_format_value(format, b));
    if (format->bits == 64 && !coarse)
        return rk_f64_result(value, a, 0, 0);
    uint64_t bits = round_result(step, format, value);
    return coarse ? bits & UPPER_WORD : bits;
}

static uint64_t extreme(const rk_step *step, const rk_format *format, uint64_t a, uint64_t b)
{
    uint64_t sign = 0;
    if (rk_step_has(step, RK_MOD_KEEP_NAN) &&
        (rk_format_is_nan(format, a) || rk_format_is_nan(format, b)))
        return rk_format_nan(format);
    if (rk_step_has(step, RK_MOD_XORSIGN)) {
        sign = (a ^ b) & format->sign;
        a = rk_format_magnitude(format, a);
        b = rk_format_magnitude(format, b);
    }
    uint64_t result = rk_format_extreme(format, a, b, step->form->op == RK_OP_MAX);
    return rk_format_is_nan(format, result) ? result : result | sign;
}

static uint64_t change_sign(const rk_step *step, const rk_format *format, uint64_t a)
{
    if (rk_format_is_nan(format, a))
        return format->bits == 64 ? a | RK_F64_QUIET : rk_format_nan(format);
    return step->form->op == RK_OP_ABS ? rk_format_magnitude(format, a) : a ^ format->sign;
}

static uint64_t compute(const rk_step *step, const rk_format *format, const uint64_t in[3])
{
    rk_ptx_op op = step->form->op;
    if (op == RK_OP_MIN || op == RK_OP_MAX)
        return extreme(step, format, in[0], in[1]);
    if (op == RK_OP_ABS || op == RK_OP_NEG)
        return change_sign(step, format, in[0]);
    if (op == RK_OP_COPYSIGN)
        return (in[0] & format->sign) | rk_format_magnitude(format, in[1]);
    if (rk_step_has(step, RK_MOD_APPROX))
        return approximate(step, format, in[0], in[1]);

    if (format->bits == 32 && !rk_step_has(step, RK_MOD_FTZ))
        return rk_f32_result(basic_f32(op, rk_f32((uint32_t)in[0]), rk_f32((uint32_t)in[1]),
                                       rk_f32((uint32_t)in[2])));
    if (format->bits == 64)
        return rk_f64_result(basic_f64(op, rk_f64(in[0]), rk_f64(in[1]), rk_f64(in[2])), in[0],
                             in[1], in[2]);

    double a = rk_format_value(format, in[0]);
    double b = rk_format_value(format, in[1]);
    double c = rk_format_value(format, in[2]);
    /* Rounding twice in one direction does no harm. */
    return round_result(step, format,
                        step->rounding == RK_ROUND_EVEN ? basic_narrow(op, a, b, c)
                                                        : basic_f64(op, a, b, c));
}

static uint64_t each_element(const rk_step *step, rk_lane *x)
{
    const rk_format *format = rk_format_of(rk_step_type(step));
    bool flush = rk_step_has(step, RK_MOD_FTZ);
    uint64_t result = 0;
    for (unsigned element = 0; element * format->bits < step->out[0].bits; element++) {
        uint64_t in[] = {x->a, x->b, x->c};
        for (unsigned i = 0; i < 3; i++) {
            in[i] = rk_format_element(format, in[i], element);
            in[i] = flush ? rk_format_flush(format, in[i]) : in[i];
        }
        uint64_t bits = compute(step, format, in);
        if (rk_step_has(step, RK_MOD_SAT))
            bits = rk_format_saturate(format, bits);
        if (rk_step_has(step, RK_MOD_RELU))
            bits = rk_format_relu(format, bits);
        result |= rk_format_place(format, bits, element);
    }
    return result;
}

/* The compiler cannot move arithmetic out from between the two calls: it is behind a pointer. */
static void run_directed(rk_warp *warp, const rk_step *step, uint32_t mask)
{
    static const int modes[] = {
        [RK_ROUND_ZERO] = FE_TOWARDZERO, [RK_ROUND_DOWN] = FE_DOWNWARD, [RK_ROUND_UP] = FE_UPWARD};
    (void)fesetround(modes[step->rounding]);
    rk_run_lanes(warp, step, mask);
    (void)fesetround(FE_TONEAREST);
}

static const char *signature_of(rk_ptx_op op)
{
    switch (op) {
    case RK_OP_FMA:
    case RK_OP_MAD:
        return "tttt";
    case RK_OP_ADD:
    case RK_OP_SUB:
    case RK_OP_MUL:
    case RK_OP_DIV:
    case RK_OP_MIN:
    case RK_OP_MAX:
    case RK_OP_COPYSIGN:
        return "ttt";
    default:
        return "tt";
    }
}

bool rk_decode_float(rk_decoder *d)
{
    rk_ptx_op op = d->form->op;
    bool never_exact = op == RK_OP_SIN || op == RK_OP_COS || op == RK_OP_TANH || op == RK_OP_EX2 ||
                       op == RK_OP_LG2 || op == RK_OP_RSQRT;
    if (!rk_format_of(d->form->types[0]) || d->form->type_count != 1 ||
        (never_exact && !rk_decode_has(d, RK_MOD_APPROX)) || d->step.rounding == RK_ROUND_AWAY ||
        !rk_decode_lanewise(d, each_element, signature_of(op)))
        return false;
    if (d->step.rounding != RK_ROUND_EVEN)
        d->step.run = run_directed;
    return true;
}
