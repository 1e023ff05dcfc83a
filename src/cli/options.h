/* Checking the subcommands' command lines. */
#ifndef RK_CLI_OPTIONS_H
#define RK_CLI_OPTIONS_H

#include <getopt.h>
#include <redundancy/status.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Refuse `argument`, suggesting the nearest of the long options `names`, which have no dashes.
 * Returns RK_EXIT_USAGE. */
int rk_cli_unknown_option(const char *command, const char *argument, const char *const *names,
                          size_t count);

/* Explain the ':' or '?' that getopt_long() has just returned; its short options must begin with a
 * colon. Returns RK_EXIT_USAGE. */
int rk_cli_refuse_option(const char *command, int returned, char *const *argv,
                         const struct option *options);

/* These readers ignore spaces and a pair of quotes. This one fails with RK_ERR_INVALID. */
rk_status rk_cli_read_count(const char *typed, uint64_t least, uint64_t most, uint64_t *count);

/* A finite number, and then one of the `units`, among which "" may be. Returns that unit's index,
 * or -1 for anything else. */
int rk_cli_read_amount(const char *typed, const char *const *units, size_t count, double *amount);

/* Such an amount, as a fraction or in percent. False if it is neither. */
bool rk_cli_read_share(const char *typed, double *share);

/* Whether two paths name one existing file, so that an output would overwrite an input. */
bool rk_cli_is_same_file(const char *a, const char *b);

#endif
