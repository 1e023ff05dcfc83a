/* Borrows the C++ runtime's demangler, which any machine that runs CUDA C++ programs has. */
#include "cli/demangle.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef char *demangler(const char *name, char *buffer, size_t *size, int *status);

static demangler *find_demangler(void)
{
    static demangler *found;
    static bool looked;
    if (!looked) {
        void *runtime = dlopen("libstdc++.so.6", RTLD_LAZY);
        void *symbol = runtime ? dlsym(runtime, "__cxa_demangle") : NULL;
        memcpy((void *)&found, (const void *)&symbol, sizeof found);
        looked = true;
    }
    return found;
}

/* With -rdc, nvcc puts __nv_static_N__ and N characters that name the file, then _, before a static
 * kernel's name. */
static const char *without_file_prefix(const char *name)
{
    static const char prefix[] = "__nv_static_";
    if (strncmp(name, prefix, strlen(prefix)) != 0 || !isdigit((unsigned char)name[strlen(prefix)]))
        return name;
    char *end;
    size_t size = strtoul(name + strlen(prefix), &end, 10);
    return size < strlen(end) && strlen(end) - size > 2 ? end + size + 2 : name;
}

char *rk_demangle(const char *name)
{
    /* Without the test for _Z, a kernel called "f" would be shown as "float". */
    const char *mangled = without_file_prefix(name);
    demangler *demangle = strncmp(mangled, "_Z", 2) == 0 ? find_demangler() : NULL;
    int status = 0;
    char *plain = demangle ? demangle(mangled, NULL, NULL, &status) : NULL;
    return plain ? plain : strdup(name);
}
