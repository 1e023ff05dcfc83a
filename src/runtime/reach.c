/* Holds a launch's argument values against what its PTX says it does with them.
 *
 * The danger throughout is a replica that does not do what the plain launch does: two such would
 * agree, and outvote the right answer. Whatever is doubtful is therefore audited, replayed at the
 * buffers' own addresses, or refused. */
#include "runtime/reach.h"

#include "device/memory.h"
#include "runtime/fuse.h"
#include "runtime/words.h"

#include <inttypes.h>
#include <stdio.h>

/* One 8-byte word of the arguments. */
typedef struct word {
    size_t param;
    uint32_t offset; /* in the parameter */
    rk_arg_kind kind;
    uint64_t value;
    unsigned access; /* rk_access, as far as it was traced */
} word;

typedef struct tracer {
    rk_work *work;
    rk_step *step;
    const rk_kernel_traits *traits; /* or NULL */
    bool precise;                   /* every access was traced */
    bool outvotes;                  /* two replicas on copies can outvote the plain launch */
    const rk_arg *args;
    bool fused; /* the kernel maps its pointers itself */
} tracer;

static void demand_replay(const tracer *t, const char *reason)
{
    if (!t->fused && !t->work->demands.replay)
        t->work->demands.replay = reason;
}

static void demand_audit(const tracer *t, unsigned audits)
{
    if (t->fused) /* Its arguments are not moved: the audit of its multiplied launch stands in. */
        audits &= ~(unsigned)RK_AUDIT_REDIRECT;
    t->work->audits |= audits & ~t->step->kernel->audited;
}

static rk_status check_features(rk_work *work, unsigned features)
{
    static const struct {
        unsigned feature;
        const char *what;
    } repeated[] = {
        {RK_USES_PRINTF, "calls printf (RK_ALLOW_PRINTF accepts that)"},
        {RK_USES_HEAP, "uses the device heap"},
        {RK_USES_CHILD_LAUNCH, "launches child kernels"},
        {RK_USES_SURFACE_WRITE, "writes to a surface"},
    };
    /* Such a kernel is as unknown as one without PTX, and like that one is left to its audit. */
    if (features == RK_USES_ANYTHING)
        return RK_OK;
    if (work->options.flags & RK_ALLOW_PRINTF)
        features &= ~(unsigned)RK_USES_PRINTF;
    for (size_t i = 0; i < sizeof repeated / sizeof *repeated; i++) {
        if (features & repeated[i].feature) {
            return rk_fail(RK_ERR_UNSUPPORTED, "the kernel %s, which every replica would do again",
                           repeated[i].what);
        }
    }
    if ((features & RK_USES_BLOCK_WAIT) && !work->demands.whole_gpu)
        work->demands.whole_gpu = "the kernel may wait on other blocks";
    work->features |= features;
    return RK_OK;
}

static bool in_declared_input(const rk_work *work, uint64_t address)
{
    for (size_t i = 0; i < work->areas.count; i++) {
        const rk_area *area = &work->areas.items[i];
        if (!rk_area_written(area) && rk_area_overlaps(area, address, 1))
            return true;
    }
    return false;
}

static const char ambiguous[] =
    "an argument points both at the end of one array and at the start of the next";

/* A pointer just past one buffer may be its bound, or the start of whatever lies next. `buffer`
 * comes in as the one that it points into, and goes out as the one that it follows. */
static rk_status resolve_end(const tracer *t, const word *w, int ended, int *buffer)
{
    rk_allocation next;
    RK_TRY(rk_allocation_find(w->value, &next));

    const bool only_compared = t->precise && !w->access;
    const bool declared = in_declared_input(t->work, w->value);
    if (next.space == RK_SPACE_UNKNOWN || (only_compared && *buffer == RK_NO_BUFFER))
        *buffer = ended;
    else if (only_compared || (!t->precise && !declared))
        demand_replay(t, ambiguous);
    else if (t->outvotes && !declared) /* It is the neighbour's, unless the kernel reads end[-1]. */
        demand_audit(t, RK_AUDIT_REDIRECT);
    return RK_OK;
}

/* How many words of the arguments point into the range. */
static unsigned pointers_into(const tracer *t, uint64_t base, uint64_t size)
{
    unsigned count = 0;
    for (rk_words each = rk_words_of(t->work, t->step); rk_words_next(&each);)
        count += each.value - base < size;
    return count;
}

/* Likewise, a pointer to a buffer's first byte may be the bound of an input that lies before it:
 * k(first, last, out), after two allocations in a row. */
