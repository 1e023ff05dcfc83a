/* Matches the device's records with the host's tickets. */
#include "runtime/channel.h"

typedef struct mail {
    rk_record records[RK_RING];
    uint64_t answer;
} mail;

rk_status rk_channel_open(rk_channel *channel, rk_device *device)
{
    channel->device = device;
    channel->dirty = true;
    channel->oldest = channel->next = 1;
    pthread_mutex_init(&channel->lock, NULL);
    RK_TRY(rk_event_create(&channel->done));
    RK_TRY(rk_device_alloc(sizeof(rk_state), &channel->state));
    return rk_mailbox_create(sizeof(mail), &channel->mailbox);
}

void rk_channel_destroy(rk_channel *channel, bool device_gone)
{
    rk_mailbox_destroy(&channel->mailbox, device_gone);
    if (!device_gone) {
        rk_device_free(channel->state);
        rk_event_destroy(channel->done);
    }
    pthread_mutex_destroy(&channel->lock);
}

static bool arrived(const rk_channel *channel, rk_record *record)
{
    const rk_record *slot =
        &((const mail *)channel->mailbox.host)->records[channel->oldest % RK_RING];
    uint64_t sequence = 0;
    rk_mailbox_read(&slot->sequence, 1, &sequence);
    return sequence == channel->oldest && rk_record_read(slot, record) &&
           record->sequence == channel->oldest;
}

rk_outcome rk_channel_peek(const rk_channel *channel, const rk_ticket *ticket)
{
    rk_record record;
    return arrived(channel, &record) ? rk_judge(&record.findings, &ticket->terms).outcome
                                     : RK_OUTCOME_UNPROVEN;
}

size_t rk_channel_mail_size(void)
{
    return sizeof(mail);
}

/* Books what has arrived. Whatever is numbered below `overdue` and has not arrived is lost, with
 * that status and the reason in rk_last_error(). The lock is held. */
static void collect(rk_channel *channel, uint64_t overdue, rk_status lost)
{
    for (; channel->oldest < channel->next; channel->oldest++) {
        const rk_ticket *ticket = &channel->tickets[channel->oldest % RK_RING];
        rk_record record;
        if (arrived(channel, &record))
            rk_verdict_book(ticket, rk_judge(&record.findings, &ticket->terms).outcome, 1, &record);
        else if (channel->oldest < overdue)
            rk_verdict_lost(ticket, lost);
        else
            return;
        ticket->origin.subject->awaited--;
        rk_ledger_release(ticket->ledger);
    }
}

bool rk_channel_collect(rk_channel *channel)
{
    pthread_mutex_lock(&channel->lock);
    collect(channel, 0, RK_OK);
    const bool idle = channel->oldest == channel->next;
    pthread_mutex_unlock(&channel->lock);
    return idle;
}

/* The work before `overdue` has ended, or waiting for it has failed with `status`. */
static void close_books(rk_channel *channel, uint64_t overdue, rk_status status)
{
    pthread_mutex_lock(&channel->lock);
    collect(channel, 0, RK_OK);
    if (channel->oldest < overdue) {
        if (status == RK_OK)
            status = rk_fail(RK_ERR_UNCHECKED, "the work ended, but its verdict never came");
        collect(channel, overdue, status);
        channel->dirty = true;
    }
    pthread_mutex_unlock(&channel->lock);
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
        close_books(channel, overdue, rk_event_wait_on(channel->device, channel->done));
}

/* Skips a number, in case the abandoned unit published after all. */
static rk_status reset(rk_channel *channel, cudaStream_t spare)
{
    rk_channel_settle(channel, NULL);
    RK_TRY(rk_event_wait(channel->done));
    const rk_state state = {.sequence = channel->next};
    RK_TRY(rk_memory_write(channel->state, &state, sizeof state, spare));

    pthread_mutex_lock(&channel->lock);
    channel->oldest = ++channel->next;
    channel->dirty = false;
    pthread_mutex_unlock(&channel->lock);
    return RK_OK;
}

rk_status rk_channel_begin(rk_channel *channel, cudaStream_t spare, rk_room *room,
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

    room->state = channel->state;
    room->records = channel->mailbox.device + offsetof(mail, records);
    room->ring = RK_RING;
    room->answer = channel->mailbox.device + offsetof(mail, answer);
    script->answer = &((const mail *)channel->mailbox.host)->answer;
    script->skip = rk_gate_answer(channel->next, false);
    return RK_OK;
}

void rk_channel_expect(rk_channel *channel, const rk_ticket *ticket, const rk_stream *stream)
{
    /* Without the event nobody could wait for this unit later, so it is waited for now. */
    const bool recorded = rk_event_record(channel->done, stream) == RK_OK;
    const rk_status status = recorded ? RK_OK : rk_stream_wait(stream->handle);

    ticket->origin.subject->awaited++;
    rk_ledger_retain(ticket->ledger);
    pthread_mutex_lock(&channel->lock);
    channel->tickets[channel->next++ % RK_RING] = *ticket;
    pthread_mutex_unlock(&channel->lock);
    if (!recorded)
        close_books(channel, channel->next, status);
}

void rk_channel_abandon(rk_channel *channel)
{
    channel->dirty = true;
}
