/* Graphs. The runtime's nodes name a host stub and no context; the driver's need both. */
#include "emulator/runtime/runtime.h"

FORWARD(cudaGraphCreate, (cudaGraph_t * out, unsigned flags), cuGraphCreate, out, flags)
FORWARD(cudaGraphClone, (cudaGraph_t * out, cudaGraph_t graph), cuGraphClone, out, graph)
FORWARD(cudaGraphDestroy, (cudaGraph_t graph), cuGraphDestroy, graph)
FORWARD(cudaGraphGetNodes, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count),
        cuGraphGetNodes, graph, nodes, count)
FORWARD(cudaGraphNodeGetType, (cudaGraphNode_t node, enum cudaGraphNodeType *type),
        cuGraphNodeGetType, node, (CUgraphNodeType *)type)
FORWARD(cudaGraphInstantiate, (cudaGraphExec_t * out, cudaGraph_t graph, unsigned long long flags),
        cuGraphInstantiateWithFlags, out, graph, flags)
FORWARD(cudaGraphInstantiateWithFlags,
        (cudaGraphExec_t * out, cudaGraph_t graph, unsigned long long flags),
        cuGraphInstantiateWithFlags, out, graph, flags)
FORWARD(cudaGraphUpload, (cudaGraphExec_t exec, cudaStream_t stream), cuGraphUpload, exec, stream)
FORWARD(cudaGraphLaunch, (cudaGraphExec_t exec, cudaStream_t stream), cuGraphLaunch, exec, stream)
FORWARD(cudaGraphExecDestroy, (cudaGraphExec_t exec), cuGraphExecDestroy, exec)
FORWARD(cudaGraphExecUpdate,
        (cudaGraphExec_t exec, cudaGraph_t graph, cudaGraphExecUpdateResultInfo *info),
        cuGraphExecUpdate, exec, graph, (CUgraphExecUpdateResultInfo *)info)
FORWARD(cudaGraphNodeSetEnabled, (cudaGraphExec_t exec, cudaGraphNode_t node, unsigned enabled),
        cuGraphNodeSetEnabled, exec, node, enabled)
FORWARD(cudaGraphKernelNodeSetAttribute,
        (cudaGraphNode_t node, cudaLaunchAttributeID id, const cudaLaunchAttributeValue *value),
        cuGraphKernelNodeSetAttribute, node, (CUkernelNodeAttrID)id,
        (const CUkernelNodeAttrValue *)value)

FORWARD(cudaUserObjectCreate,
        (cudaUserObject_t * out, void *data, cudaHostFn_t destroy, unsigned count, unsigned flags),
        cuUserObjectCreate, out, data, destroy, count, flags)
FORWARD(cudaUserObjectRetain, (cudaUserObject_t object, unsigned count), cuUserObjectRetain, object,
        count)
FORWARD(cudaUserObjectRelease, (cudaUserObject_t object, unsigned count), cuUserObjectRelease,
        object, count)
FORWARD(cudaGraphRetainUserObject,
        (cudaGraph_t graph, cudaUserObject_t object, unsigned count, unsigned flags),
        cuGraphRetainUserObject, graph, object, count, flags)
FORWARD(cudaGraphReleaseUserObject, (cudaGraph_t graph, cudaUserObject_t object, unsigned count),
        cuGraphReleaseUserObject, graph, object, count)

/* The parameters and arguments that every call which adds a node begins with. */
#define PLACE_PARAMS \
    cudaGraphNode_t *out, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count
#define PLACE out, graph, after, count

FORWARD(cudaGraphAddEmptyNode, (PLACE_PARAMS), cuGraphAddEmptyNode, PLACE)
FORWARD(cudaGraphAddChildGraphNode, (PLACE_PARAMS, cudaGraph_t child), cuGraphAddChildGraphNode,
        PLACE, child)
FORWARD(cudaGraphAddEventRecordNode, (PLACE_PARAMS, cudaEvent_t event), cuGraphAddEventRecordNode,
        PLACE, event)
FORWARD(cudaGraphAddEventWaitNode, (PLACE_PARAMS, cudaEvent_t event), cuGraphAddEventWaitNode,
        PLACE, event)
FORWARD(cudaGraphAddHostNode, (PLACE_PARAMS, const struct cudaHostNodeParams *params),
        cuGraphAddHostNode, PLACE, (const CUDA_HOST_NODE_PARAMS *)params)

static cudaError_t current_context(CUcontext *context)
{
    TRY(rk_emu_bind());
    return DRIVER(cuCtxGetCurrent, context);
}

static cudaError_t describe_kernel(const struct cudaKernelNodeParams *p,
                                   CUDA_KERNEL_NODE_PARAMS *out)
{
    REQUIRE(p);
    *out = (CUDA_KERNEL_NODE_PARAMS){
        NULL,          p->gridDim.x,  p->gridDim.y,      p->gridDim.z,    p->blockDim.x,
        p->blockDim.y, p->blockDim.z, p->sharedMemBytes, p->kernelParams, p->extra,
        NULL,          NULL};
    return rk_emu_kernel_of(p->func, &out->kern);
}

/* Defines a call that is one driver call on `kernel`, the driver's form of its `params`. */
#define FORWARD_KERNEL_NODE(name, declared, ...)          \
    cudaError_t name declared                             \
    {                                                     \
        CUDA_KERNEL_NODE_PARAMS kernel;                   \
        TRY(describe_kernel(params, &kernel));            \
        return rk_emu_note(DRIVER(__VA_ARGS__, &kernel)); \
    }

