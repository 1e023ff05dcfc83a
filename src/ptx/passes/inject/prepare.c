/* Refuses what cannot be guarded, notes what the module needs, and puts it into a plain shape.
 *
 * Leaves: every register and label visible in its whole function, and every shared variable in the
 * whole module; scopes only around calls; no function that can run off its end; added parameters.
 */
#include "ptx/passes/inject/steps.h"

#include "base/text.h"
#include "ptx/store.h"

#include <string.h>

enum {
    MOST_THREADS = 1024,
    OLDEST_ARCH = 70 /* that has match.sync, and lanes that can wait apart */
};

typedef struct survey {
    rk_inject_job *job;
    uint32_t wait;       /* the last kind of wait that was seen */
    uint32_t numbers[2]; /* a bit for each barrier that is used without a count, and with one */
} survey;

static const char *fault_of_call(const rk_ptx_insn *insn)
{
    rk_ptx_call call;
    if (!rk_ptx_call_of(insn, &call) || call.target->kind != RK_OPERAND_FUNC)
        return "it calls a function through a pointer";
    const rk_ptx_func *callee = call.target->func;
    if (callee->has_body || callee->alias_of || strcmp(callee->name, "vprintf") == 0 ||
        strcmp(callee->name, "__assertfail") == 0 ||
        strcmp(callee->name, "cudaGraphSetConditional") == 0)
        return NULL;
    if (strcmp(callee->name, "malloc") == 0 || strcmp(callee->name, "free") == 0)
        return "it uses the device's heap, which a trial cannot restore";
    return "it calls a function whose code is not in its module";
}

static bool has_address(const rk_ptx_insn *insn, unsigned index)
{
    return index < insn->operand_count && insn->operands[index].kind == RK_OPERAND_ADDRESS;
}

static const char *fault_of_access(const rk_ptx_insn *insn)
{
    const rk_ptx_form *form = insn->form;
    const unsigned width = rk_ptx_type_size(form->types[0]) * form->vector;
    const bool first = form->op == RK_OP_ST || form->op == RK_OP_RED;
    if (rk_ptx_has(form, RK_MOD_ASYNC) ||
        (form->space == RK_SPACE_SHARED && strstr(form->mnemonic, "shared::cluster")))
        return "it reaches the shared memory of another block";
    if (!has_address(insn, first ? 0 : 1) || width == 0 || width > RK_INJECT_WIDEST)
        return "an access has no address or no width";
    return NULL;
}

static const char *fault_of_insn(const rk_ptx_insn *insn)
{
    static const char unguarded[] = "it writes memory in a way that cannot be guarded";
    const rk_ptx_form *form = insn->form;
    switch (form->op) {
    case RK_OP_UNKNOWN:
        return "it has an unknown instruction";
    case RK_OP_CALL:
        return fault_of_call(insn);
    case RK_OP_LD:
    case RK_OP_LDU:
    case RK_OP_ST:
    case RK_OP_ATOM:
    case RK_OP_RED:
        return fault_of_access(insn);
    case RK_OP_MAPA:
        return "it reaches the shared memory of another block";
    case RK_OP_ALLOCA:
        return "it allocates on its stack";
    case RK_OP_SHFL:
    case RK_OP_VOTE:
        return rk_ptx_has(form, RK_MOD_SYNC) ? NULL : "it has a warp instruction without .sync";
    case RK_OP_CP:
        return rk_ptx_has(form, RK_MOD_BULK) ? unguarded : NULL;
    case RK_OP_WMMA:
        return rk_ptx_has(form, RK_MOD_STORE) && form->space != RK_SPACE_SHARED ? unguarded : NULL;
    case RK_OP_MBARRIER:
    case RK_OP_STMATRIX:
        return NULL; /* only shared memory, which a trial does not outlive */
    case RK_OP_WGMMA:
    case RK_OP_SETMAXNREG:
        return "its warps work in groups, which cannot be stopped one by one";
    default:
        return form->effects & (RK_EFFECT_STORE | RK_EFFECT_SURFACE) ? unguarded : NULL;
    }
}

