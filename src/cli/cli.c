/* Messages and spelling hints for the subcommands of `rk`. */
#include "cli/cli.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_WORD = 40
};

int rk_cli_fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("rk: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    return RK_EXIT_FAILURE;
}

void rk_cli_explain_usage(const char *command, const char *format, ...)
{
    const char *space = command ? " " : "";
    const char *name = command ? command : "";
    va_list args;
    va_start(args, format);
    fprintf(stderr, "rk%s%s: ", space, name);
    vfprintf(stderr, format, args);
    fprintf(stderr, "\nTry 'rk%s%s --help'.\n", space, name);
    va_end(args);
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Insertions, deletions, replacements and swaps of neighbours, whatever the case. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t differs = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            size_t best = smaller(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = smaller(best, cost[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = smaller(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_size][b_size];
}

const char *rk_cli_nearest(const char *typed, const char *const *words, size_t count)
{
    size_t typed_size = strlen(typed);
    if (typed_size > LONGEST_WORD)
        return NULL;

    const char *nearest = NULL;
    size_t bound = typed_size <= 4 ? 2 : 3;
    for (size_t i = 0; i < count; i++) {
        size_t size = strlen(words[i]);
        if (size > LONGEST_WORD)
            continue;
        bool is_prefix = typed_size >= 3 && strncmp(typed, words[i], typed_size) == 0;
        size_t distance = is_prefix ? 1 : edit_distance(typed, typed_size, words[i], size);
        if (distance < bound) {
            bound = distance;
            nearest = words[i];
        }
    }
    return nearest;
}
