/* A baseline as it is saved. Each tally is [count, mean, sum of squared deviations, highest]. */
#include "diagnosis/baseline.h"

#include "base/memory.h"

#include <stdlib.h>

enum { VERSION = 1 };

static json_t *tallies_json(const struct tally *tallies, size_t count)
{
    json_t *array = json_array();
    for (const struct tally *tally = tallies; tally < tallies + count; tally++)
        json_array_append_new(
            array, json_pack("[ffff]", tally->count, tally->mean, tally->squares, tally->most));
    return array;
}

static json_t *band_json(const struct speed_band *band)
{
    json_t *lines = json_pack("{so}", "any", tallies_json(band->impacts, MODULATION_BANDS));
    for (enum fault fault = FAULT_INNER; fault < FAULT_COUNT; fault++)
        json_object_set_new(lines, fault_names[fault],
                            tallies_json(band->lines[fault], MODULATION_BANDS));
    return json_pack("{sf sf sb so so so so}", "rpm", band->centre_rpm, "seconds", band->seconds,
                     "frozen", band->frozen, "speed", tallies_json(&band->speed, 1), "tone",
                     tallies_json(&band->tone, 1), "levels",
                     tallies_json(band->levels, LEVEL_COUNT), "lines", lines);
}

json_t *baseline_to_json(const struct baseline *baseline)
{
    json_t *bands = json_array();
    for (size_t i = 0; i < baseline->count; i++)
        json_array_append_new(bands, band_json(baseline->bands + i));
    return json_pack("{si sf sb so}", "version", VERSION, "rate_hz", baseline->rate_hz, "in_g",
                     baseline->in_g, "bands", bands);
}

static bool read_tallies(const json_t *object, const char *key, struct tally *tallies, size_t count)
{
    const json_t *array = json_object_get(object, key);
    if (json_array_size(array) != count)
        return false;
    for (size_t i = 0; i < count; i++) {
        struct tally *tally = tallies + i;
        if (json_unpack(json_array_get(array, i), "[FFFF!]", &tally->count, &tally->mean,
                        &tally->squares, &tally->most) != 0 ||
            tally->count < 0 || tally->squares < 0)
            return false;
    }
    return true;
}

static bool read_band(json_t *object, struct speed_band *band)
{
    int frozen = 0;
    if (json_unpack(object, "{sF sF sb}", "rpm", &band->centre_rpm, "seconds", &band->seconds,
                    "frozen", &frozen) != 0)
        return false;
    band->frozen = frozen;
    for (enum fault fault = FAULT_INNER; fault < FAULT_COUNT; fault++)
        if (!read_tallies(json_object_get(object, "lines"), fault_names[fault], band->lines[fault],
                          MODULATION_BANDS))
            return false;
    return read_tallies(json_object_get(object, "lines"), "any", band->impacts, MODULATION_BANDS) &&
           read_tallies(object, "speed", &band->speed, 1) &&
           read_tallies(object, "tone", &band->tone, 1) &&
           read_tallies(object, "levels", band->levels, LEVEL_COUNT) && band->centre_rpm >= 0 &&
           band->seconds > 0 && band->levels[LEVEL_RMS].count > 0;
}

static bool read_baseline(struct baseline *baseline, const json_t *saved)
{
    const json_t *bands = json_object_get(saved, "bands"), *in_g = json_object_get(saved, "in_g");
    baseline->rate_hz = json_number_value(json_object_get(saved, "rate_hz"));
    baseline->in_g = json_is_true(in_g);
    baseline->count = json_array_size(bands);
    if (!json_is_array(bands) || !json_is_boolean(in_g) || baseline->count > BASELINE_BANDS)
        return false;
    for (size_t i = 0; i < baseline->count; i++)
        if (!read_band(json_array_get(bands, i), baseline->bands + i))
            return false;
    return baseline->count == 0 || baseline->rate_hz > 0;
}

bool baseline_from_json(struct baseline *baseline, const json_t *saved, struct bd_error *error)
{
    json_int_t version = json_integer_value(json_object_get(saved, "version"));
    if (version > VERSION)
        return bd_fail(error,
                       "the baseline has version %lld, and this program reads up to %d: upgrade it",
                       (long long)version, VERSION);
    struct baseline *read = memory_new(1, sizeof *read);
    read->period_s = baseline->period_s;
    bool good = version == VERSION && read_baseline(read, saved);
    if (good)
        *baseline = *read;
    free(read);
    return good || bd_fail(error, "the baseline is damaged: restore it, or reset it to learn anew");
}
