/* What windows make of faults that the emulator plants in kernels without PTX. Each fault is first
 * shown to spoil the plain run. */
#include "tests/run/fixture.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define CLOSED "\"$BUILD/tests/window/closed\" "
#define WINDOWS "run --way window -- " CLOSED
#define SAME_SMS "RK_EMULATE_SAME_SMS=1 "
#define FAULT "RK_EMULATE_FAULT_"

TestSuite(faults, .timeout = 200);

/* The row of the one kernel that has mismatched. */
static const json_t *blamed(const outcome *o)
{
    const json_t *kernels = json_object_get(o->report, "kernels");
    const json_t *found = NULL;
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        if (count(json_array_get(kernels, i), "mismatched")) {
            cr_expect_null(found, "%s", o->err);
            found = json_array_get(kernels, i);
        }
    }
    cr_assert_not_null(found, "%s", o->err);
    return found;
}

static const outcome *expect_corrected(const char *faults, const char *scenario)
{
    cr_expect(strstr(shell("%s " CLOSED "%s", faults, scenario)->out, "result wrong"), "%s",
              faults);
    const outcome *o = shell("%s " WINDOWS "%s", faults, scenario);
    cr_expect(o->status == 0 && strcmp(o->out, "result right\n") == 0 &&
                  count(o->report, "corrected") > 0 && count(o->report, "uncorrected") == 0 &&
                  count(o->report, "skipped") == 0,
              "%s %s: %s%s", faults, scenario, o->out, o->err);
    return o;
}

Test(faults, every_bit_is_corrected_before_the_host_reads_it)
{
    for (int bit = 0; bit < 32; bit++) {
        char faults[128];
        snprintf(faults, sizeof faults, FAULT "KERNEL=blend " FAULT "AT=1 " FAULT "BIT=%d", bit);
        const outcome *o = expect_corrected(faults, "steps");
        const json_t *kernel = blamed(o);
        cr_expect(strcmp(text(kernel, "name"), "blend") == 0 &&
                      strcmp(text(kernel, "cause"), "transient") == 0 &&
                      count(kernel, "mismatched") == 1 && count(kernel, "recurred") == 0,
                  "%s", o->err);
    }
}

Test(faults, one_in_a_value_that_is_overwritten_shows_in_what_it_fed)
{
    expect_corrected(FAULT "KERNEL=scale " FAULT "AT=1", "steps");
}

Test(faults, one_in_any_replay_leaves_the_right_result)
{
    for (int execution = 2; execution <= 6; execution++) {
        const outcome *o = shell(FAULT "KERNEL=bump " FAULT "AT=%s%d " WINDOWS "one_block",
                                 execution > 2 ? "1," : "", execution);
        cr_expect(o->status == 0 && strcmp(o->out, "result right\n") == 0 &&
                      count(o->report, "corrected") == 1 && count(o->report, "checked") == 1,
                  "execution %d: %s%s", execution, o->out, o->err);
    }
}

Test(faults, in_graphs_streams_and_every_kind_of_memory_are_corrected)
{
    static const char *const scenarios[] = {"graph",         "updated_node", "updated_graph",
                                            "child_graph",   "pool",         "mapped_in_parts",
                                            "loop_in_graph", "two_streams"};
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
        expect_corrected(FAULT "KERNEL=bump " FAULT "AT=1", scenarios[i]);
}

Test(faults, one_in_a_large_page_is_corrected)
{
    expect_corrected("RK_EMULATE_SMS=2 " FAULT "KERNEL=bump " FAULT "AT=3", "growing");
}

static bool suspects(const json_t *kernel, int sm)
{
    const json_t *sms = json_object_get(kernel, "suspect_sms");
    bool found = false;
    for (size_t i = 0; i < json_array_size(sms); i++)
        found |= json_integer_value(json_array_get(sms, i)) == sm;
    return found && json_array_size(sms) <= 8;
}

Test(faults, each_sm_in_turn_is_found_and_worked_around)
{
    for (int sm = 0; sm < 20; sm++) {
        char faults[128];
        snprintf(faults, sizeof faults, SAME_SMS FAULT "KERNEL=bump " FAULT "SM=%d", sm);
        const outcome *o = expect_corrected(faults, "wide");
        const json_t *kernel = blamed(o);
        cr_expect(strcmp(text(kernel, "cause"), "persistent") == 0 &&
                      count(kernel, "recurred") == 3 && suspects(kernel, sm),
                  "SM %d: %s", sm, o->err);
    }
}

/* The partition is drawn at random, and a lone block must leave its SM whichever it is. */
Test(faults, a_lone_block_is_never_replayed_on_its_own_sm)
{
    for (int draw = 0; draw < 12; draw++)
        expect_corrected(SAME_SMS FAULT "KERNEL=bump " FAULT "SM=0", "one_block");
}

