/* Ways in which one fault in the library's own kernels could pass for a right result. */
#include "emulator/control.h"
#include "kernels/shadow.h"
#include "runtime/examiner.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <redundancy/redundancy.h>
#include <stdlib.h>
#include <string.h>

enum {
    SIZE = 4096
};

/* SIZE bytes on the device, which all hold `byte`. */
static uint64_t filled_with(int byte)
{
    void *data = NULL;
    cr_assert_eq(cudaMalloc(&data, SIZE), cudaSuccess);
    cr_assert_eq(cudaMemset(data, byte, SIZE), cudaSuccess);
    return (uintptr_t)data;
}

static bool still_holds(uint64_t address, int byte)
{
    unsigned char got[SIZE];
    unsigned char wanted[SIZE];
    memset(wanted, byte, SIZE);
    cr_assert_eq(rk_memory_read(got, address, SIZE, cudaStreamLegacy), RK_OK);
    return memcmp(got, wanted, SIZE) == 0;
}

static void launch(rk_builtin builtin, const void *args)
{
    const uint64_t size = SIZE;
    rk_device *device = NULL;
    rk_script script = {0};
    cr_assert(rk_device_current(&device) == RK_OK && rk_device_equip(device) == RK_OK);
    cr_assert_eq(rk_lower_builtin(device, builtin, RK_LANE_MAIN, &size, 1, args, &script), RK_OK);
    cr_assert_eq(rk_lanes_play(&(rk_lanes){0}, device, &script, cudaStreamLegacy), RK_OK);
    rk_script_free(&script);
}

static rk_move_args balanced(rk_move_args args)
{
    args.balances[0] = 0 - rk_move_sum(args.spans, args.clock);
    return args;
}

/* The second copy may be read after that, and would then agree with the spoilt original. */
Test(escapes, a_copy_that_is_taken_for_another_move_spares_the_original)
{
    const uint64_t original = filled_with(1);
    rk_move_args args = balanced(
        (rk_move_args){.spans = {{filled_with(2) + 1, original + 1, SIZE - 2, .byte = 3}}});
    for (args.spans[0].kind = RK_MOVE_FLIP; args.spans[0].kind != RK_MOVE_NONE;
         args.spans[0].kind--) {
        launch(RK_BUILTIN_MOVE, &args);
        cr_assert(still_holds(original, 1), "as kind %u", args.spans[0].kind);
    }
    args.spans[0].kind = RK_MOVE_EVICT;
    args.spans[0].unlike = args.spans[0].to;
    launch(RK_BUILTIN_EXCHANGE, &args);
    cr_assert_not(still_holds(original, 1));
}

/* With a `zero` of 1 the fences are those of the next span, as if a fault had moved the first. */
Test(escapes, a_move_stores_nothing_outside_its_fences)
{
    for (uint64_t strays = 0; strays <= 1; strays++) {
        const rk_move_span meant = {filled_with(0), filled_with(0), .size = SIZE};
        for (int swaps = 0; swaps <= 1; swaps++) {
            const uint64_t to = filled_with(2);
            const uint64_t from = filled_with(1);
            const rk_move_span made = {to + 1, from + 1, SIZE - 2,
                                       .kind = swaps ? RK_MOVE_SWAP : RK_MOVE_COPY};
            const rk_move_args args =
                balanced((rk_move_args){.zero = strays, .spans = {made, meant}});
            launch(swaps ? RK_BUILTIN_EXCHANGE : RK_BUILTIN_MOVE, &args);
            cr_assert_eq(still_holds(to, 2), strays);
            cr_assert_eq(still_holds(from, 1), strays || !swaps);
        }
    }
}

/* Both reads of the span give the same wrong address, so its fences are wrong too. */
Test(escapes, a_move_that_always_misreads_its_target_stores_nothing)
{
    for (int i = 0; i < 4; i++) {
        const bool swaps = i / 2;
        const uint64_t other = filled_with(2);
        rk_move_args args =
            balanced((rk_move_args){.spans = {{i % 2 ? filled_with(2) : other, filled_with(1), SIZE,
                                               .kind = swaps ? RK_MOVE_SWAP : RK_MOVE_COPY}}});
        args.spans[0].to = other;
        launch(swaps ? RK_BUILTIN_EXCHANGE : RK_BUILTIN_MOVE, &args);
        cr_assert_eq(still_holds(other, 2), i % 2, "case %d", i);
    }
}

