/* What the host passes to the library's own kernels, and what they pass back. C and CUDA C++.
 *
 * A kernel takes a batch of spans and gives each one row of its grid. All addresses of one span
 * are equal modulo 256, so one split into head, 16-byte body and tail serves them all. */
#ifndef RK_KERNELS_ABI_H
#define RK_KERNELS_ABI_H

#include "abi/shadow.h"
#include "abi/signals.h"
#include "base/hash.h"

#include <stdint.h>

enum {
    RK_REPLICAS = 3,
    RK_RECHECKS = 2, /* So many SMs check a repair, so that one of them is sound. */
    RK_MAX_BUFFERS = 256,
    RK_BATCH = 8,               /* One launch takes so many spans. */
    RK_THREADS = 256,           /* A block has so many threads. */
    RK_GATE_THREADS = 64,       /* A gate's block has enough threads to publish. */
    RK_BLOCKS_PER_SM = 4,       /* The kernels' use of registers allows so many. */
    RK_CHECK_BLOCKS_PER_SM = 2, /* Kernels that take rk_check_args allow so many. */
    RK_TILE_BYTES = 16384,      /* A block takes this much at once: 4 vectors a thread. */
    RK_GUARD_BYTES = 256,       /* A guard band lies before and after each copy. */
    RK_POSITION_SHIFT = 52,     /* A position is the buffer's index above the offset in it. */
};

/* The byte that fills a replica's guard bands, and its write-only copies when they are poisoned. */
RK_SHARED_FN uint32_t rk_pattern(unsigned replica)
{
    return replica == 1 ? 0xA5U : 0x5AU;
}

/* One comparison of two replicas, over all buffers. */
typedef struct rk_tally {
    uint64_t compared;  /* Bytes compared, which proves that the comparison ran. */
    uint64_t differing; /* bytes */
    uint64_t
        first_inverted; /* The first difference's position, inverted so that zero means none. */
} rk_tally;

/* How far apart the values were that failed a tolerance, at worst. The first two are the bits of
 * doubles that are not negative, which are in the same order as their values. */
typedef struct rk_worst {
    uint64_t absolute, relative, ulps;
} rk_worst;

typedef struct rk_digest {
    uint64_t sum, bytes;
} rk_digest;

enum {
    RK_SHADOW_ROUNDS = 3
};

/* The tallies of each round of work that runs with its shadow: see shadow.h. */
typedef struct rk_shadow_sums {
    rk_shadow_tally moves[RK_SHADOW_ROUNDS], runs[RK_SHADOW_ROUNDS];
    rk_shadow_tally results[RK_SHADOW_ROUNDS - 1]; /* from the second round on */
    /* Closing fills in the rest. The mismatch is at this position, and in so many bytes or 0. */
    uint64_t position, bytes;
    rk_shadow_sms suspects; /* These worked in the role that lost. */
} rk_shadow_sums;

/* Everything the kernels found out about one unit of work. Zero between units. */
typedef struct rk_findings {
    union {
        struct {
            rk_tally compare[2]; /* replica 0 against 1, and the same again on other SMs */
            rk_tally
                apart[RK_REPLICAS]; /* In a vote, [r] compares the two replicas other than r. */
            rk_tally recheck;       /* This compares the repaired buffers with a winning replica. */
            rk_tally guards;        /* This counts overwritten guard bytes. `compared` is unused. */
            rk_tally unjudged; /* This counts doubles that a float cannot vouch for, likewise. */
            rk_worst worst;
            /* Launches that keep off shared SMs count their blocks here, by partition. */
            uint64_t arrivals[RK_REPLICAS];
            rk_digest evicted[2]; /* Under replay: replica 0, before and after it was moved. */
        };
        rk_shadow_sums shadow; /* Work that runs with its shadow has these instead. */
    };
    rk_digest inputs[2];   /* These sum the guarded inputs, before and after. */
    uint64_t split;        /* No two replicas agree on so many bytes. */
    uint64_t self_checked; /* A repair could be checked by only one SM. */
    uint64_t started_ns;
    rk_signals runs[2]; /* Woven or fenced work signals here: the first run, and later ones. */
} rk_findings;

