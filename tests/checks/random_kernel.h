/* Kernels made from a seed, for holding a rewritten kernel against the plain one.
 *
 * Each is `random_kernel(const uint32_t *in, uint32_t *out)`, for a one-dimensional launch whose
 * blocks have a multiple of 32 threads, up to 256. It has loops, branches, predication, integers
 * and floats of several widths, products and sums that ptxas may fuse, carry chains, and registers
 * that are undefined on some paths. It has no race, so its result is always the same. */
#ifndef RK_TESTS_RANDOM_KERNEL_H
#define RK_TESTS_RANDOM_KERNEL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RANDOM_KERNEL_NAME "random_kernel"

enum {
    RANDOM_IN_WORDS = 256,
    RANDOM_OUT_WORDS = 32, /* for each thread of the grid; zero them before the launch */
    /* The usual launch, and its output. */
    RANDOM_BLOCKS = 2,
    RANDOM_THREADS = 64,
    RANDOM_ALL_WORDS = RANDOM_BLOCKS * RANDOM_THREADS * RANDOM_OUT_WORDS,
};

/* What else it may have. */
enum random_feature {
    RANDOM_SHARED = 1 << 0, /* shared memory, and barriers */
    RANDOM_WARP = 1 << 1,   /* shuffles and votes */
    RANDOM_CALLS = 1 << 2,
    RANDOM_ATOMICS = 1 << 3, /* and volatile loads */
    RANDOM_EVERYTHING = (1 << 4) - 1,
    /* Unrounded products that outlive their block, or have uses other than sums. Whether ptxas
     * fuses those hangs on its other choices: see module/exact.h. */
    RANDOM_LOOSE_PRODUCTS = 1 << 4,
};

/* A module's text, for the caller to free(). Aborts without memory. */
char *random_kernel(uint64_t seed, unsigned features);

void random_input(uint64_t seed, uint32_t in[RANDOM_IN_WORDS]);

/* The first word in which two outputs differ, or -1. */
long random_difference(const uint32_t *one, const uint32_t *other, long words);

#ifdef __cplusplus
}
#endif

#endif
