/* What the translator makes of text, well formed or not. launches.cu runs its results. */
#include "base/text.h"
#include "translate/translate.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#define LAUNCH "k<<<g, b>>>(p);\n"
#define PRAGMA "#pragma redundant "

static char output[4096], errors[1024];
static const char *body; /* the output after its heading, without "::rk_detail::" */

static rk_translation translate_bytes(const char *text, size_t size)
{
    static const char prefix[] = "::rk_detail::", heading[] = "#line 1 \"f.cu\"\n";
    output[0] = errors[0] = '\0';
    FILE *out = fmemopen(output, sizeof output - 1, "w");
    FILE *err = fmemopen(errors, sizeof errors - 1, "w");
    if (!out || !err)
        abort();
    const rk_translation result = rk_translate("f.cu", text, size, out, err);
    (void)!fclose(out);
    (void)!fclose(err); /* These fail when full. */
    for (char *at; (at = strstr(output, prefix));)
        memmove(at, at + strlen(prefix), strlen(at + strlen(prefix)) + 1);
    body = strstr(output, heading);
    body = body ? body + strlen(heading) : "";
    return result;
}

static rk_translation translate(const char *before, const char *text, const char *after)
{
    char whole[1024];
    return translate_bytes(whole,
                           (size_t)snprintf(whole, sizeof whole, "%s%s%s", before, text, after));
}

Test(syntax, the_thesiss_example_keeps_its_lines_and_their_endings)
{
    const rk_translation result =
        translate("\xEF\xBB\xBF", "  step<<<grid,\r\n  block>>>(nx, ex_gpu); // why\r\n",
                  "  " PRAGMA "in ny \\\r\n out ex_gpu scheme LMKE // so\r\nnext;");
    cr_expect_eq(result.launches, 1);
    cr_expect_str_eq(body, "  rk_launch_at(RK_HERE, 0, step, rk_configuration(grid,\r\n"
                           "  block), nx, ex_gpu) // why\r\n"
                           "  (RK_LMKE, {rk_in((ny)), rk_out((ex_gpu))});\r\n // so\r\nnext;");
}

Test(syntax, the_kernel_is_told_from_what_stands_before_it)
{
    static const char *const cases[][2] = {
        {"", "k"},
        {"if (a < b) ", "k"},
        {"if (a) ", "(*f)"},
        {"while (a) ", "::a::k"},
        {"else ", "::k"},
        {"if constexpr (a) ", "(f)"},
        {"return ", "k<a<b<c>>>"},
        {"x; ", "k<1 << 2, a <= b, (a > b), sizeof(x<y>)>"},
        {"} ", "a<T>::template k<U>"},
        {"{ ", "this->table[i][j].k"},
        {"f(); ", "pick<T>(1, 2)"},
        {"#define X y::\n", "k"},
        {"x = 1'000; ", "k\\\nernel"},
        {"#if 0\ndon't\n#endif\n", "k"},
        {"x;\r", "größe"},
    };
    for (size_t i = 0; i < RK_COUNT_OF(cases); i++) {
        char expected[256];
        snprintf(expected, sizeof expected,
                 "%srk_launch_at(RK_HERE, 0, %s, rk_configuration(g, f<n>))\n"
                 "(RK_AUTO, {rk_out((p))});",
                 cases[i][0], cases[i][1]);
        translate(cases[i][0], cases[i][1], "<<<g, f<n>>>>();\n" PRAGMA "out p");
        cr_expect_str_eq(body, expected, "%s\n%s%s", cases[i][1], errors, body);
    }
    translate("case 1:", "k<< <g, b>> >(p);\n", PRAGMA "out p");
    cr_expect_not_null(
        strstr(body, "case 1: rk_launch_at(RK_HERE, 0, k, rk_configuration(g, b), p)"));
}

