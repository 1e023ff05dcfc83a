/* Handing a launch to the engine so that, whatever happens, it runs once. */
#ifndef RK_PRELOAD_RUN_SUBMIT_H
#define RK_PRELOAD_RUN_SUBMIT_H

#include "preload/agent/request.h"
#include "preload/run/account.h"

/* As rk_request_submit(), but the host keeps the buffers as they were and waits for the verdict. So
 * a mismatch can be diagnosed at once, with this launch's own input: the kernel may never be
 * launched again.
 */
rk_fate rk_request_try(rk_request *request, rk_account *account);

#endif
