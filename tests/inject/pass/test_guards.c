/* What the guards make of wild addresses, endless loops and waits that nobody joins. */
#include "rig.h"

#include "emulator/control.h"

#include <criterion/parameterized.h>
#include <stdlib.h>
#include <string.h>

TestSuite(guards, .fini = rig_close, .timeout = PATIENCE);

/* Each body loads 0 into x, as its second load, and the fault makes that an offset. */
#define OFFSET "ld.global.u64 x, [out+8];"

typedef struct wild {
    int64_t offset;
    rk_inject_stop stop;
    bool strayed, missed;
    uint32_t word;
} wild;

static void expect_all(const char *declarations, const char *body, uint32_t clean,
                       const wild *cases, size_t count)
{
    rig_load_body(declarations, body, RK_INJECT_BIT, RK_INJECT_LOAD);
    rig.threads = 1;
    rig_census();
    expect_words(1, clean);
    for (const wild *c = cases; c < cases + count; c++) {
        rig_run(fault_at(0, 1, (uint64_t)c->offset));
        cr_assert(rig.result.stop == c->stop && rig.result.strayed == c->strayed &&
                      rig.result.missed == c->missed && rig.words[0] == c->word,
                  "%s at %lld: %s, strayed %u, missed %u, word %u", body, (long long)c->offset,
                  rk_inject_stop_name(rig.result.stop), rig.result.strayed, rig.result.missed,
                  rig.words[0]);
    }
}

#define EXPECT_ALL(declarations, body, clean, ...)                     \
    expect_all(declarations, body, clean, (const wild[]){__VA_ARGS__}, \
               sizeof((const wild[]){__VA_ARGS__}) / sizeof(wild))

#define STORE_NEXT "add.u32 a, a, 1; st.global.u32 [out], a;"

Test(guards, a_load_is_made_if_readable_and_crashes_if_unmapped_or_misaligned)
{
    static const char *const bodies[] = {
        OFFSET "add.u64 y, out, x; ld.global.u32 a, [y+4096];" STORE_NEXT,
        OFFSET "add.u64 y, out, x; ld.u32 a, [y+4096];" STORE_NEXT,
    };
    for (size_t n = 0; n < 2; n++) {
        EXPECT_ALL("", bodies[n], INPUT + 1, {4092, .word = INPUT + 1024},
                   {4096, .missed = true, .word = 1}, {12284, .missed = true, .word = 1},
                   {12288, .stop = RK_INJECT_UNMAPPED}, {-4100, .stop = RK_INJECT_UNMAPPED},
                   {INT64_MIN, .stop = RK_INJECT_UNMAPPED}, {2, .stop = RK_INJECT_MISALIGNED});
        cr_assert_eq(rig.result.address, rig.arena + 4098);
    }
}

Test(guards, a_store_outside_the_writable_ranges_is_stray_and_left_out)
{
    static const char *const bodies[] = {
        OFFSET "add.u64 y, out, x; st.global.v2.u32 [y], {5, 6}; mov.u32 a, 0;"
               "red.global.add.u32 [out], 1;",
        OFFSET "add.u64 y, out, x; atom.add.u64 y, [y], 5; red.global.add.u32 [out], 1;",
    };
    for (size_t n = 0; n < 2; n++) {
        EXPECT_ALL("", bodies[n], 6, {4088, .word = 1}, {4, .stop = RK_INJECT_MISALIGNED},
                   {16384, .stop = RK_INJECT_UNMAPPED}, {8192, .strayed = true, .word = 1},
                   {4096, .strayed = true, .word = 1});
        cr_assert_eq(rig.result.address, rig.arena + 4096);
    }
}

Test(guards, a_remembered_range_does_not_admit_the_byte_after_it)
{
    rig_load_body("",
                  OFFSET "add.u64 y, out, x; mov.u32 a, 0;"
                         "next: st.global.u8 [y], 1; add.u64 y, y, 1; add.u32 a, a, 1;"
                         "setp.lt.u32 p, a, 4096; @p bra next;",
                  RK_INJECT_BIT, RK_INJECT_LOAD);
    rig.threads = 1;
    rig_census();
    expect_words(WORDS, 0x01010101);
    rig_run(fault_at(0, 1, 1));
    cr_assert(rig.result.strayed && rig.result.address == rig.arena + 4096);
}

