#include "base/random.h"
#include "signal/field.h"
#include "unit.h"

#include <jansson.h>
#include <string.h>

constexpr float TOLERANCE = 2e-6F;

static float pixel(const struct field *field, int i, int j)
{
    return field->row[0][i] * field->column[0][j] + field->row[1][i] * field->column[1][j];
}

static void fill(float *samples, int count, uint64_t seed)
{
    struct random random = {seed};
    for (int i = 0; i < count; i++)
        samples[i] = random_normal(&random);
}

static void check_case(json_t *expected, const float *samples)
{
    const char *kind;
    const char *range;
    json_t *pixels;
    struct encoding encoding;
    assert_int_equal(json_unpack(expected, "{ss ss si si si so}", "kind", &kind, "range", &range,
                                 "window", &encoding.window, "size", &encoding.size, "resized",
                                 &encoding.resized, "pixels", &pixels),
                     0);
    encoding.kind = strcmp(kind, "gadf") == 0 ? FIELD_GADF : FIELD_GASF;
    encoding.range = strcmp(range, "unit") == 0 ? FIELD_UNIT : FIELD_SIGNED;
    struct field field;
    assert_true(field_encode(&encoding, samples, &field));
    static float image[400 * 400];
    field_image(&field, image);
    for (size_t k = 0; k < json_array_size(pixels); k++) {
        int i;
        int j;
        double value;
        assert_int_equal(json_unpack(json_array_get(pixels, k), "[iiF]", &i, &j, &value), 0);
        assert_float_equal(image[i * encoding.resized + j], value, TOLERANCE);
    }
}

static void matches_pyts(void **)
{
    json_t *stored = json_load_file(SOURCE_DIR "/tests/reference/fields.json", 0, nullptr);
    float samples[400];
    for (size_t i = 0; i < 400; i++)
        samples[i] =
            (float)json_number_value(json_array_get(json_object_get(stored, "samples"), i));
    json_t *cases = json_object_get(stored, "cases");
    assert_int_equal(json_array_size(cases), 5);
    for (size_t i = 0; i < json_array_size(cases); i++)
        check_case(json_array_get(cases, i), samples);
    json_decref(stored);
}

static void bad_windows_have_no_field(void **)
{
    struct field field;
    const float poisons[] = {NAN, INFINITY, -INFINITY};
    for (int size = 20; size <= 37; size += 17) {
        struct encoding encoding = {FIELD_GADF, FIELD_UNIT, 37, size, size};
        float samples[37];
        for (int place = 0; place < 3 * 37; place++) {
            fill(samples, 37, place);
            assert_true(field_encode(&encoding, samples, &field));
            samples[place / 3] = poisons[place % 3];
            assert_false(field_encode(&encoding, samples, &field));
        }
        for (int i = 0; i < 37; i++)
            samples[i] = 0.1F;
        assert_false(field_encode(&encoding, samples, &field));
    }
}

static void the_unit_does_not_matter(void **)
{
    struct encoding encoding = {FIELD_GADF, FIELD_SIGNED, 64, 64, 64};
    float samples[64];
    fill(samples, 64, 1);
    struct field plain;
    assert_true(field_encode(&encoding, samples, &plain));
    for (int exponent = -100; exponent <= 100; exponent += 25) {
        float scaled[64];
        for (int i = 0; i < 64; i++)
            scaled[i] = ldexpf(samples[i], exponent);
        struct field field;
        assert_true(field_encode(&encoding, scaled, &field));
        for (int i = 0; i < 64; i++)
            assert_float_equal(pixel(&field, i, 7), pixel(&plain, i, 7), TOLERANCE);
    }
}

static void crops_and_flips_move_pixels(void **)
{
    float samples[64];
    fill(samples, 64, 2);
    struct field whole;
    assert_true(
        field_encode(&(struct encoding){FIELD_GADF, FIELD_UNIT, 64, 64, 64}, samples, &whole));
    struct field part = whole;
    field_crop(&part, (struct field_span){5, 21}, (struct field_span){43, 21}, 21);
    field_flip(&part);
    for (int i = 0; i < 21; i++)
        for (int j = 0; j < 21; j++)
            assert_float_equal(pixel(&part, i, j), pixel(&whole, 5 + i, 63 - j), TOLERANCE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_pyts),
        cmocka_unit_test(bad_windows_have_no_field),
        cmocka_unit_test(the_unit_does_not_matter),
        cmocka_unit_test(crops_and_flips_move_pixels),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
