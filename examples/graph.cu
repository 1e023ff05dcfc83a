/* A protected launch can be captured in a CUDA graph. Every replay is checked and counted. */
#include <redundancy/redundancy.h>

#include <cstdio>
#include <cstdlib>

__global__ void add_index(unsigned *counters)
{
    counters[threadIdx.x] += threadIdx.x;
}

static void must(bool succeeded, const char *why)
{
    if (!succeeded) {
        fprintf(stderr, "%s\n", why);
        exit(1);
    }
}

static void must(cudaError_t error)
{
    must(error == cudaSuccess, cudaGetErrorString(error));
}

static void must(rk_status status)
{
    must(status == RK_OK, rk_last_error());
}

int main()
{
    const unsigned threads = 64;
    const unsigned replays = 10;
    unsigned result[threads];
    unsigned *counters = nullptr;
    cudaStream_t stream = nullptr;
    must(cudaMalloc(&counters, sizeof result));
    must(cudaStreamCreate(&stream));
    must(cudaMemsetAsync(counters, 0, sizeof result, stream));

    const rk_buffer buffer = rk_buffer_of(counters, sizeof result, RK_INOUT);
    rk_options options = rk_options_of(RK_AUTO, &buffer, 1);
    options.stream = stream;

    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    must(RK_LAUNCH_EX(&options, add_index, 1, threads, counters));
    must(cudaStreamEndCapture(stream, &graph));
    must(cudaGraphInstantiate(&executable, graph, 0));

    for (unsigned i = 0; i < replays; i++)
        must(cudaGraphLaunch(executable, stream));
    /* The replays are the caller's work, so the caller waits for them before it asks. */
    must(cudaStreamSynchronize(stream));
    rk_report report = RK_REPORT_INIT;
    must(rk_wait(&report));

    must(cudaMemcpy(result, counters, sizeof result, cudaMemcpyDeviceToHost));
    for (unsigned i = 0; i < threads; i++)
        must(result[i] == replays * i, "a counter is wrong");
    must(report.counts.checked == replays, "a replay was not checked");
    printf("%u replays, all checked and right\n", replays);

    must(cudaGraphExecDestroy(executable));
    must(cudaGraphDestroy(graph));
    must(cudaStreamDestroy(stream));
    must(cudaFree(counters));
    return 0;
}
