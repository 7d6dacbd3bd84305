#include "base/ring.h"

#include "base/memory.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

enum { ALIGNMENT = 16, CACHE_LINE = 64 };

/* Comes before each record. A span of zero says that the next record is at the first byte. */
struct header {
    alignas(ALIGNMENT) size_t span;
};

/* Positions only ever grow; a byte's place is its position modulo the capacity. */
struct ring {
    alignas(CACHE_LINE) _Atomic uint64_t written;
    uint64_t reserved;
    size_t capacity;
    char *bytes;
    alignas(CACHE_LINE) _Atomic uint64_t read;
};

struct ring *ring_create(size_t capacity)
{
    struct ring *ring = memory_new(1, sizeof *ring);
    ring->capacity = capacity;
    ring->bytes = memory_resize(nullptr, capacity, 1); /* untouched, so not yet resident */
    return ring;
}

void ring_destroy(struct ring *ring)
{
    if (ring)
        free(ring->bytes);
    free(ring);
}

static struct header *header_at(const struct ring *ring, uint64_t position)
{
    return (struct header *)(ring->bytes + position % ring->capacity);
}

static uint64_t next_lap(const struct ring *ring, uint64_t position)
{
    return (position + ring->capacity - 1) / ring->capacity * ring->capacity;
}

void *ring_reserve(struct ring *ring, size_t size)
{
    size_t span = sizeof(struct header) + (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    uint64_t start = ring->written;
    uint64_t read = ring->read;
    if (read == start) {
        /* The reader moves `read` only while it is behind `written`, so it is ours to move. */
        read = start = next_lap(ring, start);
        ring->read = start;
        ring->written = start;
    }
    uint64_t end_of_last = start;
    if (start % ring->capacity + span > ring->capacity)
        start = next_lap(ring, start);
    if (start + span - read > ring->capacity || span > ring->capacity)
        return nullptr;
    header_at(ring, end_of_last)->span = 0;
    header_at(ring, start)->span = span;
    ring->reserved = start + span;
    return header_at(ring, start) + 1;
}

void ring_commit(struct ring *ring)
{
    ring->written = ring->reserved;
}

size_t ring_used(const struct ring *ring)
{
    /* In this order, a restart by the writer between the two loads still reads as empty. */
    uint64_t written = ring->written;
    uint64_t read = ring->read;
    return written > read ? written - read : 0;
}

const void *ring_peek(struct ring *ring)
{
    if (ring_used(ring) == 0)
        return nullptr;
    if (header_at(ring, ring->read)->span == 0)
        ring->read = next_lap(ring, ring->read);
    return header_at(ring, ring->read) + 1;
}

void ring_release(struct ring *ring)
{
    uint64_t read = ring->read;
    ring->read = read + header_at(ring, read)->span;
}
