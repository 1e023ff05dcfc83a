/* Handwritten PTX: the faults that the interpreter must catch, and the corners of control flow and
 * memory that a compiler seldom reaches. */
#include <fenv.h>

#include "fixture.h"

TestSuite(machine, .init = fixture_open, .fini = fixture_close, .timeout = 60);

#define MEMORIES ".shared .align 16 .b8 tile[128]; .const .align 4 .b8 table[128];"
#define LOCAL ".local .align 16 .b8 stack[128]; "
#define PLUS_ID "mad.wide.u32 x, id, 4, x; "

/* Each body is right for 32 threads, and wrong for the thirty-third. */
Test(machine, one_word_past_the_end_is_caught_in_every_space)
{
    static const char *const cases[][2] = {
        {"ld.global.u32 a, [own+262016];", "read of 4 bytes at global"},
        {"st.u32 [own+262016], id;", "write of 4 bytes at global"},
        {"atom.global.add.u32 a, [own+262016], 1;", "write of 4 bytes at global"},
        {"neg.s32 a, id; mad.wide.s32 x, a, 4, out; ld.u32 a, [x+124];", "at global"},
        {"mov.u64 x, tile; " PLUS_ID "st.shared.u32 [x], id;", "at shared address 0x480"},
        {"cvta.shared.u64 x, tile; " PLUS_ID "ld.u32 a, [x];", "at shared"},
        {"mov.u64 x, table; " PLUS_ID "ld.const.u32 a, [x];", "at const"},
        {LOCAL "mov.u64 x, stack; " PLUS_ID "st.local.u32 [x], id;", "at local"},
        {LOCAL "cvta.local.u64 x, stack; " PLUS_ID "ld.u32 a, [x];", "at local"},
        {"shr.u32 id, id, 4; mov.u64 x, words; " PLUS_ID "ld.param.u32 a, [x];", "at param"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        load_body(MEMORIES, cases[i][0]);
        run_kernel("k", 1, 32);
        cr_expect_eq(try_kernel("k", 1, 33), RK_EXEC_ERR_ILLEGAL_ADDRESS, "%s", cases[i][0]);
        expect_in_message(cases[i][1]);
        expect_in_message("out of bounds");
        expect_in_message("kernel k, block (0,0,0), thread (32,0,0), at PTX line 9");
    }
}

Test(machine, each_fault_has_its_kind_and_stays_silent_until_reached)
{
    static const struct {
        const char *fault;
        rk_exec_error_kind kind;
        const char *message;
    } cases[] = {
        {"ld.global.u32 a, [own+2];", RK_EXEC_ERR_MISALIGNED, "misaligned"},
        {"st.global.v2.u64 [out+8], {x, x};", RK_EXEC_ERR_MISALIGNED, "write of 16 bytes"},
        {"ld.shared.u64 x, [tile+4];", RK_EXEC_ERR_MISALIGNED, "shared"},
        {"ld.u32 a, [0];", RK_EXEC_ERR_ILLEGAL_ADDRESS, "global address 0x0 "},
        {"ld.shared.u32 a, [0];", RK_EXEC_ERR_ILLEGAL_ADDRESS, "shared address 0x0 "},
        {"ld.param.u64 x, [words+8];", RK_EXEC_ERR_ILLEGAL_ADDRESS, "param"},
        {"st.u32 [words], id;", RK_EXEC_ERR_ILLEGAL_ADDRESS, "read-only"},
        {"atom.add.u32 a, [stack], 1;", RK_EXEC_ERR_ILLEGAL_ADDRESS, "atomic on local"},
        {"trap;", RK_EXEC_ERR_TRAP, "trap"},
        {"call out, (), shape;", RK_EXEC_ERR_ILLEGAL_ADDRESS, "no function"},
        {"call forever;", RK_EXEC_ERR_STACK, "stack overflow"},
        {"call cudaLaunchDeviceV2;", RK_EXEC_ERR_UNSUPPORTED, "'cudaLaunchDeviceV2'"},
        {"frobnicate.b32 a, b;", RK_EXEC_ERR_UNSUPPORTED, "'frobnicate.b32'"},
        {"add.novel.s32 a, b, c;", RK_EXEC_ERR_UNSUPPORTED, "'add.novel.s32'"},
        {"add.s32 a, b;", RK_EXEC_ERR_UNSUPPORTED, "'add.s32' with these operands"},
        {"mbarrier.init.shared.b64 [tile], 1;", RK_EXEC_ERR_UNSUPPORTED, "'mbarrier.init"},
        {"bar.sync 1, 96;", RK_EXEC_ERR_DEADLOCK, "deadlock"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        char body[200];
        snprintf(body, sizeof body,
                 LOCAL "shape: .callprototype _ (); setp.eq.u32 p, id, 32; @p %s", cases[i].fault);
        load_body(MEMORIES ".extern .func cudaLaunchDeviceV2(); .func forever() { call forever; }",
                  body);
        run_kernel("k", 1, 32);
        cr_expect_eq(try_kernel("k", 1, 33), cases[i].kind, "%s: %s", body, error.message);
        expect_in_message(cases[i].message);
    }
}

Test(machine, one_bad_lane_among_good_ones_is_named)
{
    load_body("", "setp.eq.u32 p, id, 17; selp.b64 x, 16, own, p; ld.global.u32 a, [x];");
    cr_assert_eq(try_kernel("k", 1, 32), RK_EXEC_ERR_ILLEGAL_ADDRESS);
    expect_in_message("thread (17,0,0)");
}

Test(machine, lanes_may_use_different_spaces_in_one_access)
{
    load_body(MEMORIES, "cvta.shared.u64 x, tile; " PLUS_ID "setp.lt.u32 p, id, 9;"
                        "selp.b64 x, x, own, p; st.u32 [x], id; ld.u32 a, [x];"
                        "isspacep.shared q, x; @q add.u32 a, a, 100; st.u32 [own+128], a;");
    run_kernel("k", 1, 32);
    for (unsigned i = 0; i < 32; i++) {
        cr_expect_eq(words[i], i < 9 ? 0 : i);
        cr_expect_eq(words[32 + i], i < 9 ? i + 100 : i);
    }
}

Test(machine, shared_and_local_memory_are_poisoned_for_every_block)
{
    load_body(MEMORIES, LOCAL "mov.u32 a, %ctaid.x; mad.wide.u32 x, a, 8, out;"
                              "ld.shared.u32 a, [tile+124]; ld.local.u32 b, [stack+124];"
                              "st.v2.u32 [x], {a, b};"
                              "st.shared.u32 [tile+124], 1; st.local.u32 [stack+124], 1;");
    run_kernel("k", 3, 1);
    for (unsigned i = 0; i < 6; i++)
        cr_expect_eq(words[i], 0xcdcdcdcd, "word %u", i);
}

Test(machine, a_shuffle_from_an_absent_lane_is_poison)
{
    load_body("", "shfl.sync.down.b32 a, id, 1, 31, -1; st.u32 [own], a;");
    run_kernel("k", 1, 3);
    cr_expect_arr_eq(words, ((uint32_t[]){1, 2, 0xcdcdcdcd}), 12);
}

Test(machine, lanes_meet_again_whatever_the_order_of_the_text)
{
    /* The rare branch lies past the join, and the loop repeats from two places. */
    load_body("", "mov.u32 b, 0; mov.u32 c, -1; and.b32 a, id, 1; setp.eq.u32 q, a, 1;"
                  "top: activemask.b32 a; and.b32 c, c, a; add.u32 b, b, 1;"
                  "setp.eq.u32 p, b, 5; @p bra done; @q bra top; bra even;"
                  "done: @q bra rare;"
                  "join: activemask.b32 a; and.b32 c, c, a; st.u32 [own], c; ret;"
                  "rare: add.u32 b, b, 1; bra join;"
                  "even: add.u32 a, a, 1; bra top;");
    run_kernel("k", 1, 32);
    for (unsigned i = 0; i < 32; i++)
        cr_expect_eq(words[i], UINT32_MAX, "lane %u: %#x", i, words[i]);
}

Test(machine, a_loop_with_two_entries_runs)
{
    load_body("", "mov.u32 a, 0; mov.u32 b, id; setp.lt.u32 p, id, 4; @p bra second;"
                  "first: add.u32 a, a, 100;"
                  "second: add.u32 a, a, 1; sub.u32 b, b, 1; setp.ge.s32 p, b, 0; @p bra first;"
                  "st.u32 [own], a;");
    run_kernel("k", 1, 8);
    cr_expect_arr_eq(words, ((uint32_t[]){1, 102, 203, 304, 505, 606, 707, 808}), 32);
}

Test(machine, a_table_branch_checks_its_index)
{
    load_body("", "cases: .branchtargets two, one, two; mov.u32 a, 0; brx.idx id, cases;"
                  "one: add.u32 a, a, 1; two: add.u32 a, a, 10; st.u32 [own], a;");
    run_kernel("k", 1, 3);
    cr_expect_arr_eq(words, ((uint32_t[]){10, 11, 10}), 12);
    cr_expect_eq(try_kernel("k", 1, 4), RK_EXEC_ERR_ILLEGAL_ADDRESS);
}

Test(machine, arguments_may_be_registers_and_a_callee_may_exit)
{
    load_body(".func (.reg .b32 r) twice(.reg .b32 v) { .reg .pred stop; setp.eq.u32 stop, v, 2;"
              "@stop exit; add.u32 r, v, v; }",
              "call (a), twice, (id); call (b), twice, (21); add.u32 a, a, b; bar.sync 0; st.u32 "
              "[own], a;");
    run_kernel("k", 1, 4);
    cr_expect_arr_eq(words, ((uint32_t[]){42, 44, 0, 48}), 16);
}

Test(machine, a_producer_arrives_at_a_named_barrier_without_waiting)
{
    load_body(MEMORIES, "setp.ge.u32 p, id, 64; @p bra last; setp.lt.u32 p, id, 32; @p bra consume;"
                        "st.shared.u32 [tile], 9; bar.arrive 3, 64; bra last;"
                        "consume: bar.sync 3, 64; ld.shared.u32 a, [tile]; st.u32 [own], a;"
                        "last: bar.sync 0;");
    rk_exec_launch launch = launch_of(1, 96);
    for (launch.seed = 0; launch.seed < 10; launch.seed++) {
        cr_assert_eq(try_launch("k", &launch), RK_EXEC_ERR_NONE, "%s", error.message);
        cr_expect_eq(words[31], 9);
    }
}

Test(machine, waiting_on_plain_loads_still_makes_progress)
{
    load_body("",
              "mov.u32 a, %ctaid.x; mad.lo.u32 id, a, 2, id; setp.eq.u32 q, id, 3;"
              "wait: ld.global.u32 a, [out]; add.u32 b, a, id; setp.ne.u32 p, b, 3; @p bra wait;"
              "add.u32 a, a, 1; st.global.u32 [out], a;");
    run_kernel("k", 2, 2);
    cr_expect_eq(words[0], 4);
}

Test(machine, wide_and_vector_registers_keep_their_parts)
{
    load_body("", ".reg .b128 w, z, old; .reg .v2 .b32 v; mov.b64 x, 5; mov.b64 y, 0x700000006;"
                  "mov.b128 w, {x, y}; st.b128 [out], w; mov.b128 z, {y, x};"
                  "atom.cas.b128 old, [out], w, z; atom.cas.b128 old, [out], w, w;"
                  "mov.b128 {x, y}, old; st.u64 [out+16], x;"
                  "ld.v2.u32 v, [out]; add.u32 v.y, v.y, v.x; st.v2.u32 [out+24], v;");
    run_kernel("k", 1, 1);
    cr_expect_arr_eq(words, ((uint32_t[]){6, 7, 5, 0, 6, 7, 6, 13}), 32);
}

Test(machine, an_asynchronous_copy_pads_with_zeros)
{
    load_body(MEMORIES, "cp.async.cg.shared.global [tile], [out+16], 16, 4; cp.async.wait_all;"
                        "ld.shared.u64 x, [tile]; st.u64 [out], x;");
    words[4] = words[5] = 3;
    run_kernel("k", 1, 1);
    cr_expect_arr_eq(words, ((uint32_t[]){3, 0}), 8);
}

Test(machine, the_programs_rounding_mode_is_neither_used_nor_lost)
{
    load_body("", "add.f32 a, 0f3F800000, 0f00800000; st.u32 [out], a;");
    cr_assert_eq(fesetround(FE_UPWARD), 0);
    run_kernel("k", 1, 1);
    cr_expect_eq(fegetround(), FE_UPWARD);
    cr_expect_eq(words[0], 0x3f800000);
}

Test(machine, instructions_are_counted_for_each_thread_that_meets_them)
{
    load_body("", "setp.lt.u32 p, id, 10; @p bra end; add.u32 a, id, 1; end: ret;");
    rk_exec_launch launch = launch_of(2, 40);
    uint64_t count = 0;
    cr_assert(plain_host_run(kernel_named("k"), &launch, &count, &error));
    cr_expect_eq(count, 2 * ((40 * 6) + 30));
}

Test(machine, a_kernel_is_charged_for_the_shared_memory_that_it_can_reach)
{
    load_body(".shared .b8 used[100]; .shared .b8 unused[1000];"
              ".func helper() { st.shared.u8 [used], 1; }",
              ".shared .b8 mine[3]; st.shared.u8 [mine], 1; call helper;");
    cr_expect_eq(rk_exec_kernel_describe(kernel_named("k"))->static_shared_bytes, 103);
}

Test(machine, bad_text_is_refused_and_leaves_no_memory_behind)
{
    static const char *const texts[] = {
        "not ptx",
        PTX_HEADER ".global .u32 g; .entry k( {",
        PTX_HEADER ".extern .global .u32 elsewhere; .global .u64 p = elsewhere;",
    };
    for (size_t i = 0; i < sizeof texts / sizeof texts[0]; i++) {
        cr_expect_null(rk_exec_module_load(texts[i], strlen(texts[i]), &host.host, &error));
        cr_expect_eq(error.kind, RK_EXEC_ERR_INVALID_PTX, "%s", error.message);
        cr_expect_eq(host.range_count, 1);
    }
}
