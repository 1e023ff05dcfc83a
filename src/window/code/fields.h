/* The fields of a machine instruction. NVIDIA does not document them; these are what nvdisasm shows
 * for sm_75 to sm_121, where an instruction has 128 bits. */
#ifndef RK_WINDOW_CODE_FIELDS_H
#define RK_WINDOW_CODE_FIELDS_H

#include "window/code/instruction.h"

#include <string.h>

/* A field's first bit and its width. None crosses the middle of an instruction. */
#define RK_FIELD(first, width) ((first) << 8 | (width))

/* What a field means depends on the operation, so many overlap. */
typedef enum rk_field {
    RK_FIELD_OPERATION = RK_FIELD(0, 9),
    RK_FIELD_FORM = RK_FIELD(9, 3),
    RK_FIELD_GUARD = RK_FIELD(12, 4),
    RK_FIELD_RESULT = RK_FIELD(16, 8),
    RK_FIELD_FIRST = RK_FIELD(24, 8),
    RK_FIELD_SECOND = RK_FIELD(32, 8),
    RK_FIELD_IMMEDIATE = RK_FIELD(32, 32),
    RK_FIELD_BRANCH_MODE = RK_FIELD(32, 2),
    RK_FIELD_DISTANCE_LOW = RK_FIELD(34, 30),
    RK_FIELD_DISTANCE_HIGH = RK_FIELD(64, 18),
    RK_FIELD_THIRD = RK_FIELD(64, 8),
    RK_FIELD_THIRD_CONDITION = RK_FIELD(68, 4),
    RK_FIELD_SPECIAL = RK_FIELD(72, 8),
    RK_FIELD_TYPE = RK_FIELD(73, 3),
    RK_FIELD_ORDER = RK_FIELD(77, 4),
    RK_FIELD_SECOND_CONDITION = RK_FIELD(77, 4),
    RK_FIELD_BARRIER_KIND = RK_FIELD(79, 2),
    RK_FIELD_IS_WIDE = RK_FIELD(80, 1),
    RK_FIELD_BULK_TYPE = RK_FIELD(81, 4),
    RK_FIELD_PREDICATE = RK_FIELD(81, 3),
    RK_FIELD_SECOND_PREDICATE = RK_FIELD(84, 3),
    RK_FIELD_CONDITION = RK_FIELD(87, 4),
    RK_FIELD_ACTION = RK_FIELD(87, 4),
    RK_FIELD_SWAP_IS_SHARED = RK_FIELD(87, 1),
    RK_FIELD_HAS_UNIFORM_OPERAND = RK_FIELD(91, 1),
} rk_field;

enum {
    RK_ALWAYS = 7,        /* the predicate PT; a condition's fourth bit negates its predicate */
    RK_NO_REGISTER = 255, /* RZ */
    RK_FORM_REGISTERS = 1,
    RK_FORM_IMMEDIATE = 4,
};

static inline uint32_t rk_field_of(const rk_instructions *code, uint32_t index, rk_field field)
{
    const unsigned first = (unsigned)field >> 8;
    const unsigned width = (unsigned)field & UINT8_MAX;
    uint64_t half;
    memcpy(&half, code->bytes + (size_t)index * RK_INSTRUCTION_SIZE + first / 64 * sizeof half,
           sizeof half);
    return (uint32_t)(half >> first % 64 & ((1ULL << width) - 1));
}

/* The number of an instruction's operation in operations.def. Two were given a new meaning from
 * one architecture to another, and get other numbers here. */
enum {
    RK_OPERATION_COUNT = (1 << 9) + 2
};

static inline uint32_t rk_operation_of(const rk_instructions *code, uint32_t index)
{
    const uint32_t number = rk_field_of(code, index, RK_FIELD_OPERATION);
    if (number == 0x035 && code->arch >= 120)
        return 0x200;
    return number == 0x036 && code->arch < 90 ? 0x201 : number;
}

#endif
