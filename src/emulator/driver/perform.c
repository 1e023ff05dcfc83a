/* What an operation does when its turn comes, and what becomes of a device when that goes wrong. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "emulator/driver/fault.h"
#include "emulator/driver/graph.h"
#include "emulator/driver/library.h"
#include "emulator/driver/memory.h"
#include "emulator/pvf/account.h"

static rk_emu_op *running;

/* Defined only in a process that has ThreadSanitizer. */
__attribute__((weak)) void AnnotateIgnoreWritesBegin(const char *file, int line);
__attribute__((weak)) void AnnotateIgnoreWritesEnd(const char *file, int line);

/* A device's loads and stores are not those of the thread that happens to emulate them, and a host
 * that watches mapped memory is in no race. The annotation covers reads too. */
static void act_as_device(bool begin)
{
    if (AnnotateIgnoreWritesBegin && AnnotateIgnoreWritesEnd)
        (begin ? AnnotateIgnoreWritesBegin : AnnotateIgnoreWritesEnd)(__FILE__, __LINE__);
}

rk_emu_op *rk_emu_op_running(void)
{
    return running;
}

void rk_emu_device_fault(rk_emu_device *device, CUresult error, const char *format, ...)
{
    if (device->fault)
        return;
    device->fault = error;
    char message[1536];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    rk_emu_say("%s", message);
}

static void report(rk_emu_device *device, const rk_exec_error *error)
{
    CUresult code = CUDA_ERROR_LAUNCH_FAILED;
    switch (error->kind) {
    case RK_EXEC_ERR_UNSUPPORTED:
    case RK_EXEC_ERR_INVALID_PTX:
    case RK_EXEC_ERR_NOMEM:
        /* The emulator's failing, not the program's. */
        rk_emu_stop("%s", error->message);
    case RK_EXEC_ERR_ILLEGAL_ADDRESS:
    case RK_EXEC_ERR_STACK:
        code = CUDA_ERROR_ILLEGAL_ADDRESS;
        break;
    case RK_EXEC_ERR_MISALIGNED:
        code = CUDA_ERROR_MISALIGNED_ADDRESS;
        break;
    case RK_EXEC_ERR_ASSERT:
        code = CUDA_ERROR_ASSERT;
        break;
    default:
        break;
    }
    rk_emu_device_fault(device, code, "%s", error->message);
}

/* The SMs that all contexts share, and then the context's others. Returns their number. */
static unsigned list_sms(const rk_emu_op *op, uint16_t sms[RK_EMU_MAX_SMS])
{
    const rk_emu_context *context = op->work->context;
    unsigned shared = rk_emu_op_shared_sms(op), count = 0;
    for (; count < shared && count < rk_emu_config[RK_EMU_SMS]; count++)
        sms[count] = (uint16_t)count;
    for (unsigned i = 0; i < context->sm_count; i++)
        if (context->sms[i] >= shared)
            sms[count++] = context->sms[i];
    return count;
}

static rk_exec_grid *start_grid(const rk_emu_op *op)
{
    const rk_emu_work *work = op->work;
    const rk_emu_kernel *kernel = work->launch.kernel;
    const rk_emu_geometry *geometry = &work->launch.geometry;
    rk_emu_context *context = work->context;
    rk_exec_module *module;
    if (!kernel->library->object.handle || work->context_id != context->id ||
        rk_emu_library_module(kernel->library, context->device, &module) != CUDA_SUCCESS) {
        rk_emu_device_fault(context->device, CUDA_ERROR_LAUNCH_FAILED,
                            "%s was to run after its library or context was gone",
                            kernel->info.name);
        return NULL;
    }

    uint16_t sms[RK_EMU_MAX_SMS];
    rk_exec_launch launch = {
        .dynamic_shared_bytes = geometry->shared_bytes,
        .params = work->payload,
        .sms = sms,
        .sm_count = list_sms(op, sms),
        .seed = rk_emu_queue_random(),
        .same_sms = rk_emu_config[RK_EMU_SAME_SMS] != 0,
        .taken_sms = geometry->taken_sms,
        .cooperative = geometry->cooperative,
    };
    memcpy(launch.grid, geometry->grid, sizeof launch.grid);
    memcpy(launch.block, geometry->block, sizeof launch.block);
    memcpy(launch.cluster, geometry->cluster, sizeof launch.cluster);
    rk_exec_error error;
    rk_exec_grid *grid =
        rk_exec_grid_start(rk_exec_module_kernel_at(module, kernel->index), &launch, &error);
    if (grid)
        rk_pvf_watch(grid);
    else
        report(context->device, &error);
    return grid;
}

static void strike(void *user)
{
    const rk_emu_op *op = user;
    rk_emu_fault_strike(op->grid, op->work->launch.kernel->info.name, op->struck_execution);
}

static rk_emu_turn run_kernel(rk_emu_op *op)
{
    const rk_emu_kernel *kernel = op->work->launch.kernel;
    if (!op->grid) {
        op->grid = start_grid(op);
        if (!op->grid)
            return RK_EMU_TURN_FINISHED;
        op->struck_execution = rk_emu_fault_aim(op->grid, kernel->info.name, strike, op);
    }

    rk_exec_error error;
    running = op;
    act_as_device(true);
    rk_exec_state state = rk_exec_grid_run(op->grid, RK_EXEC_SLICE, &error);
    if (state == RK_EXEC_DONE && op->struck_execution)
        strike(op);
    act_as_device(false);
    running = NULL;
    if (state == RK_EXEC_RUNNING)
        return RK_EMU_TURN_UNFINISHED;
    if (state == RK_EXEC_FAILED) {
        report(op->device, &error);
    } else {
        rk_emu_counts.kernels++;
        rk_emu_counts.instructions += rk_exec_grid_instructions(op->grid);
    }
    return RK_EMU_TURN_FINISHED;
}

rk_emu_turn rk_emu_op_perform(rk_emu_op *op)
{
    const rk_emu_work *work = op->work;
    if (!work)
        return RK_EMU_TURN_FINISHED;
    bool faulted = op->device->fault != CUDA_SUCCESS;

    switch (work->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return faulted ? RK_EMU_TURN_FINISHED : run_kernel(op);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        return faulted ? RK_EMU_TURN_FINISHED : rk_emu_graph_run_branch(op);
    case CU_GRAPH_NODE_TYPE_HOST:
        return faulted && !work->host.callback ? RK_EMU_TURN_FINISHED : RK_EMU_TURN_CALLBACK;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
        act_as_device(true);
        if (!faulted)
            rk_emu_work_transfer(work);
        act_as_device(false);
        break;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        rk_emu_allocation_begin_use(work->allocation);
        break;
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        rk_emu_allocation_end_use(work->allocation);
        break;
    default:
        break;
    }
    return RK_EMU_TURN_FINISHED;
}
