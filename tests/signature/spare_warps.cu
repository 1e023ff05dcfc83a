/* An update in place by 128 threads. With signature threads that takes five warps of a block's
 * eight, and the other three must leave at once. */
constexpr int threads = 128;

__global__ void update(const float *in, float *first, float *second)
{
    const int me = static_cast<int>(threadIdx.x);
    first[me] = (in[me] * 2) + 1;
    second[me] = (in[me + threads] * 3) + static_cast<float>(me);
}

int main()
{
    constexpr size_t bytes = sizeof(float) * 2 * threads;
    float *values = nullptr;
    if (cudaMalloc(&values, bytes) != cudaSuccess || cudaMemset(values, 1, bytes) != cudaSuccess)
        return 1;
    update<<<1, threads>>>(values, values, values + threads);
    return cudaDeviceSynchronize() != cudaSuccess || cudaFree(values) != cudaSuccess;
}
