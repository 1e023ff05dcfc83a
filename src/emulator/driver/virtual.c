/* Physical memory lies in one sparse file in the host's memory, and cuMemMap() maps a part of that.
 * So contents survive an unmapping, and two mappings of one handle are the same bytes. */
#include "emulator/driver/virtual.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    GRANULARITY = 2 << 20
};

static rk_emu_list reservations;
static int file = -1;
static uint64_t file_size;

const rk_emu_reservation *rk_emu_reservation_at(uint64_t address)
{
    for (size_t i = 0; i < reservations.count; i++) {
        const rk_emu_reservation *reservation = reservations.items[i];
        if (address - reservation->base < reservation->size)
            return reservation;
    }
    return NULL;
}

size_t rk_emu_reservation_count(void)
{
    return reservations.count;
}

/* Takes addresses with no memory behind them. Returns 0 if the system refuses. */
static uint64_t take_addresses(uint64_t address, size_t size, int flags)
{
    const void *taken = mmap(rk_emu_pointer(address), size, PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
    return taken == MAP_FAILED ? 0 : (uintptr_t)taken;
}

/* At `wanted` if that is free and aligned, else anywhere. */
static uint64_t take_aligned(uint64_t wanted, size_t size, size_t align)
{
    uint64_t taken = wanted && wanted % align == 0 ? take_addresses(wanted, size, 0) : 0;
    if (taken == wanted && taken)
        return taken;
    if (taken)
        munmap(rk_emu_pointer(taken), size);
    taken = size + align > size ? take_addresses(0, size + align, 0) : 0;
    if (!taken)
        return 0;
    const uint64_t base = rk_emu_round_up(taken, align);
    if (base > taken)
        munmap(rk_emu_pointer(taken), base - taken);
    munmap(rk_emu_pointer(base + size), taken + align - base);
    return base;
}

CUresult cuMemAddressReserve(CUdeviceptr *out, size_t size, size_t align, CUdeviceptr wanted,
                             unsigned long long flags)
{
    RK_EMU_ENTER(RK_EMU_ALLOCATES);
    const size_t page = (size_t)getpagesize();
    RK_EMU_REQUIRE(out && flags == 0 && (align & (align - 1)) == 0);
    RK_EMU_REQUIRE(size > 0 && size % page == 0 && wanted % page == 0);
    const uint64_t base = take_aligned(wanted, size, align > GRANULARITY ? align : GRANULARITY);
    if (!base)
        return RK_EMU_REFUSE(CUDA_ERROR_OUT_OF_MEMORY, "no room for %zu addresses", size);
    rk_emu_reservation *reservation = rk_emu_zalloc(1, sizeof *reservation);
    *reservation = (rk_emu_reservation){base, size};
    rk_emu_list_add(&reservations, reservation);
    *out = base;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr base, size_t size)
{
    RK_EMU_ENTER(RK_EMU_RELEASES);
    const rk_emu_reservation *reservation = rk_emu_reservation_at(base);
    RK_EMU_REQUIRE(reservation && reservation->base == base && reservation->size == size);
    RK_EMU_REQUIRE(rk_emu_addresses_are_free(base, size));
    munmap(rk_emu_pointer(base), size);
    rk_emu_list_remove(&reservations, reservation);
    free((void *)reservation);
    return rk_emu_released();
}

static CUresult find_location(const CUmemLocation *location, rk_emu_device **out)
{
    RK_EMU_REQUIRE(location && location->type != CU_MEM_LOCATION_TYPE_INVALID);
    if (location->type != CU_MEM_LOCATION_TYPE_DEVICE)
        rk_emu_stop("%s with a location on the host is not emulated", rk_emu_thread.call);
    return rk_emu_device_find(location->id, out);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    RK_EMU_ENTER(0);
    RK_EMU_REQUIRE(granularity && properties && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    rk_emu_device *device;
    RK_EMU_TRY(find_location(&properties->location, &device));
    *granularity = GRANULARITY;
    return CUDA_SUCCESS;
}

/* Maps the memory at `address`, or anywhere if that is 0. */
static void *map_physical(const rk_emu_physical *physical, uint64_t address)
{
    void *pages = mmap(rk_emu_pointer(address), physical->size, PROT_READ | PROT_WRITE,
                       MAP_SHARED | (address ? MAP_FIXED : 0), file, (off_t)physical->offset);
    if (pages == MAP_FAILED)
        rk_emu_stop("%s cannot map %zu MiB: %s", rk_emu_thread.call, physical->size >> 20,
                    strerror(errno));
    return pages;
}

/* Gives the memory a fresh, poisoned part of the file. */
static void back_physical(rk_emu_physical *physical)
{
    if (file < 0)
        file = memfd_create("rk-emulator", MFD_CLOEXEC);
    physical->offset = file_size;
    file_size += physical->size;
    if (file < 0 || ftruncate(file, (off_t)file_size) != 0)
        rk_emu_stop("cannot make a file for cuMemCreate: %s", strerror(errno));
    munmap(memset(map_physical(physical, 0), RK_EMU_POISON, physical->size), physical->size);
}

static void finish_physical(void *object)
{
    rk_emu_physical *physical = object;
    (void)fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)physical->offset,
                    (off_t)physical->size);
    physical->device->used_bytes -= physical->size;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *out, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    RK_EMU_ENTER(RK_EMU_ALLOCATES);
    RK_EMU_REQUIRE(out && properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    RK_EMU_REQUIRE(size > 0 && size % GRANULARITY == 0 && flags == 0);
    rk_emu_device *device;
    RK_EMU_TRY(find_location(&properties->location, &device));
    if (!rk_emu_memory_charge(device, size))
        return RK_EMU_REFUSE(CUDA_ERROR_OUT_OF_MEMORY, "no room for %zu bytes", size);

    rk_emu_physical *physical = rk_emu_object_create(sizeof *physical, finish_physical);
    physical->device = device;
    physical->properties = *properties;
    physical->id = rk_emu_unique_id();
    physical->size = size;
    physical->holds = 1;
    back_physical(physical);
    *out = (uintptr_t)rk_emu_handle_open(physical, RK_EMU_PHYSICAL);
    return CUDA_SUCCESS;
}

#define FIND_PHYSICAL(handle)                                                       \
    RK_EMU_FIND(rk_emu_physical, physical, rk_emu_pointer(handle), RK_EMU_PHYSICAL, \
                CUDA_ERROR_INVALID_VALUE);                                          \
    RK_EMU_REQUIRE(physical->holds > 0)

/* The handle's own reference is the last when nothing maps the memory. */
static void close_if_unused(rk_emu_physical *physical)
{
    if (!physical->holds && physical->object.references == 1)
        rk_emu_handle_close(physical);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    RK_EMU_ENTER(RK_EMU_RELEASES);
    FIND_PHYSICAL(handle);
    physical->holds--;
    close_if_unused(physical);
    return rk_emu_released();
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *out, void *address)
{
    RK_EMU_ENTER(0);
    const rk_emu_allocation *mapping = rk_emu_allocation_at((uintptr_t)address);
    RK_EMU_REQUIRE(out && mapping && mapping->physical);
    mapping->physical->holds++;
    *out = (uintptr_t)mapping->physical->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                CUmemGenericAllocationHandle handle)
{
    RK_EMU_ENTER(0);
    FIND_PHYSICAL(handle);
    RK_EMU_REQUIRE(properties);
    *properties = physical->properties;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr base, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    RK_EMU_ENTER(0);
    FIND_PHYSICAL(handle);
    RK_EMU_REQUIRE(flags == 0 && size > 0 && size % GRANULARITY == 0 && base % GRANULARITY == 0);
    if (offset || size != physical->size)
        return RK_EMU_REFUSE(CUDA_ERROR_NOT_SUPPORTED, "a handle is mapped only as a whole");
    const rk_emu_reservation *reservation = rk_emu_reservation_at(base);
    RK_EMU_REQUIRE(reservation && size <= reservation->base + reservation->size - base);
    rk_emu_allocation *mapping =
        rk_emu_allocation_register(RK_EMU_DEVICE_MEMORY, physical->device, base, size);
    if (!mapping)
        return RK_EMU_REFUSE(CUDA_ERROR_INVALID_VALUE, "0x%llx is already mapped", base);
    (void)map_physical(physical, base);
    mapping->physical = rk_emu_retain(physical);
    return CUDA_SUCCESS;
}

/* Checks that the range consists of whole mappings. */
static CUresult check_mappings(uint64_t base, size_t size)
{
    RK_EMU_REQUIRE(size > 0);
    while (size) {
        const rk_emu_allocation *mapping = rk_emu_allocation_at(base);
        RK_EMU_REQUIRE(mapping && mapping->physical);
        RK_EMU_REQUIRE(mapping->base == base && mapping->size <= size);
        base += mapping->size;
        size -= mapping->size;
    }
    return CUDA_SUCCESS;
}

/* CUDA does not promise to wait for work that uses the memory, so this does not. */
CUresult cuMemUnmap(CUdeviceptr base, size_t size)
{
    RK_EMU_ENTER(RK_EMU_RELEASES);
    RK_EMU_TRY(check_mappings(base, size));
    for (uint64_t at = base; at < base + size;) {
        rk_emu_allocation *mapping = rk_emu_allocation_at(at);
        rk_emu_physical *physical = mapping->physical;
        at += mapping->size;
        rk_emu_allocation_destroy(mapping);
        rk_emu_release(physical);
        close_if_unused(physical);
    }
    (void)take_addresses(base, size, MAP_FIXED);
    return rk_emu_released();
}

static void grant(rk_emu_allocation *mapping, const CUmemAccessDesc *access)
{
    mapping->access[access->location.id] = (uint8_t)access->flags;
    mapping->usable = false;
    for (size_t i = 0; i < RK_EMU_MAX_DEVICES; i++)
        mapping->usable = mapping->usable || mapping->access[i];
}

CUresult cuMemSetAccess(CUdeviceptr base, size_t size, const CUmemAccessDesc *accesses,
                        size_t count)
{
    RK_EMU_ENTER(0);
    RK_EMU_REQUIRE(accesses && count > 0);
    RK_EMU_TRY(check_mappings(base, size));
    for (size_t i = 0; i < count; i++) {
        rk_emu_device *device;
        RK_EMU_TRY(find_location(&accesses[i].location, &device));
        RK_EMU_REQUIRE(accesses[i].flags <= CU_MEM_ACCESS_FLAGS_PROT_READ ||
                       accesses[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    }
    for (uint64_t at = base; at < base + size; at += rk_emu_allocation_at(at)->size)
        for (size_t i = 0; i < count; i++)
            grant(rk_emu_allocation_at(at), &accesses[i]);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location,
                        CUdeviceptr address)
{
    RK_EMU_ENTER(0);
    rk_emu_device *device;
    RK_EMU_TRY(find_location(location, &device));
    const rk_emu_allocation *mapping = rk_emu_allocation_at(address);
    RK_EMU_REQUIRE(flags && mapping && (mapping->physical || mapping->pool));
    /* The real driver answers for a pool's memory too, and says that nobody has access. */
    *flags = mapping->physical ? rk_emu_allocation_access(mapping, device) : 0;
    return CUDA_SUCCESS;
}
