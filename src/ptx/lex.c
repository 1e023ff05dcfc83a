/* The parser's lowest layer: blanks, comments, words, and errors with their position. */
#include "ptx/parser.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void rk_parse_fail(rk_parser *p, const char *where, const char *format, ...)
{
    rk_ptx_error *error = p->error;
    const char *line_start = p->text;
    error->line = 1;
    for (const char *c = p->text; c < where; c++) {
        if (*c == '\n') {
            error->line++;
            line_start = c + 1;
        }
    }
    error->column = (uint32_t)(where - line_start) + 1;

    int used = snprintf(error->message, sizeof error->message, "line %u, column %u: ", error->line,
                        error->column);
    va_list args;
    va_start(args, format);
    vsnprintf(error->message + used, sizeof error->message - (size_t)used, format, args);
    va_end(args);
    longjmp(p->escape, 1);
}

void rk_parse_expected(rk_parser *p, const char *what)
{
    unsigned char c = (unsigned char)*p->at;
    rk_word found = c == '.' ? rk_lex_peek_directive(p->at) : rk_lex_peek_name(p->at);
    if (!c)
        rk_parse_fail(p, p->at, "expected %s, but the text ends", what);
    if (c < ' ' || c > '~')
        rk_parse_fail(p, p->at, "expected %s, found byte 0x%02X", what, c);
    found.size = found.size ? found.size : 1;
    rk_parse_fail(p, p->at, "expected %s, found '%.*s'", what, RK_SHOWN(found));
}

void *rk_parse_need(rk_parser *p, void *memory)
{
    if (!memory)
        rk_parse_fail(p, p->at, "out of memory");
    return memory;
}

void *rk_parse_alloc(rk_parser *p, size_t size)
{
    return rk_parse_need(p, rk_arena_alloc(&p->module->store->arena, 1, size));
}

const char *rk_parse_keep(rk_parser *p, rk_word word)
{
    return rk_parse_need(p, rk_arena_string(&p->module->store->arena, word.text, word.size));
}

const char *rk_parse_keep_since(rk_parser *p, const char *start)
{
    return rk_parse_keep(p, (rk_word){start, (size_t)(p->token_end - start)});
}

void rk_parse_enter(rk_parser *p)
{
    if (++p->nesting > RK_PTX_MAX_DEPTH)
        rk_parse_fail(p, p->at, "nested more than %d deep", RK_PTX_MAX_DEPTH);
}

void rk_parse_leave(rk_parser *p)
{
    p->nesting--;
}

static const char *skip_block_comment(rk_parser *p, const char *start)
{
    const char *c = start + 2;
    for (; c[0] != '*' || c[1] != '/'; c++) {
        if (!*c)
            rk_parse_fail(p, start, "this comment never ends");
        p->line += *c == '\n';
    }
    return c + 2;
}

void rk_lex_take(rk_parser *p, size_t size)
{
    const char *c = p->token_end = p->at + size;
    for (;;) {
        if (*c == ' ' || (*c >= '\t' && *c <= '\r'))
            p->line += *c++ == '\n';
        else if (c[0] == '/' && c[1] == '/')
            c += strcspn(c, "\n");
        else if (c[0] == '/' && c[1] == '*')
            c = skip_block_comment(p, c);
        else
            break;
    }
    p->at = c;
}

bool rk_lex_accept(rk_parser *p, char c)
{
    if (*p->at != c)
        return false;
    rk_lex_take(p, 1);
    return true;
}

void rk_lex_expect(rk_parser *p, char c)
{
    if (!rk_lex_accept(p, c))
        rk_parse_expected(p, (char[]){'\'', c, '\'', '\0'});
}

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

static rk_word rest_of_word(const char *at)
{
    size_t size = 1;
    while (is_letter(at[size]) || (at[size] >= '0' && at[size] <= '9'))
        size++;
    return (rk_word){at, size};
}

rk_word rk_lex_peek_name(const char *at)
{
    return is_letter(*at) || *at == '%' ? rest_of_word(at) : (rk_word){at, 0};
}

rk_word rk_lex_peek_directive(const char *at)
{
    rk_word word = *at == '.' ? rest_of_word(at) : (rk_word){at, 0};
    return word.size > 1 ? word : (rk_word){at, 0};
}

rk_word rk_lex_name(rk_parser *p, const char *what)
{
    rk_word name = rk_lex_peek_name(p->at);
    if (!name.size)
        rk_parse_expected(p, what);
    rk_lex_take(p, name.size);
    return name;
}

bool rk_word_is(rk_word word, const char *text)
{
    return strlen(text) == word.size && memcmp(word.text, text, word.size) == 0;
}

bool rk_lex_accept_word(rk_parser *p, const char *word)
{
    if (*p->at != *word || !rk_word_is(rest_of_word(p->at), word))
        return false;
    rk_lex_take(p, strlen(word));
    return true;
}

void rk_lex_string(rk_parser *p)
{
    if (*p->at != '"')
        rk_parse_expected(p, "a string");
    size_t size = 1;
    for (; p->at[size] != '"'; size++) {
        size += p->at[size] == '\\';
        if (!p->at[size] || p->at[size] == '\n')
            rk_parse_fail(p, p->at, "this string never ends");
    }
    rk_lex_take(p, size + 1);
}

void rk_lex_skip_brackets(rk_parser *p, char open, char close)
{
    const char *start = p->at;
    const char stops[] = {open, close, '"', '/', '\n', '\0'};
    rk_lex_expect(p, open);
    for (size_t depth = 1; depth;) {
        if (!*p->at)
            rk_parse_fail(p, start, "this '%c' is never closed", open);
        if (*p->at == '"')
            rk_lex_string(p);
        else if (rk_lex_accept(p, open))
            depth++;
        else if (rk_lex_accept(p, close))
            depth--;
        else
            rk_lex_take(p, 1 + strcspn(p->at + 1, stops));
    }
}