/* Loads a builtin in which each test of `a >= b` or `a <= b` on unsigned numbers of 64 bits fails.
 */
static cudaKernel_t with_bounds_stuck(rk_builtin builtin)
{
    rk_device *device = NULL;
    rk_kernel_info *info = NULL;
    cr_assert(rk_device_current(&device) == RK_OK && rk_device_equip(device) == RK_OK);
    cr_assert_eq(rk_kernel_info_of_builtin(device, builtin, &info), RK_OK);
    cr_assert(info->entry->ptx, "%s", info->no_traits);
    char *ptx = strdup(info->entry->ptx);
    unsigned stuck = 0;
    for (char *at = ptx; (at = strstr(at, "setp.")); at++) {
        if (strncmp(at, "setp.ge.u64", 11) != 0 && strncmp(at, "setp.le.u64", 11) != 0)
            continue;
        char *operands = strchr(at, ',');
        memcpy(at, "setp.ne.u32", 11);
        memset(operands, ' ', strcspn(operands, ";"));
        operands[0] = operands[2] = ',';
        operands[1] = operands[3] = '0';
        stuck++;
    }
    cr_assert_gt(stuck, 0);
    cudaLibrary_t library = NULL;
    cudaKernel_t kernel = NULL;
    cr_assert_eq(cudaLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0), cudaSuccess);
    cr_assert_eq(cudaLibraryGetKernel(&kernel, library, info->mangled), cudaSuccess);
    free(ptx);
    return kernel;
}

/* Both run on the third run's SMs, and nothing looks at the memory behind a buffer. */
Test(escapes, a_stuck_test_of_bounds_stores_nothing_past_a_buffer)
{
    enum {
        ROOM = 2 * RK_TILE_BYTES
    };
    for (int repairs = 0; repairs <= 1; repairs++) {
        cudaKernel_t kernel = with_bounds_stuck(repairs ? RK_BUILTIN_REPAIR : RK_BUILTIN_EXCHANGE);
        char *home = NULL;
        char *copy = NULL;
        cr_assert(!cudaMalloc((void **)&home, ROOM) && !cudaMalloc((void **)&copy, ROOM));
        cr_assert(!cudaMemset(home, 1, ROOM) && !cudaMemset(copy, 2, ROOM));
        const uint64_t to = (uintptr_t)copy;
        const uint64_t from = (uintptr_t)home;
        const rk_state state = {.findings.compare = {{SIZE, 1, 0}}};
        const uint64_t on_device = filled_with(0);
        cr_assert_eq(rk_memory_write(on_device, &state, sizeof state, cudaStreamLegacy), RK_OK);

        rk_move_args move =
            balanced((rk_move_args){.spans = {{to, from, SIZE, .kind = RK_MOVE_SWAP}}});
        rk_check_args repair = {
            .sink = {on_device, .terms = {SIZE, .comparisons = 1, .home = 1}},
            .count = 1,
            .spans = {{{to, from, from}, .size = SIZE}},
        };
        void *args[] = {repairs ? (void *)&repair : (void *)&move};
        cr_assert_eq(cudaLaunchKernel((const void *)kernel, (dim3){repairs ? 1 : 2, 1, 1},
                                      (dim3){RK_THREADS, 1, 1}, args, 0, NULL),
                     cudaSuccess);
        cr_assert(still_holds(from, 2) && still_holds(from + SIZE, 1), "repairs: %d", repairs);
    }
}

/* It runs after the comparison, so nothing would notice. */
Test(escapes, a_repair_that_takes_a_buffer_for_its_state_stores_nothing)
{
    for (int byte = 0; byte <= 0xFF; byte += 0xFF) {
        const uint64_t buffer = filled_with(byte);
        const rk_check_args args = {
            .sink = {buffer, .terms = {SIZE, .votes = 1}},
            .count = 1,
            .spans = {{{buffer, filled_with(1), filled_with(1)}, .size = SIZE}},
        };
        launch(RK_BUILTIN_REPAIR, &args);
        cr_assert(still_holds(buffer, byte));
    }
}

