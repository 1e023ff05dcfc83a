/* A round is one replay on the whole GPU, and one on each of the two large partitions. Those have
 * equally many SMs, so a kernel's own ways show on both alike, and a faulty SM shows on one. */
#include "window/blame.h"

enum {
    FEWEST_ROUNDS = 4,
    ROUNDS_TO_FIND_A_MAJORITY = 8,
    ROUNDS_TO_FIND_ANY = 20, /* A result of one run in four comes on every lane in so many. */
    /* A kernel that varies on both partitions alike puts so many odd results on one, and none on
     * the other, once in 500 times. */
    ONE_SIDED = 10,
    RUNS_OF_A_THIRD_GROUP = 4,
    CONVINCING = 4, /* So many equal results, or odd ones, are no accident. */
    LANES_OF_A_ROUND = 3
};

#define WHOLE RK_LANE_MAIN

static const rk_lane lanes_of_a_round[LANES_OF_A_ROUND] = {WHOLE, RK_LANE_A, RK_LANE_B};

static unsigned count_unlike(const rk_replays *replays, rk_lane lane, uint64_t result)
{
    unsigned unlike = 0;
    for (unsigned i = 0; i < replays->runs[lane]; i++)
        unlike += replays->results[lane][i] != result;
    return unlike;
}

static bool always_gives(const rk_replays *replays, rk_lane lane, uint64_t result)
{
    return count_unlike(replays, lane, result) == 0;
}

static bool mostly_gives(const rk_replays *replays, rk_lane lane, uint64_t result)
{
    return 2 * count_unlike(replays, lane, result) < replays->runs[lane];
}

static bool is_steady(const rk_replays *replays, rk_lane lane)
{
    return always_gives(replays, lane, replays->results[lane][0]);
}

/* Whether the lane gives the usual result now and then, and most of its others more than once. */
static bool has_few_outcomes(const rk_replays *replays, rk_lane lane, uint64_t usual)
{
    unsigned recurring = 0;
    for (unsigned i = 0; i < replays->runs[lane]; i++) {
        const uint64_t result = replays->results[lane][i];
        recurring +=
            result != usual && replays->runs[lane] - count_unlike(replays, lane, result) > 1;
    }
    const unsigned odd = count_unlike(replays, lane, usual);
    return odd < replays->runs[lane] && 2 * recurring > odd;
}

static rk_lane decide(const rk_replays *replays, rk_blame decision, rk_blame *blame)
{
    for (rk_lane lane = 0; lane < RK_LANES; lane++) {
        decision.runs += replays->runs[lane];
        decision.wrong_runs += count_unlike(replays, lane, decision.right);
    }
    *blame = decision;
    return RK_LANES;
}

static rk_lane accuse(const rk_replays *replays, rk_lane faulty, rk_blame *blame)
{
    const rk_lane trusted = faulty == RK_LANE_A ? RK_LANE_B : RK_LANE_A;
    return decide(replays,
                  (rk_blame){RK_BLAME_SMS, faulty, trusted, .right = replays->results[trusted][0]},
                  blame);
}

/* How many replays of the rounds gave the result, and on how many of their lanes. */
static unsigned count_like(const rk_replays *replays, uint64_t result, unsigned *lanes)
{
    unsigned like = 0;
    *lanes = 0;
    for (size_t i = 0; i < LANES_OF_A_ROUND; i++) {
        const unsigned here =
            replays->runs[lanes_of_a_round[i]] - count_unlike(replays, lanes_of_a_round[i], result);
        like += here;
        *lanes += here > 0;
    }
    return like;
}

/* No group of SMs is proved faulty. A fault seldom gives one wrong result twice, while a race has
 * few outcomes, which come again. So a result that stands alone in recurring is the right one. So
 * is one that a partition gives every time: a small grid seldom meets the faulty SM of the other.
 */
