/* Every scheme's plan prepares copies, runs replicas, compares them and seals a verdict. The
 * scheme's row says how many replicas run, where, and who decides on a third. */
#include "runtime/work/plan.h"

#include "base/log.h"
#include "settings/scheme_bits.h"

#include <assert.h>
#include <redundancy/ske.h>

static const rk_scheme_row rows[] = {
    [RK_NONE] = {1, RK_PLACE_SERIAL, RK_SKE_PLAIN, RK_THIRD_NEVER, .slot2 = RK_HOME_NONE},
    [RK_DETECT] = {2, RK_PLACE_PARTITIONS, RK_SKE_PLAIN, RK_THIRD_NEVER, .slot2 = RK_HOME_NONE},
    [RK_AUTO] = {2, RK_PLACE_PARTITIONS, RK_SKE_PLAIN, RK_THIRD_ON_MISMATCH,
                 .slot2 = RK_HOME_DEVICE},
    [RK_LMKE] = {3, RK_PLACE_SERIAL, RK_SKE_PLAIN, RK_THIRD_ALWAYS, .slot2 = RK_HOME_DEVICE},
    [RK_LMKES] = {3, RK_PLACE_STREAMS, RK_SKE_PLAIN, RK_THIRD_ALWAYS, .slot2 = RK_HOME_DEVICE},
    [RK_LXTSKE] = {3, RK_PLACE_SKE, RK_SKE_THREADS_X, RK_THIRD_ALWAYS, .slot2 = RK_HOME_DEVICE},
    [RK_LYTSKE] = {3, RK_PLACE_SKE, RK_SKE_THREADS_Y, RK_THIRD_ALWAYS, .slot2 = RK_HOME_DEVICE},
    [RK_LXBSKE] = {3, RK_PLACE_SKE, RK_SKE_BLOCKS_X, RK_THIRD_ALWAYS, .slot2 = RK_HOME_DEVICE},
    [RK_LYBSKE] = {3, RK_PLACE_SKE, RK_SKE_BLOCKS_Y, RK_THIRD_ALWAYS, .slot2 = RK_HOME_DEVICE},
    [RK_SMKE] = {2, RK_PLACE_SERIAL, RK_SKE_PLAIN, RK_THIRD_ON_MISMATCH, .slot2 = RK_HOME_HOST},
    [RK_SMKES] = {2, RK_PLACE_STREAMS, RK_SKE_PLAIN, RK_THIRD_ON_MISMATCH, .slot2 = RK_HOME_HOST},
    [RK_SXTSKE] = {2, RK_PLACE_SKE, RK_SKE_THREADS_X, RK_THIRD_ON_MISMATCH, .slot2 = RK_HOME_HOST},
    [RK_SYTSKE] = {2, RK_PLACE_SKE, RK_SKE_THREADS_Y, RK_THIRD_ON_MISMATCH, .slot2 = RK_HOME_HOST},
    [RK_SXBSKE] = {2, RK_PLACE_SKE, RK_SKE_BLOCKS_X, RK_THIRD_ON_MISMATCH, .slot2 = RK_HOME_HOST},
    [RK_SYBSKE] = {2, RK_PLACE_SKE, RK_SKE_BLOCKS_Y, RK_THIRD_ON_MISMATCH, .slot2 = RK_HOME_HOST},
    /* Not on partitions: the doubles would have half of the FP64 units, and the floats save
       nothing. */
    [RK_REDUCED] = {2, RK_PLACE_STREAMS, RK_SKE_PLAIN, RK_THIRD_NEVER, .slot2 = RK_HOME_NONE},
    [RK_PARTIAL_DETECT] = {1, RK_PLACE_WOVEN, .third = RK_THIRD_NEVER},
    [RK_PARTIAL_CORRECT] = {1, RK_PLACE_WOVEN, .third = RK_THIRD_NEVER},
    [RK_SIGNATURE] = {1, RK_PLACE_WOVEN, .third = RK_THIRD_NEVER, .signs = true},
};

/* The rows of the schemes that are combinations of bits: without RK_RERUN, and with it. */
static const rk_scheme_row combined_rows[] = {
    {1, RK_PLACE_WOVEN, .third = RK_THIRD_NEVER},
    {1, RK_PLACE_WOVEN, .third = RK_THIRD_ON_MISMATCH},
};

const rk_scheme_row *rk_scheme_row_of(rk_scheme scheme)
{
    if (rk_scheme_combines(scheme))
        return &combined_rows[(scheme & RK_RERUN) != 0];
    return (unsigned)scheme < sizeof rows / sizeof *rows ? &rows[scheme] : NULL;
}

