/* Splits CUDA C++ into tokens, as far as it takes to tell code from comments, literals and
 * directives. */
#include "translate/source.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_RAW_DELIMITER = 16
};

size_t rk_source_newline(const rk_source *source, size_t offset)
{
    const char *at = source->text + offset;
    if (offset >= source->size || (*at != '\n' && *at != '\r'))
        return 0;
    return *at == '\r' && offset + 1 < source->size && at[1] == '\n' ? 2 : 1;
}

bool rk_source_error(rk_source *source, size_t offset, const char *format, ...)
{
    size_t line = 1;
    size_t line_begin = 0;
    for (size_t i = 0; i < offset; i++) {
        if (rk_source_newline(source, i) == 1) { /* Of a CRLF, that is the LF. */
            line++;
            line_begin = i + 1;
        }
    }
    va_list args;
    va_start(args, format);
    fprintf(source->errors, "%s:%zu:%zu: error: ", source->path, line, offset - line_begin + 1);
    vfprintf(source->errors, format, args);
    fputc('\n', source->errors);
    va_end(args);
    source->error_count++;
    return false;
}

/* The length of a backslash and line ending at `offset`, or 0. Compilers allow blanks between. */
static size_t splice_length(const rk_source *source, size_t offset)
{
    if (source->text[offset] != '\\')
        return 0;
    size_t end = offset + 1;
    while (end < source->size && (source->text[end] == ' ' || source->text[end] == '\t'))
        end++;
    const size_t newline = rk_source_newline(source, end);
    return newline ? end + newline - offset : 0;
}

/* Copies the text without splices and with every line ending as LF, and notes where each character
 * came from. */
static void splice(rk_source *source, size_t *origins)
{
    size_t count = 0;
    for (size_t i = 0; i < source->size;) {
        const size_t skipped = splice_length(source, i);
        const size_t newline = rk_source_newline(source, i);
        if (skipped) {
            i += skipped;
            continue;
        }
        origins[count] = i;
        source->spliced[count++] = (char)(newline ? '\n' : source->text[i]);
        i += newline ? newline : 1;
    }
}

static bool is_word_part(char c)
{
    const int lower = rk_char_lower(c);
    return (lower >= 'a' && lower <= 'z') || lower > 127 || rk_char_is_digit(c) || c == '_' ||
           c == '$';
}

/* One that is not closed ends with its line: that is an apostrophe in #error or under #if 0. */
static const char *skip_quoted(const char *at)
{
    const char quote = *at++;
    for (; *at && *at != '\n' && *at != quote; at++)
        at += *at == '\\' && at[1];
    return at + (*at == quote);
}

/* "delimiter( ... )delimiter". NULL if it is not closed. */
static const char *skip_raw(const char *quote)
{
    const size_t length = strcspn(quote + 1, "()\\ \t\n");
    if (length > LONGEST_RAW_DELIMITER || quote[1 + length] != '(')
        return skip_quoted(quote);
    char closer[LONGEST_RAW_DELIMITER + 3];
    snprintf(closer, sizeof closer, ")%.*s\"", (int)length, quote + 1);
    const char *end = strstr(quote + length + 2, closer);
    return end ? end + length + 2 : NULL;
}

static bool is_raw_prefix(const char *begin, const char *end)
{
    static const char *const prefixes[] = {"R", "LR", "uR", "UR", "u8R"};
    const rk_token word = {.text = {begin, end}};
    for (size_t i = 0; i < RK_COUNT_OF(prefixes); i++) {
        if (rk_token_is(&word, prefixes[i]))
            return true;
    }
    return false;
}

