/* Green contexts: splitting a device's SMs as an H100 does, and contexts that own a share. */
#include <string.h>

#include "emulator/driver/stream.h"

enum {
    GROUP_UNIT = 8,        /* SMs that can run a cluster together. */
    FINE_GROUP_UNIT = 2,   /* With CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING. */
    FINE_CLUSTER = 2,      /* The largest cluster on such a group, or on a remainder. */
    RESOURCE_MARK = 0x726b /* Tells a resource of ours from uninitialized memory. */
};

/* Kept in the opaque bytes of a CUdevResource, and in a descriptor. */
typedef struct {
    uint8_t has_sm[RK_EMU_MAX_SMS / 8];
    uint16_t mark;
    uint8_t device;
    uint8_t largest_cluster;
    uint8_t is_split;
} sm_set;

_Static_assert(sizeof(sm_set) <= sizeof((CUdevResource *)0)->_internal_padding, "it must fit");

/* No call destroys a descriptor, so equal ones are shared. */
static rk_emu_list descriptors;

static bool has_sm(const sm_set *set, unsigned sm)
{
    return set->has_sm[sm / 8] >> sm % 8 & 1;
}

static void add_sm(sm_set *set, unsigned sm)
{
    set->has_sm[sm / 8] |= (uint8_t)(1U << sm % 8);
}

static unsigned list_sms(const sm_set *set, uint16_t *sms)
{
    unsigned count = 0;
    for (unsigned sm = 0; sm < RK_EMU_MAX_SMS; sm++)
        if (has_sm(set, sm))
            sms[count++] = (uint16_t)sm;
    return count;
}

static void write_resource(CUdevResource *resource, sm_set set, const uint16_t *sms, unsigned count)
{
    memset(set.has_sm, 0, sizeof set.has_sm);
    for (unsigned i = 0; i < count; i++)
        add_sm(&set, sms[i]);
    memset(resource, 0, sizeof *resource);
    memcpy(resource->_internal_padding, &set, sizeof set);
    resource->type = count ? CU_DEV_RESOURCE_TYPE_SM : CU_DEV_RESOURCE_TYPE_INVALID;
    resource->sm.smCount = count;
#if CUDA_VERSION >= 13000
    resource->sm.minSmPartitionSize = GROUP_UNIT;
    resource->sm.smCoscheduledAlignment = GROUP_UNIT;
#endif
}

static CUresult read_resource(const CUdevResource *resource, sm_set *set)
{
    RK_EMU_REQUIRE(resource);
    memcpy(set, resource->_internal_padding, sizeof *set);
    if (resource->type != CU_DEV_RESOURCE_TYPE_SM || set->mark != RESOURCE_MARK)
        return RK_EMU_REFUSE(CUDA_ERROR_INVALID_RESOURCE_TYPE, "not a set of SMs");
    return CUDA_SUCCESS;
}

static CUresult describe(const rk_emu_context *context, CUdevResource *resource,
                         CUdevResourceType type)
{
    if (rk_emu_config[RK_EMU_NO_PARTITIONS])
        return RK_EMU_REFUSE(CUDA_ERROR_NOT_SUPPORTED, "partitions are switched off");
    RK_EMU_REQUIRE(resource);
    if (type != CU_DEV_RESOURCE_TYPE_SM)
        return CUDA_ERROR_INVALID_RESOURCE_TYPE;
    sm_set set = {.mark = RESOURCE_MARK,
                  .device = (uint8_t)context->device->ordinal,
                  .largest_cluster = (uint8_t)context->largest_cluster};
    write_resource(resource, set, context->sms, context->sm_count);
    return CUDA_SUCCESS;
}