/* Only a shift moves the blocks of a grid that needs the whole GPU. */
Test(faults, a_faulty_sm_never_passes_under_blocks_that_wait_for_each_other)
{
    for (int sm = 0; sm < 20; sm += 3) {
        const outcome *o =
            shell(SAME_SMS FAULT "KERNEL=meet " FAULT "SM=%d " WINDOWS "grid_barrier", sm);
        cr_expect(o->report && strstr(o->err, "fault 1:") && count(o->report, "mismatched") > 0,
                  "SM %d: %s", sm, o->err);
    }
}

Test(faults, a_faulty_sm_is_not_excused_by_float_atomics)
{
    const outcome *o =
        expect_corrected(SAME_SMS FAULT "KERNEL=sum_exactly " FAULT "SM=11", "float_atomics");
    cr_expect(suspects(blamed(o), 11), "%s", o->err);
    /* This one is of the small partition. */
    o = expect_corrected(SAME_SMS FAULT "KERNEL=sum_exactly " FAULT "SM=18", "float_atomics");
    cr_expect(suspects(blamed(o), 18), "%s", o->err);
}

Test(faults, a_faulty_sm_is_found_under_a_sum_that_hides_the_block)
{
    expect(SAME_SMS WINDOWS "counts", 0, 30, 0, NULL);
    const outcome *o =
        expect_corrected(SAME_SMS FAULT "KERNEL=count_threads " FAULT "SM=3", "counts");
    cr_expect(suspects(blamed(o), 3), "%s", o->err);
}

Test(faults, a_faulty_sm_that_small_grids_seldom_meet_does_not_end_the_checks)
{
    expect(SAME_SMS WINDOWS "growing_tickets", 0, 60, 0, NULL);
    expect_corrected(SAME_SMS FAULT "KERNEL=take_own_tickets " FAULT "SM=10", "growing_tickets");
}

/* The second fault strikes a replay, so the two look like a race for the atomic. */
Test(faults, a_kernel_that_seems_to_race_but_not_on_one_half_stays_checked)
{
    const outcome *o =
        expect(FAULT "KERNEL=take_own_tickets " FAULT "AT=1,20 " WINDOWS "growing_tickets", 0, 60,
               0, NULL);
    cr_expect(strstr(o->err, "fault 2:") && strcmp(o->out, "result right\n") == 0, "%s", o->err);
}

Test(faults, an_sm_that_errs_now_and_then_is_found)
{
    const outcome *o =
        shell(FAULT "KERNEL=bump " FAULT "SM=3 " FAULT "RATE=50%% " WINDOWS "wide wide");
    cr_expect(o->status == 0 && !strstr(o->out, "wrong") && suspects(blamed(o), 3), "%s%s", o->out,
              o->err);
}

Test(faults, one_that_recurs_anywhere_is_corrected_and_blames_no_sm)
{
    const outcome *o =
        expect_corrected(FAULT "KERNEL=bump " FAULT "AT=1,4,7,9,14,20,22,27,31", "wide");
    const json_t *kernel = blamed(o);
    cr_expect(strcmp(text(kernel, "name"), "bump") == 0 && count(kernel, "recurred") > 0 &&
                  json_array_size(json_object_get(kernel, "suspect_sms")) == 0,
              "%s", o->err);
}

/* A fault that is planted in an execution shows that there was one with that number. */
static bool executes(const char *command, int times)
{
    return strstr(shell(FAULT "KERNEL=stamp " FAULT "AT=%d %s", times, command)->err,
                  "rk emulate: fault");
}

Test(faults, finding_that_a_kernel_varies_does_not_multiply_its_launches)
{
    cr_expect(executes(WINDOWS "varying_again_and_again", 400));
    cr_expect_not(executes(WINDOWS "varying_again_and_again", 800));
    cr_expect(executes("run subject varies_and_counts", 100));
    cr_expect_not(executes("run subject varies_and_counts", 170));
}

Test(faults, one_beside_a_varying_kernel_is_not_excused)
{
    const outcome *o = shell(SAME_SMS FAULT "KERNEL=bump " FAULT "SM=1 " WINDOWS "varying");
    cr_expect(strcmp(o->out, "result right\n") == 0 && skipped_for(o, "not-reproducible") == 6 &&
                  strcmp(text(blamed(o), "name"), "bump") == 0,
              "%s%s", o->out, o->err);
}

/* Strikes each execution of the kernel in turn, from the first after the varying kernel is known.
 * Returns how many of the faults were reported only after their window had been queued whole. */
