/* Reads fatbins. NVIDIA does not document the format; this is what nvcc 12.0 to 13.0 write.
 *
 *   fatbin  +0 u32 magic, +4 u16 version, +6 u16 header size, +8 u64 payload size; then entries
 *   entry   +0 u16 kind, +4 u32 header size, +8 u64 padded size, +16 u32 compressed size,
 *           +20 u32 offset of the options, +28 u32 architecture, +40 u64 flags,
 *           +56 u64 plain size; then the data
 *   options +0 u32 offset, +4 u32 size of ptxas's command line; offsets are in the entry's header
 *
 * A cubin names the architecture of the PTX that it was built from: in bits 16 to 23 of its ELF
 * flags up to ABI version 7, and from then on as the u16 at byte 26 of a note.
 */
#include "ptx/fatbin.h"

#include "ptx/elf_file.h"
#include "ptx/store.h"

#include <ar.h>
#include <elf.h>
#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum {
    FATBIN_HEADER_SIZE = 16,
    ENTRY_HEADER_SIZE = 64,
    KIND_PTX = 1,
    KIND_CODE = 2,
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAG_ARCH_SPECIFIC = 0x100000,
    FLAG_FAMILY = 0x200000,
    LAST_ABI_WITHOUT_NOTE = 7,
    NOTED_ARCH_OFFSET = 26,
    LZ4_BEST_RATIO = 256,
    MOST_OPTIONS_SIZE = 1024,
};

typedef struct scan {
    const uint8_t *data; /* the whole input; offsets count from here */
    unsigned kind;       /* of the entries to list */
    rk_fatbin_list list;
    rk_ptx_error *error;
} scan;

static uint64_t field(const uint8_t *bytes, size_t offset, size_t size)
{
    uint64_t value = 0;
    while (size--)
        value = value << 8 | bytes[offset + size];
    return value;
}

static bool add_entry(scan *s, rk_fatbin_entry entry)
{
    size_t count = s->list.count;
    if (!(count & (count - 1))) {
        rk_fatbin_entry *larger = realloc(s->list.entries, (count ? 2 * count : 1) * sizeof entry);
        if (!larger)
            return rk_ptx_fail(s->error, "no memory to list %zu PTX modules", count + 1);
        s->list.entries = larger;
    }
    s->list.entries[s->list.count++] = entry;
    return true;
}

/* Options are written in many ways: "-fmad=false", "--fmad false", "-O 0". So they are compared
 * without spaces and equals signs, up to the dash that begins the next. */
static const char *const not_fusing[] = {"-g-",          "-device-debug-", "-O0-",
                                         "-opt-level0-", "-fmadfalse-",    NULL};
static const char *const not_caching[] = {"lcmcg-", "lcmcv-", "-load-cachecg-", "-load-cachecv-",
                                          NULL};

static bool has_option(const uint8_t *header, const char *const *spellings)
{
    const uint64_t header_size = field(header, 4, 4);
    const uint64_t options = field(header, 20, 4);
    if (options < ENTRY_HEADER_SIZE || !rk_fits(options, 8, header_size))
        return false;
    const size_t start = field(header, options, 4);
    const size_t size = field(header, options + 4, 4);
    if (!rk_fits(start, size, header_size))
        return false;

    char packed[MOST_OPTIONS_SIZE + 2];
    size_t length = 0;
    for (size_t i = start; i < start + size && length < MOST_OPTIONS_SIZE; i++) {
        if (header[i] && header[i] != ' ' && header[i] != '=')
            packed[length++] = (char)header[i];
    }
    memcpy(packed + length, "-", sizeof "-");
    while (*spellings && !strstr(packed, *spellings))
        spellings++;
    return *spellings != NULL;
}

static rk_fatbin_scope scope_of(uint64_t flags)
{
    if (flags & FLAG_ARCH_SPECIFIC)
        return RK_FATBIN_SPECIFIC;
    return flags & FLAG_FAMILY ? RK_FATBIN_FAMILY : RK_FATBIN_PORTABLE;
}

