#include "file/lines.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUFFER_BYTES = 1 << 16 }; /* also the longest line: 1,024 columns of 60 characters */

struct lines {
    int file;
    off_t offset; /* of the first byte not yet in the buffer */
    bool exhausted;
    char line_end;
    size_t number;
    struct span unread;
    char buffer[BUFFER_BYTES + 1 + LINE_PADDING];
};

static bool refill(struct lines *lines, struct bd_error *error)
{
    size_t kept = span_size(lines->unread);
    if (kept == BUFFER_BYTES)
        return bd_fail(error, "line %zu is over %d bytes long; a recording has one sample a line",
                       lines->number + 1, BUFFER_BYTES);
    memmove(lines->buffer, lines->unread.start, kept);
    ssize_t added = pread(lines->file, lines->buffer + kept, BUFFER_BYTES - kept, lines->offset);
    if (added < 0)
        return bd_fail(error, "%s", strerror(errno));
    lines->buffer[kept + added] = 0;
    lines->offset += added;
    lines->exhausted = added == 0;
    lines->unread = (struct span){lines->buffer, lines->buffer + kept + added};
    return true;
}

bool lines_go_to(struct lines *lines, size_t number, struct bd_error *error)
{
    lines->offset = 0;
    lines->number = 0;
    lines->unread = (struct span){lines->buffer, lines->buffer};
    if (!refill(lines, error) || !notation_begin(&lines->unread, error))
        return false;
    lines->line_end = memchr(lines->unread.start, '\n', span_size(lines->unread)) ? '\n' : '\r';
    enum line_result result = LINE_READ;
    for (struct span line; result == LINE_READ && lines->number + 1 < number;)
        result = lines_next(lines, &line, error);
    return result != LINE_FAILED;
}

struct lines *lines_open(const char *path, struct bd_error *error)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        bd_explain(error, "%s", strerror(errno));
        return nullptr;
    }
    struct lines *lines = memory_new(1, sizeof *lines);
    lines->file = file;
    if (lines_go_to(lines, 1, error))
        return lines;
    lines_close(lines);
    return nullptr;
}

void lines_close(struct lines *lines)
{
    if (lines)
        close(lines->file);
    free(lines);
}

enum line_result lines_next(struct lines *lines, struct span *line, struct bd_error *error)
{
    const char *end;
    while (!(end = memchr(lines->unread.start, lines->line_end, span_size(lines->unread))) &&
           !lines->exhausted)
        if (!refill(lines, error))
            return LINE_FAILED;
    if (!end && span_size(lines->unread) == 0)
        return LINE_END;
    *line = (struct span){lines->unread.start, end ? end : lines->unread.end};
    lines->unread.start = end ? end + 1 : lines->unread.end;
    while (line->end > line->start && line->end[-1] == '\r')
        line->end--;
    lines->number++;
    return LINE_READ;
}

size_t lines_number(const struct lines *lines)
{
    return lines->number;
}
