/* What the scenarios of the program under test share. It knows nothing of the library. */
#ifndef RK_TESTS_RUN_SUBJECT_CUH
#define RK_TESTS_RUN_SUBJECT_CUH

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

constexpr int BLOCKS = 4, THREADS = 64, COUNT = BLOCKS * THREADS;

/* Ends the program with status 3 unless the condition holds. */
#define MUST(...) must((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
#define CUDA(...) MUST(static_cast<int>(__VA_ARGS__) == 0)

inline void must(bool holds, const char *what, const char *file, int line)
{
    if (!holds) {
        fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
        exit(3);
    }
}

inline std::map<std::string, void (*)()> &scenarios()
{
    static std::map<std::string, void (*)()> all;
    return all;
}

#define SCENARIO(name)                                                     \
    static void scenario_##name();                                         \
    static const auto added_##name = scenarios()[#name] = scenario_##name; \
    static void scenario_##name()

inline int *zeros(size_t count = COUNT)
{
    int *data = nullptr;
    CUDA(cudaMalloc(&data, count * sizeof *data));
    CUDA(cudaMemset(data, 0, count * sizeof *data));
    CUDA(cudaDeviceSynchronize());
    return data;
}

template <typename T> std::vector<T> fetch(const T *data, size_t count = COUNT)
{
    std::vector<T> values(count);
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaMemcpy(values.data(), data, count * sizeof *data, cudaMemcpyDefault));
    return values;
}

inline bool all_are(const int *data, int value, size_t count = COUNT)
{
    return fetch(data, count) == std::vector<int>(count, value);
}

inline cudaStream_t new_stream()
{
    cudaStream_t stream = nullptr;
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

__device__ inline unsigned my_index()
{
    return (blockIdx.x * blockDim.x) + threadIdx.x;
}

/* Adds 1 in place, so the result tells how often a launch took effect. */
__global__ void bump(int *data);

#endif
