/* The ways a launch can be protected. */
#ifndef REDUNDANCY_SCHEME_H
#define REDUNDANCY_SCHEME_H

#include <redundancy/status.h>

/**
 * L schemes run three replicas and vote. S schemes run two, keep a checkpoint on the host, and run
 * a third on a mismatch. MKE is one launch after another, MKES is on
 * concurrent streams, and SKE is one launch whose threads (T) or blocks (B) are multiplied along
 * X or Y (see ske.h).
 */
typedef enum rk_scheme {
    RK_AUTO = 0,   /**< Two replicas on disjoint SMs; on a mismatch the device starts a third. */
    RK_NONE = 1,   /**< One plain launch, counted as skipped. */
    RK_DETECT = 2, /**< Two replicas on disjoint SMs; a mismatch is reported. */
    RK_LMKE = 3,
    RK_LMKES = 4,
    RK_LXTSKE = 5,
    RK_LYTSKE = 6,
    RK_LXBSKE = 7,
    RK_LYBSKE = 8,
    RK_SMKE = 9,
    RK_SMKES = 10,
    RK_SXTSKE = 11,
    RK_SYTSKE = 12,
    RK_SXBSKE = 13,
    RK_SYBSKE = 14,
    RK_REDUCED = 15, /**< A single-precision replica beside it; see reduced.h. Only detects. */
    RK_SCHEME_MAX_ENUM = 0x7fffffff
} rk_scheme;

/** The scheme's name in text, such as "auto"; NULL for a value that is none. @since 0.1 */
RK_API const char *rk_scheme_name(rk_scheme scheme);

/**
 * Read a scheme's name, in any case, with or without "RK_" and surrounding spaces.
 *
 * @retval RK_ERR_INVALID  No such scheme; rk_last_error() offers the nearest.
 * @since 0.1
 */
RK_API RK_MUST_CHECK rk_status rk_scheme_parse(const char *text, rk_scheme *scheme);

#endif
