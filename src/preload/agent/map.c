/* Chained hashing by address. */
#include "preload/agent/map.h"

#include <stdint.h>
#include <stdlib.h>

typedef struct rk_map_entry {
    struct rk_map_entry *next;
    const void *key;
    void *value;
} entry;

/* The link that leads to the key, or the NULL at the end of its chain. */
static entry **find(const rk_map *map, const void *key)
{
    entry **link = (entry **)&map->buckets[(uintptr_t)key % RK_MAP_BUCKETS];
    while (*link && (*link)->key != key)
        link = &(*link)->next;
    return link;
}

void *rk_map_get(const rk_map *map, const void *key)
{
    const entry *found = *find(map, key);
    return found ? found->value : NULL;
}

bool rk_map_put(rk_map *map, const void *key, void *value)
{
    entry **link = find(map, key);
    if (!*link)
        *link = calloc(1, sizeof **link);
    if (!*link)
        return false;
    (*link)->key = key;
    (*link)->value = value;
    return true;
}

static void *unlink_entry(entry **link)
{
    entry *gone = *link;
    void *value = gone->value;
    *link = gone->next;
    free(gone);
    return value;
}

void *rk_map_take(rk_map *map, const void *key)
{
    entry **link = find(map, key);
    return *link ? unlink_entry(link) : NULL;
}

void rk_map_sweep(rk_map *map, bool (*goes)(void *value, const void *user), const void *user)
{
    for (size_t i = 0; i < RK_MAP_BUCKETS; i++) {
        for (entry **link = &map->buckets[i]; *link;) {
            if (goes((*link)->value, user))
                (void)unlink_entry(link);
            else
                link = &(*link)->next;
        }
    }
}
