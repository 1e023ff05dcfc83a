/* A function's body: statements, instructions and operands. */
#include "ptx/edit.h"
#include "ptx/parser.h"

#include <string.h>

enum {
    LONGEST_MNEMONIC = 256
};

static rk_ptx_operand parse_operand(rk_parser *p, bool in_call);

static rk_ptx_stmt *add_stmt(rk_parser *p, rk_ptx_stmt_kind kind)
{
    rk_ptx_stmt *stmt = rk_parse_alloc(p, sizeof *stmt);
    stmt->kind = kind;
    stmt->line = p->line;
    rk_ptx_link(p->func, NULL, stmt);
    return stmt;
}

static void push_operand(rk_parser *p, rk_ptx_operand operand)
{
    if (p->stack_count == p->stack_reach)
        p->stack = rk_parse_need(
            p, rk_arena_grow(&p->scratch, p->stack, p->stack_reach++, sizeof *p->stack));
    p->stack[p->stack_count++] = operand;
}

/* Move the operands pushed since `base` to their place in the module. */
static rk_ptx_operand *pop_operands(rk_parser *p, size_t base)
{
    size_t count = p->stack_count - base;
    if (!count)
        return NULL;
    rk_ptx_operand *items = rk_parse_need(
        p, rk_arena_copy(&p->module->store->arena, p->stack + base, count, sizeof *items));
    for (size_t i = 0; i < count; i++)
        if (items[i].kind == RK_OPERAND_NAME)
            rk_scope_defer(p, &items[i]);
    p->stack_count = base;
    return items;
}

static rk_ptx_operand pop_group(rk_parser *p, size_t base, rk_ptx_operand_kind kind)
{
    if (p->stack_count - base > RK_PTX_MAX_OPERANDS)
        rk_parse_fail(p, p->at, "more than %d operands", RK_PTX_MAX_OPERANDS);
    rk_ptx_operand group = {.kind = (uint8_t)kind, .count = (uint16_t)(p->stack_count - base)};
    group.items = pop_operands(p, base);
    return group;
}

/* operands: [operand {"," operand}] close */
static void push_operands(rk_parser *p, char close, bool in_call)
{
    for (bool more = *p->at != close; more; more = rk_lex_accept(p, ','))
        push_operand(p, parse_operand(p, in_call));
    rk_lex_expect(p, close);
}

/* named: "_" | name ["." selector] */
static rk_ptx_operand parse_named(rk_parser *p)
{
    rk_word name = rk_lex_peek_name(p->at);
    if (!name.size)
        rk_parse_expected(p, "a name");
    rk_word selector = rk_lex_peek_directive(name.text + name.size);
    rk_ptx_operand operand = {.kind = RK_OPERAND_SINK};
    if (name.size > 1 || *name.text != '_')
        operand = rk_scope_resolve(p, name);

    if (operand.kind == RK_OPERAND_NAME && *name.text == '%') {
        rk_ptx_sreg sreg = rk_ptx_sreg_named(name.text + 1, name.size + selector.size - 1);
        if (sreg != RK_SREG_COUNT)
            operand = (rk_ptx_operand){.kind = RK_OPERAND_SREG, .sreg = sreg};
    } else if (selector.size) {
        if (operand.kind != RK_OPERAND_REG)
            rk_parse_fail(p, name.text, "'%.*s' is not a register", RK_SHOWN(name));
        operand.selector = rk_parse_keep(p, selector);
    }
    rk_lex_take(p, name.size + selector.size);
    return operand;
}

static bool at_name(const char *at)
{
    rk_word name = rk_lex_peek_name(at);
    return name.size && (*at != 'W' || !rk_word_is(name, "WARP_SZ"));
}

