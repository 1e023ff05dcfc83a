/* The pool of copies. */
#include "support.cuh"

#include <array>

TestSuite(memory, .init = capture_log);

static size_t held(bool on_host = false)
{
    size_t bytes = 0;
    rk_memory_usage(on_host ? nullptr : &bytes, on_host ? &bytes : nullptr);
    return bytes;
}

Test(memory, a_scheme_holds_the_copies_it_promises_until_they_are_released)
{
    const device_array<unsigned> y(25000);
    for (const rk_scheme scheme : checking_schemes()) {
        set_case("%s", rk_scheme_name(scheme));
        y.reset();
        ASSERT_OK(launch_advance(protection(scheme, {y.as(RK_INOUT)}, {{1, 0, 0, 1}}), y));
        const bool small = rk_scheme_name(scheme)[0] == 's';
        if (scheme != RK_DETECT) /* Its diagnosis needs a checkpoint on the host. */
            cr_assert_eq(held(true) / y.bytes(), small ? 1 : 0, "%s", current_case());
        cr_assert_eq(held() / y.bytes(), small || scheme == RK_DETECT ? 1 : 2, "%s",
                     current_case());

        ASSERT_OK(rk_memory_release());
        cr_assert(held() == 0 && held(true) == 0);
        cr_assert_eq(WAIT(scheme == RK_DETECT ? RK_ERR_CORRUPT : RK_OK).counts.mismatched, 1,
                     "verdicts are kept");
        cr_assert(y.holds(advanced(y.start(), 1)));
    }
}

Test(memory, a_launch_past_the_limit_is_refused_and_streams_share_what_fits)
{
    setenv("RK_WAY", "copies", 1);
    const size_t count = 25000;
    const std::array<device_array<unsigned>, 3> ys = {device_array<unsigned>(count),
                                                      device_array<unsigned>(count),
                                                      device_array<unsigned>(count / 2)};
    const std::array<own_stream, 3> streams;
    const size_t limit = 3 * ys[0].bytes() / 2;
    rk_memory_set_limit(limit);
    ASSERT_REFUSED(RK_ERR_NOMEM, "no memory for copies",
                   launch_advance(protection(RK_AUTO, {ys[0].as(RK_INOUT)}), ys[0]));
    cr_assert(ys[0].untouched());

    for (size_t round = 0; round < 12; round++) {
        const device_array<unsigned> &y = ys[round % 3];
        protection options(RK_SMKES, {y.as(RK_INOUT)});
        options.stream = streams[round % 3].handle;
        ASSERT_OK(launch_advance(options, y));
        cr_assert_leq(held(), limit);
    }
    const rk_report report = WAIT(RK_OK);
    cr_assert(report.counts.checked == 12 && report.counts.mismatched == 0);
    for (const device_array<unsigned> &y : ys)
        cr_assert(y.holds(advanced(y.start(), 1, 4)));
}

Test(memory, a_full_device_refuses_the_launch_and_recovers)
{
    if (!on_emulator())
        cr_skip_test("needs the emulator: filling a GPU would fail the tests that run beside this");
    setenv("RK_EMULATE_MEMORY", "16M", 1);
    setenv("RK_WAY", "copies", 1);
    const device_array<unsigned> y(size_t{3} << 19);
    ASSERT_REFUSED(RK_ERR_NOMEM, "no memory for",
                   launch_advance(protection(RK_AUTO, {y.as(RK_INOUT)}), y));
    cr_assert(y.untouched());
    ASSERT_OK(RK_LAUNCH(RK_AUTO, advance_plain, 1, 32, y.data(), 128, 32, y.data(), 1));
    cr_assert_eq(WAIT(RK_OK).counts.checked, 1);
}

Test(memory, short_lived_streams_do_not_pile_up_copies)
{
    const device_array<unsigned> y(1000);
    for (int i = 0; i < 100; i++) {
        const own_stream stream;
        protection options(RK_AUTO, {y.as(RK_INOUT)});
        options.stream = stream.handle;
        ASSERT_OK(launch_advance(options, y));
        CUDA_OK(cudaStreamSynchronize(stream.handle));
    }
    cr_assert_lt(held(), 3 * y.bytes());
    cr_assert(WAIT(RK_OK).counts.checked == 100 && y.holds(advanced(y.start(), 1, 100)));
}

Test(memory, the_device_can_be_reset_and_used_again)
{
    for (const rk_scheme scheme : {RK_LMKES, RK_SMKE, RK_AUTO, RK_AUTO}) {
        set_case("%s", rk_scheme_name(scheme));
        {
            const device_array<unsigned> y(1000);
            ASSERT_OK(launch_advance(protection(scheme, {y.as(RK_INOUT)}, {{0, 0, 0, 1}}), y));
            cr_assert(y.holds(advanced(y.start(), 1)));
        }
        CUDA_OK(cudaDeviceReset());
        cr_assert_eq(WAIT(RK_OK).counts.corrected, 1, "the verdict outlives the context");
    }
    cr_assert_eq(held(), 0);
}

__global__ void hold_until(const volatile int *flag)
{
    while (!*flag)
        __nanosleep(1000);
}

Test(memory, a_repeated_launch_does_not_wait_for_the_device)
{
    const device_array<unsigned> y(1000);
    const own_stream stream;
    int *flag = nullptr;
    CUDA_OK(cudaMallocHost(&flag, sizeof *flag));
    const auto launch_all = [&] {
        for (const rk_scheme scheme : checking_schemes()) {
            protection options(scheme, {y.as(RK_INOUT)});
            options.stream = stream.handle;
            ASSERT_OK(launch_advance(options, y));
        }
    };
    launch_all();
    WAIT(RK_OK);

    /* A launch that waited would wait for ever. */
    *flag = 0;
    hold_until<<<1, 1, 0, stream.handle>>>(flag);
    launch_all();
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    cr_assert_eq(WAIT(RK_OK).counts.checked, 14);
    cr_assert(y.holds(advanced(y.start(), 1, 28)));
    CUDA_OK(cudaFreeHost(flag));
}