/* What those tallies are held against. All of it is zero for other work. */
typedef struct rk_shadow_terms {
    uint32_t run_proof, move_proof; /* Each role's `ran` must come to this. */
    uint32_t all_places;            /* Stores that fill all the ranges once have these `places`. */
    uint8_t rounds;                 /* It has 1, or RK_SHADOW_ROUNDS if it can be run again. */
    uint8_t saves;                  /* The work has a checkpoint. */
    uint8_t corrects;               /* A mismatch that a later round settles counts as corrected. */
    uint8_t bounded;                /* Only a fault can make it store outside its ranges. */
} rk_shadow_terms;

/* What the findings are held against. */
typedef struct rk_terms {
    uint64_t bytes;       /* The compared buffers have so many bytes. */
    uint64_t input_bytes; /* The guarded inputs have so many. */
    uint8_t comparisons;  /* Replicas 0 and 1 are compared 0, 1 or 2 times before a vote. */
    uint8_t votes;        /* There is a third replica, at least after a mismatch. */
    uint8_t mixes;        /* RK_VOTE_ELEMENTS */
    uint8_t home;         /* The caller's buffers hold this replica at the vote. */
    /* The stamp of woven work's last launch, or else 0. For such work, `votes` means a rerun. */
    uint32_t stamp;
    rk_shadow_terms shadow;
    uint8_t evicted; /* This replica was moved out of the caller's buffers for the one at `home`. */
} rk_terms;

RK_SHARED_FN int rk_terms_have_shadow(const rk_terms *terms)
{
    return terms->shadow.rounds != 0;
}

typedef enum rk_outcome {
    RK_OUTCOME_UNPROVEN, /* A comparison covered too few bytes, or too many. */
    RK_OUTCOME_CLEAN,
    RK_OUTCOME_CORRECTED,
    RK_OUTCOME_UNCORRECTED,
    RK_OUTCOME_OVERRUN, /* A replica wrote into a guard band, or a woven kernel strayed. */
    RK_OUTCOME_INPUT_CHANGED,
    RK_OUTCOME_COUNT
} rk_outcome;

/* What the blocks of rk_compare_reduced leave for the last of them. Zero between its launches. */
typedef struct rk_floors {
    /* For each span, as the bits of doubles: the largest magnitude among its floats, and the
     * largest difference that only its floor can allow. */
    uint64_t largest[RK_BATCH], needed[RK_BATCH];
    uint32_t finished; /* blocks */
} rk_floors;

/* Device memory that the kernels of one stream of work share. */
typedef struct rk_state {
    rk_findings findings;
    /* With these, rk_seal's blocks pick two to do its work. `first_sm` is 1 + the first one's SM.
     */
    uint32_t first_sm, claimed, arrived, left;
    uint64_t sequence;                 /* So many units have been sealed. */
    uint64_t totals[RK_OUTCOME_COUNT]; /* So many of them had each outcome. */
    rk_floors floors;
} rk_state;

/* What sealing writes to pinned host memory. Its words arrive in any order: `check` tells whether
 * they all have. */
typedef struct rk_record {
    rk_findings findings;
    uint64_t sequence;
    uint64_t finished_ns;
    uint64_t totals[RK_OUTCOME_COUNT];
    uint64_t check;
} rk_record;

enum {
    RK_RECORD_WORDS = sizeof(rk_record) / sizeof(uint64_t)
};

/* `check` is the sum of this over the other words. Zeroed memory is no valid record. */
RK_SHARED_FN uint64_t rk_record_term(unsigned index, uint64_t word)
{
    return rk_mix(word + (RK_GOLDEN_STEP * (index + 1)));
}

/* A kernel holds each address in a struct of this size against this second word before it writes
 * there. A stuck bit cannot change both so that their sum stays the same. The size is part of the
 * sum, or a kernel that fetched another struct's two words by mistake would find them right. */
RK_SHARED_FN uint64_t rk_negative_of(uint64_t start, uint64_t size)
{
    return (size << 32) - start;
}

/* rk_move and rk_exchange */

