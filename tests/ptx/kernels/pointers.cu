// Kernels whose provenance is known. Before each stands what the analysis must say of it:
//   // expect: ...      in every build
//   // with -G: ...     instead, in a debug build
// in the notation of tests/ptx/summary.h.
#include <cstdint>
#include <cstring>

#define KERNEL extern "C" __global__ void
#define TID (blockIdx.x * blockDim.x + threadIdx.x)

struct view {
    int size;
    float *data;
    __device__ float &operator[](int i) const
    {
        return data[i];
    }
};

struct batch {
    const float *in[3];
    float *out[3];
};

struct __attribute__((packed)) squeezed {
    char tag;
    float *data;
};

struct record {
    const float *from;
    float *to;
    long size;
};

__device__ float scratch[64];
__device__ float *destination;
__constant__ float weights[4];
__constant__ float *targets[2];

// expect: 2:r 3:rw
KERNEL saxpy(int n, float a, const float *x, float *y)
{
    for (int i = TID; i < n; i += (int)(gridDim.x * blockDim.x))
        y[i] += a * x[i];
}

// expect: 0:w 1:r 2:r
KERNEL scatter(float *out, const int *narrow, const long *wide)
{
    out[narrow[TID]] = 1;
    out[wide[TID]] = 2;
}

// expect: 0:w 1:r
// with -G: 0:w 1:r indirect:w
KERNEL scatter_bytes(char *out, const long *offsets)
{
    out[offsets[TID]] = 1;
}

// expect: 0:w
// with -G: 0:w 1:w
KERNEL byte_offset(char *out, size_t offset)
{
    out[offset + TID] = 1;
}

// expect: 0:r indirect:w
// with -G: 0:r 1:w indirect:w
KERNEL table_with_byte_offset(char **table, size_t offset)
{
    table[TID][offset] = 1;
}

// expect: 0:rw
KERNEL up_to_end(float *begin, const float *end)
{
    for (float *p = begin + TID; p < end; p += 32)
        *p *= 2;
}

// expect: 0:w 1:r
// with -G: 0:w 1:rw
KERNEL index_by_difference(float *out, const float *begin, const float *end)
{
    for (const float *p = begin; p != end; p++)
        out[p - begin] = *p;
}

// expect: 0:w
// with -G: 0:w 2:w
KERNEL index_by_length(float *out, const float *begin, const float *end)
{
    out[end - begin] = 0;
}

// expect: 0:w 1:w
KERNEL choice_by_difference(float *even, float *odd, int step)
{
    even[(step & 1) * (odd - even)] = 1;
}

// expect: 0:w 1:w
KERNEL choice_by_mask(float *a, float *b, uintptr_t *)
{
    uintptr_t mask = -(uintptr_t)(threadIdx.x & 1);
    *(float *)(((uintptr_t)a & mask) | ((uintptr_t)b & ~mask)) = 1;
}

// expect: 0:w 1:w 2:r
KERNEL choice(float *a, float *b, const int *flags)
{
    (flags[0] ? a : b)[TID] = 1;
}

// expect: 0:w
KERNEL optional(float *out, int wanted)
{
    float *p = wanted ? out : nullptr;
    __syncthreads();
    if (p)
        p[TID] = 1;
}

// expect: 0:rw 1:rw
KERNEL ping_pong(float *from, float *to, int steps)
{
    for (int i = 0; i < steps; i++) {
        to[TID] = from[TID + 1];
        float *other = from;
        from = to;
        to = other;
    }
}

// expect: 0:w
KERNEL aligned_up(char *out)
{
    *(int *)(((uintptr_t)out + 15) & ~(uintptr_t)15) = 1;
    *(int *)(((uintptr_t)out + 11) / 12 * 12) = 2;
}

// expect: 0+8:w 1+8:r
KERNEL views(view out, view in)
{
    out[TID] = in[TID] + (float)in.size;
}

// expect: 0:r 0+24:w 0+32:w 0+40:w
KERNEL grid_constant(const __grid_constant__ batch b)
{
    b.out[blockIdx.y][TID] = b.in[0][TID];
}

// PTX does not show where an array ends, only that these indices are not negative.
// expect: 0:r 0+8:r 0+16:r 0+24:rw 0+32:rw 0+40:rw
KERNEL indexed_struct(batch b)
{
    b.out[blockIdx.y][TID] = b.in[blockIdx.z][TID];
}

struct records {
    record all[2];
};

// expect: 0:r 0+8:w 0+24:r 0+32:w
KERNEL indexed_records(const __grid_constant__ records r, int i)
{
    r.all[i].to[TID] = r.all[i].from[TID];
}

// The pointer lies across two words, so no word's value shows where it points.
// expect: 0:w unsure:w
KERNEL packed_struct(squeezed s)
{
    *s.data = 1;
}

// expect: 0:w 1:w 2:r
KERNEL spilled(float *a, float *b, const int *which)
{
    float *both[4] = {a, b, a + 1, b + 1};
    both[which[0]][TID] = 1;
}

