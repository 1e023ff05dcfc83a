/* Reading words as people type them. */
#ifndef RK_RUNTIME_TEXT_H
#define RK_RUNTIME_TEXT_H

#include <stddef.h>

/* The one of `count` words that is fewest edits from `word`, ignoring case. */
const char *rk_text_nearest(const char *word, const char *const *words, size_t count);

#endif
