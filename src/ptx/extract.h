/* One kernel as a module of its own. */
#ifndef RK_PTX_EXTRACT_H
#define RK_PTX_EXTRACT_H

#include "ptx/ptx.h"

/* The text of `kernel` and of the functions and variables that it names, directly or not, for the
 * caller to free(); NULL if memory ran out. Line numbers stay, other debugging information goes.
 * A variable whose initialiser is large or holds addresses is only declared, as .extern. */
char *rk_ptx_extract(const rk_ptx_func *kernel);

#endif
