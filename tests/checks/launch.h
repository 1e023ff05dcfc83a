/* Runs a kernel `(const void *in, void *out)` from its text, plain or woven, with no library. */
#ifndef RK_TESTS_CHECKS_LAUNCH_H
#define RK_TESTS_CHECKS_LAUNCH_H

#include "ptx/passes/signals.h"
#include "random_kernel.h"

#include <stdbool.h>

enum {
    LAUNCH_BLOCKS = 2,
    LAUNCH_THREADS = 64,
    LAUNCH_OUT_WORDS = LAUNCH_BLOCKS * LAUNCH_THREADS * RANDOM_OUT_WORDS,
};

typedef struct outcome {
    uint32_t out[LAUNCH_OUT_WORDS];
    rk_signals signals;
    bool ended;
    bool alarmed;
} outcome;

/* Fails the test on an error. `out` starts as zeros. Both buffers lie well within an allocation, so
 * an address that is a little wrong does not end the process. */
void launch_text(const char *ptx, const char *kernel, uint64_t input_seed, outcome *result);

/* The first word in which two outputs differ, or -1. */
long first_difference(const outcome *one, const outcome *other);

#endif
