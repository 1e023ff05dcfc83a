/* The thread that runs host functions and the destructors of user objects. As in the real driver
 * it is not the thread that waits, so a host function may block until that thread releases it. */
#include <stdlib.h>

#include "emulator/driver/lock.h"
#include "emulator/driver/queue.h"

typedef struct {
    rk_emu_work *work;
    rk_emu_op *op;
} job;

static rk_emu_list jobs;
static bool started;

static void run(job *next)
{
    const rk_emu_work *work = next->work;
    CUresult status = next->op ? next->op->device->fault : CUDA_SUCCESS;
    rk_emu_unlock();
    if (work->host.callback)
        work->host.callback(work->host.stream, status, work->host.data);
    else
        work->host.function(work->host.data);
    rk_emu_lock();
    if (next->op)
        rk_emu_op_finish(next->op);
    rk_emu_release(next->work);
    free(next);
}

static void *serve(void *unused)
{
    rk_emu_thread.runs_callbacks = true;
    rk_emu_lock();
    for (;;) {
        while (!jobs.count)
            rk_emu_sleep(RK_EMU_CALLBACK_READY, RK_EMU_FOREVER);
        job *next = jobs.items[0];
        rk_emu_list_remove_at(&jobs, 0);
        run(next);
    }
    return unused;
}

void rk_emu_callback_post(rk_emu_work *work, rk_emu_op *op)
{
    job *added = rk_emu_zalloc(1, sizeof *added);
    *added = (job){rk_emu_retain(work), op};
    rk_emu_list_add(&jobs, added);
    if (!started)
        rk_emu_thread_start(serve);
    started = true;
    rk_emu_wake(RK_EMU_CALLBACK_READY);
}
