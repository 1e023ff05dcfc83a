/* The list of contexts that the library has met, and what it sets up in each. */
#include "device/device.h"

#include "device/driver.h"
#include "device/survey.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    COARSE_CLUSTER = 8,
    FINE_CLUSTER = 2,
    LEAST_FINE_SMS = 4, /* in any partition of a fine split, the third run's too */
};

extern const unsigned long long rk_kernels_image[];

static const char *const builtin_names[RK_BUILTINS] = {
    [RK_BUILTIN_MOVE] = "rk_move",
    [RK_BUILTIN_EXCHANGE] = "rk_exchange",
    [RK_BUILTIN_COMPARE] = "rk_compare_two",
    [RK_BUILTIN_VOTE] = "rk_vote",
    [RK_BUILTIN_COMPARE_TOLERANT] = "rk_compare_tolerant",
    [RK_BUILTIN_VOTE_TOLERANT] = "rk_vote_tolerant",
    [RK_BUILTIN_REPAIR] = "rk_repair",
    [RK_BUILTIN_SEAL] = "rk_seal",
    [RK_BUILTIN_CHECKSUM] = "rk_checksum",
    [RK_BUILTIN_GATE_DEVICE] = "rk_gate_device",
    [RK_BUILTIN_GATE_HOST] = "rk_gate_host",
    [RK_BUILTIN_NARROW] = "rk_narrow",
    [RK_BUILTIN_COMPARE_REDUCED] = "rk_compare_reduced",
    [RK_BUILTIN_MEASURE_LOSS] = "rk_measure_loss",
    [RK_BUILTIN_SIGNATURE_CLEAR] = "rk_signature_clear",
    [RK_BUILTIN_SIGNATURE_WATCH] = "rk_signature_watch",
    [RK_BUILTIN_SIGNATURE_CLOSE] = "rk_signature_close",
    [RK_BUILTIN_SHADOW_OPEN] = "rk_shadow_open",
    [RK_BUILTIN_SHADOW_MOVE] = "rk_shadow_move",
    [RK_BUILTIN_SHADOW_WEIGH] = "rk_shadow_weigh",
    [RK_BUILTIN_SHADOW_CHARGE] = "rk_shadow_charge",
    [RK_BUILTIN_SHADOW_CLOSE] = "rk_shadow_close",
    [RK_BUILTIN_SURVEY] = "rk_survey",
};

/* Grows at the head only, so it is read without the lock. */
static _Atomic(rk_device *) devices;
static pthread_mutex_t devices_lock = PTHREAD_MUTEX_INITIALIZER;

/* The device's primary context, or NULL if there is none now. */
static CUresult find_primary(int ordinal, CUcontext *context, unsigned long long *id)
{
    unsigned flags = 0;
    int active = 0;
    *context = NULL;
    CUresult result = rk_driver.DevicePrimaryCtxGetState(ordinal, &flags, &active);
    if (result != CUDA_SUCCESS || !active)
        return result;
    result = rk_driver.DevicePrimaryCtxRetain(context, ordinal);
    if (result != CUDA_SUCCESS)
        return result;
    result = rk_driver.CtxGetId(*context, id);
    (void)rk_driver.DevicePrimaryCtxRelease(ordinal);
    return result;
}

static rk_status describe(rk_device *device)
{
    RK_TRY(RK_CU(CtxGetDevice, &device->ordinal));

    unsigned major = 0;
    unsigned minor = 0;
    const struct {
        CUdevice_attribute name;
        unsigned *value;
    } attributes[] = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &device->sms[RK_LANE_MAIN]},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, &device->limits.grid[0]},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, &device->limits.grid[1]},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, &device->limits.grid[2]},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, &device->limits.block[0]},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, &device->limits.block[1]},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, &device->limits.block[2]},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &device->limits.threads},
    };
    for (size_t i = 0; i < sizeof attributes / sizeof *attributes; i++) {
        int value = 0;
        RK_TRY(RK_CU(DeviceGetAttribute, &value, attributes[i].name, device->ordinal));
        *attributes[i].value = (unsigned)value;
    }
    device->arch = (major * 10) + minor;
    for (rk_lane lane = RK_LANE_SIDE1; lane <= RK_LANE_SIDE2; lane++) {
        device->sms[lane] = device->sms[RK_LANE_MAIN];
        device->contexts[lane] = device->contexts[RK_LANE_MAIN];
    }

    CUuuid uuid;
    RK_TRY(RK_CU(DeviceGetUuid, &uuid, device->ordinal));
    char *text = device->uuid + snprintf(device->uuid, sizeof device->uuid, "GPU");
    for (unsigned i = 0; i < sizeof uuid.bytes; i++) {
        const bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text += snprintf(text, 4, "%s%02x", dash ? "-" : "", (unsigned char)uuid.bytes[i]);
    }

    CUcontext primary = NULL;
    unsigned long long id = 0;
    RK_TRY(
        rk_driver_status(find_primary(device->ordinal, &primary, &id), "cuDevicePrimaryCtxRetain"));
    device->primary = primary && id == device->id;
    return RK_OK;
}

