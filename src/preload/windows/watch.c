/* A change is held against the window, unless others are known to write that memory. Then it is so
 * only if some pointer lies just beside it. */
#include "preload/windows/watch.h"

#include "preload/agent/cuda.h"
#include "preload/windows/reach.h"

#include <stdlib.h>

enum {
    /* The GPU reads the host's memory far more slowly than its own. So the host's allocations share
     * a budget, and one that is too large for its part is watched at both ends. */
    LEAST_HOST_BYTES = 1 << 20,
    OWN_BYTES_PER_HOST_BYTE = 1024,
    GRAIN = 256,
    /* Indices that begin above 0 put a pointer before its array, and an end pointer is just after.
     */
    BORDER_BEFORE = 64 << 10,
    BORDER_AFTER = 256,
};

static rk_span with_borders(rk_span span)
{
    return (rk_span){span.start - BORDER_BEFORE, BORDER_BEFORE + span.size + BORDER_AFTER};
}

/* Pinned memory is how threads, and libraries such as NCCL, talk with the GPU. */
static bool has_other_writers(const rk_readable *memory)
{
    return memory->is_shared ||
           (memory->space == RK_SPACE_PINNED && (rk_agent_shim->program_has_threads() ||
                                                 rk_allocations_is_staging(memory->span.start)));
}

static bool is_worth_watching(const rk_reach *reach, const rk_readable *memory)
{
    return rk_spans_overlap(&reach->own, with_borders(memory->span)) || !has_other_writers(memory);
}

static rk_status add_pages(rk_foreign_watch *watch, const rk_readable *memory, uint64_t offset,
                           uint64_t size)
{
    for (const uint64_t end = offset + size; offset < end; offset += RK_SMALL_PAGE_BYTES) {
        const uint64_t left = end - offset;
        const rk_watched_page page = {
            *memory, .job = {.from = memory->address + offset,
                             .size = left < RK_SMALL_PAGE_BYTES ? left : RK_SMALL_PAGE_BYTES}};
        RK_TRY(RK_VECTOR_APPEND(&watch->pages, &page, 1));
    }
    return RK_OK;
}

/* So many bytes are watched at each end of an allocation of the host's. */
static uint64_t size_of_ends(const rk_reach *reach)
{
    uint64_t budget = LEAST_HOST_BYTES;
    for (size_t i = 0; i < reach->own.count; i++)
        budget += reach->own.items[i].size / OWN_BYTES_PER_HOST_BYTE;
    size_t count = 0;
    for (size_t i = 0; i < reach->readable.count; i++) {
        const rk_readable *memory = &reach->readable.items[i];
        count += memory->space != RK_SPACE_DEVICE && is_worth_watching(reach, memory);
    }
    return rk_round_up((budget / 2 / (count + !count)) + 1, GRAIN);
}

static rk_status list_pages(rk_foreign_watch *watch, const rk_reach *reach)
{
    const uint64_t ends = reach->readable.count ? size_of_ends(reach) : 0;
    watch->pages.count = 0;
    for (size_t i = 0; i < reach->readable.count; i++) {
        const rk_readable *memory = &reach->readable.items[i];
        const uint64_t size = memory->span.size;
        if (!is_worth_watching(reach, memory))
            continue;
        const uint64_t head = memory->space == RK_SPACE_DEVICE || size <= 2 * ends ? size : ends;
        const uint64_t tail = head == size ? size : (size - ends) / GRAIN * GRAIN;
        RK_TRY(add_pages(watch, memory, 0, head));
        RK_TRY(add_pages(watch, memory, tail, size - tail));
    }
    return RK_OK;
}

static rk_status read_pages(const rk_foreign_watch *watch, rk_pager *pager)
{
    if (!watch->pages.count)
        return RK_OK;
    RK_TRY(rk_pager_reserve(pager, watch->pages.count));
    for (size_t i = 0; i < watch->pages.count; i++)
        pager->jobs[i] = watch->pages.items[i].job;
    return rk_pager_run(pager, watch->pages.count);
}

rk_status rk_foreign_watch_begin(rk_foreign_watch *watch, const rk_reach *reach, rk_pager *pager)
{
    RK_TRY(list_pages(watch, reach));
    RK_TRY(read_pages(watch, pager));
    for (size_t i = 0; i < watch->pages.count; i++)
        watch->pages.items[i].digest = pager->reports[i].digest;
    return RK_OK;
}

/* The arguments of a graph that is launched whole are not in the recording. */
static bool arguments_point_into(const rk_recording *recording, const rk_spans *spans)
{
    for (size_t i = 0; i < recording->actions.count; i++) {
        const rk_action *action = &recording->actions.items[i];
        if (action->kind == RK_ACTION_GRAPH ||
            (action->kind == RK_ACTION_LAUNCH &&
             rk_bytes_point_into(spans, recording->bytes.items + action->bytes,
                                 rk_action_bytes(action))))
            return true;
    }
    return false;
}

static rk_status find_pointers(rk_foreign_watch *watch, rk_window *window, const rk_spans *borders,
                               bool *found)
{
    rk_pager *pager = &window->pager;
    *found = arguments_point_into(&window->recording, borders);
    if (*found)
        return RK_OK;
    RK_TRY(rk_pager_set_sought(pager, &watch->borders, borders));
    pager->sought = &watch->borders;
    const rk_status status = rk_checkpoint_scan(&window->checkpoint, false);
    pager->sought = &pager->foreign;
    *found = window->checkpoint.links.count > 0;
    return status;
}

static rk_status judge(rk_foreign_watch *watch, const rk_reach *reach, rk_window *window,
                       rk_spans *borders, bool *may_have_written)
{
    RK_TRY(read_pages(watch, &window->pager));
    for (size_t i = 0; i < watch->pages.count; i++) {
        const rk_watched_page *page = &watch->pages.items[i];
        if (page->digest == window->pager.reports[i].digest)
            continue;
        *may_have_written = !has_other_writers(&page->source);
        if (*may_have_written)
            return RK_OK;
        if (is_worth_watching(reach, &page->source))
            RK_TRY(rk_spans_add(borders, with_borders(page->source.span)));
    }
    return borders->count ? find_pointers(watch, window, borders, may_have_written) : RK_OK;
}

rk_skip rk_foreign_watch_end(rk_foreign_watch *watch, const rk_reach *reach, rk_window *window)
{
    rk_spans borders = {0};
    bool may_have_written = false;
    const rk_status status = judge(watch, reach, window, &borders, &may_have_written);
    free(borders.items);
    if (status != RK_OK)
        return RK_SKIP_REFUSED;
    return may_have_written
               ? rk_skip_for(RK_SKIP_FOREIGN_MEMORY,
                             "memory that no window can put back changed during its window")
               : RK_NOT_SKIPPED;
}

void rk_foreign_watch_free(rk_foreign_watch *watch, bool is_gone)
{
    if (!is_gone)
        rk_sought_free(&watch->borders);
    free(watch->pages.items);
    *watch = (rk_foreign_watch){0};
}