Test(guards, shared_memory_ends_with_the_block_s_allocation)
{
    static const char shared[] = ".shared .align 4 .b32 s[65];";
#define FILL "st.shared.u32 [s], 7; st.shared.u32 [s+256], 8; mov.u64 y, s;"
    EXPECT_ALL(shared, OFFSET FILL "add.u64 y, y, x; ld.shared.u32 a, [y];" STORE_NEXT, 8,
               {256, .word = 9}, {260, .missed = true, .word = 1}, {380, .missed = true, .word = 1},
               {384, .stop = RK_INJECT_OUTSIDE_SHARED}, {1, .stop = RK_INJECT_MISALIGNED},
               {(int64_t)1 << 40, .word = 8});
    EXPECT_ALL(shared,
               OFFSET FILL "cvta.shared.u64 y, y; add.u64 y, y, x; ld.u32 a, [y];" STORE_NEXT, 8,
               {256, .word = 9}, {384, .stop = RK_INJECT_OUTSIDE_SHARED},
               {(int64_t)1 << 40, .stop = RK_INJECT_UNMAPPED});
}

Test(guards, a_function_reaches_its_callers_local_memory_and_no_other)
{
    /* A GPU's stack ends where its window of generic addresses does. */
    const rk_inject_stop beyond = rk_emulator_find() ? RK_INJECT_OUTSIDE_LOCAL : RK_INJECT_UNMAPPED;
    EXPECT_ALL(".func (.reg .b32 r) get(.reg .b64 from) {"
               ".local .b32 mine[2]; st.local.u32 [mine], 1; ld.u32 r, [from]; ret; }",
               ".local .align 4 .b32 l[4];" OFFSET "st.local.u32 [l], 7; st.local.u32 [l+12], 8;"
               "cvta.local.u64 y, l; add.u64 y, y, x; call (a), get, (y);" STORE_NEXT,
               8, {12, .word = 9}, {512, .missed = true, .word = 1}, {1024, .stop = beyond});
}

Test(guards, variables_and_parameters_can_be_read)
{
    EXPECT_ALL(".const .b32 first[2] = {7, 8};",
               OFFSET "mov.u64 y, first; add.u64 y, y, x; ld.const.u32 a, [y];" STORE_NEXT, 8,
               {4, .word = 9}, {(int64_t)1 << 50, .stop = RK_INJECT_UNMAPPED});
    EXPECT_ALL("",
               OFFSET "mov.u64 y, arena; add.u64 y, y, x; ld.param.u64 y, [y];"
                      "setp.eq.u64 p, y, out; selp.u32 a, 7, 0, p;" STORE_NEXT,
               8, {8, .missed = true, .word = 1});
}

Test(guards, a_device_function_can_index_a_struct_that_it_got_by_value)
{
#define PICK(access)                                                                     \
    ".func (.param .b32 got) pick(.param .align 4 .b8 pair[8], .param .b64 arena) {"     \
    ".reg .b32 v; .reg .b64 at, by; ld.param.u64 by, [arena]; ld.global.u64 by, [by+8];" \
    "mov.u64 at, pair; add.u64 by, at, by;" access "st.param.b32 [got], v; ret; }"
    static const char call[] =
        "{ .param .align 4 .b8 two[8]; .param .b64 where; .param .b32 result;"
        "  st.param.b32 [two], 3; st.param.b32 [two+4], 5; st.param.b64 [where], out;"
        "  call (result), pick, (two, where); ld.param.b32 a, [result]; }" STORE_NEXT;
    static const char *const functions[] = {
        PICK("ld.param.u32 v, [by];"),
        PICK("ld.local.u32 v, [by];"),
        PICK("st.param.u32 [by], 3; ld.param.u32 v, [at];"),
    };
    for (size_t n = 0; n < 3; n++) {
        rig_load_body(functions[n], call, RK_INJECT_BIT, RK_INJECT_LOAD);
        rig.threads = 1;
        rig_census();
        expect_words(1, 4);
        rig_run(fault_at(0, 2, 4));
        expect_words(1, n < 2 ? 6 : 4);
        rig_run(fault_at(0, 2, 1 << 20));
        expect_stop(RK_INJECT_OUTSIDE_LOCAL);
    }
}