static int strike_around_a_varying_kernel(const char *kernel, const char *scenario)
{
    int reported_late = 0;
    int struck = 0;
    for (int execution = 1;; execution++) {
        const outcome *o =
            shell(FAULT "KERNEL=%s " FAULT "AT=%d " WINDOWS "%s", kernel, execution, scenario);
        const char *fault = strstr(o->err, "fault 1:");
        cr_expect(o->status == 0 && strcmp(o->out, "result right\n") == 0, "%s %d: %s%s", kernel,
                  execution, o->out, o->err);
        if (!fault)
            break;
        if (fault < strstr(o->err, "queueing"))
            continue;
        struck++;
        cr_expect(count(o->report, "corrected") == 1 &&
                      strcmp(text(blamed(o), "name"), kernel) == 0,
                  "%s %d: %s", kernel, execution, o->err);
        const char *queued = strstr(fault, "queued");
        reported_late += queued && queued < strstr(fault, "mismatch corrected");
    }
    cr_expect_eq(struck, 4, "%s: each of two windows runs it twice", kernel);
    return reported_late;
}

Test(faults, one_that_lasts_only_in_a_carried_result_is_corrected)
{
    cr_expect_eq(strike_around_a_varying_kernel("scale", "carried"), 2);
}

Test(faults, a_varying_kernel_that_may_read_anywhere_ends_its_window)
{
    cr_expect_eq(strike_around_a_varying_kernel("scale", "varying_with_table"), 0);
}

Test(faults, a_faulty_sm_never_reaches_a_carried_result)
{
    static const char *const scenarios[] = {"carried", "carried_in_graphs"};
    for (size_t i = 0; i < 2; i++) {
        const outcome *o =
            shell(SAME_SMS FAULT "KERNEL=scale " FAULT "SM=1 " WINDOWS "%s", scenarios[i]);
        cr_expect(strcmp(o->out, "result right\n") == 0 && count(o->report, "corrected") == 3 &&
                      suspects(blamed(o), 1),
                  "%s%s", o->out, o->err);
    }
}

/* Bit 30 makes a sum infinite or no number, bit 31 negative, and bit 21 larger by a quarter. */
Test(faults, one_that_goes_far_beyond_the_rounding_of_a_varying_sum_is_corrected)
{
    static const int bits[] = {30, 31, 21};
    int struck = 0;
    for (int execution = 1;; execution++) {
        const outcome *o =
            shell(FAULT "KERNEL=add_noisily " FAULT "AT=%d " FAULT "BIT=%d " WINDOWS "rounded_sums",
                  execution, bits[execution % 3]);
        const char *fault = strstr(o->err, "fault 1:");
        if (!fault)
            break;
        if (fault < strstr(o->err, "queueing"))
            continue;
        struck++;
        cr_expect(o->status == 0 && strcmp(o->out, "result right\n") == 0 &&
                      count(o->report, "corrected") == 1 &&
                      strstr(text(blamed(o), "name"), "add_noisily"),
                  "execution %d: %s%s", execution, o->out, o->err);
    }
    cr_expect_eq(struck, 4, "each of two windows runs it twice");
}

Test(faults, one_in_the_windows_own_kernel_never_spoils_a_result)
{
    for (int turn = 0; turn < 20; turn++) {
        const int execution = turn < 12 ? 1 + turn : 1 + (turn % 4);
        const outcome *o = shell(FAULT "KERNEL=rk_do_pages " FAULT "AT=%d " WINDOWS "%s", execution,
                                 turn < 12 ? "steps" : "one_block");
        cr_expect(strstr(o->err, "fault 1:") && strcmp(o->out, "result right\n") == 0 &&
                      o->status == 0,
                  "execution %d: %s%s", execution, o->out, o->err);
    }
}

Test(faults, what_cannot_keep_off_a_faulty_sm_is_never_called_right)
{
    const outcome *o =
        shell(SAME_SMS FAULT "KERNEL=bump " FAULT "SM=0 " WINDOWS "wide loop_in_graph");
    cr_expect(strstr(o->out, "wrong") && (o->status == CORRUPT || strstr(o->err, "ran unchecked")),
              "%s%s", o->out, o->err);
}

Test(faults, a_mismatch_ends_sampling)
{
    const outcome *o = shell(FAULT "KERNEL=bump " FAULT "AT=1 RK_SAMPLE=1/8 " WINDOWS "many");
    cr_expect(count(o->report, "checked") == 800 && count(o->report, "corrected") == 1, "%s",
              o->err);
}

Test(faults, the_program_hears_of_one_in_its_block)
{
    cr_expect_str_eq(
        shell(FAULT "KERNEL=scale " FAULT "AT=2 RK_SAMPLE=1/1000 " WINDOWS "vouched")->out,
        "1 skipped before; then 8 launches, 8 checked, 1 corrected\n"
        "event 1 in scale\nevent 6 in scale\nresult right\n");
}

