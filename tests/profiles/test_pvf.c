/* `rk emulate --pvf` on small kernels, against values that are worked out here. */
#include "report/json_text.h"
#include "tests/run/fixture.h"

#include <stdlib.h>
#include <string.h>

#define PVF "\"$RK\" emulate --pvf .json "
#define INJECT "\"$RK\" inject --emulate --pvf --json .json "
#define SUBJECT "\"$BUILD\"/tests/profiles/pvf-subject "
#define EXACT 1e-9

/* Two instructions that leave the buffer in %out and the thread's number in %t. */
#define START "ld.param.u64 %out, [buffer]; mov.u32 %t, %tid.x; "
/* Two more that leave the address of the thread's own word in %own. */
#define OWN "mul.wide.u32 %a, %t, 4; add.u64 %own, %a, %out; "
#define MAKE(reg) "mov.f32 " reg ", 1.0; "

static void set_kernel(const char *functions, const char *body)
{
    char *ptx = NULL;
    cr_assert_gt(asprintf(&ptx,
                          ".version 8.0\n.target sm_90\n.address_size 64\n%s\n"
                          ".visible .entry k(.param .u64 buffer) {\n"
                          ".reg .u64 %%out, %%own, %%a; .reg .u32 %%t, %%r<4>; .reg .f32 %%f<6>;\n"
                          ".reg .pred %%p, %%q; .shared .align 16 .b8 s[256];\n"
                          ".local .align 16 .b8 l[16];\n%s\nret; }\n",
                          functions, body),
                 0);
    cr_assert_eq(setenv("PTX", ptx, 1), 0);
    free(ptx);
}

static const outcome *last;

static const json_t *measure(unsigned blocks, unsigned threads, unsigned launches)
{
    last = shell(PVF SUBJECT "%u %u %u", blocks, threads, launches);
    cr_assert(last->status == 0 && last->report, "%s\n%s", getenv("PTX"), last->err);
    return json_array_get(json_object_get(last->report, "kernels"), 0);
}

static void expect_number(const json_t *object, const char *key, double wanted, double tolerance)
{
    cr_assert(json_is_number(json_object_get(object, key)), "no number '%s'", key);
    cr_expect_float_eq(rk_json_number_at(object, key), wanted, tolerance, "%s is %g, not %g, in %s",
                       key, rk_json_number_at(object, key), wanted, getenv("PTX"));
}

static const json_t *item(const json_t *kernel, const char *list, size_t index)
{
    return json_array_get(json_object_get(kernel, list), index);
}

static const json_t *type_row(const json_t *kernel, const char *type)
{
    size_t i = 0;
    while (strcmp(text(item(kernel, "types", i), "type"), type) != 0)
        i++;
    return item(kernel, "types", i);
}

static void expect_type(const json_t *kernel, const char *type, int ace, int executed)
{
    expect_number(type_row(kernel, type), "executed", executed, EXACT);
    expect_number(type_row(kernel, type), "pvf", (double)ace / executed, EXACT);
}

static void expect_ace(unsigned threads, const char *body, const char *type, int ace, int executed)
{
    set_kernel("", body);
    expect_type(measure(1, threads, 1), type, ace, executed);
}

