/* From the tallies of work that runs with its shadow to a verdict. As with judge.h, the device uses
 * these functions to decide what runs next, and the host applies them again to the raw sums.
 *
 * The work runs in up to three *rounds*, each with a primary and a shadow. The first has all the
 * SMs. After a mismatch the second has one half of them, and the third the other, so one faulty SM
 * spoils at most one of those. A round whose two roles agree *settles* the work.
 *
 * Work that lists its chunks may show which SMs are to blame: those that had a hand in most of the
 * chunks whose roles differ. The second round then has all SMs but those.
 *
 * Work that may read what it writes has a checkpoint. Each round begins with a move, which saves
 * the buffers until the work has run, and restores them from then on. A move has a shadow too, and
 * the work runs only after one that agreed.
 *
 * The loops here have fixed counts, so that the compiler unrolls them, and no fault hangs them. */
#ifndef RK_KERNELS_SHADOW_H
#define RK_KERNELS_SHADOW_H

#include "kernels/abi.h"

#include <stdbool.h>

/* The launches of a round, in their order. */
typedef enum rk_shadow_act {
    RK_ACT_SAVE,
    RK_ACT_RESTORE,
    RK_ACT_RUN,
    /* The shadow of a move digests the result. Only reruns have this, and only of work that may
     * mismatch on a healthy GPU. */
    RK_ACT_DIGEST,
} rk_shadow_act;

/* A range of a buffer that the work may write. */
typedef struct rk_shadow_range {
    uint64_t start, size;
    uint64_t position; /* of its start, as in rk_tally */
} rk_shadow_range;

/* What the first round's list shows. */
typedef struct rk_shadow_charges {
    uint32_t chunks;                 /* The roles differ in so many. */
    uint32_t garbled;                /* So many of those have an entry that names no seat. */
    uint32_t seats[RK_SHADOW_SEATS]; /* Each has run so many of those. */
} rk_shadow_charges;

/* The work's own memory begins with this. The list follows, if there is one, and the checkpoint. */
typedef struct rk_shadow_scratch {
    rk_shadow_trace move, run; /* of the first round */
    rk_shadow_trace unread;    /* of the others */
    rk_shadow_charges charges;
    rk_shadow_board board;
} rk_shadow_scratch;

/* What the host has learnt of the SMs from earlier mismatches. */
typedef struct rk_shadow_seating {
    rk_shadow_sms barred;
    uint32_t sorting; /* See rk_shadow_board. */
} rk_shadow_seating;

/* Of a struct. See rk_negative_of(). */
typedef struct rk_shadow_address {
    uint64_t value, negative;
} rk_shadow_address;

/* rk_shadow_open makes the board ready for a launch, which does nothing unless it is due. */
typedef struct rk_shadow_opening {
    rk_shadow_address state, scratch;
    rk_shadow_terms terms;
    rk_shadow_seating seating;
    uint32_t round, act;
    uint32_t receipts; /* So many words of rk_shadow_board.read are used. */
    uint32_t first;    /* It is the work's first launch, and notes that and the time. */
    uint32_t lists;    /* The work lists its chunks. */
    /* All ones if no SM is to be barred, else 0. Without it, a faulty SM could bar all others by a
     * wrong comparison, and then run both roles itself. */
    uint32_t unbarred;
} rk_shadow_opening;

/* rk_shadow_charge reads the list. */
typedef struct rk_shadow_charging {
    rk_shadow_address scratch;
    uint32_t chunks;
} rk_shadow_charging;

/* rk_shadow_close traces a mismatch, and publishes the record. */
typedef struct rk_shadow_closing {
    rk_verdict_sink sink;
    uint64_t scratch, count;
    rk_shadow_range ranges[RK_SHADOW_MOST_RANGES];
} rk_shadow_closing;

/* rk_shadow_weigh adds the weight of some words of memory, times `sign`, to a tally's `places`. */
typedef struct rk_shadow_weighing {
    rk_shadow_address tally;
    uint64_t start, words;
    uint32_t sign;
} rk_shadow_weighing;

/* rk_shadow_move copies between addresses that are equal modulo this, so much for each thread. */
enum {
    RK_SHADOW_MOVE_BYTES = 16
};

typedef struct rk_shadow_moved {
    uint64_t to, from, size;
    uint32_t first_block, end_block; /* These blocks of the grid move it. */
} rk_shadow_moved;

