/* The code around the kernel's two bodies. It gives each block a role, draws chunks for it, and
 * adds its sums to the tally. The block's first thread, its *leader*, does all that involves other
 * blocks, and keeps what it knows in shared memory, so that the bodies have the registers.
 *
 * Whatever the scheduler does, both roles run whole, and nothing waits for a block that has yet to
 * start:
 * - A role belongs to an SM. The first SM on which a block starts is a shadow, the second a
 *   primary, and so on in turn, unless the board sorts the rest. Each block draws chunks until its
 * role has none left.
 * - A shadow never waits while it has work. A primary waits only for a shadow, and if there is a
 *   primary then a shadow has started.
 * - If no second SM turns up, the shadows become primaries when they are done, and say that they
 *   shared their SM. So does the launch's last block if all have landed on barred SMs.
 *
 * A faulty SM must neither hang the launch nor store astray here, where no digest would show it:
 * - Each thread begins by trying the arithmetic that ends the loops and finds stray stores, and
 *   leaves if that is wrong. The other SMs then do the work.
 * - Each write to global memory first holds its address against a second word of the parameters.
 * - Each loop counts towards an end. The tally then shows what is missing.
 */
#include "ptx/passes/shadow/steps.h"

#include <stddef.h>

enum {
    PATIENCE = 96, /* polls, whose naps take about a third of a millisecond in all */
    NAP_NS = 64,   /* Each nap is so much longer than the one before. */
    /* The same for a wait for a shadow. The naps take half a minute, and so do the polls alone on a
     * GPU that cannot nap. */
    LONG_PATIENCE = 1 << 16,
    SLEEPLESS_PATIENCE = 1 << 26,
    SHORT_NAP_NS = 16,
    /* Shared memory adds only 32 bits at full speed, so a sum of 64 is added up in pieces, each of
     * which leaves room for a block's 1024 threads. */
    PIECE_BITS = 22,
    PIECES = 3,
    COUNTERWEIGHT = 96, /* multiplications of 64 bits; tests/shadow/machine_code.sh weighs it */
    NO_ROLE = RK_ROLES,
    NO_CHUNK = -1,
};

/* The shared memory of a block. */
typedef struct desk {
    unsigned char dump[RK_SHADOW_DUMP_BYTES];
    uint32_t block[3], left; /* as in rk_shadow_job, for the chunk that has been drawn */
    uint32_t role, chunk, sm, flags;
    uint32_t sum[PIECES], moment[PIECES], places, ran; /* Publishing leaves these zero. */
    /* For a list: the low halves of the threads' sums, as they are and as they were a chunk ago. */
    uint32_t sum_now, sum_before;
} desk;

#define DESK(member) RK_AT(RK_VAR(job->desk), offsetof(desk, member))
#define WORD(word) rk_shadow_word_of(job, at, word, RK_TYPE_B32)
#define POINTER(word) rk_shadow_word_of(job, at, word, RK_TYPE_B64)
#define BOARD(member) member_of(job, at, RK_SHADOW_BOARD, offsetof(rk_shadow_board, member))
#define TALLY(member) member_of(job, at, RK_SHADOW_TALLY, offsetof(rk_shadow_tally, member))
#define ELEMENT(word, type, array, index)                                                  \
    element_of(job, at, word, offsetof(type, array), index, sizeof *((type *)NULL)->array, \
               sizeof((type *)NULL)->array)
#define AT(place) RK_AT((place).base, (place).offset)

/* ---- Shorthands ---- */

/* A label that can be jumped to before put() has given it its place. */
static rk_ptx_operand new_label(const rk_cursor *at)
{
    const rk_ptx_operand label = rk_cursor_label(at);
    if (label.label)
        rk_ptx_remove(at->func, label.label->stmt);
    return label;
}

static void put(const rk_cursor *at, rk_ptx_operand label)
{
    if (label.label)
        rk_ptx_link(at->func, at->stmt, label.label->stmt);
}

static void jump_if(const rk_cursor *at, rk_ptx_operand when, rk_ptx_operand label)
{
    RK_EMIT_IF(at, when, "bra", label);
}

static rk_ptx_operand equals(const rk_cursor *at, rk_ptx_operand word, unsigned value)
{
    return PRED("setp.eq.u32", word, RK_INT(value));
}

/* A place in global memory, which may be written only if `safe` holds. */
typedef struct place {
    rk_ptx_operand base, safe;
    size_t offset;
} place;

