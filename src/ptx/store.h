/* The private part of a module, for the code that builds or edits one. */
#ifndef RK_PTX_STORE_H
#define RK_PTX_STORE_H

#include "ptx/arena.h"
#include "ptx/ptx.h"

#define RK_PTX_FRESH_MARK "$rk"

struct rk_ptx_store {
    rk_arena arena;
    rk_names forms, funcs, vars;
    uint64_t fresh_names; /* the highest number after RK_PTX_FRESH_MARK in any name */
};

/* The module's one form for this mnemonic; NULL if memory ran out. */
const rk_ptx_form *rk_ptx_intern_form(rk_ptx_module *module, const char *mnemonic, size_t size);

/* Words lack their dot. Unknown ones give RK_TYPE_NONE and RK_SPACE_GENERIC. */
rk_ptx_type rk_ptx_type_named(const char *word, size_t size);
rk_ptx_space rk_ptx_space_named(const char *word, size_t size);
/* RK_SREG_COUNT if unknown. */
rk_ptx_sreg rk_ptx_sreg_named(const char *word, size_t size);

/* ".visible" and the like; "" for internal linkage. */
const char *rk_ptx_linkage_directive(rk_ptx_linkage linkage);

/* Fill `error`, which has no line. Returns false. */
bool rk_ptx_fail(rk_ptx_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
