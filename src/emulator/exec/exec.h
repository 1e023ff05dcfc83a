/* The PTX interpreter, as the emulated driver sees it.
 *
 * The interpreter knows modules, kernels and grids. It knows nothing of streams, contexts or
 * allocations: what it needs of those it asks through an rk_exec_host. A device address is a host
 * address. Nothing here locks: calls that concern one module or its grids must not overlap. The
 * callbacks run on the caller's thread, inside the call that needs them. */
#ifndef RK_EMULATOR_EXEC_H
#define RK_EMULATOR_EXEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef struct rk_exec_module rk_exec_module;
typedef struct rk_exec_kernel rk_exec_kernel;
typedef struct rk_exec_grid rk_exec_grid;
typedef struct rk_exec_tracer rk_exec_tracer; /* See trace.h. */

/* What went wrong, in the classes that CUDA's error codes tell apart. */
typedef enum {
    RK_EXEC_ERR_NONE,
    RK_EXEC_ERR_NOMEM,
    RK_EXEC_ERR_INVALID_PTX,     /* The text is not a valid module. */
    RK_EXEC_ERR_INVALID_LAUNCH,  /* The launch breaks a limit of the kernel. */
    RK_EXEC_ERR_UNSUPPORTED,     /* An instruction or call that is not modelled was reached. */
    RK_EXEC_ERR_ILLEGAL_ADDRESS, /* Out of bounds, in any space. */
    RK_EXEC_ERR_MISALIGNED,
    RK_EXEC_ERR_TRAP,
    RK_EXEC_ERR_ASSERT,
    RK_EXEC_ERR_STACK,    /* Calls nest too deeply. */
    RK_EXEC_ERR_DEADLOCK, /* Threads wait at barriers that can never complete. */
} rk_exec_error_kind;

typedef struct {
    rk_exec_error_kind kind;
    char message[1024]; /* One line, with no newline: kernel, thread, address and PTX line. */
} rk_exec_error;

/* Memory that kernels may touch: [base, base + size). */
typedef struct {
    uint64_t base;
    uint64_t size;
    bool read_only;
} rk_exec_range;

/* One device's services. Every callback gets `user` first. */
typedef struct {
    void *user;
    unsigned sm_count; /* Of the whole device: %nsmid. */
    FILE *output;      /* Where printf goes; NULL means stdout. */

    /* Device memory for a module variable or a kernel's malloc, aligned to `align` (a power of two)
     * and from then on known to `resolve`; 0 if there is none. The interpreter fills it. */
    uint64_t (*allocate)(void *user, size_t size, size_t align);
    void (*release)(void *user, uint64_t address);

    /* Finds the allocation that holds `address`; false if kernels may not touch it. Answers are
     * cached until the rk_exec_grid_run() that asked returns, and no longer. */
    bool (*resolve)(void *user, uint64_t address, rk_exec_range *range);

    /* A kernel called cudaGraphSetConditional(). False, for a bad handle, stops the kernel. */
    bool (*set_conditional)(void *user, uint64_t handle, uint32_t value);
} rk_exec_host;

/* Modules */

/* Parses `size` bytes of PTX, allocates the module's .global and .const variables and applies their
 * initialisers. Load once for each device. `host` and the text are copied. A kernel is decoded at
 * its first launch, and what is not modelled fails only when a thread reaches it.
 * Returns NULL and fills `error` on failure. */
rk_exec_module *rk_exec_module_load(const char *ptx, size_t size, const rk_exec_host *host,
                                    rk_exec_error *error);

/* Releases the variables too. Destroy the module's grids first. Accepts NULL. */
void rk_exec_module_unload(rk_exec_module *module);

/* Kernels live as long as their module. Lookups give NULL or false if there is no such thing. */
size_t rk_exec_module_kernel_count(const rk_exec_module *module);
rk_exec_kernel *rk_exec_module_kernel_at(rk_exec_module *module, size_t index);
bool rk_exec_module_variable(const rk_exec_module *module, const char *name, uint64_t *address,
                             size_t *size);

