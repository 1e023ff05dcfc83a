/* Reads each image once, and each kernel once for each context. */
#include "preload/windows/study.h"

#include "preload/agent/map.h"
#include "preload/windows/allocations.h"
#include "preload/windows/trials.h"
#include "window/machine_code.h"

#include <stdlib.h>

enum {
    MOST_STALLS = 2,
    SIDE_EFFECTS = RK_CODE_PRINTS | RK_CODE_USES_HEAP | RK_CODE_LAUNCHES | RK_CODE_WRITES_SURFACES
};

/* What has been read of an image. */
typedef struct reading {
    rk_machine_code *code;
    unsigned arch;
    const char *failure;                    /* why there is no code, or not all of its variables */
    RK_VECTOR(const rk_device *) listed_on; /* Its variables there are in the list of memory. */
} reading;

static rk_map readings;

/* Any kernel may have been handed a pointer into the heap, which no list holds. */
static const char *heap_user;

static rk_status find_variable(const struct rk_loaded_image *image, const char *name, rk_span *span)
{
    const rk_image_code code = rk_loaded_code(image);
    CUdeviceptr address = 0;
    size_t size = 0;
    CUresult result = code.is_module
                          ? rk_driver.ModuleGetGlobal(&address, &size, code.handle, name)
                          : rk_driver.LibraryGetGlobal(&address, &size, code.handle, name);
    if (result == CUDA_ERROR_NOT_FOUND && !code.is_module)
        result = rk_driver.LibraryGetManaged(&address, &size, code.handle, name);
    *span = (rk_span){address, size};
    return result == CUDA_SUCCESS
               ? RK_OK
               : rk_fail(RK_ERR_UNSUPPORTED, "the driver does not say where its variable %s lies",
                         name);
}

rk_status rk_study_visit_variables(const struct rk_loaded_image *image, rk_variable_visitor *visit,
                                   void *user)
{
    const reading *read = rk_map_get(&readings, image);
    size_t count = 0;
    const rk_code_variable *variables = read ? rk_machine_code_variables(read->code, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        rk_span span = {0};
        if (!variables[i].is_fixed)
            RK_TRY(find_variable(image, variables[i].name, &span));
        if (span.size)
            RK_TRY(visit(user, variables[i].name, span));
    }
    return RK_OK;
}

static rk_status list_variable(void *pattern, const char *name, rk_span span)
{
    (void)name;
    rk_listed listed = *(const rk_listed *)pattern;
    listed.span = span;
    rk_allocations_add(listed);
    return RK_OK;
}

static rk_status list_variables(const struct rk_loaded_image *image, const rk_device *device,
                                reading *read)
{
    for (size_t i = 0; i < read->listed_on.count; i++) {
        if (read->listed_on.items[i] == device)
            return RK_OK;
    }
    rk_listed pattern = {RK_LISTED_VARIABLE, .device = device, .image = image};
    RK_TRY(rk_study_visit_variables(image, list_variable, &pattern));
    return RK_VECTOR_APPEND(&read->listed_on, &device, 1);
}

static rk_status read_image(const struct rk_loaded_image *image, const rk_device *device,
                            const rk_machine_code **code)
{
    const rk_image_code loaded = image ? rk_loaded_code(image) : (rk_image_code){0};
    if (!loaded.data)
        return rk_fail(RK_ERR_UNSUPPORTED, "it was loaded in a way that cannot be followed");
    reading *read = rk_map_get(&readings, image);
    if (!read) {
        read = calloc(1, sizeof *read);
        if (!read || !rk_map_put(&readings, image, read)) {
            free(read);
            return rk_fail(RK_ERR_NOMEM, "no memory to read its code");
        }
        read->arch = device->arch;
        if (rk_machine_code_read(loaded.data, loaded.size, read->arch, &read->code) != RK_OK)
            read->failure = rk_intern(rk_last_error());
    }
    *code = read->code;
    if (read->arch != device->arch)
        return rk_fail(RK_ERR_UNSUPPORTED, "its code has been read for another kind of GPU");
    if (!read->failure && list_variables(image, device, read) != RK_OK)
        read->failure = rk_intern(rk_last_error());
    return read->failure ? rk_fail(RK_ERR_UNSUPPORTED, "%s", read->failure) : RK_OK;
}

void rk_study_variables(const struct rk_loaded_image *image, const rk_device *device)
{
    const rk_machine_code *code = NULL;
    (void)read_image(image, device, &code);
}

void rk_study_forget(const struct rk_loaded_image *image)
{
    if (!image)
        return;
    reading *read = rk_map_take(&readings, image);
    rk_allocations_remove_variables(image);
    if (!read)
        return;
    rk_machine_code_free(read->code);
    free((void *)read->listed_on.items);
    free(read);
}

static rk_status find_parameters(CUfunction handle, rk_replayed_kernel *kernel)
{
    const char *name = NULL;
    kernel->function = handle;
    if (rk_driver.KernelGetName(&name, (CUkernel)handle) == CUDA_SUCCESS)
        RK_TRY(RK_CU(KernelGetFunction, &kernel->function, (CUkernel)handle));
    return kernel->entry
               ? RK_OK
               : rk_entry_create_for((cudaKernel_t)handle, kernel->function, &kernel->entry);
}

/* cuFFT loads its own kernels by a private way, so their code cannot be read. They write no
 * variables, since all plans and streams share them. Those with a user's callback are loaded
 * openly.
 */
static bool is_of_cufft(const rk_loaded *loaded)
{
    return !loaded->image && strstr(loaded->mangled, "_fft");
}

