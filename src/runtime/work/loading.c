/* Puts together the settings, the tools in the process, and what its device code shows. */
#include "runtime/work/loading.h"

#include "module/spinners.h"
#include "runtime/work/supervisor.h"
#include "settings/settings.h"

bool rk_loading_is_risky(const rk_device *device)
{
    const rk_settings *settings = NULL;
    return !rk_supervisor_is_owner() && rk_settings_get(&settings) == RK_OK &&
           settings->background && rk_process_may_spin(device->arch);
}

/* The first work on a device cannot do without the library's own kernels. */
rk_loading rk_loading_choose(const rk_device *device, bool is_cold)
{
    if (!rk_loading_is_risky(device))
        return RK_LOAD_ANY_TIME;
    return is_cold || !device->equipped_for_shadows ? RK_LOAD_NOW : RK_LOAD_NOTHING;
}
