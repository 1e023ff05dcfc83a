/* C++ names as people wrote them. */
#ifndef RK_CLI_DEMANGLE_H
#define RK_CLI_DEMANGLE_H

/* The demangled name, or a copy if it is not mangled or no C++ runtime is installed. The caller
 * frees it. NULL if memory ran out. For one thread at a time. */
char *rk_demangle(const char *name);

#endif
