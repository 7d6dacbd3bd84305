#include "runtime/loaded_model.h"

#include "base/memory.h"

#include <stdlib.h>

struct loaded_model *loaded_model_create(const char *name, size_t workspace_count,
                                         struct bd_error *error)
{
    struct loaded_model *network = memory_new(1, sizeof *network);
    network->name = memory_format("%s", name);
    network->model = model_load(name, error);
    network->classifier =
        network->model ? classifier_create(network->model, nullptr, error) : nullptr;
    if (!network->classifier) {
        loaded_model_destroy(network);
        return nullptr;
    }
    network->workspace_count = workspace_count;
    network->workspaces = memory_new(workspace_count, sizeof(struct classifier_workspace *));
    for (size_t i = 0; i < workspace_count; i++)
        network->workspaces[i] = classifier_workspace_create(network->classifier);
    for (int i = 0; i < network->model->class_count; i++) {
        json_auto_t *text = json_string(network->model->classes[i].name);
        network->quoted_classes[i] = json_dumps(text, JSON_ENCODE_ANY);
    }
    return network;
}

void loaded_model_destroy(struct loaded_model *network)
{
    for (size_t i = 0; i < network->workspace_count; i++)
        classifier_workspace_destroy(network->workspaces[i]);
    for (size_t i = 0; i < MAX_CLASSES; i++)
        free(network->quoted_classes[i]);
    if (network->classifier)
        classifier_destroy(network->classifier);
    if (network->model)
        model_destroy(network->model);
    free(network->workspaces);
    free(network->name);
    free(network);
}
