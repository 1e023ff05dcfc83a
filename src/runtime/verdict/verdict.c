/* Puts verdicts into numbers and words. */
#include "runtime/verdict/verdict.h"

#include "abi/signature.h"
#include "base/clock.h"
#include "base/short_name.h"
#include "device/mailbox.h"
#include "runtime/verdict/suspects.h"
#include "runtime/verdict/telemetry.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

/* Past this many like messages about one history, only every doubling of their count is logged. */
enum {
    LOGGED_IN_FULL = 8
};

enum {
    NAME_SIZE = 201 /* A longer name is shortened, so that the rest of a message still fits. */
};

typedef struct line {
    char text[RK_MESSAGE_SIZE];
} line;

bool rk_record_read(const rk_record *from, rk_record *record)
{
    uint64_t words[RK_RECORD_WORDS];
    rk_mailbox_read(from, RK_RECORD_WORDS, words);
    memcpy(record, words, sizeof *record);

    uint64_t check = 0;
    for (unsigned i = 0; i < RK_RECORD_WORDS - 1; i++)
        check += rk_record_term(i, words[i]);
    return check == record->check;
}

rk_caught rk_verdict_caught(const rk_signals *run)
{
    const uint32_t alarm = run->raised[RK_SIGNAL_SIGNATURE];
    if (!alarm)
        return RK_CAUGHT_UNKNOWN;
    return alarm == RK_ALARM_DURING ? RK_CAUGHT_DURING : RK_CAUGHT_AFTER;
}

/* Begins the message with "gemm at main.cu:12: ". A launch that a tool has intercepted has no line,
 * and the program's name for a file, so it begins with "gemm in train: ". */
__attribute__((format(printf, 3, 4))) static void compose(line *out, const rk_origin *origin,
                                                          const char *format, ...)
{
    char name[NAME_SIZE];
    (void)rk_name_shorten(origin->history ? origin->history->name : "launch", NULL, name,
                          sizeof name);
    int length = 0;
    if (!origin->file || !*origin->file)
        length = snprintf(out->text, sizeof out->text, "%s: ", name);
    else if (origin->line <= 0)
        length = snprintf(out->text, sizeof out->text, "%s in %.200s: ", name, origin->file);
    else
        length = snprintf(out->text, sizeof out->text, "%s at %.200s:%d: ", name, origin->file,
                          origin->line);
    va_list args;
    va_start(args, format);
    (void)vsnprintf(out->text + length, sizeof out->text - (size_t)length, format, args);
    va_end(args);
}

static void log_nth(rk_log_level level, uint64_t nth, uint64_t times, const line *message)
{
    const uint64_t before = nth - times;
    if (before < LOGGED_IN_FULL)
        rk_log(level, "%s", message->text);
    else if ((before ^ nth) > before) /* A higher bit has been set. */
        rk_log(level, "%s (%" PRIu64 " times so far)", message->text, nth);
}

static rk_mismatch mismatch_at(const rk_origin *origin)
{
    return (rk_mismatch){.kernel = origin->history ? origin->history->name : "",
                         .file = origin->file ? origin->file : "",
                         .line = origin->line,
                         .outvoted = RK_NOBODY};
}

static rk_event event_of(const rk_origin *origin, rk_verdict verdict, uint64_t launches,
                         const rk_mismatch *mismatch, const char *message)
{
    return (rk_event){
        .device = origin->device ? origin->device->ordinal : -1,
        .gpu = origin->device ? origin->device->uuid : "",
        .verdict = verdict,
        .scheme = origin->scheme,
        .launches = launches,
        .mismatch = *mismatch,
        .message = message,
    };
}

static void emit(const rk_origin *origin, rk_verdict verdict, uint64_t launches,
                 const rk_mismatch *mismatch, const char *message)
{
    rk_event event = event_of(origin, verdict, launches, mismatch, message);
    rk_telemetry_emit(&event);
}

/* Returns the history's new totals. */
static rk_counts post(const rk_origin *origin, rk_ledger *ledger, const rk_posting *posting)
{
    rk_ledger_post(ledger, posting);
    return origin->history ? rk_history_count(origin->history, &posting->counts, posting->vacant)
                           : posting->counts;
}

