/* Gives a function's registers their slots.
 *
 * PTX names a new register for nearly every result, and a slot for each would not fit the host's
 * cache. Most are written and used up within one basic block; those share slots. Slots of different
 * widths are never mixed, so a lane's bytes belong to that lane wherever the others stand. */
#include <stdlib.h>

#include "emulator/exec/decode.h"

#define SLOT_ALIGN 64

typedef struct {
    uint32_t block;          /* Where it is first mentioned; 0 for nowhere yet. */
    const rk_ptx_insn *last; /* Its last mention. */
    bool lasting;            /* Its value may be needed outside that block. */
    rk_slot slot;
    uint32_t next_free; /* 1 + the register whose slot was given up before this one's. */
} register_use;

struct rk_register_map {
    const rk_ptx_func *func;
    const rk_ptx_insn *insn;
    uint32_t block;
    bool defining; /* The operand being walked is certainly written. */
    uint32_t first_free[RK_SLOT_64 + 1];
    size_t bytes;
    size_t next_pred; /* Predicates fill one aligned piece after another. */
    register_use uses[];
};

unsigned rk_registers_parts(const rk_register_map *map, uint32_t reg)
{
    const rk_ptx_var *decl = map->func->regs[reg].decl;
    return decl->type == RK_TYPE_B128 ? 2 : decl->vector;
}

static void mention(rk_register_map *map, uint32_t reg, bool defined)
{
    register_use *use = &map->uses[reg];
    if (use->block == 0) {
        use->block = map->block;
        use->lasting = !defined || rk_registers_parts(map, reg) > 1 ||
                       map->func->regs[reg].decl->role != RK_VAR_BODY;
    }
    use->lasting |= use->block != map->block;
    use->last = map->insn;
}

static void note_operand(void *context, const rk_ptx_operand *operand)
{
    rk_register_map *map = context;
    if (operand->kind == RK_OPERAND_REG)
        mention(map, operand->reg, map->defining && !operand->selector);
}

static void note_insn(rk_register_map *map, const rk_ptx_insn *insn)
{
    const rk_ptx_operand *written = rk_ptx_written_operand(insn);
    map->insn = insn;
    map->defining = false;
    if (insn->guard != RK_PTX_NO_REG)
        mention(map, insn->guard, false);
    for (unsigned i = 0; i < insn->operand_count; i++)
        if (&insn->operands[i] != written)
            rk_operand_walk(&insn->operands[i], note_operand, map);
    map->defining = insn->guard == RK_PTX_NO_REG;
    if (written)
        rk_operand_walk(written, note_operand, map);
}

rk_register_map *rk_registers_create(const rk_ptx_func *func)
{
    rk_register_map *map = calloc(1, sizeof *map + (func->reg_count * sizeof map->uses[0]));
    if (!map)
        return NULL;
    map->func = func;
    map->block = 1;
    for (const rk_ptx_stmt *stmt = func->first; stmt; stmt = stmt->next) {
        /* Only a label lets control in, so branches out need not end a block here. */
        if (stmt->kind == RK_STMT_LABEL)
            map->block++;
        else if (stmt->kind == RK_STMT_INSN)
            note_insn(map, &stmt->insn);
    }
    return map;
}

void rk_registers_destroy(rk_register_map *map)
{
    free(map);
}

rk_slot rk_registers_scratch(rk_register_map *map, rk_slot_kind kind)
{
    rk_slot slot = {.kind = kind, .offset = (uint32_t)map->bytes};
    if (kind != RK_SLOT_PRED) {
        map->bytes += rk_slot_bytes(kind);
        return slot;
    }
    if (map->next_pred % SLOT_ALIGN == 0) {
        map->next_pred = map->bytes;
        map->bytes += SLOT_ALIGN;
    }
    slot.offset = (uint32_t)map->next_pred;
    map->next_pred += rk_slot_bytes(kind);
    return slot;
}

rk_slot rk_registers_slot(rk_register_map *map, uint32_t reg, unsigned part)
{
    register_use *use = &map->uses[reg];
    rk_slot_kind kind = rk_slot_kind_of(map->func->regs[reg].decl->type);
    if (use->slot.kind == RK_SLOT_NONE) {
        if (use->block && !use->lasting && map->first_free[kind]) {
            const register_use *donor = &map->uses[map->first_free[kind] - 1];
            map->first_free[kind] = donor->next_free;
            use->slot = donor->slot;
        } else {
            use->slot = rk_registers_scratch(map, kind);
            for (unsigned i = 1; i < rk_registers_parts(map, reg); i++)
                rk_registers_scratch(map, kind);
        }
    }
    rk_slot slot = use->slot;
    if (kind != RK_SLOT_PRED)
        slot.offset += (uint32_t)(part * rk_slot_bytes(kind));
    return slot;
}

static void release_operand(void *context, const rk_ptx_operand *operand)
{
    rk_register_map *map = context;
    if (operand->kind != RK_OPERAND_REG)
        return;
    register_use *use = &map->uses[operand->reg];
    if (use->lasting || use->last != map->insn || use->slot.kind < RK_SLOT_32)
        return;
    use->last = NULL;
    use->next_free = map->first_free[use->slot.kind];
    map->first_free[use->slot.kind] = operand->reg + 1;
}

void rk_registers_finish_insn(rk_register_map *map, const rk_ptx_insn *insn)
{
    map->insn = insn;
    for (unsigned i = 0; i < insn->operand_count; i++)
        rk_operand_walk(&insn->operands[i], release_operand, map);
}

size_t rk_registers_bytes(const rk_register_map *map)
{
    return map->bytes;
}
