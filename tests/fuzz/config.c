#include "config/config.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bd_error error = {""};
    struct config *config = config_parse("plant.yaml", (const char *)data, size, &error);
    fuzz_require(config || *error.text);
    if (config)
        config_release(config);
    return 0;
}
