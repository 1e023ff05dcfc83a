/* Memory is judged more strictly than on a GPU, and errors stick as they do there. */
#include "fixture.h"

TestSuite(memory, .timeout = TEST_SECONDS, .init = cr_redirect_stderr);

static CUresult store_and_wait(CUdeviceptr address)
{
    launch("store", NULL, ARGS(&address, INT(1)));
    return cuCtxSynchronize();
}

static void allocate_pair(CUdeviceptr *first, CUdeviceptr *second)
{
    OK(cuMemAlloc(first, 512));
    OK(cuMemAlloc(second, 512));
}

Test(memory, fresh_memory_is_poisoned)
{
    set("RK_EMULATE_PACKED", "1");
    start();
    CUdeviceptr used = new_int(0), again, pooled;
    OK(cuMemFree(used));
    OK(cuMemAlloc(&again, 4));
    OK(cuMemAllocAsync(&pooled, 4, NULL));
    cr_assert_eq(again, used);
    cr_assert_eq(read_int(again), POISON);
    cr_assert_eq(read_int(pooled), POISON);
}

Test(memory, an_overrun_is_an_error_that_sticks_through_a_reset)
{
    start();
    CUdeviceptr first, second;
    allocate_pair(&first, &second);
    OK(store_and_wait(first + 508));
    FAILS(CUDA_ERROR_ILLEGAL_ADDRESS, store_and_wait(first + 512));
    FAILS(CUDA_ERROR_ILLEGAL_ADDRESS, cuMemAlloc(&second, 4));
    FAILS(CUDA_ERROR_ILLEGAL_ADDRESS, cuMemFree(0));
    FAILS(CUDA_ERROR_ILLEGAL_ADDRESS, try_launch("count", NULL, NULL));
    OK(cuDevicePrimaryCtxReset(0));
    FAILS(CUDA_ERROR_ILLEGAL_ADDRESS, cuDevicePrimaryCtxRetain(&context, 0));
    assert_said("kernel store");
}

Test(memory, packed_allocations_touch_so_an_overrun_hits_the_neighbour)
{
    set("RK_EMULATE_PACKED", "1");
    start();
    CUdeviceptr first, second;
    allocate_pair(&first, &second);
    cr_assert_eq(second, first + 512);
    OK(store_and_wait(first + 512));
    cr_assert_eq(read_int(second), 1);
}

Test(memory, use_after_free_is_an_error_even_after_more_allocations)
{
    start();
    CUdeviceptr stale = new_int(0);
    OK(store_and_wait(stale));
    OK(cuMemFree(stale));
    new_int(0);
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemFree(stale));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpy((uintptr_t)INT(0), stale, 4));
    FAILS(CUDA_ERROR_ILLEGAL_ADDRESS, store_and_wait(stale));
}

Test(memory, a_misaligned_access_is_its_own_error)
{
    start();
    CUdeviceptr first, second;
    allocate_pair(&first, &second);
    FAILS(CUDA_ERROR_MISALIGNED_ADDRESS, store_and_wait(first + 2));
}

Test(memory, kernels_reach_host_memory_only_while_it_is_registered)
{
    start();
    static int host[4];
    OK(cuMemHostRegister(host, sizeof host, CU_MEMHOSTREGISTER_DEVICEMAP));
    FAILS(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, cuMemHostRegister(host + 1, 4, 0));
    CUdeviceptr address;
    OK(cuMemHostGetDevicePointer(&address, host + 1, 0));
    OK(store_and_wait(address));
    cr_assert_eq(host[1], 1);
    OK(cuMemHostUnregister(host));
    FAILS(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, cuMemHostUnregister(host));
    FAILS(CUDA_ERROR_ILLEGAL_ADDRESS, store_and_wait(address));
}

static CUresult use_on_other_stream(bool after_allocation, bool before_free)
{
    CUstream owner = new_stream(), user = new_stream();
    CUdeviceptr address;
    OK(cuMemAllocAsync(&address, 4, owner));
    if (after_allocation)
        order(owner, user);
    OK(cuMemsetD8Async(address, 0, 4, user));
    if (before_free)
        order(user, owner);
    OK(cuMemFreeAsync(address, owner));
    return cuCtxSynchronize();
}

Test(memory, pool_memory_cannot_be_used_before_its_stream_allocates_it)
{
    start();
    OK(use_on_other_stream(true, true));
    FAILS(CUDA_ERROR_ILLEGAL_ADDRESS, use_on_other_stream(false, true));
    assert_said("were not allocated");
}

Test(memory, pool_memory_cannot_be_used_after_its_stream_frees_it)
{
    start();
    FAILS(CUDA_ERROR_ILLEGAL_ADDRESS, use_on_other_stream(true, false));
}

static cuuint64_t pool_bytes(CUmemoryPool pool, CUmemPool_attribute attribute)
{
    cuuint64_t bytes = 0;
    OK(cuMemPoolGetAttribute(pool, attribute, &bytes));
    return bytes;
}

Test(memory, a_pool_keeps_memory_up_to_its_threshold_and_outlives_its_handle)
{
    start();
    rk_emulator_live before = emulator->live();
    CUmemoryPool pool;
    OK(cuMemPoolCreate(&pool, &(CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}}));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){4 << 20}));
    CUdeviceptr address;
    OK(cuMemAllocFromPoolAsync(&address, 10 << 20, pool, NULL));
    cr_assert_eq(pool_bytes(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 10 << 20);
    OK(cuMemFreeAsync(address, NULL));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemFreeAsync(address, NULL));
    OK(cuCtxSynchronize());
    cr_assert_eq(pool_bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 4 << 20);
    OK(cuMemPoolTrimTo(pool, 0));
    cr_assert_eq(pool_bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 0);
    cr_assert_eq(pool_bytes(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH), 10 << 20);

    OK(cuMemAllocFromPoolAsync(&address, 4, pool, NULL));
    OK(cuMemPoolDestroy(pool));
    OK(store_and_wait(address));
    OK(cuMemFree(address));
    rk_emulator_live after = emulator->live();
    cr_assert_arr_eq(&before, &after, sizeof before);
}

