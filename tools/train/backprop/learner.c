#include "backprop/learner.h"

#include "backprop/pass.h"
#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *const optimiser_names[] = {"adam", "adamw", "sgd", nullptr};

enum {
    MAX_BATCH = 4096,
    MAX_THREADS = 256,
    MOST_AT_ONCE = 32,
    CACHED_AT_ONCE = 8,
    STEP_BASE = 1 << 20, /* a count of steps is stored as two digits that floats hold exactly */
};

/* PyTorch's defaults for Adam. */
constexpr double FIRST_DECAY = 0.9;
constexpr double SECOND_DECAY = 0.999;
constexpr float ADAM_EPSILON = 1e-8F;

#define FIRST_STATE "optimiser.first"
#define SECOND_STATE "optimiser.second"
#define STEPS_STATE "optimiser.steps"

struct worker {
    struct pass *pass;
    float *gradients; /* of its windows; the first worker's ends up as the sum of all */
    double loss, squared_norm;
};

struct learner {
    struct model *model;
    struct learner_options options;
    struct engine engine;
    struct team *team;
    struct worker *workers;
    struct norm_pass **norms; /* for each layer, or nullptr */
    int at_once;
    int classes;
    float *logits, *logit_gradients;

    float *first, *second; /* the optimiser's moments; SGD has only the first */
    int64_t steps;

    /* The call in progress. */
    const struct batch *batch;
    bool training;
    struct update update;
};

static bool check_options(const struct learner_options *options, struct bd_error *error)
{
    if (options->batch_size < 1 || options->batch_size > MAX_BATCH)
        return bd_fail(error, "a batch must have 1 to %d windows", MAX_BATCH);
    if (options->threads < 0 || options->threads > MAX_THREADS)
        return bd_fail(error, "training takes 1 to %d threads", MAX_THREADS);
    if (!(options->label_smoothing >= 0 && options->label_smoothing < 1))
        return bd_fail(error, "label smoothing must be at least 0 and below 1");
    if (!(options->momentum >= 0 && options->momentum < 1))
        return bd_fail(error, "momentum must be at least 0 and below 1");
    return true;
}

/* Without BatchNorm a thread can take its share in parts. Small ones stay in the cache, but each
 * packs the filters again, so they pay only where the maps outweigh the weights. */
static int windows_at_once(const struct architecture *net, int share)
{
    const int most = net->value_count > net->weight_count ? CACHED_AT_ONCE : MOST_AT_ONCE;
    return net->design.norm == NORM_BATCH || share < most ? share : most;
}

/* Running out part of the way would abort, or make the system kill something else. */
static bool check_memory(const struct architecture *net, int threads, int at_once,
                         struct bd_error *error)
{
    const double gigabyte = 1e9;
    const double floats =
        (double)net->value_count * at_once * threads + (double)net->weight_count * (threads + 3);
    const double needed = floats * sizeof(float) / gigabyte;
    const double present =
        (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) / gigabyte;
    return needed < present || bd_fail(error,
                                       "training needs over %.0f GB, and this computer has %.0f: "
                                       "use a smaller batch or field",
                                       needed, present);
}

struct learner *learner_create(struct model *model, const struct learner_options *options,
                               struct bd_error *error)
{
    if (!check_options(options, error))
        return nullptr;
    const int batch_size = options->batch_size;
    int threads = options->threads ? options->threads : 1;
    threads = threads < batch_size ? threads : batch_size;
    const struct architecture *net = model->architecture;
    const int at_once = windows_at_once(net, (batch_size + threads - 1) / threads);
    if (!check_memory(net, threads, at_once, error))
        return nullptr;

    struct learner *self = memory_new(1, sizeof *self);
    self->model = model;
    self->options = *options;
    self->options.threads = threads;
    self->engine = engine_select(options->isa, options->exact);
    self->team = team_create(threads);
    self->classes = net->design.classes;
    self->logits = memory_new((size_t)batch_size * self->classes, sizeof(float));
    self->logit_gradients = memory_new((size_t)batch_size * self->classes, sizeof(float));
    self->first = memory_new(net->weight_count, sizeof(float));
    if (options->optimiser != OPTIMISER_SGD)
        self->second = memory_new(net->weight_count, sizeof(float));

    self->norms = memory_new(net->layer_count, sizeof(struct norm_pass *));
    for (int i = 0; i < net->layer_count; i++)
        if (net->layers[i].kind == LAYER_NORM)
            self->norms[i] = norm_pass_create(model, &net->layers[i], batch_size);
    self->at_once = at_once;
    self->workers = memory_new(threads, sizeof *self->workers);
    for (int i = 0; i < threads; i++) {
        self->workers[i].pass = pass_create(model, self->norms, self->at_once);
        self->workers[i].gradients = memory_new(net->weight_count, sizeof(float));
    }
    return self;
}

