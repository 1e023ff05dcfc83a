/* Ends a test program at the first condition that is false. */
#ifndef RK_TESTS_SAFETY_REQUIRE_H
#define RK_TESTS_SAFETY_REQUIRE_H

#include <redundancy/redundancy.h>

#include <cstdio>
#include <cstdlib>

#define REQUIRE(condition)                                                                 \
    do {                                                                                   \
        if (!(condition)) {                                                                \
            printf("FAILED at line %d: %s (%s)\n", __LINE__, #condition, rk_last_error()); \
            exit(1);                                                                       \
        }                                                                                  \
    } while (0)

#endif
