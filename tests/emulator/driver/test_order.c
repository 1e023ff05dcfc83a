/* Work is ordered by its dependencies and by nothing else, yet everything that waits gets on. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

TestSuite(order, .timeout = TEST_SECONDS);

/* What a consumer on one stream sees of a producer on another. */
static int consume(bool with_wait)
{
    CUdeviceptr value = new_int(0), seen = new_int(-1);
    CUstream producer = new_stream(), consumer = new_stream();
    launch("store", producer, ARGS(&value, INT(1)));
    if (with_wait)
        order(producer, consumer);
    launch("copy", consumer, ARGS(&seen, &value));
    return read_int(seen);
}

Test(order, a_missing_event_wait_gives_the_wrong_answer)
{
    start();
    cr_assert_eq(consume(true), 1);
    cr_assert_eq(consume(false), 0);
}

Test(order, another_seed_tries_both_orders_and_keeps_every_wait)
{
    set("RK_EMULATE_SEED", "5");
    start();
    int in_order = 0;
    for (int i = 0; i < 40; i++) {
        cr_assert_eq(consume(true), 1);
        in_order += consume(false);
    }
    cr_assert(in_order > 0 && in_order < 40, "%d of 40 ran in order", in_order);
}

/* The order in which eight streams run, in a child, since a process has one seed. */
static int order_under(const char *seed)
{
    int ends[2], number = 0;
    cr_assert_eq(pipe(ends), 0);
    set("RK_EMULATE_SEED", seed);
    pid_t child = fork();
    if (child == 0) {
        CUstream stream;
        CUkernel append;
        int *digits;
        if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
            cuMemAllocHost((void **)&digits, sizeof *digits))
            _exit(1);
        load_kernels();
        append = kernel("append");
        *digits = 0;
        for (int i = 1; i <= 8; i++) {
            cuStreamCreate(&stream, 0);
            cuLaunchKernel((CUfunction)append, 1, 1, 1, 1, 1, 1, 0, stream, ARGS(&digits, &i),
                           NULL);
        }
        _exit(cuCtxSynchronize() || write(ends[1], digits, sizeof *digits) < 0);
    }
    close(ends[1]);
    cr_assert_eq(read(ends[0], &number, sizeof number), sizeof number);
    cr_assert_eq(waitpid(child, NULL, 0), child);
    return number;
}

Test(order, a_seed_fixes_the_order)
{
    set("RK_EMULATE_IDLE_MS", "0");
    cr_assert_eq(order_under("0"), 87654321);
    cr_assert_eq(order_under("1"), order_under("1"));
    cr_assert_neq(order_under("1"), order_under("2"));
}

Test(order, waiting_for_one_stream_leaves_another_undone)
{
    start();
    int *first = new_pinned_int(0), *second = new_pinned_int(0);
    CUstream a = new_stream(), b = new_stream();
    launch("store", a, ARGS(&first, INT(1)));
    launch("store", b, ARGS(&second, INT(2)));
    OK(cuStreamSynchronize(a));
    cr_assert(*first == 1 && *second == 0);
    OK(cuStreamSynchronize(b));
    cr_assert_eq(*second, 2);
}

static int order_around_legacy(CUstream before, CUstream after)
{
    CUdeviceptr number = new_int(0);
    launch("append", before, ARGS(&number, INT(1)));
    launch("append", NULL, ARGS(&number, INT(2)));
    launch("append", after, ARGS(&number, INT(3)));
    return read_int(number);
}

Test(order, the_legacy_stream_orders_blocking_streams_only)
{
    start();
    CUstream blocking;
    OK(cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
    cr_assert_eq(order_around_legacy(blocking, CU_STREAM_PER_THREAD), 123);
    cr_assert_eq(order_around_legacy(new_stream(), new_stream()), 321);
}

Test(order, polling_finishes_work_but_never_at_the_first_try)
{
    start();
    int *value = new_pinned_int(0);
    CUstream stream = new_stream();
    CUevent event = new_event();
    OK(cuEventQuery(event));
    for (int i = 0; i < 100; i++)
        launch("add", stream, ARGS(&value, INT(1)));
    OK(cuEventRecord(event, stream));
    FAILS(CUDA_ERROR_NOT_READY, cuEventQuery(event));
    while (cuEventQuery(event) == CUDA_ERROR_NOT_READY) {
    }
    cr_assert_eq(*value, 100);

    launch("add", stream, ARGS(&value, INT(1)));
    FAILS(CUDA_ERROR_NOT_READY, cuStreamQuery(stream));
    OK(cuStreamQuery(stream));
    cr_assert_eq(*value, 101);
}

static void spin_until_set(const volatile int *flag)
{
    while (!*flag) {
    }
}

Test(order, a_host_that_spins_on_mapped_memory_gets_on)
{
    set("RK_EMULATE_IDLE_MS", "5");
    start();
    int *flag = new_pinned_int(0);
    launch("store", new_stream(), ARGS(&flag, INT(9)));
    spin_until_set(flag);
    OK(cuCtxSynchronize());
    cr_assert_eq(*flag, 9);
}

Test(order, a_kernel_may_wait_for_a_kernel_that_nobody_else_waits_for)
{
    start();
    CUdeviceptr flag = new_int(0);
    CUstream waiter = new_stream(), setter = new_stream();
    for (int i = 0; i < 5; i++)
        launch("add", setter, ARGS(&flag, INT(1)));
    launch("wait_for", waiter, ARGS(&flag, INT(5)));
    OK(cuStreamSynchronize(waiter));
    cr_assert_eq(read_int(flag), 5);
}

static void *synchronize_stream(void *stream)
{
    OK(cuStreamSynchronize(stream));
    return NULL;
}

Test(order, a_thread_that_runs_an_endless_kernel_lets_others_call)
{
    start();
    CUdeviceptr flag = new_int(0);
    CUstream waiter = new_stream(), setter = new_stream();
    launch("wait_for", waiter, ARGS(&flag, INT(3)));
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, synchronize_stream, waiter), 0);
    usleep(20000);
    for (int i = 0; i < 3; i++) {
        launch("add", setter, ARGS(&flag, INT(1)));
        OK(cuStreamSynchronize(setter));
    }
    cr_assert_eq(pthread_join(thread, NULL), 0);
}

