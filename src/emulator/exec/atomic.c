/* Atomic updates and fences. They are atomic for the host's threads too, which may share mapped
 * memory with a kernel. A warp's lanes update in rising order. */
#include "emulator/exec/decode.h"

enum {
    ADD,
    MIN,
    MAX,
    AND,
    OR,
    XOR,
    INCREMENT,
    DECREMENT,
    EXCHANGE,
    COMPARE_AND_SWAP,
    OPERATIONS
};

static uint64_t update_float(const rk_step *step, const rk_format *format, uint64_t old, uint64_t b,
                             bool in_shared)
{
    if (format->bits == 64)
        return rk_f64_result(rk_f64(old) + rk_f64(b), old, b, 0);
    /* PTX: in global memory alone, a single-precision addition flushes subnormals. */
    if (format->bits == 32 && !in_shared) {
        float sum = rk_f32((uint32_t)rk_format_flush(format, old)) +
                    rk_f32((uint32_t)rk_format_flush(format, b));
        return rk_format_flush(format, rk_f32_result(sum));
    }

    uint64_t result = 0;
    for (unsigned i = 0; i * format->bits < 8U * step->size; i++) {
        uint64_t x = rk_format_element(format, old, i);
        uint64_t y = rk_format_element(format, b, i);
        double sum = rk_format_value(format, x) + rk_format_value(format, y);
        uint64_t element = step->mode == ADD ? rk_format_round(format, sum, RK_ROUND_EVEN)
                                             : rk_format_extreme(format, x, y, step->mode == MAX);
        result |= rk_format_place(format, element, i);
    }
    return result;
}

static uint64_t update_integer(const rk_step *step, uint64_t old, uint64_t b, uint64_t c)
{
    bool is_signed = step->in[1].is_signed;
    old = rk_extend(old, 8U * step->size, is_signed);
    bool less = is_signed ? (int64_t)old < (int64_t)b : old < b;
    switch (step->mode) {
    case ADD:
        return old + b;
    case MIN:
        return less ? old : b;
    case MAX:
        return less ? b : old;
    case AND:
        return old & b;
    case OR:
        return old | b;
    case XOR:
        return old ^ b;
    case INCREMENT:
        return less ? old + 1 : 0;
    case DECREMENT:
        return old == 0 || old > b ? b : old - 1;
    case EXCHANGE:
        return b;
    default:
        return old == b ? c : old;
    }
}

#define SWAP_AS(type)                                                                \
    do {                                                                             \
        type seen = (type) * expected;                                               \
        swapped = __atomic_compare_exchange_n((type *)at, &seen, (type)value, false, \
                                              __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);   \
        *expected = seen;                                                            \
    } while (0)

/* Stores `value` if memory holds `*expected`; otherwise puts there what it does hold. */
static bool swap_if(void *at, size_t size, uint64_t *expected, uint64_t value)
{
    bool swapped;
    if (size == 2)
        SWAP_AS(uint16_t);
    else if (size == 4)
        SWAP_AS(uint32_t);
    else
        SWAP_AS(uint64_t);
    return swapped;
}

/* Updates one element and returns what it was. */
static uint64_t update(const rk_warp *warp, const rk_step *step, uint8_t *at, uint64_t b,
                       uint64_t c, bool *changed)
{
    const rk_format *format = rk_format_of(rk_step_type(step));
    uint64_t old = 0;
    uint64_t value;
    memcpy(&old, at, step->size);
    do {
        value = format ? update_float(step, format, old, b, rk_memory_is_shared(warp, at))
                       : update_integer(step, old, b, c);
    } while (!swap_if(at, step->size, &old, value));
    *changed |= ((old ^ value) & rk_low_bits(8U * step->size)) != 0;
    return old;
}

/* Exchanges 128 bits. Unlike the rest, this is not atomic for the host's threads. */
static void update_wide(const rk_warp *warp, const rk_step *step, unsigned lane, uint8_t *at,
                        uint64_t old[][RK_LANES], bool *changed)
{
    uint64_t held[2];
    uint64_t given[4];
    memcpy(held, at, sizeof held);
    for (unsigned i = 0; i < 4; i++)
        given[i] = rk_frame_read_lane(warp->frame, step->in[1 + i], lane);
    if (step->mode == EXCHANGE)
        memcpy(at, given, sizeof held);
    else if (memcmp(held, given, sizeof held) == 0)
        memcpy(at, given + 2, sizeof held);
    *changed |= memcmp(held, at, sizeof held) != 0;
    old[0][lane] = held[0];
    old[1][lane] = held[1];
}

