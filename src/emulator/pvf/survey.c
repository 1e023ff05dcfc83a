/* Surveys a routine's steps. */
#include "emulator/pvf/survey.h"

#include <stdlib.h>

#include "emulator/support.h"

#define NO_STEP UINT32_MAX

/* The nth step that may follow, or NO_STEP. The routine's step count stands for its end. */
static uint32_t successor(const rk_routine *routine, uint32_t at, uint32_t n)
{
    const rk_step *step = &routine->steps[at];
    const uint32_t jumps = step->flow == RK_FLOW_TABLE ? step->count : step->flow != RK_FLOW_NEXT;
    if (n >= jumps)
        return n == jumps && (!jumps || step->guard.kind != RK_SLOT_NONE) ? at + 1 : NO_STEP;
    if (step->flow == RK_FLOW_TABLE)
        return routine->targets[step->target + n];
    return step->flow == RK_FLOW_BRANCH ? step->target : routine->step_count;
}

static void number_register(rk_pvf_survey *survey, rk_slot slot)
{
    static const uint8_t bits[] = {[RK_SLOT_PRED] = 1, [RK_SLOT_32] = 32, [RK_SLOT_64] = 64};
    if (slot.kind == RK_SLOT_NONE || slot.bank != RK_BANK_REGISTERS ||
        rk_pvf_register(survey, slot))
        return;
    survey->register_at[slot.offset / sizeof(uint32_t)] = ++survey->last_register;
    survey->bits[survey->last_register] = bits[slot.kind];
}

/* Those that an instruction or a call writes. What the decoder's own steps fetch is no register. */
static void number_registers(rk_pvf_survey *survey)
{
    const rk_routine *routine = survey->routine;
    for (uint32_t i = 0; i < routine->step_count; i++)
        for (unsigned out = 0; out < RK_MAX_OUT && !routine->steps[i].synthetic; out++)
            number_register(survey, routine->steps[i].out[out]);
    for (uint32_t i = 0; i < routine->place_count; i++)
        number_register(survey, routine->places[i].slot);
}

static rk_pvf_type type_of(const rk_step *step, rk_pvf_action action)
{
    if (step->synthetic || action == RK_PVF_WAITS)
        return RK_PVF_UNTYPED;
    if (action == RK_PVF_JUMPS)
        return step->guard.kind != RK_SLOT_NONE || step->flow == RK_FLOW_TABLE ? RK_PVF_BRANCH
                                                                               : RK_PVF_UNTYPED;
    if (action == RK_PVF_STORES || action == RK_PVF_COPIES || step->form->op == RK_OP_RED)
        return RK_PVF_STORE;
    if (step->form->op == RK_OP_LD || step->form->op == RK_OP_LDU || step->form->op == RK_OP_ATOM)
        return RK_PVF_LOAD;
    if (!rk_ptx_written_operand(&step->stmt->insn) || action == RK_PVF_CALLS)
        return RK_PVF_UNTYPED;
    if (step->out[0].kind == RK_SLOT_PRED)
        return RK_PVF_PREDICATE;
    if (rk_step_type(step) == RK_TYPE_F64)
        return RK_PVF_FP64;
    return rk_ptx_type_is_float(rk_step_type(step)) ? RK_PVF_FP32 : RK_PVF_INTEGER;
}

static bool has_effect(const rk_routine *routine, const rk_step *step)
{
    const unsigned effects =
        RK_EFFECT_STORE | RK_EFFECT_CALL | RK_EFFECT_SYNC | RK_EFFECT_WARP | RK_EFFECT_SURFACE;
    if (step->synthetic)
        return false;
    /* To end the thread is an effect, unless all that it skips is in sight. */
    if (step->flow == RK_FLOW_END)
        return step->run != rk_run_exit || !routine->func->is_kernel;
    return (step->form->effects & effects) != 0;
}

typedef struct {
    rk_pvf_survey *survey;
    uint32_t branch;           /* The one being explored; the next three hold such numbers. */
    uint32_t *reached, *taken; /* By step. */
    uint32_t *listed;          /* By register. */
    uint32_t waiting, lowest;  /* Of the steps that are reached and not taken. */
    size_t written_count, written_capacity;
} explorer;

static void take_step(explorer *e, uint32_t at)
{
    e->reached[at] = e->taken[at] = e->branch;
    for (uint32_t n = 0, next; (next = successor(e->survey->routine, at, n)) != NO_STEP; n++) {
        if (e->reached[next] == e->branch)
            continue;
        e->reached[next] = e->branch;
        e->waiting++;
        e->lowest = next < e->lowest ? next : e->lowest;
    }
}

static void list_written(explorer *e, const rk_step *step)
{
    rk_pvf_survey *survey = e->survey;
    for (unsigned i = 0; i < RK_MAX_OUT; i++) {
        const uint32_t reg = rk_pvf_register(survey, step->out[i]);
        if (!reg || e->listed[reg] == e->branch)
            continue;
        e->listed[reg] = e->branch;
        if (e->written_count == e->written_capacity) {
            e->written_capacity = (2 * e->written_capacity) + RK_MAX_OUT;
            survey->written =
                rk_emu_resize(survey->written, e->written_capacity, sizeof *survey->written);
        }
        survey->written[e->written_count++] = reg;
    }
}

/* Goes on from the lowest step that waits, as a warp does, until only one is left. Every way from
 * the branch to the routine's end leads through that one. */