/* `base` is to lie less than `reach` bytes past the address in that word. */
static place place_at(const rk_shadow_job *job, const rk_cursor *at, unsigned word,
                      rk_ptx_operand base, rk_ptx_operand reach, size_t offset)
{
    const rk_ptx_operand distance = U64("add.s64", base, POINTER(word + 1));
    return (place){base, PRED("setp.lt.u64", distance, reach), offset};
}

static place member_of(const rk_shadow_job *job, const rk_cursor *at, unsigned word, size_t offset)
{
    return place_at(job, at, word, POINTER(word), RK_INT(1), offset);
}

static place element_of(const rk_shadow_job *job, const rk_cursor *at, unsigned word, size_t offset,
                        rk_ptx_operand index, size_t size, size_t array_size)
{
    const rk_ptx_operand base = U64("mad.wide.u32", index, RK_INT(size), POINTER(word));
    return place_at(job, at, word, base, RK_INT(array_size), offset);
}

static void write_if(const rk_cursor *at, rk_ptx_operand when, const char *mnemonic, place to,
                     rk_ptx_operand value)
{
    const rk_ptx_operand made =
        when.reg == RK_PTX_NO_REG ? to.safe : PRED("and.pred", to.safe, when);
    RK_EMIT_IF(at, made, mnemonic, AT(to), value);
}

static void write_to(const rk_cursor *at, const char *mnemonic, place to, rk_ptx_operand value)
{
    write_if(at, RK_ALWAYS, mnemonic, to, value);
}

/* Returns what the counter held, or RK_SHADOW_CLOSED if it cannot be reached. */
static rk_ptx_operand count_up(const rk_cursor *at, place counter)
{
    const rk_ptx_operand before = U32("mov.u32", RK_INT(RK_SHADOW_CLOSED));
    RK_EMIT_IF(at, counter.safe, "atom.global.add.u32", before, AT(counter), RK_INT(1));
    return before;
}

static rk_ptx_operand peek(const rk_cursor *at, place from)
{
    return U32("ld.volatile.global.u32", AT(from));
}

/* Where an array of bits has the one with that index. */
static rk_ptx_operand word_with(const rk_cursor *at, rk_ptx_operand index)
{
    return U32("shr.u32", index, RK_INT(5));
}

static rk_ptx_operand bit_for(const rk_cursor *at, rk_ptx_operand index)
{
    return U32("shl.b32", RK_INT(1), U32("and.b32", index, RK_INT(31)));
}

static rk_ptx_operand is_leader(const rk_cursor *at)
{
    rk_ptx_operand any = rk_cursor_read(at, RK_SREG_TID_X);
    any = U32("or.b32", any, rk_cursor_read(at, RK_SREG_TID_Y));
    return equals(at, U32("or.b32", any, rk_cursor_read(at, RK_SREG_TID_Z)), 0);
}

/* All threads meet. Then the leader runs on alone, and the others go to the label. */
static void meet_and_part(const rk_cursor *at, rk_ptx_operand label)
{
    RK_EMIT(at, "bar.sync", RK_INT(0));
    jump_if(at, rk_condition_not(is_leader(at)), label);
}

static bool can_nap(const rk_cursor *at)
{
    return at->func->module->arch >= RK_OLDEST_ARCH_WITH_NAPS;
}

/* Counts a poll in the register `polls`, and sleeps so long for each. */
static void nap(const rk_cursor *at, rk_ptx_operand polls, unsigned each_ns)
{
    RK_EMIT(at, "add.u32", polls, polls, RK_INT(1));
    if (can_nap(at))
        RK_EMIT(at, "nanosleep.u32", U32("mul.lo.u32", polls, RK_INT(each_ns)));
}

/* Goes back to the label unless patience has run out. */
static void poll_again(const rk_cursor *at, rk_ptx_operand polls, rk_ptx_operand label)
{
    nap(at, polls, NAP_NS);
    jump_if(at, PRED("setp.lt.u32", polls, RK_INT(PATIENCE)), label);
}

static void leave_if(const rk_cursor *at, rk_ptx_operand when)
{
    rk_stmt_guard(rk_cursor_emit(at, "ret", NULL, 0), when);
}

static void admit_sharing_if(const rk_shadow_job *job, const rk_cursor *at, rk_ptx_operand when)
{
    RK_EMIT_IF(at, when, "red.shared.or.b32", DESK(flags), RK_INT(RK_SHADOW_SHARED));
}

