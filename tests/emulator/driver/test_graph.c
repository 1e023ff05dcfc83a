/* Explicit graphs: their order, conditions, updates and lifetimes. */
#include <semaphore.h>

#include "fixture.h"

TestSuite(graph, .timeout = TEST_SECONDS, .init = start);

static CUgraphConditionalHandle new_condition(CUgraph graph, unsigned value)
{
    CUgraphConditionalHandle handle = 0;
    OK(cuGraphConditionalHandleCreate(&handle, graph, context, value,
                                      CU_GRAPH_COND_ASSIGN_DEFAULT));
    return handle;
}

static CUgraph *add_branch(CUgraph graph, CUgraphNode *node, CUgraphConditionalHandle handle,
                           CUgraphConditionalNodeType type, unsigned size)
{
    CUgraph *bodies;
    *node = add_conditional(
        graph, *node, (CUDA_CONDITIONAL_NODE_PARAMS){handle, type, size, NULL, context}, &bodies);
    return bodies;
}

static CUDA_MEMCPY3D copy_of_int(CUdeviceptr to, CUdeviceptr from)
{
    return (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = from,
                           .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .dstDevice = to,
                           .WidthInBytes = sizeof(int),
                           .Height = 1,
                           .Depth = 1};
}

Test(graph, nodes_are_ordered_only_by_their_edges)
{
    CUdeviceptr number = new_int(0);
    CUgraph graph = new_graph();
    CUgraphNode first = add_kernel(graph, NULL, node_params("append", ARGS(&number, INT(1))));
    CUgraphNode second = add_kernel(graph, NULL, node_params("append", ARGS(&number, INT(2))));
    OK(cuGraphLaunch(instantiate(graph), NULL));
    OK(cuGraphAddDependencies(graph, &first, &second, 1));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphAddDependencies(graph, &second, &first, 1));
    OK(cuGraphLaunch(instantiate(graph), NULL));
    cr_assert_eq(read_int(number), 2112);
}

Test(graph, launches_of_one_executable_graph_queue_behind_each_other)
{
    CUdeviceptr number = new_int(0);
    CUgraph graph = new_graph();
    CUgraphNode node = add_kernel(graph, NULL, node_params("append", ARGS(&number, INT(1))));
    CUgraphExec exec = instantiate(graph);
    OK(cuGraphLaunch(exec, new_stream()));
    CUDA_KERNEL_NODE_PARAMS next = node_params("append", ARGS(&number, INT(2)));
    OK(cuGraphExecKernelNodeSetParams(exec, node, &next));
    OK(cuGraphLaunch(exec, new_stream()));
    cr_assert_eq(read_int(number), 12);
}

Test(graph, fills_copies_and_event_records_run_and_can_be_updated)
{
    CUdeviceptr source = new_int(0), first = new_int(0), second = new_int(0);
    CUevent event = new_event();
    CUgraph graph = new_graph();
    CUgraphNode fill, copy, record;
    CUDA_MEMSET_NODE_PARAMS fill_params = {source, 0, 5, 4, 1, 1};
    CUDA_MEMCPY3D copy_params = copy_of_int(first, source);
    OK(cuGraphAddMemsetNode(&fill, graph, NULL, 0, &fill_params, context));
    OK(cuGraphAddMemcpyNode(&copy, graph, &fill, 1, &copy_params, context));
    OK(cuGraphAddEventRecordNode(&record, graph, &copy, 1, event));
    CUgraphExec exec = instantiate(graph);
    CUstream stream = new_stream();
    OK(cuGraphLaunch(exec, stream));

    fill_params.value = 6;
    copy_params.dstDevice = second;
    OK(cuGraphExecMemsetNodeSetParams(exec, fill, &fill_params, context));
    OK(cuGraphExecMemcpyNodeSetParams(exec, copy, &copy_params, context));
    OK(cuGraphLaunch(exec, stream));
    OK(cuEventSynchronize(event));
    int seen[2];
    OK(cuMemcpyDtoH(&seen[0], first, 4));
    OK(cuMemcpyDtoH(&seen[1], second, 4));
    cr_assert(seen[0] == 5 && seen[1] == 6);

    copy_params.dstDevice = (uintptr_t)new_pinned_int(0);
    FAILS(CUDA_ERROR_INVALID_VALUE,
          cuGraphExecMemcpyNodeSetParams(exec, copy, &copy_params, context));
    FAILS(CUDA_ERROR_INVALID_VALUE,
          cuGraphExecMemsetNodeSetParams(exec, copy, &fill_params, context));
    OK(cuEventDestroy(event));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuGraphLaunch(exec, stream));
}

Test(graph, the_device_chooses_a_branch_and_what_follows_waits_for_it)
{
    CUdeviceptr number = new_int(0), choice = new_int(0);
    CUgraph graph = new_graph();
    CUgraphConditionalHandle handle = new_condition(graph, 0);
    CUgraphNode last =
        add_kernel(graph, NULL, node_params("set_condition", ARGS(&handle, &choice)));
    CUgraph *bodies = add_branch(graph, &last, handle, CU_GRAPH_COND_TYPE_IF, 2);
    add_kernel(bodies[0], NULL, node_params("append", ARGS(&number, INT(1))));
    add_kernel(bodies[1], NULL, node_params("append", ARGS(&number, INT(2))));
    add_kernel(graph, last, node_params("append", ARGS(&number, INT(9))));
    CUgraphExec exec = instantiate(graph);
    for (int i = 0; i < 3; i++) {
        launch("store", NULL, ARGS(&choice, INT(i % 2)));
        OK(cuGraphLaunch(exec, NULL));
    }
    cr_assert_eq(read_int(number), 291929);
    FAILS(CUDA_ERROR_NOT_SUPPORTED, cuGraphInstantiateWithFlags(&exec, graph, 0));
}

