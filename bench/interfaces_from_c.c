/* To C, an extern "C" kernel is a function whose address can be taken. */
#include "bench/interfaces.h"

void bench_fold_in(unsigned count, const unsigned *x, unsigned *y);

rk_status bench_launch_from_c(const rk_options *options, const bench_job *job)
{
    return RK_LAUNCH_EX(options, bench_fold_in, job->blocks, job->threads, job->count, job->x,
                        job->y);
}
