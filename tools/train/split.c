#include "train/split.h"

#include "base/memory.h"
#include "base/random.h"

#include <stdlib.h>
#include <string.h>

const char *const split_names[] = {"auto", "recording", "time", "random", "none", nullptr};

/* Windows left out between the two sides, so that no impact rings on from one into the other. */
enum { GAP_WINDOWS = 1 };

struct splitter {
    const struct dataset *dataset;
    double test_share;
    struct random random;
    struct split *split;
};

static void add_whole(struct splitter *splitter, const struct take *take, bool tested)
{
    selection_add(tested ? &splitter->split->test : &splitter->split->train, splitter->dataset,
                  (struct stretch){take, 0, take->count});
}

static void split_by_time(struct splitter *splitter, const struct take *take)
{
    const struct dataset *dataset = splitter->dataset;
    size_t cut = (size_t)((1 - splitter->test_share) * (double)take->count);
    selection_add(&splitter->split->train, dataset, (struct stretch){take, 0, cut});
    selection_add(&splitter->split->test, dataset,
                  (struct stretch){take, cut + GAP_WINDOWS * dataset->window, take->count});
}

/* Says whether to take the next of `left` things, so that `*wanted` of them are taken in all. */
static bool pick(struct random *random, size_t *wanted, size_t left)
{
    bool picked = random_below(random, left) < *wanted;
    *wanted -= picked;
    return picked;
}

static void split_at_random(struct splitter *splitter, const struct take *take)
{
    const struct dataset *dataset = splitter->dataset;
    if (take->count < dataset->window)
        return;
    size_t count = stretch_windows(dataset, &(struct stretch){take, 0, take->count});
    size_t drawn = take->row->windows > 0 ? (size_t)fmin(take->row->windows, (double)count) : count;
    size_t tested = (size_t)round(splitter->test_share * (double)drawn);
    for (size_t i = 0; i < count; i++) {
        if (!pick(&splitter->random, &drawn, count - i))
            continue;
        struct stretch window = {take, i * dataset->step, i * dataset->step + dataset->window};
        bool test = pick(&splitter->random, &tested, drawn + 1);
        selection_add(test ? &splitter->split->test : &splitter->split->train, dataset, window);
    }
}

/* Channels and parts of one file were recorded together, so they stay together. */
static bool same_recording(const struct take *a, const struct take *b)
{
    return a->checksum == b->checksum || strcmp(a->row->path, b->row->path) == 0;
}

static void split_class_by_recording(struct splitter *splitter, int class_index)
{
    const struct dataset *dataset = splitter->dataset;
    struct member {
        const struct take *take;
        size_t first; /* the first member from the same recording */
        bool tested;
    } *members = memory_new(dataset->take_count, sizeof *members);
    size_t count = 0;
    size_t recordings = 0;
    for (size_t i = 0; i < dataset->take_count; i++) {
        if (dataset->takes[i].row->class_index != class_index)
            continue;
        struct member *member = &members[count];
        member->take = &dataset->takes[i];
        size_t match = 0;
        while (!same_recording(members[match].take, member->take))
            match++;
        member->first = match == count ? count : members[match].first;
        recordings += match == count++;
    }
    size_t wanted = (size_t)fmin(fmax(1, round(splitter->test_share * (double)recordings)),
                                 (double)recordings - 1);
    for (size_t i = 0, left = recordings; i < count; i++) {
        if (members[i].first == i)
            members[i].tested = pick(&splitter->random, &wanted, left--);
        if (recordings > 1)
            add_whole(splitter, members[i].take, members[members[i].first].tested);
        else
            split_by_time(splitter, members[i].take);
    }
    free(members);
}

/* The same samples in two rows would land on both sides, or in two classes. */
static bool check_distinct(const struct dataset *dataset, struct bd_error *error)
{
    const size_t slack = 2; /* rows that meet may overlap by a rounding */
    for (const struct take *a = dataset->takes; a < dataset->takes + dataset->take_count; a++)
        for (const struct take *b = dataset->takes; b < a; b++)
            if (a->checksum == b->checksum && a->offset + slack < b->offset + b->count &&
                b->offset + slack < a->offset + a->count)
                return bd_fail(error, "%s:%zu: %s holds the same signal as %s on line %zu",
                               dataset->manifest->path, a->row->line, a->row->file, b->row->file,
                               b->row->line);
    return true;
}

static bool check_columns(const struct manifest *manifest, enum split_kind kind, bool *stated,
                          struct bd_error *error)
{
    for (const struct manifest_row *row = manifest->rows;
         row < manifest->rows + manifest->row_count; row++) {
        *stated |= row->side != SIDE_ANY;
        if (*stated && kind != SPLIT_AUTO)
            return bd_fail(error, "%s:%zu: the manifest has a split column: leave --split out",
                           manifest->path, row->line);
        if (row->windows > 0 && kind != SPLIT_RANDOM)
            return bd_fail(error, "%s:%zu: the windows column needs --split random", manifest->path,
                           row->line);
    }
    return true;
}

static bool check_classes(const struct manifest *manifest, const struct selection *train,
                          struct bd_error *error)
{
    bool present[MAX_CLASSES] = {};
    for (size_t i = 0; i < train->count; i++)
        present[train->items[i].take->row->class_index] = true;
    for (int i = 0; i < manifest->class_count; i++)
        if (!present[i])
            return bd_fail(error, "%s: the split leaves no window of \"%s\" to learn from",
                           manifest->path, manifest->classes[i].name);
    return true;
}

bool split_make(const struct dataset *dataset, enum split_kind kind, double test_share,
                uint64_t seed, struct split *split, struct bd_error *error)
{
    *split = (struct split){};
    if (!check_distinct(dataset, error) ||
        !check_columns(dataset->manifest, kind, &split->stated, error))
        return false;
    struct splitter splitter = {dataset, test_share, {seed}, split};
    if (!split->stated && (kind == SPLIT_AUTO || kind == SPLIT_RECORDING)) {
        for (int i = 0; i < dataset->manifest->class_count; i++)
            split_class_by_recording(&splitter, i);
    } else {
        for (const struct take *take = dataset->takes; take < dataset->takes + dataset->take_count;
             take++)
            if (kind == SPLIT_TIME)
                split_by_time(&splitter, take);
            else if (kind == SPLIT_RANDOM)
                split_at_random(&splitter, take);
            else
                add_whole(&splitter, take, take->row->side == SIDE_TEST);
    }
    return check_classes(dataset->manifest, &split->train, error);
}

void split_free(struct split *split)
{
    free(split->train.items);
    free(split->test.items);
}
