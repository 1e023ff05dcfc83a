/* Protecting a kernel from plain C.
 *
 *     nvcc -c from_c_kernel.cu
 *     gcc from_c.c from_c_kernel.o $(pkg-config --cflags --libs redundancy) -lstdc++ */
#include <redundancy/redundancy.h>

#include <stdio.h>

/* To C, an extern "C" kernel is a function whose address can be taken. */
void powers(float base, float *out);

int main(void)
{
    float result[20];
    void *out = NULL;
    if (cudaMalloc(&out, sizeof result) != cudaSuccess) {
        fputs("cannot allocate device memory\n", stderr);
        return 1;
    }

    /* C converts no arguments here: the base must be 2.0f, not 2 or 2.0. */
    RK_LAUNCH(RK_AUTO, powers, 1, 20, out, sizeof result, 2.0f, out);
    rk_report report = RK_REPORT_INIT;
    const rk_status status = rk_wait(&report);
    const cudaError_t copied = cudaMemcpy(result, out, sizeof result, cudaMemcpyDeviceToHost);
    cudaFree(out);
    if (status != RK_OK || copied != cudaSuccess) {
        fprintf(stderr, "%s\n", status != RK_OK ? rk_last_error() : cudaGetErrorString(copied));
        return 1;
    }

    for (unsigned i = 0; i < 20; i++) {
        if (result[i] != (float)(1U << i)) {
            fprintf(stderr, "2 to the power %u is not %g\n", i, result[i]);
            return 1;
        }
    }
    printf("2 to the power 19 is %.0f; launches checked: %d\n", result[19],
           (int)report.counts.checked);
    return report.counts.checked != 1;
}
