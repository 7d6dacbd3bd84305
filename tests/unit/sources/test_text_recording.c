#include "base/memory.h"
#include "base/random.h"
#include "file/recording.h"
#include "scratch.h"

#include <stdlib.h>

enum { ROWS = 3000 };

/* In `row`, X is the signal, Y another one, N the row's number, and other capitals its time. */
struct spelling {
    const char *head, *row, *foot;
    char mark;
    double rate_hz; /* 12800 if zero */
    struct recording_options options;
    double g_per_unit; /* zero where the unit stays unknown */
    const char *complaint;
};

static double signal_at(size_t row, uint64_t channel)
{
    struct random random = {row * 2 + channel};
    return round(random_uniform(&random, -2e4, 2e4)) / 1e4;
}

static void write_field(FILE *file, char field, size_t row, const struct spelling *spelling)
{
    double time_s = (double)row / (spelling->rate_hz > 0 ? spelling->rate_hz : 12800);
    double day_s = fmod(86399.9 + time_s, 86400); /* passes midnight */
    int hour = (int)day_s / 3600, minute = (int)day_s / 60 % 60;
    char text[64] = {field};
    if (field == 'X' || field == 'Y')
        snprintf(text, sizeof text, "%.4f", signal_at(row, field == 'Y'));
    else if (field == 'N')
        snprintf(text, sizeof text, "%zu", row);
    else if (field == 'S')
        snprintf(text, sizeof text, "%.6f", time_s);
    else if (field == 'R')
        snprintf(text, sizeof text, "%.4f", time_s);
    else if (field == 'G')
        snprintf(text, sizeof text, "%.5g", time_s);
    else if (field == 'M')
        snprintf(text, sizeof text, "%.3f", 1e3 * time_s);
    else if (field == 'W')
        snprintf(text, sizeof text, "%.9f", time_s / 60);
    else if (field == 'D')
        snprintf(text, sizeof text, "%.6f", time_s * 2);
    else if (field == 'E')
        snprintf(text, sizeof text, "%.6f", 1.7e9 + time_s);
    else if (field == 'J')
        snprintf(text, sizeof text, "%.6f", time_s + (row >= 2500));
    else if (field == 'C')
        snprintf(text, sizeof text, "%02d:%02d:%09.6f", hour, minute, fmod(day_s, 60));
    else if (field == 'F')
        snprintf(text, sizeof text, "%d,%d,%d,%.0f", hour, minute, (int)day_s % 60,
                 1e6 * fmod(day_s, 1));
    char *point = field != '.' && spelling->mark ? strchr(text, '.') : nullptr;
    if (point)
        *point = spelling->mark;
    fputs(text, file);
}

static float *read_spelling(const struct spelling *spelling, struct recording_info *info,
                            size_t *count, struct bd_error *error)
{
    char *content;
    size_t size;
    FILE *file = open_memstream(&content, &size);
    fputs(spelling->head ? spelling->head : "", file);
    for (size_t row = 0; row < ROWS; row++)
        for (const char *field = spelling->row; *field; field++)
            write_field(file, *field, row, spelling);
    fputs(spelling->foot ? spelling->foot : "", file);
    fclose(file);
    float *samples =
        recording_read_all(scratch_file(content), &spelling->options, info, count, error);
    free(content);
    return samples;
}

#define RATE .options.rate_hz = 12800
#define CHANNEL(name) .options.channel.channel = (name)

