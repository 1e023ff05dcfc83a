/* Gives each kernel of a cubin the effects of all that it can call.
 *
 * Without -rdc, a kernel's section holds a copy of each function that it can reach, and it calls
 * only the driver from there. With -rdc each function has a section. Either way, the section
 * .nv.callgraph lists the calls, as pairs of 32-bit numbers. A pair (0, -N) begins list N:
 *
 *   1  a caller's symbol, and its callee's
 *   2  a function whose address is taken, and its prototype
 *   3  a function that calls through a pointer, and the prototype
 *
 * The section .nv.info.NAME has a function's attributes. Each is a u8 format, a u8 kind and a u16,
 * which in format 4 is the size of a value that follows. */
#include "base/log.h"
#include "base/text.h"
#include "window/code/cubin.h"
#include "window/code/loops.h"
#include "window/code/reader.h"

#include <string.h>

enum {
    LIST_CALLS = 1,
    LIST_POINTED_TO = 2,
    LIST_POINTER_CALLERS = 3,
    ATTRIBUTE_HEADER_SIZE = 4,
    FORMAT_SIZED = 4,
    KIND_BRANCH_TABLES = 0x34,
};

/* A section of code, or a function that the cubin does not define. */
typedef struct function {
    rk_code_section section;
    unsigned effects;
    struct call *callers;
    struct function *next_changed;
    bool is_changed;
} function;

typedef struct call {
    function *caller;
    struct call *next;
} call;

typedef struct program {
    rk_cubin *cubin;
    function **of_symbol; /* NULL for a symbol that is no function */
    function *functions;
    size_t count;
    function *pointer; /* stands for a call through a pointer, and calls all that it can mean */
} program;

static unsigned effects_of_external(const char *name)
{
    static const struct {
        const char *name;
        bool is_prefix;
        unsigned effects;
    } known[] = {
        {"__assertfail", false, 0},
        /* A graph's conditions do not outlast its launch. */
        {"cudaGraphSetConditional", false, 0},
        /* sm_120 calls these to copy within a cluster. */
        {"__cuda_syscall_cp_async_bulk", true, 0},
        {"vprintf", false, RK_CODE_PRINTS},
        {"malloc", false, RK_CODE_USES_HEAP},
        {"free", false, RK_CODE_USES_HEAP},
        {"__nv_aligned_device_malloc", false, RK_CODE_USES_HEAP},
        {"cudaGraph", true, RK_CODE_LAUNCHES},
        {"__cudaCDP", true, RK_CODE_LAUNCHES},
        {"__cuda_syscall_cnp", true, RK_CODE_LAUNCHES},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (known[i].is_prefix ? rk_starts_with(name, known[i].name)
                               : strcmp(name, known[i].name) == 0)
            return known[i].effects;
    }
    return RK_CODE_ANY_EFFECT;
}

static void scan_section(const rk_cubin *cubin, const rk_elf_section *text, function *f)
{
    const size_t count = text->size / RK_INSTRUCTION_SIZE;
    if (!rk_instructions_are_known(cubin->arch) || !count || count > INT32_MAX) {
        f->effects = RK_CODE_WRITES_SURFACES | RK_CODE_POLLS | RK_CODE_FLOAT_ATOMICS |
                     RK_CODE_TAKES_TURNS | RK_CODE_INTEGER_ATOMICS | RK_CODE_ASKS_PLACE;
        return;
    }
    f->section.code = (rk_instructions){cubin->data + text->offset, (uint32_t)count, cubin->arch};
    f->section.deeds = rk_instructions_deeds(&f->section.code);
    f->effects = (f->section.deeds & RK_DOES_FLOAT_ATOMIC ? RK_CODE_FLOAT_ATOMICS : 0) |
                 (f->section.deeds & RK_DOES_TAKE_TURN ? RK_CODE_TAKES_TURNS : 0) |
                 (f->section.deeds & RK_DOES_INTEGER_ATOMIC ? RK_CODE_INTEGER_ATOMICS : 0) |
                 (f->section.deeds & RK_DOES_ASK_PLACE ? RK_CODE_ASKS_PLACE : 0) |
                 (f->section.deeds & RK_DOES_SURFACE_WRITE ? RK_CODE_WRITES_SURFACES : 0);
}

