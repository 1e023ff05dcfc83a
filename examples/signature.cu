/* A tiled matrix multiplication under RK_SIGNATURE. It has shared memory and barriers, so it gives
 * up two lanes of each warp through the rk_signer helpers. The scheme is chosen at run time. */
#include <redundancy/redundancy.h>
#include <redundancy/signature.h>

#include <cstdio>

constexpr int width = 32, height = 8;

/* A thread owns one element of c. It fetches its own column of b, so it does not matter which
 * columns share the block. */
__global__ void multiply(rk_signer signer, int n, const float *a, const float *b, float *c)
{
    __shared__ float a_tile[height][width], b_tile[width][width];
    const int x = static_cast<int>(threadIdx.x), y = static_cast<int>(threadIdx.y);
    const int col = static_cast<int>(signer.column());
    const int row = (static_cast<int>(blockIdx.y) * height) + y;

    float sum = 0;
    for (int k = 0; k < n; k += width) {
        a_tile[y][x] = a[(row * n) + k + x];
        for (int i = y; i < width; i += height)
            b_tile[i][x] = b[((k + i) * n) + col];
        __syncthreads(); /* the tiles are whole */
        for (int i = 0; i < width; i++)
            sum += a_tile[y][i] * b_tile[i][x];
        __syncthreads(); /* nobody reads them any more */
    }
    signer.store(&c[(row * n) + col], sum);
    signer.sign();
}

static bool is_product(int n, const float *a, const float *b, const float *c)
{
    for (int i = 0; i < n * n; i++) {
        float sum = 0; /* of small whole numbers, so it is exact */
        for (int k = 0; k < n; k++)
            sum += a[(i / n * n) + k] * b[(k * n) + (i % n)];
        if (c[i] != sum)
            return false;
    }
    return true;
}

int main()
{
    constexpr int n = 2 * width;
    constexpr size_t count = size_t{n} * n;
    float *a = nullptr;
    if (cudaMallocManaged(&a, 3 * count * sizeof *a) != cudaSuccess) {
        fprintf(stderr, "no GPU, or no memory on it\n");
        return 1;
    }
    float *b = a + count, *c = b + count;

    bool right = true;
    for (const rk_scheme scheme : {RK_SIGNATURE, RK_NONE}) {
        for (size_t i = 0; i < 3 * count; i++)
            a[i] = static_cast<float>(i % 13);
        RK_LAUNCH(scheme, multiply, dim3(n / width, n / height), dim3(width, height), c,
                  count * sizeof *c, RK_SIGNER, n, a, b, c);
        if (rk_wait(nullptr) != RK_OK) {
            fprintf(stderr, "%s: %s\n", rk_scheme_name(scheme), rk_last_error());
            return 1;
        }
        right &= is_product(n, a, b, c);
        printf("%s: %s\n", rk_scheme_name(scheme), right ? "right" : "wrong");
    }
    cudaFree(a);
    return right ? 0 : 1;
}
