/* At kernel level a worker gets all open trials, and answers them in order. If it dies or falls
 * silent in one, the next worker starts with that trial. Only a trial that also ends a fresh worker
 * is booked as a crash or a hang: so no trial is blamed for damage that an earlier one left, and
 * the result does not depend on how the trials were shared out. At program level every trial has a
 * worker of its own. */
#include "inject/workers.h"

#include "inject/account.h"
#include "inject/agent_run.h"
#include "inject/census.h"
#include "inject/fields.h"

#include <signal.h>

enum {
    MOST_DRAWS = 4,  /* of a target, for one trial */
    DRAW_SHIFT = 32, /* the agent is told the draw in the upper bits of the trial's number */
    MOST_STALLS = 3, /* workers in a row that end without a result */
};

/* The open trials. The first `done` have been answered. */
typedef struct batch {
    const rk_workers *workers;
    rk_order *orders;
    size_t count, done;
    size_t redrawn; /* those that misfired wait at the front, for another round */
} batch;

static uint64_t number_of(const rk_order *order)
{
    return order->trial & ((UINT64_C(1) << DRAW_SHIFT) - 1);
}

static unsigned draw_of(const rk_order *order)
{
    return (unsigned)(order->trial >> DRAW_SHIFT);
}

static size_t target_of(const rk_workers *workers, const rk_order *order)
{
    return rk_strata_target(&workers->results->strata, workers->job->seed, number_of(order),
                            draw_of(order));
}

static rk_order make_order(const rk_workers *workers, uint64_t number, unsigned draw)
{
    const rk_results *results = workers->results;
    rk_order order = {.trial = number | ((uint64_t)draw << DRAW_SHIFT)};
    const json_t *target =
        json_array_get(json_object_get(results->census, "targets"), target_of(workers, &order));
    order.unit = (uint32_t)rk_field_count(target, "unit");
    order.launch = results->sampling == RK_SAMPLE_THREADS
                       ? (uint32_t)rk_field_count(target, "launch")
                       : RK_ANY;
    order.executed = results->strata.items[number % results->strata.count].executed;
    order.identity = rk_field_bits(target, "identity");
    return order;
}

static int compare_orders(const void *left, const void *right)
{
    const rk_order *a = left;
    const rk_order *b = right;
    if (a->unit != b->unit)
        return a->unit < b->unit ? -1 : 1;
    return (a->trial > b->trial) - (a->trial < b->trial);
}

/* Ends the first open trial. `account` holds what the agent said of it, if anything. */
static rk_status finish(batch *self, rk_trial_outcome outcome, json_t *account)
{
    const rk_workers *workers = self->workers;
    const rk_order order = self->orders[self->done++];
    /* Within one kernel another launch would fare no better. */
    if (outcome == RK_TRIAL_MISFIRED && workers->results->sampling == RK_SAMPLE_PROGRAM &&
        draw_of(&order) + 1 < MOST_DRAWS) {
        self->orders[self->redrawn++] = make_order(workers, number_of(&order), draw_of(&order) + 1);
        return RK_OK;
    }
    json_t *whole =
        json_pack("{sI ss sI}", "trial", (json_int_t)number_of(&order), "outcome",
                  rk_outcome_names[outcome], "target", (json_int_t)target_of(workers, &order));
    rk_status status = rk_json_status(json_object_update(whole, account));
    if (status == RK_OK && draw_of(&order))
        status = rk_field_add(whole, "misfires", draw_of(&order));
    if (status == RK_OK)
        status = workers->book(workers->user, whole);
    json_decref(whole);
    return status;
}

/* One worker, and the trial that it is in. */
typedef struct watch {
    rk_agent_run process;
    size_t first; /* of its orders */
    bool begun;
    json_t *account;
    bool answered;
    rk_trial_outcome outcome;
    rk_output_message output;
} watch;

static rk_status take_answer(batch *self, watch *worker, const rk_message *message)
{
    const rk_trial_message *trial = &message->trial;
    if (self->done == self->count || trial->trial != self->orders[self->done].trial ||
        trial->outcome > RK_TRIAL_MISFIRED)
        return rk_fail(RK_ERR_UNSUPPORTED, "the agent has answered out of turn");
    worker->outcome = (rk_trial_outcome)trial->outcome;
    if (worker->outcome != RK_TRIAL_MISFIRED)
        RK_TRY(rk_account_fill(worker->account, message));
    if (trial->misfires)
        RK_TRY(rk_field_add(worker->account, "misfires", trial->misfires));
    if (self->workers->options->program_level) {
        worker->answered = true;
        return RK_OK;
    }
    worker->begun = false;
    RK_TRY(finish(self, worker->outcome, worker->account));
    return rk_json_status(json_object_clear(worker->account));
}

/* The first open trial's launch could be injected in the census, but not in this run. */
static rk_status note_left_out(const batch *self, const char *reason)
{
    if (self->done == self->count)
        return RK_OK;
    const json_t *census = self->workers->results->census;
    const json_t *target = json_array_get(json_object_get(census, "targets"),
                                          target_of(self->workers, &self->orders[self->done]));
    return rk_field_set(
        json_array_get(json_object_get(census, "kernels"), rk_field_count(target, "kernel")),
        "not_injected", rk_json_text_or_null(reason));
}