/* Where the loser differs from a winner; with no loser, the first difference that was found. */
static const rk_tally *telling_tally(const rk_findings *found, const rk_ruling *ruling)
{
    const rk_tally *tallies[] = {&found->guards,   &found->compare[0], &found->compare[1],
                                 &found->apart[2], &found->apart[1],   &found->apart[0],
                                 &found->recheck,  &found->unjudged};
    const rk_tally *tally = tallies[0];
    for (size_t i = 1; i < sizeof tallies / sizeof *tallies && !tally->differing; i++)
        tally = tallies[i];
    if (ruling->outvoted != RK_NOBODY &&
        found->apart[(ruling->outvoted + 1) % RK_REPLICAS].differing)
        tally = &found->apart[(ruling->outvoted + 1) % RK_REPLICAS];
    return tally;
}

static void locate(const rk_ticket *ticket, const rk_findings *found, const rk_ruling *ruling,
                   rk_mismatch *mismatch)
{
    const rk_tally *tally = ticket->shadowed
                                ? &(rk_tally){.differing = found->shadow.bytes,
                                              .first_inverted = ~found->shadow.position}
                                : telling_tally(found, ruling);
    const uint64_t position = tally->first_inverted ? ~tally->first_inverted : 0;
    mismatch->outvoted = ruling->outvoted;
    mismatch->buffer = position >> RK_POSITION_SHIFT;
    mismatch->offset = position & ((UINT64_C(1) << RK_POSITION_SHIFT) - 1);
    mismatch->bytes = tally->differing;
    if (ticket->shadowed)
        return;
    memcpy(&mismatch->absolute, &found->worst.absolute, sizeof mismatch->absolute);
    memcpy(&mismatch->relative, &found->worst.relative, sizeof mismatch->relative);
    mismatch->ulps = found->worst.ulps;
}

/* Appends how far a tolerance was missed, if one was. */
static void add_worst(const rk_mismatch *mismatch, line *message)
{
    const double up = 1.006; /* Rounding to three digits then never goes below the value. */
    char *end = message->text + strlen(message->text);
    const size_t room = (size_t)(message->text + sizeof message->text - end);
    if (isinf(mismatch->absolute)) {
        (void)snprintf(end, room, "; no tolerance would pass, as a difference is not finite");
    } else if (mismatch->ulps) {
        (void)snprintf(end, room,
                       "; values past the tolerance differ by up to %.3g, and would pass with "
                       "absolute %.3g, relative %.3g or ulps %" PRIu64,
                       mismatch->absolute, up * mismatch->absolute, up * mismatch->relative,
                       mismatch->ulps);
    }
}

/* What a run of woven work found. With no alarm, it has mended something itself. */
static void name_alarms(const rk_signals *run, char *text, size_t size)
{
    static const char *const names[RK_ALARMS] = {
        [RK_SIGNAL_INSTRUCTION] = "a repeated instruction differed",
        [RK_SIGNAL_REGISTER] = "a register changed",
        [RK_SIGNAL_CONTROL_FLOW] = "a block was reached by a wrong jump",
        [RK_SIGNAL_CHECK] = "a check in the kernel failed",
        [RK_SIGNAL_REPLICA] = "the replicas of a thread differed",
        [RK_SIGNAL_SIGNATURE] = "a warp's signature or flag was wrong",
        [RK_SIGNAL_STRAY] = "it stored outside its buffers",
    };
    size_t length = 0;
    (void)snprintf(text, size, "a check failed, and its thread put that right");
    for (unsigned alarm = 0; alarm < RK_ALARMS && length < size; alarm++) {
        if (run->raised[alarm])
            length += (size_t)snprintf(text + length, size - length, "%s%s", length ? ", and " : "",
                                       names[alarm]);
    }
    if (length < size && rk_verdict_caught(run) == RK_CAUGHT_DURING)
        (void)snprintf(text + length, size - length, ", as was seen while the kernel ran");
}

static void explain_woven(const rk_ticket *ticket, rk_outcome outcome, const rk_record *record,
                          line *message)
{
    const rk_origin *origin = &ticket->origin;
    const bool reran = rk_scheme_reruns(origin->scheme);
    char alarms[RK_MESSAGE_SIZE / 2] = "a check in the kernel failed";
    if (record)
        name_alarms(&record->findings.runs[0], alarms, sizeof alarms);

    if (outcome == RK_OUTCOME_UNPROVEN) {
        compose(message, origin, "NOT checked: nothing proves that the checks ran to their end");
    } else if (outcome == RK_OUTCOME_OVERRUN) {
        compose(message, origin,
                "NOT corrected: %s, which no rerun undoes; is a size, in bytes, too small?",
                alarms);
    } else if (outcome == RK_OUTCOME_CORRECTED) {
        compose(message, origin, "mismatch corrected%s: %s", reran ? " by a rerun" : "", alarms);
    } else {
        compose(message, origin, "mismatch NOT corrected%s: %s", reran ? " by a rerun" : "",
                alarms);
    }
}

