/* What the readers of cubins and of PTX share. */
#ifndef RK_WINDOW_CODE_READER_H
#define RK_WINDOW_CODE_READER_H

#include "ptx/fatbin.h"
#include "window/machine_code.h"

enum {
    RK_CODE_ANY_EFFECT = (RK_CODE_ASKS_PLACE << 1) - 1
};

/* Both copy the name. What is added twice may do whatever either addition allows. */
rk_status rk_machine_code_add_kernel(rk_machine_code *code, const char *name, unsigned effects);
rk_status rk_machine_code_add_variable(rk_machine_code *code, const char *name, bool is_fixed);

/* Each adds the kernels and variables of one module. */
rk_status rk_machine_code_add_cubin(rk_machine_code *code, const void *data, size_t size,
                                    unsigned arch);
rk_status rk_machine_code_add_ptx(rk_machine_code *code, const rk_fatbin_entry *entry);

bool rk_code_variable_is_fixed(const char *name, uint64_t size);

#endif
