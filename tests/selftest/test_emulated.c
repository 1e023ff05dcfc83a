/* `rk selftest` on machines that only the emulator can be, and on bad command lines. */
#include "run.h"

#include <criterion/criterion.h>
#include <string.h>

#define ON(machine) "\"$RK\" emulate " machine " \"$RK\" selftest --seconds 0 "

Test(selftest, every_visible_gpu_is_tested_unless_one_is_chosen)
{
    const run *r = run_shell(ON("--devices 2 --sms 3") "--json -");
    cr_assert_eq(r->status, 0, "%s", r->output);
    cr_expect_str_neq(text_in(device_of(r, 0), "gpu"), text_in(device_of(r, 1), "gpu"));

    r = run_shell(ON("--devices 2 --sms 3") "--device 1 --json -");
    cr_assert_eq(r->status, 0, "%s", r->output);
    cr_expect_eq(json_array_size(json_object_get(r->json, "devices")), 1);
    cr_expect_eq(number_in(device_of(r, 0), "device"), 1);
}

Test(selftest, what_was_not_tested_never_passes)
{
    expect_text(3, "no usable GPU", "CUDA_VISIBLE_DEVICES= \"$RK\" selftest");
    expect_text(3, "\"result\": \"untested\"", ON("--devices 0") "--json -");
    expect_text(3, "there is no device 1", ON("") "--device 1");
    expect_text(3, "0 of 1 ran the work and were compared", ON("--sms 1"));
    expect_text(3, "no fault was planted", ON("--sms 3") "--plant 3");
    expect_text(3, "out of memory", ON("--memory 1M"));
    expect_text(3, "cannot write", ON("--sms 3") "--json /dev/full");
    expect_text(3, "cannot write", ON("--sms 3") "--json /dev/null/report.json");
}

Test(selftest, the_text_names_a_faulty_sm_only_when_there_is_a_majority)
{
    expect_text(0, "Result: passed", ON("--sms 3"));
    expect_text(1, "SM 2 is FAULTY: fp64", ON("--sms 3") "--plant 2:FP64");
    const run *r = run_shell(ON("--sms 2") "--plant 0");
    cr_expect_eq(r->status, 1);
    cr_expect(strstr(r->output, "no majority") && !strstr(r->output, "FAULTY"), "%s", r->output);
}

Test(selftest, a_gpu_without_partitions_passes_and_says_so)
{
    expect_text(0, "could not be kept on separate SMs", ON("--sms 3 --no-partitions"));
}

Test(selftest, an_applications_settings_change_nothing)
{
    expect_text(0, "15 of 15",
                "RK_SCHEME=none RK_SAMPLE=100 RK_LOG=/dev/null/log RK_MEMORY_LIMIT=1 "
                "RK_PARTIAL_PROFILE=/dev/null/profile RK_PARTIAL_THRESHOLD=x RK_LOG_CLEAN=x "
                "RK_LOG_LEVEL=x " ON("--sms 3"));
}

Test(selftest, bad_command_lines_are_explained)
{
    expect_text(0, "--plant SM[:UNIT]", "\"$RK\" help selftest");
    expect_text(2, "did you mean '--device'", "\"$RK\" selftest --devcie 0");
    expect_text(2, "unknown option '-x'", "\"$RK\" selftest -x");
    expect_text(2, "--json needs a value", "\"$RK\" selftest --json");
    expect_text(2, "not '-1'", "\"$RK\" selftest --device -1");
    expect_text(2, "not 'nan'", "\"$RK\" selftest --seconds nan");
    expect_text(2, "below 2^53", "\"$RK\" selftest --seed 99999999999999999999");
    expect_text(2, "not '3,fp64'", "\"$RK\" selftest --plant 3,fp64");
    expect_text(2, "the nearest is 'shared'", "\"$RK\" selftest --plant 3:shard");
    expect_text(2, "unexpected '0'", "\"$RK\" selftest 0");
}
