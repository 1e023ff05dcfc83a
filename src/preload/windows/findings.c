/* Puts what replays have shown into counts, messages and events. */
#include "preload/windows/findings.h"

#include "preload/windows/evidence.h"
#include "preload/windows/gpu_time.h"
#include "preload/windows/reach.h"
#include "preload/windows/trials.h"
#include "runtime/verdict/verdict.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define COPIES_ROW "(copies and fills)"
#define ERRATIC \
    "it varies by more than rounding, or meets a fault in most runs, so it has no rough check"

/* One window on its way through this file. */
typedef struct closing {
    rk_window *window;
    const rk_reach *reach;
    bool *checked, *booked; /* Each has a flag for each action. */
    bool has_findings;
} closing;

enum {
    TOO_MANY_UNEXPLAINED = 3
};

static unsigned mismatched_kernels;

static uint64_t launches_in(const rk_action *action)
{
    return action->kind == RK_ACTION_GRAPH ? action->size : action->kind == RK_ACTION_LAUNCH;
}

static rk_account *account_of(const rk_action *action)
{
    return action->kernel ? rk_studied_of(action)->account : rk_account_get(COPIES_ROW, NULL);
}

static rk_status origin_of(const rk_window *window, const rk_action *action, rk_origin *origin)
{
    const rk_studied *studied = rk_studied_of(action);
    *origin = (rk_origin){
        .device = window->pager.device, .file = program_invocation_short_name, .scheme = RK_AUTO};
    return studied ? rk_history_get(studied->name, studied->mangled, &origin->history)
                   : rk_history_get(COPIES_ROW, NULL, &origin->history);
}

static bool is_after_float_atomics(const rk_window *window, const rk_action *last)
{
    bool found = false;
    for (const rk_action *action = window->recording.actions.items; action <= last; action++)
        found |= action->kernel && action->kernel->has_float_atomics;
    return found;
}

static rk_cause explain(const rk_window *window, const rk_finding *finding, char *text, size_t size)
{
    const rk_blame *blame = &finding->blame;
    switch (blame->kind) {
    case RK_BLAME_SMS:
        (void)snprintf(text, size,
                       "it recurs, and follows SMs %.400s; `rk selftest` looks for the faulty one",
                       rk_sms_in_words(window->player.sms[blame->faulty]).text);
        return RK_CAUSE_PERSISTENT;
    case RK_BLAME_UNDECIDED:
        (void)snprintf(text, size,
                       "it recurs, and cannot be run on SMs that are known to be sound");
        return RK_CAUSE_PERSISTENT;
    case RK_BLAME_ANYWHERE:
        (void)snprintf(
            text, size,
            "it recurs now and then, and was not traced to a group of SMs: the kernel has a race, "
            "or the GPU is faulty");
        return RK_CAUSE_UNDIAGNOSED;
    default:
        break;
    }
    if (finding->strayed) {
        (void)snprintf(text, size, "a kernel whose results vary may have written there");
        return RK_CAUSE_UNDIAGNOSED;
    }
    const bool follows_atomics = is_after_float_atomics(window, finding->action);
    (void)snprintf(text, size, "%s%s", finding->corrected ? "all further replays agreed" : "",
                   finding->corrected && follows_atomics ? ", but float atomics may explain it"
                                                         : "");
    return finding->corrected && !follows_atomics ? RK_CAUSE_TRANSIENT : RK_CAUSE_UNDIAGNOSED;
}

static void say_where(const rk_window *window, const rk_finding *finding, char *text, size_t size)
{
    if (finding->isolated)
        (void)snprintf(text, size, "it disagreed with itself in %u replays", finding->blame.runs);
    else
        (void)snprintf(text, size, "%zu page%s differed, the first at %#" PRIx64 "%s",
                       finding->pages, finding->pages == 1 ? "" : "s", finding->address,
                       window->recording.actions.count > 1
                           ? ", and the fault struck this launch or one that fed it"
                           : "");
}

