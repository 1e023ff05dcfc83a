/* With no fault, every pass leaves a random kernel's result as it was, and raises nothing.
 * RK_TEST_SEEDS=FIRST-LAST tries other kernels. */
#include "checked_text.h"
#include "launch.h"

#include "emulator/control.h"

#include <criterion/criterion.h>
#include <stdlib.h>

static void try_seed(unsigned long seed)
{
    const unsigned features =
        (seed % 4 ? RANDOM_EVERYTHING : 0) | (seed % 3 ? 0 : RANDOM_LOOSE_PRODUCTS);
    const bool same_bits = !(features & RANDOM_LOOSE_PRODUCTS) || rk_emulator_find();
    static outcome plain;
    static outcome woven;
    char *source = random_kernel(seed, features);
    launch_text(source, RANDOM_KERNEL_NAME, seed, &plain);
    for (const weaving *how = weavings; how->name; how++) {
        rk_ptx_error error;
        char *text = checked_text(source, RANDOM_KERNEL_NAME, how, &error);
        cr_assert_not_null(text, "seed %lu, %s: %s", seed, how->name, error.message);
        launch_text(text, RANDOM_KERNEL_NAME, seed, &woven);
        free(text);
        cr_expect(woven.ended, "seed %lu, %s: no stamp", seed, how->name);
        cr_expect(!woven.alarmed && !woven.signals.raised[RK_SIGNAL_MENDED],
                  "seed %lu, %s: a false alarm", seed, how->name);
        const long word = first_difference(&plain, &woven);
        if (word >= 0 && same_bits)
            cr_expect_fail("seed %lu, %s: word %ld of thread %ld is %08x, not %08x", seed,
                           how->name, word % RANDOM_OUT_WORDS, word / RANDOM_OUT_WORDS,
                           woven.out[word], plain.out[word]);
    }
    free(source);
}

Test(random_kernels, keep_their_bits_and_raise_nothing)
{
    unsigned long first = 1;
    unsigned long last = 24;
    const char *seeds = getenv("RK_TEST_SEEDS");
    if (seeds) {
        char *end;
        first = strtoul(seeds, &end, 10);
        last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        cr_assert(end != seeds && !*end && first <= last, "RK_TEST_SEEDS is not FIRST-LAST");
    }
    for (unsigned long seed = first; seed <= last; seed++)
        try_seed(seed);
}
