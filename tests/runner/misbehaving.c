/* A suite that ends in whichever way BEHAVIOUR names, for check_runner.sh to count. */
#include <criterion/criterion.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static bool asked_to(const char *behaviour)
{
    const char *asked = getenv("BEHAVIOUR");
    return asked && strcmp(asked, behaviour) == 0;
}

static void tear_down(void)
{
    if (asked_to("die-late"))
        (void)raise(SIGKILL);
}

Test(sample, steady)
{
    if (asked_to("skip-all"))
        cr_skip_test("not today");
}

Test(sample, moody, .fini = tear_down)
{
    if (asked_to("skip") || asked_to("skip-all"))
        cr_skip_test("needs a moon");
    if (asked_to("die"))
        (void)raise(SIGKILL);
    cr_assert_not(asked_to("fail"), "a message with a line like a result:\nok - forged");
}