/* The count hangs on no role, so an SM that goes wrong takes off what it has added. */
static void count_busy(const rk_shadow_job *job, const rk_cursor *at, int more)
{
    const rk_ptx_operand ordered =
        PRED("setp.ne.u32", WORD(RK_SHADOW_ORDER), RK_INT(RK_ORDER_NONE));
    write_if(at, ordered, "red.global.add.u32", BOARD(busy), RK_INT(more));
}

/* ---- Trying the SM ---- */

/* Adds up the words from `first` to `end`. Their sum has all bits set, and one more has none. One
 * comparison must hold and the other must fail. So any bit that is stuck in a load of a parameter,
 * an addition or a comparison of this width makes the thread leave. */
static void try_words(const rk_shadow_job *job, const rk_cursor *at, unsigned first, unsigned end,
                      rk_ptx_type type)
{
    const bool wide = type == RK_TYPE_B64;
    const char *add = wide ? "add.s64" : "add.u32";
    const char *differs = wide ? "setp.ne.u64" : "setp.ne.u32";
    const char *agrees = wide ? "setp.eq.u64" : "setp.eq.u32";
    rk_ptx_operand sum = rk_shadow_word_of(job, at, first, type);
    for (unsigned word = first + 1; word < end; word++)
        sum = RK_COMPUTE(at, type, add, sum, rk_shadow_word_of(job, at, word, type));
    leave_if(at, rk_condition_not(PRED(agrees, sum, RK_INT(-1))));
    sum = RK_COMPUTE(at, type, add, sum, rk_shadow_word_of(job, at, RK_SHADOW_ONE, type));
    leave_if(at, PRED(differs, sum, RK_INT(0)));
}

static void try_sm(const rk_shadow_job *job, const rk_cursor *at)
{
    try_words(job, at, 0, RK_SHADOW_WIDE_BALANCE, RK_TYPE_B32);
    try_words(job, at, RK_SHADOW_WIDE_BALANCE, RK_SHADOW_RANGES + (2U * job->request.ranges),
              RK_TYPE_B64);
    rk_shadow_sound_alarm(job, at);
    leave_if(at, rk_condition_not(job->strayed));
}

/* ptxas shares additions and moves out between an SM's adder and its multiplier, so that both get
 * as many of the kernel's instructions, however seldom those run. The frame's are nearly all the
 * adder's, which would crowd the bodies' onto the multiplier, and slow a loop of integers by
 * half. These multiplications never run, and restore the balance. */
static void add_counterweight(const rk_shadow_job *job, const rk_cursor *at)
{
    const rk_ptx_operand past = new_label(at);
    jump_if(at, equals(at, WORD(RK_SHADOW_ONE), 1), past);
    const rk_ptx_operand value = U64("ld.shared.u64", DESK(dump));
    for (unsigned i = 0; i < COUNTERWEIGHT; i++)
        RK_EMIT(at, "mul.lo.u64", value, value, value);
    RK_EMIT(at, "st.shared.u64", DESK(dump), value);
    leave_if(at, RK_ALWAYS);
    put(at, past);
}

/* ---- Roles ---- */

/* Returns what the board says of the SM, which is given a role if it has none. */
static rk_ptx_operand take_seat(const rk_shadow_job *job, const rk_cursor *at, rk_ptx_operand sm)
{
    const rk_ptx_operand index = U32("and.b32", sm, RK_INT(RK_SHADOW_SEATS - 1));
    const place own = ELEMENT(RK_SHADOW_BOARD, rk_shadow_board, seats, index);
    const rk_ptx_operand polls = U32("mov.u32", RK_INT(0));
    const rk_ptx_operand known = new_label(at);
    const rk_ptx_operand claimed = new_label(at);
    const rk_ptx_operand seat = U32("mov.u32", RK_INT(RK_SEAT_BARRED));
    const rk_ptx_operand sorting = peek(at, BOARD(sorting)); /* The two trips to L2 overlap. */
    RK_EMIT_IF(at, own.safe, "atom.global.cas.b32", seat, AT(own), RK_INT(RK_SEAT_FREE),
               RK_INT(RK_SEAT_CLAIMED));
    jump_if(at, rk_condition_not(equals(at, seat, RK_SEAT_FREE)), claimed);
    const rk_ptx_operand turn = count_up(at, BOARD(seated));
    const rk_ptx_operand primary = U32("and.b32", turn, RK_INT(1));
    const rk_ptx_operand sorted =
        PRED("setp.ne.and.u32", sorting, RK_INT(0), PRED("setp.ge.u32", turn, RK_INT(RK_ROLES)));
    const rk_ptx_operand bits =
        U32("and.b32", U32("add.u32", index, RK_INT(RK_SHADOW_SEATS)), sorting);
    RK_EMIT_IF(at, sorted, "and.b32", primary, U32("popc.b32", bits), RK_INT(1));
    RK_EMIT(at, "sub.u32", seat, RK_INT(RK_SEAT_TAKEN + RK_ROLE_SHADOW), primary);
    write_to(at, "st.volatile.global.u32", own, seat);

    put(at, claimed);
    jump_if(at, rk_condition_not(equals(at, seat, RK_SEAT_CLAIMED)), known);
    RK_EMIT(at, "ld.volatile.global.u32", seat, AT(own));
    jump_if(at, rk_condition_not(equals(at, seat, RK_SEAT_CLAIMED)), known);
    poll_again(at, polls, claimed);
    put(at, known);
    return seat;
}