static rk_device *find(unsigned long long id)
{
    rk_device *device = devices;
    while (device && device->id != id)
        device = device->next;
    return device;
}

static rk_status add(CUcontext context, unsigned long long id, rk_device **out)
{
    rk_device *device = calloc(1, sizeof *device);
    if (!device)
        return rk_fail(RK_ERR_NOMEM, "no memory for a device's description");
    device->id = id;
    device->contexts[RK_LANE_MAIN] = context;
    const rk_status status = describe(device);
    if (status != RK_OK) {
        free(device);
        return status;
    }
    pthread_mutex_init(&device->lock, NULL);
    device->next = devices;
    devices = device;
    *out = device;
    return RK_OK;
}

rk_status rk_device_current(rk_device **device)
{
    RK_TRY(rk_driver_load());

    CUcontext context = NULL;
    unsigned long long id = 0;
    if (rk_driver.CtxGetCurrent(&context) != CUDA_SUCCESS || !context ||
        rk_driver.CtxGetId(context, &id) != CUDA_SUCCESS) {
        int ordinal = 0;
        RK_TRY(rk_runtime_status(cudaGetDevice(&ordinal), "starting CUDA"));
        RK_TRY(rk_runtime_status(cudaSetDevice(ordinal), "starting CUDA"));
        RK_TRY(RK_CU(CtxGetCurrent, &context));
        RK_TRY(RK_CU(CtxGetId, context, &id));
    }

    *device = find(id);
    if (*device)
        return RK_OK;
    pthread_mutex_lock(&devices_lock);
    *device = find(id);
    const rk_status status = *device ? RK_OK : add(context, id, device);
    pthread_mutex_unlock(&devices_lock);
    return status;
}

bool rk_devices_exist(void)
{
    return devices != NULL;
}

static void unequip(rk_device *device)
{
    for (unsigned i = 0; i < RK_BUILTINS; i++) {
        free(device->builtins[i]);
        device->builtins[i] = NULL;
    }
    /* Neither belongs to a context, so both outlive a reset. */
    if (device->pool)
        (void)rk_driver.MemPoolDestroy(device->pool);
    if (device->library)
        (void)rk_driver.LibraryUnload(device->library);
    device->pool = NULL;
    device->library = NULL;
    device->equipped = device->equipped_for_shadows = false;
}

/* Loading lazily can wait for running kernels, so that is got over with. */
static rk_status load_builtin(rk_device *device, rk_builtin builtin)
{
    CUkernel kernel = NULL;
    CUfunction loaded = NULL;
    RK_TRY(RK_CU(LibraryGetKernel, &kernel, device->library, builtin_names[builtin]));
    RK_TRY(RK_CU(KernelGetFunction, &loaded, kernel));
    const bool gate = builtin == RK_BUILTIN_GATE_DEVICE || builtin == RK_BUILTIN_GATE_HOST;
    return rk_entry_create_counted(kernel, gate ? 2 : 1, &device->builtins[builtin]);
}

static rk_status load_builtins(rk_device *device, rk_builtin first, rk_builtin end)
{
    for (rk_builtin i = first; i < end; i++) {
        if (!device->builtins[i])
            RK_TRY(load_builtin(device, i));
    }
    return RK_OK;
}

