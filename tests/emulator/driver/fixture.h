/* What the tests of the emulated driver share. Each test is a process of its own, so it may choose
 * settings before start() and need release nothing. */
#ifndef RK_TESTS_EMULATOR_DRIVER_FIXTURE_H
#define RK_TESTS_EMULATOR_DRIVER_FIXTURE_H

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <stdlib.h>
#include <string.h>

#include "emulator/control.h"
#include "emulator/driver/api.h"

#define FAILS(expected, call)                                           \
    do {                                                                \
        CUresult got = (call);                                          \
        if (got != (expected))                                          \
            cr_assert_fail("%s gave %d, not %d", #call, got, expected); \
    } while (0)
#define OK(call) FAILS(CUDA_SUCCESS, call)

/* The addresses of a kernel's arguments. */
#define ARGS(...) ((void *[]){__VA_ARGS__})
#define INT(value) (&(int){value})

enum {
    POISON = (int)0xCDCDCDCD,
    TEST_SECONDS = 120
};

extern const rk_emulator_control *emulator;
extern CUcontext context;
extern CUlibrary library;

/* Makes device 0's primary context current and loads kernels.cu. Unless a test says otherwise,
 * nothing runs that nobody waits for, so no outcome depends on timing. */
void start(void);
void set(const char *variable, const char *value);
void load_kernels(void);

CUkernel kernel(const char *name);
CUresult try_launch(const char *name, CUstream stream, void **arguments);
/* One block of one thread. */
void launch(const char *name, CUstream stream, void **arguments);

CUdeviceptr new_int(int value);
/* Waits for the whole context first. */
int read_int(CUdeviceptr address);
int *new_pinned_int(int value);
CUstream new_stream(void); /* Not blocking. */
CUevent new_event(void);
/* Makes `later` wait for what `earlier` holds now. */
void order(CUstream earlier, CUstream later);

CUgraph new_graph(void);
CUDA_KERNEL_NODE_PARAMS node_params(const char *name, void **arguments);
/* `after` may be NULL. */
CUgraphNode add_kernel(CUgraph graph, CUgraphNode after, CUDA_KERNEL_NODE_PARAMS params);
/* Returns the node and, in `bodies`, its graphs. */
CUgraphNode add_conditional(CUgraph graph, CUgraphNode after, CUDA_CONDITIONAL_NODE_PARAMS params,
                            CUgraph **bodies);
CUgraphExec instantiate(CUgraph graph);

/* After cr_redirect_stderr(). */
void assert_said(const char *words);

#endif