/* address: "[" (named [offset] | integer) {"," operand} "]" */
static rk_ptx_operand parse_address(rk_parser *p)
{
    size_t base = p->stack_count;
    if (at_name(p->at))
        push_operand(p, parse_named(p));
    else
        push_operand(
            p, (rk_ptx_operand){.kind = RK_OPERAND_INT, .bits = (uint64_t)rk_parse_integer(p)});
    bool offset_written = *p->at == '+' || *p->at == '-';
    int64_t offset = rk_parse_offset(p);
    while (rk_lex_accept(p, ','))
        push_operand(p, parse_operand(p, false));
    rk_lex_expect(p, ']');

    rk_ptx_operand address = pop_group(p, base, RK_OPERAND_ADDRESS);
    address.offset = offset;
    address.offset_written = offset_written;
    return address;
}

static rk_ptx_operand parse_bracketed(rk_parser *p)
{
    char open = *p->at;
    size_t base = p->stack_count;
    rk_ptx_operand group;
    rk_parse_enter(p);
    rk_lex_take(p, 1);
    if (open == '[') {
        group = parse_address(p);
    } else {
        push_operands(p, open == '{' ? '}' : ')', false);
        group = pop_group(p, base, open == '{' ? RK_OPERAND_VECTOR : RK_OPERAND_LIST);
    }
    rk_parse_leave(p);
    return group;
}

/* operand: (address | "{" operands | "(" operands | ["!" | "-"] named [offset]) ["|" named]
 *        | constant */
static rk_ptx_operand parse_operand(rk_parser *p, bool in_call)
{
    char first = *p->at;
    bool negated = (first == '!' || first == '-') && at_name(p->at + 1 + strspn(p->at + 1, " \t"));
    rk_ptx_operand operand;
    if (negated || at_name(p->at)) {
        if (negated)
            rk_lex_take(p, 1);
        operand = parse_named(p);
        operand.negated = negated;
        operand.offset = rk_parse_offset(p);
    } else if (first == '[' || first == '{' || (first == '(' && in_call)) {
        operand = parse_bracketed(p);
    } else if (first && strchr("0123456789.+-!~(W", first)) {
        return rk_parse_constant(p);
    } else {
        rk_parse_expected(p, "an operand");
    }
    if (!rk_lex_accept(p, '|'))
        return operand;

    size_t base = p->stack_count;
    push_operand(p, operand);
    push_operand(p, parse_named(p));
    return pop_group(p, base, RK_OPERAND_PAIR);
}

