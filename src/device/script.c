/* Building scripts. */
#include "device/script.h"

#include <stdlib.h>

enum {
    PARAM_ALIGNMENT = 16
};

void rk_script_clear(rk_script *script)
{
    script->commands.count = 0;
    script->params.count = 0;
}

void rk_script_free(rk_script *script)
{
    free(script->commands.items);
    free(script->params.items);
    free((void *)script->pointers.items);
    *script = (rk_script){0};
}

rk_status rk_script_add(rk_script *script, rk_command command, unsigned char **params)
{
    if (command.entry) {
        const size_t size = rk_round_up(command.entry->param_bytes + 1, PARAM_ALIGNMENT);
        RK_TRY(RK_VECTOR_RESERVE(&script->pointers, command.entry->param_count));
        RK_TRY(RK_VECTOR_RESERVE(&script->params, size));
        command.params = script->params.count;
        script->params.count += size;
        *params = memset(script->params.items + command.params, 0, size);
    }
    return RK_VECTOR_APPEND(&script->commands, &command, 1);
}

rk_status rk_script_copy(rk_script *to, const rk_script *from)
{
    rk_script_clear(to);
    RK_TRY(RK_VECTOR_APPEND(&to->commands, from->commands.items, from->commands.count));
    return RK_VECTOR_APPEND(&to->params, from->params.items, from->params.count);
}

void **rk_script_arguments(rk_script *script, const rk_command *command)
{
    unsigned char *params = script->params.items + command->params;
    for (size_t i = 0; i < command->entry->param_count; i++)
        script->pointers.items[i] = params + command->entry->params[i].offset;
    return script->pointers.items;
}
