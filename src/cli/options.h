/* Checking the subcommands' command lines. */
#ifndef RK_CLI_OPTIONS_H
#define RK_CLI_OPTIONS_H

#include <getopt.h>
#include <stdbool.h>
#include <stddef.h>

/* Refuse `argument`, suggesting the nearest of the long options `names`, which have no dashes.
 * Returns RK_EXIT_USAGE. */
int rk_cli_unknown_option(const char *command, const char *argument, const char *const *names,
                          size_t count);

/* Explain the ':' or '?' that getopt_long() has just returned; its short options must begin with a
 * colon. Returns RK_EXIT_USAGE. */
int rk_cli_refuse_option(const char *command, int returned, char *const *argv,
                         const struct option *options);

/* Whether two paths name one existing file, so that an output would overwrite an input. */
bool rk_cli_is_same_file(const char *a, const char *b);

#endif
