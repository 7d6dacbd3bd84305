/*
 * Makes libiio contexts without waiting long. libiio itself waits five seconds for a host that is
 * off or frozen, and a name lookup may take longer. For one thread at a time.
 */
#pragma once

#include <bearingd/plugin.h>
#include <iio.h>

struct attempt;

/* Refuses what libiio cannot open, and an empty "ip:", which would search the network. */
bool context_check_uri(const char *uri, struct bd_error *error);

/*
 * Waits for at most `patience_s`. An attempt that is still going stays in `*attempt`, which is
 * nullptr at first, and the next call takes it up, so that a slow link gets through in the end.
 */
struct iio_context *context_connect(const char *uri, double patience_s, struct attempt **attempt,
                                    struct bd_error *error);

/* Leaves an attempt to end by itself. Takes nullptr too. */
void context_abandon(struct attempt *attempt);
