/* Variants of a kernel: its PTX put through a rewrite, bound to the original's variables, compiled,
 * given its attributes and kept. Any rewrite goes this way; what its launches look like is the
 * caller's business. */
#ifndef RK_MODULE_VARIANT_H
#define RK_MODULE_VARIANT_H

#include "device/compiled.h"
#include "module/traits.h"

struct rk_pass;

/* Edits the kernel as ptx/passes/pass.h describes. The same request must give the same result. */
typedef struct rk_rewrite {
    bool (*run)(struct rk_pass *pass, const void *request, void *findings);
    size_t request_size; /* requests are compared as bytes */
    size_t findings_size;
    void (*release)(void *findings); /* frees what they point to; may be NULL */
} rk_rewrite;

/* What ptxas is told of a variant's launches: see rk_pass_fit_block(). Zero says nothing. */
typedef struct rk_block_fit {
    unsigned threads;
    bool alone;
} rk_block_fit;

typedef struct rk_variant {
    rk_compiled *loaded;
    void *findings;       /* what the rewrite reported */
    bool has_checks;      /* see rk_pass */
    bool respelt;         /* Its rounding was spelled out first: see module/exact.h. */
    atomic_bool captured; /* set by whoever puts it into a graph of the program's */

    /* Private to variant.c. */
    struct rk_variant *next;
    const rk_device *device;
    const rk_rewrite *rewrite;
    void *request;
    rk_block_fit fit;
    char *refusal; /* why there is no such variant, or NULL */
} rk_variant;

/* All variants of one kernel. A zeroed set is empty. */
typedef struct rk_variants {
    _Atomic(rk_variant *) first;

    /* Private to variant.c. */
    rk_variant *unfinished;
    struct rk_exact_search *exact;
} rk_variants;

/* The kernel that variants are made from, on the current device. */
typedef struct rk_original {
    const rk_device *device;
    const rk_entry *entry;
    const rk_kernel_traits *traits;
    rk_variants *variants;
    rk_block_fit fit; /* applied after the rewrite */
    bool exact;       /* rewrite the text that module/exact.h gives, or refuse */
    bool votes;       /* and refuse what rk_exact_allows_votes() does */
    bool audited;   /* where there is no exact text, rewrite the kernel's own instead of refusing */
    bool hurried;   /* return RK_PENDING rather than wait for the compiler; ask again later */
    bool postponed; /* return RK_PENDING unless the variant has been made */
    bool (*may_load)(void); /* If not NULL, it is asked before a variant is loaded. */
} rk_original;

/* Makes the variant unless it exists. Thread-safe; finding one takes no lock. A refusal is
 * RK_ERR_UNSUPPORTED, with a message that calls the kernel "it". Refusals are remembered, but for
 * those of `may_load`, and other failures are not. */
rk_status rk_variant_get(const rk_original *original, const rk_rewrite *rewrite,
                         const void *request, rk_variant **out);

/* Empties the set, and waits for any compilation of it that runs. Its variants stay valid until
 * they are released. */
void rk_variants_retire(rk_variants *variants);

/* Unloads the retired variants, but for captured ones on a device for which `has_graphs` is true.
 * Nothing else may be using the library, and no launch of theirs may be unfinished. */
void rk_variants_release(bool (*has_graphs)(const rk_device *device));

#endif
