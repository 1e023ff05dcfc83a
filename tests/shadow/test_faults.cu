/* Kernels that go wrong on one SM, in whichever role that has. Which blocks it gets is up to the
 * scheduler, so each test tries one SM after another until it has seen enough. */
#include "emulator/control.h"
#include "fixture.cuh"

#include <algorithm>

TestSuite(shadow_faults, .init = ask_for_shadows);

enum {
    THREADS = 32,
    BLOCKS = 3,
    N = THREADS * BLOCKS,
    VICTIM = 41,
    NO_SM = 1000,
    MOST_LAUNCHES = 3000,
    ENOUGH = 4, /* faults in each role */
};

enum fault_kind {
    ONE_BIT,
    EVERY_VALUE,
    LOST_STORE
};

struct fault {
    unsigned sm;
    fault_kind kind;
};

static __device__ void store_badly(uint2 *y, uint2 value, fault f)
{
    const bool struck = this_sm() == f.sm && (f.kind == EVERY_VALUE || this_thread() == VICTIM);
    value.y ^= struck ? 1U << 18 : 0;
    if (!struck || f.kind != LOST_STORE)
        y[this_thread()] = value;
}

__global__ void write_badly(uint2 *y, unsigned skipped, fault f)
{
    if (this_thread() != static_cast<int>(skipped))
        store_badly(y, {threadIdx.x, blockIdx.x + 1}, f);
}

__global__ void update_badly(uint2 *y, unsigned skipped, fault f)
{
    const uint2 old = y[this_thread()];
    if (this_thread() != static_cast<int>(skipped))
        store_badly(y, {old.x * 3, old.y + 1}, f);
}

/* As advance(), but `by_sm` makes each SM give a result of its own. */
__global__ void advance_once(unsigned *y, unsigned by_sm)
{
    y[this_thread()] = (3 * y[this_thread()]) + 1 + (by_sm * this_sm());
}

using kernel = void (*)(uint2 *, unsigned, fault);

struct trial {
    rk_status status;
    rk_report report;
    bool right;
    std::string message;
};

/* Calls `judge` with each launch that mismatched, until it returns true. The others must be right.
 * The output is the second buffer of the list, and starts off a 16-byte boundary. */
template <class Judge>
static void try_sms(rk_scheme scheme, kernel launched, unsigned skipped, fault_kind kind,
                    Judge judge)
{
    const device_array<unsigned> other(4);
    const device_array<unsigned> all((2 * N) + 4);
    auto *y = reinterpret_cast<uint2 *>(all.data() + 2);
    const protection options(scheme,
                             {other.as(RK_INPUT), rk_buffer_of(y, N * sizeof *y, RK_INOUT)});
    launched<<<BLOCKS, THREADS>>>(y, skipped, {NO_SM, kind});
    const std::vector<unsigned> plain = all.read();

    for (unsigned i = 0; i < MOST_LAUNCHES; i++) {
        const fault f = {i ? i % sm_count() : unsigned{NO_SM}, kind};
        all.reset();
        ASSERT_OK(RK_LAUNCH_EX(&options, launched, BLOCKS, THREADS, y, skipped, f));
        trial t = {RK_OK, RK_REPORT_INIT, false, ""};
        t.status = rk_wait(&t.report);
        t.message = t.status == RK_OK ? "" : rk_last_error();
        t.right = all.holds(plain);
        cr_assert(t.right || t.status == RK_ERR_CORRUPT, "a fault on SM %u passed", f.sm);
        cr_assert(f.sm != NO_SM || (t.status == RK_OK && !t.report.counts.mismatched));
        if (t.report.counts.mismatched && judge(t)) {
            cr_assert_eq(copied(), 0);
            return;
        }
    }
    cr_assert_fail("too few faults struck");
}

static void expect_corrections(kernel launched, unsigned skipped, fault_kind kind)
{
    unsigned outvoted[2] = {0, 0};
    try_sms(RK_AUTO, launched, skipped, kind, [&](const trial &t) {
        const rk_mismatch &found = t.report.mismatch;
        cr_assert(t.status == RK_OK && t.report.counts.corrected == 1, "%s", t.message.c_str());
        cr_assert(found.buffer == 1 && (found.outvoted == 0 || found.outvoted == 1));
        if (kind == ONE_BIT)
            cr_assert(found.offset == (VICTIM * 8) + 6 && found.bytes == 1);
        outvoted[found.outvoted]++;
        return outvoted[0] >= ENOUGH && outvoted[1] >= ENOUGH;
    });
}

