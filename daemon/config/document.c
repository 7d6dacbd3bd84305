#include "config/document.h"

#include "base/memory.h"
#include "base/spelling.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* A real configuration nests six deep. libyaml's time grows with the square of these three. */
enum { MOST_DEPTH = 32, MOST_ANCHORS = 1000, MOST_ALIASES = 20000 };
enum { MOST_LIST_ITEMS = 1000, MOST_TEXT_BYTES = 4096 };
/* A mapping may merge one that merges another, and so on. */
enum { MOST_MERGES = 8 };

static const char MERGE_KEY[] = "<<";

static bool explain_syntax(const yaml_parser_t *parser, const char *path, struct bd_error *error)
{
    if (parser->error == YAML_READER_ERROR)
        return bd_fail(error, "%s: %s at byte %zu: save the file as UTF-8", path, parser->problem,
                       parser->problem_offset);
    bool tab = parser->buffer.pointer && *parser->buffer.pointer == '\t';
    return bd_fail(error, "%s:%zu: not valid YAML: %s%s%s%s", path, parser->problem_mark.line + 1,
                   parser->problem ? parser->problem : "out of memory", parser->context ? " " : "",
                   parser->context ? parser->context : "",
                   tab ? "; indent with spaces, not tabs" : "");
}

static bool check_limits(yaml_parser_t *parser, const char *path, struct bd_error *error)
{
    int depth = 0;
    size_t seen[YAML_SCALAR_TOKEN + 1] = {};
    for (yaml_token_t token; !seen[YAML_STREAM_END_TOKEN];) {
        if (!yaml_parser_scan(parser, &token))
            return explain_syntax(parser, path, error);
        yaml_token_type_t type = token.type;
        size_t line = token.start_mark.line + 1;
        yaml_token_delete(&token);
        seen[type]++;
        depth += type == YAML_BLOCK_SEQUENCE_START_TOKEN ||
                 type == YAML_BLOCK_MAPPING_START_TOKEN || type == YAML_FLOW_SEQUENCE_START_TOKEN ||
                 type == YAML_FLOW_MAPPING_START_TOKEN;
        depth -=
            depth > 0 && (type == YAML_BLOCK_END_TOKEN || type == YAML_FLOW_SEQUENCE_END_TOKEN ||
                          type == YAML_FLOW_MAPPING_END_TOKEN);
        if (depth > MOST_DEPTH)
            return bd_fail(error, "%s:%zu: nested deeper than the limit of %d", path, line,
                           MOST_DEPTH);
        if (seen[YAML_ANCHOR_TOKEN] + seen[YAML_TAG_DIRECTIVE_TOKEN] > MOST_ANCHORS ||
            seen[YAML_ALIAS_TOKEN] > MOST_ALIASES)
            return bd_fail(error, "%s:%zu: past the limit of %d anchors and %d aliases", path, line,
                           MOST_ANCHORS, MOST_ALIASES);
    }
    return true;
}

static bool is_empty(const yaml_node_t *node)
{
    const char *text = document_text(node);
    return !node || (text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                     (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0));
}

static bool load_only_document(yaml_parser_t *parser, struct document *document)
{
    if (!yaml_parser_load(parser, &document->yaml))
        return explain_syntax(parser, document->path, document->error);
    yaml_document_t next;
    bool loaded =
        yaml_parser_load(parser, &next) || explain_syntax(parser, document->path, document->error);
    if (loaded) {
        const yaml_node_t *more = yaml_document_get_root_node(&next);
        if (!is_empty(more))
            loaded = bd_fail(document->error,
                             "%s: a second document starts here: remove the --- above it",
                             document_place(document, more));
        else if (is_empty(yaml_document_get_root_node(&document->yaml)))
            loaded = bd_fail(document->error, "%s is empty", document->path);
        yaml_document_delete(&next);
    }
    if (!loaded)
        document_close(document);
    return loaded;
}

bool document_open(struct document *document, const char *path, const char *text, size_t size,
                   struct pool *pool, struct bd_error *error)
{
    const char *folder = dirname(pool_text(pool, path));
    const char *absolute = pool_keep(pool, realpath(folder, nullptr));
    *document = (struct document){
        .path = path, .folder = absolute ? absolute : folder, .pool = pool, .error = error};
    bool good = true;
    for (int pass = 0; good && pass < 2; pass++) {
        yaml_parser_t parser;
        yaml_parser_initialize(&parser);
        yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
        good =
            pass == 0 ? check_limits(&parser, path, error) : load_only_document(&parser, document);
        yaml_parser_delete(&parser);
    }
    return good;
}

