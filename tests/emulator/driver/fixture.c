#include "fixture.h"

#include <stdio.h>

#include "driver_kernels.h"

const rk_emulator_control *emulator;
CUcontext context;
CUlibrary library;

void set(const char *variable, const char *value)
{
    cr_assert_eq(setenv(variable, value, 1), 0);
}

void load_kernels(void)
{
    OK(cuLibraryLoadData(&library, driver_kernels, NULL, NULL, 0, NULL, NULL, 0));
}

void start(void)
{
    cr_assert_eq(setenv("RK_EMULATE_IDLE_MS", "0", 0), 0);
    emulator = rk_emulator_find();
    cr_assert_not_null(emulator);
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    load_kernels();
}

CUkernel kernel(const char *name)
{
    CUkernel found = NULL;
    OK(cuLibraryGetKernel(&found, library, name));
    return found;
}

CUresult try_launch(const char *name, CUstream stream, void **arguments)
{
    return cuLaunchKernel((CUfunction)kernel(name), 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL);
}

void launch(const char *name, CUstream stream, void **arguments)
{
    OK(try_launch(name, stream, arguments));
}

CUdeviceptr new_int(int value)
{
    CUdeviceptr address = 0;
    OK(cuMemAlloc(&address, sizeof value));
    OK(cuMemcpyHtoD(address, &value, sizeof value));
    return address;
}

int read_int(CUdeviceptr address)
{
    int value = 0;
    OK(cuCtxSynchronize());
    OK(cuMemcpyDtoH(&value, address, sizeof value));
    return value;
}

int *new_pinned_int(int value)
{
    int *pinned;
    OK(cuMemHostAlloc((void **)&pinned, sizeof *pinned, CU_MEMHOSTALLOC_DEVICEMAP));
    *pinned = value;
    return pinned;
}

CUstream new_stream(void)
{
    CUstream stream = NULL;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CUevent new_event(void)
{
    CUevent event = NULL;
    OK(cuEventCreate(&event, CU_EVENT_DEFAULT));
    return event;
}

void order(CUstream earlier, CUstream later)
{
    CUevent event = new_event();
    OK(cuEventRecord(event, earlier));
    OK(cuStreamWaitEvent(later, event, 0));
    OK(cuEventDestroy(event));
}

CUgraph new_graph(void)
{
    CUgraph graph = NULL;
    OK(cuGraphCreate(&graph, 0));
    return graph;
}

CUDA_KERNEL_NODE_PARAMS node_params(const char *name, void **arguments)
{
    return (CUDA_KERNEL_NODE_PARAMS){NULL,         1,      1, 1, 1, 1, 1, 0, arguments, NULL,
                                     kernel(name), context};
}

CUgraphNode add_kernel(CUgraph graph, CUgraphNode after, CUDA_KERNEL_NODE_PARAMS params)
{
    CUgraphNode node = NULL;
    OK(cuGraphAddKernelNode(&node, graph, &after, after != NULL, &params));
    return node;
}

CUgraphNode add_conditional(CUgraph graph, CUgraphNode after, CUDA_CONDITIONAL_NODE_PARAMS params,
                            CUgraph **bodies)
{
    CUgraphNodeParams general = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL, .conditional = params};
    CUgraphNode node = NULL;
    OK(cuGraphAddNode_v2(&node, graph, &after, NULL, after != NULL, &general));
    *bodies = general.conditional.phGraph_out;
    return node;
}

CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec exec = NULL;
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    return exec;
}

void assert_said(const char *words)
{
    char said[4096] = {0};
    cr_assert_eq(fclose(stderr), 0);
    cr_assert_gt(fread(said, 1, sizeof said - 1, cr_get_redirected_stderr()), 0);
    cr_assert_not_null(strstr(said, words), "it said: %s", said);
}
