/* What is read from machine code, held against kernels whose effects are known. */
#include "ptx/mapped_file.h"
#include "window/machine_code.h"

#include <criterion/criterion.h>
#include <elf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum {
    PRINTS = RK_CODE_PRINTS,
    USES_HEAP = RK_CODE_USES_HEAP,
    LAUNCHES = RK_CODE_LAUNCHES,
    WRITES_SURFACES = RK_CODE_WRITES_SURFACES,
    POLLS = RK_CODE_POLLS,
    FLOAT_ATOMICS = RK_CODE_FLOAT_ATOMICS,
    DECODED = WRITES_SURFACES | POLLS | FLOAT_ATOMICS,
    CALLED = PRINTS | USES_HEAP | LAUNCHES,
};

static const struct {
    const char *name;
    unsigned first_arch, effects;
} cases[] = {
#define CASE(name, first_arch, effects) {#name, first_arch, effects},
#include "cases.def"
#undef CASE
};

/* In a block of exactly its size, so that a sanitizer sees a read past its end. */
typedef struct image {
    uint8_t *bytes;
    size_t size;
} image;

static image copy_of(const void *bytes, size_t size)
{
    const image copy = {malloc(size ? size : 1), size};
    cr_assert(copy.bytes);
    memcpy(copy.bytes, bytes, size);
    return copy;
}

static image load(const char *name)
{
    char path[PATH_MAX];
    rk_mapped_file file;
    rk_ptx_error error;
    (void)snprintf(path, sizeof path, BUILD_DIR "/%s", name);
    cr_assert(rk_file_map(path, &file, &error), "%s", error.message);
    const image loaded = copy_of(file.data, file.size);
    rk_file_unmap(&file);
    return loaded;
}

/* The image is gone before the code is used. */
static rk_machine_code *consume(image sample, unsigned arch)
{
    rk_machine_code *code = NULL;
    cr_assert_eq(rk_machine_code_read(sample.bytes, sample.size, arch, &code), RK_OK, "%s",
                 rk_last_error());
    memset(sample.bytes, 0, sample.size);
    free(sample.bytes);
    return code;
}

static unsigned all_effects_of(const rk_machine_code *code, const char *kernel)
{
    unsigned effects = 0;
    cr_assert_eq(rk_machine_code_effects(code, kernel, &effects), RK_OK, "%s", rk_last_error());
    return effects;
}

/* Taking turns and asking for the place have tests of their own. */
static unsigned effects_of(const rk_machine_code *code, const char *kernel)
{
    return all_effects_of(code, kernel) &
           ~(unsigned)(RK_CODE_TAKES_TURNS | RK_CODE_INTEGER_ATOMICS | RK_CODE_ASKS_PLACE);
}

static unsigned effects_in(const char *file, unsigned arch, const char *kernel)
{
    rk_machine_code *code = consume(load(file), arch);
    const unsigned effects = effects_of(code, kernel);
    rk_machine_code_free(code);
    return effects;
}

/* Each kernel must have its effects and those in `more`, and may have those in `allowed`. */
static void expect_cases(image sample, unsigned arch, unsigned more, unsigned allowed)
{
    rk_machine_code *code = consume(sample, arch);
    for (size_t i = 0; i < COUNT(cases); i++) {
        if (cases[i].first_arch > arch)
            continue;
        const unsigned expected = cases[i].effects | more;
        const unsigned found = effects_of(code, cases[i].name);
        cr_expect_eq(found & (expected | ~allowed), expected, "%s on sm_%u has %#x, not %#x",
                     cases[i].name, arch, found, expected);
    }
    rk_machine_code_free(code);
}

Test(effects, are_exact_on_each_architecture)
{
    static const unsigned archs[] = {ARCHS};
    for (size_t i = 0; i < COUNT(archs); i++)
        expect_cases(load("every.fatbin"), archs[i], 0, 0);
}

Test(effects, show_who_uses_what_an_atomic_returns_or_asks_for_its_place)
{
    static const unsigned archs[] = {ARCHS};
    for (size_t i = 0; i < COUNT(archs); i++) {
        rk_machine_code *code = consume(load("every.fatbin"), archs[i]);
        cr_expect_eq(all_effects_of(code, "draws_tickets"),
                     RK_CODE_TAKES_TURNS | RK_CODE_INTEGER_ATOMICS, "sm_%u", archs[i]);
        cr_expect_eq(all_effects_of(code, "asks_for_sm"), RK_CODE_ASKS_PLACE, "sm_%u", archs[i]);
        cr_expect_eq(all_effects_of(code, "adds_integers"), RK_CODE_INTEGER_ATOMICS, "sm_%u",
                     archs[i]);
        cr_expect_eq(all_effects_of(code, "waits_on_volatile"), POLLS, "sm_%u", archs[i]);
        rk_machine_code_free(code);
    }
}

