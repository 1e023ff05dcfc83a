/* Matmul: a tiled matrix multiplication (matmul.cuh), with and without the rk_signer helpers. */
#include "apps/matmul.cuh"
#include "apps/reference.h"
#include "apps/workload.h"

#include <redundancy/signature.h>

#include <stdexcept>

namespace app
{

/* What the kernel would do if the helpers did not exist. */
struct ordinary_place {
    static __device__ unsigned column()
    {
        return (blockIdx.x * tiled::lanes) + threadIdx.x;
    }
    static __device__ void store(float4 *to, const float4 &value)
    {
        *to = value;
    }
};

__global__ void __launch_bounds__(tiled::lanes *tiled::warps, 2) matmul_kernel(tiled::problem p)
{
    ordinary_place place;
    tiled::multiply(place, p);
}

__global__ void __launch_bounds__(tiled::lanes *tiled::warps, 2)
    matmul_signed_kernel(rk_signer signer, tiled::problem p)
{
    tiled::multiply(signer, p);
    signer.sign();
}

namespace
{

/* A protected launch is of the kernel with the helpers. With `always_signed` a plain one is too, so
 * that `rk run` can protect it. */
class matmul_step final : public step
{
  public:
    matmul_step(shape size, array a, array b, array c, bool always_signed)
        : size(size), a(a), b(b), always_signed(always_signed)
    {
        grid = tiled::grid_for(size.rows, size.cols);
        block = dim3(tiled::lanes, tiled::warps);
        writes = {c};
    }

    void launch(const addresses &at, cudaStream_t stream) const override
    {
        if (always_signed)
            matmul_signed_kernel<<<grid, block, 0, stream>>>(RK_SIGNER, problem(at));
        else
            matmul_kernel<<<grid, block, 0, stream>>>(problem(at));
    }

    rk_status protect(const addresses &at, bool, const rk_options &options) const override
    {
        return RK_LAUNCH_EX(&options, matmul_signed_kernel, grid, block, RK_SIGNER, problem(at));
    }

    rk_status record(const addresses &at, bool, rk_region *region) const override
    {
        return RK_REGION_LAUNCH(region, matmul_signed_kernel, grid, block, 0, RK_SIGNER,
                                problem(at));
    }

    void launch_ske(const addresses &, const rk_ske &, dim3, dim3) const override
    {
        throw std::logic_error("matmul has no form with the rk_ske helpers");
    }

  private:
    shape size;
    array a, b;
    bool always_signed;

    tiled::problem problem(const addresses &at) const
    {
        return {size.rows, size.cols, size.depth, at[a.index], at[b.index], at[writes[0].index]};
    }
};

template <bool Signed> void describe(shape size, workload &work)
{
    if (size.cols % tiled::quad || size.depth % tiled::quad)
        throw std::invalid_argument("its size must be a multiple of 4");
    const array a = work.add_random("a", static_cast<size_t>(size.rows) * size.depth);
    const array b = work.add_random("b", static_cast<size_t>(size.depth) * size.cols);
    const array c = work.add_random("c", size.area());
    work.launches.push_back(std::make_shared<matmul_step>(size, a, b, c, Signed));
}

int on_cpu(shape size, doubles &arrays)
{
    arrays["c"] = product(size, arrays.at("a"), arrays.at("b"));
    return size.depth;
}

constexpr shape small = {141, 260, 28}, standard = {2048, 2048, 2048};

} // namespace

const application matmul = {"matmul", small, standard, describe<true>, on_cpu};
const application matmul_unsigned = {"matmul", small, standard, describe<false>, on_cpu};

} // namespace app
