/* Declarations of variables, registers and parameters, and their initialisers. */
#include "ptx/parser.h"

#include <string.h>

static rk_ptx_space peek_space(const rk_parser *p)
{
    rk_word word = rk_lex_peek_directive(p->at);
    return word.size ? rk_ptx_space_named(word.text + 1, word.size - 1) : RK_SPACE_GENERIC;
}

bool rk_parse_at_space(const rk_parser *p)
{
    return peek_space(p) != RK_SPACE_GENERIC;
}

static uint32_t parse_alignment(rk_parser *p)
{
    const char *start = p->at;
    uint32_t align = (uint32_t)rk_parse_count(p, "an alignment", (uint64_t)1 << 31);
    if (!align || (align & (align - 1)))
        rk_parse_fail(p, start, "alignment %u is not a power of two", align);
    return align;
}

/* pointer: .ptr [space] [.align N], with .ptr already taken */
static const char *parse_pointer(rk_parser *p, const char *start)
{
    if (rk_parse_at_space(p))
        rk_lex_take(p, rk_lex_peek_directive(p->at).size);
    if (rk_lex_accept_word(p, ".align"))
        parse_alignment(p);
    return rk_parse_keep_since(p, start);
}

/* specifiers: {space | .align N | .attribute(...) | .vN | type | pointer} */
rk_ptx_var rk_parse_specifiers(rk_parser *p)
{
    rk_ptx_var var = {.vector = 1, .reg = RK_PTX_NO_REG, .func = p->func};
    for (rk_word word; (word = rk_lex_peek_directive(p->at)).size;) {
        rk_ptx_space space = peek_space(p);
        rk_ptx_type type = rk_ptx_type_named(word.text + 1, word.size - 1);
        rk_lex_take(p, word.size);
        if (space && !var.space) {
            var.space = space;
        } else if (type && !var.type) {
            var.type = type;
        } else if (rk_word_is(word, ".align")) {
            var.align = parse_alignment(p);
            var.align_given = true;
        } else if (word.size == 3 && word.text[1] == 'v' && strchr("248", word.text[2])) {
            var.vector = (uint8_t)(word.text[2] - '0');
        } else if (rk_word_is(word, ".attribute")) {
            rk_lex_skip_brackets(p, '(', ')');
            var.attributes = rk_parse_keep_since(p, word.text);
            var.managed = strstr(var.attributes, ".managed") != NULL;
        } else if (rk_word_is(word, ".ptr")) {
            var.pointer = parse_pointer(p, word.text);
        } else {
            rk_parse_fail(p, word.text, "'%.*s' cannot stand here in a declaration",
                          RK_SHOWN(word));
        }
    }
    if (!var.space || !var.type)
        rk_parse_expected(p, var.space ? "a type" : "a state space");
    var.size = (uint64_t)rk_ptx_type_size(var.type) * var.vector;
    if (!var.align_given)
        var.align = (uint32_t)var.size;
    return var;
}

/* dimensions: {"[" [integer] "]"} */
static void parse_dimensions(rk_parser *p, rk_ptx_var *var)
{
    uint64_t dims[RK_PTX_MAX_DIMS] = {0};
    for (const char *start = p->at; rk_lex_accept(p, '['); start = p->at) {
        if (var->dim_count == RK_PTX_MAX_DIMS)
            rk_parse_fail(p, start, "more than %d dimensions", RK_PTX_MAX_DIMS);
        uint64_t dim = *p->at == ']' ? 0 : (uint64_t)rk_parse_integer(p);
        rk_lex_expect(p, ']');
        if (!dim && var->dim_count)
            rk_parse_fail(p, start, "only the first dimension may be left open");
        if (dim && var->size > RK_PTX_MAX_VAR_SIZE / dim)
            rk_parse_fail(p, start, "this array is larger than 2^40 bytes");
        var->size *= dim ? dim : 1;
        dims[var->dim_count++] = dim;
    }
    if (var->dim_count) {
        var->size = dims[0] ? var->size : 0;
        var->dims = rk_parse_need(
            p, rk_arena_copy(&p->module->store->arena, dims, var->dim_count, sizeof *dims));
    }
}

