#include "base/file.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *file_read(const char *path, size_t limit, size_t *size, struct bd_error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file) {
        bd_explain(error, "cannot read %s: %s", path, strerror(errno));
        return nullptr;
    }
    struct stat status = {};
    fstat(fileno(file), &status);
    bool too_large = (size_t)status.st_size > limit;
    char *data = nullptr;
    size_t length = 0;
    /* A pipe states no size, so the buffer grows until the end. */
    for (size_t room = (size_t)status.st_size + 1; !too_large; room *= 2) {
        data = memory_resize(data, room, 1);
        length += fread(data + length, 1, room - length, file);
        too_large = length > limit;
        if (feof(file) || ferror(file))
            break;
    }
    if (too_large || ferror(file)) {
        if (too_large)
            bd_explain(error, "%s is larger than the limit of %zu bytes", path, limit);
        else
            bd_explain(error, "cannot read %s: %s", path, strerror(errno));
        free(data);
        data = nullptr;
    } else {
        data[length] = '\0';
        if (size)
            *size = length;
    }
    fclose(file);
    return data;
}

bool file_sync_folder_of(const char *path)
{
    char *copy = memory_format("%s", path);
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(copy);
    if (folder < 0)
        return false;
    bool synced = fsync(folder) == 0;
    close(folder);
    return synced;
}

bool file_replace(const char *path, const void *data, size_t size, struct bd_error *error)
{
    char *draft = memory_format("%s.part", path);
    FILE *file = fopen(draft, "wbe");
    bool done = file && fwrite(data, 1, size, file) == size && fflush(file) == 0 &&
                fsync(fileno(file)) == 0 && rename(draft, path) == 0 && file_sync_folder_of(path);
    if (!done) {
        bd_explain(error, "cannot write %s: %s", path, strerror(errno));
        unlink(draft);
    }
    if (file)
        fclose(file);
    free(draft);
    return done;
}

bool file_make_folder(const char *path, struct bd_error *error)
{
    char *parent = memory_format("%s/", path);
    bool made = true;
    for (char *end = strchr(parent + 1, '/'); end && made; end = strchr(end + 1, '/')) {
        *end = '\0';
        if (mkdir(parent, 0750) && errno != EEXIST)
            made = bd_fail(error, "cannot make the folder %s: %s", parent, strerror(errno));
        *end = '/';
    }
    free(parent);
    return made;
}

static char *under_prefix(const char *folder, const char *name)
{
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        snprintf(program, sizeof program, "%s", program_invocation_name);
    return memory_format("%s/%s/%s", dirname(dirname(program)), folder, name);
}

char *file_plugin_folder(void)
{
    return under_prefix(BEARINGD_PLUGIN_DIR, "");
}

char *file_shipped(const char *name)
{
    return under_prefix(BEARINGD_DATA_DIR, name);
}

char *file_read_line(const char *path, struct bd_error *error)
{
    char *text = file_read(path, 4096, nullptr, error);
    if (!text)
        return nullptr;
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        memmove(text, text + 3, strlen(text) - 2);
    text[strcspn(text, "\r\n")] = '\0';
    return text;
}
