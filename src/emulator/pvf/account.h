/* Measuring the vulnerability of kernels, when `rk` asks for it (record.h).
 *
 * account.c picks the launches to trace. log.c picks their blocks, and logs what those do. slice.c
 * walks the log backwards to find the values that reach the output, with survey.c for what the code
 * says, needs.c for memory and exposure.c for registers. */
#ifndef RK_EMULATOR_PVF_ACCOUNT_H
#define RK_EMULATOR_PVF_ACCOUNT_H

#include "emulator/exec/exec.h"

/* Call for each grid before it runs, holding the driver's lock. */
void rk_pvf_watch(rk_exec_grid *grid);

#endif
