#include "iiosim/machine.h"

#include "base/memory.h"
#include "base/random.h"

#include <complex.h>
#include <stdlib.h>

constexpr double NOMINAL_RPM = 1800;
constexpr double SENSOR_NOISE_G = 0.002;  /* what an industrial accelerometer reads at rest */
constexpr double DAMPING_RATIO = 0.04;    /* of a bolted steel housing */
constexpr double RUMBLE_G = 0.04;         /* RMS of a machine's own noise, at NOMINAL_RPM */
constexpr double RUMBLE_CORNER_HZ = 1600; /* that noise falls off above this */
constexpr double SLIP = 0.01;             /* deviation of the time between two impacts */
constexpr double IMPACT_SPREAD = 0.15;    /* deviation of their strength */
constexpr double PULSE_TURNS = 0.1;
constexpr float PULSE_VOLTS = 5;
/* Imbalance, misalignment and a little looseness, relative to the first. */
static const double HARMONICS[] = {1, 0.5, 0.25, 0.12};
/* A gear's mesh and its harmonics, likewise. */
static const double MESH_TONES[] = {1, 0.8, 0.6};
constexpr double GEAR_TEETH = 23;
constexpr double HIGHEST_TONE = 0.45; /* of the rate: a converter's filter stops the rest */

enum { STRETCH = 64 }; /* samples over which the speed is held: 3 ms at the default rate */

struct machine {
    struct machine_setup setup;
    struct random random;
    double rpm, target_rpm, rpm_per_stretch;
    enum fault fault;
    double severity;

    double turns, cage_turns; /* each in [0, 1) */
    double turns_to_impact;
    double rumble, rumble_pole; /* low-passed noise of variance 1 */
    double complex ringing, pole;
    double complex harmonics[COUNT_OF(HARMONICS)]; /* each one's share and phase */

    float samples_g[STRETCH], tachometer[STRETCH];
    size_t taken;
};

static double or_default(double value, double fallback)
{
    return value > 0 ? value : fallback;
}

struct machine *machine_create(const struct machine_setup *setup)
{
    struct machine *machine = memory_new(1, sizeof *machine);
    double rate_hz = or_default(setup->rate_hz, 20480);
    machine->setup = (struct machine_setup){
        .rate_hz = rate_hz,
        .bpfo = or_default(setup->bpfo, 3.5848),
        .bpfi = or_default(setup->bpfi, 5.4152),
        .bsf = or_default(setup->bsf, 2.3567),
        .ftf = or_default(setup->ftf, 0.3983),
        .resonance_hz = or_default(setup->resonance_hz, fmin(3200, 0.3 * rate_hz)),
        .shaft_g = or_default(setup->shaft_g, 0.03),
    };
    machine->random.state = setup->seed;
    machine->random.state = random_bits(&machine->random);
    machine->rpm = machine->target_rpm = or_default(setup->rpm, NOMINAL_RPM);
    machine->pole = cexp((I - DAMPING_RATIO) * 2 * M_PI * machine->setup.resonance_hz / rate_hz);
    machine->rumble_pole = exp(-2 * M_PI * RUMBLE_CORNER_HZ / rate_hz);
    for (size_t h = 0; h < COUNT_OF(HARMONICS); h++)
        machine->harmonics[h] =
            HARMONICS[h] * cexp(I * random_uniform(&machine->random, 0, 2 * M_PI));
    machine->taken = STRETCH;
    return machine;
}

void machine_destroy(struct machine *machine)
{
    free(machine);
}

void machine_set_rpm(struct machine *machine, double rpm, double ramp_s)
{
    double stretches = ramp_s * machine->setup.rate_hz / STRETCH;
    machine->target_rpm = rpm;
    if (stretches > 1)
        machine->rpm_per_stretch = fabs(rpm - machine->rpm) / stretches;
    else
        machine->rpm = rpm;
}

void machine_set_fault(struct machine *machine, enum fault fault, double severity)
{
    machine->fault = fault;
    machine->severity = severity;
}

double machine_rpm(const struct machine *machine)
{
    return machine->rpm;
}

static double impacts_per_turn(const struct machine *machine)
{
    switch (machine->fault) {
    case FAULT_INNER:
        return machine->setup.bpfi;
    case FAULT_OUTER:
        return machine->setup.bpfo;
    case FAULT_BALL:
        return 2 * machine->setup.bsf; /* the spall meets each race once a spin */
    default:
        return machine->setup.ftf;
    }
}

