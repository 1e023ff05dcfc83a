/* The tolerance check, and what the applications' CPU references share. */
#include "apps/reference.h"

#include "apps/program.h"

#include <algorithm>
#include <atomic>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <thread>

namespace app
{

void parallel_for(int begin, int end, size_t cost, const std::function<void(int)> &body)
{
    /* Starting a thread costs about as much as this many operations. */
    constexpr size_t least_per_thread = 200000;
    constexpr size_t most_threads = 16;
    static const size_t cores = std::thread::hardware_concurrency();
    const size_t total = cost * std::max(end - begin, 0);
    const size_t threads = std::min({cores, most_threads, total / least_per_thread});

    std::atomic<int> next(begin);
    const auto take_turns = [&] {
        for (int i = next++; i < end; i = next++)
            body(i);
    };
    std::vector<std::thread> others;
    for (size_t i = 1; i < threads; i++)
        others.emplace_back(take_turns);
    take_turns();
    for (std::thread &other : others)
        other.join();
}

std::vector<double> product(shape size, const std::vector<double> &a, const std::vector<double> &b)
{
    std::vector<double> c(size.area());
    const size_t cols = size.cols;
    const size_t depth = size.depth;
    parallel_for(0, size.rows, cols * depth, [&](size_t i) {
        for (size_t k = 0; k < depth; k++) {
            const double factor = a[(i * depth) + k];
            for (size_t j = 0; j < cols; j++)
                c[(i * cols) + j] += factor * b[(k * cols) + j];
        }
    });
    return c;
}

std::vector<double> transpose(int rows, int cols, const std::vector<double> &matrix)
{
    std::vector<double> result(matrix.size());
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < cols; j++)
            result[(j * rows) + i] = matrix[(i * cols) + j];
    return result;
}

reference::reference(const application &program, shape size, const workload &work)
{
    for (const workload::contents &each : work.arrays)
        expected[each.name].assign(each.initial.begin(), each.initial.end());
    roundings = program.reference(size, expected);
}

double reference::check(const results &got) const
{
    if (got.empty())
        fail("there are no results to check");
    double worst = 0;
    for (const auto &[name, values] : got) {
        const std::vector<double> &want = expected.at(name);
        const double squares = std::inner_product(want.begin(), want.end(), want.begin(), 0.0);
        const double typical = std::sqrt(squares / static_cast<double>(want.size()));
        if (!std::isnormal(typical))
            fail("the reference for %s is all zeros or not finite", name.c_str());

        for (size_t i = 0; i < want.size(); i++) {
            const double tolerance = (std::fabs(want[i]) + typical) * roundings * FLT_EPSILON;
            const double share = std::fabs(values.at(i) - want[i]) / tolerance;
            if (std::isnan(share) || share > 1)
                fail("%s[%zu] is %.9g, but the reference has %.9g, give or take %.2g", name.c_str(),
                     i, values[i], want[i], tolerance);
            worst = std::max(worst, share);
        }
    }
    return worst;
}

} // namespace app
