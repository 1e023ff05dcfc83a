/* The driver of `rk inject`, on an actor whose outcomes are known. */
#include "support.h"

#include "inject/estimate.h"
#include "inject/results.h"

#include <math.h>
#include <stdio.h>

Test(intervals, are_those_that_newcombe_gives)
{
    /* Statistics in Medicine 17 (1998), 857-872: the score method without continuity correction. */
    static const double cases[][4] = {{81, 263, 0.2553, 0.3662},
                                      {15, 148, 0.0624, 0.1605},
                                      {0, 20, 0, 0.1611},
                                      {1, 29, 0.0061, 0.1718}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const rk_rate got = rk_rate_of(cases[i][0] / cases[i][1], cases[i][1]);
        cr_expect_float_eq(got.low, cases[i][2], 5e-5);
        cr_expect_float_eq(got.high, cases[i][3], 5e-5);
    }
    cr_expect_eq(rk_rate_trials_for(0.5, 0.01), 9600);
}

Test(intervals, of_strata_follow_their_weights_and_admit_what_was_not_sampled)
{
    rk_estimate estimate = {0};
    rk_estimate_add(&estimate, 3, 30, 300);
    rk_estimate_add(&estimate, 1, 50, 100);
    const rk_rate pooled = rk_rate_of(0.2, 400);
    cr_expect_float_eq(rk_estimate_rate(&estimate).low, pooled.low, 1e-12);
    rk_estimate_add(&estimate, 4, 0, 0);
    cr_expect_float_eq(rk_estimate_rate(&estimate).low, pooled.low / 2, 1e-12);
    cr_expect_float_eq(rk_estimate_rate(&estimate).high, (1 + pooled.high) / 2, 1e-12);
}

/* The mean is a tenth of the heavy stratum's rate, and so is its error. */
Test(intervals, of_strata_are_wide_enough_when_one_holds_all_the_hits)
{
    rk_estimate estimate = {0};
    rk_estimate_add(&estimate, 100, 200, 400);
    for (int i = 0; i < 900; i++)
        rk_estimate_add(&estimate, 1, 0, 400);
    const rk_rate got = rk_estimate_rate(&estimate);
    cr_expect_float_eq(got.rate, 0.05, 1e-12);
    cr_expect_float_eq((got.high - got.low) / 2, 1.96 * 0.025 / 10, 1e-5);
}

/* The exact chance that a campaign for the threshold `aim` ends with a 95% interval at or below the
 * true `rate`, over all the ways in which its trials can fall. */
static double chance_of_understating(double rate, double aim)
{
    enum {
        MOST = 6400,
        MOST_HITS = 1000
    };
    double going_on[MOST_HITS] = {1};
    double chance = 0;
    for (unsigned trials = 1, look = RK_FIRST_LOOK; trials <= MOST; trials++) {
        for (unsigned hits = MOST_HITS; hits-- > 0;)
            going_on[hits] = (going_on[hits] * (1 - rate)) + (hits ? going_on[hits - 1] * rate : 0);
        if (trials < look)
            continue;
        for (unsigned hits = 0; hits < MOST_HITS && hits <= trials; hits++) {
            if (trials < MOST && !rk_rate_is_settled(hits, trials, aim))
                continue;
            chance += rk_rate_of((double)hits / trials, trials).high <= rate ? going_on[hits] : 0;
            going_on[hits] = 0;
        }
        look *= RK_LOOK_GROWTH;
    }
    return chance;
}

Test(intervals, stay_honest_though_a_campaign_looks_at_them_three_times)
{
    cr_expect_float_eq(chance_of_understating(0.05, 0.05), 0.0226, 0.0001);
    for (int permille = 5; permille <= 100; permille += 5)
        cr_expect_lt(chance_of_understating(permille / 1000.0, 0.05), 0.04, "%d", permille);
}

Test(sampling, follows_executed_instructions)
{
    const json_t *report = report_of("inject --trials 4000 actor");
    cr_expect_eq(count(report, "trials"), 4000);
    cr_expect_eq(count(report, "masked") + count(report, "sdc"), 4000);
    cr_expect_float_eq(number(row(report, "kernels", 1), "trials"), 400, 4 * 19);
    cr_expect_eq(rate(report, "sdc", "rate"), number(report, "sdc") / 4000);
    cr_expect_str_eq(text(report, "level"), "kernel");
}

