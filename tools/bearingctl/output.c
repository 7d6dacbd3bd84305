#include "output.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void output_json(const json_t *object)
{
    json_dumpf(object, stdout, JSON_COMPACT | JSON_REAL_PRECISION(15));
    putchar('\n');
}

const char *output_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double output_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

void output_plain(const char *text)
{
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        bool high_control = byte[0] == 0xc2 && byte[1] >= 0x80 && byte[1] < 0xa0; /* to U+009F */
        putchar(high_control || *byte < ' ' || *byte == 0x7f ? ' ' : *byte);
        byte += high_control;
    }
}

void output_state(const char *state, const char *fault, int width)
{
    const char *colour = nullptr;
    if (strcmp(state, "fault") == 0)
        colour = "\033[1;31m";
    else if (strcmp(state, "abnormal") == 0 || strcmp(state, "sensor_fault") == 0)
        colour = "\033[1;33m";
    const char *plain = getenv("NO_COLOR");
    bool coloured = colour && isatty(STDOUT_FILENO) && !(plain && *plain);
    char text[64];
    int length = *fault ? snprintf(text, sizeof text, "%s (%s)", state, fault)
                        : snprintf(text, sizeof text, "%s", state);
    fputs(coloured ? colour : "", stdout);
    output_plain(text);
    printf("%s%*s", coloured ? "\033[0m" : "", width > length ? width - length : 0, "");
}

static void output_part(const char *before, const char *text)
{
    if (*text) {
        fputs(before, stdout);
        output_plain(text);
    }
}

void output_alarm(const json_t *alarm)
{
    output_plain(output_text(alarm, "point"));
    output_part(": ", output_text(alarm, "alarm"));
    output_part(" alarm ", output_text(alarm, "state"));
    output_part(" until ", output_text(alarm, "shelved_until"));
    output_part(" by ", output_text(alarm, "by"));
    output_part(": ", output_text(alarm, "note"));
    if (*output_text(alarm, "reason")) {
        fputs("\n    ", stdout);
        output_state(output_text(alarm, "condition"), output_text(alarm, "fault"), 0);
        output_part(", ", output_text(alarm, "severity"));
        output_part(", raised ", output_text(alarm, "raised"));
        output_part("\n    ", output_text(alarm, "reason"));
        output_part("\n    capture: ", output_text(alarm, "capture"));
    }
    putchar('\n');
}
