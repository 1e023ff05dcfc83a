/* The one launch of interfaces.cu that has to be made from C. */
#ifndef BENCH_INTERFACES_H
#define BENCH_INTERFACES_H

#include <redundancy/redundancy.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct bench_job {
    unsigned count, blocks, threads;
    const unsigned *x;
    unsigned *y;
} bench_job;

rk_status bench_launch_from_c(const rk_options *options, const bench_job *job);

#ifdef __cplusplus
}
#endif

#endif
