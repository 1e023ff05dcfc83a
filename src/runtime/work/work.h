/* The unit of protected work: a list of buffers and a list of steps. RK_LAUNCH is the case of one
 * each. Everything in it has been checked, and nothing points into the caller's memory. */
#ifndef RK_RUNTIME_WORK_WORK_H
#define RK_RUNTIME_WORK_WORK_H

#include "device/script.h"
#include "device/stream.h"
#include "runtime/work/kernel_info.h"
#include "runtime/work/loading.h"
#include "runtime/work/plan.h"

#include <string.h>

enum {
    RK_NO_BUFFER = -1,
    RK_NO_SKE = -1
};

/* One of the caller's buffers, after it has been checked. */
typedef struct rk_work_buffer {
    uint64_t base;
    size_t size;
    rk_role role;
    rk_compare compare;
    const rk_entry *comparator;
    uint64_t allocation, allocation_size; /* The CUDA allocation that contains the buffer. */
    size_t offset;                        /* The buffer's copy begins this far into a slot. */
    bool pinned, peer;                    /* It lies in host memory, or in another device's. */
    int ordinal;                          /* This is that other device. */
    bool reached;                         /* Some step is known to access it. */
    bool read; /* Some step may read it. This is complete only under a scheme with RK_RERUN. */
} rk_work_buffer;

/* A link marks a pointer among a launch's arguments. A replica that runs on copies gets a pointer
 * into its own copy of the buffer instead. */
typedef struct rk_link {
    uint32_t offset; /* The pointer lies this far into the launch's packed arguments. */
    uint32_t buffer;
} rk_link;

typedef struct rk_buffer_set {
    uint64_t words[RK_MAX_BUFFERS / 64];
} rk_buffer_set;

static inline bool rk_buffer_set_has(const rk_buffer_set *set, size_t buffer)
{
    return (set->words[buffer / 64] >> (buffer % 64)) & 1;
}

static inline void rk_buffer_set_add(rk_buffer_set *set, size_t buffer)
{
    set->words[buffer / 64] |= UINT64_C(1) << (buffer % 64);
}

typedef enum rk_step_kind {
    RK_STEP_LAUNCH,
    RK_STEP_COPY,
    RK_STEP_FILL,
    RK_STEP_CALL
} rk_step_kind;

/* One launch, copy, fill or callback. Only the members for its kind are valid. */
typedef struct rk_step {
    rk_step_kind kind;
    union {
        struct { /* RK_STEP_LAUNCH */
            rk_kernel_info *kernel;
            rk_kernel_info *second_kernel; /* If not NULL, a replica may run this one instead. */
            uint32_t number; /* Its place among the work's launches, counting from 0. */
            rk_shape shape;
            size_t params;            /* Its arguments begin here in work->params. */
            size_t links, link_count; /* Its links begin here in work->links. */
            int ske;                  /* The offset of its rk_ske argument, or RK_NO_SKE. */
            bool fenced;              /* These four are as in replica_kernel.h. */
            bool fences_faults, redirected, avoids;
            /* What it reads through these pointers, as in rk_loads, may decide an address or a
             * branch. They are not moved, and are not proved to stay out of the buffers. */
            uint64_t aliases;
            bool unseen;                 /* Only an audit can tell what it writes. */
            bool by_sm;                  /* Where it stores depends on the number of its SM. */
            rk_buffer_set reads, writes; /* Its extents lie in these buffers. */
        };
        struct { /* RK_STEP_COPY and RK_STEP_FILL */
            uint64_t to, from, size;
            int to_buffer, from_buffer;
            unsigned char byte;
        };
        struct { /* RK_STEP_CALL */
            rk_work_fn work;
            void *user;
        };
    };
} rk_step;

/* Who asked for the work. This is all that is needed to book a verdict or a refusal. */
typedef struct rk_origin {
    rk_history *history; /* The history and the device are NULL until they are known. */
    rk_device *device;
    rk_scheme scheme;
    const char *file;
    int line;
    uintptr_t step; /* In a part of a region, this identifies the kernel or callback. Else 0. */
} rk_origin;

/* The launches in which a scheme that checks within the kernel finds nothing to check. */
typedef struct rk_vacancy {
    uint64_t launches;
    const char *kernel; /* The name of one of their kernels. */
} rk_vacancy;

typedef struct rk_scheme_ops rk_scheme_ops; /* See scheme_ops.h. */
typedef RK_VECTOR(unsigned char) rk_bytes;