Test(sampling, by_kernels_is_weighted_and_ranks_them)
{
    const json_t *report = report_of("inject --sampling kernels --trials 150 actor");
    const json_t *heavy = row(report, "kernels", 0);
    const json_t *light = row(report, "kernels", 1);
    cr_expect(count(heavy, "trials") == 150 && count(heavy, "sdc") == 30);
    cr_expect(count(heavy, "launches") == 2 && count(heavy, "instructions") == 900);
    cr_expect(count(light, "sdc") == 150 && count(light, "stray") == 50);
    cr_expect_float_eq(rate(report, "sdc", "rate"), (0.9 * 0.2) + 0.1, 1e-12);
    cr_expect_float_eq(rate(report, "escaped", "rate"), (0.9 * 0.2) + (0.1 * 2 / 3), 1e-12);
    cr_expect_float_eq(number(heavy, "sdc_share"), 0.18 / 0.28, 1e-12);
    cr_expect_str_eq(text(row(report, "kernels", 2), "not_injected"), "its own reason");

    cr_expect_eq(json_array_size(json_object_get(heavy, "lines")), 1);
    cr_expect(count(row(heavy, "lines", 0), "line") == 12 &&
              count(row(heavy, "lines", 0), "sdc") == 30);
    /* Only `light` is protected; its trial 3 strays, and so is not among the first. */
    cr_expect_eq(count(row(report, "escapes", 0), "trial"), 1);
    cr_expect_eq(count(row(report, "escapes", 1), "trial"), 5);
    cr_expect_str_eq(text(row(report, "escapes", 0), "part"), "vote");
}

Test(sampling, keeps_to_the_kernels_that_are_named)
{
    const json_t *report = report_of("VARY=1 inject --kernel 'hea*' --trials 50 actor");
    cr_expect_eq(json_array_size(json_object_get(report, "kernels")), 1);
    cr_expect_eq(count(report, "sdc"), 10);
    expect_refusal("inject --kernel hevy actor", 2, "matches 'hevy'");
}

Test(sampling, leaves_out_a_kernel_that_varies_and_says_so)
{
    const json_t *report = report_of("VARY=1 inject --trials 50 actor | grep 'in no rate: 2 of 3'");
    cr_expect(count(report, "trials") == 50 && count(report, "instructions") == 900);
    cr_expect_str_eq(text(row(report, "kernels", 1), "not_injected"), "its own reason");
}

Test(sampling, reports_no_rate_if_no_kernel_can_be_injected)
{
    const json_t *report = report_of(
        "inject --kernel closed --results r actor >out && inject --merge r >>out && "
        "grep 'No fault was injected' out && ! grep '[0-9][0-9]%' out | grep -v interval");
    cr_expect(count(report, "trials") == 0 && rate(report, "sdc", "high") == 1);
    cr_expect_str_eq(text(row(report, "kernels", 0), "not_injected"), "its own reason");
    expect_refusal("inject --kernel closed --only 3 actor", 1, "no such trial");
    expect_refusal("inject --kernel closed --thread-profile p actor", 1, "closed: its own reason");
}

Test(sampling, counts_the_faults_that_were_caught_while_their_kernel_ran)
{
    const json_t *report =
        report_of("WATCHED=1 inject --kernel heavy --trials 40 --results r actor && "
                  "inject --merge r | grep 'while the kernel ran: 10$'");
    cr_expect(count(report, "detected") == 20 && count(report, "detected_during") == 10);
}

Test(sampling, gives_up_the_trials_of_launches_that_a_run_does_not_make)
{
    const json_t *report = report_of("SHORT=1 inject --sampling kernels --trials 20 actor");
    cr_expect(count(report, "trials") > 0 && count(report, "unfired") >= 20);
    cr_expect_not_null(strstr(text(row(report, "kernels", 1), "not_injected"), "same launches"));
}

