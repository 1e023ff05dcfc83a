/* Finding the launch that a pragma follows. */
#ifndef RK_TRANSLATE_LAUNCH_H
#define RK_TRANSLATE_LAUNCH_H

#include "translate/source.h"

/* kernel <<< configuration >>> ( arguments ) ; */
typedef struct rk_launch_syntax {
    const rk_token *kernel;  /* its first token */
    const rk_token *opening; /* the first of the three '<' */
    const rk_token *closing; /* the first of the three '>', which '(' follows */
    const rk_token *semicolon;
} rk_launch_syntax;

/* Read the launch that ends just before the pragma's '#', or report that there is none. */
bool rk_launch_before(rk_source *source, const rk_token *pragma, rk_launch_syntax *launch);

#endif
