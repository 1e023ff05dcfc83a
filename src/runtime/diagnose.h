/* Telling why replicas disagreed, by running the subject's next work a bounded number of times. */
#ifndef RK_RUNTIME_DIAGNOSE_H
#define RK_RUNTIME_DIAGNOSE_H

#include "runtime/probe.h"

/* Books the cause, unless the probe fails. */
void rk_diagnose(rk_probe *probe);

#endif
