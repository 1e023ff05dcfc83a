/* The linker sends translated code here in place of rk_pragma_launch(). */
#include "planting.h"

#include <redundancy/pragma.h>

rk_status __real_rk_pragma_launch(const rk_options *options, const rk_invocation *invocation);
rk_status __wrap_rk_pragma_launch(const rk_options *options, const rk_invocation *invocation);

static rk_fault pending;
static rk_options latest;

void plant_next(rk_fault fault)
{
    pending = fault;
}

rk_options latest_options(void)
{
    return latest;
}

rk_status __wrap_rk_pragma_launch(const rk_options *options, const rk_invocation *invocation)
{
    latest = *options;
    latest.faults = &pending;
    latest.fault_count = pending.bits != 0;
    const rk_status status = __real_rk_pragma_launch(&latest, invocation);
    pending.bits = 0;
    return status;
}
