/* Sets of integers, as bounds and a stride. They tell which fields of a struct, or which slots of a
 * stack frame, a computed offset can reach. */
#ifndef RK_PTX_PROVENANCE_RANGE_H
#define RK_PTX_PROVENANCE_RANGE_H

#include <stdbool.h>
#include <stdint.h>

/* A bound this far out stands for infinity. Sums of two bounds cannot overflow. */
#define RK_RANGE_FAR ((int64_t)1 << 61)

/* The x in [low, high] with x = residue modulo stride. A stride of 0 means x = low = high. */
typedef struct rk_range {
    int64_t low, high;
    uint32_t stride, residue;
} rk_range;

#define RK_RANGE_ANY ((rk_range){-RK_RANGE_FAR, RK_RANGE_FAR, 1, 0})

rk_range rk_range_between(int64_t low, int64_t high);
rk_range rk_range_add(rk_range a, rk_range b);
rk_range rk_range_scale(rk_range a, int64_t factor);
rk_range rk_range_join(rk_range a, rk_range b);
/* `grown`, with each bound that has moved since `old` sent to infinity, so that loops settle. */
rk_range rk_range_widen(rk_range old, rk_range grown);
bool rk_range_equal(rk_range a, rk_range b);
/* Whether `a_size` bytes at some offset in `a` can meet `b_size` bytes at some offset in `b`. */
bool rk_range_overlap(rk_range a, unsigned a_size, rk_range b, unsigned b_size);

#endif
