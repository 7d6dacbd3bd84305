#include "cli/outfile.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Enough to reach past the text that a MATLAB file begins with. */
enum { HEAD_SIZE = 512 };

/* The start of what is at a path now. Only a regular file has any. */
struct head {
    char bytes[HEAD_SIZE + 1];
    size_t size;
    bool is_special; /* a device, a pipe or a folder */
};

static bool read_head(const char *path, struct head *head, struct bd_error *error)
{
    *head = (struct head){};
    struct stat status;
    if (stat(path, &status) != 0)
        return true; /* nothing to lose; writing reports any trouble */
    head->is_special = !S_ISREG(status.st_mode);
    if (head->is_special || status.st_size == 0)
        return true;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? -1 : read(file, head->bytes, HEAD_SIZE);
    if (size < 0)
        bd_explain(error, "cannot replace %s: %s", path, strerror(errno));
    else
        head->size = (size_t)size;
    if (file >= 0)
        close(file);
    return size >= 0;
}

static bool refuse(const char *path, const char *kind, struct bd_error *error)
{
    return bd_fail(error, "%s is not %s, so it is not replaced: choose another name", path, kind);
}

bool outfile_check_folder(const char *path, struct bd_error *error)
{
    char *copy = memory_format("%s", path);
    int problem = access(dirname(copy), W_OK | X_OK) == 0 ? 0 : errno;
    free(copy);
    return !problem || bd_fail(error, "cannot write %s: %s", path, strerror(problem));
}

bool outfile_check(const char *path, const char *signature, const char *kind,
                   struct bd_error *error)
{
    struct head head;
    if (!outfile_check_folder(path, error) || !read_head(path, &head, error))
        return false;
    bool same_kind = head.size == 0 || strncasecmp(head.bytes, signature, strlen(signature)) == 0;
    return (same_kind && !head.is_special) || refuse(path, kind, error);
}

bool outfile_check_text(const char *path, struct bd_error *error)
{
    struct head head;
    return read_head(path, &head, error) &&
           (!memchr(head.bytes, '\0', head.size) || refuse(path, "text", error));
}

bool outfile_check_wav(const char *path, struct bd_error *error)
{
    enum { FORM_AT = 8 }; /* after RIFF or RF64, and a size */
    struct head head;
    return read_head(path, &head, error) &&
           (head.size == 0 || memcmp(head.bytes + FORM_AT, "WAVE", strlen("WAVE")) == 0 ||
            refuse(path, "a WAV file", error));
}