Test(syntax, clauses_are_read_as_people_write_them)
{
    static const char *const cases[][2] = {
        {"scheme rk_detect out a, b", "RK_DETECT, {rk_out((a)), rk_out((b))}"},
        {"OUT(a, b[i:n]) Scheme(smke);", "RK_SMKE, {rk_out((a)), rk_out((b), (i), (n))}"},
        {"in in out out", "{rk_in((in)), rk_out((out))}"},
        {"in a, out out", "{rk_in((a)), rk_out((out))}"},
        {"in a, out b, scheme=lmke", "RK_LMKE, {rk_in((a)), rk_out((b))}"},
        {"out a, out scheme lmke", "RK_LMKE, {rk_out((a)), rk_out((out))}"},
        {"scheme partial-detect out a", "RK_PARTIAL_DETECT, {rk_out((a))}"},
        {"scheme(register:16 + instruction:float+rerun) out a",
         "RK_INSTRUCTION_FLOAT | RK_REGISTER_OVER(16) | RK_RERUN, {rk_out((a))}"},
        {"out a, in, scheme", "{rk_out((a)), rk_out((in)), rk_out((scheme))}"},
        {"in 5 out s->v[i].data()[:n]", "{rk_in((5)), rk_out((s->v[i].data()), (0), (n))}"},
        {"out (p + 4)[a ? b : c:], &x[ns::i]",
         "{rk_out(((p + 4)), (a ? b : c)), rk_out((&x[ns::i]))}"},
        {"out /* a\nb */ p[0:n/**/+1]", "{rk_out((p), (0), (n +1))}"},
    };
    for (size_t i = 0; i < RK_COUNT_OF(cases); i++) {
        const rk_translation result = translate(LAUNCH PRAGMA, cases[i][0], "\n");
        cr_expect(!result.errors && strstr(body, cases[i][1]), "%s\n%s%s", cases[i][0], errors,
                  body);
    }
}

Test(syntax, what_only_looks_like_the_pragma_is_copied)
{
    static const char *const cases[] = {
        "",
        LAUNCH,
        LAUNCH "#pragma unroll\n#pragma\nredundant",
        LAUNCH "// " PRAGMA "out p",
        LAUNCH "// a \\\n" PRAGMA "out p",
        LAUNCH "/*\n" PRAGMA "out p\n*/",
        "s = \"a\\\n" PRAGMA "out p\";",
        "s = u8R\"x(\n)\"\n" PRAGMA "out p\n)x\";",
        "#",
        "'\\",
    };
    for (size_t i = 0; i < RK_COUNT_OF(cases); i++) {
        const rk_translation result = translate("", cases[i], "");
        cr_expect(!result.errors && !result.launches, "%s\n%s", cases[i], errors);
        cr_expect_str_eq(body, cases[i]);
    }
}

