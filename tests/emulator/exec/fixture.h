/* What the interpreter's tests share: a host, a loaded module, and ways to run its kernels. */
#ifndef RK_TESTS_EXEC_FIXTURE_H
#define RK_TESTS_EXEC_FIXTURE_H

#include <criterion/criterion.h>
#include <string.h>

#include "plain_host.h"

#define PTX_HEADER ".version 8.7\n.target sm_90\n.address_size 64\n"
#define WORDS 65536

extern plain_host host;
extern rk_exec_module *module;
extern rk_exec_error error;
extern uint32_t *words; /* WORDS zeroed words of device memory. */

void fixture_open(void);
void fixture_close(void);

/* These replace the module, and end the test if that fails. */
void load_text(const char *ptx);
void load_file(const char *path);
rk_exec_kernel *kernel_named(const char *name);

/* A launch whose one argument is `words`. */
rk_exec_launch launch_of(unsigned blocks, unsigned threads);

/* Returns the kind of error, if any, and leaves its message in `error`. */
rk_exec_error_kind try_launch(const char *name, const rk_exec_launch *launch);
rk_exec_error_kind try_kernel(const char *name, unsigned blocks, unsigned threads);

/* Ends the test if the kernel fails. */
void run_kernel(const char *name, unsigned blocks, unsigned threads);

/* Loads a kernel "k" around `body`, which is on line 9. It finds `words` in `out`, the
 * thread's word in `own` and its number in `id`; p, q, a, b, c, x and y are declared. */
void load_body(const char *declarations, const char *body);

#define expect_in_message(text) \
    cr_expect(strstr(error.message, text), "no \"%s\" in: %s", text, error.message)

#endif
