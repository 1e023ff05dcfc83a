/* PTX's words: opcodes, modifiers, types, spaces and special registers, and mnemonics made of them.
 */
#include "ptx/store.h"

#include <string.h>

enum result {
    FIRST,
    NONE,
    VARIES,
    INOUT,
};

/* The table's short names for the effects. */
enum {
    PURE = 0,
    LOAD = RK_EFFECT_LOAD,
    STORE = RK_EFFECT_STORE,
    ATOMIC = RK_EFFECT_ATOMIC,
    BRANCH = RK_EFFECT_BRANCH,
    END = RK_EFFECT_END,
    CALL = RK_EFFECT_CALL,
    SYNC = RK_EFFECT_SYNC,
    WARP = RK_EFFECT_WARP,
    CARRY = RK_EFFECT_CARRY,
    TEXTURE = RK_EFFECT_TEXTURE,
    SURFACE = RK_EFFECT_SURFACE,
    STATE = RK_EFFECT_STATE,
};

static const struct {
    enum result result;
    unsigned effects;
} ops[RK_OP_COUNT] = {
    [RK_OP_UNKNOWN] = {NONE, RK_EFFECT_ANY},
#define OP(name, text, result, effects) [RK_OP_##name] = {result, effects},
#include "ptx/opcodes.def"
#undef OP
};

static const char *const op_names[RK_OP_COUNT] = {
    "?",
#define OP(name, text, result, effects) text,
#include "ptx/opcodes.def"
#undef OP
};

static const char *const mod_names[RK_MOD_COUNT] = {
    "?",
    "?",
#define MOD(name, text) text,
#include "ptx/modifiers.def"
#undef MOD
};

static const char *const sreg_names[RK_SREG_COUNT] = {
#define SREG(name, text) text,
#include "ptx/sregs.def"
#undef SREG
};

static const char *const space_names[RK_SPACE_COUNT] = {
    "generic", "reg", "param", "local", "shared", "global", "const", "tex",
};

/* clang-format off */
static const struct {
    const char *name;
    unsigned size;
} types[RK_TYPE_COUNT] = {
    {"", 0}, {"pred", 1},
    {"b8", 1}, {"b16", 2}, {"b32", 4}, {"b64", 8}, {"b128", 16},
    {"u8", 1}, {"u16", 2}, {"u32", 4}, {"u64", 8}, {"u16x2", 4},
    {"s8", 1}, {"s16", 2}, {"s32", 4}, {"s64", 8}, {"s16x2", 4},
    {"f16", 2}, {"f16x2", 4}, {"bf16", 2}, {"bf16x2", 4}, {"tf32", 4},
    {"f32", 4}, {"f32x2", 8}, {"f64", 8},
    {"e4m3", 1}, {"e5m2", 1}, {"e4m3x2", 2}, {"e5m2x2", 2},
    {"texref", 8}, {"samplerref", 8}, {"surfref", 8},
};
/* clang-format on */

static bool spells(const char *name, const char *word, size_t size)
{
    return size && name[0] == word[0] && strncmp(name, word, size) == 0 && name[size] == '\0';
}

/* The word's index, or `count`. */
static unsigned find_word(const char *const *names, unsigned count, const char *word, size_t size)
{
    unsigned i = 0;
    while (i < count && !spells(names[i], word, size))
        i++;
    return i;
}

rk_ptx_type rk_ptx_type_named(const char *word, size_t size)
{
    for (unsigned i = RK_TYPE_PRED; i < RK_TYPE_COUNT; i++)
        if (spells(types[i].name, word, size))
            return (rk_ptx_type)i;
    return RK_TYPE_NONE;
}

rk_ptx_space rk_ptx_space_named(const char *word, size_t size)
{
    return (rk_ptx_space)(find_word(space_names, RK_SPACE_COUNT, word, size) % RK_SPACE_COUNT);
}

rk_ptx_sreg rk_ptx_sreg_named(const char *word, size_t size)
{
    return (rk_ptx_sreg)find_word(sreg_names, RK_SREG_COUNT, word, size);
}

const char *rk_ptx_type_name(rk_ptx_type type)
{
    return types[type].name;
}

const char *rk_ptx_space_name(rk_ptx_space space)
{
    return space_names[space];
}

const char *rk_ptx_sreg_name(rk_ptx_sreg sreg)
{
    return sreg_names[sreg];
}

unsigned rk_ptx_type_size(rk_ptx_type type)
{
    return types[type].size;
}

