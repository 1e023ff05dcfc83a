/* C = A B in tiles of shared memory, where A is rows x depth and B is depth x cols. Rows are
 * packed, and cols and depth are multiples of four.
 *
 * A block of 32 x 8 threads makes 128 x 128 elements. A thread owns four neighbouring columns in
 * 16 rows, and all lanes of a warp have the same rows. Each lane fetches its own columns of B, so
 * it does not matter which columns share a block: that is what the rk_signer helpers ask for. */
#ifndef APPS_MATMUL_CUH
#define APPS_MATMUL_CUH

#include <cuda_runtime.h>

namespace tiled
{

constexpr int lanes = 32, warps = 8;
constexpr int quad = 4;
constexpr int thread_rows = 16, tile_rows = warps * thread_rows;
constexpr int tile_depth = 8;

struct problem {
    int rows, cols, depth;
    const float *a, *b;
    float *c;
};

inline dim3 grid_for(int rows, int cols)
{
    return {static_cast<unsigned>((cols + (lanes * quad) - 1) / (lanes * quad)),
            static_cast<unsigned>((rows + tile_rows - 1) / tile_rows)};
}

/* Four elements from (row, col) on, or zeros outside the matrix. */
__device__ inline float4 fetch(const float *matrix, int rows, int cols, int row, int col)
{
    if (row >= rows || col >= cols)
        return {};
    return __ldg(
        reinterpret_cast<const float4 *>(&matrix[(static_cast<size_t>(row) * cols) + col]));
}

/* One step along the depth. A is transposed, so that a thread's rows lie together. */
struct tile {
    alignas(float4) float a[tile_depth][tile_rows];
    float4 b[tile_depth][lanes];
};

__device__ inline void add_scaled(float4 &sum, float a, const float4 &b)
{
    sum = {fmaf(a, b.x, sum.x), fmaf(a, b.y, sum.y), fmaf(a, b.z, sum.z), fmaf(a, b.w, sum.w)};
}

__device__ inline void accumulate(const tile &from, float4 (&sums)[thread_rows])
{
#pragma unroll
    for (int k = 0; k < tile_depth; k++) {
        const float4 b = from.b[k][threadIdx.x];
        const auto *column =
            reinterpret_cast<const float4 *>(&from.a[k][threadIdx.y * thread_rows]);
#pragma unroll
        for (int row = 0; row < thread_rows; row += quad) {
            const float4 a = column[row / quad];
            add_scaled(sums[row], a.x, b);
            add_scaled(sums[row + 1], a.y, b);
            add_scaled(sums[row + 2], a.z, b);
            add_scaled(sums[row + 3], a.w, b);
        }
    }
}

/* `place` has the column() and store() of an rk_signer. */
template <class Place> __device__ inline void multiply(Place &place, const problem &p)
{
    __shared__ tile tiles[2];
    const int col = static_cast<int>(place.column()) * quad;
    const int top = static_cast<int>(blockIdx.y) * tile_rows;
    const int warp = static_cast<int>(threadIdx.y);
    const int thread = (warp * lanes) + static_cast<int>(threadIdx.x);
    const int a_row = thread % tile_rows;
    const int a_depth = thread / tile_rows * quad;

    float4 sums[thread_rows] = {};
    float4 a = fetch(p.a, p.rows, p.depth, top + a_row, a_depth);
    float4 b = fetch(p.b, p.depth, p.cols, warp, col);
    for (int k = 0; k < p.depth; k += tile_depth) {
        tile &now = tiles[k / tile_depth % 2];
        now.a[a_depth][a_row] = a.x;
        now.a[a_depth + 1][a_row] = a.y;
        now.a[a_depth + 2][a_row] = a.z;
        now.a[a_depth + 3][a_row] = a.w;
        now.b[warp][threadIdx.x] = b;
        __syncthreads(); /* This tile is whole, and nobody still reads the other. */
        a = fetch(p.a, p.rows, p.depth, top + a_row, k + tile_depth + a_depth);
        b = fetch(p.b, p.depth, p.cols, k + tile_depth + warp, col);
        accumulate(now, sums);
    }

#pragma unroll
    for (int i = 0; i < thread_rows; i++) {
        const int row = top + (warp * thread_rows) + i;
        if (row < p.rows && col < p.cols)
            place.store(reinterpret_cast<float4 *>(&p.c[(static_cast<size_t>(row) * p.cols) + col]),
                        sums[i]);
    }
}

} // namespace tiled

#endif
