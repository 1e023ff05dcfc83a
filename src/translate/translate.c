/* Copies a file, and rewrites each launch that has a pragma:
 *
 *     k<<<g, b>>>(x, y);           rk_launch_at(RK_HERE, 0, k, rk_configuration(g, b), x, y)
 *     #pragma redundant out y      (RK_AUTO, {rk_out(y)});
 *
 * Only single tokens and the pragma are replaced, and every line ending is kept. So comments
 * survive, and one #line at the top is right for the whole file, whichever branches of #if are
 * compiled. */
#include "translate/translate.h"

#include "translate/clauses.h"
#include "translate/launch.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct writer {
    rk_source *source;
    FILE *out;
    size_t done; /* with the source, up to this offset */
} writer;

static void copy_up_to(writer *w, size_t offset)
{
    for (; w->done < offset; w->done++)
        putc(w->source->text[w->done], w->out);
}

/* Drops the source up to `offset`, but for its line endings. */
static void drop_up_to(writer *w, size_t offset)
{
    for (; w->done < offset; w->done++) {
        if (rk_source_newline(w->source, w->done))
            putc(w->source->text[w->done], w->out);
    }
}

static void replace(writer *w, const rk_token *first, const rk_token *last, const char *text)
{
    copy_up_to(w, first->begin);
    fputs(text, w->out);
    drop_up_to(w, last->end);
}

static void write_launch(writer *w, const rk_launch_syntax *launch)
{
    const rk_token *parenthesis = launch->closing + 3;
    const bool has_arguments = !rk_token_is(parenthesis + 1, ")");
    copy_up_to(w, launch->kernel->begin);
    /* The space keeps "::" apart from a label's colon. */
    fputs(rk_token_is(launch->kernel - 1, ":") ? " " : "", w->out);
    fputs("::rk_detail::rk_launch_at(RK_HERE, 0, ", w->out);
    replace(w, launch->opening, launch->opening + 2, ", ::rk_detail::rk_configuration(");
    replace(w, launch->closing, launch->closing + 2, ")");
    replace(w, parenthesis, parenthesis, has_arguments ? ", " : "");
    replace(w, launch->semicolon, launch->semicolon, "");
}

/* On one line and without comments, in parentheses so that it is one argument. */
static void write_phrase(FILE *out, rk_phrase phrase)
{
    fputs(phrase.begin == phrase.end ? "(0" : "(", out);
    for (const rk_token *at = phrase.begin; at != phrase.end; at++) {
        const bool spaced = at != phrase.begin && at[-1].text.end != at->text.begin;
        fprintf(out, "%s%.*s", spaced ? " " : "", (int)rk_text_size(at->text), at->text.begin);
    }
    putc(')', out);
}

static void write_operand(FILE *out, const rk_operand *operand)
{
    fprintf(out, "::rk_detail::rk_%s(", operand->is_output ? "out" : "in");
    write_phrase(out, operand->pointer);
    if (operand->first.begin) {
        fputs(", ", out);
        write_phrase(out, operand->first);
    }
    if (operand->count.begin != operand->count.end) {
        fputs(", ", out);
        write_phrase(out, operand->count);
    }
    putc(')', out);
}

/* As the headers spell it, such as RK_REGISTER_OVER(16) | RK_CONTROL_FLOW. */
static void write_scheme(FILE *out, rk_scheme scheme)
{
    fputs("RK_", out);
    for (const char *c = rk_scheme_name(scheme); *c; c++) {
        if (*c == '+') {
            fputs(" | RK_", out);
        } else if (*c == ':' && rk_char_is_digit(c[1])) {
            const size_t digits = strcspn(c + 1, "+");
            fprintf(out, "_OVER(%.*s)", (int)digits, c + 1);
            c += digits;
        } else {
            putc(*c == ':' || *c == '-' ? '_' : toupper((unsigned char)*c), out);
        }
    }
}

