/* Reads an ELF file's section table. Headers are copied out, because a member of a static library
 * need not be aligned. */
#include "ptx/elf_file.h"

#include "ptx/store.h"

#include <elf.h>
#include <string.h>

bool rk_elf_has_magic(const void *data, size_t size)
{
    return size >= SELFMAG && memcmp(data, ELFMAG, SELFMAG) == 0;
}

static Elf64_Shdr header_at(const rk_elf *elf, size_t index)
{
    Elf64_Shdr header;
    memcpy(&header, elf->data + elf->table + index * sizeof header, sizeof header);
    return header;
}

bool rk_elf_open(const void *data, size_t size, rk_elf *elf, rk_ptx_error *error)
{
    Elf64_Ehdr header;
    if (size < sizeof header)
        return rk_ptx_fail(error, "byte %zu: the file ends inside its ELF header", size);
    memcpy(&header, data, sizeof header);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
        return rk_ptx_fail(error, "byte %d: only 64-bit little-endian ELF is supported", EI_CLASS);

    *elf = (rk_elf){.data = data, .size = size, .table = header.e_shoff};
    if (!header.e_shoff)
        return true;
    if (header.e_shentsize != sizeof(Elf64_Shdr) || !rk_fits(elf->table, sizeof(Elf64_Shdr), size))
        return rk_ptx_fail(
            error, "byte %zu: no section table here; the file has %zu bytes and may be truncated",
            elf->table, size);

    /* Numbers too large for the file header stand in the first section's. */
    Elf64_Shdr first = header_at(elf, 0);
    uint64_t count = header.e_shnum ? header.e_shnum : first.sh_size;
    size_t names_index = header.e_shstrndx == SHN_XINDEX ? first.sh_link : header.e_shstrndx;
    if (count > (size - elf->table) / sizeof first || names_index >= count)
        return rk_ptx_fail(error, "byte %zu: the section table is truncated", elf->table);

    Elf64_Shdr names = header_at(elf, names_index);
    if (!names.sh_size || !rk_fits(names.sh_offset, names.sh_size, size) ||
        elf->data[names.sh_offset + names.sh_size - 1] != '\0')
        return rk_ptx_fail(error, "byte %zu: the section names are damaged",
                           (size_t)names.sh_offset);
    elf->section_count = count;
    elf->names = names.sh_offset;
    elf->names_size = names.sh_size;
    return true;
}

bool rk_elf_section_at(const rk_elf *elf, size_t index, rk_elf_section *section,
                       rk_ptx_error *error)
{
    Elf64_Shdr header = header_at(elf, index);
    bool is_stored = header.sh_type != SHT_NOBITS && header.sh_type != SHT_NULL;
    if (header.sh_name >= elf->names_size ||
        (is_stored && !rk_fits(header.sh_offset, header.sh_size, elf->size)))
        return rk_ptx_fail(error, "byte %zu: section %zu lies outside the file",
                           elf->table + index * sizeof header, index);
    *section = (rk_elf_section){
        .name = (const char *)elf->data + elf->names + header.sh_name,
        .type = header.sh_type,
        .link = header.sh_link,
        .address = header.sh_addr,
        .offset = is_stored ? header.sh_offset : 0,
        .size = is_stored ? header.sh_size : 0,
    };
    return true;
}
