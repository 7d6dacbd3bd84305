#include "config/plugin_loader.h"

#include "base/file.h"
#include "base/memory.h"

#include <dirent.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static char *find_installed(const char *name, struct bd_error *error)
{
    char *folder = file_plugin_folder();
    char *path = nullptr;
    char known[512] = "";
    struct dirent **entries = nullptr;
    int count = scandir(folder, &entries, nullptr, alphasort);
    for (int i = 0; i < count; i++) {
        char *suffix = strrchr(entries[i]->d_name, '.');
        if (suffix && strcmp(suffix, ".so") == 0) {
            *suffix = '\0';
            size_t used = strlen(known);
            snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "",
                     entries[i]->d_name);
            if (!path && strcasecmp(entries[i]->d_name, name) == 0)
                path = memory_format("%s%s.so", folder, entries[i]->d_name);
        }
        free(entries[i]);
    }
    if (!path)
        bd_explain(error, "no plugin \"%s\" in %s, which holds: %s", name, folder,
                   *known ? known : "none");
    free(entries);
    free(folder);
    return path;
}

static bool check_table(const struct bd_plugin *plugin, const char *path, struct bd_error *error)
{
    if (!plugin)
        return bd_fail(error, "%s is not a bearingd plugin: it does not define BD_PLUGIN", path);
    if (plugin->abi != BD_PLUGIN_ABI)
        return bd_fail(error,
                       "%s was built for plugin interface %d, and this bearingd has %d: rebuild it",
                       path, plugin->abi, BD_PLUGIN_ABI);
    const struct bd_source_ops *source = plugin->source;
    const struct bd_sink_ops *sink = plugin->sink;
    bool whole = source ? !sink && source->open && source->read && source->close
                        : sink && sink->open && sink->write && sink->close;
    return (whole && plugin->create && plugin->destroy) ||
           bd_fail(error, "%s lacks an operation that every plugin needs", path);
}

const struct bd_plugin *plugin_load(const char *name_or_path, struct bd_error *error)
{
    char *path = strchr(name_or_path, '/') ? memory_format("%s", name_or_path)
                                           : find_installed(name_or_path, error);
    if (!path)
        return nullptr;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const struct bd_plugin *plugin = library ? dlsym(library, "bd_plugin") : nullptr;
    if (!library)
        bd_explain(error, "cannot load the plugin: %s", dlerror());
    else if (!check_table(plugin, path, error))
        plugin = nullptr;
    free(path);
    return plugin;
}