void document_close(struct document *document)
{
    yaml_document_delete(&document->yaml);
}

const char *document_place(struct document *document, const yaml_node_t *node)
{
    return pool_keep(document->pool,
                     memory_format("%s:%zu", document->path, node->start_mark.line + 1));
}

const char *document_text(const yaml_node_t *node)
{
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : nullptr;
}

const char *document_path(struct document *document, const char *path)
{
    if (*path == '/')
        return path;
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    return pool_keep(document->pool, memory_format("%s/%s", document->folder, path));
}

static yaml_node_t *node_at(struct document *document, int id)
{
    return yaml_document_get_node(&document->yaml, id);
}

static yaml_node_t *find_own(struct document *document, const yaml_node_t *mapping, const char *key)
{
    if (!mapping || mapping->type != YAML_MAPPING_NODE)
        return nullptr;
    for (const yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
         pair < mapping->data.mapping.pairs.top; pair++) {
        const char *name = document_text(node_at(document, pair->key));
        if (name && strcasecmp(name, key) == 0)
            return node_at(document, pair->value);
    }
    return nullptr;
}

static yaml_node_t *find_merged(struct document *document, const yaml_node_t *mapping,
                                const char *key)
{
    yaml_node_t *value = nullptr;
    for (int merges = 0; mapping && !value && merges <= MOST_MERGES; merges++) {
        value = find_own(document, mapping, key);
        mapping = find_own(document, mapping, MERGE_KEY);
    }
    return value;
}

yaml_node_t *document_find(struct document *document, const yaml_node_t *mapping, const char *key)
{
    yaml_node_t *value = find_merged(document, mapping, key);
    return is_empty(value) ? nullptr : value;
}

bool document_list(struct document *document, const yaml_node_t *mapping, const char *key,
                   size_t most, size_t *count)
{
    const yaml_node_t *list = document_find(document, mapping, key);
    *count = 0;
    if (!list)
        return true;
    if (list->type != YAML_SEQUENCE_NODE)
        bd_explain(document->error, "%s must be a list: start each item with \"- \"", key);
    else if ((*count = list->data.sequence.items.top - list->data.sequence.items.start) > most)
        bd_explain(document->error, "more %s than the limit of %zu", key, most);
    else
        return true;
    return document_blame(document, list);
}

yaml_node_t *document_item(struct document *document, const yaml_node_t *mapping, const char *key,
                           size_t index)
{
    return node_at(document,
                   document_find(document, mapping, key)->data.sequence.items.start[index]);
}

static bool is_text(struct document *document, const yaml_node_t *node)
{
    if (!document_text(node))
        return bd_fail(document->error, "a single value is expected here");
    return node->data.scalar.length <= MOST_TEXT_BYTES ||
           bd_fail(document->error, "longer than the limit of %d bytes", MOST_TEXT_BYTES);
}

static bool append_item(struct document *document, int id, const struct slot *slot, size_t index)
{
    const yaml_node_t *item = node_at(document, id);
    if (index >= MOST_LIST_ITEMS)
        return bd_fail(document->error, "more items than the limit of %d", MOST_LIST_ITEMS);
    return is_text(document, item) && setting_append(slot->setting, document_text(item),
                                                     slot->value, document->pool, document->error);
}

static bool read_value(struct document *document, const yaml_node_t *node, const struct slot *slot)
{
    enum bd_type type = slot->setting->type;
    bool good = true;
    if (node->type == YAML_SEQUENCE_NODE && (type == BD_NUMBERS || type == BD_TEXTS)) {
        setting_clear_list(slot->setting, slot->value);
        const yaml_node_item_t *items = node->data.sequence.items.start;
        for (size_t i = 0; good && items + i < node->data.sequence.items.top; i++)
            good = append_item(document, items[i], slot, i);
    } else if (node->type == YAML_MAPPING_NODE && type == BD_PAIRS) {
        setting_clear_list(slot->setting, slot->value);
        const yaml_node_pair_t *pairs = node->data.mapping.pairs.start;
        for (size_t i = 0; good && pairs + i < node->data.mapping.pairs.top; i++)
            good = append_item(document, pairs[i].key, slot, i) &&
                   append_item(document, pairs[i].value, slot, i);
    } else {
        good =
            is_text(document, node) && setting_parse(slot->setting, document_text(node),
                                                     slot->value, document->pool, document->error);
    }
    return good;
}

