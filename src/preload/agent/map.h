/* A map from handles to pointers. A zeroed one is empty. The caller does the locking. */
#ifndef RK_PRELOAD_AGENT_MAP_H
#define RK_PRELOAD_AGENT_MAP_H

#include <stdbool.h>

enum {
    RK_MAP_BUCKETS = 1021
};

typedef struct rk_map {
    struct rk_map_entry *buckets[RK_MAP_BUCKETS];
} rk_map;

/* NULL if the key is absent. */
void *rk_map_get(const rk_map *map, const void *key);

/* Adds or replaces. False if there is no memory. */
bool rk_map_put(rk_map *map, const void *key, void *value);

/* Removes the key, and returns what rk_map_get() would have. */
void *rk_map_take(rk_map *map, const void *key);

/* Removes each value for which `goes`, which may free it, returns true. */
void rk_map_sweep(rk_map *map, bool (*goes)(void *value, const void *user), const void *user);

#endif
