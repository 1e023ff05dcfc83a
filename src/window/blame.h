/* Why replays of one action disagree. This is a pure function of their results, which asks for more
 * replays until the evidence decides. */
#ifndef RK_WINDOW_BLAME_H
#define RK_WINDOW_BLAME_H

#include "device/device.h"

typedef enum rk_blame_kind {
    RK_BLAME_NOTHING,   /* All replays agreed. */
    RK_BLAME_SMS,       /* One group of SMs disagrees with all others. */
    RK_BLAME_ANYWHERE,  /* One result recurs. The others do not, and follow no group of SMs. */
    RK_BLAME_SM_COUNT,  /* The result is steady, but depends on how many SMs there are. */
    RK_BLAME_KERNEL,    /* Its results vary on healthy SMs. */
    RK_BLAME_UNDECIDED, /* It is the GPU, but no run can be trusted. */
} rk_blame_kind;

enum {
    RK_MOST_ROUNDS = 48
};

/* The caller sets the first six fields, zeroes the rest, and adds each result that is asked for.
 */
typedef struct rk_replays {
    unsigned rounds; /* So many rounds of agreement are enough; at most RK_MOST_ROUNDS. */
    bool may_race;   /* Its code lets the order of its blocks decide the result. */
    bool moves;      /* It runs on lanes A and B. Else replays there get the whole GPU. */
    bool fits_lane_c;
    bool asks_place; /* Its code can tell where it runs. */
    /* Every second replay on the whole GPU is shifted, and its code cannot tell where it runs. */
    bool shifts_blindly;

    bool lacks_lane_d; /* Set this instead of adding a result, if a replay there cannot be had. */
    unsigned runs[RK_LANES];
    uint64_t results[RK_LANES][RK_MOST_ROUNDS];
} rk_replays;

typedef struct rk_blame {
    rk_blame_kind kind;
    rk_lane faulty;  /* for RK_BLAME_SMS */
    rk_lane trusted; /* where to run it for good; for a kernel that varies, where it does not */
    uint64_t right;  /* the right result; for a kernel that varies, its usual one or 0 */
    unsigned runs, wrong_runs;
} rk_blame;

/* Returns the lane of the next replay. Or returns RK_LANES, and gives the blame. */
rk_lane rk_blame_find(const rk_replays *replays, rk_blame *blame);

#endif
