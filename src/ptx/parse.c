/* The top level of a module: its header, variables, functions and debug sections. */
#include "base/text.h"
#include "ptx/edit.h"
#include "ptx/parser.h"

#include <stdlib.h>
#include <string.h>

static void add_item(rk_parser *p, rk_ptx_item item)
{
    RK_PARSE_PUSH(p, p->module->items, p->module->item_count, item);
}

static void add_directive(rk_parser *p, const char *text)
{
    add_item(p, (rk_ptx_item){.kind = RK_ITEM_DIRECTIVE, .text = text});
}

static void publish(rk_parser *p, rk_names *names, const char *name, void *meaning)
{
    void **slot = rk_names_put(names, &p->module->store->arena, name, strlen(name));
    rk_parse_need(p, (void *)slot);
    *slot = meaning;
}

/* Read up to four digits, which no locale or base may reinterpret. */
static uint32_t small_number(const char **at)
{
    uint32_t value = 0;
    for (int i = 0; i < 4 && **at >= '0' && **at <= '9'; i++)
        value = value * 10 + (uint32_t)(*(*at)++ - '0');
    return value;
}

/* header: .version major "." minor .target name {"," name} [.address_size number] */
static void parse_header(rk_parser *p)
{
    rk_ptx_module *module = p->module;
    if (!rk_lex_accept_word(p, ".version"))
        rk_parse_expected(p, "'.version', with which PTX begins");
    const char *end = p->at;
    module->version_major = small_number(&end);
    if (end == p->at || *end != '.')
        rk_parse_expected(p, "a version such as 8.7");
    end++;
    module->version_minor = small_number(&end);
    rk_lex_take(p, (size_t)(end - p->at));

    if (!rk_lex_accept_word(p, ".target"))
        rk_parse_expected(p, "'.target'");
    const char *start = p->at;
    do {
        rk_word name = rk_lex_name(p, "a target such as sm_90");
        if (strncmp(name.text, "sm_", 3) == 0 || strncmp(name.text, "compute_", 8) == 0) {
            const char *digits = strchr(name.text, '_') + 1;
            module->arch = small_number(&digits);
        }
    } while (rk_lex_accept(p, ','));
    module->target = rk_parse_keep_since(p, start);

    module->address_size = 32;
    if (rk_lex_accept_word(p, ".address_size"))
        module->address_size = (uint32_t)rk_parse_count(p, "an address size", 64);
}

/* Make `var` the module's variable of its name, and return the object that now stands for it.
 * A name may be declared .extern any number of times; each declaration keeps an item. */
static rk_ptx_var *declare_var(rk_parser *p, rk_ptx_var *var, rk_word name)
{
    rk_ptx_module *module = p->module;
    rk_ptx_var *known = rk_ptx_find_var(module, var->name);
    bool is_definition = var->linkage != RK_LINK_EXTERN;
    if (rk_ptx_find_func(module, var->name) ||
        (known && is_definition && known->linkage != RK_LINK_EXTERN))
        rk_parse_fail(p, name.text, "'%.*s' is declared twice", RK_SHOWN(name));

    var->index = known ? known->index : module->var_count;
    uint64_t *item = rk_parse_need(p, rk_table_put(&p->var_items, &p->scratch, var->index));
    if (!known) {
        *item = module->item_count;
        RK_PARSE_PUSH(p, module->vars, module->var_count, var);
        publish(p, &module->store->vars, var->name, var);
    } else if (is_definition) {
        /* Earlier uses point to `known`, so the two change places. */
        rk_ptx_var declaration = *known;
        *known = *var;
        *var = declaration;
        module->items[*item].var = var;
        var = known;
    }
    add_item(p, (rk_ptx_item){.kind = RK_ITEM_VAR, .var = var});
    return var;
}

/* variables: specifiers declarator initializer {"," declarator initializer} ";" */
static void parse_variables(rk_parser *p, rk_ptx_linkage linkage)
{
    const char *start = p->at;
    rk_ptx_var specifiers = rk_parse_specifiers(p);
    specifiers.linkage = linkage;
    if (specifiers.space == RK_SPACE_REG || specifiers.space == RK_SPACE_PARAM)
        rk_parse_fail(p, start, "a .%s variable needs a function around it",
                      rk_ptx_space_name(specifiers.space));
    do {
        rk_word name;
        rk_ptx_var *var = rk_parse_declarator(p, &specifiers, &name);
        rk_parse_initializer(p, declare_var(p, var, name));
    } while (rk_lex_accept(p, ','));
    rk_lex_expect(p, ';');
}