static rk_status resolve_start(const tracer *t, const word *w, const rk_area *area)
{
    if (w->value != area->base || w->access || pointers_into(t, area->base, area->size) < 2)
        return RK_OK;
    rk_allocation previous;
    RK_TRY(rk_allocation_find(w->value - 1, &previous));
    if (previous.space != RK_SPACE_UNKNOWN &&
        pointers_into(t, previous.base, w->value - previous.base))
        demand_replay(t, ambiguous);
    return RK_OK;
}

/* Through a pointer elsewhere in a buffer's allocation, or just before it as with indices that
 * count from one, the kernel may read the buffer itself. */
bool rk_reach_may_lead_to(const rk_work *work, uint64_t address, const rk_area *area)
{
    return (address - area->allocation < area->allocation_size ||
            area->base - address < RK_GUARD_BYTES) &&
           !in_declared_input(work, address);
}

static bool beside_a_buffer(const rk_work *work, uint64_t address)
{
    for (size_t i = 0; i < work->areas.count; i++) {
        const rk_area *area = &work->areas.items[i];
        if (rk_area_written(area) && rk_reach_may_lead_to(work, address, area))
            return true;
    }
    return false;
}

/* Whether it does depends on the launch's other arguments, so one audit is no guarantee. That will
 * do where the vote has a plain launch on either side, and where there is no replay to be had. */
static void trace_neighbour(const tracer *t)
{
    if (t->outvotes && rk_scheme_row_of(t->work->origin.scheme)->placement != RK_PLACE_FUSED)
        demand_replay(t, "an argument points beside a buffer, and is not declared as an input");
    else
        demand_audit(t, RK_AUDIT_REDIRECT);
}

static rk_status check_undeclared(const tracer *t, const word *w)
{
    rk_allocation allocation;
    RK_TRY(rk_allocation_find(w->value, &allocation));
    /* Only a pointer is an address for certain: anything else may be an offset. */
    if (!w->value || (allocation.space == RK_SPACE_UNKNOWN && w->kind != RK_ARG_POINTER))
        return RK_OK;

    char within[48] = "";
    if (w->kind == RK_ARG_BYTES)
        (void)snprintf(within, sizeof within, "the pointer at byte %u of ", w->offset);
    return rk_fail(RK_ERR_UNDECLARED,
                   "the kernel may write through %sargument %zu (0x%" PRIx64 "), %s", within,
                   w->param + 1, w->value,
                   in_declared_input(t->work, w->value)
                       ? "which is declared as an input"
                       : "which points into no declared buffer: add it as in-out or scratch");
}

static rk_status trace_word(const tracer *t, const word *w)
{
    rk_work *work = t->work;
    int buffer = rk_work_find(work, w->value, 1);
    const int before = rk_work_find(work, w->value - 1, 1);
    if (before != RK_NO_BUFFER && before != buffer)
        RK_TRY(resolve_end(t, w, before, &buffer));

    if (buffer == RK_NO_BUFFER) {
        if ((w->access || !t->precise) && beside_a_buffer(work, w->value))
            trace_neighbour(t);
        return w->access & RK_ACCESS_WRITE ? check_undeclared(t, w) : RK_OK;
    }

    rk_area *area = &work->areas.items[buffer];
    RK_TRY(resolve_start(t, w, area));
    /* A bound that the kernel never follows is no way in. */
    area->reached |= w->value < area->base + area->size || w->access || !t->precise;
    const rk_link link = {t->step->kernel->entry->params[w->param].offset + w->offset,
                          (uint32_t)buffer};
    t->step->link_count++;
    return RK_VECTOR_APPEND(&work->links, &link, 1);
}

unsigned rk_reach_access(const rk_kernel_traits *traits, size_t param, uint32_t offset)
{
    unsigned access = 0;
    for (size_t i = 0; traits && i < traits->word_count; i++) {
        if (traits->words[i].param == param && traits->words[i].offset == offset)
            access |= traits->words[i].access;
    }
    return access;
}

bool rk_reach_hides_writes(const rk_kernel_traits *traits)
{
    return !traits || ((traits->indirect | traits->unsure) & RK_ACCESS_WRITE);
}

static rk_status trace_arguments(const tracer *t)
{
    t->step->links = t->work->links.count;
    for (rk_words each = rk_words_of(t->work, t->step); rk_words_next(&each);) {
        const rk_arg_kind kind = t->args[each.param].kind;
        if (kind == RK_ARG_FLOAT || kind == RK_ARG_SKE)
            continue;
        const word w = {each.param, each.offset, kind, each.value,
                        rk_reach_access(t->traits, each.param, each.offset)};
        RK_TRY(trace_word(t, &w));
    }
    return RK_OK;
}

