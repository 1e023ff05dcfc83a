/* Multiplies a launch's shape, and decides whether the kernel can bear that. */
#include "runtime/fuse.h"

enum {
    WARP = 32,
    SHARED_ALIGNMENT = 16
};

static bool multiplies_threads(unsigned layout)
{
    return layout == RK_SKE_THREADS_X || layout == RK_SKE_THREADS_Y;
}

static unsigned axis_of(unsigned layout)
{
    return layout == RK_SKE_THREADS_X || layout == RK_SKE_BLOCKS_X ? RK_X : RK_Y;
}

static unsigned *multiplied_extent(rk_shape *shape, unsigned layout)
{
    dim3 *extent = multiplies_threads(layout) ? &shape->block : &shape->grid;
    return axis_of(layout) == RK_X ? &extent->x : &extent->y;
}

static rk_status check_threads(const rk_step *step, const rk_scheme_row *row,
                               const rk_entry_limits *limits)
{
    const dim3 block = step->shape.block;
    const unsigned threads = row->replicas * block.x * block.y * block.z;
    const size_t shared = row->replicas * rk_round_up(step->shape.shared_bytes, SHARED_ALIGNMENT);
    const rk_kernel_traits *traits = rk_known_traits(step->kernel);
    const unsigned features = traits ? traits->features : 0;
    /* A replica's threads lie in runs of this length; warps stay whole if it is a multiple. */
    const unsigned run = axis_of(row->layout) == RK_X ? block.x : block.x * block.y;

    if (threads > limits->threads) {
        return rk_fail(RK_ERR_UNSUPPORTED,
                       "the multiplied block has %u threads, past the kernel's limit of %u",
                       threads, limits->threads);
    }
    if (shared > limits->dynamic_shared) {
        return rk_fail(
            RK_ERR_UNSUPPORTED,
            "the replicas need %zu bytes of shared memory, past the kernel's limit of %u", shared,
            limits->dynamic_shared);
    }
    if (limits->static_shared) {
        return rk_fail(RK_ERR_UNSUPPORTED,
                       "replicas in one block would share the kernel's %u bytes of static shared "
                       "memory: use rk_ske::shared(), or multiply blocks",
                       limits->static_shared);
    }
    if ((features & RK_USES_WARP_OPS) && run % WARP != 0) {
        return rk_fail(RK_ERR_UNSUPPORTED,
                       "the kernel uses warp operations, and multiplying its block of (%u, %u, %u) "
                       "would mix replicas in a warp",
                       block.x, block.y, block.z);
    }
    if (features & RK_USES_BLOCK_VOTE)
        return rk_fail(RK_ERR_UNSUPPORTED,
                       "the kernel's barriers would count other replicas' threads");
    return RK_OK;
}

rk_status rk_fuse_check(const rk_work *work, const rk_step *step, const rk_entry_limits *limits)
{
    const rk_scheme_row *row = rk_scheme_row_of(work->origin.scheme);
    if (row->placement != RK_PLACE_FUSED)
        return RK_OK;
    if (step->ske == RK_NO_SKE) {
        return rk_fail(RK_ERR_UNSUPPORTED,
                       "scheme %s needs a kernel that takes an rk_ske and uses its helpers",
                       rk_scheme_name(work->origin.scheme));
    }

    size_t written = 0;
    for (size_t i = 0; i < work->areas.count; i++)
        written += rk_area_written(&work->areas.items[i]);
    if (written > RK_SKE_BUFFERS) {
        return rk_fail(RK_ERR_UNSUPPORTED,
                       "%zu written buffers are more than the %d of an SKE scheme", written,
                       RK_SKE_BUFFERS);
    }

    const bool threads = multiplies_threads(row->layout);
    const unsigned axis = axis_of(row->layout);
    const rk_limits *device = &work->origin.device->limits;
    const unsigned limit = threads ? device->block[axis] : device->grid[axis];
    rk_shape shape = step->shape;
    const uint64_t extent = (uint64_t)row->replicas * *multiplied_extent(&shape, row->layout);
    if (extent > limit) {
        return rk_fail(RK_ERR_UNSUPPORTED,
                       "the multiplied %s is %llu along %c, past the device's limit of %u",
                       threads ? "block" : "grid", (unsigned long long)extent, "XY"[axis], limit);
    }
    return threads ? check_threads(step, row, limits) : RK_OK;
}

/* Whether an argument that points just past the buffer is known to belong to it. */
static bool is_bounded(const rk_work *work, const rk_step *step, size_t buffer)
{
    const rk_area *area = &work->areas.items[buffer];
    for (size_t i = step->links; i < step->links + step->link_count; i++) {
        const rk_link *link = &work->links.items[i];
        uint64_t value = 0;
        memcpy(&value, work->params.items + step->params + link->offset, sizeof value);
        if (link->buffer == buffer && value == area->base + area->size)
            return true;
    }
    return false;
}

void rk_fuse(const rk_work *work, const rk_step *step, unsigned layout, unsigned replicas,
             const uint64_t slots[RK_REPLICAS], rk_shape *shape, rk_ske *ske)
{
    *shape = step->shape;
    unsigned *extent = multiplied_extent(shape, layout);
    *ske = (rk_ske){.layout_ = layout, .extent_ = *extent, .stride_ = slots[2] - slots[1]};
    *extent *= replicas;
    if (multiplies_threads(layout)) {
        ske->shared_bytes_ = (uint32_t)rk_round_up(shape->shared_bytes, SHARED_ALIGNMENT);
        shape->shared_bytes = replicas * ske->shared_bytes_;
    }
    for (size_t i = 0; i < work->areas.count; i++) {
        const rk_area *area = &work->areas.items[i];
        if (!rk_area_written(area))
            continue;
        ske->buffers_[ske->count_].begin = area->base;
        ske->buffers_[ske->count_].size = area->size + is_bounded(work, step, i);
        ske->buffers_[ske->count_].shift = slots[1] + area->offset - area->base;
        ske->count_++;
    }
}
