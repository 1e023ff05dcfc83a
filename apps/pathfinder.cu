/* PathFinder: the cost of the cheapest way down a wall to each cell of its last row. A step goes to
 * the cell below, or to one beside that.
 *
 * A launch descends up to 20 rows. So that blocks need not wait for each other, each also works out
 * the 20 columns on either side of its own, one fewer with every row. Costs are small whole
 * numbers, which floats hold exactly. */
#include "apps/kernel.h"
#include "apps/reference.h"

#include <algorithm>
#include <cmath>

namespace app
{

constexpr int strip = 256, halo = 20, owned = strip - (2 * halo);

/* A thread owns one column of its block's strip. */
__global__ void pathfinder_kernel(int cols, int first_row, int rows, const float *wall,
                                  const float *above, float *below)
{
    __shared__ float costs[2][strip];
    const int me = static_cast<int>(threadIdx.x);
    const int col = (static_cast<int>(blockIdx.x) * owned) - halo + me;
    const bool on_wall = col >= 0 && col < cols;
    float cost = on_wall ? above[col] : INFINITY;
    for (int row = 0; row < rows; row++) {
        float *last = costs[row % 2];
        last[me] = cost;
        __syncthreads(); /* the last row is all written, and the one before it all read */
        if (on_wall && me > row && me < strip - 1 - row)
            cost = wall[((first_row + row) * cols) + col] +
                   fminf(cost, fminf(last[me - 1], last[me + 1]));
    }
    if (on_wall && me >= halo && me < halo + owned)
        below[col] = cost;
}

static void describe(shape size, workload &work)
{
    std::vector<float> cells(size.area());
    for (float &cell : cells)
        cell = std::floor(5 * (work.draw() + 1));
    const array costs[] = {work.add("even", {cells.begin(), cells.begin() + size.cols}),
                           work.add_random("odd", size.cols)};
    const array wall = work.add("wall", std::move(cells));
    for (int first = 1, turn = 0; first < size.rows; first += halo, turn ^= 1)
        add_launch(work, pathfinder_kernel, {dim3((size.cols + owned - 1) / owned), dim3(strip)},
                   {costs[turn ^ 1]}, size.cols, first, std::min(halo, size.rows - first), wall,
                   costs[turn], costs[turn ^ 1]);
}

static int on_cpu(shape size, doubles &arrays)
{
    const std::vector<double> &wall = arrays.at("wall");
    std::vector<double> now = arrays.at("even");
    std::vector<double> next(now.size());
    for (int row = 1; row < size.rows; row++) {
        for (int col = 0; col < size.cols; col++)
            next[col] =
                wall[(row * size.cols) + col] + std::min({now[std::max(col - 1, 0)], now[col],
                                                          now[std::min(col + 1, size.cols - 1)]});
        now.swap(next);
        arrays[(row - 1) / halo % 2 ? "even" : "odd"] = now;
    }
    return 1; /* nothing is rounded */
}

const application pathfinder = {"pathfinder", {26, 500, 0}, {100, 100000, 0}, describe, on_cpu};

} // namespace app
