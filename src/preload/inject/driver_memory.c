/* The driver reserves the addresses of device memory in the process, as inaccessible mappings of
 * 32 MiB or a multiple, and Linux joins those that touch. When a program makes its first
 * allocation, the mapping that holds it is therefore the driver's own memory, but for that
 * allocation's reservation and a few unused pages. The driver's pinned memory appears as shared
 * mappings of devices. */
#include "preload/inject/driver_memory.h"

#include "base/text.h"
#include "device/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PAGE (UINT64_C(2) << 20)
#define RESERVATION (UINT64_C(32) << 20)
#define MOST_BYTES (UINT64_C(2) << 30) /* A larger part holds a pool's unused reservation. */

enum {
    MOST_PINNED = RK_DRIVER_MEMORY_PARTS - 2
};

static uint64_t first_allocation, start, end;
static rk_inject_range pinned[MOST_PINNED];
static size_t pinned_count;

/* A line begins "7ffdbe000000-7ffddc800000 ---p", and may end with a path. */
static void read_mapping(const char *line, uint64_t address)
{
    char *rest = NULL;
    const uint64_t low = strtoull(line, &rest, 16);
    const uint64_t high = *rest == '-' ? strtoull(rest + 1, &rest, 16) : 0;
    if (low <= address && address < high && rk_starts_with(rest, " ---p")) {
        first_allocation = address;
        start = low;
        end = high;
    } else if (rk_starts_with(rest, " rw-s") && pinned_count < MOST_PINNED && low % PAGE == 0 &&
               (strstr(rest, " /dev/nvidiactl") || strstr(rest, " /dev/zero"))) {
        pinned[pinned_count++] = (rk_inject_range){low, high - low};
    }
}

void rk_driver_memory_note(uint64_t address)
{
    static bool looked;
    FILE *maps = looked ? NULL : fopen("/proc/self/maps", "re");
    looked = true;
    if (!maps)
        return;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, maps) > 0)
        read_mapping(line, address);
    free(line);
    (void)fclose(maps);
}

static rk_inject_range between(uint64_t low, uint64_t high)
{
    return (rk_inject_range){low, low < high && high - low <= MOST_BYTES ? high - low : 0};
}

void rk_driver_memory_find(rk_inject_range parts[RK_DRIVER_MEMORY_PARTS])
{
    rk_allocation allocation = {.space = RK_SPACE_UNKNOWN};
    const bool alive = rk_allocation_find(first_allocation, &allocation) == RK_OK &&
                       allocation.space == RK_SPACE_DEVICE;
    const uint64_t past = alive ? allocation.base + allocation.size : end;
    parts[0] = between(start, first_allocation);
    parts[1] = between((past + RESERVATION - 1) / RESERVATION * RESERVATION, end);
    memcpy(parts + 2, pinned, sizeof pinned);
}
