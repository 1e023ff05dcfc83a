/* Gaussian: forward elimination of A x = b, without pivoting. For each column t in turn, one launch
 * finds the multipliers of the rows below the pivot, and a second subtracts the pivot's row.
 *
 * Both grids always cover the whole matrix, so more and more of their threads have nothing to do.
 */
#include "apps/kernel.h"
#include "apps/reference.h"

#include <algorithm>
#include <cmath>

namespace app
{

constexpr int column_threads = 512, tile = 16;
constexpr int band = 2; /* diagonals on either side of the main one */

/* A thread owns the multiplier of one row below the pivot. */
__device__ inline void find_multiplier(point at, int n, int t, const float *a, float *m)
{
    if (at.x >= n - 1 - t)
        return;
    const int row = t + 1 + at.x;
    m[(row * n) + t] = a[(row * n) + t] / a[(t * n) + t];
}

/* A thread owns one element below the pivot's row, and in the pivot's column that row's b too.
 * x counts rows, as in the benchmark that Yang et al. measured. */
__device__ inline void subtract_row(point at, int n, int t, const float *m, float *a, float *b)
{
    if (at.x >= n - 1 - t || at.y >= n - t)
        return;
    const int row = t + 1 + at.x;
    const int col = t + at.y;
    const float multiplier = m[(row * n) + t];
    a[(row * n) + col] = fmaf(-multiplier, a[(t * n) + col], a[(row * n) + col]);
    if (at.y == 0)
        b[row] = fmaf(-multiplier, b[t], b[row]);
}

__global__ void gaussian_kernel1(int n, int t, const float *a, float *m)
{
    find_multiplier(here(), n, t, a, m);
}

__global__ void gaussian_kernel2(int n, int t, const float *m, float *a, float *b)
{
    subtract_row(here(), n, t, m, a, b);
}

static void describe(shape size, workload &work)
{
    const int n = size.rows;
    const array a = work.add_random("a", size.area());
    const array b = work.add_random("b", n);
    const array m = work.add("m", std::vector<float>(size.area()));

    /* A diagonal of twice the random part's norm, or nearly, makes pivoting needless. */
    for (int k = 0; k < n; k++)
        work.arrays[a.index].initial[(k * n) + k] += 2 * std::sqrt(static_cast<float>(n));

    const launch_shape column = {dim3((n + column_threads - 1) / column_threads),
                                 dim3(column_threads)};
    const unsigned tiles = (n + tile - 1) / tile;
    const launch_shape matrix = {dim3(tiles, tiles), dim3(tile, tile)};
    for (int t = 0; t < n - 1; t++) {
        add_launch<find_multiplier>(work, gaussian_kernel1, column, {m}, n, t, a, m);
        add_launch<subtract_row>(work, gaussian_kernel2, matrix, {a, b}, n, t, m, a, b);
    }
}

/* As a discretised equation gives it: each unknown meets only a few of its neighbours. */
static void describe_band(shape size, workload &work)
{
    describe(size, work);
    std::vector<float> &a = work.arrays.front().initial;
    for (int row = 0; row < size.rows; row++)
        for (int col = 0; col < size.rows; col++)
            if (std::abs(row - col) > band)
                a[(row * size.rows) + col] = 0;
}

static int on_cpu(shape size, doubles &arrays)
{
    const size_t n = size.rows;
    std::vector<double> &a = arrays.at("a");
    std::vector<double> &b = arrays.at("b");
    std::vector<double> &m = arrays.at("m");
    for (int t = 0; t < size.rows - 1; t++) {
        const double *pivot = &a[t * n];
        parallel_for(t + 1, size.rows, n - t, [&](int row) {
            double *below = &a[row * n];
            const double multiplier = m[(row * n) + t] = below[t] / pivot[t];
            for (size_t col = t; col < n; col++)
                below[col] -= multiplier * pivot[col];
            b[row] -= multiplier * b[t];
        });
    }
    return size.rows + 1; /* an element's updates, then a division */
}

const application gaussian = {"gaussian", {20, 20, 0}, {2048, 2048, 0}, describe, on_cpu};
const application gaussian_band = {"gaussian-band", gaussian.small, gaussian.standard,
                                   describe_band, on_cpu};

} // namespace app
