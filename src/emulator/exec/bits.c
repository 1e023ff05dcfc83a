/* Logic, shifts and bit fields, for one lane. Operands arrive extended to 64 bits. */
#include "emulator/exec/decode.h"

#define NOT_FOUND UINT32_MAX

static unsigned width(const rk_step *step)
{
    return step->in[0].bits;
}

static uint64_t at_most(uint64_t value, uint64_t limit)
{
    return value < limit ? value : limit;
}

/* A count of bits of a 32-bit value, under .clamp or .wrap. */
static unsigned bounded_count(const rk_step *step, uint64_t count)
{
    return (unsigned)(rk_step_has(step, RK_MOD_CLAMP) ? at_most(count, 32) : count & 31);
}

static uint64_t logic(const rk_step *step, rk_lane *x)
{
    switch (step->form->op) {
    case RK_OP_AND:
        return x->a & x->b;
    case RK_OP_OR:
        return x->a | x->b;
    case RK_OP_XOR:
        return x->a ^ x->b;
    case RK_OP_NOT:
        return ~x->a;
    default:
        return x->a == 0;
    }
}

/* Bit n of the table, x->d, is the result where the bits of a, b and c spell n. */
static uint64_t logic_by_table(const rk_step *step, rk_lane *x)
{
    uint64_t result = 0;
    for (unsigned n = 0; n < 8; n++)
        if ((x->d >> n) & 1)
            result |= (n & 4 ? x->a : ~x->a) & (n & 2 ? x->b : ~x->b) & (n & 1 ? x->c : ~x->c);
    bool any = (uint32_t)result != 0;
    x->second = rk_step_has(step, RK_MOD_AND) ? any && x->e : any || x->e;
    return result;
}

static uint64_t shift_left(const rk_step *step, rk_lane *x)
{
    return x->b < width(step) ? x->a << x->b : 0;
}

static uint64_t shift_right(const rk_step *step, rk_lane *x)
{
    if (step->in[0].is_signed)
        return (uint64_t)((int64_t)x->a >> at_most(x->b, 63));
    return x->b < 64 ? x->a >> x->b : 0;
}

static uint64_t funnel_shift(const rk_step *step, rk_lane *x)
{
    uint64_t both = (x->b << 32) | x->a;
    unsigned count = bounded_count(step, x->c);
    return rk_step_has(step, RK_MOD_L) ? (both << count) >> 32 : both >> count;
}

static uint64_t count_ones(const rk_step *step, rk_lane *x)
{
    (void)step;
    return (uint64_t)__builtin_popcountll(x->a);
}

