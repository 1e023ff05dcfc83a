/* What `rk run --way window` checks and leaves alone, in a program without PTX. Each scenario fails
 * by itself if a launch took effect twice or not at all. */
#include "tests/run/fixture.h"

#include <stdlib.h>
#include <string.h>

#define WINDOWS "run --way window -- \"$BUILD/tests/window/closed\" "

TestSuite(windows, .timeout = 200);

static const outcome *expect_windows(const char *scenarios, int checked, int skipped,
                                     const char *reason)
{
    char command[256];
    snprintf(command, sizeof command, WINDOWS "%s", scenarios);
    const outcome *o = expect(command, checked ? 0 : NOTHING_CHECKED, checked, skipped, reason);
    cr_expect_null(strstr(o->out, "wrong"), "%s", scenarios);
    return o;
}

static json_int_t fallbacks(const outcome *o)
{
    return count(o->report, "fallbacks");
}

Test(windows, check_kernels_that_copies_cannot)
{
    const outcome *o = expect("run --way copies \"$BUILD/tests/window/closed\" steps",
                              NOTHING_CHECKED, 0, 9, "no-ptx");
    cr_expect(strstr(o->err, "--way window checks"), "%s", o->err);
    o = expect_windows("steps", 9, 0, NULL);
    cr_expect_null(strstr(o->err, "--way window checks"));
    cr_expect_eq(fallbacks(o), 0);
    cr_expect(count(o->report, "gpu_time_ns") > 0 &&
              count(o->report, "checked_time_ns") == count(o->report, "gpu_time_ns"));
}

Test(windows, put_back_variables_and_what_tables_lead_to)
{
    expect_windows("variables", 6, 0, NULL);
    expect_windows("tables ragged lowered_limit", 4, 0, NULL);
}

Test(windows, follow_pools_mappings_and_resets)
{
    expect_windows("failed_free", 1, 0, NULL);
    expect_windows("pool", 6, 0, NULL);
    expect_windows("mapped_in_parts", 3, 0, NULL);
    expect_windows("variables steps reset variables steps", 30, 0, NULL);
}

Test(windows, run_once_whatever_can_reach_the_host)
{
    expect_windows("pinned managed", 0, 2, "foreign-memory");
    expect_windows("tables_to_host", 1, 1, "foreign-memory");
    expect_windows("pointer_made_on_gpu", 0, 2, "foreign-memory");
    expect_windows("shifted", 0, 2, "foreign-memory");
    expect_windows("shifted_in_struct", 0, 2, "foreign-memory");
    expect_windows("link_that_ends", 1, 1, "foreign-memory");
    expect_windows("pinned_upload", 2, 0, NULL);
}

Test(windows, run_once_whatever_has_other_effects)
{
    cr_expect_str_eq(expect_windows("printing", 0, 1, "side-effects")->out, "hello 1\n");
    const outcome *o = expect_windows("heap", 0, 2, NULL);
    cr_expect_eq(skipped_for(o, "unknown-writes"), 1);
}

Test(windows, need_no_room_for_memory_that_is_untouched)
{
    if (!emulated())
        cr_skip_test("a GPU's fresh memory need not be uniform");
    expect("RK_MEMORY_LIMIT=512K " WINDOWS "arena", 0, 3, 0, NULL);
}

Test(windows, learn_what_to_save_when_room_is_short)
{
    expect_windows("full_arena", 8, 0, NULL);
    expect("RK_MEMORY_LIMIT=1M " WINDOWS "full_arena", 0, 6, 2, "unsaved");
    /* With room for no page at all, the copies go to the host. */
    expect("RK_MEMORY_LIMIT=1K " WINDOWS "full_arena", 0, 6, 2, "unsaved");
}

Test(windows, keep_all_saved_as_pages_become_large)
{
    expect("RK_EMULATE_SMS=2 " WINDOWS "growing", 0, 3, 0, NULL);
}

Test(windows, give_way_to_the_programs_allocations)
{
    if (!emulated())
        cr_skip_test("it would take a GPU's memory from the other tests");
    expect("RK_EMULATE_MEMORY=16M " WINDOWS "greedy", 0, 3, 0, NULL);
}

Test(windows, span_streams_and_threads)
{
    expect_windows("two_streams", 4, 0, NULL);
    expect_windows("threads", 40, 0, NULL);
}

Test(windows, take_turns_between_gpus)
{
    if (!emulated())
        cr_skip_test("needs two GPUs");
    expect("RK_EMULATE_DEVICES=2 " WINDOWS "two_gpus", 0, 5, 0, NULL);
}

