/* What every entry point does on its way in and out: lock, count, trace, and fail when told to.
 *
 * Everything else in the driver runs with the lock held. Only functions that say they wait give it
 * up; after one, objects that the caller holds no reference to may be gone. */
#ifndef RK_EMULATOR_DRIVER_CALL_H
#define RK_EMULATOR_DRIVER_CALL_H

#include "emulator/control.h"
#include "emulator/driver/api.h"
#include "emulator/driver/object.h"
#include "emulator/settings.h"

enum {
    RK_EMU_BEFORE_INIT = 1 << 0, /* Works before cuInit(). */
    RK_EMU_IN_CONTEXT = 1 << 1,  /* Needs a current context that is alive, on a device that is. */
    RK_EMU_UNSAFE = 1 << 2,      /* "Potentially unsafe" during a capture: refused, and ends it. */
    RK_EMU_ALLOCATES = 1 << 3,
    RK_EMU_RELEASES = 1 << 4, /* Does its work even when told to fail; returns rk_emu_released(). */
};

typedef struct {
    CUresult result;
    bool locked;
} rk_emu_call;

rk_emu_call rk_emu_call_begin(const char *name, unsigned traits);
void rk_emu_call_end(const rk_emu_call *call);

/* Opens an entry point. The lock is held from here until it returns. */
#define RK_EMU_ENTER(traits)                                           \
    __attribute__((cleanup(rk_emu_call_end))) const rk_emu_call call = \
        rk_emu_call_begin(__func__, traits);                           \
    if (call.result != CUDA_SUCCESS)                                   \
    return call.result

/* Returns from the function if `expression` is an error. */
#define RK_EMU_TRY(expression)         \
    do {                               \
        CUresult tried = (expression); \
        if (tried != CUDA_SUCCESS)     \
            return tried;              \
    } while (0)

/* Evaluates to `error`, and gives the reason to whoever traces. */
#define RK_EMU_REFUSE(error, ...) (rk_emu_explain(__VA_ARGS__), (error))
__attribute__((format(printf, 1, 2))) void rk_emu_explain(const char *format, ...);

#define RK_EMU_REQUIRE(condition)                                                   \
    do {                                                                            \
        if (!(condition))                                                           \
            return RK_EMU_REFUSE(CUDA_ERROR_INVALID_VALUE, "needs %s", #condition); \
    } while (0)

/* Declares `name` as the object behind `handle`, or returns `error`. */
#define RK_EMU_FIND(type, name, handle, kind, error)                                        \
    type *name = rk_emu_handle_find(handle, kind); /* NOLINT(bugprone-macro-parentheses) */ \
    if (!(name))                                                                            \
    return RK_EMU_REFUSE(error, "%p is not a live %s", (const void *)(handle), #name)

/* The result of a call that has released what it was given. */
CUresult rk_emu_released(void);

typedef struct {
    uint64_t id;
    CUcontext contexts[64]; /* The top one is current. */
    size_t context_count;
    CUstreamCaptureMode capture_mode;
    bool runs_callbacks; /* Callbacks may not call the driver. */
    const char *call;    /* The entry point that it is in, or NULL. */
    bool call_fails;
    bool call_blocked;
    void *full_stream; /* A stream to make room in before the call returns. */
} rk_emu_thread_state;

extern _Thread_local rk_emu_thread_state rk_emu_thread;
extern uint64_t rk_emu_config[RK_EMU_SETTING_COUNT];
extern rk_emulator_counts rk_emu_counts;

void rk_emu_call_fail_nth(uint64_t nth);
const char *rk_emu_call_failed(void);

#endif
