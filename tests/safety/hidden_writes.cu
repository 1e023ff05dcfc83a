/* Callbacks, and kernels without PTX, that write what they have not declared. Each write must take
 * effect once. Each case has a control that is checked and clean. */
#include "emulator/control.h"
#include "require.h"

#include <redundancy/redundancy.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda.h>
#include <pthread.h>
#include <unistd.h>

constexpr int COUNT = 64;
constexpr size_t BYTES = COUNT * sizeof(int);

static int *zeros()
{
    int *array = nullptr;
    REQUIRE(cudaMalloc(&array, BYTES) == cudaSuccess && cudaMemset(array, 0, BYTES) == cudaSuccess);
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
    return array;
}

static int first_of(const int *array)
{
    int value = -1;
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
    REQUIRE(cudaMemcpy(&value, array, sizeof value, cudaMemcpyDeviceToHost) == cudaSuccess);
    return value;
}

/* What the latest call of finish() has waited for. */
static rk_counts latest;

static rk_status finish()
{
    rk_report report = RK_REPORT_INIT;
    const rk_status status = rk_wait(&report);
    latest = report.counts;
    return status;
}

/* An audit proves less in a process that has another thread. */
static enum {
    PLAIN,
    THREADS
} process;

/* Whether work ran just once, after a change where its arguments lead. Only a plain process can
 * prove that the change was the work's. */
static bool was_stopped(rk_status status)
{
    return status == (process == THREADS ? RK_OK : RK_ERR_AUDIT) && latest.skipped == 1 &&
           !latest.checked;
}

static std::atomic<int> doubts;

static void count_doubts(void *, rk_log_level, const char *message)
{
    doubts += strstr(message, "declare it") != nullptr;
    puts(message);
}

__global__ void count(int *array)
{
    array[threadIdx.x]++;
}

__global__ void add(int *to, const int *from)
{
    to[threadIdx.x] += from[threadIdx.x];
}

struct job {
    int *declared, *other;
    cudaStream_t elsewhere;
};

static int count_both(void *user, cudaStream_t stream)
{
    const job *work = static_cast<job *>(user);
    count<<<1, COUNT, 0, stream>>>(work->declared);
    count<<<1, COUNT, 0, stream>>>(work->other);
    return 0;
}

static int use_workspace(void *user, cudaStream_t stream)
{
    const job *work = static_cast<job *>(user);
    (void)cudaMemsetAsync(work->other, 0, BYTES, stream);
    count<<<1, COUNT, 0, stream>>>(work->other);
    add<<<1, COUNT, 0, stream>>>(work->declared, work->other);
    return 0;
}

/* The memory that it frees was there when the audit began. */
static int replace_workspace(void *user, cudaStream_t stream)
{
    job *work = static_cast<job *>(user);
    int *fresh = nullptr;
    (void)cudaMallocAsync(&fresh, BYTES, stream);
    (void)cudaFreeAsync(work->other, stream);
    work->other = fresh;
    return use_workspace(user, stream);
}

static int count_elsewhere(void *user, cudaStream_t stream)
{
    const job *work = static_cast<job *>(user);
    count<<<1, COUNT, 0, work->elsewhere ? work->elsewhere : stream>>>(work->declared);
    return 0;
}

static rk_status call(rk_scheme scheme, rk_work_fn function, job *work, size_t declared)
{
    const rk_buffer buffers[] = {rk_buffer_of(work->declared, BYTES, RK_INOUT),
                                 rk_buffer_of(work->other, BYTES, RK_INOUT)};
    const rk_options options = rk_options_of(scheme, buffers, declared);
    const rk_site site = RK_HERE;
    rk_region *region = rk_region_open(&options, &site);
    (void)rk_region_call(region, function, work);
    (void)rk_region_end(region);
    return finish();
}

static void try_callbacks(rk_scheme scheme)
{
    /* A call with the right list does not vouch for one with another. */
    job work = {zeros(), zeros(), nullptr};
    REQUIRE(call(scheme, count_both, &work, 2) == RK_OK);
    for (int calls = 2; calls <= 3; calls++) {
        REQUIRE(call(scheme, count_both, &work, 1) == RK_ERR_AUDIT);
        REQUIRE(first_of(work.declared) == calls && first_of(work.other) == calls);
    }

    /* The first run, a second that changes the memory again, and one with all streams idle. */
    int runs = 0;
    const rk_buffer buffer = rk_buffer_of(work.declared, BYTES, RK_INOUT);
    const rk_options options = rk_options_of(scheme, &buffer, 1);
    (void)RK_CALL(&options, [&](cudaStream_t stream) {
        runs++;
        return count_both(&work, stream);
    });
    REQUIRE(finish() == RK_ERR_AUDIT && runs == 3 && first_of(work.other) == 4);

    work = {zeros(), zeros(), nullptr};
    REQUIRE(call(scheme, use_workspace, &work, 1) == RK_OK && first_of(work.declared) == 1);
    REQUIRE(cudaMallocAsync(&work.other, BYTES, nullptr) == cudaSuccess);
    REQUIRE(call(scheme, replace_workspace, &work, 1) == RK_OK && first_of(work.declared) == 2);

    work = {zeros(), nullptr, nullptr};
    REQUIRE(call(scheme, count_elsewhere, &work, 1) == RK_OK && first_of(work.declared) == 1);
    work.declared = zeros();
    REQUIRE(cudaStreamCreateWithFlags(&work.elsewhere, cudaStreamNonBlocking) == cudaSuccess);
    REQUIRE(call(scheme, count_elsewhere, &work, 1) == RK_ERR_AUDIT &&
            first_of(work.declared) == 1);
}