/* declarator: name ("<" count ">" | dimensions) */
rk_ptx_var *rk_parse_declarator(rk_parser *p, const rk_ptx_var *specifiers, rk_word *name)
{
    rk_ptx_var *var = rk_parse_alloc(p, sizeof *var);
    *var = *specifiers;
    *name = rk_lex_name(p, "a name");
    var->name = rk_parse_keep(p, *name);
    if (var->space != RK_SPACE_REG) {
        parse_dimensions(p, var);
    } else if (rk_lex_accept(p, '<')) {
        var->range = (uint32_t)rk_parse_count(p, "a number of registers", INT32_MAX);
        rk_lex_expect(p, '>');
        /* %r<0> declares nothing, but a range of 0 would mean a register called %r. */
        var->range += !var->range;
    }
    return var;
}

/* An initialiser being read. Its levels of braces are the dimensions, then the vector.
 * Values follow each other without gaps: ptxas does not pad a short row, whatever the manual says.
 */
typedef struct filling {
    rk_ptx_var *var;
    unsigned levels;
    uint64_t extents[RK_PTX_MAX_DIMS + 1], strides[RK_PTX_MAX_DIMS + 1];
    uint8_t *bytes;
    uint64_t capacity;
} filling;

static void store_element(rk_parser *p, filling *fill, uint64_t bits)
{
    rk_ptx_var *var = fill->var;
    unsigned size = rk_ptx_type_size(var->type);
    uint64_t offset = var->init_size;
    uint64_t end = offset + size;
    if (!fill->bytes || end > fill->capacity) {
        fill->capacity = end * 2;
        uint8_t *larger = rk_parse_need(p, rk_arena_alloc(&p->scratch, fill->capacity, 1));
        if (fill->bytes)
            memcpy(larger, fill->bytes, var->init_size);
        fill->bytes = larger;
    }
    for (unsigned i = 0; i < size && i < sizeof bits; i++)
        fill->bytes[offset + i] = (uint8_t)(bits >> (8 * i));
    var->init_size = end;
}

static uint64_t bits_as_type(rk_ptx_operand value, rk_ptx_type type)
{
    rk_ptx_operand_kind wanted = type == RK_TYPE_F32 ? RK_OPERAND_F32 : RK_OPERAND_F64;
    if ((type != RK_TYPE_F32 && type != RK_TYPE_F64) || value.kind == wanted)
        return value.bits;

    union {
        uint32_t bits;
        float number;
    } narrow = {(uint32_t)value.bits};
    union {
        uint64_t bits;
        double number;
    } wide = {value.bits};
    if (value.kind == RK_OPERAND_INT)
        wide.number = (double)(int64_t)value.bits;
    else if (value.kind == RK_OPERAND_F32)
        wide.number = narrow.number;
    narrow.number = (float)wide.number;
    return type == RK_TYPE_F32 ? narrow.bits : wide.bits;
}

static bool at_address(const rk_parser *p)
{
    rk_word name = rk_lex_peek_name(p->at);
    return name.size && !rk_word_is(name, "WARP_SZ");
}

