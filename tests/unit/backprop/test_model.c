/* Architectures, and model files: sound, foreign and damaged. */
#include "base/file.h"
#include "nn/safetensors.h"
#include "small.h"

#define TINY SOURCE_DIR "/tests/reference/tiny.safetensors"

enum { FILE_LIMIT = 1 << 20 };

static struct model *loaded(const char *path)
{
    struct bd_error error;
    struct model *model = model_load(path, &error);
    if (!model)
        fail_msg("%s", error.text);
    return model;
}

static void save(const struct model *model, const char *path, enum model_storage storage)
{
    struct bd_error error;
    if (!model_save(model, path, storage, &error))
        fail_msg("%s", error.text);
}

static char *contents(const char *path, size_t *size)
{
    struct bd_error error;
    char *bytes = file_read(path, FILE_LIMIT, size, &error);
    assert_non_null(bytes);
    return bytes;
}

/* torchvision documents these counts for its networks of 1000 classes. */
static void presets_have_their_published_sizes(void **)
{
    const struct {
        enum preset preset;
        int features;
        size_t learned;
        double gigamultiplies;
    } cases[] = {{PRESET_RESNET18, 512, 11689512, 1.81},
                 {PRESET_DENSENET121, 1024, 7978856, 2.83},
                 {PRESET_IDARN34, 512, 21797672, 3.66}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bd_error error;
        struct design design = design_of_preset(cases[i].preset);
        design.classes = 10;
        design.hidden = 1000;
        struct architecture *net = architecture_create(&design, &error);
        size_t learned = 0;
        for (const struct parameter *p = net->parameters; strcmp(p->name, "head.weight") != 0; p++)
            learned += p->role < ROLE_MEAN && p->role != ROLE_ECA ? p->count : 0;
        assert_int_equal(learned, cases[i].learned);
        assert_int_equal(net->layers[net->features].channels, cases[i].features);
        assert_true(fabs(architecture_multiplies(net) / 1e9 - cases[i].gigamultiplies) < 0.01);
        architecture_destroy(net);
    }
}

static void weights_saved_by_pytorch_load_unchanged(void **)
{
    struct model *model = loaded(TINY);
    struct model *expected = made(model->architecture->design, 0);
    fill_weights(expected);
    assert_memory_equal(model->weights, expected->weights, weight_bytes(expected));
    assert_string_equal(model->classes[1].name, "spall");
    assert_int_equal(model->classes[1].fault, FAULT_OUTER);
    model_destroy(expected);
    model_destroy(model);
}

static void everything_survives_a_file(void **state)
{
    struct model *model = made(small_design(NORM_BATCH), 5);
    model->rate_hz = 20480.5;
    model->step = 77;
    model->encoding = (struct encoding){FIELD_GASF, FIELD_SIGNED, 512, 128, SMALL_SIDE};
    model->classes[2] = (struct model_class){"Käfig \"crc32\":\"", FAULT_CAGE};
    json_object_set_new(model->provenance, "crc32", json_string("12345678"));
    json_object_set_new(model->scores, "accuracy", json_real(0.1));
    model_set_extra(model, "gate", (float[]){9}, 1);
    model_set_extra(model, "gate", (float[]){1, 2, 3}, 3);
    save(model, *state, MODEL_FLOAT32);

    struct model *copy = loaded(*state);
    size_t count = 0;
    assert_memory_equal(copy->weights, model->weights, weight_bytes(model));
    assert_true(copy->rate_hz == model->rate_hz && copy->step == model->step);
    assert_memory_equal(&copy->encoding, &model->encoding, sizeof model->encoding);
    assert_memory_equal(copy->classes, model->classes, sizeof model->classes);
    assert_true(json_equal(copy->provenance, model->provenance) &&
                json_equal(copy->scores, model->scores));
    assert_memory_equal(model_extra(copy, "gate", &count), ((float[]){1, 2, 3}), 3 * sizeof(float));
    assert_int_equal(count, 3);
    model_destroy(copy);
    model_destroy(model);
}

static void int8_is_small_close_and_rounded_only_once(void **state)
{
    struct model *original = made(small_design(NORM_GROUP), 5);
    struct model *rounded = made(small_design(NORM_GROUP), 5);
    model_round_filters(rounded);
    for (size_t i = 0; i < original->architecture->weight_count; i++)
        assert_true(fabsf(rounded->weights[i] - original->weights[i]) < 0.004);
    for (int again = 0; again < 2; again++) {
        size_t size = 0;
        save(again ? rounded : original, *state, MODEL_INT8);
        free(contents(*state, &size));
        assert_true(size < weight_bytes(original) * 2 / 5);
        struct model *copy = loaded(*state);
        assert_memory_equal(copy->weights, rounded->weights, weight_bytes(rounded));
        model_destroy(copy);
    }
    model_destroy(rounded);
    model_destroy(original);
}

