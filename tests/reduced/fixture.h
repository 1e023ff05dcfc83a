/* Arrays on the device, the kernel that most tests use, and checks of verdicts and messages. */
#ifndef TESTS_REDUCED_FIXTURE_H
#define TESTS_REDUCED_FIXTURE_H

#include <criterion/criterion.h>
#include <redundancy/redundancy.h>

#include <cmath>
#include <random>
#include <string>
#include <vector>

/* More than one tile of the library's kernels, and no multiple of anything. */
constexpr int count = 2500;
constexpr int block = 128;
constexpr int grid = (count + block - 1) / block;

__device__ inline int thread_index()
{
    return static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x);
}

template <class T> __global__ void axpy(int n, T a, const T *x, T *y)
{
    const int i = thread_index();
    if (i < n)
        y[i] += a * x[i];
}

template <class T> struct on_device {
    T *data = nullptr;
    size_t bytes;

    explicit on_device(const std::vector<T> &values) : bytes(values.size() * sizeof(T))
    {
        cr_assert_eq(cudaMalloc(&data, bytes), cudaSuccess);
        set(values);
    }
    on_device(const on_device &) = delete;
    ~on_device()
    {
        cudaFree(data);
    }

    void set(const std::vector<T> &values) const
    {
        cr_assert_eq(cudaMemcpy(data, values.data(), bytes, cudaMemcpyHostToDevice), cudaSuccess);
    }

    std::vector<T> get() const
    {
        std::vector<T> values(bytes / sizeof(T));
        cr_assert_eq(cudaMemcpy(values.data(), data, bytes, cudaMemcpyDeviceToHost), cudaSuccess);
        return values;
    }

    rk_buffer as(rk_role role) const
    {
        return std::is_same<T, double>::value ? rk_doubles(data, bytes, role)
                                              : rk_buffer_of(data, bytes, role);
    }
};

using doubles = on_device<double>;

inline std::vector<double> uniform(double low, double high, unsigned seed, int size = count)
{
    std::mt19937_64 bits(seed);
    std::vector<double> values(size);
    for (double &value : values)
        value = low + ((high - low) * static_cast<double>(bits() >> 11) * 0x1p-53);
    return values;
}

/* All that the library has logged since the first call. */
inline const std::string &logged()
{
    static auto *text = new std::string; /* It must outlive main(). */
    rk_set_log_callback([](void *, rk_log_level, const char *line) { (*text += line) += '\n'; },
                        nullptr);
    return *text;
}

inline void listen()
{
    (void)logged();
}

#define assert_says(text, words)                                                            \
    cr_assert(std::string(text).find(words) != std::string::npos, "no '%s' in '%s'", words, \
              std::string(text).c_str())

#define assert_ok(call) cr_assert_eq((call), RK_OK, "%s", rk_last_error())

inline rk_report wait_for(rk_status expected)
{
    rk_report report = RK_REPORT_INIT;
    const rk_status status = rk_wait(&report);
    cr_assert_eq(status, expected, "%s: %s", rk_status_name(status), rk_last_error());
    return report;
}

/* That many launches were checked and clean. */
inline void expect_clean(uint64_t launches, uint64_t fallbacks = 0)
{
    const rk_counts counts = wait_for(RK_OK).counts;
    cr_assert_eq(counts.launches, launches);
    cr_assert_eq(counts.checked, launches);
    cr_assert_eq(counts.mismatched, 0);
    cr_assert_eq(counts.fallbacks, fallbacks, "%s", logged().c_str());
}

/* A launch was refused with these words, and nothing was run. */
inline void expect_refusal(rk_status status, rk_status expected, const char *words)
{
    cr_assert_eq(status, expected, "%s: %s", rk_status_name(status), rk_last_error());
    assert_says(rk_last_error(), words);
    cr_assert_eq(wait_for(expected).counts.launches, 0);
}

/* y += a * x, with y as buffer 0. */
struct problem {
    doubles y{uniform(1, 2, 1)}, x{uniform(1, 2, 2)};
    double a = 0.3;
    rk_buffer buffers[2] = {y.as(RK_INOUT), x.as(RK_INPUT)};
    rk_loss losses[2] = {};
    rk_options options = rk_reduced_options(buffers, losses, 2);
    rk_fault fault = {};

    problem() = default;
    explicit problem(uint32_t steps)
    {
        losses[0].steps = steps;
    }

    rk_status launch() const
    {
        return RK_LAUNCH_REDUCED(&options, axpy<double>, axpy<float>, grid, block, count, a, x.data,
                                 y.data);
    }

    rk_status calibrate() const
    {
        return RK_CALIBRATE(&options, axpy<double>, axpy<float>, grid, block, count, a, x.data,
                            y.data);
    }

    /* In every later launch, flip one bit of one of y's doubles. */
    void plant(unsigned replica, size_t element, unsigned bit)
    {
        fault = {replica, 0, (element * sizeof(double)) + (bit / 8),
                 static_cast<unsigned char>(1U << (bit % 8))};
        options.faults = &fault;
        options.fault_count = 1;
    }
};

#endif
