/* CUDA lets a graph be read while it is being captured. */
#include "device/nodes.h"

#include "device/driver.h"
#include "device/stream.h"

#include <stdlib.h>

rk_status rk_nodes_list(rk_nodes *nodes)
{
    size_t count = 0;
    RK_TRY(RK_CU(GraphGetNodes, rk_stream_graph(), NULL, &count));
    if (!count)
        return RK_OK;
    RK_TRY(RK_VECTOR_RESERVE(nodes, count));
    RK_TRY(RK_CU(GraphGetNodes, rk_stream_graph(), nodes->items, &count));
    nodes->count = count;
    return RK_OK;
}

static int compare_handles(const void *left, const void *right)
{
    const uintptr_t a = (uintptr_t)*(const CUgraphNode *)left;
    const uintptr_t b = (uintptr_t)*(const CUgraphNode *)right;
    return (a > b) - (a < b);
}

rk_status rk_nodes_list_new(rk_nodes *earlier, rk_nodes *nodes)
{
    RK_TRY(rk_nodes_list(nodes));
    if (!earlier->count)
        return RK_OK;
    qsort((void *)earlier->items, earlier->count, sizeof *earlier->items, compare_handles);
    size_t kept = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        if (!bsearch((const void *)&nodes->items[i], (const void *)earlier->items, earlier->count,
                     sizeof *earlier->items, compare_handles))
            nodes->items[kept++] = nodes->items[i];
    }
    nodes->count = kept;
    return RK_OK;
}

static rk_node read_kernel(CUgraphNode handle)
{
    CUDA_KERNEL_NODE_PARAMS_v2 params = {0};
    if (rk_driver.GraphKernelNodeGetParams(handle, &params) != CUDA_SUCCESS || !params.kern)
        return (rk_node){.kind = RK_NODE_UNKNOWN};
    rk_node node = {RK_NODE_KERNEL, params.kern,
                    .grid = {params.gridDimX, params.gridDimY, params.gridDimZ},
                    .block = {params.blockDimX, params.blockDimY, params.blockDimZ},
                    .params = params.kernelParams};
    for (void **extra = node.params ? NULL : params.extra; extra && *extra != CU_LAUNCH_PARAM_END;
         extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            node.packed = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            node.packed_size = *(const size_t *)extra[1];
    }
    return node;
}

static rk_span side_of_copy(CUmemorytype type, const void *host, uint64_t device, size_t offset,
                            size_t size)
{
    if (type == CU_MEMORYTYPE_ARRAY)
        return (rk_span){0};
    return (rk_span){(type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device) + offset, size};
}

static rk_node read_copy(CUgraphNode handle)
{
    CUDA_MEMCPY3D copy;
    if (rk_driver.GraphMemcpyNodeGetParams(handle, &copy) != CUDA_SUCCESS || copy.srcY ||
        copy.srcZ || copy.dstY || copy.dstZ)
        return (rk_node){.kind = RK_NODE_UNKNOWN};
    return (rk_node){RK_NODE_PLAIN,
                     .read = side_of_copy(copy.srcMemoryType, copy.srcHost, copy.srcDevice,
                                          copy.srcXInBytes, copy.WidthInBytes),
                     .written = side_of_copy(copy.dstMemoryType, copy.dstHost, copy.dstDevice,
                                             copy.dstXInBytes, copy.WidthInBytes)};
}

static rk_node read_fill(CUgraphNode handle)
{
    CUDA_MEMSET_NODE_PARAMS fill;
    if (rk_driver.GraphMemsetNodeGetParams(handle, &fill) != CUDA_SUCCESS)
        return (rk_node){.kind = RK_NODE_UNKNOWN};
    return (rk_node){RK_NODE_PLAIN, .written = {fill.dst, fill.width * fill.elementSize}};
}

static rk_node read_allocation(CUgraphNode handle)
{
    CUDA_MEM_ALLOC_NODE_PARAMS params;
    if (rk_driver.GraphMemAllocNodeGetParams(handle, &params) != CUDA_SUCCESS)
        return (rk_node){.kind = RK_NODE_UNKNOWN};
    return (rk_node){RK_NODE_PLAIN, .written = {params.dptr, params.bytesize}};
}

rk_node rk_node_read(CUgraphNode handle)
{
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    if (rk_driver.GraphNodeGetType(handle, &type) != CUDA_SUCCESS)
        return (rk_node){.kind = RK_NODE_UNKNOWN};
    switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return read_kernel(handle);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return read_copy(handle);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return read_fill(handle);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return read_allocation(handle);
    case CU_GRAPH_NODE_TYPE_EMPTY:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return (rk_node){.kind = RK_NODE_PLAIN};
    default:
        return (rk_node){.kind = RK_NODE_UNKNOWN};
    }
}
