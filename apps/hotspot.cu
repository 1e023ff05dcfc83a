/* Hotspot: `depth` time steps, an even number, of a chip's temperature. A cell is heated by its own
 * power, and exchanges heat with four neighbours and the air; the chip's edges are insulated. A
 * thread owns one cell of the next step. */
#include "apps/doubles.h"

#include <algorithm>

namespace app
{

/* Conductances, times the time step over a cell's heat capacity. Stable while 2x + 2y + z < 1. */
constexpr double across = 0.21, down = 0.17, to_air = 0.013;
constexpr double air_kelvin = 353.15;

template <class T>
__global__ void hotspot_step(int rows, int cols, T x, T y, T z, T air, const T *power, const T *now,
                             T *next)
{
    const point at = here();
    if (at.y >= rows || at.x >= cols)
        return;
    const int i = (at.y * cols) + at.x;
    const T own = now[i];
    const T sideways = (now[i - (at.x > 0)] - own) + (now[i + (at.x < cols - 1)] - own);
    const T upwards =
        (now[at.y > 0 ? i - cols : i] - own) + (now[at.y < rows - 1 ? i + cols : i] - own);
    next[i] = own + (power[i] + (x * sideways) + (y * upwards) + (z * (air - own)));
}

static void describe(shape size, double_instance &work)
{
    const double *power = work.add_input("power", size.area(), 0, work.draw(0.1, 2));
    const double *now = work.add_input("start", size.area(), 320, work.draw(325, 360));
    double *const steps[] = {work.add_scratch(size.area()), work.add_result("kelvin", size.area())};
    for (int time = 0; time < size.depth; time++) {
        work.add_launch(hotspot_step<double>, hotspot_step<float>,
                        per_element(size.rows, size.cols), RK_WRITE_ONLY, size.rows, size.cols,
                        across, down, to_air, air_kelvin, power, now, steps[time % 2]);
        now = steps[time % 2];
    }
}

static void on_cpu(shape size, doubles &arrays)
{
    const std::vector<double> &power = arrays.at("power");
    std::vector<double> now = arrays.at("start");
    std::vector<double> next(now.size());
    const auto cell = [&](int row, int col) {
        return now[(std::clamp(row, 0, size.rows - 1) * size.cols) +
                   std::clamp(col, 0, size.cols - 1)];
    };
    for (int time = 0; time < size.depth; time++) {
        parallel_for(0, size.rows, size.cols, [&](int r) {
            for (int c = 0; c < size.cols; c++) {
                const double own = cell(r, c);
                next[(r * size.cols) + c] =
                    own + power[(r * size.cols) + c] +
                    (across * (cell(r, c - 1) + cell(r, c + 1) - (2 * own))) +
                    (down * (cell(r - 1, c) + cell(r + 1, c) - (2 * own))) +
                    (to_air * (air_kelvin - own));
            }
        });
        now.swap(next);
    }
    arrays["kelvin"] = now;
}

const double_application hotspot = {"hotspot", {19, 37, 4}, {1024, 1024, 20}, describe, on_cpu};

} // namespace app