static bool read_entry(scan *s, size_t fatbin, size_t offset)
{
    const uint8_t *header = s->data + offset;
    uint64_t flags = field(header, 40, 8);
    rk_fatbin_entry entry = {
        .data = header + field(header, 4, 4),
        .size = field(header, 8, 8),
        .plain_size = field(header, 8, 8),
        .offset = offset,
        .fatbin_offset = fatbin,
        .arch = (uint32_t)field(header, 28, 4),
        .scope = scope_of(flags),
        .never_fuses = has_option(header, not_fusing),
        .bypasses_l1 = has_option(header, not_caching),
    };
    if (flags & (FLAG_LZ4 | FLAG_ZSTD)) {
        if (field(header, 16, 4) > entry.size)
            return rk_ptx_fail(s->error, "byte %zu: the compressed PTX overruns its entry", offset);
        entry.codec = flags & FLAG_ZSTD ? RK_FATBIN_ZSTD : RK_FATBIN_LZ4;
        entry.size = field(header, 16, 4);
        entry.plain_size = field(header, 56, 8);
    }
    return add_entry(s, entry);
}

/* Read the fatbin at `*offset`, which must end by `end`, and move past it. */
static bool scan_fatbin(scan *s, size_t *offset, size_t end)
{
    size_t start = *offset;
    const uint8_t *header = s->data + start;
    if (end - start < FATBIN_HEADER_SIZE || field(header, 0, 4) != RK_FATBIN_MAGIC)
        return rk_ptx_fail(s->error, "byte %zu: expected a fatbin's header", start);
    size_t header_size = field(header, 6, 2);
    uint64_t payload = field(header, 8, 8);
    if (header_size < FATBIN_HEADER_SIZE || !rk_fits(header_size, payload, end - start))
        return rk_ptx_fail(
            s->error, "byte %zu: the fatbin is truncated: it claims %llu bytes and %zu are left",
            start, (unsigned long long)payload, end - start);

    end = start + header_size + payload;
    for (size_t at = start + header_size; at < end;) {
        const uint8_t *entry = s->data + at;
        if (end - at < ENTRY_HEADER_SIZE || field(entry, 4, 4) < ENTRY_HEADER_SIZE ||
            !rk_fits(field(entry, 4, 4), field(entry, 8, 8), end - at))
            return rk_ptx_fail(s->error, "byte %zu: this entry overruns its fatbin", at);
        if (field(entry, 0, 2) == s->kind && !read_entry(s, start, at))
            return false;
        at += field(entry, 4, 4) + field(entry, 8, 8);
    }
    s->list.fatbin_count++;
    *offset = end;
    return true;
}

/* Fatbins follow each other, with zeros between them for alignment. */
static bool scan_fatbins(scan *s, size_t offset, size_t end)
{
    while (offset < end) {
        if (s->data[offset] == 0)
            offset++;
        else if (!scan_fatbin(s, &offset, end))
            return false;
    }
    return true;
}

static bool scan_elf(scan *s, size_t start, size_t size)
{
    rk_elf elf;
    if (!rk_elf_open(s->data + start, size, &elf, s->error))
        return false;
    size_t scanned = 0;
    for (size_t i = 0; i < elf.section_count; i++) {
        rk_elf_section section;
        if (!rk_elf_section_at(&elf, i, &section, s->error))
            return false;
        /* Relocatable device code (-rdc) keeps its PTX in the second. */
        if (strcmp(section.name, ".nv_fatbin") != 0 && strcmp(section.name, "__nv_relfatbin") != 0)
            continue;
        scanned += section.size;
        if (scanned > size)
            return rk_ptx_fail(s->error, "byte %zu: fatbin sections overlap",
                               start + section.offset);
        if (!scan_fatbins(s, start + section.offset, start + section.offset + section.size))
            return false;
    }
    return true;
}

static bool scan_archive(scan *s, size_t size)
{
    for (size_t at = SARMAG; at < size;) {
        struct ar_hdr header;
        if (size - at < sizeof header)
            return rk_ptx_fail(s->error, "byte %zu: the library ends inside a member's header", at);
        memcpy(&header, s->data + at, sizeof header);
        bool is_header = memcmp(header.ar_fmag, ARFMAG, sizeof header.ar_fmag) == 0;
        char digits[sizeof header.ar_size + 1] = {0};
        memcpy(digits, header.ar_size, sizeof header.ar_size);
        size_t member = strtoull(digits, NULL, 10);
        if (!is_header || !rk_fits(at + sizeof header, member, size))
            return rk_ptx_fail(s->error, "byte %zu: this member of the library is damaged", at);
        at += sizeof header;
        if (rk_elf_has_magic(s->data + at, member) && !scan_elf(s, at, member))
            return false;
        at += member + member % 2;
    }
    return true;
}

