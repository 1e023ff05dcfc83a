/* From findings to verdicts, and records on their way to the host. */
#include "runtime/verdict/verdict.h"

#include <criterion/criterion.h>

enum {
    BYTES = 1000
};

static const rk_terms three = {BYTES, .votes = 1};
static const rk_terms two_then_three = {BYTES, .comparisons = 2, .votes = 1};

/* What a complete vote and recheck find when the replicas hold these values. */
static rk_findings vote_on(int a, int b, int c)
{
    return (rk_findings){
        .apart = {{BYTES, b != c, 0}, {BYTES, a != c, 0}, {BYTES, a != b, 0}},
        .recheck = {(uint64_t)RK_RECHECKS * BYTES, 0, 0},
        .split = a != b && a != c && b != c,
    };
}

Test(judge, zeroed_findings_are_never_clean)
{
    const rk_findings nothing = {0};
    const rk_terms terms[] = {
        three, two_then_three, {BYTES, .comparisons = 1}, {.votes = 1}, {.bytes = BYTES}};
    for (size_t i = 0; i < sizeof terms / sizeof *terms; i++)
        cr_assert_eq(rk_judge(&nothing, &terms[i]).outcome, RK_OUTCOME_UNPROVEN);
}

Test(judge, every_comparison_must_cover_every_byte_exactly)
{
    rk_findings found = {.compare = {{BYTES, 0, 0}, {BYTES, 0, 0}}};
    cr_assert_eq(rk_judge(&found, &two_then_three).outcome, RK_OUTCOME_CLEAN);
    for (int change = -1; change <= 1; change += 2) {
        for (unsigned which = 0; which < 2; which++) {
            rk_findings wrong = found;
            wrong.compare[which].compared += (uint64_t)change;
            cr_assert_eq(rk_judge(&wrong, &two_then_three).outcome, RK_OUTCOME_UNPROVEN);
        }
    }
    rk_terms guarded = two_then_three;
    guarded.input_bytes = 8;
    cr_assert_eq(rk_judge(&found, &guarded).outcome, RK_OUTCOME_UNPROVEN);

    /* A difference whose third run never came. */
    found.compare[1].differing = 1;
    cr_assert_eq(rk_judge(&found, &two_then_three).outcome, RK_OUTCOME_UNCORRECTED);
}

Test(judge, replicas_that_agree_prove_nothing_if_one_changed_as_the_others_sms_moved_it)
{
    rk_findings found = {.compare = {{BYTES, 0, 0}, {BYTES, 0, 0}},
                         .evicted = {{7, BYTES}, {7, BYTES}}};
    cr_assert_eq(rk_judge(&found, &two_then_three).outcome, RK_OUTCOME_CLEAN);
    found.evicted[1].sum++;
    cr_assert_eq(rk_judge(&found, &two_then_three).outcome, RK_OUTCOME_UNCORRECTED);

    found = vote_on(0, 1, 1);
    found.compare[0] = found.compare[1] = (rk_tally){BYTES, 1, 0};
    found.evicted[1].sum++;
    cr_assert_eq(rk_judge(&found, &two_then_three).outcome, RK_OUTCOME_CORRECTED, "it lost");
}

Test(judge, a_vote_stands_in_for_a_comparison_that_miscounted)
{
    rk_findings found = {.compare = {{BYTES, 0, 0}, {BYTES, 0, 0}}};
    cr_assert_not(rk_needs_third_run(&found, &two_then_three));
    found.compare[1].compared++;
    cr_assert(rk_needs_third_run(&found, &two_then_three));

    const rk_tally miscounted = found.compare[1];
    for (int wrong = 0; wrong <= 1; wrong++) {
        found = vote_on(wrong, 0, 0);
        found.compare[0] = found.compare[1] = miscounted;
        cr_assert_eq(rk_judge(&found, &two_then_three).outcome,
                     wrong ? RK_OUTCOME_CORRECTED : RK_OUTCOME_CLEAN);
        cr_assert_neq(rk_judge(&found, &(rk_terms){BYTES, .comparisons = 2}).outcome,
                      RK_OUTCOME_CLEAN);
        found.apart[1].compared--;
        cr_assert_eq(rk_judge(&found, &two_then_three).outcome,
                     wrong ? RK_OUTCOME_UNCORRECTED : RK_OUTCOME_UNPROVEN);
    }
}

/* It is what a third run leaves that has started after the unit's record went out. */
Test(judge, a_vote_with_no_comparison_before_it_proves_nothing)
{
    const rk_findings found = vote_on(0, 0, 0);
    cr_assert_eq(rk_judge(&found, &three).outcome, RK_OUTCOME_CLEAN);
    cr_assert_eq(rk_judge(&found, &two_then_three).outcome, RK_OUTCOME_UNPROVEN);
}

Test(judge, the_majority_is_kept_and_checked_against_a_replica_elsewhere)
{
    for (int code = 0; code < 27; code++) {
        const int values[] = {code % 3, code / 3 % 3, code / 9};
        const rk_findings found = vote_on(values[0], values[1], values[2]);
        for (uint8_t home = 0; home <= 2; home += 2) {
            const rk_ruling ruling = rk_judge(&found, &(rk_terms){BYTES, .votes = 1, .home = home});
            if (found.split) {
                cr_assert(ruling.outcome == RK_OUTCOME_UNCORRECTED && ruling.keep == 0);
            } else if (values[0] == values[1] && values[1] == values[2]) {
                cr_assert(ruling.outcome == RK_OUTCOME_CLEAN && ruling.keep == home);
            } else {
                cr_assert_eq(ruling.outcome, RK_OUTCOME_CORRECTED);
                cr_assert(ruling.witness != ruling.keep && ruling.witness != home);
                cr_assert(values[ruling.keep] == values[ruling.witness] &&
                          values[ruling.keep] != values[ruling.outvoted]);
            }
        }
    }
}

