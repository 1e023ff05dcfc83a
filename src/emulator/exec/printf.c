/* A kernel's printf. The arguments lie in a buffer, each aligned to its size. Every conversion is
 * parsed here and rebuilt, so the host's printf never sees a format that the kernel wrote. */
#include <ctype.h>

#include "emulator/exec/machine.h"

#define MAX_FIELD 65535 /* Of a width or precision. */

typedef struct {
    rk_warp *warp;
    const rk_step *step;
    unsigned lane;
    FILE *output;
    uint64_t next; /* The address of the arguments not yet used. */
    int used;
} printer;

/* Gives 0, and fails the grid, past the end of the arguments' memory. */
static uint64_t take_argument(printer *p, size_t size)
{
    uint64_t value = 0;
    p->next = rk_align_up(p->next, size);
    const uint8_t *at = rk_memory_locate(p->warp, p->step, p->lane, p->next,
                                         (rk_access){RK_SPACE_GENERIC, size, size, false});
    if (at)
        memcpy(&value, at, size);
    p->next += size;
    p->used++;
    return value;
}

/* field: '*' | digit* */
static int take_field(printer *p, const char **text)
{
    int64_t value = 0;
    if (**text == '*') {
        value = (int32_t)take_argument(p, 4);
        ++*text;
    }
    for (; isdigit((unsigned char)**text); ++*text)
        if (value >= 0 && value <= MAX_FIELD)
            value = (value * 10) + (**text - '0');
    return value > MAX_FIELD || value < -MAX_FIELD ? MAX_FIELD : (int)value;
}

/* length: 'h'* | ('l' | 'z' | 'j' | 't')*; returns the bits of an integer argument. */
static unsigned take_length(const char **text)
{
    size_t shorter = strspn(*text, "h");
    size_t longer = strspn(*text + shorter, "lzjtL");
    *text += shorter + longer;
    if (longer)
        return 64;
    return shorter > 1 ? 8 : 32U >> shorter;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

/* conversion: '%' flag* field ('.' field)? length letter. Returns the text after it. */
static const char *print_conversion(printer *p, const char *start)
{
    const char *flags = start + 1;
    size_t flag_count = strspn(flags, "-+ #0");
    const char *text = flags + flag_count;
    int width = take_field(p, &text);
    int precision = -1;
    if (*text == '.') {
        text++;
        precision = take_field(p, &text);
    }
    unsigned bits = take_length(&text);
    char letter = *text;
    if (!letter || !strchr("diouxXeEfFgGaAcsp", letter)) {
        (void)fwrite(start, 1, (size_t)(text - start), p->output);
        return text;
    }

    bool is_integer = strchr("diouxX", letter) != NULL;
    uint64_t value = take_argument(p, letter == 'c' || (is_integer && bits < 64) ? 4 : 8);
    const char *string = "(null)";
    if (letter == 's' && value)
        string = rk_memory_string(p->warp, p->step, p->lane, value);
    if (p->warp->grid->failed)
        return text;

    char format[16];
    (void)snprintf(format, sizeof format, "%%%.*s*.*%s%c", flag_count < 5 ? (int)flag_count : 5,
                   flags, is_integer ? "ll" : "", letter);
    if (is_integer)
        (void)fprintf(p->output, format, width, precision,
                      (unsigned long long)rk_extend(value, bits, letter == 'd' || letter == 'i'));
    else if (letter == 'c')
        (void)fprintf(p->output, format, width, -1, (int)value);
    else if (letter == 's')
        (void)fprintf(p->output, format, width, precision, string);
    else if (letter == 'p')
        (void)fprintf(p->output, format, width, -1, (void *)rk_host_pointer(value));
    else
        (void)fprintf(p->output, format, width, precision, rk_f64(value));
    return text + 1;
}

#pragma GCC diagnostic pop

int rk_builtin_printf(rk_warp *warp, const rk_step *step, unsigned lane, uint64_t format_address,
                      uint64_t arguments)
{
    const char *text = format_address ? rk_memory_string(warp, step, lane, format_address) : NULL;
    if (!text)
        return -1;

    FILE *output = warp->grid->host->output ? warp->grid->host->output : stdout;
    printer p = {.warp = warp, .step = step, .lane = lane, .output = output, .next = arguments};
    while (*text && !warp->grid->failed) {
        if (text[0] == '%' && text[1] != '%') {
            text = print_conversion(&p, text);
            continue;
        }
        (void)fputc(*text, output);
        text += text[0] == '%' ? 2 : 1;
    }
    return p.used;
}
