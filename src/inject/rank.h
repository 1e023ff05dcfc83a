/* Which of several processes this one is, when mpirun or Slurm has started them. */
#ifndef RK_INJECT_RANK_H
#define RK_INJECT_RANK_H

#include <redundancy/status.h>
#include <stdint.h>

enum {
    RK_MOST_SHARDS = 1000000
};

/* 0 of 1 if there is no launcher. The ranks of all tasks of a Slurm array are numbered through. */
rk_status rk_rank_read(uint32_t *rank, uint32_t *count);

#endif