static rk_status begin_equipping(rk_device *device)
{
    RK_TRY(
        RK_CU(LibraryLoadData, &device->library, rk_kernels_image, NULL, NULL, 0, NULL, NULL, 0));
    RK_TRY(load_builtins(device, RK_FIRST_BUILTIN_OF_SHADOWS, RK_BUILTINS));
    /* A pool of our own keeps the copies' addresses away from the caller's allocations. */
    const CUmemPoolProps properties = {
        .allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device->ordinal},
    };
    const CUresult result = rk_driver.MemPoolCreate(&device->pool, &properties);
    return result == CUDA_ERROR_NOT_SUPPORTED ? RK_OK : rk_driver_status(result, "cuMemPoolCreate");
}

rk_status rk_device_equip_for_shadows(rk_device *device)
{
    if (device->equipped_for_shadows)
        return RK_OK;
    pthread_mutex_lock(&device->lock);
    const rk_status status = device->equipped_for_shadows ? RK_OK : begin_equipping(device);
    if (status == RK_OK)
        device->equipped_for_shadows = true;
    else
        unequip(device);
    pthread_mutex_unlock(&device->lock);
    return status;
}

/* Shadows may be running, so a failure undoes nothing. */
rk_status rk_device_equip(rk_device *device)
{
    if (device->equipped)
        return RK_OK;
    RK_TRY(rk_device_equip_for_shadows(device));
    pthread_mutex_lock(&device->lock);
    const rk_status status = load_builtins(device, 0, RK_FIRST_BUILTIN_OF_SHADOWS);
    device->equipped = status == RK_OK;
    pthread_mutex_unlock(&device->lock);
    return status;
}

static void unpartition(rk_device *device, bool gone)
{
    for (rk_lane lane = RK_LANE_D; lane >= RK_LANE_A; lane--) {
        if (device->partitions[lane] && !gone)
            (void)rk_driver.GreenCtxDestroy(device->partitions[lane]);
        device->partitions[lane] = NULL;
        device->contexts[lane] = NULL;
    }
    rk_survey_close(device);
}

/* Two equal groups, as large as can be while leaving `least_left` SMs. Leaves them empty if there
 * are none. */
static rk_status split_in_two(const CUdevResource *all, unsigned flags, unsigned least_left,
                              CUdevResource groups[3])
{
    const unsigned sms = all->sm.smCount;
    for (unsigned wanted = sms > least_left ? (sms - least_left) / 2 : 0; wanted > 0; wanted--) {
        unsigned count = 2;
        const CUresult result =
            rk_driver.DevSmResourceSplitByCount(groups, &count, all, &groups[2], flags, wanted);
        if (result == CUDA_SUCCESS && count == 2 && groups[2].type == CU_DEV_RESOURCE_TYPE_SM &&
            groups[2].sm.smCount >= least_left)
            return RK_OK;
        if (result != CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION)
            RK_TRY(rk_driver_status(result, "cuDevSmResourceSplitByCount"));
    }
    memset(groups, 0, 3 * sizeof *groups);
    return RK_OK;
}

/* Groups that can run clusters come in steps of eight SMs, which on a small GPU leave a third of it
 * or more to the third partition. Finer groups are taken where they are over an eighth larger. */
static rk_status split(rk_device *device, CUdevResource groups[3])
{
    CUdevResource all;
    CUdevResource fine[3] = {0};
    RK_TRY(RK_CU(DeviceGetDevResource, device->ordinal, &all, CU_DEV_RESOURCE_TYPE_SM));
    RK_TRY(split_in_two(&all, 0, 1, groups));
    device->partitions_cluster = COARSE_CLUSTER;
    const unsigned worthwhile = groups->sm.smCount + (groups->sm.smCount / 8) + 1;
    if ((2 * worthwhile) + LEAST_FINE_SMS <= all.sm.smCount &&
        split_in_two(&all, CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING, LEAST_FINE_SMS, fine) ==
            RK_OK &&
        fine->sm.smCount >= worthwhile && fine->sm.smCount >= LEAST_FINE_SMS) {
        memcpy(groups, fine, sizeof fine);
        device->partitions_cluster = FINE_CLUSTER;
    }
    if (!groups->sm.smCount)
        return rk_fail(RK_ERR_UNSUPPORTED, "its %u SMs do not split three ways", all.sm.smCount);
    return RK_OK;
}

