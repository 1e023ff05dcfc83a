/* Scales a kernel's launch bounds to its multiplied block, so that an SM is asked to hold as many
 * threads as before.
 *
 * Left to itself, ptxas saves registers so as to fill an SM. The replica's pointers take some that
 * the plain kernel had for loads in flight, and a launch that leaves the GPU half empty pays for
 * that in latency. So the compiler is told if each block has an SM to itself.
 *
 * Needs: nothing. */
#include "ptx/passes/ske_steps.h"

#include <string.h>

enum {
    MOST_THREADS = 1024
};

static rk_ptx_tuning at_most(uint64_t threads)
{
    const uint32_t capped = threads < MOST_THREADS ? (uint32_t)threads : MOST_THREADS;
    return (rk_ptx_tuning){".maxntid", 3, {capped, 1, 1}};
}

static void scale(const rk_ske_request *request, rk_ptx_tuning *tuning)
{
    uint32_t *values = tuning->values;
    const bool is_bound = strcmp(tuning->name, ".maxntid") == 0;
    if (is_bound || strcmp(tuning->name, ".reqntid") == 0) {
        while (tuning->value_count < 3)
            values[tuning->value_count++] = 1;
        values[request->axis] *= request->replicas;
        /* Only the product of a bound counts. */
        if (is_bound)
            *tuning = at_most((uint64_t)values[0] * values[1] * values[2]);
    } else if (strcmp(tuning->name, ".minnctapersm") == 0) {
        values[0] = values[0] > request->replicas ? values[0] / request->replicas : 1;
    }
}

static bool add_tuning(rk_pass *pass, rk_ptx_tuning tuning)
{
    rk_ptx_func *kernel = pass->kernel;
    rk_ptx_tuning *tunings =
        rk_pass_grow(pass, kernel->tunings, kernel->tuning_count, sizeof *tunings);
    if (!tunings)
        return false;
    kernel->tunings = tunings;
    tunings[kernel->tuning_count++] = tuning;
    return true;
}

bool rk_ske_scale_bounds(rk_ske_job *job)
{
    rk_ptx_func *kernel = job->pass->kernel;
    for (uint32_t i = 0; job->request.threads && i < kernel->tuning_count; i++)
        scale(&job->request, &kernel->tunings[i]);

    if (!job->request.must_fit || rk_ptx_find_tuning(kernel, ".maxntid") ||
        rk_ptx_find_tuning(kernel, ".reqntid") || rk_ptx_find_tuning(kernel, ".maxnreg"))
        return true;
    if (!add_tuning(job->pass, at_most(job->request.must_fit)))
        return false;
    return !job->request.alone || rk_ptx_find_tuning(kernel, ".minnctapersm") ||
           add_tuning(job->pass, (rk_ptx_tuning){".minnctapersm", 1, {1}});
}