typedef struct rk_shadow_moving {
    rk_shadow_moved spans[RK_SHADOW_MOST_RANGES];
} rk_shadow_moving;

typedef struct rk_shadow_ruling {
    rk_outcome outcome;
    int outvoted; /* a role, or -1 */
    bool in_move; /* That lost in the first move, and the work did not run in the first round. */
    bool shared;  /* The runs that vouch for the result may have shared an SM. */
    bool unfit;   /* The result is right, but a shadow cannot tell that. */
    bool strayed; /* A fault sent a store where no round puts it right. */
} rk_shadow_ruling;

RK_SHARED_FN uint32_t rk_shadow_mark(rk_shadow_act act)
{
    return (uint32_t)RK_SHADOW_FIRST_MARK << act;
}

RK_SHARED_FN bool rk_shadow_is_used(const rk_shadow_tally *tally)
{
    const uint32_t flags = tally->flags & ~(uint32_t)RK_SHADOW_OPENED;
    return (tally->sums[0] | tally->sums[1] | tally->ran[0] | tally->ran[1] | flags) != 0;
}

RK_SHARED_FN bool rk_shadow_agrees(const rk_shadow_tally *tally, uint32_t proof, rk_shadow_act act)
{
    return tally->ran[0] == proof && tally->ran[1] == proof && tally->sums[0] == tally->sums[1] &&
           !(tally->flags & RK_SHADOW_UNCOUNTED) &&
           (tally->flags & ~((uint32_t)RK_SHADOW_FIRST_MARK - 1)) == rk_shadow_mark(act);
}

RK_SHARED_FN bool rk_shadow_ran_before(const rk_shadow_sums *sums, unsigned round)
{
    return (round > 0 && rk_shadow_is_used(&sums->runs[0])) ||
           (round > 1 && rk_shadow_is_used(&sums->runs[1]));
}

RK_SHARED_FN uint32_t rk_shadow_flags(const rk_shadow_sums *sums, unsigned round)
{
    return sums->moves[round].flags | sums->runs[round].flags;
}

/* The move that a round is to begin with. */
RK_SHARED_FN rk_shadow_act rk_shadow_move_of(const rk_shadow_sums *sums, unsigned round)
{
    return rk_shadow_ran_before(sums, round) ? RK_ACT_RESTORE : RK_ACT_SAVE;
}

/* Whether the round's checkpoint rests on one SM's agreement with itself, though SMs have differed.
 */
RK_SHARED_FN bool rk_shadow_saved_alone(const rk_shadow_sums *sums, unsigned round)
{
    const bool ran_first = rk_shadow_is_used(&sums->runs[0]);
    const unsigned saving = rk_shadow_ran_before(sums, round) ? !ran_first : round;
    const uint32_t mismatched = ran_first ? sums->runs[0].flags : sums->moves[0].flags;
    return round > 0 && (sums->moves[saving].flags & ~mismatched & RK_SHADOW_SHARED);
}

/* Whether the round's run had the buffers as the work found them, and could be undone. */
RK_SHARED_FN bool rk_shadow_began_well(const rk_shadow_sums *sums, const rk_shadow_terms *terms,
                                       unsigned round)
{
    const rk_shadow_act act = rk_shadow_move_of(sums, round);
    return !terms->saves || (rk_shadow_agrees(&sums->moves[round], terms->move_proof, act) &&
                             !rk_shadow_saved_alone(sums, round));
}

/* After a mismatch between SMs, one SM's agreement with itself counts for nothing. */
RK_SHARED_FN bool rk_shadow_settles(const rk_shadow_sums *sums, const rk_shadow_terms *terms,
                                    unsigned round)
{
    return rk_shadow_began_well(sums, terms, round) &&
           !(rk_shadow_flags(sums, round) & ~rk_shadow_flags(sums, 0) & RK_SHADOW_SHARED) &&
           rk_shadow_agrees(&sums->runs[round], terms->run_proof, RK_ACT_RUN);
}

/* Whether the work may have written what it has not declared, which must not be done again. */
RK_SHARED_FN bool rk_shadow_overran(const rk_shadow_sums *sums, const rk_shadow_terms *terms,
                                    unsigned round)
{
    return !terms->bounded && (sums->runs[round].flags & RK_SHADOW_STRAYED);
}