typedef struct {
    size_t offset;
    size_t size;
} rk_exec_param;

typedef struct {
    const char *name; /* Mangled. */
    size_t param_count;
    const rk_exec_param *params;
    size_t param_bytes;           /* The end of the last parameter. */
    size_t static_shared_bytes;   /* Of the kernel and all that it may call. */
    size_t local_bytes;           /* Of the kernel's own frame. */
    unsigned max_threads;         /* From .maxntid or .reqntid, else 1024. */
    unsigned required_block[3];   /* From .reqntid, else zeros. */
    unsigned required_cluster[3]; /* From .reqnctapercluster, else zeros. */
    unsigned target;              /* 90 for `.target sm_90`. */
} rk_exec_kernel_info;

const rk_exec_kernel_info *rk_exec_kernel_describe(const rk_exec_kernel *kernel);

/* Grids */

typedef struct {
    unsigned grid[3];
    unsigned block[3];
    unsigned cluster[3]; /* Zeros: the kernel's required cluster, or none. */
    size_t dynamic_shared_bytes;
    const void *params;  /* param_bytes bytes, laid out as the kernel's info says; copied. */
    const uint16_t *sms; /* The ids of the SMs that the grid may use, at least one; copied. */
    size_t sm_count;
    uint64_t seed; /* Picks the order of blocks and their SMs. */
    bool same_sms; /* The first block has the first SM that is not taken, whatever the seed. */
    unsigned taken_sms;
    bool cooperative; /* The grid may synchronize as a whole. */
} rk_exec_launch;

typedef enum {
    RK_EXEC_DONE,
    RK_EXEC_RUNNING, /* Not yet done: run it again. */
    RK_EXEC_FAILED,
} rk_exec_state;

/* A slice of about a millisecond. */
#define RK_EXEC_SLICE 20000

/* Prepares a grid and runs nothing of it. Returns NULL and fills `error` on failure. */
rk_exec_grid *rk_exec_grid_start(rk_exec_kernel *kernel, const rk_exec_launch *launch,
                                 rk_exec_error *error);

/* Hands a tracer to a grid that has not run yet, which will destroy it. NULL is none. */
void rk_exec_grid_trace(rk_exec_grid *grid, rk_exec_tracer *tracer);

#define RK_EXEC_ANY_SM UINT32_MAX

/* Makes a grid that has not run yet remember the last store or atomic to global memory by its
 * blocks on one SM, or on RK_EXEC_ANY_SM.
 *
 * A kernel that runs with its shadow (abi/shadow.h) reads each store back at once, and ends with
 * stores of the library's. So it remembers the first store to its ranges instead, calls `tell`
 * before its next access to memory, and then forgets it. */
void rk_exec_grid_note_stores(rk_exec_grid *grid, uint32_t sm, void (*tell)(void *user),
                              void *user);

typedef struct {
    uint64_t address;
    unsigned size;
    unsigned sm;
} rk_exec_stored;

/* The value of one of that store's threads; `choice` counts round them. False if there was no such
 * store, or if its memory is gone. */
bool rk_exec_grid_last_stored(const rk_exec_grid *grid, uint64_t choice, rk_exec_stored *value);

/* Runs the grid for about `budget` warp-instructions. Repeated calls give every warp of every block
 * its turn, so a kernel may spin on another block, another grid or the host. RK_EXEC_FAILED fills
 * `error`. After that or RK_EXEC_DONE, the grid can only be destroyed. */
rk_exec_state rk_exec_grid_run(rk_exec_grid *grid, uint64_t budget, rk_exec_error *error);

/* Thread-instructions executed so far. */
uint64_t rk_exec_grid_instructions(const rk_exec_grid *grid);

/* Abandons the grid if it has not finished. Accepts NULL. */
void rk_exec_grid_destroy(rk_exec_grid *grid);

#endif
