/* The engine's logits against PyTorch's stored ones: see tests/reference/write_expected.py. */
#include "backprop/expected.h"
#include "backprop/formula.h"
#include "nn/engine/network.h"

#include <stdlib.h>

/* Errors relative to the norm of what PyTorch gives in float64. */
static const double tolerances[] = {
    [NUMBER_FLOAT] = 1e-5, [NUMBER_WORD] = 2e-3, [NUMBER_BYTE] = 5e-2};

static double logits_error(const struct network *network, const struct field *field,
                           const json_t *expected)
{
    struct network_state *state = network_state_create(network);
    const float *logits = network_run(state, field).logits;
    double errors = 0, squares = 0;
    for (int c = 0; c < CLASSES; c++) {
        errors += pow(logits[c] - item(expected, c), 2);
        squares += pow(item(expected, c), 2);
    }
    network_state_destroy(state);
    return sqrt(errors / squares);
}

static void check(const char *name, const json_t *expected)
{
    struct bd_error error;
    const struct design design = design_from(json_object_get(expected, "design"));
    struct model *model = model_create(&design, 0, &error);
    assert_non_null(model);
    fill_weights(model);
    struct field *field = formula_fields(1, design.side);
    const struct kernels *kernels = kernels_select(CLASSIFIER_ISA_BEST);
    const enum number last = kernels->has_bytes ? NUMBER_BYTE : NUMBER_WORD;
    for (enum number kind = NUMBER_FLOAT; kind <= last; kind++) {
        struct network *network = network_create(model, kernels, kind);
        double found = logits_error(network, field, json_object_get(expected, "logits"));
        print_message("%-12s %d-bit: %.1e\n", name, 8 * number_size(kind), found);
        assert_true(found < tolerances[kind]);
        network_destroy(network);
    }
    free(field);
    model_destroy(model);
}

static void every_preset_and_option_matches_pytorch(void **)
{
    json_t *cases = json_load_file(SOURCE_DIR "/tests/reference/expected.json", 0, nullptr);
    for (int preset = 0; preset_names[preset]; preset++)
        assert_non_null(json_object_get(cases, preset_names[preset]));
    const char *name = nullptr;
    json_t *expected = nullptr;
    json_object_foreach (cases, name, expected)
        check(name, expected);
    json_decref(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_preset_and_option_matches_pytorch)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
