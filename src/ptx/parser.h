/* What the parts of the parser share.
 *
 * It descends over characters, with no token stream: `at` always rests on the start of the next
 * token. All memory is in two arenas, so an error simply jumps back to rk_ptx_parse(). */
#ifndef RK_PTX_PARSER_H
#define RK_PTX_PARSER_H

#include "ptx/store.h"

#include <setjmp.h>

typedef struct rk_word {
    const char *text;
    size_t size;
} rk_word;

/* What a name means in a scope of a function. One of var and label is set. */
typedef struct rk_binding {
    rk_word name;
    rk_ptx_var *var;
    rk_ptx_label *label;
    uint32_t depth;
    struct rk_binding *shadowed; /* the same name, further out */
    struct rk_binding *earlier;  /* the binding made before this one */
} rk_binding;

/* A use of a name that may turn out to be a label further down. */
typedef struct rk_pending {
    rk_ptx_operand *operand;
    bool may_stay; /* undeclared, because the instruction is unknown too */
} rk_pending;

typedef struct rk_parser {
    const char *text, *at; /* NUL-terminated */
    const char *token_end; /* of the last token taken */
    uint32_t line, nesting;
    rk_ptx_module *module;
    rk_arena scratch;
    rk_table var_items; /* module variable's index -> its item's */

    rk_ptx_func *func;
    const rk_ptx_loc *loc;
    uint32_t depth;
    rk_names names, ranges;  /* innermost bindings of "x", and of "%r" for %r<N> */
    bool has_numbered_range; /* such as %r1<4>, which makes %r12 ambiguous */
    rk_binding *latest;
    rk_table range_regs; /* (variable's index, number) -> register + 1 */
    rk_pending *pending;
    size_t pending_count, pending_reach; /* reach: the highest count so far */
    rk_ptx_operand *stack;               /* operands of unfinished lists */
    size_t stack_count, stack_reach;
    bool in_unknown_insn;

    rk_ptx_error *error;
    jmp_buf escape;
} rk_parser;

/* lex.c */
_Noreturn void rk_parse_fail(rk_parser *p, const char *where, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
_Noreturn void rk_parse_expected(rk_parser *p, const char *what);
/* Fails if `memory` is NULL, else returns it. */
void *rk_parse_need(rk_parser *p, void *memory);
void *rk_parse_alloc(rk_parser *p, size_t size);
const char *rk_parse_keep(rk_parser *p, rk_word word);
/* A copy of the text from `start` to the end of the last token. */
const char *rk_parse_keep_since(rk_parser *p, const char *start);
/* Count one level of brackets or operators against RK_PTX_MAX_DEPTH. */
void rk_parse_enter(rk_parser *p);
void rk_parse_leave(rk_parser *p);

/* Take `size` characters as a token, and the blanks and comments after them. */
void rk_lex_take(rk_parser *p, size_t size);
bool rk_lex_accept(rk_parser *p, char c);
void rk_lex_expect(rk_parser *p, char c);
/* The identifier or .directive at `at`, not yet taken; of size 0 if there is none. */
rk_word rk_lex_peek_name(const char *at);
rk_word rk_lex_peek_directive(const char *at);
rk_word rk_lex_name(rk_parser *p, const char *what);
bool rk_lex_accept_word(rk_parser *p, const char *word);
void rk_lex_string(rk_parser *p);
/* Take everything up to the bracket that closes the one at hand. */
void rk_lex_skip_brackets(rk_parser *p, char open, char close);
bool rk_word_is(rk_word word, const char *text);

/* For "%.*s": names in messages are cut short. */
#define RK_SHOWN(word) (int)((word).size < 120 ? (word).size : 120), (word).text

/* Append to an array in the module's arena. */
#define RK_PARSE_PUSH(p, array, count, item)                                                    \
    do {                                                                                        \
        (array) = rk_parse_need((p), rk_arena_grow(&(p)->module->store->arena, (void *)(array), \
                                                   (count), sizeof *(array)));                  \
        (array)[(count)++] = (item);                                                            \
    } while (0)

/* parse_constant.c: an INT, F32 or F64 operand. */
rk_ptx_operand rk_parse_constant(rk_parser *p);
int64_t rk_parse_integer(rk_parser *p);
/* A plain number with no operators after it. */
uint64_t rk_parse_count(rk_parser *p, const char *what, uint64_t most);
/* An optional "+ N" or "- N". */
int64_t rk_parse_offset(rk_parser *p);

/* parse_var.c */
bool rk_parse_at_space(const rk_parser *p);
/* What precedes the names of a declaration. */
rk_ptx_var rk_parse_specifiers(rk_parser *p);
/* One name and its dimensions; `name` receives it as it stands in the text. */
rk_ptx_var *rk_parse_declarator(rk_parser *p, const rk_ptx_var *specifiers, rk_word *name);
void rk_parse_initializer(rk_parser *p, rk_ptx_var *var);

/* scope.c */
void rk_scope_open(rk_parser *p);
/* `first_pending` is p->pending_count as it was when the scope opened. */
void rk_scope_close(rk_parser *p, size_t first_pending);
void rk_scope_declare_var(rk_parser *p, rk_ptx_var *var, const char *where);
void rk_scope_declare_label(rk_parser *p, rk_ptx_label *label, const char *where);
/* A REG, VAR or FUNC; else a NAME that points into the text, for rk_scope_defer(). */
rk_ptx_operand rk_scope_resolve(rk_parser *p, rk_word name);
void rk_scope_defer(rk_parser *p, rk_ptx_operand *operand);

/* parse_body.c */
void rk_parse_body(rk_parser *p, rk_ptx_func *func);
const char *rk_parse_pragma(rk_parser *p);
const char *rk_parse_file(rk_parser *p);

#endif
