/* Writes a module as PTX. Names, order and scopes are kept, so ptxas sees the program it would have
 * seen; comments and layout are not. */
#include "ptx/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct printer {
    char *text;
    size_t size, capacity;
    bool failed;
    const rk_ptx_func *func;
} printer;

static void put_bytes(printer *out, const char *bytes, size_t size)
{
    if (out->failed)
        return;
    if (out->size + size >= out->capacity) {
        size_t capacity = 2 * (out->size + size) + 256;
        char *larger = realloc(out->text, capacity);
        out->failed = !larger;
        if (!larger)
            return;
        out->text = larger;
        out->capacity = capacity;
    }
    memcpy(out->text + out->size, bytes, size);
    out->size += size;
    out->text[out->size] = '\0';
}

static void put(printer *out, const char *text)
{
    put_bytes(out, text, strlen(text));
}

static void put_two(printer *out, const char *first, const char *second)
{
    put(out, first);
    put(out, second);
}

static void put_number(printer *out, const char *before, int64_t value)
{
    char digits[24];
    char *first = digits + sizeof digits;
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        *--first = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (value < 0)
        *--first = '-';
    put(out, before);
    put_bytes(out, first, (size_t)(digits + sizeof digits - first));
}

static void put_hex(printer *out, const char *before, int width, uint64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%0*" PRIX64, width, value);
    put_two(out, before, digits);
}

static void put_offset(printer *out, int64_t offset)
{
    if (offset)
        put_number(out, "+", offset);
}

static void put_reg(printer *out, uint32_t index)
{
    const rk_ptx_reg *reg = &out->func->regs[index];
    if (reg->decl->range)
        put_number(out, reg->decl->name, reg->number);
    else
        put(out, reg->decl->name);
}

static void put_operand(printer *out, const rk_ptx_operand *operand);

static void put_operands(printer *out, const char *open, const rk_ptx_operand *items, size_t count,
                         const char *between, const char *close)
{
    put(out, open);
    for (size_t i = 0; i < count; i++) {
        put(out, i ? between : "");
        put_operand(out, &items[i]);
    }
    put(out, close);
}

static void put_address(printer *out, const rk_ptx_operand *address)
{
    put(out, "[");
    put_operand(out, address->items);
    if (address->offset || address->offset_written)
        put_number(out, "+", address->offset);
    put_operands(out, address->count > 1 ? ", " : "", address->items + 1, address->count - 1U, ", ",
                 "]");
}

static bool is_predicate(const printer *out, const rk_ptx_operand *operand)
{
    return operand->kind != RK_OPERAND_REG ||
           out->func->regs[operand->reg].decl->type == RK_TYPE_PRED;
}

static void put_operand(printer *out, const rk_ptx_operand *operand)
{
    if (operand->negated)
        put(out, is_predicate(out, operand) ? "!" : "-");
    switch ((rk_ptx_operand_kind)operand->kind) {
    case RK_OPERAND_REG:
        put_reg(out, operand->reg);
        put(out, operand->selector ? operand->selector : "");
        break;
    case RK_OPERAND_SREG:
        put_two(out, "%", rk_ptx_sreg_name(operand->sreg));
        break;
    case RK_OPERAND_INT:
        put_number(out, "", (int64_t)operand->bits);
        break;
    case RK_OPERAND_F32:
        put_hex(out, "0f", 8, operand->bits);
        break;
    case RK_OPERAND_F64:
        put_hex(out, "0d", 16, operand->bits);
        break;
    case RK_OPERAND_VAR:
        put(out, operand->var->name);
        break;
    case RK_OPERAND_FUNC:
        put(out, operand->func->name);
        break;
    case RK_OPERAND_LABEL:
        put(out, operand->label->name);
        break;
    case RK_OPERAND_SINK:
        put(out, "_");
        break;
    case RK_OPERAND_NAME:
        put(out, operand->name);
        break;
    case RK_OPERAND_ADDRESS:
        put_address(out, operand);
        return;
    case RK_OPERAND_VECTOR:
        put_operands(out, "{", operand->items, operand->count, ", ", "}");
        break;
    case RK_OPERAND_LIST:
        put_operands(out, "(", operand->items, operand->count, ", ", ")");
        break;
    case RK_OPERAND_PAIR:
        put_operands(out, "", operand->items, operand->count, "|", "");
        break;
    }
    put_offset(out, operand->offset);
}