FORWARD_KERNEL_NODE(cudaGraphAddKernelNode,
                    (PLACE_PARAMS, const struct cudaKernelNodeParams *params), cuGraphAddKernelNode,
                    PLACE)
FORWARD_KERNEL_NODE(cudaGraphKernelNodeSetParams,
                    (cudaGraphNode_t node, const struct cudaKernelNodeParams *params),
                    cuGraphKernelNodeSetParams, node)
FORWARD_KERNEL_NODE(cudaGraphExecKernelNodeSetParams,
                    (cudaGraphExec_t exec, cudaGraphNode_t node,
                     const struct cudaKernelNodeParams *params),
                    cuGraphExecKernelNodeSetParams, exec, node)

cudaError_t cudaGraphAddMemsetNode(PLACE_PARAMS, const struct cudaMemsetParams *params)
{
    CUcontext context;
    TRY(current_context(&context));
    return rk_emu_note(
        DRIVER(cuGraphAddMemsetNode, PLACE, (const CUDA_MEMSET_NODE_PARAMS *)params, context));
}

cudaError_t cudaGraphAddMemcpyNode(PLACE_PARAMS, const struct cudaMemcpy3DParms *params)
{
    CUcontext context;
    CUDA_MEMCPY3D copy;
    TRY(current_context(&context));
    TRY(rk_emu_describe_copy(params, &copy));
    return rk_emu_note(DRIVER(cuGraphAddMemcpyNode, PLACE, &copy, context));
}

cudaError_t cudaGraphAddMemcpyNode1D(PLACE_PARAMS, void *to, const void *from, size_t size,
                                     enum cudaMemcpyKind kind)
{
    struct cudaMemcpy3DParms params = rk_emu_copy_of_rows(to, size, from, size, size, 1, kind);
    return cudaGraphAddMemcpyNode(PLACE, &params);
}

cudaError_t cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle *out, cudaGraph_t graph,
                                             unsigned default_value, unsigned flags)
{
    CUcontext context;
    TRY(current_context(&context));
    return rk_emu_note(DRIVER(cuGraphConditionalHandleCreate, (CUgraphConditionalHandle *)out,
                              graph, context, default_value, flags));
}

static cudaError_t add_conditional(PLACE_PARAMS, struct cudaConditionalNodeParams *params)
{
    CUgraphNodeParams node = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL,
                              .conditional = {.handle = params->handle,
                                              .type = (CUgraphConditionalNodeType)params->type,
                                              .size = params->size}};
    TRY(current_context(&node.conditional.ctx));
    TRY(DRIVER(cuGraphAddNode_v2, out, graph, after, NULL, count, &node));
    params->phGraph_out = node.conditional.phGraph_out;
    return cudaSuccess;
}

static cudaError_t add_node(PLACE_PARAMS, struct cudaGraphNodeParams *params)
{
    REQUIRE(params);
    /* The second version of each of these structures has the layout of the first. */
    switch (params->type) {
    case cudaGraphNodeTypeKernel:
        return cudaGraphAddKernelNode(PLACE, (const void *)&params->kernel);
    case cudaGraphNodeTypeMemset:
        return cudaGraphAddMemsetNode(PLACE, (const void *)&params->memset);
    case cudaGraphNodeTypeHost:
        return cudaGraphAddHostNode(PLACE, (const void *)&params->host);
    case cudaGraphNodeTypeMemcpy:
        return cudaGraphAddMemcpyNode(PLACE, &params->memcpy.copyParams);
    case cudaGraphNodeTypeGraph:
        return cudaGraphAddChildGraphNode(PLACE, params->graph.graph);
    case cudaGraphNodeTypeEmpty:
        return cudaGraphAddEmptyNode(PLACE);
    case cudaGraphNodeTypeEventRecord:
        return cudaGraphAddEventRecordNode(PLACE, params->eventRecord.event);
    case cudaGraphNodeTypeWaitEvent:
        return cudaGraphAddEventWaitNode(PLACE, params->eventWait.event);
    case cudaGraphNodeTypeConditional:
        return add_conditional(PLACE, &params->conditional);
    default:
        rk_emu_stop("cudaGraphAddNode with a node of type %d is not emulated", (int)params->type);
    }
}

#if CUDART_VERSION >= 13000
cudaError_t cudaGraphAddNode(cudaGraphNode_t *out, cudaGraph_t graph, const cudaGraphNode_t *after,
                             const cudaGraphEdgeData *edges, size_t count,
                             struct cudaGraphNodeParams *params)
{
    (void)edges; /* Every edge is a full dependency here. */
    return add_node(PLACE, params);
}

FORWARD(cudaGraphAddDependencies,
        (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to,
         const cudaGraphEdgeData *edges, size_t count),
        cuGraphAddDependencies_v2, graph, from, to, (const CUgraphEdgeData *)edges, count)
FORWARD(cudaGraphGetEdges,
        (cudaGraph_t graph, cudaGraphNode_t *from, cudaGraphNode_t *to, cudaGraphEdgeData *edges,
         size_t *count),
        cuGraphGetEdges_v2, graph, from, to, (CUgraphEdgeData *)edges, count)
#else
cudaError_t cudaGraphAddNode(PLACE_PARAMS, struct cudaGraphNodeParams *params)
{
    return add_node(PLACE, params);
}

FORWARD(cudaGraphAddDependencies,
        (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to, size_t count),
        cuGraphAddDependencies_v2, graph, from, to, NULL, count)
FORWARD(cudaGraphGetEdges,
        (cudaGraph_t graph, cudaGraphNode_t *from, cudaGraphNode_t *to, size_t *count),
        cuGraphGetEdges_v2, graph, from, to, NULL, count)
#endif
