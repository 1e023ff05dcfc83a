/* Planting faults in launches that rk translate has written. */
#ifndef RK_TESTS_TRANSLATE_PLANTING_H
#define RK_TESTS_TRANSLATE_PLANTING_H

#include <redundancy/options.h>

/* The next launch under a pragma gets this fault. */
RK_API void plant_next(rk_fault fault);

/* The options of the latest such launch. Its lists are gone. */
RK_API rk_options latest_options(void);

#endif
