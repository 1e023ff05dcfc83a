/* Gives each replica its own value of the private parameters.
 *
 * Such a parameter becomes an array of values, and every use of its address that of the replica's
 * element. So it does not matter where in a struct the pointers are, whether they are loaded whole,
 * by a computed index or by a function that was given the struct's address.
 *
 * Needs: indices restored. */
#include "ptx/passes/ske_steps.h"

enum {
    PARAM_BYTES = 4096,
    LARGE_PARAM_BYTES = 32764 /* from PTX 8.1 and sm_70 on */
};

static bool is_private(const rk_ske_job *job, const rk_ptx_var *var)
{
    return var->func == job->pass->kernel && var->role == RK_VAR_PARAM &&
           var->type < RK_TYPE_TEXREF &&
           (job->request.private_params & rk_ske_param_bit(var->index));
}

static uint64_t stride_of(const rk_ptx_var *param)
{
    return rk_pass_align(param->size, param->align);
}

static bool separate(void *user, rk_cursor *at, rk_ptx_operand *operand,
                     const rk_ptx_operand *parent)
{
    const rk_ske_job *job = user;
    if (operand->kind != RK_OPERAND_VAR || !is_private(job, operand->var))
        return true;
    const rk_ptx_operand stride = rk_ptx_int_operand((int64_t)stride_of(operand->var));
    const rk_ptx_operand replica = rk_ske_prologue_of(job, at)->replica;
    const rk_ptx_operand element = RK_COMPUTE(at, RK_TYPE_B64, "mad.wide.u32", replica, stride,
                                              rk_cursor_address(at, operand->var));
    return rk_cursor_redirect(at, operand, parent, element);
}

static unsigned most_bytes(const rk_ptx_module *module)
{
    const bool large =
        (module->version_major * 10) + module->version_minor >= 81 && module->arch >= 70;
    return large ? LARGE_PARAM_BYTES : PARAM_BYTES;
}

bool rk_ske_separate_params(rk_ske_job *job)
{
    rk_ptx_func *kernel = job->pass->kernel;
    if (!rk_pass_each_operand(job->pass, separate, job))
        return false;

    uint64_t bytes = 0;
    for (uint32_t i = 0; i < kernel->param_count; i++) {
        rk_ptx_var *param = kernel->params[i];
        if (is_private(job, param))
            rk_pass_resize(job->pass, param, job->request.replicas * stride_of(param));
        bytes = rk_pass_align(bytes, param->align ? param->align : 1) + param->size;
    }
    return bytes <= most_bytes(kernel->module) ||
           rk_pass_refuse(job->pass,
                          "its replicas' parameters would take %llu bytes, past the limit of %u",
                          (unsigned long long)bytes, most_bytes(kernel->module));
}