static void write_pragma(writer *w, rk_phrase pragma, const rk_clauses *clauses)
{
    copy_up_to(w, pragma.begin->begin);
    putc('(', w->out);
    write_scheme(w->out, clauses->scheme);
    for (size_t i = 0; i < clauses->operands.count; i++) {
        fputs(i ? ", " : ", {", w->out);
        write_operand(w->out, &clauses->operands.items[i]);
    }
    fputs("});", w->out);
    drop_up_to(w, pragma.end[-1].end);
}

static void write_heading(FILE *out, const char *path)
{
    fputs("/* Written by rk translate. Edit the file named below instead. */\n"
          "#include <redundancy/pragma.h>\n"
          "#line 1 \"",
          out);
    for (const unsigned char *c = (const unsigned char *)path; *c; c++) {
        if (*c < ' ')
            fprintf(out, "\\%03o", *c);
        else
            fprintf(out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
    }
    fputs("\"\n", out);
}

/* Compilers ignore a pragma that they do not know, so a slip would leave a launch unprotected. */
static bool is_ours(rk_source *source, rk_phrase directive)
{
    const rk_token *name = directive.begin + 2;
    if (name >= directive.end || !rk_token_is(directive.begin + 1, "pragma"))
        return false;
    if (rk_text_is(name->text, "redundant"))
        return true;
    if (rk_text_distance(name->text, "redundant") <= 2) {
        rk_source_error(source, name->begin, "unknown pragma '%.*s'; did you mean 'redundant'?",
                        RK_TEXT_ARGS(name->text));
    }
    return false;
}

static void refuse_hidden_pragma(rk_source *source, const rk_token *at)
{
    if (rk_token_is(at, "_Pragma") && rk_token_is(at + 1, "(")) {
        rk_text text = at[2].text;
        if (rk_text_skip(&text, "\"") && rk_text_skip(&text, "redundant"))
            rk_source_error(source, at->begin, "_Pragma cannot be translated: write #pragma");
    } else if (rk_token_is(at, "#") && source->tokens.items + at->directive != at &&
               rk_token_is(at + 1, "pragma") && rk_text_is(at[2].text, "redundant")) {
        rk_source_error(source, at->begin, "this pragma must be on a line of its own");
    }
}

/* Returns whether a launch was rewritten. */
static bool translate_directive(writer *w, const rk_token *hash)
{
    rk_phrase directive = {hash, hash};
    while (directive.end->directive == hash->directive)
        directive.end++;
    if (!is_ours(w->source, directive))
        return false;

    rk_launch_syntax launch;
    rk_clauses clauses = {0};
    const bool placed = rk_launch_before(w->source, hash, &launch);
    const bool sound =
        rk_clauses_read(w->source, (rk_phrase){hash + 3, directive.end}, &clauses) && placed;
    /* Its text has been written already if another launch was found inside it. */
    const bool nests = sound && launch.kernel->begin < w->done;
    if (nests)
        rk_source_error(w->source, hash->begin, "this launch holds another that has a pragma");
    if (sound && !nests) {
        write_launch(w, &launch);
        write_pragma(w, directive, &clauses);
    }
    free(clauses.operands.items);
    return sound && !nests;
}

rk_translation rk_translate(const char *path, const char *text, size_t size, FILE *out,
                            FILE *errors)
{
    /* A byte order mark is allowed only at the very top, which the heading takes. */
    const size_t mark = size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    rk_source source = {path, size ? text + mark : "", size - mark, .errors = errors};
    writer w = {&source, out, 0};
    size_t launches = 0;

    if (rk_source_scan(&source)) {
        write_heading(out, path);
        for (size_t i = 1; i + 1 < source.tokens.count; i++) {
            const rk_token *at = &source.tokens.items[i];
            refuse_hidden_pragma(&source, at);
            if (at->directive == i)
                launches += translate_directive(&w, at);
        }
        copy_up_to(&w, source.size);
    }
    rk_source_release(&source);
    return (rk_translation){launches, source.error_count};
}
