/* What an instruction does to memory, and where it jumps. An operation that operations.def does not
 * list may do anything. */
#include "window/code/instruction.h"

#include "window/code/fields.h"

typedef enum operation {
    UNKNOWN,
    HARMLESS,
    FLOAT_MATH,
    SPECIAL_READ,
    LOAD,        /* says how fresh its value must be */
    CACHED_LOAD, /* a texture fetch, or a copy to shared memory */
    ATOMIC,
    FLOAT_ATOMIC,
    REDUCTION,
    FLOAT_REDUCTION,
    BULK_REDUCTION,
    SWAP,
    SHARED_SWAP,
    SURFACE_WRITE,
    SURFACE_ATOMIC,
    MEMORY_BARRIER,
    CACHE_CONTROL,
    CLUSTER_WAIT,
    BRANCH,
    TABLE_BRANCH,
    CALL,
    FAR_CALL,
    END,
} operation;

static const uint8_t operations[RK_OPERATION_COUNT] = {
#define OP(number, name, operation, operands) [number] = (operation),
#include "window/code/operations.def"
#undef OP
};

/* Values of fields. */
enum {
    SEQUENTIALLY_CONSISTENT = 0,
    ADD = 0,
    LAST_32_BIT_TYPE = 1,
    LAST_PREFETCH = 1,
    FIRST_BULK_FLOAT = 4,
    PLACE_OF_WARP = 0x03,
    NUMBER_OF_SM = 0x43,
};

static inline operation operation_at(const rk_instructions *code, uint32_t index)
{
    return operations[rk_operation_of(code, index)];
}

bool rk_instructions_are_known(unsigned arch)
{
    static const uint8_t known[] = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};
    return arch <= UINT8_MAX && memchr(known, (int)arch, sizeof known);
}

/* The orders that pass the SM's cache are STRONG.GPU, STRONG.SYS and MMIO. */
static unsigned load_deeds(const rk_instructions *code, uint32_t index)
{
    const unsigned fresh = code->arch < 80 ? 0xFC00 : 1 << 6 | 1 << 7 | 1 << 8 | 1 << 10 | 1 << 12;
    return fresh >> rk_field_of(code, index, RK_FIELD_ORDER) & 1 ? RK_DOES_FRESH_LOAD
                                                                 : RK_DOES_LOAD;
}

static unsigned result_deeds(const rk_instructions *code, uint32_t index)
{
    return rk_field_of(code, index, RK_FIELD_RESULT) == RK_NO_REGISTER
               ? 0
               : RK_DOES_FRESH_LOAD | RK_DOES_TAKE_TURN;
}

/* From sm_90 on, floats have operations of their own. Before, they are the types F32, F16x2 and
 * F64. */
static unsigned type_deeds(const rk_instructions *code, uint32_t index)
{
    const unsigned floats = code->arch < 90 ? 1 << 3 | 1 << 4 | 1 << 6 | 1 << 7 : 0;
    return floats >> rk_field_of(code, index, RK_FIELD_TYPE) & 1 ? RK_DOES_FLOAT_ATOMIC
                                                                 : RK_DOES_INTEGER_ATOMIC;
}

/* Whatever is no prefetch counts as an invalidation. */
static unsigned cache_deeds(const rk_instructions *code, uint32_t index)
{
    enum {
        MOST_DISTANCE = 16 /* from a wait to its invalidation */
    };
    if (rk_field_of(code, index, RK_FIELD_ACTION) <= LAST_PREFETCH)
        return 0;
    for (uint32_t back = 1; back <= index && back <= MOST_DISTANCE; back++) {
        const operation before = operation_at(code, index - back);
        if (before == CLUSTER_WAIT)
            return RK_DOES_CLUSTER_FENCE;
        if (before == MEMORY_BARRIER || before == CACHE_CONTROL)
            break;
    }
    return RK_DOES_FENCE;
}

unsigned rk_instruction_deeds(const rk_instructions *code, uint32_t index)
{
    switch (operation_at(code, index)) {
    case UNKNOWN:
        return RK_DOES_ANYTHING;
    case FLOAT_MATH:
        /* The compiler also loads constants with these, as 0 * 0 + c. */
        return rk_field_of(code, index, RK_FIELD_FIRST) == RK_NO_REGISTER ? 0 : RK_DOES_FLOAT_MATH;
    case SPECIAL_READ:
        return rk_field_of(code, index, RK_FIELD_SPECIAL) == PLACE_OF_WARP ||
                       rk_field_of(code, index, RK_FIELD_SPECIAL) == NUMBER_OF_SM
                   ? RK_DOES_ASK_PLACE
                   : 0;
    case LOAD:
        return load_deeds(code, index);
    case CACHED_LOAD:
        return RK_DOES_LOAD;
    case ATOMIC:
        return result_deeds(code, index) | type_deeds(code, index);
    case FLOAT_ATOMIC:
        return result_deeds(code, index) | RK_DOES_FLOAT_ATOMIC;
    case REDUCTION:
        return type_deeds(code, index);
    case FLOAT_REDUCTION:
        return RK_DOES_FLOAT_ATOMIC;
    case BULK_REDUCTION:
        return rk_field_of(code, index, RK_FIELD_BULK_TYPE) >= FIRST_BULK_FLOAT
                   ? RK_DOES_FLOAT_ATOMIC
                   : 0;
    case SWAP:
        return RK_DOES_SWAP |
               (rk_field_of(code, index, RK_FIELD_SWAP_IS_SHARED) ? 0 : result_deeds(code, index));
    case SHARED_SWAP:
        return RK_DOES_SWAP;
    case SURFACE_WRITE:
        return RK_DOES_SURFACE_WRITE;
    case SURFACE_ATOMIC:
        return RK_DOES_SURFACE_WRITE | RK_DOES_FRESH_LOAD;
    case MEMORY_BARRIER:
        /* The other kinds only release, unless an invalidation follows. */
        return rk_field_of(code, index, RK_FIELD_BARRIER_KIND) == SEQUENTIALLY_CONSISTENT
                   ? RK_DOES_FENCE
                   : 0;
    case CACHE_CONTROL:
        return cache_deeds(code, index);
    default:
        return 0;
    }
}

