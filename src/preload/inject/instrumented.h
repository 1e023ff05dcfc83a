/* The instrumented forms of the kernels in a script, be they the program's, a scheme's
 * variants of those, or the library's own. One thread at a time. */
#ifndef RK_PRELOAD_INJECT_INSTRUMENTED_H
#define RK_PRELOAD_INJECT_INSTRUMENTED_H

#include "device/script.h"
#include "ptx/passes/inject/inject.h"

/* All that this points to lives as long as the process. */
typedef struct rk_instrumented {
    const rk_entry *entry;
    const rk_inject_findings *findings;
    const char *name, *symbol;
} rk_instrumented;

/* Finds or makes the form of the command's kernel for the job's fault model and instruction group.
 * One that is `spared` has only the guards. */
rk_status rk_instrumented_get(const rk_device *device, const rk_command *command, bool spared,
                              rk_instrumented *out);

/* Forgets all kernels, because code is about to be unloaded and their handles will lose their
 * meaning. */
void rk_instrumented_forget(void);

#endif
