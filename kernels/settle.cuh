/* Acting on the findings: starting a third run, repairing, checking the repair, and publishing.
 *
 * A repair is rare, so one block makes it and one block checks it. That keeps both kernels cheap
 * when they have nothing to do, and lets the check choose an SM other than the repair's. */
#ifndef RK_KERNELS_SETTLE_CUH
#define RK_KERNELS_SETTLE_CUH

#include "kernels/compare.cuh"
#include "kernels/judge.h"

/* Memory of which each thread writes a word. Most of those are 0 already, so nothing would miss one
 * that a fault sent elsewhere. Each address is therefore held against the memory's
 * rk_negative_of().
 */
struct guarded_words {
    uint64_t start, size, negative;

    __device__ void set(uint64_t offset, uint64_t value) const
    {
        uint64_t address = start + offset;
        if (lies_within(negative, size, address))
            *at<volatile uint64_t>(address) = value;
    }
};

/* A record in the making, in shared memory. */
union draft {
    rk_record record;
    uint64_t words[RK_RECORD_WORDS];
};

constexpr unsigned FINDINGS_WORDS = sizeof(rk_findings) / sizeof(uint64_t);

/* Copies the findings, the totals and the last sequence number from the state, in one trip to
 * memory. One whole block calls it, a word a thread, once nothing else will add to the findings. */
static __device__ inline draft &read_state(const rk_verdict_sink &sink)
{
    static_assert(RK_RECORD_WORDS <= RK_GATE_THREADS, "a thread owns one word of the record");
    __shared__ draft local;
    const unsigned offset = threadIdx.x * sizeof(uint64_t);
    const unsigned total = offset - offsetof(rk_record, totals);
    const unsigned other = total < sizeof local.record.totals ? offsetof(rk_state, totals) + total
                                                              : offsetof(rk_state, sequence);
    if (threadIdx.x < RK_RECORD_WORDS) {
        local.words[threadIdx.x] =
            load<unsigned long long>(sink.state + (threadIdx.x < FINDINGS_WORDS ? offset : other));
    }
    __syncthreads(); /* All of that is in shared memory. */
    return local;
}

/* Completes the record, writes it to the host, and leaves the state ready for the next unit. The
 * block that has read the state calls it. */
static __device__ inline void publish(const rk_verdict_sink &sink, draft &local)
{
    __shared__ rk_outcome outcome;
    const guarded_words kept = {sink.state, sizeof(rk_state), sink.negative};
    const guarded_words records = {sink.records, rk_records_size(sink.ring), sink.records_negative};
    const unsigned word = threadIdx.x;

    if (word < FINDINGS_WORDS) {
        kept.set(word * sizeof(uint64_t), 0);
    } else if (word == FINDINGS_WORDS) {
        kept.set(offsetof(rk_state, sequence), ++local.record.sequence);
        local.record.finished_ns = now_ns();
    }
    if (word == 0) {
        outcome = rk_judge(&local.record.findings, &sink.terms).outcome;
        kept.set(offsetof(rk_state, totals) + (outcome * sizeof(uint64_t)),
                 ++local.record.totals[outcome]);
    }
    __syncthreads(); /* The new totals and number are in the record. */
    const uint64_t check = block_sum<RK_GATE_THREADS>(
        word < RK_RECORD_WORDS - 1 ? rk_record_term(word, local.words[word]) : 0);
    if (word == 0)
        local.record.check = check;
    __syncthreads(); /* And the check word. */

    if (word >= RK_RECORD_WORDS)
        return;
    const uint64_t slot = sink.ring ? local.record.sequence & (sink.ring - 1) : 0;
    records.set(((slot * RK_RECORD_WORDS) + word) * sizeof(uint64_t), local.words[word]);
    if (!sink.ring && outcome != RK_OUTCOME_CLEAN)
        records.set((RK_RECORD_WORDS + word) * sizeof(uint64_t), local.words[word]);
}

static __device__ inline void publish(const rk_verdict_sink &sink)
{
    publish(sink, read_state(sink));
}

