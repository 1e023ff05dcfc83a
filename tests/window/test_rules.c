/* The pure functions of windows: who is to blame, when to sample, and when to hand over. */
#include "base/hash.h"
#include "preload/windows/budget.h"
#include "preload/windows/handover.h"
#include "window/blame.h"

#include <criterion/criterion.h>

/* What a replay on that lane gives. 1 is the usual result. */
typedef uint64_t behaviour(rk_lane lane, uint64_t *random);

static rk_blame blame_for(behaviour *run, rk_replays replays, uint64_t seed)
{
    rk_blame blame;
    replays.rounds = 16;
    for (rk_lane lane; (lane = rk_blame_find(&replays, &blame)) != RK_LANES;) {
        cr_assert_lt(replays.runs[lane], RK_MOST_ROUNDS);
        replays.results[lane][replays.runs[lane]++] = run(lane, &seed);
    }
    return blame;
}

static const rk_replays plain = {.moves = true, .fits_lane_c = true};
static const rk_replays racing = {.may_race = true, .moves = true, .fits_lane_c = true};

/* Of 1,000 seeds, how many end with that kind of blame. */
static int times_blamed(behaviour *run, rk_replays replays, rk_blame_kind kind)
{
    int times = 0;
    for (uint64_t seed = 0; seed < 1000; seed++)
        times += blame_for(run, replays, seed).kind == kind;
    return times;
}

#define BEHAVIOUR(name, result)                          \
    static uint64_t name(rk_lane lane, uint64_t *random) \
    {                                                    \
        const uint64_t noise = rk_random_next(random);   \
        (void)lane;                                      \
        (void)noise;                                     \
        return (result);                                 \
    }

BEHAVIOUR(steady, 1)
BEHAVIOUR(always_varies, noise)
BEHAVIOUR(has_two_results, 1 + (noise % 2))
BEHAVIOUR(often_agrees, noise % 4 ? 1 : noise)
BEHAVIOUR(seldom_agrees, noise % 4 ? noise : 1)
BEHAVIOUR(loses_a_race_now_and_then, noise % 5 ? 1 : 2)
BEHAVIOUR(races_on_b_alone, lane == RK_LANE_A || noise % 3 ? 1 : 2)
BEHAVIOUR(counts_sms, lane == RK_LANE_B ? RK_LANE_A : lane)
BEHAVIOUR(reads_its_sm, lane)
BEHAVIOUR(reads_its_sm_and_wanders_on_b, lane == RK_LANE_B ? noise : lane)
BEHAVIOUR(faulty_b, lane == RK_LANE_A || lane == RK_LANE_C ? 1 : 2 + lane)
BEHAVIOUR(faulty_c, lane == RK_LANE_MAIN || lane == RK_LANE_C ? 2 + lane : 1)
BEHAVIOUR(sums_in_order_on_halves,
          lane == RK_LANE_A || lane == RK_LANE_B || lane == RK_LANE_AB ? 1 : noise)
BEHAVIOUR(sums_by_sm_count, lane == RK_LANE_MAIN                     ? 2
                            : lane == RK_LANE_C || lane == RK_LANE_D ? 3
                                                                     : 1)
BEHAVIOUR(flaky_a, lane == RK_LANE_B || lane == RK_LANE_C || noise % 2 ? 1 : noise)
BEHAVIOUR(lone_block_faulty_b, lane == RK_LANE_A || noise % (lane == RK_LANE_B ? 8 : 20) ? 1 : 2)
BEHAVIOUR(lone_block_faulty_c, lane == RK_LANE_A || lane == RK_LANE_B || lane == RK_LANE_AB ||
                                       lane == RK_LANE_D || noise % (lane == RK_LANE_C ? 4 : 20)
                                   ? 1
                                   : 2)

Test(blame, none_where_all_agree)
{
    const rk_blame blame = blame_for(steady, plain, 0);
    cr_expect(blame.kind == RK_BLAME_NOTHING && blame.runs == 48 && blame.right == 1);
}

Test(blame, a_kernel_that_varies_is_hardly_ever_taken_for_a_faulty_sm)
{
    cr_expect_eq(times_blamed(always_varies, plain, RK_BLAME_KERNEL), 1000);
    cr_expect_geq(times_blamed(has_two_results, racing, RK_BLAME_KERNEL), 995);
    cr_expect_geq(times_blamed(often_agrees, racing, RK_BLAME_KERNEL), 990);
    cr_expect_leq(times_blamed(often_agrees, racing, RK_BLAME_SMS), 5);
    cr_expect_eq(blame_for(reads_its_sm, plain, 0).kind, RK_BLAME_KERNEL);
}

