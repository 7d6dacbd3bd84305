#include "base/pool.h"

#include "base/memory.h"

#include <stdlib.h>

void *pool_keep(struct pool *pool, void *memory)
{
    if (pool->count == pool->room) {
        pool->room = 2 * pool->room + 16;
        pool->items = memory_resize(pool->items, pool->room, sizeof *pool->items);
    }
    return pool->items[pool->count++] = memory;
}

void *pool_new(struct pool *pool, size_t count, size_t size)
{
    return pool_keep(pool, memory_new(count, size));
}

char *pool_text(struct pool *pool, const char *text)
{
    return pool_keep(pool, memory_format("%s", text));
}

void pool_release(struct pool *pool)
{
    for (size_t i = 0; i < pool->count; i++)
        free(pool->items[i]);
    free(pool->items);
    *pool = (struct pool){};
}