Test(sampling, never_counts_a_fault_that_did_not_fire)
{
    const json_t *report = report_of("MISFIRE=1 inject --trials 200 actor");
    cr_expect(count(report, "trials") == 200 && count(report, "misfires") > 0);
    cr_expect_eq(count(row(report, "kernels", 0), "trials"), 200);
    report = report_of("MISFIRE=1 inject --sampling kernels --trials 20 actor");
    cr_expect(count(report, "trials") == 20 && count(report, "unfired") == 20);
}

Test(sampling, stops_soon_after_the_margin_is_reached)
{
    const json_t *report = report_of("inject --margin 2% actor");
    const double half = (rate(report, "sdc", "high") - rate(report, "sdc", "low")) / 2;
    cr_expect(half <= 0.02 && half > 0.018, "%g", half);
    cr_expect_eq(count(report_of("inject --margin 0.02 --trials 300 actor"), "trials"), 300);
}

#define SETTLE "--sampling kernels --threshold "

/* The rate of `heavy` is 20%, and that of `light` 100%. */
Test(sampling, goes_on_where_a_rate_may_lie_on_either_side_of_the_threshold)
{
    static const struct {
        const char *commands;
        int trials;
    } cases[] = {{"inject " SETTLE "15% actor", 400},
                 {"inject " SETTLE "30% actor", 400},
                 {"inject " SETTLE "25% actor", 1600}, /* a 95% interval would have stopped it */
                 {"inject " SETTLE "0.2 actor", 6400},
                 {"inject " SETTLE "20% --trials 2000 actor", 2000},
                 {"MISFIRE=1 inject " SETTLE "25% actor", 1600}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const json_t *report = report_of(cases[i].commands);
        cr_expect_eq(count(row(report, "kernels", 0), "trials"), cases[i].trials, "case %zu", i);
        cr_expect_eq(count(report, "trials") + count(report, "unfired"), cases[i].trials + 400);
        cr_expect_float_eq(rate(row(report, "kernels", 0), "sdc", "rate"), 0.2, 1e-12);
    }
}

Test(workers, that_die_or_hang_are_booked_to_their_trial_and_replaced)
{
    const json_t *report = report_of("DIE_IN=6 HANG_IN=11 inject --timeout 0.5 --trials 30 actor");
    cr_expect(count(report, "trials") == 30 && count(report, "crash") == 1 &&
              count(report, "hang") == 1);
    cr_expect_str_eq(text(report_of("DIE_IN=6 inject --only 6 actor"), "outcome"), "crash");
    expect_same("inject --trials 30 actor", "DIE_AFTER_OTHERS=20 inject --trials 30 actor");
}

Test(workers, that_are_killed_from_outside_cost_no_trial)
{
    const json_t *alone =
        report_of("touch once; KILLED_IN=6 inject --only 6 actor && [ ! -e once ]");
    cr_expect_str_neq(text(alone, "outcome"), "crash");
    expect_refusal("ALWAYS_KILLED_IN=6 inject --trials 30 actor", 1, "died of signal 15");
}

#define KEPT "inject --trials 900 --results r actor"

Test(files, resume_after_a_kill_with_every_trial_once)
{
    expect_same("inject --trials 900 actor",
                "KILL_RK_IN=800 " KEPT "; [ $? = 137 ] && [ $(wc -l <r) -lt 902 ] && " KEPT
                " && [ $(wc -l <r) = 902 ]");
}

Test(files, resume_wherever_they_were_torn)
{
    expect_same("inject --trials 900 actor",
                KEPT " && mv r whole && for size in 0 9 300 $(head -1 whole | wc -c) 5000 "
                     "$(($(wc -c <whole) - 1)); do head -c $size whole >r && " KEPT
                     " && cmp r whole || exit 1; done");
}

Test(files, grow_with_more_trials_and_run_nothing_twice)
{
    expect_same("inject --trials 900 actor",
                "inject --trials 400 --results r actor && DIE_IN=5 " KEPT);
    expect_same("inject --trials 10 actor", KEPT " && inject --trials 10 --results r actor");
}

Test(files, give_the_report_of_a_threshold_whatever_they_held_before)
{
#define SETTLED "inject " SETTLE "25% --results r actor"
    expect_same(SETTLED, "KILL_RK_IN=2000 " SETTLED "; [ $? = 137 ] && " SETTLED);
    expect_same(SETTLED, "inject --sampling kernels --trials 2000 --results r actor && " SETTLED);
    expect_same(SETTLED, SETTLED " && inject --merge r");
}

