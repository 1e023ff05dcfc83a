/* Covariance: the sample covariance of every pair of columns. The data is centred in place. */
#include "apps/statistics.h"

namespace app
{

/* A thread owns one element of the data. */
__device__ inline void centre(point at, int rows, int cols, const float *mean, float *data)
{
    if (at.y < rows && at.x < cols)
        data[(at.y * cols) + at.x] -= mean[at.x];
}

__global__ void covariance_mean_kernel(int rows, int cols, const float *data, float *mean)
{
    column_mean(here(), rows, cols, data, mean);
}

__global__ void covariance_reduce_kernel(int rows, int cols, const float *mean, float *data)
{
    centre(here(), rows, cols, mean, data);
}

__global__ void covariance_kernel(int rows, int cols, float divisor, const float *data,
                                  float *result)
{
    column_products(here(), rows, cols, divisor, data, result);
}

static void describe(shape size, workload &work)
{
    const int rows = size.rows;
    const int cols = size.cols;
    const array data = add_observations(size, work);
    const array mean = work.add_random("mean", cols);
    const array result = work.add_random("result", static_cast<size_t>(cols) * cols);
    add_launch<column_mean>(work, covariance_mean_kernel, per_item(cols), {mean}, rows, cols, data,
                            mean);
    add_launch<centre>(work, covariance_reduce_kernel, per_element(rows, cols), {data}, rows, cols,
                       mean, data);
    add_launch<column_products>(work, covariance_kernel, per_item(cols), {result}, rows, cols,
                                static_cast<float>(rows - 1), data, result);
}

static int on_cpu(shape size, doubles &arrays)
{
    arrays.at("mean") = centre_on_cpu(size, arrays.at("data"));
    arrays.at("result") = column_products_on_cpu(size, size.rows - 1, arrays.at("data"));
    return (2 * size.rows) + 3;
}

const application covariance = {"covariance", {9, 259, 0}, {2048, 2048, 0}, describe, on_cpu};

} // namespace app
