/* A campaign's settings, census and trials are held as the JSON that its file stores. These read
 * and write the fields. One that is missing reads as 0. */
#ifndef RK_INJECT_FIELDS_H
#define RK_INJECT_FIELDS_H

#include "base/log.h"
#include "report/json_text.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static inline uint64_t rk_field_count(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static inline bool rk_field_is_true(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static inline bool rk_field_is(const json_t *object, const char *key, const char *text)
{
    return strcmp(rk_json_text_at(object, key), text) == 0;
}

/* JSON's numbers do not hold 64 bits, so bit patterns are text. */
static inline json_t *rk_json_bits(uint64_t bits)
{
    return json_sprintf("0x%" PRIx64, bits);
}

static inline uint64_t rk_field_bits(const json_t *object, const char *key)
{
    return strtoull(rk_json_text_at(object, key), NULL, 16);
}

/* For the result of one of Jansson's setters, which take a NULL value for a failure too. */
static inline rk_status rk_json_status(int failed)
{
    return failed ? rk_fail(RK_ERR_NOMEM, "out of memory") : RK_OK;
}

/* These take the value's reference. */
static inline rk_status rk_field_set(json_t *object, const char *key, json_t *value)
{
    return rk_json_status(json_object_set_new(object, key, value));
}

static inline rk_status rk_json_append(json_t *array, json_t *value)
{
    return rk_json_status(json_array_append_new(array, value));
}

static inline rk_status rk_field_add(json_t *object, const char *key, uint64_t more)
{
    const uint64_t sum = rk_field_count(object, key) + more;
    return rk_field_set(object, key, json_integer((json_int_t)sum));
}

/* Finds the element of `list` that was added as a value equal to this one, or else adds it. Takes
 * the value's reference. `index` is an object that remembers where each went. */
static inline rk_status rk_json_intern(json_t *list, json_t *index, json_t *value, size_t *position)
{
    char *key = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    const json_t *known = key ? json_object_get(index, key) : NULL;
    *position = known ? (size_t)json_integer_value(known) : json_array_size(list);
    const bool failed =
        !known && (!key || json_array_append(list, value) != 0 ||
                   json_object_set_new(index, key, json_integer((json_int_t)*position)) != 0);
    free(key);
    json_decref(value);
    return rk_json_status(failed);
}

#endif
