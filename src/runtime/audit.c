/* The audit. Every question is asked against a plain run in the caller's buffers. */
#include "runtime/audit.h"

#include "runtime/fuse.h"
#include "runtime/reach.h"
#include "runtime/watch.h"

/* An audit of work that changes nothing proves nothing, and is repeated; but not for ever. */
enum {
    MAX_IDLE_AUDITS = 16
};

static void fail(rk_probe *probe, rk_status status, const char *why)
{
    if (probe->status == RK_OK)
        probe->status = rk_fail(status, "%s", why);
}

/* Runs plainly again, and tells whether the result is the one that slot 0 held. */
static bool repeats(rk_probe *probe)
{
    rk_probe_keep(probe);
    rk_probe_run(probe, 0, RK_LANE_MAIN);
    return rk_probe_agree(probe);
}

/* Whether the run in slot 1 left it as it was, though a plain run changes the buffers. */
static bool copy_was_idle(rk_probe *probe, rk_print plain)
{
    return rk_probe_print(probe, 1).all == probe->start.all && plain.all != probe->start.all;
}

/* The copy runs while the original holds the finished result, so a kernel that reads or writes the
 * original behind our back gives itself away. Slot 0 holds a plain result before and after. */
static bool works_on_copies(rk_probe *probe, rk_print plain)
{
    rk_probe_run(probe, 1, RK_LANE_MAIN);
    if (rk_probe_print(probe, 0).all != plain.all) {
        rk_probe_run(probe, 0, RK_LANE_MAIN);
        return false;
    }
    const bool idle = copy_was_idle(probe, plain);
    /* If two plain runs differ as well, the copy is not to blame. */
    if (rk_probe_agree(probe) || (!idle && !repeats(probe)))
        return true;
    rk_probe_run(probe, 1, RK_LANE_MAIN); /* Nor if it was a passing fault. */
    return rk_probe_agree(probe);
}

static void check_fused(rk_probe *probe, rk_print plain, unsigned layout)
{
    rk_probe_run_fused(probe, layout);
    const bool idle = copy_was_idle(probe, plain);
    const bool same = rk_probe_print(probe, 0).compared == plain.compared && rk_probe_agree(probe);
    if (same)
        return;
    rk_probe_run(probe, 0, RK_LANE_MAIN);
    if ((idle || rk_probe_print(probe, 0).compared == plain.compared) && probe->status == RK_OK)
        probe->status = rk_fuse_blame(probe->work);
}

static void check_reach(rk_work *work, rk_probe *probe, const rk_watch *watch, rk_print plain)
{
    for (size_t i = 0; i < work->areas.count; i++)
        work->areas.items[i].reached |= watch->in_table[i];
    const int missing = rk_reach_missing(work);
    if (missing != RK_NO_BUFFER && plain.all == probe->start.all && probe->status == RK_OK &&
        !(work->options.flags & RK_REPLAY)) {
        probe->status =
            rk_fail(RK_ERR_INVALID,
                    "no argument or table points into buffer %d, and the work left it as "
                    "it was, so comparing it would prove nothing",
                    missing);
    }
}

/* A callback that forgets to use its stream most likely uses a default one. */
static void check_stream(rk_probe *probe, rk_print plain)
{
    if (probe->status == RK_OK)
        probe->status = rk_stream_wait(cudaStreamPerThread);
    if (probe->status == RK_OK)
        probe->status = rk_stream_wait_legacy();
    if (rk_probe_print(probe, 0).all != plain.all)
        fail(probe, RK_ERR_UNDECLARED,
             "the callback queues work on a stream other than the one it is given");
}

static bool gives_up(const rk_work *work)
{
    rk_subject *subject = work->origin.subject;
    const unsigned count = ++subject->idle_audits;
    if (count == 1 && work->demands.callbacks) {
        rk_log(RK_LOG_WARNING,
               "%s: the callback left its buffers as they were; are they the ones that it writes?",
               subject->name);
    }
    return count >= MAX_IDLE_AUDITS;
}

