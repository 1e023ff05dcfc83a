/* `rk inject` and rk-coverage on the applications. */
#include "support.h"

#include "profile/profile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GEMM " -- $app gemm --size 6 --no-check"

Test(programs, have_sdcs_that_a_scheme_removes)
{
    const json_t *report = report_of("inject --trials 60 --group fp32" GEMM);
    cr_expect(count(report, "sdc") > 30 && count(report, "corrected") == 0);
    report = report_of("inject --trials 20 --group fp32 --scheme LMKE" GEMM);
    cr_expect(count(report, "sdc") == 0 && count(report, "corrected") > 10);
    cr_expect_str_eq(text(report, "scheme"), "lmke");
}

/* The element that Fdtd2d updates is loaded from its output, and its last test follows its store.
 */
Test(programs, that_update_in_place_are_corrected_whatever_load_or_test_is_struck)
{
    static const char *const groups[] = {"load", "predicate"};
    for (size_t i = 0; i < 2; i++) {
        char commands[160];
        for (int guarded = 0; guarded < 2; guarded++) {
            snprintf(commands, sizeof commands,
                     "inject --trials 200 --group %s --scheme %s --kernel '*step3*' -- $app "
                     "fdtd2d --size 32 --no-check",
                     groups[i], guarded ? "instruction+rerun" : "none");
            const json_t *report = report_of(commands);
            cr_expect_eq(count(report, "detected"), 0, "%s", commands);
            cr_expect(guarded ? count(report, "sdc") == 0 && count(report, "corrected") > 50
                              : count(report, "sdc") > 50,
                      "%s", commands);
        }
    }
}

/* Each store of this kernel is tested against two buffers, and each thread makes 33 of them. Faults
 * in the gate, which is much of so small a launch, may raise alarms. */
Test(programs, raise_no_alarm_for_a_fault_in_the_tests_of_their_stores)
{
    const json_t *report = report_of(
        "inject --trials 300 --group predicate --scheme instruction+rerun --results r --kernel "
        "'*kernel3*' -- $app gramschmidt --size 32 --no-check && grep -q 'masked.*setp.ge.and.u64' "
        "r "
        "&& ! grep 'detected.*replica' r >&2");
    cr_expect_gt(count(report, "corrected"), 30);
}

/* In the copy of a tiny buffer, a wrong test would send almost any thread's store past its end. */
Test(programs, get_no_stray_store_from_a_fault_in_the_librarys_copy)
{
    const json_t *report = report_of("inject --trials 300 --group predicate --scheme lmke" GEMM);
    bool struck = false;
    for (size_t i = 0; i < json_array_size(json_object_get(report, "parts")); i++) {
        const json_t *part = row(report, "parts", i);
        if (strcmp(text(part, "part"), "copy") == 0) {
            struck = count(part, "trials") > 30;
            cr_expect_eq(count(part, "sdc"), 0);
        }
    }
    cr_expect(struck);
}

Test(programs, are_protected_as_a_policy_says)
{
    const json_t *report = report_of(
        "printf 'bicg_kernel1 scheme=lmke\\n* scheme=none\\n' >p; inject --policy p --sampling "
        "kernels --group fp32 --trials 15 -- $app bicg --size 6 --no-check");
    const json_t *plain = row(report, "kernels", 0);
    const json_t *guarded = row(report, "kernels", 1);
    cr_expect_str_eq(text(guarded, "name"), "app::bicg_kernel1");
    cr_expect(count(guarded, "sdc") == 0 && count(guarded, "corrected") > 7);
    cr_expect(count(plain, "sdc") > 7 && count(plain, "corrected") == 0);
}

Test(programs, are_told_of_a_rule_that_matches_no_kernel)
{
    const outcome *o = shell(SETUP "printf 'gemm* scheme=none\\ngmem scheme=lmke\\n' >p; "
                                   "inject --policy p --trials 2" GEMM);
    cr_expect_eq(o->status, 0, "%s", o->err);
    cr_expect_not_null(strstr(o->err, "p, line 2: 'gmem' matched no kernel"), "%s", o->err);
    cr_expect_null(strstr(o->err, "line 1"), "%s", o->err);
}

#define FDTD " -- $app fdtd2d --size 8 --no-check"

