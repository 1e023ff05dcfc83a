/* The pipeline of the checks within one thread, which has no pass yet. */
#include "ptx/passes/checks.h"

#include "ptx/passes/woven.h"

bool rk_pass_checks(rk_pass *pass, const rk_checks_request *request, rk_checks_findings *findings)
{
    (void)request;
    (void)findings;
    return rk_pass_refuse(pass, "its checks are not implemented");
}
