/* Finds the PTX inside fatbins, and the fatbins inside executables, libraries and object files.
 *
 * Listing is cheap and decompresses nothing. Entries point into the bytes that were given, which
 * must outlive them. Nothing here keeps state, so any thread may call it. */
#ifndef RK_PTX_FATBIN_H
#define RK_PTX_FATBIN_H

#include "ptx/ptx.h"

#define RK_FATBIN_MAGIC 0xBA55ED50U
#define RK_FATBIN_WRAPPER_MAGIC 0x466243B1U

/* The advice that belongs in every message about missing PTX. */
#define RK_FATBIN_NO_PTX_HINT \
    "build with nvcc -arch=sm_XX, or add -gencode arch=compute_XX,code=compute_XX"

typedef enum rk_fatbin_codec {
    RK_FATBIN_RAW,
    RK_FATBIN_LZ4,
    RK_FATBIN_ZSTD,
} rk_fatbin_codec;

/* Which other GPUs an entry is for. A device prefers the later ones. */
typedef enum rk_fatbin_scope {
    RK_FATBIN_PORTABLE,
    RK_FATBIN_FAMILY,   /* compute_100f: the later ones of its major version */
    RK_FATBIN_SPECIFIC, /* compute_90a: none */
} rk_fatbin_scope;

/* One PTX module for one architecture. */
typedef struct rk_fatbin_entry {
    const uint8_t *data;
    size_t size, plain_size;
    size_t offset;        /* of the entry in the input, for messages */
    size_t fatbin_offset; /* of its fatbin; one source file's entries share it */
    uint32_t arch;        /* 90 for compute_90; 0 for bare text */
    rk_fatbin_scope scope;
    bool never_fuses; /* ptxas was given -g, -O0 or --fmad=false with it */
    bool bypasses_l1; /* ptxas was given -dlcm=cg or the like */
    rk_fatbin_codec codec;
} rk_fatbin_entry;

typedef struct rk_fatbin_list {
    rk_fatbin_entry *entries; /* in the input's order */
    size_t count;
    size_t fatbin_count; /* with or without PTX */
} rk_fatbin_list;

/* List the PTX in an ELF file, a static library, a run of fatbins or bare PTX text. Finding none
 * is no failure. On success the caller releases `list`. */
bool rk_fatbin_scan(const void *data, size_t size, rk_fatbin_list *list, rk_ptx_error *error);

/* List the machine code in one fatbin in the same way; on failure the list is empty. The entries'
 * `arch` is 90 for sm_90. */
bool rk_fatbin_scan_code(const void *fatbin, size_t size, rk_fatbin_list *list,
                         rk_ptx_error *error);

void rk_fatbin_list_release(rk_fatbin_list *list);

/* The entry of the fatbin at `fatbin_offset` that a device of capability `arch` would compile: the
 * newest that is not too new. With `arch` 0, the newest. NULL if none fits. */
const rk_fatbin_entry *rk_fatbin_pick(const rk_fatbin_list *list, size_t fatbin_offset,
                                      unsigned arch);

/* The same among one fatbin's entries, which run from `first` to rk_fatbin_group_end(). */
const rk_fatbin_entry *rk_fatbin_pick_among(const rk_fatbin_entry *entries, size_t count,
                                            unsigned arch);
size_t rk_fatbin_group_end(const rk_fatbin_list *list, size_t first);

/* Whether a device of capability `arch` runs what was compiled from `ptx`, the entry that it would
 * pick in the fatbin or text at `data`. It prefers machine code, and if that was built for another
 * architecture than the PTX, then __CUDA_ARCH__ may have made it another program. */
bool rk_fatbin_is_source(const void *data, size_t size, const rk_fatbin_entry *ptx, unsigned arch,
                         rk_ptx_error *error);

/* An entry's NUL-terminated text, for the caller to free(). `size` may be NULL. */
char *rk_fatbin_text(const rk_fatbin_entry *entry, size_t *size, rk_ptx_error *error);

/* Parses an entry's text. */
rk_ptx_module *rk_fatbin_parse(const rk_fatbin_entry *entry, rk_ptx_error *error);

/* The size that the fatbin at `data` claims, or 0 if none begins there or it exceeds `most`. */
size_t rk_fatbin_size(const void *data, size_t most);

/* Whether the machine code in one fatbin may hold a symbol called `name`. */
bool rk_fatbin_code_may_hold(const void *data, size_t size, const char *name);

/* Whether it may hold any function. What nvcc's link step adds to a program often has none. */
bool rk_fatbin_code_may_have_functions(const void *data, size_t size);

/* The PTX for `arch` in an image as CUDA's loaders take it, with no size: the wrapper given to
 * __cudaRegisterFatBinary, a fatbin, or NUL-terminated PTX. The image's own sizes are trusted.
 * The caller frees the text. `size` may be NULL. */
char *rk_fatbin_image_text(const void *image, unsigned arch, size_t *size, rk_ptx_error *error);

#endif
