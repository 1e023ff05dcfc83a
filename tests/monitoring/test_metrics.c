/* The file of metrics, under `rk run` and from a program that links the library. */
#include "support.h"

#include <stdlib.h>

#define RUN "\"$RK\" run --metrics m.prom "
#define MOVED "grep -v -e '^#' -e ' 0$' m.prom"
#define GPU "{UUID=\"GPU-726b2d65-6d75-6c61-746f-720000000000\",Hostname=\"n1\""

static void name_the_node(void)
{
    cr_assert_eq(setenv("NODE_NAME", "n1", 1), 0);
}

TestSuite(metrics, .init = name_the_node, .timeout = 120);

Test(metrics, only_a_fault_moves_the_counters_of_mismatches)
{
    const outcome *o = ending_with(0, RUN "--emulate subject plain; " MOVED
                                          " | sed 's/ 0[.].*//'; grep -c UUID m.prom");
    cr_expect_str_eq(o->out, "redundancy_launches_total{Hostname=\"n1\"} 5\n"
                             "redundancy_checked_launches_total{Hostname=\"n1\"} 5\n"
                             "redundancy_gpu_seconds_total{Hostname=\"n1\"}\n"
                             "redundancy_checked_gpu_seconds_total{Hostname=\"n1\"}\n15\n");
    EXPECT_IN(ending_with(0, RUN "--emulate subject faulty_sm; " MOVED)->out,
              "redundancy_mismatches_total" GPU ",outcome=\"corrected\",cause=\"persistent\"} 1\n");
}

Test(metrics, jobs_add_to_one_file_and_lose_nothing_when_they_end_at_once)
{
    const outcome *o = ending_with(0, "for i in $(seq 12); do " RUN FORGER
                                      "timed & done; wait; " RUN FORGER "timed; " MOVED "; ls");
    cr_expect_str_eq(o->out, "redundancy_launches_total{Hostname=\"n1\"} 130\n"
                             "redundancy_checked_launches_total{Hostname=\"n1\"} 13\n"
                             "redundancy_gpu_seconds_total{Hostname=\"n1\"} 130.000000000\n"
                             "redundancy_checked_gpu_seconds_total{Hostname=\"n1\"} 117.000000000\n"
                             "m.prom\n");
}

Test(metrics, other_lines_stay_and_fractions_carry)
{
    const outcome *o =
        ending_with(0, "printf 'mine 1\\r\\n# TYPE redundancy_gpu_seconds_total counter\\n"
                       "redundancy_gpu_seconds_total{Hostname=\"n1\"} 0.75' >m.prom; " RUN FORGER
                       "timed; " MOVED);
    EXPECT_IN(o->out, "mine 1\nredundancy_gpu_seconds_total{Hostname=\"n1\"} 10.750000000\n");
}

Test(metrics, the_file_moves_while_the_job_runs_and_counts_once)
{
    const outcome *o =
        ending_with(0, RUN "sh -c '" FORGER "suspect; for i in $(seq 300); do "
                           "grep -qs GPU-b m.prom && exit; sleep 0.1; done; exit 1' && " MOVED);
    EXPECT_IN(o->out, "redundancy_sm_suspicions_total{UUID=\"GPU-b\",Hostname=\"n1\",sm=\"3\"} 1\n",
              "sm=\"130\"} 1\n", "outcome=\"corrected\",cause=\"persistent\"} 2\n");
    cr_expect_null(strstr(o->out, "undiagnosed"), "%s", o->out);
}

Test(metrics, a_mismatch_without_an_event_is_still_counted)
{
    EXPECT_IN(ending_with(0, RUN FORGER "silent; " MOVED)->out,
              "_total{Hostname=\"n1\",outcome=\"uncorrected\",cause=\"undiagnosed\"} 1\n");
}

Test(metrics, a_program_that_links_the_library_writes_what_rk_run_would)
{
    const outcome *o = ending_with(0, "mkdir a b; app=$BUILD/examples/quickstart; "
                                      "RK_METRICS=a \"$RK\" emulate \"$app\" >&2; RK_METRICS=b "
                                      "\"$RK\" run --emulate \"$app\" >&2; "
                                      "grep -h UUID a/redundancy.prom | sort >a/sorted; grep -h "
                                      "UUID b/redundancy.prom | sort | diff a/sorted - && "
                                      "grep -v ' 0$' a/redundancy.prom");
    EXPECT_IN(o->out, "redundancy_checked_launches_total{",
              "redundancy_mismatches_total" GPU ",outcome=\"corrected\"");
}

Test(metrics, counts_that_could_not_be_written_fail_the_run)
{
    EXPECT_IN(ending_with(1, "mkdir d; run --metrics d sh -c 'rm -r d; " FORGER "timed'")->err,
              "cannot write the metrics");
}

Test(metrics, faults_that_tools_plant_raise_no_alert)
{
    const outcome *o = ending_with(
        0, "export RK_METRICS=.; \"$RK\" emulate --sms 3 \"$RK\" selftest --seconds 0 >&2 && "
           "\"$RK\" inject --emulate --trials 2 \"$BUILD/examples/quickstart\" >&2; ls");
    cr_expect_str_empty(o->out);
}
