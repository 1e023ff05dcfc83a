/* Asks the dynamic loader where things are, and finds fatbins by the wrappers that point to them.
 */
#include "module/image.h"

#include "ptx/elf_file.h"
#include "ptx/fatbin.h"
#include "ptx/mapped_file.h"

#include <dlfcn.h>
#include <string.h>

/* As in the toolkit's fatbinary_section.h. */
typedef struct fatbin_wrapper {
    uint32_t magic, version;
    const void *data;
    const void *linked;
} fatbin_wrapper;

typedef struct search {
    const void *address; /* NULL to take the image at `position` */
    size_t position;
    rk_image image;
} search;

/* How many readable bytes of the image follow `address`. */
static size_t bytes_from(const rk_image *image, const void *address)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const ElfW(Phdr) *segment = &image->segments[i];
        uintptr_t offset = (uintptr_t)address - (image->bias + segment->p_vaddr);
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_R) && offset < segment->p_memsz)
            return segment->p_memsz - offset;
    }
    return 0;
}

static rk_image image_of(const struct dl_phdr_info *info)
{
    return (rk_image){
        .path = *info->dlpi_name ? info->dlpi_name : "/proc/self/exe",
        .bias = info->dlpi_addr,
        .segments = info->dlpi_phdr,
        .segment_count = info->dlpi_phnum,
        .unloads = info->dlpi_subs,
    };
}

static int consider_image(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    search *s = user;
    s->image = image_of(info);
    return s->address ? bytes_from(&s->image, s->address) != 0 : s->position-- == 0;
}

/* In a program that is not position-independent, a library's function has the address of a jump
 * inside the program. */
static const void *behind_jump(const void *stub, const char *name)
{
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    if (!dladdr1(stub, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
        symbol->st_shndx != SHN_UNDEF)
        return stub;

    for (size_t position = 1;; position++) {
        search s = {.position = position};
        if (!dl_iterate_phdr(consider_image, &s))
            return stub;
        void *library = dlopen(s.image.path, RTLD_LAZY | RTLD_NOLOAD);
        if (!library)
            continue;
        const void *definition = dlsym(library, name);
        dlclose(library);
        if (definition && bytes_from(&s.image, definition))
            return definition;
    }
}

bool rk_image_find(const void *stub, const char *name, rk_image *image)
{
    search s = {.address = stub ? behind_jump(stub, name) : NULL};
    if (!s.address || !dl_iterate_phdr(consider_image, &s))
        return false;
    *image = s.image;
    return true;
}

typedef struct question {
    bool (*test)(void *user, const rk_image *image);
    void *user;
} question;

static int test_image(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    const question *q = user;
    const rk_image image = image_of(info);
    return q->test(q->user, &image);
}

bool rk_images_any(bool (*test)(void *user, const rk_image *image), void *user)
{
    return dl_iterate_phdr(test_image, &(question){test, user}) != 0;
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = info->dlpi_adds;
    return 1;
}

unsigned long long rk_images_loaded(void)
{
    unsigned long long loads = 0;
    (void)dl_iterate_phdr(count_loads, &loads);
    return loads;
}

/* Returns 0 if the dynamic section has no such entry. */
static uintptr_t dynamic_value(const rk_image *image, int tag)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        if (image->segments[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = (const void *)(image->bias + image->segments[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == tag)
                return entry->d_un.d_ptr;
        }
    }
    return 0;
}

/* The loader adds the bias to the table's address only where it can write the dynamic section. */
bool rk_image_has_name(const rk_image *image, const char *part)
{
    const uintptr_t address = dynamic_value(image, DT_STRTAB);
    const size_t size = dynamic_value(image, DT_STRSZ);
    const void *names = (const void *)(address < image->bias ? image->bias + address : address);
    return address && size <= bytes_from(image, names) && memmem(names, size, part, strlen(part));
}

/* This reads across the program's own variables and the gaps between them, which is harmless but
 * which sanitizers would report. */
__attribute__((no_sanitize("address", "thread"))) static const char *
next_wrapper(const char *from, const char *end, const void **data)
{
    from += -(uintptr_t)from % sizeof(void *);
    for (; end - from >= (ptrdiff_t)sizeof(fatbin_wrapper); from += sizeof(void *)) {
        const volatile fatbin_wrapper *wrapper = (const volatile void *)from;
        if (wrapper->magic == RK_FATBIN_WRAPPER_MAGIC && wrapper->version <= 2) {
            *data = wrapper->data;
            return from;
        }
    }
    return NULL;
}

bool rk_image_each_fatbin(const rk_image *image, bool (*found)(void *user, rk_image_fatbin fatbin),
                          void *user)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        /* A wrapper holds an address, so in an image that can move it is in a writable segment. */
        const ElfW(Phdr) *segment = &image->segments[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & (image->bias ? PF_W : PF_R)))
            continue;
        const char *at = (const char *)(image->bias + segment->p_vaddr);
        const char *end = at + segment->p_filesz;
        for (const void *data; (at = next_wrapper(at, end, &data)); at += sizeof(void *)) {
            size_t size = rk_fatbin_size(data, bytes_from(image, data));
            if (size && !found(user, (rk_image_fatbin){at, data, size}))
                return false;
        }
    }
    return true;
}

