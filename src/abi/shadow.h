/* What the runtime passes to a kernel that runs with its shadow (ptx/passes/shadow/shadow.h), and
 * what that passes back. This header serves both C and CUDA C++. */
#ifndef RK_ABI_SHADOW_H
#define RK_ABI_SHADOW_H

#include "base/hash.h"

/* Each block of the plain launch runs once in each role. These are also the replicas' numbers. */
typedef enum rk_shadow_role {
    RK_ROLE_PRIMARY, /* It stores, and digests what memory then holds. */
    RK_ROLE_SHADOW,  /* It only digests what it would have stored. */
    RK_ROLES
} rk_shadow_role;

enum {
    RK_SHADOW_SEATS = 256, /* SMs whose numbers are equal modulo this share a role. */
    RK_SHADOW_MOST_CHUNKS = 1 << 16,
    RK_SHADOW_MOST_RANGES = 8,
    RK_SHADOW_STORE_WORDS = 4, /* The widest store has so many words of 32 bits. */
};

/* What the board says of an SM. */
enum rk_shadow_seat {
    RK_SEAT_FREE,
    RK_SEAT_CLAIMED, /* A running block is about to give it a role. */
    RK_SEAT_TAKEN,   /* plus the role */
    RK_SEAT_BARRED = RK_SEAT_TAKEN + RK_ROLES,
};

/* A counter of the board that starts from this hands out nothing. */
#define RK_SHADOW_CLOSED 0x80000000U

/* A bit for each seat. */
typedef struct rk_shadow_sms {
    uint32_t words[RK_SHADOW_SEATS / 32];
} rk_shadow_sms;

RK_SHARED_FN unsigned rk_shadow_sms_have(const rk_shadow_sms *sms, unsigned seat)
{
    return (sms->words[seat / 32] >> (seat % 32)) & 1;
}

/* What launches add to that serves only to trace a mismatch. */
typedef struct rk_shadow_trace {
    /* The primary adds each term (see below) times its address, and the shadow subtracts. */
    uint64_t moment;
    rk_shadow_sms workers[RK_ROLES]; /* These have run a chunk. */
} rk_shadow_trace;

/* Atomics on one line of the cache take turns, so a busy counter keeps others at a distance. */
typedef struct rk_shadow_counter {
    uint32_t count, unused[63];
} rk_shadow_counter;

/* Where the blocks of one launch share out its work. A *chunk* is a run of consecutive blocks of
 * the plain launch. All of it starts as zeros, but for what is to be closed or barred. */
typedef struct rk_shadow_board {
    rk_shadow_counter next[RK_ROLES]; /* Each role has drawn so many chunks. */
    uint32_t seated;                  /* So many SMs have been given a role. */
    uint32_t declined;                /* So many blocks have found themselves on a barred SM. */
    /* In an ordered launch, so many blocks have started, and have neither ended nor are waiting for
     * a shadow. From RK_SHADOW_CLOSED on, it says that such a wait has proved to be in vain. */
    uint32_t busy;
    /* If this is not 0, an SM after the first two is a primary if an odd number of these bits are
     * set in its number with RK_SHADOW_SEATS added. */
    uint32_t sorting;
    uint32_t seats[RK_SHADOW_SEATS];
    uint32_t
        read[RK_SHADOW_MOST_CHUNKS / 32]; /* In an ordered launch: the shadows that are done. */
} rk_shadow_board;

/* If the kernel was rewritten to list its chunks, one of these for each chunk and role follows the
 * board. They tell which SMs a mismatch is likely to come from, and vouch for nothing. */
typedef struct rk_shadow_entry {
    uint32_t sum;  /* The low half of what the chunk added to its threads' sums. */
    uint32_t seat; /* rk_shadow_signed_seat() */
} rk_shadow_entry;

/* The seat, and above it its complement, so that no stuck bit turns it into another. */
#define RK_SHADOW_SEAT_FACTOR 0xFFFF0001U
#define RK_SHADOW_SEAT_BIAS 0xFFFF0000U

RK_SHARED_FN uint32_t rk_shadow_signed_seat(uint32_t seat)
{
    return (seat * RK_SHADOW_SEAT_FACTOR) + RK_SHADOW_SEAT_BIAS;
}

enum rk_shadow_flag {
    RK_SHADOW_STRAYED = 1 << 0, /* The primary stored outside its ranges. */
    RK_SHADOW_SHARED = 1 << 1,  /* An SM may have had both roles, or have worked though barred. */
    RK_SHADOW_LOST =
        1 << 2, /* A store of the primary's may have gone elsewhere than it was sent. */
    RK_SHADOW_UNEQUAL = 1 << 3,    /* The primary read back something else than it had stored. */
    RK_SHADOW_UNCOUNTED = 1 << 4,  /* Some store is missing from the sums. */
    RK_SHADOW_IMPATIENT = 1 << 5,  /* A primary has left a chunk out, whose shadow took too long. */
    RK_SHADOW_WEIGHED = 1 << 6,    /* The caller has weighed memory before and after the launch. */
    RK_SHADOW_OPENED = 1 << 7,     /* The caller has set this before any launch. */
    RK_SHADOW_FIRST_MARK = 1 << 8, /* This and the higher bits are the caller's. */
};

