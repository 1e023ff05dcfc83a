/* Frames and calls: into the module's functions, through pointers, and to the device runtime. */
#include "ptx/provenance/tracer.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

enum {
    WORD_SIZE = 8,
    /* Past these, and in recursion, a function's further callers share one frame. */
    MOST_DEPTH = 48,
    MOST_STATEMENTS = 1 << 19,
    MOST_NESTING = 128, /* of our own recursion; deeper frames run from the top */
    FUEL_PER_STATEMENT = 1000,
};

struct rk_function_notes {
    rk_ptx_cfg *cfg;
    rk_frame *common_frame;
    size_t size;
};

/* Valid until the next call. */
static struct rk_function_notes *notes_on(rk_tracer *t, const rk_ptx_func *func)
{
    uint64_t *known = rk_trace_slot(t, &t->notes_by_func, func->index);
    if (!*known) {
        struct rk_function_notes notes = {.cfg = rk_trace_alloc(t, 1, sizeof *notes.cfg),
                                          .size = 1};
        if (!rk_ptx_build_cfg(func, &t->arena, notes.cfg, t->error))
            longjmp(t->escape, RK_TRACE_FAILED);
        for (const rk_ptx_stmt *stmt = func->first; stmt; stmt = stmt->next)
            notes.size++;
        notes.size = notes.size > func->reg_count ? notes.size : func->reg_count;
        RK_TRACE_PUSH(t, t->notes, t->note_count, notes);
        *known = t->note_count;
    }
    return &t->notes[*known - 1];
}

rk_frame *rk_frame_add(rk_tracer *t, const rk_ptx_func *func, rk_frame *caller)
{
    const struct rk_function_notes *notes = notes_on(t, func);
    rk_frame *frame = rk_trace_alloc(t, 1, sizeof *frame);
    frame->caller = caller;
    frame->cfg = notes->cfg;
    frame->regs = rk_trace_alloc(t, func->reg_count, sizeof *frame->regs);
    frame->depth = caller ? caller->depth + 1 : 0;
    RK_TRACE_PUSH(t, t->frame_list, t->frame_count, frame);
    t->first_frame = t->frame_list[0];
    t->frames_size += notes->size;
    t->fuel += (int64_t)notes->size * FUEL_PER_STATEMENT;
    t->changed = true;
    return frame;
}

void rk_frame_run(rk_tracer *t, rk_frame *frame)
{
    if (frame->last_sweep == t->sweep || t->nesting == MOST_NESTING)
        return;
    frame->last_sweep = t->sweep;
    t->nesting++;
    for (uint32_t i = 0; i < frame->cfg->block_count; i++) {
        const rk_ptx_block *block = &frame->cfg->blocks[i];
        rk_trace_spend(t, 1);
        for (const rk_ptx_stmt *stmt = block->first; block->reachable && stmt != block->end;
             stmt = stmt->next) {
            rk_trace_spend(t, 1);
            if (stmt->kind != RK_STMT_INSN)
                continue;
            t->frame = frame;
            t->stmt = stmt;
            t->in_loop = block->in_loop || frame->in_loop;
            rk_trace_step(t, &stmt->insn);
        }
    }
    t->nesting--;
}

/* A call site is known by its frame and by where its statement lies in our memory. */
typedef struct site {
    const rk_frame *frame;
    const rk_ptx_stmt *stmt;
    const rk_ptx_func *callee;
} site;

