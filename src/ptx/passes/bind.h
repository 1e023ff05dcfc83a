/* Lets a rewritten kernel see the variables of the module that it came from. */
#ifndef RK_PTX_PASSES_BIND_H
#define RK_PTX_PASSES_BIND_H

#include "ptx/passes/pass.h"

/* Sets *address to where the original of a .global or .const variable lies in global memory, or to
 * 0 if the loader knows none of that name. Returns false to stop the pass. */
typedef bool rk_variable_finder(void *user, const rk_ptx_var *var, uint64_t *address);

bool rk_pass_bind(rk_pass *pass, rk_variable_finder *find, void *user);

#endif
