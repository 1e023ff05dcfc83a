/* Narrowing doubles for a single-precision replica, and holding its results against them.
 *
 * As in walk.cuh, a span has a row of blocks, and block 0 takes the guard bands. The others take
 * whole elements, so nothing more than their own alignment is assumed. */
#ifndef RK_KERNELS_REDUCED_CUH
#define RK_KERNELS_REDUCED_CUH

#include "kernels/compare.cuh"
#include "kernels/reduced.h"

enum reads : unsigned {
    READS_WIDE = 1,
    READS_NARROW = 2
};

/* Calls visit(index, wide, narrow) for each element that this thread owns; what is not read is
 * zero. A tile's loads are all issued before any is used. */
template <unsigned Reads, class Visit>
static __device__ inline void walk_pairs(const rk_narrow_span &span, Visit visit)
{
    constexpr unsigned TILE = RK_TILE_BYTES / sizeof(double);
    constexpr unsigned EACH = TILE / RK_THREADS;
    const uint64_t stride = static_cast<uint64_t>(gridDim.x - 1) * TILE;
    for (uint64_t first = (static_cast<uint64_t>(blockIdx.x - 1) * TILE) + threadIdx.x;
         first < span.count; first += stride) {
        double wide[EACH] = {};
        float narrow[EACH] = {};
#pragma unroll
        for (unsigned step = 0; step < EACH; step++) {
            const uint64_t index = first + (step * RK_THREADS);
            if ((Reads & READS_WIDE) && index < span.count)
                wide[step] = load<double>(span.wide + (index * sizeof(double)));
            if ((Reads & READS_NARROW) && index < span.count)
                narrow[step] = load<float>(span.narrow + (index * sizeof(float)));
        }
#pragma unroll
        for (unsigned step = 0; step < EACH; step++) {
            if (first + (step * RK_THREADS) < span.count)
                visit(first + (step * RK_THREADS), wide[step], narrow[step]);
        }
    }
}

/* Starts the replica's copies, from a read of their own. */
extern "C" __global__ void __launch_bounds__(RK_THREADS, RK_BLOCKS_PER_SM)
    rk_narrow(const __grid_constant__ rk_narrow_args args)
{
    const rk_narrow_span &span = args.spans[blockIdx.y];
    const auto pattern = static_cast<unsigned char>(rk_pattern(1));

    if (blockIdx.x == 0) {
        if (args.clock && blockIdx.y == 0 && threadIdx.x == 0)
            *at<uint64_t>(args.clock) = now_ns();
        if (span.largest && threadIdx.x == 0)
            store(span.largest, 0U);
        if (span.flags & RK_NARROW_GUARDED) {
            store(span.narrow - RK_GUARD_BYTES + threadIdx.x, pattern);
            store(span.narrow + span.size + threadIdx.x, pattern);
        }
    } else if (span.flags & RK_NARROW_ROUND) {
        walk_pairs<READS_WIDE>(span, [&](uint64_t index, double wide, float) {
            store(span.narrow + (index * sizeof(float)), static_cast<float>(wide));
        });
    } else if (span.flags & RK_NARROW_POISON) {
        walk_pairs<0>(span, [&](uint64_t index, double, float) {
            store(span.narrow + (index * sizeof(float)), pattern * 0x01010101U);
        });
    }
}

/* Raises the word to the largest of the warp's values. Every thread must call it. */
static __device__ inline void raise_to(uint32_t *word, uint32_t value)
{
    for (unsigned distance = 16; distance > 0; distance /= 2)
        value = max(value, __shfl_down_sync(~0U, value, distance));
    if (threadIdx.x % 32 == 0 && value)
        atomicMax(word, value);
}

/* The replica's largest finite magnitude, of which the floor is a share. No wrong result can hide
 * behind it: the doubles have no part in it, and a float that raises it differs by far more. */
extern "C" __global__ void __launch_bounds__(RK_THREADS, RK_BLOCKS_PER_SM)
    rk_find_largest(const __grid_constant__ rk_narrow_args args)
{
    const rk_narrow_span &span = args.spans[blockIdx.y];
    if (blockIdx.x == 0)
        return;
    uint32_t largest = 0;
    walk_pairs<READS_NARROW>(span, [&](uint64_t, double, float narrow) {
        largest = isfinite(narrow) ? max(largest, rk_magnitude_bits(narrow)) : largest;
    });
    raise_to(at<uint32_t>(span.largest), largest);
}

