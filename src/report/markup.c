/* The one place where text is escaped for a page. */
#include "report/markup.h"

#include "base/text.h"

#include <assert.h>
#include <stdarg.h>
#include <string.h>

static unsigned code_point(const char *text, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    unsigned code = length == 1 ? bytes[0] : bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++)
        code = (code << 6) | (bytes[i] & 0x3fU);
    return code;
}

static bool is_unprintable(unsigned code)
{
    const bool control = code < ' ' || (code >= 0x7f && code < 0xa0);
    const bool turns = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return control || turns || code == 0xfffe || code == 0xffff;
}

static void write_text(FILE *out, const char *text)
{
    while (*text) {
        const size_t length = rk_utf8_length(text);
        const unsigned code = code_point(text, length ? length : 1);
        if (!length || is_unprintable(code))
            fprintf(out, code > 0xff ? "\\u%04x" : "\\x%02x", code);
        else if (strchr("<>&\"'", *text))
            fprintf(out, "&#%u;", code);
        else
            fprintf(out, "%.*s", (int)length, text);
        text += length ? length : 1;
    }
}

void rk_markup(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *at = format; *at; at++) {
        const bool converts = *at == '%';
        at += converts;
        if (!converts || *at == '%') {
            fputc(*at, out);
        } else if (*at == 's') {
            write_text(out, va_arg(arguments, const char *));
        } else if (*at == 'g') {
            fprintf(out, "%g", va_arg(arguments, double));
        } else if (strncmp(at, "zu", 2) == 0) {
            fprintf(out, "%zu", va_arg(arguments, size_t));
            at++;
        } else {
            assert(at[0] == '.' && rk_char_is_digit(at[1]) && at[2] == 'f');
            fprintf(out, "%.*f", at[1] - '0', va_arg(arguments, double));
            at += 2;
        }
    }
    va_end(arguments);
}