/* One block. One thread decides for all, and calls rerun(true or false). If a fault has it say
 * yes, the third run does no harm, as long as no clean record has gone before it. A faulty lane can
 * take itself for that thread too, so a yes is stored where no other's no can overwrite it. */
template <class Rerun> static __device__ inline void gate(const rk_verdict_sink &sink, Rerun rerun)
{
    __shared__ volatile bool needed;
    needed = false;
    draft &local = read_state(sink); /* Its barrier follows that store. */
    if (threadIdx.x == 0) {
        if (rk_needs_third_run(&local.record.findings, &sink.terms)) {
            needed = true;
            rerun(true);
        } else {
            rerun(false);
        }
    }
    __syncthreads(); /* It has decided, and has read the state that publishing changes. */
    if (!needed && sink.records)
        publish(sink, local);
}

/* Runs in the context of the conditional node, as cudaGraphSetConditional demands. Setting the
 * handle every time would spare its default value, and a microsecond. But one stuck bit could then
 * start a third run after a clean record, and spoil that run too. */
extern "C" __global__ void __launch_bounds__(RK_GATE_THREADS)
    rk_gate_device(const __grid_constant__ rk_verdict_sink sink, cudaGraphConditionalHandle handle)
{
    gate(sink, [=](bool needed) {
        if (needed)
            cudaGraphSetConditional(handle, 1);
    });
}