static rk_shadow_ruling rule_on_shadow(const rk_ticket *ticket, const rk_record *record)
{
    return ticket->shadowed && record ? rk_shadow_rule(&record->findings, &ticket->terms.shadow)
                                      : (rk_shadow_ruling){0};
}

static bool went_astray(const rk_ticket *ticket, const rk_record *record)
{
    return rule_on_shadow(ticket, record).strayed ||
           (record && rk_found_stray_by_fault(&record->findings, &ticket->terms));
}

static void explain(const rk_ticket *ticket, rk_outcome outcome, const rk_record *record,
                    const rk_mismatch *mismatch, line *message)
{
    const rk_origin *origin = &ticket->origin;
    char place[128];
    const char *where = ticket->where ? ticket->where : place;
    (void)snprintf(
        place, sizeof place, "%" PRIu64 " byte%s, first at offset %" PRIu64 " of buffers[%zu]",
        mismatch->bytes, mismatch->bytes == 1 ? "" : "s", mismatch->offset, mismatch->buffer);
    if (ticket->shadowed && !mismatch->bytes)
        (void)snprintf(place, sizeof place, "it and its shadow differ, and not in just one place");
    const char *cause = rk_cause_name(mismatch->cause);

    if (ticket->terms.stamp && outcome != RK_OUTCOME_INPUT_CHANGED) {
        explain_woven(ticket, outcome, record, message);
    } else if (outcome == RK_OUTCOME_UNPROVEN && ticket->shadowed) {
        compose(message, origin, "NOT checked: nothing proves that it and its shadow ran");
    } else if (outcome == RK_OUTCOME_UNCORRECTED && went_astray(ticket, record)) {
        compose(message, origin,
                "mismatch NOT corrected: a store may have gone astray, to where no rerun undoes it "
                "(cause: %s)",
                cause);
    } else if (outcome == RK_OUTCOME_UNCORRECTED && record && !ticket->shadowed &&
               rk_found_spoilt_pair(&record->findings)) {
        compose(message, origin,
                "mismatch NOT corrected: a result changed as it was moved (cause: %s)", cause);
    } else if (outcome == RK_OUTCOME_UNPROVEN && mismatch->bytes) {
        compose(message, origin, "NOT checked: %s, are out of single precision's range", where);
    } else if (outcome == RK_OUTCOME_UNPROVEN) {
        compose(message, origin,
                "NOT checked: the comparison did not cover exactly %" PRIu64 " bytes",
                ticket->terms.bytes);
    } else if (outcome == RK_OUTCOME_INPUT_CHANGED) {
        compose(message, origin, "NOT corrected: a guarded input changed while the work ran");
    } else if (outcome == RK_OUTCOME_OVERRUN &&
               (!record || ticket->shadowed || !record->findings.guards.differing)) {
        compose(message, origin, "NOT corrected: " RK_STRAY_WORDS);
    } else if (outcome == RK_OUTCOME_OVERRUN) {
        compose(message, origin,
                "NOT corrected: a replica wrote outside buffers[%zu]; is its size, in bytes, too "
                "small?",
                mismatch->buffer);
    } else if (outcome == RK_OUTCOME_UNCORRECTED) {
        compose(message, origin, "mismatch NOT corrected: %s (cause: %s)", where, cause);
    } else if (mismatch->outvoted == RK_NOBODY) {
        compose(message, origin, "mismatch corrected: %s (cause: %s)", where, cause);
    } else {
        compose(message, origin, "mismatch corrected, replica %d outvoted: %s (cause: %s)",
                mismatch->outvoted, where, cause);
    }
}

static void announce_fallback(const rk_origin *origin, const char *effect, const char *reason)
{
    if (!rk_history_new_fallback(origin->history, reason))
        return;
    line message;
    compose(&message, origin, "fallback: under scheme %s its %s, because %s",
            rk_scheme_name(origin->scheme), effect, reason);
    const rk_mismatch place = mismatch_at(origin);
    rk_log(RK_LOG_WARNING, "%s", message.text);
    emit(origin, RK_VERDICT_FALLBACK, 0, &place, message.text);
}

