/* The grammar of the pragma. Operands are C++ expressions, which are only delimited here: the
 * compiler checks them. */
#include "translate/clauses.h"

#include <string.h>

enum {
    IN,
    OUT,
    SCHEME,
    CLAUSES
};

static const char *const clause_names[CLAUSES] = {"in", "out", "scheme"};

typedef struct reader {
    rk_source *source;
    const rk_token *at, *end; /* `end` is not part of the pragma */
    rk_clauses *clauses;
    bool has_scheme, has_output;
} reader;

static bool next_is(const reader *r, const char *marks)
{
    return r->at < r->end && rk_token_among(r->at, marks);
}

static bool is_word(const reader *r, const rk_token *token)
{
    return token < r->end && token->kind == RK_TOKEN_WORD;
}

static size_t clause_named(const rk_token *token)
{
    return rk_text_find(token->text, clause_names, CLAUSES);
}

static bool expected(const reader *r, const char *what)
{
    if (r->at == r->end)
        return rk_source_error(r->source, r->at[-1].end, "expected %s after '%.*s'", what,
                               RK_TEXT_ARGS(r->at[-1].text));
    return rk_source_error(r->source, r->at->begin, "expected %s, not '%.*s'", what,
                           RK_TEXT_ARGS(r->at->text));
}

/* After this, no search for a partner fails. */
static bool check_brackets(const reader *r)
{
    for (const rk_token *at = r->at; at < r->end; at++) {
        if (rk_token_among(at, "([{}])") && !rk_token_partner(at))
            return rk_source_error(r->source, at->begin, "this '%c' has no partner",
                                   *at->text.begin);
    }
    return true;
}

/* The first `mark` outside brackets and outside ?:, or else the phrase's end. */
static const rk_token *find_outside(rk_phrase phrase, const char *mark)
{
    size_t questions = 0;
    for (const rk_token *at = phrase.begin; at < phrase.end; at++) {
        if (rk_token_among(at, "([{"))
            at = rk_token_partner(at);
        else if (rk_token_is(at, "?"))
            questions++;
        else if (questions && rk_token_is(at, ":"))
            questions--;
        else if (rk_token_is(at, mark))
            return at;
    }
    return phrase.end;
}

/* The colon in the brackets that open here, if they are a section. */
static const rk_token *section_colon(const rk_token *opening)
{
    if (!rk_token_is(opening, "["))
        return NULL;
    const rk_phrase inside = {opening + 1, rk_token_partner(opening)};
    const rk_token *colon = find_outside(inside, ":");
    return colon < inside.end ? colon : NULL;
}

/* operand: expression ["[" [first] ":" [count] "]"] */
static bool add_operand(reader *r, rk_phrase text, bool is_output)
{
    rk_operand operand = {is_output, .pointer = text};
    for (const rk_token *at = text.begin; at < text.end; at++) {
        const rk_token *colon = section_colon(at);
        if (!colon)
            continue;
        const rk_token *closing = rk_token_partner(at);
        operand = (rk_operand){is_output, {text.begin, at}, {at + 1, colon}, {colon + 1, closing}};
        if (closing + 1 != text.end || find_outside(operand.count, ":") != closing)
            return rk_source_error(r->source, at->begin,
                                   "a section is one [first:count], at the end of its operand");
    }
    if (operand.pointer.begin == operand.pointer.end)
        return rk_source_error(r->source, text.begin->begin, "an operand is missing here");
    r->has_output |= is_output;
    return RK_VECTOR_APPEND(&r->clauses->operands, &operand, 1) == RK_OK ||
           rk_source_error(r->source, text.begin->begin, "out of memory");
}

static bool is_link(const reader *r, const rk_token *token)
{
    return token < r->end &&
           (rk_token_is(token, ".") || rk_token_is(token, "->") || rk_token_is(token, "::"));
}

/* bare: {"&" | "*"} ["::"] (word | literal | "(" ... ")") {"[" ... "]" | "(" ... ")" | link word}
 */
static bool read_bare_operand(reader *r, bool is_output)
{
    const rk_token *begin = r->at;
    while (next_is(r, "&*") || (r->at < r->end && rk_token_is(r->at, "::")))
        r->at++;
    if (r->at == r->end || (r->at->kind == RK_TOKEN_MARK && !next_is(r, "(")))
        return expected(r, "a variable");
    r->at += !next_is(r, "(");
    for (;;) {
        if (next_is(r, "(["))
            r->at = rk_token_partner(r->at) + 1;
        else if (is_link(r, r->at) && is_word(r, r->at + 1))
            r->at += 2;
        else
            return add_operand(r, (rk_phrase){begin, r->at}, is_output);
    }
}