Test(blame, without_atomics_the_one_result_that_recurs_is_right)
{
    cr_expect_geq(times_blamed(often_agrees, plain, RK_BLAME_ANYWHERE), 970);
    cr_expect_eq(blame_for(often_agrees, plain, 0).right, 1);
    cr_expect_geq(times_blamed(seldom_agrees, plain, RK_BLAME_ANYWHERE), 970);
    cr_expect_eq(blame_for(seldom_agrees, plain, 0).right, 1);
}

Test(blame, a_race_between_stores_is_known_by_its_few_outcomes)
{
    cr_expect_geq(times_blamed(loses_a_race_now_and_then, plain, RK_BLAME_KERNEL), 940);
    cr_expect_eq(blame_for(loses_a_race_now_and_then, plain, 0).right, 1);
}

Test(blame, a_race_for_an_atomic_may_show_on_one_partition_alone)
{
    cr_expect_geq(times_blamed(races_on_b_alone, racing, RK_BLAME_KERNEL), 998);
    cr_expect_eq(blame_for(races_on_b_alone, racing, 0).right, 1);
    /* Without atomics, the same results are a fault's. */
    cr_expect_eq(times_blamed(races_on_b_alone, plain, RK_BLAME_KERNEL), 0);
}

Test(blame, a_kernel_that_depends_on_the_number_of_sms_keeps_the_whole_gpus_result)
{
    const rk_blame blame = blame_for(counts_sms, plain, 0);
    cr_expect(blame.kind == RK_BLAME_SM_COUNT && blame.trusted == RK_LANE_MAIN &&
              blame.right == RK_LANE_MAIN);
}

Test(blame, a_faulty_sm_is_found_in_any_group_despite_atomics)
{
    rk_blame blame = blame_for(faulty_b, racing, 0);
    cr_expect(blame.kind == RK_BLAME_SMS && blame.faulty == RK_LANE_B &&
              blame.trusted == RK_LANE_A && blame.right == 1);
    blame = blame_for(faulty_c, racing, 0);
    cr_expect(blame.kind == RK_BLAME_SMS && blame.faulty == RK_LANE_C && blame.right == 1);
    cr_expect_geq(times_blamed(flaky_a, racing, RK_BLAME_SMS), 990);
    cr_expect_eq(blame_for(flaky_a, racing, 0).faulty, RK_LANE_A);
}

/* cuDNN's backward pass of attention does so on a healthy GPU. */
Test(blame, the_small_partition_is_not_blamed_for_what_its_size_does_to_sums)
{
    cr_expect_eq(times_blamed(sums_in_order_on_halves, racing, RK_BLAME_KERNEL), 1000);
    cr_expect_eq(blame_for(sums_by_sm_count, racing, 0).kind, RK_BLAME_SM_COUNT);
    rk_replays without_a_control = racing;
    without_a_control.lacks_lane_d = true;
    cr_expect_eq(times_blamed(sums_in_order_on_halves, without_a_control, RK_BLAME_KERNEL), 1000);
    cr_expect_eq(blame_for(faulty_c, without_a_control, 0).kind, RK_BLAME_SMS);
}

Test(blame, a_faulty_sm_that_a_lone_block_seldom_meets_is_never_the_kernels_race)
{
    cr_expect_eq(times_blamed(lone_block_faulty_b, plain, RK_BLAME_KERNEL), 0);
    cr_expect_eq(times_blamed(lone_block_faulty_c, plain, RK_BLAME_KERNEL), 0);
}

Test(blame, a_kernel_that_asks_for_its_sm_may_keep_its_place_on_one_half_alone)
{
    const rk_replays asking = {.moves = true, .fits_lane_c = true, .asks_place = true};
    cr_expect_eq(times_blamed(reads_its_sm_and_wanders_on_b, asking, RK_BLAME_KERNEL), 1000);
    cr_expect_gt(times_blamed(flaky_a, asking, RK_BLAME_SMS), 990);
}

Test(blame, two_steady_halves_without_a_third_group_are_not_excused)
{
    cr_expect_eq(blame_for(faulty_b, (rk_replays){.moves = true}, 0).kind, RK_BLAME_UNDECIDED);
}