static bool scan_any(scan *s, size_t size)
{
    if (rk_elf_has_magic(s->data, size))
        return scan_elf(s, 0, size);
    if (size >= SARMAG && memcmp(s->data, ARMAG, SARMAG) == 0)
        return scan_archive(s, size);
    if (size >= 4 && field(s->data, 0, 4) == RK_FATBIN_MAGIC)
        return scan_fatbins(s, 0, size);

    size_t text_size = size ? strnlen((const char *)s->data, size) : 0;
    if (!text_size || !memmem(s->data, text_size, ".version", strlen(".version")))
        return rk_ptx_fail(s->error, "byte 0: not an executable, a library, a fatbin or PTX text");
    return add_entry(s, (rk_fatbin_entry){.data = s->data, .size = size, .plain_size = size});
}

bool rk_fatbin_scan(const void *data, size_t size, rk_fatbin_list *list, rk_ptx_error *error)
{
    scan s = {.data = data, .kind = KIND_PTX, .error = error};
    if (!scan_any(&s, size)) {
        rk_fatbin_list_release(&s.list);
        return false;
    }
    *list = s.list;
    return true;
}

bool rk_fatbin_scan_code(const void *fatbin, size_t size, rk_fatbin_list *list, rk_ptx_error *error)
{
    scan s = {.data = fatbin, .kind = KIND_CODE, .error = error};
    const bool scanned = scan_fatbins(&s, 0, size);
    if (!scanned)
        rk_fatbin_list_release(&s.list);
    *list = s.list;
    return scanned;
}

void rk_fatbin_list_release(rk_fatbin_list *list)
{
    free(list->entries);
    *list = (rk_fatbin_list){0};
}

size_t rk_fatbin_group_end(const rk_fatbin_list *list, size_t first)
{
    size_t end = first;
    while (end < list->count &&
           list->entries[end].fatbin_offset == list->entries[first].fatbin_offset)
        end++;
    return end;
}

static bool is_of_family(const rk_fatbin_entry *entry, unsigned arch)
{
    return entry->arch / 10 == arch / 10;
}

static bool suits(const rk_fatbin_entry *entry, unsigned arch)
{
    if (entry->scope == RK_FATBIN_SPECIFIC)
        return entry->arch == arch;
    return entry->arch <= arch && (entry->scope == RK_FATBIN_PORTABLE || is_of_family(entry, arch));
}

const rk_fatbin_entry *rk_fatbin_pick_among(const rk_fatbin_entry *entries, size_t count,
                                            unsigned arch)
{
    const rk_fatbin_entry *best = NULL;
    for (const rk_fatbin_entry *entry = entries; entry < entries + count; entry++) {
        if (arch && !suits(entry, arch))
            continue;
        if (!best || entry->arch > best->arch ||
            (entry->arch == best->arch && entry->scope > best->scope))
            best = entry;
    }
    return best;
}

const rk_fatbin_entry *rk_fatbin_pick(const rk_fatbin_list *list, size_t fatbin_offset,
                                      unsigned arch)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->entries[i].fatbin_offset == fatbin_offset)
            return rk_fatbin_pick_among(&list->entries[i], rk_fatbin_group_end(list, i) - i, arch);
    return NULL;
}

/* Returns the number of bytes written, or SIZE_MAX if the data are damaged. */
static size_t expand(const rk_fatbin_entry *entry, char *text)
{
    if (entry->codec == RK_FATBIN_ZSTD) {
        size_t size = ZSTD_decompress(text, entry->plain_size, entry->data, entry->size);
        return ZSTD_isError(size) ? SIZE_MAX : size;
    }
    if (entry->codec == RK_FATBIN_LZ4) {
        int size = LZ4_decompress_safe((const char *)entry->data, text, (int)entry->size,
                                       (int)entry->plain_size);
        return size < 0 ? SIZE_MAX : (size_t)size;
    }
    memcpy(text, entry->data, entry->size);
    return entry->size;
}

