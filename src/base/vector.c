/* Growing arrays. */
#include "base/vector.h"

#include <stdlib.h>
#include <string.h>

/* The pointer is moved as bytes, since its type differs from vector to vector. */
static char *pointer_in(const void *items)
{
    char *pointer = NULL;
    memcpy((void *)&pointer, items, sizeof pointer);
    return pointer;
}

rk_status rk_vector_reserve(void *items, size_t count, size_t *capacity, size_t item_size,
                            size_t more)
{
    if (more <= *capacity - count)
        return RK_OK;
    const size_t wanted = count + (more > count ? more : count);
    char *grown = wanted < count ? NULL : reallocarray(pointer_in(items), wanted, item_size);
    if (!grown)
        return rk_fail(RK_ERR_NOMEM, "no host memory for %zu items of %zu bytes", wanted,
                       item_size);
    memcpy(items, (const void *)&grown, sizeof grown);
    *capacity = wanted;
    return RK_OK;
}

rk_status rk_vector_append(void *items, size_t *count, size_t *capacity, size_t item_size,
                           const void *source, size_t more)
{
    if (more == 0)
        return RK_OK;
    RK_TRY(rk_vector_reserve(items, *count, capacity, item_size, more));
    memcpy(pointer_in(items) + (*count * item_size), source, more * item_size);
    *count += more;
    return RK_OK;
}
