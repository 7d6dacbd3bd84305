#include "unit.h"

#include "base/random.h"
#include "base/ring.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

enum { CAPACITY = 4096, RECORDS = 200000, LONGEST = 300 };

static void put(struct ring *ring, void *record, uint32_t number, size_t size)
{
    memset(record, (int)(number % 251), size);
    memcpy(record, &number, sizeof number);
    ring_commit(ring);
}

static size_t size_of(uint32_t number)
{
    struct random random = {number};
    return sizeof number + 1 + random_below(&random, LONGEST);
}

static bool is_record(const unsigned char *record, uint32_t number)
{
    return memcmp(record, &number, sizeof number) == 0 &&
           record[size_of(number) - 1] == number % 251;
}

static void keeps_order_and_refuses_only_when_full(void **)
{
    struct ring *ring = ring_create(CAPACITY);
    struct random random = {1};
    uint32_t written = 0;
    uint32_t read = 0;
    size_t refusals = 0;
    for (int i = 0; i < RECORDS; i++) {
        if (random_below(&random, 100) < (i / 1000 % 2 ? 70U : 30U)) {
            void *record = ring_reserve(ring, size_of(written));
            if (record) {
                put(ring, record, written, size_of(written));
                written++;
            } else {
                refusals++;
                assert_true(ring_used(ring) > CAPACITY - 2 * (LONGEST + 48));
            }
        } else if (read == written) {
            assert_null(ring_peek(ring));
        } else {
            assert_true(is_record(ring_peek(ring), read++));
            ring_release(ring);
        }
    }
    assert_true(refusals > 0);
    ring_destroy(ring);
}

static void an_empty_ring_starts_again_with_all_its_room(void **)
{
    struct ring *ring = ring_create(CAPACITY);
    void *first = ring_reserve(ring, 1000);
    ring_commit(ring);
    ring_peek(ring);
    ring_release(ring);
    assert_null(ring_reserve(ring, CAPACITY));
    assert_ptr_equal(ring_reserve(ring, CAPACITY - 16), first);
    ring_destroy(ring);
}

static void *write_all(void *ring)
{
    for (uint32_t number = 0; number < RECORDS; number++) {
        void *record = nullptr;
        while (!(record = ring_reserve(ring, size_of(number))))
            sched_yield();
        put(ring, record, number, size_of(number));
    }
    return nullptr;
}

static void passes_every_record_between_threads(void **)
{
    struct ring *ring = ring_create((size_t)64 * CAPACITY);
    pthread_t writer;
    pthread_create(&writer, nullptr, write_all, ring);
    for (uint32_t number = 0; number < RECORDS; number++) {
        const void *record = nullptr;
        while (!(record = ring_peek(ring)))
            sched_yield();
        assert_true(is_record(record, number));
        ring_release(ring);
    }
    pthread_join(writer, nullptr);
    ring_destroy(ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_order_and_refuses_only_when_full),
        cmocka_unit_test(an_empty_ring_starts_again_with_all_its_room),
        cmocka_unit_test(passes_every_record_between_threads),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
