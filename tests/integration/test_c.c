/* The launch macros in C, which converts no argument. */
#include "c_kernels.h"

#include <criterion/criterion.h>
#include <redundancy/redundancy.h>

enum {
    N = 40,
    BYTES = N * sizeof(float)
};

static float *y;

static void quiet(void *user, rk_log_level level, const char *message)
{
    (void)user;
    (void)level;
    (void)message;
}

static void setup(void)
{
    float ones[N];
    for (int i = 0; i < N; i++)
        ones[i] = 1;
    rk_set_log_callback(quiet, NULL);
    cr_assert_eq(cudaMalloc((void **)&y, BYTES), cudaSuccess);
    cr_assert_eq(cudaMemcpy(y, ones, BYTES, cudaMemcpyHostToDevice), cudaSuccess);
}

TestSuite(c, .init = setup);

static void assert_all(float wanted)
{
    float values[N];
    cr_assert_eq(cudaMemcpy(values, y, BYTES, cudaMemcpyDeviceToHost), cudaSuccess);
    for (int i = 0; i < N; i++)
        cr_assert_eq(values[i], wanted, "y[%d] is %g, not %g", i, values[i], wanted);
}

static int counted(int value, int *count)
{
    ++*count;
    return value;
}

Test(c, every_form_of_launch_works)
{
    const rk_buffer buffer = rk_buffer_of(y, BYTES, RK_INOUT);
    const rk_options options = rk_options_of(RK_LXBSKE, &buffer, 1);
    const rk_options automatic = rk_options_of(RK_AUTO, &buffer, 1);
    const struct c_span span = {N, y};
    int evaluated = 0;
    cudaKernel_t handle = NULL;
    cr_assert_eq(cudaGetKernel(&handle, (const void *)c_scale), cudaSuccess);

    cr_assert_eq(RK_LAUNCH(RK_AUTO, c_scale, 2, rk_dim3(32, 1, 1), y, BYTES, counted(N, &evaluated),
                           2.0F, y),
                 RK_OK);
    cr_assert_eq(RK_LAUNCH_EX(&options, c_shift, 2, 32, RK_SKE, span, NULL), RK_OK, "%s",
                 rk_last_error());
    cr_assert_eq(RK_LAUNCH(RK_LMKE, handle, 2, 32, y, BYTES, N, 5.0F, y), RK_OK, "%s",
                 rk_last_error());
    rk_region *region = rk_region_begin(&automatic);
    cr_assert_eq(RK_REGION_LAUNCH(region, c_scale, 2, 32, 0, N, 2.0F, y), RK_OK);
    cr_assert_eq(rk_region_end(region), RK_OK);

    rk_report report = {0};
    cr_assert_eq(rk_wait(&report), RK_OK);
    cr_assert_eq(report.counts.checked, 4);
    cr_assert_eq(evaluated, 1);
    assert_all(30);
}

static void assert_invalid(rk_status status, const char *text)
{
    cr_assert_eq(status, RK_ERR_INVALID, "wanted: %s", text);
    cr_assert(strstr(rk_last_error(), text), "%s", rk_last_error());
    cr_assert_eq(rk_wait(NULL), RK_ERR_INVALID);
}

Test(c, wrong_counts_sizes_and_kinds_are_errors_not_garbage)
{
    assert_invalid(RK_LAUNCH(RK_AUTO, c_scale, 2, 32, y, BYTES, N, y),
                   "2 arguments were given, but the kernel takes 3");
    assert_invalid(RK_LAUNCH(RK_AUTO, c_scale, 2, 32, y, BYTES), "0 arguments were given");
    assert_invalid(RK_LAUNCH(RK_AUTO, c_scale, 2, 32, y, BYTES, N, 2.0, y),
                   "argument 2 has 8 bytes, but the kernel takes 4");
    assert_invalid(RK_LAUNCH(RK_AUTO, c_scale, 2, 32, y, BYTES, N, 2, y),
                   "argument 2 is an integer");
    assert_invalid(RK_LAUNCH(RK_NONE, c_scale, 2, 32, y, BYTES, N, 2, y),
                   "argument 2 is an integer");
    assert_invalid(RK_LAUNCH(RK_AUTO, c_scale, 2, 32, y, BYTES, 40.0F, 2.0F, y),
                   "argument 1 is a floating-point");
    assert_all(1);
}
