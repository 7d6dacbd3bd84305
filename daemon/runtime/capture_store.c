#include "runtime/capture_store.h"

#include "base/fault.h"
#include "base/file.h"
#include "base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_DESCRIPTION_BYTES = 1 << 20, MOST_LABEL_BYTES = 64 };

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
        return nullptr;
    }
    char *path = capture_path(state_dir, name, "json");
    char *text = file_read(path, MOST_DESCRIPTION_BYTES, nullptr, error);
    json_auto_t *description = text ? json_loads(text, 0, nullptr) : nullptr;
    bool good = text && check_version(description, path, error);
    free(text);
    free(path);
    return good ? json_incref(description) : nullptr;
}

json_t *capture_read_beside(const char *recording, struct bd_error *error)
{
    const char *extension = strrchr(recording, '.');
    if (!extension || strcmp(extension, ".wav") != 0)
        return json_null();
    char *path = memory_format("%.*s.json", (int)(extension - recording), recording);
    char *text = file_read(path, MOST_DESCRIPTION_BYTES, nullptr, error);
    json_auto_t *description = text ? json_loads(text, 0, nullptr) : nullptr;
    /* Other programs leave JSON beside their recordings too. */
    bool ours = json_object_get(description, "trigger") && json_object_get(description, "v");
    json_t *result = !ours                                     ? json_null()
                     : check_version(description, path, error) ? json_incref(description)
                                                               : nullptr;
    free(text);
    free(path);
    return result;
}

bool capture_label(const char *state_dir, const char *name, const char *label, const char *fault,
                   struct bd_error *error)
{
    enum fault location = FAULT_NONE;
    if (strlen(label) >= MOST_LABEL_BYTES)
        return bd_fail(error, "a label must be shorter than %d bytes", MOST_LABEL_BYTES);
    if (*label && !fault_from_label(fault ? fault : label, &location))
        return bd_fail(error,
                       "\"%s\" names no fault: give --fault normal, inner, outer, ball or cage",
                       fault ? fault : label);
    json_auto_t *description = capture_read(state_dir, name, error);
    if (!description)
        return false;
    if (json_object_set_new(description, "label", *label ? json_string(label) : json_null()))
        return bd_fail(error, "the label is not valid UTF-8 text");
    json_object_set_new(description, "fault",
                        *label ? json_string(fault_names[location]) : json_null());
    char *path = capture_path(state_dir, name, "json");
    char *text = json_dumps(description, JSON_INDENT(1));
    bool saved = file_replace(path, text, strlen(text), error);
    free(text);
    free(path);
    return saved;
}

static int is_description(const struct dirent *entry)
{
    const char *extension = strrchr(entry->d_name, '.');
    return extension && strcmp(extension, ".json") == 0;
}

json_t *capture_names(const char *state_dir, struct bd_error *error)
{
    char *folder = memory_format("%s/captures", state_dir);
    struct dirent **entries = nullptr;
    int count = scandir(folder, &entries, is_description, alphasort);
    json_t *names = nullptr;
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
