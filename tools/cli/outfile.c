#include "cli/outfile.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool outfile_check(const char *path, const char *signature, const char *kind,
                   struct bd_error *error)
{
    char *copy = memory_format("%s", path);
    int problem = access(dirname(copy), W_OK | X_OK) == 0 ? 0 : errno;
    free(copy);
    if (problem)
        return bd_fail(error, "cannot write %s: %s", path, strerror(problem));
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return errno == ENOENT || bd_fail(error, "cannot replace %s: %s", path, strerror(errno));
    char head[32] = "";
    ssize_t size = read(file, head, sizeof head - 1);
    close(file);
    return size == 0 || strncasecmp(head, signature, strlen(signature)) == 0 ||
           bd_fail(error, "%s is not %s, so it is not replaced: choose another name", path, kind);
}