static void a_bad_model_does_not_replace_a_good_file(void **state)
{
    struct bd_error error;
    struct model *model = made(small_design(NORM_GROUP), 5);
    save(model, *state, MODEL_FLOAT32);
    model_tensor(model, model->architecture->layers[3].weight)[5] = NAN;
    for (int storage = MODEL_FLOAT32; storage <= MODEL_INT8; storage++) {
        assert_false(model_save(model, *state, storage, &error));
        assert_says(&error, "layer1.0.conv1.weight");
        assert_says(&error, "NaN");
    }
    model_destroy(loaded(*state));
    model_destroy(model);
}

static void every_cut_and_flipped_bit_is_refused(void **state)
{
    struct bd_error error;
    struct model *model = loaded(TINY);
    save(model, *state, MODEL_INT8);
    model_destroy(model);
    size_t size = 0;
    char *bytes = contents(*state, &size);
    for (size_t at = 0; at < size; at += at < 200 ? 1 : 7) {
        assert_null(model_parse(bytes, at, &error));
        bytes[at] = (char)(bytes[at] ^ 1 << at % 8);
        assert_null(model_parse(bytes, size, &error));
        bytes[at] = (char)(bytes[at] ^ 1 << at % 8);
    }
    assert_null(model_parse(bytes, size - 1, &error));
    assert_says(&error, "cut short");
    assert_null(model_parse(bytes, size + 1, &error));
    assert_says(&error, "damaged");
    bytes[size - 4] ^= 1;
    assert_null(model_parse(bytes, size, &error));
    assert_says(&error, "checksum");
    free(bytes);
}

/* PyTorch's file, which has no checksum, with one text of its header replaced. */
static char *edited(const char *old, const char *new, size_t *size)
{
    char *bytes = contents(TINY, size);
    const char *found = memmem(bytes, *size, old, strlen(old));
    assert_non_null(found);
    char *result = nullptr;
    const char *rest = found + strlen(old), *end = bytes + *size;
    uint64_t header_size = *(uint64_t *)bytes + strlen(new) - strlen(old);
    FILE *stream = open_memstream(&result, size);
    memcpy(bytes, &header_size, sizeof header_size);
    fwrite(bytes, 1, found - bytes, stream);
    fputs(new, stream);
    fwrite(rest, 1, end - rest, stream);
    assert_int_equal(fclose(stream), 0);
    free(bytes);
    return result;
}