// expect: 0:r indirect:w
KERNEL pointer_table(float **rows)
{
    rows[blockIdx.x][threadIdx.x] = 1;
}

// expect: 0:w 1:r indirect:w
KERNEL loaded_or_given(float *given, float **rows)
{
    (threadIdx.x ? given : rows[0])[0] = 1;
}

// expect: 0:w 1:r indirect:w
KERNEL loaded_in_halves(float *given, const unsigned *halves)
{
    float *loaded = (float *)((uint64_t)halves[1] << 32 | halves[0]);
    (threadIdx.x ? given : loaded)[0] = 1;
}

struct node {
    node *next;
    int value;
};

// expect: 0:rw indirect:rw
KERNEL linked_list(node *head)
{
    for (node *n = head; n; n = n->next)
        n->value++;
}

// expect: scratch:w weights:r
KERNEL variables()
{
    scratch[TID] = weights[TID % 4];
}

// expect: destination:r targets:r indirect:rw
KERNEL pointers_in_variables(int i)
{
    *destination = *targets[i];
}

// expect: 0:w scratch:-
KERNEL address_only(float **out)
{
    *out = scratch;
}

__device__ __noinline__ void copy_one(float *to, const float *from)
{
    *to = *from;
}

__device__ __noinline__ view advanced(view v, int by)
{
    return {v.size - by, v.data + by};
}

// expect: 0:w 1:r
KERNEL through_shared_and_local(float *out, const float *in)
{
    __shared__ float tile[32];
    float own[4];
    copy_one(&tile[threadIdx.x], in + TID);
    copy_one(&own[threadIdx.x % 4], &tile[31 - threadIdx.x]);
    copy_one(out + TID, own);
}

// expect: 0+8:w 1+8:r
KERNEL struct_results(view out, view in)
{
    advanced(out, 1)[0] = advanced(in, 2)[0];
}

__device__ __noinline__ void redirect(float **pointer, float *to)
{
    if (threadIdx.x)
        *pointer = to;
}

// expect: 0:w 1:w
KERNEL changed_by_callee(float *a, float *b)
{
    redirect(&a, b);
    *a = 1;
}

__device__ __noinline__ void hanoi(int n, int *from, int *to, int *spare)
{
    if (n == 0)
        return;
    hanoi(n - 1, from, spare, to);
    *to = n;
    hanoi(n - 1, spare, to, from);
    __syncthreads();
}

// expect: 1:w 2:w 3:w
KERNEL recursion(int n, int *a, int *b, int *c)
{
    hanoi(n, a, b, c);
}

// expect: 0:w 1:r
KERNEL pointer_in_shared(float *out, const float *in)
{
    __shared__ float *row;
    __shared__ float tile[32];
    if (threadIdx.x == 0)
        row = out + 32 * blockIdx.x;
    tile[threadIdx.x] = in[TID];
    __syncthreads();
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): thread 0 has set it. */
    row[threadIdx.x] = tile[31 - threadIdx.x];
}

// expect: 0:w 1:w warp-ops
KERNEL shuffled_pointer(float *a, float *b)
{
    auto mine = (unsigned long long)(threadIdx.x ? a : b);
    *(float *)__shfl_xor_sync(~0U, mine, 1) = 1;
}

// expect: 0:w 1:w
KERNEL copied_bytewise(float *a, float *b, int bytes)
{
    memcpy(&a, &b, bytes); /* NOLINT(bugprone-bitwise-pointer-cast): the case under test. */
    *a = 1;
}

// expect: 0:w unsure:w
KERNEL literal_address(float *out)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.FixedAddressDereference): the case under test. */
    (threadIdx.x ? out : (float *)0x7F0000001000)[0] = 1;
}

// expect: unsure:w
KERNEL compressed_pointer(unsigned handle)
{
    *(float *)((uintptr_t)handle * 16) = 1;
}

// expect: 0:w 1:w unsure:w
KERNEL pointer_in_two_parameters(float *out, float *other, unsigned low, unsigned high)
{
    *out = 1;
    (threadIdx.x ? other : (float *)((uint64_t)high << 32 | low))[0] = 1;
}

// The stack slot's address leaves, so anyone may have changed it.
// expect: 0:w 1:rw indirect:w unsure:w
KERNEL escaped_slot(float *out, float **volatile *mailbox)
{
    mailbox[0] = &out;
    *mailbox[1] = nullptr;
    *out = 1;
}

__device__ __noinline__ float peek(float *p)
{
    return *p;
}

__device__ __noinline__ float poke(float *p)
{
    return *p = 1;
}

__device__ float (*handlers[2])(float *) = {peek, poke};

// expect: 0:w 1:rw
KERNEL known_function_pointer(float *out, float *data, int i)
{
    *out = (i ? peek : poke)(data);
}

// expect: 0:w 1:rw handlers:r unsure:rwa
KERNEL loaded_function_pointer(float *out, float *data, float *unused, int i)
{
    *out = handlers[i](data);
}
