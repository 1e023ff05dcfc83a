/* Checks a window, and after a mismatch finds the action to blame and the right result. */
#include "base/clock.h"
#include "base/hash.h"
#include "device/stream.h"
#include "window/locate.h"
#include "window/runs.h"

#include <stdio.h>

enum {
    ROUNDS_OF_A_PART = 2, /* A part of the recording is right if so many rounds agree. */
    ROUNDS_OF_AN_ACTION = 4,
    ROUNDS_OF_A_SUSPECT = 16,
    TRIALS_OF_A_SUSPECT = 3,
    ATTEMPTS_TO_CORRECT = 16,
    ATTEMPTS_TO_SHIFT = 3,
    /* A shifted replay still has the faulty SM, so one window in so many gets a half instead. */
    WINDOWS_PER_HALF = 16,
    RACES_OF_A_STEADY_KERNEL = 8,
    /* A short window that has mismatched is replayed for about so long, in case it has a race. */
    STIRRING_NS = 10000000,
    MOST_STIRRING_ROUNDS = 8,
    NEAR_REPLAYS = 16 /* So many show that a far result was no rounding. */
};

/* A result is far from another if it differs by the first share. That was a fault only if further
 * runs stay within the second, which is so much less that no rounding lies between. */
static const float FAR = 1.0F / 16;
static const float NEAR = 1.0F / 128;

struct rk_inquiry {
    rk_runs runs;
    rk_window *window;
    const rk_window_listener *listener;
    unsigned findings;
    unsigned idle_findings; /* So many of them cannot be why the first replay mismatched. */
    rk_lane first_lane;
    bool confirms;          /* A far result is being examined. */
    rk_rough_finding rough; /* of the latest first replay */
    rk_finding *isolated;   /* on the action that is being settled */
};

static void report(rk_inquiry *q, const rk_finding *finding)
{
    q->findings++;
    q->idle_findings += finding->blame.kind == RK_BLAME_SM_COUNT && q->first_lane == RK_LANE_MAIN &&
                        !finding->action->kernel->accumulates;
    q->listener->found(q->listener->user, finding);
}

/* The large partition that replays are trusted on, once the GPU is known to have a faulty SM. */
static rk_lane healthy_lane(const rk_window *window)
{
    return rk_lane_opposite(window->faulty);
}

/* Runs the actions up to `end` in rounds, until two results differ. A round's last run is shifted,
 * and is left out where that cannot be done. */
static rk_status run_rounds(rk_inquiry *q, size_t end, unsigned rounds, bool *agree,
                            uint64_t *result)
{
    static const rk_lane round[] = {RK_LANE_A, RK_LANE_B, RK_LANE_MAIN, RK_LANE_MAIN};
    const unsigned last = (sizeof round / sizeof *round) - 1;
    const unsigned lanes = last + (q->window->player.shifter.works && !q->window->faulty);
    *agree = true;
    for (unsigned run = 0; run < rounds * lanes && *agree; run++) {
        const uint64_t before = *result;
        const rk_lane lane = q->window->faulty ? healthy_lane(q->window) : round[run % lanes];
        RK_TRY(rk_runs_repeat(&q->runs, end, lane, run % lanes == last, result));
        *agree = run == 0 || *result == before;
    }
    return RK_OK;
}

static rk_status find_blame(rk_inquiry *q, rk_action *action, unsigned rounds, rk_blame *blame)
{
    const rk_player *player = &q->window->player;
    rk_replays replays = {.rounds = rounds,
                          .may_race = rk_may_race(action->kernel),
                          .fits_lane_c = rk_player_can_move(player, action, RK_LANE_C),
                          .asks_place = action->kernel && action->kernel->asks_place,
                          .shifts_blindly =
                              rk_player_can_shift(player, action) && !action->kernel->asks_place};
    for (;;) {
        replays.moves = action->kernel && rk_player_can_move(player, action, RK_LANE_A);
        const rk_lane lane = rk_blame_find(&replays, blame);
        if (lane == RK_LANES)
            return RK_OK;
        if (lane == RK_LANE_D && rk_device_add_lane_d(q->window->pager.device) != RK_OK) {
            replays.lacks_lane_d = true;
            continue;
        }
        const bool shifts = lane == RK_LANE_MAIN && replays.runs[lane] % 2;
        RK_TRY(rk_runs_repeat(&q->runs, q->runs.saved + 1, lane, shifts,
                              &replays.results[lane][replays.runs[lane]++]));
        if (lane == RK_LANE_C && action->kept_its_sms)
            replays.fits_lane_c = false;
        replays.lacks_lane_d |= lane == RK_LANE_D && action->kept_its_sms;
    }
}

