#include "nn/model.h"
#include "base/memory.h"
#include "fuzz.h"
#include "nn/classifier.h"

#include <math.h>

enum { MOST_VALUES_RUN = 200000 }; /* larger networks would leave no time for other inputs */

/* Whatever the parser accepts, the engine must be able to run. */
static void classify(const struct model *model)
{
    struct bd_error error;
    struct classifier *classifier = classifier_create(model, nullptr, &error);
    if (!classifier)
        return;
    struct classifier_workspace *workspace = classifier_workspace_create(classifier);
    float *window = memory_new((size_t)model->encoding.window, sizeof *window);
    for (int i = 0; i < model->encoding.window; i++)
        window[i] = (float)(i * i % 17);
    struct classifier_result result = classifier_run(workspace, window);
    fuzz_require(!result.valid ||
                 (result.class_index < (size_t)model->class_count && isfinite(result.confidence)));
    free(window);
    classifier_workspace_destroy(workspace);
    classifier_destroy(classifier);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bd_error error = {""};
    struct model *model = model_parse(data, size, &error);
    fuzz_require(model || *error.text);
    if (!model)
        return 0;
    if (model->architecture->value_count <= MOST_VALUES_RUN)
        classify(model);
    model_destroy(model);
    return 0;
}
