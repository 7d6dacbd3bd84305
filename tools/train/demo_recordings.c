/* Records the simulated machine into the current folder, and prints the manifest for `demo`. */
#include "base/memory.h"
#include "iiosim/machine.h"

#include <sndfile.h>
#include <stdio.h>

enum { RATE_HZ = 20480, SECONDS = 6 };

/* From a defect that barely shows in one window to a grave one. */
static const double SEVERITIES[] = {0.3, 0.5, 0.75, 1, 1.5, 2, 3, 5};

static bool record(const char *path, enum fault fault, double severity, uint64_t seed)
{
    static float samples_g[RATE_HZ * SECONDS];
    struct machine *machine = machine_create(&(struct machine_setup){RATE_HZ, .seed = seed});
    machine_set_fault(machine, fault, severity);
    machine_run(machine, samples_g, nullptr, COUNT_OF(samples_g));
    machine_destroy(machine);

    SF_INFO format = {
        .samplerate = RATE_HZ, .channels = 1, .format = SF_FORMAT_WAV | SF_FORMAT_FLOAT};
    SNDFILE *file = sf_open(path, SFM_WRITE, &format);
    bool written =
        file && sf_write_float(file, samples_g, COUNT_OF(samples_g)) == COUNT_OF(samples_g);
    if (!written)
        fprintf(stderr, "cannot write %s: %s\n", path, sf_strerror(file));
    return file && sf_close(file) == 0 && written;
}

int main(void)
{
    puts("file,label");
    uint64_t seed = 1000; /* away from the small seeds that people give the simulator */
    for (enum fault fault = FAULT_NONE; fault <= FAULT_BALL; fault++)
        for (size_t i = 0; i < COUNT_OF(SEVERITIES); i++) {
            char path[32];
            snprintf(path, sizeof path, "%s_%zu.wav", fault_names[fault], i + 1);
            if (!record(path, fault, SEVERITIES[i], seed++))
                return 1;
            printf("%s,%s\n", path, fault_names[fault]);
        }
    return 0;
}