static void book_unchecked(const rk_ticket *ticket, rk_status status, uint64_t times,
                           const line *message)
{
    const uint64_t launches = times * ticket->launches;
    const rk_posting posting = {
        {.launches = launches, .skipped = launches}, status, .message = message->text};
    const rk_mismatch place = mismatch_at(&ticket->origin);
    (void)post(&ticket->origin, ticket->ledger, &posting);
    static atomic_uint_fast64_t count; /* One error loses every verdict behind it. */
    log_nth(RK_LOG_ERROR, ++count, 1, message);
    emit(&ticket->origin, RK_VERDICT_UNCHECKED, launches, &place, message->text);
}

/* Books launches in which the scheme finds nothing to check. rk_wait() fails for them, since nobody
 * asked for a kernel to go without any check. */
static void book_vacant(const rk_ticket *ticket, uint64_t launches)
{
    static const char reason[] = "finds nothing to check in";
    const rk_origin *origin = &ticket->origin;
    const char *kernel =
        ticket->vacant.kernel == origin->history->name ? "it" : ticket->vacant.kernel;
    char name[NAME_SIZE];
    line message;
    compose(&message, origin, "NOT checked: scheme %s %s %s; choose another for it, or none",
            rk_scheme_name(origin->scheme), reason,
            rk_name_shorten(kernel, NULL, name, sizeof name));
    const rk_posting posting = {{.launches = launches, .skipped = launches, .spared = launches},
                                RK_ERR_UNCHECKED,
                                .message = message.text,
                                .vacant = true};
    const rk_mismatch place = mismatch_at(origin);
    (void)post(origin, ticket->ledger, &posting);
    if (rk_history_new_fallback(origin->history, reason))
        rk_log(RK_LOG_WARNING, "%s", message.text);
    emit(origin, RK_VERDICT_UNCHECKED, launches, &place, message.text);
}

/* Whether the check was weaker than its scheme. A survey may have found only since the work was
 * queued that its partitions overlap. */
static bool fell_back(const rk_ticket *ticket, const rk_shadow_ruling *rounds)
{
    const rk_origin *origin = &ticket->origin;
    if (rounds->shared)
        rk_verdict_fallback(origin, &(rk_plan){.fallback = "a launch did not get two SMs to keep"});
    if (ticket->fallback || ticket->shadowed)
        return ticket->fallback || rounds->shared;
    const rk_scheme_row *row = rk_scheme_row_of(origin->scheme);
    const bool partitioned = row->placement == RK_PLACE_PARTITIONS || row->signs;
    const char *overlap = partitioned && origin->device ? rk_device_overlap(origin->device) : NULL;
    if (overlap)
        rk_verdict_fallback(origin, &(rk_plan){.fallback = overlap});
    return overlap != NULL;
}

/* Notes which SMs worked in the role that lost, and tells when that has named one. */
static void weigh_suspects(const rk_origin *origin, const rk_record *record, int outvoted)
{
    unsigned sm = 0;
    if (!rk_suspects_add(origin->device, &record->findings.shadow.suspects, outvoted, &sm))
        return;
    char evidence[RK_MESSAGE_SIZE / 4];
    (void)snprintf(evidence, sizeof evidence,
                   "SM %u was on the losing side of mismatch after mismatch, and work that runs "
                   "with a shadow keeps off it from now on",
                   sm);
    rk_verdict_diagnosed(origin, (rk_diagnosis){RK_CAUSE_PERSISTENT, evidence});
}

