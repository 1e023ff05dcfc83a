/* Decoded code: what the decoder makes of a module, once, and the machine then runs many times.
 *
 * A PTX instruction becomes a step, whose handler does the work of a whole warp. A register becomes
 * a slot, which holds the values of the warp's 32 lanes side by side. */
#ifndef RK_EMULATOR_PROGRAM_H
#define RK_EMULATOR_PROGRAM_H

#include "emulator/exec/exec.h"
#include "emulator/exec/formats.h"
#include "ptx/ptx.h"

#define RK_LANES 32
#define RK_MAX_BLOCK_THREADS 1024
#define RK_POISON 0xcd /* Fills fresh shared and local memory, and undefined results. */

/* Where each space's addresses start. None of the first two starts at 0, so that a null pointer is
 * caught; kernel parameters lie below RK_LOCAL_START. */
#define RK_SHARED_START 0x400U
/* CUDA keeps the shared memory from here to RK_SHARED_START for cooperative groups. */
#define RK_RESERVED_SHARED_START 0x40U
#define RK_RESERVED_SHARED_PREFIX "%reserved_smem_offset_"
#define RK_LOCAL_START 0x10000U
/* From this bit up, a shared address holds 1 + the rank of a block of the cluster, or 0. */
#define RK_SHARED_RANK_SHIFT 24

/* Generic addresses of the spaces that are not global memory. No host has memory there. */
#define RK_WINDOW_SIZE (UINT64_C(1) << 32)
#define RK_SHARED_WINDOW UINT64_C(0x5100000000000000)
#define RK_LOCAL_WINDOW UINT64_C(0x5200000000000000)
#define RK_PARAM_WINDOW UINT64_C(0x5300000000000000)
#define RK_FUNCTION_WINDOW UINT64_C(0x5400000000000000)
#define RK_FUNCTION_SPACING 16

typedef struct rk_warp rk_warp;
typedef struct rk_frame rk_frame;
typedef struct rk_step rk_step;
typedef struct rk_collective rk_collective;

typedef enum {
    RK_SLOT_NONE, /* Reads as 0; writes are dropped. */
    RK_SLOT_PRED, /* One uint32_t, a bit for each lane. */
    RK_SLOT_32,   /* uint32_t[32]. Above a narrower value, the bits mean nothing. */
    RK_SLOT_64,   /* uint64_t[32] */
} rk_slot_kind;

typedef enum {
    RK_BANK_REGISTERS,
    RK_BANK_CONSTANTS,
} rk_bank;

/* An operand: where it lies, and the type that its instruction gives it. */
typedef struct {
    uint32_t offset; /* In bytes, within the bank. */
    uint8_t kind;    /* rk_slot_kind */
    uint8_t bank;    /* rk_bank */
    uint8_t bits;
    bool is_signed : 1;
    bool negated : 1; /* Of a predicate. */
} rk_slot;

/* One lane's operands, each extended to 64 bits as its type says. */
typedef struct {
    uint64_t a, b, c, d, e;
    uint64_t second; /* Output: a second result, such as the carry. */
} rk_lane;

typedef void rk_handler(rk_warp *warp, const rk_step *step, uint32_t mask);
typedef uint64_t rk_lane_fn(const rk_step *step, rk_lane *x);
typedef void rk_collective_fn(const rk_step *step, rk_collective *group);

typedef enum {
    RK_FLOW_NEXT,
    RK_FLOW_BRANCH, /* To `target`. */
    RK_FLOW_TABLE,  /* To one of the routine's targets[target .. target + count). */
    RK_FLOW_END,
} rk_flow;

/* A function's argument or result: in a register, or else in the frame's local memory. */
typedef struct {
    rk_slot slot;
    uint32_t offset, size;
} rk_place;

#define RK_MAX_OUT 4
#define RK_MAX_IN 5

struct rk_step {
    rk_handler *run;
    rk_slot guard;
    rk_slot out[RK_MAX_OUT];
    rk_slot in[RK_MAX_IN];
    union {
        rk_lane_fn *lane;
        rk_collective_fn *collective;
        const rk_ptx_func *callee; /* NULL in an indirect call. */
    };
    uint64_t offset;  /* Added to an address. */
    uint32_t target;  /* See rk_flow. In a call, the first of the routine's places that it uses. */
    uint32_t count;   /* Of vector elements, table entries, or a call's arguments. */
    uint32_t mode;    /* The handler's own choice among variants. */
    uint8_t flow;     /* rk_flow */
    uint8_t rounding; /* rk_rounding */
    uint8_t size;     /* Of one element in memory, in bytes. */
    bool synthetic;   /* Added by the decoder, so not counted as an instruction. */
    const rk_ptx_form *form;
    const rk_ptx_stmt *stmt;
};