__device__ int launches;

__global__ void count_rows(int *const *rows, int counts_launches)
{
    rows[blockIdx.x][threadIdx.x]++;
    if (counts_launches && threadIdx.x == 0)
        launches++;
}

static rk_status launch_without_ptx(rk_scheme scheme, int *declared, int **rows,
                                    int counts_launches)
{
    const rk_buffer buffer = rk_buffer_of(declared, BYTES, RK_INOUT);
    rk_options options = rk_options_of(scheme, &buffer, 1);
    options.flags = RK_REPLAY;
    const rk_arg args[] = {{static_cast<void *>(&rows), sizeof rows, RK_ARG_POINTER},
                           {&counts_launches, sizeof counts_launches, RK_ARG_INTEGER}};
    const rk_invocation invocation = rk_invocation_of(
        RK_HERE, rk_kernel_from_handle(RK_KERNEL(count_rows).handle), 1, COUNT, 0, args, 2, 1);
    (void)rk_launch(&options, &invocation);
    return finish();
}

static void try_kernels(rk_scheme scheme)
{
    int *counter = nullptr;
    int **table = reinterpret_cast<int **>(zeros());
    int *rows[] = {zeros(), zeros()};
    const auto point_table_at = [&](int row) {
        REQUIRE(cudaMemcpy(static_cast<void *>(table), static_cast<void *>(&rows[row]),
                           sizeof *rows, cudaMemcpyHostToDevice) == cudaSuccess);
    };
    REQUIRE(cudaGetSymbolAddress(reinterpret_cast<void **>(&counter), launches) == cudaSuccess);
    const int before = first_of(counter);

    point_table_at(0);
    REQUIRE(launch_without_ptx(scheme, rows[0], table, 0) == RK_OK);
    for (int i = 1; i <= 2 && process != THREADS; i++) {
        REQUIRE(was_stopped(launch_without_ptx(scheme, rows[0], table, 1)));
        REQUIRE(first_of(counter) == before + i && first_of(rows[0]) == 1 + i);
    }

    /* The arguments are those that have passed, but the table is not. */
    point_table_at(1);
    REQUIRE(was_stopped(launch_without_ptx(scheme, rows[0], table, 0)));
    REQUIRE(first_of(rows[1]) == 1);
}

static cudaStream_t non_blocking_stream()
{
    cudaStream_t stream = nullptr;
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    return stream;
}

static void launch_and_destroy(cudaGraph_t graph, cudaStream_t stream, int times)
{
    cudaGraphExec_t executable = nullptr;
    REQUIRE(cudaGraphInstantiate(&executable, graph, 0) == cudaSuccess);
    for (int i = 0; i < times; i++)
        REQUIRE(cudaGraphLaunch(executable, stream) == cudaSuccess);
    REQUIRE(cudaStreamSynchronize(stream) == cudaSuccess);
    REQUIRE(cudaGraphExecDestroy(executable) == cudaSuccess);
    REQUIRE(cudaGraphDestroy(graph) == cudaSuccess);
}

static int do_nothing(void *, cudaStream_t)
{
    return 0;
}

/* Another stream's work can end at any time. This makes some end in each of the first calls. */
struct disturbed_job {
    int *declared, *bystander, *forgotten;
    int disturbances;
    cudaStream_t other_stream;
};

static int count_disturbed(void *user, cudaStream_t stream)
{
    disturbed_job *work = static_cast<disturbed_job *>(user);
    if (work->disturbances) {
        work->disturbances--;
        count<<<1, COUNT, 0, work->other_stream>>>(work->bystander);
        REQUIRE(cudaStreamSynchronize(work->other_stream) == cudaSuccess);
    }
    count<<<1, COUNT, 0, stream>>>(work->declared);
    if (work->forgotten)
        count<<<1, COUNT, 0, stream>>>(work->forgotten);
    return 0;
}