static void explore_region(explorer *e, uint32_t from)
{
    rk_pvf_survey *survey = e->survey;
    e->branch = survey->steps[from].branch = ++survey->last_branch;
    rk_pvf_branch *branch = &survey->branches[e->branch];
    branch->first_written = (uint32_t)e->written_count;
    branch->decides_effect = survey->steps[from].has_effect;
    e->waiting = 0;
    e->lowest = NO_STEP;
    take_step(e, from);
    while (e->waiting > 0 && !branch->decides_effect) {
        while (e->reached[e->lowest] != e->branch || e->taken[e->lowest] == e->branch)
            e->lowest++;
        if (--e->waiting == 0) {
            branch->written_count = (uint32_t)e->written_count - branch->first_written;
            branch->next_joining = survey->steps[e->lowest].first_joining;
            survey->steps[e->lowest].first_joining = e->branch;
            return;
        }
        branch->decides_effect = survey->steps[e->lowest].has_effect;
        list_written(e, &survey->routine->steps[e->lowest]);
        take_step(e, e->lowest);
    }
    e->written_count = branch->first_written;
}

rk_pvf_survey *rk_pvf_survey_create(const rk_routine *routine)
{
    const size_t steps = (size_t)routine->step_count + 1;
    const size_t slots = (routine->register_bytes / sizeof(uint32_t)) + 1;
    rk_pvf_survey *survey = rk_emu_zalloc(1, sizeof *survey);
    survey->routine = routine;
    survey->steps = rk_emu_zalloc(steps, sizeof *survey->steps);
    survey->register_at = rk_emu_zalloc(slots, sizeof *survey->register_at);
    survey->bits = rk_emu_zalloc(slots, sizeof *survey->bits);
    survey->branches = rk_emu_zalloc(steps, sizeof *survey->branches);
    number_registers(survey);
    for (uint32_t i = 0; i < routine->step_count; i++) {
        rk_pvf_step *facts = &survey->steps[i];
        facts->action = rk_pvf_action_of(&routine->steps[i]);
        facts->type = type_of(&routine->steps[i], facts->action);
        facts->has_effect = has_effect(routine, &routine->steps[i]);
    }

    explorer e = {.survey = survey,
                  .reached = rk_emu_zalloc(steps, sizeof *e.reached),
                  .taken = rk_emu_zalloc(steps, sizeof *e.taken),
                  .listed = rk_emu_zalloc(survey->last_register + 1, sizeof *e.listed)};
    for (uint32_t i = 0; i < routine->step_count; i++)
        if (survey->steps[i].type == RK_PVF_BRANCH)
            explore_region(&e, i);
    free(e.listed);
    free(e.taken);
    free(e.reached);
    return survey;
}

void rk_pvf_survey_destroy(rk_pvf_survey *survey)
{
    if (!survey)
        return;
    free(survey->written);
    free(survey->branches);
    free(survey->bits);
    free(survey->register_at);
    free(survey->steps);
    free(survey);
}

/* Liveness is found for 64 registers at a time, from `first` on, with a bit for each. */
static uint64_t bit_of(const rk_pvf_survey *survey, uint32_t first, rk_slot slot)
{
    const uint32_t reg = rk_pvf_register(survey, slot);
    return reg >= first && reg - first < 64 ? UINT64_C(1) << (reg - first) : 0;
}

static uint64_t live_before(const rk_pvf_survey *survey, uint32_t first, uint32_t at, uint64_t live)
{
    const rk_routine *routine = survey->routine;
    const rk_step *step = &routine->steps[at];
    const rk_pvf_action action = survey->steps[at].action;
    const uint32_t call_results = action == RK_PVF_CALLS ? step->mode : 0;
    const uint32_t call_places = action == RK_PVF_CALLS ? step->mode + step->count : 0;
    if (step->guard.kind == RK_SLOT_NONE) {
        for (unsigned i = 0; i < RK_MAX_OUT; i++)
            live &= ~bit_of(survey, first, step->out[i]);
        for (uint32_t i = 0; i < call_results; i++)
            live &= ~bit_of(survey, first, routine->places[step->target + i].slot);
    }
    for (unsigned i = 0; i < RK_MAX_IN; i++)
        live |= bit_of(survey, first, step->in[i]);
    for (uint32_t i = call_results; i < call_places; i++)
        live |= bit_of(survey, first, routine->places[step->target + i].slot);
    for (uint32_t i = 0; action == RK_PVF_RETURNS && i < routine->func->result_count; i++)
        live |= bit_of(survey, first, routine->places[i].slot);
    return live | bit_of(survey, first, step->guard);
}

bool *rk_pvf_survey_live_at(const rk_pvf_survey *survey, uint32_t step)
{
    const rk_routine *routine = survey->routine;
    bool *result = rk_emu_zalloc(survey->last_register + 1, sizeof *result);
    for (uint32_t first = 1; first <= survey->last_register; first += 64) {
        uint64_t *live = rk_emu_zalloc(routine->step_count + 1, sizeof *live);
        for (bool changed = true; changed;) {
            changed = false;
            for (uint32_t at = routine->step_count; at-- > 0;) {
                uint64_t after = 0;
                for (uint32_t n = 0, next; (next = successor(routine, at, n)) != NO_STEP; n++)
                    after |= live[next];
                const uint64_t before = live_before(survey, first, at, after);
                changed |= before != live[at];
                live[at] = before;
            }
        }
        for (uint32_t i = 0; i < 64 && first + i <= survey->last_register; i++)
            result[first + i] = (live[step] >> i) & 1;
        free(live);
    }
    return result;
}
