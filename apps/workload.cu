/* Seeded inputs, and the list of applications. */
#include "apps/workload.h"

#include <strings.h>

namespace app
{

/* SplitMix64, so that a seed gives the same inputs with every C++ library. */
float workload::draw()
{
    uint64_t bits = state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    bits ^= bits >> 31;
    return (static_cast<float>(bits >> 40) * 0x1p-23F) - 1;
}

array workload::add(const char *name, std::vector<float> initial)
{
    arrays.push_back({name, std::move(initial)});
    return {arrays.size() - 1};
}

array workload::add_random(const char *name, size_t count)
{
    std::vector<float> values(count);
    for (float &value : values)
        value = draw();
    return add(name, std::move(values));
}

const std::vector<const application *> &applications()
{
    static const std::vector<const application *> all = {
        &conv2d, &conv3d, &mm3, &bicg, &correlation, &covariance, &fdtd2d, &gemm, &gramschmidt};
    return all;
}

const application *find_application(const char *name)
{
    for (const application *candidate : applications())
        if (strcasecmp(candidate->name, name) == 0)
            return candidate;
    return nullptr;
}

} // namespace app
