/* The demonstration that scripts/quickstart runs: one flipped bit spoils a matrix product, the same
 * bit is corrected when the product is protected, and the protection has a price.
 *
 * Exits with 77 if there is no GPU. On the emulator the price is counted in instructions, because
 * time there says nothing about a GPU. */
#include "emulator/control.h"

#include <redundancy/redundancy.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void multiply(unsigned n, const float *a, const float *b, float *c)
{
    const unsigned row = blockIdx.y * blockDim.y + threadIdx.y;
    const unsigned column = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (unsigned k = 0; k < n; k++)
        sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

namespace
{

void require(bool holds, const char *otherwise)
{
    if (!holds) {
        fprintf(stderr, "quickstart: %s\n", otherwise);
        exit(1);
    }
}

void require(cudaError_t error)
{
    require(error == cudaSuccess, cudaGetErrorString(error));
}

rk_report wait_for_verdict()
{
    rk_report report = RK_REPORT_INIT;
    const rk_status status = rk_wait(&report);
    require(status == RK_OK, rk_last_error());
    require(cudaDeviceSynchronize());
    return report;
}

/* C = A B. The entries are small whole numbers, so the CPU's result is exactly the GPU's. */
struct product {
    unsigned n;
    size_t bytes;
    dim3 block, grid;
    float *a = nullptr, *b = nullptr, *c = nullptr;
    std::vector<float> expected;

    explicit product(unsigned size)
        : n(size), bytes(sizeof(float) * n * n), block(32, 8), grid(n / block.x, n / block.y),
          expected(bytes / sizeof(float))
    {
        std::vector<float> host_a(expected.size());
        std::vector<float> host_b(expected.size());
        for (size_t i = 0; i < expected.size(); i++) {
            host_a[i] = static_cast<float>(1 + i % 7);
            host_b[i] = static_cast<float>(1 + i % 5);
        }
        for (size_t row = 0; row < n; row++)
            for (size_t k = 0; k < n; k++)
                for (size_t column = 0; column < n; column++)
                    expected[row * n + column] += host_a[row * n + k] * host_b[k * n + column];

        for (float **matrix : {&a, &b, &c})
            require(cudaMalloc(matrix, bytes));
        require(cudaMemcpy(a, host_a.data(), bytes, cudaMemcpyHostToDevice));
        require(cudaMemcpy(b, host_b.data(), bytes, cudaMemcpyHostToDevice));
        require(cudaMemset(c, 0, bytes));
    }

    product(const product &) = delete;
    product &operator=(const product &) = delete;

    ~product()
    {
        for (float *matrix : {a, b, c})
            cudaFree(matrix);
    }

    void launch_plainly() const
    {
        multiply<<<grid, block>>>(n, a, b, c);
        require(cudaGetLastError());
    }

    /* This is all that a program has to change. */
    void launch_protected() const
    {
        RK_LAUNCH(RK_AUTO, multiply, grid, block, c, bytes, n, a, b, c);
    }

    /* The longer form can plant a fault: here, in an exponent in the middle of the first run's C.
     */
    void launch_with_fault(rk_scheme scheme) const
    {
        const rk_buffer output = rk_buffer_of(c, bytes, RK_INOUT);
        const rk_fault fault = {0, 0, bytes / 2 + 3, 0x04};
        rk_options options = rk_options_of(scheme, &output, 1);
        options.faults = &fault;
        options.fault_count = 1;
        RK_LAUNCH_EX(&options, multiply, grid, block, n, a, b, c);
    }

    /* Print how C compares with the CPU's, and clear it. Returns how many entries are wrong. */
    size_t show_result() const
    {
        std::vector<float> result(expected.size());
        require(cudaMemcpy(result.data(), c, bytes, cudaMemcpyDeviceToHost));
        require(cudaMemset(c, 0, bytes));
        size_t wrong = 0;
        for (size_t i = 0; i < result.size(); i++) {
            if (result[i] != expected[i] && wrong++ == 0)
                printf("   C[%zu][%zu] is %.9g, and should be %.9g.\n", i / n, i % n, result[i],
                       expected[i]);
        }
        printf("   Wrong entries: %zu of %zu.\n", wrong, result.size());
        return wrong;
    }
};

/* Of one launch, once the first few have set things up: microseconds on a GPU (the median of five
 * batches), or millions of instructions on the emulator. */
template <class Launch> double cost_of(const rk_emulator_control *emulator, Launch launch)
{
    const auto run = [&](int launches) {
        for (int i = 0; i < launches; i++)
            launch();
        wait_for_verdict();
    };
    run(3);
    if (emulator) {
        const uint64_t before = emulator->counts().instructions;
        run(1);
        return static_cast<double>(emulator->counts().instructions - before) / 1e6;
    }

    const int batch = 50;
    std::vector<double> times;
    for (int i = 0; i < 5; i++) {
        const auto start = std::chrono::steady_clock::now();
        run(batch);
        const std::chrono::duration<double, std::micro> time =
            std::chrono::steady_clock::now() - start;
        times.push_back(time.count() / batch);
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

void print_message(void * /*user*/, rk_log_level /*level*/, const char *message)
{
    printf("   libredundancy: %s\n", message);
}

} // namespace

int main()
{
    cudaDeviceProp gpu{};
    const cudaError_t found = cudaGetDeviceProperties(&gpu, 0);
    if (found != cudaSuccess) {
        printf("No usable GPU (%s).\n", cudaGetErrorName(found));
        return 77;
    }
    const rk_emulator_control *emulator = rk_emulator_find();
    rk_set_log_callback(print_message, nullptr);

    const product p(emulator ? 64 : 1024);
    printf("Multiplying two %u x %u matrices on %s.\n", p.n, p.n,
           emulator ? "the CPU emulator, not on a GPU" : gpu.name);

    puts("\n1. A plain launch, with no fault.");
    p.launch_plainly();
    require(p.show_result() == 0, "the plain launch is wrong without any fault");

    /* Measured before the faults: the launch after a mismatch is rerun to find its cause. */
    const double plain = cost_of(emulator, [&] { p.launch_plainly(); });
    const double checked = cost_of(emulator, [&] { p.launch_protected(); });
    size_t extra_bytes = 0;
    rk_memory_usage(&extra_bytes, nullptr);

    puts("\n2. Unprotected, with one bit flipped. No call fails, and nothing warns.");
    p.launch_with_fault(RK_NONE);
    wait_for_verdict();
    require(p.show_result() == 1, "the fault did not spoil exactly one entry");

    puts("\n3. Under RK_AUTO, with the same bit flipped.");
    p.launch_with_fault(RK_AUTO);
    const rk_report report = wait_for_verdict();
    require(p.show_result() == 0 && report.counts.corrected == 1, "the fault was not corrected");

    puts("\n4. What RK_AUTO costs while nothing goes wrong.");
    const char *unit = emulator ? "million instructions" : "microseconds";
    printf("   Plain launch:     %8.1f %s\n", plain, unit);
    printf("   Protected launch: %8.1f %s (%.2f times as many)\n", checked, unit, checked / plain);
    printf("   Extra device memory: %zu KiB, for an output of %zu KiB\n", extra_bytes >> 10,
           p.bytes >> 10);
    if (emulator)
        puts("   The emulator's speed says nothing about a GPU's, so no time is shown.");
    return 0;
}
