/* `rk run` as a command: its options, what passes through it, and what needs the emulator. */
#include "fixture.h"

#include "wire/run_counts.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

TestSuite(command, .timeout = 120);

static const outcome *expect_error(const char *command, int status, const char *message)
{
    const outcome *o = shell("%s", command);
    cr_expect(o->status == status && strstr(o->err, message), "%s: got %d and:\n%s", command,
              o->status, o->err);
    return o;
}

Test(command, refuses_mistakes_before_it_runs_anything)
{
    static const struct {
        const char *command;
        int status;
        const char *message;
    } cases[] = {
        {"run", 2, "no program"},
        {"run --sheme auto echo ran", 2, "did you mean '--scheme'"},
        {"run --scheme lmkee echo ran", 2, "lmke"},
        {"run --policy absent echo ran", 2, "cannot read the policy absent"},
        {"echo 'k shceme=auto' >p; run --policy p echo ran", 2, "line 1"},
        {"RK_SAMPLE=often run echo ran", 2, "RK_SAMPLE"},
        {"run --json absent/report echo ran", 1, "cannot write absent/report"},
        {"run --json $(echo 1 >in; echo in) cat in", 2, "would overwrite"},
        {"\"$RK\" emulate --pvf $(echo 1 >in; echo in) cat in", 2, "would overwrite"},
        {"run --json . echo ran", 1, "cannot write ."},
        {"run ./absent", 127, "cannot run ./absent"},
        {"touch plain; run ./plain", 126, "cannot run ./plain"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const outcome *o = expect_error(cases[i].command, cases[i].status, cases[i].message);
        cr_expect(!o->report && !*o->out, "%s", cases[i].command);
    }
}

Test(command, passes_input_output_arguments_and_status_through)
{
    const outcome *o = expect(
        "echo in >i; run --emulate sh -c 'subject plain; cat; echo \"$1\"; echo err >&2; exit 7' "
        "sh '--json a b' <i",
        7, 5, 0, NULL);
    cr_expect_str_eq(o->out, "in\n--json a b\n");
    cr_expect(strncmp(o->err, "err\nrk run:", 11) == 0 && strstr(o->err, "100.0%  bump\n"), "%s",
              o->err);
    cr_expect_eq(count(o->report, "program_status"), 7);
}

Test(command, says_when_nothing_was_checked)
{
    expect_error("run true", NOTHING_CHECKED, "no kernel launch was seen");
    expect_error("run sh -c 'exit 127'", 127, "nothing was checked");
    cr_expect_str_empty(shell("(run true); ls")->out, "its temporary file must go");
}

Test(command, passes_signals_both_ways)
{
    const outcome *o = expect("run sh -c 'kill -TERM $$'", -SIGTERM, 0, 0, NULL);
    cr_expect_eq(count(o->report, "program_signal"), SIGTERM);
    expect("mkfifo up; (read -r _ <up; kill -USR1 $$) & "
           "run sh -c 'trap \"exit 5\" USR1; echo >up; for i in $(seq 300); do sleep 0.1; done'",
           5, 0, 0, NULL);
}

/* Real-time signals are queued, so that a second one cannot merge with the first. */
Test(command, passes_a_signal_on_only_if_the_program_has_not_had_it)
{
    static const char *const targets[] = {"-$job", "$job"};
    for (size_t i = 0; i < sizeof targets / sizeof *targets; i++) {
        const outcome *o =
            shell("mkfifo up; setsid \"$RK\" run subject count_signals >up & job=$!; "
                  "{ read -r _; sleep 0.2; kill -%d %s; cat; } <up; wait",
                  SIGRTMIN, targets[i]);
        cr_expect_str_eq(o->out, "1\n", "to %s: %s%s", targets[i], o->out, o->err);
    }
}

Test(command, leaves_dlsym_as_it_was)
{
    const outcome *o =
        shell("run sh -c 'LD_PRELOAD=$LD_PRELOAD:$BUILD/tests/run/libinterposer.so id -u'");
    cr_expect(strstr(o->out, "libc.so") && strstr(o->out, "the driver is absent"), "%s%s", o->out,
              o->err);
}

Test(command, works_from_a_directory_with_a_space)
{
    expect("mkdir -p 'a b/cli' 'a b/preload'; cp \"$RK\" 'a b/cli'; cp \"$BUILD\"/src/preload/*.so "
           "'a b/preload'; "
           "exec \"$RK\" emulate 'a b/cli/rk' run --json .json subject plain",
           0, 5, 0, NULL);
}

/* No compiler makes such a name, so this suite's own program stands in for the agent. */
__attribute__((constructor)) static void act_as_agent(void)
{
    const char *name = getenv("FORGED_NAME");
    if (!name)
        return;
    rk_tally_row *row = rk_tally_row_for(rk_tally_open(getenv(RK_TALLY_VARIABLE)), name, name);
    row->launches++;
    rk_tally_skip(row, RK_SKIP_REFUSED, 1, name);
    _Exit(0);
}

Test(command, keeps_names_as_text)
{
    cr_assert_eq(setenv("NAME", "k\"<b>%s%n\033[2J\n$(id)\xff", 1), 0);
    const outcome *o = expect("FORGED_NAME=$NAME run test-run-command \"$NAME\"", NOTHING_CHECKED,
                              0, 1, "refused");
    const char *kept = "k\"<b>%s%n\033[2J\n$(id)\xef\xbf\xbd";
    cr_expect_str_eq(text(json_array_get(json_object_get(o->report, "kernels"), 0), "name"), kept);
    cr_expect_str_eq(json_string_value(json_array_get(json_object_get(o->report, "command"), 1)),
                     kept);
    cr_expect(strstr(o->err, "k\"<b>%s%n\\x1b[2J\\x0a$(id)") && !strchr(o->err, '\033'), "%s",
              o->err);
}

Test(command, diagnoses_a_faulty_sm_in_a_kernel_launched_once)
{
    cr_assert_str_eq(shell("\"$RK\" emulate subject faulty_sm")->out, "result wrong\n");
    const outcome *o = shell("run --emulate --way copies subject faulty_sm");
    cr_expect(o->status == 0 && count(o->report, "corrected") == 1, "%s", o->err);
    cr_expect_str_eq(o->out, "result right\n");
    o = shell("run --emulate --scheme detect --way copies subject faulty_sm");
    cr_expect(o->status == CORRUPT && count(o->report, "uncorrected") == 1, "%s", o->err);
    cr_expect_str_eq(text(json_array_get(json_object_get(o->report, "kernels"), 0), "cause"),
                     "persistent");
}

/* The emulator leaves the fill undone until it is waited for. */
Test(command, tells_a_racing_fill_from_one_elsewhere)
{
    expect("RK_EMULATE_IDLE_MS=0 run --emulate subject fill_before", 0, 3, 0, NULL);
    expect("RK_EMULATE_IDLE_MS=0 run --emulate --way copies subject fill_before", 0, 2, 1, "race");
    expect("RK_EMULATE_IDLE_MS=0 run --emulate --way copies subject fill_elsewhere", 0, 3, 0, NULL);
}

Test(command, loses_no_write_in_any_order)
{
    for (int seed = 0; seed < 6; seed++) {
        cr_assert_eq(setenv("RK_EMULATE_SEED", (char[]){(char)('0' + seed), 0}, 1), 0);
        expect("RK_EMULATE_PACKED=1 run --emulate --scheme lmkes subject writes_after threads", 0,
               50, 0, NULL);
    }
}

Test(command, never_counts_a_launch_without_a_verdict_as_checked)
{
    expect("RK_EMULATE_IDLE_MS=0 run --emulate --way copies subject unwaited quick_exit", 0, 2, 3,
           "no-verdict");
    expect("RK_EMULATE_IDLE_MS=0 run --emulate subject unwaited quick_exit", NOTHING_CHECKED, 0, 5,
           "no-verdict");
}

Test(command, gives_its_memory_up_for_the_programs)
{
    expect("RK_EMULATE_MEMORY=32M run --emulate subject hungry", 0, 1, 0, NULL);
}

/* The program may fail by the error that it is given, but never by a wrong result. */
Test(command, a_failing_driver_call_never_goes_unseen_into_the_result)
{
    int protected_less = 0;
    for (int nth = 1; nth < 700; nth += 3) {
        const outcome *o =
            shell("RK_EMULATE_FAIL_CALL=%d run --emulate --scheme lmke subject careful", nth);
        cr_assert(o->report && o->status >= 0 && o->status != CORRUPT && !strstr(o->out, "wrong"),
                  "call %d: %s", nth, o->err);
        protected_less += o->status == 0 && count(o->report, "skipped") > 0;
    }
    cr_expect_gt(protected_less, 0);
}
