/* The driver reserves the addresses of device memory in the process, as inaccessible mappings of
 * 32 MiB or a multiple, and Linux joins those that touch. When a program makes its first
 * allocation, the mapping that holds it is therefore the driver's own memory, but for that
 * allocation's reservation and a few unused pages. */
#include "preload/inject/driver_memory.h"

#include "device/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RESERVATION (UINT64_C(32) << 20)
#define MOST_BYTES (UINT64_C(2) << 30) /* A larger part holds a pool's unused reservation. */

static uint64_t first_allocation, start, end;

/* A line begins "7ffdbe000000-7ffddc800000 ---p". */
static void take_if_around(const char *line, uint64_t address)
{
    char *rest = NULL;
    const uint64_t low = strtoull(line, &rest, 16);
    const uint64_t high = *rest == '-' ? strtoull(rest + 1, &rest, 16) : 0;
    if (low <= address && address < high && strncmp(rest, " ---p", strlen(" ---p")) == 0) {
        first_allocation = address;
        start = low;
        end = high;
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
    while (!first_allocation && getline(&line, &capacity, maps) > 0)
        take_if_around(line, address);
    free(line);
    (void)fclose(maps);
}

static rk_inject_range between(uint64_t low, uint64_t high)
{
    return (rk_inject_range){low, low < high && high - low <= MOST_BYTES ? high - low : 0};
}

void rk_driver_memory_find(rk_inject_range parts[2])
{
    rk_allocation allocation = {.space = RK_SPACE_UNKNOWN};
    const bool alive = rk_allocation_find(first_allocation, &allocation) == RK_OK &&
                       allocation.space == RK_SPACE_DEVICE;
    const uint64_t past = alive ? allocation.base + allocation.size : end;
    parts[0] = between(start, first_allocation);
    parts[1] = between((past + RESERVATION - 1) / RESERVATION * RESERVATION, end);
}
