/* Checks the caller's options and buffers, and lays out their copies. */
#include "runtime/work/work.h"

#include "device/memory.h"
#include "runtime/work/scheme_ops.h"

#include <inttypes.h>
#include <math.h>
#include <redundancy/comparator.h>
#include <stdlib.h>

enum {
    ALIGNMENT = 256, /* A copy's address equals its buffer's, modulo this. */
    KNOWN_FLAGS = RK_REPLAY | RK_VOTE_ELEMENTS | RK_COOPERATIVE | RK_ALLOW_PRINTF | RK_CALIBRATING |
                  RK_WHOLE_GPU | RK_DEFERRED | RK_ALARM_AT_ONCE | RK_ALL_DECLARED,
    MAX_STRUCT_SIZE = 4096,
};

#define FIRST_COMPARE_SIZE (offsetof(rk_compare, context) + sizeof(void *))

rk_status rk_struct_read(const void *from, size_t first_size, const char *what, void *to,
                         size_t size)
{
    if (!from)
        return rk_fail(RK_ERR_INVALID, "the %s is NULL", what);
    /* A size of 0 is refused too: a later release would silently drop its newer fields. */
    const size_t given = *(const size_t *)from;
    if (given < first_size || given > MAX_STRUCT_SIZE)
        return rk_fail(RK_ERR_INVALID, "%s.size is %zu: set it to sizeof(%s)", what, given, what);
    for (size_t i = size; i < given; i++) {
        if (((const unsigned char *)from)[i]) {
            return rk_fail(RK_ERR_UNSUPPORTED,
                           "the %s sets a field, at byte %zu, that version %s lacks", what, i,
                           rk_version());
        }
    }
    memset(to, 0, size);
    memcpy(to, from, given < size ? given : size);
    return RK_OK;
}

/* Options that are not understood may ask for another launch than a plain one would be. */
static rk_status check_known(const rk_options *options)
{
    if (!rk_scheme_row_of(options->scheme))
        return rk_fail(RK_ERR_INVALID, "unknown scheme %d", (int)options->scheme);
    if (options->flags & ~(unsigned)KNOWN_FLAGS)
        return rk_fail(RK_ERR_INVALID, "unknown flags 0x%x",
                       options->flags & ~(unsigned)KNOWN_FLAGS);
    return RK_OK;
}

static rk_status check_options(const rk_options *options)
{
    if (options->buffer_count ? !options->buffers : !rk_scheme_runs_once(options->scheme))
        return rk_fail(RK_ERR_INVALID, "there are no buffers to compare");
    if (options->buffer_count > RK_MAX_BUFFERS) {
        return rk_fail(RK_ERR_INVALID, "%zu buffers are more than the limit of %d",
                       options->buffer_count, RK_MAX_BUFFERS);
    }
    if (!(options->sample.budget >= 0 && options->sample.budget <= 1)) {
        return rk_fail(RK_ERR_INVALID, "the sampling budget is %g, not a share from 0 to 1",
                       options->sample.budget);
    }
    if (options->sample.budget > 0 && options->sample.every)
        return rk_fail(RK_ERR_INVALID, "sampling is given both a count and a budget");
    if (options->fault_count && !options->faults)
        return rk_fail(RK_ERR_INVALID, "the list of %zu faults is NULL", options->fault_count);
    if (!(options->threshold <= 1))
        return rk_fail(RK_ERR_INVALID, "the threshold is %g, not a share up to 1",
                       options->threshold);
    return RK_OK;
}

static rk_status locate(const rk_work *work, size_t index, rk_work_buffer *buffer)
{
    if (!buffer->base)
        return rk_fail(RK_ERR_INVALID, "buffers[%zu] is a null pointer", index);

    rk_allocation allocation;
    RK_TRY(rk_allocation_find(buffer->base, &allocation));
    if (allocation.space == RK_SPACE_UNKNOWN && work->stream.capturing)
        return RK_OK; /* Whether that matters depends on the scheme: see check_located(). */
    if (allocation.space == RK_SPACE_UNKNOWN) {
        return rk_fail(RK_ERR_INVALID,
                       "buffers[%zu] at 0x%" PRIx64
                       " is a host pointer or a freed one, not device memory",
                       index, buffer->base);
    }
    buffer->pinned = allocation.space == RK_SPACE_PINNED;
    buffer->ordinal = allocation.ordinal;
    buffer->peer =
        allocation.space == RK_SPACE_DEVICE && allocation.ordinal != work->origin.device->ordinal;
    const size_t room = allocation.base + allocation.size - buffer->base;
    if (buffer->size > room) {
        return rk_fail(
            RK_ERR_INVALID,
            "buffers[%zu] has %zu bytes, which is past its allocation: that ends after %zu", index,
            buffer->size, room);
    }
    buffer->allocation = allocation.base;
    buffer->allocation_size = allocation.size;
    return RK_OK;
}

