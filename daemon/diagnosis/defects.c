#include "diagnosis/defects.h"

#include "diagnosis/comb.h"

#include <math.h>

/* Slip moves a line by 1 to 2% from where the geometry puts it. */
constexpr double SLIP = 0.02;
/* Slip can only slow a ball's spin, so above its rate only errors of speed and size remain. */
constexpr double BALL_EXCESS = 0.012;
/* Half the width of a line. A ball spins unsteadily, and its defect turns in and out of contact. */
constexpr double SPREAD = 0.004;
constexpr double BALL_SPREAD = 0.015;
/*
 * Healthy bearings show their lines too, as elements enter the load zone, and modulate the envelope
 * by up to a sixth. A spall goes far beyond that; one on a ball strikes only part of the time.
 */
constexpr double DEEP = 0.24;
constexpr double BALL_DEEP = 0.2;
/* Beside a stronger comb, a line is most likely its sideband; beside the shaft's, its alias. */
constexpr double SHARE_OF_RIVAL = 0.75;
constexpr double SHARE_OF_SHAFT = 0.3;
/* A fainter line is placed too roughly to say where its fifth harmonic is. */
constexpr double SHAFT_CLEARNESS = 2.5;
/*
 * Impacts at no known rate must be deeper than a defect's own line: drives, pumps and neighbours
 * make some too, though less so where only sharp impacts reach.
 */
constexpr double IMPACTS_DEEP = 0.36;
constexpr double SHARP_IMPACTS_DEEP = 0.26;
constexpr double SHARP_HZ = 2000;
constexpr double SLOWEST_ORDER = 0.25;
/* Below this order lie the rates that modulate impacts, which are no rivals to them. */
constexpr double LEAST_RIVAL_ORDER = 1.5;
/* Motors and drives buzz at twice the mains frequency, which strays by no more than this. */
constexpr double MAINS_DRIFT_HZ = 0.12;
/* Strikes that come at a ball's rate, but not in step, raise the floor there by this much. */
constexpr double BALL_HUMP = 1.5;
/* A line that neither wavers nor swells with the cage is more like a drive's than a ball's. */
constexpr double WITH_SIDEBANDS = 1.1;
constexpr double STEADY_BALL_CREDIT = 0.6;
/* One knock for each turn of the cage has harmonics this high; a swell of the load has not. */
enum { KNOCK_HARMONIC = 5 };

/*
 * The raw spectrum places the shaft more finely, but a defect's own harmonics can mislead it. A
 * clear line of the envelope, near that speed or the stated one, settles the matter.
 */
static double find_shaft(const struct view *views, size_t bands, double stated, double refined)
{
    const double guesses[] = {stated, refined};
    double clearest = 1, found = NAN;
    for (const struct view *view = views; view < views + bands; view++)
        for (size_t i = 0; i < 2; i++) {
            struct line line = view_line(view, guesses[i], SLIP);
            if (line.clearness > clearest && view_is_peak(view, line.peak)) {
                clearest = line.clearness;
                found = spectrum_centre(view->power, line.peak);
            }
        }
    bool agree = fabs(refined - found) < 0.2 * views->line_bins;
    return agree || clearest < SHAFT_CLEARNESS ? refined : found;
}

/* What is the same for every band. Positions are in bins. */
struct search {
    const struct geometry *geometry;
    double bin_hz;
    double stated; /* order 1 */
    double shaft;  /* the best guess; NaN if no speed is stated */
};

static bool is_electrical(const struct search *search, double position)
{
    double hz = position * search->bin_hz, reach_hz = fmax(MAINS_DRIFT_HZ, 0.1 * search->bin_hz);
    return fabs(hz - 2 * 50) < reach_hz || fabs(hz - 2 * 60) < reach_hz;
}

/* Looks around both speeds, so that a wrong refinement cannot hide a line. */
static struct comb defect_comb(const struct view *view, const struct search *search,
                               enum fault fault)
{
    struct comb best = {};
    const double shafts[] = {search->stated, search->shaft};
    for (size_t i = 0; i < 2; i++) {
        double position = geometry_order(search->geometry, fault) * shafts[i];
        double reach = fmax(SLIP * position, 1);
        struct pattern pattern = {position - reach, position + reach, SPREAD, 0, search->shaft};
        /* A defect that travels through the load zone is modulated at the rate at which it does. */
        if (fault == FAULT_INNER)
            pattern.sidebands = search->shaft;
        if (fault == FAULT_BALL) {
            pattern.sidebands = search->geometry->ftf * search->shaft;
            pattern.spread = BALL_SPREAD;
            pattern.high = position * (1 + BALL_EXCESS);
        }
        struct comb comb = view_comb(view, &pattern);
        if (comb.depth > best.depth && !is_electrical(search, comb.position))
            best = comb;
    }
    return best;
}

