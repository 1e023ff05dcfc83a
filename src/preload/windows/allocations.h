/* The list of all memory that the process's kernels may reach. CUDA has no such list. The window's
 * lock is held in every call. */
#ifndef RK_PRELOAD_WINDOWS_ALLOCATIONS_H
#define RK_PRELOAD_WINDOWS_ALLOCATIONS_H

#include "base/spans.h"
#include "device/memory.h"
#include "preload/agent/loaded.h"

typedef enum rk_listed_kind {
    RK_LISTED_IN_CONTEXT, /* It ends with the context that allocated it. */
    RK_LISTED_IN_POOL,
    RK_LISTED_MAPPING,
    RK_LISTED_VARIABLE,
    RK_LISTED_IN_GRAPH, /* Graphs allocate and free it as they run. */
} rk_listed_kind;

typedef struct rk_listed {
    rk_listed_kind kind;
    rk_span span;                        /* Its size is 0 where the driver can tell it. */
    const rk_device *device;             /* NULL if it outlives contexts */
    const struct rk_loaded_image *image; /* of a variable */
    bool is_linked;                      /* It has held a pointer into foreign memory. */
    bool is_leaving;                     /* A call to free it is under way. */
    bool is_staging;                     /* It has been the source of a copy. */
    bool is_io; /* It is a device's registers, which even a read can change. */
} rk_listed;

/* It changes whenever the list does, or what is known of the memory in it. Touching needs no lock.
 */
uint64_t rk_allocations_version(void);
void rk_allocations_touch(void);

void rk_allocations_add(rk_listed listed);

/* Marks what begins in the span as being freed, or takes that back. Windows leave it alone
 * meanwhile. */
void rk_allocations_mark_leaving(rk_span span, bool is_leaving);

/* Removes what is so marked in the span. Another thread may have been given some of it again. */
void rk_allocations_remove_leaving(rk_span span);
void rk_allocations_remove_variables(const struct rk_loaded_image *image);

/* Notes that the word at the address points into foreign memory, which makes its allocation foreign
 * too: a kernel that is given the one can reach the other. */
void rk_allocations_link(uint64_t address);

/* Forgets all links, so that the next window looks for them anew. */
void rk_allocations_unlink(void);

/* The host fills pinned memory that copies are made from, even while a window is open. */
void rk_allocations_note_source(uint64_t address);
bool rk_allocations_is_staging(uint64_t address);

/* A foreign allocation that the GPU can read without harm. */
typedef struct rk_readable {
    rk_span span;
    uint64_t address; /* The GPU finds it here. */
    rk_space space;
    bool is_shared; /* with another process or device */
} rk_readable;

/* The process's memory, as a window on one GPU sees it. */
typedef struct rk_reach {
    rk_spans own;       /* Only this process's work on that GPU can write it. */
    rk_spans variables; /* They are a part of that. */
    rk_spans foreign;   /* All the rest: pinned, managed, shared, linked or another GPU's. */
    RK_VECTOR(const struct rk_loaded_image *) foreign_images; /* They have foreign variables. */
    RK_VECTOR(rk_readable) readable; /* They are a part of the foreign memory. */
    bool has_host;                   /* Kernels can reach ordinary host memory too. */
    const struct rk_slots *slots;    /* The window's copies are none of these. It may be NULL. */
    uint64_t version;                /* of the list, or 0 */
} rk_reach;

/* Sorts the list's memory into `reach`, unless that is up to date. The device is current. */
rk_status rk_allocations_sort(const rk_device *device, rk_reach *reach);

#endif