bool rk_ptx_type_is_float(rk_ptx_type type)
{
    return type >= RK_TYPE_F16 && type <= RK_TYPE_E5M2X2;
}

bool rk_ptx_type_is_signed(rk_ptx_type type)
{
    return type >= RK_TYPE_S8 && type <= RK_TYPE_S16X2;
}

bool rk_ptx_type_is_bits(rk_ptx_type type)
{
    return type >= RK_TYPE_B8 && type <= RK_TYPE_B128;
}

static void set_mod(rk_ptx_form *form, unsigned mod)
{
    form->mods[mod / 64] |= (uint64_t)1 << (mod % 64);
}

/* A word may be qualified: shared::cluster, L2::128B. */
static void decode_word(rk_ptx_form *form, const char *word, size_t size)
{
    const char *colon = memchr(word, ':', size);
    size_t stem = colon ? (size_t)(colon - word) : size;
    rk_ptx_type type = rk_ptx_type_named(word, size);
    rk_ptx_space space = rk_ptx_space_named(word, stem);

    if (type && form->type_count < RK_PTX_MAX_TYPES) {
        form->types[form->type_count++] = type;
    } else if (space) {
        *(form->space ? &form->space2 : &form->space) = space;
        if (spells("shared::cluster", word, size))
            set_mod(form, RK_MOD_CLUSTER);
    } else if (size == 2 && word[0] == 'v' && strchr("248", word[1])) {
        form->vector = (uint8_t)(word[1] - '0');
    } else if (spells("L1", word, stem) || spells("L2", word, stem)) {
        set_mod(form, RK_MOD_HINT);
    } else {
        set_mod(form, find_word(mod_names, RK_MOD_COUNT, word, stem) % RK_MOD_COUNT);
    }
}

static void decode_mnemonic(rk_ptx_form *form)
{
    const char *word = form->mnemonic;
    size_t size = strcspn(word, ".");
    form->op = (rk_ptx_op)(find_word(op_names, RK_OP_COUNT, word, size) % RK_OP_COUNT);
    form->vector = 1;
    while (word[size] == '.') {
        word += size + 1;
        size = strcspn(word, ".");
        decode_word(form, word, size);
    }

    form->effects = ops[form->op].effects;
    if (rk_ptx_has(form, RK_MOD_CC))
        form->effects |= RK_EFFECT_CARRY;
    if (form->op == RK_OP_BAR && rk_ptx_has(form, RK_MOD_WARP))
        form->effects |= RK_EFFECT_WARP;
    if (form->op == RK_OP_CP && rk_ptx_has(form, RK_MOD_REDUCE))
        form->effects |= RK_EFFECT_ATOMIC;
}

const rk_ptx_form *rk_ptx_intern_form(rk_ptx_module *module, const char *mnemonic, size_t size)
{
    struct rk_ptx_store *store = module->store;
    rk_ptx_form *form = rk_names_get(&store->forms, mnemonic, size);
    if (form)
        return form;

    form = rk_arena_alloc(&store->arena, 1, sizeof *form);
    char *copy = rk_arena_string(&store->arena, mnemonic, size);
    void **slot = form && copy ? rk_names_put(&store->forms, &store->arena, copy, size) : NULL;
    if (!slot)
        return NULL;
    form->mnemonic = copy;
    form->index = module->form_count++;
    decode_mnemonic(form);
    *slot = form;
    return form;
}

static bool varying_form_writes(const rk_ptx_insn *insn)
{
    const rk_ptx_form *form = insn->form;
    switch (form->op) {
    case RK_OP_BAR:
    case RK_OP_BARRIER:
        return rk_ptx_has(form, RK_MOD_RED);
    case RK_OP_CALL:
        return insn->operands[0].kind == RK_OPERAND_LIST;
    case RK_OP_TCGEN05:
        return rk_ptx_has(form, RK_MOD_LD);
    default:
        return insn->operands[0].kind != RK_OPERAND_ADDRESS;
    }
}

const rk_ptx_operand *rk_ptx_written_operand(const rk_ptx_insn *insn)
{
    enum result result = ops[insn->form->op].result;
    if (!insn->operand_count || result == NONE || (result == VARIES && !varying_form_writes(insn)))
        return NULL;
    return insn->operands;
}

bool rk_ptx_reads_written_operand(const rk_ptx_insn *insn)
{
    return ops[insn->form->op].result == INOUT;
}

const char *rk_ptx_linkage_directive(rk_ptx_linkage linkage)
{
    static const char *const directives[] = {"", ".visible", ".extern", ".weak", ".common"};
    return directives[linkage];
}