static rk_status read_comparator(const rk_work *work, size_t index, rk_work_buffer *buffer)
{
    const rk_compare *compare = &buffer->compare;
    if (compare->element != RK_BITS)
        return rk_fail(RK_ERR_INVALID, "buffers[%zu] has both a comparator and a tolerance", index);
    rk_kernel_info *info = NULL;
    RK_TRY(rk_kernel_info_get(work->origin.device, &compare->comparator, &info));
    if (info->entry->param_count != 1 || info->entry->param_bytes != sizeof(rk_comparison)) {
        return rk_fail(RK_ERR_INVALID, "the comparator %s must take one rk_comparison",
                       info->history->name);
    }
    buffer->comparator = info->entry;
    return RK_OK;
}

static rk_status read_compare(const rk_work *work, size_t index, const rk_compare *given,
                              rk_work_buffer *buffer)
{
    static const size_t widths[] = {
        [RK_BITS] = 1, [RK_F16] = 2, [RK_BF16] = 2, [RK_F32] = 4, [RK_F64] = 8};
    rk_compare *compare = &buffer->compare;
    RK_TRY(rk_struct_read(given, FIRST_COMPARE_SIZE, "rk_compare", compare, sizeof *compare));

    if ((unsigned)compare->element > RK_F64)
        return rk_fail(RK_ERR_INVALID, "buffers[%zu] has unknown element type %d", index,
                       (int)compare->element);
    if (!(compare->relative >= 0 && compare->absolute >= 0) || isinf(compare->relative) ||
        isinf(compare->absolute)) {
        return rk_fail(
            RK_ERR_INVALID,
            "buffers[%zu] has tolerances %g and %g: each must be finite and not negative", index,
            compare->relative, compare->absolute);
    }
    compare->size = sizeof *compare;
    if (compare->element == RK_BITS &&
        (compare->ulps || compare->relative > 0 || compare->absolute > 0))
        return rk_fail(RK_ERR_INVALID, "buffers[%zu] has a tolerance but no element type", index);
    const size_t width = widths[compare->element];
    if (buffer->base % width || buffer->size % width) {
        return rk_fail(RK_ERR_INVALID,
                       "buffers[%zu], %zu bytes at 0x%" PRIx64 ", is no array of %zu-byte elements",
                       index, buffer->size, buffer->base, width);
    }
    if (compare->comparator.handle || compare->comparator.error)
        RK_TRY(read_comparator(work, index, buffer));
    if ((work->options.flags & RK_VOTE_ELEMENTS) &&
        (buffer->comparator || compare->element != RK_BITS))
        return rk_fail(RK_ERR_INVALID, "RK_VOTE_ELEMENTS needs buffers[%zu] to be compared as bits",
                       index);
    return RK_OK;
}

void rk_work_place(rk_work *work, rk_work_buffer *buffer)
{
    buffer->offset = work->slot_bytes + RK_GUARD_BYTES + (buffer->base % ALIGNMENT);
    work->slot_bytes = rk_round_up(buffer->offset + buffer->size + RK_GUARD_BYTES, ALIGNMENT);
}

static rk_status add_buffer(rk_work *work, const rk_buffer *given)
{
    const size_t index = work->buffers.count;
    rk_work_buffer buffer = {
        .base = (uintptr_t)given->data, .size = given->size, .role = given->role};
    if ((unsigned)buffer.role > RK_GUARDED_INPUT)
        return rk_fail(RK_ERR_INVALID, "buffers[%zu] has unknown role %d", index, (int)buffer.role);
    if (buffer.size)
        RK_TRY(locate(work, index, &buffer));
    if (given->compare)
        RK_TRY(read_compare(work, index, given->compare, &buffer));
    for (size_t other = 0; other < index; other++) {
        const rk_work_buffer *earlier = &work->buffers.items[other];
        if ((rk_work_buffer_written(&buffer) || rk_work_buffer_written(earlier)) &&
            rk_work_buffer_overlaps(earlier, buffer.base, buffer.size))
            return rk_fail(RK_ERR_INVALID, "buffers[%zu] and buffers[%zu] overlap", other, index);
    }

    if (rk_work_buffer_written(&buffer)) {
        rk_work_place(work, &buffer);
        work->write_only |= buffer.role == RK_WRITE_ONLY;
        work->demands.copies_in |= buffer.role != RK_WRITE_ONLY;
    }
    work->demands.bytes += rk_work_buffer_compared(&buffer) ? buffer.size : 0;
    work->demands.input_bytes += buffer.role == RK_GUARDED_INPUT ? buffer.size : 0;
    return RK_VECTOR_APPEND(&work->buffers, &buffer, 1);
}