static void choose_first_role(const rk_shadow_job *job, const rk_cursor *at, rk_ptx_operand role)
{
    const rk_ptx_operand chosen = new_label(at);
    const rk_ptx_operand sm = rk_cursor_read(at, RK_SREG_SMID);
    count_busy(job, at, 1);
    RK_EMIT(at, "st.shared.u32", DESK(sm), sm);
    for (size_t offset = offsetof(desk, flags); offset < sizeof(desk); offset += sizeof(uint32_t))
        RK_EMIT(at, "st.shared.u32", RK_AT(RK_VAR(job->desk), offset), RK_INT(0));
    RK_EMIT(at, "sub.u32", role, take_seat(job, at, sm), RK_INT(RK_SEAT_TAKEN));
    jump_if(at, PRED("setp.lt.u32", role, RK_INT(RK_ROLES)), chosen);

    const rk_ptx_operand before = count_up(at, BOARD(declined));
    const rk_ptx_operand last = PRED("setp.eq.u32", U32("add.u32", before, RK_INT(1)),
                                     rk_cursor_read(at, RK_SREG_NCTAID_X));
    RK_EMIT(at, "selp.u32", role, RK_INT(RK_ROLE_SHADOW), RK_INT(NO_ROLE), last);
    admit_sharing_if(job, at, last);
    put(at, chosen);
}

/* A shadow that is done keeps its place on the SM while it waits, so that blocks which have yet to
 * start go to another. */
static void choose_next_role(const rk_shadow_job *job, const rk_cursor *at, rk_ptx_operand role,
                             rk_ptx_operand chosen)
{
    const rk_ptx_operand was_primary = equals(at, role, RK_ROLE_PRIMARY);
    const rk_ptx_operand polls = U32("mov.u32", RK_INT(0));
    RK_EMIT(at, "mov.u32", role, RK_INT(NO_ROLE));
    jump_if(at, was_primary, chosen);

    const rk_ptx_operand again = rk_cursor_label(at);
    const rk_ptx_operand seated = peek(at, BOARD(seated));
    jump_if(at, PRED("setp.ge.u32", seated, RK_INT(RK_ROLES)), chosen);
    poll_again(at, polls, again);
    RK_EMIT(at, "mov.u32", role, RK_INT(RK_ROLE_PRIMARY));
    admit_sharing_if(job, at, RK_ALWAYS);
    jump_if(at, RK_ALWAYS, chosen);
}

static void announce_role(const rk_shadow_job *job, const rk_cursor *at, rk_ptx_operand role)
{
    RK_EMIT(at, "st.shared.u32", DESK(role), role);
    RK_EMIT(at, "st.shared.u32", DESK(chunk), RK_INT(NO_CHUNK));
    RK_EMIT(at, "st.shared.u32", DESK(ran), RK_INT(0));
    RK_EMIT(at, "st.shared.u32", DESK(sum_before), RK_INT(0));
}

static void report_uncounted_if(const rk_shadow_job *job, const rk_cursor *at, rk_ptx_operand when)
{
    write_if(at, when, "red.global.or.b32", TALLY(flags),
             RK_INT(RK_SHADOW_LOST | RK_SHADOW_UNCOUNTED));
}

/* A fault can send a warp into a body while its block goes on. It then comes late to each barrier,
 * and adds its sum when the leader has published. So it looks for that itself. */
static void report_leftovers(const rk_shadow_job *job, const rk_cursor *at)
{
    rk_ptx_operand any = U32("ld.shared.u32", DESK(sum[0]));
    any = U32("or.b32", any, U32("ld.shared.u32", DESK(sum[1])));
    any = U32("or.b32", any, U32("ld.shared.u32", DESK(sum[2])));
    const rk_ptx_operand added = PRED("setp.ne.u64", job->sum, RK_INT(0));
    report_uncounted_if(job, at, PRED("setp.ne.and.u32", any, RK_INT(0), added));
}