static const struct spelling readable[] = {
    {.row = "X\n", RATE},
    {.row = "X\r", RATE},
    {.row = "X\r\n", .mark = ',', RATE},
    {.head = "\xef\xbb\xbf", .row = "X,Y\r\n", RATE, CHANNEL("1")},
    {.row = "Y\tX\t\n\n", RATE, CHANNEL("2")},
    {.row = "  Y   X\n", .mark = ',', RATE, CHANNEL("2")},
    {.row = "\"S\",\"X\"\n", .mark = ','},
    {.row = "N, X\n", RATE},
    {.head = "0,1\n", .row = "Y,X\n", RATE, CHANNEL("2")},
    {.head = ",0\n", .row = "N,X\n", RATE},
    {.head = "Zeit [s];Lager A [m/s²];Lager B\r\n",
     .row = "S;X;Y\r\n",
     .mark = ',',
     CHANNEL("lager a"),
     .g_per_unit = 1 / 9.80665},
    {.head = "n,time_ms,acc_g,state\n", .row = "N,M,X,ok\n", .g_per_unit = 1},
    {.head = "Pump 7\n,,\nTime,A,B\ns,g,mg\n", .row = "S,Y,X\n", CHANNEL("B"), .g_per_unit = 1e-3},
    {.head = "# time acc_v\n", .row = "G X\n", .rate_hz = 20480},
    {.head = "x,t\n", .row = "X,E\n", .rate_hz = 25600, CHANNEL("1")},
    {.row = "S,X\n", .rate_hz = 48828},
    {.row = "R,X\n", .rate_hz = 40960},
    {.head = "timestamp,x\n", .row = "2024-03-01TCZ,X\n"},
    {.row = "X,2024-03-01 C\n"},
    {.head = "x\n-\n", .row = "X\n", RATE},
    {.head = "Pump 7\ntime,1,2\n", .row = "S,X,Y\n", CHANNEL("1")},
    {.row = "01.03.2024 C;X\n", .mark = ','},
    {.row = "F,X,Y\n", .rate_hz = 25600, CHANNEL("1")},
    {.row = "F,Y,X\n", .rate_hz = 25600, CHANNEL("6")},
    {.head = "Shaft rate: 25\nSampling frequency (kHz): 12,8\nUnit: g\n",
     .row = "X\n",
     .g_per_unit = 1},
    {.head = "fs,12800\nchannels,2\n\na,b\n", .row = "X,Y\n", CHANNEL("a")},
    {.head = "sample_rate=12800\n", .row = "X\n", .foot = "\nEnd of data\n"},
    {.row = "S,X,Y\n", .foot = "0.234375,0.1", CHANNEL("1")},
    {.head = "t,x\n", .row = "J,X\n", RATE},
    {.head = "Data Format: Volts\n",
     .row = "X\n",
     RATE,
     .options.channel.mv_per_g = 100,
     .g_per_unit = 10},
    {.head = "Sample rate: 102,400 Hz\n", .row = "X\n", .rate_hz = 102400},
    {.head = "Abtastrate: 102.400\n", .row = "X\n", .mark = ',', .rate_hz = 102400},
    {.head = "Sample rate: 192 000 Hz\n", .row = "X\n", .rate_hz = 192000},
    {.head = "\"Sample rate\",\"100,000.00\"\n", .row = "X\n", .rate_hz = 100000},
    {.head = "Sample rate:,12800,12800\n", .row = "X\n"},
    {.head = "Sample rate 12800 12800\n", .row = "X\n"},
    {.head = "Scan rate: 102.4 kS/s/ch\n", .row = "X\n", .rate_hz = 102400},
    {.head = "fs,512,100\n", .row = "X\n", .rate_hz = 512},
    {.head = "Sample rate: 5120 Hz (2 kHz span)\n", .row = "X\n", .rate_hz = 5120},
    {.head = "Sample rate: 250 kSa/s\n", .row = "X\n", .rate_hz = 250000},
    {.head = "Sample rate;12,800;[kHz]\n", .row = "X\n"},
    {.head = "Range: 16 g\n", .row = "X\n", RATE},
    {.head = "fs=1 MS/s\n", .row = "X\n", .rate_hz = 1e6},
    {.head = "Sample interval (ms): 0.078125\n", .row = "X\n"},
    {.head = "dt = 20.83 us\n", .row = "X\n", .rate_hz = 48000},
    {.head = "Y_Unit_Label\tVolts\tg\nDelta_X\t7.8125E-5\t7.8125E-5\nX_Value\ta\tb\tComment\n",
     .row = "\tY\tX\n",
     CHANNEL("b"),
     .g_per_unit = 1},
    {.head = "Unit: g\nH,V\n", .row = "X,Y\n", RATE, CHANNEL("1"), .g_per_unit = 1},
    {.head = "Time (min),x\n", .row = "W,X\n"},
    {.head = "Time [s],a,Time [s],b\n", .row = "D,Y,S,X\n", CHANNEL("b")},
    {.head = "Time [s],a,Time [s],b\n", .row = "S,X,D,Y\n", CHANNEL("a")},
    {.head = "fs: 12800\ntime,x\n", .row = "M,X\n"},
    {.head = "时间（ms）,振动（mg）\n", .row = "M,X\n", CHANNEL("振动"), .g_per_unit = 1e-3},
    {.head = "t,x\n【ms】,【g】\n", .row = "M,X\n", .g_per_unit = 1},
    {.head = "x (V)\n", .row = "X\n", RATE},
    {.head = "x (mm/s)\n", .row = "X\n", RATE},
    {.head = "x (g)\n",
     .row = "X\n",
     RATE,
     .options.channel = {.unit = "mg", .scale = 2},
     .g_per_unit = 2e-3},
};

