/* Acting on the findings: starting a third run, repairing, checking the repair, and publishing. */
#ifndef RK_KERNELS_SETTLE_CUH
#define RK_KERNELS_SETTLE_CUH

#include "kernels/compare.cuh"
#include "kernels/judge.h"

/* One thread, in the context of the conditional node, as cudaGraphSetConditional demands. */
extern "C" __global__ void rk_gate_device(const rk_gate_args args,
                                          cudaGraphConditionalHandle handle)
{
    if (rk_needs_third_run(&at<const rk_state>(args.state)->findings, &args.terms))
        cudaGraphSetConditional(handle, 1);
}

extern "C" __global__ void rk_gate_host(const rk_gate_args args, uint64_t answer)
{
    const rk_state *state = at<const rk_state>(args.state);
    *at<volatile uint64_t>(answer) =
        rk_gate_answer(state->sequence + 1, rk_needs_third_run(&state->findings, &args.terms));
}

/* Bit by bit, which is byte by byte wherever two bytes agree. */
template <class T> static __device__ inline T majority(T a, T b, T c)
{
    return static_cast<T>((a & b) | (a & c) | (b & c));
}

static __device__ inline uint4 majority(const uint4 (&v)[RK_REPLICAS])
{
    return {majority(v[0].x, v[1].x, v[2].x), majority(v[0].y, v[1].y, v[2].y),
            majority(v[0].z, v[1].z, v[2].z), majority(v[0].w, v[1].w, v[2].w)};
}

/* Calls visit(offset, majority) with each byte and vector of the span that this thread owns. */
template <class Visit>
static __device__ inline uint64_t walk_majority(const uint64_t (&sources)[RK_REPLICAS],
                                                uint64_t size, Visit visit)
{
    const body range = body_of(sources[0], size);
    if (blockIdx.x != 0) {
        return walk_body(sources, range,
                         [&](uint64_t offset, auto &v) { visit(offset, majority(v)); });
    }
    return walk_edges(range, size, 1, [&](uint64_t offset) {
        visit(offset, majority(load<unsigned char>(sources[0] + offset),
                               load<unsigned char>(sources[1] + offset),
                               load<unsigned char>(sources[2] + offset)));
    });
}

/* Puts the result that the ruling keeps into the caller's buffers. Usually it is there already. */
extern "C" __global__ void __launch_bounds__(RK_THREADS, RK_CHECK_BLOCKS_PER_SM)
    rk_repair(const __grid_constant__ rk_check_args args)
{
    const rk_check_span &span = args.spans[blockIdx.y];
    const int keep = rk_rule(&at<const rk_state>(args.state)->findings, &args.terms).keep;
    if (keep == args.terms.home || (keep == RK_MIXTURE && span.kind == RK_CHECK_SCRATCH))
        return;

    /* One replica is the majority of itself taken thrice. */
    uint64_t sources[RK_REPLICAS];
#pragma unroll
    for (int replica = 0; replica < RK_REPLICAS; replica++)
        sources[replica] = span.at[keep == RK_MIXTURE ? replica : keep];
    const uint64_t home = span.at[args.terms.home];
    walk_majority(sources, span.size,
                  [=](uint64_t offset, auto value) { store(home + offset, value); });
}

static __device__ inline bool same(unsigned char a, unsigned char b)
{
    return a == b;
}

/* After a mixture, the buffers must be the majority of themselves and the other two replicas. */
static __device__ inline void recheck_mixture(const rk_check_span &span, uint64_t home,
                                              rk_tally *tally)
{
    seen differences;
    uint64_t compared = walk_majority(span.at, span.size, [&](uint64_t offset, auto value) {
        if (!same(value, load<decltype(value)>(home + offset)))
            differences.note(offset, sizeof value);
    });
    differences.add_to(tally, span.buffer);
    compared = block_sum(compared);
    if (threadIdx.x == 0)
        atomic_add(&tally->compared, compared);
}