Test(shadow_faults, a_faulty_sm_is_outvoted_in_either_role)
{
    for (const kernel launched : {write_badly, update_badly}) {
        expect_corrections(launched, 5, ONE_BIT);
        expect_corrections(launched, 5, EVERY_VALUE);
    }
}

__global__ void churn_badly(unsigned *y, int turns, unsigned faulty)
{
    unsigned value = y[this_thread()];
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++)
        value = (value * value) + turn;
    y[this_thread()] = value ^ (this_sm() == faulty ? 4 : 0);
}

/* A round that is not due runs the kernel too, but executes hardly any of its instructions. */
Test(shadow_faults, the_first_rerun_of_a_kernel_with_a_loop_keeps_off_the_faulty_sm)
{
    constexpr int TURNS = 2000;
    const unsigned blocks = 2 * sm_count();
    const device_array<unsigned> y(blocks * THREADS);
    churn_badly<<<blocks, THREADS>>>(y.data(), TURNS, NO_SM);
    const std::vector<unsigned> plain = y.read();
    const auto instructions = [] {
        return on_emulator() ? rk_emulator_find()->counts().instructions : 0;
    };
    const auto launch = [&](unsigned faulty, uint64_t *cost) {
        y.reset();
        const uint64_t before = instructions();
        ASSERT_OK(RK_LAUNCH(RK_AUTO, churn_badly, blocks, THREADS, y.data(), y.bytes(), y.data(),
                            TURNS, faulty));
        const uint64_t corrected = WAIT(RK_OK).counts.corrected;
        *cost = instructions() - before;
        cr_assert(y.holds(plain), "SM %u", faulty);
        return corrected;
    };
    uint64_t healthy = 0;
    cr_assert_eq(launch(NO_SM, &healthy), 0);
    unsigned in_half[2] = {0, 0};
    for (unsigned i = 0; i < MOST_LAUNCHES && std::min(in_half[0], in_half[1]) < ENOUGH; i++) {
        const unsigned faulty = i % sm_count();
        uint64_t cost = 0;
        in_half[(faulty / 2) % 2] += launch(faulty, &cost);
        cr_assert(!on_emulator() || cost < healthy * 5 / 2, "SM %u spoilt a rerun", faulty);
    }
    cr_assert(std::min(in_half[0], in_half[1]) >= ENOUGH && !copied());
}

__global__ void update_three_badly(unsigned *wide, unsigned char *odd, unsigned *tiny,
                                   unsigned faulty)
{
    const int i = this_thread();
    const unsigned more = this_sm() == faulty ? 2 : 1;
    wide[i] += more;
    odd[i] += more;
    if (i < 3)
        tiny[i] += more;
}

Test(shadow_faults, one_checkpoint_serves_buffers_of_any_size_and_alignment)
{
    constexpr unsigned COUNT = 1312; /* The first buffer takes two blocks of the move. */
    const device_array<unsigned> wide(COUNT);
    const device_array<unsigned> bytes((COUNT / 4) + 2);
    const device_array<unsigned> tiny(3);
    unsigned char *odd = reinterpret_cast<unsigned char *>(bytes.data()) + 3;
    const protection options(
        RK_AUTO, {wide.as(RK_INOUT), rk_buffer_of(odd, COUNT, RK_INOUT), tiny.as(RK_INOUT)});
    update_three_badly<<<COUNT / THREADS, THREADS>>>(wide.data(), odd, tiny.data(), NO_SM);
    const std::vector<unsigned> plain[] = {wide.read(), bytes.read(), tiny.read()};
    uint64_t corrected = 0;
    for (unsigned i = 0; i < MOST_LAUNCHES && corrected < ENOUGH; i++) {
        for (const auto *array : {&wide, &bytes, &tiny})
            array->reset();
        ASSERT_OK(RK_LAUNCH_EX(&options, update_three_badly, COUNT / THREADS, THREADS, wide.data(),
                               odd, tiny.data(), i % sm_count()));
        corrected += WAIT(RK_OK).counts.corrected;
        cr_assert(wide.holds(plain[0]) && bytes.holds(plain[1]) && tiny.holds(plain[2]));
    }
    cr_assert(corrected >= ENOUGH && !copied());
}

