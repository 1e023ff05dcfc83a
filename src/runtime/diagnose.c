/* The diagnosis. Hardware is blamed only on strong evidence, for a race mismatches too: one
 * partition must be wrong in every run, while its twin and a third agree in all of theirs. */
#include "runtime/diagnose.h"

enum {
    RUNS = 4
}; /* on each lane */

/* How many of `runs` on the lane disagree with the result in slot 1. */
static unsigned dissents(rk_probe *probe, rk_lane lane, unsigned runs)
{
    unsigned count = 0;
    for (unsigned i = 0; i < runs; i++) {
        rk_probe_run(probe, 0, lane);
        count += !rk_probe_agree(probe);
    }
    return count;
}

/* Keeps a result of the lane's in slot 1, and tells whether its further runs all agree with it. */
static bool steady(rk_probe *probe, rk_lane lane)
{
    rk_probe_run(probe, 0, lane);
    rk_probe_keep(probe);
    return dissents(probe, lane, RUNS - 1) == 0;
}

static void conclude(const rk_probe *probe, rk_cause cause, const char *evidence)
{
    if (cause == RK_CAUSE_TRANSIENT && probe->copies_failed) {
        cause = RK_CAUSE_UNDIAGNOSED;
        evidence = "it gives another result on copies, so it is replayed from now on";
    }
    if (cause == RK_CAUSE_TRANSIENT && probe->work->origin.scheme == RK_REDUCED &&
        !probe->work->demands.full_precision) {
        cause = RK_CAUSE_UNDIAGNOSED;
        evidence = "reruns in double precision all agree, so it was a transient fault, or an input "
                   "that loses more precision than those it was calibrated on";
    }
    if (probe->status == RK_OK)
        rk_verdict_diagnosed(&probe->work->origin, cause, evidence);
}

/* Runs disagree, and the kernel's own nature may be why. */
static void conclude_varying(const rk_probe *probe, bool everywhere)
{
    if (probe->work->features & RK_USES_ATOMICS) {
        conclude(
            probe, RK_CAUSE_NOT_REPRODUCIBLE,
            "reruns disagree, and it uses atomics: give its buffers a tolerance or a comparator");
    } else if (everywhere) {
        conclude(probe, RK_CAUSE_NOT_REPRODUCIBLE,
                 "reruns on the same SMs disagree: look for a race, or run `rk selftest`");
    } else {
        conclude(
            probe, RK_CAUSE_UNDIAGNOSED,
            "some reruns disagree, which a race or a faulty SM could cause: run `rk selftest`");
    }
}

static void diagnose_on_partitions(rk_probe *probe)
{
    unsigned steady_lanes = 0;
    for (rk_lane lane = RK_LANE_A; lane <= RK_LANE_B; lane++) {
        if (!steady(probe, lane))
            continue;
        steady_lanes++;
        const rk_lane twin = lane == RK_LANE_A ? RK_LANE_B : RK_LANE_A;
        const unsigned against = dissents(probe, twin, RUNS);
        if (against == 0) {
            if (dissents(probe, RK_LANE_MAIN, RUNS) == 0)
                conclude(probe, RK_CAUSE_TRANSIENT,
                         "twelve reruns, on three sets of SMs, all agree");
            else
                conclude_varying(probe, false);
            return;
        }
        if (against == RUNS && !(probe->work->features & RK_USES_ATOMICS) &&
            dissents(probe, RK_LANE_C, 2) == 0) {
            conclude(probe, RK_CAUSE_PERSISTENT,
                     "one half of the SMs disagreed with the others in every rerun: `rk selftest` "
                     "looks for the faulty one");
            return;
        }
    }
    conclude_varying(probe, steady_lanes == 0);
}

void rk_diagnose(rk_probe *probe)
{
    const rk_work *work = probe->work;
    if (!work->demands.whole_gpu && !rk_device_partition(work->origin.device))
        diagnose_on_partitions(probe);
    else if (steady(probe, RK_LANE_MAIN))
        conclude(probe, RK_CAUSE_TRANSIENT, "four reruns all agree");
    else
        conclude_varying(probe, true);
}
