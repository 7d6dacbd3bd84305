// A point's history: its states and labels as strips, and its levels against their limits.
import {Chart, colour} from "./chart.js";
import {choices, h, patch} from "./dom.js";
import {getJson} from "./server.js";
import {dateAndTime, FAULTS, stateName, tone} from "./words.js";

const SPANS = {"15 min": 900, "3 h": 10800, "24 h": 86400, "7 d": 604800, "30 d": 2592000, "1 y": 31536000};
const SLOW_REFRESH_MS = 15000;
const SCORE_LIMIT = 1;
const GAP_STEPS = 2.5; // rows further apart than this have missing data between them

// A label is the network's opinion, not a finding, so it gets no colour.
const labelTone = ({label}) => label === "normal" || label === "unknown" ? label : "other";

// Joins neighbouring rows of equal text into one block.
function strip(title, {rows, step_s}, text, classOf) {
  const start = rows[0].unix_time;
  const whole = rows.at(-1).unix_time + step_s - start;
  const blocks = [];
  for (const row of rows.filter(text)) {
    const last = blocks.at(-1);
    if (last?.text === text(row) && last.tone === classOf(row) && row.unix_time - last.to < (GAP_STEPS - 1) * step_s)
      last.to = row.unix_time + step_s;
    else
      blocks.push({text: text(row), tone: classOf(row), from: row.unix_time, to: row.unix_time + step_s});
  }
  return blocks.length > 0 && h("div.strip", h("small", title), h("div", blocks.map(block => {
    const share = (block.to - block.from) / whole;
    return h("span", {
      class: block.tone, title: `${block.text} from ${dateAndTime(block.from * 1000)}`,
      style: `left: ${100 * (block.from - start) / whole}%; width: ${100 * share}%`,
    }, share > 0.05 && block.text);
  })));
}

function series({rows, step_s}, ...columns) {
  return rows.flatMap((row, index) => {
    const values = [new Date(row.unix_time * 1000), ...columns.map(column => row[column])];
    const gap = index > 0 && row.unix_time - rows[index - 1].unix_time > GAP_STEPS * step_s;
    return gap ? [[new Date((row.unix_time - step_s) * 1000), ...columns.map(() => NaN)], values] : [values];
  });
}

const fromZero = (rows, columns, ...levels) =>
  ({valueRange: [0, 1.15 * Math.max(...rows.flatMap(row => columns.map(column => row[column])), ...levels) || 1]});

function drawScores(chart, trend, point) {
  const columns = Object.keys(FAULTS).map(fault => `${fault}_score`);
  const highest = Object.keys(FAULTS).map((fault, index) =>
    [Math.max(...trend.rows.map(row => row[columns[index]])), fault]).sort((a, b) => b[0] - a[0])[0][1];
  const leading = point.fault ?? highest;
  const measured = trend.rows.some(row => row.inner_score != null);
  chart.show({
    title: "Defect lines", unit: "score", rows: series(trend, ...columns), names: Object.keys(FAULTS),
    caption: measured && `${point.fault ? "coloured" : "darkest"}: ${FAULTS[leading].toLowerCase()}`,
    levels: [{value: SCORE_LIMIT, text: "limit"}],
    options: {
      ...fromZero(trend.rows, columns, SCORE_LIMIT),
      colors: Object.keys(FAULTS).map(fault =>
        colour(fault !== leading ? "normal" : point.fault ? tone(point) : "trace")),
    },
  });
}

export function trendsSection(name, refresh) {
  const charts = [0, 1, 2].map(() => new Chart(dateAndTime));
  const [velocity, acceleration, scores] = charts;
  const strips = h("div.card.padded");
  let span = "15 min", trend, drawn, loaded = -Infinity;

  function choose(choice) {
    span = choice;
    loaded = -Infinity;
    refresh();
  }

  async function load() {
    if (span !== "15 min" && performance.now() - loaded < SLOW_REFRESH_MS) return;
    const asked = span;
    const answer = await getJson("trend", {point: name, seconds: SPANS[span]});
    if (asked !== span) return;
    trend = {...answer, span};
    loaded = performance.now();
  }

  function draw(point) {
    strips.classList.toggle("stale", Boolean(point.stale));
    if (!trend || trend === drawn) return;
    if (trend.span !== drawn?.span) charts.forEach(chart => chart.close());
    drawn = trend;
    const {rows} = trend;
    // Half learned, it is only the level of the moment.
    const baseline = value => ({value: point.baseline === "ready" ? value : null, text: "baseline", tone: "quiet", left: true});
    const ends = rows.length ? [rows[0].unix_time, rows.at(-1).unix_time + trend.step_s] : [];
    patch(strips, rows.length ? [
      strip("State", trend, stateName, tone), strip("Label", trend, row => row.label, labelTone),
      h("div.strip", h("p", ends.map(time => h("small", dateAndTime(time * 1000))))),
    ] : h("p.empty", "Nothing was recorded in this span."));
    velocity.show({
      title: "Velocity", unit: "mm/s RMS", rows: series(trend, "velocity_mm_s"),
      levels: [
        baseline(point.baseline_velocity_mm_s),
        {value: point.zone_ab_mm_s, text: "zone B"},
        {value: point.zone_bc_mm_s, text: "zone C", tone: point.zone >= "C" ? "warning" : null},
        {value: point.zone_cd_mm_s, text: "zone D", tone: point.zone === "D" ? "danger" : null},
      ],
      options: fromZero(rows, ["velocity_mm_s"], point.zone_cd_mm_s, point.baseline_velocity_mm_s),
    });
    acceleration.show({
      title: "Acceleration", unit: `${point.unit ?? ""} RMS`, rows: series(trend, "rms"),
      levels: [baseline(point.baseline_rms)],
      options: fromZero(rows, ["rms"], point.baseline_rms),
    });
    drawScores(scores, trend, point);
  }

  return {
    element: h("section.stack",
      h("div.bar.section", h("h2", "Trends"), choices(Object.keys(SPANS), span, choose)),
      strips, h("div.charts.three", charts.map(chart => chart.card))),
    load, draw, close: () => charts.forEach(chart => chart.close()),
  };
}
