/* A copy of all that a launch writes, so that the launch can be undone. */
#ifndef RK_PRELOAD_RUN_SNAPSHOT_H
#define RK_PRELOAD_RUN_SNAPSHOT_H

#include "preload/agent/footprint.h"

typedef struct rk_snapshot {
    const rk_footprint *footprint;
    CUstream stream;  /* in whose order it is saved and restored */
    uint64_t address; /* of rk_snapshot_size() bytes on the device, which the caller provides */
} rk_snapshot;

size_t rk_snapshot_size(const rk_footprint *footprint);

/* These only queue the copies. */
rk_status rk_snapshot_save(const rk_snapshot *snapshot);
rk_status rk_snapshot_restore(const rk_snapshot *snapshot);

#endif
