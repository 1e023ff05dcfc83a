/* A snapshot holds the buffers one after another, each aligned so that it is copied fast. */
#include "preload/run/snapshot.h"

enum {
    ALIGNMENT = 256
};

size_t rk_snapshot_size(const rk_footprint *footprint)
{
    return footprint->bytes + (footprint->count * ALIGNMENT);
}

static rk_status transfer(const rk_snapshot *snapshot, bool saves)
{
    uint64_t kept = snapshot->address;
    for (size_t i = 0; i < snapshot->footprint->count; i++) {
        const rk_buffer *buffer = &snapshot->footprint->buffers[i];
        const uint64_t own = (uintptr_t)buffer->data;
        RK_TRY(RK_CU(MemcpyAsync, saves ? kept : own, saves ? own : kept, buffer->size,
                     snapshot->stream));
        kept += rk_round_up(buffer->size, ALIGNMENT);
    }
    return RK_OK;
}

rk_status rk_snapshot_save(const rk_snapshot *snapshot)
{
    return transfer(snapshot, true);
}

rk_status rk_snapshot_restore(const rk_snapshot *snapshot)
{
    return transfer(snapshot, false);
}
