/* How many of each kernel's SDCs each scheme removes.
 *
 * A scheme executes more instructions than the plain kernel, and so meets more faults. What is
 * compared is therefore the exposure: executed instructions times the rate of bad outcomes. */
#include "advise/candidates.h"
#include "advise/survey.h"

/* No dearer scheme is measured for a kernel once one removes this much. */
static const double ALL_BUT_NOISE = 0.999;

/* A policy that takes this share of another's time, or more, is not worth a campaign. */
static const double HARDLY = 0.99;

/* The policy's one campaign gives the figure that users go by, so it has this many times the
 * trials. */
enum {
    POLICY_TRIALS = 3
};

static rk_status inject(const rk_campaign_options *options, rk_campaign_result *result)
{
    RK_TRY(rk_campaign_run(options, result));
    if (!result->left_faulty)
        return RK_OK;
    rk_campaign_result_free(result);
    return RK_ERR_UNSUPPORTED; /* like a control that fails */
}

static rk_status run_campaign(const rk_survey *survey, rk_scheme scheme, rk_campaign_result *result)
{
    rk_campaign_options options = survey->campaign;
    options.scheme = rk_scheme_name(scheme);
    survey->begins("injecting faults under", options.scheme);
    return inject(&options, result);
}

/* Why the campaign's trials do not stand for all of the kernel's launches, or NULL. */
static const char *gap_in(const rk_kernel_result *found)
{
    if (found->not_injected)
        return found->not_injected;
    return found->counts.trials ? NULL : "no fault of this model fired in it";
}

static rk_status note_plain(const rk_campaign_result *result, rk_advice *advice)
{
    for (size_t i = 0; i < result->kernel_count; i++) {
        const rk_kernel_result *found = &result->kernels[i];
        rk_advised *kernel = NULL;
        RK_TRY(rk_advice_kernel(advice, found->name, found->symbol, &kernel));
        if (found->counts.trials)
            kernel->exposure = (double)found->instructions * found->sdc.rate;
        RK_TRY(rk_advice_set_text(&kernel->unmeasured, gap_in(found)));
    }
    return RK_OK;
}

static rk_status note_scheme(const rk_campaign_result *result, rk_scheme scheme, rk_advice *advice)
{
    for (size_t i = 0; i < result->kernel_count; i++) {
        const rk_kernel_result *found = &result->kernels[i];
        rk_advised *kernel = NULL;
        RK_TRY(rk_advice_kernel(advice, found->name, found->symbol, &kernel));
        rk_offer *offer = rk_advised_find(kernel, scheme);
        if (!offer || offer->unfit || !(kernel->exposure > 0))
            continue;
        const char *flaw = found->not_protected ? found->not_protected : gap_in(found);
        if (flaw) {
            RK_TRY(rk_advice_set_text(&offer->unfit, flaw));
            continue;
        }
        const double growth = (double)found->instructions / kernel->exposure;
        const double fall = 1 - (growth * found->sdc.rate);
        /* A small fall is the difference of two rates that are about equally uncertain. */
        const double chance = M_SQRT2 * growth * (found->sdc.rate - found->sdc.low);
        offer->detects = fall > chance ? fall : fmin(fall, 0);
        offer->corrects = offer->detects - (growth * found->detected.rate);
    }
    return RK_OK;
}

static bool is_open(const rk_advised *kernel, const rk_offer *offer, const rk_goal *goal)
{
    return kernel->exposure > 0 && rk_offer_serves(offer, goal) && isnan(offer->detects);
}

static rk_status measure_scheme(const rk_survey *survey, rk_scheme scheme, const rk_goal *goal,
                                rk_advice *advice)
{
    rk_campaign_result result;
    rk_status status = run_campaign(survey, scheme, &result);
    const bool failed = status == RK_ERR_UNSUPPORTED;
    if (status == RK_OK) {
        status = note_scheme(&result, scheme, advice);
        rk_campaign_result_free(&result);
    }
    if (!failed)
        RK_TRY(status);
    for (size_t i = 0; i < advice->kernels.count; i++) {
        const rk_advised *kernel = &advice->kernels.items[i];
        rk_offer *offer = rk_advised_find(kernel, scheme);
        if (offer && is_open(kernel, offer, goal))
            RK_TRY(rk_advice_set_text(&offer->unfit,
                                      failed ? rk_last_error() : "its campaign did not reach it"));
    }
    return RK_OK;
}

static bool is_beaten(const rk_advised *kernel, const rk_offer *offer, const rk_goal *goal)
{
    for (size_t i = 0; i < kernel->offers.count; i++) {
        const rk_offer *other = &kernel->offers.items[i];
        if (rk_offer_serves(other, goal) && other->cost <= offer->cost &&
            rk_offer_removes(other, goal) >= ALL_BUT_NOISE)
            return true;
    }
    return false;
}

/* The most time that a scheme could save the kernel, as a share of the program's. */
static double best_saving(const rk_advised *kernel, const rk_goal *goal)
{
    double saving = 0;
    for (size_t i = 0; i < kernel->offers.count; i++) {
        if (kernel->exposure > 0 && rk_offer_serves(&kernel->offers.items[i], goal))
            saving = fmax(saving, -kernel->offers.items[i].cost);
    }
    return saving;
}

/* The cheapest offer that could still be chosen and has not been measured; NULL if there is none.
 * RK_AUTO is measured whatever it costs, to show what a larger budget would buy. */
