/* Tells the variables that nothing writes from those of the program. A cubin does not mark them,
 * so their names must. */
#include "window/code/reader.h"

#include "base/text.h"

#include <string.h>

/* An empty object takes one byte, as a flag does. Only these libraries are known to keep no flags
 * among their tags, such as thrust::seq and cuda::std::ignore. */
static bool is_tag(const char *name, uint64_t size)
{
    static const char *const namespaces[] = {"4cuda3std", "6thrust", "4cute"};
    /* Tags are local to their file, which nvcc shows by this outermost namespace. */
    if (size != 1 || !strstr(name, "_INTERNAL_"))
        return false;
    for (size_t i = 0; i < sizeof namespaces / sizeof *namespaces; i++) {
        if (strstr(name, namespaces[i]))
            return true;
    }
    return false;
}

/* The order table is a constant of cuda::atomic, which it leaves in each file that includes it. */
bool rk_code_variable_is_fixed(const char *name, uint64_t size)
{
    const bool is_class_table = rk_starts_with(name, "_ZT");
    const bool is_order_table = rk_starts_with(name, "_ZZN4cuda3std") && strstr(name, "7__xform");
    return !size || is_class_table || is_order_table || is_tag(name, size) ||
           rk_ptx_is_made_by_compiler(&(rk_ptx_var){.name = name});
}
