/* Fits a launch to its family, holds it against the variant's limits, and lays out its arguments.
 * The variant is looked up again for each use, since an open region outlasts rk_memory_release().
 */
#include "runtime/weave.h"

#include "runtime/fuse.h"

enum {
    SCRATCH_ALIGNMENT = 256,
};

static const rk_family *family_of(const rk_work *work)
{
    static const rk_family *const families[] = {
        [RK_FAMILY_CHECKS] = &rk_family_checks,
        [RK_FAMILY_PARTIAL] = &rk_family_partial,
        [RK_FAMILY_SIGNATURE] = &rk_family_signature,
    };
    return families[rk_scheme_row_of(work->origin.scheme)->family];
}

static unsigned threads_of(const rk_shape *shape)
{
    return shape->block.x * shape->block.y * shape->block.z;
}

static uint64_t blocks_of(const rk_shape *shape)
{
    return (uint64_t)shape->grid.x * shape->grid.y * shape->grid.z;
}

rk_status rk_woven_rewrite(rk_woven *woven, const rk_rewrite *rewrite, const void *request)
{
    rk_known *kernel = woven->step->kernel;
    const rk_origin *origin = &woven->work->origin;
    const rk_original original = {origin->device,    kernel->entry,    rk_known_traits(kernel),
                                  &kernel->variants, woven->block_fit, .exact = true};
    if (!original.traits) {
        return rk_fail(RK_ERR_UNSUPPORTED, "scheme %s needs the kernel's PTX: %s",
                       rk_scheme_name(origin->scheme), kernel->no_traits);
    }
    const rk_status status = rk_variant_get(&original, rewrite, request, &woven->variant);
    if (status != RK_ERR_UNSUPPORTED)
        return status;
    return rk_fail(status, "the kernel cannot be rewritten for scheme %s: %s",
                   rk_scheme_name(origin->scheme), rk_last_error());
}

rk_status rk_woven_table(const rk_woven *woven, const void *bytes, size_t size, uint64_t *address)
{
    return rk_compiled_table(woven->variant->loaded, woven->work->origin.device, bytes, size,
                             address);
}

static rk_status fit_with(const rk_work *work, const rk_step *step, rk_block_fit block_fit,
                          rk_woven *woven)
{
    *woven = (rk_woven){.work = work,
                        .step = step,
                        .contain = rk_scheme_reruns(work->origin.scheme),
                        .block_fit = block_fit,
                        .shape = step->shape};
    if (woven->contain)
        RK_TRY(rk_rerun_survey(woven));
    return family_of(work)->fit(woven);
}

static rk_status fit(const rk_work *work, const rk_step *step, rk_woven *woven)
{
    rk_block_fit block_fit = {.alone = blocks_of(&step->shape) <=
                                       work->origin.device->sms[RK_LANE_MAIN]};
    if (block_fit.alone)
        block_fit.threads = (unsigned)rk_round_up(threads_of(&step->shape), RK_BOUND_STEP);
    RK_TRY(fit_with(work, step, block_fit, woven));
    if (!woven->variant)
        return RK_OK;

    /* Left to itself, the compiler took too many registers for this many threads. */
    const unsigned threads = threads_of(&woven->shape);
    if (threads > woven->variant->loaded->most_threads) {
        block_fit.threads = (unsigned)rk_round_up(threads, RK_WARP_THREADS);
        RK_TRY(fit_with(work, step, block_fit, woven));
    }
    rk_compiled *loaded = woven->variant->loaded;
    if (threads > loaded->most_threads) {
        return rk_fail(RK_ERR_UNSUPPORTED,
                       "a block of %u threads is past the limit of %u that the kernel has with the "
                       "checks of scheme %s",
                       threads, loaded->most_threads, rk_scheme_name(work->origin.scheme));
    }
    if (woven->shape.shared_bytes > loaded->most_shared) {
        return rk_fail(RK_ERR_UNSUPPORTED,
                       "with its checks the kernel needs %u bytes of dynamic shared memory, past "
                       "the limit of %u",
                       woven->shape.shared_bytes, loaded->most_shared);
    }
    return rk_compiled_allow_shared(loaded, woven->shape.shared_bytes);
}

static rk_status all_resident(const rk_device *device, const rk_entry *entry, const rk_shape *shape,
                              bool *resident)
{
    uint64_t most = 0;
    RK_TRY(rk_entry_resident_blocks(entry, device->ordinal, threads_of(shape), shape->shared_bytes,
                                    &most));
    *resident = blocks_of(shape) <= most;
    return RK_OK;
}

/* Checks take registers. Blocks that wait on each other would hang if some no longer fitted. */
static rk_status check_residence(const rk_woven *woven)
{
    const rk_step *step = woven->step;
    const rk_device *device = woven->work->origin.device;
    if (!step->shape.cooperative && !(rk_known_traits(step->kernel)->features & RK_USES_BLOCK_WAIT))
        return RK_OK;
    bool before = false;
    bool after = false;
    RK_TRY(all_resident(device, step->kernel->entry, &step->shape, &before));
    RK_TRY(all_resident(device, woven->variant->loaded->entry, &woven->shape, &after));
    if (after || !before)
        return RK_OK;
    return rk_fail(RK_ERR_UNSUPPORTED,
                   "its blocks may wait on each other, and with the checks of scheme %s they do "
                   "not all fit on the GPU at once",
                   rk_scheme_name(woven->work->origin.scheme));
}