Test(judge, a_repair_counts_only_if_its_check_ran_and_agreed)
{
    rk_findings found = vote_on(1, 0, 0);
    cr_assert_eq(rk_judge(&found, &three).outcome, RK_OUTCOME_CORRECTED);
    found.recheck.differing = 1;
    cr_assert_eq(rk_judge(&found, &three).outcome, RK_OUTCOME_UNCORRECTED);
    for (uint64_t checks = 0; checks < RK_RECHECKS; checks++) {
        found.recheck = (rk_tally){.compared = checks * BYTES};
        cr_assert_eq(rk_judge(&found, &three).outcome, RK_OUTCOME_UNCORRECTED);
    }
}

Test(judge, a_needless_third_run_is_clean_only_if_its_result_was_checked_again)
{
    rk_findings found = vote_on(0, 0, 0);
    found.compare[0] = found.compare[1] = (rk_tally){BYTES, 0, 0};
    cr_assert_eq(rk_judge(&found, &two_then_three).outcome, RK_OUTCOME_CLEAN);
    found.recheck.differing = 1;
    cr_assert_eq(rk_judge(&found, &two_then_three).outcome, RK_OUTCOME_UNCORRECTED);
    found.recheck = (rk_tally){0};
    cr_assert_eq(rk_judge(&found, &two_then_three).outcome, RK_OUTCOME_UNPROVEN);
}

Test(judge, the_third_runs_sms_cannot_outvote_a_replica_that_was_found_right)
{
    for (uint8_t evicted = 0; evicted <= 1; evicted++) {
        const rk_terms terms = {BYTES, .comparisons = 2, .votes = 1, .home = 2, .evicted = evicted};
        rk_findings found = vote_on(evicted == 0, evicted == 1, 1);
        found.compare[0] = (rk_tally){BYTES, 0, 0};
        found.compare[1] = (rk_tally){BYTES, 1, 0};
        const rk_ruling ruling = rk_judge(&found, &terms);
        cr_assert(ruling.outcome == RK_OUTCOME_UNCORRECTED && ruling.keep == 1 - evicted);
        found.compare[0].differing = 1;
        cr_assert_eq(rk_judge(&found, &terms).outcome, RK_OUTCOME_CORRECTED);

        /* Where all agree, the buffers are held against the replica that was not moved. */
        found = vote_on(0, 0, 0);
        found.compare[0] = found.compare[1] = (rk_tally){BYTES, 1, 0};
        cr_assert_eq(rk_judge(&found, &terms).witness, 1 - evicted);
    }
}

/* The moved replica and the buffers may be wrong alike, and the vote blind to that. */
Test(judge, whatever_the_vote_says_the_witness_is_the_replica_that_was_found_right)
{
    for (uint8_t evicted = 0; evicted <= 1; evicted++) {
        const rk_terms terms = {BYTES, .comparisons = 2, .votes = 1, .home = 2, .evicted = evicted};
        unsigned corrected = 0;
        for (unsigned differing = 0; differing < 1U << RK_REPLICAS; differing++) {
            rk_findings found = vote_on(0, 0, 0);
            found.compare[0] = (rk_tally){BYTES, 0, 0};
            found.compare[1] = (rk_tally){BYTES, 1, 0};
            for (unsigned replica = 0; replica < RK_REPLICAS; replica++)
                found.apart[replica].differing = (differing >> replica) & 1;
            const rk_ruling ruling = rk_judge(&found, &terms);
            corrected += ruling.outcome == RK_OUTCOME_CORRECTED;
            cr_assert(ruling.outcome != RK_OUTCOME_CORRECTED || ruling.witness == 1 - evicted,
                      "evicted %u, differing %u", evicted, differing);
        }
        cr_assert_eq(corrected, 6);
    }
}

Test(judge, copies_that_wrote_outside_their_buffers_get_no_vote_and_no_third_run)
{
    rk_findings found = vote_on(1, 0, 0);
    found.compare[0] = found.compare[1] = (rk_tally){BYTES, 1, 0};
    cr_assert(rk_needs_third_run(&found, &two_then_three));
    found.guards.differing = 1;
    cr_assert_not(rk_needs_third_run(&found, &two_then_three));
    const rk_ruling ruling = rk_judge(&found, &three);
    cr_assert(ruling.outcome == RK_OUTCOME_OVERRUN && ruling.keep == 0);
}

Test(judge, a_record_is_taken_only_whole)
{
    union {
        rk_record record;
        uint64_t words[RK_RECORD_WORDS];
    } mail = {.words = {0}};
    rk_record read;
    cr_assert_not(rk_record_read(&mail.record, &read));

    mail.record.sequence = 7;
    for (unsigned i = 0; i < RK_RECORD_WORDS - 1; i++)
        mail.record.check += rk_record_term(i, mail.words[i]);
    cr_assert(rk_record_read(&mail.record, &read) && read.sequence == 7);
    for (unsigned i = 0; i < RK_RECORD_WORDS; i++) {
        mail.words[i] ^= 1;
        cr_assert_not(rk_record_read(&mail.record, &read), "word %u", i);
        mail.words[i] ^= 1;
    }
}
