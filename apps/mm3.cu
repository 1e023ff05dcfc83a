/* 3mm: three products of square matrices, E = A B, F = C D and G = E F. */
#include "apps/kernel.h"
#include "apps/reference.h"

namespace app
{

/* A thread owns one element of the result. */
__device__ inline void multiply(point at, int n, const float *left, const float *right,
                                float *result)
{
    if (at.y < n && at.x < n)
        result[(at.y * n) + at.x] = dot(n, &left[at.y * n], 1, &right[at.x], n);
}

/* Three kernels, not one launched three times, so that each can have a policy of its own. */
__global__ void mm3_kernel1(int n, const float *a, const float *b, float *e)
{
    multiply(here(), n, a, b, e);
}

__global__ void mm3_kernel2(int n, const float *c, const float *d, float *f)
{
    multiply(here(), n, c, d, f);
}

__global__ void mm3_kernel3(int n, const float *e, const float *f, float *g)
{
    multiply(here(), n, e, f, g);
}

static void describe(shape size, workload &work)
{
    const auto matrix = [&](const char *name) { return work.add_random(name, size.area()); };
    const array a = matrix("a");
    const array b = matrix("b");
    const array c = matrix("c");
    const array d = matrix("d");
    const array e = matrix("e");
    const array f = matrix("f");
    const array g = matrix("g");
    const int n = size.rows;
    add_launch<multiply>(work, mm3_kernel1, per_element(n, n), {e}, n, a, b, e);
    add_launch<multiply>(work, mm3_kernel2, per_element(n, n), {f}, n, c, d, f);
    add_launch<multiply>(work, mm3_kernel3, per_element(n, n), {g}, n, e, f, g);
}

static int on_cpu(shape size, doubles &arrays)
{
    arrays.at("e") = product(size, arrays.at("a"), arrays.at("b"));
    arrays.at("f") = product(size, arrays.at("c"), arrays.at("d"));
    arrays.at("g") = product(size, arrays.at("e"), arrays.at("f"));
    return 2 * size.depth;
}

const application mm3 = {"3mm", {35, 35, 35}, {512, 512, 512}, describe, on_cpu};

} // namespace app
