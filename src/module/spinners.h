/* Whether the process holds device code that can wait for the host or for another kernel. */
#ifndef RK_MODULE_SPINNERS_H
#define RK_MODULE_SPINNERS_H

#include <stdbool.h>

/* It may if a kernel's PTX has a loop on memory that others write, if some device code has no PTX
 * for a device of capability `arch` or too much to read quickly, or if the program can load more.
 * Thread-safe. The code is read at the first call, and again after a library has been loaded. */
bool rk_process_may_spin(unsigned arch);

#endif
