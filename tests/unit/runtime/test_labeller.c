#include "unit.h"

#include "base/memory.h"
#include "base/random.h"
#include "runtime/labeller.h"

#include <math.h>
#include <stdlib.h>

enum { WINDOW = 400, STEP = 200, LONGEST_PUSH = 3000, THREADS = 2 };

struct bench {
    struct loaded_model *model;
    struct publisher publisher; /* with no sinks */
    struct outbox outbox;
    struct window_counts counts;
    struct labeller *labeller;
    struct team *team;
    struct random random;
};

static int set_up(void **state)
{
    struct bench *bench = *state = memory_new(1, sizeof *bench);
    struct bd_error error;
    bench->model = loaded_model_create(SOURCE_DIR "/etc/models/demo.safetensors", THREADS, &error);
    if (!bench->model)
        return 1;
    bench->team = team_create(THREADS);
    bench->outbox.publisher = &bench->publisher;
    bench->labeller = labeller_create(bench->model, bench->model->model->rate_hz, &bench->outbox,
                                      &bench->counts, &error);
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    labeller_destroy(bench->labeller);
    team_destroy(bench->team);
    loaded_model_destroy(bench->model);
    free(bench);
    return 0;
}

/* Noise, in pieces of any size. */
static void play(struct bench *bench, size_t count, double share)
{
    float samples[LONGEST_PUSH];
    for (size_t piece = 0; count > 0; count -= piece) {
        piece = 1 + random_below(&bench->random, count < LONGEST_PUSH ? count : LONGEST_PUSH);
        for (size_t i = 0; i < piece; i++)
            samples[i] = random_normal(&bench->random);
        labeller_push(bench->labeller, samples, piece);
        labeller_run(bench->labeller, &(struct labelling){.team = bench->team, .share = share});
    }
}

static void no_window_spans_a_gap(void **state)
{
    struct bench *bench = *state;
    uint64_t expected = 0;
    for (int stretch = 0; stretch < 40; stretch++) {
        size_t count = random_below(&bench->random, 2000);
        play(bench, count, 1);
        labeller_finish(bench->labeller, &(struct labelling){.team = bench->team, .share = 1});
        expected += count < WINDOW ? 0 : (count - WINDOW) / STEP + 1;
        assert_int_equal(bench->outbox.seq[BD_LABEL], expected);
    }
    assert_int_equal(bench->counts.due, expected);
    assert_int_equal(bench->counts.skipped, 0);
}

static void skipped_windows_are_counted(void **state)
{
    struct bench *bench = *state;
    play(bench, WINDOW + 99 * STEP, 0.25);
    struct votes votes = labeller_take_votes(bench->labeller);
    assert_int_equal(votes.due, 100);
    assert_int_equal(votes.classified, 25);
    assert_int_equal(bench->counts.skipped, 75);
}

static void a_window_that_holds_nan_gets_no_label(void **state)
{
    struct bench *bench = *state;
    play(bench, 1000, 1);
    labeller_push(bench->labeller, &(float){NAN}, 1);
    play(bench, 999, 1);
    assert_int_equal(bench->counts.due, 9);
    assert_int_equal(bench->outbox.seq[BD_LABEL], 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(no_window_spans_a_gap, set_up, tear_down),
        cmocka_unit_test_setup_teardown(skipped_windows_are_counted, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_window_that_holds_nan_gets_no_label, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
