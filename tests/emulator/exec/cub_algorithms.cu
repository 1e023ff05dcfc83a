/* CUB's device-wide reduction, scan and sort give the standard library's answers. They lean on all
 * of an SM at once: shuffles, matches, barriers, and blocks that wait for earlier blocks. */
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <numeric>
#include <vector>

using numbers = std::vector<unsigned>;

static void require(cudaError_t error)
{
    if (error == cudaSuccess)
        return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
    std::exit(EXIT_FAILURE);
}

template <typename Algorithm>
static bool gives(const char *name, const numbers &input, const numbers &expected, Algorithm run)
{
    const size_t bytes = input.size() * sizeof input[0];
    const int count = static_cast<int>(input.size());
    unsigned *in = nullptr;
    unsigned *out = nullptr;
    void *scratch = nullptr;
    size_t scratch_bytes = 0;
    require(cudaMalloc(&in, bytes));
    require(cudaMalloc(&out, bytes));
    require(cudaMemcpy(in, input.data(), bytes, cudaMemcpyHostToDevice));
    require(run(scratch, scratch_bytes, in, out, count));
    require(cudaMalloc(&scratch, scratch_bytes));
    require(run(scratch, scratch_bytes, in, out, count));

    numbers got(expected.size());
    require(cudaMemcpy(got.data(), out, got.size() * sizeof got[0], cudaMemcpyDeviceToHost));
    require(cudaFree(scratch));
    require(cudaFree(out));
    require(cudaFree(in));
    std::printf("%s of %d: %s\n", name, count, got == expected ? "right" : "WRONG");
    return got == expected;
}

int main()
{
    bool right = true;
    for (size_t count : {1, 1000, 300007}) {
        numbers input(count);
        unsigned state = 1;
        std::generate(input.begin(), input.end(),
                      [&] { return state = (state * 1664525) + 1013904223; });
        numbers sums(count);
        std::partial_sum(input.begin(), input.end(), sums.begin());
        numbers sorted = input;
        std::sort(sorted.begin(), sorted.end());

        right &= gives("reduce", input, {sums.back()},
                       [](auto &...args) { return cub::DeviceReduce::Sum(args...); });
        right &= gives("scan", input, sums,
                       [](auto &...args) { return cub::DeviceScan::InclusiveSum(args...); });
        right &= gives("sort", input, sorted,
                       [](auto &...args) { return cub::DeviceRadixSort::SortKeys(args...); });
    }
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
