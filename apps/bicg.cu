/* Bicg: the two products in a step of the biconjugate gradient method, s = A' r and q = A p. */
#include "apps/kernel.h"
#include "apps/reference.h"

#include <algorithm>

namespace app
{

/* A thread owns one element of s, and reads a column of a. */
__device__ inline void times_transpose(point at, int rows, int cols, const float *a, const float *r,
                                       float *s)
{
    if (at.x < cols)
        s[at.x] = dot(rows, &a[at.x], cols, r, 1);
}

/* A thread owns one element of q, and reads a row of a. */
__device__ inline void times_matrix(point at, int rows, int cols, const float *a, const float *p,
                                    float *q)
{
    if (at.x < rows)
        q[at.x] = dot(cols, &a[at.x * cols], 1, p, 1);
}

__global__ void bicg_kernel1(int rows, int cols, const float *a, const float *r, float *s)
{
    times_transpose(here(), rows, cols, a, r, s);
}

__global__ void bicg_kernel2(int rows, int cols, const float *a, const float *p, float *q)
{
    times_matrix(here(), rows, cols, a, p, q);
}

static void describe(shape size, workload &work)
{
    const array a = work.add_random("a", size.area());
    const array r = work.add_random("r", size.rows);
    const array p = work.add_random("p", size.cols);
    const array s = work.add_random("s", size.cols);
    const array q = work.add_random("q", size.rows);
    add_launch<times_transpose>(work, bicg_kernel1, per_item(size.cols), {s}, size.rows, size.cols,
                                a, r, s);
    add_launch<times_matrix>(work, bicg_kernel2, per_item(size.rows), {q}, size.rows, size.cols, a,
                             p, q);
}

static int on_cpu(shape size, doubles &arrays)
{
    arrays.at("s") = product({1, size.cols, size.rows}, arrays.at("r"), arrays.at("a"));
    arrays.at("q") = product({size.rows, 1, size.cols}, arrays.at("a"), arrays.at("p"));
    return std::max(size.rows, size.cols);
}

const application bicg = {"bicg", {263, 259, 0}, {4096, 4096, 0}, describe, on_cpu};

} // namespace app