Test(pvf, registers_are_exposed_until_their_last_use_for_the_output)
{
    /* Before each instruction:                         ACE bits  live bits */
    set_kernel("", "ld.param.u64 %out, [buffer];" /*    0        0 */
                   "mov.f32 %f1, 1.0;"            /*   64       64 */
                   "add.f32 %f2, %f1, %f1;"       /*   96       96 */
                   "mul.f32 %f3, %f1, %f2;"       /*   96      128 */
                   "add.f32 %f4, %f3, %f1;"       /*   96      160 */
                   "st.global.f32 [%out], %f2;"); /*   96       96; and 0 before ret */
    const json_t *kernel = measure(1, 1, 1);
    expect_number(kernel, "instructions", 7, EXACT);
    expect_number(kernel, "peak_live_bits", 160, EXACT);
    expect_number(kernel, "exposure", 448, EXACT);
    expect_number(kernel, "register_pvf", 448.0 / (160 * 7), EXACT);
    expect_number(kernel, "instruction_pvf", 4.0 / 6, EXACT);
    expect_type(kernel, "fp32", 2, 4);
    cr_expect(json_is_null(json_object_get(type_row(kernel, "fp64"), "pvf")));

    /* %out lives for 5 instructions; %f1 and %f2 live for 3. */
    cr_expect_eq(json_array_size(json_object_get(kernel, "live_ranges")), 3);
    expect_number(item(kernel, "live_ranges", 1), "share", 1, EXACT);
    expect_number(item(kernel, "live_ranges", 2), "at_least", 4, EXACT);
    expect_number(item(kernel, "live_ranges", 2), "share", 64.0 * 5 / 448, EXACT);

    /* A fiftieth is 0.14 instructions. Part 7 has 0.02 of the first and 0.12 of the second. */
    const double course[][2] = {{0, 0}, {7, 64 * 0.12 / 0.14}, {10, 64}, {25, 96}, {49, 0}};
    for (size_t i = 0; i < 5; i++)
        cr_expect_float_eq(json_number_value(item(kernel, "course", (size_t)course[i][0])),
                           course[i][1] / 160, EXACT, "part %g", course[i][0]);
    cr_expect(json_is_false(json_object_get(kernel, "sampled")));
    cr_expect_null(strstr(last->err, "sampled"));
    cr_expect(strstr(last->err, " 0.40 ") && strcmp(last->out, "done\n") == 0, "%s", last->err);
}

#define COUNTING_LOOP(rounds)                                                         \
    "ld.param.u64 %out, [buffer]; mov.u32 %r1, 0; mov.f32 %f1, 0.0;"                  \
    "again: add.f32 %f1, %f1, 1.0; add.u32 %r1, %r1, 1; setp.lt.u32 %p, %r1, " rounds \
    "; @%p bra again;"

Test(pvf, a_loop_matters_only_if_what_it_computes_does)
{
    /* Of 45 instructions, %out is exposed at 43 and %f1 at 41. %r1 is exposed from the 3rd to the
     * last setp, the 42nd. Each of the ten predicates is exposed once. */
    set_kernel("", COUNTING_LOOP("10") "st.global.f32 [%out], %f1;");
    const json_t *kernel = measure(1, 1, 1);
    expect_number(kernel, "exposure", (64 * 43) + (32 * 41) + (32 * 40) + 10, EXACT);
    expect_number(kernel, "peak_live_bits", 64 + 32 + 32 + 1, EXACT);
    expect_type(kernel, "branch", 10, 10);

    set_kernel("", COUNTING_LOOP("10") "st.global.f32 [%out], 1.0;");
    kernel = measure(1, 1, 1);
    expect_number(kernel, "exposure", 64 * 43, EXACT);
    expect_type(kernel, "branch", 0, 10);
    expect_type(kernel, "integer", 0, 11);
}

#define LOW_8 "setp.lt.u32 %p, %t, 8; "
#define KEEP(reg) "st.global.f32 [%own], " reg "; "

Test(pvf, conditions_count_where_they_decide_something)
{
    /* A thread that skips a store must skip it, but its value goes nowhere. */
    set_kernel("", START OWN MAKE("%f1") LOW_8 "@!%p bra end;" KEEP("%f1") "end:");
    const json_t *kernel = measure(1, 32, 1);
    expect_type(kernel, "fp32", 8, 32);
    expect_type(kernel, "predicate", 32, 32);

    /* Only the 16 threads that later store %f1 care whether it was changed. */
    expect_ace(32,
               START OWN MAKE("%f1") LOW_8 "@%p bra join; add.f32 %f1, %f1, %f1; join:"
                                           "setp.lt.u32 %q, %t, 16; @%q " KEEP("%f1"),
               "branch", 16, 32);
    expect_ace(32, START OWN MAKE("%f1") LOW_8 "@%p mov.f32 %f1, 2.0;" KEEP("%f1"), "fp32", 32, 40);
    expect_ace(32, START OWN MAKE("%f1") LOW_8 "@%p mov.f32 %f1, 2.0;" KEEP("%f1"), "predicate", 32,
               32);
    expect_ace(32, START OWN MAKE("%f1") LOW_8 "@%p mov.f32 %f2, 2.0;" KEEP("%f1"), "predicate", 0,
               32);
    expect_ace(32, START OWN MAKE("%f1") LOW_8 "selp.f32 %f2, %f1, 0.0, %p;" KEEP("%f2"), "fp32",
               8 + 32, 64);
    expect_ace(32, START OWN LOW_8 "@%p ret;" KEEP("1.0"), "branch", 32, 32);
}

