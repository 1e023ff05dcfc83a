/* Making, exchanging and filling copies.
 *
 * Only rk_exchange has code that stores through `from`. If the kernel that makes the copies had
 * any, one wrong branch could spoil the original before a second copy is read from it, and two
 * replicas would start wrong alike.
 *
 * Every store is fenced in, since nothing would notice one that strayed into other memory. */
#ifndef RK_KERNELS_MOVE_CUH
#define RK_KERNELS_MOVE_CUH

#include "kernels/walk.cuh"

static_assert(RK_GUARD_BYTES == RK_THREADS, "a thread owns one byte of each guard band");

/* Fences come from a second read of the span, so a fault in an address or in a bound leaves them
 * right. */
static __device__ inline const rk_move_span &span_again(const rk_move_args &args)
{
    return args.spans[blockIdx.y + args.zero];
}

/* A stuck bit would mislead both reads alike. */
static __device__ inline bool is_misread(const rk_move_args &args)
{
    return rk_move_sum(&args.spans[blockIdx.y], args.clock) + args.balances[blockIdx.y] != 0;
}

static __device__ inline fence around_target(const rk_move_span &span)
{
    const uint64_t guard = span.guarded ? RK_GUARD_BYTES : 0;
    return {span.to - guard, span.size + (2 * guard)};
}

static __device__ inline uint4 flipped(const uint4 &vector, unsigned bits)
{
    return {vector.x ^ bits, vector.y ^ bits, vector.z ^ bits, vector.w ^ bits};
}

static __device__ inline void move_byte(const rk_move_span &span, fence target, uint64_t offset)
{
    const uint64_t to = span.to + offset;
    const auto byte = static_cast<unsigned char>(span.byte);

    if (span.kind == RK_MOVE_FILL) {
        target.store(to, byte);
    } else if (span.kind == RK_MOVE_FLIP) {
        target.store(to, static_cast<unsigned char>(load<unsigned char>(to) ^ byte));
    } else if (span.kind != RK_MOVE_NONE) {
        target.store(to, load<unsigned char>(span.from + offset));
    }
}

/* A region's copy between addresses that differ modulo 16: one T a thread at a time. */
template <class T>
static __device__ inline void copy_narrow(const rk_move_span &span, fence target, body range)
{
    const uint64_t stride = static_cast<uint64_t>(gridDim.x - 1) * RK_THREADS * sizeof(T);
    const uint64_t thread = (static_cast<uint64_t>(blockIdx.x - 1) * RK_THREADS) + threadIdx.x;
    for (uint64_t offset = range.begin + (thread * sizeof(T)); offset < range.end; offset += stride)
        target.store(span.to + offset, load<T>(span.from + offset));
}

static __device__ inline void move_body(const rk_move_span &span, fence target, body range)
{
    const uint64_t to = span.to;
    const uint64_t from = span.from;
    const unsigned word = span.byte * 0x01010101U;
    const uint4 fill = {word, word, word, word};

    if (span.kind == RK_MOVE_COPY && (to - from) % VECTOR == 0) {
        walk_body({from}, range,
                  [=](uint64_t offset, auto &v) { target.store(to + offset, v[0]); });
    } else if (span.kind == RK_MOVE_COPY) {
        if ((to - from) % sizeof(unsigned) == 0)
            copy_narrow<unsigned>(span, target, range);
        else
            copy_narrow<unsigned char>(span, target, range);
    } else if (span.kind == RK_MOVE_FILL) {
        const uint64_t stride = static_cast<uint64_t>(gridDim.x - 1) * RK_THREADS * VECTOR;
        const uint64_t thread = (static_cast<uint64_t>(blockIdx.x - 1) * RK_THREADS) + threadIdx.x;
        for (uint64_t offset = range.begin + (thread * VECTOR); offset < range.end;
             offset += stride)
            target.store(to + offset, fill);
    } else if (span.kind == RK_MOVE_FLIP) {
        walk_body({to}, range, [=](uint64_t offset, auto &v) {
            target.store(to + offset, flipped(v[0], word));
        });
    }
}

static __device__ inline void fill_guards(const rk_move_span &span, fence target)
{
    if (span.guarded) {
        target.store(span.to - RK_GUARD_BYTES + threadIdx.x, static_cast<unsigned char>(span.byte));
        target.store(span.to + span.size + threadIdx.x, static_cast<unsigned char>(span.byte));
    }
}

/* Each row reads its source for itself, so two copies of one buffer share no load. */
extern "C" __global__ void __launch_bounds__(RK_THREADS, RK_BLOCKS_PER_SM)
    rk_move(const __grid_constant__ rk_move_args args)
{
    if (is_misread(args))
        return;
    const rk_move_span &span = args.spans[blockIdx.y];
    const fence target = around_target(span_again(args));
    const body range = body_of(span.to, span.size);

    if (blockIdx.x != 0) {
        move_body(span, target, range);
        return;
    }
    if (args.clock && blockIdx.y == 0 && threadIdx.x == 0)
        store(args.clock, now_ns());
    fill_guards(span, target);
    walk_edges(range, span.size, 1, [&](uint64_t offset) { move_byte(span, target, offset); });
}

/* Takes RK_MOVE_SWAP and RK_MOVE_EVICT. */
extern "C" __global__ void __launch_bounds__(RK_THREADS, RK_BLOCKS_PER_SM)
    rk_exchange(const __grid_constant__ rk_move_args args)
{
    if (is_misread(args))
        return;
    const rk_move_span &span = args.spans[blockIdx.y];
    const fence target = around_target(span_again(args));
    const fence source = {span_again(args).from, span_again(args).size};
    const body range = body_of(span.to, span.size);
    const uint64_t to = span.to;
    const uint64_t from = span.from;

    if (blockIdx.x == 0) {
        fill_guards(span, target);
        walk_edges(range, span.size, 1, [&](uint64_t offset) {
            const auto value = load<unsigned char>(from + offset);
            source.store(from + offset, span.kind == RK_MOVE_SWAP
                                            ? load<unsigned char>(to + offset)
                                            : static_cast<unsigned char>(
                                                  ~load<unsigned char>(span.unlike + offset)));
            target.store(to + offset, value);
        });
    } else if (span.kind == RK_MOVE_SWAP) {
        walk_body({from, to}, range, [=](uint64_t offset, auto &v) {
            target.store(to + offset, v[0]);
            source.store(from + offset, v[1]);
        });
    } else {
        walk_body({from, span.unlike}, range, [=](uint64_t offset, auto &v) {
            target.store(to + offset, v[0]);
            source.store(from + offset, flipped(v[1], ~0U));
        });
    }
}

#endif
