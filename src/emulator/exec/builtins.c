/* The functions that CUDA supplies to kernels: printf, assert, the heap and graph conditions. */
#include <inttypes.h>

#include "emulator/exec/machine.h"

#define MAX_ARGUMENTS 5
#define HEAP_ALIGN 16
#define HEAP_BYTES (UINT64_C(8) << 20) /* CUDA's default; no single request may be larger. */

/* One lane's call. */
typedef struct {
    rk_warp *warp;
    const rk_step *step;
    unsigned lane;
    uint64_t args[MAX_ARGUMENTS];
} invocation;

static uint64_t call_printf(const invocation *c)
{
    return (uint64_t)rk_builtin_printf(c->warp, c->step, c->lane, c->args[0], c->args[1]);
}

/* __assertfail(condition, file, line, function, character size) */
static uint64_t call_assert_fail(const invocation *c)
{
    const char *condition = rk_memory_string(c->warp, c->step, c->lane, c->args[0]);
    const char *file = rk_memory_string(c->warp, c->step, c->lane, c->args[1]);
    const char *function = rk_memory_string(c->warp, c->step, c->lane, c->args[3]);
    if (condition && file && function)
        rk_warp_fail(c->warp, c->step, c->lane, RK_EXEC_ERR_ASSERT,
                     "%.120s:%u: %.120s: Assertion `%.120s` failed", file, (unsigned)c->args[2],
                     function, condition);
    return 0;
}

static uint64_t allocate(const invocation *c, uint64_t size, uint64_t align)
{
    const rk_exec_host *host = c->warp->grid->host;
    if (size == 0 || size > HEAP_BYTES || align > HEAP_BYTES || (align & (align - 1)))
        return 0;
    uint64_t address = host->allocate(host->user, size, align < HEAP_ALIGN ? HEAP_ALIGN : align);
    if (address)
        memset(rk_host_pointer(address), RK_POISON, size);
    return address;
}

static uint64_t call_malloc(const invocation *c)
{
    return allocate(c, c->args[0], HEAP_ALIGN);
}

static uint64_t call_aligned_malloc(const invocation *c)
{
    return allocate(c, c->args[0], c->args[1]);
}

static uint64_t call_free(const invocation *c)
{
    rk_exec_grid *grid = c->warp->grid;
    rk_exec_range range;
    if (c->args[0] == 0)
        return 0;
    if (!grid->host->resolve(grid->host->user, c->args[0], &range) || range.base != c->args[0]) {
        rk_warp_fail(c->warp, c->step, c->lane, RK_EXEC_ERR_ILLEGAL_ADDRESS,
                     "free of address %#" PRIx64 ", where no allocation starts", c->args[0]);
        return 0;
    }
    grid->host->release(grid->host->user, c->args[0]);
    grid->ranges_seen = 0;
    return 0;
}

static uint64_t call_set_conditional(const invocation *c)
{
    const rk_exec_host *host = c->warp->grid->host;
    if (!host->set_conditional ||
        !host->set_conditional(host->user, c->args[0], (uint32_t)c->args[1]))
        rk_warp_fail(c->warp, c->step, c->lane, RK_EXEC_ERR_ILLEGAL_ADDRESS,
                     "cudaGraphSetConditional with the invalid handle %#" PRIx64, c->args[0]);
    return 0;
}

typedef struct {
    const char *name;
    unsigned argument_count;
    uint64_t (*call)(const invocation *c);
} builtin;

static const builtin *find_builtin(const char *name, unsigned argument_count)
{
    static const builtin builtins[] = {
        {"cudaGraphSetConditional", 2, call_set_conditional},
        {"vprintf", 2, call_printf},
        {"__assertfail", 5, call_assert_fail},
        {"malloc", 1, call_malloc},
        {"__cuda_syscall_aligned_malloc", 2, call_aligned_malloc},
        {"free", 1, call_free},
    };
    for (size_t i = 0; i < sizeof builtins / sizeof builtins[0]; i++)
        if (builtins[i].argument_count == argument_count && strcmp(builtins[i].name, name) == 0)
            return &builtins[i];
    return NULL;
}

void rk_builtin_call(rk_warp *warp, const rk_step *step, uint32_t mask, const rk_ptx_func *callee)
{
    const builtin *function = find_builtin(callee->name, step->count);
    if (!function) {
        rk_warp_fail(warp, step, rk_first_lane(mask), RK_EXEC_ERR_UNSUPPORTED,
                     "the emulator does not model the function '%.200s'", callee->name);
        return;
    }

    const rk_place *places = warp->frame->routine->places + step->target;
    uint64_t args[MAX_ARGUMENTS][RK_LANES];
    uint64_t results[RK_LANES] = {0};
    for (unsigned i = 0; i < step->count; i++)
        rk_place_read(warp->frame, &places[step->mode + i], args[i]);
    RK_EACH_LANE (lane, mask) {
        invocation c = {.warp = warp, .step = step, .lane = lane};
        for (unsigned i = 0; i < step->count; i++)
            c.args[i] = args[i][lane];
        results[lane] = function->call(&c);
        if (warp->grid->failed)
            return;
    }
    if (step->mode > 0)
        rk_place_write(warp->frame, &places[0], mask, results);
}