Test(windows, never_replay_a_kernel_before_the_one_that_releases_it)
{
    expect_windows("released_later", 1, 2, "stall");
}

Test(windows, keep_the_whole_gpu_for_blocks_that_wait_for_each_other)
{
    const outcome *o = expect("RK_EMULATE_SAME_SMS=1 " WINDOWS "grid_barrier", 0, 1, 0, NULL);
    if (!emulated())
        return; /* An older or a busy GPU cannot shift. */
    cr_expect_eq(fallbacks(o), 0, "%s", o->err);
    o = expect_windows("grid_barrier", 1, 0, NULL);
    cr_expect(fallbacks(o) == 1 && strstr(o->err, "wait for one another"), "%s", o->err);
}

Test(windows, list_varying_kernels_without_an_alarm)
{
    const outcome *o = expect_windows("varying", 6, 6, "not-reproducible");
    cr_expect(!strstr(o->err, "warning") && !strstr(o->err, "error"), "%s", o->err);
    cr_expect_lt(count(o->report, "checked_time_ns"), count(o->report, "gpu_time_ns"));
    expect_windows("varying_graph graph", 10, 3, "not-reproducible");
    o = shell(WINDOWS "few_outcomes");
    /* On a GPU, stores may race on one half of the SMs alone, which a fault could do too. */
    cr_expect(o->status == 0 && !strstr(o->err, "persistent") && !strstr(o->err, "transient") &&
                  (!emulated() || count(o->report, "mismatched") == 0),
              "%s", o->err);
    expect_windows("by_sm", 0, 2, "not-reproducible");
    expect_windows("float_atomics", 1, 0, NULL);
}

Test(windows, carry_the_results_of_varying_kernels_and_apply_none_twice)
{
    expect_windows("carried_often", 83, 41, "not-reproducible");
    expect_windows("varying_with_table", 7, 3, "not-reproducible");
    expect_windows("varying_with_disguise", 11, 5, "not-reproducible");
    expect_windows("carried_in_graphs", 7, 3, "not-reproducible");
    expect_windows("graphs_with_table", 5, 5, "not-reproducible");
    expect_windows("graphs_with_disguise", 7, 9, "not-reproducible");
}

Test(windows, raise_no_alarm_over_sums_however_far_they_vary)
{
    const outcome *o = expect_windows("rounded_sums", 3, 3, "not-reproducible");
    cr_expect_null(strstr(o->err, "no rough check"), "%s", o->err);
    o = expect_windows("erratic_sums", 3, 3, "not-reproducible");
    cr_expect(strstr(o->err, "no rough check"), "%s", o->err);
}

Test(windows, check_graphs_node_by_node)
{
    cr_expect_eq(fallbacks(expect_windows("graph", 10, 0, NULL)), 0);
    cr_expect_eq(fallbacks(expect_windows("updated_node child_graph", 5, 0, NULL)), 0);
    expect_windows("beside_capture", 4, 0, NULL);
}

Test(windows, check_other_graphs_whole)
{
    cr_expect_eq(fallbacks(expect_windows("updated_graph", 4, 0, NULL)), 2);
    cr_expect_eq(fallbacks(expect_windows("loop_in_graph", 2, 0, NULL)), 1);
}

Test(windows, run_graphs_once_that_reach_further)
{
    expect_windows("updated_to_host", 1, 1, "foreign-memory");
    expect_windows("graph_calls_host", 0, 1, "graph");
    expect_windows("graph_allocates", 0, 2, NULL);
}

Test(windows, end_with_the_program)
{
    cr_expect_eq(
        shell("run --way window timeout 20 \"$BUILD/tests/window/closed\" interrupted")->status, 0);
    expect_windows("unwaited", 1, 0, NULL);
    expect_windows("crash", 0, 1, "no-verdict");
}

Test(windows, take_launches_with_attributes_that_copies_cannot_keep)
{
    expect("run --way window subject attribute entry_points", 0, 4, 0, NULL);
}

Test(windows, leave_to_copies_what_those_can_check)
{
    expect("run --way window subject managed", 0, 4, 0, NULL);
    expect("run --way window --scheme instruction subject plain", 0, 5, 0, NULL);
    expect("run --way window --scheme instruction \"$BUILD/tests/window/closed\" steps",
           NOTHING_CHECKED, 0, 9, "no-ptx");
}

Test(windows, keep_the_results_of_the_applications)
{
    const outcome plain = *shell("\"$BUILD/apps/rk-app\" all");
    const outcome *o = shell("run --way window -- \"$BUILD/apps/rk-app\" all");
    cr_expect(o->status == 0 && count(o->report, "checked") >= 52 &&
                  count(o->report, "skipped") == 0 && count(o->report, "mismatched") == 0,
              "%s", o->err);
    cr_expect_str_eq(o->out, plain.out);
}