static int *two_arrays_of_zeros()
{
    int *both = nullptr;
    REQUIRE(cudaMalloc(&both, 2 * BYTES) == cudaSuccess);
    REQUIRE(cudaMemset(both, 0, 2 * BYTES) == cudaSuccess && first_of(both) == 0);
    return both;
}

static rk_status call_on(rk_scheme scheme, int *declared, rk_work_fn function, void *user,
                         const char *name = nullptr)
{
    const rk_buffer buffer = rk_buffer_of(declared, BYTES, RK_INOUT);
    rk_options options = rk_options_of(scheme, &buffer, 1);
    options.name = name;
    (void)RK_CALL(&options, function, user);
    return finish();
}

/* Right work is audited while another stream is being captured, and the capture survives. */
static void try_beside_a_capture(rk_scheme scheme, cudaStreamCaptureMode mode)
{
    cudaStream_t capturing = non_blocking_stream();
    job work = {zeros(), zeros(), nullptr};
    disturbed_job disturbed = {zeros(), zeros(), nullptr, 1, non_blocking_stream()};
    int *captured = zeros();
    int **table = reinterpret_cast<int **>(zeros());
    REQUIRE(cudaMemcpy(static_cast<void *>(table), static_cast<void *>(&work.declared),
                       sizeof work.declared, cudaMemcpyHostToDevice) == cudaSuccess);

    REQUIRE(cudaStreamBeginCapture(capturing, mode) == cudaSuccess);
    count<<<1, COUNT, 0, capturing>>>(captured);
    REQUIRE(call(scheme, use_workspace, &work, 1) == RK_OK);
    REQUIRE(call(scheme, count_both, &work, 2) == RK_OK);
    REQUIRE(call(scheme, do_nothing, &work, 1) == RK_OK);
    REQUIRE(call_on(scheme, disturbed.declared, count_disturbed, &disturbed) == RK_OK);
    REQUIRE(launch_without_ptx(scheme, work.declared, table, 0) == RK_OK);
    cudaGraph_t graph = nullptr;
    REQUIRE(cudaStreamEndCapture(capturing, &graph) == cudaSuccess);
    launch_and_destroy(graph, capturing, 1);
    REQUIRE(first_of(captured) == 1 && first_of(work.declared) == 3 && first_of(work.other) == 2);
    REQUIRE(first_of(disturbed.declared) == 1 && first_of(disturbed.bystander) == 1);
}

/* A capture on a blocking stream can be seen, so no audit makes the wait that would fail it, nor a
 * second run that only that wait could undo. */
static void try_a_mistake_beside_a_blocking_capture()
{
    job work = {zeros(), zeros(), nullptr};
    const rk_buffer buffer = rk_buffer_of(work.declared, BYTES, RK_INOUT);
    rk_options options = rk_options_of(RK_AUTO, &buffer, 1);
    options.stream = non_blocking_stream();
    cudaStream_t capturing = nullptr;
    cudaGraph_t graph = nullptr;
    REQUIRE(cudaStreamCreate(&capturing) == cudaSuccess);
    REQUIRE(cudaStreamBeginCapture(capturing, cudaStreamCaptureModeRelaxed) == cudaSuccess);
    REQUIRE(RK_CALL(&options, count_both, &work) == RK_OK);
    REQUIRE(cudaStreamEndCapture(capturing, &graph) == cudaSuccess);
    REQUIRE(cudaGraphDestroy(graph) == cudaSuccess);
    REQUIRE(finish() == RK_OK && latest.skipped == 1 && !latest.checked);
    REQUIRE(first_of(work.declared) == 1 && first_of(work.other) == 1);
    REQUIRE(RK_CALL(&options, count_both, &work) == RK_ERR_AUDIT && finish() == RK_ERR_AUDIT);
    REQUIRE(first_of(work.declared) == 2 && first_of(work.other) == 2);
}

/* Past captures do not hide a mistake. While one is open, the wait that would undo it is refused.
 */
static void try_a_mistake_after_captures()
{
    job work = {zeros(), zeros(), nullptr};
    REQUIRE(call_on(RK_AUTO, work.declared, count_both, &work, "after") == RK_ERR_AUDIT);
    REQUIRE(first_of(work.declared) == 1 && first_of(work.other) == 1);

    cudaStream_t capturing = non_blocking_stream();
    cudaGraph_t graph = nullptr;
    REQUIRE(cudaStreamBeginCapture(capturing, cudaStreamCaptureModeRelaxed) == cudaSuccess);
    REQUIRE(call_on(RK_AUTO, work.declared, count_both, &work, "beside") == RK_ERR_CORRUPT);
    REQUIRE(strstr(rk_last_error(), "could not be undone"));
    (void)cudaStreamEndCapture(capturing, &graph);
}

