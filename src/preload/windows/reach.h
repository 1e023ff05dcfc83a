/* Whether an action stays within the memory that a window can put back. */
#ifndef RK_PRELOAD_WINDOWS_REACH_H
#define RK_PRELOAD_WINDOWS_REACH_H

#include "preload/windows/allocations.h"
#include "window/window.h"
#include "wire/skip.h"

/* Yields RK_NOT_SKIPPED unless the action is given a way to other memory. Ways that lead through
 * the GPU's memory are found when the window scans that. `bytes` are those that go with the action.
 */
rk_skip rk_reach_vet(const rk_reach *reach, const rk_action *action, const unsigned char *bytes);

/* Whether any word of the bytes is an address in the set. */
bool rk_bytes_point_into(const rk_spans *set, const unsigned char *bytes, size_t size);

/* Calls rk_carry_begin() for a recorded launch. It is given the allocations that its arguments
 * point into, and its module's variables. */
bool rk_reach_begin_carry(const rk_reach *reach, rk_window *window, rk_action *action);

#endif
