/* One client's connection, in the text protocol of libiio 0.x's iiod. */
#pragma once

#include "iiosim/rig.h"

/* Answers requests until the client leaves, then closes the socket. Each on a thread of its own. */
void session_serve(struct rig *rig, int socket);
