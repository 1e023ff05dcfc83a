/* Keeps the list by address, and asks the driver what each entry is when a window needs to know. */
#include "preload/windows/allocations.h"

#include "preload/agent/owner.h"

#include <stdlib.h>

enum {
    MARGIN = 64 << 10
};

static RK_VECTOR(rk_listed) list;
static _Atomic uint64_t version = 1;
static bool is_incomplete; /* There was no memory to list something. */

uint64_t rk_allocations_version(void)
{
    return version;
}

void rk_allocations_touch(void)
{
    version++;
}

/* The index of the first entry that begins at the address or after it. */
static size_t place_of(uint64_t address)
{
    size_t low = 0;
    for (size_t high = list.count; low < high;) {
        const size_t middle = low + ((high - low) / 2);
        if (list.items[middle].span.start < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void rk_allocations_mark_leaving(rk_span span, bool is_leaving)
{
    for (size_t i = place_of(span.start), end = place_of(rk_span_end(span)); i < end; i++)
        list.items[i].is_leaving = is_leaving;
    rk_allocations_touch();
}

void rk_allocations_remove_leaving(rk_span span)
{
    const size_t end = place_of(rk_span_end(span));
    size_t kept = place_of(span.start);
    for (size_t i = kept; i < end; i++) {
        if (!list.items[i].is_leaving)
            list.items[kept++] = list.items[i];
    }
    if (kept == end)
        return;
    memmove(list.items + kept, list.items + end, (list.count - end) * sizeof *list.items);
    list.count -= end - kept;
}

void rk_allocations_add(rk_listed listed)
{
    const rk_span start = {listed.span.start, 1};
    rk_allocations_mark_leaving(start, true);
    rk_allocations_remove_leaving(start);
    if (RK_VECTOR_RESERVE(&list, 1) != RK_OK) {
        is_incomplete = true;
        return;
    }
    const size_t place = place_of(listed.span.start);
    memmove(list.items + place + 1, list.items + place, (list.count++ - place) * sizeof listed);
    list.items[place] = listed;
}

static void remove_if(bool (*goes)(const rk_listed *listed, void *user), void *user)
{
    size_t kept = 0;
    for (size_t i = 0; i < list.count; i++) {
        if (!goes(&list.items[i], user))
            list.items[kept++] = list.items[i];
    }
    if (kept < list.count)
        rk_allocations_touch();
    list.count = kept;
}

static bool is_of_image(const rk_listed *listed, void *image)
{
    return listed->image == image;
}

void rk_allocations_remove_variables(const struct rk_loaded_image *image)
{
    remove_if(is_of_image, (void *)image);
}

/* Returns the entry that begins at the address, or else the last one before it, or else NULL. */
static rk_listed *entry_for(uint64_t address)
{
    const size_t after = place_of(address + 1);
    return after ? &list.items[after - 1] : NULL;
}

void rk_allocations_link(uint64_t address)
{
    rk_listed *listed = entry_for(address);
    if (listed)
        listed->is_linked = true;
    rk_allocations_touch();
}

/* Most entries have no size, and ordinary host memory may follow any. */
void rk_allocations_note_source(uint64_t address)
{
    rk_listed *listed = entry_for(address);
    rk_allocation found;
    if (listed && !listed->is_staging && rk_allocation_find(address, &found) == RK_OK)
        listed->is_staging = found.space != RK_SPACE_UNKNOWN;
}

bool rk_allocations_is_staging(uint64_t address)
{
    const rk_listed *listed = entry_for(address);
    return listed && listed->is_staging;
}

void rk_allocations_unlink(void)
{
    bool any = false;
    for (size_t i = 0; i < list.count; i++) {
        any |= list.items[i].is_linked;
        list.items[i].is_linked = false;
    }
    if (any)
        rk_allocations_touch();
}

/* `alive` holds the latest device that was found to be so. */
static bool has_lost_its_context(const rk_listed *listed, void *alive)
{
    const rk_device **known = (const rk_device **)alive;
    if (!listed->device || listed->device == *known)
        return false;
    if (rk_device_gone(listed->device))
        return true;
    *known = listed->device;
    return false;
}

static bool can_write(const rk_device *device, uint64_t mapped)
{
    const CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device->ordinal};
    unsigned long long access = 0;
    return rk_driver.MemGetAccess(&access, &location, mapped) == CUDA_SUCCESS &&
           access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
}

/* The driver need not know a variable as an allocation. */
static bool is_on_gpu(const rk_device *device, const rk_listed *listed, const rk_allocation *found)
{
    if (listed->kind == RK_LISTED_IN_GRAPH || (listed->device && listed->device != device))
        return false;
    if (listed->kind == RK_LISTED_VARIABLE && found->space == RK_SPACE_UNKNOWN)
        return true;
    return found->space == RK_SPACE_DEVICE && found->ordinal == device->ordinal &&
           (listed->kind != RK_LISTED_MAPPING || can_write(device, found->base));
}

/* Returns 0 unless the memory is pinned or managed, and the GPU may read it at any time. Access to
 * pools and mappings can be taken away. */
static uint64_t address_for_gpu(const rk_device *device, const rk_listed *listed,
                                const rk_allocation *found)
{
    int is_allowed = found->space == RK_SPACE_PINNED && !listed->is_io;
    if (found->space == RK_SPACE_MANAGED)
        (void)rk_driver.DeviceGetAttribute(
            &is_allowed, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, device->ordinal);
    CUpointer_attribute name = CU_POINTER_ATTRIBUTE_DEVICE_POINTER;
    CUdeviceptr address = 0;
    if (is_allowed && (listed->kind == RK_LISTED_IN_CONTEXT || listed->kind == RK_LISTED_VARIABLE))
        (void)rk_driver.PointerGetAttributes(1, &name, (void *[]){&address}, found->base);
    return address;
}

static rk_status sort_one(const rk_device *device, const rk_listed *listed, rk_reach *reach)
{
    if (listed->is_leaving)
        return RK_OK;
    rk_allocation found;
    const bool is_sized = listed->span.size != 0;
    RK_TRY((is_sized ? rk_allocation_find : rk_allocation_find_mapped)(listed->span.start, &found));
    if (is_sized) {
        found.base = listed->span.start;
        found.size = listed->span.size;
    }
    const rk_span span = {found.base, found.size};
    if (!span.size)
        return RK_OK;
    rk_readable readable = {span, span.start, .space = RK_SPACE_DEVICE};
    const bool on_gpu = is_on_gpu(device, listed, &found);
    readable.is_shared = on_gpu && found.space == RK_SPACE_DEVICE &&
                         rk_owner_check(device, &found) != RK_NOT_SKIPPED;
    if (on_gpu && !readable.is_shared && !listed->is_linked) {
        RK_TRY(rk_spans_add(&reach->own, span));
        return listed->image ? rk_spans_add(&reach->variables, span) : RK_OK;
    }
    if (!on_gpu)
        readable =
            (rk_readable){span, address_for_gpu(device, listed, &found), .space = found.space};
    RK_TRY(RK_VECTOR_APPEND(&reach->readable, &readable, readable.address != 0));
    RK_TRY(rk_spans_add(&reach->foreign, span));
    return RK_VECTOR_APPEND(&reach->foreign_images, &listed->image,
                            listed->image && listed->device == device);
}

/* Pointers are often shifted a little out of their arrays. So the addresses around foreign memory
 * lead there too, as far as they are not own memory. */
static rk_status add_margins(rk_reach *reach)
{
    rk_spans margins = {0};
    rk_status status = RK_OK;
    for (size_t i = 0; i < reach->foreign.count; i++) {
        const rk_span span = reach->foreign.items[i];
        rk_span rest = {span.start - MARGIN, span.size + (2 * MARGIN)};
        for (rk_span gap; status == RK_OK && rk_spans_take_gap(&reach->own, &rest, &gap);) {
            const bool touches = gap.start <= rk_span_end(span) && span.start <= rk_span_end(gap);
            status = touches ? rk_spans_add(&margins, gap) : RK_OK;
        }
    }
    if (status == RK_OK)
        status = rk_spans_add_all(&reach->foreign, &margins);
    free(margins.items);
    return status;
}

rk_status rk_allocations_sort(const rk_device *device, rk_reach *reach)
{
    if (is_incomplete)
        return rk_fail(RK_ERR_NOMEM, "there was no memory to list the program's allocations");
    if (reach->version == version)
        return RK_OK;
    remove_if(has_lost_its_context, (void *)&(const rk_device *){device});
    const uint64_t sorted = version;
    reach->own.count = reach->variables.count = reach->foreign.count = 0;
    reach->foreign_images.count = reach->readable.count = 0;
    reach->version = 0;
    for (size_t i = 0; i < list.count; i++)
        RK_TRY(sort_one(device, &list.items[i], reach));
    RK_TRY(add_margins(reach));
    int has_host = 0;
    RK_TRY(RK_CU(DeviceGetAttribute, &has_host, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS,
                 device->ordinal));
    reach->has_host = has_host != 0;
    reach->version = sorted;
    return RK_OK;
}