Test(shadow_faults, detect_tells_where_and_claims_no_correction)
{
    for (const kernel launched : {write_badly, update_badly}) {
        unsigned seen = 0;
        try_sms(RK_DETECT, launched, 5, ONE_BIT, [&](const trial &t) {
            cr_assert(t.status == RK_ERR_CORRUPT && t.report.counts.uncorrected == 1);
            cr_assert(t.report.mismatch.buffer == 1 &&
                      t.report.mismatch.offset == (VICTIM * 8) + 6);
            return ++seen == 2 * ENOUGH;
        });
    }
}

Test(shadow_faults, stores_in_other_places_are_undone_by_a_checkpoint_or_a_full_rewrite)
{
    expect_corrections(update_badly, 5, LOST_STORE);
    expect_corrections(write_badly, N, LOST_STORE);
}

/* A primary that stored in other places than it should may have hit the element that is skipped. */
Test(shadow_faults, with_neither_they_are_reported)
{
    setenv("RK_MEMORY_LIMIT", "11K", 1); /* It has no room for a checkpoint. */
    unsigned reported = 0;
    try_sms(RK_AUTO, write_badly, 5, LOST_STORE, [&](const trial &t) {
        if (t.status == RK_OK)
            cr_assert_eq(t.report.mismatch.outvoted, 1);
        else
            cr_assert_neq(t.message.find("gone astray"), std::string::npos, "%s",
                          t.message.c_str());
        reported += t.status != RK_OK;
        return reported == ENOUGH;
    });
}

Test(shadow_faults, after_one_mismatch_there_is_a_checkpoint_for_them)
{
    try_sms(RK_AUTO, write_badly, 5, LOST_STORE, [](const trial &) { return true; });
    expect_corrections(write_badly, 5, LOST_STORE);
}

/* On one SM, an address has a wrong bit, and leads past the buffer. */
__global__ void write_astray(unsigned *y, unsigned faulty)
{
    y[this_thread() ^ (this_sm() == faulty && threadIdx.x == 0 ? 128 : 0)] = 7;
}

Test(shadow_faults, a_stray_store_is_never_passed)
{
    const device_array<unsigned> all(std::vector<unsigned>(256));
    unsigned strays = 0;
    for (unsigned i = 0; i < MOST_LAUNCHES && strays < ENOUGH; i++) {
        all.reset();
        ASSERT_OK(RK_LAUNCH(RK_AUTO, write_astray, BLOCKS, THREADS, all.data(),
                            N * sizeof(unsigned), all.data(), i % sm_count()));
        const rk_status status = rk_wait(nullptr);
        const std::vector<unsigned> left = all.read();
        const bool strayed = std::count(left.begin() + N, left.end(), 7) != 0;
        cr_assert_eq(status, strayed ? RK_ERR_CORRUPT : RK_OK);
        strays += strayed;
    }
    cr_assert(strays == ENOUGH && !copied());
}

/* The emulator gives the work of a small launch to just two SMs. */
Test(shadow_faults, an_sm_that_keeps_losing_is_named_once_and_gets_no_more_work)
{
    setenv("RK_EMULATE_SMS", "8", 1);
    const unsigned blocks = 4U * static_cast<unsigned>(sm_count());
    const device_array<unsigned> y(size_t{2} * THREADS * blocks);
    auto *cells = reinterpret_cast<uint2 *>(y.data());
    update_badly<<<blocks, THREADS>>>(cells, 5, {NO_SM, EVERY_VALUE});
    const std::vector<unsigned> plain = y.read();
    const auto mismatches = [&](unsigned sm) {
        y.reset();
        ASSERT_OK(RK_LAUNCH(RK_AUTO, update_badly, blocks, THREADS, cells, y.bytes(), cells, 5U,
                            (fault{sm, EVERY_VALUE})));
        const rk_counts counts = WAIT(RK_OK).counts;
        cr_assert(y.holds(plain) && !counts.fallbacks);
        return counts.mismatched;
    };

    uint64_t scattered = 0;
    for (unsigned i = 0; i < MOST_LAUNCHES && scattered < 40; i++)
        scattered += mismatches(i % sm_count());
    cr_assert(scattered == 40 && !logged("keeps off it"), "faults on all SMs name none");

    for (unsigned i = 0; i < MOST_LAUNCHES && !logged("keeps off it"); i++)
        (void)mismatches(5);
    for (unsigned i = 0; i < 60; i++)
        cr_assert_eq(mismatches(5), 0);
    cr_assert(logged("persistent; SM 5 ") == 1 && logged("keeps off it") == 1);
}