Test(memory, a_full_device_refuses_until_something_is_freed)
{
    set("RK_EMULATE_MEMORY", "8M");
    start();
    CUdeviceptr first, second;
    size_t free_before, free_after, total;
    OK(cuMemGetInfo(&free_before, &total));
    OK(cuMemAlloc(&first, 5 << 20));
    OK(cuMemGetInfo(&free_after, &total));
    cr_assert(total == 8 << 20 && free_before - free_after == 5 << 20);
    FAILS(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc(&second, 5 << 20));
    FAILS(CUDA_ERROR_OUT_OF_MEMORY, cuMemAllocAsync(&second, 5 << 20, NULL));
    FAILS(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc(&second, SIZE_MAX));
    OK(cuMemFree(first));
    /* Far more than the addresses that there are, with no wait in between. */
    for (int i = 0; i < 300; i++) {
        OK(cuMemAllocAsync(&second, 5 << 20, NULL));
        OK(cuMemFreeAsync(second, NULL));
    }
    OK(cuCtxSynchronize());
}

Test(memory, a_copy_or_fill_past_the_end_is_refused_and_does_not_stick)
{
    start();
    CUdeviceptr address = new_int(3);
    int host[2] = {0};
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpyHtoD(address, host, 5));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpyDtoH(host, address + 1, 4));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemsetD8(address, 0, SIZE_MAX));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpyHtoD((uintptr_t)host, host + 1, 4));
    cr_assert_eq(read_int(address), 3);
}

Test(memory, an_async_copy_reads_pageable_memory_at_once_and_pinned_memory_later)
{
    start();
    CUdeviceptr from_pageable = new_int(0), from_pinned = new_int(0);
    int pageable = 1, *pinned = new_pinned_int(1);
    CUstream stream = new_stream();
    OK(cuMemcpyHtoDAsync(from_pageable, &pageable, 4, stream));
    OK(cuMemcpyHtoDAsync(from_pinned, pinned, 4, stream));
    pageable = *pinned = 2;
    cr_assert_eq(read_int(from_pageable), 1);
    cr_assert_eq(read_int(from_pinned), 2);

    OK(cuMemcpyDtoHAsync(&pageable, from_pageable, 4, stream));
    OK(cuMemcpyDtoHAsync(pinned, from_pageable, 4, stream));
    cr_assert(pageable == 1 && *pinned == 2);
}

Test(memory, a_pointer_tells_its_allocation)
{
    start();
    CUdeviceptr base, start_address;
    OK(cuMemAllocManaged(&base, 100, CU_MEM_ATTACH_GLOBAL));
    unsigned type, managed;
    size_t size;
    int ordinal;
    CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    void *answers[] = {&type, &managed, &start_address, &size, &ordinal};
    OK(cuPointerGetAttributes(5, asked, answers, base + 99));
    cr_assert(type == CU_MEMORYTYPE_DEVICE && managed && start_address == base && size == 100 &&
              ordinal == 0);
    OK(cuPointerGetAttributes(5, asked, answers, (uintptr_t)new_pinned_int(0)));
    cr_assert(type == CU_MEMORYTYPE_HOST && !managed && size == 4);
    OK(cuPointerGetAttributes(5, asked, answers, base + 100));
    cr_assert(type == 0 && size == 0 && ordinal < 0);
    FAILS(CUDA_ERROR_NOT_FOUND, cuMemGetAddressRange(&start_address, &size, base + 100));
}

Test(memory, another_devices_memory_needs_peer_access_and_a_fault_stays_on_its_device)
{
    set("RK_EMULATE_DEVICES", "2");
    start();
    CUdeviceptr on_first = new_int(0);
    CUcontext second;
    OK(cuDevicePrimaryCtxRetain(&second, 1));
    OK(cuCtxPushCurrent(second));
    OK(cuCtxEnablePeerAccess(context, 0));
    OK(store_and_wait(on_first));
    OK(cuCtxDisablePeerAccess(context));
    FAILS(CUDA_ERROR_ILLEGAL_ADDRESS, store_and_wait(on_first));
    OK(cuCtxPopCurrent(NULL));
    cr_assert_eq(read_int(on_first), 1);
}

Test(memory, a_reset_frees_the_contexts_objects_and_gives_it_a_new_id)
{
    start();
    unsigned long long before, after;
    CUdeviceptr counter;
    OK(cuCtxGetId(NULL, &before));
    OK(cuLibraryGetGlobal(&counter, NULL, library, "counter"));
    launch("count", NULL, NULL);
    cr_assert_eq(read_int(counter), 8);
    CUstream stream = new_stream();
    new_event();
    new_int(0);
    new_pinned_int(0);

    OK(cuDevicePrimaryCtxReset(0));
    rk_emulator_live live = emulator->live(), only_library = {.libraries = 1};
    cr_assert_arr_eq(&live, &only_library, sizeof live);
    FAILS(CUDA_ERROR_CONTEXT_IS_DESTROYED, cuCtxGetId(NULL, &after));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxGetId(NULL, &after));
    cr_assert_neq(after, before);
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuStreamSynchronize(stream));
    launch("count", NULL, NULL);
    OK(cuLibraryGetGlobal(&counter, NULL, library, "counter"));
    cr_assert_eq(read_int(counter), 8);
}
