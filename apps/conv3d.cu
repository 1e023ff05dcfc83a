/* 3DConv: a convolution over a volume of `depth` planes, one launch for each inner plane. b gets a
 * weighted sum of 15 elements of a: the one in the same place, the six across its faces and the
 * eight across its corners. The surface of b stays as it was. */
#include "apps/kernel.h"
#include "apps/reference.h"

namespace app
{

/* Zero for the twelve neighbours across an edge. The others all differ, and are exact. */
__host__ __device__ constexpr float conv3d_weight(int behind, int down, int right)
{
    if ((behind * behind) + (down * down) + (right * right) == 2)
        return 0;
    return (static_cast<float>((18 * behind) + (6 * down) + (2 * right)) + 1) / 64;
}

/* A thread owns one element of the plane. */
__device__ inline void convolve_3d(point at, int rows, int cols, int plane, const float *a,
                                   float *b)
{
    if (at.y < 1 || at.y >= rows - 1 || at.x < 1 || at.x >= cols - 1)
        return;
    const int centre = (((plane * rows) + at.y) * cols) + at.x;
    float sum = 0;
#pragma unroll
    for (int n = 0; n < 27; n++) {
        const int behind = (n / 9) - 1;
        const int down = (n / 3 % 3) - 1;
        const int right = (n % 3) - 1;
        const float weight = conv3d_weight(behind, down, right);
        if (weight != 0)
            sum += weight * a[centre + (((behind * rows) + down) * cols) + right];
    }
    b[centre] = sum;
}

__global__ void conv3d_kernel(int rows, int cols, int plane, const float *a, float *b)
{
    convolve_3d(here(), rows, cols, plane, a, b);
}

static void describe(shape size, workload &work)
{
    const array a = work.add_random("a", size.area() * size.depth);
    const array b = work.add_random("b", size.area() * size.depth);
    for (int plane = 1; plane < size.depth - 1; plane++)
        add_launch<convolve_3d>(work, conv3d_kernel, per_element(size.rows, size.cols), {b},
                                size.rows, size.cols, plane, a, b);
}

static int on_cpu(shape size, doubles &arrays)
{
    const std::vector<double> &a = arrays.at("a");
    std::vector<double> &b = arrays.at("b");
    const auto index = [size](int p, int i, int j) {
        return (((p * size.rows) + i) * size.cols) + j;
    };
    const auto around = [&](int p, int i, int j) {
        double sum = 0;
        for (int behind = -1; behind <= 1; behind++)
            for (int down = -1; down <= 1; down++)
                for (int right = -1; right <= 1; right++)
                    sum += conv3d_weight(behind, down, right) *
                           a[index(p + behind, i + down, j + right)];
        return sum;
    };
    parallel_for(1, size.depth - 1, size.area(), [&](int p) {
        for (int i = 1; i < size.rows - 1; i++)
            for (int j = 1; j < size.cols - 1; j++)
                b[index(p, i, j)] = around(p, i, j);
    });
    return 15;
}

const application conv3d = {"3dconv", {13, 37, 7}, {256, 256, 256}, describe, on_cpu};

} // namespace app
