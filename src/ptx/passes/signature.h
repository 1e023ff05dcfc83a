/* Signature threads: rewrites a kernel so that every warp repeats one thread of its neighbour.
 *
 * The plain launch's threads are numbered across the whole grid: in columns along X, rows along Y
 * and planes along Z. A warp of the rewritten kernel takes a window of 30 columns, in a group of
 * rows one after another. Its lane 30, the signature thread, repeats lane 0 of the next window, and
 * the last window's repeats column 0. Lane 31 is the flag thread. kernels/signature.h describes
 * what the three leave behind.
 *
 * The launch has blocks of (32, row groups, windows), in a grid of (windows, row groups, planes).
 * No floating-point instruction is added, removed, moved or changed. */
#ifndef RK_PTX_PASSES_SIGNATURE_H
#define RK_PTX_PASSES_SIGNATURE_H

#include <stdbool.h>
#include <stdint.h>

struct rk_pass;

enum {
    RK_SIGNATURE_MOST_COPIES = 8
};

/* Has no padding: compare it as bytes. */
typedef struct rk_signature_request {
    uint16_t block[3]; /* of the plain launch */
    uint8_t in_place;  /* 1 if it may read what it writes */
    uint8_t copies;    /* the buffers in which it may; 0 if copies of them would not do */
} rk_signature_request;

/* How a signature thread is kept from reading what its original has written. */
typedef enum rk_signature_way {
    RK_SIGNATURE_APART,       /* the kernel reads nothing that it writes */
    RK_SIGNATURE_HANDED_OVER, /* no load follows a store, and the later of the two threads stores */
    RK_SIGNATURE_ON_COPIES,   /* it works on copies of the buffers */
} rk_signature_way;

typedef struct rk_signature_findings {
    rk_signature_way way;
    bool loops; /* else a group must have one row */
    bool brief; /* a thread runs no loop of its own, and calls nothing */
} rk_signature_findings;

/* An added parameter for each copy, after the others. */
typedef struct rk_signature_copy {
    uint64_t buffer, size;
    uint64_t shift; /* from the buffer to the copy */
} rk_signature_copy;

/* The parameters that follow the original's. The first has 64 bits, the others 32. */
typedef enum rk_signature_param {
    RK_SIGNATURE_BOARD, /* its global address */
    RK_SIGNATURE_PITCH,
    RK_SIGNATURE_GRID_X, /* this and the next two of the plain launch */
    RK_SIGNATURE_GRID_Y,
    RK_SIGNATURE_GRID_Z,
    RK_SIGNATURE_WINDOWS, /* at least 2 */
    RK_SIGNATURE_GROUPS,
    RK_SIGNATURE_GROUP_ROWS,
    RK_SIGNATURE_PARAMS
} rk_signature_param;

bool rk_pass_signature(struct rk_pass *pass, const rk_signature_request *request,
                       rk_signature_findings *findings);

#endif
