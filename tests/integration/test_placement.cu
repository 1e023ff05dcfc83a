/* Kernels that not every placement can serve get one that can, or a refusal. */
#include "support.cuh"

#include <cooperative_groups.h>

TestSuite(placement, .init = capture_log);

/* Each block waits for all the others, so the whole grid must be resident at once. */
__global__ void wait_for_all(rk_ske ske, unsigned *y, unsigned *arrived)
{
    arrived = ske.out(arrived);
    atomicAdd(arrived, 1);
    while (*static_cast<volatile unsigned *>(arrived) < ske.grid_dim<RK_X>())
        __nanosleep(50);
    y = ske.out(y) + ske.block<RK_X>();
    *y = (3 * *y) + 1;
}

Test(placement, a_kernel_that_waits_on_other_blocks_gets_the_whole_gpu)
{
    const device_array<unsigned> y(static_cast<size_t>(sm_count()) * 8);
    const device_array<unsigned> arrived(std::vector<unsigned>(1));
    const auto run = [&](rk_scheme scheme) {
        y.reset();
        arrived.reset();
        const protection options(scheme, {y.as(RK_INOUT), arrived.as(RK_SCRATCH)}, {{1, 0, 0, 1}});
        return RK_LAUNCH_EX(&options, wait_for_all, y.count(), 1, RK_SKE, y.data(), arrived.data());
    };
    for (const rk_scheme scheme : {RK_AUTO, RK_LMKES, RK_AUTO}) {
        ASSERT_OK(run(scheme));
        const rk_report report = WAIT(RK_OK);
        cr_assert(report.counts.fallbacks == 1 && report.counts.corrected == 1);
        cr_assert(y.holds(advanced(y.start(), 1)));
    }
    cr_assert_eq(logged("may wait on other blocks"), 1);
    ASSERT_REFUSED(RK_ERR_UNSUPPORTED, "wait on other blocks", run(RK_LXBSKE));
    cr_assert(y.untouched());

    protection asked(RK_AUTO, {y.as(RK_INOUT)});
    asked.flags = RK_WHOLE_GPU;
    ASSERT_OK(launch_advance(asked, y));
    cr_assert(WAIT(RK_OK).counts.fallbacks == 1 && logged("RK_WHOLE_GPU") == 1);
}

Test(placement, a_kernel_without_ptx_gets_the_whole_gpu_if_only_that_holds_all_its_blocks)
{
    int each = 0;
    CUDA_OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, wait_for_all, 1, 0));
    for (const int blocks : {2, each * sm_count()}) {
        const device_array<unsigned> y(static_cast<size_t>(blocks));
        const device_array<unsigned> arrived(std::vector<unsigned>(1));
        const protection options(RK_AUTO, {y.as(RK_INOUT), arrived.as(RK_SCRATCH)});
        const rk_ske ske = RK_SKE;
        unsigned *const pointers[] = {y.data(), arrived.data()};
        const rk_arg args[] = {
            {&ske, sizeof ske, RK_ARG_SKE},
            {static_cast<const void *>(pointers), sizeof *pointers, RK_ARG_POINTER},
            {static_cast<const void *>(pointers + 1), sizeof *pointers, RK_ARG_POINTER}};
        const rk_invocation invocation =
            rk_invocation_of(RK_HERE, rk_kernel_from_handle(RK_KERNEL(wait_for_all).handle), blocks,
                             1, 0, args, 3, 1);
        ASSERT_OK(rk_launch(&options, &invocation));
        const rk_counts counts = WAIT(RK_OK).counts;
        cr_assert(counts.checked == 1 && y.holds(advanced(y.start(), 1)));
        cr_assert_eq(counts.fallbacks, blocks > 2);
    }
    cr_assert_eq(logged("its blocks may wait"), 1);
}

__global__ void rotate_grid(unsigned *y)
{
    const unsigned next = y[(blockIdx.x + 1) % gridDim.x];
    cooperative_groups::this_grid().sync();
    y[blockIdx.x] = next;
}

static std::vector<unsigned> rotated(std::vector<unsigned> values)
{
    values.push_back(values.front());
    values.erase(values.begin());
    return values;
}

Test(placement, a_cooperative_launch_gets_the_whole_gpu)
{
    const device_array<unsigned> y(static_cast<size_t>(sm_count()));
    for (const rk_scheme scheme : {RK_AUTO, RK_LMKES, RK_SMKE}) {
        set_case("%s", rk_scheme_name(scheme));
        y.reset();
        protection options(scheme, {y.as(RK_INOUT)}, {{0, 0, 0, 1}});
        options.flags = RK_COOPERATIVE;
        ASSERT_OK(RK_LAUNCH_EX(&options, rotate_grid, y.count(), 1, y.data()));
        const rk_report report = WAIT(RK_OK);
        cr_assert(report.counts.corrected == 1 && report.counts.fallbacks == (scheme != RK_SMKE));
        cr_assert(y.holds(rotated(y.start())), "%s", current_case());
    }
}