/* A damaged size must not cost a gigabyte before it is found out. */
static bool size_is_plausible(const rk_fatbin_entry *entry)
{
    if (entry->codec == RK_FATBIN_LZ4)
        return entry->plain_size / LZ4_BEST_RATIO <= entry->size;
    if (entry->codec == RK_FATBIN_ZSTD)
        return entry->plain_size / ZSTD_BLOCKSIZE_MAX <= entry->size / 4;
    return true;
}

char *rk_fatbin_text(const rk_fatbin_entry *entry, size_t *size, rk_ptx_error *error)
{
    if (entry->plain_size > RK_PTX_MAX_TEXT || entry->size > RK_PTX_MAX_TEXT) {
        rk_ptx_fail(error, "byte %zu: %zu bytes of PTX exceed the limit of %zu", entry->offset,
                    entry->plain_size > entry->size ? entry->plain_size : entry->size,
                    RK_PTX_MAX_TEXT);
        return NULL;
    }
    bool plausible = size_is_plausible(entry);
    char *text = plausible ? malloc(entry->plain_size + 1) : NULL;
    if (plausible && !text) {
        rk_ptx_fail(error, "no memory for %zu bytes of PTX", entry->plain_size);
        return NULL;
    }
    if (!plausible || expand(entry, text) != entry->plain_size) {
        rk_ptx_fail(error, "byte %zu: the compressed PTX is damaged", entry->offset);
        free(text);
        return NULL;
    }
    text[entry->plain_size] = '\0';
    if (size)
        *size = strlen(text);
    return text;
}

rk_ptx_module *rk_fatbin_parse(const rk_fatbin_entry *entry, rk_ptx_error *error)
{
    size_t size = 0;
    char *text = rk_fatbin_text(entry, &size, error);
    rk_ptx_module *module = text ? rk_ptx_parse(text, size, error) : NULL;
    free(text);
    return module;
}

size_t rk_fatbin_size(const void *data, size_t most)
{
    if (most < FATBIN_HEADER_SIZE || field(data, 0, 4) != RK_FATBIN_MAGIC ||
        !rk_fits(field(data, 6, 2), field(data, 8, 8), most))
        return 0;
    return field(data, 6, 2) + field(data, 8, 8);
}

static bool code_may_hold(const void *data, size_t size, const char *bytes, size_t count)
{
    rk_ptx_error ignored;
    rk_fatbin_list list;
    bool may_hold = !rk_fatbin_scan_code(data, size, &list, &ignored);
    for (size_t i = 0; !may_hold && i < list.count; i++) {
        char *code = rk_fatbin_text(&list.entries[i], NULL, &ignored);
        may_hold = !code || memmem(code, list.entries[i].plain_size, bytes, count);
        free(code);
    }
    rk_fatbin_list_release(&list);
    return may_hold;
}

bool rk_fatbin_code_may_hold(const void *data, size_t size, const char *name)
{
    return code_may_hold(data, size, name, strlen(name) + 1);
}

/* Each function has a section of its own. */
bool rk_fatbin_code_may_have_functions(const void *data, size_t size)
{
    return code_may_hold(data, size, ".text.", strlen(".text."));
}

/* The architecture of the PTX that a cubin was built from, or 0 if it does not tell. */
static unsigned built_from(const uint8_t *cubin, size_t size)
{
    rk_ptx_error ignored;
    rk_elf elf;
    if (!rk_elf_open(cubin, size, &elf, &ignored))
        return 0;
    if (cubin[EI_ABIVERSION] <= LAST_ABI_WITHOUT_NOTE)
        return cubin[offsetof(Elf64_Ehdr, e_flags) + 2];
    rk_elf_section note;
    for (size_t i = 0; i < elf.section_count && rk_elf_section_at(&elf, i, &note, &ignored); i++) {
        if (rk_fits(NOTED_ARCH_OFFSET, 2, note.size) &&
            (strcmp(note.name, ".note.nv.cuinfo") == 0 || strcmp(note.name, ".note.nv.cuver") == 0))
            return (unsigned)field(cubin, note.offset + NOTED_ARCH_OFFSET, 2);
    }
    return 0;
}

