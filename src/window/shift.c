/* Launches decoys, and tries what they do on this GPU. */
#include "window/shift.h"

#include "base/clock.h"
#include "base/sms.h"
#include "device/driver.h"
#include "device/memory.h"
#include "device/stream.h"

#include <stdlib.h>

extern const unsigned long long rk_decoy_image[];

enum {
    OLDEST_ARCH = 90, /* that lets a launch start before the one ahead of it has ended */
    TRIALS = 3,
    PLAIN_LAUNCHES = 4,
    TIMED_LAUNCHES = 8,
    FEW = 8 /* One block in so many may be an exception. */
};

/* A short distance leaves some blocks where they were, since SMs are dealt to in groups. */
static rk_status launch_decoy(rk_shifter *shifter, uint32_t number, cudaStream_t stream)
{
    const unsigned quarter = 1 + (shifter->sms / 4);
    const rk_shape shape = {
        .grid = {quarter + (unsigned)(rk_random_next(&shifter->random) % (2 * quarter)), 1, 1},
        .block = {1, 1, 1}};
    return rk_launch_plain(shifter->decoy, &shape, (void *[]){(void *)&shifter->words, &number},
                           stream);
}

rk_status rk_shifter_launch(rk_shifter *shifter, const rk_entry *entry, const rk_shape *shape,
                            void **arguments, cudaStream_t stream)
{
    const uint32_t number = shifter->words->queued + 1;
    RK_TRY(launch_decoy(shifter, number, stream));
    const rk_status status = rk_launch_early(entry, shape, arguments, stream);
    shifter->words->queued = number;
    return status;
}

bool rk_shifter_has_missed(rk_shifter *shifter)
{
    if (!shifter->works || !shifter->words->late)
        return false;
    shifter->words->late = 0;
    return true;
}

static unsigned count_alike(const uint16_t *a, const uint16_t *b, unsigned count)
{
    unsigned alike = 0;
    for (unsigned i = 0; i < count; i++)
        alike += a[i] == b[i];
    return alike;
}

static rk_status launch_probe(rk_shifter *shifter, rk_pager *pager)
{
    const rk_shape shape = {.grid = {shifter->sms, 1, 1}, .block = {RK_PAGE_THREADS, 1, 1}};
    return rk_shifter_launch(shifter, pager->find_sms, &shape, (void *[]){(void *)&pager->jobs},
                             pager->stream);
}

/* The quickest of a few launches is free of hiccups, and about a fifth quicker than the usual. */
static rk_status time_launches(rk_shifter *shifter, rk_pager *pager)
{
    int64_t least = INT64_MAX;
    for (unsigned i = 0; i < TIMED_LAUNCHES; i++) {
        const int64_t began = rk_nanoseconds_now();
        RK_TRY(launch_probe(shifter, pager));
        const int64_t took = rk_nanoseconds_now() - began;
        least = took < least ? took : least;
    }
    shifter->launch_ns = least + (least / 4);
    return rk_stream_wait(pager->stream);
}

/* If plain launches do not keep to their SMs, there is no telling where a first run has been. */
static rk_status try_once(rk_shifter *shifter, rk_pager *pager)
{
    const unsigned blocks = shifter->sms;
    uint16_t usual[RK_SMS];
    uint16_t sms[RK_SMS];
    RK_TRY(rk_pager_find_sms(pager, pager->stream, blocks, usual));
    for (unsigned i = 1; i < PLAIN_LAUNCHES; i++) {
        RK_TRY(rk_pager_find_sms(pager, pager->stream, blocks, sms));
        if (count_alike(usual, sms, blocks) < blocks - (blocks / FEW))
            return RK_OK;
    }
    RK_TRY(launch_probe(shifter, pager));
    RK_TRY(rk_stream_wait(pager->stream));
    memcpy(sms, pager->jobs, blocks * sizeof *sms);
    shifter->works = !shifter->words->late && sms[0] != usual[0] &&
                     count_alike(usual, sms, blocks) <= blocks / FEW;
    return RK_OK;
}

static rk_status load_and_try(rk_shifter *shifter, rk_pager *pager)
{
    uint64_t words = 0;
    RK_TRY(rk_pinned_alloc(sizeof *shifter->words, &words));
    shifter->words = memset((void *)(uintptr_t)words, 0, sizeof *shifter->words);
    CUkernel kernel = NULL;
    RK_TRY(RK_CU(LibraryLoadData, &shifter->library, rk_decoy_image, NULL, NULL, 0, NULL, NULL, 0));
    RK_TRY(RK_CU(LibraryGetKernel, &kernel, shifter->library, "rk_decoy"));
    RK_TRY(rk_entry_create_counted(kernel, 2, &shifter->decoy));
    for (unsigned trial = 0; trial < TRIALS && !shifter->works && !shifter->words->late; trial++)
        RK_TRY(try_once(shifter, pager));
    return shifter->works ? time_launches(shifter, pager) : RK_OK;
}

void rk_shifter_open(rk_shifter *shifter, rk_pager *pager, uint64_t seed)
{
    *shifter = (rk_shifter){.sms = pager->device->sms[RK_LANE_MAIN], .random = seed};
    if (pager->device->arch >= OLDEST_ARCH && shifter->sms >= FEW && shifter->sms <= RK_SMS)
        shifter->works = load_and_try(shifter, pager) == RK_OK && shifter->works;
}

void rk_shifter_close(rk_shifter *shifter)
{
    rk_pinned_free((uintptr_t)shifter->words);
    free(shifter->decoy);
    if (shifter->library)
        (void)rk_driver.LibraryUnload(shifter->library);
    *shifter = (rk_shifter){0};
}
