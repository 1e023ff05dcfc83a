/* Narrowing doubles for a single-precision replica, and holding its results against them.
 *
 * As in walk.cuh, a span has a row of blocks, and block 0 takes the guard bands. The others take
 * whole elements, so nothing more than their own alignment is assumed. */
#ifndef RK_KERNELS_REDUCED_CUH
#define RK_KERNELS_REDUCED_CUH

#include "kernels/reduced.h"
#include "kernels/settle.cuh"

enum reads : unsigned {
    READS_WIDE = 1,
    READS_NARROW = 2
};

/* Calls visit(index, wide, narrow) for each element that this thread owns; what is not read is
 * zero. A tile's loads are all issued before any is used. */
template <unsigned Reads, class Visit>
static __device__ inline void walk_pairs(const rk_narrow_span &span, Visit visit, share mine = {})
{
    constexpr unsigned TILE = RK_TILE_BYTES / sizeof(double);
    constexpr unsigned EACH = TILE / RK_THREADS;
    const uint64_t stride = static_cast<uint64_t>(mine.count - 1) * TILE;
    for (uint64_t first = (static_cast<uint64_t>(mine.index - 1) * TILE) + threadIdx.x;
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

static __device__ inline void check_narrow_guards(const rk_narrow_span &span,
                                                  const rk_verdict_sink &sink)
{
    seen damage;
    if (load<unsigned char>(span.narrow - RK_GUARD_BYTES + threadIdx.x) != rk_pattern(1))
        damage.note(0, 1);
    if (load<unsigned char>(span.narrow + span.size + threadIdx.x) != rk_pattern(1))
        damage.note(2 * (span.size + threadIdx.x), 1);
    damage.add_to(sink, &at<rk_state>(sink.state)->findings.guards, span.buffer);
}

/* What one thread has found of a span's pairs. Offsets and bytes are those of the doubles. */
struct judged {
    seen differences, unjudged;

    __device__ void note(uint64_t index, rk_agreement agreement)
    {
        if (agreement == RK_DIFFERS)
            differences.note(index * sizeof(double), sizeof(double));
        if (agreement == RK_UNJUDGED)
            unjudged.note(index * sizeof(double), sizeof(double));
    }

    /* The whole block calls it. An element that cannot be judged is taken off the bytes compared,
     * so the proof fails. */
    __device__ void add_to(const rk_verdict_sink &sink, unsigned buffer, uint64_t visited) const
    {
        rk_findings *found = &at<rk_state>(sink.state)->findings;
        differences.add_to(sink, &found->compare[0], buffer);
        unjudged.add_to(sink, &found->unjudged, buffer);
        const uint64_t compared = block_sum(visited - unjudged.bytes);
        if (threadIdx.x == 0 && compared)
            add_within(sink.negative, &found->compare[0].compared, compared);
    }
};

/* Raises the word to the block's largest magnitude. Every thread must call it. */
static __device__ inline void raise_to(uint64_t *word, double magnitude)
{
    const uint64_t bits = block_reduce<RK_THREADS>(
        __double_as_longlong(magnitude), [](uint64_t a, uint64_t b) { return a > b ? a : b; });
    if (threadIdx.x == 0 && bits)
        atomicMax(reinterpret_cast<unsigned long long *>(word), bits);
}

/* A floor is a share of the replica's largest finite magnitude, which is not known until all blocks
 * have finished. So a block lets any difference near zero pass, and notes the largest.
 *
 * No wrong result can hide behind that magnitude: the doubles have no part in it, and a float that
 * raises it differs by far more. */
static __device__ inline void compare_pairs(const rk_narrow_span &span, const rk_verdict_sink &sink)
{
    rk_state *state = at<rk_state>(sink.state);
    const double slack = span.floor > 0 ? HUGE_VAL : 0;
    judged pairs;
    uint64_t visited = 0;
    float largest = 0;
    double needed = 0;
    walk_pairs<READS_WIDE | READS_NARROW>(span, [&](uint64_t index, double wide, float narrow) {
        pairs.note(index, rk_judge_pair(wide, narrow, span.steps, slack));
        visited += sizeof wide;
        largest = isfinite(narrow) ? fmaxf(largest, fabsf(narrow)) : largest;
        needed = fmax(needed, rk_slack_needed(wide, narrow, span.steps));
    });
    if (span.floor > 0) {
        raise_to(&state->floors.largest[blockIdx.y], largest);
        raise_to(&state->floors.needed[blockIdx.y], needed);
    }
    pairs.add_to(sink, span.buffer, visited);
}

/* Counts the pairs that were let pass, and that the floor does not cover. That is rare, so one
 * block does it. If they have vanished since they were loaded, it is a mismatch all the same. */
static __device__ __noinline__ void count_over_floor(const rk_narrow_span &span, double slack,
                                                     const rk_verdict_sink &sink)
{
    judged pairs;
    walk_pairs<READS_WIDE | READS_NARROW>(
        span,
        [&](uint64_t index, double wide, float narrow) {
            if (rk_slack_needed(wide, narrow, span.steps) > slack)
                pairs.note(index, rk_judge_pair(wide, narrow, span.steps, slack));
        },
        {1, ALONE});
    if (!__syncthreads_or(pairs.differences.bytes || pairs.unjudged.bytes) && threadIdx.x == 0)
        pairs.note(0, RK_DIFFERS);
    pairs.add_to(sink, span.buffer, 0);
}

static __device__ inline double load_double(const uint64_t *bits)
{
    return load<double>(reinterpret_cast<uint64_t>(bits));
}

static __device__ inline void apply_floors(const rk_narrow_args &args, rk_state *state)
{
    rk_floors &floors = state->floors;
#pragma unroll 1
    for (unsigned row = 0; row < gridDim.y; row++) {
        const rk_narrow_span &span = args.spans[row];
        if (span.floor == 0)
            continue;
        const double slack = span.floor * load_double(&floors.largest[row]);
        /* Past the barrier every thread has read both words, and all take the same way. */
        if (__syncthreads_or(load_double(&floors.needed[row]) > slack))
            count_over_floor(span, slack, args.sink);
        if (threadIdx.x == 0)
            floors.largest[row] = floors.needed[row] = 0;
    }
}

/* True for the grid's last block, which then sees all that the others have done. The counter wraps
 * to zero by itself. */
static __device__ inline bool finishes_last(uint32_t *finished)
{
    const unsigned others = (gridDim.x * gridDim.y) - 1;
    bool last = false;
    __syncthreads(); /* All the block's threads have added their counts. */
    if (threadIdx.x == 0) {
        __threadfence();
        last = atomicInc(finished, others) == others;
        __threadfence();
    }
    return __syncthreads_or(last);
}

/* A fault in that counter lasts, and has every later launch publish early. The counts of its late
 * blocks would then complete the next launch's proof. So a launch whose counts fall short spoils
 * the next one's, and so on until the host starts the state afresh. */
static __device__ inline void publish_and_pass_on_doubt(const rk_verdict_sink &sink)
{
    rk_findings &found = at<rk_state>(sink.state)->findings;
    const auto word = [](const uint64_t &count) {
        return load<unsigned long long>(reinterpret_cast<uint64_t>(&count));
    };
    const bool falls_short =
        threadIdx.x == 0 &&
        word(found.compare[0].compared) + word(found.unjudged.differing) != sink.terms.bytes;
    __syncthreads(); /* The counts have been read, and may be zeroed. */
    publish(sink);
    if (falls_short)
        atomic_add(&found.compare[0].compared, uint64_t{1} << 62);
}

/* Compares in one pass. Its last block applies the floors, and publishes if the sink says so. */
extern "C" __global__ void __launch_bounds__(RK_THREADS, RK_BLOCKS_PER_SM)
    rk_compare_reduced(const __grid_constant__ rk_narrow_args args)
{
    const rk_narrow_span &span = args.spans[blockIdx.y];
    rk_state *state = at<rk_state>(args.sink.state);
    if (blockIdx.x != 0)
        compare_pairs(span, args.sink);
    else if (span.flags & RK_NARROW_GUARDED)
        check_narrow_guards(span, args.sink);
    if (!finishes_last(&state->floors.finished))
        return;
    apply_floors(args, state);
    __syncthreads(); /* The findings are complete. */
    if (args.sink.records)
        publish_and_pass_on_doubt(args.sink);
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
        check_narrow_guards(span, args.sink);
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