typedef enum rk_move_kind {
    RK_MOVE_NONE,  /* Fill only the guard bands. */
    RK_MOVE_COPY,  /* to = from; the one kind whose addresses need not be congruent */
    RK_MOVE_FILL,  /* to = byte */
    RK_MOVE_SWAP,  /* Exchange `to` and `from`. */
    RK_MOVE_EVICT, /* to = from, then from = ~unlike */
    RK_MOVE_FLIP,  /* to ^= byte */
} rk_move_kind;

typedef struct rk_move_span {
    uint64_t to, from, size;
    uint64_t unlike;
    uint16_t kind; /* rk_move_kind */
    uint16_t byte;
    uint32_t guarded; /* If set, the guard bands around `to` are filled with `byte`. */
} rk_move_span;

typedef struct rk_move_args {
    uint64_t clock; /* The kernel notes the time here, unless this is 0. */
    uint64_t zero;  /* The compiler cannot know that it is 0, so a span can be read twice. */
    rk_move_span spans[RK_BATCH];
    uint64_t balances[RK_BATCH]; /* Each is the negative of its span's rk_move_sum(). */
} rk_move_args;

/* Of all that says where a span's stores go. */
RK_SHARED_FN uint64_t rk_move_sum(const rk_move_span *span, uint64_t clock)
{
    return span->to + span->from + span->size + clock;
}

/* rk_compare_two and rk_vote, their forms for tolerances, rk_repair and rk_seal */

/* The first five are rk_element's values. */
typedef enum rk_check_kind {
    RK_CHECK_BITS,
    RK_CHECK_F16,
    RK_CHECK_BF16,
    RK_CHECK_F32,
    RK_CHECK_F64,
    RK_CHECK_CUSTOM,  /* The caller's kernel compares it. */
    RK_CHECK_SCRATCH, /* It is repaired, but never compared. */
} rk_check_kind;

typedef struct rk_check_span {
    uint64_t at[RK_REPLICAS]; /* Each replica's copy is at this address. */
    uint64_t size;
    uint64_t ulps;
    double relative, absolute;
    uint32_t buffer;
    uint32_t kind; /* rk_check_kind */
} rk_check_span;

/* Where findings are kept, what they are held against, and where the record goes. */
typedef struct rk_verdict_sink {
    uint64_t state;   /* rk_state */
    uint64_t records; /* It is 0 if this kernel must not publish. */
    /* A power of two: record n goes to records[n % ring]. If 0, every record goes to records[0],
     * and those that are not clean to records[1] as well. */
    uint64_t ring;
    rk_terms terms;
    uint64_t negative, records_negative; /* of `state` and `records`, by rk_negative_of() */
} rk_verdict_sink;

RK_SHARED_FN uint64_t rk_records_size(uint64_t ring)
{
    return (ring ? ring : 2) * sizeof(rk_record);
}

/* rk_repair runs as one block, and rk_seal as a few: they take all `count` spans themselves. */
typedef struct rk_check_args {
    rk_verdict_sink sink;
    uint16_t which;   /* rk_compare_two: the index into findings.compare */
    uint16_t guarded; /* Bit r asks for a check of the guard bands around replica r. */
    uint32_t count;
    rk_check_span spans[RK_BATCH];
} rk_check_args;

/* rk_checksum */

typedef struct rk_digest_span {
    uint64_t at, size;
    uint64_t salt;   /* It tells spans apart that add to one digest. */
    uint64_t digest; /* rk_digest, added to */
} rk_digest_span;

typedef struct rk_digest_args {
    rk_digest_span spans[RK_BATCH];
    uint64_t negatives[RK_BATCH]; /* of their digests, by rk_negative_of() */
} rk_digest_args;

/* rk_gate_device and rk_gate_host decide on a third run, and publish if there is to be none. They
 * take an rk_verdict_sink, and the conditional node's handle or a pinned word for rk_gate_answer().
 */

/* Names the unit, so that a stale or zeroed word is no answer. */
RK_SHARED_FN uint64_t rk_gate_answer(uint64_t sequence, int rerun)
{
    return (sequence << 1) | (rerun ? 1U : 0U);
}

#endif