Test(programs, wait_for_their_turn_and_are_not_blamed_for_it)
{
    const json_t *report = report_of(
        "exec 9>turn; flock 9; inject --lock turn --trials 40 --timeout 1 --results r" FDTD " & "
        "until [ -s r ]; do sleep 0.05; done; sleep 1.5; early=$(wc -l <r); flock -u 9; "
        "wait $! && [ $early = 2 ]");
    cr_expect(count(report, "trials") == 40 && count(report, "hang") == 0);
}

/* The 14 launches of 3DConv execute equally many instructions. */
Test(programs, are_struck_in_fewer_launches_of_the_same_weight_when_thinned)
{
#define PLANES " --trials 200 --results r -- $app 3dconv --size 16 --no-check"
#define TARGETS(n) " && [ $(grep -o '\"target\":[0-9]*' r | sort -u | wc -l) = " #n " ]"
    const json_int_t whole = count(report_of("inject" PLANES TARGETS(14)), "instructions");
    cr_expect_eq(count(report_of("inject --thin" PLANES TARGETS(7)), "instructions"), whole);
    expect_refusal("inject" PLANES " && inject --thin" PLANES, 2, "--thin");
}

/* Its kernels are too short for a register to live through 32 instructions. */
Test(programs, with_nothing_to_check_are_reported_as_not_protected)
{
    const json_t *report = report_of("inject --trials 2 --scheme register" FDTD);
    cr_expect_str_eq(text(row(report, "kernels", 0), "not_protected"),
                     "the scheme finds nothing to check in it");
    report = report_of("inject --trials 2 --scheme register:4" FDTD);
    cr_expect(json_is_null(json_object_get(row(report, "kernels", 0), "not_protected")));

    const outcome *o = shell(SETUP "\"$RK\" run --json .json --scheme register" FDTD);
    cr_assert(o->status != 0 && strstr(o->err, "nothing was checked"), "%s", o->err);
    report = o->report;
    cr_expect(count(report, "checked") == 0 && count(report, "skipped") > 0);
    const json_t *skip = row(row(report, "kernels", 0), "skips", 0);
    cr_expect_str_eq(text(skip, "reason"), "no-checks");
    cr_expect_eq(count(skip, "launches"), count(row(report, "kernels", 0), "launches"));
}

Test(programs, give_the_same_result_in_shards_and_alone)
{
    expect_same("inject --trials 60" GEMM, "for i in 0 1; do inject --trials 60 --shard $i/2 "
                                           "--results r.$i" GEMM "; done; inject --merge r.*");
}

Test(programs, show_in_one_trial_what_the_campaign_stored)
{
    json_t *stored = json_incref(
        report_of("inject --trials 40 --results r" GEMM " && grep '\"wrong\"' r | tail -1 >.json"));
    char commands[128];
    snprintf(commands, sizeof commands, "inject --only %lld" GEMM " | grep 'Outcome *sdc'",
             (long long)count(stored, "trial"));
    const json_t *alone = report_of(commands);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(stored, key, value)
        cr_expect(json_equal(value, json_object_get(alone, key)), "%s differs", key);
    json_decref(stored);
}

Test(programs, are_judged_on_what_they_copy_back_and_how_they_end)
{
#define ZEROS "inject --level program --trials 4 --model zero --group fp32"
    const json_t *report = report_of(ZEROS GEMM);
    const json_int_t sdcs = count(report, "sdc");
    cr_expect_str_eq(text(report, "level"), "program");
    cr_expect_gt(sdcs, 0);
    /* With its own check it notices, and fails. */
    report = report_of(ZEROS " -- $app gemm --size 6");
    cr_expect(count(report, "crash") == sdcs && count(report, "sdc") == 0);
    expect_refusal(ZEROS " -- sh -c \"echo >>runs; $app gemm --size 6 --seed \\$(wc -l <runs)\"", 1,
                   "the controls differ");
}

Test(programs, are_left_with_the_files_of_a_run_with_no_fault)
{
    const json_t *report =
        report_of("$app gemm --size 6 --no-check >right && inject --level program --trials 3 "
                  "--model random --group fp32 -- sh -c \"$app gemm --size 6 --no-check >last; "
                  "cmp -s right last || echo >>wrong\" && test -s wrong && cmp right last >&2");
    cr_expect_eq(count(report, "sdc"), 3, "the last trial must do harm");
}