Test(effects, are_exact_in_a_bare_cubin)
{
    expect_cases(load("plain.cubin"), 90, 0, 0);
}

Test(effects, are_exact_in_linked_code)
{
    static const unsigned archs[] = {80, 90, 120};
    for (size_t i = 0; i < COUNT(archs); i++) {
        expect_cases(load("linked.fatbin"), archs[i], 0, 0);
        cr_expect_eq(effects_in("linked.fatbin", archs[i], "launches"), LAUNCHES);
        cr_expect_eq(effects_in("linked.fatbin", archs[i], "child"), 0);
    }
}

Test(effects, are_the_same_in_ptx)
{
    /* The analysis of PTX does not tell these. */
    static const char *const beyond = " waits_through_global_memory"
                                      " sets_a_condition waits_for_a_semaphore"
                                      " waits_with_a_cluster_barrier";
    rk_machine_code *code = consume(load("plain.ptx"), 90);
    for (size_t i = 0; i < COUNT(cases); i++) {
        if (!strstr(beyond, cases[i].name))
            cr_expect_eq(effects_of(code, cases[i].name), cases[i].effects, "%s", cases[i].name);
    }
    rk_machine_code_free(code);
}

Test(effects, are_not_missed_in_a_debug_build)
{
    expect_cases(load("debug.cubin"), 90, 0, POLLS | FLOAT_ATOMICS);
    cr_expect_eq(effects_in("debug.cubin", 90, "scales"), 0);
}

Test(effects, of_an_unknown_function_are_all)
{
    cr_expect_eq(effects_in("unlinked.cubin", 90, "calls_the_unknown"), DECODED | CALLED);
    cr_expect_eq(effects_in("unlinked.cubin", 90, "launches"), LAUNCHES);
    cr_expect_eq(effects_in("unlinked.cubin", 90, "child"), 0);
}

Test(effects, are_assumed_on_an_unknown_architecture)
{
    const image sample = load("plain.cubin");
    uint8_t *arch = memchr(sample.bytes + offsetof(Elf64_Ehdr, e_flags), 90, 2);
    cr_assert(arch);
    *arch = 130;
    expect_cases(sample, 130, DECODED, 0);
}

Test(effects, of_all_calls_are_assumed_with_no_call_graph)
{
    const image sample = load("plain.cubin");
    char *name = memmem(sample.bytes, sample.size, ".nv.callgraph", strlen(".nv.callgraph"));
    cr_assert(name);
    *name = '_';
    expect_cases(sample, 90, PRINTS | USES_HEAP, 0);
}

Test(choice, is_the_drivers)
{
    cr_expect_eq(effects_in("choices.fatbin", 80, "tells"), FLOAT_ATOMICS);
    cr_expect_eq(effects_in("choices.fatbin", 89, "tells"), WRITES_SURFACES,
                 "the newest that runs");
    cr_expect_eq(effects_in("choices.fatbin", 90, "tells"), PRINTS | USES_HEAP, "sm_90 or sm_90a");
    cr_expect_eq(effects_in("choices.fatbin", 100, "tells"), PRINTS, "PTX");
}

/* 1 if the variable whose name holds `part` is fixed, 0 if it is not, and -1 if there is none. */
static int fixedness(const rk_machine_code *code, const char *part, bool is_whole)
{
    size_t count;
    const rk_code_variable *variables = rk_machine_code_variables(code, &count);
    for (size_t i = 0; i < count; i++) {
        if (is_whole ? strcmp(variables[i].name, part) == 0 : !!strstr(variables[i].name, part))
            return variables[i].is_fixed;
    }
    return -1;
}

Test(variables, are_those_in_global_and_constant_memory)
{
    static const char *const files[] = {"every.fatbin", "debug.cubin", "linked.fatbin",
                                        "plain.ptx"};
    static const char *const names[] = {"counter",      "initialised", "flag",
                                        "coefficients", "managed",     "actions"};
    for (size_t i = 0; i < COUNT(files); i++) {
        rk_machine_code *code = consume(load(files[i]), 90);
        for (size_t j = 0; j < COUNT(names); j++)
            cr_expect_eq(fixedness(code, names[j], true), 0, "%s in %s", names[j], files[i]);
        cr_expect_eq(fixedness(code, "5calls", false), 0, "%s", files[i]);
        cr_expect_eq(fixedness(code, "$str", false), 1, "%s", files[i]);
        cr_expect_eq(fixedness(code, "i2opi", false), 1, "%s", files[i]);
        cr_expect_eq(fixedness(code, "4sums", false), -1, "shared memory in %s", files[i]);
        rk_machine_code_free(code);
    }
}