/* A minute of a program with steps of 300 launches and 35 ms. The host makes a step's launches at
 * once, and waits for them. A window ends with its step, and costs 12 ms and 1.6 times its
 * launches' time. */
typedef struct minute {
    double slowdown, checked;
    int reached[300];
} minute;

static void simulate(rk_budget budget, rk_sample sample, int minutes, minute *out)
{
    const int64_t launch_ns = 35000000 / 300;
    int64_t now = 1;
    int64_t own = 0;
    int64_t checked = 0;
    while (own < minutes * INT64_C(60000000000)) {
        for (size_t launch = 0; launch < 300;) {
            if (!rk_budget_allows(&budget, sample, now)) {
                launch++;
                continue;
            }
            size_t length = 0;
            for (; length < rk_budget_length(&budget, sample) && launch < 300; length++)
                out->reached[launch++]++;
            const int64_t duration = (int64_t)length * launch_ns;
            const int64_t cost = 12000000 + (duration * 16 / 10);
            rk_budget_learn(&budget, length, duration, 4000000);
            rk_budget_charge(&budget, cost);
            now += cost;
            checked += duration;
        }
        now += 300 * launch_ns;
        own += 300 * launch_ns;
    }
    out->slowdown = (double)now / (double)own;
    out->checked = (double)checked / (double)own;
}

Test(budget, spends_its_share_of_the_time)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        minute m = {0};
        simulate((rk_budget){.random = seed}, (rk_sample){.budget = 0.01}, 1, &m);
        cr_expect(m.slowdown > 1.007 && m.slowdown < 1.013 && m.checked > 0.003, "%g, %g",
                  m.slowdown, m.checked);
    }
}

Test(budget, reaches_every_launch_of_a_step)
{
    minute m = {0};
    simulate((rk_budget){0}, (rk_sample){.budget = 0.01}, 60, &m);
    for (int launch = 0; launch < 300; launch++)
        cr_expect_gt(m.reached[launch], 0, "launch %d", launch);
}

Test(budget, checks_one_launch_in_so_many_or_all)
{
    minute m = {0};
    simulate((rk_budget){0}, (rk_sample){.every = 50}, 1, &m);
    cr_expect_float_eq(m.checked, 0.02, 0.004);
    simulate((rk_budget){.is_lifted = true}, (rk_sample){.budget = 0.01}, 1, &m);
    cr_expect_eq(m.checked, 1);
}

enum {
    MICROSECOND = 1000,
    MILLISECOND = 1000 * MICROSECOND
};

/* Runs bursts of launches of 100 µs, with a wait after each. Returns how many the engine got. */
static unsigned hand_over(rk_handovers *all, rk_handover *kernel, unsigned bursts,
                          unsigned launches, int64_t overhead)
{
    unsigned handed = 0;
    for (unsigned burst = 0; burst < bursts; burst++) {
        unsigned held = 0;
        for (unsigned i = 0; i < launches; i++)
            held += !rk_handover_is_due(all, kernel, false, held > 0);
        if (held)
            rk_handover_learn(all, kernel, held, (int64_t)held * 100 * MICROSECOND, overhead);
        all->streak = 0;
        handed += launches - held;
    }
    return handed;
}

Test(handover, leaves_long_windows_alone_and_ends_short_ones)
{
    rk_handovers all = {0};
    rk_handover kernel = {.has_engine = true};
    cr_expect_eq(hand_over(&all, &kernel, 1000, 100, MILLISECOND), 0);
    cr_expect_gt(hand_over(&all, &kernel, 1000, 1, MILLISECOND), 980);
    cr_expect_lt(hand_over(&all, &kernel, 1000, 1000, MILLISECOND), 40);
}

Test(handover, soon_stops_returning_to_windows_that_are_too_dear)
{
    rk_handovers all = {0};
    rk_handover kernel = {.has_engine = true};
    cr_expect_gt(hand_over(&all, &kernel, 1000, 100, 30 * MILLISECOND), 99500);
}

Test(handover, keeps_windows_where_other_kernels_need_them)
{
    rk_handovers all = {0};
    rk_handover kernel = {.has_engine = true};
    rk_handover closed = {0};
    for (int step = 0; step < 100; step++) {
        cr_assert_eq(hand_over(&all, &closed, 1, 1, MILLISECOND), 0);
        cr_assert_eq(hand_over(&all, &kernel, 10, 1, MILLISECOND), 0);
    }
    cr_expect_gt(hand_over(&all, &kernel, 1000, 1, MILLISECOND), 900);
}