static void put_reloc(printer *out, const rk_ptx_reloc *reloc)
{
    if (reloc->size == 1) {
        put_hex(out, "0x", 2, (uint64_t)0xFF << reloc->shift);
        put(out, "(");
    }
    put_two(out, reloc->generic ? "generic(" : "",
            reloc->var ? reloc->var->name : reloc->func->name);
    put(out, reloc->generic ? ")" : "");
    put_offset(out, reloc->addend);
    put(out, reloc->size == 1 ? ")" : "");
}

static void put_element(printer *out, const rk_ptx_var *var, uint64_t offset, uint32_t *next_reloc)
{
    if (*next_reloc < var->reloc_count && var->relocs[*next_reloc].offset == offset) {
        put_reloc(out, &var->relocs[(*next_reloc)++]);
        return;
    }
    unsigned size = rk_ptx_type_size(var->type);
    uint64_t bits = 0;
    for (unsigned i = 0; i < size && i < sizeof bits; i++)
        bits |= (uint64_t)var->init[offset + i] << (8 * i);
    if (var->type == RK_TYPE_F32 || var->type == RK_TYPE_F64)
        put_hex(out, size == 4 ? "0f" : "0d", 2 * (int)size, bits);
    else if (rk_ptx_type_is_signed(var->type) && size && size < 8 && bits >> (8 * size - 1))
        put_number(out, "", (int64_t)(bits | UINT64_MAX << (8 * size)));
    else
        put_number(out, "", (int64_t)bits);
}

/* The `size` bytes at `offset`, in the braces of dimension `level` and those within it. */
static void put_value(printer *out, const rk_ptx_var *var, unsigned level, uint64_t offset,
                      uint64_t size, uint32_t *next_reloc)
{
    if (level == var->dim_count + (var->vector > 1 ? 1U : 0U)) {
        put_element(out, var, offset, next_reloc);
        return;
    }
    uint64_t extent = level < var->dim_count ? var->dims[level] : var->vector;
    put(out, "{");
    for (uint64_t i = 0; i < extent && offset + i * (size / extent) < var->init_size; i++) {
        put(out, i ? ", " : "");
        put_value(out, var, level + 1, offset + i * (size / extent), size / extent, next_reloc);
    }
    put(out, "}");
}

static void put_linkage(printer *out, rk_ptx_linkage linkage)
{
    if (linkage != RK_LINK_INTERNAL)
        put_two(out, rk_ptx_linkage_directive(linkage), " ");
}

static void put_var(printer *out, const rk_ptx_var *var)
{
    put_linkage(out, var->linkage);
    put_two(out, ".", rk_ptx_space_name(var->space));
    if (var->attributes)
        put_two(out, " ", var->attributes);
    if (var->align_given)
        put_number(out, " .align ", var->align);
    if (var->vector > 1)
        put_number(out, " .v", var->vector);
    put_two(out, " .", rk_ptx_type_name(var->type));
    if (var->pointer)
        put_two(out, " ", var->pointer);
    put_two(out, " ", var->name);
    if (var->range) {
        put_number(out, "<", var->range);
        put(out, ">");
    }
    for (unsigned i = 0; i < var->dim_count; i++) {
        put(out, "[");
        if (var->dims[i])
            put_number(out, "", (int64_t)var->dims[i]);
        put(out, "]");
    }
    if (var->opaque_init)
        put_two(out, " = ", var->opaque_init);
    if (var->init) {
        uint32_t next_reloc = 0;
        put(out, " = ");
        put_value(out, var, 0, 0, var->size, &next_reloc);
    }
}

static void put_label(printer *out, const rk_ptx_label *label)
{
    put_two(out, label->name, ":");
    if (label->kind == RK_LABEL_PROTOTYPE) {
        put_two(out, " .callprototype ", label->text);
        put(out, ";");
    } else if (label->kind != RK_LABEL_CODE) {
        put_operands(out,
                     label->kind == RK_LABEL_CALL_TARGETS ? " .calltargets " : " .branchtargets ",
                     label->targets, label->target_count, ", ", ";");
    }
}

