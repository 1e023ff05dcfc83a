/* Checks a step's arguments and shape, and records it. */
#include "runtime/step.h"

#include "device/memory.h"
#include "runtime/work/scheme_ops.h"

#include <inttypes.h>
#include <limits.h>

#define FIRST_INVOCATION_SIZE (offsetof(rk_invocation, twin) + sizeof(void *))

rk_status rk_invocation_read(const rk_invocation *given, rk_invocation *invocation)
{
    RK_TRY(rk_struct_read(given, FIRST_INVOCATION_SIZE, "rk_invocation", invocation,
                          sizeof *invocation));
    for (size_t i = 0; i < invocation->arg_count; i++) {
        if (!invocation->args || !invocation->args[i].value)
            return rk_fail(RK_ERR_INVALID, "the value of argument %zu is missing", i + 1);
    }
    return RK_OK;
}

static bool is_zero(const rk_arg *arg)
{
    uint64_t value = 0;
    memcpy(&value, arg->value, arg->size < sizeof value ? arg->size : sizeof value);
    return value == 0;
}

/* C converts nothing, so `2` for a float would arrive as the bits of an int. An integer may stand
 * for an address, as a CUdeviceptr does, and the PTX cannot tell a bound from an integer. */
static rk_status check_kind(const rk_arg *arg, size_t index, rk_param_use use)
{
    const char *given = NULL;
    if (use == RK_PARAM_FLOAT && arg->kind == RK_ARG_INTEGER && !is_zero(arg))
        given = "an integer";
    else if (use == RK_PARAM_FLOAT && arg->kind == RK_ARG_POINTER)
        given = "a pointer";
    else if ((use == RK_PARAM_INTEGER || use == RK_PARAM_ADDRESS) && arg->kind == RK_ARG_FLOAT)
        given = "a floating-point number";
    if (!given)
        return RK_OK;
    static const char *const wanted[] = {
        [RK_PARAM_INTEGER] = "an integer",
        [RK_PARAM_FLOAT] = "a floating-point number",
        [RK_PARAM_ADDRESS] = "a pointer",
    };
    return rk_fail(RK_ERR_INVALID,
                   "argument %zu is %s, but the kernel takes %s; C converts nothing", index + 1,
                   given, wanted[use]);
}

static rk_status check_arguments(rk_kernel_info *kernel, const rk_invocation *invocation)
{
    const rk_entry *entry = kernel->entry;
    if (invocation->arg_count != entry->param_count) {
        return rk_fail(RK_ERR_INVALID, "%zu arguments were given, but the kernel takes %zu",
                       invocation->arg_count, entry->param_count);
    }
    const rk_kernel_traits *traits =
        invocation->args_converted ? NULL : rk_kernel_info_traits(kernel);
    for (size_t i = 0; i < entry->param_count; i++) {
        const rk_arg *arg = &invocation->args[i];
        if (arg->size != entry->params[i].size) {
            return rk_fail(RK_ERR_INVALID, "argument %zu has %u bytes, but the kernel takes %u",
                           i + 1, arg->size, entry->params[i].size);
        }
        if (arg->kind == RK_ARG_SKE && arg->size != sizeof(rk_ske))
            return rk_fail(RK_ERR_INVALID, "argument %zu is not the size of an rk_ske", i + 1);
        if (traits)
            RK_TRY(check_kind(arg, i, traits->params[i]));
    }
    return RK_OK;
}

static rk_status check_extent(const char *what, dim3 extent, const unsigned limits[3])
{
    if (!extent.x || !extent.y || !extent.z)
        return rk_fail(RK_ERR_INVALID, "the %s (%u, %u, %u) is empty", what, extent.x, extent.y,
                       extent.z);
    if (extent.x > limits[0] || extent.y > limits[1] || extent.z > limits[2]) {
        return rk_fail(RK_ERR_INVALID,
                       "the %s (%u, %u, %u) is past the device's limit of (%u, %u, %u)", what,
                       extent.x, extent.y, extent.z, limits[0], limits[1], limits[2]);
    }
    return RK_OK;
}

static rk_status read_shape(const rk_work *work, const rk_invocation *invocation, rk_shape *shape)
{
    const rk_limits *limits = &work->origin.device->limits;
    const unsigned *cluster = work->options.cluster;
    const size_t shared = work->region ? invocation->shared_bytes : work->options.shared_bytes;
    const dim3 grid = invocation->grid;
    const dim3 block = invocation->block;

    RK_TRY(check_extent("grid", grid, limits->grid));
    RK_TRY(check_extent("block", block, limits->block));
    if (block.x * block.y * block.z > limits->threads) {
        return rk_fail(RK_ERR_INVALID, "a block of %u threads is past the device's limit of %u",
                       block.x * block.y * block.z, limits->threads);
    }
    if (shared > INT_MAX)
        return rk_fail(RK_ERR_INVALID, "no block has %zu bytes of shared memory", shared);
    *shape = (rk_shape){grid, block, .shared_bytes = (unsigned)shared,
                        .cooperative = (work->options.flags & RK_COOPERATIVE) != 0};
    if (!cluster[0] && !cluster[1] && !cluster[2])
        return RK_OK;

    shape->cluster =
        rk_dim3(cluster[0] + !cluster[0], cluster[1] + !cluster[1], cluster[2] + !cluster[2]);
    if (grid.x % shape->cluster.x || grid.y % shape->cluster.y || grid.z % shape->cluster.z) {
        return rk_fail(RK_ERR_INVALID, "clusters of (%u, %u, %u) do not divide the grid",
                       shape->cluster.x, shape->cluster.y, shape->cluster.z);
    }
    return RK_OK;
}

