/* Putting the emulator under the programs that `rk` starts, for `rk emulate` and for every command
 * with an --emulate flag. */
#ifndef RK_CLI_EMULATOR_H
#define RK_CLI_EMULATOR_H

#include <stdbool.h>

/* Checks the RK_EMULATE_* variables, and changes this process's environment so that the programs it
 * starts from now on load the emulator in place of CUDA. On failure it has said why. */
bool rk_cli_use_emulator(void);

#endif
