/* Waiting for verdicts. */
#ifndef RK_RUNTIME_WAIT_H
#define RK_RUNTIME_WAIT_H

/* See to it that verdicts nobody asks for are logged when the process exits. Call it after CUDA
 * has started: exit handlers run in reverse, and this one needs the driver. */
void rk_wait_at_exit(void);

#endif
