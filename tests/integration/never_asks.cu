/* Corrupts a launch, unless told "clean", and exits without calling rk_wait(). */
#include <cstring>
#include <redundancy/redundancy.h>

__global__ void set(int *out)
{
    *out = 1;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    int *out = nullptr;
    if (cudaMalloc(&out, sizeof *out) != cudaSuccess)
        return 1;
    const rk_buffer buffer = rk_buffer_of(out, sizeof *out, RK_INOUT);
    const rk_fault fault = {0, 0, 0, 2};
    rk_options options = rk_options_of(RK_DETECT, &buffer, 1);
    options.faults = &fault;
    options.fault_count = strcmp(mode, "clean") != 0;
    if (RK_LAUNCH_EX(&options, set, 1, 1, out) != RK_OK)
        return 1;
    if (strcmp(mode, "reset") == 0) {
        (void)cudaDeviceSynchronize();
        (void)cudaDeviceReset();
    }
    return 0;
}
