/* Keeps the kernels of an advice, and their offers. */
#include "advise/advice.h"

#include <stdlib.h>
#include <string.h>

rk_status rk_advice_set_text(char **text, const char *value)
{
    char *copy = value ? strdup(value) : NULL;
    if (value && !copy)
        return rk_fail(RK_ERR_NOMEM, "no memory for the advice");
    free(*text);
    *text = copy;
    return RK_OK;
}

rk_advised *rk_advice_find(const rk_advice *advice, const char *name, const char *symbol)
{
    for (size_t i = 0; i < advice->kernels.count; i++) {
        rk_advised *kernel = &advice->kernels.items[i];
        if (symbol && *symbol ? kernel->symbol && strcmp(kernel->symbol, symbol) == 0
                              : !kernel->symbol && strcmp(kernel->name, name) == 0)
            return kernel;
    }
    return NULL;
}

rk_status rk_advice_kernel(rk_advice *advice, const char *name, const char *symbol,
                           rk_advised **kernel)
{
    *kernel = rk_advice_find(advice, name, symbol);
    if (*kernel)
        return RK_OK;
    RK_TRY(RK_VECTOR_APPEND(&advice->kernels, &(rk_advised){.exposure = NAN}, 1));
    *kernel = &advice->kernels.items[advice->kernels.count - 1];
    RK_TRY(rk_advice_set_text(&(*kernel)->name, name));
    return rk_advice_set_text(&(*kernel)->symbol, symbol && *symbol ? symbol : NULL);
}

void rk_advice_free(rk_advice *advice)
{
    for (size_t i = 0; i < advice->kernels.count; i++) {
        rk_advised *kernel = &advice->kernels.items[i];
        for (size_t j = 0; j < kernel->offers.count; j++)
            free(kernel->offers.items[j].unfit);
        free(kernel->offers.items);
        free(kernel->unmeasured);
        free(kernel->symbol);
        free(kernel->name);
    }
    free(advice->kernels.items);
    *advice = (rk_advice){0};
}

double rk_advice_share(const rk_advice *advice, const rk_advised *kernel)
{
    double total = 0;
    for (size_t i = 0; i < advice->kernels.count; i++)
        total += fmax(advice->kernels.items[i].exposure, 0);
    return kernel->exposure > 0 ? kernel->exposure / total : 0;
}

size_t rk_advice_unmeasured(const rk_advice *advice)
{
    size_t count = 0;
    for (size_t i = 0; i < advice->kernels.count; i++)
        count += isnan(advice->kernels.items[i].exposure) || advice->kernels.items[i].unmeasured;
    return count;
}

rk_offer *rk_advised_find(const rk_advised *kernel, rk_scheme scheme)
{
    for (size_t i = 0; i < kernel->offers.count; i++) {
        if (kernel->offers.items[i].scheme == scheme)
            return &kernel->offers.items[i];
    }
    return NULL;
}

rk_status rk_advised_offer(rk_advised *kernel, rk_scheme scheme, rk_offer **offer)
{
    const rk_offer unknown = {.scheme = scheme, .cost = NAN, .detects = NAN, .corrects = NAN};
    if (!rk_advised_find(kernel, scheme))
        RK_TRY(RK_VECTOR_APPEND(&kernel->offers, &unknown, 1));
    *offer = rk_advised_find(kernel, scheme);
    return RK_OK;
}

bool rk_offer_serves(const rk_offer *offer, const rk_goal *goal)
{
    bool allowed = false;
    for (size_t i = 0; i < goal->schemes.count; i++)
        allowed |= goal->schemes.items[i] == offer->scheme;
    return allowed && !offer->unfit && !isnan(offer->cost);
}