/* A block goes from shadow to primary to no role, and never back. Every thread leaves here, unless
 * the desk has a role that comes after its `former` one. */
static void begin_role(const rk_shadow_job *job, const rk_cursor *at, rk_ptx_operand former)
{
    _Static_assert(RK_ROLE_PRIMARY < RK_ROLE_SHADOW, "a block's roles count down");
    const rk_ptx_operand begun = new_label(at);
    RK_EMIT(at, "bar.sync", RK_INT(0));
    report_leftovers(job, at);
    const rk_ptx_operand role = U32("ld.shared.u32", DESK(role));
    const rk_ptx_operand valid = PRED("setp.lt.u32", role, RK_INT(RK_ROLES));
    jump_if(at, PRED("setp.lt.and.u32", role, former, valid), begun);
    leave_if(at, rk_condition_not(is_leader(at)));
    count_busy(job, at, -1);
    leave_if(at, RK_ALWAYS);

    put(at, begun);
    RK_EMIT(at, "mov.b64", job->sum, RK_INT(0));
    RK_EMIT(at, "mov.b64", job->moment, RK_INT(0));
    RK_EMIT(at, "mov.b32", job->places, RK_INT(0));
    RK_EMIT(at, "mov.pred", job->strayed, RK_INT(0));
    RK_EMIT(at, "mov.b32", job->wrong, RK_INT(0));
}

/* ---- Chunks ---- */

/* Goes to the label unless the launch is ordered, and the block has the role that is `wanted`. */
static void skip_unless_ordered(const rk_shadow_job *job, const rk_cursor *at, rk_ptx_operand role,
                                rk_shadow_role wanted, rk_ptx_operand label)
{
    const rk_ptx_operand unordered = equals(at, WORD(RK_SHADOW_ORDER), RK_ORDER_NONE);
    jump_if(at, PRED("setp.ne.or.u32", role, RK_INT(wanted), unordered), label);
}

static place receipt_of(const rk_shadow_job *job, const rk_cursor *at, rk_ptx_operand chunk)
{
    return ELEMENT(RK_SHADOW_BOARD, rk_shadow_board, read, word_with(at, chunk));
}

static void list_chunk(const rk_shadow_job *job, const rk_cursor *at, rk_ptx_operand role,
                       rk_ptx_operand chunk, rk_ptx_operand sm)
{
    const rk_ptx_operand now = U32("atom.shared.exch.b32", DESK(sum_now), RK_INT(0));
    const rk_ptx_operand before = U32("atom.shared.exch.b32", DESK(sum_before), now);
    const rk_ptx_operand seat = U32("and.b32", sm, RK_INT(RK_SHADOW_SEATS - 1));
    const rk_ptx_operand index = U32("mad.lo.u32", chunk, RK_INT(RK_ROLES), role);
    const rk_ptx_operand base =
        U64("mad.wide.u32", index, RK_INT(sizeof(rk_shadow_entry)), POINTER(RK_SHADOW_BOARD));
    const rk_ptx_operand size =
        U64("mul.wide.u32", WORD(RK_SHADOW_CHUNKS), RK_INT(RK_ROLES * sizeof(rk_shadow_entry)));
    write_to(
        at, "st.global.v2.u32",
        place_at(job, at, RK_SHADOW_BOARD, base, size, sizeof(rk_shadow_board)),
        RK_PAIR(U32("sub.u32", now, before), U32("mad.lo.u32", seat, RK_INT(RK_SHADOW_SEAT_FACTOR),
                                                 RK_INT(RK_SHADOW_SEAT_BIAS))));
}

/* All threads have finished the chunk that was drawn last, if there was one.
 *
 * A receipt needs no fence, which would empty the SM's cache. It hands over no data: it says only
 * that the shadow's loads have been performed, which the barrier before this has seen to. The
 * primary stores after a barrier that follows its branch on the receipt. */
