/* Arithmetic on ranges. Every result holds all the values that the operands can give. */
#include "ptx/provenance/range.h"

static uint64_t magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static int64_t modulo(int64_t value, int64_t divisor)
{
    int64_t rest = value % divisor;
    return rest < 0 ? rest + divisor : rest;
}

/* A number congruent to every member. */
static int64_t anchor(rk_range range)
{
    return range.stride ? range.residue : range.low;
}

static rk_range make(int64_t low, int64_t high, uint64_t stride, int64_t member)
{
    if (low >= RK_RANGE_FAR || high <= -RK_RANGE_FAR)
        return RK_RANGE_ANY;
    if (low == high)
        return (rk_range){low, high, 0, 0};
    if (!stride || stride > INT32_MAX)
        stride = 1;
    return (rk_range){low < -RK_RANGE_FAR ? -RK_RANGE_FAR : low,
                      high > RK_RANGE_FAR ? RK_RANGE_FAR : high, (uint32_t)stride,
                      stride > 1 ? (uint32_t)modulo(member, (int64_t)stride) : 0};
}

rk_range rk_range_between(int64_t low, int64_t high)
{
    return make(low, high, 1, 0);
}

rk_range rk_range_add(rk_range a, rk_range b)
{
    bool has_low = a.low > -RK_RANGE_FAR && b.low > -RK_RANGE_FAR;
    bool has_high = a.high < RK_RANGE_FAR && b.high < RK_RANGE_FAR;
    return make(has_low ? a.low + b.low : -RK_RANGE_FAR, has_high ? a.high + b.high : RK_RANGE_FAR,
                common_divisor(a.stride, b.stride), anchor(a) + anchor(b));
}

static int64_t scale_bound(int64_t bound, int64_t factor)
{
    int64_t product;
    if (__builtin_mul_overflow(bound, factor, &product))
        return (bound < 0) != (factor < 0) ? -RK_RANGE_FAR : RK_RANGE_FAR;
    return product;
}

rk_range rk_range_scale(rk_range a, int64_t factor)
{
    if (magnitude(factor) > INT32_MAX)
        return RK_RANGE_ANY;
    return make(scale_bound(factor < 0 ? a.high : a.low, factor),
                scale_bound(factor < 0 ? a.low : a.high, factor), a.stride * magnitude(factor),
                (int64_t)a.residue * factor);
}

rk_range rk_range_join(rk_range a, rk_range b)
{
    uint64_t stride =
        common_divisor(magnitude(anchor(a) - anchor(b)), common_divisor(a.stride, b.stride));
    return make(a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high, stride,
                anchor(a));
}

rk_range rk_range_widen(rk_range old, rk_range grown)
{
    if (grown.low < old.low)
        grown.low = -RK_RANGE_FAR;
    if (grown.high > old.high)
        grown.high = RK_RANGE_FAR;
    return grown;
}

bool rk_range_equal(rk_range a, rk_range b)
{
    return a.low == b.low && a.high == b.high && a.stride == b.stride && a.residue == b.residue;
}

bool rk_range_overlap(rk_range a, unsigned a_size, rk_range b, unsigned b_size)
{
    if (a.high + a_size <= b.low || b.high + b_size <= a.low)
        return false;
    int64_t period = (int64_t)common_divisor(a.stride, b.stride);
    if (!period)
        return true;
    int64_t ahead = modulo(anchor(a) - anchor(b), period);
    return ahead < b_size || period - ahead < a_size;
}
