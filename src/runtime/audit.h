/* Finding out by execution what the PTX could not tell: whether work writes only what it declares,
 * and whether a replica of it does what the plain launch does. */
#ifndef RK_RUNTIME_AUDIT_H
#define RK_RUNTIME_AUDIT_H

#include "runtime/probe.h"

/* Establishes work->audits, and with `thorough` also that the work keeps its write-only promises
 * and is reproducible. May add a demand for replay to the work. If the work is found unfit, the
 * probe fails, and the buffers hold the result of one plain run. */
void rk_audit(rk_work *work, rk_probe *probe, bool thorough);

/* For a capture, during which nothing can run: replays what would have been audited, or refuses. */
rk_status rk_audit_avoid(rk_work *work);

#endif
