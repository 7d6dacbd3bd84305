/* No test signal reaches training: not through the split, and not through the sampler. */
#include "base/memory.h"
#include "train/sampler.h"
#include "train/split.h"
#include "unit.h"

#include <stdlib.h>

enum { MOST_TAKES = 12, CLASSES = 3, WINDOW = 64, LONGEST = 4000 };

struct site {
    struct manifest manifest;
    struct manifest_row rows[MOST_TAKES];
    struct take takes[MOST_TAKES];
    float samples[MOST_TAKES][LONGEST];
    char paths[MOST_TAKES][16];
    struct dataset dataset;
};

/* Some rows are further channels of the file before them. */
static struct site *make_site(struct random *random)
{
    struct site *site = memory_new(1, sizeof *site);
    size_t count = CLASSES + random_below(random, MOST_TAKES - CLASSES + 1);
    for (size_t i = 0, file = 0; i < count; i++) {
        bool same_file = i > CLASSES && random_below(random, 3) == 0;
        file += !same_file;
        snprintf(site->paths[i], sizeof site->paths[i], "%zu.wav", file);
        site->rows[i] =
            (struct manifest_row){.path = site->paths[i], .class_index = (int)(file % CLASSES)};
        site->takes[i] = (struct take){&site->rows[i], site->samples[i],
                                       1000 + random_below(random, LONGEST - 1000), 0, i};
        for (size_t k = 0; k < LONGEST; k++)
            site->samples[i][k] = random_normal(random);
    }
    site->manifest =
        (struct manifest){.rows = site->rows, .row_count = count, .class_count = CLASSES};
    site->dataset = (struct dataset){&site->manifest, site->takes, count, 1000, WINDOW, WINDOW / 2};
    return site;
}

static void check_apart(const struct split *split, enum split_kind kind)
{
    for (const struct stretch *test = split->test.items;
         test < split->test.items + split->test.count; test++)
        for (const struct stretch *train = split->train.items;
             train < split->train.items + split->train.count; train++) {
            if (test->take == train->take)
                assert_true(train->end + WINDOW <= test->start);
            if (kind != SPLIT_TIME && test->start == 0)
                assert_string_not_equal(test->take->row->path, train->take->row->path);
        }
}

static void check_sampler(struct site *site, const struct split *split, struct random *random)
{
    for (size_t i = 0; i < split->test.count; i++)
        for (size_t k = split->test.items[i].start; k < split->test.items[i].end; k++)
            split->test.items[i].take->samples[k] = NAN;
    struct augmentation wild = {.jitter = 0.5, .colour_db = 6, .noise_share = 0.5, .invert = true};
    struct sampler *sampler = sampler_create(&site->dataset, &split->train, &wild, true);
    int drawn[CLASSES] = {};
    for (int i = 0; i < 600; i++) {
        float window[WINDOW];
        drawn[sampler_draw(sampler, random, window)->row->class_index]++;
        for (int k = 0; k < WINDOW; k++)
            assert_true(isfinite(window[k]));
    }
    for (int i = 0; i < CLASSES; i++)
        assert_in_range(drawn[i], 150, 250);
    sampler_destroy(sampler);
}

static void honest_splits_do_not_leak(void **)
{
    for (uint64_t seed = 0; seed < 60; seed++) {
        struct random random = {seed};
        struct site *site = make_site(&random);
        enum split_kind kind = seed % 3;
        struct split split;
        assert_true(split_make(&site->dataset, kind, random_uniform(&random, 0.15, 0.9), seed,
                               &split, &(struct bd_error){}));
        assert_true(split.test.count >= CLASSES);
        check_apart(&split, kind);
        check_sampler(site, &split, &random);
        split_free(&split);
        free(site);
    }
}

static void a_plain_sampler_gives_the_window_as_recorded(void **)
{
    struct random random = {1};
    struct site *site = make_site(&random);
    struct selection one = {&(struct stretch){&site->takes[0], 100, 100 + WINDOW}, 1};
    struct sampler *sampler = sampler_create(&site->dataset, &one, &(struct augmentation){}, false);
    float window[WINDOW];
    sampler_draw(sampler, &random, window);
    for (int k = 0; k < WINDOW; k++)
        assert_float_equal(window[k] - window[0], site->samples[0][100 + k] - site->samples[0][100],
                           1e-5);
    sampler_destroy(sampler);
    free(site);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(honest_splits_do_not_leak),
        cmocka_unit_test(a_plain_sampler_gives_the_window_as_recorded),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