void rk_plan_add(rk_plan *plan, rk_op op)
{
    assert(plan->op_count < RK_MAX_OPS);
    plan->ops[plan->op_count++] = op;
}

void rk_plan_order(rk_plan *plan, rk_lane waiting, rk_lane after)
{
    if (waiting != after)
        rk_plan_add(plan, (rk_op){.kind = RK_OP_ORDER, .lane = waiting, .lanes = {after}});
}

const char rk_plan_defers_third[] = "the kernel's reads are not proved to stay out of its buffers";

const char rk_plan_only_detects[] = "there is no memory for a checkpoint";

const char rk_plan_lacks_replicas[] = "there is no memory for copies, and no shadow can serve";

typedef struct planner {
    rk_plan *plan;
    const rk_demands *demands;
    rk_scheme_row row;           /* The scheme's row, adapted to the demands. */
    rk_lane lanes[RK_REPLICAS];  /* Each replica runs on this lane. */
    unsigned slots[RK_REPLICAS]; /* Each replica's data is in this slot by now. */
} planner;

static void add(planner *p, rk_op op)
{
    for (unsigned replica = 0; replica < RK_REPLICAS; replica++) {
        op.slots[replica] = p->slots[replica];
        op.lanes[replica] = p->lanes[replica];
    }
    rk_plan_add(p->plan, op);
}

static rk_status adapt(planner *p, rk_scheme scheme)
{
    const rk_demands *demands = p->demands;
    rk_scheme_row *row = &p->row;
    const char *serial = demands->whole_gpu ? demands->whole_gpu : demands->replay;

    if (row->placement == RK_PLACE_SKE && demands->whole_gpu) {
        return rk_fail(RK_ERR_UNSUPPORTED, "scheme %s runs all replicas in one launch, but %s",
                       rk_scheme_name(scheme), serial);
    }
    if (row->placement == RK_PLACE_PARTITIONS && (demands->whole_gpu || demands->no_partitions)) {
        p->plan->fallback = demands->whole_gpu ? demands->whole_gpu : demands->no_partitions;
        /* Partitions that share a few SMs are still better than streams, which share all. */
        if (demands->whole_gpu || !demands->overlap)
            row->placement = serial ? RK_PLACE_SERIAL : RK_PLACE_STREAMS;
    } else if ((row->placement == RK_PLACE_STREAMS || row->placement == RK_PLACE_SKE) && serial) {
        p->plan->fallback = serial;
        row->placement = RK_PLACE_SERIAL;
    }
    if (scheme == RK_REDUCED) {
        const char *obstacle = demands->full_precision ? demands->full_precision : demands->replay;
        p->plan->reduced = !obstacle;
        p->plan->fallback = obstacle ? obstacle : p->plan->fallback;
    }

    /* Only the host can call a callback, and during a capture the host cannot wait. */
    if (row->third == RK_THIRD_ON_MISMATCH && demands->callbacks && demands->captured)
        row->third = RK_THIRD_ALWAYS;
    /* MPS forbids a cooperative launch in a conditional node, and no launch may wait for a gate. */
    if (row->third == RK_THIRD_ON_MISMATCH && demands->cooperative && !demands->callbacks) {
        row->third = RK_THIRD_ALWAYS;
        p->plan->slot2 = row->slot2 = RK_HOME_DEVICE;
    }
    if (row->third == RK_THIRD_ALWAYS)
        row->replicas = 3;
    /* Two replicas on copies could read an original by mistake, agree, and outvote the plain
     * launch. Replicas that run in turn lose little by replay. The others wait for a mismatch. */
    if (row->third == RK_THIRD_ALWAYS && demands->may_alias && !p->plan->replay) {
        p->plan->replay = row->placement == RK_PLACE_SERIAL;
        if (!p->plan->replay) {
            *row = (rk_scheme_row){2, row->placement, row->layout, RK_THIRD_ON_MISMATCH,
                                   .slot2 = row->slot2};
            p->plan->fallback = rk_plan_defers_third;
        }
    }

    for (unsigned replica = 0; replica < RK_REPLICAS; replica++) {
        p->slots[replica] = replica;
        if (row->placement == RK_PLACE_PARTITIONS)
            p->lanes[replica] = (rk_lane)(RK_LANE_A + replica);
        else if (row->placement == RK_PLACE_STREAMS && replica < row->replicas)
            p->lanes[replica] = (rk_lane)(RK_LANE_MAIN + replica);
    }
    return RK_OK;
}

