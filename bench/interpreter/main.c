/* Times the PTX interpreter on one core: thread-instructions a second for four kernels, and the
 * cost of a launch that does almost nothing. Answers are checked first. The figures describe the
 * host, and say nothing of any GPU. */
#include <stdlib.h>
#include <time.h>

#include "tests/emulator/exec/plain_host.h"

#define N 256U
#define BLOCK 256U
#define BATCHES 9
#define BATCH_SECONDS 0.05

typedef struct {
    float *in, *out;
    unsigned n;
} arguments;

/* The inputs are small whole numbers, so every sum is exact in any order. */
static float stream(const float *in, unsigned i)
{
    return (2 * in[i]) + 1;
}

static float gemm(const float *in, unsigned i)
{
    float sum = 0;
    for (unsigned k = 0; k < N; k++)
        sum += in[(i / N * N) + k] * in[(k * N) + (i % N)];
    return sum;
}

static float reduce(const float *in, unsigned i)
{
    float sum = 0;
    for (unsigned k = 0; k < BLOCK; k++)
        sum += in[(i / BLOCK * BLOCK) + k];
    return sum;
}

static float diverge(const float *in, unsigned i)
{
    (void)in;
    unsigned steps = 0;
    for (uint64_t x = i + 1; x != 1; steps++)
        x = x % 2 ? (3 * x) + 1 : x / 2;
    return (float)steps;
}

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + ((double)now.tv_nsec * 1e-9);
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static uint64_t run(rk_exec_kernel *kernel, const rk_exec_launch *launch)
{
    rk_exec_error error;
    uint64_t instructions = 0;
    if (!plain_host_run(kernel, launch, &instructions, &error)) {
        (void)fprintf(stderr, "%s\n", error.message);
        exit(EXIT_FAILURE);
    }
    return instructions;
}

/* Seconds a launch in each batch, sorted. The clock is read once for `repeats` launches. */
static void time_launches(rk_exec_kernel *kernel, const rk_exec_launch *launch, unsigned repeats,
                          double seconds[BATCHES])
{
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = thread_seconds();
        unsigned launches = 0;
        for (; thread_seconds() - start < BATCH_SECONDS; launches += repeats)
            for (unsigned i = 0; i < repeats; i++)
                run(kernel, launch);
        seconds[batch] = (thread_seconds() - start) / launches;
    }
    qsort(seconds, BATCHES, sizeof seconds[0], by_value);
}

static void report_rate(rk_exec_module *module, const char *name,
                        float (*twin)(const float *, unsigned), const arguments *args)
{
    rk_exec_kernel *kernel = rk_exec_module_kernel(module, name);
    rk_exec_launch launch = plain_host_launch(N * N / BLOCK, BLOCK, args);
    double millions = (double)run(kernel, &launch) * 1e-6;
    for (unsigned i = 0; i < N * N; i++) {
        if (args->out[i] != twin(args->in, i)) {
            (void)fprintf(stderr, "%s: element %u is wrong\n", name, i);
            exit(EXIT_FAILURE);
        }
    }
    double seconds[BATCHES];
    time_launches(kernel, &launch, 1, seconds);
    printf("%-8s %6.0f million thread-instructions/s (%.0f to %.0f)\n", name,
           millions / seconds[BATCHES / 2], millions / seconds[BATCHES - 1], millions / seconds[0]);
}

static void report_idle_launch(rk_exec_module *module, unsigned blocks, unsigned threads)
{
    arguments nothing = {0};
    rk_exec_launch launch = plain_host_launch(blocks, threads, &nothing);
    double seconds[BATCHES];
    time_launches(rk_exec_module_kernel(module, "stream"), &launch, 100, seconds);
    printf("idle launch of %2u x %3u threads %6.2f us (%.2f to %.2f)\n", blocks, threads,
           seconds[BATCHES / 2] * 1e6, seconds[0] * 1e6, seconds[BATCHES - 1] * 1e6);
}

int main(void)
{
    plain_host host;
    rk_exec_error error;
    plain_host_open(&host);
    rk_exec_module *module = plain_host_load(&host, KERNELS_PTX, &error);
    arguments args = {plain_host_alloc(&host, sizeof(float) * N * N),
                      plain_host_alloc(&host, sizeof(float) * N * N), N};
    if (!module || !args.in || !args.out) {
        (void)fprintf(stderr, "%s\n", module ? "out of memory" : error.message);
        return EXIT_FAILURE;
    }
    for (unsigned i = 0; i < N * N; i++)
        args.in[i] = (float)(i * 7 % 13);

    printf("Median (and range) of %d batches, in this thread's CPU time\n", BATCHES);
    report_rate(module, "stream", stream, &args);
    report_rate(module, "gemm", gemm, &args);
    report_rate(module, "reduce", reduce, &args);
    report_rate(module, "diverge", diverge, &args);
    report_idle_launch(module, 1, 32);
    report_idle_launch(module, 16, BLOCK);

    rk_exec_module_unload(module);
    plain_host_close(&host);
    return EXIT_SUCCESS;
}