static rk_skip examine(rk_studied *studied, const rk_loaded *loaded)
{
    const rk_machine_code *code = NULL;
    unsigned effects = 0;
    if (is_of_cufft(loaded))
        return find_parameters(loaded->handle, &studied->replayed) == RK_OK ? RK_NOT_SKIPPED
                                                                            : RK_SKIP_REFUSED;
    const rk_status status = read_image(loaded->image, studied->device, &code);
    if (code && rk_machine_code_effects(code, loaded->mangled, &effects) != RK_OK)
        return RK_SKIP_REFUSED;
    /* A call that cannot be followed has every effect, and is no sign of a heap. */
    if ((effects & RK_CODE_USES_HEAP) && (effects & SIDE_EFFECTS) != SIDE_EFFECTS)
        heap_user = studied->name;
    if (status != RK_OK || find_parameters(loaded->handle, &studied->replayed) != RK_OK)
        return RK_SKIP_REFUSED;

    if (effects & SIDE_EFFECTS)
        return rk_skip_plain(RK_SKIP_SIDE_EFFECTS);
    if (strcasestr(loaded->mangled, "nccl") || strcasestr(loaded->mangled, "nvshmem"))
        return rk_skip_for(RK_SKIP_WAITS, "it communicates");
    studied->replayed.polls = (effects & RK_CODE_POLLS) != 0;
    studied->replayed.asks_place = (effects & RK_CODE_ASKS_PLACE) != 0;
    studied->replayed.takes_turns = (effects & RK_CODE_TAKES_TURNS) != 0;
    studied->replayed.accumulates =
        (effects & (RK_CODE_INTEGER_ATOMICS | RK_CODE_FLOAT_ATOMICS)) != 0;
    studied->replayed.has_float_atomics = (effects & RK_CODE_FLOAT_ATOMICS) != 0;
    return RK_NOT_SKIPPED;
}

/* Faults are planted only in windows. */
static bool may_choose(void)
{
    const rk_settings *settings = NULL;
    return rk_settings_get(&settings) == RK_OK && settings->way == RK_WAY_AUTO &&
           !rk_trials_are_due();
}

rk_studied *rk_study(rk_loaded *loaded, const rk_device *device)
{
    rk_note *note = rk_note_on(loaded);
    if (note && !note->studied && (note->studied = malloc(sizeof *note->studied)))
        *note->studied = (rk_studied){{.polls = true},
                                      note->name,
                                      note->mangled,
                                      note->account,
                                      loaded->image,
                                      rk_settings_choose(note->name, note->mangled).sample,
                                      .refusal = RK_NOT_SKIPPED};
    rk_studied *studied = note ? note->studied : NULL;
    if (studied && studied->device != device) {
        studied->device = device;
        studied->handover.has_engine = may_choose() && rk_loaded_has_ptx(loaded, device->arch);
        studied->refusal = examine(studied, loaded);
        studied->detail = studied->refusal == RK_NOT_SKIPPED ? "" : rk_intern(rk_last_error());
    }
    return studied;
}

rk_skip rk_studied_vet(const rk_studied *studied, bool can_carry)
{
    if (studied->refusal != RK_NOT_SKIPPED)
        return rk_skip_for(studied->refusal, "%s", studied->detail);
    if (studied->replayed.varies &&
        (!can_carry || studied->replayed.ends_windows || rk_trials_are_due()))
        return rk_skip_plain(RK_SKIP_NOT_REPRODUCIBLE);
    if (studied->stalls >= MOST_STALLS)
        return rk_skip_for(RK_SKIP_WAITS, "it has twice kept a window from ending");
    if (heap_user)
        return rk_skip_for(RK_SKIP_UNKNOWN_WRITES,
                           "%.100s has used the device heap, which no window "
                           "can put back",
                           heap_user);
    return RK_NOT_SKIPPED;
}

/* The program's own launch keeps all of its attributes, so a replay needs only those that change
 * results. */
static rk_skip read_attributes(const CUlaunchConfig *config, rk_options *options)
{
    rk_skip reason = RK_NOT_SKIPPED;
    for (unsigned i = 0; config->attrs && i < config->numAttrs && reason == RK_NOT_SKIPPED; i++) {
        const CUlaunchAttributeID id = config->attrs[i].id;
        if (id != CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN &&
            id != CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP &&
            id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT &&
            id != CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
            reason = rk_request_read_attributes(
                &(CUlaunchConfig){.attrs = &config->attrs[i], .numAttrs = 1}, options);
    }
    return reason;
}

rk_skip rk_studied_action(rk_studied *studied, const rk_seen_launch *launch, rk_action *action,
                          unsigned char *bytes)
{
    static RK_VECTOR(rk_arg) args;
    const rk_entry *entry = studied->replayed.entry;
    const CUlaunchConfig *config = &launch->config;
    rk_options options = {.flags = launch->cooperative ? RK_COOPERATIVE : 0};
    const rk_skip reason = read_attributes(config, &options);
    if (reason != RK_NOT_SKIPPED)
        return reason;
    if (RK_VECTOR_RESERVE(&args, entry->param_count + 1) != RK_OK ||
        rk_seen_launch_arguments(launch, entry, args.items) != RK_OK)
        return RK_SKIP_REFUSED;

    memset(bytes, 0, entry->param_bytes);
    for (size_t i = 0; i < entry->param_count; i++)
        memcpy(bytes + entry->params[i].offset, args.items[i].value, entry->params[i].size);
    *action = (rk_action){
        RK_ACTION_LAUNCH,
        &studied->replayed,
        .shape = {{config->gridDimX, config->gridDimY, config->gridDimZ},
                  {config->blockDimX, config->blockDimY, config->blockDimZ},
                  {options.cluster[0], options.cluster[1], options.cluster[2]},
                  config->sharedMemBytes,
                  (options.flags & RK_COOPERATIVE) != 0},
    };
    return RK_NOT_SKIPPED;
}
