/* Matches the device's records with the host's tickets. */
#include "runtime/queue/channel.h"

#include "runtime/queue/lookout.h"
#include "runtime/verdict/telemetry.h"

typedef struct mail {
    rk_record records[RK_RING];
    rk_signals signals[RK_RING]; /* by ticket */
    uint64_t answer;
} mail;

rk_status rk_channel_open(rk_channel *channel, rk_device *device)
{
    channel->device = device;
    channel->dirty = true;
    channel->oldest = channel->next = channel->oldest_record = channel->next_record = 1;
    pthread_mutex_init(&channel->lock, NULL);
    RK_TRY(rk_event_create(&channel->done));
    return rk_mailbox_create(sizeof(mail), &channel->mailbox);
}

void rk_channel_destroy(rk_channel *channel, bool device_gone)
{
    rk_lookout_dismiss(channel);
    rk_mailbox_destroy(&channel->mailbox);
    if (!device_gone || channel->device->pool) /* A pool's memory survives a reset. */
        rk_device_free(channel->state);
    if (!device_gone) {
        rk_event_destroy(channel->done);
        rk_follower_destroy(channel->follower);
    }
    pthread_mutex_destroy(&channel->lock);
}

static bool read_record(const rk_channel *channel, rk_record *record)
{
    const uint64_t number = channel->oldest_record;
    const rk_record *slot = &((const mail *)channel->mailbox.host)->records[number % RK_RING];
    uint64_t sequence = 0;
    rk_mailbox_read(&slot->sequence, 1, &sequence);
    return sequence == number && rk_record_read(slot, record) && record->sequence == number;
}

static rk_signals read_signals(const rk_channel *channel, uint64_t number)
{
    uint64_t words[sizeof(rk_signals) / sizeof(uint64_t)];
    rk_signals signals;
    rk_mailbox_read(&((const mail *)channel->mailbox.host)->signals[number % RK_RING],
                    sizeof words / sizeof *words, words);
    memcpy(&signals, words, sizeof signals);
    return signals;
}

/* Units run in turn, so the oldest has ended, and without an error, if the next has shown itself.
 */
static bool succeeded(const rk_channel *channel)
{
    const uint64_t number = channel->oldest + 1;
    rk_record record;
    if (number == channel->next)
        return false;
    const bool shown = channel->tickets[number % RK_RING].direct
                           ? read_signals(channel, number).ended != 0
                           : read_record(channel, &record);
    __atomic_thread_fence(__ATOMIC_ACQUIRE); /* The oldest's signals are read after that. */
    return shown;
}

/* What the device has said of the oldest unit, and whether that is its last word. A woven kernel
 * may raise an alarm until its last thread has left, so signals count only once it has `ended`. */
static bool arrived(const rk_channel *channel, const rk_ticket *ticket, bool ended,
                    rk_record *record)
{
    if (!ticket->direct)
        return read_record(channel, record);
    ended = ended || succeeded(channel);
    *record = (rk_record){.findings.runs = {read_signals(channel, channel->oldest)}};
    return ended;
}

rk_outcome rk_channel_peek(const rk_channel *channel, const rk_ticket *ticket)
{
    rk_record record;
    return arrived(channel, ticket, true, &record)
               ? rk_judge(&record.findings, &ticket->terms).outcome
               : RK_OUTCOME_UNPROVEN;
}

rk_caught rk_channel_peek_caught(const rk_channel *channel, const rk_ticket *ticket)
{
    rk_record record;
    return rk_scheme_row_of(ticket->origin.scheme)->signs && arrived(channel, ticket, true, &record)
               ? rk_verdict_caught(&record.findings.runs[0])
               : RK_CAUGHT_UNKNOWN;
}

void rk_channel_rewind(const rk_channel *channel, const void *earlier)
{
    const mail *from = earlier;
    mail *to = channel->mailbox.host;
    to->records[channel->oldest_record % RK_RING] = from->records[channel->oldest_record % RK_RING];
    to->signals[channel->oldest % RK_RING] = from->signals[channel->oldest % RK_RING];
    to->answer = from->answer;
}

size_t rk_channel_mail_size(void)
{
    return sizeof(mail);
}

/* Books what has arrived. The work numbered below `overdue` has ended, or waiting for it has failed
 * with `status`, which rk_last_error() describes. The lock is held. */
