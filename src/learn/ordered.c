#include "learn/ordered.h"

#include <uthash.h>

#include "base/alloc.h"

typedef struct OrderedItem {
    char *key;
    void *value;
    UT_hash_handle hh;
} OrderedItem;

static OrderedItem *find(const Ordered *map, const char *key)
{
    OrderedItem *item = NULL;
    HASH_FIND_STR(map->items, key, item);
    return item;
}

void *ordered_get(const Ordered *map, const char *key)
{
    OrderedItem *item = find(map, key);
    return item ? item->value : NULL;
}

void ordered_add(Ordered *map, const char *key, void *value)
{
    OrderedItem *item = NEW(OrderedItem);
    item->key = xstrdup(key);
    item->value = value;
    HASH_ADD_KEYPTR(hh, map->items, item->key, strlen(item->key), item);
}

void *ordered_take(Ordered *map, const char *key)
{
    AUTO_FREE OrderedItem *item = find(map, key);
    if (!item)
        return NULL;
    HASH_DEL(map->items, item);
    free(item->key);
    return item->value;
}

size_t ordered_count(const Ordered *map)
{
    return HASH_COUNT(map->items);
}

void *ordered_next(const Ordered *map, void **position)
{
    OrderedItem *item = *position ? ((OrderedItem *)*position)->hh.next : map->items;
    *position = item;
    return item ? item->value : NULL;
}

void ordered_free(Ordered *map, void (*free_value)(void *))
{
    OrderedItem *next = map->items;
    HASH_CLEAR(hh, map->items);
    while (next) {
        OrderedItem *item = next;
        next = item->hh.next;
        if (free_value)
            free_value(item->value);
        free(item->key);
        free(item);
    }
}
