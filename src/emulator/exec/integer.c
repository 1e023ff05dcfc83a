/* Integer arithmetic, for one lane. Operands arrive extended to 64 bits, and a result is cut to its
 * type's width afterwards, so most functions need not know the width. */
#include "emulator/exec/decode.h"

/* PTX leaves a division by zero unspecified. */
#define DIVIDED_BY_ZERO UINT64_MAX

static unsigned width(const rk_step *step)
{
    return step->in[0].bits;
}

static bool is_signed(const rk_step *step)
{
    return step->in[0].is_signed;
}

static bool is_less(bool with_sign, uint64_t a, uint64_t b)
{
    return with_sign ? (int64_t)a < (int64_t)b : a < b;
}

/* .sat exists for .s32 alone, whose exact results fit 64 bits. */
static uint64_t maybe_saturate(const rk_step *step, uint64_t value)
{
    if (!rk_step_has(step, RK_MOD_SAT))
        return value;
    return (uint64_t)rk_clamp((int64_t)value, 32, true);
}

/* The carry comes in as x->d and leaves as x->second. */
static uint64_t add_with_carry(const rk_step *step, uint64_t a, uint64_t b, rk_lane *x)
{
    uint64_t keep = rk_low_bits(width(step));
    unsigned __int128 sum = (unsigned __int128)(a & keep) + (b & keep) + x->d;
    x->second = (uint64_t)(sum >> width(step));
    return maybe_saturate(step, a + b + x->d);
}

static uint64_t add(const rk_step *step, rk_lane *x)
{
    return add_with_carry(step, x->a, x->b, x);
}

/* As on a GPU, the flag after a subtraction is the carry of a + ~b + 1: set if nothing was
 * borrowed. Only a chain that mixes additions with subtractions can tell. */
static uint64_t subtract(const rk_step *step, rk_lane *x)
{
    if (step->form->op == RK_OP_SUB)
        x->d = 1;
    return add_with_carry(step, x->a, ~x->b, x);
}

static uint64_t product(const rk_step *step, const rk_lane *x)
{
    if (!rk_step_has(step, RK_MOD_HI))
        return x->a * x->b;
    if (is_signed(step))
        return (uint64_t)(((__int128)(int64_t)x->a * (int64_t)x->b) >> width(step));
    return (uint64_t)(((unsigned __int128)x->a * x->b) >> width(step));
}

/* Also mul, where c is 0. */
static uint64_t multiply_add(const rk_step *step, rk_lane *x)
{
    return add_with_carry(step, product(step, x), x->c, x);
}

static uint64_t multiply_add_24(const rk_step *step, rk_lane *x)
{
    uint64_t full = rk_extend(x->a, 24, is_signed(step)) * rk_extend(x->b, 24, is_signed(step));
    uint64_t part = rk_step_has(step, RK_MOD_HI) ? full >> 16 : full;
    return maybe_saturate(step, rk_extend(part, 32, is_signed(step)) + x->c);
}

static uint64_t divide(const rk_step *step, rk_lane *x)
{
    if (x->b == 0)
        return DIVIDED_BY_ZERO;
    if (!is_signed(step))
        return x->a / x->b;
    return x->b == UINT64_MAX ? 0 - x->a : (uint64_t)((int64_t)x->a / (int64_t)x->b);
}

static uint64_t remainder_of(const rk_step *step, rk_lane *x)
{
    return x->b == 0 ? DIVIDED_BY_ZERO : x->a - (divide(step, x) * x->b);
}

static uint64_t negate(const rk_step *step, rk_lane *x)
{
    bool keep = step->form->op == RK_OP_ABS && (int64_t)x->a >= 0;
    return keep ? x->a : 0 - x->a;
}

static uint64_t extreme_of(const rk_step *step, bool with_sign, uint64_t a, uint64_t b)
{
    uint64_t chosen = is_less(with_sign, a, b) == (step->form->op == RK_OP_MIN) ? a : b;
    return rk_step_has(step, RK_MOD_RELU) && (int64_t)chosen < 0 ? 0 : chosen;
}

