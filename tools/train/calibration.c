#include "train/calibration.h"

#include "base/memory.h"
#include "nn/classifier.h"
#include "nn/gate.h"

#include <stdlib.h>

/* A covariance of 64 axes needs several hundred windows. A large network gets no more than that. */
enum { LEAST_CLASS_WINDOWS = 400, MOST_CLASS_WINDOWS = 2000 };
constexpr double MULTIPLIES_PER_CLASS = 2e11;

/* The distance that this share of a class's windows stay within is the unit of its margin. */
constexpr double TYPICAL_SHARE = 0.95;

struct view_rule {
    double drift;  /* times the scatter between a class's recordings, to reach the next load */
    double slack;  /* added to each axis's variance, as a share of their mean */
    double margin; /* the edge, in typical distances */
};

/*
 * On CWRU, 97% of the windows at a load left out of training lie within 2.75 typical distances in
 * the spectrum, and 99% of those from another rig beyond 3.6. Features tell less, and less surely.
 */
static const struct view_rule rules[GATE_VIEWS] = {
    [GATE_SPECTRUM] = {.drift = 3, .slack = 0.02, .margin = 2.75},
    [GATE_FEATURES] = {.drift = 3, .slack = 0.05, .margin = 3},
};

/* Where the gate is all that stands between a fault and the label normal, it is drawn tighter. */
constexpr double ONLY_CLASS_MARGIN = 2.2;

/* Resonances stay where they are when the speed changes, so the gate is stretched only a little. */
constexpr double MOST_JITTER = 0.02;

struct observation {
    struct gate_point point;
    const struct take *take;
};

struct observations {
    struct observation *items;
    size_t count;
    double distinct[MAX_CLASSES]; /* the windows of each class's signal, laid end to end */
};

struct matrix {
    double at[GATE_AXES][GATE_AXES];
};

struct mean {
    double at[GATE_AXES];
    double count;
};

static bool observe(const struct model *model, struct sampler *sampler,
                    struct observations *observations, struct bd_error *error)
{
    struct classifier *classifier = classifier_create(model, nullptr, error);
    if (!classifier)
        return false;
    double per_class = MULTIPLIES_PER_CLASS / architecture_multiplies(model->architecture);
    size_t wanted =
        model->class_count * (size_t)fmax(LEAST_CLASS_WINDOWS, fmin(MOST_CLASS_WINDOWS, per_class));
    observations->items = memory_new(wanted, sizeof *observations->items);
    struct classifier_workspace *workspace = classifier_workspace_create(classifier);
    struct gate *gate = gate_create(model);
    float *window = memory_new(model->encoding.window, sizeof(float));
    struct random random = {};
    for (size_t i = 0; i < wanted; i++) {
        struct observation *observation = &observations->items[observations->count];
        observation->take = sampler_draw(sampler, &random, window);
        struct classifier_result result = classifier_run(workspace, window);
        if (!result.valid)
            continue;
        gate_measure(gate, window, result.features, &observation->point);
        observations->count++;
    }
    free(window);
    gate_destroy(gate);
    classifier_workspace_destroy(workspace);
    classifier_destroy(classifier);
    return true;
}

static void mean_add(struct mean *mean, const float *view)
{
    mean->count++;
    for (int i = 0; i < GATE_AXES; i++)
        mean->at[i] += (view[i] - mean->at[i]) / mean->count;
}

/* Adds the outer product of a - b with itself, to the lower triangle. */
static void matrix_add(struct matrix *matrix, const double *a, const double *b, double weight)
{
    for (int i = 0; i < GATE_AXES; i++)
        for (int j = 0; j <= i; j++)
            matrix->at[i][j] += weight * (a[i] - b[i]) * (a[j] - b[j]);
}

static void matrix_loosen(struct matrix *matrix, double share)
{
    double trace = 1e-12;
    for (int i = 0; i < GATE_AXES; i++)
        trace += matrix->at[i][i];
    for (int i = 0; i < GATE_AXES; i++)
        matrix->at[i][i] += share * trace / GATE_AXES;
}

/* The inverse of the Cholesky factor, which takes the covariance's place. */
static void invert_root(struct matrix *covariance, float whitening[GATE_AXES][GATE_AXES])
{
    double (*root)[GATE_AXES] = covariance->at;
    for (int i = 0; i < GATE_AXES; i++)
        for (int j = 0; j <= i; j++) {
            for (int k = 0; k < j; k++)
                root[i][j] -= root[i][k] * root[j][k];
            root[i][j] = i == j ? sqrt(root[i][j]) : root[i][j] / root[j][j];
        }
    for (int j = 0; j < GATE_AXES; j++)
        for (int i = j; i < GATE_AXES; i++) {
            double sum = i == j;
            for (int k = j; k < i; k++)
                sum -= root[i][k] * whitening[k][j];
            whitening[i][j] = (float)(sum / root[i][i]);
        }
}

/*
 * How recordings of one class differ from each other, pooled over the classes: what load and
 * mounting do. A few recordings show its size better than its directions, hence the loosening.
 */