static bool read_slot(struct document *document, const yaml_node_t *node, const struct slot *slot)
{
    const struct bd_setting *setting = slot->setting;
    if (setting->type == BD_SECTION) {
        struct slots inner = {};
        slots_add(&inner, setting->table, slot->value);
        return document_read(document, node, &inner, (const char *[]){nullptr}, setting->name);
    }
    if (read_value(document, node, slot))
        return true;
    error_prefix(document->error, "%s", setting->name);
    return document_blame(document, node);
}

static bool check_key(struct document *document, const char *key, const struct slots *slots,
                      const char *const *others, const char *what)
{
    struct spelling spelling = {.typed = key};
    for (size_t i = 0; i < slots->count; i++)
        spelling_offer(&spelling, slots->items[i].setting->name);
    for (; *others; others++)
        spelling_offer(&spelling, *others);
    if (!spelling.nearest)
        return bd_fail(document->error, "%s takes no keys", what);
    if (spelling.distance == 0 && strcasecmp(spelling.nearest, key) == 0)
        return true;
    /* In {rpm: 1772,5} YAML takes the 5 for a key. */
    if (*key >= '0' && *key <= '9')
        return bd_fail(document->error,
                       "\"%s\" stands where a key should: write decimals with a "
                       "point, and lists in [brackets]",
                       key);
    return bd_fail(document->error, "unknown key \"%s\" in %s; the nearest valid key is \"%s\"",
                   key, what, spelling.nearest);
}

static bool check_keys(struct document *document, const yaml_node_t *mapping, int merges,
                       const struct slots *slots, const char *const *others, const char *what)
{
    if (mapping->type != YAML_MAPPING_NODE) {
        bd_explain(document->error, "%s must consist of \"key: value\" pairs", what);
        return document_blame(document, mapping);
    }
    for (const yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
         pair < mapping->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = node_at(document, pair->key);
        const yaml_node_t *value = node_at(document, pair->value);
        if (!is_text(document, key))
            return document_blame(document, key);
        const char *name = document_text(key);
        if (find_own(document, mapping, name) != value) {
            bd_explain(document->error, "\"%s\" is given twice", name);
            return document_blame(document, key);
        }
        if (strcmp(name, MERGE_KEY) != 0) {
            if (!check_key(document, name, slots, others, what))
                return document_blame(document, key);
        } else if (merges == MOST_MERGES || !value || value->type != YAML_MAPPING_NODE) {
            bd_explain(document->error, "<< takes one mapping, in a chain of at most %d",
                       MOST_MERGES);
            return document_blame(document, key);
        } else if (!check_keys(document, value, merges + 1, slots, others, what)) {
            return false;
        }
    }
    return true;
}

bool document_read(struct document *document, const yaml_node_t *mapping, struct slots *slots,
                   const char *const *others, const char *what)
{
    if (!check_keys(document, mapping, 0, slots, others, what))
        return false;
    for (struct slot *slot = slots->items; slot < slots->items + slots->count; slot++) {
        const yaml_node_t *node = document_find(document, mapping, slot->setting->name);
        if (node && !read_slot(document, node, slot))
            return false;
        if (!node && slot->setting->required) {
            bd_explain(document->error, "%s needs \"%s\": %s", what, slot->setting->name,
                       slot->setting->help ? slot->setting->help : "see the manual");
            return document_blame(document, mapping);
        }
        /* An empty list of who may connect must not pass for no restriction. */
        const yaml_node_t *written = find_merged(document, mapping, slot->setting->name);
        if (written && slot->setting->type == BD_TEXTS &&
            (!node || ((struct bd_texts *)slot->value)->count == 0)) {
            bd_explain(document->error, "%s is empty: fill it in, or remove the key",
                       slot->setting->name);
            return document_blame(document, written);
        }
        const char **path = slot->value;
        if (slot->setting->type == BD_PATH && *path)
            *path = document_path(document, *path);
    }
    return true;
}
