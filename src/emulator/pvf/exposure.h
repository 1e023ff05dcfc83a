/* The registers of a warp's threads, as a log is walked backwards: which hold a value that will be
 * read, which hold one that will reach the output, and for how long they do. */
#ifndef RK_EMULATOR_PVF_EXPOSURE_H
#define RK_EMULATOR_PVF_EXPOSURE_H

#include "emulator/pvf/survey.h"

typedef struct {
    rk_pvf_sums sums;
    uint32_t peak_bits;
} rk_pvf_findings;

/* Times are a thread's instructions, counted back from its last. */
typedef struct {
    uint32_t length, now;
    uint32_t live_bits, ace_bits;
    /* The part of its course that `now` is in, from the last. An instruction is RK_PVF_COURSE
     * units long, so a part is `length` units long, and `room` of those are left. */
    uint32_t part, room;
    uint64_t unbooked; /* Exposure in that part. */
} rk_pvf_thread;

typedef struct {
    uint32_t live, ace; /* Lanes. */
    uint32_t last_read[RK_LANES], last_ace_read[RK_LANES];
} rk_pvf_value;

typedef struct rk_pvf_warp rk_pvf_warp;

/* One function at one depth of calls. Each lane is in it at most once at a time. */
typedef struct rk_pvf_frame {
    struct rk_pvf_frame *next;
    rk_pvf_warp *warp;
    const rk_pvf_survey *survey;
    uint32_t depth, lanes;
    uint32_t *mattering; /* By branch: the lanes for which its region writes an ACE register. */
    rk_pvf_value values[];
} rk_pvf_frame;

struct rk_pvf_warp {
    rk_pvf_findings *findings;
    rk_pvf_frame *frames;
    uint32_t offering; /* The lanes whose operand of the present exchange is ACE. */
    rk_pvf_thread threads[RK_LANES];
};

/* Finds or makes a frame, which `lanes` are now in. */
rk_pvf_frame *rk_pvf_frame_join(rk_pvf_warp *warp, const rk_pvf_survey *survey, uint32_t depth,
                                uint32_t lanes);

/* The walk has come to where the lanes entered the frame, which goes with the last of them. */
void rk_pvf_frame_leave(rk_pvf_frame *frame, uint32_t lanes);

/* `lanes` read a register, which those in `ace` need for the output. Register 0 is ignored. */
void rk_pvf_read(rk_pvf_frame *frame, uint32_t reg, uint32_t lanes, uint32_t ace);

/* `lanes` write a register. Returns those in which the value is ACE. */
uint32_t rk_pvf_write(rk_pvf_frame *frame, uint32_t reg, uint32_t lanes);

/* Steps back over an instruction, after its writes and reads. */
void rk_pvf_tick(rk_pvf_warp *warp, uint32_t lanes);

#endif
