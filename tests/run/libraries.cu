/* A program for `rk run` that calls cuBLAS and Thrust, and prints its results to the last bit. */
#include <cstdio>
#include <cublas_v2.h>
#include <thrust/device_vector.h>
#include <thrust/functional.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

int main()
{
    constexpr int n = 512;
    thrust::device_vector<float> a(n * n);
    thrust::device_vector<float> c(n * n);
    thrust::device_vector<int> keys(n * n);
    thrust::sequence(a.begin(), a.end(), 0.0F, 1e-6F);
    thrust::sequence(keys.begin(), keys.end());
    thrust::transform(keys.begin(), keys.end(), keys.begin(),
                      (thrust::placeholders::_1 * 7919) % 1009);

    cublasHandle_t blas = nullptr;
    const float one = 1;
    const float *in = a.data().get();
    if (cublasCreate(&blas) ||
        cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_T, n, n, n, &one, in, n, in, n, &one,
                    c.data().get(), n) ||
        cublasDestroy(blas))
        return 3;
    thrust::sort(keys.begin(), keys.end());
    thrust::inclusive_scan(keys.begin(), keys.end(), keys.begin());
    printf("%a %lld\n", thrust::reduce(c.begin(), c.end()),
           thrust::reduce(keys.begin(), keys.end(), 0LL));
    return 0;
}