/* What another stream writes during an audit is neither held against the work, nor undone. */
static void try_beside_other_work(rk_scheme scheme)
{
    cudaStream_t stream = non_blocking_stream();
    const struct {
        bool adjacent;
        int disturbances;
    } cases[] = {{false, 1}, {false, 2}, {true, 1}};
    for (const auto &each : cases) {
        for (const bool forgets : {false, true}) {
            int *declared = two_arrays_of_zeros();
            disturbed_job work = {declared, each.adjacent ? declared + COUNT : zeros(),
                                  forgets ? zeros() : nullptr, each.disturbances, stream};
            REQUIRE(call_on(scheme, declared, count_disturbed, &work) ==
                    (forgets ? RK_ERR_AUDIT : RK_OK));
            REQUIRE(first_of(declared) == 1 && first_of(work.bystander) == each.disturbances);
            REQUIRE(!forgets || first_of(work.forgotten) == 1);
        }
    }

    /* The other stream has not got to this allocation yet. */
    job work = {zeros(), nullptr, nullptr};
    REQUIRE(cudaMallocAsync(&work.other, BYTES, stream) == cudaSuccess);
    REQUIRE(call(scheme, count_elsewhere, &work, 1) == RK_OK && first_of(work.declared) == 1);
    REQUIRE(cudaMemsetAsync(work.other, 0, BYTES, stream) == cudaSuccess);
    REQUIRE(first_of(work.other) == 0);
    REQUIRE(call(scheme, count_both, &work, 1) == RK_ERR_AUDIT && first_of(work.other) == 1);
}

static int fill_two_arrays(void *both, cudaStream_t stream)
{
    return cudaMemsetAsync(both, 1, 2 * BYTES, stream);
}

static int shift_history(void *user, cudaStream_t stream)
{
    const job *work = static_cast<job *>(user);
    count<<<1, COUNT, 0, stream>>>(work->declared);
    (void)cudaMemcpyAsync(work->other + COUNT, work->other, BYTES, cudaMemcpyDeviceToDevice,
                          stream);
    return cudaMemsetAsync(work->other, 1, BYTES, stream);
}

/* Writes that stop changing anything, at the second run or the third, are found too. */
static void try_writes_that_settle(rk_scheme scheme)
{
    int *both = two_arrays_of_zeros();
    REQUIRE(call_on(scheme, both, fill_two_arrays, both) == RK_ERR_AUDIT);
    REQUIRE(first_of(both) == 0x01010101 && first_of(both + COUNT) == 0x01010101);

    job work = {zeros(), two_arrays_of_zeros(), nullptr};
    REQUIRE(call(scheme, shift_history, &work, 1) == RK_ERR_AUDIT);
    REQUIRE(first_of(work.declared) == 1 && first_of(work.other + COUNT) == 0);
}

__device__ int total;

__global__ void count_with_total(int *array)
{
    array[threadIdx.x]++;
    atomicAdd(&total, 1);
}

static int keep_total(void *user, cudaStream_t stream)
{
    count_with_total<<<1, COUNT, 0, stream>>>(static_cast<job *>(user)->declared);
    return 0;
}

static int allocate_workspace(void *user, cudaStream_t stream)
{
    job work = *static_cast<job *>(user);
    (void)cudaMallocAsync(&work.other, BYTES, stream);
    (void)use_workspace(&work, stream);
    return cudaFreeAsync(work.other, stream);
}

static int count_two_arrays(void *user, cudaStream_t stream)
{
    count<<<1, 2 * COUNT, 0, stream>>>(static_cast<job *>(user)->declared);
    return 0;
}

static int only_read(void *user, cudaStream_t stream)
{
    const job *work = static_cast<job *>(user);
    add<<<1, COUNT, 0, stream>>>(work->declared, work->other);
    return 0;
}

enum {
    REPLAYS = 3
};

/* Captures a callback that has had no audit, launches the graph, and returns whether that was
 * checked. A plain launch comes first, whose writes are not the callback's. */
