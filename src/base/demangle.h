/* Kernel names as people write them. */
#ifndef RK_BASE_DEMANGLE_H
#define RK_BASE_DEMANGLE_H

/* "ns::gemm<float, 4>" for its mangled name: no return type and no parameters. A name that is not
 * mangled, or cannot be read, is copied. free() the result; NULL if there is no memory. */
char *rk_demangle(const char *mangled);

#endif