static void collect(rk_channel *channel, uint64_t overdue, rk_status status)
{
    for (; channel->oldest < channel->next; channel->oldest++) {
        const rk_ticket *ticket = &channel->tickets[channel->oldest % RK_RING];
        const bool due = channel->oldest < overdue;
        rk_record record;
        /* An alarm stands even if the kernel went on to crash. */
        if (arrived(channel, ticket, due && status == RK_OK, &record) ||
            (due && ticket->direct && rk_run_alarmed(&record.findings.runs[0]))) {
            const rk_outcome outcome = rk_judge(&record.findings, &ticket->terms).outcome;
            if (!ticket->booked)
                rk_verdict_book(ticket, outcome, 1, &record);
            /* A fault can make a unit publish a second, empty record. Unless the numbers start
             * afresh, every later unit would then be judged by its predecessor's. */
            if (outcome == RK_OUTCOME_UNPROVEN && !record.findings.unjudged.differing)
                channel->dirty = true;
        } else if (due) {
            rk_verdict_lost(ticket, status != RK_OK
                                        ? status
                                        : rk_fail(RK_ERR_UNCHECKED,
                                                  "the work ended, but its verdict never came"));
            channel->dirty = true;
        } else {
            return;
        }
        channel->oldest_record += !ticket->direct;
        ticket->origin.history->awaited--;
        rk_ledger_release(ticket->ledger);
    }
}

bool rk_channel_book_alarms(rk_channel *channel)
{
    bool open = false;
    for (uint64_t number = channel->oldest; number < channel->next; number++) {
        rk_ticket *ticket = &channel->tickets[number % RK_RING];
        /* The program may have set a callback since the launch. */
        if (!ticket->prompt || ticket->booked || (!ticket->at_once && rk_telemetry_calls_back()))
            continue;
        const rk_signals signals = read_signals(channel, number);
        ticket->booked = rk_run_alarmed(&signals);
        if (ticket->booked) {
            const rk_record record = {.findings.runs = {signals}};
            rk_verdict_book(ticket, rk_judge(&record.findings, &ticket->terms).outcome, 1, &record);
        }
        open |= !ticket->booked && signals.ended != ticket->terms.stamp;
    }
    return open;
}

bool rk_channel_collect(rk_channel *channel)
{
    pthread_mutex_lock(&channel->lock);
    collect(channel, 0, RK_OK);
    const bool idle = channel->oldest == channel->next;
    pthread_mutex_unlock(&channel->lock);
    return idle;
}

static void close_books(rk_channel *channel, uint64_t overdue, rk_status status)
{
    pthread_mutex_lock(&channel->lock);
    collect(channel, overdue, status);
    pthread_mutex_unlock(&channel->lock);
}

rk_status rk_channel_record_event(rk_channel *channel)
{
    pthread_mutex_lock(&channel->lock);
    rk_status status = channel->event_deferred ? rk_device_enter(channel->device) : RK_OK;
    if (channel->event_deferred && status == RK_OK) {
        status = rk_event_record(channel->done, &(rk_stream){.handle = channel->follower});
        channel->event_deferred = status != RK_OK;
        rk_device_leave();
    }
    pthread_mutex_unlock(&channel->lock);
    return status;
}

rk_status rk_channel_precede(rk_channel *channel, cudaStream_t stream)
{
    RK_TRY(rk_channel_record_event(channel));
    return rk_stream_after(stream, channel->done);
}

rk_status rk_channel_wait(rk_channel *channel)
{
    RK_TRY(rk_channel_record_event(channel));
    return rk_event_wait_on(channel->device, channel->done);
}

/* An event that is recorded only now is not done at once, even behind an idle stream. */
static bool has_drained(rk_channel *channel, bool deferred)
{
    if (!deferred)
        return !rk_device_gone(channel->device) && rk_event_done(channel->done);
    if (rk_device_enter(channel->device) != RK_OK)
        return false;
    const bool drained = rk_stream_legacy_done();
    rk_device_leave();
    if (!drained)
        (void)rk_channel_record_event(channel);
    return drained;
}

bool rk_channel_poll(rk_channel *channel)
{
    if (rk_channel_collect(channel))
        return true;
    pthread_mutex_lock(&channel->lock);
    const uint64_t next = channel->next;
    const bool silent = channel->tickets[(next - 1) % RK_RING].direct;
    const bool deferred = channel->event_deferred;
    pthread_mutex_unlock(&channel->lock);
    if (!silent || !has_drained(channel, deferred))
        return false;
    pthread_mutex_lock(&channel->lock);
    collect(channel, next, RK_OK);
    const bool idle = channel->oldest == channel->next;
    channel->event_deferred &= !idle;
    pthread_mutex_unlock(&channel->lock);
    return idle;
}

