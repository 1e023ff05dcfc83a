/* Finds a library's entry points by name, whether they are implemented or not. */
#ifndef RK_EMULATOR_MISSING_H
#define RK_EMULATOR_MISSING_H

/* The entry point exported as `symbol`, or NULL if the toolkit declares none. */
void *rk_emu_entry_point(const char *symbol);

#endif
