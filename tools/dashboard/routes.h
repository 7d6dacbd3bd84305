/* Takes a request past the guard to its handler, as libmicrohttpd's callbacks. Any thread. */
#pragma once

#include <microhttpd.h>

/* The callbacks' context. The server owns it, and changes nothing while it serves. */
struct routes {
    const char *database;
    char *state_dir;
    char *password; /* or nullptr */
};

/* Called for the headers, for each piece of the body, and once more at the end. */
enum MHD_Result routes_request(void *context, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *version, const char *piece,
                               size_t *piece_size, void **request);

void routes_completion(void *context, struct MHD_Connection *connection, void **request,
                       enum MHD_RequestTerminationCode code);
