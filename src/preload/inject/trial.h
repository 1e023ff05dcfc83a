/* One trial on a rig whose census has been taken. */
#ifndef RK_PRELOAD_INJECT_TRIAL_H
#define RK_PRELOAD_INJECT_TRIAL_H

#include "preload/inject/rig.h"

/* Sends BEGIN and TRIAL, and returns the latter. The fault stays in rig->control, and its effects
 * in the buffers. After a real crash this ends the process. */
rk_trial_message rk_trial_run(rk_rig *rig, const rk_order *order);

#endif