/* Returns the end of the token that begins at `at`, or NULL if it has none. */
static const char *skip_token(const char *at, rk_token_kind *kind)
{
    const char *end = at;
    *kind = RK_TOKEN_LITERAL;
    if (*at == '"' || *at == '\'')
        return skip_quoted(at);
    if (rk_char_is_digit(*at)) {
        while (is_word_part(*end) || *end == '.' || (*end == '\'' && is_word_part(end[1])))
            end++;
        return end;
    }
    while (is_word_part(*end))
        end++;
    if (*end == '"' && is_raw_prefix(at, end))
        return skip_raw(end);
    *kind = end > at ? RK_TOKEN_WORD : RK_TOKEN_MARK;
    if (end > at)
        return end;
    return at + (strncmp(at, "::", 2) == 0 || strncmp(at, "->", 2) == 0 ? 2 : 1);
}

static bool add_token(rk_source *source, rk_token token)
{
    return RK_VECTOR_APPEND(&source->tokens, &token, 1) == RK_OK ||
           rk_source_error(source, token.begin, "out of memory");
}

static bool split(rk_source *source, const size_t *origins)
{
    bool line_is_empty = true;
    size_t directive = 0;
    for (const char *at = source->spliced; *at;) {
        const size_t begin = origins[at - source->spliced];
        if (rk_char_is_space(*at)) {
            directive = *at == '\n' ? 0 : directive;
            line_is_empty |= *at++ == '\n';
        } else if (strncmp(at, "//", 2) == 0) {
            at += strcspn(at, "\n");
        } else if (strncmp(at, "/*", 2) == 0) {
            const char *closer = strstr(at + 2, "*/");
            if (!closer)
                return rk_source_error(source, begin, "this comment is never closed");
            at = closer + 2;
        } else {
            rk_token_kind kind;
            const char *end = skip_token(at, &kind);
            if (!end)
                return rk_source_error(source, begin, "this raw string is never closed");
            directive = line_is_empty && *at == '#' ? source->tokens.count : directive;
            line_is_empty = false;
            const size_t last = origins[end - 1 - source->spliced];
            if (!add_token(source, (rk_token){kind, {at, end}, begin, last + 1, directive}))
                return false;
            at = end;
        }
    }
    return true;
}

bool rk_source_scan(rk_source *source)
{
    const char *zero = memchr(source->text, '\0', source->size);
    if (zero) {
        return rk_source_error(source, (size_t)(zero - source->text),
                               "a NUL byte: this is not source text, or it is in UTF-16");
    }
    static const char nothing[] = "";
    const rk_token first = {.text = {nothing, nothing}};
    const rk_token last = {.text = first.text, .begin = source->size, .end = source->size};

    source->spliced = calloc(source->size + 1, 1);
    size_t *origins = calloc(source->size + 1, sizeof *origins);
    bool scanned = false;
    if (source->spliced && origins) {
        splice(source, origins);
        scanned = add_token(source, first) && split(source, origins) && add_token(source, last);
    } else {
        rk_source_error(source, 0, "out of memory");
    }
    free(origins);
    return scanned;
}

void rk_source_release(rk_source *source)
{
    free(source->tokens.items);
    free(source->spliced);
}

bool rk_token_is(const rk_token *token, const char *text)
{
    const size_t size = rk_text_size(token->text);
    return size == strlen(text) && memcmp(token->text.begin, text, size) == 0;
}

bool rk_token_among(const rk_token *token, const char *marks)
{
    return token->kind == RK_TOKEN_MARK && rk_text_size(token->text) == 1 &&
           strchr(marks, *token->text.begin);
}

const rk_token *rk_token_partner(const rk_token *bracket)
{
    const bool forward = rk_token_among(bracket, "([{");
    const char *deeper = forward ? "([{" : ")]}";
    const char *shallower = forward ? ")]}" : "([{";
    const char wanted[] = {shallower[strchr(deeper, *bracket->text.begin) - deeper], '\0'};

    size_t depth = 0;
    for (const rk_token *at = bracket; at->kind != RK_TOKEN_NONE; at += forward ? 1 : -1) {
        if (at->directive != bracket->directive && bracket->directive)
            break;
        if (at->directive != bracket->directive)
            continue;
        depth += rk_token_among(at, deeper);
        if (rk_token_among(at, shallower) && --depth == 0)
            return rk_token_is(at, wanted) ? at : NULL;
    }
    return NULL;
}
