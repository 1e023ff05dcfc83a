/* The kernels around work that runs with its shadow. shadow.h says in which order they run. */
#ifndef RK_KERNELS_SHADOW_CUH
#define RK_KERNELS_SHADOW_CUH

#include "kernels/settle.cuh"

static_assert(offsetof(rk_shadow_scratch, board) + sizeof(rk_shadow_board) ==
                  sizeof(rk_shadow_scratch),
              "the list follows both");

/* Gives an address in the struct at `base`, and tells whether it may be written. */
template <class Struct>
static __device__ inline bool lies_within(const rk_shadow_address &base, size_t offset,
                                          uint64_t &address)
{
    address = base.value + offset;
    return lies_within<Struct>(base.negative, address);
}

template <class Struct, class Word>
static __device__ inline void store_within(const rk_shadow_address &base, size_t offset, Word word)
{
    uint64_t address = 0;
    if (lies_within<Struct>(base, offset, address))
        store(address, word);
}

/* One block, in which each thread owns one seat. A launch that is not due is closed twice over, by
 * its seats and by its counters, so that no one wrong store opens it. Nothing here loops, so a
 * fault cannot hang it. */
extern "C" __global__ void __launch_bounds__(RK_SHADOW_SEATS)
    rk_shadow_open(const __grid_constant__ rk_shadow_opening args)
{
    const auto set = [&](size_t offset, unsigned index, uint32_t word) {
        store_within<rk_shadow_scratch>(args.scratch, offset + (index * sizeof word), word);
    };
    const rk_findings *found = &at<const rk_state>(args.state.value)->findings;
    const auto act = static_cast<rk_shadow_act>(args.act);
    const bool due = args.first || rk_shadow_is_due(found, &args.terms, args.round, act);
    /* A lane with a stuck comparison can both find the launch due and take itself for thread 0. So
     * the counters go by the majority, whose sign needs no comparison. */
    const uint32_t start =
        static_cast<uint32_t>(__syncthreads_count(due) - (RK_SHADOW_SEATS / 2)) & RK_SHADOW_CLOSED;
    /* The two SMs of a pair share some hardware, so they are in the same half. */
    const bool other_half = args.round && ((threadIdx.x / 2) % 2) + 1 != args.round;
    bool spared = other_half;
    if (args.lists && args.round == 1) {
        const bool blamed = rk_shadow_is_blamed(
            &found->shadow.runs[0], &args.terms,
            &at<const rk_shadow_scratch>(args.scratch.value)->charges, threadIdx.x);
        spared = __syncthreads_or(blamed) ? blamed : other_half;
    }
    const bool barred = spared || rk_shadow_sms_have(&args.seating.barred, threadIdx.x);

    static_assert(RK_SEAT_FREE == 0, "a mask frees a seat");
    const uint32_t seat = (barred ? RK_SEAT_BARRED : RK_SEAT_FREE) & ~args.unbarred;
    set(offsetof(rk_shadow_scratch, board.seats), threadIdx.x, due ? seat : RK_SEAT_BARRED);
#pragma unroll
    for (unsigned first = 0; first < RK_SHADOW_MOST_CHUNKS / 32; first += RK_SHADOW_SEATS) {
        if (first >= args.receipts)
            break;
        if (first + threadIdx.x < args.receipts)
            set(offsetof(rk_shadow_scratch, board.read), first + threadIdx.x, 0);
    }
    if (args.first && threadIdx.x < sizeof(rk_shadow_trace) / sizeof(uint32_t)) {
        set(offsetof(rk_shadow_scratch, move), threadIdx.x, 0);
        set(offsetof(rk_shadow_scratch, run), threadIdx.x, 0);
    }
    if (args.first && args.lists) {
        set(offsetof(rk_shadow_scratch, charges.chunks), 0, 0);
        set(offsetof(rk_shadow_scratch, charges.garbled), 0, 0);
        set(offsetof(rk_shadow_scratch, charges.seats), threadIdx.x, 0);
    }
    if (threadIdx.x != 0)
        return;
    set(offsetof(rk_shadow_scratch, board.next[RK_ROLE_SHADOW]), 0, start);
    set(offsetof(rk_shadow_scratch, board.next[RK_ROLE_PRIMARY]), 0,
        act == RK_ACT_DIGEST ? RK_SHADOW_CLOSED : start);
    set(offsetof(rk_shadow_scratch, board.declined), 0, start | (args.unbarred & RK_SHADOW_CLOSED));
    set(offsetof(rk_shadow_scratch, board.seated), 0, 0);
    set(offsetof(rk_shadow_scratch, board.busy), 0, 0);
    set(offsetof(rk_shadow_scratch, board.sorting), 0, args.round ? 0 : args.seating.sorting);
    if (!args.first)
        return;
    /* A faulty SM may come here in a later round too, and must not erase the other flags. */
    uint64_t flags = 0;
    if (lies_within<rk_state>(args.state, offsetof(rk_state, findings.shadow.runs[0].flags), flags))
        atomicOr(at<uint32_t>(flags), RK_SHADOW_OPENED);
    store_within<rk_state>(args.state, offsetof(rk_state, findings.started_ns), now_ns() | 1ULL);
}