/* Findings that publishing has erased call for nothing. A fault can erase a part of them, so the
 * sign of that is in the very word which tells that the work has run. */
RK_SHARED_FN bool rk_shadow_needs_round(const rk_findings *found, const rk_shadow_terms *terms,
                                        unsigned round)
{
    const bool opened = found->shadow.runs[0].flags & RK_SHADOW_OPENED;
    bool needed = round == 0 || (round < terms->rounds && opened);
    for (unsigned earlier = 0; earlier + 1 < RK_SHADOW_ROUNDS; earlier++) {
        needed =
            needed && (earlier >= round || (!rk_shadow_settles(&found->shadow, terms, earlier) &&
                                            !rk_shadow_overran(&found->shadow, terms, earlier)));
    }
    return needed;
}

RK_SHARED_FN bool rk_shadow_is_due(const rk_findings *found, const rk_shadow_terms *terms,
                                   unsigned round, rk_shadow_act act)
{
    const rk_shadow_sums *sums = &found->shadow;
    if (!rk_shadow_needs_round(found, terms, round))
        return false;
    if (act == RK_ACT_DIGEST)
        return !rk_shadow_settles(sums, terms, round);
    /* The work's later launches must not read what an earlier one has left out. */
    if (sums->runs[round].flags & RK_SHADOW_IMPATIENT)
        return false;
    /* The last round leaves a result whatever has gone wrong. */
    if (act == RK_ACT_RUN)
        return rk_shadow_began_well(sums, terms, round) || round + 1 == RK_SHADOW_ROUNDS;
    return act == rk_shadow_move_of(sums, round);
}

/* Whether the list blames the seat. It is whole only if both roles have run each chunk. */
RK_SHARED_FN bool rk_shadow_is_blamed(const rk_shadow_tally *first, const rk_shadow_terms *terms,
                                      const rk_shadow_charges *charges, unsigned seat)
{
    return first->ran[0] == terms->run_proof && first->ran[1] == terms->run_proof &&
           !(first->flags & RK_SHADOW_SHARED) && !charges->garbled &&
           charges->seats[seat] > charges->chunks / 2;
}

/* Whether a round before `last` may have stored where that one does not. Any of the flags that are
 * `telling` says so. */
RK_SHARED_FN bool rk_shadow_left_strays(const rk_shadow_sums *sums, const rk_shadow_terms *terms,
                                        unsigned last, uint32_t telling)
{
    const uint32_t places = sums->runs[last].places;
    bool strays = false;
    for (unsigned round = 0; round + 1 < RK_SHADOW_ROUNDS; round++) {
        if (round >= last)
            continue;
        const rk_shadow_tally *run = &sums->runs[round];
        const bool misplaced = rk_shadow_is_used(run) && run->places != places;
        strays = strays || (rk_shadow_flags(sums, round) & telling) ||
                 (misplaced && !terms->saves && places != terms->all_places);
    }
    return strays;
}

/* Whether an atomic has not done to memory what it was told. It may have gone anywhere. */
RK_SHARED_FN bool rk_shadow_is_out_of_balance(const rk_shadow_sums *sums)
{
    bool out = false;
    for (unsigned round = 0; round < RK_SHADOW_ROUNDS; round++)
        out = out || ((sums->runs[round].flags & RK_SHADOW_WEIGHED) && sums->runs[round].places);
    return out;
}

/* Whether a fault in the opening of a launch let it run when it was not due. No later round makes
 * up for a move in the wrong direction, nor for a digest that has had a primary. */
RK_SHARED_FN bool rk_shadow_ran_out_of_turn(const rk_shadow_sums *sums,
                                            const rk_shadow_terms *terms, unsigned last)
{
    bool ran = false;
    for (unsigned round = 0; round < RK_SHADOW_ROUNDS; round++) {
        const bool used = rk_shadow_is_used(&sums->runs[round]);
        const uint32_t others =
            sums->moves[round].flags & ~rk_shadow_mark(rk_shadow_move_of(sums, round));
        const rk_shadow_tally *digest = &sums->results[round ? round - 1 : 0];
        ran = ran || others >= RK_SHADOW_FIRST_MARK || digest->ran[RK_ROLE_PRIMARY] ||
              digest->sums[RK_ROLE_PRIMARY] ||
              (round > last ? used || rk_shadow_is_used(&sums->moves[round])
                            : used && !rk_shadow_began_well(sums, terms, round));
    }
    return ran;
}

