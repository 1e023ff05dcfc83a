/* Plans are checked by carrying them out on paper: each slot holds a symbol, and each op must find
 * the right symbols there, ordered after whatever put them there. */
#include "base/log.h"
#include "runtime/scheme_table.h"

#include <criterion/criterion.h>
#include <redundancy/ske.h>

enum {
    EMPTY = -2,
    START = -1
}; /* what a slot holds, if not the result of that replica */

typedef struct paper {
    int holds[RK_REPLICAS];
    unsigned clocks[RK_LANES][RK_LANES]; /* [a][b]: ops of lane b that lane a has waited for */
    unsigned writes[RK_REPLICAS][RK_LANES], reads[RK_REPLICAS][RK_LANES]; /* the latest, by lane */
    unsigned runs, sums, comparisons, votes, verdicts;
    unsigned run_lanes[RK_REPLICAS], copy_lanes[RK_REPLICAS];
    bool in_if;
    const char *name;
} paper;

static void touch(paper *p, rk_lane lane, unsigned slot, bool writes)
{
    for (unsigned other = 0; other < RK_LANES; other++) {
        cr_assert_geq(p->clocks[lane][other], p->writes[slot][other], "%s: slot %u races", p->name,
                      slot);
        if (writes)
            cr_assert_geq(p->clocks[lane][other], p->reads[slot][other], "%s: slot %u races",
                          p->name, slot);
    }
    (writes ? p->writes : p->reads)[slot][lane] = ++p->clocks[lane][lane];
}

static void run(paper *p, const rk_op *op)
{
    for (unsigned replica = op->replica; replica < op->replica + op->count; replica++) {
        const unsigned slot = op->slots[replica];
        cr_assert_eq(p->holds[slot], START, "%s: replica %u starts from a result", p->name,
                     replica);
        touch(p, op->lanes[replica], slot, true);
        p->holds[slot] = (int)replica;
        p->run_lanes[replica] = op->lanes[replica];
        p->runs++;
    }
}

static void read_results(paper *p, const rk_op *op, unsigned replicas)
{
    for (unsigned replica = 0; replica < replicas; replica++) {
        cr_assert_eq(p->holds[op->slots[replica]], (int)replica, "%s: the wrong slot is read",
                     p->name);
        touch(p, op->lane, op->slots[replica], false);
    }
}

static void carry_out(paper *p, const rk_plan *plan, const rk_op *op)
{
    const int evicted = p->holds[0];
    switch (op->kind) {
    case RK_OP_ORDER:
        for (unsigned lane = 0; lane < RK_LANES; lane++) {
            if (p->clocks[op->lanes[0]][lane] > p->clocks[op->lane][lane])
                p->clocks[op->lane][lane] = p->clocks[op->lanes[0]][lane];
        }
        break;
    case RK_OP_PREPARE:
        for (unsigned i = 0; i < op->count; i++) {
            cr_assert_eq(p->holds[0], START, "%s: a result is copied", p->name);
            touch(p, op->lane, 0, false);
            touch(p, op->lane, op->slots[i], true);
            p->holds[op->slots[i]] = START;
            p->copy_lanes[op->slots[i]] = op->lane;
        }
        break;
    case RK_OP_EXCHANGE:
        touch(p, op->lane, 0, true);
        touch(p, op->lane, op->slots[0], true);
        p->holds[0] = p->holds[op->slots[0]];
        p->holds[op->slots[0]] = evicted;
        break;
    case RK_OP_RUN:
    case RK_OP_SKE:
        run(p, op);
        break;
    case RK_OP_VOUCH:
        cr_assert(p->holds[op->slots[0]] == 0 && op->lane == p->run_lanes[0] &&
                      op->which == p->sums++,
                  "%s", p->name);
        touch(p, op->lane, op->slots[0], false);
        break;
    case RK_OP_COMPARE:
        read_results(p, op, 2);
        p->comparisons++;
        break;
    case RK_OP_VOTE:
        read_results(p, op, 3);
        p->votes++;
        break;
    case RK_OP_REPAIR:
        cr_assert_eq(p->holds[0], plan->terms.home, "%s", p->name);
        touch(p, op->lane, 0, true);
        break;
    case RK_OP_IF:
    case RK_OP_SEAL:
        touch(p, op->lane, 0, true); /* It must follow every comparison. */
        p->verdicts += op->kind == RK_OP_SEAL || (op->publishes && !p->in_if);
        break;
    default:
        break;
    }
}