static void prepare(planner *p)
{
    rk_plan *plan = p->plan;
    if (p->row.placement != RK_PLACE_PARTITIONS) {
        const unsigned count = p->row.slot2 == RK_HOME_NONE ? 1 : 2;
        rk_plan_add(plan, (rk_op){.kind = RK_OP_PREPARE, .count = count, .slots = {1, 2}});
        for (unsigned replica = 1; replica < p->row.replicas; replica++)
            rk_plan_order(plan, p->lanes[replica], RK_LANE_MAIN);
        return;
    }

    /* No SM has a hand in both copies, or one fault could make two replicas wrong alike. */
    const bool copies_in = p->demands->copies_in || plan->replay;
    rk_plan_order(plan, RK_LANE_A, RK_LANE_MAIN);
    rk_plan_order(plan, RK_LANE_B, RK_LANE_MAIN);
    rk_plan_add(plan, (rk_op){.kind = RK_OP_PREPARE, .lane = RK_LANE_B, .count = 1, .slots = {1}});
    if (copies_in && p->row.slot2 != RK_HOME_NONE)
        rk_plan_add(plan,
                    (rk_op){.kind = RK_OP_PREPARE, .lane = RK_LANE_A, .count = 1, .slots = {2}});
    if (copies_in)
        rk_plan_order(plan, RK_LANE_A, RK_LANE_B);
}

/* Runs a replica at the buffers' own addresses. The one that was there takes its slot.
 *
 * One SM thus moves the same bytes of two replicas, and could spoil both alike. So on partitions
 * the first replica's sums its result before and after. For the third run, the vote sees to that.
 */
static void run_at_home(planner *p, unsigned replica)
{
    const rk_lane lane = p->lanes[replica];
    const unsigned evicted = p->plan->terms.home;
    const bool vouches = replica == 1 && p->row.placement == RK_PLACE_PARTITIONS;
    if (vouches) {
        rk_plan_add(p->plan, (rk_op){.kind = RK_OP_VOUCH, .lane = RK_LANE_A});
        rk_plan_order(p->plan, lane, RK_LANE_A);
    }
    rk_plan_add(p->plan, (rk_op){.kind = RK_OP_EXCHANGE, .lane = lane, .slots = {replica}});
    if (vouches) {
        rk_plan_order(p->plan, RK_LANE_A, lane);
        rk_plan_add(p->plan,
                    (rk_op){.kind = RK_OP_VOUCH, .lane = RK_LANE_A, .which = 1, .slots = {1}});
    }
    p->slots[evicted] = replica;
    p->slots[replica] = 0;
    p->plan->terms.home = (uint8_t)replica;
    p->plan->terms.evicted = (uint8_t)evicted;
    add(p, (rk_op){.kind = RK_OP_RUN, .replica = replica, .count = 1});
}

static void run(planner *p)
{
    const unsigned replicas = p->row.replicas;
    if (p->row.placement == RK_PLACE_SKE) {
        add(p, (rk_op){.kind = RK_OP_SKE, .count = replicas});
    } else if (!p->plan->replay && p->row.placement != RK_PLACE_SERIAL) {
        add(p, (rk_op){.kind = RK_OP_RUN, .count = replicas});
    } else {
        for (unsigned replica = 0; replica < replicas; replica++) {
            if (p->plan->replay && replica > 0) {
                rk_plan_order(p->plan, p->lanes[replica], p->lanes[replica - 1]);
                run_at_home(p, replica);
            } else {
                add(p, (rk_op){.kind = RK_OP_RUN, .replica = replica, .count = 1});
            }
        }
    }
}

/* Compares replicas 0 and 1, and makes the lane `next` wait for that. */
static void compare(planner *p, rk_lane next)
{
    rk_plan *plan = p->plan;
    const unsigned guarded = plan->replay ? 0 : 1U << 1;
    const bool twice =
        p->row.placement == RK_PLACE_PARTITIONS && p->demands->bytes < RK_TWICE_BELOW;
    /* Each change of partition along a graph costs microseconds. So a partition that is on the way
     * compares, as long as it is not too small for the job. */
    const bool next_compares = next == RK_LANE_C && p->demands->bytes <= RK_THIRD_COMPARES_UP_TO;
    const bool stays =
        p->row.placement == RK_PLACE_PARTITIONS && p->demands->bytes <= RK_FIRST_COMPARES_UP_TO;
    /* An SM of the third run must not also be the only one to say that the first two differ. */
    const rk_lane wide = next == RK_LANE_C ? RK_LANE_AB : RK_LANE_MAIN;
    const rk_lane lanes[2] = {stays ? RK_LANE_A : wide, next_compares ? RK_LANE_C : RK_LANE_B};

    plan->terms.comparisons = twice ? 2 : 1;
    for (unsigned which = 0; which < plan->terms.comparisons; which++) {
        rk_plan_order(plan, lanes[which], p->lanes[0]);
        rk_plan_order(plan, lanes[which], p->lanes[1]);
    }
    for (unsigned which = 0; which < plan->terms.comparisons; which++)
        add(p,
            (rk_op){
                .kind = RK_OP_COMPARE, .lane = lanes[which], .which = which, .guarded = guarded});
    for (unsigned which = 0; which < plan->terms.comparisons; which++)
        rk_plan_order(plan, next, lanes[which]);
}