/* parameters: ["(" [specifiers declarator {"," specifiers declarator}] ")"] */
static rk_ptx_var **parse_parameters(rk_parser *p, rk_ptx_role role, uint32_t *count)
{
    rk_ptx_var **vars = NULL;
    if (!rk_lex_accept(p, '('))
        return NULL;
    for (bool more = *p->at != ')'; more; more = rk_lex_accept(p, ',')) {
        const char *start = p->at;
        rk_word name;
        rk_ptx_var specifiers = rk_parse_specifiers(p);
        rk_ptx_var *var = rk_parse_declarator(p, &specifiers, &name);
        if ((var->space != RK_SPACE_PARAM && var->space != RK_SPACE_REG) || var->range)
            rk_parse_fail(p, start, "a parameter must be one .param or .reg variable");
        if (*count == RK_PTX_MAX_PARAMS)
            rk_parse_fail(p, start, "more than %d parameters", RK_PTX_MAX_PARAMS);
        var->role = role;
        var->index = *count;
        RK_PARSE_PUSH(p, vars, *count, var);
    }
    rk_lex_expect(p, ')');
    return vars;
}

/* tunings: {pragma | directive [number {"," number}]} */
static void parse_tunings(rk_parser *p, rk_ptx_func *func)
{
    for (rk_word word; (word = rk_lex_peek_directive(p->at)).size;) {
        rk_ptx_tuning tuning = {.name = rk_parse_pragma(p)};
        if (!tuning.name) {
            tuning.name = rk_parse_keep(p, word);
            rk_lex_take(p, word.size);
            for (bool more = *p->at >= '0' && *p->at <= '9'; more;
                 more = tuning.value_count < 3 && rk_lex_accept(p, ','))
                tuning.values[tuning.value_count++] =
                    (uint32_t)rk_parse_count(p, "a number", UINT32_MAX);
        }
        RK_PARSE_PUSH(p, func->tunings, func->tuning_count, tuning);
    }
}

/* The one object for this name. A definition's signature replaces a prototype's. */
static rk_ptx_func *declare_func(rk_parser *p, const rk_ptx_func *signature, rk_word name)
{
    rk_ptx_module *module = p->module;
    rk_ptx_func *func = rk_ptx_find_func(module, signature->name);
    if (rk_ptx_find_var(module, signature->name) || (func && func->has_body && signature->has_body))
        rk_parse_fail(p, name.text, "'%.*s' is declared twice", RK_SHOWN(name));
    if (func && !signature->has_body)
        return func;

    uint32_t index = func ? func->index : module->func_count;
    if (!func) {
        func = rk_parse_alloc(p, sizeof *func);
        RK_PARSE_PUSH(p, module->funcs, module->func_count, func);
        publish(p, &module->store->funcs, signature->name, func);
    }
    *func = *signature;
    func->index = index;
    for (uint32_t i = 0; i < func->param_count; i++)
        func->params[i]->func = func;
    for (uint32_t i = 0; i < func->result_count; i++)
        func->results[i]->func = func;
    return func;
}

/* function: (.entry | .func) [.attribute(...)] parameters name parameters tunings (";" | body) */
static void parse_function(rk_parser *p, rk_ptx_linkage linkage, bool is_kernel)
{
    rk_ptx_func signature = {.module = p->module, .linkage = linkage, .is_kernel = is_kernel};
    const char *start = p->at;
    if (rk_lex_accept_word(p, ".attribute")) {
        rk_lex_skip_brackets(p, '(', ')');
        signature.attributes = rk_parse_keep_since(p, start);
    }
    if (!is_kernel)
        signature.results = parse_parameters(p, RK_VAR_RESULT, &signature.result_count);
    rk_word name = rk_lex_name(p, "the function's name");
    signature.name = rk_parse_keep(p, name);
    signature.params = parse_parameters(p, RK_VAR_PARAM, &signature.param_count);
    parse_tunings(p, &signature);
    signature.has_body = !rk_lex_accept(p, ';');

    rk_ptx_func *func = declare_func(p, &signature, name);
    add_item(p, (rk_ptx_item){.kind = signature.has_body ? RK_ITEM_FUNC : RK_ITEM_PROTOTYPE,
                              .func = func});
    if (signature.has_body)
        rk_parse_body(p, func);
}

static rk_ptx_func *parse_func_name(rk_parser *p)
{
    rk_word name = rk_lex_name(p, "a function's name");
    rk_ptx_operand found = rk_scope_resolve(p, name);
    if (found.kind != RK_OPERAND_FUNC)
        rk_parse_fail(p, name.text, "'%.*s' is not a declared function", RK_SHOWN(name));
    return found.func;
}

