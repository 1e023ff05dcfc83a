/* Counts executed instructions by thread, keeps them as runs of equal counts, and draws from them.
 */
#include "preload/inject/census.h"

#include "base/hash.h"
#include "preload/inject/session.h"
#include "runtime/schemes/partial/keys.h"

#include <inttypes.h>
#include <stdlib.h>

/* A thread hangs once its loops have turned this many times as often as any did without a fault. */
enum {
    BUDGET_FACTOR = 10,
    BUDGET_SLACK = 256,
    BYTES_A_TURN = 32, /* of the library's kernels, at least, when every byte differs */
};

rk_purpose rk_station_purpose(const rk_station *station)
{
    switch ((rk_op_kind)station->command->op) {
    case RK_OP_PREPARE:
    case RK_OP_POISON:
    case RK_OP_COPY:
    case RK_OP_EXCHANGE:
        return RK_PURPOSE_COPY;
    case RK_OP_SKE:
        return RK_PURPOSE_FUSED;
    case RK_OP_CHECKSUM:
    case RK_OP_VOUCH:
        return RK_PURPOSE_CHECKSUM;
    case RK_OP_COMPARE:
        return RK_PURPOSE_COMPARE;
    case RK_OP_IF:
        return RK_PURPOSE_GATE;
    case RK_OP_VOTE:
        return RK_PURPOSE_VOTE;
    case RK_OP_REPAIR:
        return RK_PURPOSE_REPAIR;
    case RK_OP_SEAL:
        return RK_PURPOSE_SEAL;
    default:
        return RK_PURPOSE_REPLICA;
    }
}

static rk_status run_faultless(rk_rig *rig, rk_rig_result *run)
{
    RK_TRY(rk_rig_run(rig, run));
    if (run->result.stop)
        return rk_fail(RK_ERR_UNSUPPORTED, "the guards stop it without a fault: %s",
                       rk_inject_stop_name((rk_inject_stop)run->result.stop));
    if (run->result.strayed)
        return rk_fail(RK_ERR_UNSUPPORTED, "it writes outside its buffers without a fault");
    if (run->claim > RK_CLAIM_CLEAN)
        return rk_fail(RK_ERR_CORRUPT, "its scheme does not call a run without a fault clean");
    return RK_OK;
}

static rk_status keep_counts(rk_station *station, const uint64_t *counts)
{
    for (uint64_t slot = 0; slot < station->slots; slot++) {
        const rk_thread_run run = {1, counts[slot]};
        station->instructions += run.executed;
        if (slot && counts[slot - 1] == run.executed)
            station->runs.items[station->runs.count - 1].threads++;
        else
            RK_TRY(RK_VECTOR_APPEND(&station->runs, &run, 1));
    }
    return RK_OK;
}

/* Counts as many stations from `*next` on as there is room for. */
static rk_status count_some(rk_rig *rig, uint64_t *counts, size_t *next)
{
    const size_t first = *next;
    size_t size = 0;
    for (; *next < rig->stations.count; ++*next) {
        const size_t more = rig->stations.items[*next].slots * sizeof *counts;
        if (size + more > rig->counts.size)
            break;
        rig->launches[*next].counts = rig->counts.address + size;
        size += more;
    }
    rk_rig_result run;
    RK_TRY(rk_rig_clear_counts(rig, size));
    RK_TRY(rk_rig_send_launches(rig));
    RK_TRY(run_faultless(rig, &run));
    RK_TRY(rk_rig_fetch_launches(rig));
    RK_TRY(rk_memory_read(counts, rig->counts.address, size, rig->exam->work->stream.handle));
    for (size_t i = first; i < *next; i++) {
        RK_TRY(keep_counts(&rig->stations.items[i], counts));
        counts += rig->stations.items[i].slots;
        rig->launches[i].counts = 0;
    }
    return RK_OK;
}

static rk_status count_all(rk_rig *rig)
{
    uint64_t *counts = malloc(rig->counts.size + 1);
    rk_status status = counts ? RK_OK : rk_fail(RK_ERR_NOMEM, "no memory for its threads' counts");
    for (size_t next = 0; next < rig->stations.count && status == RK_OK;)
        status = count_some(rig, counts, &next);
    free(counts);
    return status;
}

/* Limits the turns of each launch's loops, to catch hangs. Launches that only a mismatch starts
 * have not been counted: a further replica gets the largest count, and the library's kernels enough
 * to go through every byte. */
static void set_budgets(rk_rig *rig)
{
    const rk_work *work = rig->exam->work;
    uint64_t most = 0;
    for (size_t i = 0; i < rig->stations.count; i++)
        most = rig->launches[i].turns > most ? rig->launches[i].turns : most;
    for (size_t i = 0; i < rig->stations.count; i++) {
        const rk_station *station = &rig->stations.items[i];
        uint64_t budget = BUDGET_FACTOR * (station->instructions ? rig->launches[i].turns : most);
        if (rk_station_purpose(station) > RK_PURPOSE_FUSED)
            budget += work->slot_bytes / BYTES_A_TURN;
        budget += BUDGET_SLACK;
        rig->launches[i].budget = budget < UINT32_MAX ? (uint32_t)budget : UINT32_MAX;
    }
}

/* The guards answer a load from memory that the agent does not know with zero. That is harmless if
 * the value is dropped, but otherwise the reference is not what the program computes. So this makes
 * the accesses for real, as the program does, and holds the result against the reference. */