/* One without a count becomes the hardware's barrier 0, and one with a count a loop. */
static const char *fault_of_barrier(survey *s, const rk_ptx_insn *insn)
{
    const bool reduces = rk_ptx_has(insn->form, RK_MOD_RED);
    const bool counted = rk_insn_is_counted_barrier(insn);
    if (!counted && insn->operand_count != (reduces ? 3 : 1))
        return "a barrier has the wrong number of operands";
    if (reduces && counted && insn->operands[3].kind != RK_OPERAND_REG)
        return "a barrier's vote is not in a register";
    const rk_ptx_operand *number = &insn->operands[reduces];
    if (number->kind == RK_OPERAND_INT)
        s->numbers[counted] |= 1U << (number->bits % RK_INJECT_BARRIERS);
    s->job->counted_barriers |= counted;
    s->job->barrier_modes |= counted ? 0 : 1U << rk_inject_barrier_mode(insn->form);
    return s->numbers[0] & s->numbers[1] ? "it uses one barrier both with and without a count"
                                         : NULL;
}

static bool survey_insn(void *user, rk_cursor *at)
{
    survey *s = user;
    rk_inject_job *job = s->job;
    const rk_ptx_insn *insn = &at->stmt->insn;
    const rk_ptx_form *form = insn->form;
    const char *fault =
        rk_form_is_block_barrier(form) ? fault_of_barrier(s, insn) : fault_of_insn(insn);
    if (fault)
        return rk_pass_refuse_at(at, fault);

    const uint32_t wait = rk_inject_wait_of(insn);
    job->waits_differ |= wait && s->wait && wait != s->wait;
    s->wait = wait ? wait : s->wait;
    job->generic_params |= form->op == RK_OP_CVTA && form->space == RK_SPACE_PARAM;
    return true;
}

static bool survey_operand(void *user, rk_cursor *at, rk_ptx_operand *operand,
                           const rk_ptx_operand *parent)
{
    (void)parent;
    rk_inject_job *job = user;
    const rk_ptx_form *form = at->stmt->insn.form;
    if (operand->kind == RK_OPERAND_FUNC && form->op != RK_OP_CALL)
        return rk_pass_refuse_at(at, "it takes the address of a function");
    if (operand->kind == RK_OPERAND_NAME && rk_starts_with(operand->name, "%envreg"))
        return rk_pass_refuse_at(at, "it synchronizes its whole grid in the driver's memory");
    if (operand->kind == RK_OPERAND_NAME && rk_starts_with(operand->name, "%reserved_smem_offset_"))
        job->reserved_shared = operand->name;
    if (operand->kind == RK_OPERAND_ADDRESS && form->space != RK_SPACE_GLOBAL &&
        form->space != RK_SPACE_CONST)
        job->beyond_global |=
            form->space != RK_SPACE_PARAM || operand->items->kind != RK_OPERAND_VAR;
    return true;
}

/* ---- Scopes ---- */

static void move_to_module(rk_pass *pass, rk_ptx_var *var)
{
    rk_ptx_module *module = pass->kernel->module;
    const rk_ptx_var *place = rk_pass_add_shared(pass, var->size, var->align);
    if (place) {
        *var = *place;
        module->vars[var->index] = module->items[0].var = var;
    }
}

static bool declares_call_variable(const rk_ptx_stmt *open)
{
    unsigned depth = 1;
    for (const rk_ptx_stmt *stmt = open->next; stmt && depth; stmt = stmt->next) {
        depth += (unsigned)((stmt->kind == RK_STMT_OPEN) - (stmt->kind == RK_STMT_CLOSE));
        if (depth == 1 && stmt->kind == RK_STMT_VAR && stmt->var->space == RK_SPACE_PARAM)
            return true;
    }
    return false;
}

static void rename_inner(rk_pass *pass, const char **name, const char *stem)
{
    const char *fresh = rk_inject_fresh_name(pass, stem);
    *name = fresh ? fresh : *name;
}