static void find_tables(const rk_cubin *cubin, const rk_elf_section *info, rk_code_section *section)
{
    const uint8_t *bytes = cubin->data + info->offset;
    for (size_t at = 0; rk_fits(at, ATTRIBUTE_HEADER_SIZE, info->size);) {
        const uint8_t *header = bytes + at;
        const size_t size = header[0] == FORMAT_SIZED ? header[2] | (size_t)header[3] << 8 : 0;
        at += ATTRIBUTE_HEADER_SIZE;
        if (header[1] == KIND_BRANCH_TABLES && rk_fits(at, size, info->size)) {
            section->tables = bytes + at;
            section->tables_size = size;
        }
        at += size;
    }
}

static rk_status no_memory(void)
{
    return rk_fail(RK_ERR_NOMEM, "no memory for the functions of a cubin");
}

static rk_status read_attributes(const program *p, function *const *of_section)
{
    static const char text[] = ".text.";
    static const char info[] = ".nv.info.";
    rk_cubin *cubin = p->cubin;
    rk_names by_name = {0};
    for (size_t i = 0; i < cubin->section_count; i++) {
        if (!of_section[i] || !rk_starts_with(cubin->sections[i].name, text))
            continue;
        const char *name = cubin->sections[i].name + strlen(text);
        void **slot = rk_names_put(&by_name, &cubin->arena, name, strlen(name));
        if (!slot)
            return no_memory();
        *slot = of_section[i];
    }
    for (size_t i = 0; i < cubin->section_count; i++) {
        if (!rk_starts_with(cubin->sections[i].name, info))
            continue;
        const char *name = cubin->sections[i].name + strlen(info);
        function *f = rk_names_get(&by_name, name, strlen(name));
        if (f)
            find_tables(cubin, &cubin->sections[i], &f->section);
    }
    return RK_OK;
}

static rk_status find_functions(program *p)
{
    rk_cubin *cubin = p->cubin;
    size_t most = 1;
    for (size_t i = 0; i < cubin->symbol_count; i++)
        most += cubin->symbols[i].is_function;
    function **of_section =
        (function **)rk_arena_alloc(&cubin->arena, cubin->section_count, sizeof *of_section);
    p->of_symbol =
        (function **)rk_arena_alloc(&cubin->arena, cubin->symbol_count + 1, sizeof *p->of_symbol);
    p->functions = rk_arena_alloc(&cubin->arena, most, sizeof *p->functions);
    if (!of_section || !p->of_symbol || !p->functions)
        return no_memory();

    p->pointer = &p->functions[p->count++];
    for (size_t i = 0; i < cubin->symbol_count; i++) {
        const rk_cubin_symbol *symbol = &cubin->symbols[i];
        if (!symbol->is_function)
            continue;
        p->of_symbol[i] = of_section[symbol->section];
        if (p->of_symbol[i])
            continue;
        function *f = p->of_symbol[i] = &p->functions[p->count++];
        if (symbol->section) {
            of_section[symbol->section] = f;
            scan_section(cubin, &cubin->sections[symbol->section], f);
        } else {
            f->effects = effects_of_external(symbol->name);
        }
    }
    return read_attributes(p, of_section);
}

static rk_status add_call(const program *p, function *caller, function *callee)
{
    if (!caller || !callee)
        return rk_fail(RK_ERR_UNSUPPORTED, "the cubin's call graph is damaged");
    call *added = rk_arena_alloc(&p->cubin->arena, 1, sizeof *added);
    if (!added)
        return no_memory();
    *added = (call){caller, callee->callers};
    callee->callers = added;
    return RK_OK;
}

