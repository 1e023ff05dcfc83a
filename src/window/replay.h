/* Plays a recording again, one action after another, on the whole GPU or on a partition. */
#ifndef RK_WINDOW_REPLAY_H
#define RK_WINDOW_REPLAY_H

#include "base/sms.h"
#include "window/recording.h"
#include "window/shift.h"

typedef struct rk_player {
    rk_pager *pager;
    rk_recording *recording;
    rk_shifter shifter;
    const char *no_partitions;           /* Why every replay has the whole GPU, or NULL. */
    uint64_t sms[RK_LANES][RK_SM_WORDS]; /* of each partition */
    /* Where a steered replay on the whole GPU puts the kernels that accumulate. A faulty SM would
     * spoil their sums alike, whichever blocks it got. */
    rk_lane for_sums;
    /* If it is set, it is called once each action has been queued. */
    rk_status (*after_action)(void *user, size_t action, cudaStream_t stream);
    void *user;

    /* Private. */
    unsigned blocks_apart[RK_LANES];
    rk_script script;
    RK_VECTOR(void *) arguments;
    size_t next;
    rk_lane lane;
    bool steers;
} rk_player;

/* Makes the partitions, and finds where blocks land on them. The GPU is idle. */
rk_status rk_player_open(rk_player *player, rk_pager *pager, rk_recording *recording,
                         uint64_t seed);
void rk_player_close(rk_player *player);

/* Whether the action is sure to end, and to give its usual result, on that lane. */
bool rk_player_can_move(const rk_player *player, const rk_action *action, rk_lane lane);

/* Whether it is as quick on one of the large partitions, and has other SMs there for all blocks. */
bool rk_player_suits_a_half(const rk_player *player, const rk_action *action);

/* Whether the action's blocks can be put on other SMs of the whole GPU. */
bool rk_player_can_shift(const rk_player *player, const rk_action *action);

/* Queues actions `begin` to `end - 1` so that the pager's stream follows them. Those that cannot
 * move to the lane get the whole GPU. If `steers` is set, blocks are kept off the SMs that they had
 * in the program's run: a launch on the whole GPU is shifted, and a small grid takes the other
 * large partition if need be. After a failure some actions may be queued. */
rk_status rk_player_play(rk_player *player, size_t begin, size_t end, rk_lane lane, bool steers);

/* The other one of lanes A and B. */
static inline rk_lane rk_lane_opposite(rk_lane lane)
{
    return lane == RK_LANE_A ? RK_LANE_B : RK_LANE_A;
}

#endif
