/* Control flow, liveness and provenance, on PTX that no compiler would write. */
#include "summary.h"

#include "ptx/cfg.h"
#include "ptx/provenance.h"
#include "ptx/provenance/range.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

Test(flow, blocks_loops_and_lifetimes_are_found)
{
    enum {
        N,
        SUM,
        STEP,
        P
    };
    rk_ptx_module *module =
        parse_ok(HEADER ".func (.reg .u32 n) f() { .reg .u32 sum, step; .reg .pred p;\n"
                        "      mov.u32 sum, 0;\n"
                        "top:  setp.eq.u32 _, sum, step; @p mov.u32 step, 1; @p bra done;\n"
                        "      add.u32 sum, sum, step; bra top;\n"
                        "      trap;\n"
                        "done: mov.u32 n, sum; }");
    rk_arena arena = {0};
    rk_ptx_cfg cfg;
    rk_ptx_error error;
    cr_assert(rk_ptx_build_cfg(module->funcs[0], &arena, &cfg, &error));
    cr_assert(rk_ptx_find_liveness(&cfg, &arena, &error));
    cr_assert_eq(cfg.block_count, 5);

    const unsigned successors[] = {1, 2, 1, 0, 0};
    for (uint32_t i = 0; i < 5; i++) {
        cr_expect_eq(cfg.blocks[i].successor_count, successors[i], "block %u", i);
        cr_expect_eq(cfg.blocks[i].in_loop, i == 1 || i == 2, "block %u", i);
        cr_expect_eq(cfg.blocks[i].reachable, i != 3, "block %u", i);
        cr_expect_eq(rk_ptx_is_live_in(&cfg, i, SUM), i != 0 && i != 3, "block %u", i);
        cr_expect_eq(rk_ptx_is_live_in(&cfg, i, STEP), i < 3, "block %u", i);
        cr_expect_eq(rk_ptx_is_live_out(&cfg, i, P), i < 3, "block %u", i);
        cr_expect_eq(rk_ptx_is_live_out(&cfg, i, N), i == 4, "block %u", i);
    }
    rk_arena_release(&arena);
    rk_ptx_free(module);
}

Test(flow, a_guarded_write_does_not_end_a_life)
{
    for (int guarded = 0; guarded < 2; guarded++) {
        char text[200];
        snprintf(text, sizeof text,
                 HEADER ".func (.reg .u32 n) f(.reg .pred p) { %s mov.u32 n, 1; ret; }",
                 guarded ? "@p" : "");
        rk_ptx_module *module = parse_ok(text);
        rk_arena arena = {0};
        rk_ptx_cfg cfg;
        rk_ptx_error error;
        cr_assert(rk_ptx_build_cfg(module->funcs[0], &arena, &cfg, &error) &&
                  rk_ptx_find_liveness(&cfg, &arena, &error));
        cr_expect_eq(rk_ptx_is_live_in(&cfg, 0, 0), guarded);
        rk_arena_release(&arena);
        rk_ptx_free(module);
    }
}

/* %rd0 to %rd2 hold the kernel's three parameters. */
static void expect_summary(const char *declarations, const char *body, const char *expected)
{
    char *text;
    cr_assert_gt(
        asprintf(&text,
                 HEADER
                 "%s .entry k(.param .u64 a, .param .u64 b, .param .u64 c) {\n"
                 ".reg .b64 %%rd<100000>; .reg .b32 %%r<9>; .reg .pred %%p; .local .align 8 .b8 "
                 "stack[64];\n"
                 "ld.param.u64 %%rd0, [a]; ld.param.u64 %%rd1, [b]; ld.param.u64 %%rd2, [c];\n%s }",
                 declarations, body),
        0);
    rk_ptx_module *module = parse_ok(text);
    const char *found = summary_of(module, "k");
    cr_expect_str_eq(found, expected, "%.200s: found '%s', expected '%s'", body, found, expected);
    rk_ptx_free(module);
    free(text);
}

Test(provenance, unknown_code_is_unsure_but_blames_no_parameter)
{
    expect_summary("", "st.u32 [%rd0], 1; novel.u32 %r0;", "0:w unsure:rwa anything");
    expect_summary("", "novel.u32 [%rd1], %r0;", "1:rwa unsure:rwa anything");
    expect_summary(".extern .func f(.param .u64 x);", "call f, (%rd1);", "unsure:rwa anything");
    expect_summary(".extern .func cudaLaunchDeviceV2();", "call cudaLaunchDeviceV2;",
                   "unsure:rwa child-launch");
    expect_summary("", "st.u32 [%rd5], 1;", "unsure:w");
    expect_summary("", "st.u32 [%rd0], 1;", "0:w");
}

