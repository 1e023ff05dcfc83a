/* With no fault, both schemes leave a random kernel's result as it was, however its threads move.
 */
#include "fixture.h"

#include "tests/checks/text_kernel.h"

#include <criterion/criterion.h>
#include <string.h>

enum {
    SEEDS = 12,
    BLOCKS = 4,
    THREADS = 128,
};

/* Returns how many schemes refused it. The library keeps the text. */
static unsigned try_kernel(unsigned seed, const char *text)
{
    static text_result plain;
    static text_result checked;
    const rk_kernel kernel = text_kernel_load(text, strlen(text));
    profile_begin(scattered);
    text_kernel_run(kernel, seed, RK_NONE, NULL, TEXT_DECLARED, &plain);
    const char *profile = profile_end();
    cr_assert_eq(plain.status, RK_OK, "%s", plain.message);
    cr_assert(plain.counts.mismatched == 0 && plain.counts.partial == 0);

    unsigned refusals = 0;
    for (rk_scheme scheme = RK_PARTIAL_DETECT; scheme <= RK_PARTIAL_CORRECT; scheme++) {
        text_kernel_run(kernel, seed, scheme, profile, TEXT_DECLARED, &checked);
        /* A vote might change the kernel's rounding. */
        if (checked.status == RK_ERR_UNSUPPORTED && scheme == RK_PARTIAL_CORRECT) {
            text_result_expect_inexact(&checked);
            refusals++;
            continue;
        }
        cr_assert_eq(checked.status, RK_OK, "%s", checked.message);
        cr_assert_eq(checked.counts.mismatched, 0);
        cr_assert_eq(checked.counts.partial, 1);
        cr_expect_eq(text_result_difference(&plain, &checked), -1, "seed %u, %s", seed,
                     rk_scheme_name(scheme));
    }
    return refusals;
}

/* Warp-level operations and volatile loads keep the threads in order, so most seeds have none. */
Test(partial, random_kernels_keep_their_bits)
{
    unsigned refusals = 0;
    text_kernel_reshape(BLOCKS, THREADS);
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        const unsigned features = seed % 4 ? RANDOM_SHARED | RANDOM_CALLS : RANDOM_EVERYTHING;
        refusals += try_kernel(seed, random_kernel(seed, features));
    }
    cr_expect_leq(refusals, 2, "refusing is to be the exception");
}