static void vote(planner *p, rk_lane lane, unsigned guarded)
{
    p->plan->terms.votes = 1;
    add(p, (rk_op){.kind = RK_OP_VOTE, .lane = lane, .guarded = p->plan->replay ? 0 : guarded});
    add(p, (rk_op){.kind = RK_OP_REPAIR, .lane = lane});
}

/* The third replica runs at the buffers' own addresses. So if copies do not do what the plain
 * launch does, it sides with the plain launch.
 *
 * If it `seals`, nothing has to follow the conditional part, which would cost a clean launch. */
static void rerun_on_mismatch(planner *p, bool seals)
{
    const rk_lane lane = p->lanes[2];
    add(p, (rk_op){.kind = RK_OP_IF, .lane = lane, .publishes = seals});
    run_at_home(p, 2);
    vote(p, lane, 0);
    if (seals)
        add(p, (rk_op){.kind = RK_OP_SEAL, .lane = lane});
    add(p, (rk_op){.kind = RK_OP_END_IF, .lane = lane});
}

static void check(planner *p)
{
    bool sealed = false;
    if (p->row.third == RK_THIRD_ALWAYS) {
        for (unsigned replica = 1; replica < RK_REPLICAS; replica++)
            rk_plan_order(p->plan, RK_LANE_MAIN, p->lanes[replica]);
        vote(p, RK_LANE_MAIN, (1U << 1) | (1U << 2));
    } else if (p->row.third == RK_THIRD_ON_MISMATCH) {
        sealed = !p->demands->guarded_inputs;
        compare(p, p->lanes[2]);
        rerun_on_mismatch(p, sealed);
        rk_plan_order(p->plan, RK_LANE_MAIN, p->lanes[2]);
    } else {
        compare(p, RK_LANE_MAIN);
        if (p->plan->replay) /* After a mismatch, replica 0 comes back. */
            add(p, (rk_op){.kind = RK_OP_REPAIR});
    }
    if (p->demands->guarded_inputs)
        add(p, (rk_op){.kind = RK_OP_CHECKSUM, .which = 1});
    if (!sealed)
        add(p, (rk_op){.kind = RK_OP_SEAL});
}

/* A woven plan runs on the caller's stream, at the buffers' own addresses. Slot 1 holds the
 * checkpoint for a rerun. */
static rk_status weave(planner *p, rk_scheme scheme)
{
    rk_plan *plan = p->plan;
    const rk_demands *demands = p->demands;
    const bool reruns = p->row.third == RK_THIRD_ON_MISMATCH && demands->reruns;
    if (demands->callbacks) {
        return rk_fail(RK_ERR_UNSUPPORTED,
                       "scheme %s rewrites kernels, and cannot get at those of a callback",
                       rk_scheme_name(scheme));
    }
    plan->terms = (rk_terms){
        .input_bytes = demands->input_bytes, .votes = reruns, .stamp = demands->launches};
    plan->replay = true;
    plan->fallback = demands->fallback;
    /* A graph's replays all have the same arguments, so the device must number their verdicts. But
     * in our own graph of one launch, new arguments cost less than a kernel that does so. */
    const bool numbered =
        reruns || demands->captured || (demands->as_graph && demands->launches > 1);
    plan->graph = numbered || demands->as_graph;
    plan->direct = !numbered && !demands->guarded_inputs && !demands->sampled;

    if (demands->copies_in || demands->sampled)
        rk_plan_add(plan, (rk_op){.kind = RK_OP_PREPARE, .count = 1, .slots = {1}});
    if (demands->guarded_inputs)
        add(p, (rk_op){.kind = RK_OP_CHECKSUM, .which = 0});
    add(p, (rk_op){.kind = RK_OP_WOVEN, .count = 1, .which = 0});
    const bool gate_seals = reruns && !demands->guarded_inputs;
    if (reruns) {
        add(p, (rk_op){.kind = RK_OP_IF, .publishes = gate_seals});
        rk_plan_add(plan, (rk_op){.kind = RK_OP_COPY, .slots = {0, 1}});
        add(p, (rk_op){.kind = RK_OP_WOVEN, .count = 1, .which = 1});
        if (gate_seals)
            add(p, (rk_op){.kind = RK_OP_SEAL});
        add(p, (rk_op){.kind = RK_OP_END_IF});
    }
    if (demands->guarded_inputs)
        add(p, (rk_op){.kind = RK_OP_CHECKSUM, .which = 1});
    if (!gate_seals && !plan->direct)
        add(p, (rk_op){.kind = RK_OP_SEAL});
    return RK_OK;
}