static rk_frame *frame_for(rk_tracer *t, const rk_ptx_func *callee)
{
    site key = {t->frame, t->stmt, callee};
    rk_frame *frame = rk_names_get(&t->frames_by_site, &key, sizeof key);
    if (frame)
        return frame;

    bool recurses = t->frame->cfg->func == callee;
    for (const rk_frame *outer = t->frame->caller; outer; outer = outer->caller)
        recurses |= outer->cfg->func == callee;
    if (!recurses && t->frame->depth < MOST_DEPTH && t->frames_size < MOST_STATEMENTS) {
        frame = rk_frame_add(t, callee, t->frame);
    } else {
        frame = notes_on(t, callee)->common_frame;
        frame =
            frame ? frame : rk_frame_add(t, callee, t->frame->depth < MOST_DEPTH ? t->frame : NULL);
        frame->depth = MOST_DEPTH;
        frame->in_loop |= recurses;
        notes_on(t, callee)->common_frame = frame;
    }
    const site *kept = rk_trace_need(t, rk_arena_copy(&t->arena, &key, 1, sizeof key));
    rk_trace_spend(t, sizeof key);
    *(void **)rk_trace_need(
        t, (void *)rk_names_put(&t->frames_by_site, &t->arena, kept, sizeof key)) = frame;
    return frame;
}

static void copy_object(rk_tracer *t, uint32_t from, uint32_t to)
{
    const rk_ptx_var *param = t->objects[from].kernel_param;
    for (int64_t at = 0; param && at < (int64_t)param->size; at += WORD_SIZE) {
        unsigned size = param->size < WORD_SIZE ? (unsigned)param->size : WORD_SIZE;
        rk_range offset = rk_range_between(at, at);
        rk_object_store(t, to, offset, size, rk_object_load(t, from, offset, size));
    }
    for (uint32_t i = 0; i < t->objects[from].cell_count; i++) {
        rk_cell cell = t->objects[from].cells[i];
        rk_trace_spend(t, 1);
        rk_object_store(t, to, cell.offset, cell.size, cell.value);
    }
}

/* Arguments and results are .param variables, or else registers and constants. */
static bool is_in_memory(const rk_ptx_operand *operand)
{
    return operand->kind == RK_OPERAND_VAR && operand->var->space == RK_SPACE_PARAM;
}

static unsigned scalar_size(const rk_ptx_var *var)
{
    return var->size && var->size < WORD_SIZE ? (unsigned)var->size : WORD_SIZE;
}

static rk_trace_value read_argument(rk_tracer *t, const rk_ptx_operand *argument)
{
    if (!is_in_memory(argument))
        return rk_trace_step_read(t, argument);
    uint32_t object = rk_object_of(t, t->frame, argument->var);
    return rk_object_load(t, object, RK_RANGE_ANY, scalar_size(argument->var));
}

static void write_result(rk_tracer *t, const rk_ptx_operand *result, rk_trace_value value)
{
    if (is_in_memory(result))
        rk_object_store(t, rk_object_of(t, t->frame, result->var), RK_RANGE_ANY,
                        scalar_size(result->var), value);
    else
        rk_trace_step_write(t, result, value);
}

static void pass_argument(rk_tracer *t, const rk_ptx_operand *argument, rk_frame *callee,
                          const rk_ptx_var *param)
{
    if (param->space == RK_SPACE_REG)
        rk_trace_value_merge(t, &callee->regs[param->reg], read_argument(t, argument));
    else if (is_in_memory(argument))
        copy_object(t, rk_object_of(t, t->frame, argument->var), rk_object_of(t, callee, param));
    else
        rk_object_store(t, rk_object_of(t, callee, param), rk_range_between(0, 0),
                        scalar_size(param), rk_trace_step_read(t, argument));
}

static void take_result(rk_tracer *t, rk_frame *callee, const rk_ptx_var *var,
                        const rk_ptx_operand *result)
{
    if (var->space == RK_SPACE_REG)
        write_result(t, result, callee->regs[var->reg]);
    else if (is_in_memory(result))
        copy_object(t, rk_object_of(t, callee, var), rk_object_of(t, t->frame, result->var));
    else
        rk_trace_step_write(
            t, result,
            rk_object_load(t, rk_object_of(t, callee, var), RK_RANGE_ANY, scalar_size(var)));
}

