/* Requests go to a running pipeline, whose one point plays noise. */
#include "base/memory.h"
#include "base/random.h"
#include "fuzz.h"
#include "runtime/control_requests.h"

#include <ftw.h>
#include <string.h>

static struct runtime runtime;
static char state_dir[] = "/dev/shm/bearingd-fuzz-XXXXXX";

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

static void stop(void)
{
    runtime_stop(&runtime, nullptr);
    nftw(state_dir, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void start(void)
{
    static char digits[8000];
    struct random random = {1};
    for (size_t i = 0; i < sizeof digits; i++)
        digits[i] = (char)(i % 2 ? '\n' : '0' + random_below(&random, 10));
    fuzz_require(mkdtemp(state_dir));
    char *text = memory_format("state_dir: %s\n"
                               "captures: {before: 1, after: 0, max_size: 10MB}\n"
                               "sinks: [{plugin: sqlite}]\n"
                               "sources:\n"
                               "  - {plugin: file, path: %s, rate_hz: 4000, real_time: true,\n"
                               "     loop: true, points: [{name: pump}]}\n",
                               state_dir, fuzz_file((const uint8_t *)digits, sizeof digits));
    struct bd_error error;
    struct config *config = config_parse("plant.yaml", text, strlen(text), &error);
    if (!config || !runtime_start(&runtime, config, &error)) {
        fprintf(stderr, "%s\n", error.text);
        abort();
    }
    config_release(config);
    free(text);
    atexit(stop);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!runtime.workers)
        start();
    json_t *reply = control_answer(&runtime, (const char *)data, size);
    fuzz_require(json_is_array(json_object_get(reply, "results")) !=
                 json_is_string(json_object_get(reply, "error")));
    json_decref(reply);
    return 0;
}
