/* Demangles with the C++ runtime's own function. That is looked up, not linked, so that C programs
 * need no libstdc++; where there is none, names stay mangled. */
#include "base/demangle.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static char *(*cxa_demangle)(const char *mangled, char *buffer, size_t *size, int *status);

static void find_demangler(void)
{
    void *function = dlsym(RTLD_DEFAULT, "__cxa_demangle");
    if (!function) {
        void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);
        function = library ? dlsym(library, "__cxa_demangle") : NULL;
    }
    memcpy((void *)&cxa_demangle, (const void *)&function, sizeof function);
}

static void drop_parameters(char *name)
{
    size_t end = strlen(name);
    if (end == 0 || name[end - 1] != ')')
        return;
    for (int depth = 0; end-- > 0;) {
        depth += (name[end] == ')') - (name[end] == '(');
        if (depth == 0) {
            name[end] = '\0';
            return;
        }
    }
}

char *rk_demangle(const char *mangled)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static const char return_type[] = "void ";

    if (strncmp(mangled, "_Z", 2) != 0)
        return strdup(mangled);
    pthread_once(&once, find_demangler);
    int status = 0;
    char *name = cxa_demangle ? cxa_demangle(mangled, NULL, NULL, &status) : NULL;
    if (!name)
        return strdup(mangled);

    drop_parameters(name);
    const size_t skip = sizeof return_type - 1;
    if (strncmp(name, return_type, skip) == 0)
        memmove(name, name + skip, strlen(name + skip) + 1);
    return name;
}