Test(programs, keep_their_report_if_the_closing_run_fails)
{
    const json_t *report =
        report_of("$app gemm --size 6 --no-check >right && { inject --level program --trials 3 "
                  "--model random --group fp32 -- sh -c \"$app gemm --size 6 --no-check >last; "
                  "if cmp -s right last; then test ! -e wrong; else echo >>wrong; fi\" 2>said; "
                  "test $? = 1; } && grep -q 'may still hold' said");
    cr_expect_eq(count(report, "sdc"), 3);
}

/* Of the 256 threads of the block, 36 compute and the others return at once. */
Test(programs, have_their_threads_profiled_by_group)
{
    char path[] = "/tmp/rk-test-profile-XXXXXX";
    char commands[192];
    cr_assert_eq(close(mkstemp(path)), 0);
    snprintf(commands, sizeof commands,
             "inject --thread-profile %s --trials 90" GEMM " | grep 'not weighted'", path);
    const json_t *shape = row(row(report_of(commands), "kernels", 0), "threads", 0);
    const json_t *busy = row(shape, "groups", 0);
    const json_t *idle = row(shape, "groups", 1);
    cr_expect(count(busy, "threads") == 36 && count(idle, "threads") == 220);
    cr_expect(count(busy, "trials") == 90 && count(idle, "trials") == 90);
    cr_expect_gt(rate(busy, "sdc", "low"), rate(idle, "sdc", "high"));
    cr_expect_eq(json_array_size(json_object_get(shape, "map")), 12);

    rk_thread_profile profile = {0};
    cr_assert_eq(rk_thread_profile_read(path, &profile), RK_OK, "%s", rk_last_error());
    const rk_thread_group *group =
        rk_thread_group_find(&profile.kernels.items[0], (uint32_t)count(busy, "executed"));
    cr_expect(group && group->trials == 90 && (json_int_t)group->sdc == count(busy, "sdc"));
    rk_thread_profile_free(&profile);
    cr_expect_eq(unlink(path), 0);
}

#define COVERAGE "$BUILD/bench/rk-coverage"

Test(coverage, resumes_and_keeps_a_short_run_out_of_the_page)
{
#define RUN_OF(size) \
    COVERAGE " --jobs 1 --size " size " --trials 2 d partial-none reduced-none-fp64"
#define RUN RUN_OF("4")
    const outcome *o = shell(RUN " --stop-after 0; [ $? = 3 ] && " RUN " >again && "
                                 "[ $(grep -c ' trials, ' again) = 1 ] && ls d/*.json");
    cr_expect(o->status == 0 && strstr(o->out, "d/partial-none.json"), "%s%s", o->out, o->err);
    expect_refusal(RUN " && " RUN_OF("5"), 1, "another --size");
    expect_refusal(RUN " && " COVERAGE " --tables d --page absent.md", 1, "only a run on a GPU");
    expect_refusal(COVERAGE " d transients", 2, "no part or campaign 'transients'");
}

/* The scheme doubles the instructions, and a quarter as many of its trials are SDCs. */
Test(coverage, counts_the_sdcs_that_a_scheme_removes_by_their_number)
{
    const outcome *o = shell(
        "report() { printf '{\"format\": \"rk-inject\", \"version\": 1, \"device\": \"A|B\", "
        "\"setup\": {\"size\": 64, \"trials\": 9999, \"emulated\": false}, \"kernels\": "
        "[{\"name\": "
        "\"app::gemm_kernel\", \"instructions\": %%s, \"trials\": 100, \"sdc\": %%s}]}' $2 $3 "
        ">d/$1.json; }; mkdir d; for c in $(" COVERAGE " --help | grep '^  [a-z]'); do case $c in "
        "*-none*) report $c 10 40;; *) report $c 20 10;; esac; done; cp $SOURCE/docs/results.md . "
        "&& " COVERAGE " --tables d --page results.md && "
        "grep -e '^| signature ' -e '^| permanent-lane ' -e '^A.|B' results.md");
    cr_expect(strstr(o->out, " 40.0 (30.9–49.8) ") && strstr(o->out, " 50.0 (-12.7 to 77.8) ") &&
                  strstr(o->out, " 50.00 (-12.71 to 77.82) ") && strstr(o->out, "A\\|B"),
              "%s%s", o->out, o->err);
}
