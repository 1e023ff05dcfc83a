/* Launches as they are, and with their threads renumbered as a partial scheme would, but with no
 * checks. No scheme does that, so this reaches into the library. C, for its internal headers. */
#ifndef BENCH_REMAPPING_H
#define BENCH_REMAPPING_H

#include <cuda_runtime_api.h>
#include <redundancy/status.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct remapping remapping;

/* Shares of all the launches' threads and warps. */
typedef struct reliable_shares {
    double threads, warps_before, warps_after;
} reliable_shares;

/* Launches under RK_NONE between these two are recorded. NULL if memory runs out. */
remapping *remapping_begin(const char *profile, double threshold);
rk_status remapping_end(remapping *launches);

/* Queues them again, on a stream that is not NULL. Threads are renumbered even where a scheme would
 * find that not worth while. */
rk_status remapping_play(remapping *launches, bool renumbered, cudaStream_t stream);

reliable_shares remapping_shares(const remapping *launches);

/* Accepts NULL. */
void remapping_free(remapping *launches);

#ifdef __cplusplus
}
#endif

#endif