/* A function, decoded for one kernel: the kernel decides where shared variables lie. */
typedef struct {
    const rk_ptx_func *func;
    rk_step *steps;
    uint32_t *targets;
    rk_place *places; /* Its own results and parameters, then those of each call that it makes. */
    uint8_t *constants;
    uint32_t step_count, target_count, place_count, own_place_count;
    size_t register_bytes;
    uint32_t local_bytes, local_align; /* For each lane. */
    rk_frame *spare_frames;
    unsigned spare_count;
} rk_routine;

typedef struct {
    const rk_ptx_var *var;
    uint32_t address;
} rk_shared_var;

struct rk_exec_kernel {
    rk_exec_module *module;
    const rk_ptx_func *func;
    rk_exec_kernel_info info;
    rk_exec_param *params;
    rk_shared_var *shared_vars;
    size_t shared_var_count;
    size_t dynamic_shared_offset; /* From RK_SHARED_START. */
    size_t reserved_shared_bytes; /* Before RK_SHARED_START; 0 unless the kernel asks for them. */
    rk_routine **routines;        /* By function index; NULL until the first launch. */
};

struct rk_exec_module {
    rk_exec_host host;
    rk_ptx_module *ptx;
    uint64_t *addresses; /* By variable index; 0 for those not in device memory. */
    rk_exec_kernel *kernels;
    size_t kernel_count;
    uint64_t launch_count;
};

static inline bool rk_step_has(const rk_step *step, rk_ptx_mod mod)
{
    return rk_ptx_has(step->form, mod);
}

static inline rk_ptx_type rk_step_type(const rk_step *step)
{
    return step->form->types[0];
}

static inline uint64_t rk_align_up(uint64_t value, uint64_t align)
{
    return align > 1 ? (value + align - 1) / align * align : value;
}

/* Ones in the lowest `bits` bits, from 0 to 64. */
static inline uint64_t rk_low_bits(unsigned bits)
{
    return bits >= 64 ? UINT64_MAX : (UINT64_C(1) << bits) - 1;
}

/* The lowest `bits` bits of a value, extended to 64. */
static inline uint64_t rk_extend(uint64_t value, unsigned bits, bool is_signed)
{
    uint64_t sign = is_signed && bits > 0 ? UINT64_C(1) << (bits - 1) : 0;
    return ((value & rk_low_bits(bits)) ^ sign) - sign;
}

/* The nearest value that an integer of fewer than 64 bits can hold. */
static inline int64_t rk_clamp(int64_t value, unsigned bits, bool is_signed)
{
    int64_t most = (int64_t)rk_low_bits(bits - is_signed);
    int64_t least = is_signed ? -most - 1 : 0;
    if (value < least)
        return least;
    return value > most ? most : value;
}

static inline uint8_t *rk_host_pointer(uint64_t address)
{
    return (uint8_t *)(uintptr_t)address;
}

static inline uint64_t rk_function_address(const rk_ptx_func *func)
{
    return RK_FUNCTION_WINDOW + ((uint64_t)func->index * RK_FUNCTION_SPACING);
}

/* Fills `error` and returns false. */
__attribute__((format(printf, 3, 4))) bool
rk_exec_fail(rk_exec_error *error, rk_exec_error_kind kind, const char *format, ...);

/* Gives each kernel the addresses of the shared variables that it can reach. False without memory.
 */
bool rk_module_lay_out_shared(rk_exec_module *module);

/* Decodes `func` at its first use. NULL without memory. */
rk_routine *rk_kernel_routine(rk_exec_kernel *kernel, const rk_ptx_func *func);
void rk_routine_destroy(rk_routine *routine);

/* Puts the steps in the order that makes diverged lanes meet again. False without memory. */
bool rk_routine_order(rk_routine *routine);

/* Calls `visit` for an operand and for everything inside it. */
typedef void rk_operand_visitor(void *context, const rk_ptx_operand *operand);
void rk_operand_walk(const rk_ptx_operand *operand, rk_operand_visitor *visit, void *context);

/* Makes room for `count` elements in an array that grows. NULL, and no change, without memory. */
void *rk_array_reserve(void *array, size_t *capacity, size_t count, size_t element_size);

#endif