/* Leaves the right result of the next action in memory, or else its usual one, or any. */
static rk_status mend(rk_inquiry *q, rk_finding *finding)
{
    const rk_blame *blame = &finding->blame;
    const bool knows_right = blame->kind != RK_BLAME_KERNEL && blame->kind != RK_BLAME_UNDECIDED;
    for (unsigned attempt = 0; attempt < ATTEMPTS_TO_CORRECT; attempt++) {
        uint64_t result = 0;
        RK_TRY(rk_runs_repeat(&q->runs, q->runs.saved + 1, blame->trusted, false, &result));
        finding->corrected = knows_right && result == blame->right;
        if (result == blame->right || !blame->right)
            break;
    }
    return RK_OK;
}

rk_status rk_inquiry_run_rightly(rk_inquiry *inquiry)
{
    RK_TRY(mend(inquiry, inquiry->isolated));
    return inquiry->isolated->corrected
               ? RK_OK
               : rk_fail(RK_ERR_CORRUPT, "no replay gave the right result");
}

static void remember(rk_window *window, rk_replayed_kernel *kernel, const rk_blame *blame)
{
    if (blame->kind == RK_BLAME_SMS)
        window->faulty = blame->faulty;
    if (!kernel)
        return;
    kernel->varies |= blame->kind == RK_BLAME_KERNEL;
    kernel->needs_whole_gpu |= blame->kind == RK_BLAME_SM_COUNT;
    kernel->steady_trials++;
}

/* A kernel with atomics that varies, but never on one partition, may have a rare race or meet a
 * faulty SM. For some time it is given that partition's result, with no alarm, and goes on being
 * checked. */
static bool is_still_steady(rk_replayed_kernel *kernel, const rk_blame *blame)
{
    if (!kernel)
        return false;
    if (blame->kind == RK_BLAME_KERNEL && blame->trusted != RK_LANE_MAIN)
        return ++kernel->races <= RACES_OF_A_STEADY_KERNEL;
    return kernel->races && blame->kind == RK_BLAME_NOTHING;
}

/* Settles the next action alone. */
static rk_status settle_action(rk_inquiry *q, unsigned rounds)
{
    rk_action *action = &q->window->recording.actions.items[q->runs.saved];
    rk_finding finding = {action, .blame.kind = RK_BLAME_KERNEL, .isolated = true};
    const bool is_known = action->kernel && action->kernel->varies;
    if (!is_known)
        RK_TRY(find_blame(q, action, rounds, &finding.blame));
    /* With a faulty SM about, what cannot keep off it gets no benefit of the doubt. */
    if (!is_known && finding.blame.kind == RK_BLAME_KERNEL && q->window->faulty &&
        !rk_player_can_move(&q->window->player, action, healthy_lane(q->window)))
        finding.blame.kind = RK_BLAME_UNDECIDED;
    const bool gets_the_benefit = !is_known && is_still_steady(action->kernel, &finding.blame);
    if (!gets_the_benefit)
        remember(q->window, action->kernel, &finding.blame);

    const rk_blame_kind kind = finding.blame.kind;
    if (q->listener->holds_inputs &&
        (kind == RK_BLAME_SMS || kind == RK_BLAME_ANYWHERE || kind == RK_BLAME_UNDECIDED)) {
        RK_TRY(rk_runs_undo(&q->runs));
        q->isolated = &finding;
        q->listener->holds_inputs(q->listener->user, &finding, q);
        q->isolated = NULL;
        if (q->runs.held == RK_RUNS_UNKNOWN)
            return RK_ERR_CUDA;
    }
    if (kind != RK_BLAME_NOTHING)
        RK_TRY(mend(q, &finding));
    if (gets_the_benefit)
        q->findings++;
    else if (kind != RK_BLAME_NOTHING && !is_known)
        report(q, &finding);
    /* A varying kernel explains the mismatch, unless its whole result was carried. */
    if (is_known && !(action->is_carried && rk_carry_covers_changes(&q->window->carries, action))) {
        action->kernel->ends_windows |= action->is_carried;
        q->findings++;
    }
    return rk_runs_keep(&q->runs);
}