static uint64_t extreme(const rk_step *step, rk_lane *x)
{
    return extreme_of(step, is_signed(step), x->a, x->b);
}

/* add, min and max of two halves at once. */
static uint64_t on_halves(const rk_step *step, rk_lane *x)
{
    bool with_sign = rk_step_type(step) == RK_TYPE_S16X2;
    uint64_t result = 0;
    for (unsigned shift = 0; shift < 32; shift += 16) {
        uint64_t a = rk_extend(x->a >> shift, 16, with_sign);
        uint64_t b = rk_extend(x->b >> shift, 16, with_sign);
        uint64_t half = step->form->op == RK_OP_ADD ? a + b : extreme_of(step, with_sign, a, b);
        result |= (half & 0xffff) << shift;
    }
    return result;
}

static uint64_t add_distance(const rk_step *step, rk_lane *x)
{
    return x->c + (is_less(is_signed(step), x->a, x->b) ? x->b - x->a : x->a - x->b);
}

/* dp4a: four bytes by four bytes. dp2a: two halves by the low or high two bytes. */
static uint64_t dot_product(const rk_step *step, rk_lane *x)
{
    unsigned a_bits = step->form->op == RK_OP_DP4A ? 8 : 16;
    uint64_t b = rk_step_has(step, RK_MOD_HI) ? x->b >> 16 : x->b;
    uint64_t sum = x->c;
    for (unsigned i = 0; i < 32 / a_bits; i++)
        sum += rk_extend(x->a >> (i * a_bits), a_bits, step->in[0].is_signed) *
               rk_extend(b >> (i * 8), 8, step->in[1].is_signed);
    return sum;
}

static bool decode_with_carry(rk_decoder *d, rk_lane_fn *fn, const char *signature)
{
    rk_ptx_op op = d->form->op;
    if (!rk_decode_lanewise(d, fn, signature))
        return false;
    if (op == RK_OP_ADDC || op == RK_OP_SUBC || op == RK_OP_MADC)
        d->step.in[3] = d->carry;
    if (rk_decode_has(d, RK_MOD_CC))
        d->step.out[1] = d->carry;
    return true;
}

bool rk_decode_integer(rk_decoder *d)
{
    rk_ptx_op op = d->form->op;
    bool wide = rk_decode_has(d, RK_MOD_WIDE);
    if (d->form->types[0] == RK_TYPE_U16X2 || d->form->types[0] == RK_TYPE_S16X2)
        return (op == RK_OP_ADD || op == RK_OP_MIN || op == RK_OP_MAX) &&
               rk_decode_lanewise(d, on_halves, "ttt");

    switch (op) {
    case RK_OP_ADD:
    case RK_OP_ADDC:
        return decode_with_carry(d, add, "ttt");
    case RK_OP_SUB:
    case RK_OP_SUBC:
        return decode_with_carry(d, subtract, "ttt");
    case RK_OP_MUL:
        return rk_decode_lanewise(d, multiply_add, wide ? "wtt" : "ttt");
    case RK_OP_MAD:
    case RK_OP_MADC:
        return decode_with_carry(d, multiply_add, wide ? "wttw" : "tttt");
    case RK_OP_MUL24:
        return rk_decode_lanewise(d, multiply_add_24, "ttt");
    case RK_OP_MAD24:
        return rk_decode_lanewise(d, multiply_add_24, "tttt");
    case RK_OP_DIV:
        return rk_decode_lanewise(d, divide, "ttt");
    case RK_OP_REM:
        return rk_decode_lanewise(d, remainder_of, "ttt");
    case RK_OP_ABS:
    case RK_OP_NEG:
        return rk_decode_lanewise(d, negate, "tt");
    case RK_OP_MIN:
    case RK_OP_MAX:
        return rk_decode_lanewise(d, extreme, "ttt");
    case RK_OP_SAD:
        return rk_decode_lanewise(d, add_distance, "tttt");
    default:
        return rk_decode_lanewise(d, dot_product, "utsu");
    }
}
