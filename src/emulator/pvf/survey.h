/* What a routine's code says, whatever its threads did: its registers, the type of each step, and
 * what each branch decides. */
#ifndef RK_EMULATOR_PVF_SURVEY_H
#define RK_EMULATOR_PVF_SURVEY_H

#include "emulator/pvf/log.h"
#include "emulator/pvf/record.h"

/* A step at which lanes may go different ways. Its region is the steps that they may then run
 * before all ways join again. */
typedef struct {
    bool decides_effect;                   /* Some step of its region has one. */
    uint32_t first_written, written_count; /* Else the registers that its region may write. */
    uint32_t next_joining;
} rk_pvf_branch;

typedef struct {
    rk_pvf_action action;
    rk_pvf_type type;
    bool has_effect;        /* Beyond the thread's own registers. */
    uint32_t branch;        /* The branch that it is. */
    uint32_t first_joining; /* The first of the branches whose ways join here. */
} rk_pvf_step;

/* Registers and branches are numbered from 1, and 0 means none. */
typedef struct {
    const rk_routine *routine;
    rk_pvf_step *steps;
    uint32_t *register_at; /* By a slot's offset, in words. */
    uint8_t *bits;         /* By register. */
    rk_pvf_branch *branches;
    uint32_t *written;
    uint32_t last_register, last_branch;
} rk_pvf_survey;

rk_pvf_survey *rk_pvf_survey_create(const rk_routine *routine);
void rk_pvf_survey_destroy(rk_pvf_survey *survey);

/* 0 for a constant, a special register or no operand. */
static inline uint32_t rk_pvf_register(const rk_pvf_survey *survey, rk_slot slot)
{
    if (slot.kind == RK_SLOT_NONE || slot.bank != RK_BANK_REGISTERS)
        return 0;
    return survey->register_at[slot.offset / sizeof(uint32_t)];
}

/* For each register, whether some way on from `step` reads it before it is written. free() it. */
bool *rk_pvf_survey_live_at(const rk_pvf_survey *survey, uint32_t step);

#endif
