/* The rulings on tallies that only faults in the library's own work can leave. */
#include "kernels/judge.h"

#include <criterion/criterion.h>

enum {
    RUN_PROOF = 6,
    MOVE_PROOF = 3,
    RIGHT = 100,
    WRONG = 101
};

static const rk_terms in_place = {.shadow = {RUN_PROOF, MOVE_PROOF, .rounds = RK_SHADOW_ROUNDS,
                                             .saves = 1, .corrects = 1, .bounded = 1}};

static rk_shadow_tally tally(rk_shadow_act act, uint64_t primary)
{
    const uint32_t proof = act == RK_ACT_RUN ? RUN_PROOF : MOVE_PROOF;
    return (rk_shadow_tally){{primary, RIGHT}, {proof, proof}, .flags = rk_shadow_mark(act)};
}

/* The same for the first round's run. */
static rk_shadow_tally first_run(uint64_t primary)
{
    rk_shadow_tally run = tally(RK_ACT_RUN, primary);
    run.flags |= RK_SHADOW_OPENED;
    return run;
}

static const rk_shadow_tally not_run = {.flags = RK_SHADOW_OPENED};

/* The first round's primary is wrong, and the second round puts that right. */
static rk_findings corrected(void)
{
    rk_findings found = {.started_ns = 1};
    found.shadow =
        (rk_shadow_sums){.moves = {tally(RK_ACT_SAVE, RIGHT), tally(RK_ACT_RESTORE, RIGHT)},
                         .runs = {first_run(WRONG), tally(RK_ACT_RUN, RIGHT)}};
    return found;
}

static rk_outcome outcome_of(const rk_findings *found)
{
    return rk_judge(found, &in_place).outcome;
}

Test(rounds, erased_findings_prove_nothing_and_start_nothing)
{
    /* If a fault has spared a part, a rerun must not take the result for the input. */
    const rk_findings erased[] = {
        {.started_ns = 0}, {.started_ns = 1}, {.shadow.moves = {tally(RK_ACT_SAVE, RIGHT)}}};
    for (size_t i = 0; i < sizeof erased / sizeof *erased; i++) {
        cr_assert_eq(outcome_of(&erased[i]), RK_OUTCOME_UNPROVEN);
        for (rk_shadow_act act = RK_ACT_SAVE; act <= RK_ACT_DIGEST; act++)
            cr_assert_not(rk_shadow_is_due(&erased[i], &in_place.shadow, 1, act));
    }
}

Test(rounds, equal_sums_are_not_clean_unless_both_roles_ran_whole)
{
    rk_findings found = {.started_ns = 1};
    found.shadow.moves[0] = tally(RK_ACT_SAVE, RIGHT);
    for (int role = 0; role < RK_ROLES; role++) {
        found.shadow.runs[0] = first_run(RIGHT);
        cr_assert_eq(outcome_of(&found), RK_OUTCOME_CLEAN);
        found.shadow.runs[0].ran[role]--;
        cr_assert_eq(outcome_of(&found), RK_OUTCOME_UNCORRECTED);
        cr_assert(rk_needs_third_run(&found, &in_place));
    }
}

Test(rounds, a_first_round_that_agrees_is_not_clean_if_anything_else_has_happened)
{
    const rk_findings clean = {
        .shadow = {.moves = {tally(RK_ACT_SAVE, RIGHT)}, .runs = {first_run(RIGHT)}},
        .started_ns = 1};
    cr_assert_eq(outcome_of(&clean), RK_OUTCOME_CLEAN);
    cr_assert_not(rk_shadow_rule(&clean, &in_place.shadow).shared);

    rk_findings found = clean;
    rk_shadow_sums *sums = &found.shadow;
    rk_shadow_tally *later[] = {&sums->moves[1], &sums->moves[2],   &sums->runs[1],
                                &sums->runs[2],  &sums->results[0], &sums->results[1]};
    for (size_t i = 0; i < sizeof later / sizeof *later; i++) {
        later[i]->ran[RK_ROLE_PRIMARY] = 1;
        cr_assert_eq(outcome_of(&found), RK_OUTCOME_UNCORRECTED, "launch %zu ran out of turn", i);
        found = clean;
    }
    sums->runs[0].flags |= RK_SHADOW_WEIGHED;
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_CLEAN);
    sums->runs[0].places = 1;
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_UNCORRECTED, "an atomic went wrong");
    found = clean;
    sums->moves[0].flags |= RK_SHADOW_SHARED;
    cr_assert(rk_shadow_rule(&found, &in_place.shadow).shared);

    rk_shadow_terms other = in_place.shadow;
    other.bounded = 0;
    sums->runs[0].flags |= RK_SHADOW_STRAYED;
    cr_assert_eq(rk_shadow_rule(&found, &other).outcome, RK_OUTCOME_OVERRUN);
    found = clean;
    other.saves = 0;
    sums->moves[0] = tally(RK_ACT_RESTORE, RIGHT);
    cr_assert_eq(rk_shadow_rule(&found, &other).outcome, RK_OUTCOME_UNCORRECTED);
}

