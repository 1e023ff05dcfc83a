/* A window checks work that nothing is known of, as the program queues it:
 *
 *     open    The GPU is idle. Its memory is saved in a checkpoint.
 *     record  The program's launches, copies and fills run untouched, and are recorded.
 *     check   The GPU is idle again. Memory is digested and put back, the recording is replayed on
 *             other SMs, and the digests are compared. After a mismatch, more replays find
 *             its cause and the right result.
 *
 * The caller sees to it that nothing else uses the GPU meanwhile, that the recorded work reaches
 * only the window's own memory, and that no result leaves it. Memory then always ends as one whole
 * run of the recording leaves it. One thread at a time uses a window, with its device current. */
#ifndef RK_WINDOW_WINDOW_H
#define RK_WINDOW_WINDOW_H

#include "window/blame.h"
#include "window/carry.h"
#include "window/replay.h"

typedef struct rk_window {
    rk_pager pager;
    rk_checkpoint checkpoint;
    rk_recording recording;
    rk_carries carries;
    rk_player player;
    rk_lane faulty;   /* The partition that mismatches have followed, or RK_LANE_MAIN. */
    int64_t duration; /* of the program's own run, in nanoseconds, or 0 if that is not known */
    uint64_t random;
} rk_window;

/* The GPU is idle. */
rk_status rk_window_create(rk_device *device, rk_window **window);
void rk_window_destroy(rk_window *window); /* accepts NULL */

/* Sets the memory that the window saves, and the foreign memory, which it could not put back. */
rk_status rk_window_cover(rk_window *window, const rk_spans *own, const rk_spans *foreign);

/* Empties the recording, and takes the checkpoint. But if some of the window's memory points into
 * foreign memory, it only lists the places in checkpoint.links: cover less, and call it again. */
rk_status rk_window_open(rk_window *window);

/* What replays have shown of one action. */
typedef struct rk_finding {
    const rk_action *action;
    /* With RK_BLAME_NOTHING, one run of the window was wrong and no other. */
    rk_blame blame;
    bool corrected;
    /* The mismatch came again when the action ran alone. If not, the action is the earliest whose
     * wrong result was still in memory, and the fault may have struck one that fed it. */
    bool isolated;
    bool strayed; /* Only the first run wrote those pages, which a carried launch may have done. */
    uint64_t address; /* of the first page that differed, unless the action was isolated */
    size_t pages;
} rk_finding;

/* The search for the causes of a mismatch. */
typedef struct rk_inquiry rk_inquiry;

/* For a listener's holds_inputs(): runs the action so that it leaves its right result. */
rk_status rk_inquiry_run_rightly(rk_inquiry *inquiry);

typedef struct rk_window_listener {
    void *user;
    void (*found)(void *user, const rk_finding *finding);
    /* It is called before found() for a mismatch that recurs, while memory holds the action's
     * inputs. It may be NULL. */
    void (*holds_inputs)(void *user, const rk_finding *finding, rk_inquiry *inquiry);
    /* Calls rk_carry_begin() for the action. It may be NULL.
     */
    bool (*begin_carry)(void *user, rk_action *action);
} rk_window_listener;

typedef enum rk_window_end {
    RK_WINDOW_CHECKED, /* but for actions whose kernels vary, and with what was found */
    RK_WINDOW_UNSAVED, /* Memory changed that could not be put back. The next window saves it. */
    RK_WINDOW_LINKED,  /* Memory has come to point into foreign memory: see checkpoint.links. */
    RK_WINDOW_FAILED,  /* The check could not be made; rk_last_error() says why. */
    RK_WINDOW_BROKEN,  /* The same, and the program's result is lost. */
} rk_window_end;

rk_window_end rk_window_check(rk_window *window, const rk_window_listener *listener);

#endif