static __device__ inline void check_narrow_guards(const rk_narrow_span &span, rk_findings *found)
{
    seen damage;
    if (load<unsigned char>(span.narrow - RK_GUARD_BYTES + threadIdx.x) != rk_pattern(1))
        damage.note(0, 1);
    if (load<unsigned char>(span.narrow + span.size + threadIdx.x) != rk_pattern(1))
        damage.note(2 * (span.size + threadIdx.x), 1);
    damage.add_to(&found->guards, span.buffer);
}

/* Offsets and bytes are those of the doubles. An element that cannot be judged is left out of the
 * bytes compared, so the proof fails. */
extern "C" __global__ void __launch_bounds__(RK_THREADS, RK_BLOCKS_PER_SM)
    rk_compare_reduced(const __grid_constant__ rk_narrow_args args)
{
    const rk_narrow_span &span = args.spans[blockIdx.y];
    rk_findings *found = &at<rk_state>(args.state)->findings;
    if (blockIdx.x == 0) {
        check_narrow_guards(span, found);
        return;
    }

    const double slack =
        span.floor > 0 ? static_cast<double>(span.floor) * load<float>(span.largest) : 0;
    seen differences;
    seen unjudged;
    uint64_t compared = 0;
    walk_pairs<READS_WIDE | READS_NARROW>(span, [&](uint64_t index, double wide, float narrow) {
        const rk_agreement agreement = rk_judge_pair(wide, narrow, span.steps, slack);
        if (agreement == RK_UNJUDGED)
            unjudged.note(index * sizeof wide, sizeof wide);
        else
            compared += sizeof wide;
        if (agreement == RK_DIFFERS)
            differences.note(index * sizeof wide, sizeof wide);
    });
    differences.add_to(&found->compare[0], span.buffer);
    unjudged.add_to(&found->unjudged, span.buffer);
    compared = block_sum(compared);
    if (threadIdx.x == 0 && compared)
        atomic_add(&found->compare[0].compared, compared);
}

static __device__ inline void measure_pair(rk_profile &profile, double wide, float narrow)
{
    const auto rounded = static_cast<float>(wide);
    if (!isfinite(rounded) || !isfinite(narrow)) {
        if (rk_judge_extremes(wide, narrow, 0) != RK_AGREES)
            atomic_add(&profile.unusable, 1);
        return;
    }
    const unsigned binade = rk_magnitude_bits(rounded) >> RK_FLOAT_FRACTION;
    const double least = binade == 0 && wide != 0 ? FLT_MIN : 0;
    const float error = __double2float_ru(fmax(fabs(wide - narrow), least));
    if (wide != 0)
        atomic_add(&profile.counts[binade], 1);
    atomicMax(&profile.steps[binade], rk_steps_between(rounded, narrow));
    atomicMax(&profile.errors[binade], rk_float_bits(error));
    atomicMax(&profile.largest, rk_magnitude_bits(narrow));
}

/* Stands in for the comparison during a calibration. A block makes a profile of its own elements
 * in shared memory, and then adds it to the buffer's, a binade a thread. */
extern "C" __global__ void __launch_bounds__(RK_THREADS, RK_CHECK_BLOCKS_PER_SM)
    rk_measure_loss(const __grid_constant__ rk_narrow_args args)
{
    static_assert(static_cast<int>(RK_BINADES) <= RK_THREADS, "a thread owns one binade");
    __shared__ rk_profile own;
    const rk_narrow_span &span = args.spans[blockIdx.y];
    const unsigned binade = threadIdx.x;
    if (blockIdx.x == 0) {
        check_narrow_guards(span, &at<rk_state>(args.state)->findings);
        return;
    }

    if (binade < RK_BINADES)
        own.counts[binade] = own.steps[binade] = own.errors[binade] = 0;
    if (binade == 0)
        own.unusable = own.largest = 0;
    __syncthreads(); /* The profile is empty. */
    uint64_t visited = 0;
    walk_pairs<READS_WIDE | READS_NARROW>(span, [&](uint64_t, double wide, float narrow) {
        measure_pair(own, wide, narrow);
        visited++;
    });
    visited = block_sum(visited); /* Its barriers leave the profile complete. */

    rk_profile *profile = at<rk_profile>(span.profile);
    if (binade < RK_BINADES && (own.counts[binade] || own.errors[binade])) {
        atomic_add(&profile->counts[binade], own.counts[binade]);
        atomicMax(&profile->steps[binade], own.steps[binade]);
        atomicMax(&profile->errors[binade], own.errors[binade]);
    }
    if (binade == 0) {
        atomic_add(&profile->seen, visited);
        atomic_add(&profile->unusable, own.unusable);
        atomicMax(&profile->largest, own.largest);
    }
}

#endif