static void hoist(rk_pass *pass, rk_ptx_func *func, rk_ptx_stmt *stmt, bool inner)
{
    rk_ptx_var *var = stmt->var;
    if (inner && var->space == RK_SPACE_PARAM)
        return;
    rk_ptx_remove(func, stmt);
    if (var->space == RK_SPACE_SHARED) {
        move_to_module(pass, var);
        return;
    }
    if (inner)
        rename_inner(pass, &var->name, var->space == RK_SPACE_REG ? "%r" : "var");
    rk_ptx_link(func, func->first, stmt);
}

static void flatten(rk_pass *pass, rk_ptx_func *func)
{
    bool kept[RK_PTX_MAX_DEPTH + 1] = {false};
    unsigned depth = 0;
    for (rk_ptx_stmt *stmt = func->first, *next; stmt; stmt = next) {
        next = stmt->next;
        depth += stmt->kind == RK_STMT_OPEN;
        if (depth > RK_PTX_MAX_DEPTH) /* which the parser does not allow */
            return;
        if (stmt->kind == RK_STMT_OPEN)
            kept[depth] = declares_call_variable(stmt);
        if ((stmt->kind == RK_STMT_OPEN || stmt->kind == RK_STMT_CLOSE) && !kept[depth])
            rk_ptx_remove(func, stmt);
        if (stmt->kind == RK_STMT_CLOSE)
            depth--;
        else if (stmt->kind == RK_STMT_VAR)
            hoist(pass, func, stmt, depth > 0);
        else if (stmt->kind == RK_STMT_LABEL && depth > 0)
            rename_inner(pass, &stmt->label->name, "$L");
    }
}

/* Even a last branch can be skipped. */
static void close_end(rk_pass *pass, rk_ptx_func *func)
{
    const rk_ptx_stmt *last = func->last;
    while (last && last->kind != RK_STMT_INSN && last->kind != RK_STMT_LABEL)
        last = last->prev;
    if (last && last->kind == RK_STMT_INSN && last->insn.guard == RK_PTX_NO_REG &&
        (last->insn.form->op == RK_OP_RET || last->insn.form->op == RK_OP_EXIT))
        return;
    rk_cursor_emit(&(rk_cursor){pass, func, NULL},
                   rk_ptx_find_tuning(func, ".noreturn") ? "exit" : "ret", NULL, 0);
}

/* ---- The module ---- */

static void raise_target(rk_ptx_module *module)
{
    if (module->arch >= OLDEST_ARCH)
        return;
    module->arch = OLDEST_ARCH;
    module->target = "sm_70";
    if (module->version_major < 7) {
        module->version_major = 7;
        module->version_minor = 0;
    }
}

bool rk_inject_prepare(rk_inject_job *job)
{
    rk_pass *pass = job->pass;
    rk_ptx_module *module = pass->kernel->module;
    if (module->address_size != 64)
        return rk_pass_refuse(pass, "its addresses have %u bits", module->address_size);
    if (!rk_pass_each_insn(pass, survey_insn, &(survey){.job = job}) ||
        !rk_pass_each_operand(pass, survey_operand, job))
        return false;

    for (uint32_t i = 0; i < module->func_count; i++) {
        rk_ptx_func *func = module->funcs[i];
        if (func->has_body) {
            flatten(pass, func);
            close_end(pass, func);
        }
        if (func->has_body || func->alias_of)
            pass->out_of_memory |= !rk_ptx_add_param(func, RK_TYPE_B64);
    }
    pass->out_of_memory |= !rk_ptx_add_param(pass->kernel, RK_TYPE_B64);
    job->var_count = module->var_count;
    raise_target(module);
    return !pass->out_of_memory &&
           rk_pass_fit_block(pass, job->request.threads ? job->request.threads : MOST_THREADS,
                             false) &&
           rk_pass_params_fit(pass, "with the injector's own, its parameters");
}
