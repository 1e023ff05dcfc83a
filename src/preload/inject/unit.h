/* What the agent does with each unit of the program's work. Thread-safe: units take turns. */
#ifndef RK_PRELOAD_INJECT_UNIT_H
#define RK_PRELOAD_INJECT_UNIT_H

#include "runtime/examiner.h"

/* The examiner, for the program's copy of the library and for the agent's. */
bool rk_unit_examine(const rk_exam *exam);

/* Why this thread's units run unprotected though a scheme was asked for; NULL again after them. */
void rk_unit_explain(const char *reason);

/* Counts a unit that no engine will see. `symbol` is NULL for what is no kernel. */
void rk_unit_pass(const char *name, const char *symbol, const char *reason);

/* See rk_tool_release(). */
void rk_units_release(bool context_ends);

#endif
