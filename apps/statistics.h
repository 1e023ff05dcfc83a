/* What Correlation and Covariance share. Each row of their data is an observation, and each column
 * a variable. */
#ifndef APPS_STATISTICS_H
#define APPS_STATISTICS_H

#include "apps/kernel.h"
#include "apps/reference.h"

namespace app
{

/* A thread owns the mean of one column. */
__device__ inline void column_mean(point at, int rows, int cols, const float *data, float *mean)
{
    if (at.x >= cols)
        return;
    float sum = 0;
    for (int i = 0; i < rows; i++)
        sum += data[(i * cols) + at.x];
    mean[at.x] = sum / static_cast<float>(rows);
}

/* result = data' data / divisor. Thread j owns row j from the diagonal on, and its mirror image. */
__device__ inline void column_products(point at, int rows, int cols, float divisor,
                                       const float *data, float *result)
{
    for (int other = at.x; other < cols; other++) {
        const float value = dot(rows, &data[at.x], cols, &data[other], cols) / divisor;
        result[(at.x * cols) + other] = value;
        result[(other * cols) + at.x] = value;
    }
}

/* Each variable has its own mean, its own noise and its own share of one common factor, so that
 * the correlations lie all over (-1, 1). */
inline array add_observations(shape size, workload &work)
{
    std::vector<float> factor(size.rows);
    for (float &value : factor)
        value = work.draw();
    std::vector<float> data(size.area());
    for (int j = 0; j < size.cols; j++) {
        const float mean = work.draw();
        const float share = 2 * work.draw();
        for (int i = 0; i < size.rows; i++)
            data[(i * size.cols) + j] = mean + (share * factor[i]) + work.draw();
    }
    return work.add("data", std::move(data));
}

/* Subtract each column's mean, and return the means. */
inline std::vector<double> centre_on_cpu(shape size, std::vector<double> &data)
{
    const std::vector<double> weights(size.rows, 1.0 / size.rows);
    std::vector<double> mean = product({1, size.cols, size.rows}, weights, data);
    for (size_t i = 0; i < data.size(); i++)
        data[i] -= mean[i % size.cols];
    return mean;
}

inline std::vector<double> column_products_on_cpu(shape size, double divisor,
                                                  const std::vector<double> &data)
{
    std::vector<double> transposed = transpose(size.rows, size.cols, data);
    for (double &value : transposed)
        value /= divisor;
    return product({size.cols, size.cols, size.rows}, transposed, data);
}

} // namespace app

#endif