static void book(const rk_ticket *ticket, rk_outcome outcome, uint64_t times,
                 const rk_record *record, const rk_diagnosis *diagnosis)
{
    const rk_origin *origin = &ticket->origin;
    const uint64_t vacant = times * ticket->vacant.launches;
    const uint64_t launches = (times * ticket->launches) - vacant;
    const uint64_t spared = times * ticket->spared;
    const rk_shadow_ruling rounds = rule_on_shadow(ticket, record);
    /* Copies can tell a harmless race from a fault, unless there is no memory for them. A
     * mismatch at just one address is far more likely a fault. */
    const bool unexplained = record && rounds.outcome == RK_OUTCOME_UNCORRECTED &&
                             !ticket->fallback && rounds.outvoted == RK_NOBODY && !rounds.strayed &&
                             !record->findings.shadow.bytes;
    if (rounds.unfit || (unexplained && ++ticket->shadowed->unexplained > 1))
        ticket->shadowed->needs_copies = true;
    rk_posting posting = {
        .counts = {.launches = launches,
                   .checked = launches - spared,
                   .skipped = spared,
                   .fallbacks = fell_back(ticket, &rounds) ? times : 0,
                   .partial = times * ticket->partial,
                   .spared = spared},
        .history = origin->history,
        .mismatch = mismatch_at(origin),
    };
    line message;
    if (outcome == RK_OUTCOME_UNPROVEN) {
        if (record)
            locate(ticket, &record->findings, &(rk_ruling){.outvoted = RK_NOBODY},
                   &posting.mismatch);
        explain(ticket, outcome, record, &posting.mismatch, &message);
        book_unchecked(ticket, RK_ERR_UNCHECKED, times, &message);
        return;
    }

    if (vacant)
        book_vacant(ticket, vacant);
    const uint64_t started_ns = record ? record->findings.started_ns : 0;
    const uint64_t cost_ns = started_ns ? record->finished_ns - started_ns : 0;
    if (outcome != RK_OUTCOME_CLEAN)
        rk_history_point_at(origin->history, origin->step);
    rk_history_learn(origin->history, cost_ns, outcome, ticket->fill_hash);
    if (outcome == RK_OUTCOME_CLEAN) {
        if (ticket->contested && cost_ns)
            rk_history_time_contest(ticket->contested, &ticket->entrant, cost_ns);
        (void)post(origin, ticket->ledger, &posting);
        if (spared < launches || !ticket->launches)
            emit(origin, RK_VERDICT_CLEAN, launches - spared, &posting.mismatch,
                 ticket->partial ? "the warps of reliable threads were not checked" : "");
        return;
    }

    if (record) {
        const rk_ruling ruling = rk_judge(&record->findings, &ticket->terms);
        locate(ticket, &record->findings, &ruling, &posting.mismatch);
        if (record->findings.self_checked) {
            posting.counts.fallbacks = times;
            announce_fallback(origin, "repair was checked by one SM alone", "no other was free");
        }
    }
    posting.mismatch.cause = diagnosis ? diagnosis->cause : rk_history_cause(origin->history);
    explain(ticket, outcome, record, &posting.mismatch, &message);
    if (outcome == RK_OUTCOME_CORRECTED || outcome == RK_OUTCOME_UNCORRECTED)
        add_worst(&posting.mismatch, &message);

    const bool corrected = outcome == RK_OUTCOME_CORRECTED;
    posting.counts.mismatched = times;
    *(corrected ? &posting.counts.corrected : &posting.counts.uncorrected) = times;
    posting.status = corrected ? RK_OK : RK_ERR_CORRUPT;
    posting.message = message.text;
    const rk_counts totals = post(origin, ticket->ledger, &posting);
    log_nth(corrected ? RK_LOG_WARNING : RK_LOG_ERROR,
            corrected ? totals.corrected : totals.uncorrected, times, &message);
    rk_event event = event_of(origin, corrected ? RK_VERDICT_CORRECTED : RK_VERDICT_UNCORRECTED,
                              launches, &posting.mismatch, message.text);
    if (record && rk_scheme_row_of(origin->scheme)->signs)
        event.caught = rk_verdict_caught(&record->findings.runs[0]);
    if (event.caught != RK_CAUGHT_UNKNOWN && ticket->launched_ns)
        event.latency_ns = rk_nanoseconds_now() - ticket->launched_ns;
    rk_telemetry_emit(&event);
    if (record && ticket->shadowed && rounds.outvoted != RK_NOBODY)
        weigh_suspects(origin, record, rounds.outvoted);
    else if (ticket->contested && corrected)
        rk_suspects_beware(origin->device);
}

void rk_verdict_book(const rk_ticket *ticket, rk_outcome outcome, uint64_t times,
                     const rk_record *record)
{
    if (ticket->held && outcome != RK_OUTCOME_CLEAN && outcome != RK_OUTCOME_UNPROVEN)
        *ticket->held = (rk_held){true, outcome, *ticket, *record};
    else
        book(ticket, outcome, times, record, NULL);
}

void rk_verdict_release(const rk_held *held, const rk_diagnosis *diagnosis)
{
    book(&held->ticket, held->outcome, 1, &held->record, diagnosis);
    if (diagnosis)
        rk_verdict_diagnosed(&held->ticket.origin, *diagnosis);
}

