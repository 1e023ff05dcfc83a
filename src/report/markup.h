/* Writing HTML and SVG so that text stays text. */
#ifndef RK_REPORT_MARKUP_H
#define RK_REPORT_MARKUP_H

#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As fprintf(), but each %s is escaped, for an element or an attribute in double quotes. Control
 * characters, those that turn the direction of writing and bytes that are not UTF-8 are spelled
 * out. It knows %s, %zu, %g, %.0f to %.9f and %%. */
void rk_markup(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

#ifdef __cplusplus
}
#endif

#endif
