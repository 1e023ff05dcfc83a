/* Just enough of 64-bit little-endian ELF to find sections, with every offset checked. */
#ifndef RK_PTX_ELF_FILE_H
#define RK_PTX_ELF_FILE_H

#include "ptx/ptx.h"

typedef struct rk_elf {
    const uint8_t *data;
    size_t size;
    size_t table, section_count; /* the section headers' offset and number */
    size_t names, names_size;
} rk_elf;

typedef struct rk_elf_section {
    const char *name;
    uint32_t type, link;
    uint64_t address;
    size_t offset, size; /* within the file; size is 0 if the file holds none of it */
} rk_elf_section;

bool rk_elf_has_magic(const void *data, size_t size);
bool rk_elf_open(const void *data, size_t size, rk_elf *elf, rk_ptx_error *error);
/* `index` must be below section_count. */
bool rk_elf_section_at(const rk_elf *elf, size_t index, rk_elf_section *section,
                       rk_ptx_error *error);

/* Whether `size` bytes at `offset` lie within `total`. */
static inline bool rk_fits(uint64_t offset, uint64_t size, uint64_t total)
{
    return offset <= total && size <= total - offset;
}

#endif