static void finish_chunk(const rk_shadow_job *job, const rk_cursor *at, rk_ptx_operand role)
{
    const rk_ptx_operand done = new_label(at);
    const rk_ptx_operand chunk = U32("ld.shared.u32", DESK(chunk));
    jump_if(at, PRED("setp.ge.u32", chunk, WORD(RK_SHADOW_CHUNKS)), done);
    const rk_ptx_operand ran = U32("add.u32", U32("ld.shared.u32", DESK(ran)), chunk);
    RK_EMIT(at, "st.shared.u32", DESK(ran), U32("add.u32", ran, RK_INT(1)));
    /* A block that is preempted may go on on another SM. */
    const rk_ptx_operand sm = U32("ld.shared.u32", DESK(sm));
    admit_sharing_if(job, at, PRED("setp.ne.u32", sm, rk_cursor_read(at, RK_SREG_SMID)));
    if (job->request.lists)
        list_chunk(job, at, role, chunk, sm);

    skip_unless_ordered(job, at, role, RK_ROLE_SHADOW, done);
    write_to(at, "red.global.or.b32", receipt_of(job, at, chunk), bit_for(at, chunk));
    put(at, done);
}

static rk_ptx_operand has_receipt(const rk_cursor *at, place receipt, rk_ptx_operand chunk)
{
    return PRED("setp.ne.u32", U32("and.b32", peek(at, receipt), bit_for(at, chunk)), RK_INT(0));
}

/* A shadow may take any time, so the wait has two ends. If no block is busy, a fault has lost the
 * receipt: no shadow is left to be misled, and all primaries go on. If the wait is only very long,
 * and a rerun can follow, the block drops the chunk and its role. */
static void await_shadow(const rk_shadow_job *job, const rk_cursor *at, rk_ptx_operand chunk)
{
    const place receipt = receipt_of(job, at, chunk);
    const rk_ptx_operand done = new_label(at);
    const rk_ptx_operand over = new_label(at);
    const rk_ptx_operand in_vain = new_label(at);
    jump_if(at, has_receipt(at, receipt, chunk), done);
    count_busy(job, at, -1);
    const rk_ptx_operand polls = U32("mov.u32", RK_INT(0));
    const rk_ptx_operand idle_polls = U32("mov.u32", RK_INT(0));

    const rk_ptx_operand again = rk_cursor_label(at);
    nap(at, polls, SHORT_NAP_NS);
    const rk_ptx_operand busy = peek(at, BOARD(busy));
    jump_if(at, has_receipt(at, receipt, chunk), over);
    jump_if(at, PRED("setp.ge.u32", busy, RK_INT(RK_SHADOW_CLOSED)), over);
    RK_EMIT(at, "add.u32", idle_polls, idle_polls, RK_INT(1));
    RK_EMIT_IF(at, PRED("setp.ne.u32", busy, RK_INT(0)), "mov.u32", idle_polls, RK_INT(0));
    jump_if(at, PRED("setp.ge.u32", idle_polls, RK_INT(PATIENCE)), in_vain);
    const rk_ptx_operand must_wait =
        PRED("setp.ne.u32", WORD(RK_SHADOW_ORDER), RK_INT(RK_ORDER_WAIT_OR_SKIP));
    const unsigned most = can_nap(at) ? LONG_PATIENCE : SLEEPLESS_PATIENCE;
    jump_if(at, PRED("setp.lt.or.u32", polls, RK_INT(most), must_wait), again);
    RK_EMIT(at, "st.shared.u32", DESK(chunk), RK_INT(NO_CHUNK));
    write_to(at, "red.global.or.b32", TALLY(flags), RK_INT(RK_SHADOW_IMPATIENT));
    jump_if(at, RK_ALWAYS, over);

    put(at, in_vain);
    write_to(at, "red.global.or.b32", BOARD(busy), RK_INT(RK_SHADOW_CLOSED));
    put(at, over);
    count_busy(job, at, 1);
    put(at, done);
}

/* Leaves the chunk on the desk, with its first block if it has any, and goes on at `drawn`. */
static void draw_chunk(const rk_shadow_job *job, const rk_cursor *at, rk_ptx_operand role,
                       rk_ptx_operand drawn)
{
    const rk_ptx_operand chunk =
        count_up(at, ELEMENT(RK_SHADOW_BOARD, rk_shadow_board, next, role));
    RK_EMIT(at, "st.shared.u32", DESK(chunk), chunk);
    jump_if(at, PRED("setp.ge.u32", chunk, WORD(RK_SHADOW_CHUNKS)), drawn);

    const rk_ptx_operand first = U32("mul.lo.u32", chunk, WORD(RK_SHADOW_CHUNK_BLOCKS));
    const rk_ptx_operand rest = U32("sub.u32", WORD(RK_SHADOW_BLOCKS), first);
    const rk_ptx_operand width = WORD(RK_SHADOW_GRID);
    const rk_ptx_operand height = WORD(RK_SHADOW_GRID + 1);
    const rk_ptx_operand row = U32("div.u32", first, width);
    const rk_ptx_operand blocks = U32("min.u32", rest, WORD(RK_SHADOW_CHUNK_BLOCKS));
    RK_EMIT(at, "st.shared.u32", DESK(left), U32("sub.u32", blocks, RK_INT(1)));
    RK_EMIT(at, "st.shared.u32", DESK(block[0]), U32("rem.u32", first, width));
    RK_EMIT(at, "st.shared.u32", DESK(block[1]), U32("rem.u32", row, height));
    RK_EMIT(at, "st.shared.u32", DESK(block[2]), U32("div.u32", row, height));
    skip_unless_ordered(job, at, role, RK_ROLE_PRIMARY, drawn);
    await_shadow(job, at, chunk);
}