/* Atomics often agree by chance, so agreement among a few runs does not clear them. */
static bool is_suspect(const rk_action *action)
{
    const rk_replayed_kernel *kernel = action->kernel;
    return kernel && (kernel->varies || kernel->races ||
                      (rk_may_race(action->kernel) && kernel->steady_trials < TRIALS_OF_A_SUSPECT));
}

static size_t next_suspect(const rk_inquiry *q, size_t end)
{
    size_t index = q->runs.saved;
    while (index < end && !is_suspect(&q->window->recording.actions.items[index]))
        index++;
    return index;
}

/* Moves the checkpoint up to `end`, over results on which replays agree, and halves each part on
 * which they do not. `disagrees` says that they have been seen not to on this one. */
static rk_status settle(rk_inquiry *q, size_t end, bool disagrees)
{
    for (size_t suspect = 0; (suspect = next_suspect(q, end)) < end; disagrees = false) {
        RK_TRY(settle(q, suspect, false));
        RK_TRY(settle_action(q, ROUNDS_OF_A_SUSPECT));
    }
    const size_t begin = q->runs.saved;
    if (begin == end)
        return RK_OK;
    if (!disagrees) {
        bool agree = false;
        uint64_t result = 0;
        RK_TRY(run_rounds(q, end, ROUNDS_OF_A_PART, &agree, &result));
        if (agree)
            return rk_runs_keep(&q->runs);
    }
    if (end - begin == 1)
        return settle_action(q, disagrees ? ROUNDS_OF_AN_ACTION : ROUNDS_OF_A_SUSPECT);
    const unsigned findings = q->findings;
    RK_TRY(settle(q, begin + ((end - begin) / 2), false));
    return settle(q, end, q->findings == findings);
}

/* Only shifts give the same launches ever other SMs and times. */
static unsigned stirring_rounds(const rk_window *window)
{
    const int64_t rounds =
        window->player.shifter.works ? 1 + (STIRRING_NS / (window->duration + 1)) : 1;
    return rounds < MOST_STIRRING_ROUNDS ? (unsigned)rounds : MOST_STIRRING_ROUNDS;
}

/* The program's run gave `first`, and the replay `second`. `finding` stands unless an action can be
 * isolated. */
static rk_status explain(rk_inquiry *q, uint64_t first, uint64_t second, rk_finding *finding)
{
    rk_window *window = q->window;
    const size_t count = window->recording.actions.count;
    RK_TRY(rk_locate(&q->runs, finding));

    bool agree = false;
    uint64_t result = 0;
    RK_TRY(run_rounds(q, count, stirring_rounds(window), &agree, &result));
    agree &= result == first || result == second;
    const bool follows_sms = agree && window->faulty && result == second;
    const bool has_carried = q->runs.carries;
    if (follows_sms)
        finding->blame = (rk_blame){RK_BLAME_SMS, .faulty = window->faulty};
    RK_TRY(rk_runs_stop_carrying(&q->runs));
    if (has_carried || !agree || (!follows_sms && next_suspect(q, count) < count))
        RK_TRY(settle(q, count, !agree));
    for (size_t i = 0; i < count && finding->strayed; i++) {
        const rk_action *action = &window->recording.actions.items[i];
        if (action->is_carried)
            action->kernel->ends_windows = true;
    }
    if (!agree && !q->idle_findings)
        finding->blame.kind = RK_BLAME_ANYWHERE;
    finding->corrected = true;
    if (q->findings == q->idle_findings)
        report(q, finding);
    return RK_OK;
}

static bool any_may_race(const rk_recording *recording)
{
    bool found = false;
    for (size_t i = 0; i < recording->actions.count; i++)
        found |= rk_may_race(recording->actions.items[i].kernel);
    return found;
}