/* Zero it before its first use. It can then be opened again and again, and keeps its memory. */
typedef struct rk_work {
    /* These are set when the work is opened and its scheme is chosen. */
    rk_origin origin;
    rk_options options; /* Its pointers are the caller's, and may no longer be valid. */
    const rk_scheme_ops *ops;
    rk_bytes work_data, buffer_data; /* The scheme's own structs. */
    rk_stream stream;
    bool region; /* The work is a region, or a part of one. */
    RK_VECTOR(rk_work_buffer) buffers;
    RK_VECTOR(rk_fault) faults;
    size_t slot_bytes;    /* One copy of all the written buffers takes this much. */
    bool write_only;      /* Some buffer is write-only. */
    struct rk_held *held; /* If not NULL, a mismatch is kept here and not booked: see verdict.h. */
    bool shadow_only;     /* It is refused with RK_PENDING, untouched, unless it has a shadow. */

    /* These grow with each step, and rk_work_restart() clears them. */
    RK_VECTOR(rk_step) steps;
    rk_bytes params;
    RK_VECTOR(rk_link) links;
    rk_bytes launch_data;     /* The scheme's own struct for each launch. */
    uint64_t launches;        /* So many steps are kernels or callbacks. */
    uint64_t partial, spared; /* These count launches, as in rk_counts. */
    rk_vacancy vacant;
    rk_demands demands;
    unsigned audits;   /* The rk_audit_bit values that must be established before it is queued. */
    bool watched;      /* It has passed its audit, but its first run must still be watched. */
    unsigned features; /* The rk_feature bits of all its kernels. */
    bool opaque;       /* Some step may reach memory in ways that its arguments do not show. */
    bool unbounded;    /* Some step's writes are not proved to stay in the buffers. */
    bool fenced;       /* Some step is fenced. */
    bool moves_avoid;  /* The kernels that make its copies keep off shared SMs. */
    /* As in rk_loads, for all its steps, and for the pointers whose reads may land in a buffer. */
    unsigned far_sizes, stored_sizes;
    struct {
        uint64_t addresses, numbers;
    } unseen;          /* Hashes of the arguments of the steps that only an audit can vouch for. */
    bool cramped;      /* There has turned out to be no memory for copies, */
    bool frugal;       /* and nor for the checkpoint of its shadow. */
    bool probed;       /* Trial runs will come before it. */
    bool hurried;      /* It can do without a rewritten kernel that is still being compiled. */
    bool cold;         /* CUDA had yet to load one of its kernels. */
    bool loads_rarely; /* As in rk_kernel_info. */
    rk_loading loading;
    bool optional; /* The rewritten kernel that it asks for now has a stand-in. */
    bool examined; /* It must take the same way in every run of the program. */
    /* If it runs with its shadow, this history learns whether a shadow can serve it. Else NULL. */
    rk_history *shadowed;
    /* If only speed has decided on its way, this history's contest learns its time. Else NULL. */
    rk_history *contested;
    rk_entrant entrant;
    bool started; /* After a failure, this says that the work may have run, whole or in part. */
} rk_work;

/* Returns the stream that the options name, or else the call site's default stream. Never returns
 * 0. */
cudaStream_t rk_stream_named(const rk_options *options, const rk_site *site);

/* Checks and copies the options, and enters their stream, which may change the origin's device. The
 * caller must then set origin.history and call rk_engine_choose(). */
rk_status rk_work_open(rk_work *work, const rk_options *given, const rk_site *site);

/* The operations of RK_NONE, all of which are NULL. */
extern const rk_scheme_ops rk_unchecked_ops;

/* Puts the work under RK_NONE, whichever scheme was chosen for it. */
void rk_work_drop_scheme(rk_work *work);

/* Makes a plain launch of work that has been refused, with the buffers and steps that had been
 * accepted. Its stream must be known: rk_work_open() leaves a NULL handle if it is not. */
void rk_work_unprotect(rk_work *work);

/* Refuses pinned and peer buffers that the work's scheme would copy, compare or restore. */
rk_status rk_work_check_spaces(const rk_work *work);

/* Refuses work that has no output to compare or restore, unless its scheme needs none. During a
 * capture it also refuses a buffer that lies in no known allocation. */
rk_status rk_work_check_outputs(const rk_work *work);

/* Gives the buffer's copy the next place in a slot. */
void rk_work_place(rk_work *work, rk_work_buffer *buffer);

/* These treat one write-only buffer, or all of them, as in-out from now on. */
void rk_work_copy_in(rk_work *work, rk_work_buffer *buffer);
void rk_work_distrust_write_only(rk_work *work);

/* Makes zeroed room for the kernel's arguments in work->params, and says where that begins. */
rk_status rk_work_add_params(rk_work *work, const rk_entry *entry, size_t *offset);

/* Forgets that the work has been fitted to run with its shadow. */
void rk_work_drop_shadow(rk_work *work);

/* Drops the steps, and keeps the buffers. */
void rk_work_restart(rk_work *work);
void rk_work_free(rk_work *work);

#define RK_FIRST_OPTIONS_SIZE (offsetof(rk_options, threshold) + sizeof(double))

/* Copies a public struct that begins with its size, from a caller whose headers may be older or
 * newer than the library's. `first_size` is the struct's size in the first release, and a smaller
 * one is refused. `what` names its type in messages. */
rk_status rk_struct_read(const void *from, size_t first_size, const char *what, void *to,
                         size_t size);

static inline rk_status rk_bytes_add_zeros(rk_bytes *bytes, size_t size)
{
    if (size == 0)
        return RK_OK;
    RK_TRY(RK_VECTOR_RESERVE(bytes, size));
    memset(bytes->items + bytes->count, 0, size);
    bytes->count += size;
    return RK_OK;
}

static inline bool rk_work_buffer_written(const rk_work_buffer *buffer)
{
    return buffer->role <= RK_SCRATCH && buffer->size;
}

static inline bool rk_work_buffer_compared(const rk_work_buffer *buffer)
{
    return buffer->role <= RK_WRITE_ONLY && buffer->size;
}

static inline bool rk_work_buffer_overlaps(const rk_work_buffer *buffer, uint64_t base, size_t size)
{
    return size && buffer->size && base < buffer->base + buffer->size && buffer->base < base + size;
}

/* Returns the index of the first written buffer that overlaps the range, or RK_NO_BUFFER. */
int rk_work_find(const rk_work *work, uint64_t base, size_t size);

#endif
