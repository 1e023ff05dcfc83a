/* Kernel launches: their limits, their arguments and their attributes. */
#include <limits.h>
#include <string.h>

#include "emulator/driver/library.h"
#include "emulator/driver/stream.h"

static uint64_t volume(const unsigned size[3])
{
    return (uint64_t)size[0] * size[1] * size[2];
}

static CUresult check_cluster(const rk_emu_work *work)
{
    const rk_emu_geometry *geometry = &work->launch.geometry;
    const rk_emu_kernel *kernel = work->launch.kernel;
    const unsigned *required = kernel->info.required_cluster;
    const unsigned *cluster = geometry->cluster[0] ? geometry->cluster : required;
    if (!cluster[0])
        return CUDA_SUCCESS;

    unsigned largest = work->context->largest_cluster;
    if (largest > RK_EMU_PORTABLE_CLUSTER &&
        !kernel->options[work->context->device->ordinal].large_clusters)
        largest = RK_EMU_PORTABLE_CLUSTER;
    for (int axis = 0; axis < 3; axis++)
        if (!cluster[axis] || cluster[axis] > largest || geometry->grid[axis] % cluster[axis] ||
            (required[0] && required[axis] != cluster[axis]))
            return RK_EMU_REFUSE(CUDA_ERROR_INVALID_CLUSTER_SIZE,
                                 "the cluster does not fit the grid or kernel");
    if (volume(cluster) > largest)
        return RK_EMU_REFUSE(CUDA_ERROR_INVALID_CLUSTER_SIZE,
                             "a cluster has at most %u blocks here", largest);
    return CUDA_SUCCESS;
}

static CUresult check_launch(const rk_emu_work *work)
{
    const rk_emu_geometry *geometry = &work->launch.geometry;
    const rk_emu_kernel *kernel = work->launch.kernel;
    const unsigned *grid = geometry->grid, *block = geometry->block;
    RK_EMU_REQUIRE(grid[0] && grid[1] && grid[2] && block[0] && block[1] && block[2]);
    RK_EMU_REQUIRE(grid[0] <= INT_MAX && grid[1] <= RK_EMU_GRID_HEIGHT &&
                   grid[2] <= RK_EMU_GRID_HEIGHT);
    RK_EMU_REQUIRE(block[0] <= RK_EMU_BLOCK_THREADS && block[1] <= RK_EMU_BLOCK_THREADS &&
                   block[2] <= RK_EMU_BLOCK_DEPTH);
    RK_EMU_REQUIRE(volume(block) <= RK_EMU_BLOCK_THREADS &&
                   volume(block) <= kernel->info.max_threads);
    RK_EMU_REQUIRE(!kernel->info.required_block[0] ||
                   memcmp(block, kernel->info.required_block, sizeof geometry->block) == 0);
    RK_EMU_REQUIRE(geometry->shared_bytes <=
                   (unsigned)rk_emu_kernel_shared_limit(kernel, work->context->device));
    RK_EMU_TRY(check_cluster(work));

    if (geometry->cooperative) {
        int per_sm = rk_emu_kernel_blocks_per_sm(kernel, volume(block), geometry->shared_bytes);
        if (volume(grid) > (uint64_t)per_sm * work->context->sm_count)
            return RK_EMU_REFUSE(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
                                 "%u SMs hold %d blocks each", work->context->sm_count, per_sm);
    }
    return CUDA_SUCCESS;
}

static CUresult pack_buffer(rk_emu_work *work, void **extra)
{
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        RK_EMU_REQUIRE(extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER ||
                       extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else
            size = extra[1];
    }
    RK_EMU_REQUIRE(buffer && size && *size >= work->payload_size);
    memcpy(work->payload, buffer, work->payload_size);
    work->launch.packed = true;
    return CUDA_SUCCESS;
}

static CUresult pack_arguments(rk_emu_work *work, void **arguments, void **extra)
{
    const rk_exec_kernel_info *info = &work->launch.kernel->info;
    RK_EMU_REQUIRE(!arguments || !extra);
    if (extra && info->param_count)
        return pack_buffer(work, extra);
    for (size_t i = 0; i < info->param_count; i++) {
        RK_EMU_REQUIRE(arguments && arguments[i]);
        memcpy(work->payload + info->params[i].offset, arguments[i], info->params[i].size);
    }
    return CUDA_SUCCESS;
}

static rk_emu_work *create_work(rk_emu_kernel *kernel, rk_emu_context *context,
                                const rk_emu_geometry *geometry)
{
    rk_emu_work *work =
        rk_emu_work_create(CU_GRAPH_NODE_TYPE_KERNEL, context, kernel->info.param_bytes);
    rk_emu_retain(kernel->library);
    work->launch.kernel = kernel;
    work->launch.geometry = *geometry;
    /* A cluster size that was set as an attribute of the kernel. */
    const int *cluster = kernel->options[context->device->ordinal].cluster;
    for (int axis = 0; !geometry->cluster[0] && cluster[0] && axis < 3; axis++)
        work->launch.geometry.cluster[axis] = (unsigned)cluster[axis];
    return work;
}