Test(shadow_faults, with_no_memory_for_a_checkpoint_auto_still_detects_and_counts_a_fallback)
{
    setenv("RK_MEMORY_LIMIT", "16K", 1);
    unsetenv("RK_DIAGNOSE");
    const unsigned blocks = 200;
    const device_array<unsigned> y(size_t{blocks} * THREADS);
    const protection options(RK_AUTO, {y.as(RK_INOUT)});
    ASSERT_OK(RK_LAUNCH_EX(&options, advance_once, blocks, THREADS, y.data(), 0U));
    const rk_counts counts = WAIT(RK_OK).counts;
    cr_assert(counts.checked == 1 && counts.fallbacks == 1 && y.holds(advanced(y.start(), 1)));
    cr_assert_eq(logged("mismatches are only detected"), 1);

    ASSERT_OK(RK_LAUNCH_EX(&options, advance_once, blocks, THREADS, y.data(), 1U));
    cr_assert_eq(WAIT(RK_ERR_CORRUPT).counts.uncorrected, 1);

    /* The diagnosis that is now due would need copies, and must not cost the launch. */
    ASSERT_OK(RK_LAUNCH_EX(&options, advance_once, blocks, THREADS, y.data(), 0U));
    cr_assert_eq(WAIT(RK_OK).counts.checked, 1);
}

Test(shadow_faults, a_result_that_differs_on_all_sms_is_never_passed)
{
    const device_array<unsigned> y(40 * THREADS);
    const auto launch = [&](rk_scheme scheme, int blocks) {
        ASSERT_OK(
            RK_LAUNCH(scheme, advance_once, blocks, THREADS, y.data(), y.bytes(), y.data(), 1U));
        cr_assert_eq(WAIT(RK_ERR_CORRUPT).counts.uncorrected, 1);
    };
    launch(RK_DETECT, 1);
    launch(RK_AUTO, 40);
    cr_assert_eq(copied(), 0);
    launch(RK_AUTO, 2);
    cr_assert_eq(logged("its shadow keeps differing"), 1);
}

__global__ void sum_badly(float *sum, unsigned faulty)
{
    atomicAdd(sum, static_cast<float>(this_thread() + (this_sm() == faulty)) / 3);
}

Test(shadow_faults, a_fault_is_not_put_down_to_float_atomics)
{
    unsetenv("RK_DIAGNOSE");
    const device_array<float> sum(std::vector<float>{0});
    uint64_t corrected = 0;
    for (unsigned i = 0; i < MOST_LAUNCHES && corrected < ENOUGH; i++) {
        ASSERT_OK(RK_LAUNCH(RK_AUTO, sum_badly, BLOCKS, THREADS, sum.data(), sum.bytes(),
                            sum.data(), i % sm_count()));
        corrected += WAIT(RK_OK).counts.corrected;
    }
    cr_assert(corrected == ENOUGH && !logged("not reproducible"));
}

Test(shadow_faults, planted_faults_keep_their_meaning)
{
    const device_array<unsigned> y(N);
    const protection options(RK_AUTO, {y.as(RK_INOUT)}, {{1, 0, 13, 4}});
    ASSERT_OK(RK_LAUNCH_EX(&options, advance_plain, BLOCKS, THREADS, y.count(), y.data(), 1U));
    const rk_report report = WAIT(RK_OK);
    cr_assert(report.mismatch.outvoted == 1 && report.mismatch.offset == 13);
    cr_assert(y.holds(advanced(y.start(), 1)) && logged("planted in copies") == 1);
}

