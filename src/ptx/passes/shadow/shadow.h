/* Rewrites a kernel so that one launch runs each of its blocks twice, on different SMs: as the
 * *primary*, which stores, and as its *shadow*, which stores nothing. Each digests its stores.
 *
 * The result takes the original's parameters, and after them the words of abi/shadow.h. It is
 * launched with the original's block, on a one-dimensional grid of any size. No floating-point
 * instruction is changed. */
#ifndef RK_PTX_PASSES_SHADOW_SHADOW_H
#define RK_PTX_PASSES_SHADOW_SHADOW_H

#include <stdbool.h>
#include <stdint.h>

struct rk_pass;

/* Has no padding: compare it as bytes. */
typedef struct rk_shadow_request {
    uint16_t ranges;      /* The primary's stores are held against so many. */
    uint16_t grain;       /* Their starts and sizes are multiples of this. */
    uint16_t whole_rows;  /* The block's size along X is a multiple of 32. */
    uint16_t sums_places; /* See `places` in rk_shadow_tally. */
    uint16_t wary;        /* The shadow stops where it would index or branch by its own stores. */
    uint16_t lists;       /* See rk_shadow_entry. */
} rk_shadow_request;

bool rk_pass_shadow(struct rk_pass *pass, const rk_shadow_request *request);

#endif
