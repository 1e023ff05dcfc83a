/* Intrinsics that nvcc has and clang's headers lack, declared so that clang-tidy can read kernels.
 */
template <class T> __device__ void __stcg(T *address, T value);
