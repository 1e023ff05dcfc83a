/* Reads a module that the driver would compile, by tracing each kernel's PTX. */
#include "base/log.h"
#include "ptx/provenance.h"
#include "window/code/reader.h"

static unsigned effects_of(const rk_ptx_func *kernel)
{
    static const struct {
        unsigned feature, effect;
    } meanings[] = {
        {RK_PTX_PRINTF, RK_CODE_PRINTS},
        {RK_PTX_HEAP, RK_CODE_USES_HEAP},
        {RK_PTX_CHILD_LAUNCH, RK_CODE_LAUNCHES},
        {RK_PTX_SURFACE_WRITE, RK_CODE_WRITES_SURFACES},
        {RK_PTX_BLOCK_WAIT, RK_CODE_POLLS},
        {RK_PTX_FLOAT_ATOMICS, RK_CODE_FLOAT_ATOMICS},
        {RK_PTX_GLOBAL_ATOMICS, RK_CODE_TAKES_TURNS | RK_CODE_INTEGER_ATOMICS},
    };
    rk_ptx_error ignored;
    rk_ptx_provenance traced;
    if (!rk_ptx_trace(kernel, &traced, &ignored))
        return RK_CODE_ANY_EFFECT;
    unsigned effects = RK_CODE_ASKS_PLACE; /* The trace does not rule that out. */
    for (size_t i = 0; i < sizeof meanings / sizeof *meanings; i++)
        effects |= traced.features & meanings[i].feature ? meanings[i].effect : 0;
    rk_ptx_provenance_release(&traced);
    return effects;
}

static rk_status add_variables(rk_machine_code *code, rk_ptx_var *const *vars, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const rk_ptx_var *var = vars[i];
        const bool is_memory = (var->space == RK_SPACE_GLOBAL || var->space == RK_SPACE_CONST) &&
                               var->type < RK_TYPE_TEXREF;
        if (is_memory && var->linkage != RK_LINK_EXTERN)
            RK_TRY(rk_machine_code_add_variable(code, var->name,
                                                rk_code_variable_is_fixed(var->name, var->size)));
    }
    return RK_OK;
}

static rk_status add_module(rk_machine_code *code, const rk_ptx_module *module)
{
    RK_TRY(add_variables(code, module->vars, module->var_count));
    for (uint32_t i = 0; i < module->func_count; i++) {
        const rk_ptx_func *func = module->funcs[i];
        RK_TRY(add_variables(code, func->vars, func->var_count));
        if (func->is_kernel && func->has_body)
            RK_TRY(rk_machine_code_add_kernel(code, func->name, effects_of(func)));
    }
    return RK_OK;
}

rk_status rk_machine_code_add_ptx(rk_machine_code *code, const rk_fatbin_entry *entry)
{
    rk_ptx_error error;
    rk_ptx_module *module = rk_fatbin_parse(entry, &error);
    if (!module)
        return rk_fail(RK_ERR_UNSUPPORTED, "cannot read the PTX: %s", error.message);
    const rk_status status = add_module(code, module);
    rk_ptx_free(module);
    return status;
}
