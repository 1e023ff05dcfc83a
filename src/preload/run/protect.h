/* Decides whether a launch can be protected, and sees that it takes effect once either way. */
#ifndef RK_PRELOAD_RUN_PROTECT_H
#define RK_PRELOAD_RUN_PROTECT_H

#include "preload/run/note.h"

/* Counts the launch, unless the driver refuses it, and returns what the program is to see. Unless
 * protection is `wanted`, it is left out as a policy would leave it out. */
CUresult rk_protect_launch(const rk_seen_launch *launch, rk_note *note, bool wanted);

/* The same for a launch that no window can hold, for the reason at `skip`, with its detail in
 * rk_last_error(). That reason stands if the kernel has no PTX. It is RK_NOT_SKIPPED afterwards if
 * the launch has been protected. */
CUresult rk_protect_instead(const rk_seen_launch *launch, rk_note *note, rk_skip *skip);

/* The same, unless the launch would run unchecked although a window might check it. It then does
 * nothing, and returns false. `skip` tells whether it has been protected. */
bool rk_protect_or_decline(const rk_seen_launch *launch, rk_note *note, CUresult *result,
                           rk_skip *skip);

/* Lets the kernel's next launches go without a wait for their verdicts, unless every one needs
 * that. */
void rk_protect_waive_first_launches(rk_note *note);

/* Books the verdicts that have arrived. Does not wait. */
void rk_protect_collect(void);

/* Waits for all verdicts, and books them. */
void rk_protect_settle(void);

/* Keeps the verdicts on earlier launches from waiting for what is queued next. Call it before work
 * that may never end, and before an event by which the program may learn of a result. */
void rk_protect_record_events(void);

#endif