static void call_body(rk_tracer *t, const rk_ptx_call *call, const rk_ptx_func *func)
{
    rk_frame *caller = t->frame;
    const rk_ptx_stmt *stmt = t->stmt;
    bool in_loop = t->in_loop;
    rk_frame *callee = frame_for(t, func);
    t->changed |= in_loop && !callee->in_loop;
    callee->in_loop |= in_loop;

    for (uint32_t i = 0; i < call->arg_count && i < func->param_count; i++)
        pass_argument(t, &call->args[i], callee, func->params[i]);
    rk_frame_run(t, callee);
    t->frame = caller;
    t->stmt = stmt;
    t->in_loop = in_loop;
    for (uint32_t i = 0; i < call->result_count && i < func->result_count; i++)
        take_result(t, callee, func->results[i], &call->results[i]);
}

static void write_results(rk_tracer *t, const rk_ptx_call *call, rk_trace_value value)
{
    for (uint32_t i = 0; i < call->result_count; i++)
        write_result(t, &call->results[i], value);
}

static void call_unseen(rk_tracer *t, const rk_ptx_call *call, const char *reason,
                        unsigned features)
{
    rk_trace_doubt(t, RK_PTX_ANY_ACCESS, reason);
    rk_trace_feature(t, features);
    for (uint32_t i = 0; i < call->arg_count; i++)
        rk_trace_memory_escape(t, read_argument(t, &call->args[i]));
    write_results(t, call, rk_trace_value_from(t, RK_FROM_UNKNOWN, 0));
}

/* Whether a format string, if we can see it, has a %s. */
static bool may_print_strings(const rk_tracer *t, rk_trace_value format)
{
    if (rk_origins_count(format.base) != 1 || format.base->items[0].kind != RK_FROM_VAR)
        return true;
    const rk_ptx_var *var = t->vars[format.base->items[0].index].var;
    bool in_conversion = false;
    for (uint64_t i = 0; i < var->init_size; i++) {
        char c = (char)var->init[i];
        if (in_conversion && c == 's')
            return true;
        in_conversion = in_conversion ? c && strchr("0123456789.+-#* hlzjt", c) : c == '%';
    }
    return !var->init;
}

static void call_printf(rk_tracer *t, const rk_ptx_call *call)
{
    rk_trace_feature(t, RK_PTX_PRINTF);
    write_results(t, call, rk_trace_value_number(RK_RANGE_ANY));
    if (t->phase != RK_PHASE_RECORDING || call->arg_count != 2)
        return;
    rk_trace_value format = read_argument(t, &call->args[0]);
    rk_trace_value list = read_argument(t, &call->args[1]);
    rk_trace_memory_record(t, format, RK_PTX_READ);
    if (!list.base || !may_print_strings(t, format))
        return;
    list.range =
        rk_range_add(list.range, rk_range_scale(rk_range_between(0, RK_RANGE_FAR), WORD_SIZE));
    rk_trace_value strings = rk_trace_memory_load(t, list, WORD_SIZE);
    if (strings.base)
        rk_trace_memory_record(t, strings, RK_PTX_READ);
}

static void call_external(rk_tracer *t, const rk_ptx_call *call, const char *name)
{
    if (strcmp(name, "vprintf") == 0) {
        call_printf(t, call);
    } else if (strcmp(name, "malloc") == 0 || strcmp(name, "free") == 0 ||
               strcmp(name, "__nv_aligned_device_malloc") == 0) {
        rk_trace_feature(t, RK_PTX_HEAP);
        write_results(t, call, rk_trace_value_from(t, RK_FROM_SYSTEM, 0));
    } else if (rk_starts_with(name, "cudaLaunchDevice") ||
               rk_starts_with(name, "cudaGetParameterBuffer") ||
               rk_starts_with(name, "__cudaCDP") || rk_starts_with(name, "cudaGraph")) {
        call_unseen(t, call, "a call to the device runtime", RK_PTX_CHILD_LAUNCH);
    } else if (strcmp(name, "__assertfail") != 0) { /* which ends the kernel */
        char reason[120];
        snprintf(reason, sizeof reason, "a call to %.80s, which is defined elsewhere", name);
        call_unseen(t, call, reason, RK_PTX_ANY_FEATURE);
    }
}