/* A defect that travels through the load zone strikes hardest there, which makes the sidebands. */
static double load_share(const struct machine *machine)
{
    switch (machine->fault) {
    case FAULT_INNER:
        return 0.6 + 0.4 * cos(2 * M_PI * machine->turns);
    case FAULT_BALL:
        return 0.65 + 0.35 * cos(2 * M_PI * machine->cage_turns);
    default:
        return 1;
    }
}

/* The impact fell `late` of a sample before now, so it has already rung for that long. */
static void strike(struct machine *machine, double late)
{
    double strength_g = machine->severity * machine->rpm / NOMINAL_RPM * load_share(machine) *
                        (1 + IMPACT_SPREAD * random_normal(&machine->random));
    machine->ringing += strength_g * cpow(machine->pole, late);
    machine->turns_to_impact +=
        (1 + SLIP * random_normal(&machine->random)) / impacts_per_turn(machine);
}

/* Four uniform draws summed have deviation 1 and nearly a bell's shape, at a tenth of the cost. */
static double noise(struct random *random)
{
    uint64_t bits = random_bits(random);
    uint64_t pairs = (bits & 0x0000ffff0000ffffU) + (bits >> 16 & 0x0000ffff0000ffffU);
    int32_t sum = (int32_t)((pairs & 0xffffffffU) + (pairs >> 32));
    return (sum - 2 * 65535) * (sqrt(3) / 65536);
}

static void run_stretch(struct machine *machine)
{
    double most = machine->rpm_per_stretch;
    machine->rpm += fmax(-most, fmin(most, machine->target_rpm - machine->rpm));

    double speed = machine->rpm / NOMINAL_RPM;
    double turns_per_sample = machine->rpm / 60 / machine->setup.rate_hz;
    double rumble_g = RUMBLE_G * speed;
    double rumble_gain = sqrt(1 - machine->rumble_pole * machine->rumble_pole);
    double shaft_g = machine->setup.shaft_g * speed * speed; /* as the force of imbalance grows */
    double complex shaft = cexp(2 * M_PI * I * machine->turns);
    double complex step = cexp(2 * M_PI * I * turns_per_sample);
    double complex mesh = cexp(2 * M_PI * I * GEAR_TEETH * machine->turns);
    double complex mesh_step = cexp(2 * M_PI * I * GEAR_TEETH * turns_per_sample);
    size_t tones = COUNT_OF(MESH_TONES);
    while ((double)tones * GEAR_TEETH * turns_per_sample > HIGHEST_TONE)
        tones--;

    for (size_t i = 0; i < STRETCH; i++) {
        shaft *= step;
        mesh *= mesh_step;
        machine->turns += turns_per_sample;
        if (machine->turns >= 1)
            machine->turns -= 1;
        machine->ringing *= machine->pole;
        if (machine->fault != FAULT_NONE && (machine->turns_to_impact -= turns_per_sample) < 0)
            strike(machine, fmin(1, -machine->turns_to_impact / turns_per_sample));
        double complex sum = 0;
        for (size_t h = COUNT_OF(HARMONICS); h-- > 0;)
            sum = (sum + machine->harmonics[h]) * shaft;
        double complex whine = 0;
        for (size_t h = tones; h-- > 0;)
            whine = (whine + MESH_TONES[h]) * mesh;
        machine->rumble =
            machine->rumble_pole * machine->rumble + rumble_gain * noise(&machine->random);
        machine->samples_g[i] =
            (float)(shaft_g * creal(sum + whine) + cimag(machine->ringing) +
                    rumble_g * machine->rumble + SENSOR_NOISE_G * noise(&machine->random));
        machine->tachometer[i] = machine->turns < PULSE_TURNS ? PULSE_VOLTS : 0;
    }
    machine->cage_turns =
        fmod(machine->cage_turns + STRETCH * turns_per_sample * machine->setup.ftf, 1);
    if (fabs(creal(machine->ringing)) + fabs(cimag(machine->ringing)) < 1e-12)
        machine->ringing = 0; /* before it decays into slow subnormal numbers */
    machine->taken = 0;
}

void machine_run(struct machine *machine, float *samples_g, float *tachometer, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (machine->taken == STRETCH)
            run_stretch(machine);
        if (tachometer)
            tachometer[i] = machine->tachometer[machine->taken];
        samples_g[i] = machine->samples_g[machine->taken++];
    }
}