Test(files, of_another_campaign_are_refused_and_left_alone)
{
    static const char *const cases[][2] = {
        {"inject --results r --seed 3 actor", "its seed is 0, but that of this command is 3"},
        {"inject --results r --scheme auto actor", "its scheme is null"},
        {"inject --results r --model zero actor", "its model is \"bit\""},
        {"inject --results r actor more", "command line"},
        {"inject --results r true", "program's hash"},
        {"inject --results r --shard 1/2 actor", "holds shard 0/1"},
        {"CHANGE=1 inject --results r actor", "have changed"},
        {"flock r \"$RK\" inject --results r actor", "another campaign is writing"},
        {"inject --results r --json ./r actor", "two purposes"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char commands[256];
        snprintf(commands, sizeof commands,
                 "inject --trials 5 --results r actor; cp r was; %s; s=$?; cmp r was && exit $s",
                 cases[i][0]);
        expect_refusal(commands, 2, cases[i][1]);
    }
    expect_refusal("printf notes >r; " KEPT "; s=$?; grep -q notes r && exit $s", 2,
                   "does not hold");
    expect_refusal(KEPT "; sed -i '1s/\"version\":1/\"version\":2/' r; " KEPT, 2, "has version 2");
    expect_refusal(KEPT "; sed -i '7s/,/;/' r; " KEPT, 2, "r:7 is damaged");
    expect_refusal(KEPT "; sed -i 7p r; " KEPT, 2, "is there twice");
}

Test(files, of_the_first_version_still_give_their_report)
{
    json_t *sample = json_load_file(SOURCE_ROOT "/tests/inject/report-1.json", 0, NULL);
    const json_t *report = report_of("inject --merge $SOURCE/tests/inject/results-1.jsonl");
    cr_assert_eq(count(sample, "trials"), 24);
    cr_expect_float_eq(rate(report, "masked", "low"), rate(sample, "masked", "low"), 1e-12);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(sample, key, value)
    {
        const json_t *now = json_object_get(report, key);
        const bool has_rates = strcmp(key, "rates") == 0 || strcmp(key, "kernels") == 0;
        cr_expect(has_rates ? now != NULL : json_equal(now, value), "%s has changed", key);
    }
    json_decref(sample);
}

#define SHARDS(options) \
    "for i in 0 1 2; do inject " options " --shard $i/3 --results r.$i actor || exit; done; "

Test(shards, merge_into_what_one_process_finds)
{
    expect_same("inject --trials 100 actor", SHARDS("--trials 100") "inject --merge r.2 r.0 r.1");
    expect_same("inject --margin 3% --sampling kernels actor",
                SHARDS("--margin 3% --sampling kernels") "\"$RK\" inject --merge r.* --json .json");
    expect_same("inject " SETTLE "25% --trials 2000 actor",
                SHARDS(SETTLE "25% --trials 2000") "inject --merge r.*");
    expect_same("inject --trials 2 actor", SHARDS("--trials 2") "inject --merge r.*");
}

Test(shards, must_all_be_there_once_and_finished)
{
#define TEN SHARDS("--trials 10")
    expect_refusal(TEN "inject --merge r.0 r.2", 2, "shard 1/3 is missing");
    expect_refusal(TEN "cp r.1 copy; inject --merge r.* copy", 2, "twice: in r.1 and in copy");
    expect_refusal(TEN "sed -i '$d' r.1; inject --merge r.*", 2, "r.1 is not finished");
    expect_refusal(TEN "inject --trials 20 --shard 1/3 --results r.1 actor; inject --merge r.*", 2,
                   "different --trials");
    expect_refusal(TEN "inject --trials 10 --seed 1 --shard 1/3 --results s actor; "
                       "inject --merge r.0 s r.2",
                   2, "its seed is 1");
}

Test(shards, come_from_a_slurm_array)
{
    expect_same("inject --trials 50 actor",
                "export SLURM_ARRAY_TASK_COUNT=3 SLURM_ARRAY_TASK_MIN=1 SLURM_ARRAY_TASK_MAX=5 "
                "SLURM_ARRAY_TASK_STEP=2 SLURM_PROCID=0 SLURM_NTASKS=8; for i in 1 3 5; do "
                "SLURM_ARRAY_TASK_ID=$i inject --trials 50 --results r actor; done; "
                "inject --merge r.0 r.1 r.2");
    expect_refusal("SLURM_ARRAY_TASK_COUNT=3 SLURM_ARRAY_TASK_MAX=7 SLURM_ARRAY_TASK_ID=1 "
                   "inject --results r actor",
                   2, "not evenly numbered");
}

Test(shards, come_from_mpirun)
{
    if (shell("command -v ompi_info")->status != 0)
        cr_skip_test("Open MPI is not installed");
    expect_same("inject --trials 50 actor",
                "OMPI_MCA_plm_rsh_agent=false OMPI_MCA_oob_tcp_if_include=lo "
                "HWLOC_COMPONENTS=-opencl,-cuda,-nvml,-gl mpirun --allow-run-as-root "
                "--oversubscribe --bind-to none -n 2 \"$RK\" inject --trials 50 --results r actor "
                "&& inject --merge r.0 r.1");
}

Test(summary, names_the_level_and_keeps_names_text)
{
    const outcome *o = shell(SETUP "inject --trials 40 actor");
    cr_expect(strstr(o->out, "kernel level") && strstr(o->out, "light<"), "%s", o->out);
    cr_expect_null(strchr(o->out, '\033'));
    cr_expect_str_empty(o->err, "a progress bar with no terminal: %s", o->err);
}

Test(summary, follows_a_progress_bar_on_a_terminal)
{
    if (shell("script -qec true /dev/null")->status != 0)
        cr_skip_test("script(1) cannot make a terminal");
    const outcome *o =
        shell(SETUP "HANG_IN=20 script -qec '\"$RK\" inject --timeout 0.2 --trials 40 "
                    "actor' /dev/null");
    cr_expect(strstr(o->out, "/40, ") && strstr(o->out, " left"), "%s", o->out);
}

Test(command_line, mistakes_are_explained)
{
    static const char *const cases[][2] = {
        {"inject", "no program to run"},
        {"inject --trails 5 actor", "did you mean '--trials'"},
        {"inject --trials 0 actor", "'0' is no whole number from 1 up"},
        {"inject --trials -5 actor", "'-5' is no whole number"},
        {"inject --trials 999999999 actor", "at most 100000000"},
        {"inject --margin 5 actor", "such as 0.01 or 1%"},
        {"inject --threshold 5 actor", "between 0 and 1, such as"},
        {"inject --threshold 5% --margin 1% actor", "not both"},
        {"inject --margin nan actor", "not 'nan'"},
        {"inject --model doubel-bit actor", "the nearest is 'double-bit'"},
        {"inject --model jump --group fp32 actor", "no group but all"},
        {"inject --scheme lmkess actor", "lmkes"},
        {"inject --policy absent actor", "absent"},
        {"inject --level warp actor", "kernel or program"},
        {"inject --shard 2/2 actor", "from 0 to N-1"},
        {"\"$RK\" inject --shard 1/2 actor", "needs --results"},
        {"inject --only 1 --results r actor", "takes no --results"},
        {"inject --merge --seed 1 r", "no --seed"},
        {"inject --merge absent", "cannot read absent"},
        {"inject --thread-profile p --scheme auto actor", "unprotected"},
        {"inject --results new --json ./new actor", "two purposes"},
        {"echo 1 >input; inject --json input actor ./input", "two purposes"},
        {"echo '* scheme=auto sample=2%' >p; inject --policy p actor", "p:1 samples by time"},
        {"RK_SAMPLE=2% inject actor", "RK_SAMPLE samples by time"},
        {"echo '* scheme=auto' | inject --policy /dev/stdin actor", "not a regular file"},
        {"inject ./absent", "cannot run ./absent"},
        {"cp $BUILD/tests/inject/actor here; inject here", "did you mean ./here"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        expect_refusal(cases[i][0], 2, cases[i][1]);
    expect_refusal("inject --json absent/report actor", 1, "cannot write absent/report");
    expect_refusal("inject true", 1, "launched no kernel");
    expect_refusal("inject sh -c 'echo no input; exit 3'", 1,
                   "status 3, after printing:\nno input");
}
