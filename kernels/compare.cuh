/* Comparing two replicas, and three. These kernels only count: they write to no replica.
 *
 * Each has a second form for work with a tolerance, which also measures the values that fail it.
 * There `worst` is an rk_worst *; in the first form that pack is empty, and so costs nothing. */
#ifndef RK_KERNELS_COMPARE_CUH
#define RK_KERNELS_COMPARE_CUH

#include "kernels/agree.cuh"

/* The differences that one thread has seen between two replicas. */
struct seen {
    uint64_t bytes = 0;
    uint64_t first = ~0ULL;

    __device__ void note(uint64_t offset, unsigned width)
    {
        bytes += width;
        first = offset < first ? offset : first;
    }

    __device__ void add_to(const rk_verdict_sink &sink, rk_tally *tally, unsigned buffer) const
    {
        if (!bytes)
            return;
        add_within(sink.negative, &tally->differing, bytes);
        auto position = reinterpret_cast<uint64_t>(&tally->first_inverted);
        if (lies_within<rk_state>(sink.negative, position)) {
            atomicMax(at<unsigned long long>(position),
                      ~((static_cast<unsigned long long>(buffer) << RK_POSITION_SHIFT) | first));
        }
    }
};

/* Compares one element, `offset` into the span. */
template <class... Worst>
static __device__ inline void compare_element(const rk_check_span &span, unsigned kind, uint64_t a,
                                              uint64_t b, uint64_t offset, seen &differences,
                                              Worst... worst)
{
    if (!agree(span, kind, a, b)) {
        differences.note(offset, width_of(kind));
        if (kind != RK_CHECK_BITS)
            (measure(worst, kind, a, b), ...);
    }
}

static __device__ inline uint64_t element_of(const uint4 &vector, unsigned offset, unsigned width)
{
    const uint64_t low = offset < 8 ? vector.x : vector.z;
    const uint64_t high = offset < 8 ? vector.y : vector.w;
    return (((high << 32) | low) >> (8 * (offset % 8))) & (~0ULL >> (64 - (8 * width)));
}

/* The slow path, out of line to spare the fast one registers. It judges the values that were
 * loaded: loading again would let a difference vanish. */
template <class... Worst>
static __device__ __noinline__ seen compare_vectors(const rk_check_span &span, unsigned kind,
                                                    uint4 a, uint4 b, uint64_t offset,
                                                    seen differences, Worst... worst)
{
    const unsigned width = width_of(kind);
    for (unsigned i = 0; i < VECTOR; i += width) {
        compare_element(span, kind, element_of(a, i, width), element_of(b, i, width), offset + i,
                        differences, worst...);
    }
    return differences;
}

static __device__ inline void check_guards(const rk_check_args &args, const rk_check_span &span)
{
    seen damage;
#pragma unroll
    for (unsigned replica = 1; replica < RK_REPLICAS; replica++) {
        if (!(args.guarded & (1U << replica)))
            continue;
        const unsigned before =
            load<unsigned char>(span.at[replica] - RK_GUARD_BYTES + threadIdx.x);
        const unsigned after = load<unsigned char>(span.at[replica] + span.size + threadIdx.x);
        if (before != rk_pattern(replica))
            damage.note(0, 1);
        if (after != rk_pattern(replica))
            damage.note(span.size + threadIdx.x, 1);
    }
    damage.add_to(args.sink, &at<rk_state>(args.sink.state)->findings.guards, span.buffer);
}

/* Adds the comparison of the span's bytes at `a` and `b` to the tally. The whole block calls it. */
template <class... Worst>
static __device__ inline void compare_span(const rk_verdict_sink &sink, const rk_check_span &span,
                                           unsigned kind, uint64_t a, uint64_t b, rk_tally *tally,
                                           share mine, Worst... worst)
{
    const body range = body_of(a, span.size);
    const unsigned width = width_of(kind);
    seen differences;
    uint64_t compared = 0;

    if (mine.index == 0) {
        compared = walk_edges(range, span.size, width, [&](uint64_t offset) {
            compare_element(span, kind, load_element(a + offset, width),
                            load_element(b + offset, width), offset, differences, worst...);
        });
    } else {
        compared = walk_body(
            {a, b}, range,
            [&](uint64_t offset, auto &v) {
                if (!same(v[0], v[1]))
                    differences =
                        compare_vectors(span, kind, v[0], v[1], offset, differences, worst...);
            },
            mine);
    }
    differences.add_to(sink, tally, span.buffer);
    compared = block_sum(compared);
    if (threadIdx.x == 0 && compared)
        add_within(sink.negative, &tally->compared, compared);
}

