/* With no fault, both schemes leave a random kernel's result as it was, however its threads move.
 */
#include "fixture.h"

#include "module/catalog.h"
#include "tests/checks/random_kernel.h"

#include <criterion/criterion.h>
#include <redundancy/redundancy.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    SEEDS = 12,
    BLOCKS = 4,
    THREADS = 128,
    OUT_WORDS = BLOCKS * THREADS * RANDOM_OUT_WORDS,
};

/* False if a vote would have changed the kernel's rounding, so that it was refused. */
static bool run(rk_kernel kernel, rk_options options, const uint32_t *in, uint32_t *out,
                uint32_t *result)
{
    const rk_buffer buffer = rk_buffer_of(out, OUT_WORDS * sizeof *out, RK_INOUT);
    const rk_arg args[] = {{(const void *)&in, sizeof in, RK_ARG_POINTER},
                           {(const void *)&out, sizeof out, RK_ARG_POINTER}};
    const rk_invocation launch = rk_invocation_of(RK_HERE, kernel, rk_dim3(BLOCKS, 1, 1),
                                                  rk_dim3(THREADS, 1, 1), 0, args, 2, 1);
    options.buffers = &buffer;
    options.buffer_count = 1;
    rk_report report = RK_REPORT_INIT;
    cr_assert_eq(cudaMemset(out, 0, buffer.size), cudaSuccess);
    const rk_status status = rk_launch(&options, &launch);
    if (status == RK_ERR_UNSUPPORTED && options.scheme == RK_PARTIAL_CORRECT &&
        strstr(rk_last_error(), "might change in their last bits")) {
        cr_assert_eq(rk_wait(NULL), RK_ERR_UNSUPPORTED);
        return false;
    }
    cr_assert_eq(status, RK_OK, "%s", rk_last_error());
    cr_assert_eq(rk_wait(&report), RK_OK, "%s", rk_last_error());
    cr_assert_eq(report.counts.mismatched, 0);
    cr_assert_eq(report.counts.partial, options.scheme != RK_NONE);
    cr_assert_eq(cudaMemcpy(result, out, buffer.size, cudaMemcpyDeviceToHost), cudaSuccess);
    return true;
}

/* Returns how many schemes refused it. */
static unsigned try_kernel(unsigned seed, const char *text, const uint32_t *in, uint32_t *out)
{
    static uint32_t plain[OUT_WORDS];
    static uint32_t checked[OUT_WORDS];
    cudaLibrary_t library = NULL;
    rk_kernel kernel = {.stub = text};
    cr_assert(rk_catalog_adopt(text, strlen(text)));
    cr_assert_eq(cudaLibraryLoadData(&library, text, NULL, NULL, 0, NULL, NULL, 0), cudaSuccess);
    cr_assert_eq(cudaLibraryGetKernel(&kernel.handle, library, RANDOM_KERNEL_NAME), cudaSuccess);

    rk_options options = rk_options_of(RK_NONE, NULL, 0);
    profile_begin(scattered);
    cr_assert(run(kernel, options, in, out, plain));
    options.profile = profile_end();
    unsigned refusals = 0;
    for (options.scheme = RK_PARTIAL_DETECT; options.scheme <= RK_PARTIAL_CORRECT;
         options.scheme++) {
        const bool ran = run(kernel, options, in, out, checked);
        refusals += !ran;
        cr_expect(!ran || memcmp(plain, checked, sizeof plain) == 0, "seed %u, %s", seed,
                  rk_scheme_name(options.scheme));
    }
    return refusals;
}

/* Warp-level operations and volatile loads keep the threads in order, so most seeds have none. */
Test(partial, random_kernels_keep_their_bits)
{
    static char *texts[SEEDS + 1]; /* they stay adopted */
    uint32_t input[RANDOM_IN_WORDS];
    uint32_t *in = NULL;
    uint32_t *out = NULL;
    cr_assert_eq(cudaMalloc((void **)&in, sizeof input), cudaSuccess);
    cr_assert_eq(cudaMalloc((void **)&out, OUT_WORDS * sizeof *out), cudaSuccess);
    unsigned refusals = 0;
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        random_input(seed, input);
        cr_assert_eq(cudaMemcpy(in, input, sizeof input, cudaMemcpyHostToDevice), cudaSuccess);
        texts[seed] =
            random_kernel(seed, seed % 4 ? RANDOM_SHARED | RANDOM_CALLS : RANDOM_EVERYTHING);
        refusals += try_kernel(seed, texts[seed], in, out);
    }
    cr_expect_leq(refusals, 2, "refusing is to be the exception");
}
