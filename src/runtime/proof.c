/* Hashes the form of a unit of work. */
#include "runtime/proof.h"

/* A pointer into a buffer counts by its offset there. */
static uint64_t hash_arguments(uint64_t hash, const rk_work *work, const rk_step *step)
{
    const size_t size = step->kernel->entry->param_bytes;
    size_t link = step->links;
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, work->params.items + step->params + at,
               size - at < sizeof word ? size - at : sizeof word);
        if (link < step->links + step->link_count && work->links.items[link].offset == at)
            word -= work->areas.items[work->links.items[link++].buffer].base;
        hash = rk_mix(hash + word);
    }
    return hash;
}

uint64_t rk_proof_of(const rk_work *work, bool outvotes)
{
    uint64_t hash = outvotes;
    for (size_t i = 0; i < work->areas.count; i++)
        hash = rk_mix(hash + work->areas.items[i].size) + work->areas.items[i].role;
    for (size_t i = 0; i < work->steps.count; i++) {
        const rk_step *step = &work->steps.items[i];
        if (step->kind != RK_STEP_LAUNCH) {
            hash = rk_mix(hash + (step->kind == RK_STEP_CALL ? 0 : step->size));
            continue;
        }
        const dim3 extents[] = {step->shape.grid, step->shape.block};
        hash = rk_mix(hash + (uintptr_t)step->kernel->subject);
        if (outvotes)
            hash = hash_arguments(hash, work, step);
        for (unsigned j = 0; j < 2; j++)
            hash = rk_mix(hash + extents[j].x + ((uint64_t)extents[j].y << 32) +
                          ((uint64_t)extents[j].z << 48));
    }
    return hash ? hash : 1;
}