/* A symbol table lists each source file's local symbols together, after a symbol for the file. */
static uintptr_t wrapper_in_group(const rk_elf *elf, rk_elf_section symbols, rk_elf_section strings,
                                  uintptr_t stub)
{
    const char *names = (const char *)elf->data + strings.offset;
    if (!strings.size || names[strings.size - 1] != '\0')
        return 0;
    uintptr_t wrapper = 0;
    size_t wrappers = 0;
    bool has_stub = false;
    for (size_t at = 0; at + sizeof(Elf64_Sym) <= symbols.size; at += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, elf->data + symbols.offset + at, sizeof symbol);
        bool begins_file = ELF64_ST_TYPE(symbol.st_info) == STT_FILE;
        if (ELF64_ST_BIND(symbol.st_info) != STB_LOCAL || symbol.st_name >= strings.size ||
            (begins_file && has_stub))
            break;
        wrappers = begins_file ? 0 : wrappers;
        has_stub |= symbol.st_value == stub && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC;
        if (strstr(names + symbol.st_name, "__fatDeviceText")) {
            wrapper = symbol.st_value;
            wrappers++;
        }
    }
    return has_stub && wrappers == 1 ? wrapper : 0;
}

/* The file must still be the one that was loaded: its headers and build ID are compared. */
static bool is_file_of(const rk_image *image, const rk_mapped_file *file)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const ElfW(Phdr) *segment = &image->segments[i];
        if (segment->p_type != PT_PHDR && segment->p_type != PT_NOTE)
            continue;
        const void *loaded = (const void *)(image->bias + segment->p_vaddr);
        if (!rk_fits(segment->p_offset, segment->p_filesz, file->size) ||
            bytes_from(image, loaded) < segment->p_filesz ||
            memcmp(loaded, (const char *)file->data + segment->p_offset, segment->p_filesz) != 0)
            return false;
    }
    return true;
}

const void *rk_image_wrapper_beside(const rk_image *image, const void *stub)
{
    rk_ptx_error ignored;
    rk_mapped_file file;
    if (!rk_file_map(image->path, &file, &ignored))
        return NULL;

    uintptr_t wrapper = 0;
    rk_elf elf = {0};
    bool readable = is_file_of(image, &file) && rk_elf_open(file.data, file.size, &elf, &ignored);
    for (size_t i = 0; readable && i < elf.section_count; i++) {
        rk_elf_section symbols;
        rk_elf_section strings;
        if (rk_elf_section_at(&elf, i, &symbols, &ignored) && symbols.type == SHT_SYMTAB &&
            symbols.link < elf.section_count &&
            rk_elf_section_at(&elf, symbols.link, &strings, &ignored))
            wrapper = wrapper_in_group(&elf, symbols, strings, (uintptr_t)stub - image->bias);
    }
    rk_file_unmap(&file);
    return wrapper ? (const void *)(image->bias + wrapper) : NULL;
}
