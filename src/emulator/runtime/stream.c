/* Streams, events and capture. Their handles, flags and errors are the driver's own. */
#include "emulator/runtime/runtime.h"

FORWARD(cudaStreamCreate, (cudaStream_t * out), cuStreamCreate, out, 0)
FORWARD(cudaStreamCreateWithFlags, (cudaStream_t * out, unsigned flags), cuStreamCreate, out, flags)
FORWARD(cudaStreamCreateWithPriority, (cudaStream_t * out, unsigned flags, int priority),
        cuStreamCreateWithPriority, out, flags, priority)
FORWARD(cudaStreamDestroy, (cudaStream_t stream), cuStreamDestroy, stream)
FORWARD(cudaStreamSynchronize, (cudaStream_t stream), cuStreamSynchronize, stream)
FORWARD(cudaStreamQuery, (cudaStream_t stream), cuStreamQuery, stream)
FORWARD(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags),
        cuStreamWaitEvent, stream, event, flags)
FORWARD(cudaStreamGetId, (cudaStream_t stream, unsigned long long *id), cuStreamGetId, stream, id)
FORWARD(cudaStreamGetFlags, (cudaStream_t stream, unsigned *flags), cuStreamGetFlags, stream, flags)
FORWARD(cudaStreamGetPriority, (cudaStream_t stream, int *priority), cuStreamGetPriority, stream,
        priority)
FORWARD(cudaStreamGetDevice, (cudaStream_t stream, int *device), cuStreamGetDevice, stream, device)
FORWARD(cudaLaunchHostFunc, (cudaStream_t stream, cudaHostFn_t function, void *data),
        cuLaunchHostFunc, stream, function, data)
FORWARD(cudaStreamAddCallback,
        (cudaStream_t stream, cudaStreamCallback_t callback, void *data, unsigned flags),
        cuStreamAddCallback, stream, (CUstreamCallback)(void *)callback, data, flags)

FORWARD(cudaEventCreate, (cudaEvent_t * out), cuEventCreate, out, 0)
FORWARD(cudaEventCreateWithFlags, (cudaEvent_t * out, unsigned flags), cuEventCreate, out, flags)
FORWARD(cudaEventDestroy, (cudaEvent_t event), cuEventDestroy, event)
FORWARD(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream), cuEventRecord, event, stream)
FORWARD(cudaEventRecordWithFlags, (cudaEvent_t event, cudaStream_t stream, unsigned flags),
        cuEventRecordWithFlags, event, stream, flags)
FORWARD(cudaEventQuery, (cudaEvent_t event), cuEventQuery, event)
FORWARD(cudaEventSynchronize, (cudaEvent_t event), cuEventSynchronize, event)
FORWARD(cudaEventElapsedTime, (float *milliseconds, cudaEvent_t start, cudaEvent_t end),
        cuEventElapsedTime_v2, milliseconds, start, end)

FORWARD(cudaStreamBeginCapture, (cudaStream_t stream, enum cudaStreamCaptureMode mode),
        cuStreamBeginCapture, stream, (CUstreamCaptureMode)mode)
FORWARD(cudaStreamBeginCaptureToGraph,
        (cudaStream_t stream, cudaGraph_t graph, const cudaGraphNode_t *nodes,
         const cudaGraphEdgeData *edges, size_t count, enum cudaStreamCaptureMode mode),
        cuStreamBeginCaptureToGraph, stream, graph, nodes, (const CUgraphEdgeData *)edges, count,
        (CUstreamCaptureMode)mode)
FORWARD(cudaStreamEndCapture, (cudaStream_t stream, cudaGraph_t *out), cuStreamEndCapture, stream,
        out)
FORWARD(cudaStreamIsCapturing, (cudaStream_t stream, enum cudaStreamCaptureStatus *status),
        cuStreamIsCapturing, stream, (CUstreamCaptureStatus *)status)
FORWARD(cudaThreadExchangeStreamCaptureMode, (enum cudaStreamCaptureMode * mode),
        cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *)mode)

#if CUDART_VERSION >= 13000
FORWARD(cudaStreamGetCaptureInfo,
        (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id,
         cudaGraph_t *graph, const cudaGraphNode_t **nodes, const cudaGraphEdgeData **edges,
         size_t *count),
        cuStreamGetCaptureInfo_v3, stream, (CUstreamCaptureStatus *)status, (cuuint64_t *)id, graph,
        nodes, (const CUgraphEdgeData **)edges, count)
FORWARD(cudaStreamUpdateCaptureDependencies,
        (cudaStream_t stream, cudaGraphNode_t *nodes, const cudaGraphEdgeData *edges, size_t count,
         unsigned flags),
        cuStreamUpdateCaptureDependencies_v2, stream, nodes, (const CUgraphEdgeData *)edges, count,
        flags)
#else
FORWARD(cudaStreamGetCaptureInfo,
        (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id,
         cudaGraph_t *graph, const cudaGraphNode_t **nodes, size_t *count),
        cuStreamGetCaptureInfo_v3, stream, (CUstreamCaptureStatus *)status, (cuuint64_t *)id, graph,
        nodes, NULL, count)
FORWARD(cudaStreamUpdateCaptureDependencies,
        (cudaStream_t stream, cudaGraphNode_t *nodes, size_t count, unsigned flags),
        cuStreamUpdateCaptureDependencies_v2, stream, nodes, NULL, count, flags)
#endif
