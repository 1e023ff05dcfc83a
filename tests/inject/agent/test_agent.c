/* The agent of rk inject: its census, its trials and their outcomes, at both levels. */
#include "fixture.h"

#include "emulator/control.h"

#include <stdlib.h>
#include <string.h>

enum {
    ACTIVE = 100, /* of the 128 threads in subject.cu's launches */
    TRIALS = 200,
};

static const setup plain = {.scenario = "check"};

static const rk_trial_message *first_with(const transcript *heard, rk_trial_outcome outcome)
{
    for (size_t i = 0; i < heard->trial_count; i++) {
        if (heard->trials[i].outcome == outcome && !heard->trials[i].stray)
            return &heard->trials[i];
    }
    cr_assert_fail("no trial had outcome %d", outcome);
    return heard->trials;
}

Test(census, counts_each_thread_and_leaves_the_result_right)
{
    const transcript *census = take_census(plain);
    const rk_thread_run *runs = census->runs;
    cr_assert(census->unit_count == 2 && census->launch_count == 2 && census->run_count == 2);
    cr_assert(runs[0].threads == ACTIVE && runs[1].threads == 128 - ACTIVE);
    cr_assert(runs[0].executed > runs[1].executed && runs[1].executed > 0);
    cr_assert_eq(census->units[1].instructions,
                 (runs[0].threads * runs[0].executed) + (runs[1].threads * runs[1].executed));
    cr_assert_eq(census->units[1].bytes, ACTIVE * sizeof(unsigned));
    cr_assert_eq(census->launches[1].profile, census->launches[0].profile);
}

Test(census, sees_the_same_scheme_whoever_asks_for_it)
{
    cr_assert_eq(setenv("RK_WAY", "copies", 1), 0); /* The replicas then have no fence. */
    const uint64_t alone = take_census(plain)->units[0].instructions;
    const transcript *imposed = take_census((setup){"check", .scheme = "auto"});
    const transcript *own = take_census((setup){"check", .own_scheme = "auto"});
    cr_assert_eq(own->units[0].identity, imposed->units[0].identity);

    uint64_t by_purpose[RK_PURPOSE_COUNT] = {0};
    for (size_t i = 0; i < own->units[0].launches; i++)
        by_purpose[own->launches[i].purpose] += own->launches[i].instructions;
    cr_assert_eq(by_purpose[RK_PURPOSE_REPLICA], 2 * alone);
    cr_assert(by_purpose[RK_PURPOSE_COPY] && by_purpose[RK_PURPOSE_COMPARE] &&
              by_purpose[RK_PURPOSE_GATE]);
    cr_assert_eq(by_purpose[RK_PURPOSE_VOTE], 0, "only a mismatch starts it");
}

Test(census, says_why_a_launch_cannot_be_injected)
{
    const transcript *census = take_census((setup){.scenario = "misfits"});
    cr_assert_eq(census->unit_count, 5);
    cr_expect_eq(census->units[0].state, RK_UNIT_VARIES);
    cr_expect(census->units[1].state == RK_UNIT_UNFIT && strstr(census->reasons[1], "pointers"));
    cr_expect(census->units[2].state == RK_UNIT_UNFIT &&
              strstr(census->reasons[2], "outside its buffers"));
    cr_expect_eq(census->units[3].state, RK_UNIT_READY);
}

Test(census, leaves_out_a_launch_whose_result_the_guards_would_change)
{
    const transcript *census = take_census((setup){.scenario = "blind"});
    cr_assert_eq(census->unit_count, 4);
    cr_expect(census->units[0].state == RK_UNIT_UNFIT && strstr(census->reasons[0], "depends on"),
              "%s", census->reasons[0]);
    cr_expect_eq(census->units[1].state, RK_UNIT_READY, "%s", census->reasons[1]);
}