static rk_lane judge_scatter(const rk_replays *replays, rk_blame *blame)
{
    const unsigned rounds = replays->runs[WHOLE];
    if (rounds < ROUNDS_TO_FIND_A_MAJORITY)
        return WHOLE;
    uint64_t usual = 0;
    unsigned most = 0;      /* replays that gave it; it must have come on every lane */
    unsigned recurring = 0; /* replays whose result came more than once */
    for (unsigned i = 0; i < LANES_OF_A_ROUND * rounds; i++) {
        const uint64_t result =
            replays->results[lanes_of_a_round[i % LANES_OF_A_ROUND]][i / LANES_OF_A_ROUND];
        unsigned lanes = 0;
        const unsigned like = count_like(replays, result, &lanes);
        recurring += like > 1;
        if (like > most && lanes == LANES_OF_A_ROUND) {
            usual = result;
            most = like;
        }
    }
    const unsigned odd = (LANES_OF_A_ROUND * rounds) - most;
    const bool spares_a_partition = replays->moves && (always_gives(replays, RK_LANE_A, usual) ||
                                                       always_gives(replays, RK_LANE_B, usual));
    if (!replays->may_race && rounds < RK_MOST_ROUNDS &&
        (most ? most < CONVINCING || odd < CONVINCING || spares_a_partition
              : rounds < ROUNDS_TO_FIND_ANY))
        return WHOLE;
    const bool others_recur = recurring > most && 3 * (recurring - most) > 2 * odd;
    const rk_lane steady = always_gives(replays, RK_LANE_A, usual) ? RK_LANE_A : RK_LANE_B;
    const bool is_fault =
        !replays->may_race && most >= CONVINCING && (!others_recur || spares_a_partition);
    return decide(replays,
                  (rk_blame){is_fault ? RK_BLAME_ANYWHERE : RK_BLAME_KERNEL,
                             .trusted = replays->may_race && spares_a_partition ? steady : WHOLE,
                             .right = most >= CONVINCING ? usual : 0},
                  blame);
}

/* Each large partition repeats itself, and they disagree. The remaining SMs have the casting vote.
 * A third result shows a kernel that looks at the numbers of its SMs. */
static rk_lane judge_split(const rk_replays *replays, rk_blame *blame)
{
    if (!replays->fits_lane_c)
        return decide(replays, (rk_blame){.kind = RK_BLAME_UNDECIDED}, blame);
    if (replays->runs[RK_LANE_C] < RUNS_OF_A_THIRD_GROUP)
        return RK_LANE_C;
    if (always_gives(replays, RK_LANE_C, replays->results[RK_LANE_A][0]))
        return accuse(replays, RK_LANE_B, blame);
    if (always_gives(replays, RK_LANE_C, replays->results[RK_LANE_B][0]))
        return accuse(replays, RK_LANE_A, blame);
    return decide(replays, (rk_blame){.kind = RK_BLAME_KERNEL}, blame);
}

/* Whether lane C's odd results are its own. So few SMs may run blocks side by side that never meet
 * on the large partitions, and sum in another order. Lane D then shows odd results too. */
static bool differs_from_lane_d(const rk_replays *replays, uint64_t usual)
{
    return replays->lacks_lane_d ? !replays->may_race || is_steady(replays, RK_LANE_C)
                                 : always_gives(replays, RK_LANE_D, usual);
}

/* Only the whole GPU gives other results. It has more SMs, and it has those of lane C. The two
 * partitions as one have nearly as many, and none of those. */
static rk_lane judge_whole_gpu(const rk_replays *replays, rk_blame *blame)
{
    const uint64_t usual = replays->results[RK_LANE_A][0];
    if (replays->runs[RK_LANE_AB] < RUNS_OF_A_THIRD_GROUP)
        return RK_LANE_AB;
    const bool count_matters = !always_gives(replays, RK_LANE_AB, usual);
    if (!count_matters && replays->fits_lane_c) {
        if (replays->runs[RK_LANE_C] < 2 * ONE_SIDED && !is_steady(replays, RK_LANE_C))
            return RK_LANE_C;
        if (replays->runs[RK_LANE_C] < RUNS_OF_A_THIRD_GROUP)
            return RK_LANE_C;
        const bool is_odd = replays->may_race ? !mostly_gives(replays, RK_LANE_C, usual) &&
                                                    !has_few_outcomes(replays, RK_LANE_C, usual)
                                              : !always_gives(replays, RK_LANE_C, usual);
        if (is_odd && differs_from_lane_d(replays, usual))
            return replays->lacks_lane_d || replays->runs[RK_LANE_D] == 2 * ONE_SIDED
                       ? accuse(replays, RK_LANE_C, blame)
                       : RK_LANE_D;
    }
    if (!is_steady(replays, WHOLE))
        return judge_scatter(replays, blame);
    return decide(replays, (rk_blame){RK_BLAME_SM_COUNT, .right = replays->results[WHOLE][0]},
                  blame);
}