Test(faults, evidence_convicts_the_faulty_gpu_and_clears_another)
{
    const outcome *o = shell(
        "(" SAME_SMS FAULT "KERNEL=blend " FAULT "SM=2 run --way window --evidence kept " CLOSED
        "steps); ls kept | wc -l; \"$RK\" replay kept/*; echo \"status $?\"; " FAULT
        "KERNEL=blend " FAULT "SM=2 \"$RK\" replay kept/*; echo \"status $?\"");
    const char *healthy = strstr(o->out, "status 0");
    cr_expect(strstr(o->out, "result right\n1\n") && healthy &&
                  strstr(healthy, "follow SMs 2, 3") && strstr(healthy, "status 1"),
              "%s%s", o->out, o->err);
}

/* The program's own calls fail too, and it then ends with status 3. */
Test(faults, a_failed_call_never_leaves_a_wrong_result)
{
    const outcome *o = shell("RK_EMULATE_TRACE=1 " WINDOWS "one_block 2>&1 | grep -c ': call '");
    const long calls = strtol(o->out, NULL, 10);
    cr_assert_gt(calls, 100, "%s", o->out);
    int survived = 0;
    for (int call = 1; call <= calls; call++) {
        o = shell("RK_EMULATE_FAIL_CALL=%d " WINDOWS "one_block", call);
        cr_expect(o->status == 0 || o->status == 3 || o->status == NOTHING_CHECKED, "call %d: %s",
                  call, o->err);
        cr_expect(!strstr(o->out, "wrong") || count(o->report, "launches") == 0, "call %d: %s",
                  call, o->err);
        survived += strstr(o->out, "right") != NULL;
    }
    cr_expect_gt(survived, calls / 2);
}

Test(faults, one_that_is_planted_on_purpose_is_booked_as_any_other)
{
    const outcome *o = shell("run --plant 3 " CLOSED "steps");
    cr_expect(o->status == 0 && strcmp(o->out, "result right\n") == 0 &&
                  count(o->report, "corrected") == 1 &&
                  strcmp(text(blamed(o), "name"), "blend") == 0,
              "%s", o->err);
    o = shell("run --way window --plant 10 " CLOSED "steps");
    cr_expect(count(o->report, "mismatched") == 0 && strstr(o->err, "no fault was planted"), "%s",
              o->err);
    cr_expect_eq(shell("run --way copies --plant 1 " CLOSED "steps")->status, 2);
}

#define INJECT "\"$RK\" inject --json .json --show-output --model "

Test(faults, a_campaign_finds_all_that_leave_a_trace_and_spares_the_program)
{
    static const char *const models[] = {"output-bit", "output-tile"};
    for (size_t i = 0; i < 2; i++) {
        const outcome *o = shell(INJECT "%s --trials 100 " CLOSED "steps graph", models[i]);
        cr_expect(o->status == 0 && count(o->report, "trials") == 100 &&
                      count(o->report, "masked") > 0 &&
                      count(o->report, "masked") + count(o->report, "corrected") == 100 &&
                      !strstr(o->err, "wrong"),
                  "%s%s", o->out, o->err);
    }
    const outcome *o = shell(INJECT "output-bit --trials 20 --kernel blend " CLOSED "steps");
    cr_expect(count(o->report, "corrected") == 20 && count(o->report, "named") == 20, "%s", o->out);
}

Test(faults, a_campaign_that_is_stopped_reports_its_trials_so_far)
{
    const outcome *o =
        shell(INJECT "output-bit --trials 20 sh -c '" CLOSED "steps; "
                     "[ -e counted ] && kill $PPID && sleep 100; touch counted' & wait $!");
    cr_expect(o->status == 128 + SIGTERM && count(o->report, "trials") == 20, "%d: %s%s", o->status,
              o->out, o->err);
}

/* It flips the same one of 32 bits in the first run and in the replay once in 53 trials. */
Test(faults, a_campaign_counts_what_escapes)
{
    const outcome *o = shell(INJECT "output-bit --recur 60%% --trials 300 " CLOSED "many");
    cr_expect(count(o->report, "trials") == 300 && count(o->report, "sdc") > 0 &&
                  count(o->report, "sdc") < 20 && count(o->report, "corrected") > 240,
              "%s%s", o->out, o->err);
}

Test(faults, a_campaign_refuses_what_it_cannot_do)
{
    cr_expect_eq(shell(INJECT "output-bit --scheme lmke " CLOSED "steps")->status, 2);
    cr_expect_eq(shell(INJECT "bit --recur 5%% " CLOSED "steps")->status, 2);
    const outcome *o = shell(INJECT "output-bit " CLOSED "pinned");
    cr_expect(o->status == 1 && strstr(o->err, "check no launch") && !o->report, "%s", o->err);
    o = shell(INJECT "output-bit false");
    cr_expect(o->status == 1 && strstr(o->err, "fails with no fault"), "%s", o->err);
}
