/* Branches, calls, returns and the ends of threads. */
#include "emulator/exec/decode.h"
#include "emulator/exec/trace.h"

#define MAX_CALL_DEPTH 4096
#define MAX_STACK_BYTES (512U * 1024) /* A GPU thread's limit. */

void rk_run_nothing(rk_warp *warp, const rk_step *step, uint32_t mask)
{
    (void)warp;
    (void)step;
    (void)mask;
}

void rk_run_branch(rk_warp *warp, const rk_step *step, uint32_t mask)
{
    if (mask == warp->active)
        warp->pc = step->target;
    else
        rk_warp_park(warp, mask, warp->frame, step->target, RK_PATH_READY);
}

static void run_table_branch(rk_warp *warp, const rk_step *step, uint32_t mask)
{
    RK_EACH_LANE (lane, mask) {
        uint64_t index = rk_frame_read_lane(warp->frame, step->in[0], lane);
        if (index >= step->count) {
            rk_warp_fail(warp, step, lane, RK_EXEC_ERR_ILLEGAL_ADDRESS,
                         "branch to entry %u of a table of %u", (unsigned)index, step->count);
            return;
        }
        uint32_t target = warp->frame->routine->targets[step->target + index];
        rk_warp_park(warp, rk_lane_bit[lane], warp->frame, target, RK_PATH_READY);
    }
}

void rk_run_exit(rk_warp *warp, const rk_step *step, uint32_t mask)
{
    (void)step;
    rk_warp_exit(warp, mask);
}

static void run_trap(rk_warp *warp, const rk_step *step, uint32_t mask)
{
    rk_warp_fail(warp, step, rk_first_lane(mask), RK_EXEC_ERR_TRAP, "trap");
}

/* Any length of sleep is allowed, and a thread that sleeps is waiting for something. */
static void run_sleep(rk_warp *warp, const rk_step *step, uint32_t mask)
{
    (void)step;
    (void)mask;
    rk_warp_yield(warp);
}

static const rk_ptx_label *label_of(const rk_ptx_operand *operand, rk_ptx_label_kind kind)
{
    bool fits = operand->kind == RK_OPERAND_LABEL && operand->label->kind == kind;
    return fits ? operand->label : NULL;
}

static bool decode_table_branch(rk_decoder *d)
{
    rk_routine *routine = d->routine;
    const rk_ptx_operand *operands = d->insn->operands;
    const rk_ptx_label *table =
        d->insn->operand_count == 2 ? label_of(&operands[1], RK_LABEL_BRANCH_TARGETS) : NULL;
    if (!table || !rk_decode_source(d, &operands[0], RK_TYPE_U32, &d->step.in[0]))
        return false;

    uint32_t *targets =
        rk_array_reserve(routine->targets, &d->target_capacity,
                         routine->target_count + table->target_count + 1, sizeof *targets);
    d->out_of_memory |= !targets;
    if (!targets)
        return false;
    routine->targets = targets;
    d->step.target = routine->target_count;
    for (uint32_t i = 0; i < table->target_count; i++) {
        const rk_ptx_label *label = label_of(&table->targets[i], RK_LABEL_CODE);
        if (!label)
            return false;
        targets[routine->target_count++] = label->index;
    }
    d->step.run = run_table_branch;
    d->step.flow = RK_FLOW_TABLE;
    d->step.count = table->target_count;
    return true;
}

static bool decode_flow(rk_decoder *d, rk_handler *run, rk_flow flow, uint32_t label)
{
    d->step.run = run;
    d->step.flow = flow;
    d->step.target = label;
    return true;
}

bool rk_decode_control(rk_decoder *d)
{
    const rk_ptx_func *func = d->routine->func;
    const rk_ptx_label *label;
    switch (d->form->op) {
    case RK_OP_BRA:
        label = d->insn->operand_count == 1 ? label_of(d->insn->operands, RK_LABEL_CODE) : NULL;
        return label && decode_flow(d, rk_run_branch, RK_FLOW_BRANCH, label->index);
    case RK_OP_BRX:
        return decode_table_branch(d);
    case RK_OP_RET:
        /* Lanes gather at the function's end and return together. */
        if (!func->is_kernel)
            return decode_flow(d, rk_run_branch, RK_FLOW_BRANCH, func->label_count);
        return decode_flow(d, rk_run_exit, RK_FLOW_END, 0);
    case RK_OP_EXIT:
        return decode_flow(d, rk_run_exit, RK_FLOW_END, 0);
    case RK_OP_NANOSLEEP:
        return decode_flow(d, run_sleep, RK_FLOW_NEXT, 0);
    default:
        return decode_flow(d, run_trap, RK_FLOW_END, 0);
    }
}

/* Calls. A call's places are its results (step->mode of them), then its arguments. */

