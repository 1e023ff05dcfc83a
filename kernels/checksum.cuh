/* A checksum in which every word is mixed with its position before it is added, so that swapped
 * rows, or one bit flipped in two places, do not cancel. A change within one 8-byte word always
 * changes the sum. It depends on the address modulo 16, and on nothing else about the launch. */
#ifndef RK_KERNELS_CHECKSUM_CUH
#define RK_KERNELS_CHECKSUM_CUH

#include "kernels/walk.cuh"

static __device__ inline uint64_t digest_term(uint64_t position, unsigned low, unsigned high)
{
    return rk_mix(((static_cast<uint64_t>(high) << 32) | low) ^ rk_mix(position));
}

extern "C" __global__ void __launch_bounds__(RK_THREADS, RK_BLOCKS_PER_SM)
    rk_checksum(const __grid_constant__ rk_digest_args args)
{
    const rk_digest_span &span = args.spans[blockIdx.y];
    const body range = body_of(span.at, span.size);
    const uint64_t base = (span.salt << RK_POSITION_SHIFT) + 1;
    uint64_t sum = 0;
    uint64_t bytes = 0;

    if (blockIdx.x == 0) {
        bytes = walk_edges(range, span.size, 1, [&](uint64_t offset) {
            sum += digest_term(base + offset, load<unsigned char>(span.at + offset), 0);
        });
    } else {
        bytes = walk_body({span.at}, range, [&](uint64_t offset, auto &v) {
            sum += digest_term(base + offset, v[0].x, v[0].y) +
                   digest_term(base + offset + 8, v[0].z, v[0].w);
        });
    }
    sum = block_sum(sum);
    bytes = block_sum(bytes);
    if (threadIdx.x == 0 && bytes) {
        add_within<rk_digest>(args.negatives[blockIdx.y], &at<rk_digest>(span.digest)->sum, sum);
        add_within<rk_digest>(args.negatives[blockIdx.y], &at<rk_digest>(span.digest)->bytes,
                              bytes);
    }
}

#endif
