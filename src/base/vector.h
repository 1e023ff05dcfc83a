/* Growing arrays. A zeroed one is empty; free() its items. */
#ifndef RK_BASE_VECTOR_H
#define RK_BASE_VECTOR_H

#include "base/log.h"

#include <stddef.h>

#define RK_VECTOR(type)         \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* Make room for `more` items after the last. */
#define RK_VECTOR_RESERVE(vector, more)                                               \
    rk_vector_reserve((void *)&(vector)->items, (vector)->count, &(vector)->capacity, \
                      sizeof *(vector)->items, (more))

/* Add copies of the `more` items at `source`. */
#define RK_VECTOR_APPEND(vector, source, more)                                        \
    rk_vector_append((void *)&(vector)->items, &(vector)->count, &(vector)->capacity, \
                     sizeof *(vector)->items, (const void *)(source), (more))

/* `items` is the address of the vector's pointer. On failure the vector is as it was. */
rk_status rk_vector_reserve(void *items, size_t count, size_t *capacity, size_t item_size,
                            size_t more);
rk_status rk_vector_append(void *items, size_t *count, size_t *capacity, size_t item_size,
                           const void *source, size_t more);

static inline size_t rk_round_up(size_t size, size_t multiple)
{
    return (size + multiple - 1) / multiple * multiple;
}

#endif