static void call_function(rk_tracer *t, const rk_ptx_call *call, const rk_ptx_func *func)
{
    func = func->alias_of ? func->alias_of : func;
    rk_trace_spend(t, 1);
    if (func->has_body)
        call_body(t, call, func);
    else
        call_external(t, call, func->name);
}

static void mark_in_initializer(const rk_ptx_var *var, bool *taken)
{
    for (uint32_t i = 0; i < var->reloc_count; i++)
        if (var->relocs[i].func)
            taken[var->relocs[i].func->index] = true;
}

static void mark_in_body(const rk_ptx_func *func, bool *taken)
{
    for (const rk_ptx_stmt *stmt = func->first; stmt; stmt = stmt->next) {
        if (stmt->kind == RK_STMT_VAR)
            mark_in_initializer(stmt->var, taken);
        if (stmt->kind != RK_STMT_INSN || stmt->insn.form->op == RK_OP_CALL)
            continue;
        for (unsigned i = 0; i < stmt->insn.operand_count; i++)
            if (stmt->insn.operands[i].kind == RK_OPERAND_FUNC)
                taken[stmt->insn.operands[i].func->index] = true;
    }
}

static const rk_origins *address_taken(rk_tracer *t)
{
    const rk_ptx_module *module = t->kernel->module;
    if (t->address_taken_known)
        return t->address_taken;
    bool *taken = rk_trace_alloc(t, module->func_count, sizeof *taken);
    for (uint32_t i = 0; i < module->var_count; i++)
        mark_in_initializer(module->vars[i], taken);
    for (uint32_t i = 0; i < module->func_count; i++)
        mark_in_body(module->funcs[i], taken);

    t->fuel += module->func_count;
    rk_origins_begin(t, module->func_count);
    for (uint32_t i = 0; i < module->func_count; i++)
        if (taken[i] && !module->funcs[i]->is_kernel)
            rk_origins_add(t, (rk_origin){RK_FROM_FUNC, i});
    t->address_taken_known = true;
    return t->address_taken = rk_origins_finish(t);
}

static void call_through_pointer(rk_tracer *t, const rk_ptx_call *call)
{
    rk_trace_value pointer = rk_trace_step_read(t, call->target);
    if (t->phase == RK_PHASE_WAITING && !pointer.base)
        return;
    const rk_origins *targets = pointer.base;
    bool is_known = targets && !(pointer.flags & RK_VALUE_NUMBER) &&
                    targets->items[0].kind == RK_FROM_FUNC &&
                    targets->items[targets->count - 1].kind == RK_FROM_FUNC;
    if (!is_known) {
        /* The likely targets tell what they touch, but the pointer could lead anywhere. */
        targets = address_taken(t);
        call_unseen(t, call, "a call through a pointer", targets ? 0 : RK_PTX_ANY_FEATURE);
    }
    for (uint32_t i = 0; i < rk_origins_count(targets); i++) {
        const rk_ptx_func *func = t->kernel->module->funcs[targets->items[i].index];
        rk_trace_spend(t, 1);
        if (is_known ||
            (func->param_count == call->arg_count && func->result_count == call->result_count))
            call_function(t, call, func);
    }
}

void rk_trace_step_call(rk_tracer *t, const rk_ptx_insn *insn)
{
    rk_ptx_call call;
    if (!rk_ptx_call_of(insn, &call))
        rk_trace_step_unknown(t, insn);
    else if (call.target->kind == RK_OPERAND_FUNC)
        call_function(t, &call, call.target->func);
    else
        call_through_pointer(t, &call);
}
