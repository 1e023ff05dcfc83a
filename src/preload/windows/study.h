/* What windows must know of a kernel before they record it, found from its machine code. The
 * window's lock is held in every call. */
#ifndef RK_PRELOAD_WINDOWS_STUDY_H
#define RK_PRELOAD_WINDOWS_STUDY_H

#include "base/spans.h"
#include "preload/run/note.h"
#include "preload/windows/handover.h"
#include "window/recording.h"

/* What becomes of a launch, for gpu_time.c. */
typedef enum rk_time_kind {
    RK_TIME_UNCHECKABLE,
    RK_TIME_RECORDED,
    RK_TIME_SAMPLED_OUT,
    RK_TIME_KINDS
} rk_time_kind;

/* It lives as long as the process. A graph that is replayed whole has one too. */
typedef struct rk_studied {
    rk_replayed_kernel replayed;
    const char *name, *mangled;
    rk_account *account;
    const struct rk_loaded_image *image;
    rk_sample sample; /* of the windows that it opens */
    rk_handover handover;
    rk_skip refusal;    /* why no window can hold it, or RK_NOT_SKIPPED */
    const char *detail; /* of that */
    unsigned stalls;    /* So many times in a row, it has not ended in time. */
    unsigned untried;   /* So many of its launches have come before any was replayed. */
    bool is_tried;      /* One has been replayed. */
    bool has_mismatched;
    bool is_known_erratic; /* That has been logged. */
    unsigned hold_ups;     /* So many times in a row, a window has long waited for it to open. */
    bool has_evidence;     /* A file has been written for it. */
    /* These are private to gpu_time.c. */
    unsigned timed;
    uint64_t drawn[RK_TIME_KINDS];

    const rk_device *device; /* the latest on which it was studied */
} rk_studied;

static inline rk_studied *rk_studied_of(const rk_action *action)
{
    return (rk_studied *)action->kernel;
}

/* Studies the kernel on the current device, and lists its module's variables, unless that has been
 * done. Returns NULL if there is no memory. */
rk_studied *rk_study(rk_loaded *loaded, const rk_device *device);

/* Yields the reason why no window can hold the kernel, if there is one. `can_carry` says that
 * the result of one that varies could be carried. */
rk_skip rk_studied_vet(const rk_studied *studied, bool can_carry);

/* Makes the action for a launch, and packs its arguments into `bytes`, which has room for them. */
rk_skip rk_studied_action(rk_studied *studied, const rk_seen_launch *launch, rk_action *action,
                          unsigned char *bytes);

/* Lists the image's variables on the current device, unless that has been done. */
void rk_study_variables(const struct rk_loaded_image *image, const rk_device *device);

/* Shows `visit` each of the image's variables that can change, on the current device. The image has
 * been studied. Names last as long as it does. */
typedef rk_status rk_variable_visitor(void *user, const char *name, rk_span span);
rk_status rk_study_visit_variables(const struct rk_loaded_image *image, rk_variable_visitor *visit,
                                   void *user);

void rk_study_forget(const struct rk_loaded_image *image);

#endif
