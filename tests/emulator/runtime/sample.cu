// A small program for check_emulate.sh to run. Its argument says what it does.
#include <chrono>
#include <cstdio>
#include <cstring>

__global__ void greet(int number)
{
    printf("hello %d\n", number);
}

__global__ void nothing()
{
}

static void time_launches()
{
    const int launches = 1000000;
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < launches; i++)
        nothing<<<1, 1>>>();
    cudaDeviceSynchronize();
    std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    printf("%.2f microseconds a launch\n", time.count() / launches);
}

int main(int argc, char **argv)
{
    const char *task = argc > 1 ? argv[1] : "";
    if (strcmp(task, "array") == 0) {
        cudaFreeArray(nullptr);
    } else if (strcmp(task, "launches") == 0) {
        time_launches();
    } else {
        int sms = 0;
        cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
        greet<<<1, 1>>>(sms);
        cudaDeviceSynchronize();
    }
    cudaError_t error = cudaGetLastError();
    puts(cudaGetErrorName(error));
    return error != cudaSuccess;
}
