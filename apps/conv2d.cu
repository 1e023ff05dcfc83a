/* 2DConv: a 3x3 convolution. b[i][j] is a weighted sum of the nine elements around a[i][j]; the
 * border of b, where some of them are missing, stays as it was. */
#include "apps/kernel.h"
#include "apps/reference.h"

namespace app
{

/* All nine differ, so that a misplaced neighbour shows. Sixteenths are exact in either precision.
 */
__host__ __device__ constexpr float conv2d_weight(int down, int right)
{
    return (static_cast<float>((6 * down) + (2 * right)) + 1) / 16;
}

__host__ __device__ inline bool conv2d_inside(int i, int j, int rows, int cols)
{
    return i > 0 && i < rows - 1 && j > 0 && j < cols - 1;
}

/* A thread owns one element of b. */
__device__ inline void convolve_2d(point at, int rows, int cols, const float *a, float *b)
{
    if (!conv2d_inside(at.y, at.x, rows, cols))
        return;
    float sum = 0;
    for (int down = -1; down <= 1; down++)
        for (int right = -1; right <= 1; right++)
            sum += conv2d_weight(down, right) * a[((at.y + down) * cols) + at.x + right];
    b[(at.y * cols) + at.x] = sum;
}

/* The same, but the border becomes zero. */
__device__ inline void convolve_2d_all(point at, int rows, int cols, const float *a, float *b)
{
    if (conv2d_inside(at.y, at.x, rows, cols))
        convolve_2d(at, rows, cols, a, b);
    else if (at.y < rows && at.x < cols)
        b[(at.y * cols) + at.x] = 0;
}

__global__ void conv2d_kernel(int rows, int cols, const float *a, float *b)
{
    convolve_2d(here(), rows, cols, a, b);
}

__global__ void conv2d_border_kernel(int rows, int cols, const float *a, float *b)
{
    convolve_2d_all(here(), rows, cols, a, b);
}

template <bool Border> static void describe(shape size, workload &work)
{
    const array a = work.add_random("a", size.area());
    const array b = work.add_random("b", size.area());
    const launch_shape threads = per_element(size.rows, size.cols);
    if (Border)
        add_launch<convolve_2d_all>(work, conv2d_border_kernel, threads, {b}, size.rows, size.cols,
                                    a, b);
    else
        add_launch<convolve_2d>(work, conv2d_kernel, threads, {b}, size.rows, size.cols, a, b);
}

template <bool Border> static int on_cpu(shape size, doubles &arrays)
{
    const std::vector<double> &a = arrays.at("a");
    std::vector<double> &b = arrays.at("b");
    if (Border)
        b.assign(b.size(), 0);
    parallel_for(1, size.rows - 1, size.cols, [&](int i) {
        for (int j = 1; j < size.cols - 1; j++) {
            double sum = 0;
            for (int row = i - 1; row <= i + 1; row++)
                for (int col = j - 1; col <= j + 1; col++)
                    sum += conv2d_weight(row - i, col - j) * a[(row * size.cols) + col];
            b[(i * size.cols) + j] = sum;
        }
    });
    return 9;
}

const application conv2d = {"2dconv", {43, 71, 0}, {4096, 4096, 0}, describe<false>, on_cpu<false>};
const application conv2d_with_border = {
    "2dconv-border", {43, 71, 0}, {4096, 4096, 0}, describe<true>, on_cpu<true>};

} // namespace app