static rk_status add_fault(rk_work *work, const rk_fault *fault)
{
    if (fault->replica >= RK_REPLICAS || fault->buffer >= work->buffers.count || !fault->bits ||
        fault->offset >= work->buffers.items[fault->buffer].size) {
        return rk_fail(RK_ERR_INVALID,
                       "no fault can flip bits 0x%02x at offset %zu of buffers[%u] in replica %u",
                       fault->bits, fault->offset, fault->buffer, fault->replica);
    }
    return RK_VECTOR_APPEND(&work->faults, fault, 1);
}

/* Memory that another graph allocates cannot be told from a bad pointer until that is launched. */
static rk_status check_located(const rk_work *work)
{
    for (size_t i = 0; i < work->buffers.count; i++) {
        const rk_work_buffer *buffer = &work->buffers.items[i];
        if (buffer->size && !buffer->allocation) {
            return rk_fail(RK_ERR_INVALID,
                           "buffers[%zu] at 0x%" PRIx64 " is a host pointer or a freed one, or is "
                           "allocated by another graph, which has yet to be launched",
                           i, buffer->base);
        }
    }
    return RK_OK;
}

rk_status rk_work_check_spaces(const rk_work *work)
{
    static const char advice[] = "only an in-kernel scheme without a rerun accepts that";
    const rk_scheme scheme = work->origin.scheme;
    for (size_t i = 0; i < work->buffers.count && scheme != RK_NONE; i++) {
        const rk_work_buffer *buffer = &work->buffers.items[i];
        const bool restored = rk_work_buffer_written(buffer) && !rk_scheme_runs_once(scheme);
        if (buffer->pinned && restored) {
            return rk_fail(RK_ERR_INVALID,
                           "buffers[%zu] at 0x%" PRIx64
                           " is pinned host memory, not device memory; %s",
                           i, buffer->base, advice);
        }
        /* The library's own kernels sum a guarded input, and would crash without peer access. */
        if (buffer->peer && (restored || buffer->role == RK_GUARDED_INPUT)) {
            return rk_fail(RK_ERR_INVALID,
                           "buffers[%zu] is on device %d, but device %d is current; %s", i,
                           buffer->ordinal, work->origin.device->ordinal,
                           restored ? advice : "it cannot be guarded");
        }
    }
    return RK_OK;
}

rk_status rk_work_check_outputs(const rk_work *work)
{
    if (work->stream.capturing && work->origin.scheme != RK_NONE)
        RK_TRY(check_located(work));
    if (work->demands.bytes || rk_scheme_runs_once(work->origin.scheme))
        return RK_OK;
    return rk_fail(RK_ERR_INVALID, "there is nothing to compare: no output buffer has any bytes");
}

cudaStream_t rk_stream_named(const rk_options *options, const rk_site *site)
{
    cudaStream_t stream = options->stream ? options->stream : site->default_stream;
    return stream ? stream : cudaStreamLegacy;
}

rk_status rk_work_open(rk_work *work, const rk_options *given, const rk_site *site)
{
    rk_options *options = &work->options;
    /* A failure must leave nothing of the work that came before. */
    work->stream = (rk_stream){0};
    work->buffers.count = work->faults.count = work->steps.count = 0;
    RK_TRY(rk_struct_read(given, RK_FIRST_OPTIONS_SIZE, "rk_options", options, sizeof *options));
    options->size = sizeof *options;
    RK_TRY(check_known(options));
    work->origin.scheme = options->scheme;
    work->ops = &rk_unchecked_ops;
    work->slot_bytes = 0;
    work->write_only = false;
    work->demands = (rk_demands){.mixes = options->flags & RK_VOTE_ELEMENTS};
    rk_work_restart(work);

    rk_stream stream;
    RK_TRY(rk_stream_enter(&work->origin.device, rk_stream_named(options, site), &stream));
    work->stream = stream;
    RK_TRY(check_options(options));
    for (size_t i = 0; i < options->buffer_count; i++)
        RK_TRY(add_buffer(work, &options->buffers[i]));
    RK_TRY(rk_work_check_outputs(work));
    work->demands.guarded_inputs = work->demands.input_bytes > 0;
    work->demands.captured = work->stream.capturing;
    for (size_t i = 0; i < options->fault_count; i++)
        RK_TRY(add_fault(work, &options->faults[i]));
    return RK_OK;
}

