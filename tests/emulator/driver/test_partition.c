/* Green contexts, and the limits of a launch. */
#include "fixture.h"

TestSuite(partition, .timeout = TEST_SECONDS);

enum {
    BLOCKS = 400
};

typedef struct {
    CUgreenCtx green;
    CUcontext context;
    CUstream stream;
} partition;

static partition parts[3];
/* The SMs of each: two groups and the remainder. */
static const int masks[3] = {0x000ff, 0x0ff00, 0xf0000};

static void split(void)
{
    start();
    CUdevResource whole, shares[3];
    unsigned groups = 2;
    OK(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
    OK(cuDevSmResourceSplitByCount(shares, &groups, &whole, &shares[2], 0, 8));
    for (int i = 0; i < 3; i++) {
        CUdevResourceDesc descriptor;
        OK(cuDevResourceGenerateDesc(&descriptor, &shares[i], 1));
        OK(cuGreenCtxCreate(&parts[i].green, descriptor, 0, CU_GREEN_CTX_DEFAULT_STREAM));
        OK(cuCtxFromGreenCtx(&parts[i].context, parts[i].green));
        OK(cuGreenCtxStreamCreate(&parts[i].stream, parts[i].green, CU_STREAM_NON_BLOCKING, 0));
    }
}

static CUresult note_sms(CUstream stream, CUdeviceptr mask, unsigned blocks,
                         CUlaunchAttribute attribute)
{
    CUlaunchConfig config = {blocks, 1, 1, 1, 1, 1, 0, stream, &attribute, 1};
    return cuLaunchKernelEx(&config, (CUfunction)kernel("note_sm"), ARGS(&mask), NULL);
}

static const CUlaunchAttribute plain = {.id = CU_LAUNCH_ATTRIBUTE_IGNORE};

Test(partition, groups_are_rounded_up_as_on_an_h100)
{
    set("RK_EMULATE_SMS", "132");
    start();
    CUdevResource whole, groups[3], rest;
    OK(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
    unsigned count = 3;
    OK(cuDevSmResourceSplitByCount(groups, &count, &whole, &rest, 0, 60));
    cr_assert(count == 2 && groups[1].sm.smCount == 64 && rest.sm.smCount == 4);
    count = 3;
    OK(cuDevSmResourceSplitByCount(groups, &count, &whole, &rest,
                                   CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING, 44));
    cr_assert(count == 3 && groups[2].sm.smCount == 44 && rest.sm.smCount == 0);
    OK(cuDevSmResourceSplitByCount(NULL, &count, &whole, NULL, 0, 1));
    cr_assert_eq(count, 16);
    FAILS(CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION,
          cuDevSmResourceSplitByCount(NULL, &count, &groups[0], NULL, 0, 8));
}

Test(partition, they_can_be_switched_off)
{
    set("RK_EMULATE_NO_PARTITIONS", "1");
    start();
    CUdevResource whole;
    FAILS(CUDA_ERROR_NOT_SUPPORTED, cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
}

Test(partition, a_kernel_runs_on_its_streams_sms_and_no_others)
{
    split();
    for (int i = 0; i <= 3; i++) {
        CUdeviceptr mask = new_int(0);
        OK(note_sms(i < 3 ? parts[i].stream : NULL, mask, BLOCKS, plain));
        cr_assert_eq(read_int(mask), i < 3 ? masks[i] : 0xfffff);
    }
}

Test(partition, a_captured_kernel_keeps_its_sms)
{
    split();
    CUdeviceptr mask = new_int(0);
    CUstream origin = new_stream();
    CUgraph graph;
    OK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
    order(origin, parts[1].stream);
    OK(note_sms(parts[1].stream, mask, BLOCKS, plain));
    order(parts[1].stream, origin);
    OK(cuStreamEndCapture(origin, &graph));
    OK(cuGraphLaunch(instantiate(graph), parts[0].stream));
    cr_assert_eq(read_int(mask), masks[1]);
}

Test(partition, a_conditional_body_runs_in_its_context_and_cannot_leave_it)
{
    split();
    CUdeviceptr mask = new_int(0), yes = new_int(1);
    CUgraph graph = new_graph(), *bodies;
    CUgraphConditionalHandle handle;
    OK(cuGraphConditionalHandleCreate(&handle, graph, parts[2].context, 0,
                                      CU_GRAPH_COND_ASSIGN_DEFAULT));
    CUgraphNode setter = add_kernel(graph, NULL, node_params("set_condition", ARGS(&handle, &yes)));
    add_conditional(
        graph, setter,
        (CUDA_CONDITIONAL_NODE_PARAMS){handle, CU_GRAPH_COND_TYPE_IF, 1, NULL, parts[2].context},
        &bodies);
    CUDA_KERNEL_NODE_PARAMS params = node_params("note_sm", ARGS(&mask));
    params.gridDimX = BLOCKS;
    params.ctx = parts[2].context;
    CUgraphNode node = add_kernel(bodies[0], NULL, params);
    CUgraphExec exec = instantiate(graph);
    OK(cuGraphExecKernelNodeSetParams(exec, node, &params));
    OK(cuGraphLaunch(exec, NULL));
    cr_assert_eq(read_int(mask), masks[2]);

    params.ctx = context;
    FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphExecKernelNodeSetParams(exec, node, &params));
    OK(cuGreenCtxDestroy(parts[2].green));
    FAILS(CUDA_ERROR_CONTEXT_IS_DESTROYED, cuGraphLaunch(exec, NULL));
    FAILS(CUDA_ERROR_CONTEXT_IS_DESTROYED, cuStreamDestroy(parts[2].stream));
    cr_assert(emulator->live().green_contexts == 2 && emulator->live().streams == 3);
}

Test(partition, a_reset_is_refused_and_does_nothing_until_the_last_green_context_is_gone)
{
    set("RK_EMULATE_DEVICES", "2");
    split();
    CUdeviceptr kept = new_int(7);
    OK(cuDevicePrimaryCtxReset(1));
    for (int i = 0; i < 3; i++) {
        FAILS(CUDA_ERROR_NOT_PERMITTED, cuDevicePrimaryCtxReset(0));
        CUdeviceptr mask = new_int(0);
        OK(note_sms(parts[i].stream, mask, BLOCKS, plain));
        cr_assert_eq(read_int(mask), masks[i]);
        cr_assert_eq(read_int(kept), 7);
        OK(cuStreamDestroy(parts[i].stream));
        OK(cuGreenCtxDestroy(parts[i].green));
    }
    OK(cuDevicePrimaryCtxReset(0));
    FAILS(CUDA_ERROR_CONTEXT_IS_DESTROYED, cuCtxSynchronize());
}

Test(partition, a_grid_or_cluster_for_the_whole_device_is_too_large_for_a_part)
{
    split();
    CUdeviceptr mask = new_int(0);
    int per_sm;
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, (CUfunction)kernel("note_sm"), 1, 0));
    CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    OK(note_sms(NULL, mask, 20 * per_sm, cooperative));
    OK(note_sms(parts[0].stream, mask, 8 * per_sm, cooperative));
    FAILS(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
          note_sms(parts[0].stream, mask, 8 * per_sm + 1, cooperative));

    CUlaunchAttribute cluster = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                 .value.clusterDim = {8, 1, 1}};
    OK(note_sms(parts[0].stream, mask, 16, cluster));
    FAILS(CUDA_ERROR_INVALID_CLUSTER_SIZE, note_sms(parts[0].stream, mask, 12, cluster));
    FAILS(CUDA_ERROR_INVALID_CLUSTER_SIZE, note_sms(parts[2].stream, mask, 16, cluster));
    OK(cuCtxSynchronize());
}

Test(partition, a_launch_past_a_limit_is_refused_and_does_not_stick)
{
    start();
    CUfunction count;
    OK(cuKernelGetFunction(&count, kernel("count")));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuLaunchKernel(count, 0, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuLaunchKernel(count, 1, 1, 1, 33, 32, 1, 0, NULL, NULL, NULL));
    FAILS(CUDA_ERROR_INVALID_VALUE,
          cuLaunchKernel(count, 1, 1, 1, 1, 1, 1, 1 << 16, NULL, NULL, NULL));
    FAILS(CUDA_ERROR_INVALID_VALUE, try_launch("store", NULL, NULL));
    OK(cuFuncSetAttribute(count, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1 << 16));
    OK(cuLaunchKernel(count, 1, 1, 1, 32, 32, 1, 1 << 16, NULL, NULL, NULL));
    OK(cuCtxSynchronize());
}
