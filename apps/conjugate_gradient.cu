/* Conjugate gradient: `depth` iterations towards A x = b on a grid, where A has a diagonal of its
 * own and -1 for each of a cell's four neighbours. The scalars stay on the device, and sums are
 * taken in a fixed order, so a run is reproducible. A thread owns one cell, except in the sums. */
#include "apps/doubles.h"

#include <numeric>

namespace app
{

constexpr int sum_threads = 256;

template <class T> __global__ void cg_start(int count, const T *b, T *x, T *r, T *p)
{
    const int i = here().x;
    if (i >= count)
        return;
    x[i] = 0;
    r[i] = p[i] = b[i];
}

template <class T>
__global__ void cg_apply(int rows, int cols, const T *diagonal, const T *p, T *ap)
{
    const point at = here();
    if (at.y >= rows || at.x >= cols)
        return;
    const int i = (at.y * cols) + at.x;
    ap[i] = (diagonal[i] * p[i]) - (at.x > 0 ? p[i - 1] : 0) - (at.x < cols - 1 ? p[i + 1] : 0) -
            (at.y > 0 ? p[i - cols] : 0) - (at.y < rows - 1 ? p[i + cols] : 0);
}

/* Leaves in sums[block] the sum of term(i) over the block's share of the indices. */
template <class T, class Term> __device__ void sum_by_block(int count, T *sums, Term term)
{
    __shared__ T partial[sum_threads];
    T sum = 0;
    for (int i = here().x; i < count; i += static_cast<int>(gridDim.x) * sum_threads)
        sum += term(i);
    partial[threadIdx.x] = sum;
    for (unsigned half = sum_threads / 2; half > 0; half /= 2) {
        __syncthreads(); /* The round before has ended. */
        if (threadIdx.x < half)
            partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    if (threadIdx.x == 0)
        sums[blockIdx.x] = partial[0];
}

template <class T> __global__ void cg_products(int count, const T *a, const T *b, T *sums)
{
    sum_by_block(count, sums, [=](int i) { return a[i] * b[i]; });
}

template <class T> __global__ void cg_total(int count, const T *sums, T *total)
{
    sum_by_block(count, total, [=](int i) { return sums[i]; });
}

template <class T>
__global__ void cg_advance(int count, const T *rr, const T *pap, const T *p, const T *ap, T *x,
                           T *r)
{
    const int i = here().x;
    if (i >= count)
        return;
    const T alpha = *rr / *pap;
    x[i] += alpha * p[i];
    r[i] -= alpha * ap[i];
}

template <class T>
__global__ void cg_turn(int count, const T *rr_before, const T *rr, const T *r, T *p)
{
    const int i = here().x;
    if (i < count)
        p[i] = r[i] + (*rr / *rr_before * p[i]);
}

static void describe(shape size, double_instance &work)
{
    const auto count = static_cast<int>(size.area());
    const launch_shape cells = per_item(count);
    const int blocks = (count + (8 * sum_threads) - 1) / (8 * sum_threads);
    const double scale = work.draw(1, 1000);
    const double *b = work.add_input("b", count, -scale, scale);
    const double *diagonal = work.add_input("diagonal", count, 4.1, 5);
    double *x = work.add_result("x", count);
    double *r = work.add_scratch(count);
    double *p = work.add_scratch(count);
    double *ap = work.add_scratch(count);
    double *sums = work.add_scratch(blocks);
    double *pap = work.add_scratch(1);
    double *const rr[] = {work.add_scratch(1), work.add_scratch(1)};
    const auto dot = [&](const double *left, const double *right, double *total) {
        work.add_launch(cg_products<double>, cg_products<float>, {dim3(blocks), dim3(sum_threads)},
                        RK_WRITE_ONLY, count, left, right, sums);
        work.add_launch(cg_total<double>, cg_total<float>, {dim3(1), dim3(sum_threads)},
                        RK_WRITE_ONLY, blocks, sums, total);
    };

    work.add_launch(cg_start<double>, cg_start<float>, cells, RK_WRITE_ONLY, count, b, x, r, p);
    dot(r, r, rr[0]);
    for (int round = 0; round < size.depth; round++) {
        double *before = rr[round % 2];
        double *after = rr[1 - (round % 2)];
        work.add_launch(cg_apply<double>, cg_apply<float>, per_element(size.rows, size.cols),
                        RK_WRITE_ONLY, size.rows, size.cols, diagonal, p, ap);
        dot(p, ap, pap);
        work.add_launch(cg_advance<double>, cg_advance<float>, cells, RK_INOUT, count, before, pap,
                        p, ap, x, r);
        dot(r, r, after);
        work.add_launch(cg_turn<double>, cg_turn<float>, cells, RK_INOUT, count, before, after, r,
                        p);
    }
}

static void on_cpu(shape size, doubles &arrays)
{
    const std::vector<double> &diagonal = arrays.at("diagonal");
    std::vector<double> r = arrays.at("b"), p = r, ap(r.size()), x(r.size());
    const auto dot = [](const std::vector<double> &a, const std::vector<double> &b) {
        return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
    };
    const auto cell = [&](int row, int col) {
        const bool inside = row >= 0 && row < size.rows && col >= 0 && col < size.cols;
        return inside ? p[(row * size.cols) + col] : 0;
    };
    for (int round = 0; round < size.depth; round++) {
        for (int row = 0, i = 0; row < size.rows; row++)
            for (int col = 0; col < size.cols; col++, i++)
                ap[i] = (diagonal[i] * p[i]) - cell(row, col - 1) - cell(row, col + 1) -
                        cell(row - 1, col) - cell(row + 1, col);
        const double before = dot(r, r);
        const double alpha = before / dot(p, ap);
        for (size_t i = 0; i < r.size(); i++) {
            x[i] += alpha * p[i];
            r[i] -= alpha * ap[i];
        }
        const double beta = dot(r, r) / before;
        for (size_t i = 0; i < r.size(); i++)
            p[i] = r[i] + (beta * p[i]);
    }
    arrays["x"] = x;
}

const double_application conjugate_gradient = {
    "conjugate gradient", {19, 37, 4}, {1024, 1024, 12}, describe, on_cpu};

} // namespace app
