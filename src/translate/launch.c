/* Reads a launch backwards from its semicolon. That needs no knowledge of what names mean, since
 * only the kernel's own template arguments have to be paired by their angle brackets. */
#include "translate/launch.h"

/* Words that can stand before a statement, or before its parenthesized condition. */
static bool is_keyword(const rk_token *token)
{
    static const char *const words[] = {"if", "constexpr", "else",   "for",
                                        "do", "while",     "switch", "return"};
    for (size_t i = 0; i < RK_COUNT_OF(words); i++) {
        if (rk_token_is(token, words[i]))
            return true;
    }
    return false;
}

static bool is_name(const rk_token *token)
{
    return token->kind == RK_TOKEN_WORD && !token->directive && !is_keyword(token);
}

static bool is_mark(const rk_token *token, const char *marks)
{
    return !token->directive && rk_token_among(token, marks);
}

/* Whether three of the mark end at this token. Editors write "<< <", and nvcc accepts it. */
static bool ends_triple(const rk_token *last, const char *mark)
{
    return is_mark(last, mark) && is_mark(last - 1, mark) && is_mark(last - 2, mark);
}

/* Steps back over one token, or over a whole bracketed group. NULL at the statement's beginning. */
static const rk_token *step_back(const rk_token *at)
{
    if (at->kind == RK_TOKEN_NONE || is_mark(at, ";([{"))
        return NULL;
    const rk_token *first = is_mark(at, ")]}") ? rk_token_partner(at) : at;
    return first ? first - 1 : NULL;
}

static bool touches_next(const rk_token *token, const char *marks)
{
    return token->text.end == token[1].text.begin && rk_token_among(token + 1, marks);
}

/* The '<' that pairs with this '>', or NULL. "<<", "<=" and ">=" are operators. */
static const rk_token *template_opening(const rk_token *closing)
{
    size_t depth = 0;
    for (const rk_token *at = closing; at; at = step_back(at)) {
        depth += is_mark(at, ">") && !touches_next(at, "=");
        const bool opens = is_mark(at, "<") && !is_mark(at - 1, "<") && !touches_next(at, "<=");
        if (opens && --depth == 0)
            return at;
    }
    return NULL;
}

/* kernel: ["::"] name [template-arguments] | "(" ... ")"
 *       | kernel ("::" | "." | "->") ["template"] name [template-arguments]
 *       | kernel "[" ... "]" | kernel "(" ... ")"
 * Returns its first token, given its last; or NULL. */
static const rk_token *kernel_beginning(const rk_token *at)
{
    for (;;) {
        if (is_mark(at, ")]")) {
            const rk_token *opening = rk_token_partner(at);
            if (!opening ||
                (is_mark(at, ")") && !is_name(opening - 1) && !is_mark(opening - 1, "]>")))
                return opening;
            at = opening - 1;
            continue;
        }
        if (is_mark(at, ">")) {
            if (!(at = template_opening(at)))
                return NULL;
            at--;
        }
        if (!is_name(at))
            return NULL;

        const rk_token *link = rk_token_is(at - 1, "template") ? at - 2 : at - 1;
        const bool scopes = !link->directive && rk_token_is(link, "::");
        if (scopes && !is_name(link - 1) && !is_mark(link - 1, ">"))
            return link;
        if (!scopes && (link->directive || (!rk_token_is(link, ".") && !rk_token_is(link, "->"))))
            return at;
        at = link - 1;
    }
}

static bool can_precede_statement(const rk_token *token)
{
    return token->kind == RK_TOKEN_NONE || token->directive || is_mark(token, ";{}):") ||
           is_keyword(token);
}

/* Finds everything but the kernel. */
static bool find_chevrons(const rk_token *semicolon, rk_launch_syntax *launch)
{
    if (!is_mark(semicolon, ";") || !is_mark(semicolon - 1, ")"))
        return false;
    const rk_token *arguments = rk_token_partner(semicolon - 1);
    if (!arguments || !ends_triple(arguments - 1, ">"))
        return false;
    const rk_token *at = arguments - 4;
    while (at && !ends_triple(at, "<"))
        at = step_back(at);
    if (at)
        *launch = (rk_launch_syntax){NULL, at - 2, arguments - 3, semicolon};
    return at != NULL;
}

/* Whether an #else or #endif among the launch's tokens belongs to an #if before it, or the reverse.
 * Then its beginning and its end are not always compiled together. */
static bool straddles_conditional(const rk_launch_syntax *launch)
{
    size_t depth = 0;
    for (const rk_token *at = launch->kernel; at < launch->semicolon; at++) {
        if (!at->directive || at[-1].directive == at->directive || at[1].directive != at->directive)
            continue;
        rk_text name = at[1].text;
        if (rk_text_skip(&name, "if"))
            depth++;
        else if (depth == 0 && (rk_text_skip(&name, "el") || rk_text_is(name, "endif")))
            return true;
        else if (rk_text_is(name, "endif"))
            depth--;
    }
    return depth > 0;
}

bool rk_launch_before(rk_source *source, const rk_token *pragma, rk_launch_syntax *launch)
{
    const rk_token *last = pragma - 1;
    if (last->directive) {
        return rk_source_error(source, pragma->begin,
                               "another directive stands between this pragma and its launch; a "
                               "launch has one pragma, which a backslash can continue");
    }
    if (!find_chevrons(last, launch)) {
        return rk_source_error(source, pragma->begin,
                               "this pragma must come directly after a launch, as in "
                               "'kernel<<<grid, block>>>(arguments);'");
    }
    launch->kernel = kernel_beginning(launch->opening - 1);
    if (!launch->kernel || !can_precede_statement(launch->kernel - 1)) {
        return rk_source_error(source, launch->opening->begin,
                               "cannot tell where this launch begins: make it a statement of its "
                               "own, or put its kernel in parentheses");
    }
    if (straddles_conditional(launch)) {
        return rk_source_error(source, launch->kernel->begin,
                               "this launch and its pragma are not in the same branch of an #if");
    }
    return true;
}
