/* Looks at every word of a launch's arguments, since nothing says which of them are pointers. */
#include "preload/windows/reach.h"

#include "base/address.h"
#include "base/hash.h"
#include "device/memory.h"
#include "preload/windows/study.h"
#include "window/slots.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    REMEMBERED = 4096, /* So many words are remembered to be no addresses that the driver knows. */
    PACKED_ALIGNMENT = 4,
    BESIDE = 2 << 20,
    LARGE_SHIFT = 1 << 30 /* A pointer that lies in no allocation may be so far from its own. */
};

static bool holds(const rk_spans *set, rk_span span)
{
    const rk_span *found = rk_spans_next(set, span.start);
    return found && found->start <= span.start && span.size <= rk_span_end(*found) - span.start;
}

static bool points_into(const rk_spans *set, uint64_t word)
{
    return holds(set, (rk_span){word, 1});
}

static uint64_t word_at(const unsigned char *bytes, size_t offset)
{
    uint64_t word = 0;
    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

static uint64_t distance_to(const rk_spans *set, uint64_t word)
{
    const rk_span *next = rk_spans_next(set, word);
    if (next && next->start <= word)
        return 0;
    const size_t before = next ? (size_t)(next - set->items) : set->count;
    const uint64_t up = next ? next->start - word : UINT64_MAX;
    const uint64_t down = before ? word - rk_span_end(set->items[before - 1]) : UINT64_MAX;
    return up < down ? up : down;
}

static bool is_unknown_to_cuda(uint64_t word)
{
    rk_allocation found;
    return rk_allocation_find(word, &found) == RK_OK && found.space == RK_SPACE_UNKNOWN;
}

/* Returns -1 if the address is not mapped. */
static int residency_of(uint64_t word)
{
    unsigned char resident = 0;
    const uint64_t page = word - (word % (uint64_t)getpagesize());
    return mincore((void *)(uintptr_t)page, 1, &resident) == 0 ? resident & 1 : -1;
}

bool rk_bytes_point_into(const rk_spans *set, const unsigned char *bytes, size_t size)
{
    for (size_t offset = 0; offset + sizeof(uint64_t) <= size; offset += PACKED_ALIGNMENT) {
        const uint64_t word = word_at(bytes, offset);
        if (rk_may_be_address(word) && points_into(set, word))
            return true;
    }
    return false;
}

/* Whether the driver knows memory there that is not listed, such as a graphics API's. The
 * padding of a struct may hold a stale pointer to what is the window's own, or the driver's. */
static bool is_unlisted(const rk_reach *reach, uint64_t word)
{
    static uint64_t unknown[REMEMBERED];
    const uint64_t key = word + rk_mix(reach->version);
    uint64_t *remembered = &unknown[rk_mix(word) % REMEMBERED];
    if (!rk_may_be_address(word) || *remembered == key || points_into(&reach->own, word))
        return false;
    rk_allocation found;
    if (rk_allocation_find(word, &found) != RK_OK)
        return true;
    if (found.space >= RK_SPACE_DEVICE &&
        !(reach->slots && rk_slots_have_chunk(reach->slots, found.base)) &&
        !rk_spans_overlap(&reach->own, (rk_span){found.base, found.size}))
        return true;
    *remembered = key;
    return false;
}

/* Whether a parameter that is a pointer may have been shifted out of foreign memory, as for indices
 * that do not begin at 0. */
static bool is_shifted(const rk_reach *reach, uint64_t word)
{
    const uint64_t to_foreign =
        rk_may_be_address(word) ? distance_to(&reach->foreign, word) : UINT64_MAX;
    return to_foreign < LARGE_SHIFT && to_foreign < distance_to(&reach->own, word);
}

/* Some GPUs reach ordinary host memory. CUDA's own reservations are mapped too, but are never
 * resident. */
static bool is_host_pointer(const rk_reach *reach, uint64_t word)
{
    const uint64_t to_own =
        reach->has_host && rk_may_be_address(word) ? distance_to(&reach->own, word) : 0;
    const int residency = to_own ? residency_of(word) : -1;
    return residency >= 0 && (residency || to_own > BESIDE) && is_unknown_to_cuda(word);
}

/* The padding of structs is full of stale pointers to the host. So a word in one is taken for a
 * pointer only if the kernel has no other memory to work on. */
static bool works_on_host(const rk_reach *reach, const unsigned char *bytes, size_t size)
{
    for (size_t offset = 0; offset + sizeof(uint64_t) <= size; offset += sizeof(uint64_t)) {
        if (points_into(&reach->own, word_at(bytes, offset)))
            return false;
    }
    for (size_t offset = 0; offset + sizeof(uint64_t) <= size; offset += sizeof(uint64_t)) {
        if (is_host_pointer(reach, word_at(bytes, offset)))
            return true;
    }
    return false;
}

static rk_skip vet_launch(const rk_reach *reach, const rk_action *action,
                          const unsigned char *bytes)
{
    const rk_entry *entry = action->kernel->entry;
    for (size_t i = 0; i < reach->foreign_images.count; i++) {
        if (reach->foreign_images.items[i] == rk_studied_of(action)->image)
            return rk_skip_for(RK_SKIP_FOREIGN_MEMORY,
                               "a variable of its module is managed, or "
                               "leads to memory that no window can put back");
    }
    for (size_t i = 0; i < entry->param_count; i++) {
        if (rk_bytes_point_into(&reach->foreign, bytes + entry->params[i].offset,
                                entry->params[i].size))
            return rk_skip_for(
                RK_SKIP_FOREIGN_MEMORY,
                "an argument leads to pinned, managed, shared or another GPU's memory");
    }
    for (size_t offset = 0; offset + sizeof(uint64_t) <= entry->param_bytes;
         offset += sizeof(uint64_t)) {
        if (is_unlisted(reach, word_at(bytes, offset)))
            return rk_skip_for(RK_SKIP_FOREIGN_MEMORY,
                               "an argument leads to memory whose allocation was not seen");
    }
    for (size_t i = 0; i < entry->param_count; i++) {
        const uint64_t word =
            entry->params[i].size == sizeof word ? word_at(bytes, entry->params[i].offset) : 0;
        if (is_shifted(reach, word))
            return rk_skip_for(RK_SKIP_FOREIGN_MEMORY,
                               "an argument points beside memory that no window can put back");
        if (is_host_pointer(reach, word))
            return rk_skip_for(RK_SKIP_FOREIGN_MEMORY, "an argument leads to host memory");
    }
    return reach->has_host && works_on_host(reach, bytes, entry->param_bytes)
               ? rk_skip_for(RK_SKIP_FOREIGN_MEMORY, "an argument leads to host memory")
               : RK_NOT_SKIPPED;
}

/* A copy into a variable ends the window, so that no kernel of ours need write constant memory. */
rk_skip rk_reach_vet(const rk_reach *reach, const rk_action *action, const unsigned char *bytes)
{
    if (action->kind == RK_ACTION_LAUNCH)
        return vet_launch(reach, action, bytes);
    const rk_span to = {action->to, action->size};
    const bool stays =
        holds(&reach->own, to) && !rk_spans_overlap(&reach->variables, to) &&
        (action->kind != RK_ACTION_COPY || holds(&reach->own, (rk_span){action->from, to.size})) &&
        !rk_bytes_point_into(&reach->foreign, bytes, rk_action_bytes(action));
    return stays ? RK_NOT_SKIPPED
                 : rk_skip_for(RK_SKIP_FOREIGN_MEMORY,
                               "a copy or a fill touches memory that no window can put back");
}

static rk_status give_allocation(const rk_reach *reach, uint64_t address, rk_spans *given)
{
    if (!points_into(&reach->own, address) || points_into(given, address))
        return RK_OK;
    rk_allocation found;
    RK_TRY(rk_allocation_find(address, &found));
    return found.size ? rk_spans_add(given, (rk_span){found.base, found.size})
                      : rk_fail(RK_ERR_UNSUPPORTED, "the driver does not know its memory");
}

static rk_status give_variable(void *given, const char *name, rk_span span)
{
    (void)name;
    return rk_spans_add(given, span);
}

/* A pointer to the start of an allocation may also mark the end of the one before. */
static rk_status find_given(const rk_reach *reach, const rk_action *action,
                            const unsigned char *bytes, rk_spans *given)
{
    const size_t size = rk_action_bytes(action);
    for (size_t offset = 0; offset + sizeof(uint64_t) <= size; offset += PACKED_ALIGNMENT) {
        RK_TRY(give_allocation(reach, word_at(bytes, offset), given));
        RK_TRY(give_allocation(reach, word_at(bytes, offset) - 1, given));
    }
    return rk_study_visit_variables(rk_studied_of(action)->image, give_variable, given);
}

bool rk_reach_begin_carry(const rk_reach *reach, rk_window *window, rk_action *action)
{
    rk_spans given = {0};
    const bool begun =
        find_given(reach, action, window->recording.bytes.items + action->bytes, &given) == RK_OK &&
        rk_carry_begin(&window->carries, action, &given);
    free(given.items);
    return begun;
}
