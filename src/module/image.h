/* The executable or shared library that holds an address, and the fatbins inside it.
 *
 * Fatbins are read from memory, not from the file, which may have been replaced or removed since.
 */
#ifndef RK_MODULE_IMAGE_H
#define RK_MODULE_IMAGE_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A loaded executable or shared library. Its pointers are valid while it stays loaded. */
typedef struct rk_image {
    const char *path;
    uintptr_t bias;
    const ElfW(Phdr) * segments;
    size_t segment_count;
    unsigned long long unloads; /* how many libraries the process had unloaded by then */
} rk_image;

/* One source file's device code. */
typedef struct rk_image_fatbin {
    const void *wrapper; /* what the file registers with CUDA */
    const void *data;
    size_t size;
} rk_image_fatbin;

/* The image that defines the kernel `name`, whose host stub is at `stub`. */
bool rk_image_find(const void *stub, const char *name, rk_image *image);

/* Whether `test` is true of some image. None is unloaded meanwhile. */
bool rk_images_any(bool (*test)(void *user, const rk_image *image), void *user);

/* How many images the process has loaded so far. */
unsigned long long rk_images_loaded(void);

/* Whether the name of something that the image imports or exports contains `part`. */
bool rk_image_has_name(const rk_image *image, const char *part);

/* Calls `found` for each fatbin until it returns false, and then returns false too. */
bool rk_image_each_fatbin(const rk_image *image, bool (*found)(void *user, rk_image_fatbin fatbin),
                          void *user);

/* The wrapper of the source file that defines the static kernel at `stub`; NULL if the image's
 * symbol table is gone or does not tell. */
const void *rk_image_wrapper_beside(const rk_image *image, const void *stub);

#endif