/* Half of the GPU saves the decoys. It takes up to twice as long, unless the launches are small. */
static bool is_quicker_shifted(const rk_window *window)
{
    const rk_recording *recording = &window->recording;
    const rk_player *player = &window->player;
    const bool are_long =
        window->duration >= player->shifter.launch_ns * (int64_t)recording->actions.count;
    bool is_quicker = false;
    for (size_t i = 0; i < recording->actions.count && !is_quicker; i++) {
        const rk_action *action = &recording->actions.items[i];
        is_quicker = !rk_player_can_move(player, action, RK_LANE_A) ||
                     (are_long && !rk_player_suits_a_half(player, action));
    }
    return is_quicker;
}

static rk_lane draw_half(rk_window *window)
{
    return rk_random_next(&window->random) % 2 ? RK_LANE_A : RK_LANE_B;
}

static rk_lane choose_first_lane(rk_window *window)
{
    if (window->faulty)
        return healthy_lane(window);
    const bool shifts = window->player.shifter.works && is_quicker_shifted(window) &&
                        rk_random_next(&window->random) % WINDOWS_PER_HALF;
    return shifts ? RK_LANE_MAIN : draw_half(window);
}

/* If the host keeps being too late for its decoys, shifts are given up. */
static rk_status replay_first(rk_inquiry *q, uint64_t first, uint64_t *result)
{
    rk_window *window = q->window;
    rk_shifter *shifter = &window->player.shifter;
    for (unsigned attempt = 0;; attempt++) {
        shifter->works &= attempt < ATTEMPTS_TO_SHIFT;
        q->first_lane = choose_first_lane(window);
        (void)rk_shifter_has_missed(shifter);
        /* Sums that vary on the whole GPU may be steady on a half. */
        const bool stirs = q->confirms && rk_random_next(&window->random) % 2;
        window->player.for_sums = stirs ? RK_LANE_MAIN : draw_half(window);
        q->runs.rough = &q->rough;
        const rk_status status = rk_runs_repeat(&q->runs, window->recording.actions.count,
                                                q->first_lane, !window->faulty, result);
        q->runs.rough = NULL;
        window->player.for_sums = RK_LANE_MAIN;
        RK_TRY(status);
        if (*result != first || !rk_shifter_has_missed(shifter))
            return RK_OK;
    }
}

static rk_status replay_and_compare(rk_inquiry *q, uint64_t first, rk_finding *finding)
{
    uint64_t second = 0;
    do {
        q->rough = (rk_rough_finding){.tolerance = q->confirms ? NEAR : FAR};
        RK_TRY(replay_first(q, first, &second));
    } while (q->rough.has_littered);
    if (second == first)
        return RK_OK;
    q->runs.wary = true;
    finding->action = q->window->recording.actions.items;
    return explain(q, first, second, finding);
}

/* A mismatch that could not be examined stands, unless a race may explain it. */
static rk_window_end give_up(rk_inquiry *q, rk_finding *finding)
{
    char why[RK_MESSAGE_SIZE];
    (void)snprintf(why, sizeof why, "%s", rk_last_error());
    const bool recovered = rk_runs_recover(&q->runs);
    if (recovered && finding->action && !q->findings && !any_may_race(&q->window->recording))
        report(q, finding);
    rk_describe("%s", why);
    return recovered ? RK_WINDOW_FAILED : RK_WINDOW_BROKEN;
}

/* Returns RK_WINDOW_CHECKED if nothing speaks against repeating the run that memory holds. */
static rk_window_end read_first_run(rk_checkpoint *checkpoint)
{
    if (rk_checkpoint_scan(checkpoint, false) != RK_OK)
        return RK_WINDOW_FAILED;
    rk_checkpoint_learn(checkpoint);
    if (checkpoint->links.count)
        return RK_WINDOW_LINKED;
    return checkpoint->can_restore ? RK_WINDOW_CHECKED : RK_WINDOW_UNSAVED;
}

static bool can_be_carried(const rk_action *action)
{
    return action->kernel && action->kernel->varies && !action->kernel->ends_windows;
}