static rk_status trace_global(const tracer *t, const rk_global_access *global)
{
    uint64_t address = 0;
    size_t size = 0;
    RK_TRY(rk_entry_global(t->step->kernel->entry, global->name, &address, &size));

    bool declared = false;
    for (size_t i = 0; i < t->work->areas.count; i++) {
        rk_area *area = &t->work->areas.items[i];
        if (rk_area_written(area) && rk_area_overlaps(area, address, size))
            declared = area->reached = true;
    }
    if (declared)
        demand_replay(t, "the kernel names a buffer as a global variable");
    if (declared || !(global->access & RK_ACCESS_WRITE))
        return RK_OK;
    return rk_fail(RK_ERR_UNDECLARED,
                   "the kernel may write the variable %s, which is no declared buffer: add the "
                   "address that cudaGetSymbolAddress() gives",
                   global->name);
}

rk_status rk_reach_trace(rk_work *work, rk_step *step, const rk_arg *args)
{
    const rk_scheme_row *row = rk_scheme_row_of(work->origin.scheme);
    const rk_kernel_traits *traits = rk_known_traits(step->kernel);
    const tracer t = {work,
                      step,
                      traits,
                      traits && !traits->unsure,
                      row->third == RK_THIRD_ALWAYS,
                      args,
                      row->placement == RK_PLACE_FUSED && step->ske != RK_NO_SKE};

    if (traits) {
        RK_TRY(check_features(work, traits->features));
        for (size_t i = 0; i < traits->global_count; i++)
            RK_TRY(trace_global(&t, &traits->globals[i]));
        if (traits->indirect)
            demand_replay(&t, "the kernel follows pointers that it loads from memory");
        /* Within one launch a texture may not alias the output, but it may an earlier step's. */
        if ((traits->features & RK_USES_TEXTURES) && work->region)
            demand_replay(&t, "a kernel of the region reads textures");
        work->opaque |= rk_reach_hides_writes(traits);
    } else {
        work->opaque |= (work->options.flags & RK_REPLAY) != 0;
    }
    if (step->kernel->needs_replay)
        demand_replay(&t, "an audit found that the kernel does not work on copies");

    if (rk_reach_hides_writes(traits))
        demand_audit(&t, RK_AUDIT_WRITES);
    if (!t.precise)
        demand_audit(&t, RK_AUDIT_REDIRECT);
    if (t.fused)
        demand_audit(&t, (unsigned)RK_AUDIT_FUSED << row->layout);
    return trace_arguments(&t);
}

/* A part of a region need not touch every buffer, but must touch one. */
int rk_reach_missing(const rk_work *work)
{
    int missing = RK_NO_BUFFER;
    for (size_t i = work->areas.count; i-- > 0;) {
        const rk_area *area = &work->areas.items[i];
        if (rk_area_written(area) && !area->reached)
            missing = (int)i;
        else if (rk_area_written(area) && work->region)
            return RK_NO_BUFFER;
    }
    return missing;
}

static rk_status check_reached(rk_work *work)
{
    const int missing = rk_reach_missing(work);
    if (missing == RK_NO_BUFFER)
        return RK_OK;
    if (!work->opaque) {
        return rk_fail(RK_ERR_INVALID,
                       "no argument points into buffer %d, so comparing it would prove nothing; "
                       "a kernel without PTX that gets there another way needs RK_REPLAY",
                       missing);
    }
    if (!work->demands.replay && !rk_fuse_helped(work))
        work->demands.replay = "no argument points into a buffer";
    return RK_OK;
}

static bool fills_its_allocations(const rk_work *work)
{
    for (size_t i = 0; i < work->areas.count; i++) {
        const rk_area *area = &work->areas.items[i];
        if (rk_area_written(area) && area->size < area->allocation_size)
            return false;
    }
    return true;
}

rk_status rk_reach_finish(rk_work *work)
{
    RK_TRY(check_reached(work));
    if (!work->demands.replay)
        return RK_OK;
    /* Replay has no guard bands to show a size that is too small, and would repeat the excess. */
    work->audits &= ~(unsigned)RK_AUDIT_REDIRECT;
    if ((work->demands.callbacks || !fills_its_allocations(work)) &&
        !work->origin.subject->replay_audited)
        work->audits |= RK_AUDIT_REPLAY;
    return RK_OK;
}
