/* A program for `rk run` that links straight to the driver and has no CUDA runtime. It launches one
 * kernel in each way that the driver offers, and checks that each took effect once. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(condition) ((condition) ? (void)0 : fail(#condition))
#define CU(call) MUST((call) == CUDA_SUCCESS)

typedef __typeof__(cuLaunchKernel) launch_fn;
extern launch_fn cuLaunchKernel_ptsz;

enum {
    THREADS = 32
};

static const char ptx_format[] = ".version 8.0\n.target sm_70\n.address_size 64\n"
                                 ".visible .entry %s(.param .u32 step, .param .u64 data) {\n"
                                 ".reg .b32 r<3>; .reg .b64 d<2>;\n"
                                 "ld.param.u32 r0, [step]; ld.param.u64 d0, [data];\n"
                                 "cvta.to.global.u64 d0, d0; mov.u32 r1, %%tid.x;\n"
                                 "mul.wide.u32 d1, r1, 4; add.u64 d0, d0, d1;\n"
                                 "ld.global.u32 r2, [d0]; add.u32 r2, r2, r0;\n"
                                 "st.global.u32 [d0], r2; ret; }\n";

static struct {
    int step;
    CUdeviceptr data;
} arguments = {.step = 1};
static int launches;

static void fail(const char *what)
{
    fprintf(stderr, "failed: %s\n", what);
    exit(3);
}

static void check(void)
{
    int values[THREADS];
    CU(cuCtxSynchronize());
    CU(cuMemcpyDtoH(values, arguments.data, sizeof values));
    launches++;
    for (int i = 0; i < THREADS; i++)
        MUST(values[i] == launches);
}

static void launch_by(launch_fn *launch, void *kernel)
{
    void *params[] = {&arguments.step, &arguments.data};
    MUST(launch != NULL);
    CU(launch(kernel, 1, 1, 1, THREADS, 1, 1, 0, NULL, params, NULL));
    check();
}

/* The image is gone as soon as it is loaded. */
static void load(const char *name, CUlibrary *library, CUmodule *module)
{
    char *ptx = NULL;
    MUST(asprintf(&ptx, ptx_format, name) > 0);
    CU(library ? cuLibraryLoadData(library, ptx, NULL, NULL, 0, NULL, NULL, 0)
               : cuModuleLoadData(module, ptx));
    explicit_bzero(ptx, strlen(ptx));
    free(ptx);
}

static void use_library(const char *name)
{
    CUlibrary library = NULL;
    CUkernel kernel = NULL;
    CUfunction function = NULL;
    load(name, &library, NULL);
    CU(cuLibraryGetKernel(&kernel, library, name));
    CU(cuKernelGetFunction(&function, kernel));
    launch_by(cuLaunchKernel, kernel);
    launch_by(cuLaunchKernel, function);
    launch_by(cuLaunchKernel_ptsz, kernel);

    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    launch_by((launch_fn *)dlsym(driver, "cuLaunchKernel"), kernel);
    launch_by((launch_fn *)dlsym(RTLD_NEXT, "cuLaunchKernel"), kernel);

    void *found = NULL;
    CU(cuGetProcAddress("cuLaunchKernel", &found, 12000,
                        CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL));
    launch_by((launch_fn *)found, kernel);

    size_t size = sizeof arguments;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    CU(cuLaunchKernel(function, 1, 1, 1, THREADS, 1, 1, 0, NULL, NULL, extra));
    check();
    CU(cuLibraryUnload(library));
}

static void use_module(const char *name)
{
    CUmodule module = NULL;
    CUfunction function = NULL;
    load(name, NULL, &module);
    CU(cuModuleGetFunction(&function, module, name));
    launch_by(cuLaunchKernel, function);
    CU(cuModuleUnload(module));
}

int main(void)
{
    CUcontext context = NULL;
    CU(cuInit(0));
    CU(cuDevicePrimaryCtxRetain(&context, 0));
    CU(cuCtxSetCurrent(context));
    CU(cuMemAlloc(&arguments.data, THREADS * sizeof(int)));
    CU(cuMemsetD32(arguments.data, 0, THREADS));
    use_library("first");
    use_module("second");
    use_library("third");
    use_module("fourth");
    CU(cuDevicePrimaryCtxRelease(0));
    return 0;
}
