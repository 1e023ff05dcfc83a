/* User objects: a program's destructor, run when the last graph or launch that needs it is gone. */
#include <limits.h>

#include "emulator/driver/graph.h"

typedef struct {
    rk_emu_object object;
    rk_emu_work *destructor;
    size_t program_references; /* Those of `object` that no graph holds. */
} user_object;

#define FIND_OBJECT(handle) \
    RK_EMU_FIND(user_object, object, handle, RK_EMU_USER_OBJECT, CUDA_ERROR_INVALID_VALUE)

static void finish_object(void *finished)
{
    user_object *object = finished;
    rk_emu_handle_forget(object);
    rk_emu_callback_post(object->destructor, NULL);
    rk_emu_release(object->destructor);
}

static void release(user_object *object, unsigned count)
{
    object->object.references -= count - 1;
    rk_emu_release(object);
}

CUresult cuUserObjectCreate(CUuserObject *out, void *data, CUhostFn destroy, unsigned count,
                            unsigned flags)
{
    RK_EMU_ENTER(0);
    RK_EMU_REQUIRE(out && count > 0 && count <= INT_MAX &&
                   flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    rk_emu_work *destructor;
    RK_EMU_TRY(rk_emu_work_from_host(destroy, data, &destructor));
    user_object *object = rk_emu_object_create(sizeof *object, finish_object);
    object->destructor = destructor;
    object->object.references = object->program_references = count;
    *out = rk_emu_handle_open(object, RK_EMU_USER_OBJECT);
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRetain(CUuserObject handle, unsigned count)
{
    RK_EMU_ENTER(0);
    FIND_OBJECT(handle);
    RK_EMU_REQUIRE(count > 0 && count <= INT_MAX);
    object->object.references += count;
    object->program_references += count;
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRelease(CUuserObject handle, unsigned count)
{
    RK_EMU_ENTER(RK_EMU_RELEASES);
    FIND_OBJECT(handle);
    RK_EMU_REQUIRE(count > 0 && count <= object->program_references);
    object->program_references -= count;
    release(object, count);
    return rk_emu_released();
}

CUresult cuGraphRetainUserObject(CUgraph graph_handle, CUuserObject handle, unsigned count,
                                 unsigned flags)
{
    RK_EMU_ENTER(0);
    RK_EMU_FIND(rk_emu_graph, graph, graph_handle, RK_EMU_GRAPH, CUDA_ERROR_INVALID_VALUE);
    FIND_OBJECT(handle);
    RK_EMU_REQUIRE(count > 0 && count <= INT_MAX && flags <= CU_GRAPH_USER_OBJECT_MOVE);
    if (flags == CU_GRAPH_USER_OBJECT_MOVE) {
        RK_EMU_REQUIRE(count <= object->program_references);
        object->program_references -= count;
    } else {
        object->object.references += count;
    }
    for (unsigned i = 0; i < count; i++)
        rk_emu_list_add(&graph->user_objects, object);
    return CUDA_SUCCESS;
}

CUresult cuGraphReleaseUserObject(CUgraph graph_handle, CUuserObject handle, unsigned count)
{
    RK_EMU_ENTER(RK_EMU_RELEASES);
    RK_EMU_FIND(rk_emu_graph, graph, graph_handle, RK_EMU_GRAPH, CUDA_ERROR_INVALID_VALUE);
    FIND_OBJECT(handle);
    size_t held = 0;
    for (size_t i = 0; i < graph->user_objects.count; i++)
        held += graph->user_objects.items[i] == object;
    RK_EMU_REQUIRE(count > 0 && count <= held);
    for (unsigned i = 0; i < count; i++)
        rk_emu_list_remove(&graph->user_objects, object);
    release(object, count);
    return rk_emu_released();
}
