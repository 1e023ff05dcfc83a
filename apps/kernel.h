/* How an application's kernel is written once and launched in every way.
 *
 * Its body is a __device__ function of the thread's place in the grid. An ordinary __global__
 * function calls the body with here(); with_ske() calls the same body through the rk_ske helpers.
 */
#ifndef APPS_KERNEL_H
#define APPS_KERNEL_H

#include "apps/workload.h"

#include <tuple>

namespace app
{

/* A thread's index in the whole grid. */
struct point {
    int x, y;
};

__device__ inline point here()
{
    return {static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x),
            static_cast<int>((blockIdx.y * blockDim.y) + threadIdx.y)};
}

/* The sum of `count` products, taken in order by one thread. */
__device__ inline float dot(int count, const float *a, int a_stride, const float *b, int b_stride)
{
    float sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i * a_stride] * b[i * b_stride];
    return sum;
}

/* Every pointer goes through out(): in a region, what one launch reads an earlier one wrote. */
template <class T> __device__ T in_replica(const rk_ske &ske, T argument)
{
    if constexpr (std::is_pointer_v<T>)
        return ske.out(argument);
    else
        return argument;
}

template <auto Body, class... Param> __global__ void with_ske(rk_ske ske, Param... arguments)
{
    Body(point{ske.global<RK_X>(), ske.global<RK_Y>()}, in_replica(ske, arguments)...);
}

struct launch_shape {
    dim3 grid, block;
};

/* The thesis's two shapes: a thread for each of `count` items, or for each element of a matrix. */
inline launch_shape per_item(int count)
{
    return {dim3((count + 255) / 256), dim3(256)};
}

inline launch_shape per_element(int rows, int cols)
{
    return {dim3((cols + 31) / 32, (rows + 7) / 8), dim3(32, 8)};
}

/* A step whose kernel has the parameters Param. A pointer is kept as the handle of its array. */
template <class... Param> class typed_step final : public step
{
  public:
    template <class T> using kept = std::conditional_t<std::is_pointer_v<T>, array, T>;
    using ordinary_kernel = void (*)(Param...);
    using ske_kernel = void (*)(rk_ske, Param...);

    typed_step(ordinary_kernel ordinary, ske_kernel helped, kept<Param>... arguments)
        : ordinary(ordinary), helped(helped), arguments(arguments...)
    {
    }

    void launch(const addresses &at, cudaStream_t stream) const override
    {
        call(at, [&](Param... values) { ordinary<<<grid, block, 0, stream>>>(values...); });
    }

    void launch_ske(const addresses &at, const rk_ske &ske, dim3 wide_grid,
                    dim3 wide_block) const override
    {
        call(at, [&](Param... values) { helped<<<wide_grid, wide_block>>>(ske, values...); });
    }

    rk_status protect(const addresses &at, bool ske, const rk_options &options) const override
    {
        return call(at, [&](Param... values) {
            return ske && helped ? RK_LAUNCH_EX(&options, helped, grid, block, RK_SKE, values...)
                                 : RK_LAUNCH_EX(&options, ordinary, grid, block, values...);
        });
    }

    rk_status record(const addresses &at, bool ske, rk_region *region) const override
    {
        return call(at, [&](Param... values) {
            return ske && helped
                       ? RK_REGION_LAUNCH(region, helped, grid, block, 0, RK_SKE, values...)
                       : RK_REGION_LAUNCH(region, ordinary, grid, block, 0, values...);
        });
    }

  private:
    ordinary_kernel ordinary;
    ske_kernel helped;
    std::tuple<kept<Param>...> arguments;

    template <class T> static auto resolve(const addresses &at, T argument)
    {
        if constexpr (std::is_same_v<T, array>)
            return at[argument.index];
        else
            return argument;
    }

    template <class Launch> auto call(const addresses &at, const Launch &start) const
    {
        return std::apply([&](auto... each) { return start(resolve(at, each)...); }, arguments);
    }
};

inline void add_step(workload &work, std::shared_ptr<step> launch, launch_shape threads,
                     std::initializer_list<array> writes)
{
    launch->grid = threads.grid;
    launch->block = threads.block;
    launch->writes = writes;
    work.launches.push_back(std::move(launch));
}

/* Append kernel<<<shape>>>(arguments...), which changes only the arrays `writes`. It has no form
 * with the helpers, so the library rewrites it under the SKE schemes. */
template <class... Param, class... Argument>
void add_launch(workload &work, void (*kernel)(Param...), launch_shape threads,
                std::initializer_list<array> writes, Argument... arguments)
{
    add_step(work, std::make_shared<typed_step<Param...>>(kernel, nullptr, arguments...), threads,
             writes);
}

/* The same for a kernel that calls Body. */
template <auto Body, class... Param, class... Argument>
void add_launch(workload &work, void (*kernel)(Param...), launch_shape threads,
                std::initializer_list<array> writes, Argument... arguments)
{
    add_step(work,
             std::make_shared<typed_step<Param...>>(kernel, with_ske<Body, Param...>, arguments...),
             threads, writes);
}

} // namespace app

#endif