/* The groups are equally large. */
static rk_status make_lane(rk_device *device, rk_lane lane, CUdevResource *groups, unsigned count)
{
    CUdevResourceDesc description = NULL;
    RK_TRY(RK_CU(DevResourceGenerateDesc, &description, groups, count));
    RK_TRY(RK_CU(GreenCtxCreate, &device->partitions[lane], description, device->ordinal,
                 CU_GREEN_CTX_DEFAULT_STREAM));
    device->sms[lane] = count * groups->sm.smCount;
    return RK_CU(CtxFromGreenCtx, &device->contexts[lane], device->partitions[lane]);
}

static rk_status partition(rk_device *device)
{
    if (!device->primary)
        return rk_fail(RK_ERR_UNSUPPORTED, "the stream's context is not the primary one");

    CUdevResource groups[3] = {0};
    RK_TRY(split(device, groups));
    for (rk_lane lane = RK_LANE_A; lane <= RK_LANE_C; lane++)
        RK_TRY(make_lane(device, lane, &groups[lane - RK_LANE_A], 1));
    RK_TRY(make_lane(device, RK_LANE_AB, groups, 2));
    return rk_survey_open(device);
}

const char *rk_device_partition(rk_device *device)
{
    if (!device->partitions_tried) {
        pthread_mutex_lock(&device->lock);
        if (!device->partitions_tried && partition(device) != RK_OK) {
            (void)snprintf(device->no_partitions, sizeof device->no_partitions,
                           "the GPU offers no SM partitions: %.120s", rk_last_error());
            unpartition(device, false);
        }
        device->partitions_tried = true;
        pthread_mutex_unlock(&device->lock);
    }
    return device->no_partitions[0] ? device->no_partitions : rk_device_overlap(device);
}

static rk_status make_lane_d(rk_device *device)
{
    CUdevResource all;
    CUdevResource group;
    unsigned count = 1;
    RK_TRY(RK_CU(GreenCtxGetDevResource, device->partitions[RK_LANE_A], &all,
                 CU_DEV_RESOURCE_TYPE_SM));
    RK_TRY(RK_CU(DevSmResourceSplitByCount, &group, &count, &all, NULL,
                 CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING, device->sms[RK_LANE_C]));
    if (group.sm.smCount != device->sms[RK_LANE_C])
        return rk_fail(RK_ERR_UNSUPPORTED, "no partition has just %u SMs", device->sms[RK_LANE_C]);
    return make_lane(device, RK_LANE_D, &group, 1);
}

rk_status rk_device_add_lane_d(rk_device *device)
{
    pthread_mutex_lock(&device->lock);
    const rk_status status = device->partitions[RK_LANE_D] ? RK_OK : make_lane_d(device);
    pthread_mutex_unlock(&device->lock);
    return status;
}

bool rk_device_gone(const rk_device *device)
{
    CUcontext context = device->contexts[RK_LANE_MAIN];
    unsigned long long id = 0;
    const CUresult result = device->primary ? find_primary(device->ordinal, &context, &id)
                                            : rk_driver.CtxGetId(context, &id);
    if (result == CUDA_SUCCESS)
        return !context || id != device->id;
    return result == CUDA_ERROR_CONTEXT_IS_DESTROYED || result == CUDA_ERROR_INVALID_CONTEXT ||
           result == CUDA_ERROR_DEINITIALIZED;
}

rk_status rk_device_enter(rk_device *device)
{
    if (rk_device_gone(device))
        return rk_fail(RK_ERR_UNCHECKED, "device %d was reset", device->ordinal);
    return RK_CU(CtxPushCurrent, device->contexts[RK_LANE_MAIN]);
}

void rk_device_leave(void)
{
    CUcontext context = NULL;
    (void)rk_driver.CtxPopCurrent(&context);
}

static void forget_partitions(rk_device *device)
{
    unpartition(device, rk_device_gone(device));
    device->partitions_tried = false;
    device->no_partitions[0] = '\0';
}

void rk_devices_unpartition(int ordinal)
{
    for (rk_device *device = devices; device; device = device->next) {
        if (device->ordinal == ordinal)
            forget_partitions(device);
    }
}

void rk_devices_strip(bool (*in_use)(const rk_device *device))
{
    for (rk_device *device = devices; device; device = device->next) {
        if (in_use(device))
            continue;
        forget_partitions(device);
        unequip(device);
    }
}