Test(pvf, addresses_count_for_stores_and_for_loads_that_are_used)
{
    const char *load = "ld.param.u64 %out, [buffer]; add.u64 %a, %out, 4; ld.global.f32 %f1, [%a];";
    expect_ace(1, load, "integer", 0, 1);
    expect_ace(1,
               "ld.param.u64 %out, [buffer]; add.u64 %a, %out, 4; ld.global.f32 %f1, [%a];"
               "st.global.f32 [%out], %f1;",
               "integer", 1, 1);
    expect_ace(1, "mov.u32 %r1, s; st.shared.f32 [%r1], 1.0;", "integer", 1, 1);
}

Test(pvf, values_are_followed_through_memory)
{
    /* Two warps each store a value a thread, and all read the last thread's. */
    expect_ace(64,
               START OWN MAKE("%f1") "mov.u32 %r1, s; mad.lo.u32 %r1, %t, 4, %r1;"
                                     "st.shared.f32 [%r1], %f1; bar.sync 0;"
                                     "cvta.shared.u64 %a, s; ld.f32 %f2, [%a+252];" KEEP("%f2"),
               "fp32", 1, 64);
    /* One byte of the second element comes back, in 8 threads. */
    expect_ace(32,
               START OWN MAKE("%f1") MAKE("%f2") "st.local.v2.f32 [l], {%f1, %f2};" LOW_8
                                                 "ld.local.u8 %r1, [l+5];"
                                                 "@%p st.global.u32 [%own], %r1;",
               "fp32", 8, 64);
    expect_ace(32, START OWN MAKE("%f1") MAKE("%f2") KEEP("%f1") KEEP("%f2"), "store", 32, 64);
    expect_ace(32, START OWN MAKE("%f1") KEEP("%f1") "ld.global.f32 %f2, [%own];" KEEP("%f2"),
               "store", 64, 64);
    expect_ace(1,
               START OWN MAKE("%f1")
                   KEEP("%f1") "cp.async.ca.shared.global [s], [%own], 4;"
                               "cp.async.wait_all; ld.shared.f32 %f2, [s];" KEEP("%f2"),
               "fp32", 1, 1);
    expect_ace(32, START MAKE("%f1") "red.global.add.f32 [%out], %f1;", "fp32", 32, 32);
    expect_ace(32, START MAKE("%f1") "red.shared.add.f32 [s], %f1;", "fp32", 0, 32);
    expect_ace(32, START MAKE("%f1") "atom.global.exch.b32 %r1, [%out], %f1;", "fp32", 1, 32);

    /* Of three blocks that write one word, only the last counts. */
    set_kernel("", START MAKE("%f1") "st.global.f32 [%out], %f1;");
    expect_type(measure(3, 1, 1), "fp32", 1, 3);
}

#define FOLD(distance) "shfl.sync.down.b32 %f2, %f1, " distance ", 31, -1; add.f32 %f1, %f1, %f2; "
#define FIRST_KEEPS(reg) "setp.eq.u32 %q, %t, 0; @%q st.global.b32 [%out], " reg "; "

Test(pvf, values_are_followed_between_lanes)
{
    /* Lane 0's sum needs 4 values, then 2 sums, then 1. */
    expect_ace(32, START MAKE("%f1") FOLD("2") FOLD("1") FIRST_KEEPS("%f1"), "fp32", 4 + 2 + 1, 96);
    /* Lane 0 takes lane 20's value, which is offered at another instruction. */
    expect_ace(32,
               START LOW_8 "@%p bra low; mov.f32 %f3, 2.0; add.f32 %f3, %f3, %f3;"
                           "shfl.sync.idx.b32 %f2, %f3, 20, 31, -1; bra join;"
                           "low: mov.f32 %f1, 1.0; shfl.sync.idx.b32 %f2, %f1, 20, 31, -1;"
                           "join:" FIRST_KEEPS("%f2"),
               "fp32", 2, (24 * 2) + 8);
    expect_ace(32, START LOW_8 "vote.sync.ballot.b32 %r1, %p, -1;" FIRST_KEEPS("%r1"), "predicate",
               64, 64);
    expect_ace(32, START LOW_8 "vote.sync.ballot.b32 %r1, %p, -1;" FIRST_KEEPS("%t"), "predicate",
               32, 64);
}