/* Whether only shifted replays, and most of those, differ from the first. A race would show in the
 * others too. */
static bool follows_shifts(const rk_replays *replays)
{
    const uint64_t usual = replays->results[WHOLE][0];
    bool follows = replays->shifts_blindly && always_gives(replays, RK_LANE_A, usual) &&
                   always_gives(replays, RK_LANE_B, usual);
    for (unsigned i = 0; i < replays->runs[WHOLE]; i += 2)
        follows &= replays->results[WHOLE][i] == usual;
    return follows && 4 * count_unlike(replays, WHOLE, usual) > replays->runs[WHOLE];
}

/* Only one partition has given odd results so far. The partitions lie at different distances from
 * memory, so a race for an atomic can have a sure winner on one of them alone. */
static rk_lane judge_one_side(const rk_replays *replays, rk_lane steady, rk_lane other,
                              rk_blame *blame)
{
    const uint64_t usual = replays->results[steady][0];
    if (count_unlike(replays, other, usual) < ONE_SIDED)
        return replays->runs[WHOLE] < RK_MOST_ROUNDS ? WHOLE : judge_scatter(replays, blame);
    if (replays->may_race && has_few_outcomes(replays, other, usual))
        return decide(replays, (rk_blame){RK_BLAME_KERNEL, .trusted = steady, .right = usual},
                      blame);
    /* A kernel that looks at its SM is steady wherever its blocks happen to keep their places. Only
     * a right result comes again on a third group. */
    if (replays->asks_place && replays->fits_lane_c) {
        if (replays->runs[RK_LANE_C] < RUNS_OF_A_THIRD_GROUP)
            return RK_LANE_C;
        if (count_unlike(replays, RK_LANE_C, usual) == replays->runs[RK_LANE_C])
            return decide(replays, (rk_blame){.kind = RK_BLAME_KERNEL}, blame);
    }
    return accuse(replays, other, blame);
}

rk_lane rk_blame_find(const rk_replays *replays, rk_blame *blame)
{
    const unsigned rounds = replays->runs[WHOLE];
    for (rk_lane lane = RK_LANE_A; lane <= RK_LANE_B; lane++) {
        if (replays->runs[lane] < rounds)
            return lane;
    }
    if (rounds < FEWEST_ROUNDS)
        return WHOLE;

    const uint64_t usual = replays->results[RK_LANE_A][0];
    const bool a_is_steady = is_steady(replays, RK_LANE_A);
    const bool b_is_steady = is_steady(replays, RK_LANE_B);
    const bool partitions_agree = a_is_steady && always_gives(replays, RK_LANE_B, usual);
    if (partitions_agree && always_gives(replays, WHOLE, usual))
        return rounds < replays->rounds
                   ? WHOLE
                   : decide(replays, (rk_blame){RK_BLAME_NOTHING, .right = usual}, blame);
    /* A faulty SM spoils other blocks in each shifted replay, and no replay can keep off it. */
    if (!replays->moves && follows_shifts(replays))
        return rounds < ROUNDS_TO_FIND_ANY
                   ? WHOLE
                   : decide(replays, (rk_blame){.kind = RK_BLAME_UNDECIDED}, blame);
    if (!replays->moves || (!a_is_steady && !b_is_steady))
        return judge_scatter(replays, blame);
    /* A few rounds can look steady by chance. */
    if (rounds < ROUNDS_TO_FIND_A_MAJORITY)
        return WHOLE;
    if (partitions_agree)
        return judge_whole_gpu(replays, blame);
    if (a_is_steady && b_is_steady)
        return judge_split(replays, blame);
    return a_is_steady ? judge_one_side(replays, RK_LANE_A, RK_LANE_B, blame)
                       : judge_one_side(replays, RK_LANE_B, RK_LANE_A, blame);
}