/* Each thread owns one chunk's entries. */
extern "C" __global__ void __launch_bounds__(RK_THREADS)
    rk_shadow_charge(const __grid_constant__ rk_shadow_charging args)
{
    const auto count = [&](size_t offset, unsigned index) {
        uint64_t address = 0;
        if (lies_within<rk_shadow_scratch>(args.scratch, offset + (index * sizeof(uint32_t)),
                                           address))
            atomicAdd(at<uint32_t>(address), 1);
    };
    const unsigned chunk = (blockIdx.x * RK_THREADS) + threadIdx.x;
    if (chunk >= args.chunks)
        return;
    const rk_shadow_entry *entries =
        at<const rk_shadow_entry>(args.scratch.value + sizeof(rk_shadow_scratch)) +
        (size_t{chunk} * RK_ROLES);
    /* The shadow subtracts what the primary adds. */
    if (entries[RK_ROLE_PRIMARY].sum + entries[RK_ROLE_SHADOW].sum == 0)
        return;
    count(offsetof(rk_shadow_scratch, charges.chunks), 0);
#pragma unroll
    for (unsigned role = 0; role < RK_ROLES; role++) {
        const unsigned seat = entries[role].seat % RK_SHADOW_SEATS;
        if (entries[role].seat == rk_shadow_signed_seat(seat))
            count(offsetof(rk_shadow_scratch, charges.seats), seat);
        else
            count(offsetof(rk_shadow_scratch, charges.garbled), 0);
    }
}

/* Each thread owns every so-manyth word, for as many threads as the grid has. */
extern "C" __global__ void __launch_bounds__(RK_THREADS)
    rk_shadow_weigh(const __grid_constant__ rk_shadow_weighing args)
{
    const uint64_t threads = static_cast<uint64_t>(gridDim.x) * RK_THREADS;
    uint32_t weight = 0;
#pragma unroll 4
    for (uint64_t word = (static_cast<uint64_t>(blockIdx.x) * RK_THREADS) + threadIdx.x;
         word < args.words; word += threads) {
        const uint64_t address = args.start + (word * sizeof weight);
        weight += rk_shadow_weight(address, load<uint32_t>(address));
    }
    weight = static_cast<uint32_t>(block_sum(weight));
    uint64_t places = 0;
    if (threadIdx.x == 0 &&
        lies_within<rk_shadow_tally>(args.tally, offsetof(rk_shadow_tally, places), places))
        atomicAdd(at<uint32_t>(places), weight * args.sign);
}

/* One block. */
extern "C" __global__ void __launch_bounds__(RK_GATE_THREADS)
    rk_shadow_close(const __grid_constant__ rk_shadow_closing args)
{
    draft &local = read_state(args.sink);
    rk_findings *found = &local.record.findings;
    const rk_shadow_scratch *scratch = at<const rk_shadow_scratch>(args.scratch);
    if (threadIdx.x == 0) {
        const rk_shadow_ruling ruling = rk_shadow_rule(found, &args.sink.terms.shadow);
        const rk_shadow_trace *trace = ruling.in_move ? &scratch->move : &scratch->run;
        if (ruling.outvoted >= 0)
            found->shadow.suspects = trace->workers[ruling.outvoted];
        rk_shadow_locate(&found->shadow, scratch->run.moment, args.ranges, args.count);
    }
    __syncthreads(); /* The findings are complete. */
    publish(args.sink, local);
}

#endif
