/* bearing-iiosim: an accelerometer on a simulated or recorded machine, served to libiio. */
#include "cli/command.h"
#include "cli/outfile.h"
#include "iiosim/feed.h"
#include "iiosim/server.h"

#include <sndfile.h>
#include <sys/stat.h>

struct options {
    int64_t port;
    const char *listen, *write;
    double seconds;
    struct rig_options rig;
};

static const struct bd_setting rig_table[] = {
    {BD_KEY(struct rig_options, play, BD_PATH),
     .help = "play a recording, not a simulated machine"},
    {BD_KEY(struct rig_options, recording, BD_INCLUDE), .table = recording_settings},
    {BD_KEY(struct rig_options, start_s, BD_SECONDS), .flag = "start",
     .help = "leave out this much of the recording's start"},
    {BD_KEY(struct rig_options, loop, BD_SWITCH), .help = "play the recording over and over"},
    {BD_KEY(struct rig_options, device_rate_hz, BD_NUMBER), .flag = "device-rate", .least = 1000,
     .most = 1e6, .help = "the device's rate in Hz, if not the recording's or 20480"},
    {BD_KEY(struct rig_options, rpm, BD_NUMBER), .fallback = "1800", .most = 60000,
     .help = "the shaft's speed"},
    {BD_KEY(struct rig_options, fault, BD_CHOICE), .choices = fault_names, .fallback = "normal",
     .help = "the defect of the simulated 6205 bearing"},
    {BD_KEY(struct rig_options, severity, BD_NUMBER), .fallback = "1", .most = 1000,
     .help = "the peak of its impacts in g"},
    {BD_KEY(struct rig_options, fault_at_s, BD_SECONDS), .flag = "fault-at",
     .help = "how long the machine runs healthy first"},
    {BD_KEY(struct rig_options, grow_s, BD_SECONDS), .flag = "grow",
     .help = "how long the defect then takes to reach its severity"},
    {BD_KEY(struct rig_options, seed, BD_INTEGER), .fallback = "1",
     .help = "the same seed gives the same signal"},
    {BD_KEY(struct rig_options, channels, BD_INTEGER), .fallback = "3", .least = 1,
     .most = RIG_MOST_CHANNELS, .help = "how many: accel_x, accel_y, accel_z, accel3, accel4..."},
    {BD_KEY(struct rig_options, faulty_channels, BD_INTEGER), .least = 1, .most = RIG_MOST_CHANNELS,
     .help = "give the defect to only the first so many"},
    {BD_KEY(struct rig_options, tachometer, BD_SWITCH),
     .help = "add a channel \"tachometer\" with a 5 V pulse each turn"},
    {BD_KEY(struct rig_options, iepe_mv_per_g, BD_NUMBER), .flag = "iepe", .least = 0.1,
     .most = 1e4, .help = "be IEPE sensors of so many mV/g, on voltage0, voltage1..."},
    {BD_KEY(struct rig_options, format, BD_TEXT), .fallback = "le:s24/32>>8",
     .help = "the format of a sample"},
    {BD_KEY(struct rig_options, range_g, BD_NUMBER), .flag = "range", .least = 1e-3, .most = 1e9,
     .help = "where the converter clips: 50 g, or twice a recording's peak"},
    {BD_KEY(struct rig_options, crystal_ppm, BD_NUMBER), .least = -1e5, .most = 1e5,
     .help = "how much faster the device runs than it says"},
    {0},
};

static const struct bd_setting options_table[] = {
    {BD_KEY(struct options, port, BD_INTEGER), .fallback = "30431", .most = 65535,
     .help = "the TCP port; 0 takes any free one"},
    {BD_KEY(struct options, listen, BD_TEXT), .fallback = "127.0.0.1",
     .help = "the address; whoever reaches it controls the simulator"},
    {BD_KEY(struct options, rig, BD_INCLUDE), .table = rig_table},
    {BD_KEY(struct options, write, BD_PATH),
     .help = "write the first channel to a WAV file and end, serving nothing"},
    {BD_KEY(struct options, seconds, BD_SECONDS), .fallback = "10", .least = 0.01, .most = 1e7,
     .help = "how much to write"},
    {0},
};