unsigned rk_instructions_deeds(const rk_instructions *code)
{
    unsigned deeds = 0;
    for (uint32_t i = 0; i < code->count; i++) {
        const operation what = operation_at(code, i);
        deeds |= what == FLOAT_MATH ? RK_DOES_FLOAT_MATH : 0;
        if (what != HARMLESS && what != FLOAT_MATH)
            deeds |= rk_instruction_deeds(code, i);
    }
    return deeds;
}

bool rk_instruction_adds_atomically(const rk_instructions *code, uint32_t index, unsigned *reg)
{
    *reg = rk_field_of(code, index, RK_FIELD_SECOND);
    return operation_at(code, index) == ATOMIC &&
           rk_field_of(code, index, RK_FIELD_ACTION) == ADD &&
           rk_field_of(code, index, RK_FIELD_TYPE) <= LAST_32_BIT_TYPE;
}

bool rk_instruction_makes_one(const rk_instructions *code, uint32_t index)
{
    /* Operations with their forms. */
    enum {
        MOV = 0x802,
        IMAD = 0x424,
        HFMA2 = 0x431,
        HFMA2_MMA = 0x435,
        POPC_OF_UNIFORM = 0xD09,
    };
    const bool has_one = rk_field_of(code, index, RK_FIELD_IMMEDIATE) == 1;
    switch (rk_field_of(code, index, RK_FIELD_FORM) << 9 |
            rk_field_of(code, index, RK_FIELD_OPERATION)) {
    case MOV:
        return has_one;
    case IMAD:
    case HFMA2:
    case HFMA2_MMA:
        return has_one && rk_field_of(code, index, RK_FIELD_FIRST) == RK_NO_REGISTER &&
               rk_field_of(code, index, RK_FIELD_THIRD) == RK_NO_REGISTER;
    case POPC_OF_UNIFORM:
        return true;
    default:
        return false;
    }
}

/* The distance counts words of four bytes from the next instruction. It is a signed number in bits
 * 34 to 81, and from sm_90 on has eight more low bits in 16 to 23. */
static rk_jump jump_by_distance(const rk_instructions *code, uint32_t index, rk_jump jump)
{
    const int64_t sign = 1LL << 47;
    int64_t words = (int64_t)rk_field_of(code, index, RK_FIELD_DISTANCE_HIGH) << 30 |
                    rk_field_of(code, index, RK_FIELD_DISTANCE_LOW);
    words = (words ^ sign) - sign;
    if (code->arch >= 90)
        words = words * 256 + rk_field_of(code, index, RK_FIELD_RESULT);
    const int64_t target = (int64_t)index + 1 + words / 4;
    if (words % 4 || target < 0 || target >= code->count)
        return (rk_jump){.kind = RK_JUMP_UNKNOWN};
    jump.target = (uint32_t)target;
    return jump;
}

rk_jump rk_instruction_jump(const rk_instructions *code, uint32_t index)
{
    const bool is_conditional = rk_field_of(code, index, RK_FIELD_GUARD) != RK_ALWAYS ||
                                rk_field_of(code, index, RK_FIELD_CONDITION) != RK_ALWAYS;
    const bool is_immediate = rk_field_of(code, index, RK_FIELD_FORM) == RK_FORM_IMMEDIATE &&
                              !rk_field_of(code, index, RK_FIELD_HAS_UNIFORM_OPERAND);
    rk_jump jump = {.may_go_on = true};
    switch (operation_at(code, index)) {
    case UNKNOWN:
        jump.kind = RK_JUMP_UNKNOWN;
        return jump;
    case BRANCH:
        jump.kind = RK_JUMP_BRANCH;
        jump.may_go_on =
            is_conditional || !is_immediate || rk_field_of(code, index, RK_FIELD_BRANCH_MODE);
        return jump_by_distance(code, index, jump);
    case TABLE_BRANCH:
        return (rk_jump){.kind = RK_JUMP_TABLE, .may_go_on = is_conditional};
    case CALL:
        jump.kind = is_immediate ? RK_JUMP_CALL : RK_JUMP_POINTER_CALL;
        return is_immediate ? jump_by_distance(code, index, jump) : jump;
    case FAR_CALL:
        jump.kind = RK_JUMP_FAR_CALL;
        return jump;
    case END:
        return (rk_jump){.kind = RK_JUMP_END, .may_go_on = is_conditional};
    default:
        return jump;
    }
}
