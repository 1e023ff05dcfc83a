/* Overwrites the library's settings, which no public call can. */
#include "bench/way.h"

#include "base/log.h"
#include "runtime/work/loading.h"
#include "settings/settings.h"

static rk_settings *changed;
static rk_settings original;

rk_status bench_take_way(bench_way way)
{
    static const rk_way ways[] = {[BENCH_BY_DEFAULT] = RK_WAY_AUTO,
                                  [BENCH_BY_COPIES] = RK_WAY_COPIES,
                                  [BENCH_BY_SHADOW] = RK_WAY_SHADOW};
    if (!changed) {
        const rk_settings *settings = NULL;
        RK_TRY(rk_settings_get(&settings));
        original = *settings;
        changed = (rk_settings *)settings;
    }
    changed->way = ways[way];
    changed->diagnose = false;
    return RK_OK;
}

void bench_compile_in_background(void)
{
    changed->background = true;
    /* This reads the whole program's PTX, once in a process, as finding a kernel's does. */
    rk_device *device = NULL;
    if (rk_device_current(&device) == RK_OK)
        (void)rk_loading_is_risky(device);
}

void bench_restore_way(void)
{
    if (changed)
        *changed = original;
}
