/* Finding PTX in what nvcc writes, whole and damaged. */
#include "summary.h"

#include "ptx/fatbin.h"

#include <criterion/criterion.h>
#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum {
    ENTRY = 16,
    DATA = ENTRY + 64,
};

static const char sample[] = HEADER ".entry k() { ret; ret; ret; ret; ret; ret; ret; ret; }";

static void put(uint8_t *bytes, size_t offset, uint64_t value, size_t size)
{
    memcpy(bytes + offset, &value, size);
}

/* Each nvcc release compresses one way, so all three are made here. */
static size_t make_fatbin(uint8_t bytes[static 512], rk_fatbin_codec codec)
{
    memset(bytes, 0, 512);
    size_t size = sizeof sample;
    if (codec == RK_FATBIN_LZ4)
        size = (size_t)LZ4_compress_default(sample, (char *)bytes + DATA, sizeof sample, 400);
    else if (codec == RK_FATBIN_ZSTD)
        size = ZSTD_compress(bytes + DATA, 400, sample, sizeof sample, 1);
    else
        memcpy(bytes + DATA, sample, size);
    size_t padded = (size + 7) / 8 * 8;
    put(bytes, 0, RK_FATBIN_MAGIC, 4);
    put(bytes, 6, ENTRY, 2);
    put(bytes, 8, 64 + padded, 8);
    put(bytes, ENTRY, 1, 2);
    put(bytes, ENTRY + 4, 64, 4);
    put(bytes, ENTRY + 8, padded, 8);
    put(bytes, ENTRY + 16, size, 4);
    put(bytes, ENTRY + 28, 90, 4);
    put(bytes, ENTRY + 40, (const unsigned[]){0, 0x2000, 0x8000}[codec], 8);
    put(bytes, ENTRY + 56, sizeof sample, 8);
    return DATA + padded;
}

static void expect_refusal(const void *image, unsigned arch, const char *message)
{
    rk_ptx_error error;
    cr_assert_null(rk_fatbin_image_text(image, arch, NULL, &error));
    cr_expect_not_null(strstr(error.message, message), "'%s' lacks '%s'", error.message, message);
}

Test(fatbin, every_codec_gives_the_text_and_damage_gives_a_position)
{
    for (unsigned codec = RK_FATBIN_RAW; codec <= RK_FATBIN_ZSTD; codec++) {
        uint8_t bytes[512];
        size_t size = make_fatbin(bytes, codec);
        rk_ptx_error error;
        char *text = rk_fatbin_image_text(bytes, 90, NULL, &error);
        cr_expect_str_eq(text, sample);
        free(text);
        expect_refusal(bytes, 80, "-gencode arch=compute_XX,code=compute_XX");

        for (size_t cut = 0; cut < size; cut++) {
            rk_fatbin_list list;
            cr_assert_not(rk_fatbin_scan(bytes, cut, &list, &error), "cut at %zu", cut);
            cr_assert_eq(strncmp(error.message, "byte ", 5), 0);
        }
        if (codec != RK_FATBIN_RAW) {
            put(bytes, ENTRY + 56, sizeof sample + 1, 8);
            expect_refusal(bytes, 90, "byte 16: the compressed PTX is damaged");
            put(bytes, ENTRY + 56, (uint64_t)1 << 40, 8);
            expect_refusal(bytes, 90, "exceed the limit");
        }
        put(bytes, ENTRY + 8, UINT64_MAX, 8);
        expect_refusal(bytes, 90, "byte 16: this entry overruns");
    }
}

Test(fatbin, the_newest_ptx_that_fits_is_picked)
{
    size_t size;
    char *bytes = read_file(BUILD_DIR "/architectures.fatbin", &size);
    rk_ptx_error error;
    rk_fatbin_list list;
    cr_assert(rk_fatbin_scan(bytes, size, &list, &error), "%s", error.message);
    cr_expect_eq(list.count, 3);
    cr_expect_null(rk_fatbin_pick(&list, 0, 70));

    static const struct {
        unsigned device;
        const char *target;
    } cases[] = {{75, "sm_75"}, {89, "sm_80"}, {90, "sm_90a"}, {100, "sm_80"}, {0, "sm_90a"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        rk_ptx_module *module = rk_fatbin_parse(rk_fatbin_pick(&list, 0, cases[i].device), &error);
        cr_assert_not_null(module, "%s", error.message);
        cr_expect_str_eq(module->target, cases[i].target);
        rk_ptx_free(module);
    }
    rk_fatbin_list_release(&list);
    free(bytes);
}
