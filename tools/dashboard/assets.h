/* The page's files, built into the program, since plants have no internet. Any thread. */
#pragma once

struct asset {
    const char *path, *type, *text;
};

/* nullptr if no file has this path. */
const struct asset *asset_find(const char *path);
