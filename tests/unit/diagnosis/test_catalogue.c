#include "base/file.h"
#include "catalogue/catalogue.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct geometry found;
static struct bd_error error;

static bool look_up(const char *bearing, const char *catalogue)
{
    struct monitor_settings settings = {.bearing = bearing, .catalogue = catalogue};
    return catalogue_geometry(&settings, &found, &error);
}

static bool look_up_in(const char *bearing, const char *table)
{
    char path[] = "/tmp/catalogue-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    assert_true(file_replace(path, table, strlen(table), &error));
    bool known = look_up(bearing, path);
    unlink(path);
    return known;
}

static void shipped_bearings_have_their_published_orders(void **)
{
    const struct {
        const char *name;
        struct geometry orders;
    } cases[] = {
        {"6205", {3.5848, 5.4152, 2.3567, 0.3983}},
        {"SKF 6205-2RS JEM", {3.5848, 5.4152, 2.3567, 0.3983}},
        {"6205-2z/c3 skf", {3.5848, 5.4152, 2.3567, 0.3983}},
        {"62032RS", {3.0530, 4.9469, 1.9937, 0.3817}},
        {"Rexnord za2115", {7.092, 8.908, 4.197, 0.443}},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_true(look_up(cases[i].name, nullptr));
        assert_float_equal(found.bpfo, cases[i].orders.bpfo, 0.001);
        assert_float_equal(found.bpfi, cases[i].orders.bpfi, 0.001);
        assert_float_equal(found.bsf, cases[i].orders.bsf, 0.001);
        assert_float_equal(found.ftf, cases[i].orders.ftf, 0.001);
    }
}

static void a_near_name_is_not_guessed(void **)
{
    const char *const names[] = {"62052", "620", "16205", "NTN 6205", "6205 ETN9", ""};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        assert_false(look_up(names[i], nullptr));
        assert_non_null(strstr(error.text, "is not in"));
    }
}

static void a_users_catalogue_comes_first(void **)
{
    const char *table = "\xef\xbb\xbfOur bearings\r\nName;Maker;BPFO;BPFI;BSF;FTF\r\n\r\n"
                        "6205;NTN;3,68;5,32;2,1;0,39\r\n6310;A;3,05;4,95;1,98;0,38\r\n"
                        "6310;B;3,5;5,5;2,2;0,39\r\n6311;;107;162;70;12\r\n";
    assert_true(look_up_in("6205", table));
    assert_float_equal(found.bpfo, 3.68, 1e-6);
    assert_true(look_up_in("SKF 6205", table));
    assert_float_equal(found.bpfo, 3.5848, 1e-3);
    assert_true(look_up_in("B 6310", table));
    assert_false(look_up_in("6310", table));
    assert_non_null(strstr(error.text, "lines 5 and 6"));
    assert_false(look_up_in("6311", table));
    assert_non_null(strstr(error.text, ":7: "));
}

static void impossible_geometries_are_refused(void **)
{
    const struct monitor_settings cases[] = {
        {.defects = {(const double[]){3.58, 5.42, 2.36}, 3}},
        {.defects = {(const double[]){5.42, 3.58, 2.36, 0.4}, 4}},
        {.dimensions = {9, 7.94, 1.537, 0}},
        {.dimensions = {30, 7.94, 39, 0}},
        {.dimensions = {9, 7.94, 39, 0}, .bearing = "6205"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_false(catalogue_geometry(cases + i, &found, &error));
    assert_true(catalogue_geometry(&(struct monitor_settings){}, &found, &error));
    assert_float_equal(found.bpfo, 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shipped_bearings_have_their_published_orders),
        cmocka_unit_test(a_near_name_is_not_guessed),
        cmocka_unit_test(a_users_catalogue_comes_first),
        cmocka_unit_test(impossible_geometries_are_refused),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
