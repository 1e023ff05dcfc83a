/* Reference counts and the table of handles. */
#include "emulator/driver/object.h"

#include <stdlib.h>

/* A handle's bits: the generation, the slot, and zeros that make it look like an aligned pointer.
 */
enum {
    SLOT_SHIFT = 4,
    SLOT_BITS = 28,
    GENERATION_SHIFT = 32
};

typedef struct {
    rk_emu_object *object; /* NULL if the slot is free. */
    rk_emu_kind kind;
    uint32_t generation;
    size_t next_free; /* One more than the index; 0 ends the chain. */
} slot;

static slot *slots;
static size_t slot_count, slot_capacity, first_free;

void *rk_emu_object_create(size_t size, void (*finish)(void *object))
{
    rk_emu_object *object = rk_emu_zalloc(1, size);
    object->references = 1;
    object->finish = finish;
    return object;
}

void *rk_emu_retain(void *object)
{
    if (object)
        ((rk_emu_object *)object)->references++;
    return object;
}

void rk_emu_release(void *object)
{
    rk_emu_object *header = object;
    if (!header || --header->references)
        return;
    if (header->finish)
        header->finish(object);
    free(object);
}

void rk_emu_release_all(rk_emu_list *objects)
{
    for (size_t i = 0; i < objects->count; i++)
        rk_emu_release(objects->items[i]);
    rk_emu_list_clear(objects);
}

static size_t slot_of(const void *handle)
{
    return (uintptr_t)handle >> SLOT_SHIFT & (((size_t)1 << SLOT_BITS) - 1);
}

static size_t take_slot(void)
{
    if (first_free) {
        size_t index = first_free - 1;
        first_free = slots[index].next_free;
        return index;
    }
    if (slot_count >> SLOT_BITS)
        rk_emu_stop("more than %zu handles are open", slot_count);
    if (slot_count == slot_capacity) {
        slot_capacity = slot_capacity ? 2 * slot_capacity : 64;
        slots = rk_emu_resize(slots, slot_capacity, sizeof *slots);
    }
    /* Generations start above any address of user space. */
    slots[slot_count] = (slot){.generation = 1U << 24};
    return slot_count++;
}

void *rk_emu_handle_open(void *object, rk_emu_kind kind)
{
    size_t index = take_slot();
    slot *taken = &slots[index];
    taken->object = object;
    taken->kind = kind;
    taken->generation++;
    taken->object->handle =
        rk_emu_pointer((uint64_t)taken->generation << GENERATION_SHIFT | index << SLOT_SHIFT);
    return taken->object->handle;
}

void rk_emu_handle_forget(void *object)
{
    rk_emu_object *header = object;
    size_t index = slot_of(header->handle);
    slots[index].object = NULL;
    slots[index].next_free = first_free;
    first_free = index + 1;
    header->handle = NULL;
}

void rk_emu_handle_close(void *object)
{
    if (object && ((rk_emu_object *)object)->handle) {
        rk_emu_handle_forget(object);
        rk_emu_release(object);
    }
}

void *rk_emu_handle_find(const void *handle, rk_emu_kind kind)
{
    size_t index = slot_of(handle);
    if (index >= slot_count || slots[index].kind != kind)
        return NULL;
    rk_emu_object *object = slots[index].object;
    return object && object->handle == handle ? object : NULL;
}

void *rk_emu_handle_next(rk_emu_kind kind, size_t *cursor)
{
    while (*cursor < slot_count) {
        const slot *next = &slots[(*cursor)++];
        if (next->object && next->kind == kind)
            return next->object;
    }
    return NULL;
}

uint64_t rk_emu_unique_id(void)
{
    static uint64_t last;
    return ++last;
}