static bool is_checked_in_a_graph(rk_scheme scheme, rk_work_fn function, job *work, size_t declared)
{
    const rk_buffer buffers[] = {rk_buffer_of(work->declared, BYTES, RK_INOUT),
                                 rk_buffer_of(work->other, BYTES, RK_INOUT)};
    rk_options options = rk_options_of(scheme, buffers, declared);
    options.stream = non_blocking_stream();
    int *unrelated = zeros();
    cudaGraph_t graph = nullptr;
    REQUIRE(cudaStreamBeginCapture(options.stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
    count<<<1, COUNT, 0, options.stream>>>(unrelated);
    REQUIRE(RK_CALL(&options, function, work) == RK_OK);
    REQUIRE(cudaStreamEndCapture(options.stream, &graph) == cudaSuccess);
    launch_and_destroy(graph, options.stream, REPLAYS);

    rk_report report = RK_REPORT_INIT;
    REQUIRE(rk_wait(&report) == RK_OK && first_of(unrelated) == REPLAYS);
    REQUIRE(report.counts.checked == (report.counts.skipped ? 0 : REPLAYS));
    return !report.counts.skipped;
}

static void try_captured_callbacks(rk_scheme scheme)
{
    for (const size_t declared : {2, 1}) {
        job work = {zeros(), zeros(), nullptr};
        REQUIRE(is_checked_in_a_graph(scheme, count_both, &work, declared) == (declared == 2));
        REQUIRE(first_of(work.declared) == REPLAYS && first_of(work.other) == REPLAYS);
    }
    for (const rk_work_fn right : {use_workspace, allocate_workspace, only_read}) {
        job work = {zeros(), zeros(), nullptr};
        REQUIRE(is_checked_in_a_graph(scheme, right, &work, 1));
        REQUIRE(first_of(work.declared) == (right == only_read ? 0 : REPLAYS));
    }

    for (const size_t declared : {2, 1}) {
        int *both = two_arrays_of_zeros();
        job work = {both, both + COUNT, nullptr};
        REQUIRE(is_checked_in_a_graph(scheme, count_two_arrays, &work, declared) ==
                (declared == 2));
        REQUIRE(first_of(work.declared) == REPLAYS && first_of(work.other) == REPLAYS);
    }

    job work = {zeros(), two_arrays_of_zeros(), nullptr};
    REQUIRE(!is_checked_in_a_graph(scheme, shift_history, &work, 1));

    int *counter = nullptr;
    REQUIRE(cudaGetSymbolAddress(reinterpret_cast<void **>(&counter), total) == cudaSuccess);
    const int before = first_of(counter);
    REQUIRE(!is_checked_in_a_graph(scheme, keep_total, &work, 1));
    REQUIRE(first_of(counter) == before + (REPLAYS * COUNT));
}

enum {
    LIMIT = 3
};

__device__ int overflows;

/* Counts in `excess`, or else in a variable, only once the array has grown past the limit. */
__global__ void count_to_limit(int *array, int *excess)
{
    if (++array[threadIdx.x] > LIMIT && threadIdx.x == 0)
        atomicAdd(excess ? excess : &overflows, 1);
}

static int call_count_to_limit(void *user, cudaStream_t stream)
{
    const job *work = static_cast<job *>(user);
    count_to_limit<<<1, COUNT, 0, stream>>>(work->declared, work->other);
    return 0;
}

static rk_status count_to_limit_without_ptx(rk_scheme scheme, job *work)
{
    const rk_buffer buffer = rk_buffer_of(work->declared, BYTES, RK_INOUT);
    const rk_options options = rk_options_of(scheme, &buffer, 1);
    const rk_arg args[] = {{static_cast<void *>(&work->declared), sizeof(int *), RK_ARG_POINTER},
                           {static_cast<void *>(&work->other), sizeof(int *), RK_ARG_POINTER}};
    const rk_invocation invocation = rk_invocation_of(
        RK_HERE, rk_kernel_from_handle(RK_KERNEL(count_to_limit).handle), 1, COUNT, 0, args, 2, 1);
    (void)rk_launch(&options, &invocation);
    return finish();
}

/* The first calls pass, and the write begins at a later one with the same arguments. */
static void try_late_writes(rk_scheme scheme)
{
    int *variable = nullptr;
    REQUIRE(cudaGetSymbolAddress(reinterpret_cast<void **>(&variable), overflows) == cudaSuccess);
    for (const bool is_callback : {true, false}) {
        for (int *excess : {zeros(), variable}) {
            job work = {zeros(), excess == variable ? nullptr : excess, nullptr};
            const int before = first_of(excess);
            for (int calls = 1; calls <= LIMIT + 2; calls++) {
                const rk_status status = is_callback ? call(scheme, call_count_to_limit, &work, 1)
                                                     : count_to_limit_without_ptx(scheme, &work);
                REQUIRE(status == (calls > LIMIT ? RK_ERR_AUDIT : RK_OK));
                REQUIRE(first_of(work.declared) == calls);
                REQUIRE(first_of(excess) == before + (calls > LIMIT ? calls - LIMIT : 0));
            }
        }
    }

    /* The memory did not exist at the audit. */
    disturbed_job work = {zeros(), nullptr, nullptr, 0, nullptr};
    REQUIRE(call_on(scheme, work.declared, count_disturbed, &work) == RK_OK);
    work.forgotten = zeros();
    REQUIRE(call_on(scheme, work.declared, count_disturbed, &work) == RK_ERR_AUDIT);
    REQUIRE(first_of(work.declared) == 2 && first_of(work.forgotten) == 1);
}

/* Where it may be another's, a later write is still made only once. */
static void try_late_writes_within_reach()
{
    job work = {zeros(), zeros(), nullptr};
    const int before = doubts;
    for (int calls = 1; calls <= LIMIT + 2; calls++) {
        const rk_status status = count_to_limit_without_ptx(RK_AUTO, &work);
        REQUIRE(calls > LIMIT ? was_stopped(status) : status == RK_OK && latest.checked == 1);
        REQUIRE(first_of(work.declared) == calls && doubts == before + (calls > LIMIT));
        REQUIRE(first_of(work.other) == (calls > LIMIT ? calls - LIMIT : 0));
    }
}

/* New memory is found even though less is in use than at the audit. */
static void try_a_late_write_after_a_free()
{
    void *large = nullptr;
    REQUIRE(cudaMalloc(&large, 16 << 20) == cudaSuccess);
    disturbed_job work = {zeros(), nullptr, nullptr, 0, nullptr};
    REQUIRE(call_on(RK_AUTO, work.declared, count_disturbed, &work) == RK_OK);
    REQUIRE(cudaFree(large) == cudaSuccess);
    REQUIRE(call_on(RK_AUTO, work.declared, count_disturbed, &work) == RK_OK);
    /* A gap keeps it from being found as the neighbour of a known allocation. */
    void *gap = nullptr;
    REQUIRE(cudaMalloc(&gap, 4 << 20) == cudaSuccess);
    REQUIRE(cudaMalloc(&work.forgotten, 4 << 20) == cudaSuccess && cudaFree(gap) == cudaSuccess);
    REQUIRE(cudaMemset(work.forgotten, 0, BYTES) == cudaSuccess && first_of(work.forgotten) == 0);
    REQUIRE(call_on(RK_AUTO, work.declared, count_disturbed, &work) == RK_ERR_AUDIT);
    REQUIRE(first_of(work.declared) == 3 && first_of(work.forgotten) == 1);
    REQUIRE(cudaFree(work.forgotten) == cudaSuccess);
}

static void *driver_function(const char *name)
{
    void *function = nullptr;
    REQUIRE(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault) ==
            cudaSuccess);
    return function;
}

#define DRIVER(name, ...)                                                               \
    REQUIRE(reinterpret_cast<decltype(&(name))>(driver_function(#name))(__VA_ARGS__) == \
            CUDA_SUCCESS)

/* A mapped range is watched only once it may be written. */
static void try_a_mapped_range()
{
    const size_t size = 2 << 20;
    CUmemAllocationProp kind = {};
    kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUmemGenericAllocationHandle memory = 0;
    CUdeviceptr range = 0;
    DRIVER(cuMemCreate, &memory, size, &kind, 0);
    DRIVER(cuMemAddressReserve, &range, size, 0, 0, 0);
    DRIVER(cuMemMap, range, size, 0, memory, 0);
    job work = {zeros(), nullptr, nullptr};
    memcpy(static_cast<void *>(&work.other), &range, sizeof range);
    REQUIRE(call(RK_AUTO, count_elsewhere, &work, 1) == RK_OK && first_of(work.declared) == 1);

    const CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    DRIVER(cuMemSetAccess, range, size, &access, 1);
    REQUIRE(cudaMemset(work.other, 0, BYTES) == cudaSuccess && first_of(work.other) == 0);
    REQUIRE(call(RK_AUTO, count_both, &work, 1) == RK_ERR_AUDIT && first_of(work.other) == 1);
    DRIVER(cuMemUnmap, range, size);
    DRIVER(cuMemAddressFree, range, size);
    DRIVER(cuMemRelease, memory);
}

/* Each run leaves something else in the workspace, from the first call on or from a later one. A
 * sum by float atomics would too, so where it is watched it passes only with the caller's promise.
 */
static void try_varying_workspaces()
{
    const struct {
        int first_varying;
        unsigned flags;
    } cases[] = {{1, 0}, {1, RK_ALL_DECLARED}, {2, 0}};
    for (const auto &each : cases) {
        job work = {zeros(), zeros(), nullptr};
        const rk_buffer buffer = rk_buffer_of(work.declared, BYTES, RK_INOUT);
        rk_options options = rk_options_of(RK_AUTO, &buffer, 1);
        options.flags = each.flags;
        int runs = 0;
        for (int calls = 1; calls <= 3; calls++) {
            const bool is_stopped =
                !each.flags && process != THREADS && calls >= each.first_varying;
            const rk_status expected = is_stopped ? RK_ERR_AUDIT : RK_OK;
            const int first_run = runs + 1;
            REQUIRE(RK_CALL(&options, [&](cudaStream_t stream) {
                        runs += calls >= each.first_varying;
                        count<<<1, COUNT, 0, stream>>>(work.declared);
                        return cudaMemsetAsync(work.other, runs, BYTES, stream);
                    }) == expected);
            REQUIRE(finish() == expected && latest.checked == !is_stopped &&
                    first_of(work.declared) == calls);
            REQUIRE(!is_stopped || (first_of(work.other) & UINT8_MAX) == first_run);
        }
    }
}

/* A first run goes wrong, and changes its workspace too. An audit cannot tell that from state. */
static void try_a_fault_beside_a_workspace(rk_scheme scheme, int faulty_call)
{
    job work = {zeros(), zeros(), nullptr};
    const rk_buffer buffer = rk_buffer_of(work.declared, BYTES, RK_INOUT);
    const rk_options options = rk_options_of(scheme, &buffer, 1);
    rk_status status = RK_OK;
    for (int calls = 1; calls <= faulty_call; calls++) {
        REQUIRE(status == RK_OK && (calls == 1 || !latest.mismatched));
        bool strikes = calls == faulty_call;
        (void)RK_CALL(&options, [&](cudaStream_t stream) {
            count<<<1, strikes ? 1 : COUNT, 0, stream>>>(work.declared);
            strikes = false;
            return cudaMemsetAsync(work.other, calls, BYTES, stream);
        });
        status = finish();
    }
    if (faulty_call == 1) {
        REQUIRE(status == RK_ERR_AUDIT &&
                strstr(rk_last_error(), "a fault of the GPU is possible"));
    } else if (scheme == RK_DETECT) {
        REQUIRE(status == RK_ERR_CORRUPT && latest.mismatched == 1);
    } else {
        REQUIRE(status == RK_OK && latest.mismatched == 1 && latest.corrected == 1);
        REQUIRE(latest.checked == 1 && first_of(work.declared + COUNT - 1) == faulty_call);
    }
}

/* Its workspace differs from call to call. */
static int double_by_workspace(void *user, cudaStream_t stream)
{
    const job *work = static_cast<job *>(user);
    (void)cudaMemcpyAsync(work->other, work->declared, BYTES, cudaMemcpyDeviceToDevice, stream);
    count<<<1, COUNT, 0, stream>>>(work->other);
    add<<<1, COUNT, 0, stream>>>(work->declared, work->other);
    return 0;
}

/* Right work stays checked at every call, and once its workspace is known it runs only twice. */
static void try_workspaces(bool counts_runs)
{
    job work = {zeros(), zeros(), nullptr};
    const rk_buffer buffer = rk_buffer_of(work.declared, BYTES, RK_INOUT);
    const rk_fault fault = {0, 0, 0, 1};
    rk_options options = rk_options_of(RK_AUTO, &buffer, 1);
    options.faults = &fault;
    for (int calls = 1; calls <= 5; calls++) {
        int runs = 0;
        options.fault_count = calls == 2 || calls == 5;
        rk_report report = RK_REPORT_INIT;
        REQUIRE(RK_CALL(&options, [&](cudaStream_t stream) {
                    runs++;
                    return double_by_workspace(&work, stream);
                }) == RK_OK);
        REQUIRE(rk_wait(&report) == RK_OK && report.counts.checked == 1);
        REQUIRE(report.counts.corrected == options.fault_count);
        REQUIRE(first_of(work.declared) == (1 << calls) - 1);
        REQUIRE(!counts_runs || calls != 4 || runs == 2);
    }
}

/* With the promise the library does not look, which a broken one shows. */
static void try_the_promise()
{
    job work = {zeros(), zeros(), nullptr};
    const rk_buffer buffer = rk_buffer_of(work.declared, BYTES, RK_INOUT);
    rk_options options = rk_options_of(RK_DETECT, &buffer, 1);
    options.flags = RK_ALL_DECLARED;
    for (int calls = 1; calls <= LIMIT + 1; calls++)
        REQUIRE(RK_CALL(&options, call_count_to_limit, &work) == RK_OK);
    REQUIRE(rk_wait(nullptr) == RK_OK && first_of(work.other) == 2);
}

/* A graph cannot be watched, but its nodes show what the audit did not. */
static void try_a_late_write_in_a_graph(rk_scheme scheme)
{
    job work = {zeros(), zeros(), nullptr};
    const rk_buffer buffer = rk_buffer_of(work.declared, BYTES, RK_INOUT);
    rk_options options = rk_options_of(scheme, &buffer, 1);
    options.stream = non_blocking_stream();
    options.name = "late in a graph";
    cudaGraph_t graph = nullptr;
    REQUIRE(RK_CALL(&options, call_count_to_limit, &work) == RK_OK && rk_wait(nullptr) == RK_OK);
    REQUIRE(cudaStreamBeginCapture(options.stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
    REQUIRE(RK_CALL(&options, call_count_to_limit, &work) == RK_OK);
    REQUIRE(cudaStreamEndCapture(options.stream, &graph) == cudaSuccess);
    launch_and_destroy(graph, options.stream, LIMIT + 1);
    REQUIRE(rk_wait(nullptr) == RK_OK);
    REQUIRE(first_of(work.declared) == LIMIT + 2 && first_of(work.other) == 2);
}

/* Another thread, which sleeps, or keeps counting in an array and freeing others. */
struct neighbour {
    std::atomic<bool> busy{false}, ends{false};
    std::atomic<int> turns{0};
    int *array = two_arrays_of_zeros();
    int *passing[4] = {};
    size_t passing_bytes = BYTES;
    int rounds = 0;
    pthread_t thread{};
};

static void *live_next_door(void *user)
{
    neighbour *self = static_cast<neighbour *>(user);
    cudaStream_t stream = non_blocking_stream();
    for (; !self->ends; usleep(500)) {
        self->turns++;
        if (!self->busy)
            continue;
        int *&passing = self->passing[self->rounds % 4];
        REQUIRE(cudaFree(passing) == cudaSuccess);
        REQUIRE(cudaMalloc(&passing, self->passing_bytes) == cudaSuccess);
        count<<<1, COUNT, 0, stream>>>(self->array);
        REQUIRE(cudaStreamSynchronize(stream) == cudaSuccess);
        self->rounds++;
    }
    return nullptr;
}

/* On a GPU, only a large allocation loses its addresses when it is freed. */
static void try_with_another_thread()
{
    neighbour other;
    if (!rk_emulator_find())
        other.passing_bytes = 64 << 20;
    REQUIRE(pthread_create(&other.thread, nullptr, live_next_door, &other) == 0);
    for (const bool busy : {false, true}) {
        printf("%s\n", busy ? "busy" : "asleep");
        other.busy = busy;
        try_varying_workspaces();
        try_workspaces(true);
    }
    try_late_writes_within_reach();

    /* The other thread's array lies next to a buffer, once that has passed its audit. */
    other.busy = false;
    job work = {other.array + COUNT, nullptr, nullptr};
    for (const int turn = other.turns; other.turns < turn + 2;)
        usleep(500);
    for (int calls = 1; calls <= 10; calls++) {
        REQUIRE(call(RK_AUTO, count_elsewhere, &work, 1) == RK_OK);
        REQUIRE(first_of(work.declared) == calls);
        other.busy = true;
    }
    other.ends = true;
    REQUIRE(pthread_join(other.thread, nullptr) == 0);
    REQUIRE(other.rounds > 0 && first_of(other.array) == other.rounds);
}

static const rk_scheme schemes[] = {RK_AUTO, RK_DETECT, RK_LMKE, RK_SMKES};

static void try_captures()
{
    try_beside_a_capture(RK_AUTO, cudaStreamCaptureModeGlobal); /* It is the library's first use. */
    for (const rk_scheme scheme : schemes) {
        printf("%s\n", rk_scheme_name(scheme));
        try_beside_a_capture(scheme, cudaStreamCaptureModeRelaxed);
        try_captured_callbacks(scheme);
        try_a_late_write_in_a_graph(scheme);
    }
    try_late_writes(RK_AUTO);
    try_kernels(RK_AUTO);
    try_varying_workspaces();
    try_a_fault_beside_a_workspace(RK_AUTO, 2);
    try_a_mistake_beside_a_blocking_capture();
    try_a_mistake_after_captures();
}

static void try_streams()
{
    for (const rk_scheme scheme : schemes) {
        printf("%s\n", rk_scheme_name(scheme));
        try_callbacks(scheme);
        try_kernels(scheme);
        try_beside_other_work(scheme);
        try_writes_that_settle(scheme);
    }
    for (const rk_scheme scheme : {RK_AUTO, RK_DETECT, RK_SMKES})
        try_late_writes(scheme);
    try_workspaces(true);
    try_the_promise();
    try_varying_workspaces();
    try_a_fault_beside_a_workspace(RK_AUTO, 1);
    for (const rk_scheme scheme : {RK_AUTO, RK_DETECT, RK_LMKE, RK_SMKE})
        try_a_fault_beside_a_workspace(scheme, 2);
    try_a_late_write_after_a_free();
    try_a_mapped_range();
}

int main(int argc, char **argv)
{
    const char *part = argc > 1 ? argv[1] : "streams";
    rk_set_log_callback(count_doubts, nullptr);
    if (strcmp(part, "captures") == 0) {
        try_captures();
    } else if (strcmp(part, "threads") == 0) {
        process = THREADS;
        try_with_another_thread();
    } else {
        try_streams();
    }
    return 0;
}