static const rk_offer *find_next(const rk_advice *advice, const rk_goal *goal, double budget)
{
    double savings = 0;
    for (size_t i = 0; i < advice->kernels.count; i++)
        savings += best_saving(&advice->kernels.items[i], goal);

    const rk_offer *next = NULL;
    for (size_t i = 0; i < advice->kernels.count; i++) {
        const rk_advised *kernel = &advice->kernels.items[i];
        const double others = 1 - (savings - best_saving(kernel, goal));
        for (size_t j = 0; j < kernel->offers.count; j++) {
            const rk_offer *offer = &kernel->offers.items[j];
            if (is_open(kernel, offer, goal) && !is_beaten(kernel, offer, goal) &&
                (others + offer->cost <= budget || offer->scheme == RK_AUTO) &&
                (!next || offer->cost < next->cost))
                next = offer;
        }
    }
    return next;
}

/* Every scheme within a budget is measured, for the curve. Until something fits, the search goes on
 * past the budget, so as to say what would. */
static rk_status next_for_budget(const rk_advice *advice, const rk_goal *goal, rk_scheme *scheme)
{
    rk_decision decision;
    RK_TRY(rk_choose(advice, goal, &decision));
    const rk_offer *next =
        find_next(advice, goal, decision.chosen.coverage > 0 ? goal->budget : INFINITY);
    rk_decision_free(&decision);
    *scheme = next ? next->scheme : RK_NONE;
    return RK_OK;
}

/* No policy reaches a target for less than it would if every unmeasured scheme were perfect. So
 * only that policy's schemes are measured, the most exposed kernel's first, until it is hardly
 * cheaper than one that is known. */
static rk_status next_for_target(const rk_advice *advice, const rk_goal *goal, rk_scheme *scheme)
{
    rk_goal hopeful = *goal;
    rk_decision decision;
    hopeful.hopes = true;
    RK_TRY(rk_choose(advice, goal, &decision));
    const double known = decision.met ? decision.chosen.cost : INFINITY;
    rk_decision_free(&decision);

    RK_TRY(rk_choose(advice, &hopeful, &decision));
    double exposure = 0;
    *scheme = RK_NONE;
    for (size_t i = 0; i < advice->kernels.count && decision.chosen.cost < HARDLY * known; i++) {
        const rk_advised *kernel = &advice->kernels.items[i];
        const rk_offer *offer = decision.offers[i];
        if (offer && is_open(kernel, offer, goal) && kernel->exposure > exposure) {
            exposure = kernel->exposure;
            *scheme = offer->scheme;
        }
    }
    rk_decision_free(&decision);
    return RK_OK;
}

rk_status rk_survey_faults(const rk_survey *survey, const rk_goal *goal, rk_advice *advice)
{
    bool known = false;
    for (size_t i = 0; i < advice->kernels.count; i++)
        known |= !isnan(advice->kernels.items[i].exposure);
    if (!known) {
        rk_campaign_result result;
        RK_TRY(run_campaign(survey, RK_NONE, &result));
        const rk_status status = note_plain(&result, advice);
        rk_campaign_result_free(&result);
        RK_TRY(status);
    }
    for (;;) {
        rk_scheme next = RK_NONE;
        RK_TRY((goal->target > 0 ? next_for_target : next_for_budget)(advice, goal, &next));
        if (next == RK_NONE)
            return RK_OK;
        RK_TRY(measure_scheme(survey, next, goal, advice));
    }
}

/* The rate of outcomes that the goal does not accept. */
static rk_rate failures(const rk_campaign_result *result, const rk_goal *goal)
{
    const rk_rate sdc = result->sdc;
    const rk_rate reported = goal->correct ? result->detected : (rk_rate){0, 0, 0};
    return (rk_rate){sdc.rate + reported.rate, sdc.low + reported.low, sdc.high + reported.high};
}

rk_status rk_survey_policy_faults(const rk_survey *survey, const char *policy, uint64_t seed,
                                  const rk_goal *goal, const rk_advice *advice,
                                  rk_trial_of_policy *trial)
{
    rk_campaign_options options = survey->campaign;
    rk_campaign_result result;
    options.scheme = rk_scheme_name(RK_NONE);
    options.policy = policy;
    options.seed = seed;
    options.trials *= POLICY_TRIALS;
    survey->begins("injecting faults under", "the policy");
    RK_TRY(inject(&options, &result));

    double plain = 0;
    double instructions = 0;
    for (size_t i = 0; i < advice->kernels.count; i++)
        plain += fmax(advice->kernels.items[i].exposure, 0);
    /* What this campaign could not strike has not been shown to be removed. */
    double struck = 0;
    for (size_t i = 0; i < result.kernel_count; i++) {
        const rk_kernel_result *found = &result.kernels[i];
        const rk_advised *kernel = rk_advice_find(advice, found->name, found->symbol);
        instructions += (double)found->instructions;
        if (kernel && (kernel->unmeasured || !gap_in(found)))
            struck += fmax(kernel->exposure, 0);
    }
    const rk_rate left = failures(&result, goal);
    trial->coverage = (struck - (instructions * left.rate)) / plain;
    trial->low = (struck - (instructions * left.high)) / plain;
    trial->high = (struck - (instructions * left.low)) / plain;
    rk_campaign_result_free(&result);
    return RK_OK;
}
