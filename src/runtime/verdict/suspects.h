/* Finds a faulty SM from the mismatches of work that runs with its shadow, so that later such work
 * can keep off it. All functions are thread-safe. */
#ifndef RK_RUNTIME_VERDICT_SUSPECTS_H
#define RK_RUNTIME_VERDICT_SUSPECTS_H

#include "device/device.h"
#include "kernels/shadow.h"

/* Notes the SMs that worked in the role that lost a mismatch. Returns true, once for each, if that
 * names an SM. */
bool rk_suspects_add(const rk_device *device, const rk_shadow_sms *losers, int role, unsigned *sm);

/* Notes a mismatch that tells nothing of the SMs. */
void rk_suspects_beware(const rk_device *device);

/* Whether the GPU is distrusted, or an SM of it has been named. */
bool rk_suspects_exist(const rk_device *device);

/* How the next work is to seat its roles. Sets `wary` if one of the GPU's last few thousand checks
 * has mismatched, and no SM has been named for that. */
rk_shadow_seating rk_suspects_seating(const rk_device *device, bool *wary);

#endif