static void open_board(rk_shadow_opening args)
{
    rk_device *device = NULL;
    cr_assert(rk_device_current(&device) == RK_OK && rk_device_equip(device) == RK_OK);
    cr_assert_eq(cudaLaunchKernel((const void *)device->builtins[RK_BUILTIN_SHADOW_OPEN]->handle,
                                  (dim3){1, 1, 1}, (dim3){RK_SHADOW_SEATS, 1, 1}, (void *[]){&args},
                                  0, NULL),
                 cudaSuccess);
}

/* As if it had misjudged every seat. The launch's last block would then take both roles. */
Test(escapes, an_opening_bars_no_sm_unless_the_host_expects_that)
{
    for (int expected = 0; expected <= 1; expected++) {
        static rk_shadow_scratch got;
        void *scratch = NULL;
        cr_assert_eq(cudaMalloc(&scratch, sizeof got), cudaSuccess);
        rk_shadow_opening args = {
            .state.value = filled_with(0),
            .scratch = {(uintptr_t)scratch, rk_negative_of((uintptr_t)scratch, sizeof got)},
            .first = 1,
            .unbarred = expected ? 0 : UINT32_MAX};
        memset(&args.seating.barred, 0xFF, sizeof args.seating.barred);
        open_board(args);
        cr_assert_eq(rk_memory_read(&got, (uintptr_t)scratch, sizeof got, cudaStreamLegacy), RK_OK);
        cr_assert_eq(got.board.seats[5], expected ? RK_SEAT_BARRED : RK_SEAT_FREE);
        cr_assert_eq(got.board.declined, expected ? 0 : RK_SHADOW_CLOSED);
    }
}

/* As if one stuck bit in the address of the arguments had fetched the state's two words. */
Test(escapes, an_opening_that_takes_the_state_for_its_board_stores_nothing)
{
    for (int mistaken = 0; mistaken <= 1; mistaken++) {
        const uint64_t start = filled_with(1);
        const size_t size = mistaken ? sizeof(rk_state) : sizeof(rk_shadow_scratch);
        const rk_shadow_opening args = {.state.value = filled_with(0),
                                        .scratch = {start, rk_negative_of(start, size)}};
        open_board(args);
        cr_assert_eq(still_holds(start, 1), mistaken);
    }
}

/* As if a whole warp had misread one address, so that no lane could tell from another. */
Test(escapes, a_record_that_a_fault_sends_to_other_memory_is_left_out)
{
    for (int misread = 0; misread < 3; misread++) {
        const uint64_t state = filled_with(0);
        const uint64_t records = filled_with(1);
        const uint64_t other = filled_with(0);
        const rk_check_args args = {
            .sink = {state, records,
                     .negative = rk_negative_of(misread == 1 ? other : state, sizeof(rk_state)),
                     .records_negative =
                         rk_negative_of(misread == 2 ? other : records, rk_records_size(0))}};
        launch(RK_BUILTIN_SEAL, &args);
        cr_assert_eq(still_holds(state, 0), misread == 1, "case %d", misread);
        cr_assert_eq(still_holds(records, 1), misread == 2, "case %d", misread);
    }
}

/* The vote would make up for the missing counts, and call the work clean. */
Test(escapes, a_count_that_a_fault_sends_to_other_memory_is_left_out)
{
    static const rk_builtin builtins[] = {RK_BUILTIN_COMPARE, RK_BUILTIN_VOTE};
    for (int i = 0; i < 4; i++) {
        const uint64_t state = filled_with(0);
        const uint64_t meant = i % 2 ? filled_with(0) : state;
        const rk_check_args args = {
            .sink = {state, .negative = rk_negative_of(meant, sizeof(rk_state))},
            .count = 1,
            .spans = {{{filled_with(1), filled_with(2), filled_with(3)}, .size = SIZE}},
        };
        launch(builtins[i / 2], &args);
        cr_assert_eq(still_holds(state, 0), meant != state, "case %d", i);
    }
}

