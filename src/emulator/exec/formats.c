/* Widening and rounding of the floating-point formats; see formats.h. */
#include "emulator/exec/formats.h"

#include <math.h>

static const rk_format e4m3 = {8, 3, 0x7e, 0x80, false};
static const rk_format e5m2 = {8, 2, 0x7b, 0x80, true};
static const rk_format f16 = {16, 10, 0x7bff, 0x8000, true};
static const rk_format bf16 = {16, 7, 0x7f7f, 0x8000, true};
static const rk_format tf32 = {19, 10, 0x3fbff, 0x40000, true};
static const rk_format f32 = {32, 23, 0x7f7fffff, 0x80000000, true};
static const rk_format f64 = {64, 52, UINT64_C(0x7fefffffffffffff), UINT64_C(1) << 63, true};

const rk_format *rk_format_of(rk_ptx_type type)
{
    static const rk_format *const formats[RK_TYPE_COUNT] = {
        [RK_TYPE_E4M3X2] = &e4m3, [RK_TYPE_E5M2X2] = &e5m2, [RK_TYPE_F16] = &f16,
        [RK_TYPE_F16X2] = &f16,   [RK_TYPE_BF16] = &bf16,   [RK_TYPE_BF16X2] = &bf16,
        [RK_TYPE_TF32] = &tf32,   [RK_TYPE_F32] = &f32,     [RK_TYPE_F32X2] = &f32,
        [RK_TYPE_F64] = &f64,
    };
    return formats[type];
}

/* The exponent of the smallest normal value. */
static int least_exponent(const rk_format *format)
{
    return 2 - (1 << (format->bits - format->fraction_bits - 2));
}

/* A finite value's magnitude is the result times two to the power `exponent`. */
static uint64_t unpack(const rk_format *format, uint64_t bits, int *exponent)
{
    uint64_t hidden = UINT64_C(1) << format->fraction_bits;
    uint64_t fraction = bits & (hidden - 1);
    int biased = (int)(rk_format_magnitude(format, bits) >> format->fraction_bits);
    *exponent = least_exponent(format) - (int)format->fraction_bits + (biased ? biased - 1 : 0);
    return biased ? hidden | fraction : fraction;
}

double rk_format_value(const rk_format *format, uint64_t bits)
{
    if (format == &f64)
        return rk_f64(bits);
    if (format == &f32)
        return rk_f32((uint32_t)bits);

    double magnitude = rk_format_is_nan(format, bits) ? NAN : INFINITY;
    if (rk_format_magnitude(format, bits) <= format->largest) {
        int exponent;
        int64_t significand = (int64_t)unpack(format, bits, &exponent);
        magnitude = (double)significand * rk_f64((uint64_t)(exponent + 1023) << 52);
    }
    return bits & format->sign ? -magnitude : magnitude;
}

/* `lost` is the part that was cut off, in units of 2^-64 of the last place that is kept. */
static bool rounds_outward(rk_rounding rounding, bool negative, uint64_t kept, uint64_t lost)
{
    const uint64_t half = UINT64_C(1) << 63;
    switch (rounding) {
    case RK_ROUND_EVEN:
        return lost > half || (lost == half && (kept & 1));
    case RK_ROUND_AWAY:
        return lost >= half;
    case RK_ROUND_DOWN:
        return lost && negative;
    case RK_ROUND_UP:
        return lost && !negative;
    default:
        return false;
    }
}

/* Rounds `significand` times two to the power `exponent`. */
static uint64_t pack(const rk_format *format, bool negative, uint64_t significand, int exponent,
                     rk_rounding rounding)
{
    uint64_t sign = negative ? format->sign : 0;
    if (significand == 0)
        return sign;

    int least = least_exponent(format);
    int top = 63 - __builtin_clzll(significand) + exponent;
    if (top < least)
        top = least;
    int shift = top - (int)format->fraction_bits - exponent;

    uint64_t kept = 0;
    uint64_t lost = 1;
    if (shift <= 0) {
        kept = significand << -shift;
        lost = 0;
    } else if (shift <= 64) {
        kept = significand >> (shift - 1) >> 1;
        lost = significand << (64 - shift);
    }
    kept += rounds_outward(rounding, negative, kept, lost);

    /* The hidden bit, and a carry out of the fraction, both add into the exponent field. */
    uint64_t magnitude = ((uint64_t)(top - least) << format->fraction_bits) + kept;
    if (magnitude > format->largest)
        magnitude = format->largest +
                    (format->has_infinity && rounds_outward(rounding, negative, 0, UINT64_MAX));
    return sign | magnitude;
}

uint64_t rk_format_round(const rk_format *format, double value, rk_rounding rounding)
{
    bool negative = signbit(value) != 0;
    if (isnan(value))
        return rk_format_nan(format);
    if (isinf(value))
        return (negative ? format->sign : 0) | (format->largest + format->has_infinity);

    int exponent;
    uint64_t significand = unpack(&f64, rk_f64_bits(value), &exponent);
    return pack(format, negative, significand, exponent, rounding);
}

uint64_t rk_format_round_and_flush(const rk_format *format, double value, rk_rounding rounding)
{
    /* Twice a value just below the normal range is within it, and so keeps all its digits. */
    uint64_t doubled = rk_format_magnitude(format, rk_format_round(format, 2 * value, rounding));
    uint64_t bits = rk_format_round(format, value, rounding);
    return doubled >> format->fraction_bits < 2 ? bits & format->sign : bits;
}

uint64_t rk_format_round_integer(const rk_format *format, uint64_t value, bool is_signed,
                                 rk_rounding rounding)
{
    bool negative = is_signed && (int64_t)value < 0;
    return pack(format, negative, negative ? 0 - value : value, 0, rounding);
}

uint64_t rk_format_saturate(const rk_format *format, uint64_t bits)
{
    uint64_t one = (uint64_t)(1 - least_exponent(format)) << format->fraction_bits;
    if (rk_format_is_nan(format, bits) || (bits & format->sign))
        return 0;
    return bits < one ? bits : one;
}

uint64_t rk_format_extreme(const rk_format *format, uint64_t a, uint64_t b, bool larger)
{
    if (rk_format_is_nan(format, a) && rk_format_is_nan(format, b))
        return format == &f64 ? b | RK_F64_QUIET : rk_format_nan(format);
    if (rk_format_is_nan(format, a) || rk_format_is_nan(format, b))
        return rk_format_is_nan(format, a) ? b : a;
    /* Bits order values of one sign; with a negative one among them, in reverse. */
    bool a_is_larger = (a | b) & format->sign ? a < b : a > b;
    return a_is_larger == larger ? a : b;
}
