/* The emulator computes what a GPU computes, instruction by instruction. */
#include <criterion/criterion.h>
#include <cuda_runtime_api.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define GPU_FILE OUTPUT_DIRECTORY "/gpu.results"
#define EMULATOR_FILE OUTPUT_DIRECTORY "/emulator.results"

static bool succeeds(char *const command[])
{
    pid_t child;
    int status;
    return posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0 &&
           waitpid(child, &status, 0) == child && status == 0;
}

#define SUCCEEDS(...) succeeds((char *const[]){__VA_ARGS__, NULL})

Test(differential, every_variant_runs_under_rk_emulate, .timeout = 280)
{
    char path[] = OUTPUT_DIRECTORY "/emulator-alone.results";
    cr_assert(SUCCEEDS(RK_PROGRAM, "emulate", RESULTS_PROGRAM, "record", path));
    cr_expect(SUCCEEDS(RESULTS_PROGRAM, "compare", path, path), "the file is not whole");
}

Test(differential, emulator_and_gpu_agree_on_every_opcode, .timeout = 280)
{
    int major = 0;
    if (cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0) != cudaSuccess ||
        major < 9)
        cr_skip_test("needs a GPU of compute capability 9.0 or later");

    char gpu[] = GPU_FILE;
    char emulator[] = EMULATOR_FILE;
    cr_assert(SUCCEEDS(RESULTS_PROGRAM, "record", gpu));
    cr_assert(SUCCEEDS(RK_PROGRAM, "emulate", RESULTS_PROGRAM, "record", emulator));
    cr_expect(SUCCEEDS(RESULTS_PROGRAM, "compare", gpu, emulator),
              "the differences are listed above");
}