void learner_destroy(struct learner *learner)
{
    if (!learner)
        return;
    team_destroy(learner->team);
    for (int i = 0; i < learner->options.threads; i++) {
        pass_destroy(learner->workers[i].pass);
        free(learner->workers[i].gradients);
    }
    for (int i = 0; i < learner->model->architecture->layer_count; i++)
        norm_pass_destroy(learner->norms[i]);
    free(learner->workers);
    free(learner->norms);
    free(learner->first);
    free(learner->second);
    free(learner->logits);
    free(learner->logit_gradients);
    free(learner);
}

/* ---- Passes ---- */

/* A window's part of the loss. Writes the gradient of its logits. */
static double cross_entropy(struct learner *self, int window)
{
    const int classes = self->classes;
    const float *logits = self->logits + (size_t)window * classes;
    const double smoothing = self->options.label_smoothing;
    double greatest = logits[0], sum = 0;
    for (int i = 1; i < classes; i++)
        greatest = fmax(greatest, logits[i]);
    for (int i = 0; i < classes; i++)
        sum += exp(logits[i] - greatest);
    const double log_sum = greatest + log(sum);

    double loss = 0;
    for (int i = 0; i < classes; i++) {
        double target = (1 - smoothing) * (self->batch->labels[window] == i) + smoothing / classes;
        loss += target * (log_sum - logits[i]) / self->batch->count;
        self->logit_gradients[window * classes + i] =
            (float)((exp(logits[i] - log_sum) - target) / self->batch->count);
    }
    return loss;
}

static void run_share(struct learner *self, struct worker *worker, const struct share *share)
{
    const size_t first = share->first, count = share->count;
    pass_forward(worker->pass, share, self->batch->fields + first);
    memcpy(self->logits + first * self->classes, pass_logits(worker->pass),
           sizeof(float) * count * self->classes);
    if (!share->training)
        return;
    for (int i = 0; i < share->count; i++)
        worker->loss += cross_entropy(self, share->first + i);
    pass_backward(worker->pass, self->logit_gradients + first * self->classes, worker->gradients);
}

/* The part of a parameter's weights that one member sums and updates, in whole groups. */
struct slice {
    size_t offset, count;
};

static struct slice slice_of(const struct learner *self, const struct parameter *parameter,
                             int member)
{
    const size_t groups = (parameter->count + GROUP - 1) / GROUP, members = self->options.threads;
    const size_t first = groups * member / members, end = groups * (member + 1) / members;
    return (struct slice){parameter->offset + first * GROUP, (end - first) * GROUP};
}

static void sum_gradients(struct learner *self, int member)
{
    const struct architecture *net = self->model->architecture;
    double squares = 0;
    for (int p = 0; p < net->parameter_count; p++) {
        const struct slice slice = slice_of(self, &net->parameters[p], member);
        float *sum = self->workers[0].gradients + slice.offset;
        for (int other = 1; other < self->options.threads; other++)
            self->engine.kernels->add_scaled(sum, self->workers[other].gradients + slice.offset, 1,
                                             slice.count);
        squares += self->engine.inference->dot(sum, sum, (int)slice.count);
    }
    self->workers[member].squared_norm = squares;
}

static void run_member(void *context, int member)
{
    struct learner *self = context;
    struct worker *worker = &self->workers[member];
    const int total = self->batch->count, members = self->options.threads;
    const int end = total * (member + 1) / members;
    struct share share = {self->engine, self->team, self->training, total * member / members, 0,
                          total};
    share.engine.half = self->engine.half && self->training;
    worker->loss = 0;
    if (self->training)
        memset(worker->gradients, 0, sizeof(float) * self->model->architecture->weight_count);
    /* A member without windows still makes a pass, because BatchNorm waits for every member. */
    do {
        share.count = end - share.first < self->at_once ? end - share.first : self->at_once;
        run_share(self, worker, &share);
        share.first += share.count;
    } while (share.first < end);
    if (self->training) {
        team_meet(self->team);
        sum_gradients(self, member);
    }
}

void learner_forward(struct learner *learner, const struct field *fields, int count)
{
    const struct batch batch = {.count = count, .fields = fields};
    learner->batch = &batch;
    learner->training = false;
    team_run(learner->team, run_member, learner);
    learner->batch = nullptr;
}

