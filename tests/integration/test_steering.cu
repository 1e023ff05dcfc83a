/* What decides, from launch to launch, how a kernel is protected: sampling, policy and diagnosis;
 * and what tells of it: events and totals. */
#include "support.cuh"

#include <chrono>
#include <fstream>
#include <map>
#include <unistd.h>

TestSuite(steering, .init = capture_log);

static rk_counts run(const rk_options &options, const device_array<unsigned> &y, int times)
{
    for (int i = 0; i < times; i++)
        ASSERT_OK(launch_advance(options, y));
    return WAIT(RK_OK).counts;
}

Test(steering, sampling_checks_the_first_launches_one_in_n_and_all_after_a_mismatch)
{
    const device_array<unsigned> y(16);
    protection options(RK_AUTO, {y.as(RK_INOUT)}, {{0, 0, 0, 1}});
    options.sample.every = 50;
    options.fault_count = 0;
    cr_assert_eq(run(options, y, 3).checked, 3);
    const rk_counts sampled = run(options, y, 200);
    cr_assert(sampled.checked == 4 && sampled.skipped == 196);

    /* Nobody calls rk_wait() after the mismatch, and the next launch still hears of it. */
    options.fault_count = 1;
    options.sample.every = 0;
    ASSERT_OK(launch_advance(options, y));
    options.fault_count = 0;
    options.sample.every = 50;
    CUDA_OK(cudaDeviceSynchronize());
    const rk_counts alert = run(options, y, 100);
    cr_assert(alert.corrected == 1 && alert.checked == 101);
    cr_assert_eq(run(options, y, 100).checked, 2);
    cr_assert(y.holds(advanced(y.start(), 1, 404)));
}

Test(steering, a_time_budget_checks_again_once_time_has_passed)
{
    const device_array<unsigned> y(16);
    protection options(RK_AUTO, {y.as(RK_INOUT)});
    options.sample.budget = 1e-12;
    cr_assert_eq(run(options, y, 50).checked, 3);
    cr_assert_eq(run(options, y, 50).checked, 0);

    options.sample.budget = 1;
    uint64_t checked = 0;
    for (int i = 0; i < 10000 && !checked; i++) {
        usleep(1000);
        checked = run(options, y, 1).checked;
    }
    cr_assert_eq(checked, 1);
}

Test(steering, the_environment_and_a_policy_override_the_program)
{
    setenv("RK_SCHEME", " Detect ", 1);
    const device_array<unsigned> y(16);
    const protection faulty(RK_NONE, {y.as(RK_INOUT)}, {{0, 0, 0, 1}});
    ASSERT_OK(launch_advance(faulty, y));
    WAIT(RK_ERR_CORRUPT);

    char path[] = "/tmp/rk-policy-XXXXXX";
    const int file = mkstemp(path);
    cr_assert_geq(file, 0);
    close(file);
    std::ofstream(path) << "version = 1\nadvance scheme=auto\n";
    ASSERT_OK(rk_policy_load(path));
    cr_assert_eq(remove(path), 0);
    cr_assert_eq(run(faulty, y, 1).corrected, 1);
    ASSERT_OK(RK_LAUNCH_EX(&faulty, advance_plain, 1, 16, 16, y.data(), 1));
    WAIT(RK_ERR_CORRUPT);
}

Test(steering, events_and_totals_tell_of_every_verdict)
{
    setenv("RK_DIAGNOSE", "0", 1);
    static std::vector<rk_event> &events = *new std::vector<rk_event>;
    rk_set_event_callback([](void *, const rk_event *event) { events.push_back(*event); }, nullptr);
    const device_array<unsigned> y(16);
    ASSERT_OK(launch_advance(protection(RK_LMKE, {y.as(RK_INOUT)}), y));
    ASSERT_OK(launch_advance(protection(RK_AUTO, {y.as(RK_INOUT)}, {{1, 0, 9, 1}}), y));
    ASSERT_OK(launch_advance(protection(RK_DETECT, {y.as(RK_INOUT)}, {{1, 0, 9, 1}}), y));
    WAIT(RK_ERR_CORRUPT);
    ASSERT_REFUSED(RK_ERR_INVALID, "empty",
                   RK_LAUNCH(RK_AUTO, advance_plain, 0, 1, y.data(), 64, 16, y.data(), 1));

    cr_assert_eq(events.size(), 4);
    cr_assert(events[0].verdict == RK_VERDICT_CLEAN && events[0].scheme == RK_LMKE);
    cr_assert(events[1].verdict == RK_VERDICT_CORRECTED && events[1].mismatch.offset == 9);
    cr_assert(events[2].verdict == RK_VERDICT_UNCORRECTED &&
              events[3].verdict == RK_VERDICT_REFUSED);
    cr_assert(events[0].device == 0 && strlen(events[0].gpu) == 40 &&
              strncmp(events[0].gpu, "GPU-", 4) == 0);

    std::map<std::string, rk_counts> totals;
    rk_totals_visit(
        [](void *map, const rk_totals *one) {
            (*static_cast<decltype(totals) *>(map))[one->kernel] = one->counts;
        },
        &totals);
    cr_assert_eq(totals.size(), 2);
    cr_assert(totals["advance"].checked == 3 && totals["advance"].corrected == 1 &&
              totals["advance"].uncorrected == 1);
    cr_assert_eq(totals["advance_plain"].refused, 1);
}

