#include "file/recording.h"
#include "fuzz.h"

#include <string.h>

/* The other formats are parsed by libraries, which have fuzzers of their own. */
static bool is_text(const uint8_t *data, size_t size)
{
    return size < 4 || (data[0] != 'R' && memcmp(data, "riff", 4) != 0 &&
                        memcmp(data, "fLaC", 4) != 0 && memcmp(data, "MATL", 4) != 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!is_text(data, size))
        return 0;
    struct recording_options options = {.rate_hz = size % 3 ? 0 : 8000,
                                        .channel.channel = size % 5 ? "1" : nullptr};
    struct recording_info info;
    struct bd_error error = {""};
    size_t count;
    float *samples = recording_read_all(fuzz_file(data, size), &options, &info, &count, &error);
    fuzz_require(samples ? count > 0 && count <= size && info.rate_hz >= RECORDING_LEAST_RATE_HZ
                         : *error.text != 0);
    free(samples);
    return 0;
}