Test(syntax, each_mistake_is_an_error_with_its_place)
{
    static const char *const cases[][3] = {
        {PRAGMA "out p\n" LAUNCH, "1:1", "directly after a launch"},
        {"f(p);\n" PRAGMA "out p", "2:1", "directly after a launch"},
        {"{ " LAUNCH "}\n" PRAGMA "out p", "3:1", "directly after a launch"},
        {"k<<<g, b>>>(p)\n" PRAGMA "out p", "2:1", "directly after a launch"},
        {"CHECK(k<<<g, b>>>(p));\n" PRAGMA "out p", "2:1", "directly after a launch"},
        {LAUNCH "f<a<b<c>>>(p);\n" PRAGMA "out p", "3:1", "directly after a launch"},
        {"#define GO " LAUNCH PRAGMA "out p", "2:1", "another directive"},
        {LAUNCH "#ifdef A\n" PRAGMA "out p\n#endif", "3:1", "another directive"},
        {LAUNCH PRAGMA "out p\n" PRAGMA "out q", "3:1", "one pragma"},
        {"#if A\nk<<<g, b>>>(\n#else\nk\n#endif\np);\n" PRAGMA "out p", "2:1", "same branch"},
        {"a, " LAUNCH PRAGMA "out p", "1:5", "where this launch begins"},
        {"<<<g, b>>>(p);\n" PRAGMA "out p", "1:1", "where this launch begins"},
        {"k<<<g, b>>>([&] {" LAUNCH PRAGMA "out p\n}());\n" PRAGMA "out p", "4:1", "holds another"},
        {"k<<<g, b>>>(p); " PRAGMA "out p", "1:17", "line of its own"},
        {LAUNCH "_Pragma(\"redundant out p\")", "2:1", "write #pragma"},
        {LAUNCH "#pragma redundent out p", "2:9", "did you mean 'redundant'"},
        {LAUNCH PRAGMA, "2:9", "no 'out' clause"},
        {LAUNCH PRAGMA "in a scheme lmke", "2:9", "no 'out' clause"},
        {LAUNCH PRAGMA "out\np", "2:22", "expected a variable after 'out'"},
        {LAUNCH PRAGMA "out p,", "2:25", "expected a variable after ','"},
        {LAUNCH PRAGMA "out p,,q", "2:25", "expected a variable, not ','"},
        {LAUNCH PRAGMA "out()", "2:23", "operand is missing"},
        {LAUNCH PRAGMA "out p q", "2:25", "separated by commas"},
        {LAUNCH PRAGMA "out p + 1", "2:25", "needs parentheses"},
        {LAUNCH PRAGMA "out p shceme lmke", "2:25", "the nearest is 'scheme'"},
        {LAUNCH PRAGMA "out p \\\r\n scheme LMEK", "3:9", "the nearest is 'lmke'"},
        {LAUNCH PRAGMA "out p scheme", "2:31", "expected a scheme's name"},
        {LAUNCH PRAGMA "out p scheme(lmke, smke)", "2:36", "expected ')'"},
        {LAUNCH PRAGMA "out p scheme lmke scheme smke", "2:37", "already has a scheme"},
        {LAUNCH PRAGMA "out p[0:n\n]", "2:24", "'[' has no partner"},
        {LAUNCH PRAGMA "out p[0:n)", "2:24", "'[' has no partner"},
        {LAUNCH PRAGMA "out p[0:n:2]", "2:24", "one [first:count]"},
        {LAUNCH PRAGMA "out p[0:n][0:m]", "2:24", "one [first:count]"},
        {"\r\n\r\n /* " LAUNCH, "3:2", "comment is never closed"},
        {"s = R\"x()\";", "1:5", "raw string is never closed"},
    };
    for (size_t i = 0; i < RK_COUNT_OF(cases); i++) {
        char place[32];
        snprintf(place, sizeof place, "f.cu:%s: error: ", cases[i][1]);
        cr_expect(translate("", cases[i][0], "").errors == 1 && strstr(errors, place) == errors &&
                      strstr(errors, cases[i][2]),
                  "%s\n%s", cases[i][0], errors);
    }
    cr_expect_eq(translate(LAUNCH PRAGMA "in p\n", LAUNCH PRAGMA "out p\n", PRAGMA "out").errors,
                 3);
    cr_expect(translate_bytes("\xFF\xFEk\0", 4).errors == 1 && strstr(errors, "UTF-16"));
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

Test(syntax, mangled_text_never_crashes_it_or_moves_a_line)
{
    static const char seed[] = "if (a) n::k<b<c>, 2><<<g, f(b)>>>(p, \"s\");\n" PRAGMA
                               "in a, b->c out (p, q[0:n]) scheme(lmke)\nx;\n";
    static const char marks[] = "<>()[]{}:;,#\\\n\"'/*?R ";
    unsigned state = 1;
    size_t translated = 0;
    for (int round = 0; round < 50000; round++) {
        char text[sizeof seed];
        memcpy(text, seed, sizeof seed);
        for (int edit = 0; edit <= round % 4; edit++)
            text[(size_t)rand_r(&state) % (sizeof seed - 1)] =
                marks[(size_t)rand_r(&state) % (sizeof marks - 1)];
        const rk_translation result = translate("", text, "");
        translated += result.launches;
        if (!result.errors && count_lines(body) != count_lines(text))
            cr_assert_fail("round %d:\n%s\nbecame\n%s", round, text, body);
    }
    cr_expect_gt(translated, 1000);
}