Test(trials, of_a_plain_kernel_are_judged_on_its_output)
{
    const transcript *heard = run_trials(plain, take_census(plain), 1, RK_ANY, TRIALS);
    const unsigned *outcomes = heard->outcomes;
    cr_assert(outcomes[RK_TRIAL_MASKED] && heard->escapes && outcomes[RK_TRIAL_CRASH] &&
              outcomes[RK_TRIAL_HANG]);
    cr_assert(!outcomes[RK_TRIAL_DETECTED] && !outcomes[RK_TRIAL_CORRECTED]);

    /* A thread owns one element, and its arithmetic can spoil no other. */
    unsigned at_home = 0;
    for (size_t i = 0; i < TRIALS; i++) {
        const rk_trial_message *trial = &heard->trials[i];
        cr_assert(trial->nth < trial->executed && !trial->real);
        cr_assert_eq(trial->outcome == RK_TRIAL_SDC, trial->wrong_bytes || trial->stray);
        at_home +=
            trial->wrong_bytes == 1 && trial->wrong_offset / sizeof(unsigned) == trial->thread;
    }
    cr_assert_gt(at_home, 0);
}

Test(trials, are_judged_by_a_tolerance_that_the_program_declares)
{
    const setup exact = {"region", .own_scheme = "none"};
    const setup tolerant = {"tolerant", .own_scheme = "none"};
    const unsigned by_bits = run_trials(exact, take_census(exact), 0, RK_ANY, TRIALS)->escapes;
    const unsigned loosely =
        run_trials(tolerant, take_census(tolerant), 0, RK_ANY, TRIALS)->escapes;
    cr_assert(loosely > 0 && loosely < by_bits, "%u and %u", loosely, by_bits);
}

Test(trials, do_not_depend_on_those_before_them)
{
    const setup how = {"check", .scheme = "lmke"};
    const transcript *census = take_census(how);
    enum {
        COUNT = 40
    };
    const transcript *forwards = run_trials(how, census, 1, RK_ANY, COUNT);
    rk_order orders[COUNT + 1] = {order_for(census, COUNT, 0, RK_ANY)};
    for (size_t i = 0; i < COUNT; i++)
        orders[COUNT - i] = order_for(census, i, 1, RK_ANY);
    const transcript *backwards = carry_out(how, RK_TASK_TRIALS, orders, COUNT + 1);
    for (size_t i = 0; i < COUNT; i++) {
        const rk_trial_message *a = &forwards->trials[i];
        const rk_trial_message *b = &backwards->trials[COUNT - i];
        /* The seal's first block erases the findings while the others read them, in any order. */
        const bool races = a->purpose == RK_PURPOSE_SEAL;
        cr_assert(a->launch == b->launch && a->thread == b->thread &&
                      a->instruction == b->instruction && (races || a->outcome == b->outcome) &&
                      a->wrong_bytes == b->wrong_bytes,
                  "trial %zu", i);
    }
}

Test(trials, can_be_kept_to_one_group_of_threads)
{
    const transcript *census = take_census(plain);
    rk_order orders[20];
    for (size_t i = 0; i < 20; i++) {
        orders[i] = order_for(census, i, 0, RK_ANY);
        orders[i].executed = census->runs[1].executed;
    }
    const transcript *heard = carry_out(plain, RK_TASK_TRIALS, orders, 20);
    cr_assert_eq(heard->trial_count, 20);
    for (size_t i = 0; i < 20; i++)
        cr_assert_geq(heard->trials[i].thread, ACTIVE);
}

Test(trials, are_refused_if_the_program_launches_something_else)
{
    const rk_order order =
        order_for(take_census((setup){"region", .own_scheme = "auto"}), 0, 0, RK_ANY);
    const transcript *heard = carry_out(plain, RK_TASK_TRIALS, &order, 1);
    cr_assert(heard->trial_count == 0 && strstr(heard->failure, "same order"), "%s",
              heard->failure);
}

Test(trials, predict_crashes_that_really_happen)
{
    const transcript *census = take_census(plain);
    const transcript *guarded = run_trials(plain, census, 0, RK_ANY, TRIALS);
    const rk_order orders[] = {
        order_for(census, first_with(guarded, RK_TRIAL_SDC)->trial, 0, RK_ANY),
        order_for(census, first_with(guarded, RK_TRIAL_CRASH)->trial, 0, RK_ANY)};
    const transcript *real =
        carry_out((setup){"check", .unguarded = true}, RK_TASK_TRIALS, orders, 2);
    cr_assert_eq(real->trial_count, 2);
    cr_assert_eq(real->trials[0].outcome, RK_TRIAL_SDC);
    cr_assert(real->trials[1].outcome == RK_TRIAL_CRASH && real->trials[1].real);
}