static const struct spelling refused[] = {
    {.row = "X\n", .complaint = "--rate"},
    {.row = "N,X\n", .complaint = "--rate"},
    {.row = "M,X\n", .complaint = "no known unit"},
    {.head = "t,a,b\n", .row = "S,X,Y\n", .complaint = "1 (a), 2 (b)"},
    {.head = "t,a,b\n", .row = "S,X,Y\n", CHANNEL("t"), .complaint = "not one of its channels"},
    {.head = "t,a,a\n", .row = "S,X,Y\n", CHANNEL("a"), .complaint = "1 (a), 2 (a)"},
    {.head = "time\n", .row = "S\n", .complaint = "no signal"},
    {.row = "J,X\n", .complaint = "jumps by 1"},
    {.head = "fs: 10000\ntime (s),x\n", .row = "S,X\n", .complaint = "both 10000 Hz and 12800 Hz"},
    {.head = "Sample rate: 12.800\n", .row = "X\n", .complaint = "12.8 Hz"},
    {.head = "fs: 10000\ntime,x\n", .row = "S,X\n", .complaint = "both 10000 Hz and 12800 Hz"},
    {.head = "Sample rate: 102,400\n", .row = "7\n-3\n", .complaint = "\"102,400\" is ambiguous"},
    {.head = "fs: 12800\ntime,x\n", .row = "J,X\n", .complaint = "jumps by 1"},
    {.head = "dt: 0.00002\n", .row = "X\n", .complaint = "--rate"},
    {.head = "fs: 12800\nFrequency (Hz),a\n", .row = "M,X\n", .complaint = "spectrum"},
    {.head = "    -1\n    58\nPump\n",
     .row = " X Y X Y X Y\n",
     RATE,
     CHANNEL("1"),
     .complaint = "UFF"},
    {.head = "fs: 12800\nDecimation: 4\n", .row = "X\n", .complaint = "decimated"},
    {.row = "X\n", .foot = "oops\n0.5\n", RATE, .complaint = "line 3001: \"oops\""},
    {.row = "S,X\n", .foot = "1,2,3\n1,2\n", RATE, .complaint = "line 3001: 3 columns"},
    {.head = "t,a,b\n0,#DIV/0!,1\n", .row = "S,X,Y\n", .complaint = "line 2: \"#DIV/0!\""},
    {.row = "5;X\n1 005;X\n1 006;X\n5;X\n5;X\n5;X\n", RATE, .complaint = "\"1 005\""},
    {.row = "X,", RATE, .complaint = "one sample a line"},
    {.row = "987\t1\n1,024\t2\n", RATE, CHANNEL("1"), .complaint = "thousands"},
    {.row = "words\n", RATE, .complaint = "no column of numbers"},
    {.row = "X\n", RATE, .options.channel.unit = "m/s", .complaint = "the unit \"m/s\""},
    {.row = "X\n", RATE, .options.channel.mv_per_g = 100, .complaint = "--unit V"},
};

static void every_spelling_gives_the_same_samples(void **)
{
    for (const struct spelling *spelling = readable; spelling < readable + COUNT_OF(readable);
         spelling++) {
        struct recording_info info;
        struct bd_error error = {""};
        size_t count = 0, wrong = 0;
        float *samples = read_spelling(spelling, &info, &count, &error);
        double gain = spelling->g_per_unit > 0 ? spelling->g_per_unit : 1;
        for (size_t row = 0; samples && row < count; row++)
            wrong += !(fabs(samples[row] / gain - signal_at(row, 0)) < 1e-6);
        bool right = samples && count == ROWS && !wrong &&
                     info.in_g == (spelling->g_per_unit > 0) &&
                     info.rate_hz == (spelling->rate_hz > 0 ? spelling->rate_hz : 12800);
        free(samples);
        if (!right)
            fail_msg("spelling %td: %zu samples, %zu wrong, at %.10g Hz. %s", spelling - readable,
                     count, wrong, info.rate_hz, error.text);
    }
}

static void doubt_is_refused_with_its_cause(void **)
{
    for (size_t r = 0; r < COUNT_OF(refused); r++) {
        struct bd_error error = {"it was read"};
        free(read_spelling(&refused[r], &(struct recording_info){}, &(size_t){}, &error));
        assert_mentions(error.text, refused[r].complaint);
    }
}

static void missing_values_stay_missing(void **)
{
    struct recording_options options = {.rate_hz = 1000, .channel.channel = "b"};
    struct bd_error error;
    size_t count;
    float *samples = recording_read_all(
        scratch_file("a,b\n5,0.5\n2,NaN\n3,\n1,#N/A\n4,null\n1,-inf\n2,∞\n3,2\n"), &options,
        &(struct recording_info){}, &count, &error);
    assert_non_null(samples);
    assert_int_equal(count, 8);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(isnan(samples[i]) != 0, i > 0 && i < 7);
    free(samples);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_gives_the_same_samples),
        cmocka_unit_test(doubt_is_refused_with_its_cause),
        cmocka_unit_test(missing_values_stay_missing),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
