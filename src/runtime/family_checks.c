/* The schemes that combine: `instruction`, `register` and `control-flow`, with or without `rerun`.
 */
#include "runtime/family.h"

#include "ptx/passes/bounds.h"
#include "ptx/passes/checks.h"
#include "runtime/scheme_bits.h"

/* Has no padding. */
typedef struct request {
    rk_checks_request checks;
    uint16_t ranges; /* if `checks.contain` */
} request;

static bool run_passes(struct rk_pass *pass, const void *asked, void *found)
{
    const request *r = asked;
    rk_checks_findings *findings = found;
    bool communicates = false;
    if (!rk_pass_checks(pass, &r->checks, findings) ||
        (r->checks.contain && !rk_pass_bounds(pass, r->ranges, &communicates)))
        return false;
    /* A thread that is handed a wrong value has no check that fails. */
    findings->contained &= !communicates;
    return true;
}

static const rk_rewrite rewrite = {.run = run_passes,
                                   .request_size = sizeof(request),
                                   .findings_size = sizeof(rk_checks_findings)};

static rk_status fit(rk_woven *woven)
{
    const rk_scheme scheme = woven->work->origin.scheme;
    const unsigned k_field = rk_scheme_k_field(scheme);
    const unsigned k = k_field ? k_field - 1 : RK_DEFAULT_K;
    const request asked = {
        .checks = {.integers = (scheme & RK_INSTRUCTION_INTEGER) != 0,
                   .floats = (scheme & RK_INSTRUCTION_FLOAT) != 0,
                   .loads = (scheme & RK_INSTRUCTION_LOAD) != 0,
                   .registers = (scheme & RK_REGISTER) != 0,
                   .control_flow = (scheme & RK_CONTROL_FLOW) != 0,
                   .contain = woven->contain,
                   .live_over = (uint16_t)(scheme & RK_REGISTER ? k : 0)},
        .ranges = (uint16_t)woven->range_count,
    };
    RK_TRY(rk_woven_rewrite(woven, &rewrite, &asked));
    woven->contained = ((const rk_checks_findings *)woven->variant->findings)->contained;
    return RK_OK;
}

const rk_family rk_family_checks = {.fit = fit};
