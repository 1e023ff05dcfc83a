/* Adds up how long registers are exposed. A value is exposed at each instruction after the one that
 * makes it, up to and including the last that needs it for the output. */
#include "emulator/pvf/exposure.h"

#include <stdlib.h>

#include "emulator/support.h"

rk_pvf_frame *rk_pvf_frame_join(rk_pvf_warp *warp, const rk_pvf_survey *survey, uint32_t depth,
                                uint32_t lanes)
{
    rk_pvf_frame *frame = warp->frames;
    while (frame && (frame->survey != survey || frame->depth != depth))
        frame = frame->next;
    if (!frame) {
        const size_t values = ((size_t)survey->last_register + 1) * sizeof frame->values[0];
        frame = rk_emu_zalloc(1, sizeof *frame + values);
        frame->mattering = rk_emu_zalloc(survey->last_branch + 1, sizeof *frame->mattering);
        frame->warp = warp;
        frame->survey = survey;
        frame->depth = depth;
        frame->next = warp->frames;
        warp->frames = frame;
    }
    frame->lanes |= lanes;
    return frame;
}

void rk_pvf_frame_leave(rk_pvf_frame *frame, uint32_t lanes)
{
    /* What is read without ever being written has been there from the start. */
    for (uint32_t reg = 1; reg <= frame->survey->last_register; reg++)
        rk_pvf_write(frame, reg, lanes);
    frame->lanes &= ~lanes;
    if (frame->lanes)
        return;
    rk_pvf_frame **link = &frame->warp->frames;
    while (*link != frame)
        link = &(*link)->next;
    *link = frame->next;
    free(frame->mattering);
    free(frame);
}

void rk_pvf_read(rk_pvf_frame *frame, uint32_t reg, uint32_t lanes, uint32_t ace)
{
    if (!reg)
        return;
    rk_pvf_value *value = &frame->values[reg];
    rk_pvf_thread *threads = frame->warp->threads;
    const uint32_t bits = frame->survey->bits[reg];
    RK_EACH_LANE (lane, lanes & ~value->live) {
        value->last_read[lane] = threads[lane].now;
        threads[lane].live_bits += bits;
    }
    RK_EACH_LANE (lane, lanes & ace & ~value->ace) {
        value->last_ace_read[lane] = threads[lane].now;
        threads[lane].ace_bits += bits;
    }
    value->live |= lanes;
    value->ace |= lanes & ace;
}

static unsigned class_of_range(uint32_t length)
{
    const unsigned power = 31 - (unsigned)__builtin_clz(length | 1);
    return power < RK_PVF_RANGES ? power : RK_PVF_RANGES - 1;
}

uint32_t rk_pvf_write(rk_pvf_frame *frame, uint32_t reg, uint32_t lanes)
{
    rk_pvf_value *value = &frame->values[reg];
    rk_pvf_thread *threads = frame->warp->threads;
    double *by_range = frame->warp->findings->sums.exposure_by_range;
    const uint32_t bits = frame->survey->bits[reg];
    const uint32_t ace = value->ace & lanes;
    RK_EACH_LANE (lane, value->live & lanes)
        threads[lane].live_bits -= bits;
    RK_EACH_LANE (lane, ace) {
        const uint32_t now = threads[lane].now;
        threads[lane].ace_bits -= bits;
        by_range[class_of_range(now - value->last_read[lane])] +=
            (double)bits * (now - value->last_ace_read[lane]);
    }
    value->live &= ~lanes;
    value->ace &= ~lanes;
    return ace;
}

/* An instruction that ends a part of the course is shared among the parts that it overlaps. */
static void tick_across_parts(rk_pvf_thread *thread, double *by_part)
{
    for (uint32_t units = RK_PVF_COURSE; units > 0;) {
        const uint32_t taken = units < thread->room ? units : thread->room;
        by_part[RK_PVF_COURSE - 1 - thread->part] +=
            (double)thread->unbooked + ((double)thread->ace_bits * taken / RK_PVF_COURSE);
        thread->unbooked = 0;
        units -= taken;
        thread->room -= taken;
        if (thread->room == 0) {
            thread->part++;
            thread->room = thread->length;
        }
    }
}

void rk_pvf_tick(rk_pvf_warp *warp, uint32_t lanes)
{
    rk_pvf_findings *findings = warp->findings;
    uint32_t peak = findings->peak_bits;
    RK_EACH_LANE (lane, lanes) {
        rk_pvf_thread *thread = &warp->threads[lane];
        thread->now++;
        peak = thread->live_bits > peak ? thread->live_bits : peak;
        if (thread->room > RK_PVF_COURSE) {
            thread->room -= RK_PVF_COURSE;
            thread->unbooked += thread->ace_bits;
        } else {
            tick_across_parts(thread, findings->sums.exposure_by_part);
        }
    }
    findings->peak_bits = peak;
    findings->sums.instructions += __builtin_popcount(lanes);
}