static void each_fault_in_a_header_is_named(void **)
{
    const char *const cases[][3] = {
        {"\"version\":\"1\"", "\"version\":\"2\"", "version 2, newer than"},
        {"\"version\":\"1\"", "\"version\":\"one\"", "version is missing or malformed"},
        {"bearingd-model", "pt", "bare weights"},
        {"resnet18", "vgg", "unknown preset \"vgg\""},
        {"width\\\": 16", "width\\\": 24", "multiple of 16"},
        {"width\\\": 16", "width\\\": 64", "too small for the"},
        {"width\\\": 16", "width\\\": 4294967312", "width must be a whole number"},
        {"[1, 0, 0, 0]", "[1, 0, 1, 0]", "only the last stages"},
        {"[1, 0, 0, 0]", "[65, 0, 0, 0]", "from 1 to 64"},
        {"stem_stride\\\": 2", "stem_stride\\\": 0", "stride must be from 1 to 3"},
        {"stem_kernel\\\": 3", "stem_kernel\\\": 4", "conv1.weight: its shape does not fit"},
        {"\\\"channel", "\\\"none", "eca.conv.weight: this architecture has no place"},
        {"resized\\\": 32", "resized\\\": 64", "the encoding makes one of 64"},
        {"12000", "0", "rate_hz must be"},
        {"step\\\": 200", "step\\\": 0", "step must be"},
        {"window\\\": 400", "window\\\": 100", "more points than its window"},
        {"spall", "healthy", "\"healthy\" is there twice"},
        {"outer", "rust", "unknown fault \"rust\""},
        {"\"signal\"", "\"sign\"", "signal: missing"},
        {"\"fc.bias\"", "\"fc.bios\"", "fc.bias: missing"},
        {"\"fc.bias\":{\"dtype\":\"F32\"", "\"fc.bias\":{\"dtype\":\"I32\"", "type must be"},
        {"\"shape\":[2]", "\"shape\":[3]", "does not agree"},
        {"\"shape\":[2]", "\"shape\":[2147483647,2147483647]", "shape is malformed"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bd_error error;
        size_t size = 0;
        char *bytes = edited(cases[i][0], cases[i][1], &size);
        assert_null(model_parse(bytes, size, &error));
        assert_says(&error, cases[i][2]);
        free(bytes);
    }
}

static void impossible_weights_are_named(void **)
{
    const struct {
        const char *tensor;
        float value;
        const char *words;
    } cases[] = {{"fc.weight", NAN, "fc.weight: it holds NaN"},
                 {"conv1.weight", INFINITY, "conv1.weight: it holds NaN or infinity"},
                 {"bn1.running_var", -1, "a variance is negative"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bd_error error;
        struct safetensors file;
        struct tensor tensor;
        size_t size = 0;
        char *bytes = contents(TINY, &size);
        assert_true(safetensors_open(&file, bytes, size, &error));
        assert_true(safetensors_find(&file, cases[i].tensor, &tensor));
        memcpy((void *)tensor.bytes, &cases[i].value, sizeof(float));
        assert_null(model_parse(bytes, size, &error));
        assert_says(&error, cases[i].words);
        safetensors_close(&file);
        free(bytes);
    }
}

static void half_precision_is_read(void **)
{
    struct bd_error error;
    const uint16_t halves[] = {0x3c00, 0xc100, 0x0001, 0x7c00};
    float values[4];
    assert_true(
        tensor_read(&(struct tensor){ELEMENT_F16, .count = 3, .bytes = halves}, values, &error));
    assert_memory_equal(values, ((float[]){1, -2.5F, 0x1p-24F}), 3 * sizeof(float));
    assert_false(
        tensor_read(&(struct tensor){ELEMENT_F16, .count = 4, .bytes = halves}, values, &error));
    assert_true(
        tensor_read(&(struct tensor){ELEMENT_BF16, .count = 2, .bytes = halves}, values, &error));
    assert_memory_equal(values, ((float[]){0x1p-7F, -8}), 2 * sizeof(float));
}

static void a_missing_model_is_named(void **)
{
    struct bd_error error;
    assert_null(model_load("absent", &error));
    assert_says(&error, "no model \"absent\"");
    assert_null(model_load(SOURCE_DIR "/CMakeLists.txt", &error));
    assert_says(&error, "CMakeLists.txt: not a safetensors file");
}

static void transfer_keeps_the_body_and_classes_of_the_same_name(void **state)
{
    struct bd_error error;
    struct model *source = loaded(TINY);
    struct design design = source->architecture->design;
    design.classes = 3;
    const struct layer *last = &source->architecture->layers[source->architecture->layer_count - 1];
    const size_t body = source->architecture->parameters[last->weight].offset * sizeof(float);
    const size_t row = last->input_channels * sizeof(float);
    size_t size = 0;
    char *bare = edited("bearingd-model", "pt", &size);
    assert_true(file_replace(*state, bare, size, &error));

    for (int ours = 0; ours < 2; ours++) {
        struct model *model = made(design, 1), *fresh = made(design, 1);
        model->classes[0] = source->classes[1];
        assert_true(model_take_weights(model, ours ? TINY : *state, &error));
        assert_memory_equal(model->weights, source->weights, body);
        const char *head = (char *)model->weights + body,
                   *fresh_head = (char *)fresh->weights + body;
        assert_memory_equal(head, ours ? (char *)source->weights + body + row : fresh_head, row);
        assert_memory_equal(head + row, fresh_head + row, 2 * row);
        model_destroy(fresh);
        model_destroy(model);
    }
    design.blocks[0] = 2;
    struct model *deeper = made(design, 1), *fresh = made(design, 1);
    assert_false(model_take_weights(deeper, TINY, &error));
    assert_says(&error, "layer1.1.conv1.weight: missing");
    assert_memory_equal(deeper->weights, fresh->weights, weight_bytes(fresh));
    model_destroy(fresh);
    model_destroy(deeper);
    model_destroy(source);
    free(bare);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(presets_have_their_published_sizes),
        cmocka_unit_test(weights_saved_by_pytorch_load_unchanged),
        cmocka_unit_test(everything_survives_a_file),
        cmocka_unit_test(int8_is_small_close_and_rounded_only_once),
        cmocka_unit_test(a_bad_model_does_not_replace_a_good_file),
        cmocka_unit_test(every_cut_and_flipped_bit_is_refused),
        cmocka_unit_test(each_fault_in_a_header_is_named),
        cmocka_unit_test(impossible_weights_are_named),
        cmocka_unit_test(half_precision_is_read),
        cmocka_unit_test(a_missing_model_is_named),
        cmocka_unit_test(transfer_keeps_the_body_and_classes_of_the_same_name),
    };
    return cmocka_run_group_tests(tests, make_path, remove_path);
}
