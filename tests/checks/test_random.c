/* With no fault, every woven scheme leaves a random kernel's bits as they were and raises nothing,
 * or refuses it for its rounding. RK_TEST_SEEDS=FIRST-LAST tries other kernels. */
#include "text_kernel.h"

#include "tests/partial/fixture.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SEEDS = 900 /* each keeps a file open */
};

static const struct {
    const char *name;
    bool profiled;
} schemes[] = {
    {"instruction:integer", false},
    {"instruction:float", false},
    {"instruction:load", false},
    {"instruction", false},
    {"instruction+rerun", false},
    {"register:0", false},
    {"register", false},
    {"control-flow", false},
    {"instruction+register:8+control-flow+rerun", false},
    {"partial-detect", true},
    {"partial-correct", true},
    {"partial-correct", false},
    {"signature", false},
};

typedef struct tally {
    unsigned identical, refused; /* launches */
    unsigned refused_kernels;
} tally;

/* Half of the kernels have loose products, and half are simple enough for signature threads. */
static unsigned features_of(unsigned long seed)
{
    static const unsigned kinds[] = {0, RANDOM_EVERYTHING, RANDOM_CALLS, RANDOM_EVERYTHING};
    return kinds[seed % 4] | (seed / 4 % 2 ? RANDOM_LOOSE_PRODUCTS : 0);
}

/* No other thread writes what these reach. */
static void drop_volatile(char *ptx)
{
    static const char word[] = ".volatile";
    for (char *at = strstr(ptx, word); at; at = strstr(at, word))
        memmove(at, at + strlen(word), strlen(at + strlen(word)) + 1);
}

static void expect_identical(const char *trial, const text_result *plain, const text_result *woven)
{
    cr_expect_eq(woven->status, RK_OK, "%s: %s", trial, woven->message);
    cr_expect(woven->counts.checked == 1 && !woven->counts.mismatched, "%s: not clean", trial);
    const long word = text_result_difference(plain, woven);
    if (word >= 0)
        cr_expect_fail("%s: word %ld of thread %ld is %08x, not %08x", trial,
                       word % RANDOM_OUT_WORDS, word / RANDOM_OUT_WORDS, woven->out[word],
                       plain->out[word]);
}

/* The library keeps the kernel's text. */
static void try_seed(unsigned long seed, tally *counted)
{
    static text_result plain;
    static text_result woven;
    const bool simple = !(features_of(seed) & RANDOM_SHARED);
    char *text = random_kernel(seed, features_of(seed));
    if (simple)
        drop_volatile(text);
    const rk_kernel kernel = text_kernel_load(text, strlen(text));
    profile_begin(scattered);
    text_kernel_run(kernel, seed, RK_NONE, NULL, TEXT_DECLARED, &plain);
    const char *profile = profile_end();
    cr_assert_eq(plain.status, RK_OK, "seed %lu: %s", seed, plain.message);

    const unsigned refused = counted->refused;
    for (size_t i = 0; i < sizeof schemes / sizeof *schemes; i++) {
        rk_scheme scheme = RK_NONE;
        cr_assert_eq(rk_scheme_parse(schemes[i].name, &scheme), RK_OK);
        if (scheme == RK_SIGNATURE && !simple)
            continue;
        char trial[100];
        (void)snprintf(trial, sizeof trial, "seed %lu, %s", seed, schemes[i].name);
        text_kernel_run(kernel, seed, scheme, schemes[i].profiled ? profile : NULL, TEXT_DECLARED,
                        &woven);
        if (woven.status == RK_ERR_UNSUPPORTED) {
            text_result_expect_inexact(&woven);
            counted->refused++;
        } else {
            expect_identical(trial, &plain, &woven);
            counted->identical +=
                woven.status == RK_OK && text_result_difference(&plain, &woven) < 0;
        }
    }
    if (counted->refused > refused) {
        counted->refused_kernels++;
        (void)fprintf(stderr, "seed %lu: %s\n", seed, woven.message);
    }
}

Test(random_kernels, keep_their_bits_or_are_refused)
{
    unsigned long first = 1;
    unsigned long last = 24;
    const char *seeds = getenv("RK_TEST_SEEDS");
    if (seeds) {
        char *end;
        first = strtoul(seeds, &end, 10);
        last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        cr_assert(end != seeds && !*end && first <= last && last - first < MOST_SEEDS,
                  "RK_TEST_SEEDS is not FIRST-LAST, or more than %d", MOST_SEEDS);
    }
    const unsigned long count = last - first + 1;

    tally counted = {0};
    for (unsigned long i = 0; i < count; i++)
        try_seed(first + i, &counted);
    (void)fprintf(stderr,
                  "seeds %lu-%lu: %u launches left identical bits; %u, of %u kernels, were "
                  "refused\n",
                  first, last, counted.identical, counted.refused, counted.refused_kernels);
    cr_expect_leq(counted.refused_kernels, 2 + (count / 10), "refusing is to be the exception");
}
