/* The host's time for one launch of a tiny kernel, in a program that knows nothing of the library.
 * Run it alone and under `rk run --scheme none`: the difference is what interception costs. */
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

namespace
{

/* A batch fits in the driver's queue, so the host never waits for the device. */
constexpr int BATCHES = 201, LAUNCHES = 500;

__global__ void count(int *launches)
{
    ++*launches;
}

} // namespace

int main()
{
    int *launches = nullptr;
    if (cudaMalloc(&launches, sizeof *launches) || cudaMemset(launches, 0, sizeof *launches)) {
        fprintf(stderr, "launch-cost: %s\n", cudaGetErrorString(cudaGetLastError()));
        return 1;
    }

    std::array<double, BATCHES> costs{};
    for (double &cost : costs) {
        const auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < LAUNCHES; i++)
            count<<<1, 1>>>(launches);
        const std::chrono::duration<double, std::micro> spent =
            std::chrono::steady_clock::now() - start;
        cost = spent.count() / LAUNCHES;
        cudaDeviceSynchronize();
    }

    int counted = 0;
    if (cudaMemcpy(&counted, launches, sizeof counted, cudaMemcpyDefault) ||
        counted != BATCHES * LAUNCHES) {
        fprintf(stderr, "launch-cost: %d of %d launches ran\n", counted, BATCHES * LAUNCHES);
        return 1;
    }
    std::sort(costs.begin(), costs.end());
    printf("%.3f us a launch (median of %d batches of %d; quartiles %.3f and %.3f)\n",
           costs[BATCHES / 2], BATCHES, LAUNCHES, costs[BATCHES / 4], costs[3 * BATCHES / 4]);
    return 0;
}