static rk_status check_without_guards(rk_rig *rig)
{
    rk_rig_result run;
    rig->control.unguarded = 1;
    const rk_status status = rk_rig_run(rig, &run);
    rig->control.unguarded = 0;
    if (status == RK_OK && run.difference.differing)
        return rk_fail(RK_ERR_UNSUPPORTED,
                       "its result depends on memory outside the allocations and variables that "
                       "rk inject knows of");
    return status;
}

rk_status rk_census_take(rk_rig *rig, unsigned controls)
{
    RK_TRY(count_all(rig));
    RK_TRY(rk_rig_keep_reference(rig));
    set_budgets(rig);
    RK_TRY(rk_rig_send_launches(rig));
    bool missed = false;
    for (unsigned i = 0; i < controls; i++) {
        rk_rig_result run;
        RK_TRY(run_faultless(rig, &run));
        if (run.difference.differing)
            return rk_fail(RK_ERR_CORRUPT, "two runs without a fault differ in %" PRIu64 " bytes",
                           run.difference.differing);
        missed |= run.result.missed != 0;
    }
    return missed ? check_without_guards(rig) : RK_OK;
}

/* Sends the station's runs unless equal ones have been sent, and returns their number. */
static uint32_t send_profile(const rk_station *station)
{
    static RK_VECTOR(uint64_t) sent;
    uint64_t hash = 0;
    for (size_t i = 0; i < station->runs.count; i++) {
        const rk_thread_run *run = &station->runs.items[i];
        hash = rk_mix(rk_mix(hash + run->threads) + run->executed);
    }
    uint32_t profile = 0;
    while (profile < sent.count && sent.items[profile] != hash)
        profile++;
    if (profile < sent.count)
        return profile;
    if (RK_VECTOR_APPEND(&sent, &hash, 1) != RK_OK)
        rk_session_fail();
    rk_session_send(&(rk_message){RK_MESSAGE_THREADS, .threads = {profile},
                                  .runs = station->runs.items, .run_count = station->runs.count});
    return profile;
}

static void add_profile(const rk_rig *rig, const rk_station *station, rk_launch_message *launch)
{
    const rk_work *work = rig->exam->work;
    const rk_command *command = station->command;
    launch->profile = send_profile(station);
    for (size_t i = 0; i < work->steps.count; i++) {
        const rk_step *step = &work->steps.items[i];
        rk_kernel_key key;
        if (step->kind != RK_STEP_LAUNCH || step->kernel->entry != command->entry ||
            rk_kernel_key_of(step->kernel, &key) != RK_OK)
            continue;
        const unsigned char *params = rig->exam->script->params.items + command->params;
        launch->build = key.build;
        launch->arguments = rk_launch_key_of(step->kernel, &command->shape, params).arguments;
        return;
    }
}

void rk_census_send(const rk_rig *rig, uint32_t unit)
{
    const rk_job *job = rk_session_job();
    const bool profiles = job->profiles && !rk_inject_is_permanent((rk_inject_model)job->model);
    for (size_t i = 0; i < rig->stations.count; i++) {
        const rk_station *station = &rig->stations.items[i];
        const rk_shape *shape = &station->command->shape;
        rk_launch_message launch = {
            .unit = unit,
            .launch = (uint32_t)i,
            .purpose = rk_station_purpose(station),
            .replica = station->command->replica,
            .grid = {shape->grid.x, shape->grid.y, shape->grid.z},
            .block = {shape->block.x, shape->block.y, shape->block.z},
            .instructions = station->instructions,
            .profile = RK_ANY,
        };
        if (profiles && launch.purpose <= RK_PURPOSE_FUSED && launch.replica == 0)
            add_profile(rig, station, &launch);
        rk_session_send(&(rk_message){RK_MESSAGE_LAUNCH, .launch = launch,
                                      .texts = {station->kernel.name, station->kernel.symbol}});
    }
}

static uint64_t weight_of_run(const rk_thread_run *run, const rk_order *order)
{
    return !order->executed || run->executed == order->executed ? run->threads * run->executed : 0;
}

static uint64_t weight_of_station(const rk_rig *rig, size_t index, const rk_order *order)
{
    const rk_station *station = &rig->stations.items[index];
    if (order->launch != RK_ANY && order->launch != index)
        return 0;
    if (!order->executed)
        return station->instructions;
    uint64_t weight = 0;
    for (size_t i = 0; i < station->runs.count; i++)
        weight += weight_of_run(&station->runs.items[i], order);
    return weight;
}

bool rk_census_draw(const rk_rig *rig, const rk_order *order, unsigned attempt, rk_strike *strike)
{
    uint64_t total = 0;
    for (size_t i = 0; i < rig->stations.count; i++)
        total += weight_of_station(rig, i, order);
    if (!total)
        return false;

    uint64_t key = rk_mix(rk_session_job()->seed ^ RK_GOLDEN_STEP);
    key = rk_mix(key + (RK_GOLDEN_STEP * order->trial));
    key = rk_mix(key + (RK_GOLDEN_STEP * (attempt + 1)));
    uint64_t rest = key % total;
    *strike = (rk_strike){.random = rk_mix(key + RK_GOLDEN_STEP)};

    for (uint64_t weight = 0; rest >= (weight = weight_of_station(rig, strike->station, order));
         strike->station++)
        rest -= weight;
    const rk_thread_run *run = rig->stations.items[strike->station].runs.items;
    for (; rest >= weight_of_run(run, order); run++) {
        rest -= weight_of_run(run, order);
        strike->slot += run->threads;
    }
    strike->slot += rest / run->executed;
    strike->nth = rest % run->executed;
    strike->executed = run->executed;
    return true;
}