/* Work that digests its results has no list. So the primaries of its last two rounds share no SM,
 * and are replicas of each other too. If they leave the same memory, the shadows differ only since
 * the kernel needs its own stores back, or has a race that does no harm. But memory that does not
 * hold what was stored may be wrong for both. */
RK_SHARED_FN bool rk_shadow_results_agree(const rk_shadow_sums *sums, const rk_shadow_terms *terms)
{
    bool agree = terms->move_proof &&
                 sums->results[0].sums[RK_ROLE_SHADOW] == sums->results[1].sums[RK_ROLE_SHADOW];
    for (unsigned round = 1; round < RK_SHADOW_ROUNDS; round++) {
        agree = agree && rk_shadow_began_well(sums, terms, round) &&
                sums->runs[round].sums[RK_ROLE_PRIMARY] != sums->runs[round].sums[RK_ROLE_SHADOW] &&
                sums->runs[round].ran[RK_ROLE_PRIMARY] == terms->run_proof &&
                sums->results[round - 1].ran[RK_ROLE_SHADOW] == terms->move_proof &&
                !(rk_shadow_flags(sums, round) & (RK_SHADOW_STRAYED | RK_SHADOW_UNEQUAL));
    }
    return agree;
}

/* The first role that differs in the first round from the same act of a round that agreed, or -1.
 */
RK_SHARED_FN int rk_shadow_loser(const rk_shadow_tally *rounds, unsigned agreed)
{
    const bool alike = (rounds[0].flags & rounds[agreed].flags) >= RK_SHADOW_FIRST_MARK;
    for (int role = 0; alike && role < RK_ROLES; role++) {
        if (rounds[0].sums[role] != rounds[agreed].sums[role])
            return role;
    }
    return -1;
}

/* Whether the first round has settled the work, and nothing else has happened. */
RK_SHARED_FN bool rk_shadow_is_uneventful(const rk_shadow_sums *sums, const rk_shadow_terms *terms)
{
    unsigned events = (sums->runs[0].flags & (RK_SHADOW_STRAYED | RK_SHADOW_WEIGHED)) |
                      (terms->saves ? 0 : sums->moves[0].flags);
    for (unsigned round = 1; round < RK_SHADOW_ROUNDS; round++) {
        events |= rk_shadow_is_used(&sums->moves[round]);
        events |= rk_shadow_is_used(&sums->runs[round]);
        events |= rk_shadow_is_used(&sums->results[round - 1]);
    }
    return !events && rk_shadow_settles(sums, terms, 0);
}

RK_SHARED_FN rk_shadow_ruling rk_shadow_rule(const rk_findings *found, const rk_shadow_terms *terms)
{
    const rk_shadow_sums *sums = &found->shadow;
    rk_shadow_ruling ruling = {RK_OUTCOME_UNCORRECTED, -1, false, false, false, false};
    /* The rest would say the same, but the stream waits while one thread works through it. */
    if (rk_shadow_is_uneventful(sums, terms)) {
        ruling.outcome = RK_OUTCOME_CLEAN;
        ruling.shared = (rk_shadow_flags(sums, 0) & RK_SHADOW_SHARED) != 0;
        return ruling;
    }
    unsigned last = 0;
    for (unsigned round = 1; round < RK_SHADOW_ROUNDS; round++)
        last += rk_shadow_needs_round(found, terms, round);
    const bool settled = rk_shadow_settles(sums, terms, last);
    ruling.shared = (rk_shadow_flags(sums, last) & RK_SHADOW_SHARED) != 0;
    /* Where no round settles, a store that does not stay is more likely to have lost a race. */
    const uint32_t telling = RK_SHADOW_STRAYED | (settled ? RK_SHADOW_LOST : 0);
    ruling.strayed =
        rk_shadow_left_strays(sums, terms, last, telling) || rk_shadow_is_out_of_balance(sums) ||
        ((!settled || ruling.shared) && (rk_shadow_flags(sums, last) & RK_SHADOW_STRAYED));

    ruling.in_move = !rk_shadow_is_used(&sums->runs[0]);
    if (settled)
        ruling.outvoted = rk_shadow_loser(ruling.in_move ? sums->moves : sums->runs, last);

    if (rk_shadow_overran(sums, terms, last)) {
        ruling.outcome = RK_OUTCOME_OVERRUN;
    } else if (last == 0 && !rk_shadow_is_used(&sums->runs[0])) {
        ruling.outcome = RK_OUTCOME_UNPROVEN;
    } else if (ruling.strayed || rk_shadow_ran_out_of_turn(sums, terms, last)) {
        ruling.outcome = RK_OUTCOME_UNCORRECTED;
    } else if (settled && last == 0) {
        ruling.outcome = RK_OUTCOME_CLEAN;
    } else if (settled && (sums->runs[0].flags & sums->runs[1].flags & RK_SHADOW_IMPATIENT)) {
        /* One fault does not hold up both rounds, so the kernel is that slow. */
        ruling.outcome = RK_OUTCOME_CLEAN;
        ruling.unfit = true;
        ruling.outvoted = -1;
    } else if (settled) {
        ruling.outcome = terms->corrects ? RK_OUTCOME_CORRECTED : RK_OUTCOME_UNCORRECTED;
    } else if (rk_shadow_results_agree(sums, terms)) {
        ruling.outcome = RK_OUTCOME_CLEAN;
        ruling.unfit = true;
        ruling.shared = ruling.shared || (rk_shadow_flags(sums, 1) & RK_SHADOW_SHARED);
    }
    return ruling;
}

