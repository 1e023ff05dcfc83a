/* Fdtd2d: `depth` time steps of Maxwell's equations on a staggered two-dimensional grid. In each,
 * the electric fields ey and ex follow the slopes of the magnetic field hz, and then hz follows
 * their curl. A source drives the top row of ey. In every kernel a thread owns one element of the
 * field that it writes, and reads no other element of that field. */
#include "apps/kernel.h"
#include "apps/reference.h"

namespace app
{

/* The scheme is stable while their product is at most 1/2. */
constexpr float fdtd_electric = 0.5F;
constexpr float fdtd_magnetic = 0.7F;

__device__ inline void advance_ey(point at, int rows, int cols, int time, const float *source,
                                  const float *hz, float *ey)
{
    if (at.y >= rows || at.x >= cols)
        return;
    const int index = (at.y * cols) + at.x;
    if (at.y == 0)
        ey[index] = source[time];
    else
        ey[index] -= fdtd_electric * (hz[index] - hz[index - cols]);
}

__device__ inline void advance_ex(point at, int rows, int cols, const float *hz, float *ex)
{
    const int index = (at.y * cols) + at.x;
    if (at.y < rows && at.x > 0 && at.x < cols)
        ex[index] -= fdtd_electric * (hz[index] - hz[index - 1]);
}

__device__ inline void advance_hz(point at, int rows, int cols, const float *ex, const float *ey,
                                  float *hz)
{
    const int index = (at.y * cols) + at.x;
    if (at.y < rows - 1 && at.x < cols - 1)
        hz[index] -= fdtd_magnetic * (ex[index + 1] - ex[index] + ey[index + cols] - ey[index]);
}

__global__ void fdtd_step1_kernel(int rows, int cols, int time, const float *source,
                                  const float *hz, float *ey)
{
    advance_ey(here(), rows, cols, time, source, hz, ey);
}

__global__ void fdtd_step2_kernel(int rows, int cols, const float *hz, float *ex)
{
    advance_ex(here(), rows, cols, hz, ex);
}

__global__ void fdtd_step3_kernel(int rows, int cols, const float *ex, const float *ey, float *hz)
{
    advance_hz(here(), rows, cols, ex, ey, hz);
}

static void describe(shape size, workload &work)
{
    const int rows = size.rows;
    const int cols = size.cols;
    const array source = work.add_random("source", size.depth);
    const array ex = work.add_random("ex", size.area());
    const array ey = work.add_random("ey", size.area());
    const array hz = work.add_random("hz", size.area());
    const launch_shape threads = per_element(rows, cols);
    for (int time = 0; time < size.depth; time++) {
        add_launch<advance_ey>(work, fdtd_step1_kernel, threads, {ey}, rows, cols, time, source, hz,
                               ey);
        add_launch<advance_ex>(work, fdtd_step2_kernel, threads, {ex}, rows, cols, hz, ex);
        add_launch<advance_hz>(work, fdtd_step3_kernel, threads, {hz}, rows, cols, ex, ey, hz);
    }
}

static int on_cpu(shape size, doubles &arrays)
{
    const int cols = size.cols;
    double *ex = arrays.at("ex").data();
    double *ey = arrays.at("ey").data();
    double *hz = arrays.at("hz").data();
    for (const double source : arrays.at("source")) {
        parallel_for(0, size.rows, cols, [=](int i) {
            for (int n = i * cols; n < (i + 1) * cols; n++)
                ey[n] = i == 0 ? source : ey[n] - (fdtd_electric * (hz[n] - hz[n - cols]));
            for (int n = (i * cols) + 1; n < (i + 1) * cols; n++)
                ex[n] -= fdtd_electric * (hz[n] - hz[n - 1]);
        });
        parallel_for(0, size.rows - 1, cols, [=](int i) {
            for (int n = i * cols; n < ((i + 1) * cols) - 1; n++)
                hz[n] -= fdtd_magnetic * (ex[n + 1] - ex[n] + ey[n + cols] - ey[n]);
        });
    }
    return 6 * size.depth; /* two for an electric field, then four for hz */
}

const application fdtd2d = {"fdtd2d", {19, 37, 4}, {2048, 2048, 500}, describe, on_cpu};

} // namespace app
