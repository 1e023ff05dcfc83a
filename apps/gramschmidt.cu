/* Gramschmidt: A = Q R by the modified Gram-Schmidt process. For each column k in turn, three
 * launches find its length, scale it into Q, and remove its direction from the later columns. */
#include "apps/kernel.h"
#include "apps/reference.h"

#include <cmath>
#include <numeric>

namespace app
{

/* One thread does it all. */
__device__ inline void column_length(point at, int rows, int cols, int k, const float *a, float *r)
{
    if (at.x == 0)
        r[(k * cols) + k] = sqrtf(dot(rows, &a[k], cols, &a[k], cols));
}

/* A thread owns one element of column k of q. */
__device__ inline void normalise(point at, int rows, int cols, int k, const float *a,
                                 const float *r, float *q)
{
    if (at.x < rows)
        q[(at.x * cols) + k] = a[(at.x * cols) + k] / r[(k * cols) + k];
}

/* A thread owns one later column of a, and its element in row k of r. */
__device__ inline void project_out(point at, int rows, int cols, int k, const float *q, float *r,
                                   float *a)
{
    if (at.x <= k || at.x >= cols)
        return;
    const float along = dot(rows, &q[k], cols, &a[at.x], cols);
    r[(k * cols) + at.x] = along;
    for (int i = 0; i < rows; i++)
        a[(i * cols) + at.x] -= along * q[(i * cols) + k];
}

__global__ void gramschmidt_kernel1(int rows, int cols, int k, const float *a, float *r)
{
    column_length(here(), rows, cols, k, a, r);
}

__global__ void gramschmidt_kernel2(int rows, int cols, int k, const float *a, const float *r,
                                    float *q)
{
    normalise(here(), rows, cols, k, a, r, q);
}

__global__ void gramschmidt_kernel3(int rows, int cols, int k, const float *q, float *r, float *a)
{
    project_out(here(), rows, cols, k, q, r, a);
}

static void describe(shape size, workload &work)
{
    const int rows = size.rows;
    const int cols = size.cols;
    const array a = work.add_random("a", size.area());
    const array q = work.add_random("q", size.area());
    const array r = work.add("r", std::vector<float>(static_cast<size_t>(cols) * cols));

    /* The random matrix has a norm of about 1.15 sqrt(rows) at most. A larger diagonal keeps the
     * condition number under 4, so that rounding errors are not amplified. */
    for (int k = 0; k < cols; k++)
        work.arrays[a.index].initial[(k * cols) + k] += 2 * std::sqrt(static_cast<float>(rows));

    for (int k = 0; k < cols; k++) {
        add_launch<column_length>(work, gramschmidt_kernel1, per_item(1), {r}, rows, cols, k, a, r);
        add_launch<normalise>(work, gramschmidt_kernel2, per_item(rows), {q}, rows, cols, k, a, r,
                              q);
        add_launch<project_out>(work, gramschmidt_kernel3, per_item(cols), {r, a}, rows, cols, k, q,
                                r, a);
    }
}

/* Works on transposes, in which a column is contiguous. */
static int on_cpu(shape size, doubles &arrays)
{
    const size_t rows = size.rows;
    std::vector<double> a = transpose(size.rows, size.cols, arrays.at("a"));
    std::vector<double> q(a.size());
    std::vector<double> &r = arrays.at("r");
    for (int k = 0; k < size.cols; k++) {
        const double *pivot = &a[k * rows];
        double *unit = &q[k * rows];
        const double length = std::sqrt(std::inner_product(pivot, pivot + rows, pivot, 0.0));
        r[(k * size.cols) + k] = length;
        for (size_t i = 0; i < rows; i++)
            unit[i] = pivot[i] / length;
        parallel_for(k + 1, size.cols, 2 * rows, [&](int j) {
            double *later = &a[j * rows];
            const double along = std::inner_product(unit, unit + rows, later, 0.0);
            r[(k * size.cols) + j] = along;
            for (size_t i = 0; i < rows; i++)
                later[i] -= along * unit[i];
        });
    }
    arrays.at("a") = transpose(size.cols, size.rows, a);
    arrays.at("q") = transpose(size.cols, size.rows, q);
    return size.rows + size.cols; /* a column's updates, then a sum along it */
}

const application gramschmidt = {"gramschmidt", {261, 7, 0}, {2048, 2048, 0}, describe, on_cpu};

} // namespace app
