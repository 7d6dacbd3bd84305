#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

double clock_monotonic_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

int64_t clock_utc_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

char *clock_format(int64_t utc_us, char text[CLOCK_TEXT_SIZE])
{
    time_t seconds = (time_t)(utc_us / 1000000);
    struct tm date;
    gmtime_r(&seconds, &date);
    size_t length = strftime(text, CLOCK_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", &date);
    snprintf(text + length, CLOCK_TEXT_SIZE - length, ".%06dZ", (int)(utc_us % 1000000));
    return text;
}

bool clock_parse(const char *text, int64_t *utc_us)
{
    struct tm date = {};
    const char *fraction = text ? strptime(text, "%Y-%m-%dT%H:%M:%S.", &date) : nullptr;
    if (fraction)
        *utc_us = (int64_t)timegm(&date) * 1000000 + strtol(fraction, nullptr, 10) % 1000000;
    return fraction;
}
