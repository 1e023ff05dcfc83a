/* Reading the clauses of one `#pragma redundant`. */
#ifndef RK_TRANSLATE_CLAUSES_H
#define RK_TRANSLATE_CLAUSES_H

#include "translate/source.h"

#include <redundancy/scheme.h>

/* Tokens from `begin` up to `end`. */
typedef struct rk_phrase {
    const rk_token *begin, *end;
} rk_phrase;

/* pointer[first:count]. A bound that was not given is empty. */
typedef struct rk_operand {
    bool is_output;
    rk_phrase pointer, first, count;
} rk_operand;

/* Start from zeros, and free the operands' items. */
typedef struct rk_clauses {
    rk_scheme scheme;
    RK_VECTOR(rk_operand) operands;
} rk_clauses;

/* Read what follows the word "redundant", or report the first mistake in it. */
bool rk_clauses_read(rk_source *source, rk_phrase text, rk_clauses *clauses);

#endif