extern "C" __global__ void __launch_bounds__(RK_GATE_THREADS)
    rk_gate_host(const __grid_constant__ rk_verdict_sink sink, uint64_t answer)
{
    gate(sink, [&](bool needed) {
        *at<volatile uint64_t>(answer) =
            rk_gate_answer(at<const rk_state>(sink.state)->sequence + 1, needed);
    });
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

/* A block that has a span to itself takes its edges, and then its whole body. */
constexpr unsigned ALONE = 2;

/* Calls visit(offset, majority) with each byte and vector that this thread owns of a span that its
 * block has to itself. */
template <class Visit>
static __device__ inline uint64_t walk_majority(const uint64_t (&sources)[RK_REPLICAS],
                                                uint64_t size, Visit visit)
{
    const body range = body_of(sources[0], size);
    const uint64_t edges = walk_edges(range, size, 1, [&](uint64_t offset) {
        visit(offset, majority(load<unsigned char>(sources[0] + offset),
                               load<unsigned char>(sources[1] + offset),
                               load<unsigned char>(sources[2] + offset)));
    });
    return edges + walk_body(sources, range,
                             [&](uint64_t offset, auto &v) { visit(offset, majority(v)); },
                             {1, ALONE});
}

/* Puts the result that the ruling keeps into the caller's buffers. Usually it is there already. */
extern "C" __global__ void __launch_bounds__(RK_THREADS)
    rk_repair(const __grid_constant__ rk_check_args args)
{
    rk_state *state = at<rk_state>(args.sink.state);
    /* Nothing checks what is stored after a clean comparison, so no store may be one fault away. */
    if (!rk_found_difference(&state->findings))
        return;
    const rk_ruling ruling = rk_rule(&state->findings, &args.sink.terms);
    const int keep = ruling.keep;

    for (unsigned i = 0; i < args.count && keep != args.sink.terms.home; i++) {
        const rk_check_span &span = args.spans[i];
        if (keep == RK_MIXTURE && span.kind == RK_CHECK_SCRATCH)
            continue;
        /* One replica is the majority of itself taken thrice. */
        uint64_t sources[RK_REPLICAS];
#pragma unroll
        for (int replica = 0; replica < RK_REPLICAS; replica++)
            sources[replica] = span.at[keep == RK_MIXTURE ? replica : keep];
        const fence home = {span.at[args.sink.terms.home], span.size};
        walk_majority(sources, span.size,
                      [=](uint64_t offset, auto value) { home.store(home.start + offset, value); });
    }
}

static __device__ inline bool same(unsigned char a, unsigned char b)
{
    return a == b;
}

/* After a mixture, the buffers must be the majority of themselves and the other two replicas. */
static __device__ inline void recheck_mixture(const rk_verdict_sink &sink,
                                              const rk_check_span &span, uint64_t home,
                                              rk_tally *tally)
{
    seen differences;
    uint64_t compared = walk_majority(span.at, span.size, [&](uint64_t offset, auto value) {
        if (!same(value, load<decltype(value)>(home + offset)))
            differences.note(offset, sizeof value);
    });
    differences.add_to(sink, tally, span.buffer);
    compared = block_sum(compared);
    if (threadIdx.x == 0)
        add_within(sink.negative, &tally->compared, compared);
}

static __device__ inline void recheck(const rk_verdict_sink &sink, const rk_check_span &span,
                                      const rk_ruling &ruling)
{
    const uint64_t home = span.at[sink.terms.home];
    rk_tally *tally = &at<rk_state>(sink.state)->findings.recheck;
    if (span.kind == RK_CHECK_SCRATCH)
        return;
    if (ruling.keep == RK_MIXTURE) {
        recheck_mixture(sink, span, home, tally);
        return;
    }
    /* Of a buffer with the caller's comparator, only the copying can be checked here. */
    const bool custom = span.kind == RK_CHECK_CUSTOM;
#pragma unroll 1
    for (unsigned part = 0; part < ALONE; part++) {
        compare_span(sink, span, custom ? unsigned{RK_CHECK_BITS} : span.kind, home,
                     span.at[custom ? ruling.keep : ruling.witness], tally, {part, ALONE});
    }
}

/* Whether this block is the last to count itself. Called by one thread of each. */
static __device__ inline bool counts_last(uint32_t *counter)
{
    __threadfence(); /* What the block did before is visible before its count is, */
    const bool last = atomicAdd(counter, 1) + 1 == gridDim.x;
    __threadfence(); /* and what the others did is visible to the last. */
    return last;
}

/* How many of the two checks fall to this block. They go to the first block, and to the first on
 * another SM. If there is none, the last block makes the second. */
static __device__ inline unsigned claim(rk_state *state)
{
    static_assert(RK_RECHECKS == 2, "the state has a word for each check");
    const unsigned first_sm = atomicCAS(&state->first_sm, 0, this_sm() + 1);
    const bool won =
        !first_sm || (first_sm != this_sm() + 1 && atomicExch(&state->claimed, 1) == 0);
    if (!counts_last(&state->arrived) || atomicExch(&state->claimed, 1) != 0)
        return won;
    state->findings.self_checked = 1;
    return won + 1;
}

/* Checks what a correction or a third run has left in the buffers. True for the block that is the
 * last to finish. */
static __device__ inline bool check_correction(const rk_check_args &args, rk_state *state)
{
    __shared__ unsigned checks;
    const rk_ruling ruling = rk_rule(&state->findings, &args.sink.terms);
    if (threadIdx.x == 0)
        checks = ruling.outcome == RK_OUTCOME_CORRECTED || ruling.witness != RK_NOBODY
                     ? claim(state)
                     : 0;
    __syncthreads(); /* The block knows its part. */
#pragma unroll 1
    for (unsigned i = 0; i < checks * args.count; i++)
        recheck(args.sink, args.spans[i % args.count], ruling);

    __threadfence(); /* This thread's counts are visible before its block has left. */
    __syncthreads();
    if (!__syncthreads_or(threadIdx.x == 0 && counts_last(&state->left)))
        return false;
    if (threadIdx.x == 0)
        state->first_sm = state->claimed = state->arrived = state->left = 0;
    return true;
}

extern "C" __global__ void __launch_bounds__(RK_THREADS)
    rk_seal(const __grid_constant__ rk_check_args args)
{
    rk_state *state = at<rk_state>(args.sink.state);
    /* With no difference, publishing zeroes the findings while other blocks may still be reading
     * them. That is safe, since all that they look at is zero already. */
    const bool publishes =
        rk_found_difference(&state->findings) || rk_found_third_run(&state->findings)
            ? check_correction(args, state)
            : blockIdx.x == 0;
    if (publishes && threadIdx.x == 0)
        state->floors.finished = 0; /* It is so already, unless a fault has struck it. */
    if (publishes && args.sink.records)
        publish(args.sink);
}

#endif