/* Makes the first unit publish twice, as it does if its gate starts a third run by mistake. */
static bool publish_twice(const rk_exam *exam)
{
    static bool done;
    const rk_device *device = exam->work->origin.device;
    rk_workspace *workspace = exam->workspace;
    cudaStream_t stream = exam->work->stream.handle;
    if (done)
        return false;
    done = true;

    rk_script seal = *exam->script;
    seal.commands.items += seal.commands.count - 1;
    seal.commands.count = 1;
    cr_assert_eq(seal.commands.items->op, RK_OP_SEAL);
    cr_assert_eq(rk_lanes_play(&workspace->lanes, device, exam->script, stream), RK_OK);
    cr_assert_eq(rk_lanes_play(&workspace->lanes, device, &seal, stream), RK_OK);
    cr_assert_eq(rk_stream_wait(stream), RK_OK);
    return true;
}

static rk_status fill_and_wait(void *data, const rk_fault *fault)
{
    const rk_buffer buffer = rk_buffer_of(data, SIZE, RK_INOUT);
    rk_options options = rk_options_of(RK_DETECT, &buffer, 1);
    options.faults = fault;
    options.fault_count = fault != NULL;
    rk_region *region = rk_region_begin(&options);
    cr_assert_eq(rk_region_memset(region, data, 1, SIZE), RK_OK, "%s", rk_last_error());
    cr_assert_eq(rk_region_end(region), RK_OK, "%s", rk_last_error());
    cr_assert_eq(cudaDeviceSynchronize(), cudaSuccess);
    return rk_wait(NULL);
}

Test(escapes, a_surplus_record_does_not_shift_later_verdicts)
{
    void *data = (void *)(uintptr_t)filled_with(0);
    rk_examiner_set(publish_twice);
    cr_assert_eq(fill_and_wait(data, NULL), RK_OK);
    (void)fill_and_wait(data, NULL); /* The surplus record may be taken for this one's. */
    cr_assert_eq(fill_and_wait(data, &(rk_fault){.replica = 0, .bits = 1}), RK_ERR_CORRUPT);
    cr_assert_eq(fill_and_wait(data, NULL), RK_OK);
}

/* The first unit's gate publishes, and is then taken to have asked for a third run. */
static bool mishear_gate(const rk_exam *exam)
{
    static bool done;
    exam->script->skip ^= !done;
    done = true;
    return false;
}

static int fill(void *data, cudaStream_t stream)
{
    return cudaMemsetAsync(data, 1, SIZE, stream) != cudaSuccess;
}

static rk_counts call_and_count(void *data, const rk_fault *fault)
{
    const rk_buffer buffer = rk_buffer_of(data, SIZE, RK_INOUT);
    rk_options options = rk_options_of(RK_SMKE, &buffer, 1);
    rk_report report = {.size = sizeof report};
    options.faults = fault;
    options.fault_count = fault != NULL;
    cr_assert_eq(RK_CALL(&options, fill, data), RK_OK, "%s", rk_last_error());
    cr_assert_eq(cudaDeviceSynchronize(), cudaSuccess);
    cr_assert_neq(rk_wait(&report), RK_ERR_CORRUPT);
    return report.counts;
}

/* That run's record has a whole vote, in which all agree. */
Test(escapes, a_needless_third_run_does_not_vouch_for_later_work)
{
    void *data = (void *)(uintptr_t)filled_with(0);
    const rk_fault fault = {.replica = 0, .bits = 1};
    rk_examiner_set(mishear_gate);
    cr_assert_eq(call_and_count(data, NULL).checked, 1);
    const rk_counts next = call_and_count(data, &fault);
    cr_assert(next.skipped == 1 && next.checked == 0, "%" PRIu64 " checked, %" PRIu64 " mismatched",
              next.checked, next.mismatched);
    cr_assert_eq(call_and_count(data, &fault).corrected, 1);
    const rk_counts sound = call_and_count(data, NULL);
    cr_assert(sound.checked == 1 && sound.mismatched == 0);
}

static uint64_t state_seen;

static bool note_state(const rk_exam *exam)
{
    state_seen = exam->parts[RK_EXAM_STATE].address;
    return false;
}

/* cudaMalloc() packs small allocations into pages of 2 MiB. */
Test(escapes, the_state_shares_no_page_with_the_buffers)
{
    if (rk_emulator_find())
        cr_skip_test("the emulator keeps all allocations in one range");
    const uint64_t buffer = filled_with(0);
    rk_examiner_set(note_state);
    cr_assert_eq(fill_and_wait((void *)(uintptr_t)buffer, NULL), RK_OK);
    cr_assert(state_seen && state_seen >> 21 != buffer >> 21);
}