Test(rounds, roles_that_agree_excuse_a_stray_store_only_if_their_sms_differ)
{
    rk_findings found = {
        .shadow = {.moves = {tally(RK_ACT_SAVE, RIGHT)}, .runs = {first_run(RIGHT)}},
        .started_ns = 1};
    found.shadow.runs[0].flags |= RK_SHADOW_STRAYED;
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_CLEAN, "it was the test that erred");
    found.shadow.runs[0].flags |= RK_SHADOW_SHARED;
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_UNCORRECTED);
}

Test(rounds, work_waits_for_a_checkpoint_that_agreed)
{
    rk_findings found = {.shadow.runs = {not_run}, .started_ns = 1};
    found.shadow.moves[0] = tally(RK_ACT_SAVE, WRONG);
    cr_assert_not(rk_shadow_is_due(&found, &in_place.shadow, 0, RK_ACT_RUN));
    cr_assert_not(rk_shadow_is_due(&found, &in_place.shadow, 1, RK_ACT_RESTORE));
    cr_assert(rk_shadow_is_due(&found, &in_place.shadow, 1, RK_ACT_SAVE));
    found.shadow.moves[1] = tally(RK_ACT_SAVE, RIGHT);
    cr_assert(rk_shadow_is_due(&found, &in_place.shadow, 1, RK_ACT_RUN));
    found.shadow.runs[1] = tally(RK_ACT_RUN, RIGHT);
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_CORRECTED);
}

Test(rounds, reruns_that_leave_the_same_memory_vouch_only_if_both_shadows_differ)
{
    rk_findings found = corrected();
    rk_shadow_sums *sums = &found.shadow;
    sums->moves[2] = sums->moves[1];
    sums->runs[1] = sums->runs[2] = tally(RK_ACT_RUN, WRONG);
    sums->results[0] = tally(RK_ACT_DIGEST, 0);
    sums->results[0].ran[RK_ROLE_PRIMARY] = 0;
    sums->results[1] = sums->results[0];
    sums->runs[1].flags |= RK_SHADOW_SHARED;
    const rk_shadow_ruling ruling = rk_shadow_rule(&found, &in_place.shadow);
    cr_assert(ruling.outcome == RK_OUTCOME_CLEAN && ruling.unfit && ruling.shared);

    sums->results[1].sums[RK_ROLE_SHADOW] = WRONG;
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_UNCORRECTED, "they left different memory");
    sums->results[1] = sums->results[0];
    sums->runs[2].flags |= RK_SHADOW_UNEQUAL;
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_UNCORRECTED, "a cell of memory may be stuck");
    sums->runs[2] = tally(RK_ACT_RUN, WRONG);
    sums->runs[1].sums[RK_ROLE_SHADOW] = WRONG;
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_UNCORRECTED, "one SM may have made all of it");
}

Test(rounds, reruns_whose_results_were_not_digested_vouch_for_nothing)
{
    rk_shadow_terms apart = in_place.shadow;
    apart.saves = apart.move_proof = 0;
    rk_findings found = {.started_ns = 1};
    found.shadow = (rk_shadow_sums){
        .runs = {first_run(WRONG), tally(RK_ACT_RUN, WRONG), tally(RK_ACT_RUN, WRONG)}};
    cr_assert_eq(rk_shadow_rule(&found, &apart).outcome, RK_OUTCOME_UNCORRECTED);
}

Test(rounds, a_list_blames_only_if_it_is_whole_and_most_of_its_mismatches_have_one_sm)
{
    const rk_shadow_terms *terms = &in_place.shadow;
    rk_shadow_tally run = first_run(WRONG);
    rk_shadow_charges charges = {.chunks = 4, .seats = {4, 2, 1, 1}};
    cr_assert(rk_shadow_is_blamed(&run, terms, &charges, 0));
    cr_assert_not(rk_shadow_is_blamed(&run, terms, &charges, 1));
    cr_assert_not(rk_shadow_is_blamed(&run, terms, &(rk_shadow_charges){0}, 0));
    charges.garbled = 1;
    cr_assert_not(rk_shadow_is_blamed(&run, terms, &charges, 0));
    charges.garbled = 0;
    run.ran[RK_ROLE_SHADOW]--;
    cr_assert_not(rk_shadow_is_blamed(&run, terms, &charges, 0), "an entry is an earlier launch's");
}

