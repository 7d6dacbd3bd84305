#include "base/memory.h"
#include "base/random.h"
#include "file/notation.h"
#include "unit.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

static void numbers_match_strtod(void **)
{
    struct random random = {1};
    for (int trial = 0; trial < 100000; trial++) {
        double truth = random_normal(&random) * pow(10, random_uniform(&random, -12, 19));
        int digits = (int)random_below(&random, 22);
        char text[80];
        snprintf(text, sizeof text, trial % 2 ? "%.*e" : "%+.*f", digits, truth);
        double expected = strtod(text, nullptr), value = NAN;
        char *mark = strchr(text, '.');
        if (mark && trial % 3 == 0)
            *mark = ',';
        assert_true(notation_number(span_of(text), mark ? *mark : '.', &value));
        if (!(fabs(value - expected) <= 4 * DBL_EPSILON * fabs(expected)))
            fail_msg("%s gave %.17g", text, value);
    }
}

static void other_text_is_no_number(void **)
{
    const char *const texts[] = {"", "-", ".", "e5", "1e", "1,5", "1.2.3", "0x10", "1 2", "--1"};
    for (size_t t = 0; t < COUNT_OF(texts); t++)
        assert_false(notation_number(span_of(texts[t]), '.', &(double){}));
}

static void only_some_numbers_prove_their_mark(void **)
{
    assert_int_equal(notation_proven_mark(span_of("0,500")), ',');
    assert_int_equal(notation_proven_mark(span_of("12.5")), '.');
    assert_int_equal(notation_proven_mark(span_of("1234.567")), '.');
    assert_int_equal(notation_proven_mark(span_of("12.000")), 0);
    assert_int_equal(notation_proven_mark(span_of("12")), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_match_strtod),
        cmocka_unit_test(other_text_is_no_number),
        cmocka_unit_test(only_some_numbers_prove_their_mark),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
