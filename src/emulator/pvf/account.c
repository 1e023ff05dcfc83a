/* Keeps each kernel's record, and picks the launches that are traced.
 *
 * A kernel's launches are all traced until that has cost a fixed amount, and then ever more rarely.
 * A launch that is not traced is taken to be like the last one that was, in proportion to its
 * instructions. So are the blocks of a launch. */
#include "emulator/pvf/account.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "emulator/pvf/slice.h"
#include "emulator/support.h"

#define FREE_EVENTS (UINT64_C(1) << 19)
#define GAP_DIVISOR 2 /* After those, the gap after launch n is n / 2. */

typedef struct {
    rk_pvf_record *record; /* Mapped from its file; the symbol follows it. */
    uint64_t started, next_traced;
    uint64_t events;
    rk_pvf_sums last;
} account;

typedef struct {
    rk_pvf_log log; /* First, so that the grid's tracer is this launch. */
    account *account;
} launch;

static rk_pvf_record *create_record(const char *directory, const char *symbol)
{
    char path[PATH_MAX];
    const size_t size = sizeof(rk_pvf_record) + strlen(symbol) + 1;
    snprintf(path, sizeof path, "%s/XXXXXX", directory);
    const int descriptor = mkostemp(path, O_CLOEXEC);
    rk_pvf_record *record = MAP_FAILED;
    /* On a full disk, a write to a hole would kill the program. */
    if (descriptor >= 0 && (errno = posix_fallocate(descriptor, 0, (off_t)size)) == 0)
        record = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (record == MAP_FAILED)
        rk_emu_stop("cannot keep the profile in %s: %s", directory, strerror(errno));
    close(descriptor);
    memcpy(record + 1, symbol, size - sizeof *record);
    record->version = RK_PVF_RECORD_VERSION;
    return record;
}

static account *account_for(const char *directory, const char *symbol)
{
    static rk_emu_list accounts;
    for (size_t i = 0; i < accounts.count; i++) {
        account *known = accounts.items[i];
        if (strcmp((const char *)(known->record + 1), symbol) == 0)
            return known;
    }
    account *fresh = rk_emu_zalloc(1, sizeof *fresh);
    fresh->record = create_record(directory, symbol);
    rk_emu_list_add(&accounts, fresh);
    return fresh;
}

static void finish(const rk_exec_grid *grid)
{
    launch *ended = (launch *)grid->tracer;
    account *kernel = ended->account;
    rk_pvf_record figures = {.launches = 1,
                             .blocks = grid->cluster_count * grid->cluster_blocks,
                             .instructions = grid->instructions};
    if (ended->log.event_count > 0) {
        rk_pvf_findings found = rk_pvf_slice(&ended->log);
        /* The survey of the code costs about as much as an event for each step. */
        kernel->events += ended->log.event_count + grid->entry->step_count;
        kernel->last = found.sums;
        figures.peak_bits = found.peak_bits;
        figures.traced_launches = 1;
        figures.traced_instructions = (uint64_t)found.sums.instructions;
        figures.traced_blocks = (uint64_t)ended->log.kept * grid->cluster_blocks;
        figures.cut_blocks = ended->log.cut ? grid->cluster_blocks : 0;
    }
    if (kernel->last.instructions > 0)
        rk_pvf_sums_add(&figures.sums, &kernel->last,
                        (double)grid->instructions / kernel->last.instructions);
    rk_pvf_record_add(kernel->record, &figures);
}

static void destroy(rk_exec_tracer *tracer)
{
    rk_pvf_log_free((rk_pvf_log *)tracer);
    free(tracer);
}

void rk_pvf_watch(rk_exec_grid *grid)
{
    static bool asked;
    static const char *directory;
    if (!asked) {
        const char *value = getenv(RK_PVF_VARIABLE);
        directory = value && *value ? rk_emu_copy_text(value, strlen(value)) : NULL;
        asked = true;
    }
    if (!directory)
        return;

    launch *started = rk_emu_zalloc(1, sizeof *started);
    account *kernel = started->account = account_for(directory, grid->kernel->info.name);
    const uint64_t number = kernel->started++;
    const bool traced = kernel->events < FREE_EVENTS || number >= kernel->next_traced;
    if (traced)
        kernel->next_traced = number + 1 + (number / GAP_DIVISOR);
    rk_pvf_log_open(&started->log, number);
    started->log.closed = !traced;
    started->log.tracer.finish = finish;
    started->log.tracer.destroy = destroy;
    rk_exec_grid_trace(grid, &started->log.tracer);
}