/* What launches add to. The sums do not depend on the order of the stores. */
typedef struct rk_shadow_tally {
    /* A store adds its *term*: 2^32 times its key, and each of its words times a key of its own. */
    uint64_t sums[RK_ROLES];
    uint32_t ran[RK_ROLES]; /* A finished chunk adds its number, counting from 1. */
    /* If the kernel was rewritten to sum places, a store of the primary's adds rk_shadow_stretch().
     * So stores that fill a range once add up to the same, however they divide it. Otherwise an
     * atomic on an integer adds what it should add to the weight of memory. The weight before is
     * added too, and that after is taken off. */
    uint32_t places;
    uint32_t flags;
} rk_shadow_tally;

typedef enum rk_shadow_order {
    RK_ORDER_NONE,
    RK_ORDER_WAIT,        /* A chunk's primary starts when its shadow has ended. */
    RK_ORDER_WAIT_OR_SKIP /* After half a minute it gives up, and leaves the work to a rerun. */
} rk_shadow_order;

/* The added parameters, in their order. Each has 64 bits, of which the *narrow* words use 32. The
 * narrow ones add up to all ones, and so do the *wide* ones, so a block can tell if it misreads
 * any.
 */
typedef enum rk_shadow_word {
    RK_SHADOW_NARROW_BALANCE,
    RK_SHADOW_GRID, /* The plain launch's grid along X, and in the next two along Y and Z. */
    RK_SHADOW_BLOCKS = RK_SHADOW_GRID + 3,
    RK_SHADOW_CHUNK_BLOCKS,
    RK_SHADOW_CHUNKS,
    RK_SHADOW_ORDER,
    RK_SHADOW_MARK, /* A block that has done any work adds these flags to the tally. */
    RK_SHADOW_ONE,  /* It is 1, which no compiler knows. */

    RK_SHADOW_WIDE_BALANCE,
    RK_SHADOW_BOARD, /* Each of these three addresses is followed by its negative. */
    RK_SHADOW_TALLY = RK_SHADOW_BOARD + 2,
    RK_SHADOW_TRACE = RK_SHADOW_TALLY + 2,
    RK_SHADOW_RANGES = RK_SHADOW_TRACE + 2, /* The start and the size of each range follow. */
    RK_SHADOW_MOST_WORDS = RK_SHADOW_RANGES + (2 * RK_SHADOW_MOST_RANGES)
} rk_shadow_word;

/* The name of each parameter that holds a range's start begins so, for tools that read the PTX. */
#define RK_SHADOW_RANGE_NAME "rk_shadow_range_"

/* The odd factors of the hash below, and the one between the keys of a store's words. */
#define RK_SHADOW_LOW_FACTOR 0x9E3779B1U
#define RK_SHADOW_HIGH_FACTOR 0x85EBCA77U
#define RK_SHADOW_KEY_FACTOR 0x27D4EB2FU
#define RK_SHADOW_FOLD 15

RK_SHARED_FN uint32_t rk_shadow_mix(uint64_t address)
{
    return ((uint32_t)address * RK_SHADOW_LOW_FACTOR) +
           ((uint32_t)(address >> 32) * RK_SHADOW_HIGH_FACTOR);
}

RK_SHARED_FN uint32_t rk_shadow_fold(uint32_t mixed)
{
    return mixed ^ (mixed >> RK_SHADOW_FOLD);
}

/* With its lowest bit set, this is the key of a store to the address, and of its first word. */
RK_SHARED_FN uint32_t rk_shadow_place(uint64_t address)
{
    return rk_shadow_fold(rk_shadow_mix(address));
}

/* What a store of so many bytes adds to a tally's `places`: the place of its end, less that of its
 * start. No store crosses a multiple of 2^32, so the end counts as having the start's high half. */
RK_SHARED_FN uint32_t rk_shadow_stretch(uint64_t start, uint32_t bytes)
{
    const uint32_t mixed = rk_shadow_mix(start);
    return rk_shadow_fold(mixed + (bytes * RK_SHADOW_LOW_FACTOR)) - rk_shadow_fold(mixed);
}

/* What stores add that fill a range once. */
RK_SHARED_FN uint32_t rk_shadow_places_of(uint64_t start, uint64_t size)
{
    uint32_t places = 0;
    for (const uint64_t end = start + size; start < end;) {
        const uint64_t boundary = (start | UINT32_MAX) + 1;
        const uint64_t next = boundary < end ? boundary : end;
        places += rk_shadow_stretch(start, (uint32_t)(next - start));
        start = next;
    }
    return places;
}

/* The *weight* of memory is the sum of its words of 32 bits, each times the key of its address. */
RK_SHARED_FN uint32_t rk_shadow_weight(uint64_t address, uint32_t word)
{
    return (rk_shadow_place(address) | 1) * word;
}

/* What a role's `ran` gains when it has run each of so many chunks once. */
RK_SHARED_FN uint32_t rk_shadow_proof(uint32_t chunks)
{
    return (uint32_t)((uint64_t)chunks * (chunks + 1) / 2);
}

#endif