Test(variables, of_classes_and_tags_are_fixed)
{
    rk_machine_code *code = consume(load("unlinked.cubin"), 90);
    cr_expect_eq(fixedness(code, "_ZTV5shape", true), 1);
    cr_expect_eq(fixedness(code, "piecewise_construct", false), 1);
    rk_machine_code_free(code);
}

Test(variables, that_hold_the_literals_of_llvm_are_fixed)
{
    static const char ptx[] = ".version 8.0\n.target sm_90\n.address_size 64\n"
                              ".global .align 1 .b8 _$_str[2] = {65};\n"
                              ".global .align 1 .b8 _str[2] = {65};\n";
    rk_machine_code *code = NULL;
    cr_assert_eq(rk_machine_code_read(ptx, sizeof ptx, 90, &code), RK_OK);
    cr_expect_eq(fixedness(code, "_$_str", true), 1);
    cr_expect_eq(fixedness(code, "_str", true), 0);
    rk_machine_code_free(code);
}

Test(cubin, tells_its_size)
{
    static const char *const files[] = {"plain.cubin", "debug.cubin", "unlinked.cubin"};
    for (size_t i = 0; i < COUNT(files); i++) {
        const image sample = load(files[i]);
        cr_expect_eq(rk_cubin_size(sample.bytes), sample.size, "%s", files[i]);
        free(sample.bytes);
    }
}

static void expect_refusal(image sample, unsigned arch, const char *why)
{
    rk_machine_code *code = NULL;
    cr_expect_eq(rk_machine_code_read(sample.bytes, sample.size, arch, &code), RK_ERR_UNSUPPORTED);
    cr_expect_null(code);
    cr_expect(strstr(rk_last_error(), why), "%s", rk_last_error());
    free(sample.bytes);
}

Test(refusal, says_why)
{
    expect_refusal(load("plain.cubin"), 80, "is for sm_90, not for sm_80");
    expect_refusal(load("choices.fatbin"), 75, "neither machine code nor PTX for sm_75");
    expect_refusal(copy_of("", 0), 90, "cannot read the image");
    expect_refusal(copy_of(".version !", 10), 90, "cannot read the PTX");
    expect_refusal(copy_of(ELFMAG, SELFMAG), 90, "the cubin is damaged");

    rk_machine_code *code = consume(load("plain.cubin"), 90);
    unsigned effects = 0;
    cr_expect_neq(rk_machine_code_effects(code, "vprintf", &effects), RK_OK);
    cr_expect(strstr(rk_last_error(), "no kernel called vprintf"), "%s", rk_last_error());
    rk_machine_code_free(code);
}

static size_t draw(uint64_t *state, size_t below)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state >> 32) * below >> 32;
}

/* Half of the changes go to the ends, where the headers are. */
static image damage(image whole, uint64_t seed)
{
    static const uint8_t telling[] = {0, 1, 0x7F, 0xFF};
    const size_t size = draw(&seed, 16) ? whole.size : 1 + draw(&seed, whole.size);
    const image damaged = copy_of(whole.bytes, size);
    for (size_t changes = (size_t)1 << draw(&seed, 8); changes--;) {
        const size_t places[] = {draw(&seed, size), draw(&seed, size), draw(&seed, size) / 64,
                                 size - 1 - draw(&seed, size) / 8};
        const size_t value = draw(&seed, 512);
        damaged.bytes[places[draw(&seed, COUNT(places))]] =
            value > UINT8_MAX ? telling[value % COUNT(telling)] : (uint8_t)value;
    }
    return damaged;
}

Test(damage, is_read_or_refused)
{
    static const char *const files[] = {"plain.cubin", "unlinked.cubin", "choices.fatbin"};
    enum {
        SEEDS = 1000
    };
    for (size_t i = 0; i < COUNT(files); i++) {
        const image whole = load(files[i]);
        unsigned refused = 0;
        for (unsigned seed = 0; seed < SEEDS; seed++) {
            const image damaged = damage(whole, seed);
            rk_machine_code *code = NULL;
            const rk_status status = rk_machine_code_read(damaged.bytes, damaged.size, 90, &code);
            cr_assert_eq(status, code ? RK_OK : RK_ERR_UNSUPPORTED, "%s, seed %u", files[i], seed);
            refused += status != RK_OK;
            rk_machine_code_free(code);
            free(damaged.bytes);
        }
        cr_expect(refused > 0 && refused < SEEDS, "%u of %s were refused", refused, files[i]);
        free(whole.bytes);
    }
}