static void remember(const rk_work *work, unsigned audits, bool needs_replay)
{
    if (work->audits & RK_AUDIT_REPLAY)
        work->origin.subject->replay_audited = true;
    for (size_t i = 0; i < work->steps.count; i++) {
        if (work->steps.items[i].kind != RK_STEP_LAUNCH)
            continue;
        rk_known *kernel = work->steps.items[i].kernel;
        if (needs_replay)
            kernel->needs_replay = true;
        const unsigned fresh = audits & ~atomic_fetch_or(&kernel->audited, audits);
        const rk_kernel_traits *traits = rk_known_traits(kernel);
        if ((fresh & RK_AUDIT_WRITES) && rk_reach_hides_writes(traits)) {
            rk_log(RK_LOG_WARNING,
                   "%s: its writes cannot be traced (%s); an audited launch kept to the declared "
                   "buffers, so the declaration is trusted from now on",
                   kernel->subject->name, traits ? "its PTX leaves them open" : kernel->no_traits);
        }
    }
}

void rk_audit(rk_work *work, rk_probe *probe, bool thorough)
{
    const rk_scheme_row *row = rk_scheme_row_of(work->origin.scheme);
    const bool helped = rk_fuse_helped(work);
    const unsigned fused =
        row->placement == RK_PLACE_FUSED ? (unsigned)RK_AUDIT_FUSED << row->layout : 0;
    const bool watches = thorough || (work->audits & RK_AUDIT_WRITES);
    unsigned established = watches ? RK_AUDIT_WRITES : 0;

    rk_watch watch = {0};
    if (watches || (work->audits & RK_AUDIT_REPLAY))
        rk_watch_begin(&watch, probe, watches);
    rk_probe_run(probe, 0, RK_LANE_MAIN);
    const rk_print plain = rk_probe_print(probe, 0);
    if (work->demands.callbacks)
        check_stream(probe, plain);
    rk_watch_check(&watch, probe);
    bool needs_replay = false;
    if (watches) {
        check_reach(work, probe, &watch, plain);
        for (size_t i = 0; i < work->areas.count; i++)
            needs_replay |= watch.in_table[i] && !helped;
    }
    rk_watch_free(&watch);

    if (!helped && !work->demands.replay) {
        needs_replay = needs_replay || !works_on_copies(probe, plain);
        established |= RK_AUDIT_REDIRECT;
    }
    probe->copies_failed = needs_replay;
    if (needs_replay && !work->demands.replay)
        work->demands.replay = "an audit found that the kernel does not work on copies";
    if (fused && !work->demands.replay && (thorough || (work->audits & fused))) {
        check_fused(probe, plain, row->layout);
        established |= fused;
    }

    if (thorough && !repeats(probe)) {
        if (probe->status == RK_OK)
            rk_subject_set_cause(work->origin.subject, RK_CAUSE_NOT_REPRODUCIBLE);
        fail(probe, RK_ERR_UNDECLARED,
             "the work is not reproducible: two plain runs disagree, so it needs a tolerance or a "
             "comparator");
    }
    if (thorough && work->write_only && !work->demands.replay) {
        rk_probe_run_poisoned(probe);
        if (!rk_probe_agree(probe))
            fail(probe, RK_ERR_UNDECLARED,
                 "a write-only buffer is read, or not all written: declare it in-out");
    }
    if (probe->status == RK_OK && (needs_replay || plain.all != probe->start.all || gives_up(work)))
        remember(work, established, needs_replay);
}

rk_status rk_audit_avoid(rk_work *work)
{
    if (work->audits & ~(unsigned)(RK_AUDIT_REDIRECT | RK_AUDIT_REPLAY)) {
        return rk_fail(RK_ERR_UNSUPPORTED,
                       "the kernel's first protected launch must be audited by running it, which a "
                       "capture forbids: launch it once before the capture, on real data");
    }
    if (work->audits && !work->demands.replay)
        work->demands.replay = "a first launch cannot be tried on copies during a capture";
    work->audits = 0;
    return RK_OK;
}
