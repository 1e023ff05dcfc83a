/* A CUDA source file as a list of tokens, and errors that point into it. */
#ifndef RK_TRANSLATE_SOURCE_H
#define RK_TRANSLATE_SOURCE_H

#include "base/text.h"
#include "base/vector.h"

#include <stdio.h>

typedef enum rk_token_kind {
    RK_TOKEN_NONE, /* what lies before the first token and after the last */
    RK_TOKEN_WORD,
    RK_TOKEN_LITERAL,
    RK_TOKEN_MARK, /* one character, or "::" or "->" */
} rk_token_kind;

typedef struct rk_token {
    rk_token_kind kind;
    rk_text text;      /* without line splices */
    size_t begin, end; /* in the file as it is */
    size_t directive;  /* the index of its directive's '#', or 0 outside directives */
} rk_token;

typedef struct rk_source {
    const char *path;
    const char *text;
    size_t size;
    FILE *errors;
    size_t error_count;
    /* The first and the last are RK_TOKEN_NONE, so every real token has two neighbours. */
    RK_VECTOR(rk_token) tokens;
    char *spliced; /* what the tokens' text points into */
} rk_source;

/* Fill in the tokens, or report why not. The first four fields are set, and the rest zero. */
bool rk_source_scan(rk_source *source);
void rk_source_release(rk_source *source);

/* Report an error at an offset in the file. Returns false. */
bool rk_source_error(rk_source *source, size_t offset, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The length of the line ending at `offset`: 2 for CRLF, 1 for LF or CR, else 0. */
size_t rk_source_newline(const rk_source *source, size_t offset);

bool rk_token_is(const rk_token *token, const char *text);

/* Whether it is one of `marks`, each of one character. */
bool rk_token_among(const rk_token *token, const char *marks);

/* The bracket that pairs with this one, any of ()[]{}, or NULL. From within a directive the search
 * stays inside it; from outside, it passes over directives. */
const rk_token *rk_token_partner(const rk_token *bracket);

#endif
