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

__device__ int lead_of(uint32_t queued, uint32_t number)
{
    return static_cast<int>(queued - number);
}

/* Returns at least `number`, even if the host is late. */
__device__ uint32_t await_host(volatile rk_decoy_words *words, uint32_t number)
{
    const long long since = clock64();
    for (;;) {
        const uint32_t queued = words->queued;
        if (lead_of(queued, number) >= 0)
            return queued;
        if (words->late || clock64() - since > PATIENCE) {
            words->late = 1;
            return number;
        }
    }
}

/* What the first block last read of `queued`. Reads of the host's memory take turns, and a
 * microsecond each, so no other block makes any. */
__device__ volatile uint32_t known_queued;

} // namespace

extern "C" __global__ void rk_decoy(volatile rk_decoy_words *words, uint32_t number)
{
    asm volatile("griddepcontrol.launch_dependents;");
    long long since = clock64();
    if (blockIdx.x == 0 && lead_of(known_queued, number) < LEAD)
        known_queued = await_host(words, number);
    while (lead_of(known_queued, number) < 0 && clock64() - since < 2 * PATIENCE)
        continue;
    const long long stay = lead_of(known_queued, number) < LEAD ? STAY_FOR_A_FRESH_LAUNCH : STAY;
    since = clock64();
    while (clock64() - since < stay)
        continue;
}