Test(pvf, values_are_followed_through_calls)
{
    set_kernel(".func (.param .b32 r) first(.param .b32 a, .param .b32 b) {"
               ".reg .f32 %x, %y; ld.param.f32 %x, [a]; ld.param.f32 %y, [b];"
               "add.f32 %y, %y, %x; st.param.f32 [r], %x; ret; }",
               START OWN MAKE("%f1") MAKE("%f2") "{ .param .b32 x; .param .b32 y; .param .b32 z;"
                                                 "st.param.f32 [x], %f1; st.param.f32 [y], %f2;"
                                                 "call (z), first, (x, y);"
                                                 "ld.param.f32 %f3, [z]; }" KEEP("%f3"));
    expect_type(measure(1, 32, 1), "fp32", 32, 96);

    /* ld, mov, call, add, ret, st, ret: one value of 32 bits or another is exposed at four. */
    set_kernel(".func (.reg .f32 %y) twice(.reg .f32 %x) { add.f32 %y, %x, %x; ret; }",
               "ld.param.u64 %out, [buffer]; mov.f32 %f1, 1.0; call (%f2), twice, (%f1);"
               "st.global.f32 [%out], %f2;");
    expect_number(measure(1, 1, 1), "exposure", (64 * 5) + (32 * 4), EXACT);

    set_kernel(".extern .func (.reg .b32 r) vprintf(.reg .b64 format, .reg .b64 values);"
               ".global .b8 format[3] = {37, 100, 0};",
               MAKE("%f1") MAKE("%f2") "st.local.f32 [l], %f1; cvta.local.u64 %a, l;"
                                       "cvta.global.u64 %own, format;"
                                       "call (%r1), vprintf, (%own, %a);");
    expect_type(measure(1, 1, 1), "fp32", 1, 2);
}

Test(pvf, a_large_launch_is_sampled_evenly_and_says_so)
{
    /* Every block computes, but only the last quarter of them stores. */
    set_kernel("", COUNTING_LOOP("250") "mov.u32 %t, %ctaid.x; setp.ge.u32 %q, %t, 3000;"
                                        "@%q red.global.add.f32 [%out], %f1;");
    const json_t *kernel = measure(4000, 1, 1);
    const json_int_t traced = count(json_object_get(kernel, "traced"), "blocks");
    cr_expect(traced > 100 && traced < 2000, "%d blocks", (int)traced);
    expect_number(type_row(kernel, "fp32"), "pvf", 0.25, 0.01);
    expect_number(type_row(kernel, "fp32"), "executed", 4000 * 251, EXACT);
    cr_expect(json_is_true(json_object_get(kernel, "sampled")));
    cr_expect_not_null(strstr(last->err, " of 4000 blocks, in 1 of 1 launches"), "%s", last->err);
}

Test(pvf, many_launches_are_sampled_and_add_up)
{
    set_kernel("", COUNTING_LOOP("10000") "st.global.f32 [%out], %f1;");
    const double one = rk_json_number_at(measure(1, 1, 1), "exposure");
    const json_t *kernel = measure(1, 1, 100);
    expect_number(kernel, "launches", 100, EXACT);
    expect_number(kernel, "exposure", 100 * one, 1e-3);
    cr_expect_lt(count(json_object_get(kernel, "traced"), "launches"), 25);
}

Test(pvf, a_block_too_long_to_trace_is_cut_and_what_is_live_counts)
{
    /* %out is not read before the cut. All but the predicate is exposed throughout. */
    set_kernel("", COUNTING_LOOP("300000") "st.global.f32 [%out], %f1;");
    const json_t *kernel = measure(1, 33, 1);
    expect_number(json_object_get(kernel, "traced"), "cut_blocks", 1, EXACT);
    expect_number(kernel, "register_pvf", 128.25 / 129, 1e-4);
    expect_number(type_row(kernel, "fp32"), "pvf", 1, EXACT);
    cr_expect_not_null(strstr(last->err, "only the start"), "%s", last->err);
}

