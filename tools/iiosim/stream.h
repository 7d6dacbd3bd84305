/* An open buffer: raw scans in real time, lost as a kernel loses them. For one thread at a time. */
#pragma once

#include "iiosim/rig.h"

struct stream;

/* `enabled` has a flag for each channel, of which one at least is set. */
struct stream *stream_open(struct rig *rig, const bool *enabled, size_t buffer_scans);

/* Takes nullptr too. */
void stream_close(struct stream *stream);

size_t stream_scan_bytes(const struct stream *stream);

/*
 * Returns as soon as the last of up to `*scans` scans has been measured, sets `*scans` to their
 * number and returns them; they last until the next call. Otherwise it returns nullptr with errno
 * ETIMEDOUT, after `timeout_s`, or ENODATA, at the end of a recording.
 */
const uint8_t *stream_read(struct stream *stream, size_t *scans, double timeout_s);