Test(guards, an_asynchronous_copy_is_checked_at_both_ends)
{
#define COPY(to, from)                                                                             \
    OFFSET "st.shared.u32 [s], 0; mov.u64 y, s; add.u64 y, y, " to "; add.u64 own, out, " from ";" \
           "cp.async.ca.shared.global [y], [own+4096], 4; cp.async.wait_all;"                      \
           "ld.shared.u32 a, [s];" STORE_NEXT
    EXPECT_ALL(".shared .b32 s[32];", COPY("x", "0"), INPUT + 1, {4, .word = 1},
               {128, .stop = RK_INJECT_OUTSIDE_SHARED});
    EXPECT_ALL(".shared .b32 s[32];", COPY("0", "x"), INPUT + 1, {4, .word = INPUT + 2},
               {1 << 20, .stop = RK_INJECT_UNMAPPED});
}

Test(guards, an_access_whose_predicate_is_false_is_not_checked)
{
    EXPECT_ALL("",
               OFFSET "mov.u32 a, 7; setp.lt.u64 p, x, 100; add.u64 y, out, x;"
                      "@p atom.global.add.u32 a, [y+4], a;" STORE_NEXT,
               1, {101, .word = 8}, {1, .stop = RK_INJECT_MISALIGNED});
}

Test(guards, a_changed_handle_does_not_reach_the_driver)
{
    /* The arena stands in for a handle, and no run gets to make the call. */
    rig_load_body(".extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);",
                  "ld.param.u64 x, [arena]; setp.eq.u64 p, x, out; @p ret;"
                  "{ .param .b64 handle; st.param.b64 [handle], x;"
                  "  .param .b32 value; st.param.b32 [value], 1;"
                  "  call cudaGraphSetConditional, (handle, value); }",
                  RK_INJECT_BIT, RK_INJECT_LOAD);
    rig_census();
    rig_run(fault_at(0, 1, 8));
    expect_stop(RK_INJECT_BAD_HANDLE);
}

Test(guards, a_permanent_fault_is_confirmed_by_a_thread_that_it_crashes)
{
    rig_load_body("", "st.global.u32 [own], 1;", RK_INJECT_SM, RK_INJECT_LOAD);
    rig.blocks = 1024; /* so that some land on the chosen SM again */
    rig_census();
    rk_inject_fault fault = rk_inject_aim(&rig.findings, &rig.counted, 0, 0, 0);
    fault.bits64 = fault.stuck_at = 1;
    rig_run(fault);
    expect_stop(RK_INJECT_MISALIGNED);
    cr_assert_str_eq(fired_site()->mnemonic, "ld.param.u64");
}

Test(guards, traps_and_wild_branch_tables_crash)
{
    EXPECT_ALL("", OFFSET "setp.ne.u64 p, x, 0; @p trap; st.global.u32 [out], 1;", 1,
               {1, .stop = RK_INJECT_TRAP});
    EXPECT_ALL("",
               OFFSET "cvt.u32.u64 b, x; mov.u32 a, 0; table: .branchtargets one, two;"
                      "brx.idx b, table; two: mov.u32 a, 1; one:" STORE_NEXT,
               1, {1, .word = 2}, {2, .stop = RK_INJECT_BAD_BRANCH});
}

Test(guards, a_loop_may_make_exactly_its_budget_of_turns)
{
    rig_load_body("",
                  OFFSET "mov.u64 y, -10; next: add.u64 y, y, 1; setp.ne.u64 p, y, x; @p bra next;"
                         "st.global.u32 [own], 1;",
                  RK_INJECT_BIT, RK_INJECT_LOAD);
    rig.threads = 1;
    rig.budget = 14;
    rig_census();
    cr_assert_eq(rig.counted.turns, 10);
    rig_run(fault_at(0, 1, 4));
    expect_stop(RK_INJECT_RAN);
    expect_words(1, 1);
    rig_run(fault_at(0, 1, 5));
    expect_stop(RK_INJECT_OVER_BUDGET);
    expect_words(1, 0);
}

Test(guards, the_others_pass_their_barriers_when_a_thread_is_stopped)
{
    rig_load_body("",
                  "ld.global.u64 x, [out+2048]; add.u64 y, out, x; bar.sync 0;"
                  "ld.global.u32 a, [y+4096]; bar.sync 1; vote.sync.ballot.b32 a, 1, -1;"
                  "st.global.u32 [own], a;",
                  RK_INJECT_BIT, RK_INJECT_LOAD);
    rig.threads = 64;
    rig_census();
    expect_words(64, UINT32_MAX);
    rig_run(fault_at(33, 1, 1));
    expect_stop(RK_INJECT_MISALIGNED);
    expect_words(64, i == 33 ? 0 : UINT32_MAX - (i < 32 ? 0 : 2));
}

