/* The partial schemes, which have no rewrite yet. */
#include "runtime/family.h"

static rk_status fit(rk_woven *woven)
{
    return rk_fail(RK_ERR_UNSUPPORTED, "scheme %s is not implemented",
                   rk_scheme_name(woven->work->origin.scheme));
}

const rk_family rk_family_partial = {.fit = fit};
