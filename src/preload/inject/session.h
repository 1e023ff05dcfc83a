/* Reads the job that rk has written for this process, and sends rk its messages. */
#ifndef RK_PRELOAD_INJECT_SESSION_H
#define RK_PRELOAD_INJECT_SESSION_H

#include "wire/inject.h"

/* Reads the job, or ends the process. */
void rk_session_open(void);
const rk_job *rk_session_job(void);

/* Whether the job is this process's, which takes it if no other has. */
bool rk_session_take(void);

/* The same, without taking it. */
bool rk_session_taken(void);

/* Only the process that has the job calls this. It ends the process if rk cannot be told. */
void rk_session_send(const rk_message *message);

/* Processes that alternate on a GPU trial by trial are slower than one after the other, so a unit's
 * trials run in one turn. Each process prepares its next unit during the turns of others. */
void rk_session_begin_turn(void);
void rk_session_end_turn(void);

/* Ends the process at once, since nothing that it could still do matters. */
_Noreturn void rk_session_end(void);

/* The same, after telling rk what rk_last_error() says. */
_Noreturn void rk_session_fail(void);

#endif
