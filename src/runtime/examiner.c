/* Looks for an examiner, once, and shows it work. */
#include "runtime/examiner.h"

#include <dlfcn.h>
#include <stdio.h>

static rk_examiner *found;
static bool was_set;

static void look(void)
{
    if (was_set)
        return;
    rk_examiner *(*offer)(void) = (rk_examiner * (*)(void)) dlsym(RTLD_DEFAULT, RK_EXAMINER_SYMBOL);
    if (offer)
        found = offer();
    else
        (void)dlerror(); /* Ours is no error for the program to find. */
}

rk_examiner *rk_examiner_get(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, look);
    return found;
}

void rk_examiner_set(rk_examiner *examiner)
{
    found = examiner;
    was_set = true;
}

void rk_exam_build(char build[RK_BUILD_SIZE])
{
    (void)snprintf(build, RK_BUILD_SIZE, "%s (%zx.%zx.%zx.%zx.%zx.%zx.%zx)", RK_BUILD_VERSION,
                   sizeof(rk_exam), sizeof(rk_work), sizeof(rk_plan), sizeof(rk_command),
                   sizeof(rk_workspace), sizeof(rk_device), sizeof(rk_record));
}

bool rk_examine(rk_exam exam)
{
    rk_exam_build(exam.build);
    if (exam.workspace) {
        const rk_channel *channel = &exam.workspace->channel;
        exam.parts[RK_EXAM_COPIES] = exam.workspace->copies;
        exam.parts[RK_EXAM_CHECKPOINT] = exam.workspace->checkpoint;
        exam.parts[RK_EXAM_STATE] = (rk_block){channel->state, sizeof(rk_state)};
        exam.parts[RK_EXAM_MAILBOX] = (rk_block){channel->mailbox.device, rk_channel_mail_size()};
    }
    return found(&exam);
}
