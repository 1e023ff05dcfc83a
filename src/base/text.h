/* Reading words as people type them. Nothing here depends on the locale. */
#ifndef RK_BASE_TEXT_H
#define RK_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define RK_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Part of a string, from `begin` up to `end`. */
typedef struct rk_text {
    const char *begin, *end;
} rk_text;

/* The arguments for "%.*s". Long text is cut, so that the rest of a message still fits. */
#define RK_TEXT_ARGS(text) (int)(rk_text_size(text) < 200 ? rk_text_size(text) : 200), (text).begin

static inline size_t rk_text_size(rk_text text)
{
    return (size_t)(text.end - text.begin);
}

static inline bool rk_char_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline bool rk_char_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline int rk_char_lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : (unsigned char)c;
}

/* Case matters here. */
static inline bool rk_starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

rk_text rk_text_of(const char *string);

/* Returns the text without the spaces around it. */
rk_text rk_text_trim(rk_text text);

/* The same, and without a pair of quotes. */
rk_text rk_text_unquote(rk_text text);

/* Whether the text is `word`, ignoring case. */
bool rk_text_is(rk_text text, const char *word);

/* If the text starts with `prefix`, ignoring case, drop that and the spaces after it. */
bool rk_text_skip(rk_text *text, const char *prefix);

/* The index of the text among `count` words, ignoring case; `count` if it is none of them. */
size_t rk_text_find(rk_text text, const char *const *words, size_t count);

/* How many insertions, deletions, changes and swaps of neighbours lead from the text to `word`,
 * ignoring case. Looks at the first 63 characters of each. */
size_t rk_text_distance(rk_text text, const char *word);

/* The one of `count` words that is fewest edits from the text, ignoring case. */
const char *rk_text_nearest_to(rk_text text, const char *const *words, size_t count);

/* The one of `count` words that is fewest edits from `word`, ignoring case. */
const char *rk_text_nearest(const char *word, const char *const *words, size_t count);

/* The length of the character that starts a string, or 0 if that is not valid UTF-8. */
size_t rk_utf8_length(const char *string);

#endif
