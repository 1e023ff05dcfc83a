/* Gives out the stand-ins wherever a program asks for the driver's entry points by name. CUDA's
 * runtime, static or shared, opens the driver, takes cuGetProcAddress from it with dlsym(), and
 * asks that for the rest. */
#include "preload/shim/shim.h"

#include <dlfcn.h>
#include <string.h>

enum {
    NEWEST_KNOWN_CUDA = 13000, /* up to which the table lists every variant */
    PER_THREAD_STREAM = 2,     /* CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM */
};

typedef void *dlsym_fn(void *handle, const char *symbol);

static dlsym_fn *libc_dlsym(void)
{
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"};
    static void *_Atomic found;
    for (size_t i = 0; !found && i < sizeof versions / sizeof *versions; i++)
        found = dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return (dlsym_fn *)found;
}

void *rk_libc_dlsym(void *handle, const char *symbol)
{
    /* Not a tail call: RTLD_NEXT is to mean what follows the shim. */
    void *volatile found = libc_dlsym()(handle, symbol);
    return found;
}

void *rk_driver_symbol(const char *symbol)
{
    /* Never closed, so that what has been looked up stays valid. */
    static void *_Atomic driver;
    if (!driver)
        driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return driver ? rk_libc_dlsym(driver, symbol) : NULL;
}

static const rk_hook *hook_named(const char *symbol)
{
    for (size_t i = 0; symbol[0] == 'c' && symbol[1] == 'u' && i < rk_hook_count; i++) {
        if (strcmp(rk_hooks[i].point.symbol, symbol) == 0)
            return &rk_hooks[i];
    }
    return NULL;
}

/* The driver's symbol becomes our stand-in. Our stand-in, where the driver is not loaded, becomes
 * what would have been found without the shim. The last call sets dlerror() as the program's would.
 */
static void *find_hooked(void *handle, const char *symbol)
{
    void *stand_in = (void *)hook_named(symbol)->stand_in;
    const void *drivers = rk_driver_symbol(symbol);
    void *found = rk_libc_dlsym(handle, symbol);
    if (found == stand_in && !drivers)
        return rk_libc_dlsym(RTLD_NEXT, symbol);
    return found && found == drivers ? stand_in : found;
}

/* Who is to answer. With RTLD_NEXT another interposer may be asking, which must not be sent back.
 */
__attribute__((used)) dlsym_fn *rk_dlsym_route(const void *handle, const char *symbol);
dlsym_fn *rk_dlsym_route(const void *handle, const char *symbol)
{
    return handle != RTLD_NEXT && symbol && hook_named(symbol) ? find_hooked : libc_dlsym();
}

/* dlsym() tells by its return address who calls it, which decides what RTLD_NEXT and RTLD_DEFAULT
 * mean. So ours must jump to it, and C cannot promise a jump. */
#ifdef __x86_64__
#define DLSYM_BODY                                                    \
    "endbr64\n"                                                       \
    "push %rdi\n push %rsi\n push %rsi\n .cfi_adjust_cfa_offset 24\n" \
    "call rk_dlsym_route\n"                                           \
    "pop %rsi\n pop %rsi\n pop %rdi\n .cfi_adjust_cfa_offset -24\n"   \
    "jmp *%rax\n"
#elif defined(__aarch64__)
#define DLSYM_BODY                                           \
    "hint 34\n"                                              \
    "stp x29, x30, [sp, -32]!\n .cfi_adjust_cfa_offset 32\n" \
    "stp x0, x1, [sp, 16]\n"                                 \
    "bl rk_dlsym_route\n"                                    \
    "mov x16, x0\n"                                          \
    "ldp x0, x1, [sp, 16]\n"                                 \
    "ldp x29, x30, [sp], 32\n .cfi_adjust_cfa_offset -32\n"  \
    "br x16\n"
#else
#error "the shim is for x86-64 and AArch64"
#endif
__asm__(".pushsection .text\n .balign 16\n .globl dlsym\n .type dlsym, %function\n"
        "dlsym:\n .cfi_startproc\n" DLSYM_BODY
        ".cfi_endproc\n .size dlsym, . - dlsym\n .popsection\n");

/* The newest variant that is not too new, and its per-thread twin if that is wanted. */
static rk_hook *hook_for(const char *name, int version, bool per_thread)
{
    rk_hook *found = NULL;
    for (size_t i = 0; i < rk_hook_count; i++) {
        const rk_entry_point *point = &rk_hooks[i].point;
        if (point->since <= version && (per_thread || !point->per_thread) &&
            strcmp(point->name, name) == 0)
            found = &rk_hooks[i];
    }
    return found;
}

/* A later CUDA may give the name to a variant whose arguments we do not know. */
static bool is_known_variant(const rk_call *call, const void *function)
{
    void *known = NULL;
    rk_call again = *call;
    again.args[1] = (uintptr_t)&known;
    again.args[2] = NEWEST_KNOWN_CUDA;
    again.args[4] = 0;
    return (int)call->args[2] <= NEWEST_KNOWN_CUDA ||
           (rk_call_forward(&again) == 0 && known == function);
}

/* The arguments are the name, the result, the version, the flags and, since CUDA 12, a status. */
int rk_hook_look_up(const rk_call *call)
{
    const int result = rk_call_forward(call);
    void **function = (void **)call->args[1];
    if (result != 0 || !*function)
        return result;

    rk_hook *hook = hook_for((const char *)call->args[0], (int)call->args[2],
                             (call->args[3] & PER_THREAD_STREAM) != 0);
    if (hook && *function != (void *)hook->stand_in && is_known_variant(call, *function)) {
        hook->driver = *function;
        *function = (void *)hook->stand_in;
    }
    return result;
}
