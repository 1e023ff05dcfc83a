/* The video instructions, for one lane: arithmetic on chosen bytes or halves of a word. The scalar
 * ones take one part of each operand; those ending in 2 and 4 work on that many at once. */
#include <stdlib.h>

#include "emulator/exec/decode.h"

/* A step's inputs after a, b and c are constants that hold its selectors. For scalar instructions
 * each selector is a field: its width in bits, times 256, plus its position. For the others, that
 * of a source has a hexadecimal digit for each element, and that of the result a bit for each. */
enum {
    SOURCE_SELECTORS = 3,
    RESULT_SELECTOR
};

#define WHOLE_WORD (32 * 256)

static int64_t field_of(uint64_t word, uint64_t field, bool is_signed)
{
    return (int64_t)rk_extend(word >> (field & 0xff), (field >> 8) & 0xff, is_signed);
}

static int64_t combine(const rk_step *step, int64_t a, int64_t b)
{
    int64_t count = rk_step_has(step, RK_MOD_CLAMP) ? (b < 32 ? b : 32) & 63 : b & 31;
    switch (step->mode) {
    case RK_OP_VADD:
        return a + b;
    case RK_OP_VSUB:
        return a - b;
    case RK_OP_VABSDIFF:
        return llabs(a - b);
    case RK_OP_VMIN:
        return a < b ? a : b;
    case RK_OP_VMAX:
        return a > b ? a : b;
    case RK_OP_VAVRG2:
        return (a + b + (a + b >= 0)) >> 1;
    case RK_OP_VSHL:
        return (int64_t)rk_extend((uint64_t)a << count, 34, true);
    case RK_OP_VSHR:
        return a >> count;
    default:
        return (step->offset &
                ((a < b ? RK_LESS : 0) | (a == b ? RK_EQUAL : 0) | (a > b ? RK_GREATER : 0))) != 0;
    }
}

static uint64_t merge(uint64_t word, int64_t value, unsigned position, unsigned bits)
{
    uint64_t field = rk_low_bits(bits) << position;
    return (word & ~field) | (((uint64_t)value << position) & field);
}

static uint64_t scalar(const rk_step *step, rk_lane *x)
{
    unsigned bits = (unsigned)(x->e >> 8);
    int64_t value = combine(step, field_of(x->a, x->d, step->in[0].is_signed),
                            field_of(x->b, x->d >> 16, step->in[1].is_signed));
    int64_t c = (int64_t)x->c;
    if (rk_step_has(step, RK_MOD_ADD))
        return (uint64_t)(value + c);
    if (rk_step_has(step, RK_MOD_MIN))
        return (uint64_t)(value < c ? value : c);
    if (rk_step_has(step, RK_MOD_MAX))
        return (uint64_t)(value > c ? value : c);
    return merge(x->c, value, x->e & 0xff, bits);
}

static uint64_t parallel(const rk_step *step, rk_lane *x)
{
    unsigned bits = 8U * step->size;
    uint64_t both = (x->b << 32) | (uint32_t)x->a;
    uint64_t result = x->c;
    for (unsigned i = 0; i < 32 / bits; i++) {
        if (!((x->e >> i) & 1))
            continue;
        int64_t sources[2];
        for (unsigned s = 0; s < 2; s++) {
            uint64_t element = (x->d >> ((16 * s) + (4 * i))) & 0xf;
            sources[s] =
                field_of(both, (bits * 256UL) + (element * bits % 64), step->in[s].is_signed);
        }
        int64_t value = combine(step, sources[0], sources[1]);
        if (rk_step_has(step, RK_MOD_SAT))
            value = rk_clamp(value, bits, step->out[0].is_signed);
        result = rk_step_has(step, RK_MOD_ADD) ? result + (uint64_t)value
                                               : merge(result, value, i * bits, bits);
    }
    return result;
}

static const char *selector_of(const rk_ptx_operand *operand)
{
    bool given =
        operand->kind == RK_OPERAND_REG && operand->selector && strlen(operand->selector) > 2;
    return given ? operand->selector : NULL;
}

/* .b0 to .b3, .h0 or .h1 */
static uint64_t scalar_selector(const rk_ptx_operand *operand)
{
    const char *text = selector_of(operand);
    if (!text)
        return WHOLE_WORD;
    unsigned bits = text[1] == 'b' ? 8 : 16;
    return (bits * 256) + ((unsigned)(text[2] - '0') * bits % 32);
}

static uint64_t source_selector(const rk_ptx_operand *operand, uint64_t otherwise)
{
    const char *text = selector_of(operand);
    return text ? strtoul(text + 2, NULL, 16) & 0xffff : otherwise;
}

static uint64_t result_selector(const rk_ptx_operand *operand)
{
    const char *text = selector_of(operand);
    if (!text)
        return 0xf;
    uint64_t elements = 0;
    for (text += 2; *text; text++)
        elements |= 1U << (*text & 3);
    return elements;
}

bool rk_decode_video(rk_decoder *d)
{
    /* Each operation's scalar, two-way and four-way opcodes; the first names it in `combine`. */
    static const rk_ptx_op operations[][3] = {
        {RK_OP_VADD, RK_OP_VADD2, RK_OP_VADD4},
        {RK_OP_VSUB, RK_OP_VSUB2, RK_OP_VSUB4},
        {RK_OP_VABSDIFF, RK_OP_VABSDIFF2, RK_OP_VABSDIFF4},
        {RK_OP_VMIN, RK_OP_VMIN2, RK_OP_VMIN4},
        {RK_OP_VMAX, RK_OP_VMAX2, RK_OP_VMAX4},
        {RK_OP_VSET, RK_OP_VSET2, RK_OP_VSET4},
        {RK_OP_VAVRG2, RK_OP_VAVRG2, RK_OP_VAVRG4},
        {RK_OP_VSHL},
        {RK_OP_VSHR},
    };
    rk_step *step = &d->step;
    for (size_t i = 0; i < sizeof operations / sizeof operations[0]; i++) {
        for (unsigned form = 0; form < 3; form++) {
            if (operations[i][form] == d->form->op) {
                step->mode = operations[i][0];
                step->size = (uint8_t)(4 >> form);
            }
        }
    }
    step->offset = rk_decode_relation(d);

    /* For these, the code that ptxas generates does not do what PTX describes. */
    if (step->size == 4 && rk_decode_has(d, RK_MOD_SAT))
        return false;

    char signature[5];
    memcpy(signature, step->mode == RK_OP_VSET ? "utsu" : "tsrt", sizeof signature);
    if (d->insn->operand_count == 3 && step->size == 4)
        signature[3] = '\0';
    if (!rk_decode_lanewise(d, step->size == 4 ? scalar : parallel, signature))
        return false;

    const rk_ptx_operand *operands = d->insn->operands;
    uint64_t sources = scalar_selector(&operands[1]) | (scalar_selector(&operands[2]) << 16);
    uint64_t result = scalar_selector(&operands[0]);
    if (step->size < 4) {
        sources = source_selector(&operands[1], step->size == 1 ? 0x3210 : 0x10) |
                  (source_selector(&operands[2], step->size == 1 ? 0x7654 : 0x32) << 16);
        result = result_selector(&operands[0]);
    }
    step->in[SOURCE_SELECTORS] = rk_decode_constant(d, sources, RK_TYPE_U32);
    step->in[RESULT_SELECTOR] = rk_decode_constant(d, result, RK_TYPE_U32);
    return true;
}
