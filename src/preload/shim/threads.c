/* Notices whether the program starts threads. While it has none, holding up its one thread keeps
 * the host away from managed memory. */
#include "preload/shim/shim.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

static atomic_bool has_threads;

bool rk_program_has_threads(void)
{
    return has_threads;
}

static bool is_in_driver(const void *address)
{
    static const char driver[] = "libcuda.so";
    Dl_info info;
    return dladdr(address, &info) && info.dli_fname &&
           strncmp(basename(info.dli_fname), driver, sizeof driver - 1) == 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
RK_EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                               void *(*start)(void *), void *argument)
{
    static void *_Atomic next;
    if (!next)
        next = rk_libc_dlsym(RTLD_NEXT, "pthread_create");
    if (!has_threads && !is_in_driver((const void *)start))
        has_threads = true;
    return ((__typeof__(pthread_create) *)next)(thread, attributes, start, argument);
}
