/* A seeded generator (SplitMix64) for simulation, training and tests. One per thread. */
#pragma once

#include <math.h>
#include <stdint.h>

struct random {
    uint64_t state; /* any value is a good seed */
};

static inline uint64_t random_bits(struct random *random)
{
    uint64_t z = random->state += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

/* In [0, bound). */
static inline uint64_t random_below(struct random *random, uint64_t bound)
{
    return (uint64_t)(((unsigned __int128)random_bits(random) * bound) >> 64);
}

/* In [low, high). */
static inline double random_uniform(struct random *random, double low, double high)
{
    return low + (high - low) * (double)(random_bits(random) >> 11) * 0x1p-53;
}

/* Mean 0 and deviation 1, by Box and Muller's method. */
static inline float random_normal(struct random *random)
{
    uint64_t bits = random_bits(random);
    float radius = sqrtf(-2 * logf(((float)(bits >> 32) + 0.5F) * 0x1p-32F));
    return radius * cosf((float)(uint32_t)bits * (0x1p-31F * (float)M_PI));
}
