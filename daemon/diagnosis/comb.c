#include "diagnosis/comb.h"

#include <math.h>

enum { HARMONICS = 4, FLOOR_BINS = 192 };

/* How many times its floor a line must stand: in one frame, and after endless averaging. */
constexpr double CLEAR_AT_ONCE = 12;
constexpr double CLEAR_AT_LAST = 2;
/* A harmonic is sought in one place and not over a range, so less of it is proof. */
constexpr double HARMONIC_CREDIT = 1.5;
/* A line this near a shaft harmonic is the shaft's: a bearing's lines are not locked to it. */
constexpr double LOCKED = 0.004;
/* A peak is placed to about this share of a line's width. */
constexpr double PLACING = 0.2;

void view_open(struct view *view, const struct modulation *modulation, size_t band)
{
    view->power = modulation->power[band];
    view->line_bins = modulation->line_bins;
    view->clear = CLEAR_AT_LAST + (CLEAR_AT_ONCE - CLEAR_AT_LAST) / pow(modulation->averages, 0.75);
    view->noise = 1 + 0.78 / modulation->averages;
    spectrum_floor(view->power, MODULATION_BINS, (size_t)(FLOOR_BINS * sqrt(view->line_bins / 1.5)),
                   view->floor);
}

static size_t bin_at(double position)
{
    if (position < 1)
        return 1;
    return position < MODULATION_BINS - 2 ? (size_t)(position + 0.5) : MODULATION_BINS - 2;
}

bool view_is_peak(const struct view *view, size_t bin)
{
    const float *power = view->power;
    return bin > 0 && power[bin] > power[bin - 1] && power[bin] >= power[bin + 1];
}

struct line view_line(const struct view *view, double position, double spread)
{
    if (!(position >= 2 && position <= MODULATION_BINS - 3))
        return (struct line){};
    double reach = 0.5 * view->line_bins + spread * position;
    size_t peak = bin_at(position), last = bin_at(position + reach);
    for (size_t k = bin_at(position - reach); k <= last; k++)
        if (view->power[k] > view->power[peak])
            peak = k;

    /* The skirts count too, but not a taller neighbour that stands on them. */
    double excess = 0, top = view->power[peak];
    reach += 0.4 * view->line_bins;
    last = bin_at(position + reach);
    for (size_t k = bin_at(position - reach); k <= last; k++)
        excess += (view->power[k] < top ? view->power[k] : top) - view->noise * view->floor[k];
    return (struct line){.peak = peak,
                         .clearness = top / view->floor[peak] / view->clear,
                         .power = excess > 0 ? excess / view->line_bins : 0};
}

static struct comb comb_at(const struct view *view, double position, struct line first,
                           const struct pattern *pattern)
{
    double power = 0, sidebands = 0, harmonic = 0;
    for (int h = 1; h <= HARMONICS; h++) {
        struct line line = h > 1 ? view_line(view, h * position, pattern->spread) : first;
        /* Impacts have no harmonic far above their fundamental: more is another source's. */
        line.power = fmin(line.power, 2 * first.power);
        power += line.power;
        if (h > 1)
            harmonic = fmax(harmonic, line.clearness);
        for (int side = -1; side <= 1 && pattern->sidebands > 0; side += 2)
            sidebands +=
                fmin(view_line(view, h * position + side * pattern->sidebands, LOCKED).power,
                     line.power / 2);
    }
    double clearness = fmin(first.clearness, HARMONIC_CREDIT * harmonic),
           trust = fmin(1, clearness);
    return (struct comb){.position = position,
                         .clearness = clearness,
                         .bare_depth = trust * sqrt(power),
                         .depth = trust * sqrt(power + sidebands)};
}

struct comb view_comb(const struct view *view, const struct pattern *pattern)
{
    struct comb best = {};
    size_t last = bin_at(pattern->high + 0.5);
    float least = (float)view->clear / 2;
    for (size_t k = bin_at(pattern->low - 0.5); k <= last; k++) {
        if (view->power[k] < least * view->floor[k] || !view_is_peak(view, k))
            continue;
        double position = spectrum_centre(view->power, k);
        bool locked = fabs(remainder(position, pattern->shaft)) <
                      fmax(LOCKED * position, PLACING * view->line_bins);
        if (locked || position < pattern->low || position > pattern->high)
            continue;
        struct line first = view_line(view, position, pattern->spread);
        if (first.peak != k)
            continue;
        struct comb comb = comb_at(view, position, first, pattern);
        if (comb.depth > best.depth)
            best = comb;
    }
    return best;
}

static double level_between(const struct view *view, double low, double high)
{
    size_t first = bin_at(low);
    return spectrum_geometric_mean(view->power + first, bin_at(high) - first + 1);
}

double view_hump(const struct view *view, double position)
{
    double below = level_between(view, 0.45 * position, 0.65 * position);
    double above = level_between(view, 1.35 * position, 1.55 * position);
    return level_between(view, 0.85 * position, 1.15 * position) / sqrt(below * above);
}
