/* What the shim's files share. */
#ifndef RK_PRELOAD_SHIM_SHIM_H
#define RK_PRELOAD_SHIM_SHIM_H

#include "preload/call.h"

#include <stddef.h>

#define RK_EXPORTED __attribute__((visibility("default")))

/* Our stand-in for one of the driver's entry points. */
typedef struct rk_hook {
    rk_entry_point point;
    rk_driver_fn *stand_in;
    void *_Atomic driver; /* NULL until it has been looked up */
} rk_hook;

extern rk_hook rk_hooks[];
extern const size_t rk_hook_count;

/* The C library's dlsym(), called from the shim. */
void *rk_libc_dlsym(void *handle, const char *symbol);

/* The driver's own symbol. NULL if it has none, or the program has not loaded it. */
void *rk_driver_symbol(const char *symbol);

/* Answers cuGetProcAddress, of either version, with our stand-ins. */
int rk_hook_look_up(const rk_call *call);

bool rk_program_has_threads(void);

#endif
