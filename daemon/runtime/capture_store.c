#include "runtime/capture_store.h"

#include "base/file.h"
#include "base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_DESCRIPTION_BYTES = 1 << 20 };

char *capture_path(const char *state_dir, const char *name, const char *extension)
{
    return memory_format("%s/captures/%s.%s", state_dir, name, extension);
}

static bool check_version(const json_t *description, const char *path, struct bd_error *error)
{
    json_int_t version = json_integer_value(json_object_get(description, "v"));
    if (version > CAPTURE_VERSION)
        return bd_fail(error,
                       "%s is from a newer bearingd: its version is %lld and this one knows %d",
                       path, version, CAPTURE_VERSION);
    return version > 0 || bd_fail(error, "%s does not describe a capture", path);
}

json_t *capture_read(const char *state_dir, const char *name, struct bd_error *error)
{
    if (!name[0] || strchr(name, '/')) {
        bd_explain(error, "\"%s\" is not the name of a capture", name);
        return NULL;
    }
    char *path = capture_path(state_dir, name, "json");
    char *text = file_read(path, MOST_DESCRIPTION_BYTES, NULL, error);
    json_t *description = text ? json_loads(text, 0, NULL) : NULL;
    if (text && !check_version(description, path, error)) {
        json_decref(description);
        description = NULL;
    }
    free(text);
    free(path);
    return description;
}

static int is_description(const struct dirent *entry)
{
    const char *extension = strrchr(entry->d_name, '.');
    return extension && strcmp(extension, ".json") == 0;
}

json_t *capture_names(const char *state_dir, struct bd_error *error)
{
    char *folder = memory_format("%s/captures", state_dir);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_description, alphasort);
    json_t *names = NULL;
    if (count >= 0 || (errno == ENOENT && access(state_dir, F_OK) == 0))
        names = json_array();
    else
        bd_explain(error, "cannot read %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        const char *file = entries[i]->d_name;
        json_array_append_new(names, json_stringn(file, strlen(file) - strlen(".json")));
        free(entries[i]);
    }
    free(entries);
    free(folder);
    return names;
}
