/* Tells the compiler how a variant will be launched, and holds the launch against its limits. */
#include "runtime/work/find_variant.h"

#include "runtime/work/supervisor.h"

enum {
    BOUND_STEP =
        256 /* Launch bounds are multiples of this, so that few variants serve all blocks. */
};

rk_status rk_rewritten_get(const rk_work *work, const rk_step *step, rk_block_fit fit,
                           const rk_rewrite *rewrite, const void *request, rk_variant **variant)
{
    rk_kernel_info *kernel = step->kernel;
    const rk_scheme scheme = work->origin.scheme;
    const bool woven = rk_scheme_weaves(scheme);
    /* Replicas in one launch can be tried against the plain launch as well. */
    const bool audited =
        rk_scheme_row_of(scheme)->placement == RK_PLACE_SKE && !work->demands.replay;
    const rk_original original = {work->origin.device,
                                  kernel->entry,
                                  rk_kernel_info_traits(kernel),
                                  &kernel->variants,
                                  fit,
                                  .exact = true,
                                  .votes = scheme == RK_PARTIAL_CORRECT,
                                  .audited = audited,
                                  .may_load = rk_supervisor_allows_wait,
                                  .hurried = work->hurried,
                                  .postponed = work->optional && work->loading == RK_LOAD_NOTHING};
    if (!original.traits) {
        return rk_fail(RK_ERR_UNSUPPORTED, "scheme %s needs the kernel's PTX%s: %s",
                       rk_scheme_name(scheme),
                       !woven ? ", or a kernel that takes an rk_ske and uses its helpers" : "",
                       kernel->no_traits);
    }
    const rk_status status = rk_variant_get(&original, rewrite, request, variant);
    if (status == RK_ERR_UNSUPPORTED) {
        return rk_fail(status, "the kernel cannot be rewritten for scheme %s: %s",
                       rk_scheme_name(scheme), rk_last_error());
    }
    RK_TRY(status);
    /* The program may have changed an attribute since. Asking would show in a woven launch's time.
     * Without clusters they are only hints, which mostly change along with the shared memory. */
    if (woven && !step->shape.cluster.x && !step->shape.shared_bytes)
        return RK_OK;
    return rk_compiled_follow((*variant)->loaded, kernel->entry);
}

static rk_status check_limits(rk_scheme scheme, rk_compiled *loaded, const rk_shape *shape)
{
    if (rk_shape_threads(shape) > loaded->most_threads) {
        return rk_fail(RK_ERR_UNSUPPORTED,
                       "a block of %u threads is past the limit of %u that the kernel has when it "
                       "is rewritten for scheme %s",
                       rk_shape_threads(shape), loaded->most_threads, rk_scheme_name(scheme));
    }
    if (shape->shared_bytes > loaded->most_shared) {
        return rk_fail(RK_ERR_UNSUPPORTED,
                       "under scheme %s a block needs %u bytes of shared memory, past the device's "
                       "limit of %u",
                       rk_scheme_name(scheme), shape->shared_bytes, loaded->most_shared);
    }
    return rk_compiled_allow_shared(loaded, shape->shared_bytes);
}

rk_status rk_rewritten_fit(const rk_work *work, rk_variant_chooser *choose, void *user,
                           rk_variant **variant, rk_shape *shape)
{
    const bool is_small = rk_shape_blocks(shape) <= work->origin.device->sms[RK_LANE_MAIN];
    rk_block_fit fit = {.alone = is_small && !work->loads_rarely};
    if (fit.alone)
        fit.threads = (unsigned)rk_round_up(rk_shape_threads(shape), BOUND_STEP);
    RK_TRY(choose(user, fit, variant, shape));

    /* Left to itself, the compiler took too many registers for this many threads. */
    if (*variant && rk_shape_threads(shape) > (*variant)->loaded->most_threads) {
        fit.threads = (unsigned)rk_round_up(rk_shape_threads(shape), RK_WARP_THREADS);
        RK_TRY(choose(user, fit, variant, shape));
    }
    return *variant ? check_limits(work->origin.scheme, (*variant)->loaded, shape) : RK_OK;
}

static rk_status all_resident(const rk_device *device, const rk_entry *entry, const rk_shape *shape,
                              bool *resident)
{
    uint64_t most = 0;
    RK_TRY(rk_entry_resident_blocks(entry, device->ordinal, rk_shape_threads(shape),
                                    shape->shared_bytes, &most));
    *resident = rk_shape_blocks(shape) <= most;
    return RK_OK;
}

rk_status rk_rewritten_check_residence(const rk_work *work, const rk_step *step,
                                       const rk_variant *variant, const rk_shape *shape)
{
    const rk_device *device = work->origin.device;
    if (!step->shape.cooperative &&
        !(rk_kernel_info_traits(step->kernel)->features & RK_USES_BLOCK_WAIT))
        return RK_OK;
    bool before = false;
    bool after = false;
    RK_TRY(all_resident(device, step->kernel->entry, &step->shape, &before));
    RK_TRY(all_resident(device, variant->loaded->entry, shape, &after));
    if (after || !before)
        return RK_OK;
    return rk_fail(RK_ERR_UNSUPPORTED,
                   "its blocks may wait on each other, and with the checks of scheme %s they do "
                   "not all fit on the GPU at once",
                   rk_scheme_name(work->origin.scheme));
}

size_t rk_rewritten_put(const rk_entry *entry, size_t param, const uint64_t *words, size_t count,
                        unsigned char *params)
{
    for (size_t i = 0; i < count && param < entry->param_count; i++, param++)
        memcpy(params + entry->params[param].offset, &words[i], sizeof *words);
    return param;
}
