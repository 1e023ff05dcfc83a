/* The order of the injector's steps, and the list of instructions that each of them works from. */
#include "ptx/passes/inject/steps.h"

#include "ptx/store.h"

#include <string.h>

static bool names_call_variable(const rk_ptx_operand *operand)
{
    if (operand->kind == RK_OPERAND_ADDRESS)
        operand = operand->items;
    return operand->kind == RK_OPERAND_VAR && operand->var->space == RK_SPACE_PARAM &&
           (operand->var->role == RK_VAR_BODY || operand->var->role == RK_VAR_RESULT);
}

static bool is_plumbing(const rk_ptx_insn *insn)
{
    for (unsigned i = 0; i < insn->operand_count; i++) {
        if (names_call_variable(&insn->operands[i]))
            return true;
    }
    return insn->form->op == RK_OP_CALL;
}

typedef struct writer {
    rk_inject_writers *writers;
    const rk_ptx_insn *insn;
} writer;

static void note_writer(void *user, uint32_t reg, rk_ptx_reg_use use)
{
    const writer *w = user;
    if (use != RK_REG_READ && w->writers[reg].count++ == 0)
        w->writers[reg].first = w->insn;
}

/* Every cycle has an edge that goes back in the text. */
static bool starts_loop(const rk_ptx_cfg *cfg, uint32_t index)
{
    const rk_ptx_block *block = &cfg->blocks[index];
    for (uint32_t i = 0; block->in_loop && i < block->predecessor_count; i++) {
        if (block->predecessors[i] >= index && cfg->blocks[block->predecessors[i]].in_loop)
            return true;
    }
    return false;
}

/* `depth` counts the open scopes, which are those of calls. A label within one cannot be seen. */
static void list_block(rk_inject_body *body, uint32_t index, unsigned *depth)
{
    const rk_ptx_block *block = &body->cfg.blocks[index];
    rk_ptx_stmt *landing = NULL;
    bool first = true;
    bool within_call = false;
    for (rk_ptx_stmt *stmt = block->first; stmt != block->end; stmt = stmt->next) {
        if (*depth == 0)
            landing = stmt;
        *depth += (unsigned)((stmt->kind == RK_STMT_OPEN) - (stmt->kind == RK_STMT_CLOSE));
        if (stmt->kind != RK_STMT_INSN)
            continue;
        body->code = rk_pass_grow(body->job->pass, body->code, body->count, sizeof *body->code);
        if (!body->code)
            return;
        const bool plumbing = is_plumbing(&stmt->insn);
        body->code[body->count++] = (rk_inject_insn){
            .stmt = stmt,
            .landing = block->reachable && !(plumbing && within_call) ? landing : NULL,
            .block = index,
            .starts_loop = first && starts_loop(&body->cfg, index),
            .plumbing = plumbing,
        };
        rk_ptx_visit_regs(&stmt->insn, note_writer, &(writer){body->writers, &stmt->insn});
        landing = NULL;
        first = false;
        within_call = plumbing;
    }
}

static bool list_code(rk_inject_body *body)
{
    rk_pass *pass = body->job->pass;
    rk_arena *arena = &body->func->module->store->arena;
    body->reg_count = body->func->reg_count;
    body->writers = rk_pass_alloc(pass, (size_t)body->reg_count + 1, sizeof *body->writers);
    if (!body->writers || !rk_ptx_build_cfg(body->func, arena, &body->cfg, &pass->error))
        return false;
    if (body->job->model->target == RK_STRIKES_REGISTER &&
        !rk_ptx_find_liveness(&body->cfg, arena, &pass->error))
        return false;
    unsigned depth = 0;
    for (uint32_t i = 0; i < body->cfg.block_count && !pass->out_of_memory; i++)
        list_block(body, i, &depth);
    return !pass->out_of_memory;
}

static bool may_fuse(const rk_ptx_form *form)
{
    return (form->op == RK_OP_MUL || form->op == RK_OP_ADD || form->op == RK_OP_SUB) &&
           rk_form_is_unrounded(form);
}

/* A device function's parameter is copied to local memory if its address is taken. So ptxas takes
 * this access for a local one, unless it says that it is to a kernel's parameter. */
static bool accesses_own_parameter(const rk_cursor *at)
{
    const rk_ptx_insn *insn = &at->stmt->insn;
    const rk_ptx_form *form = insn->form;
    return !at->func->is_kernel && form->space == RK_SPACE_PARAM &&
           (form->op == RK_OP_LD || form->op == RK_OP_ST) && !strstr(form->mnemonic, "::entry") &&
           insn->operands[form->op == RK_OP_LD].items->kind == RK_OPERAND_REG;
}

/* Takes from the compiler two freedoms. Whether it fuses a multiplication and an addition would
 * depend on the instrumentation. And after a fault nothing is uniform across a warp. It
 * also spells out the space that an access is really made in, which is the one to guard. */
static void pin_down(const rk_cursor *at)
{
    const rk_ptx_form *form = at->stmt->insn.form;
    if (may_fuse(form))
        rk_cursor_respell(at, ".", ".rn.");
    else if (accesses_own_parameter(at))
        rk_cursor_respell(at, strstr(form->mnemonic, "::func") ? ".param::func" : ".param",
                          ".local");
    else if (form->op == RK_OP_LDU)
        rk_cursor_respell(at, "ldu", "ld");
    else if (form->effects & (RK_EFFECT_BRANCH | RK_EFFECT_CALL | RK_EFFECT_END))
        rk_cursor_respell(at, ".uni", "");
}

static bool instrument(rk_inject_job *job, rk_ptx_func *func)
{
    rk_inject_body body = {.job = job, .func = func};
    if (!list_code(&body))
        return false;
    rk_inject_enter(&body);
    if (job->pass->out_of_memory || (!job->request.spared && !rk_inject_add_sites(&body)) ||
        job->pass->out_of_memory)
        return false;
    for (uint32_t i = 0; i < body.count; i++)
        pin_down(&(rk_cursor){job->pass, func, body.code[i].stmt});
    rk_inject_budget_loops(&body);
    rk_inject_guard_addresses(&body);
    rk_inject_guard_flow(&body);
    rk_inject_leave(&body);
    return !job->pass->out_of_memory;
}

bool rk_pass_inject(rk_pass *pass, const void *request, void *findings)
{
    rk_inject_job job = {.pass = pass};
    memcpy(&job.request, request, sizeof job.request);
    if (job.request.model >= RK_INJECT_MODEL_COUNT || job.request.group >= RK_INJECT_GROUP_COUNT)
        return rk_pass_refuse(pass, "it was asked for an unknown fault model or group");
    if (job.request.group != RK_INJECT_ALL && !rk_inject_has_groups(job.request.model)) {
        return rk_pass_refuse(pass, "it was asked for a group, and the model %s has none",
                              rk_inject_model_name(job.request.model));
    }

    job.model = &rk_fault_models[job.request.model];
    const rk_ptx_module *module = pass->kernel->module;
    const uint32_t func_count = module->func_count;
    if (!rk_inject_prepare(&job) || !rk_inject_add_support(&job))
        return false;
    rk_inject_list_files(&job);
    for (uint32_t i = 0; i < func_count; i++) {
        if (module->funcs[i]->has_body && !instrument(&job, module->funcs[i]))
            return false;
    }
    return rk_inject_report(&job, findings);
}