Test(pvf, the_one_block_that_works_is_not_lost_among_idle_ones)
{
    set_kernel("", "mov.u32 %t, %ctaid.x; setp.ne.u32 %q, %t, 150; @%q ret;" COUNTING_LOOP(
                       "400000") "st.global.f32 [%out], %f1;");
    expect_number(type_row(measure(200, 1, 1), "fp32"), "pvf", 1, EXACT);
}

Test(pvf, it_agrees_with_a_campaign_and_is_part_of_its_report)
{
    /* Of three values a thread one is stored, and a random value in its place is an SDC. */
    set_kernel("", START OWN MAKE("%f1") MAKE("%f2") "add.f32 %f3, %f1, %f2;" KEEP("%f1"));
    const outcome *o = shell(INJECT "--group fp32 --model random --trials 100 " SUBJECT "1 32 1");
    cr_assert(o->status == 0 && strstr(o->out, "PVF, from a trace"), "%s%s", o->out, o->err);
    const json_t *rate = json_object_get(json_object_get(o->report, "rates"), "sdc");
    expect_type(item(json_object_get(o->report, "pvf"), "kernels", 0), "fp32", 32, 96);
    cr_expect(rk_json_number_at(rate, "low") < 1.0 / 3 &&
              rk_json_number_at(rate, "high") > 1.0 / 3);

    /* The extra run is of the plain program, whatever protects it in the campaign. */
    o = shell(INJECT "--scheme lmke --trials 1 " SUBJECT "1 32 1");
    const json_t *profile = json_object_get(o->report, "pvf");
    cr_expect(json_array_size(json_object_get(profile, "kernels")) == 1 &&
              count(item(profile, "kernels", 0), "launches") == 1);

    o = shell(INJECT "--trials 1 sh -c '[ -z \"$RK_EMULATE_PVF_DIRECTORY\" ] || PTX=; " SUBJECT
                     "1 1 1'");
    cr_expect(o->status == 0 && count(o->report, "trials") == 1 &&
                  strstr(o->out, "PVF cannot be measured: "),
              "%s%s", o->out, o->err);
}

Test(pvf, its_run_reads_the_same_input_as_the_campaign)
{
    set_kernel("", START OWN KEEP("1.0"));
    const outcome *o = shell("echo go >input; " INJECT "--trials 1 sh -c 'read -r word && " SUBJECT
                             "1 32 1' <input");
    cr_assert_eq(o->status, 0, "%s%s", o->out, o->err);
    cr_expect_eq(json_array_size(json_object_get(json_object_get(o->report, "pvf"), "kernels")), 1,
                 "%s", o->out);
}

Test(pvf, processes_add_up_and_the_program_keeps_its_status)
{
    set_kernel("", START OWN KEEP("1.0"));
    const outcome *o = shell(PVF "sh -c '" SUBJECT "1 32 2; " SUBJECT "2 32 1; exit 7'; "
                                 "echo status $?; ls");
    cr_expect_str_eq(o->out, "done\ndone\nstatus 7\n", "nothing may be left behind: %s", o->out);
    expect_number(item(o->report, "kernels", 0), "blocks", 4, EXACT);
    cr_expect_not_null(strstr(text(o->report, "incomplete"), "status 7"));
}

Test(pvf, a_run_that_measures_nothing_says_why_and_loses_no_file)
{
    set_kernel("", "trap;");
    const outcome *o = shell("echo '[1]' >.json; " PVF SUBJECT "1 1 1");
    cr_expect(o->status == 3 && json_is_array(o->report) && strstr(o->err, "cannot be measured"));
    o = shell(PVF "true");
    cr_expect(o->status == 1 && !o->report && strstr(o->err, "no kernel ran"), "%s", o->err);
    o = shell("\"$RK\" emulate --pvf=no/such echo started");
    cr_expect(o->status == 1 && !*o->out && strstr(o->err, "cannot write no/such"), "%s", o->err);
    cr_expect_eq(shell("\"$RK\" emulate --pvf")->status, 2);
}
