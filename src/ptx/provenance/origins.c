/* Interned sets of origins. Unions are remembered, so a sweep that changes nothing builds nothing.
 */
#include "ptx/provenance/tracer.h"

void rk_origins_begin(rk_tracer *t, uint32_t most)
{
    rk_trace_spend(t, most);
    if (!t->draft || most > t->draft_capacity) {
        t->draft_capacity = 2 * most;
        t->draft = rk_trace_alloc(t, 1, sizeof *t->draft + t->draft_capacity * sizeof(rk_origin));
    }
    t->draft->count = 0;
}

void rk_origins_add(rk_tracer *t, rk_origin origin)
{
    t->draft->items[t->draft->count++] = origin;
}

const rk_origins *rk_origins_finish(rk_tracer *t)
{
    size_t size = t->draft->count * sizeof(rk_origin);
    rk_origins *set = size ? rk_names_get(&t->sets, t->draft->items, size) : NULL;
    if (set || !size)
        return set;

    rk_trace_spend(t, size); /* Fuel bounds memory too. */
    set = rk_trace_need(t, rk_arena_copy(&t->arena, t->draft, 1, sizeof *set + size));
    set->id = t->set_count;
    RK_TRACE_PUSH(t, t->set_list, t->set_count, set);
    *(void **)rk_trace_need(t, (void *)rk_names_put(&t->sets, &t->arena, set->items, size)) = set;
    return set;
}

static uint64_t rank(rk_origin origin)
{
    return (uint64_t)origin.kind << 32 | origin.index;
}

const rk_origins *rk_origins_of(rk_tracer *t, rk_origin_kind kind, uint32_t index)
{
    rk_origin origin = {kind, index};
    uint64_t *known = rk_trace_slot(t, &t->singletons, rank(origin));
    if (!*known) {
        rk_origins_begin(t, 1);
        rk_origins_add(t, origin);
        *known = rk_origins_finish(t)->id + 1;
    }
    return t->set_list[*known - 1];
}

const rk_origins *rk_origins_union(rk_tracer *t, const rk_origins *a, const rk_origins *b)
{
    if (!a || !b || a == b)
        return a ? a : b;
    uint64_t *known = rk_trace_slot(t, &t->unions, (uint64_t)a->id << 32 | b->id);
    if (*known)
        return t->set_list[*known - 1];

    rk_origins_begin(t, a->count + b->count);
    for (uint32_t i = 0, j = 0; i < a->count || j < b->count;) {
        uint64_t from_a = i < a->count ? rank(a->items[i]) : UINT64_MAX;
        uint64_t from_b = j < b->count ? rank(b->items[j]) : UINT64_MAX;
        rk_origins_add(t, from_a < from_b ? a->items[i] : b->items[j]);
        i += from_a <= from_b;
        j += from_b <= from_a;
    }
    const rk_origins *both = rk_origins_finish(t);
    *known = both->id + 1;
    return both;
}

bool rk_origins_meet(rk_tracer *t, const rk_origins *a, const rk_origins *b)
{
    return a && b && rk_origins_union(t, a, b)->count < a->count + b->count;
}

const rk_origins *rk_origins_objects(rk_tracer *t, const rk_origins *set, bool shared)
{
    /* Objects sort last. */
    if (!set || set->items[set->count - 1].kind != RK_FROM_OBJECT)
        return NULL;
    rk_origins_begin(t, set->count);
    for (uint32_t i = 0; i < set->count; i++)
        if (set->items[i].kind == RK_FROM_OBJECT &&
            t->objects[set->items[i].index].is_shared == shared)
            rk_origins_add(t, set->items[i]);
    return t->draft->count == set->count ? set : rk_origins_finish(t);
}
