/* To C, an extern "C" kernel is a function: its host stub. */
#ifndef RK_TESTS_C_KERNELS_H
#define RK_TESTS_C_KERNELS_H

#include <redundancy/ske.h>

struct c_span {
    int count;
    float *data;
};

#ifndef __CUDACC__
void c_scale(int n, float factor, float *y);
void c_shift(rk_ske ske, struct c_span span, const float *optional);
#endif

#endif
