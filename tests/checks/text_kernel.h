/* Gives the library a kernel with random_kernel()'s name and parameters, from its text. */
#ifndef RK_TESTS_CHECKS_TEXT_KERNEL_H
#define RK_TESTS_CHECKS_TEXT_KERNEL_H

#include "random_kernel.h"

#include <redundancy/redundancy.h>

enum {
    TEXT_BLOCKS = 2,
    TEXT_THREADS = 64,
    TEXT_OUT_WORDS = TEXT_BLOCKS * TEXT_THREADS * RANDOM_OUT_WORDS,
};

typedef struct text_result {
    uint32_t out[TEXT_OUT_WORDS]; /* zeros before the launch */
    rk_status status;             /* rk_wait()'s */
    rk_counts counts;
    char message[1024]; /* if that failed */
} text_result;

/* How the launch reaches the library. */
typedef enum text_way {
    TEXT_DECLARED,
    TEXT_UNDECLARED, /* with no buffers */
    TEXT_IN_REGION,
    TEXT_CAPTURED, /* and replayed once */
    TEXT_WAYS
} text_way;

/* From PTX or a fatbin, which must last as long as the process. */
rk_kernel text_kernel_load(const void *image, size_t size);

/* `profile` is for the partial schemes, which without one protect every warp. */
void text_kernel_run(rk_kernel kernel, uint64_t input_seed, rk_scheme scheme, const char *profile,
                     text_way way, text_result *result);

/* The first word in which two outputs differ, or -1. */
long text_result_difference(const text_result *one, const text_result *other);

/* Fails the test unless the launch was refused for its rounding, and that is all that happened. */
void text_result_expect_inexact(const text_result *result);

#endif