static rk_cause cause_of(const char *kernel)
{
    std::pair<const char *, rk_cause> query = {kernel, RK_CAUSE_MAX_ENUM};
    rk_totals_visit(
        [](void *user, const rk_totals *totals) {
            auto *q = static_cast<decltype(query) *>(user);
            if (strcmp(totals->kernel, q->first) == 0)
                q->second = totals->cause;
        },
        &query);
    return query.second;
}

Test(steering, a_mismatch_that_does_not_recur_is_transient_and_undiagnosed_until_then)
{
    const device_array<unsigned> y(1000);
    for (const rk_scheme scheme : {RK_AUTO, RK_DETECT, RK_SXBSKE}) {
        y.reset();
        ASSERT_OK(launch_advance(protection(scheme, {y.as(RK_INOUT)}, {{1, 0, 0, 1}}), y));
        cr_assert_eq(WAIT(scheme == RK_DETECT ? RK_ERR_CORRUPT : RK_OK).mismatch.cause,
                     RK_CAUSE_UNDIAGNOSED);
        cr_assert_eq(cause_of("advance"), RK_CAUSE_UNDIAGNOSED);
        cr_assert_eq(run(protection(scheme, {y.as(RK_INOUT)}), y, 2).checked, 2);
        cr_assert_eq(cause_of("advance"), RK_CAUSE_TRANSIENT);
        cr_assert(y.holds(advanced(y.start(), 1, 3)), "the reruns leave no trace");
    }
    /* Reruns are bounded: these mismatches get none. */
    for (int i = 0; i < 5; i++)
        run(protection(RK_AUTO, {y.as(RK_INOUT)}, {{1, 0, 0, 1}}), y, 1);
    cr_assert_eq(logged("diagnosis"), 3);
}

__global__ void sick_sm(unsigned *y, unsigned faulty)
{
    __nanosleep(2000);
    y[blockIdx.x] = (3 * y[blockIdx.x]) + 1 + (this_sm() == faulty ? 4096 : 0);
}

Test(steering, a_faulty_sm_is_persistent)
{
    const device_array<unsigned> y(static_cast<size_t>(sm_count()) * 8);
    const auto run_with = [&](int sm) {
        y.reset();
        ASSERT_OK(RK_LAUNCH(RK_AUTO, sick_sm, y.count(), 1, y.data(), y.bytes(), y.data(), sm));
        const rk_report report = WAIT(RK_OK);
        cr_assert(y.holds(advanced(y.start(), 1)));
        return report;
    };
    int sm = 0;
    while (run_with(sm).counts.corrected == 0) /* An SM of the third partition is never used. */
        cr_assert_lt(++sm, sm_count());
    cr_assert_eq(run_with(sm).mismatch.cause, RK_CAUSE_PERSISTENT);
}

__global__ void hand_out_slots(unsigned *slots, unsigned *next)
{
    __nanosleep(static_cast<unsigned>(clock64()) % 2000);
    slots[atomicAdd(next, 1) % gridDim.x] = blockIdx.x;
}

__global__ void race(unsigned *y)
{
    __nanosleep(static_cast<unsigned>(clock64()) % 2000);
    for (unsigned i = 0; i < 64; i++)
        y[(blockIdx.x + i) % gridDim.x] = blockIdx.x;
}

Test(steering, atomics_and_races_are_not_reproducible_and_never_faulty_hardware)
{
    const device_array<unsigned> y(512);
    const device_array<unsigned> next(std::vector<unsigned>(1));
    const protection options(RK_AUTO, {y.as(RK_INOUT), next.as(RK_INOUT)});
    for (const rk_cause cause : {RK_CAUSE_UNDIAGNOSED, RK_CAUSE_NOT_REPRODUCIBLE}) {
        ASSERT_OK(RK_LAUNCH_EX(&options, hand_out_slots, 512, 1, y.data(), next.data()));
        cr_assert_eq(WAIT(RK_ERR_CORRUPT).mismatch.cause, cause);
        ASSERT_OK(RK_LAUNCH(RK_AUTO, race, 512, 1, y.data(), y.bytes(), y.data()));
        cr_assert_eq(WAIT(RK_ERR_CORRUPT).mismatch.cause, cause);
    }
    cr_assert(next.holds({1024}));
}
