#include "daemon_link.h"

#include "base/memory.h"
#include "config/config.h"
#include "output.h"
#include "runtime/control_client.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static const char LOCAL_STATE[] = "state", SERVICE_STATE[] = "/var/lib/bearingd";

const struct bd_setting link_settings[] = {
    {BD_KEY(struct link_options, config, BD_PATH), .help = "the daemon's configuration"},
    {BD_KEY(struct link_options, state_dir, BD_PATH),
     .help =
         "or its state_dir; with neither, ./state if a daemon has used it, else /var/lib/bearingd"},
    {BD_KEY(struct link_options, json, BD_SWITCH), .help = "print one JSON object a line"},
    {0},
};

char *link_state_dir(const struct link_options *link, struct bd_error *error)
{
    if (link->state_dir)
        return memory_format("%s", link->state_dir);
    if (link->config)
        return config_state_dir(link->config, error);
    return memory_format("%s",
                         access("state/alarms.jsonl", F_OK) == 0 ? LOCAL_STATE : SERVICE_STATE);
}

enum exit_code link_ask(const struct link_options *link, json_t *request, json_t **results,
                        struct bd_error *error)
{
    json_auto_t *question = request;
    char *state_dir = link_state_dir(link, error);
    if (!state_dir)
        return EXIT_FAILED;
    json_auto_t *reply = control_request(state_dir, question, error);
    enum exit_code code = reply ? EXIT_DONE : errno == EINVAL ? EXIT_FAILED : EXIT_ABSENT;
    *results = json_incref(json_object_get(reply, "results"));
    free(state_dir);
    return code;
}

void link_print(const struct link_options *link, const json_t *results,
                void (*print)(const json_t *result))
{
    for (size_t i = 0; i < json_array_size(results); i++)
        (link->json ? output_json : print)(json_array_get(results, i));
}

enum exit_code link_run(const struct link_options *link, json_t *request,
                        void (*print)(const json_t *result), struct bd_error *error)
{
    json_auto_t *results = nullptr;
    enum exit_code code = link_ask(link, request, &results, error);
    link_print(link, results, print);
    return code;
}