static CUresult find_green(CUgreenCtx handle, rk_emu_context **out)
{
    *out = rk_emu_handle_find(handle, RK_EMU_CONTEXT);
    if (!*out || (*out)->owner == *out)
        return RK_EMU_REFUSE(CUDA_ERROR_INVALID_CONTEXT, "no such green context");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDevResource(CUdevice ordinal, CUdevResource *resource, CUdevResourceType type)
{
    RK_EMU_ENTER(0);
    rk_emu_device *device;
    RK_EMU_TRY(rk_emu_device_find(ordinal, &device));
    return describe(device->primary, resource, type);
}

CUresult cuCtxGetDevResource(CUcontext handle, CUdevResource *resource, CUdevResourceType type)
{
    RK_EMU_ENTER(0);
    rk_emu_context *context;
    RK_EMU_TRY(rk_emu_context_find(handle, &context));
    return describe(context, resource, type);
}

CUresult cuGreenCtxGetDevResource(CUgreenCtx handle, CUdevResource *resource,
                                  CUdevResourceType type)
{
    RK_EMU_ENTER(0);
    rk_emu_context *context;
    RK_EMU_TRY(find_green(handle, &context));
    return describe(context, resource, type);
}

CUresult cuDevSmResourceSplitByCount(CUdevResource *groups, unsigned *group_count,
                                     const CUdevResource *input, CUdevResource *remainder,
                                     unsigned flags, unsigned least_sms)
{
    RK_EMU_ENTER(0);
    RK_EMU_REQUIRE(group_count && (!groups || *group_count > 0));
    RK_EMU_REQUIRE(flags <= CU_DEV_SM_RESOURCE_SPLIT_MAX_POTENTIAL_CLUSTER_SIZE);
    sm_set set;
    RK_EMU_TRY(read_resource(input, &set));
    uint16_t sms[RK_EMU_MAX_SMS];
    unsigned sm_count = list_sms(&set, sms);
    RK_EMU_REQUIRE(least_sms <= sm_count);

    bool fine = flags == CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING;
    unsigned size =
        (unsigned)rk_emu_round_up(least_sms ? least_sms : 1, fine ? FINE_GROUP_UNIT : GROUP_UNIT);
    unsigned count = sm_count / size;
    if (set.is_split || count == 0)
        return RK_EMU_REFUSE(CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION,
                             "split already, or too small for a group of %u SMs", size);
    if (groups && count > *group_count)
        count = *group_count;
    *group_count = count;
    if (!groups)
        return CUDA_SUCCESS;

    set.is_split = true;
    if (set.largest_cluster > FINE_CLUSTER)
        set.largest_cluster = fine ? FINE_CLUSTER : RK_EMU_PORTABLE_CLUSTER;
    const uint16_t *next = sms;
    for (unsigned i = 0; i < count; i++, next += size)
        write_resource(&groups[i], set, next, size);
    set.largest_cluster = FINE_CLUSTER;
    if (remainder)
        write_resource(remainder, set, next, sm_count - count * size);
    return CUDA_SUCCESS;
}

static sm_set *share_descriptor(const sm_set *set)
{
    for (size_t i = 0; i < descriptors.count; i++) {
        sm_set *known = descriptors.items[i];
        if (known->device == set->device && known->largest_cluster == set->largest_cluster &&
            memcmp(known->has_sm, set->has_sm, sizeof set->has_sm) == 0)
            return known;
    }
    sm_set *copy = rk_emu_zalloc(1, sizeof *copy);
    *copy = *set;
    rk_emu_list_add(&descriptors, copy);
    return copy;
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *out, CUdevResource *resources, unsigned count)
{
    RK_EMU_ENTER(0);
    RK_EMU_REQUIRE(out && count > 0);
    sm_set all;
    RK_EMU_TRY(read_resource(resources, &all));
    for (unsigned i = 1; i < count; i++) {
        sm_set part;
        RK_EMU_TRY(read_resource(&resources[i], &part));
        for (unsigned sm = 0; sm < RK_EMU_MAX_SMS; sm++) {
            if (!has_sm(&part, sm))
                continue;
            if (has_sm(&all, sm) || part.device != all.device)
                return RK_EMU_REFUSE(CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION, "not of one split");
            add_sm(&all, sm);
        }
        if (part.largest_cluster > all.largest_cluster)
            all.largest_cluster = part.largest_cluster;
    }
    *out = (CUdevResourceDesc)share_descriptor(&all);
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxCreate(CUgreenCtx *out, CUdevResourceDesc descriptor, CUdevice ordinal,
                          unsigned flags)
{
    RK_EMU_ENTER(0);
    rk_emu_device *device;
    RK_EMU_TRY(rk_emu_device_find(ordinal, &device));
    RK_EMU_TRY(device->fault);
    const sm_set *set = (const sm_set *)descriptor;
    RK_EMU_REQUIRE(out && flags == CU_GREEN_CTX_DEFAULT_STREAM);
    RK_EMU_REQUIRE(rk_emu_list_has(&descriptors, set) && set->device == ordinal);

    rk_emu_primary_retain(device);
    rk_emu_context *context = rk_emu_context_create(device);
    context->owner = device->primary;
    context->sm_count = list_sms(set, context->sms);
    context->largest_cluster = set->largest_cluster;
    rk_emu_context_start(context);
    *out = context->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxDestroy(CUgreenCtx handle)
{
    RK_EMU_ENTER(RK_EMU_RELEASES);
    rk_emu_context *context;
    RK_EMU_TRY(find_green(handle, &context));
    rk_emu_device *device = context->device;
    rk_emu_context_end(context);
    rk_emu_handle_close(context);
    rk_emu_primary_release(device);
    return rk_emu_released();
}

CUresult cuCtxFromGreenCtx(CUcontext *out, CUgreenCtx handle)
{
    RK_EMU_ENTER(0);
    RK_EMU_REQUIRE(out);
    rk_emu_context *context;
    RK_EMU_TRY(find_green(handle, &context));
    *out = context->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxStreamCreate(CUstream *out, CUgreenCtx handle, unsigned flags, int priority)
{
    RK_EMU_ENTER(0);
    rk_emu_context *context;
    RK_EMU_TRY(find_green(handle, &context));
    RK_EMU_TRY(context->device->fault);
    RK_EMU_REQUIRE(flags == CU_STREAM_NON_BLOCKING);
    return rk_emu_stream_open(context, flags, priority, out);
}