/* The emulator refuses such a node as MPS does. */
Test(placement, a_cooperative_launch_is_in_no_conditional_node)
{
    const device_array<unsigned> y(static_cast<size_t>(sm_count()));
    for (const rk_scheme scheme : {RK_AUTO, RK_SMKE, RK_SMKES}) {
        for (const unsigned faults : {0, 1}) {
            set_case("%s with %u faults", rk_scheme_name(scheme), faults);
            y.reset();
            protection options(scheme, {y.as(RK_INOUT)}, {{1, 0, 0, 1}});
            options.flags = RK_COOPERATIVE;
            options.fault_count = faults;
            const auto rotate = [&](cudaStream_t stream) {
                options.stream = stream;
                ASSERT_OK(RK_LAUNCH_EX(&options, rotate_grid, y.count(), 1, y.data()));
            };
            rotate(nullptr);
            cr_assert_eq(WAIT(RK_OK).counts.corrected, faults, "%s", current_case());
            const captured graph(rotate);
            graph.replay(1);
            cr_assert_eq(WAIT(RK_OK).counts.corrected, faults, "%s", current_case());
            cr_assert(y.holds(rotated(rotated(y.start()))), "%s", current_case());
        }
    }
}

__global__ void cluster_size(unsigned *y)
{
#if __CUDA_ARCH__ >= 900
    y[blockIdx.x] = __clusterSizeInBlocks();
#else
    y[blockIdx.x] = 0;
#endif
}

Test(placement, a_cluster_launch_gets_the_whole_gpu)
{
    int clusters = 0;
    CUDA_OK(cudaDeviceGetAttribute(&clusters, cudaDevAttrClusterLaunch, 0));
    if (on_emulator() || !clusters)
        cr_skip_test("needs a GPU with clusters");
    const device_array<unsigned> y(16);
    protection options(RK_AUTO, {y.as(RK_INOUT)}, {{0, 0, 0, 1}});
    options.cluster[0] = 8;
    for (int i = 0; i < 2; i++) {
        options.fault_list[0].offset = static_cast<size_t>(i);
        ASSERT_OK(RK_LAUNCH_EX(&options, cluster_size, 8 << i, 1, y.data()));
        const rk_report report = WAIT(RK_OK);
        cr_assert(report.counts.corrected == 1 && report.counts.fallbacks == 1);
    }
    cr_assert(y.holds(std::vector<unsigned>(16, 8)));
}

Test(placement, without_partitions_auto_still_corrects_and_says_that_it_is_weaker)
{
    if (!on_emulator())
        cr_skip_test("needs the emulator, to take partitions away");
    setenv("RK_EMULATE_NO_PARTITIONS", "1", 1);
    const device_array<unsigned> y(100);
    for (int i = 0; i < 2; i++)
        ASSERT_OK(launch_advance(protection(RK_AUTO, {y.as(RK_INOUT)}, {{0, 0, 0, 1}}), y));
    const rk_report report = WAIT(RK_OK);
    cr_assert(report.counts.corrected == 2 && report.counts.fallbacks == 2);
    cr_assert(y.holds(advanced(y.start(), 1, 2)));
    cr_assert_eq(logged("no SM partitions"), 1);
}

__global__ void prints(unsigned *y)
{
    if (*y == 12345)
        printf("unexpected\n");
    *y = 1;
}

__global__ void allocates(unsigned *y)
{
    auto *word = static_cast<volatile unsigned *>(malloc(sizeof(unsigned)));
    *word = *y;
    *y = *word + 1;
    free(const_cast<unsigned *>(word));
}

__global__ void paints(unsigned *y, cudaSurfaceObject_t surface)
{
    surf1Dwrite(*y = 1, surface, 0);
}

Test(placement, effects_that_replicas_would_repeat_are_refused_by_name)
{
    const device_array<unsigned> y(1);
    protection options(RK_AUTO, {y.as(RK_INOUT)});
    ASSERT_REFUSED(RK_ERR_UNSUPPORTED, "printf", RK_LAUNCH_EX(&options, prints, 1, 1, y.data()));
    ASSERT_REFUSED(RK_ERR_UNSUPPORTED, "device heap",
                   RK_LAUNCH_EX(&options, allocates, 1, 1, y.data()));
    ASSERT_REFUSED(RK_ERR_UNSUPPORTED, "surface",
                   RK_LAUNCH_EX(&options, paints, 1, 1, y.data(), 0));
    cr_assert(y.untouched());

    options.flags = RK_ALLOW_PRINTF;
    ASSERT_OK(RK_LAUNCH_EX(&options, prints, 1, 1, y.data()));
    cr_assert(WAIT(RK_OK).counts.checked == 1 && y.holds({1}));
}
