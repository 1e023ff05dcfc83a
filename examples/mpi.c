/* Many GPUs: the ranks of an MPI job agree that all their results are sound before any of them
 * writes a checkpoint, so corruption on one GPU never reaches the files that a restart would trust.
 *
 *     RK_LOG=events.jsonl mpirun -n 4 ./mpi DIRECTORY [corrected|uncorrected RANK]
 *
 * The last two arguments plant a fault of that kind on one rank, in the second epoch. All ranks can
 * share one RK_LOG: lines are appended whole, and each names its rank. */
#include <redundancy/redundancy.h>

#include <errno.h>
#include <limits.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    CELLS = 4096, /* on each rank */
    THREADS = 256,
    EPOCHS = 3,
    STEPS = 4, /* in an epoch */
    FAULTY_EPOCH = 2,
};

/* In mpi/kernel.cu. */
void relax(int count, float boundary, float *cells);

typedef struct job {
    int rank, ranks;
    const char *directory;
    size_t fault_count; /* on this rank */
    float *cells;       /* on its GPU */
    float host[CELLS];
} job;

/* Whether every rank says yes. Every rank must ask. */
static bool all_agree(bool mine)
{
    int vote = mine;
    MPI_Allreduce(MPI_IN_PLACE, &vote, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    return vote;
}

static bool complain(const job *j, const char *about, const char *why)
{
    fprintf(stderr, "rank %d: %s: %s\n", j->rank, about, why);
    return false;
}

static bool succeeds(const job *j, cudaError_t error)
{
    return error == cudaSuccess || complain(j, "CUDA", cudaGetErrorString(error));
}

static bool read_arguments(job *j, int argc, char **argv)
{
    j->directory = argv[1];
    if (argc != 4)
        return argc == 2;
    char *end;
    const long rank = strtol(argv[3], &end, 10);
    const bool corrected = strcmp(argv[2], "corrected") == 0;
    /* Of three replicas, two can outvote one; with two wrong in different ways, none agree. */
    if (rank == j->rank)
        j->fault_count = corrected ? 1 : 2;
    return (corrected || strcmp(argv[2], "uncorrected") == 0) && end != argv[3] && !*end &&
           rank >= 0 && rank < j->ranks;
}

/* The ranks on one machine take its GPUs in turn, and share them if there are too few. */
static bool set_up(job *j)
{
    MPI_Comm machine;
    int local_rank = 0;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank);
    MPI_Comm_free(&machine);

    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0)
        return complain(j, "CUDA", "there is no usable GPU");
    printf("rank %d uses GPU %d\n", j->rank, local_rank % devices);
    for (int i = 0; i < CELLS; i++)
        j->host[i] = (float)(i % 17 + j->rank);
    return succeeds(j, cudaSetDevice(local_rank % devices)) &&
           succeeds(j, cudaMalloc((void **)&j->cells, sizeof j->host)) &&
           succeeds(j, cudaMemcpy(j->cells, j->host, sizeof j->host, cudaMemcpyHostToDevice));
}

/* True if this rank's cells are sound, and in j->host. */
static bool compute(job *j, int epoch, float boundary)
{
    static const rk_fault faults[] = {{.replica = 0, .offset = 42, .bits = 0x10},
                                      {.replica = 1, .offset = 46, .bits = 0x10}};
    const rk_buffer buffer = rk_buffer_of(j->cells, sizeof j->host, RK_INOUT);
    rk_options options = rk_options_of(RK_AUTO, &buffer, 1);
    options.faults = faults;
    for (int step = 0; step < STEPS; step++) {
        options.fault_count = epoch == FAULTY_EPOCH && step == 0 ? j->fault_count : 0;
        RK_LAUNCH_EX(&options, relax, CELLS / THREADS, THREADS, (int)CELLS, boundary, j->cells);
    }

    /* This one status speaks for every launch since the last wait, refused ones included. */
    const rk_status status = rk_wait(NULL);
    if (status != RK_OK)
        return complain(j, rk_status_name(status), rk_last_error());
    return succeeds(j, cudaMemcpy(j->host, j->cells, sizeof j->host, cudaMemcpyDeviceToHost));
}

static bool write_file(const job *j, const char *path)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        return complain(j, path, strerror(errno));
    const bool written = fprintf(file, "cells, version 1, %d floats\n", CELLS) > 0 &&
                         fwrite(j->host, sizeof j->host, 1, file) == 1 && fflush(file) == 0 &&
                         fsync(fileno(file)) == 0;
    return (fclose(file) == 0 && written) || complain(j, path, strerror(errno));
}

/* A file gets its name only when every rank's is whole. */
static bool write_checkpoint(const job *j, int epoch)
{
    char path[PATH_MAX + 64], draft[sizeof path + 8];
    snprintf(path, sizeof path, "%s/epoch%d.rank%d", j->directory, epoch, j->rank);
    snprintf(draft, sizeof draft, "%s.draft", path);
    if (!all_agree(write_file(j, draft))) {
        unlink(draft);
        return false;
    }
    return all_agree(rename(draft, path) == 0 || complain(j, path, strerror(errno)));
}

static bool simulate(job *j)
{
    float boundary = 0;
    for (int epoch = 1; epoch <= EPOCHS; epoch++) {
        const bool saved = all_agree(compute(j, epoch, boundary)) && write_checkpoint(j, epoch);
        if (j->rank == 0)
            printf("epoch %d: %s\n", epoch,
                   saved ? "checkpoint written" : "no checkpoint; stopping");
        if (!saved)
            return false;
        /* Data crosses between ranks only after the verdict too, so corruption cannot spread. */
        MPI_Sendrecv(&j->host[CELLS - 1], 1, MPI_FLOAT, (j->rank + 1) % j->ranks, 0, &boundary, 1,
                     MPI_FLOAT, (j->rank + j->ranks - 1) % j->ranks, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    }
    return true;
}

int main(int argc, char **argv)
{
    static job j;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &j.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &j.ranks);

    int status = 2;
    if (all_agree(read_arguments(&j, argc, argv)))
        status = all_agree(set_up(&j)) && simulate(&j) ? 0 : 1;
    else if (j.rank == 0)
        fprintf(stderr, "Usage: mpirun -n N %s DIRECTORY [corrected|uncorrected RANK]\n", argv[0]);

    /* mpirun ends the other ranks when one fails, so everything is said before anyone leaves. */
    if (fflush(stdout) != 0)
        status = 1;
    MPI_Finalize();
    return status;
}
