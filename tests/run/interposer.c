/* A preloaded library of someone else's, which finds what it wraps with RTLD_NEXT. If dlsym() took
 * the shim for its caller, this would find itself. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

uid_t geteuid(void)
{
    __typeof__(geteuid) *next = (__typeof__(geteuid) *)dlsym(RTLD_NEXT, "geteuid");
    Dl_info info;
    if (dladdr((void *)next, &info))
        printf("next is in %s\n", info.dli_fname);
    printf("the driver is %s\n", dlsym(RTLD_DEFAULT, "cuLaunchKernel") ? "loaded" : "absent");
    return getuid();
}
