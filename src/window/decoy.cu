/* The kernel that shifts the launch behind it; see shift.h. */
#include "kernels/walk.cuh"
#include "window/decoy.h"

namespace
{

/* In the SM's cycles, of which there are one or two in a nanosecond. */
constexpr long long STAY = 2000;
constexpr long long STAY_FOR_A_FRESH_LAUNCH = 20000;
constexpr long long PATIENCE = 200000000;

/* A launch has reached the GPU once the host has queued so many more. */
constexpr int LEAD = 2;

} // namespace

extern "C" __global__ void rk_decoy(volatile rk_decoy_words *words, uint32_t number)
{
    asm volatile("griddepcontrol.launch_dependents;");
    long long since = clock64();
    const auto lead = [&] { return static_cast<int>(words->queued - number); };
    long long stay = STAY;
    if (lead() < LEAD) {
        while (lead() < 0 && !words->late) {
            if (clock64() - since > PATIENCE)
                words->late = 1;
        }
        since = clock64();
        stay = STAY_FOR_A_FRESH_LAUNCH;
    }
    while (clock64() - since < stay)
        continue;
}