static struct matrix find_drift(const struct dataset *dataset, const struct mean *take_means,
                                const struct mean *class_means)
{
    struct matrix drift = {};
    double takes[MAX_CLASSES] = {};
    double freedom = 0;
    for (size_t i = 0; i < dataset->take_count; i++)
        if (take_means[i].count > 0)
            freedom += takes[dataset->takes[i].row->class_index]++ > 0;
    for (size_t i = 0; i < dataset->take_count && freedom > 0; i++) {
        int label = dataset->takes[i].row->class_index;
        double weight = take_means[i].count / class_means[label].count * takes[label] / freedom;
        if (take_means[i].count > 0)
            matrix_add(&drift, take_means[i].at, class_means[label].at, weight / 2);
    }
    matrix_loosen(&drift, 1);
    return drift;
}

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static void fit_ellipsoid(const struct observations *observations, int label, enum gate_view view,
                          struct view_rule rule, const struct mean *mean,
                          const struct matrix *drift, float *centre, float *whitening)
{
    struct matrix covariance;
    for (int i = 0; i < GATE_AXES; i++) {
        centre[i] = (float)mean->at[i];
        for (int j = 0; j < GATE_AXES; j++)
            covariance.at[i][j] = rule.drift * drift->at[i][j];
    }
    const struct observation *end = observations->items + observations->count;
    for (const struct observation *seen = observations->items; seen < end; seen++) {
        if (seen->take->row->class_index != label)
            continue;
        struct mean point = {};
        mean_add(&point, seen->point.views[view]);
        matrix_add(&covariance, point.at, mean->at, 1 / mean->count);
    }
    matrix_loosen(&covariance, rule.slack);
    invert_root(&covariance, (float (*)[GATE_AXES])whitening);

    float *distances = memory_new(observations->count, sizeof(float));
    size_t count = 0;
    for (const struct observation *seen = observations->items; seen < end; seen++)
        if (seen->take->row->class_index == label)
            distances[count++] = gate_distance(centre, whitening, seen->point.views[view]);
    qsort(distances, count, sizeof(float), compare_floats);
    double edge = rule.margin * distances[(size_t)(TYPICAL_SHARE * (double)count)];
    free(distances);
    for (int i = 0; i < GATE_AXES * GATE_AXES; i++)
        whitening[i] /= (float)sqrt(fmax(edge, 1e-6));
}

static void fit_view(const struct dataset *dataset, const struct observations *observations,
                     enum gate_view view, float *centres, float *whitenings)
{
    int classes = dataset->manifest->class_count;
    struct mean *class_means = memory_new(classes, sizeof *class_means);
    struct mean *take_means = memory_new(dataset->take_count, sizeof *take_means);
    for (size_t i = 0; i < observations->count; i++) {
        const struct observation *seen = &observations->items[i];
        mean_add(&class_means[seen->take->row->class_index], seen->point.views[view]);
        mean_add(&take_means[seen->take - dataset->takes], seen->point.views[view]);
    }
    struct matrix drift = find_drift(dataset, take_means, class_means);
    for (int label = 0; label < classes; label++) {
        size_t first = ((size_t)label * GATE_VIEWS + view) * GATE_AXES;
        struct view_rule rule = rules[view];
        /* Fewer windows than axes show a covariance's size, but its shape is then chance. */
        rule.slack += pow(GATE_AXES / observations->distinct[label], 2);
        rule.margin = classes == 1 ? ONLY_CLASS_MARGIN : rule.margin;
        fit_ellipsoid(observations, label, view, rule, &class_means[label], &drift, centres + first,
                      whitenings + first * GATE_AXES);
    }
    free(take_means);
    free(class_means);
}

bool calibrate_gate(struct model *model, const struct dataset *dataset,
                    const struct selection *selection, const struct augmentation *trained_with,
                    struct bd_error *error)
{
    struct augmentation mild = {.jitter = fmin(trained_with->jitter, MOST_JITTER),
                                .invert = trained_with->invert};
    struct sampler *sampler = sampler_create(dataset, selection, &mild, true);
    struct observations observations = {};
    for (const struct stretch *stretch = selection->items;
         stretch < selection->items + selection->count; stretch++)
        observations.distinct[stretch->take->row->class_index] +=
            (double)(stretch->end - stretch->start) / (double)dataset->window;
    bool observed = observe(model, sampler, &observations, error);
    sampler_destroy(sampler);
    if (!observed)
        return false;

    size_t axes = (size_t)model->class_count * GATE_VIEWS * GATE_AXES;
    float *centres = memory_new(axes, sizeof(float));
    float *whitenings = memory_new(axes * GATE_AXES, sizeof(float));
    fit_view(dataset, &observations, GATE_SPECTRUM, centres, whitenings);
    /* With one class a network learns nothing. Its view stays zero, which lets all through. */
    if (model->class_count > 1)
        fit_view(dataset, &observations, GATE_FEATURES, centres, whitenings);
    model_set_extra(model, GATE_CENTRE_TENSOR, centres, axes);
    model_set_extra(model, GATE_WHITENING_TENSOR, whitenings, axes * GATE_AXES);
    free(whitenings);
    free(centres);
    free(observations.items);
    return true;
}
