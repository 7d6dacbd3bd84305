/* A YAML file, read into structs by tables of settings. Every error gives the file and line. */
#pragma once

#include "base/error.h"
#include "config/setting.h"

#include <yaml.h>

struct document {
    yaml_document_t yaml;
    const char *path;
    const char *folder; /* absolute; where relative paths start */
    struct pool *pool;  /* owns every value that is read */
    struct bd_error *error;
};

/* `path` is for messages and relative paths. On success, close it. */
bool document_open(struct document *document, const char *path, const char *text, size_t size,
                   struct pool *pool, struct bd_error *error);
void document_close(struct document *document);

/* "FILE:LINE", owned by the pool. */
const char *document_place(struct document *document, const yaml_node_t *node);

/* Puts the node's place in front of the error, and yields false. */
#define document_blame(document, node) \
    error_within((document)->error, "%s", document_place(document, node))

/* The value under `key`, or nullptr if there is none or `mapping` is no mapping. */
yaml_node_t *document_find(struct document *document, const yaml_node_t *mapping, const char *key);

/* Checks that `key` holds a list and counts it. No key, or an empty one, is an empty list. */
bool document_list(struct document *document, const yaml_node_t *mapping, const char *key,
                   size_t most, size_t *count);
yaml_node_t *document_item(struct document *document, const yaml_node_t *mapping, const char *key,
                           size_t index);

/* The text of a scalar, or nullptr. */
const char *document_text(const yaml_node_t *node);

/*
 * Fills `slots` from a mapping. Any other key is an error, but for `others`, which the caller reads
 * itself; that list ends with nullptr. `what` names the mapping, such as "a point".
 */
bool document_read(struct document *document, const yaml_node_t *mapping, struct slots *slots,
                   const char *const *others, const char *what);

/* A path made absolute from the document's folder, owned by the pool. */
const char *document_path(struct document *document, const char *path);