static void run_atomic(rk_warp *warp, const rk_step *step, uint32_t mask)
{
    uint64_t at[RK_LANES];
    size_t bytes = (size_t)step->size * step->count;
    rk_memory_addresses(warp, step, at);
    RK_EACH_LANE (lane, mask) {
        if (at[lane] - RK_LOCAL_WINDOW < RK_WINDOW_SIZE) {
            rk_warp_fail(warp, step, lane, RK_EXEC_ERR_ILLEGAL_ADDRESS, "atomic on local memory");
            return;
        }
    }
    if (!rk_memory_locate_all(warp, step, mask, (rk_access){step->form->space, bytes, bytes, true},
                              at))
        return;

    uint64_t old[RK_MAX_OUT][RK_LANES];
    memset(old, 0, step->count * sizeof old[0]);
    bool changed = false;
    RK_EACH_LANE (lane, mask) {
        uint8_t *host = rk_host_pointer(at[lane]);

        if (rk_step_type(step) == RK_TYPE_B128) {
            update_wide(warp, step, lane, host, old, &changed);
            continue;
        }
        for (size_t i = 0; i < step->count; i++)
            old[i][lane] = update(warp, step, host + (i * step->size),
                                  rk_frame_read_lane(warp->frame, step->in[1 + i], lane),
                                  rk_frame_read_lane(warp->frame, step->in[2], lane), &changed);
    }
    for (size_t i = 0; i < step->count; i++)
        rk_frame_write(warp->frame, step->out[i], mask, old[i]);
    if (!changed && step->form->op == RK_OP_ATOM)
        rk_warp_poll(warp, at[rk_first_lane(mask)]);
}

static void run_fence(rk_warp *warp, const rk_step *step, uint32_t mask)
{
    rk_run_nothing(warp, step, mask);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

/* atom.OP d, [a], b{, c}{, cache policy};  red.OP [a], b{, cache policy}; */
bool rk_decode_atomic(rk_decoder *d)
{
    static const rk_ptx_mod operations[] = {RK_MOD_ADD,  RK_MOD_MIN, RK_MOD_MAX, RK_MOD_AND,
                                            RK_MOD_OR,   RK_MOD_XOR, RK_MOD_INC, RK_MOD_DEC,
                                            RK_MOD_EXCH, RK_MOD_CAS};
    rk_step *step = &d->step;
    if (d->form->op == RK_OP_FENCE || d->form->op == RK_OP_MEMBAR) {
        step->run = run_fence;
        return true;
    }

    rk_ptx_type type;
    step->run = run_atomic;
    step->mode = rk_decode_choice(d, operations, OPERATIONS);
    unsigned results = d->form->op == RK_OP_ATOM;
    unsigned values = step->mode == COMPARE_AND_SWAP ? 2 : 1;
    if (step->mode == OPERATIONS || !rk_decode_data_shape(d, &type) || step->size < 2 ||
        values * step->count >= RK_MAX_IN || d->insn->operand_count < results + 1 + values)
        return false;
    rk_ptx_space space = d->form->space;
    if (space != RK_SPACE_GENERIC && space != RK_SPACE_GLOBAL && space != RK_SPACE_SHARED)
        return false;
    if (rk_format_of(type) && step->mode != ADD &&
        (step->mode > MAX || rk_format_of(type)->bits != 16))
        return false;

    const rk_ptx_operand *operands = d->insn->operands;
    if (results && operands[0].kind != RK_OPERAND_SINK &&
        !rk_decode_elements(d, &operands[0], type, step->count, true, step->out))
        return false;
    for (size_t i = 0; i < values; i++)
        if (!rk_decode_elements(d, &operands[results + 1 + i], type, step->count, false,
                                step->in + 1 + (i * step->count)))
            return false;
    return rk_decode_address(d, &operands[results], space, &step->in[0], &step->offset);
}