static CUresult result_in_callback;

static void wait_at_gate(void *gate)
{
    int version;
    result_in_callback = cuDriverGetVersion(&version);
    sem_wait(gate);
}

Test(order, a_host_function_holds_its_stream_but_not_the_caller)
{
    start();
    static sem_t gate;
    cr_assert_eq(sem_init(&gate, 0, 0), 0);
    int *value = new_pinned_int(0);
    CUstream stream = new_stream();
    OK(cuLaunchHostFunc(stream, wait_at_gate, &gate));
    launch("store", stream, ARGS(&value, INT(1)));
    for (int i = 0; i < 10; i++)
        FAILS(CUDA_ERROR_NOT_READY, cuStreamQuery(stream));
    cr_assert_eq(*value, 0);
    sem_post(&gate);
    OK(cuStreamSynchronize(stream));
    cr_assert_eq(*value, 1);
    cr_assert_eq(result_in_callback, CUDA_ERROR_NOT_PERMITTED);
}

Test(order, a_full_stream_makes_its_caller_wait)
{
    start();
    int *done = new_pinned_int(0);
    CUstream stream = new_stream();
    for (int i = 1; i <= 5000; i++) {
        launch("add", stream, ARGS(&done, INT(1)));
        if (*done != (i > 1024 ? i - 1024 : 0))
            cr_assert_fail("%d of %d launches ran", *done, i);
    }
    cr_assert_eq(emulator->counts().throttled, 5000 - 1024);
}

Test(order, work_outlives_its_stream_and_event)
{
    start();
    CUdeviceptr value = new_int(0);
    CUstream stream = new_stream();
    launch("store", stream, ARGS(&value, INT(4)));
    OK(cuStreamDestroy(stream));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuStreamQuery(stream));
    cr_assert_neq(new_stream(), stream);
    cr_assert_eq(read_int(value), 4);
}

Test(order, elapsed_time_needs_two_finished_records)
{
    start();
    CUevent first = new_event(), second = new_event();
    float milliseconds = -1;
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuEventElapsedTime(&milliseconds, first, second));
    OK(cuEventRecord(first, NULL));
    launch("count", NULL, NULL);
    OK(cuEventRecord(second, NULL));
    FAILS(CUDA_ERROR_NOT_READY, cuEventElapsedTime(&milliseconds, first, second));
    OK(cuEventSynchronize(second));
    OK(cuEventElapsedTime(&milliseconds, first, second));
    cr_assert_gt(milliseconds, 0);
}

enum {
    THREADS = 4,
    ROUNDS = 300
};

static void *work_alone(void *total)
{
    OK(cuCtxSetCurrent(context));
    CUdeviceptr sum = new_int(0);
    for (int i = 0; i < ROUNDS; i++) {
        CUstream stream = new_stream();
        CUdeviceptr term;
        OK(cuMemAllocAsync(&term, sizeof(int), stream));
        launch("copy", stream, ARGS(&term, &sum));
        launch("add", stream, ARGS(&term, INT(1)));
        order(stream, CU_STREAM_PER_THREAD);
        launch("copy", CU_STREAM_PER_THREAD, ARGS(&sum, &term));
        OK(cuMemFreeAsync(term, CU_STREAM_PER_THREAD));
        OK(cuStreamDestroy(stream));
        OK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
    }
    *(int *)total = read_int(sum);
    return NULL;
}

Test(order, threads_share_the_driver)
{
    set("RK_EMULATE_IDLE_MS", "1");
    set("RK_EMULATE_SEED", "3");
    start();
    pthread_t threads[THREADS];
    int totals[THREADS];
    for (int i = 0; i < THREADS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, work_alone, &totals[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        cr_assert_eq(pthread_join(threads[i], NULL), 0);
        cr_assert_eq(totals[i], ROUNDS);
    }
}