static void book_mismatch(closing *c, const rk_finding *finding, const char *where)
{
    const rk_blame *blame = &finding->blame;
    rk_tally_row *row = account_of(finding->action)->row;
    char evidence[RK_MESSAGE_SIZE];
    const rk_diagnosis diagnosis = {explain(c->window, finding, evidence, sizeof evidence),
                                    evidence};
    rk_held held = {true, finding->corrected ? RK_OUTCOME_CORRECTED : RK_OUTCOME_UNCORRECTED,
                    .ticket = {.launches = launches_in(finding->action), .where = where}};
    rk_studied *studied = rk_studied_of(finding->action);
    mismatched_kernels += !studied || !studied->has_mismatched || blame->kind == RK_BLAME_SMS;
    if (studied)
        studied->has_mismatched = true;
    if (origin_of(c->window, finding->action, &held.ticket.origin) != RK_OK)
        row->uncorrected++;
    else if (*evidence && rk_history_cause(held.ticket.origin.history) != RK_CAUSE_PERSISTENT)
        rk_verdict_release(&held, &diagnosis);
    else
        rk_verdict_release(&held, NULL);
    row->recurred += blame->kind != RK_BLAME_NOTHING;
    for (unsigned i = 0; i < RK_SM_WORDS && blame->kind == RK_BLAME_SMS; i++)
        row->suspect_sms[i] |= c->window->player.sms[blame->faulty][i];
}

/* Only atomics explain earlier mismatches away. Without them it may be a fault that strikes most
 * runs. */
static void note_varying(rk_studied *studied)
{
    static unsigned unexplained;
    rk_log(RK_LOG_INFO, "%.200s: its results vary from run to run, so it is not checked",
           studied->name);
    if (rk_may_race(&studied->replayed)) {
        if (studied->has_mismatched) {
            mismatched_kernels--;
            rk_account_diagnosis(studied->name, studied->mangled, RK_CAUSE_NOT_REPRODUCIBLE);
            studied->account->varies = false; /* Other kernels may have the same name. */
        }
        return;
    }
    rk_tally_skip(studied->account->row, RK_SKIP_NOT_REPRODUCIBLE, 0,
                  "it has no atomics, so it has a race, reads a clock or its SM, or meets a fault "
                  "in most runs");
    if (++unexplained == TOO_MANY_UNEXPLAINED)
        rk_log(RK_LOG_WARNING,
               "%u kernels without atomics vary from run to run. If they have no races, the "
               "GPU is faulty: run `rk selftest`",
               unexplained);
}

static void on_finding(void *user, const rk_finding *finding)
{
    closing *c = user;
    c->has_findings = true;
    if (finding->blame.kind == RK_BLAME_SM_COUNT)
        return;
    if (finding->blame.kind == RK_BLAME_KERNEL && finding->action->kernel) {
        note_varying(rk_studied_of(finding->action));
        return;
    }
    char where[RK_MESSAGE_SIZE / 2];
    say_where(c->window, finding, where, sizeof where);
    book_mismatch(c, finding, where);
    c->booked[finding->action - c->window->recording.actions.items] = true;
}

static void on_inputs(void *user, const rk_finding *finding, rk_inquiry *inquiry)
{
    const closing *c = user;
    rk_evidence_keep(c->window, c->reach, finding, inquiry);
}

static bool begin_carry(void *user, rk_action *action)
{
    const closing *c = user;
    return rk_reach_begin_carry(c->reach, c->window, action);
}

static void skip(const rk_action *action, rk_skip reason, const char *detail)
{
    if (action->kernel)
        rk_tally_skip(rk_studied_of(action)->account->row, reason, launches_in(action), detail);
}

/* Returns why the action's replay had the SMs of its first run, or NULL. Reasons are told apart by
 * their addresses. */
static const char *why_unmoved(const rk_window *window, const rk_action *action)
{
    if (rk_player_can_move(&window->player, action, RK_LANE_A) ||
        (rk_player_can_shift(&window->player, action) && !window->faulty))
        return NULL;
    if (window->player.no_partitions)
        return window->player.no_partitions;
    if (action->kind == RK_ACTION_GRAPH)
        return "the graph can only be replayed whole";
    return action->kernel->needs_whole_gpu ? "it runs as it should only on the whole GPU"
                                           : "its blocks may wait for one another";
}

/* Libraries have dozens of kernels for each reason, and one message will do. */
static bool is_news(const char *reason)
{
    static RK_VECTOR(const char *) told;
    for (size_t i = 0; i < told.count; i++) {
        if (told.items[i] == reason)
            return false;
    }
    return RK_VECTOR_APPEND(&told, &reason, 1) == RK_OK;
}