/* The size of the modifiers that follow without a blank, as in ".shared::cta.v2.f32". */
static size_t modifiers_size(const char *at)
{
    const char *end = at;
    for (size_t size = 1; size; end += size) {
        size = rk_lex_peek_directive(end).size;
        if (end > at && end[0] == ':' && end[1] == ':')
            size = 2 + strspn(end + 2,
                              "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    }
    return (size_t)(end - at);
}

/* mnemonic: name {"." modifier}; handwritten PTX puts blanks before some of the dots */
static const rk_ptx_form *parse_mnemonic(rk_parser *p)
{
    const char *start = p->at;
    char text[LONGEST_MNEMONIC];
    size_t used = 0;
    size_t size = rk_lex_peek_name(start).size;
    if (!size || *start == '%')
        rk_parse_expected(p, "an instruction");
    size += modifiers_size(start + size);
    while (size) {
        if (used + size > sizeof text)
            rk_parse_fail(p, start, "a mnemonic may have at most %d characters", LONGEST_MNEMONIC);
        memcpy(text + used, p->at, size);
        used += size;
        rk_lex_take(p, size);
        size = modifiers_size(p->at);
    }
    return rk_parse_need(p, (void *)rk_ptx_intern_form(p->module, text, used));
}

/* instruction: ["@" ["!"] predicate] mnemonic operands ";" */
static void parse_insn(rk_parser *p)
{
    rk_ptx_insn *insn = &add_stmt(p, RK_STMT_INSN)->insn;
    insn->loc = p->loc;
    insn->guard = RK_PTX_NO_REG;
    if (rk_lex_accept(p, '@')) {
        insn->guard_negated = rk_lex_accept(p, '!');
        rk_word name = rk_lex_name(p, "a predicate");
        rk_ptx_operand guard = rk_scope_resolve(p, name);
        if (guard.kind != RK_OPERAND_REG)
            rk_parse_fail(p, name.text, "'%.*s' is not a declared register", RK_SHOWN(name));
        insn->guard = guard.reg;
    }
    insn->form = parse_mnemonic(p);
    p->in_unknown_insn = insn->form->op == RK_OP_UNKNOWN;
    push_operands(p, ';', insn->form->op == RK_OP_CALL || p->in_unknown_insn);
    rk_ptx_operand all = pop_group(p, 0, RK_OPERAND_LIST);
    p->in_unknown_insn = false;
    insn->operands = all.items;
    insn->operand_count = all.count;
}

/* targets: name {"," name} ";" */
static void parse_targets(rk_parser *p, rk_ptx_label *label, rk_ptx_label_kind kind)
{
    label->kind = kind;
    do
        push_operand(p, parse_named(p));
    while (rk_lex_accept(p, ','));
    rk_lex_expect(p, ';');
    label->target_count = (uint32_t)p->stack_count;
    label->targets = pop_operands(p, 0);
}

/* prototype: ["(" results ")"] "_" ["(" parameters ")"] {directive [number]} ";" */
static void parse_prototype(rk_parser *p, rk_ptx_label *label)
{
    const char *start = p->at;
    if (*p->at == '(')
        rk_lex_skip_brackets(p, '(', ')');
    rk_lex_name(p, "'_'");
    if (*p->at == '(')
        rk_lex_skip_brackets(p, '(', ')');
    for (rk_word word; (word = rk_lex_peek_directive(p->at)).size;) {
        rk_lex_take(p, word.size);
        if (*p->at >= '0' && *p->at <= '9')
            rk_parse_count(p, "a number", UINT32_MAX);
    }
    label->kind = RK_LABEL_PROTOTYPE;
    label->text = rk_parse_keep_since(p, start);
    rk_lex_expect(p, ';');
}

/* label: name ":" [.branchtargets targets | .calltargets targets | .callprototype prototype] */
static void parse_label(rk_parser *p)
{
    rk_ptx_label *label = rk_parse_alloc(p, sizeof *label);
    label->stmt = add_stmt(p, RK_STMT_LABEL);
    label->stmt->label = label;
    rk_word name = rk_lex_name(p, "a label");
    label->name = rk_parse_keep(p, name);
    label->index = p->func->label_count;
    RK_PARSE_PUSH(p, p->func->labels, p->func->label_count, label);
    rk_scope_declare_label(p, label, name.text);
    rk_lex_expect(p, ':');

    if (rk_lex_accept_word(p, ".branchtargets"))
        parse_targets(p, label, RK_LABEL_BRANCH_TARGETS);
    else if (rk_lex_accept_word(p, ".calltargets"))
        parse_targets(p, label, RK_LABEL_CALL_TARGETS);
    else if (rk_lex_accept_word(p, ".callprototype"))
        parse_prototype(p, label);
}

static bool at_label(const rk_parser *p)
{
    const char *after = p->at + rk_lex_peek_name(p->at).size;
    if (after == p->at)
        return false;
    while (*after == ' ' || *after == '\t' || *after == '\r' || *after == '\n')
        after++;
    return *after == ':';
}

/* position: file line column */
static rk_ptx_loc parse_position(rk_parser *p)
{
    rk_ptx_loc loc = {0};
    loc.file = (uint32_t)rk_parse_count(p, "a file number", UINT32_MAX);
    loc.line = (uint32_t)rk_parse_count(p, "a line number", UINT32_MAX);
    loc.column = (uint32_t)rk_parse_count(p, "a column number", UINT32_MAX);
    return loc;
}

/* loc: .loc position ["," function_name label [offset] "," inlined_at position] */
static void parse_loc(rk_parser *p)
{
    rk_ptx_loc *loc = &add_stmt(p, RK_STMT_LOC)->loc;
    *loc = parse_position(p);
    p->loc = loc;
    if (!rk_lex_accept(p, ','))
        return;

    const char *start = p->at;
    if (!rk_lex_accept_word(p, "function_name"))
        rk_parse_expected(p, "function_name");
    if (!rk_lex_accept_word(p, ".debug_str"))
        rk_lex_name(p, "a label");
    rk_parse_offset(p);
    rk_lex_expect(p, ',');
    if (!rk_lex_accept_word(p, "inlined_at"))
        rk_parse_expected(p, "inlined_at");
    parse_position(p);
    loc->inlined = rk_parse_keep_since(p, start);
}

/* pragma: .pragma string {"," string} ";". NULL if none stands here. */
const char *rk_parse_pragma(rk_parser *p)
{
    const char *start = p->at;
    if (!rk_lex_accept_word(p, ".pragma"))
        return NULL;
    do
        rk_lex_string(p);
    while (rk_lex_accept(p, ','));
    rk_lex_expect(p, ';');
    return rk_parse_keep_since(p, start);
}

/* file: .file number string {"," number}. NULL if none stands here. */
const char *rk_parse_file(rk_parser *p)
{
    const char *start = p->at;
    if (!rk_lex_accept_word(p, ".file"))
        return NULL;
    rk_parse_count(p, "a file number", UINT32_MAX);
    do
        rk_lex_string(p);
    while (*p->at == '"');
    while (rk_lex_accept(p, ','))
        rk_parse_count(p, "a number", UINT64_MAX);
    return rk_parse_keep_since(p, start);
}

/* declaration: specifiers declarator initializer {"," declarator initializer} ";" */
static void parse_declaration(rk_parser *p)
{
    rk_ptx_var specifiers = rk_parse_specifiers(p);
    specifiers.role = RK_VAR_BODY;
    do {
        rk_word name;
        rk_ptx_stmt *stmt = add_stmt(p, RK_STMT_VAR);
        rk_ptx_var *var = stmt->var = rk_parse_declarator(p, &specifiers, &name);
        var->index = p->func->var_count;
        RK_PARSE_PUSH(p, p->func->vars, p->func->var_count, var);
        rk_scope_declare_var(p, var, name.text);
        rk_parse_initializer(p, var);
    } while (rk_lex_accept(p, ','));
    rk_lex_expect(p, ';');
}

static void parse_directive(rk_parser *p)
{
    if (rk_lex_accept_word(p, ".loc")) {
        parse_loc(p);
        return;
    }
    const char *text = rk_parse_pragma(p);
    text = text ? text : rk_parse_file(p);
    if (text)
        add_stmt(p, RK_STMT_DIRECTIVE)->text = text;
    else
        parse_declaration(p);
}

/* statements: {directive | label | instruction | "{" statements} "}", in a scope that is open */
static void parse_statements(rk_parser *p)
{
    size_t first_pending = p->pending_count;
    while (!rk_lex_accept(p, '}')) {
        if (!*p->at) {
            rk_parse_expected(p, "'}'");
        } else if (*p->at == '.') {
            parse_directive(p);
        } else if (rk_lex_accept(p, '{')) {
            add_stmt(p, RK_STMT_OPEN);
            rk_scope_open(p);
            parse_statements(p);
            add_stmt(p, RK_STMT_CLOSE);
        } else if (at_label(p)) {
            parse_label(p);
        } else if (!rk_lex_accept(p, ';')) {
            parse_insn(p);
        }
    }
    rk_scope_close(p, first_pending);
}

/* body: "{" statements */
void rk_parse_body(rk_parser *p, rk_ptx_func *func)
{
    p->func = func;
    p->loc = NULL;
    p->range_regs = (rk_table){0};
    p->names = p->ranges = (rk_names){0};
    rk_scope_open(p);
    for (uint32_t i = 0; i < func->result_count; i++)
        rk_scope_declare_var(p, func->results[i], p->at);
    for (uint32_t i = 0; i < func->param_count; i++)
        rk_scope_declare_var(p, func->params[i], p->at);
    rk_lex_expect(p, '{');
    parse_statements(p);
    p->func = NULL;
}