Test(windows, sample_by_count_and_reach_every_kernel)
{
    const outcome *o = shell("RK_SAMPLE=1/8 " WINDOWS "many");
    const json_t *kernels = json_object_get(o->report, "kernels");
    cr_expect(o->status == 0 && count(o->report, "checked") > 50 &&
                  count(o->report, "checked") < 200 &&
                  skipped_for(o, "asked") == count(o->report, "skipped"),
              "%s", o->err);
    for (size_t i = 0; i < json_array_size(kernels); i++)
        cr_expect_gt(count(json_array_get(kernels, i), "checked"), 0, "%s", o->err);
}

Test(windows, check_a_block_that_the_program_vouches_for)
{
    cr_expect_str_eq(shell("RK_SAMPLE=1/1000 " WINDOWS "vouched")->out,
                     "1 skipped before; then 8 launches, 8 checked, 0 corrected\nresult right\n");
}

Test(windows, disturb_no_capture_under_copies_either)
{
    const outcome *o = shell("run --way copies \"$BUILD/tests/window/closed\" graph");
    cr_expect_str_eq(o->out, "result right\n", "%s", o->err);
}

Test(windows, hold_up_no_thread_that_would_release_a_full_stream)
{
    const outcome *o =
        shell("run --way window timeout 60 \"$BUILD/tests/window/closed\" full_queue");
    cr_expect(o->status != 124 && o->status != 3 && count(o->report, "launches") == 1502, "%s",
              o->err);
}

Test(windows, open_before_the_programs_timing_begins)
{
    expect_windows("timed", 2, 0, NULL);
}

Test(windows, check_what_the_program_has_not_wrapped_itself)
{
    expect("run --way window adopting", 0, 9, 0, NULL);
}

Test(windows, keep_the_results_of_random_programs)
{
    const outcome plain = *shell("\"$BUILD/tests/window/closed\" random");
    cr_assert(plain.status == 0 && strstr(plain.out, "seed 29"), "%s", plain.err);
    const outcome *o = shell("RK_EMULATE_PACKED=1 " WINDOWS "random");
    cr_expect(o->status == 0 && count(o->report, "mismatched") == 0 &&
                  skipped_for(o, "not-reproducible") == 0 &&
                  count(o->report, "checked") > count(o->report, "launches") / 2,
              "%s", o->err);
    cr_expect_str_eq(o->out, plain.out);
}

static void pack_allocations(void)
{
    setenv("RK_EMULATE_PACKED", "1", 1);
}

Test(windows, run_once_what_writes_foreign_memory_from_afar, .init = pack_allocations)
{
    expect_windows("pinned_from_device", 0, 1, "foreign-memory");
    expect_windows("managed_from_device", 0, 2, "foreign-memory");
    expect_windows("end_of_large_pinned", 0, 1, "foreign-memory");
    expect_windows("linked_from_device", 0, 2, "foreign-memory");
    expect_windows("end_pointer_with_threads", 0, 2, "foreign-memory");
    expect_windows("host_fills_staging", 3, 0, NULL);
    expect_windows("beside_idle_pinned", 1, 0, NULL);
}

Test(windows, follow_a_shifted_pointer_in_a_struct_into_the_hosts_heap)
{
    expect_windows("beside_registered", 0, 1, "foreign-memory");
}

/* Copies must skip a launch in each of these. */
Test(windows, are_the_default_and_serve_kernels_with_ptx_too)
{
    expect("run \"$BUILD/tests/window/closed\" steps graph", 0, 19, 0, NULL);
    expect("run subject table idle attribute arena waiting", 0, 5, 0, NULL);
    expect("run subject race race_with_legacy", 0, 8, 0, NULL);
    expect("run subject plain graph", 0, 11, 0, NULL);
}

Test(windows, leave_no_launch_unchecked_that_the_engine_declines)
{
    expect("run --scheme detect subject plain table", 0, 6, 0, NULL);
}

Test(windows, leave_kernels_with_ptx_to_the_engine_where_memory_is_foreign)
{
    expect("run subject plain pinned_far_away", 0, 5, 1, "foreign-memory");
}

Test(windows, leave_sampling_by_count_to_the_engine)
{
    const json_int_t checked =
        count(shell("run --way copies --sample 1/5 subject plain")->report, "checked");
    const outcome *o =
        expect("run --sample 1/5 subject plain", 0, (int)checked, 5 - (int)checked, "asked");
    cr_expect(checked < 5 && count(o->report, "checked_time_ns") > 0, "%s", o->err);
}