/* One round of kernels/shadow.h, whose number each op has in `which`. Here RK_OP_PREPARE saves the
 * checkpoint, RK_OP_COPY restores it, and RK_OP_COMPARE digests the result. */
static void add_round(planner *p, unsigned round)
{
    const bool saves = p->demands->shadow.terms.saves;
    if (saves)
        add(p, (rk_op){.kind = RK_OP_PREPARE, .which = round});
    if (saves && round)
        add(p, (rk_op){.kind = RK_OP_COPY, .which = round});
    add(p, (rk_op){.kind = RK_OP_RUN, .count = 2, .which = round});
    if (round && p->demands->shadow.digests)
        add(p, (rk_op){.kind = RK_OP_COMPARE, .which = round});
}

/* The kernels keep their replicas apart themselves, so all runs on the caller's stream. Here
 * RK_OP_VOTE reads the list of chunks. */
static void shadow(planner *p)
{
    rk_plan *plan = p->plan;
    const rk_demands *demands = p->demands;
    const bool reruns = demands->shadow.terms.rounds > 1;
    const bool gate_seals = reruns && !demands->guarded_inputs;
    plan->terms.shadow = demands->shadow.terms;
    plan->slot2 = RK_HOME_NONE;
    plan->replay = plan->graph = true;
    plan->fallback = demands->shadow.terms.corrects && !reruns ? rk_plan_only_detects : NULL;

    if (demands->guarded_inputs)
        add(p, (rk_op){.kind = RK_OP_CHECKSUM, .which = 0});
    add_round(p, 0);
    if (reruns) {
        add(p, (rk_op){.kind = RK_OP_IF, .publishes = gate_seals});
        if (demands->shadow.lists)
            add(p, (rk_op){.kind = RK_OP_VOTE});
        for (unsigned round = 1; round < RK_SHADOW_ROUNDS; round++)
            add_round(p, round);
        if (gate_seals)
            add(p, (rk_op){.kind = RK_OP_SEAL});
        add(p, (rk_op){.kind = RK_OP_END_IF});
    }
    if (demands->guarded_inputs)
        add(p, (rk_op){.kind = RK_OP_CHECKSUM, .which = 1});
    if (!gate_seals)
        add(p, (rk_op){.kind = RK_OP_SEAL});
}

rk_status rk_plan_make(rk_scheme scheme, const rk_demands *demands, rk_plan *plan)
{
    planner p = {.plan = plan, .demands = demands, .row = *rk_scheme_row_of(scheme)};
    plan->op_count = 0; /* The ops are many, and an unchecked launch has no time to clear them. */
    plan->terms = (rk_terms){demands->bytes, demands->input_bytes, .mixes = demands->mixes};
    plan->slot2 = p.row.slot2;
    plan->layout = p.row.layout;
    plan->replay = demands->replay != NULL;
    plan->reduced = false;
    plan->graph = false;
    plan->direct = false;
    plan->fallback = NULL;

    if (p.row.placement == RK_PLACE_WOVEN)
        return weave(&p, scheme);
    if (p.row.replicas == 1) {
        add(&p, (rk_op){.kind = RK_OP_RUN, .count = 1});
        return RK_OK;
    }
    if (demands->shadow.terms.rounds) {
        shadow(&p);
        return RK_OK;
    }
    plan->graph = !demands->callbacks;
    RK_TRY(adapt(&p, scheme));
    if (demands->guarded_inputs)
        add(&p, (rk_op){.kind = RK_OP_CHECKSUM, .which = 0});
    prepare(&p);
    run(&p);
    check(&p);
    return RK_OK;
}