/* address: (name | generic "(" name ")") [offset] */
static void parse_address(rk_parser *p, rk_ptx_var *var, uint64_t offset, unsigned shift)
{
    rk_ptx_reloc reloc = {
        .offset = offset, .size = (uint8_t)rk_ptx_type_size(var->type), .shift = (uint8_t)shift};
    rk_word name = rk_lex_name(p, "a name");
    reloc.generic = rk_word_is(name, "generic") && rk_lex_accept(p, '(');
    if (reloc.generic) {
        name = rk_lex_name(p, "a name");
        rk_lex_expect(p, ')');
    }
    rk_ptx_operand target = rk_scope_resolve(p, name);
    if (target.kind == RK_OPERAND_VAR)
        reloc.var = target.var;
    else if (target.kind == RK_OPERAND_FUNC)
        reloc.func = target.func;
    else
        rk_parse_fail(p, name.text, "'%.*s' is no variable or function", RK_SHOWN(name));
    reloc.addend = rk_parse_offset(p);
    RK_PARSE_PUSH(p, var->relocs, var->reloc_count, reloc);
}

/* element: constant | address | mask "(" (address | integer) ")", where a mask picks one byte */
static uint64_t parse_element(rk_parser *p, rk_ptx_var *var, uint64_t offset)
{
    if (at_address(p)) {
        parse_address(p, var, offset, 0);
        return 0;
    }
    const char *start = p->at;
    rk_ptx_operand value = rk_parse_constant(p);
    if (!rk_lex_accept(p, '('))
        return bits_as_type(value, var->type);

    unsigned shift = value.bits ? (unsigned)__builtin_ctzll(value.bits) : 0;
    if (value.bits >> shift != 0xFF || shift % 8 || rk_ptx_type_size(var->type) != 1)
        rk_parse_fail(p, start, "a mask must pick one whole byte, for an array of bytes");
    uint64_t bits = 0;
    if (at_address(p))
        parse_address(p, var, offset, shift);
    else
        bits = (uint64_t)rk_parse_integer(p) >> shift;
    rk_lex_expect(p, ')');
    return bits;
}

/* value: element | "{" [value {"," value}] "}". Returns how many values the braces hold. */
static uint64_t parse_value(rk_parser *p, filling *fill, unsigned level)
{
    if (level == fill->levels) {
        store_element(p, fill, parse_element(p, fill->var, fill->var->init_size));
        return 1;
    }
    uint64_t count = 0;
    rk_lex_expect(p, '{');
    for (bool more = *p->at != '}'; more; more = rk_lex_accept(p, ','), count++) {
        if (count == fill->extents[level])
            rk_parse_fail(p, p->at, "more values than '%.100s' has room for", fill->var->name);
        parse_value(p, fill, level + 1);
    }
    rk_lex_expect(p, '}');
    return count;
}

/* initializer: ["=" value] */
void rk_parse_initializer(rk_parser *p, rk_ptx_var *var)
{
    if (*p->at != '=')
        return;
    if (var->space != RK_SPACE_GLOBAL && var->space != RK_SPACE_CONST)
        rk_parse_fail(p, p->at, "a .%s variable cannot be initialised",
                      rk_ptx_space_name(var->space));
    rk_lex_take(p, 1);
    if (var->type >= RK_TYPE_TEXREF) {
        const char *start = p->at;
        rk_lex_skip_brackets(p, '{', '}');
        var->opaque_init = rk_parse_keep_since(p, start);
        return;
    }

    filling fill = {.var = var, .levels = var->dim_count + (var->vector > 1U)};
    uint64_t stride = rk_ptx_type_size(var->type);
    for (unsigned level = fill.levels; level--;) {
        uint64_t extent = level < var->dim_count ? var->dims[level] : var->vector;
        fill.extents[level] = extent ? extent : RK_PTX_MAX_VAR_SIZE / stride;
        fill.strides[level] = stride;
        stride *= fill.extents[level];
    }
    uint64_t count = parse_value(p, &fill, 0);

    rk_arena *arena = &p->module->store->arena;
    var->init = rk_parse_need(p, rk_arena_copy(arena, fill.bytes, var->init_size, 1));
    if (!var->size) {
        fill.extents[0] = count;
        var->dims =
            rk_parse_need(p, rk_arena_copy(arena, fill.extents, var->dim_count, sizeof *var->dims));
        var->size = count * fill.strides[0];
    }
}
