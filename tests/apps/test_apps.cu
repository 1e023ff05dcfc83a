/* The nine applications under every scheme. APPS_SIZE=standard runs them at the Standard sizes.
 * Each test pays for a GPU context, so one test holds all of an application's cases. */
#include "apps/instance.h"
#include "apps/program.h"

#include <criterion/criterion.h>

#include <cstdlib>

using namespace app;

/* The clean runs are the control for this one. */
static void a_fault_is_corrected(instance &loaded, const results &plain)
{
    const rk_fault fault = {0, 0, 5, 0x10};
    protection how = {RK_AUTO, true};
    how.fault = &fault;
    loaded.reset();
    loaded.enqueue(how);
    const rk_counts counts = wait_for_verdicts();
    cr_assert_geq(counts.mismatched, 1);
    cr_assert_eq(counts.corrected, counts.mismatched);
    loaded.require_equal(plain);
}

static void run_all_cases(const application &program, size_t small_launches,
                          size_t standard_launches)
{
    try {
        const char *size = getenv("APPS_SIZE");
        const bool standard = size && parse_size(size);
        instance loaded(program, standard ? program.standard : program.small);
        cr_assert_eq(loaded.work.launches.size(), standard ? standard_launches : small_launches);

        const results plain = loaded.run_plain();
        cr_assert_leq(reference(program, loaded.size, loaded.work).check(plain), 1);
        cr_assert_eq(loaded.run_every_scheme(plain), 2 * (15 + 8 + 11));
        if (!standard)
            a_fault_is_corrected(loaded, plain);
    } catch (const std::exception &error) {
        cr_assert_fail("%s, seed 1: %s", program.name, error.what());
    }
}

#define APPLICATION(name, small_launches, standard_launches)            \
    Test(name, matches_its_reference_and_the_plain_run_in_every_scheme) \
    {                                                                   \
        run_all_cases(app::name, small_launches, standard_launches);    \
    }

APPLICATION(conv2d, 1, 1)
APPLICATION(conv3d, 5, 254)
APPLICATION(mm3, 3, 3)
APPLICATION(bicg, 2, 2)
APPLICATION(correlation, 4, 4)
APPLICATION(covariance, 3, 3)
APPLICATION(fdtd2d, 12, 1500)
APPLICATION(gemm, 1, 1)
APPLICATION(gramschmidt, 21, 6144)

/* What `check` threw, or "". */
template <class Check> static std::string complaint(const Check &check)
{
    try {
        check();
        return "";
    } catch (const std::runtime_error &error) {
        return error.what();
    }
}

Test(checks, notice_a_wrong_or_missing_result)
{
    for (const application *program : applications()) {
        instance loaded(*program, program->small);
        const reference expected(*program, loaded.size, loaded.work);
        const results unrun = loaded.download();
        const results plain = loaded.run_plain();
        const auto accepted = [&](const results &got) {
            return complaint([&] { expected.check(got); }).empty();
        };
        const auto equal = [&](const results &other) {
            return complaint([&] { loaded.require_equal(other); }).empty();
        };
        cr_assert(accepted(plain) && equal(plain), "%s", program->name);

        for (const auto &[name, values] : plain) {
            const std::string where = text("%s, array %s", program->name, name.c_str());
            results wrong = plain;
            float &last = wrong[name].back();
            last = nextafterf(last, INFINITY);
            cr_assert_not(equal(wrong), "%s: one step", where.c_str());
            for (const float bad : {(last * 1.01F) + copysignf(0.01F, last), NAN, INFINITY}) {
                last = bad;
                cr_assert_not(accepted(wrong), "%s: %g", where.c_str(), bad);
            }
            wrong[name] = unrun.at(name);
            cr_assert_not(accepted(wrong), "%s: never written", where.c_str());
        }
    }
}

Test(checks, notice_a_launch_that_was_not_compared)
{
    rk_counts counts = {};
    counts.launches = counts.checked = 3;
    const auto check = [&] { require_clean(counts, {RK_LMKE}, 3); };
    cr_assert(complaint(check).empty());
    counts.checked--;
    counts.skipped++;
    const std::string said = complaint(check);
    cr_assert_str_eq(said.c_str(), "the report counts 2 for 'checked', not 3");
}

Test(inputs, follow_the_seed)
{
    const auto first_input = [](const application &program, uint64_t seed) {
        workload work(seed);
        program.describe(program.small, work);
        return work.arrays.front().initial;
    };
    for (const application *program : applications()) {
        cr_assert(first_input(*program, 7) == first_input(*program, 7), "%s", program->name);
        cr_assert(first_input(*program, 7) != first_input(*program, 8), "%s", program->name);
    }
}