/* Hands out `work` if `result` is a success and the work keeps its limits; else releases it. */
static CUresult deliver(rk_emu_work *work, CUresult result, rk_emu_work **out)
{
    if (result == CUDA_SUCCESS)
        result = check_launch(work);
    if (result == CUDA_SUCCESS)
        *out = work;
    else
        rk_emu_release(work);
    return result;
}

static CUresult apply_attribute(rk_emu_geometry *geometry, CUlaunchAttributeID id,
                                const CUlaunchAttributeValue *value)
{
    RK_EMU_REQUIRE(value);
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        geometry->cooperative = value->cooperative != 0;
        break;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        memcpy(geometry->cluster, &value->clusterDim, sizeof geometry->cluster);
        break;
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
        geometry->early = value->programmaticStreamSerializationAllowed != 0;
        break;
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT:
    case CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT:
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
        rk_emu_stop("%s with launch attribute %d is not emulated", rk_emu_thread.call, (int)id);
    default:
        /* The rest are hints, or allow an overlap that need not happen. */
        break;
    }
    return CUDA_SUCCESS;
}

CUresult rk_emu_work_with_attribute(const rk_emu_work *work, CUlaunchAttributeID id,
                                    const CUlaunchAttributeValue *value, rk_emu_work **out)
{
    RK_EMU_REQUIRE(work->type == CU_GRAPH_NODE_TYPE_KERNEL);
    rk_emu_work *changed = create_work(work->launch.kernel, work->context, &work->launch.geometry);
    changed->context_id = work->context_id;
    changed->launch.packed = work->launch.packed;
    memcpy(changed->payload, work->payload, work->payload_size);
    return deliver(changed, apply_attribute(&changed->launch.geometry, id, value), out);
}

CUresult rk_emu_work_from_kernel(const CUDA_KERNEL_NODE_PARAMS_v3 *params,
                                 const rk_emu_work *replaced, rk_emu_work **out)
{
    rk_emu_kernel *kernel;
    rk_emu_context *context;
    RK_EMU_TRY(rk_emu_kernel_find(params->func ? params->func : (CUfunction)params->kern, &kernel,
                                  &context));
    if (!context)
        RK_EMU_TRY(rk_emu_context_find(params->ctx, &context));

    rk_emu_geometry geometry = {.grid = {params->gridDimX, params->gridDimY, params->gridDimZ},
                                .block = {params->blockDimX, params->blockDimY, params->blockDimZ},
                                .shared_bytes = params->sharedMemBytes};
    if (replaced) {
        /* A node's attributes are not among its parameters, and stay. */
        geometry.cooperative = replaced->launch.geometry.cooperative;
        memcpy(geometry.cluster, replaced->launch.geometry.cluster, sizeof geometry.cluster);
    }
    rk_emu_work *work = create_work(kernel, context, &geometry);
    return deliver(work, pack_arguments(work, params->kernelParams, params->extra), out);
}

static CUresult launch(CUfunction function, const rk_emu_geometry *geometry, CUstream handle,
                       void **arguments, void **extra)
{
    rk_emu_stream *stream;
    rk_emu_kernel *kernel;
    rk_emu_context *home;
    RK_EMU_TRY(rk_emu_stream_find_for_work(handle, &stream));
    RK_EMU_TRY(rk_emu_kernel_find(function, &kernel, &home));
    if (home && home->owner != stream->context->owner)
        return RK_EMU_REFUSE(CUDA_ERROR_INVALID_HANDLE,
                             "the function and the stream differ in context");
    kernel->is_loaded[stream->context->device->ordinal] = true;
    rk_emu_work *work = create_work(kernel, stream->context, geometry);
    RK_EMU_TRY(deliver(work, pack_arguments(work, arguments, extra), &work));
    work->launch.geometry.taken_sms = geometry->early ? stream->latest_blocks : 0;
    stream->latest_blocks = (unsigned)volume(geometry->grid);
    return rk_emu_stream_add(stream, work);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra)
{
    RK_EMU_ENTER(0);
    rk_emu_geometry geometry = {
        {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, .shared_bytes = shared_bytes};
    return launch(function, &geometry, stream, arguments, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void **arguments)
{
    RK_EMU_ENTER(0);
    rk_emu_geometry geometry = {{grid_x, grid_y, grid_z},
                                {block_x, block_y, block_z},
                                .shared_bytes = shared_bytes,
                                .cooperative = true};
    return launch(function, &geometry, stream, arguments, NULL);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra)
{
    RK_EMU_ENTER(0);
    RK_EMU_REQUIRE(config && (config->attrs || !config->numAttrs));
    rk_emu_geometry geometry = {.grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                                .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                                .shared_bytes = config->sharedMemBytes};
    for (unsigned i = 0; i < config->numAttrs; i++)
        RK_EMU_TRY(apply_attribute(&geometry, config->attrs[i].id, &config->attrs[i].value));
    return launch(function, &geometry, config->hStream, arguments, extra);
}
