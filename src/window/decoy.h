/* What the host and the kernel of decoy.cu tell each other, in pinned memory. C and CUDA C++. */
#ifndef RK_WINDOW_DECOY_H
#define RK_WINDOW_DECOY_H

#include <stdint.h>

typedef struct rk_decoy_words {
    uint32_t queued; /* the number of the latest decoy whose launch has been queued behind it */
    uint32_t late;   /* A decoy has given up waiting for that. */
} rk_decoy_words;

#endif
