// Every point, worst first.
import {alarmChip, alarmState, hiddenAlarm} from "./alarms.js";
import {h, patch, svg, table, tile} from "./dom.js";
import {getJson} from "./server.js";
import {lastHeard, noData, number, pointLink, sentence, stateChip, tone, worstFirst} from "./words.js";

const DAY_REFRESH_MS = 30000;
const WIDTH = 120;

const GROUPS = {
  fault: "Fault", abnormal: "Abnormal", sensor_fault: "Not measured", unknown: "Unknown", normal: "Normal",
  stopped: "Stopped",
};

// The state and severity by which a point is ranked, counted and coloured.
function concern(point, alarms) {
  const alarm = hiddenAlarm(point, alarms);
  if (alarm) return {state: alarm.condition, severity: alarm.severity};
  return {state: noData(point) ? "sensor_fault" : point.state, severity: point.severity};
}

// The velocity as a bar, across the bounds of its ISO zones.
function zoneBar(point) {
  if (point.velocity_mm_s == null || point.zone_cd_mm_s == null) return null;
  const x = value => Math.min(WIDTH, value / point.zone_cd_mm_s * WIDTH * 0.8);
  return svg("svg", {width: WIDTH, height: 10},
    svg("rect", {class: "track", y: 3, width: WIDTH, height: 4}),
    svg("rect", {class: {C: "warning", D: "danger"}[point.zone], y: 3, width: x(point.velocity_mm_s), height: 4}),
    [point.zone_ab_mm_s, point.zone_bc_mm_s, point.zone_cd_mm_s].map(bound =>
      svg("rect", {class: "bound", x: x(bound), width: 1, height: 10})));
}

// A day of acceleration from zero up, over each hour's worst state.
function dayLine(hours = []) {
  const step = WIDTH / 24;
  const x = hour => (23 - hour.hours_ago) * step;
  const top = Math.max(...hours.map(hour => hour.rms)) * 1.1 || 1;
  const corners = hours.filter(hour => hour.rms != null)
    .map(hour => `${x(hour) + step / 2},${(22 * (1 - hour.rms / top)).toFixed(1)}`);
  return svg("svg", {width: WIDTH, height: 28},
    svg("rect", {class: "unwatched", y: 26, width: WIDTH, height: 1}),
    svg("polyline", {points: [corners[0], ...corners].join(" ")}),
    hours.map(hour => svg("rect", {class: tone(hour), x: x(hour), y: 25, width: step, height: 3})));
}

function row(entry, hours) {
  const {point, alarms} = entry;
  const link = pointLink(point.point);
  const hidden = hiddenAlarm(point, alarms);
  const words = [entry.state !== "sensor_fault" && sentence(entry.severity), ...new Set(alarms.map(alarmState))];
  return h("tr", {class: `${tone(entry)}${point.stale ? " stale" : ""}`, "data-link": link},
    h("td", h("a.name", {href: link}, point.point), point.rpm != null && h("small.reading", `${number(point.rpm)} rpm`)),
    h("td.tight", h("div.chips", stateChip(point), hidden && alarmChip(hidden, true)),
      words.filter(Boolean).map(word => h("small", word))),
    h("td.words.medium", {class: entry.severity ? null : "quiet"}, sentence(point.reason),
      hidden && " Its alarm has not cleared.", point.stale ? h("small.unheard", lastHeard(point)) : null),
    h("td.tight.reading", number(point.velocity_mm_s),
      point.velocity_mm_s != null && h("span.quiet", " mm/s", point.zone && ` · zone ${point.zone}`), zoneBar(point)),
    h("td.tight.reading.wide", number(point.rms), point.rms != null && h("span.quiet", ` ${point.unit ?? ""}`)),
    h("td.wide", dayLine(hours)));
}

export function overviewPage(main) {
  const days = new Map();
  let loaded = -Infinity;
  return {
    async load() {
      if (performance.now() - loaded < DAY_REFRESH_MS) return;
      const {hours} = await getJson("day");
      loaded = performance.now();
      days.clear();
      for (const hour of hours) days.set(hour.point, [...days.get(hour.point) ?? [], hour]);
    },
    draw({points, alarms}) {
      const entries = points.map(point => {
        const own = alarms.filter(alarm => alarm.point === point.point);
        return {point, alarms: own, ...concern(point, own)};
      }).sort(worstFirst); // then by name, so that rows do not jump about under a finger
      const tiles = Object.entries(GROUPS).map(([state, title]) => {
        const members = entries.filter(entry => entry.state === state);
        return tile(title, members.length, null, members.length ? tone(members[0]) : "quiet");
      });
      const rows = entries.map(entry => row(entry, days.get(entry.point.point)));
      patch(main, h("div.tiles", tiles), rows.length
        ? table(["Point", "State", "Finding|medium", "Velocity", "Acceleration|wide", "Last 24 hours|wide"], rows)
        : h("p.card.empty", "No point has reported yet."));
    },
  };
}
