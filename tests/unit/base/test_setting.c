#include "unit.h"

#include "base/memory.h"
#include "base/spelling.h"
#include "config/setting_json.h"

#include <string.h>

static bool parse(enum bd_type type, const char *text, void *value, struct bd_error *error)
{
    return setting_parse(&(struct bd_setting){.type = type}, text, value, nullptr, error);
}

static void reads_times_and_sizes_with_their_units(void **)
{
    static const struct {
        const char *text;
        double seconds;
    } times[] = {{"90", 90}, {"1.5m", 90}, {"24 H", 86400}, {"2 days", 172800}, {"250ms", 0.25}};
    struct bd_error error;
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        double seconds = 0;
        assert_true(parse(BD_SECONDS, times[i].text, &seconds, &error));
        assert_true(seconds == times[i].seconds);
    }
    int64_t bytes = 0;
    assert_true(parse(BD_BYTES, "1.5 gb", &bytes, &error));
    assert_int_equal(bytes, 1500000000);
    assert_true(parse(BD_BYTES, "2GiB", &bytes, &error));
    assert_int_equal(bytes, 1LL << 31);
}

static void refuses_what_it_would_have_to_guess(void **)
{
    static const struct {
        enum bd_type type;
        const char *text, *why;
    } cases[] = {
        {BD_NUMBER, "1,772", "ambiguous"},     {BD_NUMBER, "nan", "not a number"},
        {BD_NUMBER, "12 kHz", "not a number"}, {BD_NUMBER, "", "not a number"},
        {BD_INTEGER, "1.5", "whole"},          {BD_INTEGER, "1e30", "whole"},
        {BD_SECONDS, "-1h", "range"},          {BD_SECONDS, "6M", "ambiguous"},
        {BD_SWITCH, "maybe", "not one of"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bd_error error = {""};
        double value = 0;
        assert_false(parse(cases[i].type, cases[i].text, &value, &error));
        assert_non_null(strstr(error.text, cases[i].why));
    }
}

struct sample {
    double rate_hz;
    const char *name;
    struct bd_numbers limits;
    int kind;
};

static const struct bd_setting sample_keys[] = {
    {BD_KEY(struct sample, rate_hz, BD_NUMBER), .least = 1, .most = 1e6},
    {BD_KEY(struct sample, name, BD_TEXT)},
    {BD_KEY(struct sample, limits, BD_NUMBERS), .fallback = "1.4, 2.8, 4.5, 7.1, 11"},
    {BD_KEY(struct sample, kind, BD_CHOICE), .choices = (const char *const[]){"a", "b", nullptr}},
    {0},
};

/* An unset number lies outside its own range, and must come back unset. */
static void settings_survive_json(void **)
{
    struct pool pool = {};
    struct bd_error error;
    struct sample first = {.name = "x", .kind = 1};
    struct sample second = {};
    setting_defaults(sample_keys, &first, &pool);
    json_auto_t *stored = settings_to_json(sample_keys, &first);
    assert_false(settings_equal(sample_keys, &first, &second));
    assert_true(settings_from_json(sample_keys, &second, stored, &pool, &error));
    assert_true(settings_equal(sample_keys, &first, &second));
    assert_int_equal(second.limits.count, 5);
    assert_true(second.limits.items[3] == 7.1);
    pool_release(&pool);
}

static void finds_the_name_that_was_meant(void **)
{
    static const char *const names[] = {"name", "rate_hz", "rpm", "bearing", "baseline"};
    static const char *const pairs[][2] = {
        {"rate", "rate_hz"}, {"baering", "bearing"}, {"rmp", "rpm"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        struct spelling spelling = {.typed = pairs[i][0]};
        for (size_t j = 0; j < COUNT_OF(names); j++)
            spelling_offer(&spelling, names[j]);
        assert_string_equal(spelling.nearest, pairs[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_times_and_sizes_with_their_units),
        cmocka_unit_test(refuses_what_it_would_have_to_guess),
        cmocka_unit_test(settings_survive_json),
        cmocka_unit_test(finds_the_name_that_was_meant),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