/* Follows the plan as after a mismatch, or as after none. */
static paper follow(rk_scheme scheme, const rk_plan *plan, bool mismatch)
{
    paper p = {.holds = {START, EMPTY, EMPTY}, .name = rk_scheme_name(scheme)};
    touch(&p, RK_LANE_MAIN, 0, true); /* the caller's earlier work */
    for (unsigned i = 0; i < plan->op_count; i++) {
        const rk_op *op = &plan->ops[i];
        const bool skipped = p.in_if && !mismatch;
        p.in_if = op->kind == RK_OP_IF ? mismatch : p.in_if;
        if (!skipped)
            carry_out(&p, plan, op);
        if (op->kind == RK_OP_IF || op->kind == RK_OP_END_IF)
            p.in_if = op->kind == RK_OP_IF;
    }
    for (unsigned slot = 0; slot < RK_REPLICAS; slot++)
        touch(&p, RK_LANE_MAIN, slot, true); /* and the caller's next */
    return p;
}

static rk_plan plan_for(rk_scheme scheme, rk_demands demands)
{
    rk_plan plan;
    demands.copies_in = true;
    demands.bytes = demands.bytes ? demands.bytes : 100;
    cr_assert_eq(rk_plan_make(scheme, &demands, &plan), RK_OK, "%s", rk_last_error());
    return plan;
}

/* One of them could ask for a third run, and then spoil both that and the replica that it moves. */
Test(plan, the_third_runs_sms_have_no_part_in_the_first_comparison)
{
    for (uint64_t bytes = 1; bytes <= UINT64_C(4) * RK_FIRST_COMPARES_UP_TO; bytes *= 2) {
        const rk_plan plan = plan_for(RK_AUTO, (rk_demands){.bytes = bytes});
        const rk_op *op = plan.ops;
        while (op->kind != RK_OP_COMPARE || op->which != 0)
            op++;
        cr_assert(op->lane == RK_LANE_A || op->lane == RK_LANE_AB);
    }
}

Test(plan, every_scheme_under_every_demand_is_ordered_and_ends_in_one_verdict)
{
    for (rk_scheme scheme = RK_AUTO; scheme <= RK_SYBSKE; scheme++) {
        const rk_scheme_row *row = rk_scheme_row_of(scheme);
        for (unsigned bits = 0; bits < 256 && scheme != RK_NONE; bits++) {
            const rk_demands demands = {
                .replay = bits & (1 | 8) ? "replay" : NULL,
                .whole_gpu = bits & (2 | 8) ? "whole" : NULL,
                .no_partitions = bits & 4 ? "none" : NULL,
                .callbacks = bits & 8,
                .captured = bits & 16,
                .guarded_inputs = bits & 32,
                .bytes = (bits & 64 ? 4096U : 1U) * (bits & 128 ? 300000U : 100U),
            };
            if (row->placement == RK_PLACE_SKE && demands.whole_gpu) {
                rk_plan refused;
                cr_assert_eq(rk_plan_make(scheme, &demands, &refused), RK_ERR_UNSUPPORTED);
                continue;
            }
            const rk_plan plan = plan_for(scheme, demands);
            const bool three = row->replicas == 3 ||
                               (scheme != RK_DETECT && demands.callbacks && demands.captured);
            const paper clean = follow(scheme, &plan, false);
            const paper faulty = follow(scheme, &plan, true);
            cr_assert(clean.runs == 2U + three && clean.votes == three && clean.verdicts == 1,
                      "%s %u", clean.name, bits);
            cr_assert(faulty.runs == 3U - (scheme == RK_DETECT) && faulty.verdicts == 1, "%s %u",
                      clean.name, bits);
            cr_assert(faulty.votes == plan.terms.votes &&
                      faulty.comparisons == plan.terms.comparisons);
        }
    }
}

