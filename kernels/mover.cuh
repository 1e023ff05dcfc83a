/* The kernel that saves, restores and digests the memory of work that runs with its shadow. */
#ifndef RK_KERNELS_MOVER_CUH
#define RK_KERNELS_MOVER_CUH

#include "kernels/shadow.h"
#include "kernels/walk.cuh"

/* It is only ever launched with its shadow. Each thread owns one aligned vector of a span's source,
 * or the part of that which lies in the span. */
extern "C" __global__ void __launch_bounds__(RK_THREADS) rk_shadow_move(const rk_shadow_moving args)
{
    static_assert(RK_SHADOW_MOVE_BYTES == VECTOR, "a thread moves one vector");
    rk_shadow_moved span = args.spans[0];
#pragma unroll
    for (unsigned i = 1; i < RK_SHADOW_MOST_RANGES; i++) {
        if (blockIdx.x < span.end_block)
            break;
        span = args.spans[i];
    }
    const uint64_t thread =
        (static_cast<uint64_t>(blockIdx.x - span.first_block) * RK_THREADS) + threadIdx.x;
    const uint64_t begin = ((span.from / VECTOR) + thread) * VECTOR;
    const uint64_t end = span.from + span.size;
    const uint64_t shift = span.to - span.from;
    if (begin >= span.from && begin + VECTOR <= end) {
        store(begin + shift, load<uint4>(begin));
        return;
    }
#pragma unroll 1
    for (unsigned byte = 0; byte < VECTOR && begin < end; byte++) {
        if (begin + byte - span.from < span.size)
            store(begin + byte + shift, load<unsigned char>(begin + byte));
    }
}

#endif