Test(schemes, correct_or_detect_what_is_silent_without_them)
{
    const struct {
        setup how;
        rk_purpose struck;
        rk_trial_outcome usual;
    } cases[] = {
        {{"check", .scheme = "auto"}, RK_PURPOSE_REPLICA, RK_TRIAL_CORRECTED},
        {{"check", .scheme = "lxbske"}, RK_PURPOSE_FUSED, RK_TRIAL_CORRECTED},
        {{"region", .own_scheme = "smke"}, RK_PURPOSE_REPLICA, RK_TRIAL_CORRECTED},
        {{"check", .own_scheme = "detect"}, RK_PURPOSE_REPLICA, RK_TRIAL_DETECTED},
        {{"check", .scheme = "instruction"}, RK_PURPOSE_REPLICA, RK_TRIAL_DETECTED},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const transcript *census = take_census(cases[i].how);
        const transcript *heard =
            run_trials(cases[i].how, census, 0, launch_for(census, cases[i].struck), 30);
        cr_expect(heard->outcomes[cases[i].usual] >= 5 && heard->escapes == 0, "case %zu", i);
    }
}

Test(schemes, that_call_a_wrong_output_clean_get_an_sdc)
{
    if (!rk_emulator_find())
        cr_skip_test("only the emulator can put all replicas on one SM");
    cr_assert_eq(setenv("RK_EMULATE_SMS", "1", 1), 0);
    const setup how = {"check", .scheme = "lmke", .model = RK_INJECT_SM};
    const transcript *census = take_census(how);
    const transcript *heard =
        run_trials(how, census, 0, launch_for(census, RK_PURPOSE_REPLICA), 60);
    const rk_trial_message *escape = first_with(heard, RK_TRIAL_SDC);
    cr_assert(escape->claim == RK_CLAIM_CLEAN && escape->wrong_bytes && escape->sm == 0);
}

static rk_trial_outcome at_program_level(setup how, rk_trial_outcome at_kernel_level)
{
    const transcript *census = take_census(how);
    const uint32_t launch = launch_for(census, RK_PURPOSE_REPLICA);
    const uint64_t trial =
        first_with(run_trials(how, census, 0, launch, 30), at_kernel_level)->trial;
    const rk_order order = order_for(census, trial, 0, launch);
    const transcript *control = carry_out(how, RK_TASK_PROGRAM, NULL, 0);
    const transcript *struck = carry_out(how, RK_TASK_PROGRAM, &order, 1);
    cr_assert(control->status == 0 && control->output.bytes == ACTIVE * sizeof(unsigned));
    cr_assert_eq(struck->trial_count, 1, "%s", struck->failure);
    return rk_program_outcome(&control->output, &struck->output, struck->status == 0);
}

Test(programs, are_judged_on_what_they_copy_back_and_how_they_end)
{
    cr_expect_eq(at_program_level((setup){.scenario = "trusting"}, RK_TRIAL_SDC), RK_TRIAL_SDC);
    cr_expect_eq(at_program_level((setup){.scenario = "discard"}, RK_TRIAL_SDC), RK_TRIAL_MASKED);
    cr_expect_eq(at_program_level(plain, RK_TRIAL_SDC), RK_TRIAL_CRASH, "it gives up");
}

Test(programs, hear_the_verdict_on_the_run_that_was_struck)
{
    const setup corrects = {"check", .own_scheme = "auto"};
    const setup detects = {"trusting", .own_scheme = "detect"};
    cr_expect_eq(at_program_level(corrects, RK_TRIAL_CORRECTED), RK_TRIAL_CORRECTED);
    cr_expect_eq(at_program_level(detects, RK_TRIAL_DETECTED), RK_TRIAL_DETECTED);
}
