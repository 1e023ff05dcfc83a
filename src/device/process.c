/* Reads the process's threads and its memory from /proc.
 *
 * Whoever uses an allocation has its address, and so has the driver. So allocations are found as a
 * conservative garbage collector finds them, by asking about each word that looks like one. */
#include "device/process.h"

#include "base/hash.h"
#include "base/own_thread.h"
#include "base/vector.h"
#include "device/driver.h"
#include "device/stream.h"
#include "ptx/extents.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define THREADS "/proc/self/task/"

enum {
    DRAIN_NAPS = 10000,
    NAP_NS = 50000,
    ALLOCATION_ALIGNMENT = 256,
    ALLOCATION_GRAIN = 512, /* The next allocation begins at a multiple of this. */
    MOST_DEVICES = 64,      /* Further ones share a place, and may search more often. */
    CHUNK_WORDS = 8192,
    SMALLEST_PAGE = 4096,
    PRESENT_OR_SWAPPED_SHIFT = 62, /* in an entry of /proc/self/pagemap */
    ASKED = 4096,                  /* words that are remembered, so as not to ask twice */
    /* Larger mappings are arrays of data, or address space that is only reserved. */
    LARGEST_MAPPING = 1 << 30,
    LARGEST_MANAGED = 1 << 30, /* Reading managed memory moves it to the device. */
};

/* The driver gives its threads names that start with "cuda", and the others have the program's. The
 * library's own threads count with the driver's. */
static bool is_drivers(const char *path)
{
    char name[sizeof RK_OWN_THREAD_NAME] = "";
    FILE *file = fopen(path, "re");
    const bool named =
        file && fgets(name, sizeof name, file) &&
        (strncmp(name, "cuda", strlen("cuda")) == 0 || strcmp(name, RK_OWN_THREAD_NAME) == 0);
    if (file)
        (void)fclose(file);
    return named;
}

/* The threads that are not known to be the driver's, leaving out the one with this id. */
static size_t count_own_threads(long but)
{
    glob_t threads;
    if (glob(THREADS "*/comm", GLOB_NOSORT, NULL, &threads) != 0)
        return SIZE_MAX;
    size_t own = 0;
    for (char **path = threads.gl_pathv; *path; path++)
        own += !is_drivers(*path) && strtol(*path + strlen(THREADS), NULL, 10) != but;
    globfree(&threads);
    return own;
}

static _Atomic long callback_thread;

static void note_callback_thread(void *unused)
{
    (void)unused;
    callback_thread = gettid();
}

/* The thread on which the driver runs host functions has no name, so it is asked for its id. */
static bool has_one_own_thread(cudaStream_t idle)
{
    if (is_drivers("/proc/thread-self/comm"))
        return false;
    const size_t own = count_own_threads(0);
    return own == 1 || (own == 2 && rk_stream_call(idle, note_callback_thread, NULL) == RK_OK &&
                        rk_stream_wait(idle) == RK_OK && callback_thread != gettid() &&
                        count_own_threads(callback_thread) == 1);
}

/* A hash of the ids of all threads, or 0. */
static uint64_t hash_threads(void)
{
    glob_t threads;
    if (glob(THREADS "*", GLOB_NOSORT, NULL, &threads) != 0)
        return 0;
    uint64_t hash = 0;
    for (char **path = threads.gl_pathv; *path; path++)
        hash += rk_mix(strtoull(*path + strlen(THREADS), NULL, 10));
    globfree(&threads);
    return hash;
}

/* Finding out takes longer than most launches, and a yes holds until a thread begins or ends. */
bool rk_process_is_alone(cudaStream_t idle)
{
    static _Thread_local uint64_t alone_among;
    const uint64_t threads = hash_threads();
    if (threads && threads == alone_among)
        return true;
    const bool alone = has_one_own_thread(idle);
    alone_among = alone ? threads : 0;
    return alone;
}

static rk_status wait_briefly(cudaEvent_t event)
{
    for (unsigned naps = 0; naps < DRAIN_NAPS; naps++) {
        if (rk_event_done(event))
            return RK_OK;
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
    return RK_PENDING;
}

bool rk_process_may_drain(void)
{
    return !rk_stream_legacy_forbidden();
}

rk_status rk_process_drain(void)
{
    if (!rk_process_may_drain())
        return RK_PENDING;
    CUcontext context = NULL;
    cudaEvent_t event = NULL;
    RK_TRY(RK_CU(CtxGetCurrent, &context));
    RK_TRY(rk_event_create(&event));
    rk_status status = RK_CU(CtxRecordEvent, context, event);
    if (status == RK_OK)
        status = wait_briefly(event);
    rk_event_destroy(event);
    return status;
}

/* Addresses in the allocations that the latest search found, in order, and each device's free
 * memory when it was last asked. */
static RK_VECTOR(uint64_t) addresses;
static size_t free_before[MOST_DEVICES];

typedef struct scan {
    int memory, page_map;
    bool skips; /* The page map knows that this struct has been written, and so can be believed. */
    uint64_t asked[ASKED], chunk[CHUNK_WORDS];
} scan;

/* Memory from cuMemMap() has no rights at first. The answer says nothing of a pool's memory. */
static bool lacks_rights(const rk_allocation *found)
{
    const CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = found->ordinal};
    unsigned long long rights = 0;
    return rk_driver.MemGetAccess(&rights, &location, found->base) == CUDA_SUCCESS &&
           rights != CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
}

