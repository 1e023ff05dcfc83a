/* Handing a launch to the engine so that, whatever happens, it runs once. */
#ifndef RK_PRELOAD_RUN_SUBMIT_H
#define RK_PRELOAD_RUN_SUBMIT_H

#include "preload/run/account.h"
#include "preload/run/footprint.h"
#include "runtime/caller.h"

typedef struct rk_request {
    rk_caller *caller; /* entered; its work is open, and has its scheme */
    rk_known *kernel;
    rk_account *account;
    rk_options options;
    rk_invocation invocation;
    const rk_footprint *footprint;
    bool unfit; /* set if the kernel must not be submitted again; rk_last_error() says why */
} rk_request;

/* With all but the first, rk_last_error() says why. */
typedef enum rk_fate {
    RK_FATE_PROTECTED,
    RK_FATE_UNTOUCHED, /* it has not run */
    RK_FATE_RAN_ONCE,  /* unchecked */
    RK_FATE_BROKEN,    /* CUDA failed, and it may have run in part */
} rk_fate;

rk_fate rk_request_submit(rk_request *request);

/* The same, but the host keeps the buffers as they were and waits for the verdict. So a mismatch
 * can be diagnosed at once, with this launch's own input: the kernel may never be launched again.
 */
rk_fate rk_request_try(rk_request *request);

#endif
