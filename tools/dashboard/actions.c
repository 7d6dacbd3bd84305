/* Passes the few commands that the page offers on to the daemon. */
#include "exchange.h"

#include "base/memory.h"
#include "runtime/control_client.h"

#include <string.h>

static bool is_offered(const json_t *request)
{
    static const char *const offered[] = {"ack", "shelve", "capture"};
    const char *command = json_string_value(json_object_get(request, "command"));
    for (size_t i = 0; command && i < COUNT_OF(offered); i++)
        if (strcmp(command, offered[i]) == 0)
            return true;
    return false;
}

bool answer_control(struct exchange *exchange)
{
    json_t *request = json_loadb(exchange->body, exchange->body_size, 0, nullptr);
    if (is_offered(request))
        exchange->json = control_request(exchange->state_dir, request, &exchange->error);
    else
        bd_explain(&exchange->error, "expected an object whose command is ack, shelve or capture");
    json_decref(request);
    return exchange->json != nullptr;
}