const rk_scheme_ops rk_unchecked_ops = {0};

void rk_work_drop_scheme(rk_work *work)
{
    work->origin.scheme = RK_NONE;
    work->ops = &rk_unchecked_ops;
}

void rk_work_unprotect(rk_work *work)
{
    rk_work_drop_scheme(work);
    rk_work_drop_shadow(work);
    work->faults.count = 0;
    work->demands =
        (rk_demands){.captured = work->stream.capturing, .callbacks = work->demands.callbacks};
    work->fenced = false;
    for (size_t i = 0; i < work->steps.count; i++) {
        if (work->steps.items[i].kind == RK_STEP_LAUNCH)
            work->steps.items[i].fenced = work->steps.items[i].fences_faults = false;
    }
}

void rk_work_copy_in(rk_work *work, rk_work_buffer *buffer)
{
    buffer->role = RK_INOUT;
    work->demands.copies_in = true;
    work->write_only = false;
    for (size_t i = 0; i < work->buffers.count; i++)
        work->write_only |= work->buffers.items[i].role == RK_WRITE_ONLY;
}

void rk_work_distrust_write_only(rk_work *work)
{
    for (size_t i = 0; i < work->buffers.count; i++) {
        if (work->buffers.items[i].role == RK_WRITE_ONLY)
            rk_work_copy_in(work, &work->buffers.items[i]);
    }
}

rk_status rk_work_add_params(rk_work *work, const rk_entry *entry, size_t *offset)
{
    /* The extra byte keeps `items` from being NULL for a kernel without parameters. */
    RK_TRY(RK_VECTOR_RESERVE(&work->params, entry->param_bytes + 1));
    *offset = work->params.count;
    memset(work->params.items + *offset, 0, entry->param_bytes);
    work->params.count += entry->param_bytes;
    return RK_OK;
}

void rk_work_drop_shadow(rk_work *work)
{
    work->shadowed = work->contested = NULL;
    work->demands.shadow = (rk_shadow_demands){0};
}

void rk_work_restart(rk_work *work)
{
    rk_work_drop_shadow(work);
    work->steps.count = 0;
    work->params.count = 0;
    work->links.count = 0;
    work->launch_data.count = 0;
    work->launches = work->partial = work->spared = work->vacant.launches = 0;
    work->audits = 0;
    work->watched = false;
    work->features = work->far_sizes = work->stored_sizes = 0;
    work->opaque = work->unbounded = work->fenced = work->moves_avoid = work->demands.may_alias =
        false;
    work->unseen.addresses = work->unseen.numbers = 0;

    work->started = work->cramped = work->frugal = work->cold = false;
    work->demands.replay = work->options.flags & RK_REPLAY ? "RK_REPLAY was asked for" : NULL;
    work->demands.whole_gpu =
        work->options.flags & RK_WHOLE_GPU ? "RK_WHOLE_GPU was asked for" : NULL;
    work->demands.callbacks = false;
    work->demands.fallback = NULL;
    work->demands.reruns = false;
    work->demands.as_graph = false;
    for (size_t i = 0; i < work->buffers.count; i++)
        work->buffers.items[i].reached = work->buffers.items[i].read = false;
}

void rk_work_free(rk_work *work)
{
    free(work->buffers.items);
    free(work->faults.items);
    free(work->steps.items);
    free(work->params.items);
    free(work->links.items);
    free(work->work_data.items);
    free(work->buffer_data.items);
    free(work->launch_data.items);
    *work = (rk_work){0};
}

int rk_work_find(const rk_work *work, uint64_t base, size_t size)
{
    for (size_t i = 0; i < work->buffers.count; i++) {
        const rk_work_buffer *buffer = &work->buffers.items[i];
        if (rk_work_buffer_written(buffer) && rk_work_buffer_overlaps(buffer, base, size))
            return (int)i;
    }
    return RK_NO_BUFFER;
}