Test(rounds, a_rerun_that_agrees_corrects_only_if_all_before_it_was_undone)
{
    rk_findings found = corrected();
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_CORRECTED);
    cr_assert_eq(rk_judge(&found, &in_place).outvoted, RK_ROLE_PRIMARY);

    found.shadow.moves[1] = tally(RK_ACT_SAVE, RIGHT);
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_UNCORRECTED, "it saved in place of restoring");
    found = corrected();
    found.shadow.moves[0] = tally(RK_ACT_SAVE, WRONG);
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_UNCORRECTED, "it restored a bad checkpoint");
    found = corrected();
    found.shadow.runs[0].flags |= RK_SHADOW_STRAYED;
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_UNCORRECTED, "a store left the buffers");
    found = corrected();
    found.shadow.runs[0].flags |= RK_SHADOW_LOST;
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_UNCORRECTED, "a store did not arrive");
    found = corrected();
    found.shadow.runs[1].flags |= RK_SHADOW_SHARED;
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_UNCORRECTED, "one SM agreed with itself");
    found = corrected();
    found.shadow.moves[2] = tally(RK_ACT_RESTORE, RIGHT);
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_UNCORRECTED, "the result was undone again");
}

/* A faulty SM that has both roles of a save agrees with itself on a wrong checkpoint. */
Test(rounds, a_checkpoint_that_one_sm_saved_corrects_no_mismatch_between_sms)
{
    rk_findings found = corrected();
    rk_shadow_sums *sums = &found.shadow;
    sums->moves[0].flags |= RK_SHADOW_SHARED;
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_UNCORRECTED);
    sums->runs[0].flags |= RK_SHADOW_SHARED;
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_CORRECTED, "no second SM has had a say");

    *sums = (rk_shadow_sums){.moves = {tally(RK_ACT_SAVE, WRONG), tally(RK_ACT_SAVE, RIGHT)},
                             .runs = {not_run}};
    sums->moves[1].flags |= RK_SHADOW_SHARED;
    cr_assert_not(rk_shadow_is_due(&found, &in_place.shadow, 1, RK_ACT_RUN));
    cr_assert(rk_shadow_is_due(&found, &in_place.shadow, 2, RK_ACT_SAVE));
    sums->moves[2] = tally(RK_ACT_SAVE, RIGHT);
    sums->runs[2] = tally(RK_ACT_RUN, RIGHT);
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_CORRECTED);
    sums->runs[1] = tally(RK_ACT_RUN, WRONG);
    sums->moves[2] = tally(RK_ACT_RESTORE, RIGHT);
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_UNCORRECTED);
}

Test(rounds, a_shadow_that_takes_too_long_costs_a_rerun_and_never_the_result)
{
    rk_findings found = corrected();
    rk_shadow_sums *sums = &found.shadow;
    sums->runs[0].flags |= RK_SHADOW_IMPATIENT;
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_CORRECTED);

    sums->runs[1] = tally(RK_ACT_RUN, WRONG);
    cr_assert(rk_shadow_is_due(&found, &in_place.shadow, 1, RK_ACT_RUN));
    sums->runs[1].flags |= RK_SHADOW_IMPATIENT;
    cr_assert_not(rk_shadow_is_due(&found, &in_place.shadow, 1, RK_ACT_RUN), "nor a later launch");
    cr_assert(rk_shadow_is_due(&found, &in_place.shadow, 2, RK_ACT_RESTORE));

    sums->moves[2] = sums->moves[1];
    sums->runs[2] = tally(RK_ACT_RUN, RIGHT);
    const rk_shadow_ruling ruling = rk_shadow_rule(&found, &in_place.shadow);
    cr_assert(ruling.outcome == RK_OUTCOME_CLEAN && ruling.unfit && ruling.outvoted == -1);
}

/* The first two rounds are spoilt, and the last one agrees with its shadow. */
static rk_findings corrected_late(void)
{
    rk_findings found = corrected();
    found.shadow.moves[2] = found.shadow.moves[1];
    found.shadow.runs[2] = found.shadow.runs[1];
    found.shadow.moves[1] = tally(RK_ACT_RESTORE, WRONG);
    found.shadow.runs[1] = (rk_shadow_tally){0};
    return found;
}

Test(rounds, no_later_round_makes_up_for_a_move_in_the_wrong_direction)
{
    rk_findings found = corrected_late();
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_CORRECTED);
    found.shadow.moves[1].flags |= rk_shadow_mark(RK_ACT_SAVE);
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_UNCORRECTED, "a result replaced the checkpoint");

    found = corrected_late();
    found.shadow.runs[0] = not_run;
    found.shadow.moves[1] = tally(RK_ACT_SAVE, WRONG);
    found.shadow.moves[2] = tally(RK_ACT_SAVE, RIGHT);
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_CORRECTED);
    found.shadow.moves[1].flags |= rk_shadow_mark(RK_ACT_RESTORE);
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_UNCORRECTED, "stale memory replaced the input");

    found = corrected();
    found.shadow.results[0] = tally(RK_ACT_DIGEST, WRONG);
    cr_assert_eq(outcome_of(&found), RK_OUTCOME_UNCORRECTED, "a digest wrote to the result");
}