static void note_erratic(rk_studied *studied)
{
    if (!studied->replayed.is_erratic || studied->is_known_erratic)
        return;
    studied->is_known_erratic = true;
    rk_log(RK_LOG_INFO, "%.200s: %s", studied->name, ERRATIC);
    rk_tally_skip(studied->account->row, RK_SKIP_NOT_REPRODUCIBLE, 0, ERRATIC);
}

/* Returns whether the action has been checked. */
static bool book_replayed(const rk_window *window, const rk_action *action)
{
    const char *unmoved = why_unmoved(window, action);
    rk_ticket ticket = {.launches = launches_in(action), .fallback = unmoved != NULL};
    rk_studied_of(action)->is_tried = true;
    if (action->kernel->varies) {
        note_erratic(rk_studied_of(action));
        skip(action, RK_SKIP_NOT_REPRODUCIBLE, NULL);
    } else if (unmoved && window->faulty) {
        skip(action, RK_SKIP_REFUSED, "it needs the whole GPU, which has a faulty SM");
    } else if (origin_of(window, action, &ticket.origin) != RK_OK) {
        skip(action, RK_SKIP_REFUSED, rk_last_error());
    } else {
        if (unmoved && is_news(unmoved))
            rk_verdict_fallback(&ticket.origin, &(rk_plan){.fallback = unmoved});
        rk_verdict_book(&ticket, RK_OUTCOME_CLEAN, 1, NULL);
        return true;
    }
    return false;
}

void rk_findings_skip(const rk_window *window, rk_skip reason)
{
    for (size_t i = 0; i < window->recording.actions.count; i++)
        skip(&window->recording.actions.items[i], reason, rk_last_error());
    rk_gpu_time_judge(NULL, NULL);
}

static rk_skip reason_for(const rk_window *window, rk_window_end end)
{
    if (end == RK_WINDOW_UNSAVED)
        return rk_skip_plain(RK_SKIP_UNSAVED);
    if (end != RK_WINDOW_LINKED)
        return RK_SKIP_REFUSED;
    for (size_t i = 0; i < window->checkpoint.links.count; i++)
        rk_allocations_link(window->checkpoint.links.items[i]);
    return rk_skip_for(RK_SKIP_FOREIGN_MEMORY,
                       "its window stored a pointer to memory that no window can put back");
}

static void check_and_book(closing *c)
{
    const rk_action *actions = c->window->recording.actions.items;
    rk_trials_plant(c->window);
    const rk_window_end end =
        rk_window_check(c->window, &(rk_window_listener){c, on_finding, on_inputs, begin_carry});
    char detail[RK_MESSAGE_SIZE] = "";
    const rk_skip reason = end == RK_WINDOW_CHECKED ? RK_NOT_SKIPPED : reason_for(c->window, end);
    if (reason != RK_NOT_SKIPPED)
        (void)snprintf(detail, sizeof detail, "%s", rk_last_error());
    if (end == RK_WINDOW_BROKEN) {
        rk_finding lost = {.action = actions};
        if (c->booked[0])
            account_of(actions)->row->uncorrected++;
        else
            book_mismatch(c, &lost, detail);
        c->booked[0] = true;
    }

    for (size_t i = 0; i < c->window->recording.actions.count; i++) {
        if (c->booked[i] || !actions[i].kernel)
            c->checked[i] = reason == RK_NOT_SKIPPED;
        else if (reason == RK_NOT_SKIPPED)
            c->checked[i] = book_replayed(c->window, &actions[i]);
        else
            skip(&actions[i], reason, detail);
    }
    rk_gpu_time_judge(actions, c->checked);
    if (end == RK_WINDOW_CHECKED && !c->has_findings)
        rk_trials_run(c->window);
}

bool rk_findings_stand(void)
{
    return mismatched_kernels > 0;
}

void rk_findings_check(rk_window *window, const rk_reach *reach)
{
    const size_t count = window->recording.actions.count;
    bool *flags = calloc(2 * count, sizeof *flags);
    closing c = {window, reach, flags, .booked = flags ? flags + count : NULL};
    if (flags)
        check_and_book(&c);
    else
        rk_findings_skip(window, rk_skip_for(RK_SKIP_REFUSED, "no memory to check a window"));
    free(flags);
}