template <class... Worst>
static __device__ __forceinline__ void compare_two(const rk_check_args &args, Worst... worst)
{
    const rk_check_span &span = args.spans[blockIdx.y];
    if (blockIdx.x == 0)
        check_guards(args, span);
    if (span.kind < RK_CHECK_CUSTOM) {
        compare_span(args.sink, span, span.kind, span.at[0], span.at[1],
                     &at<rk_state>(args.sink.state)->findings.compare[args.which], {}, worst...);
    }
}

extern "C" __global__ void __launch_bounds__(RK_THREADS, RK_CHECK_BLOCKS_PER_SM)
    rk_compare_two(const __grid_constant__ rk_check_args args)
{
    compare_two(args);
}

extern "C" __global__ void __launch_bounds__(RK_THREADS, RK_CHECK_BLOCKS_PER_SM)
    rk_compare_tolerant(const __grid_constant__ rk_check_args args)
{
    compare_two(args, &at<rk_state>(args.sink.state)->findings.worst);
}

/* Adds the three comparisons of the `size` bytes that the vectors begin with. A mismatch is rare,
 * and registers are not: the counts go straight to memory. */
template <class... Worst>
static __device__ __noinline__ void
vote_vectors(const rk_check_span &span, const rk_verdict_sink &sink, uint4 v0, uint4 v1, uint4 v2,
             uint64_t offset, unsigned size, Worst... worst)
{
    const unsigned width = width_of(span.kind);
    rk_findings *found = &at<rk_state>(sink.state)->findings;
    seen apart[RK_REPLICAS];
    uint64_t split = 0;

    for (unsigned i = 0; i < size; i += width) {
        const uint64_t a = element_of(v0, i, width);
        const uint64_t b = element_of(v1, i, width);
        const uint64_t c = element_of(v2, i, width);
        compare_element(span, span.kind, b, c, offset + i, apart[0], worst...);
        compare_element(span, span.kind, a, c, offset + i, apart[1], worst...);
        compare_element(span, span.kind, a, b, offset + i, apart[2], worst...);
        split += span.kind == RK_CHECK_BITS && a != b && a != c && b != c ? width : 0;
    }
#pragma unroll
    for (unsigned replica = 0; replica < RK_REPLICAS; replica++)
        apart[replica].add_to(sink, &found->apart[replica], span.buffer);
    if (split)
        add_within(sink.negative, &found->split, split);
}

static __device__ inline uint4 load_as_vector(uint64_t address, unsigned width)
{
    const uint64_t element = load_element(address, width);
    return {static_cast<unsigned>(element), static_cast<unsigned>(element >> 32), 0, 0};
}

/* All three comparisons between three replicas, from one read of each. */
template <class... Worst>
static __device__ __forceinline__ void vote(const rk_check_args &args, Worst... worst)
{
    const rk_check_span &span = args.spans[blockIdx.y];
    rk_findings *found = &at<rk_state>(args.sink.state)->findings;
    const body range = body_of(span.at[0], span.size);
    const unsigned width = width_of(span.kind);
    uint64_t compared = 0;

    if (blockIdx.x == 0)
        check_guards(args, span);
    if (span.kind >= RK_CHECK_CUSTOM)
        return;

    if (blockIdx.x == 0) {
        compared = walk_edges(range, span.size, width, [&](uint64_t offset) {
            vote_vectors(span, args.sink, load_as_vector(span.at[0] + offset, width),
                         load_as_vector(span.at[1] + offset, width),
                         load_as_vector(span.at[2] + offset, width), offset, width, worst...);
        });
    } else {
        compared = walk_body(span.at, range, [&](uint64_t offset, auto &v) {
            if (!same(v[0], v[1]) || !same(v[0], v[2]))
                vote_vectors(span, args.sink, v[0], v[1], v[2], offset, VECTOR, worst...);
        });
    }
    compared = block_sum(compared);
    if (threadIdx.x == 0 && compared) {
#pragma unroll
        for (rk_tally &tally : found->apart)
            add_within(args.sink.negative, &tally.compared, compared);
    }
}

extern "C" __global__ void __launch_bounds__(RK_THREADS, RK_CHECK_BLOCKS_PER_SM)
    rk_vote(const __grid_constant__ rk_check_args args)
{
    vote(args);
}

extern "C" __global__ void __launch_bounds__(RK_THREADS, RK_CHECK_BLOCKS_PER_SM)
    rk_vote_tolerant(const __grid_constant__ rk_check_args args)
{
    vote(args, &at<rk_state>(args.sink.state)->findings.worst);
}

#endif