static bool is_writable(const rk_device *device, const rk_allocation *found)
{
    if (found->space == RK_SPACE_MANAGED)
        return found->size <= LARGEST_MANAGED;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_MAPPED,
                                   CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE};
    CUcontext owner = NULL;
    unsigned mapped = 0;
    CUmemoryPool pool = NULL;
    /* A pool's memory has no owner, and need not exist until its stream has got to it. */
    return found->space == RK_SPACE_DEVICE && found->ordinal == device->ordinal &&
           rk_driver.PointerGetAttributes(3, names,
                                          (void *[]){(void *)&owner, &mapped, (void *)&pool},
                                          found->base) == CUDA_SUCCESS &&
           (owner ? owner == device->contexts[RK_LANE_MAIN]
                  : mapped && (pool || !lacks_rights(found)));
}

static rk_status ask(scan *s, uint64_t word)
{
    uint64_t *asked = &s->asked[word / ALLOCATION_ALIGNMENT % (ASKED - 1)];
    if (word % ALLOCATION_ALIGNMENT || !rk_may_be_address(word) || *asked == word)
        return RK_OK;
    *asked = word;
    rk_allocation found;
    RK_TRY(rk_allocation_find(word, &found));
    return RK_VECTOR_APPEND(&addresses, &word, found.space >= RK_SPACE_DEVICE);
}

/* Whether any page of a chunk is in memory or swapped out. A page that is neither has never been
 * written, and most of a large mapping is so. */
static bool may_be_written(const scan *s, uint64_t at, size_t size)
{
    const uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t entries[sizeof s->chunk / SMALLEST_PAGE];
    const size_t count = (size + page - 1) / page;
    if (pread(s->page_map, entries, count * sizeof *entries,
              (off_t)(at / page * sizeof *entries)) != (ssize_t)(count * sizeof *entries))
        return true;
    uint64_t all = 0;
    for (size_t i = 0; i < count; i++)
        all |= entries[i];
    return all >> PRESENT_OR_SWAPPED_SHIFT;
}

/* The file gives an error where reading the memory itself would give a signal. */
static rk_status scan_mapping(scan *s, uint64_t begin, uint64_t end)
{
    for (uint64_t at = begin; at < end; at += sizeof s->chunk) {
        const size_t wanted = end - at < sizeof s->chunk ? end - at : sizeof s->chunk;
        const ssize_t size = !s->skips || may_be_written(s, at, wanted)
                                 ? pread(s->memory, s->chunk, wanted, (off_t)at)
                                 : 0;
        for (ssize_t i = 0; i < size / (ssize_t)sizeof *s->chunk; i++) {
            if (s->chunk[i])
                RK_TRY(ask(s, s->chunk[i]));
        }
    }
    return RK_OK;
}

/* A line reads "begin-end rw-p ...". Memory that is shared is the driver's, or a file's. */
static rk_status scan_mappings(scan *s, FILE *maps)
{
    char *line = NULL;
    size_t size = 0;
    rk_status status = RK_OK;
    while (status == RK_OK && getline(&line, &size, maps) > 0) {
        char *rest = NULL;
        const uint64_t begin = strtoull(line, &rest, 16);
        const uint64_t end = strtoull(rest + 1, &rest, 16);
        if (strncmp(rest, " rw-p", strlen(" rw-p")) == 0 && end - begin <= LARGEST_MAPPING)
            status = scan_mapping(s, begin, end);
    }
    free(line);
    return status;
}

static rk_status search(void)
{
    addresses.count = 0;
    scan *s = calloc(1, sizeof *s);
    if (!s)
        return rk_fail(RK_ERR_NOMEM, "no memory for an audit");
    s->memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    s->page_map = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    s->skips = may_be_written(s, (uintptr_t)s, 1);
    FILE *maps = s->memory < 0 ? NULL : fopen("/proc/self/maps", "re");
    const rk_status status = maps ? scan_mappings(s, maps) : RK_OK;
    if (maps)
        (void)fclose(maps);
    if (s->memory >= 0)
        close(s->memory);
    if (s->page_map >= 0)
        close(s->page_map);
    free(s);
    return status;
}

static int compare_addresses(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left;
    const uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static rk_status search_if_due(const rk_device *device, bool asked)
{
    size_t *earlier = &free_before[device->ordinal % MOST_DEVICES];
    size_t free_now = 0;
    size_t total = 0;
    RK_TRY(RK_CU(MemGetInfo, &free_now, &total));
    if (asked || !*earlier || free_now < *earlier) {
        *earlier = 0;
        RK_TRY(search());
        if (addresses.count)
            qsort(addresses.items, addresses.count, sizeof *addresses.items, compare_addresses);
    }
    *earlier = free_now;
    return RK_OK;
}

/* A small allocation is cut from a block that the driver has already, and takes no free memory. It
 * then follows an earlier one. */
rk_status rk_process_allocations(const rk_device *device, bool searches,
                                 rk_status (*visit)(void *user, const rk_allocation *allocation),
                                 void *user)
{
    RK_TRY(search_if_due(device, searches));
    uint64_t passed = 0;
    for (size_t i = 0; i < addresses.count; i++) {
        rk_allocation found;
        for (uint64_t at = addresses.items[i];
             at >= passed && rk_allocation_find_mapped(at, &found) == RK_OK &&
             at - found.base < found.size;
             at = rk_round_up(passed, ALLOCATION_GRAIN)) {
            passed = found.base + found.size;
            if (is_writable(device, &found))
                RK_TRY(visit(user, &found));
        }
    }
    return RK_OK;
}
