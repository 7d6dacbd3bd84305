/* The rule that joins network, lines and limits, and the verdict on a whole recording. */
#include "diagnosis/rig.h"
#include "unit.h"

#include <string.h>

/* Of 100 windows, `agreeing` vote for one location and the model fits no other. */
static struct rig *run_with_votes(const struct geometry *geometry, enum fault real, double severity,
                                  enum fault voted, unsigned agreeing)
{
    struct rig *rig = rig_create(
        (struct rig_setup){.settings.rpm = 1800, .geometry = geometry, .stream.has_model = true});
    machine_set_fault(rig->machine, real, severity);
    rig->second.votes = (struct votes){.due = 100,
                                       .classified = 100,
                                       .unknown = 100 - agreeing,
                                       .label = agreeing >= 50 ? fault_names[voted] : nullptr,
                                       .fault = voted,
                                       .share = agreeing / 100.0};
    rig->second.votes.by_fault[voted] = agreeing;
    rig_run(rig, 6);
    return rig;
}

static void network_and_lines(void **)
{
    const struct {
        const struct geometry *geometry;
        double severity; /* of an outer-race defect */
        enum fault voted;
        unsigned agreeing;
        enum state state;
        enum fault fault;
        const char *words;
    } cases[] = {
        {nullptr, 0, FAULT_NONE, 95, STATE_NORMAL, FAULT_NONE, "finds it normal"},
        {nullptr, 0, FAULT_NONE, 60, STATE_UNKNOWN, FAULT_NONE, "vouches"},
        {nullptr, 0, FAULT_NONE, 0, STATE_UNKNOWN, FAULT_NONE, "does not fit"},
        {nullptr, 1, FAULT_NONE, 100, STATE_UNKNOWN, FAULT_NONE, "regular impacts"},
        {nullptr, 0, FAULT_BALL, 85, STATE_FAULT, FAULT_BALL, "names the rolling element"},
        {nullptr, 0, FAULT_BALL, 60, STATE_ABNORMAL, FAULT_NONE, "not surely"},
        {&RIG_6205, 0, FAULT_BALL, 85, STATE_ABNORMAL, FAULT_NONE, "not surely"},
        {&RIG_6205, 0, FAULT_BALL, 100, STATE_FAULT, FAULT_BALL, "does not confirm"},
        {&RIG_6205, 1, FAULT_OUTER, 100, STATE_FAULT, FAULT_OUTER, "agrees"},
        {&RIG_6205, 1, FAULT_INNER, 100, STATE_FAULT, FAULT_OUTER, "disagrees"},
        {&RIG_6205, 1, FAULT_NONE, 100, STATE_FAULT, FAULT_OUTER, "disagrees"},
        {&RIG_6205, 0.1, FAULT_INNER, 100, STATE_ABNORMAL, FAULT_NONE, "disagrees"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct rig *rig = run_with_votes(cases[i].geometry, FAULT_OUTER, cases[i].severity,
                                         cases[i].voted, cases[i].agreeing);
        if (rig->condition.state != cases[i].state || rig->condition.fault != cases[i].fault ||
            !rig_says(rig, cases[i].words))
            fail_msg("case %zu is %s: %s", i, state_names[rig->condition.state],
                     rig->condition.reason);
        rig_destroy(rig);
    }
}

static void limits(void **)
{
    /* 0.1 g of shaft vibration at 1800 rpm, with its harmonics, is 3.8 mm/s. */
    const struct {
        struct monitor_settings settings;
        double shaft_g;
        char zone;
        enum severity severity;
    } cases[] = {
        {{.iso_group = ISO_GROUP_2}, 0.05, 'B', SEVERITY_NONE},
        {{.iso_group = ISO_GROUP_2}, 0.1, 'C', SEVERITY_WARNING},
        {{.iso_group = ISO_GROUP_2}, 0.15, 'D', SEVERITY_DANGER},
        {{.iso_group = ISO_GROUP_1, .mounting = MOUNTING_FLEXIBLE}, 0.15, 'B', SEVERITY_NONE},
        {{.iso_group = ISO_GROUP_UNSTATED}, 0.1, 'C', SEVERITY_NONE},
        {{.iso_group = ISO_GROUP_UNSTATED}, 0.15, 'D', SEVERITY_WARNING},
        {{.iso_group = ISO_GROUP_UNSTATED}, 0.35, 'D', SEVERITY_DANGER},
        {{.iso_group = ISO_GROUP_NONE}, 0.35, 0, SEVERITY_NONE},
        {{.velocity_limits_mm_s = {(const double[]){0.7, 1.5, 4.5}, 3}},
         0.05,
         'C',
         SEVERITY_WARNING},
        {{.acceleration_limits_g = {(const double[]){0.03, 0.1}, 2}}, 0.03, 'A', SEVERITY_WARNING},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct rig *rig = rig_create(
            (struct rig_setup){.settings = cases[i].settings, .machine.shaft_g = cases[i].shaft_g});
        assert_int_equal(rig_run(rig, 1), cases[i].severity ? STATE_ABNORMAL : STATE_UNKNOWN);
        assert_int_equal(rig->condition.levels.zone, cases[i].zone);
        assert_int_equal(rig->condition.severity, cases[i].severity);
        rig_destroy(rig);
    }
}

static void zone_bounds_are_those_of_iso_20816_3(void **)
{
    static const double bounds_mm_s[2][2][3] = {{{2.3, 4.5, 7.1}, {3.5, 7.1, 11}},
                                                {{1.4, 2.8, 4.5}, {2.3, 4.5, 7.1}}};
    for (int group = ISO_GROUP_1; group <= ISO_GROUP_2; group++) {
        for (int mounting = MOUNTING_RIGID; mounting <= MOUNTING_FLEXIBLE; mounting++) {
            struct rig *rig = rig_create(
                (struct rig_setup){.settings = {.iso_group = group, .mounting = mounting}});
            rig_run(rig, 1);
            assert_memory_equal(rig->condition.levels.zone_limits_mm_s,
                                bounds_mm_s[group - ISO_GROUP_1][mounting], sizeof(double[3]));
            rig_destroy(rig);
        }
    }
}

static void contradictory_limits_are_refused(void **)
{
    struct bd_error error;
    struct monitor_settings settings = {.velocity_limits_mm_s = {(const double[]){1, 3, 2}, 3}};
    assert_false(monitor_settings_check(&settings, &error));
    settings.velocity_limits_mm_s.items = (const double[]){1, 2, 3};
    assert_true(monitor_settings_check(&settings, &error));
    settings.iso_group = ISO_GROUP_1;
    assert_false(monitor_settings_check(&settings, &error));
}

static void summaries(void **)
{
    /* A letter a second: unknown, normal, abnormal, fault, stopped, x for a sensor fault. */
    static const char LETTERS[] = "unafsx";
    const char *const cases[][2] = {
        {"", "unknown"},
        {"uuunnnnss", "normal"},
        {"nnnnnannnn", "unknown"},
        {"nnnnnnnnnnnnnnxnnnnnnnnnnn", "unknown"},
        {"nnnnnnnnnnnnaaannnnnnnnnnn", "abnormal"},
        {"nnnnnnnnnnnnaaafffss", "fault"},
        {"nnnfnnnnnfnnnnnfnnnnn", "unknown"},
        {"uf", "fault"},
        {"sss", "stopped"},
        {"nxnnn", "sensor_fault"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct summary *summary = summary_create();
        for (size_t second = 0; cases[i][0][second]; second++) {
            struct condition condition = {.state = strchr(LETTERS, cases[i][0][second]) - LETTERS,
                                          .seconds = 1};
            condition.fault = condition.state == STATE_FAULT ? FAULT_OUTER : FAULT_NONE;
            summary_add(summary, &condition, (double)second + 1);
        }
        json_t *object = json_object();
        summary_to_json(summary, object);
        assert_string_equal(json_string_value(json_object_get(object, "state")), cases[i][1]);
        assert_int_equal(json_is_string(json_object_get(object, "fault")),
                         strcmp(cases[i][1], "fault") == 0);
        json_decref(object);
        summary_destroy(summary);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(network_and_lines),
        cmocka_unit_test(limits),
        cmocka_unit_test(zone_bounds_are_those_of_iso_20816_3),
        cmocka_unit_test(contradictory_limits_are_refused),
        cmocka_unit_test(summaries),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
