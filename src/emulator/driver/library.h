/* Libraries and their kernels. A library keeps its PTX and is loaded into the interpreter once for
 * each device that uses it. A module is a library under another kind of handle. */
#ifndef RK_EMULATOR_DRIVER_LIBRARY_H
#define RK_EMULATOR_DRIVER_LIBRARY_H

#include "emulator/driver/work.h"
#include "emulator/exec/exec.h"

typedef struct {
    rk_emu_object object;
    rk_emu_object *as_module; /* Holds the CUmodule of a CUlibrary, once that is asked for. */
    char *ptx;
    size_t ptx_size;
    rk_exec_module *modules[RK_EMU_MAX_DEVICES];
    rk_emu_list kernels;
    bool
        has_managed; /* The program holds a managed variable's address, so a reset must spare it. */
} rk_emu_library;

/* What a program has set with cuFuncSetAttribute; zeros are the defaults. */
typedef struct {
    bool has_shared_limit;
    int shared_limit;
    bool has_carveout;
    int carveout;
    int large_clusters;
    int cluster_policy;
    int cluster[3];
} rk_emu_kernel_options;

struct rk_emu_kernel {
    rk_emu_object object;
    rk_emu_library *library; /* Owns the kernel; whoever keeps a kernel retains its library. */
    size_t index;
    rk_exec_kernel_info info; /* A copy, which outlasts a reset. */
    rk_emu_kernel_options options[RK_EMU_MAX_DEVICES];
    bool is_loaded[RK_EMU_MAX_DEVICES]; /* It has been launched, or its function asked for. */
    rk_emu_list functions;
};

/* A kernel in one context. */
typedef struct {
    rk_emu_object object;
    rk_emu_kernel *kernel;
    rk_emu_context *context;
    uint64_t context_id;
} rk_emu_function;

/* Waits for as long as the setting `compile-ms` says, if the image is the text of PTX. */
void rk_emu_compile(const void *image);

CUresult rk_emu_library_module(rk_emu_library *library, rk_emu_device *device,
                               rk_exec_module **out);
CUmodule rk_emu_library_as_module(rk_emu_library *library);
/* Variables start afresh after a reset. */
void rk_emu_libraries_reset(const rk_emu_device *device);

CUfunction rk_emu_kernel_function(rk_emu_kernel *kernel, rk_emu_context *context);
/* Finds the kernel behind a CUfunction. It accepts a CUkernel too, and then gives no context. */
CUresult rk_emu_kernel_find(CUfunction handle, rk_emu_kernel **kernel, rk_emu_context **context);

int rk_emu_kernel_shared_limit(const rk_emu_kernel *kernel, const rk_emu_device *device);
/* How many blocks of this size one SM holds at a time. */
int rk_emu_kernel_blocks_per_sm(const rk_emu_kernel *kernel, size_t threads, size_t shared_bytes);

#endif
