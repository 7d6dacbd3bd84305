/* Small allocations, all released together. A zeroed pool is empty. One thread at a time. */
#pragma once

#include <stddef.h>

struct pool {
    void **items;
    size_t count, room;
};

/* Takes over memory from malloc(), and returns it. */
void *pool_keep(struct pool *pool, void *memory);

/* Zeroed. */
void *pool_new(struct pool *pool, size_t count, size_t size);

char *pool_text(struct pool *pool, const char *text);

void pool_release(struct pool *pool);