void rk_verdict_lost(const rk_ticket *ticket, rk_status status)
{
    line message;
    compose(&message, &ticket->origin, "NOT checked: %s", rk_last_error());
    book_unchecked(ticket, status, 1, &message);
}

void rk_verdict_skipped(const rk_origin *origin, rk_ledger *ledger, uint64_t launches)
{
    (void)post(origin, ledger,
               &(rk_posting){.counts = {.launches = launches, .skipped = launches}});
}

rk_status rk_verdict_refused(const rk_origin *origin, rk_ledger *ledger, rk_status status)
{
    static atomic_uint_fast64_t nameless;
    line message;
    compose(&message, origin, "%s", rk_last_error());

    const rk_posting posting = {{.refused = 1}, status, .message = message.text};
    const rk_mismatch place = mismatch_at(origin);
    const rk_counts totals = post(origin, ledger, &posting);
    log_nth(RK_LOG_ERROR, origin->history ? totals.refused : ++nameless, 1, &message);
    emit(origin, RK_VERDICT_REFUSED, 0, &place, message.text);
    return rk_fail(status, "%s", message.text);
}

void rk_verdict_unprotected(const rk_origin *origin, rk_ledger *ledger, uint64_t launches,
                            const char *reason)
{
    line message;
    compose(&message, origin, "ran unprotected: %s", reason);
    const rk_mismatch place = mismatch_at(origin);
    const rk_counts totals = post(origin, ledger, &(rk_posting){.counts.unprotected = launches});
    log_nth(RK_LOG_WARNING, totals.unprotected, launches, &message);
    emit(origin, RK_VERDICT_UNCHECKED, launches, &place, message.text);
}

void rk_verdict_fallback(const rk_origin *origin, const rk_plan *plan)
{
    const bool disjoint = rk_scheme_row_of(origin->scheme)->placement == RK_PLACE_PARTITIONS;
    const char *effect = disjoint ? "replicas may share SMs" : "replicas run one after another";
    if (origin->scheme == RK_REDUCED && !plan->reduced)
        effect = "replicas both run in full precision";
    if (plan->fallback == rk_plan_defers_third)
        effect = "third replica runs only after a mismatch";
    if (plan->fallback == rk_plan_only_detects)
        effect = "mismatches are only detected";
    if (rk_scheme_weaves(origin->scheme))
        effect = "checks take another form";
    if (plan->fallback == rk_plan_lacks_replicas)
        effect =
            "checks stand in for replicas, correct nothing, and miss an SM that is always wrong";
    announce_fallback(origin, effect, plan->fallback);
}

void rk_verdict_replayed(const rk_origin *origin, const char *reason)
{
    if (origin->history->told_of_replay || atomic_exchange(&origin->history->told_of_replay, true))
        return;
    line message;
    compose(&message, origin, "its replicas run in turn, at the buffers' own addresses, because %s",
            reason);
    rk_log(RK_LOG_INFO, "%s", message.text);
}

void rk_verdict_way(const rk_origin *origin, rk_status shadow)
{
    rk_history *history = origin->history;
    atomic_bool *told = shadow == RK_OK ? &history->told_of_shadow : &history->told_of_copies;
    if (shadow == RK_PENDING)
        told = &history->told_of_compiling;
    if (*told || atomic_exchange(told, true))
        return;
    line message;
    if (shadow == RK_PENDING)
        compose(&message, origin, "it runs on copies while its shadow is compiled");
    else if (shadow != RK_OK)
        compose(&message, origin, "it runs on copies, and not with a shadow: %s", rk_last_error());
    else
        compose(&message, origin, "it runs with a shadow");
    rk_log(RK_LOG_INFO, "%s", message.text);
}

void rk_verdict_diagnosed(const rk_origin *origin, rk_diagnosis diagnosis)
{
    const rk_cause cause = diagnosis.cause;
    line message;
    compose(&message, origin, "diagnosis: %s; %s", rk_cause_name(cause), diagnosis.evidence);
    rk_mismatch place = mismatch_at(origin);
    place.cause = cause;
    rk_history_set_cause(origin->history, cause);
    rk_log(cause == RK_CAUSE_PERSISTENT ? RK_LOG_ERROR : RK_LOG_WARNING, "%s", message.text);
    emit(origin, RK_VERDICT_DIAGNOSED, 0, &place, message.text);
}