static void copy_places(rk_frame *to_frame, const rk_place *to, rk_frame *from_frame,
                        const rk_place *from, uint32_t count, uint32_t mask)
{
    for (uint32_t i = 0; i < count; i++) {
        uint32_t size = to[i].size < from[i].size ? to[i].size : from[i].size;
        if (size == 0) {
            uint64_t values[RK_LANES];
            rk_place_read(from_frame, &from[i], values);
            rk_place_write(to_frame, &to[i], mask, values);
            continue;
        }
        RK_EACH_LANE (lane, mask)
            memcpy(rk_place_bytes(to_frame, &to[i], lane),
                   rk_place_bytes(from_frame, &from[i], lane), size);
    }
}

static void enter(rk_warp *warp, const rk_step *step, uint32_t mask, const rk_ptx_func *callee)
{
    rk_frame *caller = warp->frame;
    unsigned lane = rk_first_lane(mask);
    if (callee->alias_of)
        callee = callee->alias_of;
    if (!callee->has_body) {
        if (warp->traced)
            warp->grid->tracer->call(warp, step, mask, NULL);
        rk_builtin_call(warp, step, mask, callee);
        return;
    }
    if (caller->depth >= MAX_CALL_DEPTH || caller->local_start - RK_LOCAL_START > MAX_STACK_BYTES) {
        rk_warp_fail(warp, step, lane, RK_EXEC_ERR_STACK, "stack overflow, %u calls deep",
                     caller->depth);
        return;
    }

    rk_routine *routine = rk_kernel_routine(warp->grid->kernel, callee);
    if (routine && (callee->is_kernel || callee->result_count != step->mode ||
                    callee->param_count != step->count ||
                    routine->own_place_count != step->mode + step->count)) {
        rk_warp_fail(warp, step, lane, RK_EXEC_ERR_ILLEGAL_ADDRESS,
                     "call that does not fit the parameters of %s", callee->name);
        return;
    }
    rk_frame *frame = routine ? rk_frame_open(routine, caller, mask) : NULL;
    if (!frame) {
        rk_warp_fail(warp, step, lane, RK_EXEC_ERR_NOMEM, "no memory to call %s", callee->name);
        return;
    }
    frame->call = step;
    if (warp->traced)
        warp->grid->tracer->call(warp, step, mask, frame);
    if (step->count > 0)
        copy_places(frame, routine->places + step->mode, caller,
                    caller->routine->places + step->target + step->mode, step->count, mask);
    rk_warp_park(warp, mask, frame, 0, RK_PATH_READY);
}

static void run_call(rk_warp *warp, const rk_step *step, uint32_t mask)
{
    enter(warp, step, mask, step->callee);
}

static void run_indirect_call(rk_warp *warp, const rk_step *step, uint32_t mask)
{
    const rk_ptx_module *ptx = warp->grid->kernel->module->ptx;
    uint64_t addresses[RK_LANES];
    rk_frame_read(warp->frame, step->in[0], addresses);
    while (mask && !warp->grid->failed) {
        uint64_t address = addresses[rk_first_lane(mask)];
        uint64_t index = (address - RK_FUNCTION_WINDOW) / RK_FUNCTION_SPACING;
        if (index >= ptx->func_count || address % RK_FUNCTION_SPACING != 0) {
            rk_warp_fail(warp, step, rk_first_lane(mask), RK_EXEC_ERR_ILLEGAL_ADDRESS,
                         "call to address %#llx, where no function is",
                         (unsigned long long)address);
            return;
        }
        uint32_t together = 0;
        RK_EACH_LANE (lane, mask)
            together |= addresses[lane] == address ? rk_lane_bit[lane] : 0;
        enter(warp, step, together, ptx->funcs[index]);
        mask &= ~together;
    }
}

void rk_run_return(rk_warp *warp, const rk_step *step, uint32_t mask)
{
    (void)step;
    rk_frame *frame = warp->frame;
    rk_frame *caller = frame->caller;
    const rk_step *call = frame->call;
    if (call->mode > 0)
        copy_places(caller, caller->routine->places + call->target, frame, frame->routine->places,
                    call->mode, mask);
    rk_warp_park(warp, mask, caller, (uint32_t)(call - caller->routine->steps) + 1, RK_PATH_READY);
    rk_frame_leave(frame, mask);
}

bool rk_decode_call(rk_decoder *d)
{
    rk_ptx_call call;
    if (!rk_ptx_call_of(d->insn, &call))
        return false;
    d->step.target = d->routine->place_count;
    d->step.mode = call.result_count;
    d->step.count = call.arg_count;
    for (uint32_t i = 0; i < call.result_count; i++)
        if (!rk_decode_place(d, &call.results[i], true))
            return false;
    for (uint32_t i = 0; i < call.arg_count; i++)
        if (!rk_decode_place(d, &call.args[i], false))
            return false;

    if (call.target->kind == RK_OPERAND_FUNC) {
        d->step.run = run_call;
        d->step.callee = call.target->func;
        return true;
    }
    d->step.run = run_indirect_call;
    return rk_decode_source(d, call.target, RK_TYPE_U64, &d->step.in[0]);
}