static rk_status pack(rk_work *work, const rk_invocation *invocation, rk_step *step)
{
    const rk_entry *entry = step->kernel->entry;
    RK_TRY(rk_work_add_params(work, entry, &step->params));
    unsigned char *params = work->params.items + step->params;
    for (size_t i = 0; i < entry->param_count; i++) {
        const rk_arg *arg = &invocation->args[i];
        if (arg->kind != RK_ARG_SKE)
            memcpy(params + entry->params[i].offset, arg->value, arg->size);
        else if (step->ske == RK_NO_SKE)
            step->ske = (int)entry->params[i].offset;
        else
            return rk_fail(RK_ERR_INVALID, "argument %zu is a second rk_ske", i + 1);
    }
    return RK_OK;
}

rk_status rk_step_add_launch(rk_work *work, rk_kernel_info *kernel, const rk_invocation *invocation)
{
    rk_step step = {.kind = RK_STEP_LAUNCH,
                    .kernel = kernel,
                    .number = (uint32_t)work->launches,
                    .ske = RK_NO_SKE};
    RK_TRY(check_arguments(kernel, invocation));
    RK_TRY(read_shape(work, invocation, &step.shape));
    RK_TRY(pack(work, invocation, &step));
    RK_TRY(rk_bytes_add_zeros(&work->launch_data, work->ops->launch_data_size));
    work->loads_rarely = kernel->loads_rarely;
    if (work->ops->vet_launch)
        RK_TRY(work->ops->vet_launch(work, &step, invocation));
    work->cold |= rk_kernel_info_take_cold(kernel, work->origin.device);
    work->launches++;
    return RK_VECTOR_APPEND(&work->steps, &step, 1);
}

/* A range must lie wholly in one buffer, or wholly outside all of them. */
static rk_status place(rk_work *work, const char *what, uint64_t base, size_t size, int *index)
{
    *index =
        size > UINT64_MAX - base ? rk_work_find(work, base, 1) : rk_work_find(work, base, size);
    if (*index == RK_NO_BUFFER)
        return RK_OK;
    rk_work_buffer *buffer = &work->buffers.items[*index];
    if (base < buffer->base || size > buffer->base + buffer->size - base) {
        return rk_fail(RK_ERR_INVALID,
                       "the %s, %zu bytes at 0x%" PRIx64 ", crosses an end of buffers[%d]", what,
                       size, base, *index);
    }
    /* Unlike CUDA's own copies, the library's would crash without peer access. */
    if (buffer->peer)
        return rk_fail(RK_ERR_INVALID, "the %s is on another device", what);
    buffer->reached = true;
    return RK_OK;
}

static rk_status place_destination(rk_work *work, rk_step *step)
{
    RK_TRY(place(work, "destination", step->to, step->size, &step->to_buffer));
    if (step->to_buffer != RK_NO_BUFFER)
        return RK_OK;
    return rk_fail(RK_ERR_UNDECLARED,
                   "the destination 0x%" PRIx64 " is in no buffer that the region writes",
                   step->to);
}

static rk_status check_source(const rk_work *work, uint64_t from, size_t size)
{
    rk_allocation source;
    RK_TRY(rk_allocation_find(from, &source));
    if (source.space == RK_SPACE_UNKNOWN) {
        return rk_fail(RK_ERR_INVALID,
                       "the source 0x%" PRIx64 " is not device, managed or pinned memory", from);
    }
    if (source.space == RK_SPACE_DEVICE && source.ordinal != work->origin.device->ordinal)
        return rk_fail(RK_ERR_INVALID, "the source is on another device, %d", source.ordinal);
    if (size > source.base + source.size - from)
        return rk_fail(RK_ERR_INVALID, "the source's %zu bytes are past its allocation", size);
    return RK_OK;
}

rk_status rk_step_add_copy(rk_work *work, void *to, const void *from, size_t size)
{
    rk_step step = {
        .kind = RK_STEP_COPY, .to = (uintptr_t)to, .from = (uintptr_t)from, .size = size};
    if (size == 0)
        return RK_OK;
    RK_TRY(place_destination(work, &step));
    RK_TRY(place(work, "source", step.from, size, &step.from_buffer));
    if (step.from_buffer == RK_NO_BUFFER)
        RK_TRY(check_source(work, step.from, size));
    else
        work->buffers.items[step.from_buffer].read = true;
    if (step.to < step.from + size && step.from < step.to + size)
        return rk_fail(RK_ERR_INVALID, "the copy's source and destination overlap");
    return RK_VECTOR_APPEND(&work->steps, &step, 1);
}

rk_status rk_step_add_fill(rk_work *work, void *to, int value, size_t size)
{
    rk_step step = {.kind = RK_STEP_FILL,
                    .to = (uintptr_t)to,
                    .size = size,
                    .from_buffer = RK_NO_BUFFER,
                    .byte = (unsigned char)value};
    if (size == 0)
        return RK_OK;
    RK_TRY(place_destination(work, &step));
    return RK_VECTOR_APPEND(&work->steps, &step, 1);
}

rk_status rk_step_add_call(rk_work *work, rk_work_fn function, void *user)
{
    const rk_step step = {.kind = RK_STEP_CALL, .work = function, .user = user};
    if (!function)
        return rk_fail(RK_ERR_INVALID, "the callback is NULL");
    work->demands.callbacks = true;
    work->audits |= RK_AUDIT_CALLBACKS;
    work->unseen.addresses = rk_mix(work->unseen.addresses + (uintptr_t)function);
    work->demands.replay = work->demands.whole_gpu = "the work includes a callback";
    for (size_t i = 0; i < work->buffers.count; i++)
        work->buffers.items[i].reached = true;
    RK_TRY(rk_bytes_add_zeros(&work->launch_data, work->ops->launch_data_size));
    work->launches++;
    return RK_VECTOR_APPEND(&work->steps, &step, 1);
}
