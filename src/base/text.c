/* Reading words as people type them: in any case, with stray spaces, and sometimes misspelt. */
#include "base/text.h"

#include <stdint.h>
#include <string.h>

rk_text rk_text_of(const char *string)
{
    return (rk_text){string, string + strlen(string)};
}

rk_text rk_text_trim(rk_text text)
{
    while (text.begin < text.end && rk_char_is_space(*text.begin))
        text.begin++;
    while (text.begin < text.end && rk_char_is_space(text.end[-1]))
        text.end--;
    return text;
}

rk_text rk_text_unquote(rk_text text)
{
    text = rk_text_trim(text);
    if (rk_text_size(text) >= 2 && (*text.begin == '"' || *text.begin == '\'') &&
        text.end[-1] == *text.begin)
        return rk_text_trim((rk_text){text.begin + 1, text.end - 1});
    return text;
}

bool rk_text_skip(rk_text *text, const char *prefix)
{
    const char *at = text->begin;
    for (; *prefix; prefix++, at++) {
        if (at == text->end || rk_char_lower(*at) != rk_char_lower(*prefix))
            return false;
    }
    while (at < text->end && rk_char_is_space(*at))
        at++;
    text->begin = at;
    return true;
}

bool rk_text_is(rk_text text, const char *word)
{
    return rk_text_size(text) == strlen(word) && rk_text_skip(&text, word);
}

size_t rk_text_find(rk_text text, const char *const *words, size_t count)
{
    size_t index = 0;
    while (index < count && !rk_text_is(text, words[index]))
        index++;
    return index;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

size_t rk_text_distance(rk_text text, const char *word)
{
    enum {
        LONGEST = 63
    };
    const size_t rows = least(rk_text_size(text), LONGEST);
    const size_t columns = least(strlen(word), LONGEST);

    /* edits[i][j] leads from the first i characters of the text to the first j of the word. */
    uint8_t edits[LONGEST + 1][LONGEST + 1] = {{0}};
    for (size_t i = 0; i <= LONGEST; i++)
        edits[i][0] = edits[0][i] = (uint8_t)i;
    for (size_t i = 1; i <= rows; i++) {
        for (size_t j = 1; j <= columns; j++) {
            const int typed = rk_char_lower(text.begin[i - 1]);
            const int meant = rk_char_lower(word[j - 1]);
            size_t best = least(edits[i - 1][j], edits[i][j - 1]) + 1;
            best = least(best, edits[i - 1][j - 1] + (size_t)(typed != meant));
            if (i > 1 && j > 1 && typed == rk_char_lower(word[j - 2]) &&
                meant == rk_char_lower(text.begin[i - 2]))
                best = least(best, edits[i - 2][j - 2] + 1U);
            edits[i][j] = (uint8_t)best;
        }
    }
    return edits[rows][columns];
}

const char *rk_text_nearest_to(rk_text text, const char *const *words, size_t count)
{
    const char *nearest = "";
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        const size_t edits = rk_text_distance(text, words[i]);
        if (edits < fewest) {
            fewest = edits;
            nearest = words[i];
        }
    }
    return nearest;
}

const char *rk_text_nearest(const char *word, const char *const *words, size_t count)
{
    return rk_text_nearest_to(rk_text_of(word), words, count);
}

size_t rk_utf8_length(const char *string)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)string;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;

    const size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) /* Also stops at the terminator. */
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}