Test(plan, each_scheme_places_its_replicas_as_its_name_says)
{
    static const struct {
        rk_scheme scheme;
        unsigned lanes[RK_REPLICAS], layout;
        rk_home slot2;
    } cases[] = {
        {RK_AUTO, {RK_LANE_A, RK_LANE_B, RK_LANE_C}, RK_SKE_PLAIN, RK_HOME_DEVICE},
        {RK_DETECT, {RK_LANE_A, RK_LANE_B}, RK_SKE_PLAIN, RK_HOME_NONE},
        {RK_LMKE, {0}, RK_SKE_PLAIN, RK_HOME_DEVICE},
        {RK_LMKES, {RK_LANE_MAIN, RK_LANE_SIDE1, RK_LANE_SIDE2}, RK_SKE_PLAIN, RK_HOME_DEVICE},
        {RK_SMKE, {0}, RK_SKE_PLAIN, RK_HOME_HOST},
        {RK_SMKES, {RK_LANE_MAIN, RK_LANE_SIDE1}, RK_SKE_PLAIN, RK_HOME_HOST},
        {RK_LYTSKE, {0}, RK_SKE_THREADS_Y, RK_HOME_DEVICE},
        {RK_SXBSKE, {0}, RK_SKE_BLOCKS_X, RK_HOME_HOST},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const rk_plan plan = plan_for(cases[i].scheme, (rk_demands){0});
        const paper p = follow(cases[i].scheme, &plan, true);
        cr_assert_arr_eq(p.run_lanes, cases[i].lanes, sizeof p.run_lanes, "%s", p.name);
        cr_assert(plan.layout == cases[i].layout && plan.slot2 == cases[i].slot2 && !plan.fallback,
                  "%s", p.name);
    }
}

Test(plan, under_auto_no_sm_makes_both_copies_or_alone_passes_a_small_output)
{
    for (uint64_t bytes = RK_TWICE_BELOW - 1; bytes <= RK_TWICE_BELOW; bytes++) {
        const rk_plan plan = plan_for(RK_AUTO, (rk_demands){.bytes = bytes});
        const paper p = follow(RK_AUTO, &plan, false);
        cr_assert(p.copy_lanes[1] == RK_LANE_B && p.copy_lanes[2] == RK_LANE_A);
        cr_assert_eq(p.comparisons, bytes < RK_TWICE_BELOW ? 2 : 1);
    }
}

Test(plan, under_replay_the_first_partition_sums_what_the_second_moves)
{
    for (int replays = 0; replays <= 1; replays++) {
        const rk_plan plan = plan_for(RK_AUTO, (rk_demands){.replay = replays ? "why" : NULL});
        cr_assert_eq(follow(RK_AUTO, &plan, false).sums, replays ? 2 : 0);
    }
}

Test(plan, anything_less_than_the_scheme_names_its_reason)
{
    cr_assert_str_eq(plan_for(RK_AUTO, (rk_demands){.no_partitions = "why"}).fallback, "why");
    cr_assert_str_eq(plan_for(RK_DETECT, (rk_demands){.whole_gpu = "why"}).fallback, "why");
    cr_assert_str_eq(plan_for(RK_LMKES, (rk_demands){.replay = "why"}).fallback, "why");
    cr_assert_null(plan_for(RK_AUTO, (rk_demands){.replay = "why"}).fallback);
    cr_assert_null(plan_for(RK_LMKE, (rk_demands){.replay = "why", .whole_gpu = "why"}).fallback);
}

Test(plan, only_a_graph_that_gets_new_arguments_for_each_run_goes_without_a_seal)
{
    const rk_plan own = plan_for(RK_SIGNATURE, (rk_demands){.as_graph = true, .launches = 1});
    cr_assert(own.graph && own.direct && own.ops[own.op_count - 1].kind == RK_OP_WOVEN);
    const rk_demands sealed[] = {{.as_graph = true, .launches = 1, .captured = true},
                                 {.as_graph = true, .launches = 1, .sampled = true},
                                 {.as_graph = true, .launches = 2}};
    for (size_t i = 0; i < sizeof sealed / sizeof *sealed; i++) {
        const rk_plan plan = plan_for(RK_SIGNATURE, sealed[i]);
        cr_assert(plan.graph && !plan.direct && plan.ops[plan.op_count - 1].kind == RK_OP_SEAL);
    }
}

Test(plan, every_scheme_has_operations_that_suit_its_row)
{
    for (rk_scheme scheme = 0; scheme <= RK_SIGNATURE || rk_scheme_row_of(scheme); scheme++) {
        const rk_scheme_row *row = rk_scheme_row_of(scheme);
        const rk_scheme_ops *ops = rk_scheme_ops_of(scheme);
        cr_assert(row && ops, "scheme %d", (int)scheme);
        cr_assert_eq(ops->vet_launch == NULL, scheme == RK_NONE, "%s", rk_scheme_name(scheme));
        cr_assert(!ops->compares_buffers || row->replicas > 1, "%s", rk_scheme_name(scheme));
    }
}