Test(graph, a_loop_starts_from_its_default_at_each_launch)
{
    CUdeviceptr left = new_int(3), passes = new_int(0);
    CUgraph graph = new_graph();
    CUgraphConditionalHandle handle = new_condition(graph, 1);
    CUgraphNode loop = NULL;
    CUgraph *bodies = add_branch(graph, &loop, handle, CU_GRAPH_COND_TYPE_WHILE, 1);
    add_kernel(bodies[0], NULL, node_params("count_down", ARGS(&handle, &left)));
    add_kernel(bodies[0], NULL, node_params("add", ARGS(&passes, INT(1))));
    CUgraphExec exec = instantiate(graph);
    OK(cuGraphLaunch(exec, NULL));
    cr_assert_eq(read_int(passes), 3);
    OK(cuGraphLaunch(exec, NULL));
    cr_assert_eq(read_int(passes), 4);
}

Test(graph, updating_a_body_or_destroying_all_leaves_launches_in_flight_alone)
{
    CUdeviceptr number = new_int(0);
    CUgraph graph = new_graph();
    CUgraphNode branch = NULL;
    CUgraph *bodies = add_branch(graph, &branch, new_condition(graph, 1), CU_GRAPH_COND_TYPE_IF, 1);
    CUgraphNode node = add_kernel(bodies[0], NULL, node_params("append", ARGS(&number, INT(4))));
    CUgraphExec exec = instantiate(graph);
    OK(cuGraphLaunch(exec, NULL));
    OK(cuGraphLaunch(exec, NULL));
    CUDA_KERNEL_NODE_PARAMS other_kernel = node_params("add", ARGS(&number, INT(100)));
    OK(cuGraphExecKernelNodeSetParams(exec, node, &other_kernel));
    OK(cuGraphLaunch(exec, NULL));
    OK(cuGraphDestroy(graph));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphExecKernelNodeSetParams(exec, node, &other_kernel));
    OK(cuGraphExecDestroy(exec));
    cr_assert_eq(emulator->counts().kernels, 0);
    cr_assert_eq(read_int(number), 144);
}

Test(graph, what_the_real_driver_cannot_instantiate_is_refused)
{
    CUgraph graph = new_graph();
    CUgraphExec exec;
    CUgraphConditionalHandle handle = new_condition(graph, 1);
    FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphInstantiateWithFlags(&exec, graph, 0));
    CUgraphNode branch = NULL, record;
    CUgraph *bodies = add_branch(graph, &branch, handle, CU_GRAPH_COND_TYPE_IF, 1);
    OK(cuGraphExecDestroy(instantiate(graph)));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphAddEmptyNode(&record, bodies[0], &branch, 1));
    OK(cuGraphAddEventRecordNode(&record, bodies[0], NULL, 0, new_event()));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphInstantiateWithFlags(&exec, graph, 0));
}

Test(graph, setting_a_condition_outside_its_graph_is_a_fault)
{
    cr_redirect_stderr();
    CUdeviceptr value = new_int(1);
    CUgraphConditionalHandle handle = new_condition(new_graph(), 0);
    launch("set_condition", NULL, ARGS(&handle, &value));
    cr_assert_neq(cuCtxSynchronize(), CUDA_SUCCESS);
}

Test(graph, a_child_graph_is_a_copy_that_runs_in_its_place)
{
    CUdeviceptr number = new_int(0);
    CUgraph graph = new_graph(), child = new_graph();
    add_kernel(child, NULL, node_params("append", ARGS(&number, INT(2))));
    CUgraphNode first = add_kernel(graph, NULL, node_params("append", ARGS(&number, INT(1)))),
                middle;
    OK(cuGraphAddChildGraphNode(&middle, graph, &first, 1, child));
    OK(cuGraphDestroy(child));
    add_kernel(graph, middle, node_params("append", ARGS(&number, INT(3))));
    OK(cuGraphLaunch(instantiate(graph), NULL));
    cr_assert_eq(read_int(number), 123);
}

Test(graph, a_graph_does_not_keep_its_library)
{
    CUgraph graph = new_graph();
    add_kernel(graph, NULL, node_params("count", NULL));
    CUgraphExec exec = instantiate(graph);
    OK(cuGraphLaunch(exec, NULL));
    OK(cuLibraryUnload(library));
    cr_assert_eq(emulator->counts().kernels, 1);
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuGraphLaunch(exec, NULL));
}

static void post(void *semaphore)
{
    sem_post(semaphore);
}

Test(graph, a_user_object_lives_until_the_last_launch_is_done)
{
    static sem_t destroyed;
    cr_assert_eq(sem_init(&destroyed, 0, 0), 0);
    CUuserObject object;
    CUgraph graph = new_graph();
    add_kernel(graph, NULL, node_params("count", NULL));
    OK(cuUserObjectCreate(&object, &destroyed, post, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuUserObjectRelease(object, 1));
    CUgraphExec exec = instantiate(graph);
    OK(cuGraphDestroy(graph));
    OK(cuGraphLaunch(exec, NULL));
    OK(cuGraphExecDestroy(exec));
    cr_assert_eq(emulator->live().user_objects, 1);
    OK(cuCtxSynchronize());
    cr_assert_eq(emulator->live().user_objects, 0);
    cr_assert_eq(sem_wait(&destroyed), 0);
}
