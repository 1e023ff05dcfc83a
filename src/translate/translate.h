/* Turns `#pragma redundant` into calls of <redundancy/pragma.h>. Works on the text of one file,
 * before the preprocessor, and moves no line. */
#ifndef RK_TRANSLATE_TRANSLATE_H
#define RK_TRANSLATE_TRANSLATE_H

#include <stddef.h>
#include <stdio.h>

typedef struct rk_translation {
    size_t launches; /* that were translated */
    size_t errors;   /* If there are any, the output is of no use. */
} rk_translation;

/* Write the translation of `size` bytes to `out`, and each error to `errors` as compilers do.
 * `path` names the text in both. */
rk_translation rk_translate(const char *path, const char *text, size_t size, FILE *out,
                            FILE *errors);

#endif
