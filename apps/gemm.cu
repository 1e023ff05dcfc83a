/* Gemm: C = alpha A B + beta C, where A is rows x depth and B is depth x cols. */
#include "apps/kernel.h"
#include "apps/reference.h"

namespace app
{

constexpr float gemm_alpha = 1.5F;
constexpr float gemm_beta = 0.75F; /* below 1, so that C stays finite when the launch is repeated */

/* A thread owns one element of c. The fmaf() leaves the compiler no choice of which product to
 * round, so both forms of the kernel give the same bits. */
__device__ inline void multiply_add(point at, shape size, float alpha, float beta, const float *a,
                                    const float *b, float *c)
{
    if (at.y >= size.rows || at.x >= size.cols)
        return;
    const float sum = dot(size.depth, &a[at.y * size.depth], 1, &b[at.x], size.cols);
    const int index = (at.y * size.cols) + at.x;
    c[index] = fmaf(alpha, sum, beta * c[index]);
}

__global__ void gemm_kernel(shape size, float alpha, float beta, const float *a, const float *b,
                            float *c)
{
    multiply_add(here(), size, alpha, beta, a, b, c);
}

static void describe(shape size, workload &work)
{
    const array a = work.add_random("a", static_cast<size_t>(size.rows) * size.depth);
    const array b = work.add_random("b", static_cast<size_t>(size.depth) * size.cols);
    const array c = work.add_random("c", size.area());
    add_launch<multiply_add>(work, gemm_kernel, per_element(size.rows, size.cols), {c}, size,
                             gemm_alpha, gemm_beta, a, b, c);
}

static int on_cpu(shape size, doubles &arrays)
{
    const std::vector<double> ab = product(size, arrays.at("a"), arrays.at("b"));
    std::vector<double> &c = arrays.at("c");
    for (size_t i = 0; i < c.size(); i++)
        c[i] = (gemm_alpha * ab[i]) + (gemm_beta * c[i]);
    return size.depth + 2;
}

const application gemm = {"gemm", {45, 37, 29}, {512, 512, 512}, describe, on_cpu};

} // namespace app
