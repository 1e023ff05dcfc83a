/* Watches foreign memory while a window is open. A pointer may lie in one allocation and lead into
 * another, as one past an array's end does, so no reading of arguments shows that a kernel keeps
 * out of that memory. Its digests do. */
#ifndef RK_PRELOAD_WINDOWS_WATCH_H
#define RK_PRELOAD_WINDOWS_WATCH_H

#include "preload/windows/allocations.h"
#include "window/window.h"
#include "wire/skip.h"

typedef struct rk_watched_page {
    rk_readable source;
    rk_page_job job;
    uint64_t digest;
} rk_watched_page;

/* Zero at first. */
typedef struct rk_foreign_watch {
    RK_VECTOR(rk_watched_page) pages;
    rk_sought borders;
} rk_foreign_watch;

/* The GPU is idle and current in both. The second yields RK_NOT_SKIPPED unless the window's work
 * may have written foreign memory, and so must not be repeated. */
rk_status rk_foreign_watch_begin(rk_foreign_watch *watch, const rk_reach *reach, rk_pager *pager);
rk_skip rk_foreign_watch_end(rk_foreign_watch *watch, const rk_reach *reach, rk_window *window);

/* The device is current, unless its context is gone. */
void rk_foreign_watch_free(rk_foreign_watch *watch, bool is_gone);

#endif
