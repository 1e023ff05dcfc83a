/* Decodes as much of NVIDIA's machine instructions as windows need. */
#ifndef RK_WINDOW_CODE_INSTRUCTION_H
#define RK_WINDOW_CODE_INSTRUCTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    RK_INSTRUCTION_SIZE = 16
};

/* The instructions of one section. */
typedef struct rk_instructions {
    const uint8_t *bytes;
    uint32_t count;
    unsigned arch;
} rk_instructions;

/* What an instruction does. Loads and atomics are those that can reach global memory. */
enum {
    RK_DOES_LOAD = 1 << 0,       /* It may get an old value from the SM's cache. */
    RK_DOES_FRESH_LOAD = 1 << 1, /* It sees what other SMs wrote, as an atomic's result does. */
    RK_DOES_FENCE = 1 << 2,      /* Later loads may see what other SMs wrote. */
    RK_DOES_SWAP = 1 << 3,       /* It compares and swaps, in any memory. */
    RK_DOES_FLOAT_MATH = 1 << 4,
    RK_DOES_FLOAT_ATOMIC = 1 << 5,
    RK_DOES_SURFACE_WRITE = 1 << 6,
    RK_DOES_INTEGER_ATOMIC = 1 << 7, /* other than a swap */
    RK_DOES_CLUSTER_FENCE = 1 << 8,  /* the fence that ends a wait for the cluster or an mbarrier */
    RK_DOES_TAKE_TURN = 1 << 9,      /* It gets the result of an atomic on global memory. */
    RK_DOES_ASK_PLACE = 1 << 10,     /* It reads the number of its SM, or of its warp on that. */
    RK_DOES_ANYTHING = (1 << 11) - 1,
};

typedef enum rk_jump_kind {
    RK_JUMP_NONE,
    RK_JUMP_BRANCH,
    RK_JUMP_TABLE,        /* to one of the targets that the section's attributes list */
    RK_JUMP_CALL,         /* within the section */
    RK_JUMP_POINTER_CALL, /* to any function of the section */
    RK_JUMP_FAR_CALL,     /* to another section, or to the driver */
    RK_JUMP_END,          /* of the function or the thread */
    RK_JUMP_UNKNOWN,
} rk_jump_kind;

typedef struct rk_jump {
    rk_jump_kind kind;
    bool may_go_on;  /* to the next instruction */
    uint32_t target; /* the index of a branch's or a call's; it lies in the section */
} rk_jump;

/* The functions below serve only these architectures. */
bool rk_instructions_are_known(unsigned arch);

unsigned rk_instruction_deeds(const rk_instructions *code, uint32_t index);
/* At least the RK_DOES_ bits of all instructions together. */
unsigned rk_instructions_deeds(const rk_instructions *code);
rk_jump rk_instruction_jump(const rk_instructions *code, uint32_t index);

/* Whether it atomically adds a register, `reg`, to a 32-bit integer. */
bool rk_instruction_adds_atomically(const rk_instructions *code, uint32_t index, unsigned *reg);
/* Whether its result is one for each thread: the constant, or the count of a warp's threads, which
 * the compiler adds when one of them acts for all. */
bool rk_instruction_makes_one(const rk_instructions *code, uint32_t index);

#endif