/* With no budget, nothing else would end its wait for the first warp's word. */
Test(guards, a_thread_that_naps_leaves_when_another_is_stopped)
{
    rig_load_body("",
                  "bar.sync 0; setp.lt.u32 p, id, 32; @p bra first;"
                  "again: nanosleep.u32 20; ld.volatile.global.u32 a, [out];"
                  "setp.eq.u32 q, a, 0; @q bra again; st.global.u32 [own], 1; ret;"
                  "first: ld.global.u64 x, [out+2048]; add.u64 y, own, x; st.global.u32 [y], 1;",
                  RK_INJECT_BIT, RK_INJECT_LOAD);
    rig.threads = 64;
    rig.budget = 0;
    rig_census();
    expect_words(64, 1);
    rig_run(fault_at(0, 1, 1));
    expect_stop(RK_INJECT_MISALIGNED);
    expect_words(64, i > 0 && i < 32);
}

Test(guards, lanes_that_wait_for_each_other_in_vain_hang)
{
    rig_load_body("",
                  "setp.lt.u32 p, id, 64; @!p bra on; shfl.sync.bfly.b32 a, id, 1, 31, -1;"
                  "on: bar.sync 0; st.global.u32 [own], a;",
                  RK_INJECT_BIT, RK_INJECT_PREDICATE);
    rig.threads = 64;
    rig_census();
    expect_words(64, i ^ 1);
    rig_run(fault_at(3, 0, 1));
    expect_stop(RK_INJECT_DEADLOCK);
}

Test(guards, lanes_that_differ_on_who_takes_part_hang)
{
    rig_load_body("",
                  "and.b32 b, id, 16; shl.b32 c, 0xffff, b; shfl.sync.bfly.b32 a, id, 1, 31, c;"
                  "st.global.u32 [own], a;",
                  RK_INJECT_BIT, RK_INJECT_INTEGER);
    rig_census();
    expect_words(32, i ^ 1);
    /* Thread 3 leaves out another lane, leaves out itself, and names one of the other half. */
    static const uint32_t bits[] = {1 << 9, 1 << 3, 1 << 20};
    for (size_t n = 0; n < 3; n++) {
        rig_run(fault_at(3, 3, bits[n]));
        cr_assert_str_eq(fired_site()->mnemonic, "shl.b32");
        expect_stop(RK_INJECT_DEADLOCK);
    }
}

Test(guards, warps_that_meet_with_different_operations_crash)
{
    rig_load_body("",
                  "setp.lt.u32 p, id, 40; bar.sync 0; bar.red.popc.u32 a, 0, p;"
                  "bar.red.or.pred p, 0, p; @p st.global.u32 [own], a;",
                  RK_INJECT_SKIP, RK_INJECT_ALL);
    rig.threads = 64;
    rig_census();
    expect_words(64, 40);
    for (uint32_t nth = 1; nth <= 2; nth++) {
        rig_run(fault_at(0, PREAMBLE_SITES + nth, 0));
        expect_stop(RK_INJECT_BAD_BARRIER);
    }
}

Test(guards, some_lanes_may_shuffle_while_the_rest_wait_at_a_barrier)
{
    rig_load_body("",
                  "mov.u32 a, 0; setp.lt.u32 p, id, 16; @!p bra on;"
                  "shfl.sync.bfly.b32 a, id, 1, 31, 0xffff;"
                  "on: bar.sync 0; st.global.u32 [own], a;",
                  RK_INJECT_BIT, RK_INJECT_ALL);
    rig_census();
    expect_words(32, i < 16 ? i ^ 1 : 0);
}

Test(guards, a_barrier_with_a_count_works_and_hangs_without_its_threads)
{
    /* The last warp hands a value to the first two, which then count their odd threads. */
    rig_load_body(".shared .b32 s;",
                  "setp.ge.u32 p, id, 64; @p st.shared.u32 [s], 100; @p bar.arrive 1, 96; @p ret;"
                  "bar.sync 1, 96; ld.shared.u32 a, [s];"
                  "and.b32 b, id, 1; setp.ne.u32 q, b, 0; bar.red.popc.u32 b, 2, 64, q;"
                  "bar.red.and.pred p, 2, 64, q; bar.red.or.pred q, 2, 64, q;"
                  "@p add.u32 a, a, 1000; @q add.u32 a, a, b; st.global.u32 [own], a;",
                  RK_INJECT_SKIP, RK_INJECT_ALL);
    rig.threads = 96;
    rig.budget = 2000;
    rig_census();
    expect_words(64, 132);
    rig_run(fault_at(64, PREAMBLE_SITES + 2, 0));
    cr_assert_str_eq(fired_site()->mnemonic, "bar.arrive");
    expect_stop(RK_INJECT_OVER_BUDGET);
}