static rk_status follow(batch *self, watch *worker)
{
    const double timeout = self->workers->options->timeout;
    const double patience = 10 + (10 * self->workers->control_seconds);
    for (bool waits = false;;) {
        rk_message message;
        bool found = false;
        const double seconds = worker->begun && timeout > 0 ? timeout : patience + timeout;
        RK_TRY(rk_agent_run_next(&worker->process, waits ? 0 : seconds, &message, &found));
        if (!found || message.kind == RK_MESSAGE_DONE)
            return RK_OK;
        worker->begun |= message.kind == RK_MESSAGE_BEGIN;
        waits = message.kind == RK_MESSAGE_WAIT;
        if (message.kind == RK_MESSAGE_TRIAL)
            RK_TRY(take_answer(self, worker, &message));
        else if (message.kind == RK_MESSAGE_UNIT)
            RK_TRY(note_left_out(self, message.texts[2]));
        else if (message.kind == RK_MESSAGE_OUTPUT)
            worker->output = message.output;
    }
}

/* No fault sends these: a user, a scheduler or a lack of memory does. */
static bool killed_from_outside(const rk_agent_run *process)
{
    const int signal = process->child.signal;
    return !process->child.timed_out &&
           (signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP);
}

/* Judges the trial in which the worker ended. */
static rk_status finish_last(batch *self, watch *worker)
{
    const rk_agent_run *process = &worker->process;
    if (worker->answered && worker->outcome >= RK_TRIAL_CRASH)
        return finish(self, worker->outcome, worker->account);
    if (process->child.timed_out || process->child.signal || !worker->answered) {
        RK_TRY(rk_field_set(worker->account, "real", json_true()));
        return finish(self, process->child.timed_out ? RK_TRIAL_HANG : RK_TRIAL_CRASH,
                      worker->account);
    }

    const json_t *output = json_object_get(self->workers->results->census, "output");
    const rk_output_message control = {.digest = rk_field_bits(output, "digest"),
                                       .bytes = rk_field_count(output, "bytes")};
    RK_TRY(rk_field_add(worker->account, "status", (uint64_t)process->child.status));
    RK_TRY(rk_field_set(worker->account, "verdict",
                        json_string(rk_claim_name((rk_claim)worker->output.claim))));
    return finish(self, rk_program_outcome(&control, &worker->output, process->child.status == 0),
                  worker->account);
}

/* The program has made fewer launches than in the census, so the open trials have none to strike.
 */
static rk_status give_up_rest(batch *self, watch *worker)
{
    while (self->done < self->count) {
        RK_TRY(note_left_out(self, "the program does not make the same launches in every run"));
        RK_TRY(finish(self, RK_TRIAL_MISFIRED, worker->account));
    }
    return RK_OK;
}

static rk_status run_worker(batch *self, unsigned *stalls)
{
    const rk_campaign_options *options = self->workers->options;
    rk_job job = *self->workers->job;
    job.task = options->program_level ? RK_TASK_PROGRAM : RK_TASK_TRIALS;
    job.order_count = options->program_level ? 1 : self->count - self->done;
    job.lenient =
        !options->program_level && rk_census_first_left_out(self->workers->results->census);

    watch worker = {.first = self->done, .account = json_object()};
    rk_status status =
        rk_agent_run_start(&worker.process, options, &job, self->orders + self->done);
    if (status == RK_OK)
        status = follow(self, &worker);
    if (status == RK_OK && worker.begun && self->done == worker.first &&
        !killed_from_outside(&worker.process))
        status = finish_last(self, &worker);
    const rk_child *child = &worker.process.child;
    if (status == RK_OK && job.lenient && !worker.begun && !child->pid && !child->status &&
        !child->signal)
        status = give_up_rest(self, &worker);

    *stalls = self->done == worker.first ? *stalls + 1 : 0;
    if (status == RK_OK && *stalls == MOST_STALLS)
        status = rk_child_blame(child, "the program keeps ending before it has run a "
                                       "trial, though its controls passed");
    rk_agent_run_stop(&worker.process);
    json_decref(worker.account);
    return status;
}

static rk_status run_batch(batch *self)
{
    unsigned stalls = 0;
    while (self->count) {
        qsort(self->orders, self->count, sizeof *self->orders, compare_orders);
        while (self->done < self->count)
            RK_TRY(run_worker(self, &stalls));
        *self = (batch){.workers = self->workers, .orders = self->orders, .count = self->redrawn};
    }
    return RK_OK;
}

rk_status rk_workers_run(const rk_workers *workers, const uint64_t *trials, size_t count)
{
    batch self = {.workers = workers, .orders = calloc(count, sizeof(rk_order)), .count = count};
    if (!self.orders)
        return rk_fail(RK_ERR_NOMEM, "no memory for %zu trials", count);
    for (size_t i = 0; i < count; i++)
        self.orders[i] = make_order(workers, trials[i], 0);
    const rk_status status = run_batch(&self);
    free(self.orders);
    return status;
}
