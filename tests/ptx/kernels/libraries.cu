// CUB's and Thrust's sort, scan and reduce: large, real input for the parser and the printer.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

struct by_low_byte {
    __device__ bool operator()(int a, int b) const
    {
        return (a & 0xFF) < (b & 0xFF);
    }
};

void run_cub(void *temp, size_t bytes, const float *in, float *out, int n)
{
    cub::DeviceRadixSort::SortKeys(temp, bytes, in, out, n);
    cub::DeviceScan::InclusiveSum(temp, bytes, in, out, n);
    cub::DeviceReduce::Sum(temp, bytes, in, out, n);
}

int run_thrust(int *data, int n)
{
    thrust::sort(thrust::device, data, data + n, by_low_byte());
    thrust::exclusive_scan(thrust::device, data, data + n, data);
    return thrust::reduce(thrust::device, data, data + n);
}
