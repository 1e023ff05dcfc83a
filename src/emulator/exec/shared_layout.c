/* Lays out each kernel's shared memory: the variables that it, or a function that it may call,
 * mentions, and then the dynamic part. An indirect call may reach any function whose address is
 * taken anywhere in the module. */
#include <stdlib.h>

#include "emulator/exec/program.h"

typedef struct {
    const rk_ptx_module *ptx;
    rk_exec_kernel *kernel;
    size_t capacity; /* Of kernel->shared_vars. */
    size_t dynamic_align;
    bool out_of_memory;
    bool *address_taken; /* By function index, like the next. */
    const rk_exec_kernel **reached_by;
    const rk_ptx_func **pending;
    size_t pending_count;
} layout;

static void note_address_taken(void *context, const rk_ptx_operand *operand)
{
    if (operand->kind == RK_OPERAND_FUNC)
        ((layout *)context)->address_taken[operand->func->index] = true;
}

static void find_addresses_taken(layout *l, const rk_ptx_module *ptx)
{
    for (uint32_t v = 0; v < ptx->var_count; v++)
        for (uint32_t r = 0; r < ptx->vars[v]->reloc_count; r++)
            if (ptx->vars[v]->relocs[r].func)
                l->address_taken[ptx->vars[v]->relocs[r].func->index] = true;
    for (uint32_t f = 0; f < ptx->func_count; f++)
        for (const rk_ptx_stmt *stmt = ptx->funcs[f]->first; stmt; stmt = stmt->next)
            if (stmt->kind == RK_STMT_INSN && stmt->insn.form->op != RK_OP_CALL)
                for (unsigned i = 0; i < stmt->insn.operand_count; i++)
                    rk_operand_walk(&stmt->insn.operands[i], note_address_taken, l);
}

static void reach(layout *l, const rk_ptx_func *func)
{
    if (func->alias_of)
        func = func->alias_of;
    if (l->reached_by[func->index] == l->kernel || (func->is_kernel && func != l->kernel->func))
        return;
    l->reached_by[func->index] = l->kernel;
    /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): each function is pending at most once. */
    l->pending[l->pending_count++] = func;
}

static void place_variable(void *context, const rk_ptx_operand *operand)
{
    layout *l = context;
    rk_exec_kernel *kernel = l->kernel;
    if (operand->kind == RK_OPERAND_NAME && strstr(operand->name, RK_RESERVED_SHARED_PREFIX))
        kernel->reserved_shared_bytes = RK_SHARED_START - RK_RESERVED_SHARED_START;
    if (operand->kind != RK_OPERAND_VAR || operand->var->space != RK_SPACE_SHARED)
        return;
    const rk_ptx_var *var = operand->var;
    if (var->size == 0) {
        if (var->align > l->dynamic_align)
            l->dynamic_align = var->align;
        return;
    }
    for (size_t i = 0; i < kernel->shared_var_count; i++)
        if (kernel->shared_vars[i].var == var)
            return;

    rk_shared_var *vars = rk_array_reserve(kernel->shared_vars, &l->capacity,
                                           kernel->shared_var_count + 1, sizeof *vars);
    l->out_of_memory |= !vars;
    if (!vars)
        return;
    uint64_t address = rk_align_up(RK_SHARED_START + kernel->info.static_shared_bytes, var->align);
    kernel->shared_vars = vars;
    vars[kernel->shared_var_count++] = (rk_shared_var){var, (uint32_t)address};
    kernel->info.static_shared_bytes = address + var->size - RK_SHARED_START;
}

static void scan_insn(layout *l, const rk_ptx_insn *insn)
{
    const rk_ptx_module *ptx = l->ptx;
    rk_ptx_call call;
    if (insn->form->op != RK_OP_CALL || !rk_ptx_call_of(insn, &call)) {
        for (unsigned i = 0; i < insn->operand_count; i++)
            rk_operand_walk(&insn->operands[i], place_variable, l);
    } else if (call.target->kind == RK_OPERAND_FUNC) {
        reach(l, call.target->func);
    } else {
        for (uint32_t f = 0; f < ptx->func_count; f++)
            if (l->address_taken[f])
                reach(l, ptx->funcs[f]);
    }
}

static void lay_out_kernel(layout *l, rk_exec_kernel *kernel)
{
    l->kernel = kernel;
    l->capacity = 0;
    l->dynamic_align = 16;
    reach(l, kernel->func);
    while (l->pending_count > 0)
        for (const rk_ptx_stmt *stmt = l->pending[--l->pending_count]->first; stmt;
             stmt = stmt->next)
            if (stmt->kind == RK_STMT_INSN)
                scan_insn(l, &stmt->insn);
    kernel->dynamic_shared_offset =
        rk_align_up(RK_SHARED_START + kernel->info.static_shared_bytes, l->dynamic_align) -
        RK_SHARED_START;
}

bool rk_module_lay_out_shared(rk_exec_module *module)
{
    size_t count = (size_t)module->ptx->func_count + 1;
    layout l = {
        .ptx = module->ptx,
        .address_taken = calloc(count, sizeof(bool)),
        .reached_by = (const rk_exec_kernel **)calloc(count, sizeof(rk_exec_kernel *)),
        .pending = (const rk_ptx_func **)calloc(count, sizeof(rk_ptx_func *)),
    };
    bool ok = l.address_taken && l.reached_by && l.pending;
    if (ok) {
        find_addresses_taken(&l, module->ptx);
        for (size_t i = 0; i < module->kernel_count; i++)
            lay_out_kernel(&l, &module->kernels[i]);
    }
    free((void *)l.pending);
    free((void *)l.reached_by);
    free(l.address_taken);
    return ok && !l.out_of_memory;
}
