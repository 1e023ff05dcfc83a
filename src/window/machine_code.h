/* What a kernel's machine code shows about running it twice. It needs no PTX, and calls no CUDA. */
#ifndef RK_WINDOW_MACHINE_CODE_H
#define RK_WINDOW_MACHINE_CODE_H

#include <redundancy/status.h>
#include <stdbool.h>
#include <stddef.h>

/* The code of one loaded image, for one kind of GPU. It keeps no pointer into the image. */
typedef struct rk_machine_code rk_machine_code;

/* What a kernel, or a function that it can call, may do. A bit is set unless the code shows that it
 * cannot. */
enum {
    RK_CODE_PRINTS = 1 << 0,    /* A failed assertion does not count. */
    RK_CODE_USES_HEAP = 1 << 1, /* It calls malloc() or free(). */
    RK_CODE_LAUNCHES = 1 << 2,  /* It starts kernels or graphs, or changes a graph's nodes. */
    RK_CODE_WRITES_SURFACES = 1 << 3,
    RK_CODE_POLLS = 1 << 4,           /* It can see another block's write, and so wait for one. */
    RK_CODE_FLOAT_ATOMICS = 1 << 5,   /* Its sums may come in any order. */
    RK_CODE_TAKES_TURNS = 1 << 6,     /* It uses what an atomic on global memory returns. */
    RK_CODE_INTEGER_ATOMICS = 1 << 7, /* on global memory */
    RK_CODE_ASKS_PLACE = 1 << 8,      /* It reads the number of its SM, or of its warp on that. */
};

/* A __device__, __constant__ or __managed__ variable. */
typedef struct rk_code_variable {
    const char *name;
    bool is_fixed; /* The compiler made it and nothing writes it, or it holds no data. */
} rk_code_variable;

/* Reads a fatbin, a cubin or PTX text, and takes from it the code that the driver would run on a
 * GPU of capability `arch` (90 for 9.0): machine code if there is any, and else PTX. Fails with
 * RK_ERR_UNSUPPORTED, and says why, if that cannot be read. */
rk_status rk_machine_code_read(const void *image, size_t size, unsigned arch,
                               rk_machine_code **code);
void rk_machine_code_free(rk_machine_code *code); /* accepts NULL */

/* Gives the RK_CODE_ bits of a kernel. Fails if the code has no kernel of that mangled name. */
rk_status rk_machine_code_effects(const rk_machine_code *code, const char *kernel,
                                  unsigned *effects);

const rk_code_variable *rk_machine_code_variables(const rk_machine_code *code, size_t *count);

/* The size of a cubin, which the driver is given without one. */
size_t rk_cubin_size(const void *cubin);

#endif
