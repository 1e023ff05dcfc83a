/* Applications in double precision, whose kernels are templates and so have single-precision twins.
 *
 * A pass over an application's launches starts from its inputs, and so can be repeated. Failures
 * throw. */
#ifndef APPS_DOUBLES_H
#define APPS_DOUBLES_H

#include "apps/instance.h"
#include "apps/kernel.h"

#include <functional>

namespace app
{

class double_instance;

struct double_application {
    const char *name;
    shape small, standard;

    /* Add the arrays and the launches. */
    void (*describe)(shape size, double_instance &work);

    /* From the inputs, compute every result on the CPU. */
    void (*reference)(shape size, doubles &arrays);
};

extern const double_application hotspot, nmf, conjugate_gradient;

/* Expected precision losses: for each kernel, and under the null pointer for the whole region. */
using losses = std::map<const void *, std::vector<rk_loss>>;

struct double_protection {
    rk_scheme scheme = RK_REDUCED;
    bool region = false;
    losses *learnt = nullptr;
    bool calibrating = false;
    const rk_fault *fault = nullptr;
};

class double_instance
{
  public:
    double_instance(const double_application &program, shape size, uint64_t seed);

    size_t launch_count() const
    {
        return launches.size();
    }

    /* Queue one pass on the default stream. The plain form makes no call of the library. */
    void enqueue() const;
    void enqueue(const double_protection &how) const;

    /* Wait, and copy out the results. */
    doubles download() const;

    /* Require the results on the device to be those of the CPU reference, to ten digits. */
    void require_reference() const;

    /* For describe(). Numbers are uniform in [low, high), and need all 53 bits. */
    double draw(double low, double high);
    const double *add_input(const char *name, size_t count, double low, double high);
    double *add_result(const char *name, size_t count);
    double *add_scratch(size_t count);

    /* Append kernel<<<threads>>>(values...). Each pointer is the start of an array. The kernel
     * updates those that are not const, or with RK_WRITE_ONLY replaces them. */
    template <class... P, class... Q>
    void add_launch(void (*kernel)(P...), void (*twin)(Q...), launch_shape threads, rk_role role,
                    typename std::common_type<P>::type... values)
    {
        launch added;
        added.kernel = reinterpret_cast<const void *>(kernel);
        (list(added, values, role), ...);
        added.plain = [=] { kernel<<<threads.grid, threads.block>>>(values...); };
        added.protect = [=](const rk_options &options) {
            return RK_LAUNCH_REDUCED(&options, kernel, twin, threads.grid, threads.block,
                                     values...);
        };
        added.record = [=](rk_region *region) {
            RK_REGION_LAUNCH_REDUCED(region, kernel, twin, threads.grid, threads.block, 0,
                                     values...);
        };
        launches.push_back(std::move(added));
    }

  private:
    struct launch {
        const void *kernel = nullptr;
        std::vector<rk_buffer> buffers;
        std::function<void()> plain;
        std::function<rk_status(const rk_options &)> protect;
        std::function<void(rk_region *)> record;
    };

    const double_application &program;
    const shape size;
    workload numbers;
    doubles inputs;
    std::map<std::string, rk_buffer> outputs;
    std::vector<device_floats> memory;
    std::vector<rk_buffer> arrays; /* with their roles in a region */
    std::vector<launch> launches;

    double *add_array(size_t count, rk_role role);
    void list_array(launch &added, const void *data, rk_role role) const;

    template <class T> void list(launch &added, T value, rk_role role) const
    {
        if constexpr (std::is_pointer_v<T>)
            list_array(added, value, std::is_const_v<std::remove_pointer_t<T>> ? RK_INPUT : role);
    }
};

/* Learn the losses of each kernel and of the region, from the inputs of seeds 1 to 3. */
losses calibrate(const double_application &program, shape size);

/* The fewest bits that are checked in any buffer, per launch or as a region; 0 if one is unfit. */
double fewest_bits(const losses &learnt, bool region);

/* A thread for each element. */
template <class T> __global__ void copy_array(int count, const T *from, T *to)
{
    if (here().x < count)
        to[here().x] = from[here().x];
}

} // namespace app

#endif
