/* Ways in which one fault in the library's own kernels could pass for a right result. */
#include "fixture.h"

#include "runtime/examiner.h"

#include <redundancy/redundancy.h>

enum {
    SIZE = 4096
};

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
    void *data = NULL;
    rk_examiner_set(publish_twice);
    cr_assert_eq(cudaMalloc(&data, SIZE), cudaSuccess);
    cr_assert_eq(fill_and_wait(data, NULL), RK_OK);
    (void)fill_and_wait(data, NULL); /* The surplus record may be taken for this one's. */
    cr_assert_eq(fill_and_wait(data, &(rk_fault){.replica = 0, .bits = 1}), RK_ERR_CORRUPT);
    cr_assert_eq(fill_and_wait(data, NULL), RK_OK);
}