/* Runs chunks until the role has none left. A thread takes only a later chunk than its last, so it
 * ends even if its leader is gone, or it misreads the desk. */
static void serve_role(const rk_shadow_job *job, const rk_cursor *at)
{
    const rk_ptx_operand drawn = new_label(at);
    const rk_ptx_operand served = new_label(at);
    const rk_ptx_operand least = U32("add.u32", U32("ld.shared.u32", DESK(chunk)), RK_INT(1));
    if (job->request.lists)
        RK_EMIT(at, "red.shared.add.u32", DESK(sum_now), U32("cvt.u32.u64", job->sum));
    meet_and_part(at, drawn);
    const rk_ptx_operand role = U32("ld.shared.u32", DESK(role));
    finish_chunk(job, at, role);
    draw_chunk(job, at, role, drawn);

    put(at, drawn);
    RK_EMIT(at, "bar.sync", RK_INT(0));
    const rk_ptx_operand chunk = U32("ld.shared.u32", DESK(chunk));
    const rk_ptx_operand stale = PRED("setp.lt.u32", chunk, least);
    jump_if(at, PRED("setp.ge.or.u32", chunk, WORD(RK_SHADOW_CHUNKS), stale), served);
    rk_ptx_operand fields[] = {job->block[0], job->block[1], job->block[2], job->left};
    RK_EMIT(at, "ld.shared.v4.u32",
            (rk_ptx_operand){.kind = RK_OPERAND_VECTOR, .count = 4, .items = fields}, DESK(block));
    jump_if(at, equals(at, U32("ld.shared.u32", DESK(role)), RK_ROLE_PRIMARY),
            job->bodies[RK_ROLE_PRIMARY]);
    jump_if(at, RK_ALWAYS, job->bodies[RK_ROLE_SHADOW]);
    put(at, served);
}

/* ---- Sums ---- */

static void add_in_pieces(const rk_shadow_job *job, const rk_cursor *at, size_t offset,
                          rk_ptx_operand sum)
{
    for (unsigned i = 0; i < PIECES; i++) {
        const rk_ptx_operand bits = U32("cvt.u32.u64", U64("shr.u64", sum, RK_INT(i * PIECE_BITS)));
        RK_EMIT(at, "red.shared.add.u32", RK_AT(RK_VAR(job->desk), offset + (i * sizeof(uint32_t))),
                U32("and.b32", bits, RK_INT((1U << PIECE_BITS) - 1)));
    }
}

static rk_ptx_operand take_pieces(const rk_shadow_job *job, const rk_cursor *at, size_t offset)
{
    rk_ptx_operand sum = RK_INT(0);
    for (unsigned i = 0; i < PIECES; i++) {
        const rk_ptx_operand piece =
            U32("atom.shared.exch.b32", RK_AT(RK_VAR(job->desk), offset + (i * sizeof(uint32_t))),
                RK_INT(0));
        sum =
            U64("add.u64", U64("shl.b64", U64("cvt.u64.u32", piece), RK_INT(i * PIECE_BITS)), sum);
    }
    return sum;
}

static void gather_sums(const rk_shadow_job *job, const rk_cursor *at)
{
    add_in_pieces(job, at, offsetof(desk, sum), job->sum);
    add_in_pieces(job, at, offsetof(desk, moment), job->moment);
    RK_EMIT(at, "red.shared.add.u32", DESK(places), job->places);
    /* The fault that caused this must not get the chance to lose it on the desk. */
    write_if(at, job->strayed, "red.global.or.b32", TALLY(flags), RK_INT(RK_SHADOW_STRAYED));
    /* A store that went elsewhere leaves the old value, which is unlikely to be just one bit away
     * from the new. */
    const rk_ptx_operand others = U32("and.b32", job->wrong, U32("sub.u32", job->wrong, RK_INT(1)));
    RK_EMIT_IF(at, PRED("setp.ne.u32", job->wrong, RK_INT(0)), "red.shared.or.b32", DESK(flags),
               U32("selp.b32", RK_INT(RK_SHADOW_UNEQUAL | RK_SHADOW_LOST),
                   RK_INT(RK_SHADOW_UNEQUAL), PRED("setp.ne.u32", others, RK_INT(0))));
}

