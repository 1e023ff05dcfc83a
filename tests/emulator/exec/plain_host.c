/* Device memory as a short list of host allocations; see plain_host.h. */
#include "plain_host.h"

#include <stdlib.h>
#include <string.h>

static void *pointer_to(uint64_t address)
{
    return (void *)(uintptr_t)address;
}

static uint64_t allocate(void *user, size_t size, size_t align)
{
    plain_host *h = user;
    void *memory;
    if (h->range_count == sizeof h->ranges / sizeof h->ranges[0] ||
        posix_memalign(&memory, align > 256 ? align : 256, size) != 0)
        return 0;
    h->ranges[h->range_count++] = (rk_exec_range){(uintptr_t)memory, size, false};
    return (uintptr_t)memory;
}

static void release(void *user, uint64_t address)
{
    plain_host *h = user;
    for (size_t i = 0; i < h->range_count; i++) {
        if (h->ranges[i].base == address) {
            h->ranges[i] = h->ranges[--h->range_count];
            free(pointer_to(address));
            return;
        }
    }
}

static bool resolve(void *user, uint64_t address, rk_exec_range *range)
{
    const plain_host *h = user;
    for (size_t i = 0; i < h->range_count; i++) {
        *range = h->ranges[i];
        if (address - range->base < range->size)
            return true;
    }
    return false;
}

static bool set_conditional(void *user, uint64_t handle, uint32_t value)
{
    if (handle == PLAIN_HOST_HANDLE)
        ((plain_host *)user)->condition = value;
    return handle == PLAIN_HOST_HANDLE;
}

void plain_host_open(plain_host *h)
{
    *h = (plain_host){.host = {.user = h,
                               .sm_count = PLAIN_HOST_SMS,
                               .allocate = allocate,
                               .release = release,
                               .resolve = resolve,
                               .set_conditional = set_conditional}};
}

void plain_host_close(plain_host *h)
{
    while (h->range_count > 0)
        free(pointer_to(h->ranges[--h->range_count].base));
}

void *plain_host_alloc(plain_host *h, size_t size)
{
    void *memory = pointer_to(allocate(h, size, 1));
    return memory ? memset(memory, 0, size) : NULL;
}

rk_exec_launch plain_host_launch(unsigned blocks, unsigned threads, const void *params)
{
    static const uint16_t sms[PLAIN_HOST_SMS] = {0, 1, 2, 3, 4, 5, 6, 7};
    return (rk_exec_launch){.grid = {blocks, 1, 1},
                            .block = {threads, 1, 1},
                            .params = params,
                            .sms = sms,
                            .sm_count = PLAIN_HOST_SMS,
                            .seed = 1};
}

bool plain_host_run(rk_exec_kernel *kernel, const rk_exec_launch *launch, uint64_t *instructions,
                    rk_exec_error *error)
{
    rk_exec_grid *grid = rk_exec_grid_start(kernel, launch, error);
    rk_exec_state state = grid ? RK_EXEC_RUNNING : RK_EXEC_FAILED;
    while (state == RK_EXEC_RUNNING)
        state = rk_exec_grid_run(grid, RK_EXEC_SLICE, error);
    if (grid && instructions)
        *instructions += rk_exec_grid_instructions(grid);
    rk_exec_grid_destroy(grid);
    return state == RK_EXEC_DONE;
}

rk_exec_module *plain_host_load(plain_host *h, const char *path, rk_exec_error *error)
{
    char *text = NULL;
    size_t capacity = 0;
    FILE *file = fopen(path, "r");
    ssize_t size = file ? getdelim(&text, &capacity, '\0', file) : -1;
    if (file)
        (void)fclose(file);

    rk_exec_module *module = NULL;
    if (size < 0)
        (void)snprintf(error->message, sizeof error->message, "cannot read %s", path);
    else
        module = rk_exec_module_load(text, (size_t)size, &h->host, error);
    free(text);
    return module;
}
