/* How the blocks of one grid row share out a span, and how they report what they counted.
 *
 * Block 0 takes the unaligned head and tail, and the guard bands. The others take the 16-byte
 * body in tiles, from the end backwards: the end is what the kernel before us wrote last, so it
 * is still in L2, and the start is what the kernel after us will want first. */
#ifndef RK_KERNELS_WALK_CUH
#define RK_KERNELS_WALK_CUH

#include "kernels/abi.h"

constexpr unsigned VECTOR = sizeof(uint4);
constexpr unsigned UNROLL = RK_TILE_BYTES / (RK_THREADS * VECTOR);

/* Which of a row's blocks this one stands for, and how many the row has. */
struct share {
    unsigned index = blockIdx.x;
    unsigned count = gridDim.x;
};

/* Offsets into a span: the body is [begin, end). */
struct body {
    uint64_t begin, end;
};

static __device__ inline body body_of(uint64_t address, uint64_t size)
{
    const uint64_t head = (VECTOR - (address % VECTOR)) % VECTOR;
    const uint64_t begin = head < size ? head : size;
    return {begin, begin + ((size - begin) / VECTOR * VECTOR)};
}

template <class T> static __device__ inline T *at(uint64_t address)
{
    return reinterpret_cast<T *>(address); // NOLINT(performance-no-int-to-ptr)
}

/* Through L2 alone: no line that another block left in this SM's L1 can stand in for the read. */
template <class T> static __device__ inline T load(uint64_t address)
{
    return __ldcg(at<const T>(address));
}

template <class T> static __device__ inline void store(uint64_t address, T value)
{
    __stcg(at<T>(address), value);
}

/* Where a span may be stored to. A store that it stops leaves a copy wrong, which a comparison
 * shows. The walks below compare unsigned numbers, and this tests a sign: one operation that is
 * stuck cannot both lead a walk astray and open its fence. */
struct fence {
    uint64_t start, size;

    template <class T> __device__ void store(uint64_t address, T value) const
    {
        const uint64_t offset = address - start;
        if (static_cast<int64_t>(offset | (size - sizeof(T) - offset)) >= 0)
            ::store(address, value);
    }
};

/* Calls visit(offset, vectors) for each vector that this thread owns, with that vector of each of
 * the N sources. A tile's loads are all issued before any is used. Returns the bytes visited. */
template <unsigned N, class Visit>
static __device__ inline uint64_t walk_body(const uint64_t (&sources)[N], body range, Visit visit,
                                            share mine = {})
{
    const uint64_t tiles = (range.end - range.begin + RK_TILE_BYTES - 1) / RK_TILE_BYTES;
    uint64_t visited = 0;
    for (uint64_t tile = mine.index - 1; tile < tiles; tile += mine.count - 1) {
        const uint64_t first = range.begin + ((tiles - 1 - tile) * RK_TILE_BYTES) +
                               (static_cast<uint64_t>(threadIdx.x) * VECTOR);
        uint4 vectors[UNROLL][N];
#pragma unroll
        for (uint64_t step = 0; step < UNROLL; step++) {
            const uint64_t offset = first + (step * RK_THREADS * VECTOR);
#pragma unroll
            for (unsigned n = 0; n < N; n++)
                vectors[step][n] = offset < range.end ? load<uint4>(sources[n] + offset) : uint4{};
        }
#pragma unroll
        for (uint64_t step = 0; step < UNROLL; step++) {
            const uint64_t offset = first + (step * RK_THREADS * VECTOR);
            if (offset < range.end) {
                visit(offset, vectors[step]);
                visited += VECTOR;
            }
        }
    }
    return visited;
}

/* Calls visit(offset) for the one piece of the head or tail, `width` bytes wide, that this thread
 * owns, if any. Returns the bytes visited. */
template <class Visit>
static __device__ inline uint64_t walk_edges(body range, uint64_t size, unsigned width, Visit visit)
{
    const uint64_t index = static_cast<uint64_t>(threadIdx.x) * width;
    const uint64_t offset = index < range.begin ? index : range.end + (index - range.begin);
    if (offset >= size)
        return 0;
    visit(offset);
    return width;
}

static __device__ inline bool same(const uint4 &a, const uint4 &b)
{
    return ((a.x ^ b.x) | (a.y ^ b.y) | (a.z ^ b.z) | (a.w ^ b.w)) == 0;
}

static __device__ inline void atomic_add(uint64_t *sum, uint64_t value)
{
    atomicAdd(reinterpret_cast<unsigned long long *>(sum), static_cast<unsigned long long>(value));
}

/* Whether no fault has led the address out of the struct that has this rk_negative_of(). The
 * compiler must not see the address, or it would drop the test or compute the address again. */
static __device__ inline bool lies_within(uint64_t negative, uint64_t size, uint64_t &address)
{
    asm volatile("" : "+l"(address));
    return ((address + negative) ^ rk_negative_of(0, size)) < size;
}

template <class Struct>
static __device__ inline bool lies_within(uint64_t negative, uint64_t &address)
{
    return lies_within(negative, sizeof(Struct), address);
}

/* Adds to a word of a struct. A count that is left out fails a proof, as one gone astray would. */
template <class Struct = rk_state>
static __device__ inline void add_within(uint64_t negative, uint64_t *sum, uint64_t value)
{
    auto address = reinterpret_cast<uint64_t>(sum);
    if (lies_within<Struct>(negative, address))
        atomic_add(at<uint64_t>(address), value);
}

/* Combines the values of the block's first THREADS threads, in thread 0. Every thread must call it.
 */
template <unsigned THREADS, class Combine>
static __device__ inline uint64_t block_reduce(uint64_t value, Combine combine)
{
    __shared__ uint64_t warps[RK_THREADS / 32];
    for (unsigned distance = 16; distance > 0; distance /= 2)
        value =
            combine(value, __shfl_down_sync(~0U, static_cast<unsigned long long>(value), distance));
    __syncthreads(); /* Thread 0 has finished with the values of an earlier call. */
    if (threadIdx.x % 32 == 0)
        warps[threadIdx.x / 32] = value;
    __syncthreads(); /* All warps' values are there. */
    if (threadIdx.x == 0) {
        for (unsigned warp = 1; warp < THREADS / 32; warp++)
            value = combine(value, warps[warp]);
    }
    return value;
}

template <unsigned THREADS = RK_THREADS> static __device__ inline uint64_t block_sum(uint64_t value)
{
    return block_reduce<THREADS>(value, [](uint64_t a, uint64_t b) { return a + b; });
}

static __device__ inline unsigned this_sm()
{
    unsigned sm = 0;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    return sm;
}

static __device__ inline uint64_t now_ns()
{
    uint64_t time = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

#endif