static function *function_at(const program *p, uint32_t symbol)
{
    return symbol < p->cubin->symbol_count ? p->of_symbol[symbol] : NULL;
}

static rk_status read_call_graph(const program *p, const rk_elf_section *graph)
{
    uint32_t list = 0;
    uint32_t pair[2];
    bool has_targets = false;
    for (size_t at = 0; rk_fits(at, sizeof pair, graph->size); at += sizeof pair) {
        memcpy(pair, p->cubin->data + graph->offset + at, sizeof pair);
        function *first = function_at(p, pair[0]);
        if (!pair[0]) {
            list = -pair[1];
        } else if (list == LIST_CALLS) {
            RK_TRY(add_call(p, first, function_at(p, pair[1])));
        } else if (list == LIST_POINTER_CALLERS) {
            RK_TRY(add_call(p, first, p->pointer));
        } else if (list == LIST_POINTED_TO && !(first && p->cubin->symbols[pair[0]].is_kernel)) {
            RK_TRY(add_call(p, p->pointer, first));
            has_targets = true;
        }
    }
    if (!has_targets)
        p->pointer->effects = RK_CODE_ANY_EFFECT;
    return RK_OK;
}

/* With no call graph, each function may call any other that is no kernel. */
static rk_status assume_all_calls(const program *p)
{
    const rk_cubin *cubin = p->cubin;
    for (size_t i = 0; i < cubin->symbol_count; i++) {
        const rk_cubin_symbol *symbol = &cubin->symbols[i];
        if (!symbol->is_function)
            continue;
        RK_TRY(add_call(p, p->of_symbol[i], p->pointer));
        const bool is_private_copy = symbol->name[0] == '$';
        if (!symbol->is_kernel && !is_private_copy)
            RK_TRY(add_call(p, p->pointer, p->of_symbol[i]));
    }
    return RK_OK;
}

static rk_status find_calls(const program *p)
{
    for (size_t i = 0; i < p->cubin->section_count; i++) {
        if (strcmp(p->cubin->sections[i].name, ".nv.callgraph") == 0)
            return read_call_graph(p, &p->cubin->sections[i]);
    }
    return assume_all_calls(p);
}

/* Passes deeds and effects from callees to callers, until nothing changes. */
static void spread(const program *p)
{
    function *changed = NULL;
    for (size_t i = 0; i < p->count; i++) {
        p->functions[i].next_changed = changed;
        changed = &p->functions[i];
        changed->is_changed = true;
    }
    while (changed) {
        function *callee = changed;
        changed = callee->next_changed;
        callee->is_changed = false;
        const unsigned deeds = callee->section.deeds | callee->section.far_deeds;
        for (const call *c = callee->callers; c; c = c->next) {
            function *caller = c->caller;
            const bool gains =
                (deeds & ~caller->section.far_deeds) || (callee->effects & ~caller->effects);
            caller->section.far_deeds |= deeds;
            caller->effects |= callee->effects;
            if (gains && !caller->is_changed) {
                caller->is_changed = true;
                caller->next_changed = changed;
                changed = caller;
            }
        }
    }
}

rk_status rk_cubin_add_kernels(rk_cubin *cubin, rk_machine_code *code)
{
    program p = {.cubin = cubin};
    RK_TRY(find_functions(&p));
    RK_TRY(find_calls(&p));
    spread(&p);
    for (size_t i = 0; i < p.count; i++)
        RK_TRY(rk_code_section_judge_loops(&p.functions[i].section, &p.functions[i].effects));
    spread(&p);
    for (size_t i = 0; i < cubin->symbol_count; i++) {
        const rk_cubin_symbol *symbol = &cubin->symbols[i];
        if (symbol->is_kernel && symbol->section)
            RK_TRY(rk_machine_code_add_kernel(code, symbol->name, p.of_symbol[i]->effects));
    }
    return RK_OK;
}
