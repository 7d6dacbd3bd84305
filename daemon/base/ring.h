/*
 * A bounded, lock-free queue of records for one writer thread and one reader thread.
 *
 * An empty ring starts again at its first byte, so its pages become resident only as far as the
 * longest backlog reached, and a ring that keeps up stays in the cache.
 */
#pragma once

#include <stddef.h>

struct ring;

/* `capacity` is in bytes and a multiple of 16. */
struct ring *ring_create(size_t capacity);
void ring_destroy(struct ring *ring);

/* Writer: room for a record, aligned for any type, or nullptr if full. Then `ring_commit`. */
void *ring_reserve(struct ring *ring, size_t size);
void ring_commit(struct ring *ring);

/* Reader: the oldest record, or nullptr if empty. It stays until `ring_release`. */
const void *ring_peek(struct ring *ring);
void ring_release(struct ring *ring);

/* Any thread: the bytes in use, give or take what is being written or read. */
size_t ring_used(const struct ring *ring);