/* Of four harmonics in a row. */
static int count_clear(const struct view *view, double position, int first)
{
    int clear = 0;
    for (int h = first; h < first + 4; h++)
        clear += view_line(view, h * position, SPREAD).clearness >= 1;
    return clear;
}

/*
 * A damaged ball rides round with the cage, so it often shows as the cage's lines over a hump at
 * its own rate. The cage itself is blamed only for a knock at each of its turns.
 */
static void share_cage_lines(const struct view *view, const struct search *search,
                             struct comb *ball, struct comb *cage)
{
    double position = geometry_order(search->geometry, FAULT_BALL) * search->shaft;
    if (count_clear(view, cage->position, KNOCK_HARMONIC) >= 3 && cage->depth > ball->depth)
        return;
    bool carried = count_clear(view, search->geometry->ftf * search->shaft, 1) >= 2;
    bool hump = view_hump(view, position) >= BALL_HUMP;
    if (cage->clearness >= 1 && hump)
        *ball = (struct comb){.position = ball->clearness >= 1 ? ball->position : position,
                              .clearness = fmax(ball->clearness, cage->clearness),
                              .bare_depth = hypot(ball->bare_depth, cage->bare_depth),
                              .depth = hypot(ball->depth, cage->depth)};
    else if (!carried && !hump && ball->depth < WITH_SIDEBANDS * ball->bare_depth)
        ball->depth *= STEADY_BALL_CREDIT;
    *cage = (struct comb){};
}

static struct finding finding_of(struct comb comb, double deep, const struct search *search,
                                 size_t band)
{
    double score = comb.depth / deep;
    return (struct finding){.score = comb.clearness >= 1 ? score : fmin(score, comb.clearness),
                            .order = comb.position / search->stated,
                            .clear = comb.clearness >= 1,
                            .band = band};
}

static void keep_better(struct finding *best, struct finding finding)
{
    if (finding.score > best->score)
        *best = finding;
}

static void score_band(struct defects *defects, const struct view *view, size_t band, double low_hz,
                       const struct search *search)
{
    struct pattern any = {LEAST_RIVAL_ORDER * search->stated, MODULATION_BINS / 2.0, SPREAD, 0,
                          search->shaft};
    struct comb rival = view_comb(view, &any);
    defects->any_in_band[band] = finding_of(rival, DEEP, search, band);
    struct pattern slow = {SLOWEST_ORDER * search->stated, any.low, SPREAD, 0, search->shaft};
    double impacts_deep = low_hz >= SHARP_HZ ? SHARP_IMPACTS_DEEP : IMPACTS_DEEP;
    keep_better(&defects->impacts, finding_of(rival, impacts_deep, search, band));
    keep_better(&defects->impacts, finding_of(view_comb(view, &slow), impacts_deep, search, band));
    if (isnan(search->shaft) || search->geometry->bpfo <= 0)
        return;
    any.shaft = NAN;
    double least =
        fmax(SHARE_OF_RIVAL * rival.bare_depth, SHARE_OF_SHAFT * view_comb(view, &any).bare_depth);

    struct comb combs[FAULT_COUNT];
    for (enum fault fault = FAULT_INNER; fault < FAULT_COUNT; fault++)
        combs[fault] = defect_comb(view, search, fault);
    share_cage_lines(view, search, &combs[FAULT_BALL], &combs[FAULT_CAGE]);
    for (enum fault fault = FAULT_INNER; fault < FAULT_COUNT; fault++) {
        if (combs[fault].bare_depth < least)
            continue;
        double deep = fault == FAULT_BALL ? BALL_DEEP : DEEP;
        defects->in_band[fault][band] = finding_of(combs[fault], deep, search, band);
        keep_better(&defects->best[fault], defects->in_band[fault][band]);
    }
}

void defects_find(struct defects *defects, const struct modulation *modulation,
                  const struct geometry *geometry, struct shaft_order shaft)
{
    *defects = (struct defects){.shaft_order = NAN};
    struct view views[MODULATION_BANDS];
    view_open(views, modulation, 0);
    for (size_t band = 1; band < modulation->bands; band++)
        view_open(views + band, modulation, band);

    struct search search = {geometry, .bin_hz = modulation->shaft_hz * modulation->order_per_bin,
                            .stated = 1 / modulation->order_per_bin, .shaft = NAN};
    if (shaft.stated) {
        double found =
            find_shaft(views, modulation->bands, search.stated, shaft.refined * search.stated);
        defects->shaft_order = found / search.stated;
        search.shaft = isnan(found) ? search.stated : found;
    }
    for (size_t band = 0; band < modulation->bands; band++)
        score_band(defects, views + band, band, modulation->band_hz[band][0], &search);
    for (enum fault fault = FAULT_INNER; fault < FAULT_COUNT; fault++)
        if (defects->best[fault].score > defects->best[defects->likeliest].score)
            defects->likeliest = fault;
}
