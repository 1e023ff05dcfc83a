/* What the emulator tells `rk` about the vulnerability of a program's kernels.
 *
 * `rk` names a directory in a variable. Each process of the program keeps one file there for each
 * kernel, and updates it after every launch, so the figures are there however the process ends. A
 * file is an rk_pvf_record, then the kernel's symbol and a NUL. */
#ifndef RK_EMULATOR_PVF_RECORD_H
#define RK_EMULATOR_PVF_RECORD_H

#include <stddef.h>
#include <stdint.h>

#define RK_PVF_VARIABLE "RK_EMULATE_PVF_DIRECTORY"

enum {
    RK_PVF_RECORD_VERSION = 1,
    RK_PVF_COURSE = 50, /* equal parts of a thread's instructions */
    RK_PVF_RANGES = 21, /* classes of live ranges: 1, 2 to 3, 4 to 7, ... instructions */
};

typedef enum rk_pvf_type {
    RK_PVF_FP32, /* and narrower formats */
    RK_PVF_FP64,
    RK_PVF_INTEGER,
    RK_PVF_PREDICATE,
    RK_PVF_LOAD, /* and atomics that return a value */
    RK_PVF_STORE,
    RK_PVF_BRANCH, /* those that have a choice */
    RK_PVF_TYPES,
    RK_PVF_UNTYPED = RK_PVF_TYPES, /* jumps, calls, barriers and fences */
} rk_pvf_type;

/* Sums over threads. A value is ACE, needed for architecturally correct execution, if it reaches
 * the output. Exposure is the ACE bits in a thread's registers, summed over its instructions. */
typedef struct rk_pvf_sums {
    double instructions;
    double executed[RK_PVF_TYPES], ace[RK_PVF_TYPES];
    double exposure_by_part[RK_PVF_COURSE];
    double exposure_by_range[RK_PVF_RANGES];
} rk_pvf_sums;

typedef struct rk_pvf_record {
    uint64_t version;
    uint64_t launches, blocks, instructions; /* all that ran */
    uint64_t traced_launches, traced_blocks, traced_instructions;
    uint64_t cut_blocks; /* traced, but too long to be traced to their end */
    uint64_t peak_bits;  /* the most that were live in one thread at once */
    rk_pvf_sums sums;    /* estimates for all that ran */
} rk_pvf_record;

static inline void rk_pvf_sums_add(rk_pvf_sums *to, const rk_pvf_sums *from, double weight)
{
    to->instructions += weight * from->instructions;
    for (size_t i = 0; i < RK_PVF_TYPES; i++) {
        to->executed[i] += weight * from->executed[i];
        to->ace[i] += weight * from->ace[i];
    }
    for (size_t i = 0; i < RK_PVF_COURSE; i++)
        to->exposure_by_part[i] += weight * from->exposure_by_part[i];
    for (size_t i = 0; i < RK_PVF_RANGES; i++)
        to->exposure_by_range[i] += weight * from->exposure_by_range[i];
}

static inline void rk_pvf_record_add(rk_pvf_record *to, const rk_pvf_record *from)
{
    to->launches += from->launches;
    to->blocks += from->blocks;
    to->instructions += from->instructions;
    to->traced_launches += from->traced_launches;
    to->traced_blocks += from->traced_blocks;
    to->traced_instructions += from->traced_instructions;
    to->cut_blocks += from->cut_blocks;
    if (from->peak_bits > to->peak_bits)
        to->peak_bits = from->peak_bits;
    rk_pvf_sums_add(&to->sums, &from->sums, 1);
}

#endif
