/* Correlation: Pearson's coefficient for every pair of columns. The data is standardised in place,
 * to mean 0 and standard deviation 1. */
#include "apps/statistics.h"

#include <cmath>

namespace app
{

/* A thread owns the standard deviation of one column. */
__device__ inline void column_deviation(point at, int rows, int cols, const float *data,
                                        const float *mean, float *deviation)
{
    if (at.x >= cols)
        return;
    float squares = 0;
    for (int i = 0; i < rows; i++) {
        const float distance = data[(i * cols) + at.x] - mean[at.x];
        squares += distance * distance;
    }
    deviation[at.x] = sqrtf(squares / static_cast<float>(rows));
}

/* A thread owns one element of the data. */
__device__ inline void standardise(point at, int rows, int cols, const float *mean,
                                   const float *deviation, float *data)
{
    if (at.y >= rows || at.x >= cols)
        return;
    const int index = (at.y * cols) + at.x;
    data[index] = (data[index] - mean[at.x]) / deviation[at.x];
}

__global__ void correlation_mean_kernel(int rows, int cols, const float *data, float *mean)
{
    column_mean(here(), rows, cols, data, mean);
}

__global__ void correlation_std_kernel(int rows, int cols, const float *data, const float *mean,
                                       float *deviation)
{
    column_deviation(here(), rows, cols, data, mean, deviation);
}

__global__ void correlation_reduce_kernel(int rows, int cols, const float *mean,
                                          const float *deviation, float *data)
{
    standardise(here(), rows, cols, mean, deviation, data);
}

__global__ void correlation_kernel(int rows, int cols, float divisor, const float *data,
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
    const array deviation = work.add_random("deviation", cols);
    const array result = work.add_random("result", static_cast<size_t>(cols) * cols);
    add_launch<column_mean>(work, correlation_mean_kernel, per_item(cols), {mean}, rows, cols, data,
                            mean);
    add_launch<column_deviation>(work, correlation_std_kernel, per_item(cols), {deviation}, rows,
                                 cols, data, mean, deviation);
    add_launch<standardise>(work, correlation_reduce_kernel, per_element(rows, cols), {data}, rows,
                            cols, mean, deviation, data);
    add_launch<column_products>(work, correlation_kernel, per_item(cols), {result}, rows, cols,
                                static_cast<float>(rows), data, result);
}

static int on_cpu(shape size, doubles &arrays)
{
    std::vector<double> &data = arrays.at("data");
    std::vector<double> &deviation = arrays.at("deviation");
    arrays.at("mean") = centre_on_cpu(size, data);

    std::vector<double> squares(size.cols);
    for (size_t i = 0; i < data.size(); i++)
        squares[i % size.cols] += data[i] * data[i];
    for (int j = 0; j < size.cols; j++)
        deviation[j] = std::sqrt(squares[j] / size.rows);
    for (size_t i = 0; i < data.size(); i++)
        data[i] /= deviation[i % size.cols];

    arrays.at("result") = column_products_on_cpu(size, size.rows, data);
    return (3 * size.rows) + 6;
}

const application correlation = {"correlation", {9, 259, 0}, {2048, 2048, 0}, describe, on_cpu};

} // namespace app