float learner_backward(struct learner *learner, const struct batch *batch)
{
    learner->batch = batch;
    learner->training = true;
    team_run(learner->team, run_member, learner);
    learner->batch = nullptr;
    double loss = 0;
    for (int i = 0; i < learner->options.threads; i++)
        loss += learner->workers[i].loss;
    return (float)loss;
}

const float *learner_logits(const struct learner *learner)
{
    return learner->logits;
}

const float *learner_gradients(const struct learner *learner)
{
    return learner->workers[0].gradients;
}

/* ---- The optimiser ---- */

static void update_member(void *context, int member)
{
    struct learner *self = context;
    const struct architecture *net = self->model->architecture;
    for (int p = 0; p < net->parameter_count; p++) {
        const enum role role = net->parameters[p].role;
        if (role == ROLE_MEAN || role == ROLE_VARIANCE)
            continue;
        struct update update = self->update;
        if (role != ROLE_FILTER && role != ROLE_MATRIX) {
            update.l2 = 0;
            update.keep = 1;
        }
        const struct slice slice = slice_of(self, &net->parameters[p], member);
        self->engine.kernels->descend(&update, learner_gradients(self) + slice.offset, slice.count,
                                      self->first + slice.offset,
                                      self->second ? self->second + slice.offset : nullptr,
                                      self->model->weights + slice.offset);
    }
}

static struct update plan_update(const struct learner *self, float rate, double gradient_norm)
{
    const struct learner_options *options = &self->options;
    struct update update = {.scale = 1, .keep = 1, .rate = rate, .first_decay = options->momentum};
    if (options->gradient_limit > 0 && gradient_norm > options->gradient_limit)
        update.scale = (float)(options->gradient_limit / gradient_norm);
    if (options->optimiser == OPTIMISER_ADAMW)
        update.keep = 1 - rate * options->weight_decay;
    else
        update.l2 = options->weight_decay;
    if (options->optimiser != OPTIMISER_SGD) {
        update.rate = (float)(rate / (1 - pow(FIRST_DECAY, (double)self->steps)));
        update.first_decay = (float)FIRST_DECAY;
        update.second_decay = (float)SECOND_DECAY;
        update.second_gain = (float)(1 / sqrt(1 - pow(SECOND_DECAY, (double)self->steps)));
        update.epsilon = ADAM_EPSILON;
    }
    return update;
}

float learner_step(struct learner *learner, const struct batch *batch, float learning_rate)
{
    const float loss = learner_backward(learner, batch);
    double squares = 0;
    for (int i = 0; i < learner->options.threads; i++)
        squares += learner->workers[i].squared_norm;
    if (!isfinite(loss) || !isfinite(squares))
        return NAN;
    learner->steps++;
    learner->update = plan_update(learner, learning_rate, sqrt(squares));
    team_run(learner->team, update_member, learner);
    return loss;
}

void learner_store_state(struct learner *learner)
{
    const size_t count = learner->model->architecture->weight_count;
    const int64_t high = learner->steps / STEP_BASE, low = learner->steps % STEP_BASE;
    model_set_extra(learner->model, STEPS_STATE, (float[]){(float)high, (float)low}, 2);
    model_set_extra(learner->model, FIRST_STATE, learner->first, count);
    model_set_extra(learner->model, SECOND_STATE, learner->second, learner->second ? count : 0);
}

void learner_drop_state(struct learner *learner)
{
    model_set_extra(learner->model, STEPS_STATE, nullptr, 0);
    model_set_extra(learner->model, FIRST_STATE, nullptr, 0);
    model_set_extra(learner->model, SECOND_STATE, nullptr, 0);
}

static bool is_digit(float value)
{
    return value >= 0 && value < STEP_BASE;
}

bool learner_restore_state(struct learner *learner, struct bd_error *error)
{
    const size_t count = learner->model->architecture->weight_count;
    size_t digits = 0, first_count = 0, second_count = 0;
    const float *steps = model_extra(learner->model, STEPS_STATE, &digits);
    const float *first = model_extra(learner->model, FIRST_STATE, &first_count);
    const float *second = model_extra(learner->model, SECOND_STATE, &second_count);
    if (digits != 2 || !is_digit(steps[0]) || !is_digit(steps[1]) || first_count != count)
        return bd_fail(error, "it is not a checkpoint: it holds no state of an optimiser");
    if (second_count != (learner->second ? count : 0))
        return bd_fail(error, "the checkpoint was made with another optimiser than %s",
                       optimiser_names[learner->options.optimiser]);
    learner->steps = (int64_t)steps[0] * STEP_BASE + (int64_t)steps[1];
    memcpy(learner->first, first, sizeof(float) * count);
    if (learner->second)
        memcpy(learner->second, second, sizeof(float) * count);
    learner_drop_state(learner);
    return true;
}