void rk_channel_settle(rk_channel *channel, const rk_ledger *ledger)
{
    pthread_mutex_lock(&channel->lock);
    collect(channel, 0, RK_OK);
    uint64_t overdue = channel->next;
    while (ledger && overdue > channel->oldest &&
           channel->tickets[(overdue - 1) % RK_RING].ledger != ledger)
        overdue--;
    const bool outstanding = overdue > channel->oldest;
    pthread_mutex_unlock(&channel->lock);

    if (outstanding)
        close_books(channel, overdue, rk_channel_wait(channel));
}

void rk_channel_settle_ended(rk_channel *channel)
{
    if (rk_channel_poll(channel))
        return;
    pthread_mutex_lock(&channel->lock);
    const uint64_t next = channel->next;
    pthread_mutex_unlock(&channel->lock);
    rk_status status = rk_channel_record_event(channel);
    if (status == RK_OK)
        status = rk_event_query_on(channel->device, channel->done);
    if (status != RK_PENDING)
        close_books(channel, next, status);
}

/* Skips a number, in case the abandoned unit published after all. */
static rk_status reset(rk_channel *channel, cudaStream_t spare)
{
    rk_channel_settle(channel, NULL);
    if (channel->state)
        RK_TRY(rk_channel_wait(channel));
    /* From the pool, away from the caller's allocations: publishing stores to the state after the
     * comparison, and one wrong bit of an address would reach a neighbour unseen. */
    if (!channel->state)
        RK_TRY(rk_pool_alloc(channel->device, sizeof(rk_state), spare, &channel->state));
    const rk_state state = {.sequence = channel->next_record};
    RK_TRY(rk_memory_write(channel->state, &state, sizeof state, spare));

    pthread_mutex_lock(&channel->lock);
    channel->oldest_record = ++channel->next_record;
    channel->dirty = false;
    pthread_mutex_unlock(&channel->lock);
    return RK_OK;
}

rk_status rk_channel_begin(rk_channel *channel, cudaStream_t spare, rk_run_memory *memory,
                           rk_script *script)
{
    pthread_mutex_lock(&channel->lock);
    collect(channel, 0, RK_OK);
    const bool full = channel->next - channel->oldest == RK_RING;
    pthread_mutex_unlock(&channel->lock);
    if (full)
        rk_channel_settle(channel, NULL);
    if (channel->dirty)
        RK_TRY(reset(channel, spare));

    memory->state = channel->state;
    memory->records = channel->mailbox.device + offsetof(mail, records);
    memory->ring = RK_RING;
    memory->answer = channel->mailbox.device + offsetof(mail, answer);
    script->answer = &((const mail *)channel->mailbox.host)->answer;
    script->skip = rk_gate_answer(channel->next_record, false);
    return RK_OK;
}

void rk_channel_begin_direct(rk_channel *channel, rk_run_memory *memory)
{
    const size_t offset =
        offsetof(mail, signals) + ((channel->next % RK_RING) * sizeof(rk_signals));
    memset((char *)channel->mailbox.host + offset, 0, sizeof(rk_signals));
    memory->signals = channel->mailbox.device + offset;
    memory->stamp = (uint32_t)(channel->next % INT32_MAX); /* Adding to it cannot give 0. */
}

void rk_channel_expect(rk_channel *channel, const rk_ticket *ticket, const rk_stream *stream)
{
    const bool may_defer =
        ticket->direct && stream->handle == cudaStreamLegacy && channel->device->primary;
    const bool deferred = may_defer && channel->follower;
    if (may_defer && !deferred)
        (void)rk_follower_create(&channel->follower); /* Failing, it only costs events. */
    /* Without the event nobody could wait for this unit later, so it is waited for now. */
    const bool recorded = deferred || rk_event_record(channel->done, stream) == RK_OK;
    const rk_status status = recorded ? RK_OK : rk_stream_wait(stream->handle);

    ticket->origin.history->awaited++;
    rk_ledger_retain(ticket->ledger);
    pthread_mutex_lock(&channel->lock);
    channel->tickets[channel->next++ % RK_RING] = *ticket;
    channel->next_record += !ticket->direct;
    channel->event_deferred = deferred;
    if (ticket->prompt)
        rk_lookout_post(channel);
    pthread_mutex_unlock(&channel->lock);
    if (!recorded)
        close_books(channel, channel->next, status);
}

void rk_channel_abandon(rk_channel *channel)
{
    channel->dirty = true;
}