/* Whether parentheses open here that hold a whole list, and do not just begin an operand. */
static bool opens_list(const reader *r)
{
    if (!next_is(r, "("))
        return false;
    const rk_token *after = rk_token_partner(r->at) + 1;
    return after == r->end || !(rk_token_among(after, "([") || is_link(r, after));
}

/* list: "(" operand {"," operand} ")" */
static bool read_list(reader *r, bool is_output)
{
    const rk_token *closing = rk_token_partner(r->at);
    while (r->at < closing) {
        const rk_token *begin = r->at + 1;
        r->at = find_outside((rk_phrase){begin, closing}, ",");
        if (!add_operand(r, (rk_phrase){begin, r->at}, is_output))
            return false;
    }
    r->at++;
    return true;
}

/* After a comma, `out` may be a clause or a variable. It is a clause if an operand follows it. */
static bool opens_clause(const reader *r)
{
    const rk_token *next = r->at + 1;
    if (next >= r->end || clause_named(r->at) == CLAUSES)
        return false;
    if (next->kind != RK_TOKEN_WORD)
        return next->kind == RK_TOKEN_LITERAL || rk_token_among(next, "(&*=");
    /* In "a, out out" the second is the operand; in "a, out scheme lmke" it is a clause. */
    return clause_named(next) == CLAUSES || next + 1 == r->end || rk_token_among(next + 1, ",[");
}

/* operands: (list | bare) {"," (list | bare)} [","] */
static bool read_operands(reader *r, bool is_output)
{
    do {
        if (!(opens_list(r) ? read_list(r, is_output) : read_bare_operand(r, is_output)))
            return false;
        if (!next_is(r, ","))
            return true;
        r->at++;
    } while (!opens_clause(r));
    return true;
}

/* scheme: (["="] name | "(" name ")") [","] */
static bool read_scheme(reader *r)
{
    if (r->has_scheme)
        return rk_source_error(r->source, r->at[-1].begin, "this pragma already has a scheme");
    r->has_scheme = true;
    const bool parenthesized = next_is(r, "(");
    r->at += next_is(r, "(=");
    if (!is_word(r, r->at))
        return expected(r, "a scheme's name");

    /* A name such as register:16+control-flow is several tokens. */
    const rk_token *first = r->at;
    char name[160] = "";
    for (bool joined = true; r->at < r->end && (joined || next_is(r, "+|-:")); r->at++) {
        const size_t length = strlen(name);
        snprintf(name + length, sizeof name - length, "%.*s", RK_TEXT_ARGS(r->at->text));
        joined = next_is(r, "+|-:");
    }
    if (rk_scheme_parse(name, &r->clauses->scheme) != RK_OK)
        return rk_source_error(r->source, first->begin, "%s", rk_last_error());
    if (parenthesized && !next_is(r, ")"))
        return expected(r, "')'");
    r->at += parenthesized;
    r->at += next_is(r, ",");
    return true;
}

static bool refuse_clause(const reader *r)
{
    if (!is_word(r, r->at))
        return expected(r, "'in', 'out' or 'scheme' (an operand with operators needs parentheses)");
    return rk_source_error(r->source, r->at->begin,
                           "unknown clause '%.*s'; the nearest is '%s', and operands are separated "
                           "by commas",
                           RK_TEXT_ARGS(r->at->text),
                           rk_text_nearest_to(r->at->text, clause_names, CLAUSES));
}

/* clauses: {"in" operands | "out" operands | "scheme" scheme} [";"] */
bool rk_clauses_read(rk_source *source, rk_phrase text, rk_clauses *clauses)
{
    reader r = {source, text.begin, text.end, .clauses = clauses};
    r.end -= r.at < r.end && rk_token_is(r.end - 1, ";");
    if (!check_brackets(&r))
        return false;
    while (r.at < r.end) {
        const size_t clause = clause_named(r.at);
        if (clause == CLAUSES)
            return refuse_clause(&r);
        r.at++;
        if (!(clause == SCHEME ? read_scheme(&r) : read_operands(&r, clause == OUT)))
            return false;
    }
    return r.has_output ||
           rk_source_error(source, text.begin[-1].begin,
                           "this pragma has no 'out' clause, so there is nothing to compare");
}
