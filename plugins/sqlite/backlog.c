#include "backlog.h"

#include "base/clock.h"
#include "base/memory.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Two minutes of 64 points, and what can be written back in half a second. */
    MOST_MESSAGE_BYTES = 8 << 20,
    MOST_RUNS = 65536,
};

static const double longest_run_s = 1 - 1e-6; /* a whole second, less rounding */

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct backlog_point *)a)->name, ((const struct backlog_point *)b)->name);
}

static struct backlog_point *find_point(struct backlog *backlog, const char *name)
{
    struct backlog_point **found = tfind(&(struct backlog_point){.name = (char *)name},
                                         &backlog->points_by_name, compare_names);
    if (found)
        return *found;
    struct backlog_point *point = memory_new(1, sizeof *point);
    *point = (struct backlog_point){
        .name = memory_format("%s", name), .served_s = backlog->served_s, .next = backlog->points};
    tsearch(point, &backlog->points_by_name, compare_names);
    backlog->points = point;
    return point;
}

static bool end_run(struct backlog *backlog, struct backlog_point *point)
{
    if (!point->open_run_grew) {
        free(point->open_run.label);
        return true;
    }
    if (backlog->run_count == MOST_RUNS)
        return false;
    if (backlog->run_count == backlog->run_room) {
        backlog->run_room = backlog->run_room ? 2 * backlog->run_room : 256;
        backlog->runs = memory_resize(backlog->runs, backlog->run_room, sizeof *backlog->runs);
    }
    backlog->runs[backlog->run_count++] = point->open_run;
    return true;
}

static bool add_label(struct backlog *backlog, struct backlog_point *point,
                      const struct bd_message *message)
{
    struct label_run *run = &point->open_run;
    double length_s = message->offset_s - run->first_offset_s;
    double clock_length_s = (double)(message->time_us - run->first_us) / 1e6;
    if (!run->label || strcmp(run->label, message->label) != 0 || length_s < 0 ||
        length_s >= longest_run_s || clock_length_s < 0 || clock_length_s > 1) {
        if (!end_run(backlog, point))
            return false;
        *run = (struct label_run){.point = point,
                                  .label = memory_format("%s", message->label),
                                  .first_us = message->time_us,
                                  .first_offset_s = message->offset_s};
    }
    run->last_us = message->time_us;
    run->confidence_sum += message->confidence;
    run->windows++;
    point->open_run_grew = true;
    return true;
}

static bool hold(struct held_messages *held, struct backlog_point *point, const char *type,
                 const struct bd_message *message)
{
    if (held->bytes + message->json_size > MOST_MESSAGE_BYTES)
        return false;
    if (held->count == held->room) {
        held->room = held->room ? 2 * held->room : 256;
        held->items = memory_resize(held->items, held->room, sizeof *held->items);
    }
    held->items[held->count++] = (struct held_message){
        point, type, message->time_us, clock_utc_us(), memory_format("%s", message->json)};
    held->bytes += message->json_size;
    return true;
}

bool backlog_add(struct backlog *backlog, const struct bd_message *message)
{
    struct backlog_point *point = find_point(backlog, message->point);
    switch (message->type) {
    case BD_LABEL:
        return add_label(backlog, point, message);
    case BD_CONDITION:
        if (++point->served_s > backlog->served_s)
            backlog->served_s = point->served_s;
        return hold(&backlog->others, point, "condition", message);
    case BD_ALARM:
        return hold(&backlog->alarms, point, "alarm", message);
    case BD_STATUS:
        return hold(&backlog->others, point, "status", message);
    case BD_CAPTURE:
        return hold(&backlog->others, point, "capture", message);
    }
    return true;
}

size_t backlog_rows(const struct backlog *backlog)
{
    return backlog->run_count + backlog->alarms.count + backlog->others.count;
}

static void drop_messages(struct held_messages *held)
{
    for (size_t i = 0; i < held->count; i++)
        free(held->items[i].json);
    held->count = held->bytes = 0;
}

void backlog_drop_alarms(struct backlog *backlog)
{
    drop_messages(&backlog->alarms);
}

void backlog_stored(struct backlog *backlog)
{
    drop_messages(&backlog->alarms);
    drop_messages(&backlog->others);
    for (size_t i = 0; i < backlog->run_count; i++)
        free(backlog->runs[i].label);
    backlog->run_count = 0;
    for (struct backlog_point *point = backlog->points; point; point = point->next) {
        point->open_run.row = point->open_run.new_row;
        point->open_run_grew = false;
    }
    backlog->stored_served_s = backlog->served_s;
}

void backlog_forget_rows(struct backlog *backlog)
{
    for (size_t i = 0; i < backlog->run_count; i++)
        backlog->runs[i].row = 0;
    for (struct backlog_point *point = backlog->points; point; point = point->next)
        point->row = point->open_run.row = point->open_run.new_row = 0;
}

static void free_point(void *node)
{
    struct backlog_point *point = node;
    free(point->open_run.label);
    free(point->name);
    free(point);
}

void backlog_release(struct backlog *backlog)
{
    backlog_stored(backlog);
    tdestroy(backlog->points_by_name, free_point);
    free(backlog->runs);
    free(backlog->alarms.items);
    free(backlog->others.items);
    *backlog = (struct backlog){};
}
