/* Stream capture, and the calls that invalidate one. */
#include <pthread.h>

#include "fixture.h"

static CUstream origin;
static CUdeviceptr number;

static void prepare(void)
{
    start();
    origin = new_stream();
    number = new_int(0);
}

TestSuite(capture, .timeout = TEST_SECONDS, .init = prepare);

static void begin(void)
{
    OK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static CUgraph end(void)
{
    CUgraph graph = NULL;
    OK(cuStreamEndCapture(origin, &graph));
    return graph;
}

/* Ends a capture that must fail, and checks that it leaves no graph and a usable stream. */
static void end_in(CUresult error)
{
    CUgraph graph = (CUgraph)&origin;
    uint64_t graphs = emulator->live().graphs;
    FAILS(error, cuStreamEndCapture(origin, &graph));
    cr_assert_null(graph);
    cr_assert_eq(emulator->live().graphs, graphs - 1);
    OK(cuStreamSynchronize(origin));
}

static void append(CUstream stream, int digit)
{
    launch("append", stream, ARGS(&number, &digit));
}

Test(capture, forks_and_joins_become_edges_and_nothing_runs_until_the_launch)
{
    CUstream side = new_stream();
    begin();
    append(origin, 1);
    order(origin, side);
    append(side, 2);
    order(side, origin);
    append(origin, 3);
    CUgraphExec exec = instantiate(end());
    cr_assert_eq(read_int(number), 0);
    OK(cuGraphLaunch(exec, side));
    OK(cuGraphLaunch(exec, side));
    cr_assert_eq(read_int(number), 123123);
}

Test(capture, a_fork_must_be_joined)
{
    CUstream side = new_stream();
    begin();
    order(origin, side);
    append(side, 1);
    end_in(CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    OK(cuStreamQuery(side));
}

Test(capture, explicit_nodes_can_be_spliced_in)
{
    begin();
    append(origin, 1);
    CUstreamCaptureStatus status;
    CUgraph graph;
    const CUgraphNode *last;
    size_t count;
    OK(cuStreamGetCaptureInfo_v3(origin, &status, NULL, &graph, &last, NULL, &count));
    cr_assert(status == CU_STREAM_CAPTURE_STATUS_ACTIVE && count == 1);
    CUgraphNode node = add_kernel(graph, last[0], node_params("append", ARGS(&number, INT(2))));
    OK(cuStreamUpdateCaptureDependencies_v2(origin, &node, NULL, 1,
                                            CU_STREAM_SET_CAPTURE_DEPENDENCIES));
    append(origin, 3);
    cr_assert_eq(end(), graph);
    OK(cuGraphLaunch(instantiate(graph), origin));
    cr_assert_eq(read_int(number), 123);
}

Test(capture, an_unsafe_call_invalidates_unless_the_thread_is_relaxed)
{
    CUdeviceptr address;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    begin();
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    OK(cuMemAlloc(&address, 4));
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    append(origin, 1);
    FAILS(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cuMemAlloc(&address, 4));
    CUstreamCaptureStatus status;
    OK(cuStreamIsCapturing(origin, &status));
    cr_assert_eq(status, CU_STREAM_CAPTURE_STATUS_INVALIDATED);
    FAILS(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, try_launch("count", origin, NULL));
    end_in(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

static void *allocate_elsewhere(void *result)
{
    CUdeviceptr address;
    OK(cuCtxSetCurrent(context));
    *(CUresult *)result = cuMemAlloc(&address, 4);
    return NULL;
}

static CUresult allocate_on_other_thread(void)
{
    CUresult result = CUDA_ERROR_UNKNOWN;
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, allocate_elsewhere, &result), 0);
    cr_assert_eq(pthread_join(thread, NULL), 0);
    return result;
}

Test(capture, only_the_global_mode_binds_other_threads)
{
    OK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    OK(allocate_on_other_thread());
    end();
    begin();
    FAILS(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, allocate_on_other_thread());
    end_in(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

#define INVALIDATES(error, call)                                          \
    do {                                                                  \
        OK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_RELAXED)); \
        OK(cuEventRecord(captured, origin));                              \
        FAILS(error, call);                                               \
        end_in(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);                    \
    } while (0)

Test(capture, some_calls_invalidate_in_every_mode)
{
    CUevent outside = new_event(), captured = new_event();
    CUstream other = new_stream();
    unsigned long long id;
    OK(cuEventRecord(outside, origin));
    INVALIDATES(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cuStreamSynchronize(origin));
    INVALIDATES(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cuStreamQuery(origin));
    INVALIDATES(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cuStreamGetId(origin, &id));
    INVALIDATES(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cuCtxSynchronize());
    INVALIDATES(CUDA_ERROR_CAPTURED_EVENT, cuEventQuery(captured));
    INVALIDATES(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, cuStreamWaitEvent(origin, outside, 0));
    INVALIDATES(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, cuStreamWaitEvent(NULL, captured, 0));
    OK(cuStreamBeginCapture(other, CU_STREAM_CAPTURE_MODE_RELAXED));
    INVALIDATES(CUDA_ERROR_STREAM_CAPTURE_MERGE, cuStreamWaitEvent(other, captured, 0));
}

Test(capture, the_legacy_stream_is_unusable_only_beside_a_blocking_capture)
{
    FAILS(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
          cuStreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL));
    begin();
    append(NULL, 1);
    end();
    OK(cuStreamCreate(&origin, CU_STREAM_DEFAULT));
    begin();
    FAILS(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, try_launch("count", NULL, NULL));
    end_in(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

Test(capture, an_external_record_happens_at_each_launch)
{
    CUevent event = new_event();
    FAILS(CUDA_ERROR_ILLEGAL_STATE,
          cuEventRecordWithFlags(event, origin, CU_EVENT_RECORD_EXTERNAL));
    begin();
    append(origin, 1);
    OK(cuEventRecordWithFlags(event, origin, CU_EVENT_RECORD_EXTERNAL));
    CUgraphExec exec = instantiate(end());
    for (uint64_t launches = 1; launches <= 2; launches++) {
        OK(cuEventQuery(event));
        OK(cuGraphLaunch(exec, origin));
        OK(cuEventSynchronize(event));
        cr_assert_eq(emulator->counts().kernels, launches);
    }
}

Test(capture, captured_memory_is_fresh_at_each_launch_and_goes_with_the_graph)
{
    uint64_t before = emulator->live().device_bytes;
    CUdeviceptr scratch;
    begin();
    OK(cuMemAllocAsync(&scratch, 4, origin));
    launch("add", origin, ARGS(&scratch, INT(1)));
    launch("copy", origin, ARGS(&number, &scratch));
    OK(cuMemFreeAsync(scratch, origin));
    CUgraph graph = end();
    CUgraphExec exec = instantiate(graph);
    OK(cuGraphLaunch(exec, origin));
    OK(cuGraphLaunch(exec, origin));
    cr_assert_eq(read_int(number), POISON + 1);
    OK(cuGraphDestroy(graph));
    OK(cuGraphExecDestroy(exec));
    cr_assert_eq(emulator->live().device_bytes, before);
}

Test(capture, a_second_capture_updates_the_first_if_its_shape_is_the_same)
{
    CUgraph graphs[3];
    for (int i = 0; i < 3; i++) {
        begin();
        append(origin, i + 1);
        if (i == 2)
            append(origin, 9);
        graphs[i] = end();
    }
    CUgraphExec exec = instantiate(graphs[0]);
    CUgraphExecUpdateResultInfo info;
    OK(cuGraphLaunch(exec, origin));
    OK(cuGraphExecUpdate(exec, graphs[1], &info));
    FAILS(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, cuGraphExecUpdate(exec, graphs[2], &info));
    OK(cuGraphLaunch(exec, origin));
    cr_assert_eq(read_int(number), 12);
}
