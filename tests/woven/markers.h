/* How the test kernels steer stand_in.c: by moving these constants into a register. */
#ifndef RK_TESTS_WOVEN_MARKERS_H
#define RK_TESTS_WOVEN_MARKERS_H

enum {
    MARK_RUN = 0x7e5700,   /* becomes 0, except in a rerun */
    MARK_RAISE = 0x7e5701, /* plus an rk_signal: raises that */
};

#endif
