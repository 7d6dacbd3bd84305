#include "base/memory.h"
#include "file/table.h"
#include "scratch.h"

static const char *const required[] = {"file", "rate_hz", nullptr};

static void every_spelling_gives_the_same_cells(void **)
{
    const char *const spellings[] = {
        "file,rate_hz,load\na b.wav,12000,0.5\nc.wav,,\n",
        "\ufeffFile;Rate Hz;LOAD\r\na b.wav;12000;0,5\r\nc.wav\r\n",
        "Pump 7, week 2\n\n,,\nfile\trate-hz\tload\t\n a b.wav \t12000\t.5\t\n\t\t\nc.wav",
        "sep=;\rload;file;rate_hz\r0,5;a b.wav;12.000\r;c.wav;\r",
        "\"file\",\"rate_hz\",\"load\"\n\"a b.wav\",\"12,000\",\"0.5\"\n# a remark\nc.wav,,\n",
        "file|rate_hz|load\na b.wav|12 000|5E-1\nfile|rate_hz|load\nc.wav||\n",
    };
    for (size_t s = 0; s < COUNT_OF(spellings); s++) {
        struct bd_error error;
        struct table *table = table_read(scratch_file(spellings[s]), required, &error);
        if (!table)
            fail_msg("spelling %zu: %s", s, error.text);
        double rate_hz = 0, load = 0;
        assert_int_equal(table_rows(table), 2);
        assert_string_equal(table_text(table, 0, "file"), "a b.wav");
        assert_string_equal(table_text(table, 1, "file"), "c.wav");
        assert_string_equal(table_text(table, 1, "absent"), "");
        assert_true(table_has(table, "load") && !table_has(table, "absent"));
        for (size_t row = 0; row < 2; row++) {
            assert_true(table_number(table, row, "rate_hz", &rate_hz, &error));
            assert_true(table_number(table, row, "load", &load, &error));
            assert_true(rate_hz == 12000 && load == 0.5);
        }
        table_free(table);
    }
}

static void faults_are_named_with_their_line(void **)
{
    const char *const cases[][2] = {
        {"file,speed\na,1\n", "column \"rate_hz\""},
        {"file,rate_hz,File\n", ":1: two columns"},
        {"file,rate_hz\n\na,12,5\n", ":3: 3 cells"},
        {"file,rate_hz\r\n\r\na,fast\r\n", ":3: rate_hz is \"fast\""},
        {"file;rate_hz\na;12.000\n", "could be 12 or 12000"},
        {"file,rate_hz\na,\"12,000\"\n", "could be 12000 or 12"},
        {"file,rate_hz\na,1e999\n", "not a number"},
        {"file,rate_hz\n\"a,1\nb,2\n", "quote"},
    };
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        struct bd_error error;
        struct table *table = table_read(scratch_file(cases[c][0]), required, &error);
        assert_false(table && table_number(table, 0, "rate_hz", &(double){}, &error));
        assert_mentions(error.text, cases[c][1]);
        table_free(table);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_gives_the_same_cells),
        cmocka_unit_test(faults_are_named_with_their_line),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