/* directive: pragma | file | .section name "{" ... "}" | .alias name "," name ";"
 * Returns its text, or NULL if none stands here. */
static const char *parse_directive(rk_parser *p)
{
    const char *start = p->at;
    if (rk_lex_accept_word(p, ".section")) {
        if (!rk_lex_peek_directive(p->at).size)
            rk_parse_expected(p, "a section's name");
        for (rk_word word; (word = rk_lex_peek_directive(p->at)).size;)
            rk_lex_take(p, word.size);
        rk_lex_skip_brackets(p, '{', '}');
        return rk_parse_keep_since(p, start);
    }
    if (rk_lex_accept_word(p, ".alias")) {
        rk_ptx_func *alias = parse_func_name(p);
        rk_lex_expect(p, ',');
        alias->alias_of = parse_func_name(p);
        rk_lex_expect(p, ';');
        return rk_parse_keep_since(p, start);
    }
    const char *pragma = rk_parse_pragma(p);
    return pragma ? pragma : rk_parse_file(p);
}

static rk_ptx_linkage parse_linkage(rk_parser *p)
{
    for (unsigned linkage = RK_LINK_VISIBLE; linkage <= RK_LINK_COMMON; linkage++)
        if (rk_lex_accept_word(p, rk_ptx_linkage_directive((rk_ptx_linkage)linkage)))
            return (rk_ptx_linkage)linkage;
    return RK_LINK_INTERNAL;
}

/* item: directive | [linkage] (function | variables) */
static void parse_item(rk_parser *p)
{
    const char *directive = parse_directive(p);
    if (directive) {
        add_directive(p, directive);
        return;
    }
    rk_ptx_linkage linkage = parse_linkage(p);
    if (rk_lex_accept_word(p, ".entry"))
        parse_function(p, linkage, true);
    else if (rk_lex_accept_word(p, ".func"))
        parse_function(p, linkage, false);
    else if (rk_parse_at_space(p))
        parse_variables(p, linkage);
    else
        rk_parse_expected(p, "a function, a variable or a directive");
}

/* A rewritten kernel has thousands of marks. AddressSanitizer measures the rest of the text at each
 * call of strstr(), but not of strchr(). */
static void note_fresh_names(const rk_parser *p)
{
    struct rk_ptx_store *store = p->module->store;
    for (const char *at = p->text; (at = strchr(at, RK_PTX_FRESH_MARK[0])); at++) {
        if (!rk_starts_with(at, RK_PTX_FRESH_MARK))
            continue;
        const char *digits = at + strlen(RK_PTX_FRESH_MARK);
        uint64_t number = *digits >= '0' && *digits <= '9' ? strtoull(digits, NULL, 10) : 0;
        if (number > store->fresh_names && number < INT64_MAX)
            store->fresh_names = number;
    }
}

/* module: header {item} */
static bool parse_module(rk_parser *p, bool has_header)
{
    if (setjmp(p->escape))
        return false;
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    rk_lex_take(p, strncmp(p->at, byte_order_mark, 3) == 0 ? 3 : 0);
    if (has_header)
        parse_header(p);
    while (*p->at)
        if (!rk_lex_accept(p, ';'))
            parse_item(p);
    note_fresh_names(p);
    return true;
}

rk_ptx_module *rk_ptx_parse(const char *text, size_t size, rk_ptx_error *error)
{
    if (size > RK_PTX_MAX_TEXT) {
        rk_ptx_fail(error, "%zu bytes of PTX exceed the limit of %zu", size, RK_PTX_MAX_TEXT);
        return NULL;
    }
    rk_parser parser = {.line = 1, .error = error};
    parser.text = parser.at = rk_arena_string(&parser.scratch, size ? text : "", size);
    parser.module = calloc(1, sizeof *parser.module);
    if (parser.module)
        parser.module->store = calloc(1, sizeof *parser.module->store);

    bool parsed = parser.text && parser.module && parser.module->store
                      ? parse_module(&parser, true)
                      : rk_ptx_fail(error, "no memory to parse %zu bytes of PTX", size);
    rk_arena_release(&parser.scratch);
    if (parsed)
        return parser.module;
    rk_ptx_free(parser.module);
    return NULL;
}

bool rk_ptx_append(rk_ptx_module *module, const char *text, rk_ptx_error *error)
{
    rk_parser parser = {.text = text, .at = text, .line = 1, .module = module, .error = error};
    const bool parsed = parse_module(&parser, false);
    rk_arena_release(&parser.scratch);
    return parsed;
}
