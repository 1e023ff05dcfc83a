/* What the commands that run fault campaigns share. */
#ifndef RK_CLI_INJECT_H
#define RK_CLI_INJECT_H

#include <stdbool.h>

/* The `prepare` of rk_campaign_options. */
bool rk_cli_prepare_injection(bool emulate);

#endif