Test(guards, switched_off_they_let_a_stray_store_and_a_crash_happen)
{
    rig_load_body("", OFFSET "add.u64 y, out, x; st.global.u32 [y], 1;", RK_INJECT_BIT,
                  RK_INJECT_LOAD);
    rig.threads = 1;
    rig.unguarded = true;
    rig_census();
    expect_words(1, 1);
    rig_run(fault_at(0, 1, 4096));
    cr_assert(!rig.result.strayed);
    cr_assert_neq(rig_try(fault_at(0, 1, 2)), 0);
}

/* A real crash ends the process, so each case has its own. */
typedef struct edge {
    enum {
        SHARED,
        LOCAL,
        PARAM
    } space;
    int harmless, fatal; /* offsets */
} edge;

ParameterizedTestParameters(guards, a_gpu_crashes_where_they_say)
{
    static edge edges[] = {{SHARED, 380, 384}, {SHARED, -1024, 1 << 25}, {SHARED, 260, 2},
                           {LOCAL, 512, 1024}, {LOCAL, -512, -1024},     {PARAM, 1 << 20, 2}};
    return cr_make_param_array(edge, edges, sizeof edges / sizeof *edges);
}

ParameterizedTest(const edge *e, guards, a_gpu_crashes_where_they_say)
{
    static const char *const bodies[] = {
        [SHARED] = ".shared .b32 s[65];" OFFSET
                   "mov.u64 y, s; add.u64 y, y, x; ld.volatile.shared.u32 a, [y];" STORE_NEXT,
        [LOCAL] = ".local .b32 l[4];" OFFSET "mov.u64 y, l; st.local.u32 [y], id;"
                  "add.u64 y, y, x; ld.local.u32 a, [y];" STORE_NEXT,
        [PARAM] = OFFSET "mov.u64 y, arena; add.u64 y, y, x; ld.param.u32 a, [y];" STORE_NEXT,
    };
    rig_load_body("", bodies[e->space], RK_INJECT_BIT, RK_INJECT_LOAD);
    rig.threads = 1;
    rig_run(fault_at(0, 1, (uint64_t)e->harmless));
    cr_assert(rig.result.missed && !rig.result.stop);
    rig_run(fault_at(0, 1, (uint64_t)e->fatal));
    cr_assert(rig.result.stop);

    rig.unguarded = true;
    /* The emulator forgives no access outside a variable. */
    if (!rk_emulator_find())
        rig_run(fault_at(0, 1, (uint64_t)e->harmless));
    cr_assert_neq(rig_try(fault_at(0, 1, (uint64_t)e->fatal)), 0);
}

Test(guards, what_cannot_be_guarded_is_refused_with_its_reason)
{
    static const struct {
        const char *declarations, *body, *reason;
    } cases[] = {
        {"", "frobnicate.b32 a;", "unknown instruction"},
        {"", "shape: .callprototype _ (); call x, shape;", "through a pointer"},
        {".func g { ret; }", "mov.u64 x, g;", "address of a function"},
        {".extern .func (.reg .b64 r) malloc(.reg .b64 n);", "call (x), malloc, (y);", "heap"},
        {".extern .func g;", "call g;", "not in its module"},
        {"", "ld.shared::cluster.u32 a, [b];", "another block"},
        {"", "sust.b.1d.b32.trap [x, {a}], {b};", "cannot be guarded"},
        {"", "mov.u32 a, %envreg1;", "whole grid"},
        {"", "ld.global.u32 a;", "no address"},
        {"", "bar.red.or.pred p;", "number of operands"},
        {"", "bar.arrive 1, 64; bar.sync 1;", "with and without a count"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char *ptx = rig_text(cases[i].declarations, cases[i].body);
        rk_inject_findings findings;
        rk_ptx_error error;
        cr_assert_null(instrumented_text(ptx, "k", (rk_inject_request){0}, &findings, &error));
        cr_assert(strstr(error.message, cases[i].reason), "%s", error.message);
        rk_inject_release(&findings);
        free(ptx);
    }
}