static bool write_samples(struct rig *rig, uint64_t total, SNDFILE *file)
{
    enum { BLOCK = 4096 };
    float samples[BLOCK];
    struct feed *feed = feed_create(rig, 0, 0);
    bool written = true;
    for (uint64_t position = 0; written && position < total; position += BLOCK) {
        sf_count_t count = total - position < BLOCK ? (sf_count_t)(total - position) : BLOCK;
        feed_run(feed, position, samples, (size_t)count);
        written = sf_writef_float(file, samples, count) == count;
    }
    feed_destroy(feed);
    return written;
}

static bool same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool write_wav(struct rig *rig, const char *path, double seconds, struct bd_error *error)
{
    if (rig->options.play && same_file(rig->options.play, path))
        return bd_fail(error, "%s is being played, so it is not replaced: choose another name",
                       path);
    if (!outfile_check_wav(path, error))
        return false;
    uint64_t total = (uint64_t)(seconds * rig->rate_hz + 0.5);
    if (total > feed_remaining(rig, 0))
        total = feed_remaining(rig, 0);
    bool over_4_gib = total > UINT32_MAX / sizeof(float) - 1024;
    SF_INFO info = {.samplerate = (int)rig->rate_hz,
                    .channels = 1,
                    .format = (over_4_gib ? SF_FORMAT_RF64 : SF_FORMAT_WAV) | SF_FORMAT_FLOAT};
    if (info.samplerate != rig->rate_hz)
        return bd_fail(error, "a WAV file needs a rate in whole Hz; give --device-rate");
    SNDFILE *file = sf_open(path, SFM_WRITE, &info);
    if (!file)
        return bd_fail(error, "%s: %s", path, sf_strerror(nullptr));
    sf_command(file, SFC_SET_ADD_PEAK_CHUNK, nullptr, SF_FALSE); /* it holds the time of day */
    if (rig->unit_known)
        sf_set_string(file, SF_STR_COMMENT, "unit=g");
    bool written =
        write_samples(rig, total, file) || bd_fail(error, "%s: %s", path, sf_strerror(file));
    sf_close(file);
    return written;
}

static enum exit_code run(const void *parsed, char *const *, struct bd_error *error)
{
    const struct options *options = parsed;
    if (options->rig.play && options->rig.fault != FAULT_NONE) {
        bd_explain(error, "--fault belongs to the simulated machine, and cannot go with --play");
        return EXIT_USAGE;
    }
    struct rig *rig = rig_create(&options->rig, error);
    if (!rig)
        return EXIT_FAILED;
    bool done = options->write && write_wav(rig, options->write, options->seconds, error);
    if (!options->write)
        server_run(rig, options->listen, (uint16_t)options->port, error);
    rig_destroy(rig);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const struct command simulator = {
    .name = "bearing-iiosim",
    .summary = "serve a simulated or recorded machine as a libiio accelerometer",
    .details = "The device is called bearing-sim, and its first channel accel_x. Its time starts "
               "when a client first streams from it. While it runs, iio_attr can set its "
               "attributes rpm, fault and severity, and the troubles flat, silent, short_reads, "
               "stall_s and drop.",
    .examples =
        "bearing-iiosim --fault outer --fault-at 30 --grow 10\n"
        "bearing-iiosim --play 105.mat --channel X105_DE_time --rate 12000 --unit g --loop\n"
        "bearing-iiosim --fault inner --write inner.wav --seconds 20",
    .options = options_table,
    .options_size = sizeof(struct options),
    .run = run,
};

int main(int argc, char **argv)
{
    return (int)command_main(&simulator, nullptr, argc, argv);
}