static void add_to_trace(const rk_shadow_job *job, const rk_cursor *at, rk_ptx_operand role,
                         rk_ptx_operand moment)
{
    const rk_ptx_operand seat =
        U32("and.b32", U32("ld.shared.u32", DESK(sm)), RK_INT(RK_SHADOW_SEATS - 1));
    const rk_ptx_operand word =
        word_with(at, U32("mad.lo.u32", role, RK_INT(RK_SHADOW_SEATS), seat));
    write_to(at, "red.global.add.u64",
             member_of(job, at, RK_SHADOW_TRACE, offsetof(rk_shadow_trace, moment)), moment);
    write_to(at, "red.global.or.b32",
             element_of(job, at, RK_SHADOW_TRACE, offsetof(rk_shadow_trace, workers), word,
                        sizeof(uint32_t), RK_ROLES * sizeof(rk_shadow_sms)),
             bit_for(at, seat));
}

static void publish_sums(const rk_shadow_job *job, const rk_cursor *at, rk_ptx_operand role)
{
    const rk_ptx_operand done = new_label(at);
    const rk_ptx_operand ran = U32("ld.shared.u32", DESK(ran));
    const rk_ptx_operand sum = take_pieces(job, at, offsetof(desk, sum));
    /* A fault can make a block store though it has drawn no chunk. */
    jump_if(at, PRED("setp.eq.and.u64", sum, RK_INT(0), equals(at, ran, 0)), done);

    const rk_ptx_operand moment = take_pieces(job, at, offsetof(desk, moment));
    const rk_ptx_operand shadow = equals(at, role, RK_ROLE_SHADOW);
    RK_EMIT_IF(at, shadow, "neg.s64", sum, sum);
    RK_EMIT_IF(at, shadow, "neg.s64", moment, moment);
    write_to(at, "red.global.add.u64", ELEMENT(RK_SHADOW_TALLY, rk_shadow_tally, sums, role), sum);
    add_to_trace(job, at, role, moment);
    write_to(at, "red.global.add.u32", TALLY(places),
             U32("atom.shared.exch.b32", DESK(places), RK_INT(0)));
    write_to(at, "red.global.or.b32", TALLY(flags),
             U32("or.b32", U32("ld.shared.u32", DESK(flags)), WORD(RK_SHADOW_MARK)));
    write_to(at, "red.global.add.u32", ELEMENT(RK_SHADOW_TALLY, rk_shadow_tally, ran, role), ran);
    /* A block with no role has no sum to add its stores to. */
    report_uncounted_if(job, at, PRED("setp.ge.u32", role, RK_INT(RK_ROLES)));
    put(at, done);
}

bool rk_shadow_add_desk(rk_shadow_job *job)
{
    job->desk = rk_pass_add_shared(job->pass, sizeof(desk), RK_SHADOW_DUMP_BYTES);
    return job->desk != NULL;
}

void rk_shadow_add_frame(const rk_shadow_job *job, const rk_cursor *end)
{
    const rk_cursor *at = &(rk_cursor){end->pass, end->func, job->draw.label->stmt};
    const rk_ptx_operand role = rk_check_new_reg(at, RK_TYPE_B32); /* the leader's next */
    const rk_ptx_operand announced = new_label(at);
    try_sm(job, at);
    if (job->loops)
        add_counterweight(job, at);
    const rk_ptx_operand former = U32("mov.u32", RK_INT(NO_ROLE));
    RK_EMIT(at, "mov.b64", job->sum, RK_INT(0));
    jump_if(at, rk_condition_not(is_leader(at)), announced);
    choose_first_role(job, at, role);
    const rk_ptx_operand chosen = rk_cursor_label(at);
    announce_role(job, at, role);
    put(at, announced);
    begin_role(job, at, former);

    at = end;
    serve_role(job, at);
    gather_sums(job, at);
    RK_EMIT(at, "ld.shared.u32", former, DESK(role));
    meet_and_part(at, announced);
    RK_EMIT(at, "ld.shared.u32", role, DESK(role));
    publish_sums(job, at, role);
    choose_next_role(job, at, role, chosen);
}
