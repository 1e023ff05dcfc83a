/* Hotspot, NMF and conjugate gradient under RK_REDUCED. */
#include "apps/doubles.h"
#include "tests/reduced/fixture.h"

TestSuite(applications, .init = listen);

/* `result` is the index of a result among the program's arrays. */
static void exercise(const app::double_application &program, unsigned result)
{
    app::losses learnt = app::calibrate(program, program.small);
    for (const bool region : {false, true}) {
        cr_assert_gt(app::fewest_bits(learnt, region), 14);
        const app::double_instance unseen(program, program.small, 4 + region);
        unseen.enqueue({RK_REDUCED, region, &learnt});
        expect_clean(unseen.launch_count());
        unseen.require_reference();

        const app::doubles checked = unseen.download();
        unseen.enqueue();
        cr_assert(unseen.download() == checked);
    }

    const app::double_instance unseen(program, program.small, 6);
    for (const unsigned byte : {0, 6}) {
        const rk_fault fault = {0, result, (3 * sizeof(double)) + byte, 0x08};
        unseen.enqueue({RK_REDUCED, true, &learnt, false, &fault});
        wait_for(byte == 6 ? RK_ERR_CORRUPT : RK_OK);
    }
    cr_assert_any_throw(unseen.require_reference());
}

Test(applications, hotspot_is_right_and_checked_on_unseen_inputs)
{
    exercise(app::hotspot, 3);
}

Test(applications, nmf_is_right_and_checked_on_unseen_inputs)
{
    exercise(app::nmf, 2);
}

Test(applications, conjugate_gradient_is_right_and_checked_on_unseen_inputs)
{
    exercise(app::conjugate_gradient, 2);
}