static const rk_emulator_control *emulator_or_skip()
{
    const rk_emulator_control *emulator = rk_emulator_find();
    if (!emulator)
        cr_skip_test("only the emulator can strike memory");
    return emulator;
}

/* The first execution of the kernel from now on has one bit of what it writes flipped. */
static void strike_next(const rk_emulator_control *emulator, const char *name, unsigned bit)
{
    const rk_emulator_faults faults = {name, "1", false, 0, 0, bit};
    emulator->plant_faults(&faults);
}

Test(shadow_faults, the_emulators_fault_strikes_the_kernels_own_store)
{
    const rk_emulator_control *emulator = emulator_or_skip();
    const device_array<unsigned> y(N);
    for (const rk_scheme scheme : {RK_DETECT, RK_AUTO}) {
        y.reset();
        strike_next(emulator, "advance_once", 17);
        ASSERT_OK(
            RK_LAUNCH(scheme, advance_once, BLOCKS, THREADS, y.data(), y.bytes(), y.data(), 0U));
        const rk_mismatch found = WAIT(scheme == RK_AUTO ? RK_OK : RK_ERR_CORRUPT).mismatch;
        cr_assert(found.bytes == 1 && found.offset % 4 == 2);
        std::vector<unsigned> expected = advanced(y.start(), 1);
        expected[found.offset / 4] ^= scheme == RK_AUTO ? 0 : 1U << 17;
        cr_assert(y.holds(expected));
    }
    cr_assert(emulator->counts().faults == 2 && !copied());
}

__global__ void tally_by_adding(unsigned *bins, unsigned *)
{
    atomicAdd(&bins[this_thread() % 8], 3);
}

__global__ void tally_the_most(unsigned *bins, unsigned *)
{
    atomicMax(&bins[this_thread() % 8], 1000 + this_thread());
}

__global__ void tally_wide_and_store(unsigned *bins, unsigned *other)
{
    atomicAdd(reinterpret_cast<unsigned long long *>(bins) + (this_thread() % 4), 0x1FFFFFFFFULL);
    other[this_thread()] = 1;
}

Test(shadow_faults, a_fault_within_an_atomic_on_integers_is_reported)
{
    const rk_emulator_control *emulator = emulator_or_skip();
    const device_array<unsigned> bins(8);
    const device_array<unsigned> other(N);
    for (const auto launched : {tally_by_adding, tally_the_most, tally_wide_and_store}) {
        for (const rk_scheme scheme : {RK_DETECT, RK_AUTO}) {
            const protection options(
                scheme, {bins.as(RK_INOUT),
                         other.as(launched == tally_wide_and_store ? RK_INOUT : RK_INPUT)});
            for (const unsigned bit : {0U, 31U, 40U}) {
                ASSERT_OK(
                    RK_LAUNCH_EX(&options, launched, BLOCKS, THREADS, bins.data(), other.data()));
                cr_assert_eq(WAIT(RK_OK).counts.checked, 1);
                strike_next(emulator, "tally_", bit);
                ASSERT_OK(
                    RK_LAUNCH_EX(&options, launched, BLOCKS, THREADS, bins.data(), other.data()));
                cr_assert_eq(WAIT(RK_ERR_CORRUPT).counts.uncorrected, 1);
            }
        }
    }
    cr_assert(shadowed() == 3 && !copied());
}

/* As a busy GPU or MPS may leave a launch. */
Test(shadow_faults, on_a_single_sm_both_roles_run_and_that_is_a_fallback)
{
    setenv("RK_EMULATE_SMS", "1", 1);
    if (sm_count() != 1)
        cr_skip_test("only the emulator can have a single SM");
    const device_array<unsigned> y(100 * THREADS);
    for (const rk_scheme scheme : {RK_DETECT, RK_AUTO})
        ASSERT_OK(RK_LAUNCH(scheme, advance_plain, 100, THREADS, y.data(), y.bytes(), y.count(),
                            y.data(), 1U));
    const rk_counts counts = WAIT(RK_OK).counts;
    cr_assert(counts.checked == 2 && counts.fallbacks == 2 && !counts.mismatched);
    cr_assert(y.holds(advanced(y.start(), 1, 2)) && logged("replicas may share SMs") == 1);
}
