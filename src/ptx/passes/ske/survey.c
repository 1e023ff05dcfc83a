/* Refuses a kernel that could tell a multiplied launch from the plain one in some way that no later
 * pass hides, and decides whether its threads must be regrouped to keep warps whole.
 *
 * Needs: nothing. Changes nothing in the module. */
#include "base/text.h"
#include "ptx/passes/ske/steps.h"
#include "ptx/passes/woven/steady_loads.h"

#include <string.h>

typedef struct survey {
    rk_ske_job *job;
    rk_cursor needs_warps; /* the first instruction that does; stmt is NULL if none */
    bool loose_product, loose_sum;
} survey;

static const char uses_clusters[] = "it uses thread block clusters";

/* The driver supplies these, and they do not ask where the thread is. */
static bool is_system_call(const rk_ptx_func *func)
{
    static const char *const names[] = {"vprintf", "__assertfail", "malloc", "free"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcmp(func->name, names[i]) == 0)
            return true;
    }
    return false;
}

static const char *fault_of_call(const rk_ptx_insn *insn)
{
    rk_ptx_call call;
    if (!rk_ptx_call_of(insn, &call) || call.target->kind != RK_OPERAND_FUNC)
        return "it calls through a pointer, which may lead to code that was not rewritten";
    const rk_ptx_func *callee = call.target->func;
    if (!callee->has_body && !callee->alias_of && !is_system_call(callee))
        return "it calls a function of another module";
    return NULL;
}

static const char *fault_of_insn(const rk_ptx_insn *insn, bool threads)
{
    if (rk_ptx_has(insn->form, RK_MOD_TENSOR) || insn->form->op == RK_OP_TENSORMAP)
        return "it reaches memory through a tensor map";
    if (rk_ptx_has(insn->form, RK_MOD_CLUSTER))
        return uses_clusters;
    switch (insn->form->op) {
    case RK_OP_UNKNOWN:
        return "it has an instruction that the library does not know";
    case RK_OP_CALL:
        return fault_of_call(insn);
    case RK_OP_MAPA:
    case RK_OP_GETCTARANK:
    case RK_OP_CLUSTERLAUNCHCONTROL:
        return uses_clusters;
    case RK_OP_WGMMA:
    case RK_OP_TCGEN05:
    case RK_OP_SETMAXNREG:
        return threads ? "it uses warp groups, so only its blocks can be multiplied" : NULL;
    default:
        return NULL;
    }
}

/* Volatile accesses are how older code lets the lanes of a warp talk without a barrier. */
bool rk_ske_needs_whole_warps(const rk_ptx_insn *insn)
{
    const rk_ptx_form *form = insn->form;
    const bool claims_uniform =
        form->op == RK_OP_LDU ||
        (rk_ptx_has(form, RK_MOD_UNI) && (insn->guard != RK_PTX_NO_REG || form->op == RK_OP_BRX));
    return (form->effects & RK_EFFECT_WARP) || rk_ptx_has(form, RK_MOD_WARP) || claims_uniform ||
           rk_ptx_has(form, RK_MOD_VOLATILE) || rk_insn_is_counted_barrier(insn);
}

static bool survey_insn(void *user, rk_cursor *at)
{
    survey *s = user;
    const rk_ptx_insn *insn = &at->stmt->insn;
    const char *fault = fault_of_insn(insn, s->job->request.threads);
    if (fault)
        return rk_pass_refuse_at(at, fault);
    if (!s->needs_warps.stmt && rk_ske_needs_whole_warps(insn))
        s->needs_warps = *at;
    s->loose_product |= rk_form_is_unrounded_product(insn->form);
    s->loose_sum |= rk_form_is_unrounded_sum(insn->form);
    return true;
}

static const char *fault_of_sreg(rk_ptx_sreg sreg, bool threads)
{
    if (sreg >= RK_SREG_CLUSTERID_X && sreg <= RK_SREG_IS_EXPLICIT_CLUSTER)
        return uses_clusters;
    if (threads && (sreg == RK_SREG_WARPID || sreg == RK_SREG_TOTAL_SMEM_SIZE ||
                    sreg == RK_SREG_AGGR_SMEM_SIZE))
        return "it asks about the physical block, so only its blocks can be multiplied";
    return NULL;
}

/* %envreg1 and %envreg2 lead to the barrier of a cooperative grid, whatever its shape. */
static const char *fault_of_name(const char *name, bool threads)
{
    if (rk_starts_with(name, "%reserved_smem_offset"))
        return threads ? "it uses the shared memory that CUDA reserves for each block, so only its "
                         "blocks can be multiplied"
                       : NULL;
    if (!strcmp(name, "%envreg1") || !strcmp(name, "%envreg2"))
        return NULL;
    return "it reads a special register that the library does not know";
}

static bool survey_operand(void *user, rk_cursor *at, rk_ptx_operand *operand,
                           const rk_ptx_operand *parent)
{
    survey *s = user;
    const char *fault = NULL;
    if (operand->kind == RK_OPERAND_NAME) {
        fault = fault_of_name(operand->name, s->job->request.threads);
    } else if (operand->kind == RK_OPERAND_FUNC) {
        if (parent || at->stmt->insn.form->op != RK_OP_CALL)
            fault = "it takes a function's address, which would be that of a rewritten copy";
    } else if (operand->kind == RK_OPERAND_SREG) {
        const rk_ptx_sreg sreg = operand->sreg;
        fault = fault_of_sreg(sreg, s->job->request.threads);
        if (!s->needs_warps.stmt && (sreg == RK_SREG_LANEID ||
                                     (sreg >= RK_SREG_LANEMASK_EQ && sreg <= RK_SREG_LANEMASK_GT)))
            s->needs_warps = *at;
    }
    return !fault || rk_pass_refuse_at(at, fault);
}

static bool waits_for_barriers(void *steady, rk_cursor *at)
{
    const rk_ptx_form *form = at->stmt->insn.form;
    return form->op != RK_OP_LD || form->space != RK_SPACE_SHARED ||
           rk_steady_loads_have(steady, at->stmt);
}

/* Lanes that talk through shared memory with no barrier between rely on running in step. */
static bool may_talk_in_step(rk_pass *pass)
{
    rk_table steady = {0};
    return !rk_steady_loads_find(pass, pass->kernel, false, false, &steady) ||
           !rk_pass_each_insn(pass, waits_for_barriers, &steady);
}

bool rk_ske_survey(rk_ske_job *job)
{
    const rk_ptx_func *kernel = job->pass->kernel;
    if (kernel->module->address_size != 64)
        return rk_pass_refuse(job->pass, "its addresses do not have 64 bits");
    if (rk_ptx_find_tuning(kernel, ".explicitcluster") ||
        rk_ptx_find_tuning(kernel, ".reqnctapercluster"))
        return rk_pass_refuse(job->pass, uses_clusters);

    survey s = {.job = job};
    if (!rk_pass_each_insn(job->pass, survey_insn, &s) ||
        !rk_pass_each_operand(job->pass, survey_operand, &s))
        return false;
    if (s.needs_warps.stmt && job->request.warps == RK_WARPS_MIXED) {
        return rk_pass_refuse_at(&s.needs_warps,
                                 "it relies on whole warps, and multiplying a block that is no "
                                 "multiple of 32 threads would mix replicas in a warp");
    }
    job->regrouped = job->request.warps == RK_WARPS_REGROUPABLE &&
                     (s.needs_warps.stmt || may_talk_in_step(job->pass));
    job->findings.may_contract = s.loose_product && s.loose_sum;
    return true;
}