rk_status rk_weave_check(rk_work *work, const rk_step *step)
{
    if (work->faults.count) {
        return rk_fail(RK_ERR_UNSUPPORTED,
                       "scheme %s checks within the kernel, and cannot see a fault that is planted "
                       "in its result: use `rk inject`",
                       rk_scheme_name(work->origin.scheme));
    }
    rk_woven woven;
    RK_TRY(fit(work, step, &woven));
    if (woven.variant)
        RK_TRY(check_residence(&woven));
    /* The preference is only a hint, and mostly changes along with the dynamic shared memory. */
    if (woven.variant && (step->shape.shared_bytes || !woven.variant->loaded->followed))
        RK_TRY(rk_compiled_follow(woven.variant->loaded, step->kernel->entry));
    work->demands.as_graph |= woven.as_graph;
    if (woven.fallback)
        work->demands.fallback = woven.fallback;
    work->partial += woven.partial;
    work->spared += woven.spared;
    if (woven.scratch_bytes > work->scratch_bytes)
        work->scratch_bytes = woven.scratch_bytes;
    if (woven.contain)
        rk_rerun_note(work, &woven);
    return RK_OK;
}

/* The scratch memory comes first. Launches run in turn, so they share it. */
void rk_weave_finish(rk_work *work)
{
    work->slot_bytes = rk_round_up(work->scratch_bytes, SCRATCH_ALIGNMENT);
    work->demands.copies_in = false;
    work->audits = 0;
    for (size_t i = 0; i < work->areas.count; i++) {
        rk_area *area = &work->areas.items[i];
        area->saved = work->demands.reruns && rk_rerun_restores(work, area);
        if (area->saved)
            rk_work_place(work, area);
        work->demands.copies_in |= area->saved;
    }
    work->demands.launches = (uint32_t)work->launches;
    work->demands.sampled = work->origin.subject->samples;
    if (family_of(work)->partitions) {
        work->demands.no_partitions = rk_device_partition(work->origin.device);
        if (work->demands.no_partitions)
            work->demands.fallback = work->demands.no_partitions;
    }
}

static size_t put_words(const rk_entry *entry, size_t param, const uint64_t *words, size_t count,
                        unsigned char *params)
{
    for (size_t i = 0; i < count && param < entry->param_count; i++, param++)
        memcpy(params + entry->params[param].offset, &words[i], sizeof *words);
    return param;
}

rk_status rk_woven_launch(const rk_woven *woven, rk_script *script, rk_lane lane,
                          unsigned char **params)
{
    const rk_step *step = woven->step;
    const rk_entry *plain = step->kernel->entry;
    const rk_entry *entry = woven->variant ? woven->variant->loaded->entry : plain;
    const rk_command command = {
        .kind = RK_COMMAND_LAUNCH, .lane = lane, .shape = woven->shape, .entry = entry};
    RK_TRY(rk_script_add(script, command, params));
    memcpy(*params, woven->work->params.items + step->params, plain->param_bytes);
    if (woven->variant && woven->work->stream.capturing)
        woven->variant->captured = true;
    return RK_OK;
}

static rk_status launch_with_words(const rk_woven *woven, const rk_woven_site *site)
{
    const rk_entry *plain = woven->step->kernel->entry;
    const rk_entry *entry = woven->variant ? woven->variant->loaded->entry : plain;
    unsigned char *room = NULL;
    RK_TRY(rk_woven_launch(woven, site->script, site->lane, &room));

    const uint64_t words[RK_WOVEN_EXTRA] = {[RK_WOVEN_SIGNALS] = site->signals,
                                            [RK_WOVEN_STAMP] = site->stamp,
                                            [RK_WOVEN_SCRATCH] = site->scratch};
    /* The parameters of ptx/passes/bounds.h come last. */
    const size_t bounds =
        woven->contain && !woven->retries ? RK_WOVEN_EXTRA + (2 * woven->range_count) : 0;
    size_t param = put_words(entry, plain->param_count, words, RK_WOVEN_EXTRA, room);
    param = put_words(entry, param, woven->extras, entry->param_count - bounds - param, room);
    param = put_words(entry, param, words, RK_WOVEN_EXTRA, room);
    put_words(entry, param, woven->ranges, 2 * woven->range_count, room);
    return RK_OK;
}

rk_status rk_weave_lower(const rk_work *work, const rk_step *step, const rk_room *room,
                         unsigned run, uint32_t nth, rk_script *script)
{
    const uint64_t kept =
        room->state + offsetof(rk_state, findings.runs) + (run * sizeof(rk_signals));
    const rk_woven_site site = {script, RK_LANE_MAIN, room->signals ? room->signals : kept,
                                room->slots[1], room->stamp + nth};
    const rk_family *family = family_of(work);
    rk_woven woven;
    RK_TRY(fit(work, step, &woven));
    return family->lower ? family->lower(&woven, &site) : launch_with_words(&woven, &site);
}