static bool lacks_a_carry(const rk_recording *recording)
{
    bool found = false;
    for (size_t i = 0; i < recording->actions.count; i++)
        found |=
            can_be_carried(&recording->actions.items[i]) && !recording->actions.items[i].is_carried;
    return found;
}

/* Has a run of the recording take the place of the program's. */
static rk_status run_first_again(rk_inquiry *q)
{
    rk_recording *recording = &q->window->recording;
    const rk_lane lane = q->confirms && q->window->faulty ? healthy_lane(q->window) : RK_LANE_MAIN;
    RK_TRY(rk_runs_undo(&q->runs));
    q->runs.carries = false;
    rk_carries_clear(&q->window->carries);
    for (size_t i = 0; i < recording->actions.count; i++) {
        rk_action *action = &recording->actions.items[i];
        action->is_carried = false;
        action->first_given = action->end_given = 0;
        if (!can_be_carried(action))
            continue;
        RK_TRY(rk_runs_continue(&q->runs, i, lane, false));
        action->kernel->ends_windows = !q->listener->begin_carry(q->listener->user, action);
        const int64_t began = rk_nanoseconds_now();
        RK_TRY(rk_runs_continue(&q->runs, i + 1, lane, false));
        RK_TRY(rk_stream_wait(q->window->pager.stream));
        action->duration = rk_nanoseconds_now() - began;
        if (can_be_carried(action))
            rk_carry_end(&q->window->carries, action);
    }
    return rk_runs_continue(&q->runs, recording->actions.count, lane, false);
}

/* Holds the run that has just been read against so many replays, or until one differs. */
static rk_status check_first_run(rk_inquiry *q, unsigned replays, rk_finding *finding)
{
    const rk_recording *recording = &q->window->recording;
    const uint64_t first = q->window->checkpoint.result + q->window->carries.inputs;
    for (size_t i = 0; i < recording->actions.count; i++)
        q->runs.carries |= recording->actions.items[i].is_carried;
    do
        RK_TRY(replay_and_compare(q, first, finding));
    while (--replays && !q->runs.wary && !q->rough.far);
    return RK_OK;
}

static rk_window_end check_another_run(rk_inquiry *q, unsigned replays, rk_finding *finding)
{
    const rk_window_end end =
        run_first_again(q) == RK_OK ? read_first_run(&q->window->checkpoint) : RK_WINDOW_FAILED;
    if (end == RK_WINDOW_FAILED)
        return give_up(q, finding);
    if (end != RK_WINDOW_CHECKED)
        return end;
    return check_first_run(q, replays, finding) == RK_OK ? end : give_up(q, finding);
}

/* A far result was a fault's if further runs are all near to one another. One of those then stays
 * in memory. */
static rk_window_end examine_far_result(rk_inquiry *q, rk_finding *finding)
{
    const rk_rough_finding seen = q->rough;
    q->confirms = true;
    do {
        const rk_window_end end = check_another_run(q, NEAR_REPLAYS, finding);
        if (end != RK_WINDOW_CHECKED || q->runs.wary)
            return end;
        if (q->rough.far)
            q->rough.far->kernel->is_erratic = true;
    } while (q->rough.far && !seen.far->kernel->is_erratic);
    if (seen.far->is_carried && !seen.far->kernel->is_erratic)
        report(q, &(rk_finding){seen.far, .corrected = true, .address = seen.address,
                                .pages = seen.pages});
    return RK_WINDOW_CHECKED;
}

rk_window_end rk_window_check(rk_window *window, const rk_window_listener *listener)
{
    const rk_recording *recording = &window->recording;
    rk_inquiry q = {{window, .held = recording->actions.count}, window, .listener = listener};
    rk_finding finding = {0};
    rk_window_end end = read_first_run(&window->checkpoint);
    if (end != RK_WINDOW_CHECKED)
        return end;
    /* A graph runs whole, so nothing could be kept of a varying kernel within it. */
    if (listener->begin_carry && lacks_a_carry(recording))
        end = check_another_run(&q, 1, &finding);
    else if (check_first_run(&q, 1, &finding) != RK_OK)
        end = give_up(&q, &finding);
    return end == RK_WINDOW_CHECKED && q.rough.far && !q.runs.wary && listener->begin_carry
               ? examine_far_result(&q, &finding)
               : end;
}
