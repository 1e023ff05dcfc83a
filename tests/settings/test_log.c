/* Last errors, messages, and the names of constants. */
#include "base/log.h"
#include "fixture.h"

#include <criterion/redirect.h>
#include <pthread.h>
#include <redundancy/telemetry.h>

TestSuite(log, .init = fixture_enter, .fini = fixture_leave);

Test(log, a_description_may_quote_the_previous_one)
{
    cr_assert_str_empty(rk_last_error());
    cr_assert_eq(rk_fail(RK_ERR_NOMEM, "inner %d", 7), RK_ERR_NOMEM);
    rk_describe("outer: %s", rk_last_error());
    cr_assert_str_eq(rk_last_error(), "outer: inner 7");
    cr_assert_str_empty(fixture_messages());
}

static void *fail_elsewhere(void *unused)
{
    rk_describe("theirs");
    return unused;
}

Test(log, each_thread_has_its_own_last_error)
{
    rk_describe("mine");
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, fail_elsewhere, NULL), 0);
    cr_assert_eq(pthread_join(thread, NULL), 0);
    cr_assert_str_eq(rk_last_error(), "mine");
}

Test(log, a_long_name_hides_neither_end_of_a_description)
{
    char name[3001] = "";
    for (size_t i = 0; i < 3000; i++)
        name[i] = "€"[i % 3];
    rk_describe("kernel %s has no PTX", name);
    assert_contains(rk_last_error(), "kernel €");
    assert_contains(rk_last_error(), "€...€");
    assert_contains(rk_last_error(), "€ has no PTX");
    cr_assert_lt(strlen(rk_last_error()), RK_MESSAGE_SIZE);
}

Test(log, a_name_cannot_forge_a_line_or_drive_a_terminal)
{
    rk_log(RK_LOG_ERROR, "%s", "a\nb\x1b[2J\xc2\x9b\xff größe");
    cr_assert_str_eq(fixture_messages(), "0 a\\x0ab\\x1b[2J\\xc2\\x9b\\xff größe\n");
}

Test(log, less_grave_messages_are_dropped)
{
    rk_log(RK_LOG_INFO, "dropped");
    rk_log(RK_LOG_WARNING, "kept");
    rk_log_set_level(RK_LOG_ERROR);
    rk_log(RK_LOG_WARNING, "dropped");
    rk_log(RK_LOG_ERROR, "kept");
    cr_assert_str_eq(fixture_messages(), "1 kept\n0 kept\n");
}

Test(log, without_a_callback_messages_go_to_standard_error, .init = cr_redirect_stderr)
{
    rk_set_log_callback(NULL, NULL);
    rk_log(RK_LOG_WARNING, "look");
    cr_assert_stderr_eq_str("libredundancy: warning: look\n");
}

Test(log, constants_have_names_and_other_values_do_no_harm)
{
    cr_assert_str_eq(rk_status_name(RK_ERR_CORRUPT), "RK_ERR_CORRUPT");
    cr_assert_str_eq(rk_status_name(RK_STATUS_MAX_ENUM), "unknown status");
    cr_assert_str_eq(rk_cause_name(RK_CAUSE_NOT_REPRODUCIBLE), "not reproducible");
    cr_assert_str_eq(rk_cause_name(RK_CAUSE_MAX_ENUM), "unknown");
    cr_assert_str_eq(rk_verdict_name(RK_VERDICT_DIAGNOSED), "diagnosed");
    cr_assert_str_eq(rk_verdict_name(RK_VERDICT_MAX_ENUM), "unknown");
    cr_assert_null(rk_scheme_name(RK_SCHEME_MAX_ENUM));
    cr_assert_str_eq(rk_version(), RK_BUILD_VERSION);
}