static void put_insn(printer *out, const rk_ptx_insn *insn)
{
    if (insn->guard != RK_PTX_NO_REG) {
        put(out, insn->guard_negated ? "@!" : "@");
        put_reg(out, insn->guard);
        put(out, " ");
    }
    put(out, insn->form->mnemonic);
    put_operands(out, insn->operand_count ? " " : "", insn->operands, insn->operand_count, ", ",
                 ";");
}

static void put_stmt(printer *out, const rk_ptx_stmt *stmt)
{
    switch (stmt->kind) {
    case RK_STMT_INSN:
        put_insn(out, &stmt->insn);
        break;
    case RK_STMT_LABEL:
        put_label(out, stmt->label);
        break;
    case RK_STMT_VAR:
        put_var(out, stmt->var);
        put(out, ";");
        break;
    case RK_STMT_LOC:
        put_number(out, ".loc ", stmt->loc.file);
        put_number(out, " ", stmt->loc.line);
        put_number(out, " ", stmt->loc.column);
        if (stmt->loc.inlined)
            put_two(out, ", ", stmt->loc.inlined);
        break;
    case RK_STMT_OPEN:
        put(out, "{");
        break;
    case RK_STMT_CLOSE:
        put(out, "}");
        break;
    case RK_STMT_DIRECTIVE:
        put(out, stmt->text);
        break;
    }
}

static void put_parameters(printer *out, rk_ptx_var *const *vars, uint32_t count, const char *lead)
{
    put(out, "(");
    for (uint32_t i = 0; i < count; i++) {
        put_two(out, i ? "," : "", lead);
        put_var(out, vars[i]);
    }
    put(out, ")");
}

static void put_signature(printer *out, const rk_ptx_func *func, bool is_prototype)
{
    put_linkage(out, func->linkage);
    put(out, func->is_kernel ? ".entry " : ".func ");
    if (func->attributes)
        put_two(out, func->attributes, " ");
    if (func->result_count) {
        put_parameters(out, func->results, func->result_count, "");
        put(out, " ");
    }
    put(out, func->name);
    put_parameters(out, func->params, func->param_count, "\n\t");

    /* A kernel's tunings belong to its definition; a function's are part of its type. */
    if (is_prototype && func->is_kernel && func->has_body)
        return;
    for (uint32_t i = 0; i < func->tuning_count; i++) {
        const rk_ptx_tuning *tuning = &func->tunings[i];
        put_two(out, "\n", tuning->name);
        for (uint32_t j = 0; j < tuning->value_count; j++)
            put_number(out, j ? ", " : " ", tuning->values[j]);
    }
}

static void put_func(printer *out, const rk_ptx_func *func)
{
    out->func = func;
    put(out, "\n");
    put_signature(out, func, false);
    put(out, "\n{\n");
    for (const rk_ptx_stmt *stmt = func->first; stmt; stmt = stmt->next) {
        put(out, stmt->kind == RK_STMT_LABEL ? "" : "\t");
        put_stmt(out, stmt);
        put(out, "\n");
    }
    put(out, "}");
}

static void put_item(printer *out, const rk_ptx_item *item)
{
    switch (item->kind) {
    case RK_ITEM_VAR:
        put_var(out, item->var);
        put(out, ";");
        break;
    case RK_ITEM_PROTOTYPE:
        put_signature(out, item->func, true);
        put(out, ";");
        break;
    case RK_ITEM_FUNC:
        put_func(out, item->func);
        break;
    case RK_ITEM_DIRECTIVE:
        put(out, item->text);
        break;
    }
    put(out, "\n");
}

char *rk_ptx_print(const rk_ptx_module *module, size_t *size)
{
    printer out = {0};
    put_number(&out, ".version ", module->version_major);
    put_number(&out, ".", module->version_minor);
    put_two(&out, "\n.target ", module->target);
    put_number(&out, "\n.address_size ", module->address_size);
    put(&out, "\n\n");
    for (uint32_t i = 0; i < module->item_count; i++)
        put_item(&out, &module->items[i]);

    if (out.failed) {
        free(out.text);
        return NULL;
    }
    if (size)
        *size = out.size;
    return out.text;
}

char *rk_ptx_describe(const rk_ptx_func *func, const rk_ptx_stmt *stmt, char *buffer, size_t size)
{
    printer out = {.func = func};
    put_stmt(&out, stmt);
    snprintf(buffer, size, "%s", out.text ? out.text : "");
    free(out.text);
    return buffer;
}
