/* The names that schemes, causes and verdicts have in text. */
#include "base/log.h"
#include "runtime/values.h"

#include <redundancy/telemetry.h>

static const char *const scheme_names[] = {
    [RK_AUTO] = "auto",       [RK_NONE] = "none",     [RK_DETECT] = "detect",
    [RK_LMKE] = "lmke",       [RK_LMKES] = "lmkes",   [RK_LXTSKE] = "lxtske",
    [RK_LYTSKE] = "lytske",   [RK_LXBSKE] = "lxbske", [RK_LYBSKE] = "lybske",
    [RK_SMKE] = "smke",       [RK_SMKES] = "smkes",   [RK_SXTSKE] = "sxtske",
    [RK_SYTSKE] = "sytske",   [RK_SXBSKE] = "sxbske", [RK_SYBSKE] = "sybske",
    [RK_REDUCED] = "reduced",
};

const char *rk_scheme_name(rk_scheme scheme)
{
    return (size_t)scheme < RK_COUNT_OF(scheme_names) ? scheme_names[scheme] : NULL;
}

rk_status rk_value_scheme(rk_text text, rk_scheme *scheme)
{
    const size_t count = RK_COUNT_OF(scheme_names);
    text = rk_text_unquote(text);
    rk_text name = text;
    (void)rk_text_skip(&name, "rk_");

    const size_t index = rk_text_find(name, scheme_names, count);
    if (index == count)
        return rk_fail(RK_ERR_INVALID, "unknown scheme '%.*s'; the nearest is '%s'",
                       RK_TEXT_ARGS(text), rk_text_nearest_to(name, scheme_names, count));
    *scheme = (rk_scheme)index;
    return RK_OK;
}

rk_status rk_scheme_parse(const char *text, rk_scheme *scheme)
{
    if (!text || !scheme)
        return rk_fail(RK_ERR_INVALID, "%s is NULL", text ? "scheme" : "text");
    return rk_value_scheme(rk_text_of(text), scheme);
}

const char *rk_cause_name(rk_cause cause)
{
    static const char *const names[] = {
        [RK_CAUSE_UNDIAGNOSED] = "undiagnosed",
        [RK_CAUSE_TRANSIENT] = "transient",
        [RK_CAUSE_PERSISTENT] = "persistent",
        [RK_CAUSE_NOT_REPRODUCIBLE] = "not reproducible",
    };
    return (size_t)cause < RK_COUNT_OF(names) ? names[cause] : "unknown";
}

const char *rk_verdict_name(rk_verdict verdict)
{
    static const char *const names[] = {
        [RK_VERDICT_CLEAN] = "clean",
        [RK_VERDICT_CORRECTED] = "corrected",
        [RK_VERDICT_UNCORRECTED] = "uncorrected",
        [RK_VERDICT_UNCHECKED] = "unchecked",
        [RK_VERDICT_REFUSED] = "refused",
        [RK_VERDICT_FALLBACK] = "fallback",
        [RK_VERDICT_DIAGNOSED] = "diagnosed",
    };
    return (size_t)verdict < RK_COUNT_OF(names) ? names[verdict] : "unknown";
}