Test(provenance, a_difference_leads_back_to_its_minuend)
{
    const char *global = "cvta.to.global.u64 %rd3, %rd0; sub.s64 %rd4, %rd1, %rd";
    char body[200];
    snprintf(body, sizeof body, "%s0; add.s64 %%rd5, %%rd3, %%rd4; st.global.u8 [%%rd5], 1;",
             global);
    expect_summary("", body, "0:w 1:w");
    snprintf(body, sizeof body, "%s2; add.s64 %%rd5, %%rd3, %%rd4; st.global.u8 [%%rd5], 1;",
             global);
    expect_summary("", body, "0:w");
    expect_summary("",
                   "cvta.to.global.u64 %rd3, %rd0; sub.s64 %rd4, %rd3, %rd1; ld.u64 %rd5, [%rd2];"
                   "add.s64 %rd6, %rd4, %rd5; st.u8 [%rd6], 1;",
                   "0:w 2:r indirect:w");
}

Test(provenance, stack_slots_are_told_apart_until_an_offset_is_computed)
{
    const char *spill =
        "st.local.u64 [stack], %rd0; st.local.u64 [stack+8], %rd1; mov.u64 %rd3, stack;";
    const char *use = "ld.local.u64 %rd5, [%rd4]; st.u8 [%rd5], 1;";
    const char *cases[][2] = {
        {"or.b64 %rd4, %rd3, 0;", "0:w"},
        {"add.u64 %rd4, %rd3, 8;", "1:w"},
        {"add.u64 %rd4, %rd3, %rd2;", "0:w 1:w"},
        {"mov.u32 %r0, %tid.x; mad.wide.u32 %rd4, %r0, 16, %rd3;", "0:w"},
        {"mov.u32 %r0, %tid.x; mad.wide.u32 %rd4, %r0, 8, %rd3;", "0:w 1:w"},
        {"mov.u64 %rd4, %rd3; st.local.u64 [%r5], %rd2;", "0:w 2:w"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char body[400];
        snprintf(body, sizeof body, "%s %s %s", cases[i][0], spill, use);
        expect_summary("", body, cases[i][1]);
    }
}

Test(provenance, bulk_and_tensor_copies_are_accesses)
{
    const char *tile = ".shared .align 128 .b8 tile[128];";
    expect_summary(tile, "cp.async.bulk.global.shared::cta.bulk_group [%rd1], [tile], 16;", "1:w");
    expect_summary(
        tile,
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f16.noftz [%rd1], [tile], 16;",
        "1:rwa float-atomics atomics");
    expect_summary(tile,
                   "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%rd1, {0}], [tile];",
                   "1:r indirect:w");
    expect_summary(
        tile,
        "cp.async.ca.shared.global [tile], [%rd0], 8; ld.shared.u64 %rd3, [tile]; st.u8 [%rd3], 1;",
        "0:r indirect:w");
}

/* Each sweep carries the pointer one move further. */
static void expect_of_reversed_chain(int length, const char *expected)
{
    char *body = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&body, &size);
    fprintf(out, "top: st.u8 [%%rd%d], 1;", length);
    for (int i = length; i > 2; i--)
        fprintf(out, "mov.u64 %%rd%d, %%rd%d;", i, i - 1);
    fputs("@%p bra top;", out);
    cr_assert_eq(fclose(out), 0);
    expect_summary("", body, expected);
    free(body);
}

Test(provenance, work_is_bounded_and_running_out_is_unsure)
{
    expect_of_reversed_chain(200, "2:w");
    expect_of_reversed_chain(5000, "unsure:rwa anything");
}

Test(provenance, a_call_tree_of_exponential_size_is_still_traced)
{
    char *functions = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&functions, &size);
    fputs(".func f0(.reg .b64 p) { st.u8 [p], 1; }", out);
    for (int i = 1; i <= 60; i++)
        fprintf(out, ".func f%d(.reg .b64 p) { call f%d, (p); call f%d, (p); }", i, i - 1, i - 1);
    cr_assert_eq(fclose(out), 0);
    expect_summary(functions, "call f60, (%rd1);", "1:w");
    free(functions);
}

static bool holds(rk_range range, int64_t value)
{
    return rk_range_overlap(range, 1, rk_range_between(value, value), 1);
}

Test(range, results_hold_every_value_they_should_and_not_all_others)
{
    unsigned excluded = 0;
    for (int64_t code = 0; code < 9L * 9 * 9 * 9 * 9; code++) {
        int64_t digit[5];
        for (int64_t i = 0, rest = code; i < 5; i++, rest /= 9)
            digit[i] = rest % 9 - 4;
        rk_range a = rk_range_join(rk_range_between(digit[0], digit[0]),
                                   rk_range_between(digit[1], digit[1]));
        rk_range b = rk_range_join(rk_range_between(digit[2], digit[2]),
                                   rk_range_between(digit[3], digit[3]));
        rk_range sum = rk_range_add(rk_range_scale(a, digit[4]), b);
        for (int i = 0; i < 4; i++)
            if (!holds(sum, digit[i / 2] * digit[4] + digit[2 + i % 2]))
                cr_assert_fail("case %ld", (long)code);
        excluded += !holds(sum, sum.low + 1) && sum.low < sum.high;
    }
    cr_expect_gt(excluded, 0);
}