static const char *suffix_of(const rk_fatbin_entry *entry)
{
    if (entry->scope == RK_FATBIN_SPECIFIC)
        return "a";
    return entry->scope == RK_FATBIN_FAMILY ? "f" : "";
}

static bool is_built_from(const rk_fatbin_entry *code, const rk_fatbin_entry *ptx,
                          rk_ptx_error *error)
{
    char *cubin = rk_fatbin_text(code, NULL, error);
    if (!cubin)
        return false;
    const unsigned source = built_from((const uint8_t *)cubin, code->plain_size);
    free(cubin);
    if (!source)
        return rk_ptx_fail(error, "its machine code does not say which PTX it was built from");
    if (source == ptx->arch && code->scope == ptx->scope)
        return true;
    const char *suffix = suffix_of(code);
    return rk_ptx_fail(error,
                       "its code was built for compute_%u%s, but its PTX is for compute_%u%s; add "
                       "-gencode arch=compute_%u%s,code=compute_%u%s",
                       source, suffix, ptx->arch, suffix_of(ptx), source, suffix, source, suffix);
}

static bool can_run(const rk_fatbin_entry *code, unsigned arch)
{
    return suits(code, arch) && is_of_family(code, arch);
}

bool rk_fatbin_is_source(const void *data, size_t size, const rk_fatbin_entry *ptx, unsigned arch,
                         rk_ptx_error *error)
{
    rk_fatbin_list list = {0};
    bool is_source = !rk_fatbin_size(data, size) || rk_fatbin_scan_code(data, size, &list, error);
    unsigned newest = 0;
    for (size_t i = 0; i < list.count; i++) {
        if (can_run(&list.entries[i], arch) && list.entries[i].arch > newest)
            newest = list.entries[i].arch;
    }
    /* CUDA does not say which of several the driver takes, so each must pass. */
    for (size_t i = 0; is_source && i < list.count; i++) {
        const rk_fatbin_entry *code = &list.entries[i];
        is_source = !can_run(code, arch) || code->arch < newest || is_built_from(code, ptx, error);
    }
    rk_fatbin_list_release(&list);
    return is_source;
}

/* The image may be a short string, so no byte past a difference is read. */
static bool begins_with(const uint8_t *image, uint32_t magic)
{
    for (unsigned i = 0; i < 4; i++)
        if (image[i] != (uint8_t)(magic >> (8 * i)))
            return false;
    return true;
}

char *rk_fatbin_image_text(const void *image, unsigned arch, size_t *size, rk_ptx_error *error)
{
    /* wrapper: +0 u32 magic, +4 u32 version, +8 the fatbin's address */
    const uint8_t *bytes = image;
    if (begins_with(bytes, RK_FATBIN_WRAPPER_MAGIC))
        memcpy((void *)&bytes, bytes + 8, sizeof bytes);
    if (begins_with(bytes, 0x464C457FU)) {
        rk_ptx_fail(error, "the image is machine code with no PTX; " RK_FATBIN_NO_PTX_HINT);
        return NULL;
    }
    size_t image_size = begins_with(bytes, RK_FATBIN_MAGIC) ? rk_fatbin_size(bytes, SIZE_MAX)
                                                            : strlen((const char *)bytes);

    rk_fatbin_list list;
    if (!rk_fatbin_scan(bytes, image_size, &list, error))
        return NULL;
    const rk_fatbin_entry *entry = rk_fatbin_pick(&list, 0, arch);
    char *text = entry ? rk_fatbin_text(entry, size, error) : NULL;
    if (!entry && list.count)
        rk_ptx_fail(
            error,
            "the fatbin has PTX for compute_%u but none for compute_%u; " RK_FATBIN_NO_PTX_HINT,
            list.entries[0].arch, arch);
    else if (!entry)
        rk_ptx_fail(error, "the fatbin holds no PTX; " RK_FATBIN_NO_PTX_HINT);
    rk_fatbin_list_release(&list);
    return text;
}