/* ---- Where a mismatch lies ---- */

/* The inverse of an odd number modulo 2^64. Each step doubles the bits that are right. */
RK_SHARED_FN uint64_t rk_shadow_inverse(uint64_t odd)
{
    uint64_t inverse = odd;
    for (unsigned right = 3; right < 64; right *= 2)
        inverse *= 2 - (odd * inverse);
    return inverse;
}

/* `change` is what the stores to `address` have made two sums differ by. If one word explains that,
 * narrows the mismatch to its bytes that differ. */
RK_SHARED_FN void rk_shadow_narrow(uint64_t address, uint64_t change, rk_shadow_sums *sums)
{
    uint32_t key = rk_shadow_place(address) | 1;
    for (uint64_t word = 0; word < RK_SHADOW_STORE_WORDS; word++, key *= RK_SHADOW_KEY_FACTOR) {
        uint64_t difference = change * rk_shadow_inverse(key);
        difference = difference >> 63 ? 0 - difference : difference;
        if (difference >> 32)
            continue;
        unsigned below = 0;
        unsigned used = 0;
        for (unsigned byte = 0; byte < 4; byte++) {
            below += (uint32_t)difference << (8 * byte) == 0;
            used += difference >> (8 * byte) != 0;
        }
        sums->position += (4 * word) + below;
        sums->bytes = used - below;
        return;
    }
}

/* If the first round's roles differ at one address only, their moments differ by that address times
 * what their sums do. If not, the quotient is noise, and lies in no range. Then no bytes are said
 * to differ, from the start of the first range. */
RK_SHARED_FN void rk_shadow_locate(rk_shadow_sums *sums, uint64_t moment,
                                   const rk_shadow_range *ranges, uint64_t count)
{
    const uint64_t change =
        sums->runs[0].sums[RK_ROLE_PRIMARY] - sums->runs[0].sums[RK_ROLE_SHADOW];
    sums->position = ranges[0].position;
    unsigned zeros = 0;
    for (unsigned step = 16; step; step /= 2)
        zeros += (uint32_t)(change >> zeros) << (32 - step) ? 0 : step;
    if (!(uint32_t)change || (moment >> zeros << zeros) != moment)
        return;
    /* Only the address's low bits can be known, but at least 33 of them. */
    const uint64_t address = (moment >> zeros) * rk_shadow_inverse(change >> zeros);
    uint64_t found = 0;
    for (unsigned i = RK_SHADOW_MOST_RANGES; i-- > 0;) {
        const uint64_t offset = (address - ranges[i].start) & (~UINT64_C(0) >> zeros);
        if (i >= count || offset >= ranges[i].size)
            continue;
        sums->position = ranges[i].position + offset;
        found = ranges[i].start + offset;
    }
    sums->bytes = found != 0;
    if (found)
        rk_shadow_narrow(found, change, sums);
}

#endif
