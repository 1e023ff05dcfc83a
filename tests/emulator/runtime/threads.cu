// Many threads use every part of the emulator at once, and each checks its own sums.
// A plain program, because Criterion's runner cannot start under ThreadSanitizer.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#define OK(call) require((call) == cudaSuccess, #call)

constexpr int thread_count = 4;
constexpr int rounds = 200;

static std::atomic<int> callbacks;

__global__ void add(int *sum, int term)
{
    *sum += term;
}

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "failed: %s (%s)\n", what, cudaGetErrorName(cudaGetLastError()));
        _Exit(EXIT_FAILURE);
    }
}

static void count_callback(void *)
{
    callbacks++;
}

// Adds 11 to *sum through a graph that is destroyed while its launch is still queued.
static void add_by_graph(int *sum, cudaStream_t stream)
{
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    add<<<1, 1, 0, stream>>>(sum, 1);
    OK(cudaLaunchHostFunc(stream, count_callback, nullptr));
    add<<<1, 1, 0, stream>>>(sum, 10);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&exec, graph));
    OK(cudaGraphLaunch(exec, stream));
    OK(cudaGraphExecDestroy(exec));
    OK(cudaGraphDestroy(graph));
}

static void work(int device)
{
    int *result;
    OK(cudaSetDevice(device));
    OK(cudaMallocHost(&result, sizeof *result));
    for (int round = 0; round < rounds; round++) {
        cudaStream_t stream;
        cudaEvent_t done;
        int *sum;
        *result = 0;
        OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        OK(cudaEventCreate(&done));
        OK(cudaMallocAsync(&sum, sizeof *sum, stream));
        OK(cudaMemcpyAsync(sum, &round, sizeof round, cudaMemcpyHostToDevice, stream));
        add_by_graph(sum, stream);
        OK(cudaEventRecord(done, stream));
        OK(cudaStreamDestroy(stream));
        OK(cudaStreamWaitEvent(cudaStreamPerThread, done));
        OK(cudaMemcpyAsync(result, sum, sizeof *sum, cudaMemcpyDeviceToHost, cudaStreamPerThread));
        OK(cudaFreeAsync(sum, cudaStreamPerThread));
        OK(cudaEventRecord(done, cudaStreamPerThread));

        // Each way of waiting in turn: blocking, polling, and watching the memory.
        if (round % 3 == 0)
            OK(cudaEventSynchronize(done));
        while (round % 3 == 1 && cudaEventQuery(done) == cudaErrorNotReady) {
        }
        while (round % 3 == 2 && *static_cast<volatile int *>(result) != round + 11)
            std::this_thread::yield();
        require(*result == round + 11, "the sum");
        OK(cudaEventDestroy(done));
    }
    OK(cudaFreeHost(result));
}

int main()
{
    setenv("RK_EMULATE_DEVICES", "2", 1);
    setenv("RK_EMULATE_IDLE_MS", "1", 1);
    std::vector<std::thread> threads;
    threads.reserve(thread_count);
    for (int i = 0; i < thread_count; i++)
        threads.emplace_back(work, i % 2);
    for (std::thread &thread : threads)
        thread.join();
    require(callbacks == thread_count * rounds, "every host function ran");
    return 0;
}
