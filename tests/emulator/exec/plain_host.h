/* The least that the interpreter needs of a driver, so that it can be tested and timed alone. */
#ifndef RK_TESTS_PLAIN_HOST_H
#define RK_TESTS_PLAIN_HOST_H

#include "emulator/exec/exec.h"

#define PLAIN_HOST_SMS 8
#define PLAIN_HOST_HANDLE 77 /* The one valid conditional handle. */

typedef struct {
    rk_exec_host host;
    rk_exec_range ranges[256];
    size_t range_count;
    uint32_t condition; /* What a kernel last set. */
} plain_host;

void plain_host_open(plain_host *h);
void plain_host_close(plain_host *h);

/* Zeroed device memory, which lasts until the host is closed; NULL if there is none. */
void *plain_host_alloc(plain_host *h, size_t size);

/* A one-dimensional launch on all the SMs. */
rk_exec_launch plain_host_launch(unsigned blocks, unsigned threads, const void *params);

/* Runs a grid to its end. Adds its thread-instructions to `instructions`, unless that is NULL. */
bool plain_host_run(rk_exec_kernel *kernel, const rk_exec_launch *launch, uint64_t *instructions,
                    rk_exec_error *error);

/* Loads a file of PTX. */
rk_exec_module *plain_host_load(plain_host *h, const char *path, rk_exec_error *error);

#endif