static unsigned significant_bits(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

static uint64_t count_leading_zeros(const rk_step *step, rk_lane *x)
{
    return width(step) - significant_bits(x->a);
}

static uint64_t find_top_bit(const rk_step *step, rk_lane *x)
{
    unsigned bits = significant_bits(step->in[0].is_signed && (int64_t)x->a < 0 ? ~x->a : x->a);
    if (bits == 0)
        return NOT_FOUND;
    return rk_step_has(step, RK_MOD_SHIFTAMT) ? width(step) - bits : bits - 1;
}

static uint64_t find_nth_one(const rk_step *step, rk_lane *x)
{
    (void)step;
    int64_t n = (int64_t)x->c;
    if (n == 0)
        return x->b < 32 && ((x->a >> x->b) & 1) ? x->b : NOT_FOUND;
    int64_t direction = n > 0 ? 1 : -1;
    for (uint64_t at = x->b; at < 32; at += (uint64_t)direction) {
        n -= (x->a >> at) & 1 ? direction : 0;
        if (n == 0)
            return at;
    }
    return NOT_FOUND;
}

static uint64_t reverse(const rk_step *step, rk_lane *x)
{
    uint64_t result = 0;
    for (unsigned i = 0; i < width(step); i++)
        result = (result << 1) | ((x->a >> i) & 1);
    return result;
}

static uint64_t extract_field(const rk_step *step, rk_lane *x)
{
    unsigned length = (unsigned)at_most(x->c & 0xff, 64);
    x->b &= 0xff;
    return rk_extend(shift_right(step, x), length, step->in[0].is_signed);
}

static uint64_t insert_field(const rk_step *step, rk_lane *x)
{
    unsigned position = x->c & 0xff;
    if (position >= width(step))
        return x->b;
    uint64_t field = rk_low_bits(x->d & 0xff) << position;
    return (x->b & ~field) | ((x->a << position) & field);
}

static uint64_t make_mask(const rk_step *step, rk_lane *x)
{
    return rk_low_bits(bounded_count(step, x->b)) << bounded_count(step, x->a);
}

static uint64_t extend_field(const rk_step *step, rk_lane *x)
{
    return rk_extend(x->a, bounded_count(step, x->b), step->in[0].is_signed);
}

enum {
    PERMUTE_MODES = 6
};

static uint64_t permute(const rk_step *step, rk_lane *x)
{
    /* A named mode picks, by the selector's low two bits, one of four ordinary selectors. */
    static const uint16_t named[PERMUTE_MODES][4] = {
        {0x3210, 0x4321, 0x5432, 0x6543}, /* f4e */
        {0x5670, 0x6701, 0x7012, 0x0123}, /* b4e */
        {0x0000, 0x1111, 0x2222, 0x3333}, /* rc8 */
        {0x3210, 0x3211, 0x3222, 0x3333}, /* ecl */
        {0x0000, 0x1110, 0x2210, 0x3210}, /* ecr */
        {0x1010, 0x3232, 0x1010, 0x3232}, /* rc16 */
    };
    uint64_t selector = step->mode < PERMUTE_MODES ? named[step->mode][x->c & 3] : x->c;
    uint64_t bytes = (x->b << 32) | x->a;
    uint64_t result = 0;
    for (unsigned i = 0; i < 4; i++, selector >>= 4) {
        uint64_t byte = (bytes >> (8 * (selector & 7))) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << (8 * i);
    }
    return result;
}

bool rk_decode_bits(rk_decoder *d)
{
    static const rk_ptx_mod permute_modes[] = {RK_MOD_F4E, RK_MOD_B4E, RK_MOD_RC8,
                                               RK_MOD_ECL, RK_MOD_ECR, RK_MOD_RC16};
    static const struct {
        rk_lane_fn *fn;
        const char *signature;
    } table[RK_OP_COUNT] = {
        [RK_OP_AND] = {logic, "ttt"},
        [RK_OP_OR] = {logic, "ttt"},
        [RK_OP_XOR] = {logic, "ttt"},
        [RK_OP_NOT] = {logic, "tt"},
        [RK_OP_CNOT] = {logic, "tt"},
        [RK_OP_LOP3] = {logic_by_table, "uuuuu"},
        [RK_OP_SHL] = {shift_left, "ttu"},
        [RK_OP_SHR] = {shift_right, "ttu"},
        [RK_OP_SHF] = {funnel_shift, "uuuu"},
        [RK_OP_POPC] = {count_ones, "ut"},
        [RK_OP_CLZ] = {count_leading_zeros, "ut"},
        [RK_OP_BFIND] = {find_top_bit, "ut"},
        [RK_OP_FNS] = {find_nth_one, "uuui"},
        [RK_OP_BREV] = {reverse, "tt"},
        [RK_OP_BFE] = {extract_field, "ttuu"},
        [RK_OP_BFI] = {insert_field, "tttuu"},
        [RK_OP_BMSK] = {make_mask, "uuu"},
        [RK_OP_SZEXT] = {extend_field, "ttu"},
        [RK_OP_PRMT] = {permute, "uuuu"},
    };
    rk_ptx_op op = d->form->op;
    d->step.mode = rk_decode_choice(d, permute_modes, PERMUTE_MODES);
    if (op == RK_OP_LOP3 && d->insn->operand_count == 6)
        return rk_decode_lanewise(d, logic_by_table, "uuuuup");
    return rk_decode_lanewise(d, table[op].fn, table[op].signature);
}