static __device__ inline void recheck(const rk_check_args &args, const rk_ruling &ruling)
{
    const rk_check_span &span = args.spans[blockIdx.y];
    const uint64_t home = span.at[args.terms.home];
    rk_tally *tally = &at<rk_state>(args.state)->findings.recheck;

    if (span.kind == RK_CHECK_SCRATCH)
        return;
    if (ruling.keep == RK_MIXTURE)
        recheck_mixture(span, home, tally);
    else if (span.kind == RK_CHECK_CUSTOM) /* Only the copying can be checked here. */
        compare_span(span, RK_CHECK_BITS, home, span.at[ruling.keep], tally);
    else
        compare_span(span, span.kind, home, span.at[ruling.witness], tally);
}

/* Writes the record to the host, and leaves the state ready for the next unit. One whole block
 * calls it, a word a thread, once nothing else will add to the findings. */
static __device__ inline void publish(const rk_check_args &args)
{
    static_assert(RK_RECORD_WORDS <= RK_THREADS, "a thread owns one word of the record");
    constexpr unsigned FINDINGS_WORDS = sizeof(rk_findings) / sizeof(uint64_t);
    __shared__ union {
        rk_record record;
        uint64_t words[RK_RECORD_WORDS];
    } local;
    __shared__ rk_outcome outcome;
    rk_state *state = at<rk_state>(args.state);
    const unsigned word = threadIdx.x;

    if (word < FINDINGS_WORDS) {
        const uint64_t address = args.state + (word * sizeof(uint64_t));
        local.words[word] = load<unsigned long long>(address);
        store(address, 0ULL);
    } else if (word < FINDINGS_WORDS + RK_OUTCOME_COUNT) {
        local.record.totals[word - FINDINGS_WORDS] = state->totals[word - FINDINGS_WORDS];
    } else if (word == FINDINGS_WORDS + RK_OUTCOME_COUNT) {
        local.record.sequence = ++state->sequence;
        local.record.finished_ns = now_ns();
        state->arrived = 0;
    }
    __syncthreads(); /* The findings are all in shared memory. */
    if (word == 0) {
        outcome = rk_judge(&local.record.findings, &args.terms).outcome;
        state->totals[outcome] = ++local.record.totals[outcome];
    }
    __syncthreads(); /* So are the new totals. */
    const uint64_t check =
        block_sum(word < RK_RECORD_WORDS - 1 ? rk_record_term(word, local.words[word]) : 0);
    if (word == 0)
        local.record.check = check;
    __syncthreads(); /* And the check word. */

    if (word >= RK_RECORD_WORDS)
        return;
    const uint64_t slot = args.ring ? local.record.sequence % args.ring : 0;
    volatile uint64_t *records = at<volatile uint64_t>(args.records);
    records[(slot * RK_RECORD_WORDS) + word] = local.words[word];
    if (!args.ring && outcome != RK_OUTCOME_CLEAN)
        records[RK_RECORD_WORDS + word] = local.words[word];
}

/* The last kernel of every unit of work: checks a correction, if there was one, and publishes. */
extern "C" __global__ void __launch_bounds__(RK_THREADS, RK_CHECK_BLOCKS_PER_SM)
    rk_seal(const __grid_constant__ rk_check_args args)
{
    rk_state *state = at<rk_state>(args.state);

    /* Publishing zeroes the findings while other blocks may still be reading them. That is safe
     * here, where all that they look at is zero already. */
    if (!rk_found_difference(&state->findings)) {
        if (args.records && blockIdx.x == 0 && blockIdx.y == 0)
            publish(args);
        return;
    }

    const rk_ruling ruling = rk_rule(&state->findings, &args.terms);
    if (ruling.outcome == RK_OUTCOME_CORRECTED)
        recheck(args, ruling);
    if (!args.records)
        return;

    __threadfence(); /* This thread's counts are visible before its block's arrival is. */
    __syncthreads();
    bool last = false;
    if (threadIdx.x == 0) {
        last = atomicAdd(reinterpret_cast<unsigned long long *>(&state->arrived), 1ULL) + 1 ==
               static_cast<unsigned long long>(gridDim.x) * gridDim.y;
        __threadfence();
    }
    if (__syncthreads_or(last))
        publish(args);
}

#endif
